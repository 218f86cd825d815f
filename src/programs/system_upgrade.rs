//! The system-upgrade-controller. Its Jobs run real kubectl, so its cordon looks like a person's.

use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Program, Stage, Uncordoner,
};
use crate::snapshot::{Kind, Node, UpgradePlan};

const ID: ClaimId = ClaimId::program("system-upgrade");
const SYSTEM_UPGRADE: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);
const MANAGER: &str = "kubectl";

pub(super) struct SystemUpgrade;

impl Program for SystemUpgrade {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["plan.upgrade.cattle.io/*"], env: &[], controller: None }
    }
}

impl Actor<Node> for SystemUpgrade {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let host = node.meta.label("kubernetes.io/hostname").unwrap_or(node.name());
        let applies = |plan: &UpgradePlan| plan.cordons && plan.applying.iter().any(|name| name == host);
        let claim = |plan: &UpgradePlan| {
            SYSTEM_UPGRADE
                .active(format!("{} is being applied to the node", plan.meta.reference()))
                .set_it_if(node.bit.written_by(MANAGER))
                .draining(plan.evicts)
                .waiting_for("the Plan's Job to succeed")
        };
        cx.view.all(Kind::UpgradePlan).find(applies).found().map(claim).into_iter().collect()
    }

    fn uncordoners(&self, _node: &Node, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        claims.iter().map(|_| Uncordoner::cannot_be_told(ID, Stage::AtWork, MANAGER)).collect()
    }
}
