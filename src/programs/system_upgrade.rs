//! The system-upgrade-controller. Its Jobs run real kubectl, so its cordon looks like a person's.

use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Program, Stage, Uncordoner,
};
use crate::plan::Hint;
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

/// The name by which a Plan lists the node.
fn host(node: &Node) -> &str {
    node.meta.label("kubernetes.io/hostname").unwrap_or(node.name())
}

/// On success a Plan labels the node with its hash. With `disabled` there, it passes the node by.
fn label_of(plan: &UpgradePlan) -> String {
    format!("plan.upgrade.cattle.io/{}", plan.meta.name)
}

fn has_yet_to_reach(plan: &UpgradePlan, node: &Node) -> bool {
    let selects = plan.selector.as_ref().is_some_and(|selector| selector.matches(&node.meta.labels));
    let is_past =
        node.meta.label(&label_of(plan)).is_some_and(|hash| hash == plan.latest_hash || hash == "disabled");
    plan.cordons && selects && !plan.latest_hash.is_empty() && !is_past
}

/// A Plan is complete without the nodes that have opted out. The workers' Plan waits for the control plane's,
/// and must not overtake it, so no hold opts such a node out.
fn is_in_the_control_plane(node: &Node) -> bool {
    let has_the_role = |role: &&str| node.meta.label(&format!("node-role.kubernetes.io/{role}")).is_some();
    ["control-plane", "master", "etcd"].iter().any(has_the_role)
}

impl Actor<Node> for SystemUpgrade {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let applies =
            |plan: &UpgradePlan| plan.cordons && plan.applying.iter().any(|name| name == host(node));
        let claim = |plan: &UpgradePlan| {
            SYSTEM_UPGRADE
                .active(format!("{} is being applied to the node", plan.meta.reference()))
                .set_it_if(node.bit.written_by(MANAGER))
                .draining(plan.evicts)
        };
        cx.view.all(Kind::UpgradePlan).find(applies).found().map(claim).into_iter().collect()
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        if !claims.is_empty() {
            return vec![Uncordoner::cannot_be_told(ID, Stage::AtWork, MANAGER)];
        }
        let to_come = |plan: &UpgradePlan| {
            let opt_out = Hint::kubectl([
                "label",
                "node",
                node.name(),
                "--overwrite",
                &format!("{}=disabled", label_of(plan)),
            ]);
            Uncordoner {
                name: Some(plan.meta.reference().to_string()),
                remedy: Some(opt_out.to("to keep the Plan off this node until you remove the label")),
                opt_out_label: (!is_in_the_control_plane(node)).then(|| label_of(plan)),
                ..Uncordoner::still_to_come(ID, MANAGER, "when it has been applied to the node")
            }
        };
        let plans = cx.view.all::<UpgradePlan>(Kind::UpgradePlan).items;
        plans.into_iter().filter(|plan| has_yet_to_reach(plan, node)).map(to_come).collect()
    }
}
