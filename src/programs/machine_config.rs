//! OpenShift's machine config operator on a node. It keeps no record and has no opt-out.

use jiff::SignedDuration;

use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, Ledger, NeedsCordon, Program, Progress,
    SetTheCordon, Stage, Uncordoner,
};
use crate::plan::{Hint, Verb};
use crate::rules::drain::Evictions;
use crate::rules::enforcement::{Enforcement, Stamps};
use crate::rules::pool::{
    self, DESIRED_CONFIG, DrainRequest, REASON, STATE, is_degraded, is_mid_update, request,
};
use crate::snapshot::{Node, View};

const ID: ClaimId = ClaimId::program("mco");
const MCO: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);
const CONTROLLER: &str = "machine-config-controller";
/// Before 4.11 the daemon cordoned by itself.
const DAEMON: &str = "machine-config-daemon";

const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct MachineConfigOperator;

/// The daemon asks for the uncordon before it reports Done, so only an edit by hand leaves both.
fn stale_request(node: &Node, view: &View) -> Option<Progress> {
    let value = |key| node.meta.annotation(key).unwrap_or_default();
    let config = node.meta.annotation(pool::CURRENT_CONFIG)?;
    let is_done = value(STATE) == "Done"
        && value(DESIRED_CONFIG) == config
        && value(pool::DESIRED_IMAGE) == value(pool::CURRENT_IMAGE);
    let is_quiet = view.now().duration_since(node.last_write_of(DAEMON)?) > LONGEST_DELAY;
    (is_done && is_quiet && matches!(request(node), Some(DrainRequest::Drain { .. }))).then(|| {
        let uncordon = format!("{}=uncordon-{config}", pool::DESIRED_DRAIN);
        Progress::Stalled {
            why: format!("its daemon reports Done at {config}, but the request for a drain is left"),
            fix: Hint::kubectl(["annotate", "node", node.name(), "--overwrite", &uncordon])
                .to("if the node really runs that config, to have the controller uncordon it"),
        }
    })
}

/// Its controller reads the cordon back, and tries again for as long as the policy keeps it on.
pub(crate) fn hold_in_the_way(node: &Node, view: &View) -> Option<(String, Hint)> {
    let ledger = Ledger::of(&node.meta).ok()?;
    let hold = ledger.active().next()?;
    let is_kept = node.bit.on
        && request(node) == Some(DrainRequest::Uncordon { done: false })
        && (Stamps::kept_from(node).is_some() || Enforcement::stops_programs(view));
    let release = Hint::on_node(Verb::Uncordon, node.name()).with("--holder", &hold.holder);
    is_kept.then(|| {
        let why = format!("the update cannot end while the policy keeps the cordon on for {}", hold.id());
        (why, release.to(format!("when {} is done; the update then ends by itself", hold.holder)))
    })
}

fn kept_waiting(node: &Node, view: &View) -> Option<Progress> {
    hold_in_the_way(node, view).map(|(why, fix)| Progress::Stalled { why, fix })
}

impl Program for MachineConfigOperator {
    fn footprint(&self) -> Footprint {
        Footprint {
            keys: &["machineconfiguration.openshift.io/*"],
            env: &[],
            controller: Some(&pool::CONTROLLER),
        }
    }
}

impl Actor<Node> for MachineConfigOperator {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let wrote = node.bit.written_by(CONTROLLER) || node.bit.written_by(DAEMON);
        let config = node.meta.annotation(DESIRED_CONFIG).unwrap_or("a new config");
        let state = node.meta.annotation(STATE).unwrap_or("Done");
        let (doing, waits_for) = match request(node) {
            Some(DrainRequest::Drain { done: false }) if !node.bit.on => {
                ("wants to drain the node for", "the drain")
            }
            Some(DrainRequest::Drain { done: false }) => ("is draining the node for", "the drain to finish"),
            Some(DrainRequest::Drain { done: true }) => {
                ("has drained the node for", "the update and the reboot")
            }
            Some(DrainRequest::Uncordon { done: false }) if node.bit.on => {
                ("is about to uncordon after", "its controller to uncordon")
            }
            None if state != "Done" && node.bit.on => {
                ("is updating the node to", "the update and the reboot")
            }
            _ if wrote && is_mid_update(node) => ("is updating the node to", "the update and the reboot"),
            _ if wrote => {
                let claim = MCO.orphaned("it set the cordon; its update of this node is over");
                return vec![claim.set_it(SetTheCordon::ByName)];
            }
            _ => return Vec::new(),
        };
        let trouble = match node.meta.annotation(REASON) {
            _ if !is_degraded(node) => String::new(),
            Some(reason) if !reason.is_empty() => format!("; {state}: {reason}"),
            _ => format!("; {state}"),
        };
        let claim = MCO.active(format!("it {doing} {config}{trouble}")).waiting_for(waits_for);
        let claim = claim.draining_by_its_own_rules();
        // The controller cordons within seconds of the daemon's request. A single node is never cordoned.
        let asked_long_ago = || {
            node.last_write_of(DAEMON)
                .is_some_and(|asked| cx.view.now().duration_since(asked) > LONGEST_DELAY)
                && (node.bit.on || pool::topology(cx.view) != Some("SingleReplica"))
        };
        let needs = matches!(request(node), Some(DrainRequest::Drain { done }) if done || is_degraded(node) || asked_long_ago());
        vec![claim.set_it_if(wrote).needs_the_bit_if(needs)]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        let stage = match claims.iter().any(Claim::is_active) {
            true => Stage::AtWork,
            false if is_mid_update(node) => Stage::Queued,
            false => return Vec::new(),
        };
        vec![Uncordoner {
            will_uncordon: true,
            waits_for_the_lift: true,
            ..Uncordoner::cannot_be_told(ID, stage, CONTROLLER)
        }]
    }

    fn evictions<'a>(&self, node: &'a Node, _claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let drains =
            request(node) == Some(DrainRequest::Drain { done: false }) && stale_request(node, view).is_none();
        drains.then(|| Evictions::of_all(node.name(), view))
    }

    fn progress(&self, node: &Node, _claim: &Claim, view: &View) -> Progress {
        kept_waiting(node, view)
            .or_else(|| stale_request(node, view))
            .unwrap_or_else(|| Progress::of_agent("machine-config-daemon*", node.name(), view))
    }
}
