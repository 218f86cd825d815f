//! Takes one node of a rollout through its stages: gate, hold, command, release.

use std::io::IsTerminal;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::command::ChildExit;
use super::flag::Flag;
use super::job::Job;
use super::rollout::{NodeState, RunDriver, RunPhase};
use super::{Deadline, Outcome, ReadError, WriteStatus};
use crate::plan::Hint;
use crate::snapshot::{GapCause, Kind};
use crate::transition::{Ending, NodeResult, NodeRun, Operation, Report, RunStage};

/// EX_TEMPFAIL.
const NOT_NOW: i32 = 75;
/// What a shell exits with if a program cannot be executed, or is not found.
const CANNOT_RUN: [i32; 2] = [126, 127];
const LONGEST_DEFERRAL: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// A server that has just restarted may deny or fail anything for a moment.
const DOUBTFUL_TRIES: u32 = 3;
/// For a write that only spares the next run a wait.
const COURTESY: Duration = Duration::from_secs(5);

/// How a stage, or the whole node, ended.
type End = (Ending, Report);

impl RunDriver<'_> {
    pub(super) async fn run_node(&self, mut node: NodeRun) {
        let state = &self.states[node.name()];
        let end = match self.pass_the_gate(&node, state).await {
            Ok(()) => self.work_on(&mut node).await,
            Err(end) => end,
        };
        match end {
            Some((ending, report)) => {
                state.outcome.borrow_mut().end(ending, report);
                state.place.set(RunPhase::Over);
                self.last_busy.set(Instant::now());
            }
            None => {
                let pause = Duration::from_secs(1 << state.deferrals.get().min(6)).min(LONGEST_DEFERRAL);
                state.deferrals.set(state.deferrals.get() + 1);
                state.place.set(RunPhase::Waiting(Instant::now() + pause));
            }
        }
        self.note_a_change();
        // The results come only at the end of the whole run.
        if state.place.get() == RunPhase::Over && self.states.len() > 1 {
            self.book.board.report(&state.outcome.borrow());
        }
    }

    /// The error is the node's end, or `None` if it is to be asked again later.
    async fn pass_the_gate(&self, node: &NodeRun, state: &NodeState) -> Result<(), Option<End>> {
        let (book, name) = (self.book, node.name());
        let Some(gate) = book.gate.as_ref().filter(|_| node.result != NodeResult::Succeeded) else {
            return Ok(());
        };
        let exit = book.run_gate(gate, node, &self.engine.signals).await;
        let failed =
            |what: &str| Some((Ending::Failed, Report::new(format!("{what}, so {name} was not held"))));
        if matches!(exit, ChildExit::CannotRun(_))
            || exit.code().is_some_and(|code| CANNOT_RUN.contains(&code))
        {
            let what = format!("the gate cannot be run: it {}", exit.describe());
            self.fatal.replace(Some(ReadError::CannotBegin(format!(
                "{what}; check its path, and that it is executable"
            ))));
            return Err(failed(&what).filter(|_| self.has_held_a_node.get()));
        }
        self.has_a_working_gate.set(true);
        self.note_a_change();
        match exit.code() {
            _ if self.why_not_begin().is_some() => Err(None),
            Some(0) => Ok(()),
            Some(NOT_NOW) => {
                if state.deferrals.get() == 0 {
                    self.engine.ui.progress(&format!("Waiting: the gate says \"not now\" for {name}"));
                }
                Err(None)
            }
            _ => Err(failed(&format!("the gate {}", exit.describe()))),
        }
    }

    /// `None` if the node may not begin after all.
    async fn work_on(&self, node: &mut NodeRun) -> Option<End> {
        let held = self.retry_stage(node, RunStage::Hold, &self.engine.signals.interrupted).await;
        let end = match node.result {
            NodeResult::NotNow => return None,
            NodeResult::Needless => return Some(held),
            _ if held.0 != Ending::Done => held,
            _ => match self.see_through(node).await {
                Ok(end) => return Some(end),
                Err(end) => end,
            },
        };
        self.abandon(node).await;
        Some(end)
    }

    /// From the hold on. The error is an end at which the hold stays.
    async fn see_through(&self, node: &mut NodeRun) -> Result<End, End> {
        let (signals, program) = (&self.engine.signals, self.book.program.to_string_lossy());
        if node.result != NodeResult::Succeeded {
            if signals.interrupted.is_raised() {
                return Err((
                    Ending::Waiting,
                    node.keeping_the_hold(&format!("interrupted: {program} was not run")),
                ));
            }
            let exit = self.run_guarded(node).await;
            if exit.code() != Some(0) {
                return Err(self.note_the_failure(node, &exit).await);
            }
            node.result = NodeResult::Succeeded;
        }
        // The work is done, so no signal keeps that from being noted, or a Ready node from being released.
        let never = Flag::default();
        for (stage, stop) in [(RunStage::Record, &never), (RunStage::AwaitReady, &signals.aborted)] {
            let (ending, report) = self.retry_stage(node, stage, stop).await;
            if ending != Ending::Done {
                let what = format!("{program} succeeded, but {}", report.message);
                return Err((
                    ending,
                    if node.is_lost() { Report::new(what) } else { node.keeping_the_hold(&what) },
                ));
            }
        }
        let end = self.retry_stage(node, RunStage::Finish, &never).await;
        self.has_left_a_lease.set(self.has_left_a_lease.get() || end.0 != Ending::Done);
        Ok(end)
    }

    async fn run_guarded(&self, node: &mut NodeRun) -> ChildExit {
        let (state, book) = (&self.states[node.name()], self.book);
        let (at_the_start, finished) = (node.clone(), Flag::default());
        self.engine.ui.progress(&format!("{} is held; running {}", node.subject(), book.program.display()));
        state.guarded.replace(Some(node.clone()));
        let command = async {
            let exit = book.run_command(&at_the_start, &self.engine.signals).await;
            if let (Some(0), Some(file), Some(uid)) = (exit.code(), &self.file, at_the_start.uid()) {
                // The hold gets the same note next.
                let _ = file.note_success(uid);
            }
            state.guarded.take();
            finished.raise();
            exit
        };
        let (exit, ()) = tokio::join!(command, self.guard(node, state, &finished));
        node.was_lifted |= state.was_lifted.get();
        exit
    }

    /// Repairs the hold whenever the supervisor finds it at risk. What fails is found again.
    async fn guard(&self, node: &mut NodeRun, state: &NodeState, finished: &Flag) {
        while !node.is_lost() {
            tokio::select! {
                biased;
                () = finished.raised() => return,
                () = state.at_risk.notified() => {}
            }
            node.was_lifted |= state.was_lifted.get();
            let Outcome { ending, report, .. } = self.submit(node, RunStage::Guard, finished).await.outcome;
            if node.is_lost() {
                state.guarded.borrow_mut().iter_mut().for_each(|guarded| guarded.clone_from(node));
                self.engine.warn_once(&report.message);
            } else if ending != Ending::Done && !finished.is_raised() {
                let why = report.message;
                self.engine
                    .warn_once(&format!("cannot guard the cordon of {}: {why}; trying again", node.name()));
                let _ = timeout(RETRY_PAUSE, finished.raised()).await;
            }
        }
    }

    async fn note_the_failure(&self, node: &mut NodeRun, exit: &ChildExit) -> End {
        let (book, name) = (self.book, node.name().to_owned());
        let failure = format!("{} {}", book.program.display(), exit.describe());
        node.result = NodeResult::Failed(failure.clone());
        // A failed node must not take pods either.
        self.retry_stage(node, RunStage::Guard, &Flag::default()).await;
        let what = format!("on {name}, {failure}");
        let mut report = match node.is_lost() {
            true => Report::new(format!("{what}, and the node was deleted meanwhile")),
            false => node.keeping_the_hold(&what),
        };
        if let Some(log) = book.log_of(&name) {
            report.message += &format!(". The output is in {}", log.display());
        }
        if !book.is_attached() && std::io::stdin().is_terminal() {
            report.hints.push(Hint::advice(
                "if it failed at a prompt: a command has a terminal only with --max-parallel 1",
            ));
        }
        (if self.engine.signals.aborted.is_raised() { Ending::Waiting } else { Ending::Failed }, report)
    }

    async fn abandon(&self, node: &mut NodeRun) {
        let never = Flag::default();
        let is_clean = match node.result {
            _ if node.is_lost() => true,
            NodeResult::Failed(_) => {
                self.retry_stage(node, RunStage::Abandon, &never).await.0 == Ending::Done
            }
            _ if !self.may_have_written(node) => true,
            _ => {
                let job = timeout(COURTESY, self.submit(node, RunStage::Abandon, &never)).await;
                job.is_ok_and(|job| job.outcome.ending == Ending::Done)
            }
        };
        self.has_left_a_lease.set(self.has_left_a_lease.get() || !is_clean);
    }

    fn may_have_written(&self, node: &NodeRun) -> bool {
        let outcome = self.states[node.name()].outcome.borrow();
        outcome.writes.iter().any(|(_, status)| *status != WriteStatus::Planned)
    }

    /// Runs a stage, and again after an outage, until `--timeout` or a signal that ends the run.
    async fn retry_stage(&self, node: &mut NodeRun, stage: RunStage, stop: &Flag) -> End {
        let deadline = Deadline::from_now(self.engine.options.timeout);
        let mut doubtful_tries = 0;
        loop {
            let Job { outcome: Outcome { ending, report, .. }, met_an_outage, .. } =
                self.submit(node, stage, stop).await;
            let unread = report.gap.as_ref().filter(|gap| matches!(gap.cause, GapCause::Failed(_)));
            let is_out =
                met_an_outage || unread.is_some_and(|gap| matches!(gap.kind, Kind::Node | Kind::Pod));
            doubtful_tries += u32::from(!is_out);
            let is_doubtful = report.gap.is_some() && doubtful_tries <= DOUBTFUL_TRIES;
            let may_go_on = self.has_held_a_node.get()
                && !stop.is_raised()
                && !self.engine.signals.aborted.is_raised()
                && deadline.is_none_or(|deadline| deadline.check().is_ok());
            if ending == Ending::Done || !(is_out || is_doubtful) || !may_go_on {
                return (ending, report);
            }
            self.engine.warn_once(&format!("{}; trying again", report.message));
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Runs a stage once, and adds its writes to the node's outcome.
    async fn submit(&self, node: &mut NodeRun, stage: RunStage, stop: &Flag) -> Job {
        node.stage = stage;
        let executor = if stage == RunStage::Hold { &self.taking } else { &self.keeping };
        let mut job =
            executor.submit(Job::new(node.clone().into(), &Outcome::new(node.subject()), stop)).await;
        if let Operation::NodeRun(then) = &job.operation {
            node.clone_from(then);
        }
        self.has_held_a_node.set(self.has_held_a_node.get() || node.uid().is_some());
        let mut outcome = self.states[node.name()].outcome.borrow_mut();
        // An earlier try's writes that did not land have been planned again.
        if stage != RunStage::Abandon {
            outcome.writes.retain(|(_, status)| *status != WriteStatus::Planned);
        }
        job.outcome
            .writes
            .retain(|(_, status)| stage != RunStage::Abandon || *status != WriteStatus::Planned);
        outcome.writes.append(&mut job.outcome.writes);
        job
    }
}
