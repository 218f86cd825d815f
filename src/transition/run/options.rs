//! What a run was asked to do.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::Budgets;
use crate::claim::rollout::RolloutNote;
use crate::rules::drain::DrainRules;
use crate::rules::drain::Filters;
use crate::snapshot::Selector;
use crate::transition::{PodWait, Removal};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RunOptions {
    /// Tells this run from any other.
    pub id: String,
    /// The plan fills in its id, its start and its total.
    pub rollout: RolloutNote,
    /// `-l`, which a node must still match when its turn comes.
    pub selector: Selector,
    pub drain: Option<(Filters, Removal)>,
    pub pod_wait: Option<PodWait>,
    pub done_label: Option<(String, String)>,
    /// Waits for any other holder, not only for those that end by themselves.
    pub exclusive: bool,
    /// The ids of the claims to work beside.
    pub shares: Vec<String>,
    pub restart: bool,
    pub budgets: Budgets,
    pub max_parallel: usize,
    /// No further node is begun after this many have failed. 0 is no limit.
    pub max_failures: usize,
    pub start_within: Option<SignedDuration>,
    /// How long any one wait may last.
    pub timeout: Option<SignedDuration>,
    pub has_a_gate: bool,
    pub has_a_verify: bool,
    pub reboots: bool,
    pub settle: SignedDuration,
    pub ready_timeout: Option<SignedDuration>,
}

/// What this computer remembers of an earlier run of the same command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct UnfinishedRollout {
    pub id: String,
    pub started: Timestamp,
    /// The UIDs of the nodes on which the command succeeded.
    pub succeeded: BTreeSet<String>,
}

impl RunOptions {
    pub fn drain_rules(&self) -> Option<DrainRules> {
        let (filters, removal) = self.drain.clone()?;
        Some(removal.rules(filters, self.pod_wait.as_ref().and_then(PodWait::spared)))
    }
}
