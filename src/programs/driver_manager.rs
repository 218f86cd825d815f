//! k8s-driver-manager: the init container of GPU driver pods, at work only until it completes.

use crate::claim::manager::wrote_with;
use crate::claim::uncordoner::live;
use crate::claim::{
    Actor, ActorContext, Caution, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Program,
    SetTheCordon, Stage, Subject, Uncordoner,
};
use crate::plan::Draft;
use crate::rules::drain::Evictions;
use crate::rules::upgrade::{Driver, Policy, driver_pod, uses_a_gpu};
use crate::snapshot::{Container, Gap, Node, Pod, View};
use crate::words::count;

const ID: ClaimId = ClaimId::program("driver-manager");
const DRIVER_MANAGER: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);
const MANAGER: &str = "driver-manager";
const CONTAINER: &str = "k8s-driver-manager";
/// `true` or `false`: was the node cordoned already.
const RECORD: &str = "nvidia.com/driver-manager.node-initial-state.unschedulable";
const CLAIM: &str = "nvidia.com/gpu-driver-manager.node-cordoned";
/// Where the upgrade controller is on, driver-manager leaves the cordon to it.
const UPGRADES_ENABLED: &str = "nvidia.com/gpu-driver-upgrade-enabled";

const EVICTS_GPU_PODS: &str = "ENABLE_GPU_POD_EVICTION";
const DRAINS: &str = "ENABLE_AUTO_DRAIN";

pub(crate) const PAUSED: &str = "paused-for-driver-upgrade";

pub(super) struct DriverManager;

/// The driver pod whose driver-manager has yet to complete.
pub(crate) fn unfinished<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Option<(&'a Pod, &'a Container)> {
    pods.into_iter().filter(|pod| !pod.is_finished()).find_map(|pod| {
        let manager = pod.init_containers.iter().find(|container| container.name == CONTAINER)?;
        (!manager.completed).then_some((pod, manager))
    })
}

fn has_it(pod: &Pod) -> bool {
    pod.init_containers.iter().any(|init| init.name == CONTAINER)
}

/// Otherwise it does not touch the cordon either.
fn evicts(pod: &Pod) -> bool {
    let is = |name, value| pod.env.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    !is(EVICTS_GPU_PODS, "false") || is(DRAINS, "true")
}

/// Looks at all the node's pods: a driver pod's labels differ between releases.
fn at_work<'a>(node: &Node, view: &View<'a>) -> Result<Option<(&'a Pod, &'a Container)>, Gap> {
    let pods = view.pods_on(node.name());
    let has_driver_pod = pods.items.iter().any(|pod| has_it(pod));
    match unfinished(pods.items) {
        None if let Some(gap) = pods.gap => Err(gap),
        // Its pod runs in the operator's namespace, so whoever cannot see that cannot see it.
        None => match view.optional(|| Policy::governing(Driver::Gpu, node, None, view)) {
            Ok(Some(policy)) if !has_driver_pod => {
                Driver::Gpu.controller().require_in_sight(&policy.object, view).map(|()| None)
            }
            _ => Ok(None),
        },
        found => Ok(found),
    }
}

/// The labels that keep operands off the node, each with the value that it had before.
fn paused_operands(node: &Node) -> impl Iterator<Item = (&str, &str)> {
    node.meta.labels.iter().filter_map(|(key, value)| match value.strip_suffix(PAUSED)? {
        "" => Some((key, "true")),
        before => Some((key, before.strip_suffix('_')?)),
    })
}

impl Program for DriverManager {
    fn footprint(&self) -> Footprint {
        Footprint {
            keys: &[RECORD, CLAIM, UPGRADES_ENABLED],
            env: &[EVICTS_GPU_PODS, DRAINS],
            controller: None,
        }
    }
}

impl Actor<Node> for DriverManager {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let claimed = node.meta.annotation(CLAIM) == Some("true");
        // Holds of the first release turned the record to `true`. It then still stands for its claim.
        let ledger = cx.ledger;
        let told = ledger.has_told(&ID) && (ledger.is_held() || ledger.covers(Subject::Node(node)));
        let recorded = node.meta.annotation(RECORD).is_some_and(|value| value == "false" || told);
        let wrote = node.bit.written_by(MANAGER);
        let sign = match () {
            () if wrote => "it set the cordon",
            () if claimed => "its record of the cordon is still on the node",
            () if recorded => "its \"was schedulable\" record is left",
            () => return Vec::new(),
        };
        let claim = match at_work(node, cx.view) {
            Ok(Some((pod, container))) => {
                let sign = if wrote { sign } else { "it marked the node" };
                let restarts = match container.restarts {
                    0 => String::new(),
                    restarts => format!(", after {}", count(restarts as usize, "restart")),
                };
                DRIVER_MANAGER
                    .active(format!("{sign}; it is at work in pod {}{restarts}", pod.meta.name))
                    .draining_by_its_own_rules()
            }
            other => DRIVER_MANAGER.judged(sign, other.map(|_| Some("it is not running here".to_owned()))),
        };
        let set_the_cordon = match wrote {
            true if !claimed && !recorded => SetTheCordon::ByName,
            _ => SetTheCordon::when(wrote || (claimed && wrote_with(&node.bit, CLAIM))),
        };
        let cleanup =
            Draft::default().annotation(&node.meta, CLAIM, None).annotation(&node.meta, RECORD, None);
        // The record may be written before the cordon; the claim only with it.
        let claim = claim.set_it(set_the_cordon).needs_the_bit_if(claimed).cleared_by(cleanup);
        vec![claim]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let record = node.meta.annotation(RECORD);
        let may_cordon =
            node.meta.annotation(UPGRADES_ENABLED).is_none() && !Driver::Gpu.state(node).claims_the_node();
        if live(claims).next().is_none() {
            let pod = (may_cordon || record.is_some())
                .then(|| cx.view.optional(|| driver_pod(Driver::Gpu, node.name(), cx.view)));
            match pod.and_then(|pod| pod.ok()?).filter(|pod| has_it(pod) && evicts(pod)) {
                Some(pod) if unfinished([pod]).is_some() => {}
                // It runs at every boot, finds no driver loaded, and ends by uncordoning.
                Some(_) if may_cordon && record.is_none() => {
                    return vec![Uncordoner::still_to_come(
                        ID,
                        MANAGER,
                        "at the node's next boot, since autoUpgrade is off",
                    )];
                }
                _ => return Vec::new(),
            }
        }
        // It writes a record, but uncordons without reading it.
        vec![Uncordoner::cannot_be_told(ID, Stage::AtWork, MANAGER)]
    }

    fn leftovers(&self, node: &Node, cx: &ActorContext) -> Draft {
        if node.meta.annotation(RECORD) != Some("true") || !matches!(at_work(node, cx.view), Ok(None)) {
            return Draft::default();
        }
        Draft::default().annotation(&node.meta, RECORD, None).because("driver-manager is not running here")
    }

    fn evictions<'a>(&self, node: &'a Node, _claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        at_work(node, view).ok()?.filter(|(pod, _)| node.bit.on && evicts(pod))?;
        let mut evictions = Evictions::of_all(node.name(), view);
        evictions.pods.retain(|pod| pod.requests_gpu || uses_a_gpu(pod, view));
        Some(evictions)
    }

    fn repairs(&self, node: &Node, view: &View) -> Draft {
        if paused_operands(node).next().is_none() || !matches!(at_work(node, view), Ok(None)) {
            return Draft::default();
        }
        let resume = |(key, before)| Draft::default().label(&node.meta, key, Some(before));
        paused_operands(node)
            .map(resume)
            .collect::<Draft>()
            .because("driver-manager paused it, and is not running here")
    }

    fn cautions(&self, node: &Node, _view: &View) -> Result<Vec<Caution>, Gap> {
        let is_paused = node.bit.on && paused_operands(node).next().is_some();
        Ok(is_paused.then(|| Caution::on(&node.meta, "its GPU operands are paused")).into_iter().collect())
    }

    fn caveat(&self, node: &Node, view: &View) -> Option<String> {
        (node.bit.written_by("kubectl") && matches!(at_work(node, view), Ok(Some(_)))).then(|| {
            "driver-manager is at work here, and up to v0.8.1 it cordons by running kubectl.".to_owned()
        })
    }
}
