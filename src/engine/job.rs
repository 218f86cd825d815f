//! One operation under way: what was confirmed for it, and what became of its writes.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use super::flag::Flag;
use super::{Deadline, Outcome, WriteStatus, failure};
use crate::cluster::{ClusterError, WriteResult};
use crate::plan::{ChangeKey, Hint, Lock, Plan, Write};
use crate::snapshot::ObjectRef;
use crate::transition::{Blocker, Ending, Intent, Operation, RefusedEviction, Report};

/// A conflict means that another writer won. Twenty commands at once on one node all finish within this.
const MOST_CONFLICTS: u32 = 60;
/// Plans in a row of which a write was lost.
const MOST_FAULTS: u32 = 4;
const RUN_AGAIN: &str = "run the same command again; it goes on from what is there";

pub(super) struct Job {
    pub operation: Operation,
    pub outcome: Outcome,
    pub intent: Intent,
    /// The claims on the subject before the first write.
    pub holders: Vec<String>,
    pub refused_evictions: Vec<RefusedEviction>,
    pub unconfirmed_writes: Vec<UnconfirmedWrite>,
    pub waiting_since: Option<Instant>,
    /// The last wait that the user was told of.
    pub told: Option<(String, Vec<Blocker>)>,
    /// When its result counts as confirmed. A write starts the count again.
    confirmed_at: Option<Instant>,
    pub is_evicting: bool,
    /// The locks that it keeps until it is over.
    pub locks: BTreeSet<Lock>,
    /// Another job keeps a lock that it needs, so this job sits out some rounds.
    pub is_queued: bool,
    pub is_over: bool,
    /// Once it is raised, only repairs are written.
    pub stop: Flag,
    /// It failed for want of a server or of a credential, which may come back.
    pub met_an_outage: bool,
    /// The writes that the user was shown.
    shown: Vec<Write>,
    confirmed: HashSet<(ObjectRef, ChangeKey)>,
    conflicts: u32,
    faults: u32,
}

/// A write that got no answer and did not show, but that a slow server may apply yet.
pub(super) struct UnconfirmedWrite {
    pub write: Write,
    /// The operation that follows if it does. An eviction changes none.
    pub then: Option<Operation>,
}

impl Job {
    pub fn new(operation: Operation, preview: &Outcome, stop: &Flag) -> Self {
        let shown: Vec<_> = preview.writes.iter().map(|(write, _)| write.clone()).collect();
        Job {
            outcome: Outcome::new(operation.subject()),
            intent: operation.intent(),
            operation,
            holders: Vec::new(),
            refused_evictions: Vec::new(),
            unconfirmed_writes: Vec::new(),
            waiting_since: None,
            told: None,
            confirmed_at: None,
            is_evicting: false,
            locks: BTreeSet::new(),
            is_queued: false,
            is_over: false,
            stop: stop.clone(),
            met_an_outage: false,
            confirmed: shown.iter().flat_map(Write::keys).collect(),
            shown,
            conflicts: 0,
            faults: 0,
        }
    }

    pub fn is_confirmed(&self, plan: &Plan) -> bool {
        plan.writes.iter().flat_map(Write::keys).all(|key| self.confirmed.contains(&key))
    }

    pub fn confirm(&mut self, plan: &Plan) {
        self.confirmed.extend(plan.writes.iter().flat_map(Write::keys));
    }

    /// Whether a result that has to stand for so long has yet to.
    pub fn must_confirm(&mut self, after: Duration) -> bool {
        *self.confirmed_at.get_or_insert_with(|| Instant::now() + after) > Instant::now()
    }

    pub fn left_to_confirm(&self) -> Option<Duration> {
        self.confirmed_at?.checked_duration_since(Instant::now())
    }

    /// A job that has not waited yet has all of `timeout` left.
    pub fn deadline(&self, timeout: Option<Duration>) -> Option<Deadline> {
        let since = self.waiting_since.unwrap_or_else(Instant::now);
        Deadline::after(since, timeout)
    }

    pub fn check_the_clock(&mut self, timeout: Option<Duration>) {
        if let Some(Err(timed_out)) = self.deadline(timeout).map(Deadline::check) {
            self.give_up(&timed_out.to_string());
        }
    }

    pub fn end(&mut self, ending: Ending, report: Report) {
        (self.outcome.ending, self.outcome.report, self.is_over) = (ending, report, true);
    }

    /// Ends with what it last waited for.
    pub fn give_up(&mut self, why: &str) {
        let mut report = std::mem::take(&mut self.outcome.report);
        let what = if report.message.is_empty() {
            format!("{} is not finished", self.outcome.subject)
        } else {
            report.message
        };
        report.message = format!("{why}: {what}");
        self.end(Ending::Waiting, report);
    }

    pub fn fail(&mut self, error: &ClusterError) {
        self.end_with(error);
        self.list_as_not_applied(self.shown.clone());
    }

    fn end_with(&mut self, error: &ClusterError) {
        self.met_an_outage = error.may_pass();
        self.end(Ending::Failed, failure(error));
    }

    fn fail_for_now(&mut self, message: String) {
        self.met_an_outage = true;
        self.end(Ending::Failed, Report::new(message).hint(Hint::advice(RUN_AGAIN)));
    }

    fn list_as_not_applied(&mut self, writes: Vec<Write>) {
        let listed = &mut self.outcome.writes;
        let mut known: HashSet<_> = listed.iter().flat_map(|(write, _)| write.keys()).collect();
        for write in writes {
            if write.keys().iter().all(|key| !known.contains(key)) {
                known.extend(write.keys());
                listed.push((write, WriteStatus::Planned));
            }
        }
    }

    /// Takes in what became of the writes of `plan`. If one did not land, the operation plans it again.
    pub fn note_results(&mut self, plan: Plan, results: Vec<WriteResult>, then: Operation) {
        let faults_before = std::mem::take(&mut self.faults);
        let mut not_applied = Vec::new();
        self.refused_evictions.clear();
        for (write, result) in plan.writes.into_iter().zip(results) {
            if !matches!(result, WriteResult::Applied | WriteResult::Unknown(_) | WriteResult::TimedOut(_)) {
                not_applied.push(write.clone());
            }
            match result {
                WriteResult::Applied => self.note_applied(write),
                WriteResult::Unknown(why) => {
                    self.fail_for_now(format!("no answer came for a change to {}: {why}", write.object));
                    self.outcome.writes.push((write, WriteStatus::Unknown));
                }
                WriteResult::TimedOut(timed_out) => {
                    let message = format!("{timed_out}: no answer came for a change to {}", write.object);
                    self.end(Ending::Waiting, Report::new(message).hint(Hint::advice(RUN_AGAIN)));
                    self.outcome.writes.push((write, WriteStatus::Unknown));
                }
                WriteResult::Withheld => {}
                WriteResult::Conflict if plan.evicts => {}
                WriteResult::Conflict => self.note_conflict(&write),
                WriteResult::Blocked(why) if plan.evicts => self.note_refused(&write, why, false),
                WriteResult::Blocked(why) | WriteResult::Lost(why) => {
                    self.faults = faults_before + 1;
                    self.note_lost(write, why, (!plan.evicts).then(|| then.clone()));
                }
                WriteResult::Error(error @ ClusterError::Rejected { .. }) if plan.evicts => {
                    self.note_refused(&write, error.to_string(), true);
                }
                WriteResult::Error(error) => self.end_with(&error),
            }
        }
        if self.is_over {
            self.list_as_not_applied([not_applied, self.shown.clone()].concat());
        } else if plan.evicts || not_applied.is_empty() {
            (self.operation, self.conflicts) = (then, 0);
        }
    }

    fn note_conflict(&mut self, write: &Write) {
        self.conflicts += 1;
        if self.conflicts >= MOST_CONFLICTS {
            self.fail_for_now(format!("{} keeps changing, so the plan cannot be applied", write.object));
        }
    }

    fn note_refused(&mut self, eviction: &Write, message: String, lasting: bool) {
        self.refused_evictions.push(RefusedEviction { uid: eviction.uid.clone(), message, lasting });
    }

    fn note_lost(&mut self, write: Write, why: String, then: Option<Operation>) {
        if self.faults >= MOST_FAULTS {
            self.fail_for_now(format!("{} could not be changed: {why}", write.object));
        }
        if then.is_none() {
            self.note_refused(&write, why, false);
        }
        self.unconfirmed_writes.push(UnconfirmedWrite { write, then });
    }

    /// The object has a new version now, so no unconfirmed write to it can land any more.
    pub fn note_applied(&mut self, write: Write) {
        self.confirmed_at = None;
        self.unconfirmed_writes.retain(|unconfirmed| unconfirmed.write.object != write.object);
        self.outcome.writes.push((write, WriteStatus::Applied));
    }

    /// How long to pause before the next try. It varies, so that rivals do not collide again in step.
    pub fn backoff(&self) -> Duration {
        let steps = if self.is_over { 0 } else { (self.conflicts + 10 * self.faults).min(20) };
        let jitter = jiff::Timestamp::now().subsec_microsecond().unsigned_abs() % 100;
        Duration::from_micros(u64::from(steps * (jitter + 20) * 100))
    }
}
