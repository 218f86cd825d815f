//! Reads what decisions ask for, and notices when it has changed.

mod batch;
mod candidates;
mod reader;
mod recheck;
mod watcher;

pub(crate) use reader::{ReadError, Reader, Source, Stale};
