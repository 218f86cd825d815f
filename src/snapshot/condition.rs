//! One of an object's `status.conditions`.

use heck::ToSnakeCase;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Read, Shape, Tree, mask, records};

pub(super) const CONDITIONS: Shape =
    records!["type", "status", "reason", "message", "lastTransitionTime", "lastHeartbeatTime"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    /// `type`.
    pub kind: String,
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    pub message: String,
    /// `lastTransitionTime`.
    pub since: Option<Timestamp>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// The status that is good for this type, if its name tells.
    pub fn good_status(&self) -> Option<bool> {
        match &*self.kind {
            "Ready" => Some(true),
            "MemoryPressure" | "DiskPressure" | "PIDPressure" | "NetworkUnavailable" => Some(false),
            kind => good_status(kind),
        }
    }

    /// On a node, a type of unknown polarity names a fault, by Kubernetes' convention.
    pub fn is_normal(&self) -> bool {
        self.is_true() == self.good_status().unwrap_or(false)
    }

    /// Kubernetes' own lifecycle conditions of a node. They tell of maintenance, and of no fault.
    pub fn is_about_maintenance(&self) -> bool {
        matches!(self.kind.as_str(), "MaintenancePlanned" | "Drained") || self.tells_of_work_under_way()
    }

    pub fn tells_of_work_under_way(&self) -> bool {
        const UNDER_WAY: [&str; 3] =
            ["MaintenanceInProgress", "DrainInProgress", "GracefulNodeShutdownInProgress"];
        self.is_true() && UNDER_WAY.contains(&self.kind.as_str())
    }

    /// Every node has several normal conditions, and nothing shows their messages.
    pub fn without_a_normal_message(self) -> Self {
        if self.is_normal() {
            Condition { reason: String::new(), message: String::new(), ..self }
        } else {
            self
        }
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is {}", self.kind, self.status)?;
        match self.message.trim() {
            "" => Ok(()),
            message => write!(f, " (\"{message}\")"),
        }
    }
}

/// True for `AgentReady`, and false for `AgentNotReady`, `NoDeviceAvailable` or `Degraded`.
fn good_status(kind: &str) -> Option<bool> {
    let name = kind.rsplit('/').next().unwrap_or(kind).to_snake_case();
    let is_negated = name.split('_').any(|word| matches!(word, "not" | "no" | "non" | "un" | "never"));
    match name.rsplit('_').next() {
        Some("ready" | "healthy" | "available" | "registered") => Some(!is_negated),
        _ => (name.ends_with("pressure") || names_a_failure(&name)).then_some(false),
    }
}

/// For a condition's type, a reason or a phase: `JobFailed` does, and `Not Erroring` does not.
pub(crate) fn names_a_failure(text: &str) -> bool {
    const STEMS: [&str; 11] = [
        "fail",
        "error",
        "degraded",
        "blocked",
        "stalled",
        "stuck",
        "unhealthy",
        "unavailable",
        "invalid",
        "timeout",
        "exceeded",
    ];
    let name = text.to_snake_case();
    if !text.contains(' ') && only_deals_with_failures(&name) {
        return false;
    }
    let mut words =
        name.split('_').take_while(|word| !matches!(*word, "not" | "no" | "non" | "without" | "0"));
    words.any(|word| STEMS.iter().any(|stem| word.starts_with(stem)) && word != "failover")
}

/// For a name in snake case, such as `checking_for_errors` or `error_free`.
fn only_deals_with_failures(name: &str) -> bool {
    let words: Vec<&str> = name.split('_').collect();
    match words[..] {
        [_, "free" | "cleared" | "resolved" | "recovered"] => true,
        [activity, "errors" | "failures"] | [activity, "for" | "from", ..] => {
            activity.ends_with("ing") && !matches!(activity, "failing" | "erroring")
        }
        _ => false,
    }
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
        reason: condition.at("reason").peek().to_owned(),
        message: mask(&condition.at("message").text()?).into_owned(),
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
            assert_eq!(super::good_status(kind), Some(true), "{kind}");
        }
        for kind in [
            "AgentNotReady",
            "GPUUnHealthy",
            "NetworkUnavailable",
            "NoGPUAvailable",
            "x.io/not-ready",
            "NodeDegraded",
        ] {
            assert_eq!(super::good_status(kind), Some(false), "{kind}");
        }
        assert_eq!(["Already", "NoError", "Progressing"].map(super::good_status), [None; 3]);
    }
}
