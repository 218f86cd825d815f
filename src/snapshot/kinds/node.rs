//! A node.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, PRESENCE, Read, Tree, fields, record, records};
use crate::snapshot::bit::bit;
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Bit, Condition, Kind, Meta};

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

impl KindView for Node {
    const FIELDS: Fields = fields![
        "spec": record!["unschedulable", "taints": records!["key", "value", "effect", "timeAdded"]],
        "status": record!["conditions": CONDITIONS, "nodeInfo": PRESENCE],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let mut conditions = Vec::new();
        for listed in object.at("status.conditions").items()? {
            if Node::CONDITIONS.contains(&listed.at("type").text()?.as_str()) {
                conditions.push(Condition { message: String::new(), ..condition(listed)? });
            }
        }
        Ok(Node {
            meta,
            bit: bit(Kind::Node, object)?,
            taints: object.at("spec.taints").each(taint)?,
            conditions,
        })
    }
}

fn taint(taint: &Tree) -> Read<'_, Taint> {
    Ok(Taint {
        key: taint.at("key").text()?,
        value: taint.at("value").text()?,
        effect: taint.at("effect").text()?,
        time_added: taint.at("timeAdded").time_if_shown()?,
    })
}
