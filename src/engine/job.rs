//! One operation under way: what was confirmed for it, and what became of its writes.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::apply::WriteResult;
use super::{Outcome, WriteStatus};
use crate::cluster::ClusterError;
use crate::plan::{Action, Hint, Plan, Write};
use crate::snapshot::ObjectRef;
use crate::transition::{Ending, Operation, RefusedEviction, Report};

/// Every conflict means that another writer got through, so twenty rivals need far fewer.
const MOST_CONFLICTS: u32 = 60;
/// Plans in a row of which a write was lost.
const MOST_FAULTS: u32 = 4;

pub(super) struct Job {
    pub operation: Operation,
    pub outcome: Outcome,
    /// The claims on the subject before the first write.
    pub holders: Vec<String>,
    pub refused_evictions: Vec<RefusedEviction>,
    pub unconfirmed_writes: Vec<UnconfirmedWrite>,
    pub waiting_since: Option<Instant>,
    pub is_evicting: bool,
    pub is_over: bool,
    /// The writes that the user was shown.
    route: Vec<Write>,
    confirmed: BTreeSet<(ObjectRef, String)>,
    conflicts: u32,
    faults: u32,
}

/// A write that got no answer and did not show, but that a slow server may apply yet.
pub(super) struct UnconfirmedWrite {
    pub write: Write,
    /// The operation that follows if it does. An eviction changes none.
    pub then: Option<Operation>,
}

fn changes(write: &Write) -> impl Iterator<Item = (ObjectRef, String)> {
    write.lines().into_iter().map(|(summary, _)| (write.object.clone(), summary))
}

impl Job {
    pub fn new(operation: Operation, route: Option<&Outcome>) -> Self {
        let route: Vec<_> =
            route.iter().flat_map(|route| &route.writes).map(|(write, _)| write.clone()).collect();
        Job {
            outcome: Outcome::new(operation.subject()),
            operation,
            holders: Vec::new(),
            refused_evictions: Vec::new(),
            unconfirmed_writes: Vec::new(),
            waiting_since: None,
            is_evicting: false,
            is_over: false,
            confirmed: route.iter().flat_map(changes).collect(),
            route,
            conflicts: 0,
            faults: 0,
        }
    }

    /// Counts `plan` as confirmed from now on. True if that adds a change.
    pub fn adopt(&mut self, plan: &Plan) -> bool {
        let before = self.confirmed.len();
        self.confirmed.extend(plan.writes.iter().flat_map(changes));
        self.confirmed.len() > before
    }

    /// A refused eviction does not stop the others, and the operation decides what follows.
    pub fn evicts(&self, plan: &Plan) -> bool {
        let is_drain = matches!(self.operation, Operation::Drain(_));
        plan.writes
            .iter()
            .all(|write| matches!(write.action, Action::Evict { .. }) || (is_drain && write.removes_a_pod()))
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
        self.outcome.fail(error);
        self.is_over = true;
        self.list_as_undone(self.route.clone());
    }

    fn fail_for_now(&mut self, message: String) {
        let again = Hint::advice("run the same command again; it goes on from what is there");
        self.end(Ending::Failed, Report::new(message).hint(again));
    }

    fn list_as_undone(&mut self, writes: Vec<Write>) {
        let listed = &mut self.outcome.writes;
        let mut known: BTreeSet<_> = listed.iter().flat_map(|(write, _)| changes(write)).collect();
        for write in writes {
            if changes(&write).all(|change| !known.contains(&change)) {
                known.extend(changes(&write));
                listed.push((write, WriteStatus::Planned));
            }
        }
    }

    /// Takes in what became of the writes of `plan`. If one did not land, the operation plans it again.
    pub fn absorb(&mut self, plan: Plan, results: Vec<WriteResult>, then: Operation) {
        let evicts = self.evicts(&plan);
        let (mut undone, mut lost, mut error) = (Vec::new(), None, None);
        self.refused_evictions.clear();
        for (write, result) in plan.writes.into_iter().zip(results) {
            let object = write.object.clone();
            let refused =
                |message: String, lasting| RefusedEviction { uid: write.uid.clone(), message, lasting };
            match result {
                WriteResult::Applied => {
                    self.note_applied(write);
                    continue;
                }
                WriteResult::Unknown(why) => {
                    self.fail_for_now(format!("no answer came for a change to {object}: {why}"));
                    self.outcome.writes.push((write, WriteStatus::Unknown));
                    continue;
                }
                WriteResult::Withheld => {}
                WriteResult::Conflict if evicts => {}
                WriteResult::Conflict => {
                    self.conflicts += 1;
                    if self.conflicts >= MOST_CONFLICTS {
                        self.fail_for_now(format!("{object} keeps changing under the plan"));
                    }
                }
                WriteResult::Blocked(why) if evicts => self.refused_evictions.push(refused(why, false)),
                WriteResult::Blocked(why) | WriteResult::Lost(why) => {
                    lost = Some(format!("{object} could not be changed: {why}"));
                    self.refused_evictions.extend(evicts.then(|| refused(why, false)));
                    self.unconfirmed_writes.push(UnconfirmedWrite {
                        write: write.clone(),
                        then: (!evicts).then(|| then.clone()),
                    });
                }
                WriteResult::Error(error @ ClusterError::Rejected { .. }) if evicts => {
                    self.refused_evictions.push(refused(error.to_string(), true));
                }
                WriteResult::Error(other) => error = Some(other),
            }
            undone.push(write);
        }
        self.faults = if lost.is_some() { self.faults + 1 } else { 0 };
        if let Some(message) = lost.filter(|_| self.faults >= MOST_FAULTS) {
            self.fail_for_now(message);
        }
        if self.is_over || error.is_some() {
            self.list_as_undone(undone);
            match error {
                Some(error) => self.fail(&error),
                None => self.list_as_undone(self.route.clone()),
            }
        } else if evicts || undone.is_empty() {
            (self.operation, self.conflicts) = (then, 0);
        }
    }

    /// Its guard has now failed every other write that was planned on the same object.
    pub fn note_applied(&mut self, write: Write) {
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
