//! The snapshot file: the views and the record of what was asked, as JSON.

use std::io::{self, BufWriter, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::collector::Collector;
use super::error::{FileError, Problem};
use crate::decode::RawObject;
use crate::snapshot::{GapCause, Object, Query, Snapshot};

pub(super) const VERSION: &str = "nodemaint/v1";
const KIND: &str = "Snapshot";

#[derive(Serialize, Deserialize)]
struct SavedQuery {
    query: Query,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<GapCause>,
}

/// Writes one query or object to a line, so that the file can be searched and compared.
pub(crate) fn save(snapshot: &Snapshot, to: impl Write) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    write!(to, r#"{{"apiVersion":"{VERSION}","kind":"{KIND}","now":"{}""#, snapshot.now)?;
    write_list(
        &mut to,
        "asked",
        snapshot.asked().cloned().map(|(query, failure)| SavedQuery { query, failure }),
    )?;
    write_list(&mut to, "objects", snapshot.objects())?;
    writeln!(to, "}}")?;
    to.flush()
}

fn write_list(to: &mut impl Write, key: &str, items: impl Iterator<Item = impl Serialize>) -> io::Result<()> {
    write!(to, ",\n\"{key}\":[")?;
    for (index, item) in items.enumerate() {
        to.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *to, &item)?;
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
