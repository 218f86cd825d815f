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

/// What an operation wants written next: one guarded write, or the removal of several pods at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Plan {
    pub writes: Vec<Write>,
    /// It repairs what our own write left unsafe, so it needs no prompt and outlasts a Ctrl-C.
    pub implied: bool,
    /// The plan that was confirmed said that this would follow, so it needs no second prompt.
    pub was_announced: bool,
    /// It uses up an upgrade slot, so no other such plan is applied beside it.
    pub takes_a_slot: bool,
    /// It asks pods to go. One that is refused does not stop the others, and the operation is told of it.
    pub evicts: bool,
}

impl Plan {
    pub fn of(writes: Vec<Write>) -> Self {
        Plan { writes, ..Plan::default() }
    }
}
