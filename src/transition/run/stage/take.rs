//! Takes the hold, after asking again, on a fresh read, all that the scheduler asked.

use jiff::Timestamp;

use super::result::{Found, Loss, StageResult};
use crate::claim::lease::RunLease;
use crate::plan::WarningCode;
use crate::snapshot::Node;
use crate::transition::run::eligibility::{Eligibility, Unavailable};
use crate::transition::run::job::Standing;
use crate::transition::run::lease::{KnownRuns, LocalRun};
use crate::transition::run::rollout::RolloutProgress;
use crate::transition::run::task::NodeTask;
use crate::transition::turn::{Context, Flow};
use crate::transition::{LeavePools, Next, Stop, Take};

/// What the scheduler relied on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct Admission {
    pub runs: KnownRuns,
    /// By the server's clock.
    pub not_after: Option<Timestamp>,
    pub has_passed_the_gate: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct TakeHold {
    take: Take,
    pools: LeavePools,
    /// `None` in a plan, which takes other runs to have ended.
    admission: Option<Admission>,
    /// Set with the write that gives the hold this run's lease.
    pub found: Option<Found>,
}

fn not_now(why: impl Into<String>) -> StageResult {
    StageResult::Unavailable(Unavailable::Temporary(why.into()))
}

impl TakeHold {
    pub fn new(task: &NodeTask, admission: Admission) -> Self {
        TakeHold { admission: Some(admission), ..TakeHold::for_the_plan(task) }
    }

    pub fn for_the_plan(task: &NodeTask) -> Self {
        let pools = LeavePools::of(task.subject(), &task.take.terms.caller);
        TakeHold { take: task.take.clone(), pools, admission: None, found: None }
    }

    pub(super) fn forget_the_gate(&mut self) {
        if let Some(admission) = &mut self.admission {
            admission.has_passed_the_gate = false;
        }
    }

    pub(super) fn decide(
        &mut self,
        task: &NodeTask,
        progress: &RolloutProgress,
        node: Option<&Node>,
        cx: &mut Context,
    ) -> Flow<StageResult> {
        if let Some(node) = node.filter(|node| task.own_hold_on(node).is_some()) {
            self.take.decide(cx)?;
            let earlier_run = task.unfinished_command(node);
            return Ok(StageResult::Held { standing: task.standing(node), earlier_run });
        }
        if self.found.is_some() {
            return Ok(StageResult::Lost(Loss::of(task, node)));
        }
        let runs = self.admission.as_ref().map_or_else(|| ended_runs(task, node), |one| one.runs.clone());
        let node = match task.eligibility(&runs, cx.view)? {
            Eligibility::Open(node) => node,
            Eligibility::Leased => return Ok(not_now("another run has it")),
            Eligibility::Unavailable(why) => return Ok(StageResult::Unavailable(why)),
            Eligibility::Needless(why) => {
                let pools = if task.pool.is_some() { self.pools.decide(cx)?.message } else { String::new() };
                return Ok(StageResult::Needless {
                    result: why.result(),
                    why: format!("{}{pools}", why.describe()),
                });
            }
        };
        let has_succeeded = task.standing(node) == Standing::Succeeded;
        if let Some(objection) = self.objection(task, node, has_succeeded, cx)? {
            return Ok(objection);
        }
        let rollout = task.run.rollout.note(task.options(), progress);
        let lease = RunLease { run: task.options().id.clone(), rollout, has_succeeded };
        self.take = self.take.clone().leased_to(lease);
        match self.take.decide(cx).map_err(Next::from) {
            // A wait for the pool would outlast what the gate and the budgets have said.
            Err(Next::Wait(report)) => Ok(not_now(report.message)),
            Err(Next::Apply(plan)) => {
                if plan.writes.iter().any(|write| write.object == *task.subject()) {
                    self.found = Some(Found::of(task, node, cx.view));
                }
                Err(Stop::apply(plan))
            }
            Err(other) => Err(other.into()),
            Ok(report) => Ok(not_now(report.message)),
        }
    }

    fn objection(
        &self,
        task: &NodeTask,
        node: &Node,
        has_succeeded: bool,
        cx: &mut Context,
    ) -> Flow<Option<StageResult>> {
        let failure = task.hold_on(node).and_then(|hold| hold.failure);
        if let Some(failure) = failure.filter(|failure| Some(failure) != task.known_failure.as_ref()) {
            return Ok(Some(StageResult::FailedMeanwhile(failure.message)));
        }
        if let Some(admission) = &self.admission {
            if admission.not_after.is_some_and(|limit| cx.view.now() > limit) {
                return Ok(Some(not_now("its turn has passed")));
            }
            if task.options().has_a_gate && !admission.has_passed_the_gate && !has_succeeded {
                return Ok(Some(not_now("the gate has yet to be asked")));
            }
        }
        if has_succeeded {
            return Ok(None);
        }
        if let Some(drain) = task.drain(true)
            && let Some(why) = drain.obstacle(node.name(), cx)?
        {
            return Ok(Some(StageResult::Unavailable(Unavailable::Permanent(why))));
        }
        warn_if_unwell(task, node, cx);
        Ok(None)
    }
}

/// The other runs that the node shows, as if they had ended on this computer.
fn ended_runs(task: &NodeTask, node: Option<&Node>) -> KnownRuns {
    let mut runs = KnownRuns::default();
    for run in node.map(|node| task.other_runs_on(node)).unwrap_or_default() {
        runs.note_local(&run, LocalRun::Ended);
    }
    runs
}

fn warn_if_unwell(task: &NodeTask, node: &Node, cx: &mut Context) {
    if !node.is_ready() {
        let since = node.condition("Ready").and_then(|ready| ready.since);
        let since = since.map(|time| format!(" since {}", time.strftime("%Y-%m-%d %H:%M UTC")));
        let since = since.unwrap_or_default();
        cx.warn_about(WarningCode::Unfit, task.subject(), |name| {
            format!("{name} is not Ready{since}; it goes last, and is released only once it is Ready")
        });
    } else if let Some(why) = &task.symptom {
        cx.warn_about(WarningCode::Unfit, task.subject(), |name| {
            format!("{name} is unwell: {why}. It goes last, and stays held unless the command cures that")
        });
    }
}
