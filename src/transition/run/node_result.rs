//! How each node of a run has ended, and the run as a whole.

use jiff::SignedDuration;

use super::script::{Script, ScriptFailure};
use crate::transition::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum NodeResult {
    Failed,
    /// Begun, and then interrupted or timed out.
    Unfinished,
    LeftOut,
    NotBegun,
    /// It was deleted or replaced before its turn, or has left the selector.
    Skipped,
    Done,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeEnd {
    pub result: NodeResult,
    /// For a table that names the node beside it.
    pub why: String,
    /// From the hold to its release, if this run has done the node.
    pub took: Option<SignedDuration>,
    /// The script that failed it. What that printed is for this terminal alone.
    pub script: Option<(Script, ScriptFailure)>,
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
    pub skipped: usize,
}

impl RunCounts {
    pub fn ended(self) -> usize {
        self.done + self.failed + self.unfinished + self.left_out + self.skipped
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
    /// It has begun the rollout anew, so a rerun must leave out `--restart`.
    pub has_restarted: bool,
}
