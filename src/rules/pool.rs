//! Which MachineConfigPool a node belongs to, and whether a pool is idle.

use super::controller::{Controller, Fingerprint};
use crate::snapshot::{Amount, Gap, Infrastructure, Kind, Lookup, Node, Pool, Query, View};

pub(crate) const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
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

/// The nodes that the pool's selector matches, some of which may belong to another pool.
pub(crate) fn selected<'a>(pool: &Pool, view: &View<'a>) -> Result<Vec<&'a Node>, Gap> {
    match &pool.selector {
        Some(selector) => view.list(Query::all(Kind::Node).labelled(selector.clone())).complete(),
        None => Ok(Vec::new()),
    }
}

pub(crate) fn members<'a>(pool: &Pool, view: &View<'a>) -> Result<Vec<&'a Node>, Gap> {
    let (pools, nodes) = (view.all::<Pool>(Kind::Pool).complete(), selected(pool, view));
    let (pools, mut nodes) = (pools?, nodes?);
    nodes.retain(|node| choose(node, &pools).is_some_and(|own| own.name() == pool.name()));
    Ok(nodes)
}

/// What the machine config daemon last asked the controller for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Drain { done: bool },
    Uncordon { done: bool },
}

pub(crate) fn request(node: &Node) -> Option<Request> {
    let desired = node.meta.annotation(DESIRED_DRAIN)?;
    let done = node.meta.annotation(APPLIED_DRAIN) == Some(desired);
    match desired.split_once('-')? {
        ("drain", _) => Some(Request::Drain { done }),
        ("uncordon", _) => Some(Request::Uncordon { done }),
        _ => None,
    }
}

/// The node has been handed a config, and pausing its pool no longer stops it.
pub(crate) fn is_mid_update(node: &Node) -> bool {
    let value = |key| node.meta.annotation(key).unwrap_or_default();
    value(CURRENT_CONFIG) != value(DESIRED_CONFIG)
        || value(CURRENT_IMAGE) != value(DESIRED_IMAGE)
        || !matches!(value(STATE), "Done" | "")
        || !matches!(request(node), None | Some(Request::Uncordon { done: true }))
}

pub(crate) fn is_degraded(node: &Node) -> bool {
    matches!(node.meta.annotation(STATE), Some("Degraded" | "Unreconcilable"))
}

/// Judged from the spec and the nodes: a cordon makes an idle pool read `Updating`, and a pause
/// makes a busy one read otherwise.
pub(crate) struct Rollout<'a> {
    pub members: Vec<&'a Node>,
    pub updating: Vec<&'a Node>,
    /// Members that have yet to be handed the pool's config.
    pub waiting: Vec<&'a Node>,
    /// The pool's status has not caught up with its config.
    pub unsettled: bool,
    pub max_unavailable: usize,
}

impl<'a> Rollout<'a> {
    pub fn of(pool: &Pool, view: &View<'a>) -> Result<Self, Gap> {
        let members = members(pool, view)?;
        let behind = |node: &&Node| node.meta.annotation(DESIRED_CONFIG) != Some(&pool.target_config);
        Ok(Rollout {
            updating: members.iter().copied().filter(|node| is_mid_update(node)).collect(),
            waiting: members.iter().copied().filter(behind).collect(),
            unsettled: is_unsettled(pool),
            max_unavailable: pool
                .max_unavailable
                .unwrap_or(Amount::Count(1))
                .rounded_down(members.len())
                .max(1),
            members,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.updating.is_empty() && self.waiting.is_empty() && !self.unsettled
    }

    /// The members that use up `maxUnavailable`.
    pub fn unavailable(&self) -> Vec<&'a Node> {
        let troubled = |node: &Node, kind| node.condition(kind).is_some_and(|condition| condition.is_true());
        let counts = |node: &&Node| {
            node.bit.on
                || !node.is_ready()
                || is_mid_update(node)
                || troubled(node, "DiskPressure")
                || troubled(node, "NetworkUnavailable")
        };
        self.members.iter().copied().filter(counts).collect()
    }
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
