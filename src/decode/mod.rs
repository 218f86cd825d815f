//! Turns objects as Kubernetes serializes them into the views of `snapshot`.

#[cfg(feature = "cli")]
mod page;
#[cfg(feature = "cli")]
pub(crate) mod protobuf;
mod raw;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use page::{Page, generic_list, list, object};
pub(crate) use raw::RawObject;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("invalid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("{object}: {field} is not {expected}")]
    Field { object: String, field: String, expected: &'static str },
    #[error("expected {expected}, but got {found}")]
    Unexpected { expected: String, found: String },
}
