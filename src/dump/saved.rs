//! The snapshot file: the views and the record of what was asked, as JSON.

use std::io::{self, BufWriter, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::collector::Collector;
use super::error::{FileError, Problem};
use crate::decode::RawObject;
use crate::fields::{mask, mask_json, mask_urls};
use crate::snapshot::{GapCause, Object, Query, Snapshot};

pub(super) const VERSION: &str = "nodemaint/v1";
const KIND: &str = "Snapshot";

#[derive(Serialize, Deserialize)]
struct SavedQuery {
    query: Query,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<GapCause>,
}

/// Writes one query or object to a line, so that the file can be searched and compared. Credentials are masked.
pub(crate) fn save(snapshot: &Snapshot, to: impl Write) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    write!(to, r#"{{"apiVersion":"{VERSION}","kind":"{KIND}","now":"{}""#, snapshot.now)?;
    write_list(&mut to, "asked", snapshot.asked().map(query_line))?;
    write_list(&mut to, "objects", snapshot.objects().map(object_line))?;
    writeln!(to, "}}")?;
    to.flush()
}

fn query_line((query, failure): &(Query, Option<GapCause>)) -> serde_json::Result<String> {
    let failure = match failure {
        Some(GapCause::Failed(message)) => Some(GapCause::Failed(mask(message).into_owned())),
        other => other.clone(),
    };
    serde_json::to_string(&SavedQuery { query: query.clone(), failure })
}

/// Every text of the object is masked, so that a field which a kind gains later cannot be forgotten.
fn object_line(object: &Object) -> serde_json::Result<String> {
    let mut value = serde_json::to_value(object)?;
    // The configuration's marks have the form KEY=VALUE, and must still match.
    if let Some(Value::String(configuration)) = value.pointer_mut("/configMap/file") {
        *configuration = mask_urls(configuration).into_owned();
        return serde_json::to_string(&value);
    }
    if mask_json(&mut value) { serde_json::to_string(&value) } else { serde_json::to_string(object) }
}

fn write_list(
    to: &mut impl Write,
    key: &str,
    lines: impl Iterator<Item = serde_json::Result<String>>,
) -> io::Result<()> {
    write!(to, ",\n\"{key}\":[")?;
    for (index, line) in lines.enumerate() {
        to.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        to.write_all(line?.as_bytes())?;
    }
    write!(to, "\n]")
}

/// Fails on a snapshot of another version.
pub(super) fn is_snapshot(document: &RawObject, line: usize) -> Result<bool, FileError> {
    match document.api_version() {
        version if !version.starts_with("nodemaint/") || document.kind_name() != KIND => Ok(false),
        VERSION => Ok(true),
        other => Err(Problem::Version { found: other.escape_debug().to_string(), known: VERSION }.at(line)),
    }
}

#[derive(Deserialize)]
pub(super) struct SnapshotHeader {
    now: Timestamp,
    asked: Vec<SavedQuery>,
    /// `None` if the JSON reader has added them already. It cannot if another tool reordered the keys.
    pub objects: Option<Vec<Object>>,
}

impl SnapshotHeader {
    pub fn restore(self, collector: &mut Collector) -> Result<(), FileError> {
        let file = &mut collector.file;
        file.has_read_kinds = true;
        file.newest = file.newest.max(Some(self.now));
        file.asked.extend(self.asked.into_iter().map(|SavedQuery { query, failure }| (query, failure)));
        self.objects.into_iter().flatten().try_for_each(|object| collector.restore(object))
    }
}
