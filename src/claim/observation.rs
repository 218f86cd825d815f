//! What a program's own marks and objects show of its work on a node.
//!
//! A program only reports what it reads. `diagnose/progress.rs` judges it, by one rule for all.

use jiff::Timestamp;

use super::ClaimId;
use crate::plan::Hint;
use crate::snapshot::{Node, ObjectRef};

pub(crate) enum Observation {
    Halted(Halt),
    Awaits(Awaited),
    Moved(Milestone),
    /// It rests on a mark that has no time. That mark is no newer than the last write to the node.
    UndatedMark,
    /// This other claim is part of the same work, so each of the two moves when the other does.
    SharesWorkWith(ClaimId),
}

/// What one object says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Quote {
    pub object: ObjectRef,
    pub says: String,
    pub since: Option<Timestamp>,
}

/// Proof that the work will not go on by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Halt {
    /// A clause for the headline, such as "it is paused".
    pub summary: String,
    pub quote: Quote,
    pub fix: Hint,
}

/// Something that the work waits for, and that was looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Awaited {
    /// Completes "it waits for".
    pub what: String,
    /// It ends without anyone's help, however long that takes.
    pub has_an_end: bool,
    /// The command that shows it.
    pub look: Option<Hint>,
}

/// A step that the work has taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Milestone {
    pub time: Timestamp,
    /// A clause, such as "it cordoned the node".
    pub what: String,
}

impl Awaited {
    pub fn with_an_end(what: String) -> Self {
        Awaited { what, has_an_end: true, look: None }
    }
}

impl Milestone {
    /// `None` if nothing recorded the time.
    pub fn at(time: Option<Timestamp>, what: impl Into<String>) -> Option<Self> {
        Some(Milestone { time: time?, what: what.into() })
    }

    pub fn last_write_of(manager: &str, node: &Node) -> Option<Self> {
        Milestone::at(node.last_write_of(manager), format!("{manager} wrote to the node"))
    }
}
