//! Which MachineConfigPool a node belongs to, and whether a pool is idle.

use std::sync::Arc;

use super::controller::{Controller, Fingerprint, Liveness};
use crate::snapshot::{Amount, Gap, Infrastructure, Kind, Lookup, Names, Node, Pool, Query, View};

pub(crate) const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
/// The claim that an update of the pool becomes once its node is cordoned.
pub(crate) const UPDATE_CLAIM: &str = "mco";
pub(crate) const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
pub(crate) const CURRENT_IMAGE: &str = "machineconfiguration.openshift.io/currentImage";
pub(crate) const DESIRED_IMAGE: &str = "machineconfiguration.openshift.io/desiredImage";
pub(crate) const STATE: &str = "machineconfiguration.openshift.io/state";
pub(crate) const REASON: &str = "machineconfiguration.openshift.io/reason";
pub(crate) const DESIRED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
pub(crate) const APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";

pub(crate) static CONTROLLER: Controller = Controller {
    name: "the machine config controller",
    fingerprints: &[Fingerprint::Name("machine-config-controller")],
    lease: "machine-config-controller",
    always_takes_its_lease: true,
};

/// The pool that the machine config operator counts this node in.
pub(crate) fn pool_of<'a>(node: &Node, view: &View<'a>) -> Lookup<&'a Pool> {
    let pools = view.all::<Pool>(Kind::Pool);
    match (pools.gap, choose(node, &pools.items)) {
        (Some(gap), _) => Lookup::Unknown(gap),
        (None, Some(pool)) => Lookup::Found(pool),
        (None, None) => Lookup::Absent,
    }
}

fn choose<'a>(node: &Node, pools: &[&'a Pool]) -> Option<&'a Pool> {
    let (stock, custom): (Vec<&Pool>, Vec<&Pool>) = pools
        .iter()
        .filter(|pool| pool.selects(node))
        .partition(|pool| matches!(pool.name(), "master" | "worker"));
    if node.meta.label("kubernetes.io/os") == Some("windows") || custom.len() > 1 {
        return None;
    }
    let master = stock.iter().find(|pool| pool.name() == "master");
    master.or(custom.first()).or(stock.first()).copied()
}

/// Sorts the pool's members into groups, on the terms of [`View::census`].
pub(crate) fn census<const N: usize>(
    pool: &Pool,
    key: &str,
    view: &View,
    sort: impl Fn(&Node) -> [bool; N],
) -> Result<Arc<[Names; N]>, Gap> {
    let pools = view.all::<Pool>(Kind::Pool).complete();
    let Some(selector) = &pool.selector else {
        return pools.map(|_| Arc::new(std::array::from_fn(|_| Names::new())));
    };
    let selected = Query::all(Kind::Node).labelled(selector.clone());
    let (nodes, pools) = (view.require(selected.clone()), pools?);
    nodes?;
    let selectors: Vec<_> = pools.iter().map(|pool| (pool.name(), &pool.selector)).collect();
    let is_member = |node: &Node| choose(node, &pools).is_some_and(|own| own.name() == pool.name());
    let sort = |node: &Node| Ok(if is_member(node) { sort(node) } else { [false; N] });
    view.census(format!("{key} {} {selectors:?}", pool.name()), &selected, sort)
}

/// What the machine config daemon last asked the controller for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DrainRequest {
    Drain { done: bool },
    Uncordon { done: bool },
}

pub(crate) fn request(node: &Node) -> Option<DrainRequest> {
    let desired = node.meta.annotation(DESIRED_DRAIN)?;
    let done = node.meta.annotation(APPLIED_DRAIN) == Some(desired);
    match desired.split_once('-')? {
        ("drain", _) => Some(DrainRequest::Drain { done }),
        ("uncordon", _) => Some(DrainRequest::Uncordon { done }),
        _ => None,
    }
}

/// The node has been handed a config, and pausing its pool no longer stops it.
pub(crate) fn is_mid_update(node: &Node) -> bool {
    let value = |key| node.meta.annotation(key).unwrap_or_default();
    value(CURRENT_CONFIG) != value(DESIRED_CONFIG)
        || value(CURRENT_IMAGE) != value(DESIRED_IMAGE)
        || !matches!(value(STATE), "Done" | "")
        || !matches!(request(node), None | Some(DrainRequest::Uncordon { done: true }))
}

/// The node has been handed a config, and has yet to get the uncordon that ends its update.
pub(crate) fn awaits_its_uncordon(node: &Node) -> bool {
    let value = |key| node.meta.annotation(key).unwrap_or_default();
    match request(node) {
        None => is_mid_update(node),
        Some(DrainRequest::Uncordon { done: true }) if value(CURRENT_CONFIG) == value(DESIRED_CONFIG) => {
            value(CURRENT_IMAGE) != value(DESIRED_IMAGE)
        }
        Some(DrainRequest::Uncordon { done: true }) => {
            value(DESIRED_DRAIN).strip_prefix("uncordon-") != Some(value(DESIRED_CONFIG))
        }
        Some(_) => true,
    }
}

/// The controller reads a pool and its nodes once, taints each node that is to get a new config, and then picks from
/// that old copy, whatever was paused or cordoned meanwhile. It catches up with the pool's generation at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ControllerPass {
    None,
    UnderWay,
    /// It cannot be seen whether the controller runs.
    Perhaps,
}

impl ControllerPass {
    /// For a pool in which some node has yet to get the config.
    pub fn over(pool: &Pool, view: &View) -> Self {
        // A pause is itself a change. If it is the only one, no pass began before it.
        if pool.unobserved_changes <= u32::from(pool.bit.on) {
            return ControllerPass::None;
        }
        match CONTROLLER.liveness(view) {
            Liveness::Alive => ControllerPass::UnderWay,
            Liveness::Down(_) => ControllerPass::None,
            Liveness::Unknown => ControllerPass::Perhaps,
        }
    }
}

pub(crate) fn is_degraded(node: &Node) -> bool {
    matches!(node.meta.annotation(STATE), Some("Degraded" | "Unreconcilable"))
}

/// Judged from the spec and the nodes: a cordon makes an idle pool read `Updating`, and a pause
/// makes a busy one read otherwise.
pub(crate) struct Rollout {
    groups: Arc<[Names; 5]>,
    /// The pool's status has not caught up with its config.
    pub unsettled: bool,
    pub max_unavailable: usize,
}

impl Rollout {
    pub fn of(pool: &Pool, view: &View) -> Result<Self, Gap> {
        let groups = census(pool, &format!("rollout of {}", pool.target_config), view, |node| {
            let is_waiting = node.meta.annotation(DESIRED_CONFIG) != Some(&pool.target_config);
            [true, is_mid_update(node), is_waiting, is_unavailable(node), is_degraded(node)]
        })?;
        let limit = pool.max_unavailable.unwrap_or(Amount::Count(1));
        let max_unavailable = limit.rounded_down(groups[0].len()).max(1);
        Ok(Rollout { groups, unsettled: is_unsettled(pool), max_unavailable })
    }

    pub fn members(&self) -> &Names {
        &self.groups[0]
    }

    pub fn updating(&self) -> &Names {
        &self.groups[1]
    }

    /// Members that have yet to be handed the pool's config.
    pub fn waiting(&self) -> &Names {
        &self.groups[2]
    }

    /// The members that use up `maxUnavailable`.
    pub fn unavailable(&self) -> &Names {
        &self.groups[3]
    }

    pub fn degraded(&self) -> &Names {
        &self.groups[4]
    }

    pub fn is_idle(&self) -> bool {
        self.updating().is_empty() && self.waiting().is_empty() && !self.unsettled
    }
}

fn is_unavailable(node: &Node) -> bool {
    let has = |kind| node.condition(kind).is_some_and(|condition| condition.is_true());
    node.bit.on || !node.is_ready() || is_mid_update(node) || has("DiskPressure") || has("NetworkUnavailable")
}

pub(crate) fn is_unsettled(pool: &Pool) -> bool {
    pool.target_config.is_empty() || pool.target_config != pool.current_config
}

/// `status.controlPlaneTopology` on OpenShift, if it can be read.
pub(crate) fn topology<'a>(view: &View<'a>) -> Option<&'a str> {
    let found =
        view.optional(|| view.first::<Infrastructure>(Query::all(Kind::Infrastructure).named("cluster")));
    found.found().map(|infrastructure| infrastructure.topology.as_str())
}
