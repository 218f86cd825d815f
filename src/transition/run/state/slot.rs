//! A node has at most one stage in the engine, and one that is due next.

use std::sync::Arc;

use super::context::{RunContext, SECOND, Signal};
use crate::snapshot::{GapCause, Kind};
use crate::transition::run::lease::Elapsed;
use crate::transition::run::protocol::{RunAction, StageEnd};
use crate::transition::run::stage::{NodeRun, Reuse, Stage, StageResult};
use crate::transition::run::task::NodeTask;
use crate::transition::{Ending, Report};

/// A server that has just restarted may deny or fail anything for a moment.
const DOUBTFUL_TRIES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum InTheEngine {
    AtWork,
    /// It has been told to stop, and its result still counts.
    Stopping,
    /// It has been told to stop, and the node has moved on.
    Cancelled,
}

pub(super) struct Slot {
    task: Arc<NodeTask>,
    due: Option<(Elapsed, Box<NodeRun>)>,
    submitted: Option<InTheEngine>,
    /// Since when stages have failed in a row, and how many of them not for an outage.
    failing: Option<(Elapsed, u32)>,
}

pub(super) enum StageEnding {
    Result(StageResult),
    /// It has failed for a reason that may pass.
    WorthAnotherTry,
    /// It has failed, timed out, or been stopped.
    Short(Ending, Box<Report>),
}

impl Slot {
    pub fn new(task: &Arc<NodeTask>) -> Self {
        Slot { task: Arc::clone(task), due: None, submitted: None, failing: None }
    }

    pub fn is_idle(&self) -> bool {
        self.due.is_none() && self.submitted.is_none()
    }

    pub fn is_stopping(&self) -> bool {
        self.submitted == Some(InTheEngine::Stopping)
    }

    /// It is submitted once the stage before it is over.
    pub fn queue(&mut self, stage: Stage, cx: &RunContext) {
        self.due = Some((cx.now, Box::new(NodeRun::new(&self.task, stage))));
    }

    pub fn retry(&mut self, run: NodeRun, cx: &RunContext) {
        self.due = Some((cx.now + SECOND, Box::new(run)));
    }

    /// Submits the stage ahead of one that is not yet due. False if the engine has one already.
    pub fn slip_in(&mut self, stage: Stage, cx: &mut RunContext) -> bool {
        let is_free = self.submitted.is_none();
        if is_free {
            self.submit(Box::new(NodeRun::new(&self.task, stage)), cx);
        }
        is_free
    }

    pub fn submit_what_is_due(&mut self, cx: &mut RunContext) {
        let is_due =
            |(time, _): &mut (Elapsed, Box<NodeRun>)| *time <= cx.now || cx.signal == Signal::Aborted;
        if self.submitted.is_none()
            && let Some((_, run)) = self.due.take_if(is_due)
        {
            self.submit(run, cx);
        }
    }

    fn submit(&mut self, mut run: Box<NodeRun>, cx: &mut RunContext) {
        run.progress = cx.progress.clone();
        self.submitted = Some(InTheEngine::AtWork);
        cx.actions.push(RunAction::Submit(run));
    }

    /// Ends the stage early. It still tells how far it has got.
    pub fn stop(&mut self, cx: &mut RunContext) {
        self.submit_what_is_due(cx);
        if self.submitted == Some(InTheEngine::AtWork) {
            self.submitted = Some(InTheEngine::Stopping);
            cx.actions.push(RunAction::Stop(self.task.name().to_owned()));
        }
    }

    pub fn cancel(&mut self, cx: &mut RunContext) {
        self.due = None;
        self.stop(cx);
        if self.submitted.is_some() {
            self.submitted = Some(InTheEngine::Cancelled);
        }
    }

    /// `None` if nobody waits for this ending.
    pub fn ended(&mut self, end: &StageEnd, cx: &mut RunContext) -> Option<StageEnding> {
        let submitted = self.submitted.take().filter(|submitted| *submitted != InTheEngine::Cancelled)?;
        let (ending, report) = (end.outcome.ending, &end.outcome.report);
        match end.run.result.clone().filter(|_| ending == Ending::Done) {
            Some(StageResult::NeedsFreshEvidence) => {
                self.due = Some((cx.now, Box::new(end.run.clone().reusing(Reuse::Nothing))));
                None
            }
            Some(result) => {
                self.failing = None;
                Some(StageEnding::Result(result))
            }
            None if submitted == InTheEngine::AtWork && self.is_worth_another_try(end, cx) => {
                cx.actions.push(RunAction::Warn(format!("{}; trying again", report.message)));
                Some(StageEnding::WorthAnotherTry)
            }
            None => {
                self.failing = None;
                Some(StageEnding::Short(ending, Box::new(report.clone())))
            }
        }
    }

    fn is_worth_another_try(&mut self, end: &StageEnd, cx: &RunContext) -> bool {
        let gap = end.outcome.report.gap.as_ref();
        let unread = gap.filter(|gap| matches!(gap.cause, GapCause::Failed(_)));
        let is_an_outage =
            end.met_an_outage || unread.is_some_and(|gap| matches!(gap.kind, Kind::Node | Kind::Pod));
        let (since, doubtful_tries) = self.failing.get_or_insert((cx.now, 0));
        if !is_an_outage {
            *doubtful_tries += 1;
        }
        let may_pass = is_an_outage || (gap.is_some() && *doubtful_tries <= DOUBTFUL_TRIES);
        let has_time = cx.signal != Signal::Aborted && !cx.has_passed(*since, cx.options().timeout);
        may_pass && has_time && cx.sits_out_outages()
    }
}
