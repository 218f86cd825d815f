//! Why a question has no answer, or an operation cannot go on.

use std::collections::BTreeSet;

use super::Query;
use crate::claim::Subject;
use crate::snapshot::{self, Lookup, ObjectRef, Snapshot};
use crate::transition::{Ending, Report};
use crate::words::some_of;

/// Why a question has no answer, or an operation cannot go on. The texts are for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The files or the object cannot be read, or the files hold no node.
    #[error("{0}")]
    Unreadable(String),
    /// There is no such node.
    #[error("{0}")]
    NotFound(String),
    /// It would not be safe: someone else has a claim, a pod may not be removed, or evidence is missing.
    #[error("{0}")]
    Refused(String),
    /// It cannot be done, as with a damaged holds annotation or an upgrade that has failed.
    #[error("{0}")]
    Failed(String),
    /// An argument is not valid, or does not say enough.
    #[error("{0}")]
    Invalid(String),
    /// [`Snapshot::answer`] these, or [`Snapshot::seal`] the snapshot, and ask again.
    #[error("the snapshot has yet to be given {}", some_of(.0.iter().map(|query| query.resource().plural)))]
    Unanswered(Vec<Query>),
}

impl Error {
    pub(super) fn unanswered(queries: BTreeSet<snapshot::Query>) -> Self {
        Error::Unanswered(queries.into_iter().map(Query).collect())
    }

    /// For an ending that is no success.
    pub(super) fn of(ending: Ending, report: &Report, node: &ObjectRef, snapshot: &Snapshot) -> Self {
        let is_gone = snapshot.decide(|view| matches!(Subject::find(node, view), Lookup::Absent));
        let message = report.in_full();
        match ending {
            _ if is_gone == Ok(true) => Error::NotFound(message),
            Ending::Refused => Error::Refused(message),
            Ending::Usage => Error::Invalid(message),
            Ending::Failed | Ending::Waiting | Ending::Done => Error::Failed(message),
        }
    }
}
