//! Why a node may take no work, in a word.

use jiff::Timestamp;
use serde::Serialize;

use super::{Assessment, Problem, Symptoms, Verdict};
use crate::claim::{Claim, ClaimId, Ends};
use crate::rules::pool::is_degraded;
use crate::rules::upgrade::{Driver, State};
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
            | Problem::BadCondition(_)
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

impl Assessment<'_> {
    /// Whether the node is held and needs nobody, as far as the node itself shows. `live` are the holds of live runs.
    pub fn goes_as_planned(&self, live: &[ClaimId], view: &View) -> bool {
        let Some(node) = self.subject.node().filter(|_| self.verdict == Verdict::Held) else { return false };
        let is_within = |since: Option<Timestamp>, limit| {
            since.is_none_or(|since| view.now().duration_since(since) < limit)
        };
        let is_orderly = |claim: &Claim| match self.ledger.active().find(|hold| hold.id() == claim.id) {
            _ if live.contains(&claim.id) => true,
            Some(hold) if hold.failure.is_some() || hold.run.is_some() || hold.is_expired(view.now()) => {
                false
            }
            Some(hold) => hold.expires.is_some() || is_within(Some(hold.since), view.config().long_cordon()),
            None => {
                claim.is_active()
                    && claim.ends != Ends::ByAPerson
                    && is_within(
                        claim.since.or(self.since().map(|since| since.time)),
                        view.config().stalled_after(),
                    )
                    && !is_degraded(node)
                    && Driver::ALL.iter().all(|driver| driver.state(node) != State::Failed)
                    && (node.is_ready()
                        || Symptoms::of_the_node_alone(node, view).lasting(node, view).is_none())
            }
        };
        self.claims.iter().all(is_orderly)
    }
}
