//! Runs confirmed operations side by side: read, let each plan, apply, and read back.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use tokio::time::{Instant, sleep};

use super::apply::{Landing, PARALLEL_WRITES};
use super::flag::Flag;
use super::{Answer, Engine, Fate, Outcome, ReadError, Reader};
use crate::cluster::{Cluster, ClusterError};
use crate::plan::{Action, Hint, Plan, Write};
use crate::snapshot::ObjectRef;
use crate::transition::{Ending, Next, Operation, Report, Setback, Turn};

/// Every conflict means that another writer got through, so twenty rivals need far fewer.
const MOST_CONFLICTS: u32 = 60;
const MOST_FAULTS: u32 = 4;
/// Watches wake a wait sooner. This is for timeouts, retries and kinds that are not watched.
const POLL: Duration = Duration::from_secs(5);
const POLL_WHILE_EVICTING: Duration = Duration::from_secs(1);

/// One operation under way.
pub(super) struct Job {
    pub operation: Operation,
    pub outcome: Outcome,
    /// The claims on the subject before the first write.
    pub holders: Vec<String>,
    confirmed: BTreeSet<(ObjectRef, String)>,
    setbacks: Vec<Setback>,
    conflicts: u32,
    faults: u32,
    waiting_since: Option<Instant>,
    is_evicting: bool,
    is_over: bool,
}

fn changes(write: &Write) -> impl Iterator<Item = (ObjectRef, String)> {
    write.lines().into_iter().map(|(summary, _)| (write.object.clone(), summary))
}

impl Job {
    pub fn new(operation: Operation, route: Option<&Outcome>) -> Self {
        Job {
            outcome: Outcome::new(operation.subject()),
            operation,
            holders: Vec::new(),
            confirmed: route
                .iter()
                .flat_map(|route| &route.writes)
                .flat_map(|(write, _)| changes(write))
                .collect(),
            setbacks: Vec::new(),
            conflicts: 0,
            faults: 0,
            waiting_since: None,
            is_evicting: false,
            is_over: false,
        }
    }

    fn end(&mut self, ending: Ending, report: Report) {
        (self.outcome.ending, self.outcome.report, self.is_over) = (ending, report, true);
    }

    fn fail(&mut self, error: &ClusterError) {
        self.outcome.fail(error);
        self.is_over = true;
    }

    /// Ends with what it last waited for.
    fn give_up(&mut self, why: &str) {
        let mut report = std::mem::take(&mut self.outcome.report);
        let what = if report.message.is_empty() {
            format!("{} is not finished", self.outcome.subject)
        } else {
            report.message
        };
        report.message = format!("{why}: {what}");
        self.end(Ending::Waiting, report);
    }

    /// A refused eviction does not stop the others, and the operation decides what follows.
    fn evicts(&self, plan: &Plan) -> bool {
        let is_drain = matches!(self.operation, Operation::Drain(_));
        plan.writes
            .iter()
            .all(|write| matches!(write.action, Action::Evict { .. }) || (is_drain && write.removes_a_pod()))
    }
}

/// Everything that one round writes.
#[derive(Default)]
struct Round {
    plans: Vec<(usize, Plan, Operation)>,
    objects: BTreeSet<ObjectRef>,
    has_a_loner: bool,
}

impl Engine<'_> {
    pub(super) async fn execute(
        &self,
        cluster: &Cluster,
        mut jobs: Vec<Job>,
        mut reader: Reader,
        answer: Answer,
        stop: &Flag,
    ) -> Vec<Outcome> {
        let mut has_written = false;
        while jobs.iter().any(|job| !job.is_over) {
            // What was just written is always read back, so that a repair is not cut off.
            let turns = tokio::select! {
                biased;
                () = stop.raised(), if !has_written => Err(ReadError::Interrupted),
                turns = take_turns(&jobs, &mut reader) => turns,
            };
            let running = jobs.iter_mut().filter(|job| !job.is_over);
            let turns = match turns {
                Ok(turns) => turns,
                Err(ReadError::Interrupted) => {
                    running.for_each(|job| job.give_up("interrupted"));
                    break;
                }
                Err(ReadError::Cluster(error)) => {
                    running.for_each(|job| job.fail(&error));
                    break;
                }
                Err(ReadError::Outage(why)) => {
                    self.warn_once(&format!("{why}; trying again"));
                    running.for_each(|job| self.check_the_clock(job));
                    has_written = false;
                    reader.recover().await;
                    continue;
                }
            };
            let mut round = Round::default();
            for (at, turn) in turns {
                let is_anothers_turn = jobs
                    .iter()
                    .enumerate()
                    .any(|(other, job)| other != at && job.is_evicting && !job.is_over);
                self.sort_turn(&mut jobs[at], (at, turn), (answer, stop, is_anothers_turn), &mut round);
            }
            has_written = !round.plans.is_empty();
            if has_written {
                self.apply_round(cluster, &mut jobs, round).await;
            } else if let Some(patience) = self.patience(&jobs) {
                tokio::select! {
                    _ = reader.changed(patience) => {}
                    () = stop.raised() => {}
                }
            }
            reader.refresh();
        }
        jobs.into_iter().map(|job| job.outcome).collect()
    }

    fn sort_turn(
        &self,
        job: &mut Job,
        (at, turn): (usize, Turn),
        (answer, stop, is_anothers_turn): (Answer, &Flag, bool),
        round: &mut Round,
    ) {
        turn.warnings.iter().for_each(|warning| self.warn_once(warning));
        let plan = match turn.next {
            Next::Apply(plan) => plan,
            Next::Read(_) => return,
            Next::End(ending, report) => return job.end(ending, report),
            Next::Wait(report) => {
                if progress(&report) != progress(&job.outcome.report) && !report.message.is_empty() {
                    let blockers = crate::words::some_of(
                        report.blockers.iter().map(|blocker| format!("{}: {}", blocker.pod, blocker.by)),
                    );
                    self.ui.progress(&format!(
                        "Waiting: {}{}{blockers}",
                        report.message,
                        if blockers.is_empty() { "" } else { "; " }
                    ));
                }
                (job.operation, job.outcome.report) = (turn.then, report);
                job.setbacks.clear();
                job.waiting_since.get_or_insert_with(Instant::now);
                return self.check_the_clock(job);
            }
        };
        if stop.is_raised() && !plan.implied {
            return job.give_up("interrupted");
        }
        // Nodes are emptied one at a time, as kubectl does; and of two writes to one object only one can land.
        let is_taken = plan.writes.iter().any(|write| round.objects.contains(&write.object));
        if is_taken || (plan.alone && round.has_a_loner) || (job.evicts(&plan) && is_anothers_turn) {
            return;
        }
        if self.is_confirmed(job, &plan, answer) {
            if job.outcome.writes.is_empty() {
                job.holders = turn.holders;
            }
            job.is_evicting |= job.evicts(&plan);
            round.has_a_loner |= plan.alone;
            round.objects.extend(plan.writes.iter().map(|write| write.object.clone()));
            round.plans.push((at, plan, turn.then));
        }
    }

    /// Never applies more than was confirmed: a plan that has grown is shown, and asked about again.
    fn is_confirmed(&self, job: &mut Job, plan: &Plan, answer: Answer) -> bool {
        let is_new = plan.writes.iter().flat_map(changes).any(|change| !job.confirmed.contains(&change));
        if !is_new || plan.implied {
            return true;
        }
        job.confirmed.extend(plan.writes.iter().flat_map(changes));
        if plan.on_route || answer == Answer::Always {
            return true;
        }
        let writes = plan.writes.iter().map(|write| (write.clone(), Fate::Planned)).collect();
        let route = Outcome { writes, ..Outcome::new(&job.outcome.subject) };
        self.ui.progress(&format!("{} has changed since the plan was made.", route.subject));
        self.ui.show(&[&route], false);
        if matches!(self.ui.confirm(&[&route]), Answer::Yes | Answer::Always) {
            return true;
        }
        job.end(
            Ending::Refused,
            Report::new(format!("the new plan for {} was not confirmed", route.subject)),
        );
        false
    }

    fn deadline(&self, job: &Job) -> Option<Instant> {
        let timeout = self.options.timeout.filter(|_| !matches!(job.operation, Operation::Guard(_)))?;
        job.waiting_since?.checked_add(timeout)
    }

    fn check_the_clock(&self, job: &mut Job) {
        if self.deadline(job).is_some_and(|deadline| Instant::now() >= deadline) {
            let timeout =
                self.options.timeout.and_then(|timeout| timeout.try_into().ok()).unwrap_or_default();
            job.give_up(&format!("timed out after {}", crate::words::span(timeout)));
        }
    }

    /// How long to sleep at most. `None` if no job waits.
    fn patience(&self, jobs: &[Job]) -> Option<Duration> {
        let patience = |job: &Job| {
            let poll = if job.is_evicting { POLL_WHILE_EVICTING } else { POLL };
            self.deadline(job)
                .map_or(poll, |deadline| poll.min(deadline.saturating_duration_since(Instant::now())))
        };
        jobs.iter().filter(|job| !job.is_over && job.waiting_since.is_some()).map(patience).min()
    }

    async fn apply_round(&self, cluster: &Cluster, jobs: &mut [Job], round: Round) {
        let shared: &[Job] = jobs;
        let writes = round
            .plans
            .iter()
            .flat_map(|(at, plan, _)| plan.writes.iter().map(move |write| (&shared[*at], write)));
        let landings: Vec<Landing> = stream::iter(writes)
            .map(|(job, write)| self.send(cluster, job, write))
            .buffered(PARALLEL_WRITES)
            .collect()
            .await;
        let mut landings = landings.into_iter();
        let mut most_retries = 0;
        for (at, plan, then) in round.plans {
            let job = &mut jobs[at];
            let evicts = job.evicts(&plan);
            job.setbacks.clear();
            let mut goes_on = true;
            for (write, landing) in plan.writes.into_iter().zip(landings.by_ref()) {
                goes_on &= job.absorb(write, landing, evicts);
            }
            if goes_on {
                (job.operation, job.conflicts) = (then, 0);
            } else {
                most_retries = most_retries.max(job.conflicts + 10 * job.faults);
            }
        }
        // Rivals that collided should not collide again in step.
        let jitter = jiff::Timestamp::now().subsec_microsecond().unsigned_abs() % 100;
        sleep(Duration::from_micros(u64::from(most_retries.min(20) * (jitter + 20) * 100))).await;
    }
}

impl Job {
    /// False if the write did not land, so that the operation must plan it again.
    fn absorb(&mut self, write: Write, landing: Landing, evicts: bool) -> bool {
        let setback = |message: String, lasting| Setback { uid: write.uid.clone(), message, lasting };
        let again = Hint::advice("run the same command again; it goes on from what is there");
        match landing {
            Landing::Applied => self.outcome.writes.push((write, Fate::Applied)),
            Landing::Conflict if evicts => {}
            Landing::Blocked(why) if evicts => self.setbacks.push(setback(why, false)),
            Landing::Error(error @ ClusterError::Rejected { .. }) if evicts => {
                self.setbacks.push(setback(error.to_string(), true))
            }
            Landing::Conflict => {
                self.conflicts += 1;
                if self.conflicts >= MOST_CONFLICTS {
                    self.end(
                        Ending::Failed,
                        Report::new(format!("{} keeps changing under the plan", write.object)).hint(again),
                    );
                }
                return false;
            }
            Landing::Blocked(why) | Landing::Lost(why) => {
                self.faults += u32::from(self.setbacks.is_empty());
                if evicts && self.faults < MOST_FAULTS {
                    self.setbacks.push(setback(why, false));
                    return true;
                }
                if self.faults >= MOST_FAULTS {
                    self.end(
                        Ending::Failed,
                        Report::new(format!("{} could not be changed: {why}", write.object)).hint(again),
                    );
                }
                return false;
            }
            Landing::Unknown(why) => {
                self.end(
                    Ending::Failed,
                    Report::new(format!("no answer came for a change to {}: {why}", write.object))
                        .hint(again),
                );
                self.outcome.writes.push((write, Fate::Unknown));
            }
            Landing::Error(error) => self.fail(&error),
        }
        true
    }
}

/// A countdown alone is no news.
fn progress(report: &Report) -> (&str, &[crate::transition::Blocker]) {
    (report.message.split(" (times out").next().unwrap_or_default(), &report.blockers)
}

/// Each running job's turn, once the snapshot has all that any of them looks at.
async fn take_turns(jobs: &[Job], reader: &mut Reader) -> Result<Vec<(usize, Turn)>, ReadError> {
    loop {
        let running = jobs.iter().enumerate().filter(|(_, job)| !job.is_over);
        let turns: Vec<_> =
            running.map(|(at, job)| (at, job.operation.next(reader.snapshot(), &job.setbacks))).collect();
        let mut unread = BTreeSet::new();
        for (_, turn) in &turns {
            if let Next::Read(queries) = &turn.next {
                unread.extend(queries.iter().cloned());
            }
        }
        if unread.is_empty() {
            return Ok(turns);
        }
        reader.fetch(unread).await?;
    }
}
