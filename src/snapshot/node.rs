//! Nodes, the pools that group them, and their Events.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Amount, Bit, Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Node {
    pub meta: Meta,
    pub bit: Bit,
    pub taints: Vec<Taint>,
    /// Only the types in [`Node::CONDITIONS`], without their messages.
    pub conditions: Vec<Condition>,
}

impl Node {
    pub const CONDITIONS: [&str; 3] = ["Ready", "DiskPressure", "NetworkUnavailable"];

    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(Condition::is_true)
    }

    pub fn taint(&self, key: &str) -> Option<&Taint> {
        self.taints.iter().find(|taint| taint.key == key)
    }

    /// When the cordon was placed, as the node lifecycle controller noted it.
    pub fn cordoned_at(&self) -> Option<Timestamp> {
        self.taint("node.kubernetes.io/unschedulable").filter(|_| self.bit.on)?.time_added
    }
}

/// Shaped as in the API, since a patch replaces the whole list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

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
}

/// A MachineConfigPool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pool {
    pub meta: Meta,
    pub bit: Bit,
    /// `spec.nodeSelector`; `None` when it is missing or empty, which matches nothing.
    pub selector: Option<Selector>,
    pub max_unavailable: Option<Amount>,
    /// `spec.configuration.name`.
    pub target_config: String,
    /// `status.configuration.name`.
    pub current_config: String,
    pub conditions: Vec<Condition>,
}

impl Pool {
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.meta.labels))
    }
}

/// A core/v1 Event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Event {
    pub meta: Meta,
    /// A node's name, or `mcp/NAME`. Empty if it is about anything else.
    pub about: String,
    /// `involvedObject.uid`. The kubelet puts the node's name there.
    pub about_uid: String,
    pub reason: String,
    pub message: String,
    /// `reportingComponent`, else `source.component`.
    pub source: String,
    /// `lastTimestamp`, else `eventTime`, else `firstTimestamp`.
    pub time: Option<Timestamp>,
}
