//! What every node's moves depend on, and add to.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;

use crate::snapshot::ObjectRef;
use crate::transition::run::lease::{Elapsed, KnownRuns};
use crate::transition::run::options::RunOptions;
use crate::transition::run::protocol::RunAction;
use crate::transition::run::rollout::RolloutProgress;
use crate::transition::run::task::Run;

pub(super) const SECOND: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Signal {
    None,
    /// Begin nothing new.
    Interrupted,
    /// Stop what is under way, too.
    Aborted,
}

/// Whether the gate can be run at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum GateHealth {
    /// One gate runs at a time, so that one which cannot be run fails once.
    Untried,
    Working,
    Broken(String),
}

pub(super) struct RunContext {
    pub run: Arc<Run>,
    pub now: Elapsed,
    pub actions: Vec<RunAction>,
    pub progress: RolloutProgress,
    pub other_runs: KnownRuns,
    pub signal: Signal,
    pub gate: GateHealth,
    /// Why the nodes cannot be read just now.
    pub outage: Option<String>,
    /// Counted at once, before the node's last writes.
    pub failures: usize,
    /// The pools that a queued node will need paused.
    pub pools_ahead: BTreeSet<ObjectRef>,
    pub has_written: bool,
    pub has_waited: bool,
    pub has_begun_a_command: bool,
    pub has_left_a_lease: bool,
}

impl RunContext {
    pub fn new(run: Arc<Run>) -> Self {
        RunContext {
            now: Elapsed::ZERO,
            actions: Vec::new(),
            progress: RolloutProgress::default(),
            other_runs: KnownRuns::default(),
            signal: Signal::None,
            gate: if run.options.has_a_gate { GateHealth::Untried } else { GateHealth::Working },
            outage: None,
            failures: 0,
            pools_ahead: BTreeSet::new(),
            has_written: false,
            has_waited: false,
            has_begun_a_command: false,
            has_left_a_lease: false,
            run,
        }
    }

    pub fn options(&self) -> &RunOptions {
        &self.run.options
    }

    /// Why no further command is to begin, whatever the time and the budgets.
    pub fn brake(&self) -> Option<&'static str> {
        let most_failures = self.options().max_failures;
        if self.signal != Signal::None {
            Some("interrupted")
        } else if matches!(self.gate, GateHealth::Broken(_)) {
            Some("the gate cannot be run")
        } else if most_failures > 0 && self.failures >= most_failures {
            Some("--max-failures is reached")
        } else {
            None
        }
    }

    /// Why no further node is to begin.
    pub fn why_not_begin(&self) -> Option<&'static str> {
        let is_late = self.has_passed(Elapsed::ZERO, self.options().start_within);
        self.brake().or(is_late.then_some("--start-within has passed"))
    }

    /// A run that has only just started reports a bad server or credential at once. Later nobody may be watching.
    pub fn sits_out_outages(&self) -> bool {
        self.has_written || self.has_waited
    }

    pub fn has_passed(&self, since: Elapsed, limit: Option<SignedDuration>) -> bool {
        limit.is_some_and(|limit| self.now - since >= limit)
    }

    /// When to ask again after so many refusals. The pause doubles with each.
    pub fn after_a_backoff(&self, refusals: u32) -> Elapsed {
        self.now + (SECOND * (1 << refusals.saturating_sub(1).min(6))).min(LONGEST_BACKOFF)
    }
}
