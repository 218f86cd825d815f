//! OpenShift's machine config operator on a node. It keeps no record and has no opt-out, but its daemon's
//! request for the uncordon can be answered in the controller's place.

use jiff::SignedDuration;

use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, Halt, Milestone, NeedsCordon,
    Observation, Program, Quote, SetTheCordon, Stage, Uncordoner,
};
use crate::plan::{Draft, Hint};
use crate::rules::drain::Evictions;
use crate::rules::pool::{
    self, DESIRED_CONFIG, DrainRequest, REASON, STATE, awaits_its_uncordon, is_degraded, request,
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
fn stale_request(node: &Node, view: &View) -> Option<Halt> {
    let value = |key| node.meta.annotation(key).unwrap_or_default();
    let config = node.meta.annotation(pool::CURRENT_CONFIG)?;
    let is_done = value(STATE) == "Done"
        && value(DESIRED_CONFIG) == config
        && value(pool::DESIRED_IMAGE) == value(pool::CURRENT_IMAGE);
    let is_quiet = view.now().duration_since(node.last_write_of(DAEMON)?) > LONGEST_DELAY;
    (is_done && is_quiet && matches!(request(node), Some(DrainRequest::Drain { .. }))).then(|| {
        let uncordon = format!("{}=uncordon-{config}", pool::DESIRED_DRAIN);
        Halt {
            summary: "its request for a drain was never taken back".to_owned(),
            quote: Quote {
                object: node.meta.reference(),
                says: format!("Done at {config}, but desiredDrain is \"{}\"", value(pool::DESIRED_DRAIN)),
                since: node.last_write_of(DAEMON),
            },
            fix: Hint::kubectl(["annotate", "node", node.name(), "--overwrite", &uncordon])
                .to("if the node really runs that config, to have the controller uncordon it"),
        }
    })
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
        let doing = match request(node) {
            Some(DrainRequest::Drain { done: false }) if !node.bit.on => "wants to drain the node for",
            Some(DrainRequest::Drain { done: false }) => "is draining the node for",
            Some(DrainRequest::Drain { done: true }) => "has drained the node for",
            Some(DrainRequest::Uncordon { done: false }) if node.bit.on => "is about to uncordon after",
            None if state != "Done" && node.bit.on => "is updating the node to",
            _ if wrote && awaits_its_uncordon(node) => "is updating the node to",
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
        let claim = MCO.active(format!("it {doing} {config}{trouble}")).draining_by_its_own_rules();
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
            false if awaits_its_uncordon(node) => Stage::Queued,
            false => return Vec::new(),
        };
        let uncordoner =
            Uncordoner { will_uncordon: true, ..Uncordoner::cannot_be_told(ID, stage, CONTROLLER) };
        if request(node) != Some(DrainRequest::Uncordon { done: false }) {
            return vec![uncordoner];
        }
        // The controller does nothing about a request that is done already.
        let answer = Draft::default().annotation(
            &node.meta,
            pool::APPLIED_DRAIN,
            node.meta.annotation(pool::DESIRED_DRAIN),
        );
        vec![Uncordoner { keep: Some(answer), may_be_about_to: true, ..uncordoner }]
    }

    fn evictions<'a>(&self, node: &'a Node, _claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let drains =
            request(node) == Some(DrainRequest::Drain { done: false }) && stale_request(node, view).is_none();
        drains.then(|| Evictions::of_all(node.name(), view))
    }

    fn observe(&self, node: &Node, _claim: &Claim, view: &View) -> Vec<Observation> {
        let mut seen = Vec::from_iter(stale_request(node, view).map(Observation::Halted));
        for manager in [DAEMON, CONTROLLER] {
            seen.extend(Milestone::last_write_of(manager, node).map(Observation::Moved));
        }
        seen
    }
}
