//! Finds the `managedFields` entry that owns a node's or a pool's bit.

use jiff::Timestamp;

use super::DecodeError;
use super::prune::prune;
use super::shape::OWNED_FIELDS;
use super::tree::{Read, Tree};
use crate::snapshot::{Bit, Kind, Writer};

/// One of `managedFields`, as protobuf carries it.
pub(crate) struct ManagedEntry<'a> {
    pub manager: &'a str,
    pub time: Option<Timestamp>,
    /// `fieldsV1`, as JSON.
    pub fields: &'a [u8],
}

/// Who owns the bit of a node or a pool. Call it only when the bit is on: it parses every entry.
pub(crate) fn writer<'a>(
    kind: Kind,
    entries: impl IntoIterator<Item = ManagedEntry<'a>>,
) -> Result<Option<Writer>, DecodeError> {
    let mut owners = Vec::new();
    for ManagedEntry { manager, time, fields } in entries.into_iter().filter(|entry| !entry.fields.is_empty())
    {
        let fields = prune(OWNED_FIELDS, &mut serde_json::Deserializer::from_slice(fields))?;
        let markers = markers_beside_bit(kind, &fields).map_err(|malformed| DecodeError::Field {
            object: format!("the managedFields entry of {manager}"),
            field: format!("fieldsV1{}", fields.path_to(malformed.field).unwrap_or_default()),
            expected: malformed.expected,
        })?;
        owners.extend(markers.map(|markers| Writer {
            manager: manager.to_owned(),
            time,
            markers,
            co_owners: vec![],
        }));
    }
    Ok(first_of(owners))
}

pub(super) fn bit(kind: Kind, object: &Tree) -> Read<'_, Bit> {
    if !object.at(if kind == Kind::Pool { "spec.paused" } else { "spec.unschedulable" }).flag()? {
        return Ok(Bit::default());
    }
    let mut owners = Vec::new();
    for entry in object.at("metadata.managedFields").items()? {
        if let Some(markers) = markers_beside_bit(kind, entry.at("fieldsV1"))? {
            let (manager, time) = (entry.at("manager").text()?, entry.at("time").time_if_shown()?);
            owners.push(Writer { manager, time, markers, co_owners: vec![] });
        }
    }
    Ok(Bit { on: true, writer: first_of(owners) })
}

/// What else a set of fields owns, if it owns the bit.
fn markers_beside_bit(kind: Kind, fields: &Tree) -> Read<'_, Option<Vec<String>>> {
    if !fields
        .at(if kind == Kind::Pool { "f:spec.f:paused" } else { "f:spec.f:unschedulable" })
        .is_present()?
    {
        return Ok(None);
    }
    let keys =
        fields.at("f:metadata.f:labels").strings()?.chain(fields.at("f:metadata.f:annotations").strings()?);
    let mut markers: Vec<_> = keys.filter_map(|(key, _)| key.strip_prefix("f:")).map(str::to_owned).collect();
    if fields.at("f:spec.f:taints").is_present()? {
        markers.push(Writer::TAINTS.to_owned());
    }
    Ok(Some(markers))
}

fn first_of(owners: Vec<Writer>) -> Option<Writer> {
    let mut owners = owners.into_iter();
    let first = owners.next()?;
    Some(Writer { co_owners: owners.map(|owner| owner.manager).collect(), ..first })
}
