//! A node's `spec.unschedulable` or a pool's `spec.paused`, and the `managedFields` entry that owns it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::fields::{PRESENCE, Read, Shape, Tree, record};

/// The field manager to send every write with. It shows that a cordon belongs to the holds.
pub const FIELD_MANAGER: &str = "kubectl-nodemaint";

pub(crate) const OWNED_FIELDS: Shape = record![
    "f:metadata": record!["f:labels": Shape::Keys, "f:annotations": Shape::Keys],
    "f:spec": record!["f:unschedulable": PRESENCE, "f:paused": PRESENCE, "f:taints": PRESENCE],
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Bit {
    pub on: bool,
    /// `None` when the bit is off, or no `managedFields` entry owns it.
    pub writer: Option<Writer>,
}

impl Bit {
    /// A bit that is on, given the entries that own it.
    pub fn set_by(owners: Vec<Writer>) -> Self {
        let mut owners = owners.into_iter();
        let first = owners.next();
        let co_owners = owners.map(|owner| owner.manager).collect();
        Bit { on: true, writer: first.map(|first| Writer { co_owners, ..first }) }
    }

    pub fn manager(&self) -> Option<&str> {
        self.writer.as_ref().map(|writer| writer.manager.as_str())
    }

    pub fn written_by(&self, manager: &str) -> bool {
        self.manager() == Some(manager)
    }

    /// Whether the entry that owns the bit also owns this label or annotation.
    pub fn written_with(&self, key: &str) -> bool {
        self.writer.as_ref().is_some_and(|writer| writer.markers.iter().any(|owned| owned == key))
    }
}

/// The `managedFields` entry that owns the bit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Writer {
    pub manager: String,
    /// The manager's last write to the object: no earlier than its write of the bit.
    pub time: Option<Timestamp>,
    /// Keys of the labels and annotations that the same entry owns, and [`Writer::TAINTS`].
    pub markers: Vec<String>,
    /// Managers of further entries that own the bit too, as server-side apply allows.
    pub co_owners: Vec<String>,
}

impl Writer {
    /// Stands in `markers` for the whole list of taints.
    pub const TAINTS: &str = "spec.taints";

    /// The entry with these `fieldsV1`, if it owns the bit.
    pub fn of(kind: Kind, manager: String, time: Option<Timestamp>, fields: &Tree) -> Read<'_, Option<Self>> {
        let bit = if kind == Kind::Pool { "f:spec.f:paused" } else { "f:spec.f:unschedulable" };
        if !fields.at(bit).is_present()? {
            return Ok(None);
        }
        let keys = fields
            .at("f:metadata.f:labels")
            .strings()?
            .chain(fields.at("f:metadata.f:annotations").strings()?);
        let mut markers: Vec<_> =
            keys.filter_map(|(key, _)| key.strip_prefix("f:")).map(str::to_owned).collect();
        if fields.at("f:spec.f:taints").is_present()? {
            markers.push(Writer::TAINTS.to_owned());
        }
        Ok(Some(Writer { manager, time, markers, co_owners: Vec::new() }))
    }
}

pub(super) fn bit(kind: Kind, object: &Tree) -> Read<'_, Bit> {
    if !object.at(if kind == Kind::Pool { "spec.paused" } else { "spec.unschedulable" }).flag()? {
        return Ok(Bit::default());
    }
    let mut owners = Vec::new();
    for entry in object.at("metadata.managedFields").items()? {
        let (manager, time) = (entry.at("manager").text()?, entry.at("time").time_if_shown()?);
        owners.extend(Writer::of(kind, manager, time, entry.at("fieldsV1"))?);
    }
    Ok(Bit::set_by(owners))
}
