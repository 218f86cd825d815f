//! Watches the nodes of a run on one snapshot, begins those that the scheduler names, and says when to end.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::desk::Desk;
use super::run_file::RunFile;
use super::{Deadline, Engine, Outcome, ReadError, Reader, Runbook, Tally, failure};
use crate::cluster::{Cluster, WriteResult};
use crate::snapshot::{Gap, GapCause, Kind, Node, View};
use crate::transition::{Ending, NodeRun, Queue, Report, Rivals, Schedule, renewal};
use crate::words::{agree, count, some_of};

/// How often the clocks are looked at. It takes no request.
const TICK: Duration = Duration::from_millis(500);
/// Of all that is not watched.
const EVIDENCE_LIFETIME: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(7);
/// More nodes than this are followed by one watch of all nodes.
const MOST_WATCHED_BY_NAME: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Not before this time.
    Waiting(Instant),
    UnderWay,
    Over,
}

pub(super) struct Seat {
    pub place: Cell<Place>,
    pub outcome: RefCell<Outcome>,
    /// How often it was put back.
    pub deferrals: Cell<u32>,
    /// Set while its command runs.
    pub guarded: RefCell<Option<NodeRun>>,
    pub at_risk: Notify,
    pub was_lifted: Cell<bool>,
}

pub(super) struct Rollout<'r> {
    pub engine: &'r Engine<'r>,
    cluster: &'r Cluster,
    pub book: &'r Runbook,
    pub seats: BTreeMap<&'r str, Seat>,
    /// A slow drain must not hold up a repair or a release, so those have a desk of their own.
    pub taking: Desk,
    pub keeping: Desk,
    pub file: Option<RunFile>,
    /// From then on an outage is sat out, since to give up would leave work half done.
    pub has_held_a_node: Cell<bool>,
    /// Some hold may still have this run's signature.
    pub has_left_a_signature: Cell<bool>,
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

impl<'r> Rollout<'r> {
    pub fn new(engine: &'r Engine<'r>, cluster: &'r Cluster, book: &'r Runbook) -> Self {
        let seat = |node: &NodeRun| Seat {
            place: Cell::new(Place::Waiting(Instant::now())),
            outcome: RefCell::new(Outcome::new(node.subject())),
            deferrals: Cell::new(0),
            guarded: RefCell::default(),
            at_risk: Notify::new(),
            was_lifted: Cell::new(false),
        };
        Rollout {
            engine,
            cluster,
            book,
            seats: book.nodes.iter().map(|node| (node.name(), seat(node))).collect(),
            taking: Desk::default(),
            keeping: Desk::default(),
            file: book.nodes.first().and_then(|node| RunFile::create(&node.work.id).ok()),
            has_held_a_node: Cell::new(false),
            has_left_a_signature: Cell::new(false),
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
            () = self.renew_the_signature() => None,
        };
        if let Some(file) = self.file.as_ref().filter(|_| !self.has_left_a_signature.get()) {
            file.remove();
        }
        if let Some(error) = self.fatal.take().filter(|_| !self.has_held_a_node.get()) {
            return Err(error);
        }
        Ok(self.book.nodes.iter().map(|node| self.last_word(node, why_not.as_deref())).collect())
    }

    fn last_word(&self, node: &NodeRun, why_not: Option<&str>) -> Outcome {
        let seat = &self.seats[node.name()];
        let mut outcome = seat.outcome.borrow().clone();
        if seat.place.get() != Place::Over {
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

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for seat in self.seats.values() {
            *match (seat.place.get(), seat.outcome.borrow().ending) {
                (Place::Waiting(_), _) => &mut tally.waiting,
                (Place::UnderWay, _) => &mut tally.running,
                (Place::Over, Ending::Done) => &mut tally.done,
                (Place::Over, Ending::Waiting) => &mut tally.unfinished,
                (Place::Over, _) => &mut tally.failed,
            } += 1;
        }
        tally
    }

    fn names(&self, wanted: impl Fn(&Seat) -> bool) -> BTreeSet<String> {
        self.seats.iter().filter(|(_, seat)| wanted(seat)).map(|(name, _)| (*name).to_owned()).collect()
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
            let commands = self.names(|seat| seat.guarded.borrow().is_some()).len();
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
        if self.seats.len() > MOST_WATCHED_BY_NAME || !self.book.budgets.is_empty() {
            view.all::<Node>(Kind::Node).complete()?;
        }
        let mut at_risk = Vec::new();
        for (name, seat) in &self.seats {
            let node = view.node(name).known();
            if seat.guarded.borrow().as_ref().is_some_and(|run| run.is_at_risk(view)) {
                at_risk.push(((*name).to_owned(), node?.is_some_and(|node| !node.bit.on)));
            }
        }
        let is_waiting = |node: &&NodeRun| matches!(self.seats[node.name()].place.get(), Place::Waiting(_));
        let queue = Queue {
            budgets: &self.book.budgets,
            max_parallel: if self.has_a_working_gate.get() { self.book.max_parallel } else { 1 },
            waiting: self.book.nodes.iter().filter(is_waiting).collect(),
            deferred: self
                .names(|seat| matches!(seat.place.get(), Place::Waiting(until) if until > Instant::now())),
            under_way: self.names(|seat| seat.place.get() == Place::UnderWay),
            failed: self.names(|seat| {
                seat.place.get() == Place::Over && seat.outcome.borrow().ending != Ending::Done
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
            let seat = &self.seats[name.as_str()];
            seat.was_lifted.set(seat.was_lifted.get() || is_lifted);
            seat.at_risk.notify_one();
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
            let seat = &self.seats[name.as_str()];
            seat.outcome.borrow_mut().end(Ending::Done, report);
            seat.place.set(Place::Over);
            self.changed_for_the_end.notify_one();
        }
        for node in schedule.begin {
            self.seats[node.name()].place.set(Place::UnderWay);
            // The receiver lasts as long as we do.
            let _ = begin.unbounded_send(node);
        }
        self.book.board.show(self.tally());
        for obstacle in schedule.obstacles.iter() {
            if self.told.borrow_mut().insert(obstacle.clone()) {
                self.engine.ui.progress(&format!("Waiting: {obstacle}"));
            }
        }
        let deferred =
            self.names(|seat| seat.deferrals.get() > 0 && matches!(seat.place.get(), Place::Waiting(_)));
        schedule.obstacles.extend((!deferred.is_empty()).then(|| some_of(deferred)));
        self.obstacles.replace(schedule.obstacles);
        self.is_stuck.set(schedule.is_stuck);
        false
    }

    /// Shows other runs that this one is alive. One node is enough for that. Never ends.
    async fn renew_the_signature(&self) {
        let Some(run) = self.book.nodes.first().map(|node| &node.work.id) else {
            return std::future::pending().await;
        };
        loop {
            sleep(RENEW_EVERY).await;
            let renew = async {
                for name in self.names(|seat| seat.place.get() == Place::UnderWay) {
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
