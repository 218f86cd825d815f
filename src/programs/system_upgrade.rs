//! The system-upgrade-controller. Its Jobs run real kubectl, so its cordon looks like a person's.

use crate::claim::{Actor, ActorContext, Claim, ClaimId, SetTheCordon, Stage, Uncordoner};
use crate::snapshot::{Kind, Node, UpgradePlan};

const ID: ClaimId = ClaimId::SystemUpgrade;
const MANAGER: &str = "kubectl";

pub(super) struct SystemUpgrade;

impl Actor<Node> for SystemUpgrade {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let host = node.meta.label("kubernetes.io/hostname").unwrap_or(node.name());
        let applies = |plan: &UpgradePlan| plan.cordons && plan.applying.iter().any(|name| name == host);
        let claim = |plan: &UpgradePlan| {
            Claim::active(ID, format!("{} is being applied to the node", plan.meta.reference()))
                .accounting(SetTheCordon::when(node.bit.written_by(MANAGER)))
                .draining(plan.evicts)
                .waiting_for("the Plan's Job to succeed")
        };
        cx.view.all(Kind::UpgradePlan).find(applies).found().map(claim).into_iter().collect()
    }

    fn uncordoners(&self, _node: &Node, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        claims.iter().map(|_| Uncordoner::cannot_be_told(ID, Stage::AtWork, MANAGER)).collect()
    }
}
