//! How a stage can end.

use jiff::Timestamp;

use super::held::PodsSeen;
use crate::snapshot::{Node, View};
use crate::transition::run::budgets::why_unavailable;
use crate::transition::run::eligibility::Unavailable;
use crate::transition::run::fitness::NotBack;
use crate::transition::run::job::Standing;
use crate::transition::run::node_result::NodeResult;
use crate::transition::run::task::NodeTask;
use crate::transition::turn::Flow;
use crate::transition::{Ending, Report, Stop};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) enum StageResult {
    Held {
        standing: Standing,
        /// Another run's command may still be at work on this computer.
        earlier_run: Option<String>,
    },
    Needless {
        result: NodeResult,
        /// What follows the node's name.
        why: String,
    },
    Unavailable(Unavailable),
    /// Another run has failed on it since the plan was made.
    FailedMeanwhile(String),
    /// A pod that `--wait-for-pods` names is there after all.
    PodsLeft,
    Drained,
    /// A pod has come since the drain.
    NoLongerEmpty,
    DevicesUnsteady,
    Begun(PodsSeen),
    SuccessNoted,
    Guarded(PodsSeen),
    Lease(KubeletLease),
    NotBack(NotBack),
    Back,
    /// It is as fit as it was, which is not enough for a node that was selected in bulk.
    Unwell(String),
    Released {
        /// Such as "uncordoned".
        message: String,
        pods: PodsSeen,
    },
    Left {
        keeps_hold: bool,
    },
    Lost(Loss),
    /// It is to be run again, on nothing but fresh reads.
    NeedsFreshEvidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) enum KubeletLease {
    Absent,
    /// Its kubelet has only just registered the node.
    Awaited,
    /// The plan has said so.
    Forbidden,
    /// By the kubelet's clock, so only a change of it tells anything.
    Renewed(Option<Timestamp>),
}

/// The node before this run took it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::transition::run) struct Found {
    /// Otherwise to give the node back undoes nobody's work.
    pub had_a_hold: bool,
    /// A command had begun under that hold.
    pub had_a_baseline: bool,
    pub was_cordoned: bool,
    pub was_available: bool,
}

impl Found {
    pub fn of<'a>(task: &NodeTask, node: &'a Node, view: &View<'a>) -> Self {
        let hold = task.hold_on(node);
        Found {
            had_a_hold: hold.is_some(),
            had_a_baseline: hold.is_some_and(|hold| hold.before.is_some()),
            was_cordoned: node.bit.on,
            was_available: why_unavailable(node, view).is_none(),
        }
    }
}

/// Why a node no longer has this run's hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition::run) enum Loss {
    Deleted,
    Replaced,
    FinishedByAnotherRun,
    TakenOver,
    HoldEnded,
}

impl Loss {
    pub fn of(task: &NodeTask, node: Option<&Node>) -> Self {
        match node {
            None => Loss::Deleted,
            Some(node) if node.meta.uid != task.uid => Loss::Replaced,
            Some(node) if task.hold_on(node).is_some() => Loss::TakenOver,
            Some(node) if task.record_on(node).is_some() && task.standing(node) == Standing::Done => {
                Loss::FinishedByAnotherRun
            }
            Some(_) => Loss::HoldEnded,
        }
    }

    /// What follows the node's name.
    pub fn describe(self, task: &NodeTask) -> String {
        match self {
            Loss::Deleted => "was deleted during the run".to_owned(),
            Loss::Replaced => {
                "was deleted during the run, and the new node of that name is left alone".to_owned()
            }
            Loss::FinishedByAnotherRun => "was finished by another run".to_owned(),
            Loss::TakenOver => "was taken over by another run".to_owned(),
            Loss::HoldEnded => {
                format!(
                    "is left alone, since someone has ended or changed {}",
                    task.take.terms.caller.claim()
                )
            }
        }
    }
}

impl StageResult {
    pub(super) fn for_the_plan(self, task: &NodeTask) -> Flow {
        match self {
            StageResult::Needless { why, .. } => Ok(Report::new(why)),
            StageResult::Unavailable(Unavailable::Permanent(why)) => Err(Stop::refused(task.left_out(&why))),
            StageResult::Unavailable(Unavailable::Temporary(why)) => {
                Err(Stop::end(Ending::Waiting, Report::new(format!("{}: {why}", task.name()))))
            }
            _ => Ok(Report::default()),
        }
    }
}
