//! A plan is data: typed changes, each with its reason and precondition.

mod body;
mod draft;
mod hint;
mod note;
mod simulate;
mod warning;
mod write;

pub(crate) use body::{manifest, merge_patch};
pub(crate) use draft::Draft;
pub(crate) use hint::{CommandFlag, Hint, Verb};
pub(crate) use note::Note;
pub(crate) use warning::{Notices, Sentence};
pub use warning::{Warning, WarningCode};
pub(crate) use write::{Action, Change, ChangeKey, Edit, HISTORY, Write};

pub use crate::snapshot::FIELD_MANAGER;
use crate::snapshot::{ObjectRef, Snapshot};

/// What an operation wants written next: one guarded write, or the removal of several pods at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Plan {
    pub writes: Vec<Write>,
    /// It repairs what our own write left unsafe, so it needs no prompt and outlasts a Ctrl-C.
    pub is_repair: bool,
    /// The plan that was confirmed said that this would follow, so it needs no second prompt.
    pub was_announced: bool,
    /// No other plan of the command that has one of these is applied beside it.
    pub locks: Vec<Lock>,
    /// It asks pods to go. One that is refused does not stop the others, and the operation is told of it.
    pub evicts: bool,
    /// It counts only if it is made again, on a fresh read, after this long.
    pub settles_in: Option<std::time::Duration>,
}

impl Plan {
    pub fn of(writes: Vec<Write>) -> Self {
        let locks = writes.iter().map(|write| Lock::Object(write.object.clone())).collect();
        Plan { writes, locks, ..Plan::default() }
    }

    /// Whether its versions fail to guard its evidence. A drain's evictions rest only on its own hold.
    pub fn was_read_too_late(&self, snapshot: &Snapshot) -> bool {
        !self.locks.contains(&Lock::Evictions)
            && self.writes.iter().any(|write| snapshot.was_read_too_late(&write.object))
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
