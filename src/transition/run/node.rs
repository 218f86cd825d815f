//! One node of a run, and what its hold says of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::RunOptions;
use super::lease::{LocalRun, Predecessor};
use crate::claim::hold::RunFailure;
use crate::claim::rollout::RolloutNote;
use crate::claim::{Hold, Ledger, history};
use crate::plan::Hint;
use crate::snapshot::{Labels, Node, ObjectRef};
use crate::transition::{Drain, LeavePools, PodWait, Release, Take};

/// The engine runs a [`NodeRun`] to its end once for each stage that the node goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RunStage {
    /// For the plan: `Take` and `Prepare` in one.
    Preview,
    Take,
    /// Empties the node, and notes that the command begins.
    Prepare,
    /// Repairs the hold while no other stage looks at it.
    Guard,
    /// Notes the command's success, so that no rerun repeats it.
    Record,
    AwaitReturn,
    /// The done label goes before the release.
    Finish,
    /// Takes back what `Take` did, before the command has begun.
    GiveBack,
    /// Leaves the hold, with what became of the command, to the next run.
    Abandon,
}

/// Why a stage ended without doing its work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Detour {
    /// A fresh read shows that it is too early after all.
    NotNow,
    LeftOut(String),
    Needless,
    /// The node is gone, or the hold is no longer this run's.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeRun {
    pub(super) options: Arc<RunOptions>,
    pub stage: RunStage,
    /// With the latest counts.
    pub(super) rollout: RolloutNote,
    pub(super) take: Take,
    pub(super) drain: Option<Drain>,
    pub(super) pod_wait: Option<PodWait>,
    pub(super) release: Release,
    pub(super) pools: LeavePools,

    /// Of the node that was planned. Another of its name is another machine.
    pub(super) uid: String,
    /// As planned, since a failed node counts against its budgets even after it is deleted.
    pub(super) labels: Labels,
    /// The successes in its shared history that belong to other rollouts.
    pub(super) earlier_successes: BTreeSet<String>,
    /// This computer remembers that the command succeeded.
    pub(super) succeeded_here: bool,
    /// The failure that the hold showed when the plan was made. Only that one is tried again.
    pub(super) known_failure: Option<RunFailure>,
    /// The run whose command the plan named as having an unknown outcome.
    pub(super) known_runner: Option<String>,

    /// What was wrong with a node that was selected in bulk. If it stays unwell it fails, so it goes last.
    pub(super) planned_symptom: Option<String>,
    /// The plan foresaw that its drain would be blocked.
    pub(super) must_wait: bool,

    /// What the scheduler relied on. `Take` checks it again on a fresh read.
    pub(super) predecessor: Option<Predecessor>,
    pub(super) not_after: Option<Timestamp>,
    pub(super) has_passed_the_gate: bool,

    pub(super) detour: Option<Detour>,
    /// The hold has had this run's lease.
    pub(super) is_held: bool,
    /// This run made the hold, so giving the node back undoes nobody's work.
    pub(super) is_a_new_hold: bool,
    /// It was cordoned before the hold, so giving it back leaves the cordon on.
    pub(super) was_cordoned: bool,
    /// It was available before the hold.
    pub(super) needs_room: bool,
    pub(super) has_succeeded: bool,
    pub(super) failure: Option<String>,
    /// Since when this run has waited for it to be back.
    pub(super) awaited_since: Option<Timestamp>,
    pub(super) is_releasing: bool,
    /// The cordon was seen to be off after the node had been made ready for the command.
    pub(super) was_lifted: bool,
    /// The node's pods when the command began, if they could be read.
    pub(super) pods: Option<BTreeSet<String>>,
    /// The pods that came while the cordon was off.
    pub(super) landed: BTreeSet<ObjectRef>,
}

impl NodeRun {
    pub(super) fn new(take: Take, node: &Node, options: &Arc<RunOptions>) -> Self {
        let (subject, caller) = (node.meta.reference(), take.terms.caller.clone());
        let mut run = NodeRun {
            options: Arc::clone(options),
            stage: RunStage::Preview,
            rollout: options.rollout.clone(),
            drain: None,
            pod_wait: None,
            release: Release::new(subject.clone(), caller.clone(), Vec::new()),
            pools: LeavePools::of(&subject, &caller),
            take: take.exclusive(false),
            uid: node.meta.uid.clone(),
            labels: node.meta.labels.clone(),
            earlier_successes: BTreeSet::new(),
            succeeded_here: false,
            known_failure: None,
            known_runner: None,
            planned_symptom: None,
            must_wait: false,
            predecessor: None,
            not_after: None,
            has_passed_the_gate: false,
            detour: None,
            is_held: false,
            is_a_new_hold: true,
            was_cordoned: false,
            needs_room: true,
            has_succeeded: false,
            failure: None,
            awaited_since: None,
            is_releasing: false,
            was_lifted: false,
            pods: None,
            landed: BTreeSet::new(),
        };
        run.release = run.release.by_its_run();
        let mut plain = run.take.clone();
        plain.skip_the_pause();
        let drain = |(filters, removal)| {
            Drain::new(plain, filters, removal).after(options.pod_wait.clone()).side_by_side()
        };
        (run.drain, run.pod_wait) = (options.drain.clone().map(drain), options.pod_wait.clone());
        run
    }

    pub fn subject(&self) -> &ObjectRef {
        self.take.subject()
    }

    pub fn name(&self) -> &str {
        &self.subject().name
    }

    pub fn uid(&self) -> &str {
        &self.uid
    }

    pub fn holder(&self) -> &str {
        self.take.terms.caller.holder()
    }

    pub(super) fn release_hint(&self) -> Hint {
        self.take.terms.caller.release_hint(self.name())
    }

    /// The runbook's hold. One that the same holder has for another reason is not.
    pub(super) fn hold_on(&self, node: &Node) -> Option<Hold> {
        let has_our_reason =
            |hold: &&Hold| self.take.terms.reason.as_ref().is_some_and(|reason| reason.0 == hold.reason);
        Ledger::of(&node.meta).ok()?.held_by(self.holder()).filter(has_our_reason).cloned()
    }

    /// As [`NodeRun::hold_on`], if it is the same machine and the hold has this run's lease.
    pub(super) fn own_hold_on(&self, node: &Node) -> Option<Hold> {
        let has_our_lease = |hold: &Hold| hold.run.as_ref().is_some_and(|run| run.id == self.options.id);
        self.hold_on(node).filter(|hold| node.meta.uid == self.uid && has_our_lease(hold))
    }

    /// Whether what the hold notes is about this work. The holds of the first release name no command.
    pub(super) fn is_continued_by_us(&self, hold: &Hold) -> bool {
        let is_ours = |theirs: &RolloutNote| theirs.id == self.rollout.id;
        let is_the_same_work =
            hold.rollout.as_ref().is_none_or(|theirs| theirs.digest == self.rollout.digest);
        is_the_same_work && (!self.options.restart || hold.rollout.as_deref().is_some_and(is_ours))
    }

    /// What the shared history notes with a success of this rollout.
    pub(super) fn success(&self) -> String {
        format!("{}/{}", self.rollout.digest, self.rollout.id)
    }

    /// Of the same work, in any rollout.
    pub(super) fn successes_on(&self, node: &Node) -> Vec<(String, Timestamp)> {
        let successes = history::read(&node.meta)
            .0
            .into_iter()
            .filter_map(|entry| Some((entry.note.success?, entry.time)));
        successes.filter(|(success, _)| success.split('/').next() == Some(&self.rollout.digest)).collect()
    }

    pub(super) fn has_the_done_label(&self, node: &Node) -> bool {
        self.options.done_label.as_ref().is_some_and(|(key, value)| node.meta.label(key) == Some(value))
    }

    pub(super) fn has_succeeded_on(&self, node: &Node) -> bool {
        let was_noted_here = |hold: &Hold| {
            let is_this_rollout = hold.rollout.as_ref().is_some_and(|theirs| theirs.id == self.rollout.id);
            let from = self
                .predecessor
                .as_ref()
                .filter(|from| hold.run.as_ref().is_some_and(|run| run.id == from.id));
            match from.map(|from| &from.local) {
                Some(LocalRun::Ended(uids)) => uids.contains(&self.uid),
                _ => self.succeeded_here && is_this_rollout,
            }
        };
        let hold = self.hold_on(node);
        // A command that began under the hold and did not succeed may have undone any earlier success.
        let has_begun = |hold: &&Hold| hold.before.is_some() || hold.failure.is_some();
        if let Some(hold) = hold.as_ref().filter(has_begun).filter(|hold| hold.succeeded.is_none()) {
            return self.is_continued_by_us(hold) && hold.failure.is_none() && was_noted_here(hold);
        }
        let is_noted = |hold: Hold| self.is_continued_by_us(&hold) && hold.succeeded.is_some();
        self.succeeded_here
            || self.has_the_done_label(node)
            || hold.is_some_and(is_noted)
            || self.successes_on(node).iter().any(|(success, _)| !self.earlier_successes.contains(success))
    }

    pub(super) fn is_done(&self, node: &Node) -> bool {
        self.hold_on(node).is_none() && self.has_succeeded_on(node)
    }
}
