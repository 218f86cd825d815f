//! What a [`RunState`](super::RunState) and its driver say to each other.

use jiff::Timestamp;

use super::schedule::{Room, Schedule};
use super::{LocalRun, NodeRun};
use crate::claim::rollout::RolloutNote;
use crate::transition::Outcome;

pub(crate) enum RunEvent {
    /// Time has passed.
    Tick,
    /// So much time has passed unseen that other runs may have taken over.
    Woke,
    Surveyed(Box<Survey>),
    /// The nodes cannot be read.
    Outage(String),
    StageEnded {
        node: Box<NodeRun>,
        outcome: Box<Outcome>,
        /// It failed for want of a server or of a credential, which may come back.
        met_an_outage: bool,
    },
    Exited {
        node: String,
        exit: ScriptExit,
    },
    Inspected {
        run: String,
        local: LocalRun,
    },
    /// Begin nothing new.
    Interrupted,
    /// Stop what is under way, too.
    Aborted,
}

#[derive(Debug)]
pub(crate) enum RunAction {
    /// Run its stage, and answer with [`RunEvent::StageEnded`].
    Submit(Box<NodeRun>),
    /// End that node's stage early.
    Stop(String),
    /// Answer with [`RunEvent::Exited`].
    Spawn(Script, Box<NodeRun>),
    /// Remember on this computer that the command has succeeded on the node of this UID.
    NoteSuccess(String),
    /// Renew the lease on the first of these nodes that has it.
    Renew(RolloutNote, Vec<String>),
    /// Look for this run on this computer, and answer with [`RunEvent::Inspected`].
    Inspect(String),
    /// What a display of the nodes under way shows anyway.
    Mention(String),
    Say(String),
    Warn(String),
    Announce(Box<NodeEnd>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Script {
    Gate,
    Command,
    Verify,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ScriptExit {
    Success,
    /// Exit 75, with what follows the script's name if that is a failure.
    NotNow(String),
    /// An earlier run's script for the node still runs on this computer, so this one was not started.
    NodeInUse,
    CannotRun(String),
    Failed(String),
}

/// What one look at the nodes shows.
#[derive(Debug)]
pub(crate) struct Survey {
    /// By the server's clock.
    pub(super) time: Timestamp,
    /// `None` if no place is free.
    pub(super) schedule: Option<Schedule>,
    /// Each with whether its cordon is off.
    pub(super) at_risk: Vec<(String, bool)>,
    pub(super) rooms: Vec<(String, Room)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NodeResult {
    Failed,
    /// Begun, and then interrupted or timed out.
    Unfinished,
    LeftOut,
    NotBegun,
    Done,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeEnd {
    pub result: NodeResult,
    /// For a table that names the node beside it.
    pub why: String,
    pub outcome: Outcome,
}

/// How many nodes are where. Those that earlier runs of the rollout finished count as done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunCounts {
    pub done: usize,
    pub running: usize,
    pub waiting: usize,
    pub failed: usize,
    pub unfinished: usize,
    pub left_out: usize,
}

impl RunCounts {
    pub fn ended(self) -> usize {
        self.done + self.failed + self.unfinished + self.left_out
    }

    pub fn total(self) -> usize {
        self.ended() + self.running + self.waiting
    }
}

pub(crate) struct RunResult {
    pub nodes: Vec<NodeEnd>,
    /// Its `waiting` nodes were not begun.
    pub counts: RunCounts,
    /// Why nothing at all could be begun.
    pub fatal: Option<String>,
    /// Some hold may still have this run's lease.
    pub has_left_a_lease: bool,
    pub has_restarted: bool,
}
