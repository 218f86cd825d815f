//! Takes one node through a run: gate, hold, budget, drain, command, return, verify, release.

use jiff::{SignedDuration, Timestamp};

use super::RunContext;
use crate::plan::Hint;
use crate::snapshot::{GapCause, Kind};
use crate::transition::run::node::Detour;
use crate::transition::run::schedule::{Admission, Room};
use crate::transition::run::{NodeEnd, NodeResult, NodeRun, RunAction, RunStage, Script, ScriptExit};
use crate::transition::{Ending, Outcome, Report, WriteStatus};
use crate::words::span;

const SECOND: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_DEFERRAL: SignedDuration = SignedDuration::from_mins(1);
/// For how long the gate's "yes" counts.
const GATE_LIFETIME: SignedDuration = SignedDuration::from_secs(10);
/// A run that overshot a budget together with this one gives way within seconds, unless it has crashed.
const LONGEST_TIE: SignedDuration = SignedDuration::from_secs(15);
/// For a write that only spares the next run a wait.
const COURTESY: SignedDuration = SignedDuration::from_secs(5);
/// A server that has just restarted may deny or fail anything for a moment.
const DOUBTFUL_TRIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Position {
    Queued {
        not_before: Timestamp,
    },
    Gate,
    /// It is submitted once it is due, and no guard is at work.
    Stage {
        stage: RunStage,
        not_before: Timestamp,
    },
    /// It is held, and the budgets are checked once more.
    AwaitingRoom,
    Command,
    Verify,
    Over(NodeResult),
}

pub(super) struct NodeState {
    pub run: NodeRun,
    /// As it was planned, for another try from the start.
    planned: NodeRun,
    pub position: Position,
    /// When it came to this position. Another try of a stage does not count.
    since: Timestamp,
    /// The stage that the engine is running, and whether it has been told to stop.
    submitted: Option<(RunStage, bool)>,
    pub outcome: Outcome,
    /// How it ends once the hold has been seen to, and why in short.
    verdict: Option<(NodeResult, String)>,
    /// How often it was told "not now", and why the last time.
    deferrals: u32,
    deferred_for: String,
    gate_passed: Option<Timestamp>,
    doubtful_tries: u32,
    /// The run has slept since its stage began.
    is_stale: bool,
    /// What a guard under way does not know yet.
    has_succeeded: bool,
    failure: Option<String>,
    was_lifted: bool,
    is_lost: bool,
    could_not_clean_up: bool,
    /// Since when a script has said "not now" or could not start.
    put_off_since: Option<Timestamp>,
    was_announced: bool,
}

impl NodeState {
    pub fn new(run: NodeRun, now: Timestamp) -> Self {
        NodeState {
            planned: NodeRun { detour: None, ..run.clone() },
            outcome: Outcome::new(run.subject()),
            run,
            position: Position::Queued { not_before: now },
            since: now,
            submitted: None,
            verdict: None,
            deferrals: 0,
            deferred_for: String::new(),
            gate_passed: None,
            doubtful_tries: 0,
            is_stale: false,
            has_succeeded: false,
            failure: None,
            was_lifted: false,
            is_lost: false,
            could_not_clean_up: false,
            put_off_since: None,
            was_announced: false,
        }
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.position, Position::Queued { .. } | Position::Over(_))
    }

    /// `None` unless it is queued.
    pub fn is_due(&self, now: Timestamp) -> Option<bool> {
        if let Position::Queued { not_before } = self.position { Some(not_before <= now) } else { None }
    }

    pub fn deferral(&self) -> Option<&str> {
        (matches!(self.position, Position::Queued { .. }) && self.deferrals > 0).then_some(&self.deferred_for)
    }

    pub fn uses_a_budget_for_good(&self) -> bool {
        let has_failed = matches!(self.position, Position::Over(NodeResult::Failed | NodeResult::Unfinished));
        (self.run.is_held && has_failed) || self.could_not_clean_up
    }

    pub fn needs_a_guard(&self) -> bool {
        let is_between_stages = match self.position {
            Position::Stage { stage, .. } => matches!(stage, RunStage::Prepare | RunStage::AwaitReturn),
            position => matches!(position, Position::AwaitingRoom | Position::Command | Position::Verify),
        };
        is_between_stages && self.submitted.is_none() && !self.is_lost
    }

    pub fn awaits_room(&self) -> bool {
        self.position == Position::AwaitingRoom
    }

    pub fn activity(&self) -> Option<String> {
        let options = &self.run.options;
        Some(match self.position {
            Position::Queued { .. } | Position::Over(_) => return None,
            Position::Gate => "asking the gate".to_owned(),
            Position::Command => format!("running {}", options.rollout.command),
            Position::Verify => "verifying".to_owned(),
            Position::Stage { stage: RunStage::Prepare, .. } if options.drain.is_some() => {
                "draining".to_owned()
            }
            Position::Stage { stage: RunStage::Prepare, .. } if options.pod_wait.is_some() => {
                "waiting for its pods".to_owned()
            }
            Position::Stage { stage: RunStage::Record | RunStage::AwaitReturn, .. } => {
                "coming back".to_owned()
            }
            Position::Stage { stage: RunStage::Finish | RunStage::GiveBack, .. } => {
                "being released".to_owned()
            }
            Position::Stage { .. } | Position::AwaitingRoom => "being held".to_owned(),
        })
    }

    pub fn end(&self) -> Option<NodeEnd> {
        let (Position::Over(result), Some((_, why))) = (self.position, &self.verdict) else { return None };
        Some(NodeEnd { result, why: why.clone(), outcome: self.outcome.clone() })
    }

    /// Its end, the first time that it is asked for.
    pub fn news(&mut self) -> Option<NodeEnd> {
        let end = (!self.was_announced).then(|| self.end())??;
        self.was_announced = true;
        Some(end)
    }

    pub fn distrust_what_was_read(&mut self) {
        (self.is_stale, self.gate_passed) = (self.submitted.is_some(), None);
    }

    fn go(&mut self, position: Position, cx: &RunContext) {
        (self.position, self.since, self.doubtful_tries) = (position, cx.now, 0);
    }

    fn next(&mut self, stage: RunStage, cx: &RunContext) {
        self.go(Position::Stage { stage, not_before: cx.now }, cx);
    }

    /// The pause doubles with each time.
    fn defer(&mut self, why: String, cx: &RunContext) -> Timestamp {
        let pause = (SECOND * (1 << self.deferrals.min(6))).min(LONGEST_DEFERRAL);
        (self.deferrals, self.deferred_for) = (self.deferrals + 1, why);
        cx.now.checked_add(pause).unwrap_or(cx.now)
    }

    fn spawn(&mut self, script: Script, position: Position, cx: &mut RunContext) {
        self.go(position, cx);
        cx.actions.push(RunAction::Spawn(script, Box::new(self.run.clone())));
    }

    fn submit(&mut self, stage: RunStage, cx: &mut RunContext) {
        let run = &mut self.run;
        (run.stage, run.detour, run.rollout) = (stage, None, cx.rollout.clone());
        run.has_succeeded |= self.has_succeeded;
        run.was_lifted |= self.was_lifted;
        run.failure = self.failure.clone().or(run.failure.take());
        (self.submitted, self.is_stale) = (Some((stage, false)), false);
        cx.actions.push(RunAction::Submit(Box::new(run.clone())));
    }

    /// Decides how it ends. Unless it is lost, its hold is seen to first.
    fn conclude(&mut self, result: NodeResult, why: String, report: Report, cx: &mut RunContext) {
        let ending = match (result, self.outcome.ending) {
            (NodeResult::Done, _) => Ending::Done,
            (NodeResult::LeftOut, _) | (NodeResult::Failed, Ending::Refused) => Ending::Refused,
            (NodeResult::Failed, Ending::Usage) => Ending::Usage,
            (NodeResult::Failed, _) => Ending::Failed,
            (NodeResult::Unfinished | NodeResult::NotBegun, _) => Ending::Waiting,
        };
        self.outcome.end(ending, report);
        cx.failures += usize::from(matches!(result, NodeResult::Failed | NodeResult::Unfinished));
        self.verdict = Some((result, why));
        match result {
            _ if self.is_lost || !self.may_have_written() => self.position = Position::Over(result),
            NodeResult::Done => self.position = Position::Over(result),
            NodeResult::LeftOut => self.next(RunStage::GiveBack, cx),
            _ if !self.run.is_held => self.next(RunStage::GiveBack, cx),
            _ => self.next(RunStage::Abandon, cx),
        }
    }

    /// For a node on which the run stops short after `what`.
    fn keep_the_hold(&mut self, result: NodeResult, what: String, cx: &mut RunContext) {
        let (name, is_lost) = (self.run.name(), self.is_lost);
        let report = match result {
            _ if is_lost => Report::new(format!("on {name}, {what}, and {}", self.outcome.report.message)),
            NodeResult::Failed => Report::new(format!("on {name}, {what}; {name} keeps its hold"))
                .hint(Hint::advice("repair the node, then run the same command again")),
            _ => Report::new(format!("on {name}, {what}; {name} keeps its hold"))
                .hint(self.run.release_hint().to("to give the node back as it is")),
        };
        let why = if is_lost {
            format!("{what}, and {}", self.outcome.report.message)
        } else {
            format!("{what}; still held")
        };
        self.outcome.ending = Ending::Waiting;
        self.conclude(result, why, report, cx);
    }

    fn fail(&mut self, what: String, cx: &mut RunContext) {
        self.failure = Some(what.clone());
        let result = if cx.is_aborted { NodeResult::Unfinished } else { NodeResult::Failed };
        self.keep_the_hold(result, what, cx);
    }

    fn may_have_written(&self) -> bool {
        self.run.is_held || self.outcome.writes.iter().any(|(_, status)| *status != WriteStatus::Planned)
    }

    /// For a node on which nothing is left to clean up.
    pub fn leave_out(&mut self, why: &str) {
        self.outcome.end(Ending::Refused, self.run.left_out(why));
        (self.verdict, self.position) =
            (Some((NodeResult::LeftOut, why.to_owned())), Position::Over(NodeResult::LeftOut));
    }

    /// After the gate has said yes, the scheduler is asked again, since the gate may have taken long.
    pub fn admit(&mut self, admission: Admission, not_after: Option<Timestamp>, cx: &mut RunContext) {
        let has_passed =
            self.gate_passed.take().is_some_and(|then| !cx.has_passed(then, Some(GATE_LIFETIME)));
        if cx.options.has_a_gate && admission.needs_the_gate && !has_passed {
            return self.spawn(Script::Gate, Position::Gate, cx);
        }
        let Admission { predecessor, has_a_hold, .. } = admission;
        self.run = NodeRun {
            predecessor,
            not_after,
            has_passed_the_gate: has_passed,
            is_a_new_hold: !has_a_hold,
            ..self.planned.clone()
        };
        self.next(RunStage::Take, cx);
    }

    fn give_back(&mut self, why: String, cx: &mut RunContext) {
        self.deferred_for = why;
        if self.may_have_written() { self.next(RunStage::GiveBack, cx) } else { self.queue_again(cx) }
    }

    fn queue_again(&mut self, cx: &RunContext) {
        let why = std::mem::take(&mut self.deferred_for);
        self.position = Position::Queued { not_before: self.defer(why, cx) };
        (self.run, self.was_lifted) = (self.planned.clone(), false);
    }

    pub fn hear_of(&mut self, room: Room, cx: &mut RunContext) {
        match room {
            _ if !self.awaits_room() => {}
            Room::Enough => self.next(RunStage::Prepare, cx),
            Room::NotYet => {}
            Room::GiveWay => self.give_back(format!("{} would overshoot a budget", self.run.name()), cx),
        }
    }

    pub fn guard(&mut self, is_lifted: bool, cx: &mut RunContext) {
        self.was_lifted |= is_lifted && self.run.pods.is_some();
        if self.needs_a_guard() {
            self.submit(RunStage::Guard, cx);
        }
    }

    /// Submits the stage that is due, and stops one that is no longer wanted.
    pub fn advance(&mut self, cx: &mut RunContext) {
        if self.awaits_room() && cx.has_passed(self.since, Some(LONGEST_TIE)) {
            self.hear_of(Room::GiveWay, cx);
        }
        match (self.submitted, self.position) {
            (Some((stage, false)), _) if self.is_to_stop(stage, cx) => {
                self.submitted = Some((stage, true));
                cx.actions.push(RunAction::Stop(self.run.name().to_owned()));
            }
            (None, Position::Stage { stage, not_before }) if not_before <= cx.now || cx.is_aborted => {
                self.submit(stage, cx);
                self.advance(cx);
            }
            _ => {}
        }
    }

    /// Once the work is done, no first signal keeps that from being noted, or a node that is back from being released.
    fn is_to_stop(&self, stage: RunStage, cx: &RunContext) -> bool {
        match stage {
            RunStage::Take if !self.run.is_held && cx.brake().is_some() => true,
            RunStage::Preview | RunStage::Take | RunStage::Prepare => cx.is_interrupted,
            RunStage::Guard => {
                matches!(self.position, Position::Stage { not_before, .. } if not_before <= cx.now)
            }
            RunStage::AwaitReturn => cx.is_aborted,
            RunStage::Abandon if self.failure.is_none() => cx.has_passed(self.since, Some(COURTESY)),
            RunStage::Record | RunStage::Finish | RunStage::GiveBack | RunStage::Abandon => {
                cx.is_aborted && cx.has_passed(self.since, Some(COURTESY))
            }
        }
    }

    pub fn stage_ended(&mut self, run: NodeRun, outcome: Outcome, met_an_outage: bool, cx: &mut RunContext) {
        let Some((stage, was_stopped)) = self.submitted.take() else { return };
        let Outcome { ending, report, writes, .. } = outcome;
        // An earlier try's writes that did not land have been planned again.
        let is_cleaning_up = matches!(stage, RunStage::Abandon | RunStage::Guard);
        self.outcome.writes.retain(|(_, status)| is_cleaning_up || *status != WriteStatus::Planned);
        self.outcome.writes.extend(
            writes.into_iter().filter(|(_, status)| !is_cleaning_up || *status != WriteStatus::Planned),
        );
        self.run = run;
        cx.has_held_a_node |= self.may_have_written();
        self.is_lost |= self.run.detour == Some(Detour::Lost);
        if stage == RunStage::Guard {
            return self.guard_ended(ending, report, was_stopped, cx);
        }
        if ending != Ending::Done && !was_stopped && self.is_worth_another_try(&report, met_an_outage, cx) {
            cx.actions.push(RunAction::Warn(format!("{}; trying again", report.message)));
            self.position =
                Position::Stage { stage, not_before: cx.now.checked_add(SECOND).unwrap_or(cx.now) };
            return;
        }
        match (stage, self.run.detour.take(), ending) {
            (RunStage::GiveBack | RunStage::Abandon, ..) => self.cleaned_up(stage, ending, report, cx),
            (_, Some(Detour::Lost), _) => self.lost(ending, report, cx),
            (_, Some(Detour::LeftOut(why)), _) => self.conclude(NodeResult::LeftOut, why, report, cx),
            (_, Some(Detour::Needless), _) | (RunStage::Finish, None, Ending::Done) => {
                self.conclude(NodeResult::Done, report.message.clone(), report, cx);
            }
            (RunStage::Finish, Some(Detour::NotNow), _) => self.next(RunStage::AwaitReturn, cx),
            (_, Some(Detour::NotNow), _) => self.give_back(report.message, cx),
            (RunStage::Take, None, Ending::Waiting) if was_stopped && !self.run.is_held => {
                self.give_back(report.message, cx)
            }
            (_, None, Ending::Done) => self.go_on_after(stage, cx),
            (RunStage::AwaitReturn, None, Ending::Failed) if self.run.failure.is_some() => {
                self.fail(report.message, cx)
            }
            (RunStage::Record | RunStage::AwaitReturn, None, _) => {
                let what = format!("{} succeeded, but {}", cx.rollout.command, report.message);
                let result =
                    if ending == Ending::Waiting { NodeResult::Unfinished } else { NodeResult::Failed };
                self.keep_the_hold(result, what, cx);
            }
            (_, None, _) => self.stopped_short(ending, report, cx),
        }
    }

    fn is_worth_another_try(&mut self, report: &Report, met_an_outage: bool, cx: &RunContext) -> bool {
        let unread = report.gap.as_ref().filter(|gap| matches!(gap.cause, GapCause::Failed(_)));
        let is_out = met_an_outage || unread.is_some_and(|gap| matches!(gap.kind, Kind::Node | Kind::Pod));
        self.doubtful_tries += u32::from(!is_out);
        let is_doubtful = report.gap.is_some() && self.doubtful_tries <= DOUBTFUL_TRIES;
        let has_time = !cx.is_aborted && !cx.has_passed(self.since, cx.options.timeout);
        (is_out || is_doubtful) && cx.has_held_a_node && has_time
    }

    fn go_on_after(&mut self, stage: RunStage, cx: &mut RunContext) {
        let options = &cx.options;
        match stage {
            RunStage::Take if self.run.has_succeeded => self.next(RunStage::Record, cx),
            RunStage::Take
                if !cx.is_interrupted
                    && let Some(why) = cx.brake() =>
            {
                self.give_back(why.to_owned(), cx)
            }
            RunStage::Take if self.run.needs_room && !options.budgets.is_empty() => {
                self.go(Position::AwaitingRoom, cx)
            }
            RunStage::Take => self.next(RunStage::Prepare, cx),
            RunStage::Prepare | RunStage::AwaitReturn if self.is_stale => self.next(stage, cx),
            RunStage::Prepare if cx.is_interrupted => {
                self.keep_the_hold(
                    NodeResult::Unfinished,
                    format!("interrupted: {} was not run", options.rollout.command),
                    cx,
                );
            }
            RunStage::Prepare => {
                let text = format!("{} is held; running {}", self.run.subject(), options.rollout.command);
                cx.actions.extend(self.put_off_since.is_none().then_some(RunAction::Mention(text)));
                self.spawn(Script::Command, Position::Command, cx);
            }
            RunStage::Record => self.next(RunStage::AwaitReturn, cx),
            RunStage::AwaitReturn if options.has_a_verify && cx.is_aborted => {
                self.keep_the_hold(NodeResult::Unfinished, "interrupted before --verify".to_owned(), cx);
            }
            RunStage::AwaitReturn if options.has_a_verify => self.spawn(Script::Verify, Position::Verify, cx),
            _ => self.next(RunStage::Finish, cx),
        }
    }

    fn stopped_short(&mut self, ending: Ending, mut report: Report, cx: &mut RunContext) {
        let result = if ending == Ending::Waiting { NodeResult::Unfinished } else { NodeResult::Failed };
        let keeps_its_hold = self.run.is_held && !self.run.is_releasing;
        let release = self.run.release_hint();
        let is_named = report.hints.iter().any(|hint| hint.verb() == release.verb());
        report
            .hints
            .extend((keeps_its_hold && !is_named).then(|| release.to("to give the node back as it is")));
        let why =
            format!("{}{}", report.in_full(), if keeps_its_hold && !is_named { "; still held" } else { "" });
        self.outcome.ending = ending;
        self.conclude(result, why, report, cx);
    }

    fn lost(&mut self, ending: Ending, report: Report, cx: &mut RunContext) {
        let has_begun = self.has_succeeded || self.run.has_succeeded;
        let result = match ending {
            Ending::Done if !has_begun => NodeResult::Done,
            Ending::Refused if !has_begun => NodeResult::LeftOut,
            _ => NodeResult::Failed,
        };
        let message = match has_begun {
            true => format!("{} succeeded, but {}", cx.rollout.command, report.message),
            false => report.message,
        };
        self.outcome.ending = Ending::Waiting;
        self.conclude(result, message.clone(), Report::new(message), cx);
    }

    /// What fails is found again by the next survey. A command is not stopped, since half a flash is worse.
    fn guard_ended(&mut self, ending: Ending, report: Report, was_stopped: bool, cx: &mut RunContext) {
        if self.is_lost {
            cx.actions.push(RunAction::Warn(report.message.clone()));
            if self.verdict.is_none() {
                self.outcome.report = report;
            }
        } else if ending != Ending::Done && !was_stopped {
            let warning =
                format!("cannot guard the cordon of {}: {}; trying again", self.run.name(), report.message);
            cx.actions.push(RunAction::Warn(warning));
        }
    }

    fn cleaned_up(&mut self, stage: RunStage, ending: Ending, report: Report, cx: &mut RunContext) {
        let is_clean = ending == Ending::Done;
        cx.has_left_a_lease |= !is_clean;
        self.could_not_clean_up = !is_clean;
        match &mut self.verdict {
            Some((result, why)) => {
                let stays_held = self.run.is_held && !self.is_lost && !self.run.is_a_new_hold;
                if stage == RunStage::GiveBack && (stays_held || !is_clean) {
                    *why += if is_clean { "; still held" } else { "; it may still be held" };
                    let release = self.run.release_hint().to("to give the node back as it is");
                    self.outcome.report.hints.push(release);
                }
                self.position = Position::Over(*result);
            }
            None if self.is_lost => self.leave_out("someone has ended or changed its hold"),
            None if is_clean => self.queue_again(cx),
            None => {
                let report =
                    report.hint(self.run.release_hint().to("to release what this run may have left on it"));
                self.verdict = Some((NodeResult::Unfinished, report.message.clone()));
                self.outcome.end(Ending::Waiting, report);
                (cx.failures, self.position) = (cx.failures + 1, Position::Over(NodeResult::Unfinished));
            }
        }
    }

    pub fn exited(&mut self, exit: ScriptExit, cx: &mut RunContext) {
        let command = cx.rollout.command.clone();
        match (self.position, exit) {
            (Position::Gate, exit) => self.gate_exited(exit, cx),
            (Position::Command, ScriptExit::Success) => {
                (self.has_succeeded, self.put_off_since, self.deferrals) = (true, None, 0);
                cx.actions.push(RunAction::NoteSuccess(self.run.uid.clone()));
                self.next(RunStage::Record, cx);
            }
            (Position::Command, ScriptExit::NodeInUse) => {
                self.try_later(RunStage::Prepare, "the command of an earlier run has yet to end", cx);
            }
            (
                Position::Command,
                ScriptExit::NotNow(how) | ScriptExit::CannotRun(how) | ScriptExit::Failed(how),
            ) => {
                self.fail(format!("{command} {how}"), cx);
            }
            (Position::Verify, ScriptExit::Success) => self.next(RunStage::Finish, cx),
            (Position::Verify, ScriptExit::NotNow(_) | ScriptExit::NodeInUse) => {
                self.try_later(RunStage::AwaitReturn, "--verify says \"not yet\"", cx);
            }
            (Position::Verify, ScriptExit::CannotRun(how) | ScriptExit::Failed(how)) => {
                self.fail(format!("--verify {how}"), cx)
            }
            _ => {}
        }
    }

    /// The stage looks at the hold again, and then the script is tried again.
    fn try_later(&mut self, stage: RunStage, why: &str, cx: &mut RunContext) {
        let options = std::sync::Arc::clone(&cx.options);
        if self.put_off_since.is_none() {
            cx.actions.push(RunAction::Say(format!("Waiting: on {}, {why}", self.run.name())));
        }
        let since = *self.put_off_since.get_or_insert(cx.now);
        let within = |limit: Option<SignedDuration>| span(limit.unwrap_or_default());
        if self.run.awaited_since.is_some_and(|since| cx.has_passed(since, options.ready_timeout)) {
            self.fail(format!("it was not back within {}: {why}", within(options.ready_timeout)), cx);
        } else if cx.has_passed(since, options.timeout) {
            self.keep_the_hold(
                NodeResult::Unfinished,
                format!("timed out after {}: {why}", within(options.timeout)),
                cx,
            );
        } else {
            self.deferrals = self.deferrals.min(if stage == RunStage::Prepare { 0 } else { 3 });
            let not_before = self.defer(String::new(), cx);
            self.go(Position::Stage { stage, not_before }, cx);
        }
    }

    fn gate_exited(&mut self, exit: ScriptExit, cx: &mut RunContext) {
        let name = self.run.name().to_owned();
        self.position = Position::Queued { not_before: cx.now };
        cx.has_a_working_gate |= !matches!(exit, ScriptExit::CannotRun(_));
        match exit {
            ScriptExit::CannotRun(how) => {
                cx.fatal = Some(format!(
                    "the gate cannot be run: it {how}; check its path, and that it is executable"
                ));
            }
            _ if cx.brake().is_some() => {}
            ScriptExit::Success => self.gate_passed = Some(cx.now),
            ScriptExit::NotNow(_) | ScriptExit::NodeInUse => {
                let why = format!("the gate says \"not now\" for {name}");
                cx.actions.extend((self.deferrals == 0).then(|| RunAction::Say(format!("Waiting: {why}"))));
                self.position = Position::Queued { not_before: self.defer(why, cx) };
            }
            ScriptExit::Failed(how) => {
                let report = Report::new(format!("the gate {how}, so {name} was left as it is"));
                self.conclude(NodeResult::Failed, format!("the gate {how}; left as it is"), report, cx);
            }
        }
    }
}
