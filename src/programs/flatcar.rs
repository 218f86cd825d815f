//! The Flatcar Linux update agent. Its annotations stay on the node, as `false`.

use crate::claim::manager::wrote_with;
use crate::claim::uncordoner::live;
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Program, SetTheCordon,
    Stage, Uncordoner,
};
use crate::plan::Draft;
use crate::rules::controller::has_agent;
use crate::snapshot::Node;

const ID: ClaimId = ClaimId::program("flatcar");
const FLATCAR: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);
const MANAGER: &str = "update-agent";
const IN_PROGRESS: &str = "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress";
/// Set only if it found the node schedulable. It uncordons only then.
const CORDONED: &str = "flatcar-linux-update.v1.flatcar-linux.net/agent-made-unschedulable";

pub(super) struct Flatcar;

fn is_true(node: &Node, key: &str) -> bool {
    node.meta.annotation(key) == Some("true")
}

fn set(node: &Node, key: &str, value: bool) -> Draft {
    if is_true(node, key) == value {
        return Draft::default();
    }
    Draft::default().annotation(&node.meta, key, Some(&value.to_string()))
}

impl Program for Flatcar {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["flatcar-linux-update.v1.flatcar-linux.net/*"], env: &[], controller: None }
    }
}

impl Actor<Node> for Flatcar {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let (wrote, cordoned) = (node.bit.written_by(MANAGER), is_true(node, CORDONED));
        let is_marked = cordoned || is_true(node, IN_PROGRESS);
        if !is_marked && !wrote {
            return Vec::new();
        }
        if !is_marked && node.meta.annotation(CORDONED).is_some() {
            let claim = FLATCAR.orphaned("its agent set the cordon; no reboot is in progress");
            return vec![claim.set_it(SetTheCordon::ByName)];
        }
        let agent = has_agent(&["*update-agent*", "*flatcar*"], node.name(), cx.view);
        let over = agent.map(|is_there| (!is_there).then(|| "the agent is uninstalled".to_owned()));
        if !is_marked {
            // Older agents use other annotations, so that ours are missing proves nothing.
            let sign = "its agent set the cordon";
            let claim = match over {
                Ok(None) => {
                    FLATCAR.unverified(format!("{sign}; this release of it leaves no marker that is known"))
                }
                over => FLATCAR.judged(sign, over),
            };
            return vec![claim.set_it(SetTheCordon::ByName)];
        }
        let claim = FLATCAR
            .judged("its agent marked the node for a reboot", over)
            .set_it_if(wrote || (cordoned && wrote_with(&node.bit, CORDONED)))
            .needs_the_bit_if(cordoned && is_true(node, IN_PROGRESS))
            .cleared_by(set(node, IN_PROGRESS, false).and(set(node, CORDONED, false)));
        vec![Claim { found_bit_on: !cordoned && !cx.ledger.has_told(&ID), ..claim }]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        let uncordoner = |_| {
            Uncordoner::with_record(
                ID,
                Stage::AtWork,
                MANAGER,
                set(node, CORDONED, false),
                set(node, CORDONED, true),
            )
        };
        live(claims).map(uncordoner).collect()
    }
}
