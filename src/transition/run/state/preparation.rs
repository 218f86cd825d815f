//! From the hold to the command: the wait for pods, and the drain. The brakes are asked again before each step.

use jiff::SignedDuration;

use super::context::{SECOND, Signal};
use super::hands::{Exit, Hands, Move};
use super::slot::StageEnding;
use super::verdict::Verdict;
use crate::transition::run::eligibility::Unavailable;
use crate::transition::run::lease::Elapsed;
use crate::transition::run::node_result::NodeResult;
use crate::transition::run::protocol::RunAction;
use crate::transition::run::schedule::BudgetDecision;
use crate::transition::run::script::{Script, ScriptExit};
use crate::transition::run::stage::{Begin, Empty, Found, Stage, StageResult};
use crate::transition::run::survey::{Question, Sight};
use crate::words::span;

/// A run that overshot a budget together with this one gives way within seconds, unless it has crashed.
const LONGEST_TIE: SignedDuration = SignedDuration::from_secs(15);
/// A device plugin registers within seconds of its kubelet's start.
const TIME_TO_FIND_DEVICES: SignedDuration = SignedDuration::from_secs(30);
const MOST_DRAINS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Work {
    AwaitPods,
    Drain,
    Command,
}

pub(super) struct Preparation {
    at: At,
    /// When it came to this step.
    since: Elapsed,
    /// False once `--wait-for-pods-timeout` is over.
    spares_pods: bool,
    /// How many drains have ended.
    drains: u32,
    /// Since when it has offered none of some device.
    unsteady_since: Option<Elapsed>,
}

enum At {
    /// The gate comes first, since it may take long.
    Checkpoint {
        before: Work,
        check: Check,
        refusals: u32,
    },
    /// With what it waits for, once that has been seen.
    AwaitingPods(Option<String>),
    Doing(Work),
}

#[derive(Clone, Copy)]
enum Check {
    Due(Elapsed),
    Gate { is_stale: bool },
    Budgets { since: Elapsed, is_tied: bool },
}

impl Preparation {
    pub fn new(hands: &Hands) -> Self {
        let first =
            if hands.task.options().pod_wait.is_some() { Work::AwaitPods } else { after_the_pods(hands) };
        let now = hands.cx.now;
        let at = At::Checkpoint { before: first, check: Check::Due(now), refusals: 0 };
        Preparation { at, since: now, spares_pods: true, drains: 0, unsteady_since: None }
    }

    pub fn only_awaits_pods(&self) -> bool {
        matches!(self.at, At::AwaitingPods(Some(_)))
    }

    pub fn is_held_up(&self) -> bool {
        matches!(self.at, At::AwaitingPods(Some(_)) | At::Checkpoint { refusals: 1.., .. })
    }

    pub fn asks_the_gate(&self) -> bool {
        matches!(self.at, At::Checkpoint { check: Check::Gate { .. }, .. })
    }

    pub fn activity(&self) -> &'static str {
        match self.at {
            At::Checkpoint { refusals: 1.., .. } => "waiting for the gate",
            At::Checkpoint { check: Check::Gate { .. }, .. } => "asking the gate",
            At::AwaitingPods(_) => "waiting for its pods",
            At::Doing(Work::Drain) => "draining",
            At::Checkpoint { .. } | At::Doing(_) => "being held",
        }
    }

    pub fn question(&self, found: Found) -> Option<Question> {
        match self.at {
            At::Checkpoint { check: Check::Budgets { .. }, .. } => Some(Question::Budgets(found)),
            At::Checkpoint { .. } => Some(Question::Hold),
            At::AwaitingPods(_) => Some(Question::Pods),
            At::Doing(_) => None,
        }
    }

    fn go_to_the_checkpoint(&mut self, before: Work, pause: SignedDuration, hands: &Hands) {
        self.since = hands.cx.now;
        self.at = At::Checkpoint { before, check: Check::Due(hands.cx.now + pause), refusals: 0 };
    }

    pub fn ask_everything_again(&mut self, hands: &mut Hands) {
        match &mut self.at {
            At::Checkpoint { check: Check::Gate { is_stale }, .. } => *is_stale = true,
            At::Checkpoint { check, .. } => *check = Check::Due(hands.cx.now),
            At::AwaitingPods(_) => {}
            At::Doing(work) => {
                let work = *work;
                hands.slot.cancel(hands.cx);
                self.go_to_the_checkpoint(work, SignedDuration::ZERO, hands);
            }
        }
    }

    pub fn advance(&mut self, hands: &mut Hands) -> Move {
        self.mind_the_brakes(hands)?;
        let now = hands.cx.now;
        match &mut self.at {
            At::Checkpoint { before, check, refusals } => {
                let (before, has_been_refused) = (*before, *refusals > 0);
                if has_been_refused || hands.cx.outage.is_some() {
                    hands.mind_the_timeout(self.since, "the gate says \"not now\"")?;
                }
                match *check {
                    Check::Due(time) if time > now || hands.cx.outage.is_some() => {}
                    Check::Due(_) if hands.task.options().has_a_gate && before != Work::AwaitPods => {
                        *check = Check::Gate { is_stale: false };
                        hands.spawn(Script::Gate);
                    }
                    Check::Due(_) => self.pass_the_gate(hands),
                    Check::Budgets { since, is_tied: true } if now - since >= LONGEST_TIE => {
                        return Err(overshoot(hands));
                    }
                    Check::Budgets { since, .. } if now - since >= LONGEST_TIE => {
                        *check = Check::Due(now);
                        hands.mind_the_timeout(self.since, "the budgets cannot be read")?;
                    }
                    Check::Budgets { .. } | Check::Gate { .. } => {}
                }
            }
            At::AwaitingPods(awaited) => {
                let awaited = awaited.clone().unwrap_or_else(|| "its pods".to_owned());
                self.await_pods(&awaited, hands)?;
            }
            At::Doing(_) => {}
        }
        Ok(())
    }

    fn mind_the_brakes(&self, hands: &mut Hands) -> Move {
        if hands.cx.signal != Signal::None && matches!(self.at, At::Doing(Work::Drain)) {
            // The drain's own report names the pods that are left.
            hands.slot.stop(hands.cx);
            if hands.slot.is_stopping() {
                return Ok(());
            }
        }
        hands.mind_an_interrupt()?;
        // Once pods have been evicted, the work is under way, and only a shut gate lets the window close on it.
        let is_under_way = !self.is_held_up() && (self.drains > 0 || matches!(self.at, At::Doing(_)));
        let brake = if is_under_way { hands.cx.brake() } else { hands.cx.why_not_begin() };
        brake.map_or(Ok(()), |why| Err(Exit::NotNow(why.to_owned())))
    }

    fn await_pods(&mut self, awaited: &str, hands: &mut Hands) -> Move {
        let limit = hands.task.options().pod_wait.as_ref().and_then(|wait| wait.timeout());
        if hands.cx.has_passed(self.since, limit) {
            let (name, limit) = (hands.task.name(), span(limit.unwrap_or_default()));
            let warning = format!("on {name}, {awaited} did not end within {limit}, so the wait is over");
            hands.cx.actions.push(RunAction::Warn(warning));
            self.spares_pods = false;
            self.go_to_the_checkpoint(after_the_pods(hands), SignedDuration::ZERO, hands);
            return Ok(());
        }
        if self.only_awaits_pods() {
            hands.tell("pods", &format!("waits for {awaited}"));
        }
        hands.mind_the_timeout(self.since, &format!("it waits for {awaited}"))
    }

    fn pass_the_gate(&mut self, hands: &mut Hands) {
        let At::Checkpoint { before, check, refusals } = &mut self.at else { return };
        if hands.task.options().budgets.is_empty() {
            let work = *before;
            self.start(work, hands);
        } else {
            *refusals = 0;
            *check = Check::Budgets { since: hands.cx.now, is_tied: false };
        }
    }

    fn start(&mut self, work: Work, hands: &mut Hands) {
        self.since = hands.cx.now;
        self.at = if work == Work::AwaitPods { At::AwaitingPods(None) } else { At::Doing(work) };
        match work {
            Work::AwaitPods => {}
            Work::Drain => hands.queue(Stage::Drain(Box::new(Empty::new(hands.task, self.spares_pods)))),
            Work::Command => {
                let accepts_missing_devices =
                    self.unsteady_since.is_some_and(|since| hands.cx.now - since >= TIME_TO_FIND_DEVICES);
                hands.queue(Stage::Begin(Begin::Checking {
                    spares_pods: self.spares_pods,
                    accepts_missing_devices,
                }));
            }
        }
    }

    pub fn see(&mut self, sight: Sight, hands: &mut Hands) -> Move {
        match (&mut self.at, sight) {
            (At::AwaitingPods(_), Sight::Pods(None)) => {
                self.go_to_the_checkpoint(after_the_pods(hands), SignedDuration::ZERO, hands);
            }
            (At::AwaitingPods(awaited), Sight::Pods(seen)) => *awaited = seen,
            (
                At::Checkpoint { before, check: Check::Budgets { is_tied, .. }, .. },
                Sight::Budgets(decision),
            ) => match decision {
                BudgetDecision::Enough => {
                    let work = *before;
                    self.start(work, hands);
                }
                BudgetDecision::NotYet => *is_tied = true,
                BudgetDecision::GiveWay => return Err(overshoot(hands)),
            },
            _ => {}
        }
        Ok(())
    }

    pub fn gate_exited(&mut self, exit: ScriptExit, hands: &mut Hands) -> Move {
        let At::Checkpoint { check, refusals, .. } = &mut self.at else { return Ok(()) };
        let is_stale = matches!(check, Check::Gate { is_stale: true });
        *check = Check::Due(hands.cx.now);
        match exit {
            _ if is_stale || hands.cx.brake().is_some() => {}
            ScriptExit::Success => {
                self.mind_the_brakes(hands)?;
                self.pass_the_gate(hands);
            }
            ScriptExit::NotNow(_) | ScriptExit::NodeInUse => {
                *refusals += 1;
                *check = Check::Due(hands.cx.after_a_backoff(*refusals));
                hands.tell("gate", "is held, and waits for the gate, which says \"not now\"");
            }
            ScriptExit::CannotRun(failure) | ScriptExit::Failed(failure) | ScriptExit::Stopped(failure) => {
                return Err(Exit::GiveBack(Box::new(Verdict::of_a_script(
                    hands.task,
                    Script::Gate,
                    failure,
                    false,
                ))));
            }
        }
        Ok(())
    }

    pub fn stage_ended(&mut self, ending: StageEnding, hands: &mut Hands) -> Move {
        let At::Doing(work) = self.at else { return Ok(()) };
        let result = match ending {
            StageEnding::Result(result) => result,
            StageEnding::WorthAnotherTry => {
                self.go_to_the_checkpoint(work, SECOND, hands);
                return Ok(());
            }
            StageEnding::Short(ending, report) => {
                return Err(Exit::keeping_the_hold(Verdict::of_a_stage(ending, *report)));
            }
        };
        match result {
            StageResult::Drained => {
                self.drains += 1;
                self.go_to_the_checkpoint(Work::Command, SignedDuration::ZERO, hands);
            }
            StageResult::PodsLeft => self.go_to_the_checkpoint(Work::AwaitPods, SECOND, hands),
            StageResult::NoLongerEmpty if self.drains >= MOST_DRAINS => {
                let what = "new pods keep coming after each drain".to_owned();
                return Err(Exit::keeping_the_hold(Verdict::on(hands.task, NodeResult::Failed, what)));
            }
            StageResult::NoLongerEmpty => self.go_to_the_checkpoint(Work::Drain, SignedDuration::ZERO, hands),
            StageResult::DevicesUnsteady => {
                self.unsteady_since.get_or_insert(hands.cx.now);
                self.go_to_the_checkpoint(Work::Command, SECOND * 2, hands);
            }
            StageResult::Unavailable(Unavailable::Temporary(why)) => {
                return Err(Exit::NotNow(format!("{}: {why}", hands.task.name())));
            }
            StageResult::Unavailable(Unavailable::Permanent(why)) => {
                return Err(Exit::GiveBack(Box::new(Verdict::left_out(hands.task, &why))));
            }
            _ => self.go_to_the_checkpoint(work, SECOND, hands),
        }
        Ok(())
    }
}

fn after_the_pods(hands: &Hands) -> Work {
    if hands.task.options().drain.is_some() { Work::Drain } else { Work::Command }
}

fn overshoot(hands: &Hands) -> Exit {
    Exit::NotNow(format!("{} would overshoot a budget", hands.task.name()))
}
