//! What the steps of a held node have in common: what they work with, and how they end the work.

use std::collections::BTreeSet;

use super::context::{RunContext, Signal};
use super::slot::Slot;
use super::verdict::Verdict;
use crate::transition::run::lease::Elapsed;
use crate::transition::run::node_result::NodeResult;
use crate::transition::run::protocol::RunAction;
use crate::transition::run::script::Script;
use crate::transition::run::stage::{Loss, PodsSeen, Stage};
use crate::transition::run::task::NodeTask;
use crate::transition::{Ending, Report};

/// What a held node's steps work with.
pub(super) struct Hands<'h> {
    pub task: &'h NodeTask,
    pub slot: &'h mut Slot,
    /// The waits that the user has been told of.
    pub told: &'h mut BTreeSet<String>,
    pub cx: &'h mut RunContext,
}

/// A step's wish to end the run's work on the node. `Ok` is to go on.
pub(super) type Move<T = ()> = Result<T, Exit>;

pub(super) enum Exit {
    /// Take back the hold, and try the node again later. With why.
    NotNow(String),
    GiveBack(Box<Verdict>),
    KeepTheHold(Box<Verdict>),
    Lost(Loss),
    Released {
        message: String,
        pods: PodsSeen,
        keeps_the_pause: bool,
    },
}

impl Exit {
    pub fn keeping_the_hold(verdict: Verdict) -> Self {
        Exit::KeepTheHold(Box::new(verdict))
    }
}

impl Hands<'_> {
    /// Each `topic` is told of once. `what` follows the node's name.
    pub fn tell(&mut self, topic: &str, what: &str) {
        if self.told.insert(topic.to_owned()) {
            self.cx.actions.push(RunAction::TellOfAWait(format!("{} {what}", self.task.name())));
        }
    }

    pub fn spawn(&mut self, script: Script) {
        self.cx.actions.push(RunAction::Spawn(script, self.task.script_target()));
    }

    pub fn queue(&mut self, stage: Stage) {
        self.slot.queue(stage, self.cx);
    }

    /// For a wait that began at `since`.
    pub fn mind_the_timeout(&self, since: Elapsed, why: &str) -> Move {
        if !self.cx.has_passed(since, self.cx.options().timeout) {
            return Ok(());
        }
        Err(Exit::keeping_the_hold(Verdict::timed_out(self.task, self.cx.outage.as_deref().unwrap_or(why))))
    }

    pub fn mind_an_interrupt(&self) -> Move {
        if self.cx.signal == Signal::None {
            return Ok(());
        }
        let what = format!("interrupted: {} was not run", self.task.options().job.command);
        Err(Exit::keeping_the_hold(Verdict::on(self.task, NodeResult::Unfinished, what)))
    }
}

/// For a node on which the run stops short although its command has succeeded.
pub(super) fn after_a_success(task: &NodeTask, ending: Ending, report: &Report) -> Exit {
    let result = if ending == Ending::Waiting { NodeResult::Unfinished } else { NodeResult::Failed };
    let what = format!("{} succeeded, but {}", task.options().job.command, report.message);
    Exit::keeping_the_hold(Verdict::on(task, result, what))
}
