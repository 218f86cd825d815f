//! Watches the nodes of a run on one snapshot, begins those that the scheduler names, and says when to end.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::executor::Executor;
use super::run_file::RunFile;
use super::{Deadline, Engine, Outcome, ReadError, Reader, RunCounts, Runbook, failure};
use crate::cluster::{Cluster, WriteResult};
use crate::snapshot::{Gap, GapCause, Kind, Node, View};
use crate::transition::{Ending, NodeRun, Report, Rivals, RunQueue, Schedule, renewal};
use crate::words::{agree, count, some_of};

/// How often the clocks are looked at. It takes no request.
const TICK: Duration = Duration::from_millis(500);
/// Of all that is not watched.
const EVIDENCE_LIFETIME: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(7);
/// More nodes than this are followed by one watch of all nodes.
const MOST_WATCHED_BY_NAME: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunPhase {
    /// Not before this time.
    Waiting(Instant),
    UnderWay,
    Over,
}

pub(super) struct NodeState {
    pub place: Cell<RunPhase>,
    pub outcome: RefCell<Outcome>,
    /// How often it was put back.
    pub deferrals: Cell<u32>,
    /// Set while its command runs.
    pub guarded: RefCell<Option<NodeRun>>,
    pub at_risk: Notify,
    pub was_lifted: Cell<bool>,
}

pub(super) struct RunDriver<'r> {
    pub engine: &'r Engine<'r>,
    cluster: &'r Cluster,
    pub book: &'r Runbook,
    pub states: BTreeMap<&'r str, NodeState>,
    /// A slow drain must not hold up a repair or a release, so those have an executor of their own.
    pub taking: Executor,
    pub keeping: Executor,
    pub file: Option<RunFile>,
    /// From then on an outage is sat out, since to give up would leave work half done.
    pub has_held_a_node: Cell<bool>,
    /// Some hold may still have this run's lease.
    pub has_left_a_lease: Cell<bool>,
    /// Until then one gate runs at a time, so that one which cannot be run fails once.
    pub has_a_working_gate: Cell<bool>,
    /// Ends the run as soon as no node is under way.
    pub fatal: RefCell<Option<ReadError>>,
    is_stuck: Cell<bool>,
    obstacles: RefCell<Vec<String>>,
    /// An obstacle comes and goes with each node that ends, and is told of once.
    told: RefCell<BTreeSet<String>>,
    last_start: Option<Deadline>,
    /// When a node was last at work. `--timeout` counts from then.
    pub last_busy: Cell<Instant>,
    changed_for_the_scheduler: Notify,
    changed_for_the_end: Notify,
}

/// What one look at the nodes shows.
struct Survey {
    schedule: Schedule,
    /// Each with whether its cordon is off.
    at_risk: Vec<(String, bool)>,
}

impl<'r> RunDriver<'r> {
    pub fn new(engine: &'r Engine<'r>, cluster: &'r Cluster, book: &'r Runbook) -> Self {
        let state = |node: &NodeRun| NodeState {
            place: Cell::new(RunPhase::Waiting(Instant::now())),
            outcome: RefCell::new(Outcome::new(node.subject())),
            deferrals: Cell::new(0),
            guarded: RefCell::default(),
            at_risk: Notify::new(),
            was_lifted: Cell::new(false),
        };
        RunDriver {
            engine,
            cluster,
            book,
            states: book.nodes.iter().map(|node| (node.name(), state(node))).collect(),
            taking: Executor::default(),
            keeping: Executor::default(),
            file: book.nodes.first().and_then(|node| RunFile::create(&node.work.id).ok()),
            has_held_a_node: Cell::new(false),
            has_left_a_lease: Cell::new(false),
            has_a_working_gate: Cell::new(book.gate.is_none()),
            fatal: RefCell::default(),
            is_stuck: Cell::new(false),
            obstacles: RefCell::default(),
            told: RefCell::default(),
            last_start: Deadline::from_now(book.start_within),
            last_busy: Cell::new(Instant::now()),
            changed_for_the_scheduler: Notify::new(),
            changed_for_the_end: Notify::new(),
        }
    }

    pub async fn run(self) -> Result<Vec<Outcome>, ReadError> {
        let (begin, begun) = mpsc::unbounded();
        let why_not = tokio::select! {
            biased;
            why_not = self.await_the_end() => why_not,
            () = self.supervise(begin) => None,
            () = begun.for_each_concurrent(None, |node| self.run_node(node)) => None,
            () = self.taking.serve(self.engine, self.cluster) => None,
            () = self.keeping.serve(self.engine, self.cluster) => None,
            () = self.renew_the_lease() => None,
        };
        if let Some(file) = self.file.as_ref().filter(|_| !self.has_left_a_lease.get()) {
            file.remove();
        }
        if let Some(error) = self.fatal.take().filter(|_| !self.has_held_a_node.get()) {
            return Err(error);
        }
        Ok(self.book.nodes.iter().map(|node| self.last_word(node, why_not.as_deref())).collect())
    }

    fn last_word(&self, node: &NodeRun, why_not: Option<&str>) -> Outcome {
        let state = &self.states[node.name()];
        let mut outcome = state.outcome.borrow().clone();
        if state.place.get() != RunPhase::Over {
            let report =
                Report::new(format!("{} was not begun: {}", node.name(), why_not.unwrap_or_default()));
            outcome.end(Ending::Waiting, report);
        }
        outcome
    }

    pub fn note_a_change(&self) {
        self.book.board.show(self.tally());
        self.changed_for_the_scheduler.notify_one();
        self.changed_for_the_end.notify_one();
    }

    fn tally(&self) -> RunCounts {
        let mut tally = RunCounts::default();
        for state in self.states.values() {
            *match (state.place.get(), state.outcome.borrow().ending) {
                (RunPhase::Waiting(_), _) => &mut tally.waiting,
                (RunPhase::UnderWay, _) => &mut tally.running,
                (RunPhase::Over, Ending::Done) => &mut tally.done,
                (RunPhase::Over, Ending::Waiting) => &mut tally.unfinished,
                (RunPhase::Over, _) => &mut tally.failed,
            } += 1;
        }
        tally
    }

    fn names(&self, wanted: impl Fn(&NodeState) -> bool) -> BTreeSet<String> {
        self.states.iter().filter(|(_, state)| wanted(state)).map(|(name, _)| (*name).to_owned()).collect()
    }

    /// Why no further node is to be begun, if that is so.
    pub fn why_not_begin(&self) -> Option<String> {
        let tally = self.tally();
        let why = if self.engine.signals.interrupted.is_raised() {
            "interrupted"
        } else if self.fatal.borrow().is_some() {
            "the gate cannot be run"
        } else if (1..=tally.failed + tally.unfinished).contains(&self.book.max_failures) {
            "--max-failures is reached"
        } else if self.last_start.is_some_and(|deadline| deadline.check().is_err()) {
            "--start-within has passed"
        } else if self.is_stuck.get() {
            "the nodes that failed use up the budget"
        } else {
            return None;
        };
        Some(why.to_owned())
    }

    /// Returns why the nodes that still wait were not begun.
    async fn await_the_end(&self) -> Option<String> {
        let mut has_told_of_the_signal = false;
        loop {
            let tally = self.tally();
            self.book.board.show(tally);
            if tally.running == 0 {
                let patience = Deadline::after(self.last_busy.get(), self.engine.options.timeout);
                let is_held_up = !self.obstacles.borrow().is_empty();
                let timed_out = patience.filter(|_| is_held_up).and_then(|deadline| deadline.check().err());
                let why_not = self.why_not_begin().or(timed_out.map(|timed_out| timed_out.to_string()));
                if tally.waiting == 0 || why_not.is_some() {
                    return why_not;
                }
            }
            let signals = &self.engine.signals;
            let commands = self.names(|state| state.guarded.borrow().is_some()).len();
            if signals.interrupted.is_raised()
                && !signals.aborted.is_raised()
                && commands > 0
                && !has_told_of_the_signal
            {
                has_told_of_the_signal = true;
                self.engine.ui.progress(&format!(
                    "Interrupted: no further node is begun, and {} may finish. Ctrl-C again stops {}.",
                    count(commands, "running command"),
                    agree(commands, "it", "them")
                ));
            }
            tokio::select! {
                _ = timeout(TICK, self.changed_for_the_end.notified()) => {}
                () = signals.interrupted.raised(), if commands > 0 && !has_told_of_the_signal && !signals.aborted.is_raised() => {}
            }
        }
    }

    /// Never ends.
    async fn supervise(&self, begin: mpsc::UnboundedSender<NodeRun>) {
        let mut reader = Reader::new(&self.engine.source);
        let (mut rivals, mut read_at, mut is_out) = (Rivals::default(), Instant::now(), false);
        loop {
            reader.deadline = Deadline::from_now(self.engine.options.timeout);
            let survey = reader.ask(|view| self.survey(&rivals, view)).await;
            match survey.and_then(|survey| survey.map_err(|gap| ReadError::Outage(gap.to_string()))) {
                Ok(survey) => {
                    if std::mem::take(&mut is_out) {
                        self.engine.ui.progress("The API server answers again.");
                    }
                    let denied = reader.untold_gaps(|gap| !matches!(gap.cause, GapCause::Forbidden { .. }));
                    self.engine.warn_of(denied.iter().filter(|_| !self.book.budgets.is_empty()));
                    if self.act(survey, &mut rivals, &begin) {
                        continue;
                    }
                }
                Err(error) => {
                    self.note_the_outage(error, std::mem::replace(&mut is_out, true));
                    rivals.start_over();
                    reader.recover().await;
                    continue;
                }
            }
            let is_stale = read_at.elapsed() >= EVIDENCE_LIFETIME;
            tokio::select! {
                stale = reader.wait(TICK) => if is_stale {
                    reader.forget(stale);
                    read_at = Instant::now();
                },
                () = self.changed_for_the_scheduler.notified(), if !is_stale => {}
            }
        }
    }

    fn note_the_outage(&self, error: ReadError, is_known: bool) {
        let message = error.to_string();
        self.obstacles.replace(vec![message.clone()]);
        match error {
            ReadError::Cluster(_) if !self.has_held_a_node.get() && self.tally().running == 0 => {
                drop(self.fatal.replace(Some(error)))
            }
            _ if is_known => {}
            ReadError::Cluster(error) => {
                self.engine.ui.warn(&format!("{message}; trying again"));
                self.engine.ui.advise(&failure(&error).hints);
            }
            _ => self.engine.ui.warn(&format!("{message}; trying again")),
        }
    }

    fn survey(&self, rivals: &Rivals, view: &View) -> Result<Survey, Gap> {
        if self.states.len() > MOST_WATCHED_BY_NAME || !self.book.budgets.is_empty() {
            view.all::<Node>(Kind::Node).complete()?;
        }
        let mut at_risk = Vec::new();
        for (name, state) in &self.states {
            let node = view.node(name).known();
            if state.guarded.borrow().as_ref().is_some_and(|run| run.is_at_risk(view)) {
                at_risk.push(((*name).to_owned(), node?.is_some_and(|node| !node.bit.on)));
            }
        }
        let is_waiting =
            |node: &&NodeRun| matches!(self.states[node.name()].place.get(), RunPhase::Waiting(_));
        let queue = RunQueue {
            budgets: &self.book.budgets,
            max_parallel: if self.has_a_working_gate.get() { self.book.max_parallel } else { 1 },
            waiting: self.book.nodes.iter().filter(is_waiting).collect(),
            deferred: self.names(
                |state| matches!(state.place.get(), RunPhase::Waiting(until) if until > Instant::now()),
            ),
            under_way: self.names(|state| state.place.get() == RunPhase::UnderWay),
            failed: self.names(|state| {
                state.place.get() == RunPhase::Over && state.outcome.borrow().ending != Ending::Done
            }),
            rivals,
        };
        let is_settled = queue.waiting.is_empty() || queue.under_way.len() >= queue.max_parallel;
        let schedule = if is_settled { Schedule::default() } else { queue.schedule(view)? };
        Ok(Survey { schedule, at_risk })
    }

    /// True if the survey is to be made again at once.
    fn act(&self, survey: Survey, rivals: &mut Rivals, begin: &mpsc::UnboundedSender<NodeRun>) -> bool {
        let Survey { mut schedule, at_risk } = survey;
        for (name, is_lifted) in at_risk {
            let state = &self.states[name.as_str()];
            state.was_lifted.set(state.was_lifted.get() || is_lifted);
            state.at_risk.notify_one();
        }
        if self.why_not_begin().is_some() {
            return false;
        }
        for (run, renewed) in &schedule.renewals {
            rivals.note_renewal(run, *renewed, self.cluster.now());
            if !rivals.knows_the_end_of(run)
                && let Some(succeeded) = RunFile::of_an_ended(run)
            {
                rivals.note_the_end(run, succeeded);
                return true;
            }
        }
        for (name, report) in schedule.needless {
            let state = &self.states[name.as_str()];
            state.outcome.borrow_mut().end(Ending::Done, report);
            state.place.set(RunPhase::Over);
            self.changed_for_the_end.notify_one();
        }
        for node in schedule.begin {
            self.states[node.name()].place.set(RunPhase::UnderWay);
            // The receiver lasts as long as we do.
            let _ = begin.unbounded_send(node);
        }
        self.book.board.show(self.tally());
        for obstacle in schedule.obstacles.iter() {
            if self.told.borrow_mut().insert(obstacle.clone()) {
                self.engine.ui.progress(&format!("Waiting: {obstacle}"));
            }
        }
        let deferred = self
            .names(|state| state.deferrals.get() > 0 && matches!(state.place.get(), RunPhase::Waiting(_)));
        schedule.obstacles.extend((!deferred.is_empty()).then(|| some_of(deferred)));
        self.obstacles.replace(schedule.obstacles);
        self.is_stuck.set(schedule.is_stuck);
        false
    }

    /// Shows other runs that this one is alive. One node is enough for that. Never ends.
    async fn renew_the_lease(&self) {
        let Some(run) = self.book.nodes.first().map(|node| &node.work.id) else {
            return std::future::pending().await;
        };
        loop {
            sleep(RENEW_EVERY).await;
            let renew = async {
                for name in self.names(|state| state.place.get() == RunPhase::UnderWay) {
                    let plan =
                        Reader::new(&self.engine.source).ask(|view| renewal(run, &name, view)).await.ok()?;
                    let Some(write) = plan.iter().flat_map(|plan| &plan.writes).next() else { continue };
                    if self.cluster.write(write, false, std::future::pending()).await == WriteResult::Applied
                    {
                        break;
                    }
                }
                Some(())
            };
            // The supervisor tells of an outage, and the next try comes soon.
            let _ = timeout(RENEW_EVERY, renew).await;
        }
    }
}
