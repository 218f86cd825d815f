//! What a run was asked to do.

use std::sync::Arc;

use jiff::SignedDuration;

use super::budgets::Budgets;
use super::job::Job;
use crate::rules::drain::{DrainRules, Filters};
use crate::snapshot::Selector;
use crate::transition::{PodWait, Removal};

#[derive(Clone, Debug)]
pub(crate) struct RunOptions {
    /// Tells this run from any other. It is random.
    pub id: String,
    pub job: Arc<Job>,
    /// The computer on which the command runs.
    pub host: String,
    /// `-l`, which a node must still match when its turn comes.
    pub selector: Option<Selector>,
    pub drain: Option<(Filters, Removal)>,
    pub pod_wait: Option<PodWait>,
    /// Waits for any other holder, not only for those that end by themselves.
    pub exclusive: bool,
    /// The ids of the claims to work beside.
    pub shares: Vec<String>,
    pub restart: bool,
    /// The user has made sure that the commands of a silent run on another computer have ended.
    pub overrides: bool,
    /// The plan tells them which nodes are selected.
    pub budgets: Budgets,
    pub max_parallel: usize,
    /// No further command is begun after this many nodes have failed. 0 is no limit.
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

impl RunOptions {
    /// The options of a run with no flags, and no time to settle.
    #[cfg(test)]
    pub fn new(id: String, job: Job) -> Self {
        RunOptions {
            id,
            job: Arc::new(job),
            host: String::new(),
            selector: None,
            drain: None,
            pod_wait: None,
            exclusive: false,
            shares: Vec::new(),
            restart: false,
            overrides: false,
            budgets: Budgets::default(),
            max_parallel: 1,
            max_failures: 1,
            start_within: None,
            timeout: None,
            has_a_gate: false,
            has_a_verify: false,
            reboots: false,
            settle: SignedDuration::ZERO,
            ready_timeout: None,
        }
    }

    pub fn drain_rules(&self) -> Option<DrainRules> {
        let (filters, removal) = self.drain.clone()?;
        let rules = removal.rules(filters, self.pod_wait.as_ref().and_then(PodWait::spared));
        Some(DrainRules { keeps_a_ready_pod: true, ..rules })
    }
}
