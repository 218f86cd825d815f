//! The example fleet behind `--demo`.

use super::error::DumpError;
use super::source::parse;
use crate::snapshot::{Kind, Query, Snapshot};

/// The file is the whole made-up cluster, so every kind counts as read, even if it has no object.
pub(crate) fn demo() -> Result<Snapshot, DumpError> {
    let mut snapshot = parse("the demo fleet", include_bytes!("demo.yaml"))?.snapshot;
    Kind::ALL.iter().for_each(|kind| snapshot.record(Query::all(*kind), None));
    Ok(snapshot)
}
