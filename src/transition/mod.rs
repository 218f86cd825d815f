//! The core library: every operation that changes a node or a pool, as a pure function.
//!
//! An operation looks at a snapshot and names its next move. It plans one guarded write at a time
//! and then looks again, so stopping after any write is safe and a rerun finishes the job.

mod drain;
mod dry_run;
mod entry;
mod evict;
mod holds;
mod keep_cordon;
mod outcome;
mod phases;
mod pod_wait;
mod replacements;
mod report;
mod requestors;
mod reset;
mod run;
mod select;
mod sharing;
mod signature;
mod surge;
mod survey;
mod targets;
#[cfg(test)]
mod tests;
mod turn;
mod undo;
mod unwell;
mod upgrade;
mod wait;

use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use drain::{Drain, pods_to_drain};
pub(crate) use dry_run::{forecast_of_drains, note_the_blockers};
pub(crate) use entry::{Intent, JournalEntry};
pub(crate) use evict::{RefusedEviction, Removal};
pub(crate) use holds::{Caller, Holder, LeavePools, PausePool, Reason, Release, Selection, Take, Terms};
pub(crate) use outcome::{Outcome, WriteStatus, preview_all};
pub(crate) use phases::Phases;
pub(crate) use pod_wait::PodWait;
pub(crate) use report::{Blocker, Ending, Left, Report};
pub(crate) use requestors::{Join, Leave, NewMaintenance, RequestorId};
pub(crate) use reset::{Reset, ResetOptions};
pub(crate) use run::*;
pub(crate) use select::find;
pub(crate) use sharing::for_sharing;
pub(crate) use signature::{Signature, only_keeps_notes};
pub(crate) use survey::survey;
pub(crate) use targets::Targets;
pub(crate) use turn::Stop;
use turn::{Context, Flow, Purpose};
pub(crate) use undo::{Attempt, AttemptOutcome, ToUndo, Undo};
pub(crate) use upgrade::{Goal, Remedy, Retry, Skip, Step, Unskip};
pub(crate) use wait::{Wait, WaitCondition};

use crate::plan::{Notices, Plan};
use crate::snapshot::{Kind, ObjectRef, Query, Snapshot};

/// An operation's next move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Read(BTreeSet<Query>),
    Apply(Plan),
    /// Look again when something has changed.
    Wait(Report),
    End {
        ending: Ending,
        report: Report,
        confirm: Option<Confirmation>,
    },
}

/// The result counts only if it still stands after a while. Until then the engine runs the operation on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Confirmation {
    pub after: Duration,
    /// Empty if the wait is too short to tell of.
    pub why: String,
}

pub(crate) struct Turn {
    pub next: Next,
    /// The operation to go on with once `next` has happened. After a conflict, the old one goes on.
    pub then: Operation,
    pub notices: Notices,
    /// The ids of the claims that held the subject when this turn was planned.
    pub holders: Vec<String>,
}

macro_rules! operations {
    ($($name:ident),*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Operation {
            $($name(Box<$name>),)*
        }

        impl Operation {
            pub fn subject(&self) -> &ObjectRef {
                match self {
                    $(Operation::$name(operation) => operation.subject(),)*
                }
            }

            fn decide(&mut self, cx: &mut Context) -> Flow {
                match self {
                    $(Operation::$name(operation) => operation.decide(cx),)*
                }
            }
        }

        $(impl From<$name> for Operation {
            fn from(operation: $name) -> Self {
                Operation::$name(Box::new(operation))
            }
        })*
    };
}

operations!(
    Reset, Take, Release, Drain, Step, PausePool, NodeRun, LeavePools, Join, Leave, Retry, Skip, Unskip,
    Wait, Undo, Migrate
);

impl Operation {
    /// `refused_evictions` are the evictions of the last plan that the server refused.
    pub fn next(&self, snapshot: &Snapshot, refused_evictions: &[RefusedEviction]) -> Turn {
        self.take_turn(snapshot, refused_evictions, Purpose::Execution)
    }

    fn take_turn(
        &self,
        snapshot: &Snapshot,
        refused_evictions: &[RefusedEviction],
        purpose: Purpose,
    ) -> Turn {
        let decided = snapshot.decide(|view| {
            let (mut then, mut cx) = (self.clone(), Context::new(view, refused_evictions));
            cx.purpose = purpose;
            let next = match then.decide(&mut cx) {
                Ok(report) => Next::End { ending: Ending::Done, report, confirm: cx.confirm },
                Err(stop) => stop.into(),
            };
            Turn { next, then, notices: cx.notices, holders: cx.holders.unwrap_or_default() }
        });
        decided.unwrap_or_else(|queries| Turn {
            next: Next::Read(queries),
            then: self.clone(),
            notices: Notices::default(),
            holders: Vec::new(),
        })
    }

    /// It may make many writes over a long time, so each is worth a line of progress.
    pub fn reports_each_write(&self) -> bool {
        matches!(self, Operation::Step(step) if step.takes_many_steps())
    }

    /// A hold, a drain or a NodeMaintenance can be asked of any node.
    pub fn suits_any_node(&self) -> bool {
        self.subject().kind == Kind::Node
            && matches!(self, Operation::Take(_) | Operation::Drain(_) | Operation::Join(_))
    }

    /// What the journal notes, so that `undo` knows the way back.
    pub fn intent(&self) -> Intent {
        match self {
            Operation::Reset(_) => Intent::Reset,
            Operation::Take(take) => Intent::Hold { holder: take.holder() },
            Operation::NodeRun(_) | Operation::Migrate(_) => Intent::Run,
            Operation::Drain(drain) => Intent::Hold { holder: drain.take.holder() },
            Operation::PausePool(pause) => Intent::Hold { holder: pause.holder() },
            Operation::Release(_) | Operation::LeavePools(_) => Intent::Release,
            Operation::Join(join) => Intent::Join { requestor: join.requestor.to_string() },
            Operation::Leave(leave) => Intent::Leave { requestor: leave.requestor.to_string() },
            Operation::Step(_) | Operation::Retry(_) => Intent::Step,
            Operation::Skip(_) | Operation::Unskip(_) | Operation::Wait(_) => Intent::Label,
            Operation::Undo(undo) => Intent::Undo { of: undo.entry.id },
        }
    }
}
