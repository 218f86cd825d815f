//! From the command's success to the release: the node must be back, and pass `--verify`.

use jiff::SignedDuration;

use super::CLEANUP_TIMEOUT;
use super::context::Signal;
use super::hands::{Exit, Hands, Move, after_a_success};
use super::settle::Settle;
use super::slot::StageEnding;
use super::verdict::Verdict;
use crate::transition::run::eligibility::Unavailable;
use crate::transition::run::fitness::NotBack;
use crate::transition::run::lease::Elapsed;
use crate::transition::run::node_result::NodeResult;
use crate::transition::run::script::{Script, ScriptExit};
use crate::transition::run::stage::{Finish, NodeRun, PodsSeen, Stage, StageResult};
use crate::transition::run::survey::{Question, Sight};
use crate::transition::{Ending, Report};
use crate::words::span;

/// If the watch has shown nothing of the success by then, the node is read instead.
const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(3);
/// A kubelet renews its Lease every 10 s.
const TIME_TO_RENEW: SignedDuration = SignedDuration::from_secs(15);
/// No shorter wait is told of, if any node goes through it.
const ORDINARY_WAIT: SignedDuration = SignedDuration::from_mins(5);
const UNUSUAL_WAIT: SignedDuration = SignedDuration::from_secs(4);
/// The pauses between two tries grow no further after so many.
const MOST_DOUBLINGS: u32 = 4;

pub(super) struct Comeback {
    since: Elapsed,
    at: At,
    settle: Settle,
    watched: Watched,
    /// What a fresh read or `--verify` has last said against the release, and how often.
    objection: Option<(NotBack, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum At {
    Watching { not_before: Elapsed },
    Checking,
    Verifying,
    Releasing { since: Elapsed, keeps_the_pause: bool },
}

enum Watched {
    NothingSince(Elapsed),
    NotBack(NotBack),
    Fit,
}

impl Comeback {
    pub fn new(hands: &Hands) -> Self {
        let now = hands.cx.now;
        Comeback {
            since: now,
            at: At::Watching { not_before: now },
            settle: Settle::new(hands.cx),
            watched: Watched::NothingSince(now),
            objection: None,
        }
    }

    pub fn is_verifying(&self) -> bool {
        self.at == At::Verifying
    }

    pub fn activity(&self) -> &'static str {
        match self.at {
            At::Watching { .. } | At::Checking => "coming back",
            At::Verifying => "verifying",
            At::Releasing { .. } => "being released",
        }
    }

    pub fn question(&self) -> Option<Question> {
        match self.at {
            At::Watching { .. } => Some(Question::Return),
            At::Checking | At::Verifying => Some(Question::Hold),
            At::Releasing { .. } => None,
        }
    }

    pub fn see(&mut self, sight: Sight) {
        match sight {
            Sight::NotBack(why) => self.watched = Watched::NotBack(why),
            Sight::Fit { shows_a_new_boot } => {
                self.watched = Watched::Fit;
                if shows_a_new_boot {
                    self.settle.note_a_new_boot();
                }
            }
            _ => {}
        }
    }

    pub fn look_again(&mut self, hands: &mut Hands) {
        self.watched = Watched::NothingSince(hands.cx.now);
        self.objection = None;
        if self.at == At::Checking {
            hands.slot.cancel(hands.cx);
            self.at = At::Watching { not_before: hands.cx.now };
        }
    }

    pub fn advance(&mut self, pods: &PodsSeen, hands: &mut Hands) -> Move {
        let is_aborted = hands.cx.signal == Signal::Aborted;
        match self.at {
            At::Releasing { since, .. } if is_aborted && hands.cx.now - since >= CLEANUP_TIMEOUT => {
                hands.slot.stop(hands.cx);
            }
            At::Watching { .. } | At::Checking if is_aborted => {
                let report = Report::new("the wait for its return was interrupted");
                return Err(after_a_success(hands.task, Ending::Waiting, &report));
            }
            At::Watching { not_before } => self.watch(not_before, pods, hands)?,
            _ => {}
        }
        Ok(())
    }

    fn watch(&mut self, not_before: Elapsed, pods: &PodsSeen, hands: &mut Hands) -> Move {
        let now = hands.cx.now;
        if hands.cx.outage.is_some() {
            return hands.mind_the_timeout(self.since, "");
        }
        self.mind_the_limits(hands)?;
        let may_be_back = match self.watched {
            Watched::NothingSince(since) => now - since >= LONGEST_LAG,
            Watched::NotBack(_) => false,
            Watched::Fit => true,
        };
        if !self.settle.is_over(now) {
            if hands.slot.is_idle() && self.settle.begins_a_read(now) {
                hands.queue(Stage::ReadLease);
            }
        } else if may_be_back && now >= not_before && hands.slot.is_idle() {
            if hands.task.options().has_a_verify {
                self.at = At::Checking;
                hands.queue(Stage::CheckReturn);
            } else {
                self.release(pods, hands);
            }
        }
        Ok(())
    }

    fn mind_the_limits(&mut self, hands: &mut Hands) -> Move {
        let (now, options) = (hands.cx.now, hands.task.options());
        let objection = self.objection.as_ref().map(|(why, _)| why.clone());
        let mut may_fail = true;
        let not_back = match (&self.watched, objection) {
            (Watched::NotBack(why), _) => why.clone(),
            (Watched::NothingSince(since), None) if now - *since < LONGEST_LAG => return Ok(()),
            (_, objection) if !self.settle.is_over(now) => {
                // The kubelet has had no chance to be heard from before then.
                may_fail = now - self.settle.ends() >= TIME_TO_RENEW;
                let why =
                    format!("its kubelet has not been heard from {} after the command", span(options.settle));
                objection.unwrap_or(NotBack { why, is_ordinary: !may_fail })
            }
            (_, Some(objection)) => objection,
            (_, None) => return Ok(()),
        };
        let why = &not_back.why;
        if may_fail && hands.cx.has_passed(self.since, options.ready_timeout) {
            let limit = span(options.ready_timeout.unwrap_or_default());
            let verdict =
                Verdict::needs_a_repair(hands.task, format!("the node was not back within {limit}: {why}"));
            return Err(Exit::keeping_the_hold(verdict));
        }
        let (name, command) = (hands.task.name(), &options.job.command);
        hands.mind_the_timeout(self.since, &format!("{command} succeeded, but {name} is not back: {why}"))?;
        if now - self.since >= if not_back.is_ordinary { ORDINARY_WAIT } else { UNUSUAL_WAIT } {
            hands.tell(why, &format!("is not back: {why}"));
        }
        Ok(())
    }

    /// A pool that was unpaused between two of its nodes could begin to roll out.
    fn release(&mut self, pods: &PodsSeen, hands: &mut Hands) {
        let keeps_the_pause =
            hands.task.pool.as_ref().is_some_and(|pool| hands.cx.pools_ahead.contains(pool));
        self.at = At::Releasing { since: hands.cx.now, keeps_the_pause };
        hands.queue(Stage::Finish(Box::new(Finish::new(hands.task, pods.clone(), !keeps_the_pause))));
    }

    fn try_later(&mut self, why: NotBack, hands: &Hands) {
        let times = self.objection.as_ref().map_or(1, |(_, times)| times + 1);
        self.objection = Some((why, times));
        self.at = At::Watching { not_before: hands.cx.after_a_backoff(times.min(MOST_DOUBLINGS)) };
    }

    pub fn stage_ended(&mut self, run: NodeRun, ending: StageEnding, hands: &mut Hands) -> Move {
        let task = hands.task;
        let result = match (ending, self.at) {
            (StageEnding::Result(result), _) => result,
            // A Lease that cannot be read is read again, and has not passed meanwhile.
            (StageEnding::WorthAnotherTry, At::Watching { .. }) => return Ok(()),
            (StageEnding::Short(_, report), At::Watching { .. }) => {
                self.objection = Some((NotBack::unusual(report.message), 0));
                return Ok(());
            }
            (StageEnding::WorthAnotherTry, _) => {
                hands.slot.retry(run, hands.cx);
                return Ok(());
            }
            (StageEnding::Short(ending, report), _) => return Err(after_a_success(task, ending, &report)),
        };
        match result {
            StageResult::Lease(lease) => {
                self.objection = None;
                self.settle.note_a_read(lease);
            }
            StageResult::Back => {
                self.at = At::Verifying;
                hands.spawn(Script::Verify);
            }
            StageResult::NotBack(why) => self.try_later(why, hands),
            StageResult::Unavailable(Unavailable::Temporary(why)) => {
                self.try_later(NotBack::unusual(format!("--verify must wait, since {why}")), hands);
            }
            StageResult::Unavailable(Unavailable::Permanent(why)) => {
                let what =
                    format!("{} succeeded, but --verify was not run: {why}", task.options().job.command);
                return Err(Exit::keeping_the_hold(Verdict::on(task, NodeResult::LeftOut, what)));
            }
            StageResult::Unwell(why) => {
                let what = format!("the command succeeded, but the node is unwell: {why}");
                return Err(Exit::keeping_the_hold(Verdict::needs_a_repair(task, what)));
            }
            StageResult::Released { message, pods } => {
                let keeps_the_pause = matches!(self.at, At::Releasing { keeps_the_pause: true, .. });
                return Err(Exit::Released { message, pods, keeps_the_pause });
            }
            _ => self.at = At::Watching { not_before: hands.cx.after_a_backoff(1) },
        }
        Ok(())
    }

    pub fn verify_exited(&mut self, exit: ScriptExit, pods: &PodsSeen, hands: &mut Hands) -> Move {
        match exit {
            ScriptExit::Success => self.release(pods, hands),
            ScriptExit::NotNow(_) | ScriptExit::NodeInUse => {
                self.try_later(NotBack::unusual("--verify says \"not yet\""), hands);
            }
            ScriptExit::CannotRun(failure) | ScriptExit::Failed(failure) | ScriptExit::Stopped(failure) => {
                let was_aborted = hands.cx.signal == Signal::Aborted;
                return Err(Exit::keeping_the_hold(Verdict::of_a_script(
                    hands.task,
                    Script::Verify,
                    failure,
                    was_aborted,
                )));
            }
        }
        Ok(())
    }
}
