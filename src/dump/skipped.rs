//! The files that added nothing to a snapshot.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Skipped {
    pub name: String,
    pub why: SkipReason,
    /// The user named this very file.
    pub is_named: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SkipReason {
    #[error("a log")]
    Log,
    #[error("a link or a special file")]
    NotAFile,
    #[error("not text")]
    NotText,
    #[error("empty")]
    Empty,
    #[error("reports no error")]
    NoErrorReported,
    #[error("no kind that nodemaint reads")]
    OtherKinds,
    #[error("no Kubernetes objects as JSON, YAML or `kubectl describe nodes` text")]
    NoObjects,
    #[error("a table of `kubectl get nodes`, which does not show who holds a node")]
    NodeTable,
    #[error("packed with {0}; unpack it first")]
    Packed(&'static str),
    #[error("line {line}: {problem}")]
    Malformed { line: usize, problem: String },
}

impl Skipped {
    /// Any bundle has such files, and they hide no evidence.
    pub fn is_normal(&self) -> bool {
        !self.is_named && !matches!(self.why, SkipReason::Packed(_))
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.why)
    }
}
