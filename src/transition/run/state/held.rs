//! A node from its hold to its release. Whatever it waits for, its cordon is guarded.

use jiff::SignedDuration;

use super::comeback::Comeback;
use super::context::{SECOND, Signal};
use super::hands::{Exit, Hands, Move, after_a_success};
use super::preparation::Preparation;
use super::slot::StageEnding;
use super::verdict::Verdict;
use crate::transition::run::job::Standing;
use crate::transition::run::lease::Elapsed;
use crate::transition::run::protocol::RunAction;
use crate::transition::run::script::{EarlierCommand, Script, ScriptExit, ScriptTarget};
use crate::transition::run::stage::{CommandOutcome, Found, Loss, NodeRun, PodsSeen, Stage, StageResult};
use crate::transition::run::survey::{Question, Sight};
use crate::transition::run::task::NodeTask;
use crate::transition::{Ending, Report};

/// The watch shows a new hold well within this time.
const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(2);
const BETWEEN_GUARDS: SignedDuration = SignedDuration::from_millis(500);

pub(super) struct Held {
    pub taken: Elapsed,
    pub found: Found,
    step: Step,
    pods: PodsSeen,
    next_guard: Elapsed,
    /// Since when the watch has not shown the hold.
    unseen_since: Option<Elapsed>,
    /// A script that is under way runs to its end, since half a flash is worse.
    loss: Option<Loss>,
}

enum Step {
    /// A command outlives its run, and the next run on that computer collects its exit.
    Collecting {
        run: String,
        is_of_this_job: bool,
        since: Elapsed,
        next_look: Elapsed,
    },
    Preparing(Preparation),
    Command,
    CommandFailed,
    NotingSuccess,
    ComingBack(Comeback),
}

impl Step {
    fn collecting(run: String, is_of_this_job: bool, now: Elapsed) -> Self {
        Step::Collecting { run, is_of_this_job, since: now, next_look: now }
    }

    fn noting_success(hands: &mut Hands) -> Self {
        hands.queue(Stage::NoteSuccess { is_written: false });
        Step::NotingSuccess
    }
}

impl Held {
    pub fn new(found: Found, standing: &Standing, earlier_run: Option<String>, hands: &mut Hands) -> Self {
        let now = hands.cx.now;
        let step = match (earlier_run, standing) {
            (Some(run), _) => {
                let is_of_this_job = *standing == Standing::Begun { run: run.clone() };
                Step::collecting(run, is_of_this_job, now)
            }
            (None, Standing::Succeeded | Standing::Done) => Step::noting_success(hands),
            // A command that was noted as failed runs on if only its supervisor was killed.
            (None, _) if found.had_a_hold => Step::collecting(hands.task.options().id.clone(), false, now),
            (None, Standing::ToDo | Standing::Begun { .. }) => Step::Preparing(Preparation::new(hands)),
        };
        Held {
            taken: now,
            found,
            step,
            pods: PodsSeen::default(),
            next_guard: now,
            unseen_since: None,
            loss: None,
        }
    }

    pub fn command(&self) -> CommandOutcome {
        match self.step {
            Step::Collecting { .. } | Step::Preparing(_) => CommandOutcome::NotStarted,
            Step::Command | Step::CommandFailed => CommandOutcome::Failed,
            Step::NotingSuccess | Step::ComingBack(_) => CommandOutcome::Succeeded,
        }
    }

    pub fn runs_its_command(&self) -> bool {
        matches!(self.step, Step::Command)
    }

    pub fn only_awaits_pods(&self) -> bool {
        matches!(&self.step, Step::Preparing(preparation) if preparation.only_awaits_pods())
    }

    /// Whether nobody can tell how long it will take.
    pub fn is_held_up(&self) -> bool {
        match &self.step {
            Step::Collecting { .. } => true,
            Step::Preparing(preparation) => preparation.is_held_up(),
            _ => false,
        }
    }

    pub fn activity(&self, task: &NodeTask) -> String {
        match &self.step {
            Step::Collecting { .. } => "waiting for an earlier command".to_owned(),
            Step::Preparing(preparation) => preparation.activity().to_owned(),
            Step::Command | Step::CommandFailed => format!("running {}", task.options().job.command),
            Step::NotingSuccess => "coming back".to_owned(),
            Step::ComingBack(comeback) => comeback.activity().to_owned(),
        }
    }

    fn runs_a_script(&self) -> bool {
        match &self.step {
            Step::Command => true,
            Step::Preparing(preparation) => preparation.asks_the_gate(),
            Step::ComingBack(comeback) => comeback.is_verifying(),
            _ => false,
        }
    }

    /// `None` while a stage looks after the hold.
    pub fn question(&self) -> Option<Question> {
        match &self.step {
            _ if self.loss.is_some() => None,
            Step::Preparing(preparation) => preparation.question(self.found),
            Step::ComingBack(comeback) => comeback.question(),
            _ => Some(Question::Hold),
        }
    }

    pub fn see(&mut self, sight: Option<Sight>, hands: &mut Hands) -> Move {
        let now = hands.cx.now;
        let unseen_since = self.unseen_since.take().unwrap_or(now);
        match (sight, &mut self.step) {
            (Some(Sight::NoHold), _) => {
                self.unseen_since = Some(unseen_since);
                if now - unseen_since >= LONGEST_LAG {
                    self.guard(hands);
                }
            }
            (Some(Sight::NeedsARepair { is_lifted }), _) => {
                self.pods.was_lifted |= is_lifted;
                self.guard(hands);
            }
            (Some(sight), Step::Preparing(preparation)) => preparation.see(sight, hands)?,
            (Some(sight), Step::ComingBack(comeback)) => comeback.see(sight),
            _ => {}
        }
        Ok(())
    }

    fn guard(&mut self, hands: &mut Hands) {
        if hands.cx.now >= self.next_guard && hands.slot.slip_in(Stage::Guard(self.pods.clone()), hands.cx) {
            self.unseen_since = None;
        }
    }

    /// Nothing that was learnt before a sleep or an outage may start work after it.
    pub fn distrust_what_was_read(&mut self, hands: &mut Hands) {
        match &mut self.step {
            Step::Preparing(preparation) => preparation.ask_everything_again(hands),
            Step::ComingBack(comeback) => comeback.look_again(hands),
            _ => {}
        }
    }

    pub fn advance(&mut self, hands: &mut Hands) -> Move {
        if self.runs_a_script() {
            return Ok(());
        }
        if let Some(loss) = self.loss {
            return Err(Exit::Lost(loss));
        }
        match &mut self.step {
            Step::Collecting { run, since, next_look, .. } => {
                hands.mind_an_interrupt()?;
                if hands.cx.has_passed(*since, hands.cx.options().timeout) {
                    let verdict =
                        Verdict::timed_out(hands.task, "the command of an earlier run has yet to end");
                    return Err(Exit::keeping_the_hold(verdict.advising("let that command end")));
                }
                if hands.cx.now >= *next_look {
                    *next_look = hands.cx.now + SECOND;
                    let target = ScriptTarget { run: run.clone(), ..hands.task.script_target() };
                    hands.cx.actions.push(RunAction::Collect(target));
                }
                Ok(())
            }
            Step::Preparing(preparation) => preparation.advance(hands),
            Step::NotingSuccess if hands.cx.signal == Signal::Aborted => {
                Err(after_a_success(hands.task, Ending::Waiting, &Report::new("the run was interrupted")))
            }
            Step::ComingBack(comeback) => comeback.advance(&self.pods, hands),
            Step::Command | Step::CommandFailed | Step::NotingSuccess => Ok(()),
        }
    }

    pub fn collected(&mut self, command: &EarlierCommand, hands: &mut Hands) {
        let Step::Collecting { is_of_this_job, .. } = self.step else { return };
        match command {
            EarlierCommand::Running => {
                hands.tell("earlier", "waits for the command of an earlier run to end")
            }
            EarlierCommand::Ended(ScriptExit::Success) if is_of_this_job => {
                self.step = Step::noting_success(hands)
            }
            _ => self.step = Step::Preparing(Preparation::new(hands)),
        }
    }

    pub fn stage_ended(&mut self, run: NodeRun, ending: StageEnding, hands: &mut Hands) -> Move {
        if run.is_a_guard() {
            self.guard_ended(ending, hands);
            return Ok(());
        }
        match (&mut self.step, ending) {
            (_, StageEnding::Result(StageResult::Lost(loss))) => return Err(Exit::Lost(loss)),
            (Step::Preparing(_), StageEnding::Result(StageResult::Begun(pods))) => {
                self.start_the_command(pods, hands)?
            }
            (Step::Preparing(preparation), ending) => preparation.stage_ended(ending, hands)?,
            (Step::ComingBack(comeback), ending) => comeback.stage_ended(run, ending, hands)?,
            (Step::NotingSuccess, StageEnding::Result(_)) => {
                self.step = Step::ComingBack(Comeback::new(hands))
            }
            (Step::NotingSuccess, StageEnding::WorthAnotherTry) => hands.slot.retry(run, hands.cx),
            (Step::NotingSuccess, StageEnding::Short(ending, report)) => {
                return Err(after_a_success(hands.task, ending, &report));
            }
            (Step::Collecting { .. } | Step::Command | Step::CommandFailed, _) => {}
        }
        Ok(())
    }

    /// What a guard fails to repair, the next survey finds again.
    fn guard_ended(&mut self, ending: StageEnding, hands: &mut Hands) {
        self.next_guard = hands.cx.now + BETWEEN_GUARDS;
        let name = hands.task.name();
        match ending {
            StageEnding::Result(StageResult::Guarded(pods)) => {
                self.pods.was_lifted |= pods.was_lifted;
                self.pods.landed.extend(pods.landed);
            }
            StageEnding::Result(StageResult::Lost(loss)) => {
                self.loss = Some(loss);
                if self.runs_its_command() {
                    hands.cx.actions.push(RunAction::Warn(format!("{name} {}", loss.describe(hands.task))));
                }
            }
            StageEnding::Short(Ending::Failed | Ending::Refused, report) => {
                let warning = format!("cannot guard the cordon of {name}: {}; trying again", report.message);
                hands.cx.actions.push(RunAction::Warn(warning));
            }
            _ => {}
        }
    }

    fn start_the_command(&mut self, pods: PodsSeen, hands: &mut Hands) -> Move {
        hands.mind_an_interrupt()?;
        if let Some(why) = hands.cx.brake() {
            return Err(Exit::NotNow(why.to_owned()));
        }
        self.pods = pods;
        self.step = Step::Command;
        hands.cx.has_begun_a_command = true;
        let options = hands.task.options();
        if options.max_parallel == 1 && hands.told.insert("command".to_owned()) {
            // The command's output has no prefix, so this line tells whose it is.
            let text = format!("{} is held; running {}", hands.task.subject(), options.job.command);
            hands.cx.actions.push(RunAction::Mention(text));
        }
        hands.spawn(Script::Command);
        Ok(())
    }

    pub fn exited(&mut self, exit: ScriptExit, hands: &mut Hands) -> Move {
        match (&mut self.step, exit) {
            (Step::Command, ScriptExit::Success) => self.step = Step::noting_success(hands),
            (Step::Command, ScriptExit::NodeInUse) => {
                self.step = Step::collecting(hands.task.options().id.clone(), false, hands.cx.now);
            }
            (
                Step::Command,
                ScriptExit::NotNow(failure)
                | ScriptExit::CannotRun(failure)
                | ScriptExit::Failed(failure)
                | ScriptExit::Stopped(failure),
            ) => {
                self.step = Step::CommandFailed;
                if self.loss.is_none() {
                    let was_aborted = hands.cx.signal == Signal::Aborted;
                    let verdict = Verdict::of_a_script(hands.task, Script::Command, failure, was_aborted);
                    return Err(Exit::keeping_the_hold(verdict));
                }
            }
            (Step::Preparing(preparation), exit) => preparation.gate_exited(exit, hands)?,
            (Step::ComingBack(comeback), exit) => comeback.verify_exited(exit, &self.pods, hands)?,
            _ => {}
        }
        Ok(())
    }
}
