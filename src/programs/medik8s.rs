//! medik8s: its NodeMaintenance, and the taints with which it fences a node.

use crate::claim::manager::{SHARED_MANAGER, wrote_with};
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Observation, Program,
    SetTheCordon, Stage, Uncordoner,
};
use crate::plan::{Draft, Hint};
use crate::snapshot::{Kind, Lease, Medik8sMaintenance, Node, Query, View, Writer};

const ID: ClaimId = ClaimId::program("medik8s");
const MEDIK8S: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByAPerson);
const DRAIN_TAINT: &str = "medik8s.io/drain";
/// Admins set this too, so alone it is no claim.
const EXCLUDE_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";
const FENCES: [&str; 4] = [
    "remediation.medik8s.io/self-node-remediation",
    "remediation.medik8s.io/fence-agents-remediation",
    // Up to v0.6.1.
    "medik8s.io/fence-agents-remediation",
    OLD_FENCE,
];
/// Came with the bit, which it cleared whoever had set it.
const OLD_FENCE: &str = "medik8s.io/remediation";

pub(super) struct Medik8s;

fn cleanup(node: &Node, view: &View) -> Draft {
    let query = Query::all(Kind::Lease).within("medik8s-leases").named(&format!("node-{}", node.name()));
    let lease = view
        .optional(|| view.first::<Lease>(query))
        .found()
        .filter(|lease| lease.holder == "node-maintenance");
    let draft = lease.map(|lease| Draft::default().delete(&lease.meta)).unwrap_or_default();
    draft.untaint(node, DRAIN_TAINT).label(&node.meta, EXCLUDE_LABEL, None)
}

impl Program for Medik8s {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["*medik8s.io*"], env: &[], controller: None }
    }
}

impl Actor<Node> for Medik8s {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let tainted = node.taint(DRAIN_TAINT).is_some();
        let marked_with_bit = wrote_with(&node.bit, EXCLUDE_LABEL) || wrote_with(&node.bit, Writer::TAINTS);
        let set_the_cordon =
            SetTheCordon::when(tainted && node.bit.written_by(SHARED_MANAGER) && marked_with_bit);
        let fence = FENCES.into_iter().find_map(|key| node.taint(key));
        let found =
            cx.view.on_node::<Medik8sMaintenance>(Kind::Medik8sMaintenance, node.name()).find(|_| true);
        let claim = match (found.known(), fence) {
            (Ok(Some(object)), _) => {
                let (name, phase) = (&object.meta.name, &object.phase);
                let claim =
                    MEDIK8S.active(format!("its NodeMaintenance {name} is {phase}: \"{}\"", object.reason));
                // In Failed it has uncordoned already, or never did.
                let claim = if phase == "Failed" {
                    claim.needing(NeedsCordon::Never)
                } else {
                    claim.needs_the_bit_if(tainted)
                };
                let claim =
                    claim.draining(phase == "Running").waiting_for(format!("someone to delete {name}"));
                let delete = Hint::kubectl(["delete", &object.meta.kind.qualified(), name]);
                let claim = claim.ended_by([delete.to("once that maintenance is done")]);
                Claim {
                    reason: Some(object.reason.clone()).filter(|reason| !reason.is_empty()),
                    since: object.meta.creation_timestamp,
                    ..claim
                }
            }
            (_, Some(fence)) => {
                let claim = MEDIK8S.active(format!("the node is fenced by the taint {}", fence.key));
                let need = if fence.key == OLD_FENCE { NeedsCordon::WhileOn } else { NeedsCordon::Never };
                let untaint = Hint::kubectl(["taint", "node", node.name(), &format!("{}-", fence.key)]);
                // It keeps the fence while any pod there is terminating.
                Claim {
                    since: fence.time_added,
                    ends: Ends::ByItself,
                    by_hand: vec![untaint.to("only once you know that no remediation is under way")],
                    ..claim.needing(need).draining(true)
                }
            }
            (other, None) if tainted => {
                let over = other.map(|_| Some("no NodeMaintenance of its own names the node".to_owned()));
                MEDIK8S
                    .judged(format!("its taint {DRAIN_TAINT} is left"), over)
                    .cleared_by(cleanup(node, cx.view))
            }
            _ => return Vec::new(),
        };
        vec![claim.set_it(set_the_cordon)]
    }

    fn observe(&self, _node: &Node, claim: &Claim, _view: &View) -> Vec<Observation> {
        if claim.since.is_none() { vec![Observation::UndatedMark] } else { Vec::new() }
    }

    fn uncordoners(&self, _node: &Node, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        let lifting = claims.iter().filter(|claim| claim.holds_the_bit());
        lifting.map(|_| Uncordoner::cannot_be_told(ID, Stage::AtWork, SHARED_MANAGER)).collect()
    }
}
