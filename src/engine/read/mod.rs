//! Reads what decisions ask for, and notices when it has changed.

mod batch;
mod cache;
mod candidates;
mod reader;
mod recheck;
mod watcher;

pub(super) use cache::ReadCache;
pub(crate) use reader::{ReadError, Reader, Source, Stale};
