//! The one loop of a run. It gives the state machine its events, and starts its actions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture, LocalBoxFuture};
use futures::stream::{FuturesUnordered, StreamExt};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::Scripts;
use super::executor::Executor;
use super::run_file::RunFile;
use super::supervisor::earlier_command;
use crate::claim::rollout::RolloutNote;
use crate::cluster::{Cluster, WriteResult};
use crate::engine::flag::Flag;
use crate::engine::job::Job;
use crate::engine::read::ReadCache;
use crate::engine::{Deadline, Engine, ReadError, Reader};
use crate::snapshot::{GapCause, Query};
use crate::transition::{
    Elapsed, NodeRun, Operation, Outcome, Reuse, RunAction, RunEvent, RunPlan, RunResult, RunState, StageEnd,
    renewal,
};

/// How often the clocks are looked at. It takes no request.
const TICK: Duration = Duration::from_millis(500);
/// A longer gap between two turns of the loop means that this process or its computer has slept.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(5);
/// Of all that is not watched.
const EVIDENCE_LIFETIME: Duration = Duration::from_secs(10);
/// The next renewal is due by then.
const LONGEST_RENEWAL: Duration = Duration::from_secs(7);

/// The reader that follows the nodes, and why its last read failed.
type Look = (Reader, Option<ReadError>);

struct RunLoop<'d> {
    engine: &'d Engine<'d>,
    cluster: &'d Cluster,
    scripts: &'d Scripts,
    executors: &'d [Executor],
    cache: Rc<ReadCache>,
    /// Ends the reader's wait, so that the nodes are surveyed again.
    news: &'d Notify,
    state: RunState,
    run_id: String,
    /// The stages, scripts and renewals under way.
    tasks: FuturesUnordered<LocalBoxFuture<'d, Option<RunEvent>>>,
    stops: BTreeMap<String, Flag>,
    started: Instant,
    /// By both clocks. Only the wall clock goes on while the computer sleeps, and only it can be set.
    last_event: (Instant, Timestamp),
    read_at: Instant,
}

pub(super) async fn drive(
    engine: &Engine<'_>,
    cluster: &Cluster,
    plan: RunPlan,
    scripts: &Scripts,
) -> Result<RunResult, ReadError> {
    let run_id = plan.options().id.clone();
    let run_file = RunFile::create(&run_id).map_err(|error| {
        ReadError::CannotBegin(format!("cannot lock a file in the state folder: {error}"))
    })?;
    let (executors, news) = (Executor::all(), Notify::new());
    let mut driver = RunLoop {
        engine,
        cluster,
        scripts,
        executors: &executors,
        cache: Rc::default(),
        news: &news,
        run_id,
        state: RunState::new(plan),
        tasks: FuturesUnordered::new(),
        stops: BTreeMap::new(),
        started: Instant::now(),
        last_event: (Instant::now(), Timestamp::now()),
        read_at: Instant::now(),
    };
    engine.signals.is_in_a_run.raise();
    let result = driver.run().await;
    if !result.as_ref().is_ok_and(|result| result.has_left_a_lease) {
        run_file.remove();
    }
    match result? {
        RunResult { fatal: Some(why), .. } => Err(ReadError::CannotBegin(why)),
        result => Ok(result),
    }
}

impl<'d> RunLoop<'d> {
    async fn run(&mut self) -> Result<RunResult, ReadError> {
        let (engine, cluster, cache) = (self.engine, self.cluster, Rc::clone(&self.cache));
        let mut serving = pin!(futures::future::join_all(
            self.executors.iter().map(|one| one.serve(engine, cluster, &cache))
        ));
        let mut interrupted = pin!(engine.signals.interrupted.raised().fuse());
        let mut aborted = pin!(engine.signals.aborted.raised().fuse());
        let reader = Reader::new(&engine.source).sharing(&cache, Reuse::Installations).without_rests();
        let mut look = self.look((reader, None))?;
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            if let Some(result) = self.state.result() {
                return Ok(result);
            }
            tokio::select! {
                biased;
                () = &mut aborted, if !aborted.is_terminated() => self.handle(RunEvent::Aborted),
                () = &mut interrupted, if !interrupted.is_terminated() => self.handle(RunEvent::Interrupted),
                Some(event) = self.tasks.next() => {
                    event.into_iter().for_each(|event| self.handle(event));
                    self.news.notify_one();
                }
                _ = &mut serving => {}
                _ = ticks.tick() => {
                    self.handle(RunEvent::Tick);
                    self.show();
                }
                seen = &mut look => look = self.look(seen)?,
            }
        }
    }

    /// Surveys the nodes. Returns the read or the wait that comes before the next survey.
    fn look(&mut self, (mut reader, failure): Look) -> Result<Fuse<LocalBoxFuture<'d, Look>>, ReadError> {
        reader.deadline = Deadline::from_now(self.engine.options.timeout);
        self.notice_a_sleep();
        let surveyed =
            failure.map_or_else(|| Ok(reader.snapshot().decide(|view| self.state.survey(view))), Err);
        let outage = match surveyed {
            Ok(Err(queries)) => return Ok(read(reader, queries).boxed_local().fuse()),
            Ok(Ok(Ok(survey))) => {
                self.engine
                    .warn_of(&reader.untold_gaps(|gap| !matches!(gap.cause, GapCause::Forbidden { .. })));
                self.handle(survey);
                let is_stale = self.read_at.elapsed() >= EVIDENCE_LIFETIME;
                self.read_at = if is_stale { Instant::now() } else { self.read_at };
                return Ok(wait(reader, is_stale, self.news).boxed_local().fuse());
            }
            Ok(Ok(Err(gap)))
                if matches!(gap.cause, GapCause::Forbidden { .. }) && self.state.gives_up_on_an_error() =>
            {
                return Err(ReadError::CannotBegin(gap.to_string()));
            }
            Ok(Ok(Err(gap))) => ReadError::Outage(gap.to_string()),
            Err(error @ ReadError::Cluster(_)) if self.state.gives_up_on_an_error() => return Err(error),
            Err(error) => error,
        };
        let is_news = !self.state.is_in_an_outage();
        self.handle(RunEvent::Outage(outage.to_string()));
        if let (ReadError::Cluster(error), true) = (outage, is_news) {
            self.engine.ui.advise(error.hint().as_slice());
        }
        Ok(async move {
            reader.recover().await;
            (reader, None)
        }
        .boxed_local()
        .fuse())
    }

    fn now(&self) -> Elapsed {
        self.started.elapsed().try_into().unwrap_or(Elapsed::MAX)
    }

    fn notice_a_sleep(&mut self) {
        let (instant, time) = std::mem::replace(&mut self.last_event, (Instant::now(), Timestamp::now()));
        if instant.elapsed() > LONGEST_GAP.unsigned_abs()
            || Timestamp::now().duration_since(time) > LONGEST_GAP
        {
            self.cache.clear();
            self.handle(RunEvent::Woke);
        }
    }

    fn handle(&mut self, event: RunEvent) {
        self.notice_a_sleep();
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for action in self.state.on(event, self.now()) {
                events.extend(self.start(action));
            }
        }
    }

    fn show(&self) {
        self.scripts.board.show(self.state.counts(), &self.state.under_way(), self.state.is_held_up());
    }

    /// Returns its answer, if that takes no time.
    fn start(&mut self, action: RunAction) -> Option<RunEvent> {
        let (engine, scripts) = (self.engine, self.scripts);
        match action {
            RunAction::Submit(node) => self.submit(node),
            RunAction::Stop(node) => self.stops.get(&node).into_iter().for_each(Flag::raise),
            RunAction::Spawn(script, target) => {
                self.show();
                self.tasks.push(Box::pin(async move {
                    let exit = scripts.run(script, &target, &engine.signals).await;
                    Some(RunEvent::Exited { node: target.node, exit })
                }));
            }
            RunAction::Collect(target) => {
                let command = earlier_command(&target.uid, &target.run);
                return Some(RunEvent::Collected { node: target.node, command });
            }
            RunAction::Renew(rollout, nodes) => {
                let renewal = renew(engine, self.cluster, self.run_id.clone(), rollout, nodes);
                // The survey tells of an outage, and the next try comes soon.
                self.tasks.push(timeout(LONGEST_RENEWAL, renewal).map(|_| None).boxed_local());
            }
            RunAction::Inspect(run) => {
                return Some(RunEvent::Inspected { local: RunFile::inspect(&run), run });
            }
            RunAction::Mention(text) => scripts.board.mention(&text),
            RunAction::TellOfAWait(text) => scripts.board.tell_of_a_wait(&text),
            RunAction::Say(text) => engine.ui.progress(&text),
            RunAction::Warn(text) => engine.warn_once(&text),
            RunAction::Announce(end) => scripts.board.announce(&end),
        }
        None
    }

    fn submit(&mut self, run: Box<NodeRun>) {
        let fits = |one: &&Executor| one.is_for_slow_stages == run.may_be_slow() && one.reuse == run.reuse;
        let Some(executor) = self.executors.iter().find(fits) else { return };
        let stop = Flag::default();
        self.stops.insert(run.subject().name.clone(), stop.clone());
        let job = Job::new(Operation::NodeRun(run.clone()), &Outcome::new(run.subject()), &stop);
        self.tasks.push(Box::pin(async move {
            let Job { operation, outcome, met_an_outage, .. } = executor.submit(job).await;
            let run = if let Operation::NodeRun(then) = operation { *then } else { *run };
            Some(RunEvent::StageEnded(Box::new(StageEnd { run, outcome, met_an_outage })))
        }));
    }
}

async fn read(mut reader: Reader, queries: BTreeSet<Query>) -> Look {
    let failure = reader.fetch(queries).await.err();
    (reader, failure)
}

async fn wait(mut reader: Reader, is_stale: bool, news: &Notify) -> Look {
    tokio::select! {
        stale = reader.wait(TICK) => if is_stale { reader.forget(stale) },
        () = news.notified(), if !is_stale => {}
    }
    (reader, None)
}

/// Shows other runs that this one is alive. One node is enough for that.
async fn renew(
    engine: &Engine<'_>,
    cluster: &Cluster,
    run: String,
    rollout: RolloutNote,
    nodes: Vec<String>,
) -> Option<()> {
    for node in nodes {
        let plan = Reader::new(&engine.source).ask(|view| renewal(&run, &rollout, &node, view)).await.ok()?;
        let Some(write) = plan.iter().flat_map(|plan| &plan.writes).next() else { continue };
        if cluster.write(write, false, std::future::pending()).await == WriteResult::Applied {
            break;
        }
    }
    Some(())
}
