//! Reads a snapshot from files, folders and archives, and writes snapshot files.
//!
//! `source` finds the files, `content` finds the documents in each, and `json`, `yaml` and
//! `describe` read them into a `collector`. `coverage` then decides what the dump can prove absent.

mod collect;
mod collector;
mod content;
mod coverage;
mod describe;
mod error;
mod json;
mod layout;
mod limits;
mod lines;
mod listing;
mod origins;
mod saved;
mod skipped;
mod source;
#[cfg(test)]
mod tests;
mod window;
mod yaml;
mod yaml_text;

use std::path::PathBuf;

pub(crate) use collect::collect_command;
pub(crate) use collector::Dump;
pub(crate) use describe::{is_cut_and_needed, part_name};
pub(crate) use error::DumpError;
pub(crate) use saved::save;

use crate::snapshot::{Kind, Query, Snapshot};
use collector::Collector;

/// Reads files, folders and archives as one dump. `-` is standard input.
pub(crate) fn load(sources: &[PathBuf]) -> Result<Dump, DumpError> {
    let mut collector = Collector::default();
    for path in sources {
        source::read_path(path, &mut collector)?;
    }
    collector.finish()
}

/// As [`load`], of one file that is in memory.
pub(crate) fn parse(name: &str, mut bytes: &[u8]) -> Result<Dump, DumpError> {
    let mut collector = Collector::default();
    source::read_stream(name, &mut bytes, &mut collector)?;
    collector.finish()
}

/// The example fleet behind `--demo`. The file is the whole cluster, so every kind counts as read.
pub(crate) fn demo() -> Result<Snapshot, DumpError> {
    let mut snapshot = parse("the demo fleet", include_bytes!("demo.yaml"))?.snapshot;
    Kind::ALL.iter().for_each(|kind| snapshot.record(Query::all(*kind), None));
    Ok(snapshot)
}
