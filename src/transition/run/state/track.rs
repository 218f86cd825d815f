//! One node's way through a run: the queue, the gate, the hold, and what is left to see to afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::CLEANUP_TIMEOUT;
use super::context::{GateHealth, RunContext, Signal};
use super::hands::{Exit, Hands, Move};
use super::held::Held;
use super::slot::{Slot, StageEnding};
use super::verdict::{HoldLeft, Verdict};
use crate::plan::Hint;
use crate::transition::run::eligibility::Unavailable;
use crate::transition::run::lease::Elapsed;
use crate::transition::run::node_result::{NodeEnd, NodeResult};
use crate::transition::run::protocol::{RunAction, StageEnd};
use crate::transition::run::schedule::{QueuedNode, Start};
use crate::transition::run::script::{Script, ScriptExit};
use crate::transition::run::stage::{
    Admission, CommandOutcome, Found, Leave, NodeRun, PodsSeen, Stage, StageResult, TakeHold,
};
use crate::transition::run::survey::{Question, Sight};
use crate::transition::run::task::NodeTask;
use crate::transition::{LeavePools, Outcome, Report, WriteStatus};
use crate::words::some_of;

/// For how long the gate's "yes" lets a node be taken.
const GATE_LIFETIME: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Track {
    pub task: Arc<NodeTask>,
    pub position: Position,
    slot: Slot,
    /// It gathers the writes of all stages.
    outcome: Outcome,
    /// How often it was told "not now", and why the last time.
    put_off: Option<(u32, String)>,
    /// While it is queued.
    idle_hold: IdleHold,
    /// The last stage, if it failed. The node keeps this run's lease until that is tried again.
    failed_leave: Option<Box<NodeRun>>,
    told: BTreeSet<String>,
}

/// A hold of this job on a node that the run is not at work on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IdleHold {
    None,
    OfAnEarlierRun,
    /// This run took the node, and could not give it back, since a command had touched it before.
    LeftByThisRun,
}

pub(super) enum Position {
    Queued {
        not_before: Elapsed,
        gate_passed: Option<Elapsed>,
    },
    AskingTheGate,
    /// With the node as the scheduler saw it.
    Taking {
        found: Found,
        has_written: bool,
    },
    Held(Box<Held>),
    /// The hold is given back, or left to the next run. Without a verdict the node is queued again.
    Leaving {
        since: Elapsed,
        verdict: Option<Box<Verdict>>,
        is_a_courtesy: bool,
    },
    /// It is released, and its name keeps the pool paused until the next node's does.
    KeepingThePause {
        verdict: Box<Verdict>,
        leaving_since: Option<Elapsed>,
    },
    Over {
        verdict: Box<Verdict>,
        remains: Remains,
    },
}

/// What a node that is over still means for the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remains {
    Nothing,
    /// It counts against its budgets, even once it is deleted.
    Unavailable,
    /// The rollout has finished it, so it is a failure if it goes down.
    Finished,
}

impl Track {
    pub fn new(task: NodeTask) -> Self {
        let task = Arc::new(task);
        Track {
            position: Position::Queued { not_before: Elapsed::ZERO, gate_passed: None },
            slot: Slot::new(&task),
            outcome: Outcome::new(task.subject()),
            put_off: None,
            idle_hold: IdleHold::None,
            failed_leave: None,
            told: BTreeSet::new(),
            task,
        }
    }

    pub fn held_by_an_earlier_run(task: NodeTask) -> Self {
        Track { idle_hold: IdleHold::OfAnEarlierRun, ..Track::new(task) }
    }

    pub fn finished_earlier(task: NodeTask) -> Self {
        let verdict = Box::new(Verdict::fine(NodeResult::Done, "is done already".to_owned()));
        Track { position: Position::Over { verdict, remains: Remains::Finished }, ..Track::new(task) }
    }

    /// `None` unless it is queued.
    pub fn queued(&self, now: Elapsed) -> Option<QueuedNode<'_>> {
        let Position::Queued { not_before, .. } = self.position else { return None };
        Some(QueuedNode { task: &self.task, is_due: not_before <= now, was_put_off: self.put_off.is_some() })
    }

    pub fn why_put_off(&self) -> Option<&str> {
        let (_, why) = self.put_off.as_ref().filter(|_| matches!(self.position, Position::Queued { .. }))?;
        Some(why)
    }

    pub fn held(&self) -> Option<&Held> {
        if let Position::Held(held) = &self.position { Some(held) } else { None }
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        match &self.position {
            Position::KeepingThePause { verdict, .. } | Position::Over { verdict, .. } => Some(verdict),
            _ => None,
        }
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.position, Position::Queued { .. }) && self.verdict().is_none()
    }

    pub fn activity(&self) -> Option<String> {
        match &self.position {
            Position::AskingTheGate => Some("asking the gate".to_owned()),
            Position::Taking { .. } => Some("being held".to_owned()),
            Position::Held(held) => Some(held.activity(&self.task)),
            Position::Leaving { verdict: None, .. } => Some("being given back".to_owned()),
            Position::Leaving { .. } => Some("ending".to_owned()),
            Position::Queued { .. } | Position::KeepingThePause { .. } | Position::Over { .. } => None,
        }
    }

    /// A node that has not ended was not begun, for the reason `why`.
    pub fn end(&self, why: &str) -> NodeEnd {
        if let Some(verdict) = self.verdict() {
            return verdict.to_end(&self.outcome);
        }
        let report = Report::new(format!("{} was not begun: {why}", self.task.name()));
        let left = if self.idle_hold == IdleHold::None { HoldLeft::No } else { HoldLeft::Yes };
        Verdict::new(NodeResult::NotBegun, why, report)
            .with_what_is_left(&self.task, left)
            .to_end(&self.outcome)
    }

    /// The run ends for the reason `why`, so a node that it has put off with its hold gets no other turn.
    pub fn give_up(&mut self, why: &str, cx: &mut RunContext) {
        if self.idle_hold == IdleHold::LeftByThisRun && matches!(self.position, Position::Queued { .. }) {
            self.close_untaken(Verdict::on(&self.task, NodeResult::Unfinished, why.to_owned()), cx);
        }
    }

    pub fn question(&self) -> Option<Question> {
        match &self.position {
            Position::Held(held) => held.question(),
            Position::Queued { .. } if self.idle_hold == IdleHold::OfAnEarlierRun => {
                Some(Question::EarlierHold)
            }
            Position::Over { remains: Remains::Finished, .. } => Some(Question::Health),
            _ => None,
        }
    }

    pub fn see(&mut self, sight: Option<Sight>, cx: &mut RunContext) {
        match sight {
            Some(Sight::WentDown) => self.fail_after_the_release(cx),
            Some(Sight::NoEarlierHold) => self.idle_hold = IdleHold::None,
            _ => self.while_held(cx, |held, hands| held.see(sight, hands)),
        }
    }

    fn fail_after_the_release(&mut self, cx: &mut RunContext) {
        let report =
            Report::new(format!("{} has gone down since it was finished: it is not Ready", self.task.name()));
        let report = report.hint(Hint::why(self.task.subject()));
        cx.failures += 1;
        self.close(
            Verdict::new(NodeResult::Failed, "not Ready since it was finished", report),
            Remains::Nothing,
            cx,
        );
    }

    /// Lets a held node react, and sees to its hold if that ends the work on it.
    pub fn while_held(&mut self, cx: &mut RunContext, react: impl FnOnce(&mut Held, &mut Hands) -> Move) {
        let Position::Held(held) = &mut self.position else { return };
        let mut hands = Hands { task: &self.task, slot: &mut self.slot, told: &mut self.told, cx };
        let Err(exit) = react(held, &mut hands) else { return };
        let (found, command, taken) = (held.found, held.command(), held.taken);
        match exit {
            Exit::NotNow(why) => self.give_back_for_now(found, why, cx),
            Exit::GiveBack(verdict) => self.leave(Leave::giving_back(&self.task, found), Some(*verdict), cx),
            Exit::KeepTheHold(verdict) => {
                let leave = Leave::keeping_the_hold(&self.task, found, command, verdict.failure.clone());
                self.leave(leave, Some(*verdict), cx);
            }
            Exit::Lost(loss) => {
                let verdict = Verdict::of_a_loss(&self.task, loss, command);
                self.conclude_without_a_hold(verdict, found, true, cx);
            }
            Exit::Released { message, pods, keeps_the_pause } => {
                let verdict = self.verdict_of_a_release(&message, &pods, cx.now - taken);
                cx.failures += usize::from(verdict.counts_as_a_failure());
                self.close(verdict.clone(), Remains::Finished, cx);
                if keeps_the_pause {
                    self.position =
                        Position::KeepingThePause { verdict: Box::new(verdict), leaving_since: None };
                }
            }
        }
    }

    fn verdict_of_a_release(&self, message: &str, pods: &PodsSeen, took: SignedDuration) -> Verdict {
        let Some(first) = pods.landed.first() else { return Verdict::done(format!("done, {message}"), took) };
        let what = format!(
            "the command succeeded on {}, but its cordon was off for a while, and {} landed there",
            self.task.name(),
            some_of(&pods.landed)
        );
        let report = Report::new(&what).hint(Hint::describe(first).to("to see if it came to harm"));
        Verdict::new(NodeResult::Failed, what, report)
    }

    pub fn leave_out(&mut self, why: &str, cx: &mut RunContext) {
        self.close_untaken(Verdict::left_out(&self.task, why), cx);
    }

    /// For a node that has not been taken since it was last queued.
    fn close_untaken(&mut self, verdict: Verdict, cx: &mut RunContext) {
        let left = if self.idle_hold == IdleHold::LeftByThisRun { HoldLeft::Yes } else { HoldLeft::No };
        self.close(verdict.with_what_is_left(&self.task, left), Remains::Nothing, cx);
    }

    /// The server answers again, so the node need not seem to be at work for as long as the run lasts.
    pub fn finish_leaving(&mut self, cx: &RunContext) {
        if let Some(leave) = self.failed_leave.as_ref().filter(|_| self.slot.is_idle()) {
            self.slot.retry((**leave).clone(), cx);
        }
    }

    fn close(&mut self, verdict: Verdict, remains: Remains, cx: &mut RunContext) {
        self.slot.cancel(cx);
        cx.actions.push(RunAction::Announce(Box::new(verdict.to_end(&self.outcome))));
        self.position = Position::Over { verdict: Box::new(verdict), remains };
    }

    /// The pool may have been paused for the node all the same.
    fn conclude_without_a_hold(
        &mut self,
        verdict: Verdict,
        found: Found,
        has_written: bool,
        cx: &mut RunContext,
    ) {
        if has_written {
            return self.leave(Leave::whatever_was_taken(&self.task, found), Some(verdict), cx);
        }
        cx.failures += usize::from(verdict.counts_as_a_failure());
        self.close_untaken(verdict, cx);
    }

    fn leave(&mut self, leave: Leave, verdict: Option<Verdict>, cx: &mut RunContext) {
        cx.failures += usize::from(verdict.as_ref().is_some_and(Verdict::counts_as_a_failure));
        let is_a_courtesy = leave.is_a_courtesy();
        self.position = Position::Leaving { since: cx.now, verdict: verdict.map(Box::new), is_a_courtesy };
        self.slot.cancel(cx);
        self.slot.queue(Stage::Leave(Box::new(leave)), cx);
    }

    fn note_put_off(&mut self, why: String, cx: &mut RunContext) {
        let times = self.put_off.as_ref().map_or(1, |(times, _)| times + 1);
        self.put_off = Some((times, why));
        cx.has_waited = true;
    }

    pub fn give_back_for_now(&mut self, found: Found, why: String, cx: &mut RunContext) {
        self.note_put_off(why, cx);
        self.leave(Leave::giving_back(&self.task, found), None, cx);
    }

    fn queue_again(&mut self, cx: &RunContext) {
        let times = self.put_off.as_ref().map_or(0, |(times, _)| *times);
        self.position = Position::Queued { not_before: cx.after_a_backoff(times), gate_passed: None };
    }

    /// After the gate has said yes, the scheduler is asked again, since the gate may have taken long.
    pub fn admit(&mut self, start: &Start, not_after: Option<Timestamp>, cx: &mut RunContext) {
        let Position::Queued { gate_passed, .. } = self.position else { return };
        let has_passed_the_gate = gate_passed.is_some_and(|time| cx.now - time < GATE_LIFETIME);
        if cx.options().has_a_gate && start.needs_the_gate && !has_passed_the_gate {
            self.position = Position::AskingTheGate;
            cx.has_waited = true;
            return cx.actions.push(RunAction::Spawn(Script::Gate, self.task.script_target()));
        }
        let admission = Admission { runs: cx.other_runs.clone(), not_after, has_passed_the_gate };
        self.position = Position::Taking { found: start.found, has_written: false };
        self.slot.queue(Stage::Take(Box::new(TakeHold::new(&self.task, admission))), cx);
    }

    pub fn distrust_what_was_read(&mut self, cx: &mut RunContext) {
        if let Position::Queued { gate_passed, .. } = &mut self.position {
            *gate_passed = None;
        }
        self.while_held(cx, |held, hands| {
            held.distrust_what_was_read(hands);
            Ok(())
        });
    }

    pub fn exited(&mut self, exit: ScriptExit, cx: &mut RunContext) {
        if !matches!(self.position, Position::AskingTheGate) {
            return self.while_held(cx, |held, hands| held.exited(exit, hands));
        }
        self.position = Position::Queued { not_before: cx.now, gate_passed: None };
        if cx.gate == GateHealth::Untried {
            cx.gate = GateHealth::Working;
        }
        match exit {
            ScriptExit::CannotRun(failure) => {
                let how = failure.how;
                let why =
                    format!("the gate cannot be run: it {how}; check its path, and that it is executable");
                cx.gate = GateHealth::Broken(why);
            }
            _ if cx.brake().is_some() => {}
            ScriptExit::Success => {
                self.position = Position::Queued { not_before: cx.now, gate_passed: Some(cx.now) }
            }
            ScriptExit::NotNow(_) | ScriptExit::NodeInUse => {
                let why = format!("the gate says \"not now\" for {}", self.task.name());
                if self.put_off.is_none() {
                    cx.actions.push(RunAction::Say(format!("Waiting: {why}")));
                }
                self.note_put_off(why, cx);
                self.queue_again(cx);
            }
            ScriptExit::Failed(failure) | ScriptExit::Stopped(failure) => {
                let verdict = Verdict::of_a_script(&self.task, Script::Gate, failure, false);
                self.conclude_without_a_hold(verdict, Found::default(), false, cx);
            }
        }
    }

    /// Submits the stage that is due, and stops one that is no longer wanted.
    pub fn advance(&mut self, cx: &mut RunContext) {
        self.while_held(cx, Held::advance);
        self.slot.submit_what_is_due(cx);
        let is_aborted = cx.signal == Signal::Aborted;
        let is_to_stop = match self.position {
            Position::Taking { .. } => cx.brake().is_some(),
            Position::Leaving { since, is_a_courtesy, .. } => {
                (is_a_courtesy || is_aborted) && cx.now - since >= CLEANUP_TIMEOUT
            }
            Position::KeepingThePause { leaving_since: Some(since), .. } => {
                is_aborted && cx.now - since >= CLEANUP_TIMEOUT
            }
            _ => false,
        };
        if is_to_stop {
            self.slot.stop(cx);
        }
    }

    pub fn leave_the_pool(&mut self, cx: &mut RunContext) {
        if let Position::KeepingThePause { leaving_since: since @ None, .. } = &mut self.position {
            *since = Some(cx.now);
            let pools = LeavePools::of(self.task.subject(), &self.task.take.terms.caller);
            self.slot.queue(Stage::LeavePool(Box::new(pools)), cx);
        }
    }

    pub fn stage_ended(&mut self, end: StageEnd, cx: &mut RunContext) {
        self.gather_writes(&end.outcome, cx);
        let Some(ending) = self.slot.ended(&end, cx) else { return };
        match (&self.position, ending) {
            (Position::Held(_), ending) => {
                self.while_held(cx, |held, hands| held.stage_ended(end.run, ending, hands))
            }
            (_, StageEnding::WorthAnotherTry) => self.slot.retry(end.run.for_another_try(), cx),
            (Position::Taking { found, has_written }, ending) => {
                self.taken(&end.run, ending, *found, *has_written, cx)
            }
            (Position::Leaving { verdict, .. }, ending) => {
                let verdict = verdict.as_deref().cloned();
                self.failed_leave = matches!(ending, StageEnding::Short(..)).then(|| Box::new(end.run));
                self.left(verdict, ending, cx);
            }
            (Position::Over { .. }, StageEnding::Result(_)) => self.failed_leave = None,
            (Position::KeepingThePause { verdict, .. }, StageEnding::Result(_)) => {
                self.position = Position::Over { verdict: verdict.clone(), remains: Remains::Finished };
            }
            (Position::KeepingThePause { .. }, StageEnding::Short(ending, mut report)) => {
                report.message =
                    format!("{} is done, but its pool may stay paused: {}", self.task.name(), report.message);
                let report = report.hint(self.task.release_hint().to("to end the pause"));
                self.close(Verdict::of_a_stage(ending, report), Remains::Nothing, cx);
            }
            _ => {}
        }
    }

    fn gather_writes(&mut self, stage: &Outcome, cx: &mut RunContext) {
        for (write, status) in stage.writes.iter().filter(|(_, status)| *status != WriteStatus::Planned) {
            self.outcome.writes.push((write.clone(), *status));
            cx.has_written = true;
            if let Position::Taking { has_written, .. } = &mut self.position {
                *has_written = true;
            }
        }
    }

    fn taken(
        &mut self,
        run: &NodeRun,
        ending: StageEnding,
        seen: Found,
        has_written: bool,
        cx: &mut RunContext,
    ) {
        // If the answer to the write was lost, the node may have become available since the scheduler saw it.
        let found = run.found().unwrap_or(Found { was_available: true, ..seen });
        let verdict = match ending {
            StageEnding::Result(StageResult::Held { standing, earlier_run }) => {
                let mut hands = Hands { task: &self.task, slot: &mut self.slot, told: &mut self.told, cx };
                self.position =
                    Position::Held(Box::new(Held::new(found, &standing, earlier_run, &mut hands)));
                return;
            }
            StageEnding::Result(StageResult::Needless { result, why }) => {
                return self.close(Verdict::fine(result, why), Remains::Nothing, cx);
            }
            StageEnding::Result(StageResult::Unavailable(Unavailable::Permanent(why))) => {
                Verdict::left_out(&self.task, &why)
            }
            StageEnding::Result(StageResult::FailedMeanwhile(why)) => Verdict::on(
                &self.task,
                NodeResult::Failed,
                format!("another run has failed meanwhile: {why}"),
            ),
            StageEnding::Result(StageResult::Lost(loss)) => {
                Verdict::of_a_loss(&self.task, loss, CommandOutcome::NotStarted)
            }
            StageEnding::Result(StageResult::Unavailable(Unavailable::Temporary(why))) => {
                return self.not_now(format!("{}: {why}", self.task.name()), found, has_written, cx);
            }
            StageEnding::Short(..) if run.found().is_some() && cx.brake().is_some() => {
                return self.give_back_for_now(found, cx.brake().unwrap_or_default().to_owned(), cx);
            }
            StageEnding::Short(ending, report) if cx.brake().is_none() => {
                Verdict::of_a_stage(ending, *report)
            }
            _ => return self.not_now(cx.brake().unwrap_or_default().to_owned(), found, has_written, cx),
        };
        self.conclude_without_a_hold(verdict, found, has_written, cx);
    }

    fn not_now(&mut self, why: String, found: Found, has_written: bool, cx: &mut RunContext) {
        self.note_put_off(why, cx);
        if has_written {
            return self.leave(Leave::whatever_was_taken(&self.task, found), None, cx);
        }
        self.queue_again(cx);
    }

    fn left(&mut self, verdict: Option<Verdict>, ending: StageEnding, cx: &mut RunContext) {
        let (verdict, left) = match (verdict, ending) {
            (None, StageEnding::Result(StageResult::Lost(loss))) => {
                let verdict = Verdict::of_a_loss(&self.task, loss, CommandOutcome::NotStarted);
                cx.failures += usize::from(verdict.counts_as_a_failure());
                (verdict, HoldLeft::No)
            }
            (None, StageEnding::Short(ending, report)) => {
                cx.failures += 1;
                (Verdict::of_a_stage(ending, *report), HoldLeft::Unknown)
            }
            (None, ending) => {
                let keeps_hold =
                    matches!(ending, StageEnding::Result(StageResult::Left { keeps_hold: true }));
                self.idle_hold = if keeps_hold { IdleHold::LeftByThisRun } else { IdleHold::None };
                return self.queue_again(cx);
            }
            (Some(verdict), StageEnding::Result(StageResult::Left { keeps_hold: true })) => {
                (verdict, HoldLeft::Yes)
            }
            (Some(verdict), StageEnding::Result(_)) => (verdict, HoldLeft::No),
            (Some(verdict), _) => (verdict, HoldLeft::Unknown),
        };
        cx.has_left_a_lease |= left == HoldLeft::Unknown;
        let is_down_for_good =
            verdict.counts_as_a_failure() && (left != HoldLeft::No || !verdict.is_of_the_gate());
        let remains = if is_down_for_good { Remains::Unavailable } else { Remains::Nothing };
        self.close(verdict.with_what_is_left(&self.task, left), remains, cx);
    }
}
