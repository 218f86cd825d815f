//! Turns objects as Kubernetes serializes them into the views of `snapshot`.
//!
//! It takes two steps, since a dump may name an object's kind last. First the fields in `shape`
//! are kept, whatever they hold, and the rest is skipped. Then the kind's view is built from
//! them, and only there is a malformed field an error.

mod builtin;
mod common;
mod custom;
mod page;
pub(crate) mod protobuf;
mod prune;
mod raw;
mod shape;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

pub(crate) use page::{Page, list, object};
pub(crate) use raw::RawObject;
pub(crate) use tree::REDACTED;
pub(crate) use writer::{ManagedEntry, writer};

#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("invalid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("{object}: {field} is not {expected}")]
    Field { object: String, field: String, expected: &'static str },
    #[error("expected {expected}, but got {found}")]
    Unexpected { expected: String, found: String },
}
