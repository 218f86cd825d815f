//! The ends of a hold: the release of a node that is done, and what is left behind on one that is not.

use super::held::{HeldNode, PodsSeen};
use super::result::{Found, Loss, StageResult};
use crate::claim::hold::{RunFailure, whole_second};
use crate::claim::job_record::JobState;
use crate::claim::rollout::RunPhase;
use crate::diagnose::Symptoms;
use crate::plan::{Draft, Note};
use crate::snapshot::{Node, View};
use crate::transition::run::fitness::{why_not_back, without_its_holds};
use crate::transition::run::job::Standing;
use crate::transition::run::task::NodeTask;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{LeavePools, Release, unwell};

/// Releases the hold, with one more change in the same patch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct OwnRelease {
    release: Release,
    /// `None` where the pool is to stay paused for now.
    pools: Option<LeavePools>,
    /// The patch that ends the hold has been written.
    has_ended: bool,
}

impl OwnRelease {
    fn new(task: &NodeTask, keeps_the_cordon: bool, leaves_the_pool: bool) -> Self {
        let caller = &task.take.terms.caller;
        let release = Release::new(task.subject().clone(), caller.clone(), Vec::new());
        let mut release = release.by_its_run().keeping_the_bit(keeps_the_cordon);
        let mut pools = None;
        release.hand_over_the_pools(&mut pools);
        OwnRelease { release, pools: pools.filter(|_| leaves_the_pool), has_ended: false }
    }

    fn release(&mut self, also: &Draft, cx: &mut Context) -> Flow<String> {
        let subject = self.release.subject().clone();
        let released = self.release.decide(cx).map_err(|stop| {
            stop.map_plan(|plan| {
                for write in plan.writes.iter_mut().filter(|write| write.object == subject) {
                    write.add(also);
                    self.has_ended = true;
                }
            })
        })?;
        Ok(released.message + &self.leave_the_pool(cx)?)
    }

    /// What is left once the hold has ended: the look after the uncordon, and the pool.
    fn follow_up(&mut self, task: &NodeTask, node: Option<&Node>, cx: &mut Context) -> Flow<String> {
        let is_ours_to_look_at =
            node.is_some_and(|node| node.meta.uid == task.uid && task.hold_on(node).is_none());
        if self.has_ended && is_ours_to_look_at {
            return self.release(&Draft::default(), cx);
        }
        Ok("released".to_owned() + &self.leave_the_pool(cx)?)
    }

    fn leave_the_pool(&mut self, cx: &mut Context) -> Flow<String> {
        match &mut self.pools {
            Some(pools) => Ok(pools.decide(cx).map_err(|stop| stop.into_repair())?.message),
            None => Ok(String::new()),
        }
    }
}

impl<'a> HeldNode<'a, '_> {
    /// `None` if the node may be released.
    fn objection_to_the_return(&self, cx: &mut Context<'a, '_>) -> Flow<Option<StageResult>> {
        let run = &self.task.run;
        let before = self.task.record_on(self.node).and_then(|record| record.before);
        let symptoms =
            Symptoms::of(&without_its_holds(self.node), cx.view).ignoring_run_effects(self.hold.since);
        if let Some(why) =
            why_not_back(self.node, before.as_ref(), run.options.reboots, &run.forbidden, cx.view)
        {
            return Ok(Some(StageResult::NotBack(why)));
        }
        Ok(unwell::objection(self.node, symptoms, &self.task.take.terms.caller, cx)?.map(StageResult::Unwell))
    }

    /// `--verify` may load the node, so nobody else may be at work on it.
    pub fn check_before_verify(&self, cx: &mut Context<'a, '_>) -> Flow<StageResult> {
        if let Some(obstacle) = self.task.obstacle(self.node, cx.view) {
            return Ok(StageResult::Unavailable(obstacle));
        }
        Ok(self.objection_to_the_return(cx)?.unwrap_or(StageResult::Back))
    }

    fn record_as_done(&self, view: &View) -> Flow<Draft> {
        let mut record = self.record(JobState::Done, view);
        record.before = None;
        let mut label = Draft::default();
        if let Some((key, value)) = &self.task.options().job.done_label {
            record.label = Some(value.clone());
            label = label.label(&self.node.meta, key, Some(value));
        }
        Ok(self.store_record(record, "record it as done")?.and(label).because("the command succeeded"))
    }

    /// An earlier run's command has touched the node under this hold.
    fn has_work_of_others(&self) -> bool {
        self.hold.succeeded.is_some()
            || self.hold.failure.is_some()
            || self.task.unfinished_command(self.node).is_some()
    }

    /// For a command of this run that has ended without success, or was never started.
    fn record_as_failed(&self, view: &View) -> Draft {
        if self.task.standing(self.node) != (Standing::Begun { run: self.task.options().id.clone() }) {
            return Draft::default();
        }
        self.store_record(self.record(JobState::Failed, view), "record that it is not done")
            .unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct Finish {
    release: OwnRelease,
    pods: PodsSeen,
}

impl Finish {
    pub fn new(task: &NodeTask, pods: PodsSeen, leaves_the_pool: bool) -> Self {
        Finish { release: OwnRelease::new(task, false, leaves_the_pool), pods }
    }

    pub(super) fn decide<'a>(
        &mut self,
        task: &NodeTask,
        node: Option<&'a Node>,
        held: Option<HeldNode<'a, '_>>,
        cx: &mut Context<'a, '_>,
    ) -> Flow<StageResult> {
        let message = match held {
            Some(held) => {
                if !held.node.bit.on || self.pods.was_lifted {
                    held.guard(&mut self.pods, cx)?;
                }
                if let Some(objection) = held.objection_to_the_return(cx)? {
                    return Ok(objection);
                }
                self.release.release(&held.record_as_done(cx.view)?, cx)?
            }
            // The answer to the release may have been lost.
            None if self.release.has_ended || node.is_some_and(|node| was_finished_by(task, node)) => {
                self.release.follow_up(task, node, cx)?
            }
            None => return Ok(StageResult::Lost(Loss::of(task, node))),
        };
        Ok(StageResult::Released { message, pods: self.pods.clone() })
    }
}

fn was_finished_by(task: &NodeTask, node: &Node) -> bool {
    task.record_on(node)
        .is_some_and(|record| record.state == JobState::Done && record.run == task.options().id)
}

/// What became of the command in this run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) enum CommandOutcome {
    NotStarted,
    Failed,
    Succeeded,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct Leave {
    release: OwnRelease,
    found: Found,
    /// Take back the hold, if this run has made it. Otherwise it is left to the next run.
    gives_back: bool,
    /// If the hold is gone then, someone else has ended it.
    had_the_hold: bool,
    command: CommandOutcome,
    pub failure: Option<String>,
    is_written: bool,
}

impl Leave {
    pub fn giving_back(task: &NodeTask, found: Found) -> Self {
        Leave { gives_back: true, ..Leave::keeping_the_hold(task, found, CommandOutcome::NotStarted, None) }
    }

    /// For a take that may have written only to the pool, or nothing.
    pub fn whatever_was_taken(task: &NodeTask, found: Found) -> Self {
        Leave { had_the_hold: false, ..Leave::giving_back(task, found) }
    }

    pub fn keeping_the_hold(
        task: &NodeTask,
        found: Found,
        command: CommandOutcome,
        failure: Option<String>,
    ) -> Self {
        let release = OwnRelease::new(task, found.was_cordoned, true);
        Leave { release, found, gives_back: false, had_the_hold: true, command, failure, is_written: false }
    }

    /// It only spares the next run a wait.
    pub fn is_a_courtesy(&self) -> bool {
        !self.gives_back && self.failure.is_none() && self.command == CommandOutcome::NotStarted
    }

    pub(super) fn decide<'a>(
        &mut self,
        task: &NodeTask,
        node: Option<&'a Node>,
        held: Option<HeldNode<'a, '_>>,
        cx: &mut Context<'a, '_>,
    ) -> Flow<StageResult> {
        self.had_the_hold |= held.is_some();
        let hold = node.filter(|node| node.meta.uid == task.uid).and_then(|node| task.hold_on(node));
        let keeps_hold = hold.is_some_and(|hold| hold.run.is_none() || self.is_written);
        match held {
            Some(held) if self.gives_back && !self.found.had_a_hold && !held.has_work_of_others() => {
                self.release
                    .release(&held.record_as_failed(cx.view).because("the command was not run"), cx)?;
            }
            Some(held) => self.leave_to_the_next_run(&held, cx)?,
            // The answer to the write may have been lost.
            None if self.is_written || (keeps_hold && !self.gives_back) => {}
            None => {
                self.release.follow_up(task, node, cx)?;
                if self.had_the_hold && !self.release.has_ended {
                    return Ok(StageResult::Lost(Loss::of(task, node)));
                }
            }
        }
        Ok(StageResult::Left { keeps_hold })
    }

    /// A failed node must not take pods, so its cordon is put back first.
    fn leave_to_the_next_run(&mut self, held: &HeldNode, cx: &mut Context) -> Flow<()> {
        held.task.take.keep(cx)?;
        let now = whole_second(cx.view.now());
        let mut hold = held.hold.clone();
        let mut record = held.record_as_failed(cx.view);
        match self.command {
            CommandOutcome::Succeeded if hold.succeeded.is_none() => {
                hold.succeeded = Some(now);
                hold.failure = None;
                // The hold must be left even where the record cannot be written.
                let success = held.record(JobState::Succeeded, cx.view);
                record = held.store_record(success, "record the success").unwrap_or_default();
            }
            CommandOutcome::NotStarted if !self.found.had_a_baseline => hold.before = None,
            _ => {}
        }
        if let Some(message) = self.failure.clone() {
            hold.failure = Some(RunFailure { time: now, message });
        }
        hold.phase = Some(match (&hold.failure, hold.succeeded) {
            (Some(_), _) => RunPhase::Failed,
            (None, Some(_)) => RunPhase::Verifying,
            (None, None) => RunPhase::Waiting,
        });
        hold.run = None;
        self.is_written = true;
        let (what, why) = match &self.failure {
            Some(failure) => ("note the failure in", failure.as_str()),
            None => ("note the stop in", "the next run need not wait for it"),
        };
        let note = Note { reason: self.failure.clone(), ..Note::default() };
        apply(held.store_hold(hold, what, cx.view).and(record).because(why).noting(&note))
    }
}
