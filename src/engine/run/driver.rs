//! The one loop of a run. It gives the state machine its events, and starts its actions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Fuse, FusedFuture, LocalBoxFuture};
use futures::stream::{FuturesUnordered, StreamExt};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::executor::Executor;
use super::run_file::RunFile;
use super::{RolloutFile, Runbook, Scripts};
use crate::claim::rollout::RolloutNote;
use crate::cluster::{Cluster, WriteResult};
use crate::engine::flag::Flag;
use crate::engine::job::Job;
use crate::engine::{Deadline, Engine, ReadError, Reader};
use crate::snapshot::{GapCause, Query};
use crate::transition::{NodeRun, Operation, Outcome, RunAction, RunEvent, RunResult, RunState, renewal};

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
    /// For the stages that may be slow, and for the others.
    executors: &'d [Executor; 2],
    /// Ends the reader's wait, so that the nodes are surveyed again.
    news: &'d Notify,
    state: RunState,
    run_id: String,
    run_file: Option<RunFile>,
    rollout_file: Option<RolloutFile>,
    /// The stages, scripts and renewals under way.
    tasks: FuturesUnordered<LocalBoxFuture<'d, Option<RunEvent>>>,
    stops: BTreeMap<String, Flag>,
    /// The wall clock goes on while the computer sleeps. This is how far the server's was ahead of it.
    skew: SignedDuration,
    last_event: Timestamp,
    read_at: Instant,
}

pub(super) async fn drive(
    engine: &Engine<'_>,
    cluster: &Cluster,
    book: Runbook,
) -> Result<RunResult, ReadError> {
    let Runbook { plan, scripts, file } = book;
    let (executors, news, now) = (<[Executor; 2]>::default(), Notify::new(), cluster.now());
    let rollout_file = file.and_then(|file| file.begin(&plan.options.rollout, plan.options.restart).ok());
    let mut driver = RunLoop {
        engine,
        cluster,
        scripts: &scripts,
        executors: &executors,
        news: &news,
        run_file: RunFile::create(&plan.options.id).ok(),
        run_id: plan.options.id.clone(),
        rollout_file,
        state: RunState::new(plan, now),
        tasks: FuturesUnordered::new(),
        stops: BTreeMap::new(),
        skew: now.duration_since(Timestamp::now()),
        last_event: now,
        read_at: Instant::now(),
    };
    engine.signals.is_in_a_run.raise();
    let mut result = driver.run().await?;
    driver.run_file.iter().filter(|_| !result.has_left_a_lease).for_each(RunFile::remove);
    driver.rollout_file.iter().for_each(|file| file.close(result.counts.done == result.counts.total()));
    result.fatal.take().map_or(Ok(result), |why| Err(ReadError::CannotBegin(why)))
}

impl<'d> RunLoop<'d> {
    async fn run(&mut self) -> Result<RunResult, ReadError> {
        let (engine, cluster) = (self.engine, self.cluster);
        let mut serving =
            pin!(futures::future::join_all(self.executors.iter().map(|one| one.serve(engine, cluster))));
        let mut interrupted = pin!(engine.signals.interrupted.raised().fuse());
        let mut aborted = pin!(engine.signals.aborted.raised().fuse());
        let mut look = self.look((Reader::new(&engine.source), None))?;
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
            Ok(Ok(Err(gap))) => ReadError::Outage(gap.to_string()),
            Err(error @ ReadError::Cluster(_)) if self.state.has_touched_nothing() => return Err(error),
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

    fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        now.checked_add(self.skew).unwrap_or(now)
    }

    fn notice_a_sleep(&mut self) {
        let now = self.now();
        if now.duration_since(std::mem::replace(&mut self.last_event, now)) > LONGEST_GAP {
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
        self.scripts.board.show(
            self.state.counts(),
            &self.state.under_way(),
            self.state.obstacle().is_some(),
        );
    }

    /// Returns its answer, if that takes no time.
    fn start(&mut self, action: RunAction) -> Option<RunEvent> {
        let (engine, scripts) = (self.engine, self.scripts);
        match action {
            RunAction::Submit(node) => self.submit(node),
            RunAction::Stop(node) => self.stops.get(&node).into_iter().for_each(Flag::raise),
            RunAction::Spawn(script, node) => {
                self.show();
                self.tasks.push(Box::pin(async move {
                    let exit = scripts.run(script, &node, &engine.signals).await;
                    Some(RunEvent::Exited { node: node.name().to_owned(), exit })
                }));
            }
            RunAction::NoteSuccess(uid) => {
                // The hold gets the same note next.
                self.run_file.iter().for_each(|file| drop(file.note_success(&uid)));
                self.rollout_file.iter().for_each(|file| drop(file.note_success(&uid)));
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
            RunAction::Say(text) => engine.ui.progress(&text),
            RunAction::Warn(text) => engine.warn_once(&text),
            RunAction::Announce(end) => scripts.board.announce(&end, self.state.counts()),
        }
        None
    }

    fn submit(&mut self, node: Box<NodeRun>) {
        let (stop, executor) = (Flag::default(), &self.executors[usize::from(node.stage.may_be_slow())]);
        self.stops.insert(node.name().to_owned(), stop.clone());
        let job = Job::new(Operation::NodeRun(node.clone()), &Outcome::new(node.subject()), &stop);
        self.tasks.push(Box::pin(async move {
            let Job { operation, outcome, met_an_outage, .. } = executor.submit(job).await;
            let node = if let Operation::NodeRun(then) = operation { then } else { node };
            Some(RunEvent::StageEnded { node, outcome: Box::new(outcome), met_an_outage })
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
