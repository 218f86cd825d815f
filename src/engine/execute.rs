//! Runs confirmed operations side by side: read, let each plan, apply, and read back.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::stream::{self, FuturesUnordered, StreamExt};
use tokio::time::{Instant, sleep};

use super::apply::PARALLEL_WRITES;
use super::flag::Flag;
use super::job::Job;
use super::queue::DrainQueue;
use super::{Consent, Engine, Outcome, ReadError, Reader, Stale, WriteStatus};
use crate::cluster::{Cluster, WriteResult};
use crate::plan::{Lock, Plan, Write};
use crate::snapshot::{ObjectRef, Query, Snapshot};
use crate::transition::{Ending, Intent, Next, Operation, Phases, Report, Turn};

/// Watches wake a wait sooner. This is for timeouts, retries and kinds that are not watched.
const POLL: Duration = Duration::from_secs(5);
/// A run of many nodes tells of no shorter wait.
const SHORT_WAIT: Duration = Duration::from_secs(4);
/// The same for a wait that any node goes through.
const ORDINARY_WAIT: Duration = Duration::from_secs(120);
const POLL_WHILE_EVICTING: Duration = Duration::from_secs(1);

/// The plans that are applied side by side, between two reads.
#[derive(Default)]
struct Round {
    moves: Vec<Move>,
    /// Each with the index of the job that has it.
    locks: BTreeMap<Lock, usize>,
    /// Objects of one kind that are to be changed, but that were not read before their evidence.
    read_too_late: BTreeSet<ObjectRef>,
    /// The first plan that goes beyond what was confirmed, with the index of its job.
    unconfirmed: Option<(usize, Plan)>,
}

struct Move {
    /// The index of the job.
    job: usize,
    plan: Plan,
    then: Operation,
}

impl Round {
    fn new(jobs: &[Job]) -> Self {
        let running = jobs.iter().enumerate().filter(|(_, job)| !job.is_over);
        let locks = running.flat_map(|(at, job)| job.locks.iter().map(move |lock| (lock.clone(), at)));
        Round { locks: locks.collect(), ..Round::default() }
    }

    /// Objects of two kinds may each be evidence for the other, so the second kind gets a later round.
    fn put_off(&mut self, plan: &Plan) {
        for Write { object, .. } in &plan.writes {
            if self.read_too_late.first().is_none_or(|first| first.kind == object.kind) {
                self.read_too_late.insert(object.clone());
            }
        }
    }
}

pub(super) struct Execution<'e> {
    engine: &'e Engine<'e>,
    cluster: &'e Cluster,
    answer: Consent,
    pub jobs: Vec<Job>,
    has_written: bool,
    queue: DrainQueue,
}

impl Engine<'_> {
    /// Begins each operation once those that it waits for have ended. `outcomes` are their previews at first.
    pub(super) async fn execute(
        &self,
        cluster: &Cluster,
        phases: &Phases,
        mut outcomes: Vec<Outcome>,
        reader: &mut Reader,
        answer: Consent,
    ) -> Vec<Outcome> {
        let mut execution = Execution::new(self, cluster, answer);
        let (mut open, mut job_of) = (phases.open(&outcomes), BTreeMap::<usize, usize>::new());
        loop {
            for at in open.clone() {
                let job = |at: usize| execution.jobs.get(*job_of.get(&at)?);
                let pause = phases.pause_of(at);
                let ended = match job(at) {
                    Some(job) if job.is_over => job.outcome.clone(),
                    Some(_) => continue,
                    None if phases.waits_for(at).iter().any(|earlier| open.contains(earlier)) => continue,
                    None => {
                        match pause.map(|pause| &outcomes[pause]).filter(|one| one.ending != Ending::Done) {
                            Some(Outcome { ending, report, .. }) => Outcome {
                                ending: *ending,
                                report: report.clone(),
                                ..Outcome::new(&outcomes[at].subject)
                            },
                            None => {
                                let operation = phases.operations()[at].clone();
                                let mut new = Job::new(operation, &outcomes[at], &self.signals.interrupted);
                                // `--timeout` covers a node's wait for its pool too.
                                new.waiting_since = pause.and_then(job).and_then(|pause| pause.waiting_since);
                                job_of.insert(at, execution.jobs.len());
                                execution.jobs.push(new);
                                continue;
                            }
                        }
                    }
                };
                outcomes[at] = ended;
                open.remove(&at);
            }
            if open.is_empty() {
                return outcomes;
            }
            execution.round(reader, std::future::pending()).await;
        }
    }
}

impl<'e> Execution<'e> {
    pub fn new(engine: &'e Engine<'e>, cluster: &'e Cluster, answer: Consent) -> Self {
        Execution {
            engine,
            cluster,
            answer,
            jobs: Vec::new(),
            has_written: false,
            queue: DrainQueue::default(),
        }
    }

    /// Reads, lets each job plan, and then writes or waits. `wake` ends a wait early.
    pub async fn round(&mut self, reader: &mut Reader, wake: impl Future<Output = ()>) {
        let (started, timeout) = (Instant::now(), self.engine.options.timeout);
        let running = self.running().count();
        reader.deadline = self.running().filter_map(|job| job.deadline(timeout)).min();
        // What was just written is always read back, so that a repair is not cut off.
        let turns = tokio::select! {
            biased;
            () = any_stop(&self.jobs), if !self.has_written => Err(ReadError::Interrupted),
            turns = reader.ask_all(|snapshot| take_turns(&self.jobs, snapshot)) => turns,
        };
        let turns = match turns {
            Ok(turns) => turns,
            Err(error) => return self.handle_read_error(error, started, reader).await,
        };
        // Otherwise the turns would take our own late write for someone else's.
        if self.collect_late_writes().await {
            self.has_written = true;
            return reader.forget(Stale::All);
        }
        let took = started.elapsed();
        let mut round = Round::new(&self.jobs);
        self.engine.warn_of(turns.iter().flat_map(|(_, turn)| &turn.notices.warnings));
        turns.into_iter().for_each(|(at, turn)| self.sort_turn(at, turn, reader, &mut round));
        let gaps = reader.untold_gaps(|gap| self.jobs.iter().any(|job| job.outcome.tells_of(gap)));
        self.engine.warn_of(&gaps);

        let has_a_repair = round.moves.iter().any(|next| next.plan.is_repair);
        let none_has_ended = self.running().count() == running;
        if let Some((at, plan)) = round.unconfirmed.filter(|_| !has_a_repair) {
            // The answer may take minutes, so every plan of this round is made again.
            self.ask_again(at, &plan);
            return reader.forget(Stale::All);
        } else if !round.moves.is_empty() {
            self.apply(round.moves).await;
            self.has_written = true;
        } else if !round.read_too_late.is_empty() {
            return reader.forget(Stale::AllBut(&round.read_too_late));
        } else if let Some(patience) = self.patience().filter(|_| none_has_ended) {
            self.has_written = false;
            if self.running().all(|job| job.is_queued || is_about_to_look_again(job)) {
                reader.watcher.forget(|_| true);
            }
            tokio::select! {
                _ = reader.wait(patience) => {}
                () = any_stop(&self.jobs) => {}
                () = wake => {}
            }
        }
        self.queue.prepare(&mut self.jobs, took, reader);
    }

    /// After a read that began at `started` and came to nothing.
    async fn handle_read_error(&mut self, error: ReadError, started: Instant, reader: &mut Reader) {
        match error {
            ReadError::Cluster(error) => self.running().for_each(|job| job.fail(&error)),
            ReadError::TimedOut(_) => self.wait_for_the_server("the API server does not answer", started),
            ReadError::Outage(why) => {
                self.wait_for_the_server(&format!("{why}; trying again"), started);
                self.has_written = false;
                reader.recover().await;
            }
            ReadError::Interrupted | ReadError::CannotBegin(_) => {
                self.running().filter(|job| job.stop.is_raised()).for_each(|job| job.give_up("interrupted"));
            }
        }
        reader.forget(Stale::All);
    }

    fn running(&mut self) -> impl Iterator<Item = &mut Job> {
        self.jobs.iter_mut().filter(|job| !job.is_over)
    }

    /// Ends the job, lets it wait, or puts its plan into the round.
    fn sort_turn(&mut self, at: usize, turn: Turn, reader: &Reader, round: &mut Round) {
        self.jobs[at].outcome.notices.add(turn.notices);
        let mut plan = match turn.next {
            Next::Apply(Plan { settles_in: Some(left), .. }) if self.jobs[at].must_confirm(left) => {
                let (job, why) =
                    (&self.jobs[at], "has only just changed, so it is read again in a few seconds");
                return self.wait(
                    at,
                    Report::new(format!("{} {why}", job.outcome.subject)),
                    job.operation.clone(),
                );
            }
            Next::Apply(plan) => plan,
            Next::Read(_) => return,
            Next::End { confirm: Some(confirm), .. } if self.jobs[at].must_confirm(confirm.after) => {
                return self.wait(at, Report::new(confirm.why), turn.then);
            }
            Next::End { ending, report, .. } => {
                self.jobs[at].operation = turn.then;
                return self.jobs[at].end(ending, report);
            }
            Next::Wait(report) => return self.wait(at, report, turn.then),
        };
        if self.jobs[at].stop.is_raised() && !plan.is_repair {
            return self.jobs[at].give_up("interrupted");
        }
        let is_taken = |lock: &&Lock| round.locks.get(lock).is_some_and(|other| *other != at);
        self.jobs[at].is_queued = plan.locks.iter().filter(is_taken).any(Lock::is_kept);
        if plan.locks.iter().any(|lock| is_taken(&lock)) {
            return;
        }
        if plan.was_read_too_late(reader.snapshot()) {
            return round.put_off(&plan);
        }
        self.engine.options.signature().sign(&mut plan, reader.snapshot());
        let job = &mut self.jobs[at];
        if !(plan.is_repair
            || plan.was_announced
            || self.answer == Consent::Always
            || job.is_confirmed(&plan))
        {
            round.unconfirmed.get_or_insert((at, plan));
            return;
        }
        if job.outcome.writes.is_empty() {
            job.holders = turn.holders;
        }
        job.is_evicting |= plan.evicts;
        job.locks.extend(plan.locks.iter().filter(|lock| lock.is_kept()).cloned());
        round.locks.extend(plan.locks.iter().map(|lock| (lock.clone(), at)));
        round.moves.push(Move { job: at, plan, then: turn.then });
    }

    fn wait(&mut self, at: usize, report: Report, then: Operation) {
        let job = &mut self.jobs[at];
        let waited = job.waiting_since.get_or_insert_with(Instant::now).elapsed();
        let quiet_for = if report.is_ordinary { ORDINARY_WAIT } else { SHORT_WAIT };
        let is_worth_a_line =
            !report.message.is_empty() && (job.intent != Intent::Run || waited >= quiet_for);
        let what = (report.message.clone(), report.blockers.clone());
        if is_worth_a_line && job.told.replace(what.clone()) != Some(what) {
            self.engine.ui.progress(&format!("Waiting: {}", report.in_full()));
        }
        (job.operation, job.outcome.report) = (then, report);
        job.refused_evictions.clear();
        job.check_the_clock(self.engine.options.timeout);
    }

    /// A read that began at `since` has failed. That time counts as waiting, for every job.
    fn wait_for_the_server(&mut self, warning: &str, since: Instant) {
        self.engine.warn_once(warning);
        let timeout = self.engine.options.timeout;
        for job in self.running() {
            job.waiting_since.get_or_insert(since);
            job.check_the_clock(timeout);
        }
    }

    /// Never applies more than was confirmed: a plan that has grown is shown, and asked about again.
    fn ask_again(&mut self, at: usize, plan: &Plan) {
        let (job, ui) = (&mut self.jobs[at], self.engine.ui);
        let writes = plan.writes.iter().map(|write| (write.clone(), WriteStatus::Planned)).collect();
        let preview = Outcome { writes, ..Outcome::new(&job.outcome.subject) };
        ui.progress(&format!("{} has changed since the plan was made.", preview.subject));
        ui.show(&[&preview], None, false);
        if matches!(ui.confirm(&[&preview]), Consent::Yes | Consent::Always) {
            return job.confirm(plan);
        }
        let message = format!("the new plan for {} was not confirmed", preview.subject);
        job.end(Ending::Refused, Report::new(message));
    }

    /// How long to sleep at most. `None` if no job waits.
    fn patience(&self) -> Option<Duration> {
        let patience = |job: &Job| {
            let poll =
                if job.is_evicting { POLL_WHILE_EVICTING } else { job.left_to_confirm().unwrap_or(POLL) };
            job.deadline(self.engine.options.timeout).map_or(poll, |deadline| poll.min(deadline.left()))
        };
        self.jobs.iter().filter(|job| !job.is_over && job.waiting_since.is_some()).map(patience).min()
    }

    async fn apply(&mut self, moves: Vec<Move>) {
        let has_timed_out = Cell::new(false);
        let send = async |(next, write): (&Move, &Write)| {
            let job = &self.jobs[next.job];
            // Neither Ctrl-C nor the clock stops a repair of what we have written.
            if next.plan.is_repair {
                return self.engine.send(self.cluster, job, write, &Flag::default(), None).await;
            }
            if has_timed_out.get() {
                return WriteResult::Withheld;
            }
            let deadline = job.deadline(self.engine.options.timeout);
            let result = self.engine.send(self.cluster, job, write, &job.stop, deadline).await;
            has_timed_out.set(has_timed_out.get() || matches!(result, WriteResult::TimedOut(_)));
            result
        };
        let writes = moves.iter().flat_map(|next| next.plan.writes.iter().map(move |write| (next, write)));
        let results: Vec<_> = stream::iter(writes).map(send).buffered(PARALLEL_WRITES).collect().await;
        let (mut results, mut backoff) = (results.into_iter(), Duration::ZERO);
        for Move { job, plan, then } in moves {
            let own = results.by_ref().take(plan.writes.len()).collect();
            self.jobs[job].note_results(plan, own, then);
            backoff = backoff.max(self.jobs[job].backoff());
        }
        sleep(backoff).await;
    }

    /// True if a write that seemed lost has landed after all.
    async fn collect_late_writes(&mut self) -> bool {
        let (engine, cluster) = (self.engine, self.cluster);
        let collections = self.running().map(|job| engine.collect_late_writes(cluster, job));
        let collected: Vec<bool> =
            stream::iter(collections).buffer_unordered(PARALLEL_WRITES).collect().await;
        collected.contains(&true)
    }
}

async fn any_stop(jobs: &[Job]) {
    let running = jobs.iter().filter(|job| !job.is_over);
    running.map(|job| job.stop.raised()).collect::<FuturesUnordered<_>>().next().await;
}

/// That wait ends within a second whatever happens, so a watch would only cost requests.
fn is_about_to_look_again(job: &Job) -> bool {
    job.left_to_confirm().is_some_and(|left| left <= POLL_WHILE_EVICTING)
}

/// The turn of each job that is not queued. The error is all that any of them must have read first.
fn take_turns(jobs: &[Job], snapshot: &Snapshot) -> Result<Vec<(usize, Turn)>, BTreeSet<Query>> {
    let (mut turns, mut unread) = (Vec::new(), BTreeSet::new());
    for (at, job) in jobs.iter().enumerate().filter(|(_, job)| !job.is_over && !job.is_queued) {
        match job.operation.next(snapshot, &job.refused_evictions) {
            Turn { next: Next::Read(queries), .. } => unread.extend(queries),
            turn => turns.push((at, turn)),
        }
    }
    if unread.is_empty() { Ok(turns) } else { Err(unread) }
}
