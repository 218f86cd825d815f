//! The example fleet behind `--demo`.

use super::error::DumpError;
use super::source::parse;
use crate::snapshot::{Kind, Query, Snapshot};

/// The whole of a made-up cluster, so a kind without an object is absent and not unread.
pub(crate) fn demo() -> Result<Snapshot, DumpError> {
    let mut snapshot = parse("the demo fleet", include_bytes!("demo.yaml"))?.snapshot;
    Kind::ALL.iter().for_each(|kind| snapshot.record(Query::all(*kind), None));
    Ok(snapshot)
}
