//! One of an object's `status.conditions`.

use heck::ToSnakeCase;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Read, Shape, Tree, records};

pub(super) const CONDITIONS: Shape =
    records!["type", "status", "reason", "message", "lastTransitionTime", "lastHeartbeatTime"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    /// `type`.
    pub kind: String,
    pub status: String,
    pub message: String,
    /// `lastTransitionTime`.
    pub since: Option<Timestamp>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// By Kubernetes' convention, a type that names a good state is `True` and any other is not.
    pub fn is_normal(&self) -> bool {
        self.is_true() == (self.kind == "Ready" || names_a_good_state(&self.kind))
    }

    /// Every node has several normal conditions, and nothing shows their messages.
    pub fn without_a_normal_message(self) -> Self {
        if self.is_normal() { Condition { message: String::new(), ..self } } else { self }
    }
}

/// `AgentReady` does, and `AgentNotReady` or `NoDeviceAvailable` does not.
fn names_a_good_state(kind: &str) -> bool {
    // Most types end otherwise, and are not worth splitting.
    if !kind.ends_with(['y', 'Y']) && !kind.ends_with("ilable") {
        return false;
    }
    let name = kind.rsplit('/').next().unwrap_or(kind).to_snake_case();
    let mut words = name.rsplit('_');
    matches!(words.next(), Some("ready" | "healthy" | "available"))
        && !words.any(|word| matches!(word, "not" | "no" | "non" | "un" | "never"))
}

pub(super) fn condition(condition: &Tree) -> Read<'_, Condition> {
    Ok(Condition {
        kind: condition.at("type").text()?,
        status: match condition.at("status") {
            // YAML reads `True` without quotes as a boolean.
            Tree::Bool(true) => "True".to_owned(),
            Tree::Bool(false) => "False".to_owned(),
            status => status.text()?,
        },
        message: condition.at("message").text()?,
        since: condition.at("lastTransitionTime").time_if_shown()?,
    })
}

pub(super) fn ready_condition(object: &Tree) -> Read<'_, Option<&Tree>> {
    for condition in object.at("status.conditions").items()? {
        if condition.at("type").text()? == "Ready" {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_negated_good_state_is_a_bad_one() {
        for kind in ["example.com/AgentReady", "GPUHealthy", "NodeAvailable", "no.example.com/network-ready"]
        {
            assert!(super::names_a_good_state(kind), "{kind}");
        }
        for kind in [
            "AgentNotReady",
            "GPUUnHealthy",
            "NetworkUnavailable",
            "NoGPUAvailable",
            "x.io/not-ready",
            "Already",
        ] {
            assert!(!super::names_a_good_state(kind), "{kind}");
        }
    }
}
