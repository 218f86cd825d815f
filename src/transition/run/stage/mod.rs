//! The stages of one node. Each is an operation like any other, and ends with a [`StageResult`].
//!
//! `take` gets the hold, `work` empties the node and notes the command's start and success, and `release` gives
//! the node back or leaves it to the next run. Every stage first checks that the hold is still this run's.

mod held;
mod release;
mod result;
mod take;
mod work;

use std::sync::Arc;

pub(super) use held::PodsSeen;
pub(super) use release::{CommandOutcome, Finish, Leave};
pub(super) use result::{Found, KubeletLease, Loss, StageResult};
pub(super) use take::{Admission, TakeHold};
pub(super) use work::{Begin, Empty};

use self::held::HeldNode;
use super::fitness::{is_excused, kubelet_lease, may_yet_get_a_lease};
use super::rollout::RolloutProgress;
use super::task::NodeTask;
use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::snapshot::{Lookup, Node, ObjectRef, View};
use crate::transition::turn::{Context, Flow};
use crate::transition::{LeavePools, Next, Report, Stop};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// For the plan: `Take` and the drain in one.
    Preview(Box<TakeHold>, Box<Empty>),
    Take(Box<TakeHold>),
    Drain(Box<Empty>),
    /// Notes that the command begins.
    Begin(Begin),
    /// Notes its success, so that no rerun repeats it.
    NoteSuccess {
        is_written: bool,
    },
    /// Repairs the hold while no other stage looks at it.
    Guard(PodsSeen),
    ReadLease,
    /// Comes before `--verify`.
    CheckReturn,
    Finish(Box<Finish>),
    /// Ends the run's part in a node that is not done.
    Leave(Box<Leave>),
    LeavePool(Box<LeavePools>),
}

/// What a stage may take from an earlier read, to save requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Reuse {
    #[default]
    Nothing,
    /// Which programs are installed. That matters only on a node that has their markers.
    Installations,
    /// That, and which kinds had no objects a moment ago. For a stage that lifts no cordon.
    RecentReads,
}

/// One stage of one node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeRun {
    task: Arc<NodeTask>,
    pub(super) progress: RolloutProgress,
    pub(super) stage: Stage,
    pub reuse: Reuse,
    /// Set once the stage is over.
    pub(super) result: Option<StageResult>,
}

impl NodeRun {
    pub(super) fn new(task: &Arc<NodeTask>, stage: Stage) -> Self {
        let reuse = match stage {
            Stage::Preview(..) => Reuse::Nothing,
            // A surge writes to Deployments, so it needs their present versions.
            Stage::Drain(_) if task.options().drain_rules().is_some_and(|rules| rules.surges) => {
                Reuse::Nothing
            }
            Stage::Finish(_) | Stage::Leave(_) | Stage::LeavePool(_) => Reuse::Installations,
            _ => Reuse::RecentReads,
        };
        NodeRun { task: Arc::clone(task), progress: RolloutProgress::default(), stage, reuse, result: None }
    }

    pub(super) fn preview(task: &NodeTask) -> Self {
        let stage = Stage::Preview(Box::new(TakeHold::for_the_plan(task)), Box::new(Empty::new(task, true)));
        NodeRun::new(&Arc::new(task.clone()), stage)
    }

    pub fn subject(&self) -> &ObjectRef {
        self.task.subject()
    }

    pub(super) fn reusing(self, reuse: Reuse) -> Self {
        NodeRun { reuse, ..self }
    }

    /// A take whose answer was lost may have used up the gate's "yes", so it finds its hold or takes none.
    pub(super) fn for_another_try(mut self) -> Self {
        if let Stage::Take(take) = &mut self.stage {
            take.forget_the_gate();
        }
        self
    }

    /// The node as it was before this stage gave it the run's lease.
    pub(super) fn found(&self) -> Option<Found> {
        if let Stage::Take(take) = &self.stage { take.found } else { None }
    }

    pub(super) fn is_a_guard(&self) -> bool {
        matches!(self.stage, Stage::Guard(_))
    }

    /// A slow drain must not hold up a repair or a release, so those run apart from it.
    pub fn may_be_slow(&self) -> bool {
        matches!(self.stage, Stage::Take(_) | Stage::Drain(_))
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        self.result = None;
        let result = self.run_stage(cx)?;
        if let Stage::Preview(..) = self.stage {
            return result.for_the_plan(&self.task);
        }
        self.result = Some(result);
        Ok(Report::default())
    }

    fn run_stage(&mut self, cx: &mut Context) -> Flow<StageResult> {
        let task = &*self.task;
        // The precondition of the write has shown that the hold was this run's.
        match &mut self.stage {
            Stage::Begin(Begin::Written(pods)) => return Ok(StageResult::Begun(pods.clone())),
            Stage::NoteSuccess { is_written: true } => return Ok(StageResult::SuccessNoted),
            Stage::ReadLease => return read_lease(task, cx.view),
            Stage::LeavePool(pools) => {
                return pools.decide(cx).map(|_| StageResult::Left { keeps_hold: false });
            }
            _ => {}
        }
        let found = cx.view.node(task.name()).known();
        let node = found.map_err(|gap| Stop::failed(Report::of_gap(gap.to_string(), &gap)))?;
        if node.is_some_and(|node| self.may_rest_on_an_old_read(node, cx.view)) {
            return Ok(StageResult::NeedsFreshEvidence);
        }
        let progress = &self.progress;
        let held = node.and_then(|node| HeldNode::of(task, node, progress));
        match (&mut self.stage, held) {
            (Stage::Preview(take, empty), held) => match take.decide(task, progress, node, cx)? {
                StageResult::Held { .. } => empty.preview(held, cx),
                other => Ok(other),
            },
            (Stage::Take(take), _) => take.decide(task, progress, node, cx),
            (Stage::Finish(finish), held) => finish.decide(task, node, held, cx),
            (Stage::Leave(leave), held) => leave.decide(task, node, held, cx),
            (Stage::Drain(empty), Some(held)) => empty.decide(&held, cx),
            (Stage::Begin(begin), Some(held)) => begin.decide(&held, cx),
            (Stage::NoteSuccess { is_written }, Some(held)) => {
                *is_written = true;
                held.note_success(cx.view).map(|()| StageResult::SuccessNoted)
            }
            (Stage::Guard(pods), Some(held)) => {
                held.guard(pods, cx).map(|()| StageResult::Guarded(pods.clone()))
            }
            (Stage::CheckReturn, Some(held)) => held.check_before_verify(cx),
            _ => Ok(StageResult::Lost(Loss::of(task, node))),
        }
    }

    /// A program that was installed since the last read would seem to have left its markers behind.
    fn may_rest_on_an_old_read<'a>(&self, node: &'a Node, view: &View<'a>) -> bool {
        let judges_claims = !matches!(self.stage, Stage::NoteSuccess { .. } | Stage::Guard(_));
        self.reuse != Reuse::Nothing
            && judges_claims
            && Assessment::of(Subject::Node(node), view).orphans().any(|claim| !claim.id.is_hold())
    }

    /// Whether a guard would have something to repair. The survey asks this of the nodes that it watches.
    pub(super) fn needs_a_repair(task: &NodeTask, node: &Node, view: &View) -> bool {
        let mut cx = Context::new(view, &[]);
        task.own_hold_on(node).is_some()
            && matches!(task.take.keep(&mut cx).map_err(Next::from), Err(Next::Apply(_)))
    }
}

fn read_lease(task: &NodeTask, view: &View) -> Flow<StageResult> {
    Ok(StageResult::Lease(match kubelet_lease(task.name(), view) {
        Lookup::Found(lease) => KubeletLease::Renewed(lease.renewed),
        Lookup::Absent if may_yet_get_a_lease(task.name(), view) => KubeletLease::Awaited,
        Lookup::Absent => KubeletLease::Absent,
        Lookup::Unknown(gap) if is_excused(&gap, &task.run.forbidden) => KubeletLease::Forbidden,
        Lookup::Unknown(gap) => return Err(Stop::failed(Report::of_gap(gap.to_string(), &gap))),
    }))
}
