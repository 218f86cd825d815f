//! How the AWS termination handler is told of a hold. Its claim is in built_in.yaml.

use super::declared::Declared;
use crate::claim::{Actor, ActorContext, Claim, ClaimId, Footprint, Program, Stage, Uncordoner};
use crate::plan::Draft;
use crate::snapshot::Node;

const ID: ClaimId = ClaimId::program("aws-termination");
const MANAGER: &str = "node-termination-handler";
/// With this label the handler uncordons after the reboot.
const ACTION: &str = "aws-node-termination-handler/action";

pub(super) struct AwsTermination;

impl Program for AwsTermination {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["aws-node-termination-handler/*"], env: &[], controller: None }
    }
}

impl Actor<Node> for AwsTermination {
    fn claims(&self, _node: &Node, _cx: &ActorContext) -> Vec<Claim> {
        Vec::new()
    }

    fn uncordoners(&self, node: &Node, _claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let Some(claim) = Declared.claims(node, cx).into_iter().find(|claim| claim.id == ID) else {
            return Vec::new();
        };
        let stage = if claim.holds_the_bit() { Stage::AtWork } else { Stage::Idle };
        let handler = Uncordoner {
            lifts: false,
            will_uncordon: false,
            ..Uncordoner::cannot_be_told(ID, stage, MANAGER)
        };
        let action = |value| Draft::default().label(&node.meta, ACTION, value);
        if node.meta.label(ACTION).is_some() {
            return vec![Uncordoner { keep: Some(action(None)), will_uncordon: true, ..handler }];
        }
        // If a hold took the label off, its release puts it back. Otherwise nobody would ever uncordon.
        let told = stage == Stage::AtWork && cx.ledger.has_told(&ID);
        vec![Uncordoner { hand_over: action(told.then_some("UncordonAfterReboot")), lifts: told, ..handler }]
    }
}
