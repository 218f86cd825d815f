//! One of an object's `status.conditions`.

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
        self.is_true() == ["Ready", "Healthy", "Available"].iter().any(|good| self.kind.ends_with(good))
    }

    /// Every node has several normal conditions, and nothing shows their messages.
    pub fn without_a_normal_message(self) -> Self {
        if self.is_normal() { Condition { message: String::new(), ..self } } else { self }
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
