//! Why a node may take no work, in a word.

use serde::Serialize;

use super::{Problem, Symptoms};
use crate::snapshot::{Node, Taint, View};

/// The first that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Trouble {
    NotReady,
    /// Its machine config daemon reports Degraded or Unreconcilable.
    Degraded,
    /// One of its conditions reports a fault, a run has failed on it, or it is being deleted.
    Unwell,
    /// It offers fewer GPUs, or other devices, than it has.
    LacksDevices,
    /// A taint other than the cordon's or a role's keeps pods off.
    Tainted,
}

impl Trouble {
    /// Why a node may take no work, whether or not anyone claims it.
    pub fn of(node: &Node, view: &View) -> Option<Self> {
        let symptoms = Symptoms::of_the_node_alone(node, view);
        let of_symptoms = symptoms.all.iter().map(|symptom| Trouble::of_problem(&symptom.problem));
        let is_dedicated =
            node.taints.iter().any(|taint| taint.keeps_pods_off() && !is_expected(taint, node));
        of_symptoms.chain(is_dedicated.then_some(Trouble::Tainted)).min()
    }

    fn of_problem(problem: &Problem) -> Self {
        match problem {
            Problem::NotReady(_) => Trouble::NotReady,
            Problem::Degraded => Trouble::Degraded,
            Problem::LacksDevices(_) => Trouble::LacksDevices,
            Problem::FaultTaint(_) => Trouble::Tainted,
            Problem::BeingDeleted(_)
            | Problem::MachineBeingDeleted
            | Problem::EarlierMachineBeingDeleted
            | Problem::BadCondition(_)
            | Problem::KeepsComingBack(_)
            | Problem::FailedRun { .. }
            | Problem::KeepsRebooting(_)
            | Problem::Reported(_) => Trouble::Unwell,
        }
    }
}

fn is_expected(taint: &Taint, node: &Node) -> bool {
    taint.key.starts_with("node-role.kubernetes.io/") || (taint.key == Node::CORDON_TAINT && node.bit.on)
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Trouble::NotReady => "not Ready",
            Trouble::Degraded => "degraded",
            Trouble::Unwell => "unwell",
            Trouble::Tainted => "tainted",
            Trouble::LacksDevices => "short of devices",
        })
    }
}
