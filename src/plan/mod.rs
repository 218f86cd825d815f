//! A plan is data: typed changes, each with its reason and precondition.

mod draft;
mod hint;
mod note;
mod simulate;
mod warning;
mod write;

pub(crate) use draft::Draft;
pub(crate) use hint::{Flag, Hint, Verb};
pub(crate) use note::Note;
pub(crate) use warning::{Notices, Sentence};
pub use warning::{Warning, WarningCode};
pub(crate) use write::{Action, Change, ChangeKey, Edit, FIELD_MANAGER, HISTORY, Write};

use crate::snapshot::ObjectRef;

/// What an operation wants written next: one guarded write, or the removal of several pods at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Plan {
    pub writes: Vec<Write>,
    /// It repairs what our own write left unsafe, so it needs no prompt and outlasts a Ctrl-C.
    pub implied: bool,
    /// The plan that was confirmed said that this would follow, so it needs no second prompt.
    pub was_announced: bool,
    /// No other plan of the command that has one of these is applied beside it.
    pub locks: Vec<Lock>,
    /// It asks pods to go. One that is refused does not stop the others, and the operation is told of it.
    pub evicts: bool,
}

impl Plan {
    pub fn of(writes: Vec<Write>) -> Self {
        let locks = writes.iter().map(|write| Lock::Object(write.object.clone())).collect();
        Plan { writes, locks, ..Plan::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Lock {
    /// Of two writes to one object, only one could land.
    Object(ObjectRef),
    /// Two plans could both take the last one.
    UpgradeSlot,
    /// Drains empty one node at a time, as kubectl's do.
    Evictions,
}

impl Lock {
    /// Whether the operation keeps it until it ends.
    pub fn is_kept(&self) -> bool {
        *self == Lock::Evictions
    }
}
