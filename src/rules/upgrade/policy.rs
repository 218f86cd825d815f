//! Which policy object governs a node, and its upgrade settings with the defaults filled in.

use super::{Driver, driver_pod};
use crate::snapshot::{
    Amount, DriverPolicy, EvictionSpec, Gap, JobWait, Kind, Node, ObjectRef, Pod, Query, UpgradePolicy, View,
};

const GPU_OWNER: &str = "nvidia.com/gpu-operator.driver.owner";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Policy {
    pub object: ObjectRef,
    pub auto_upgrade: bool,
    pub driver_version: String,
    /// There is no driver DaemonSet, so no pass sees any node.
    pub driver_disabled: bool,
    /// 0 is no limit.
    pub max_parallel: usize,
    /// `None` for the network operator, which has no such limit.
    pub max_unavailable: Option<Amount>,
    pub jobs: Option<JobWait>,
    /// `None` where a ClusterPolicy leaves it out, which fails every pass at that state.
    pub pod_deletion: Option<EvictionSpec>,
    pub drain: EvictionSpec,
    pub drain_enabled: bool,
}

impl Policy {
    fn of(object: &DriverPolicy) -> Policy {
        let kind = object.meta.kind;
        let own_crd = kind == Kind::NvidiaDriver;
        let gpu = own_crd || kind == Kind::ClusterPolicy;
        let UpgradePolicy {
            auto_upgrade,
            max_parallel_upgrades,
            max_unavailable,
            wait_for_completion,
            pod_deletion,
            drain,
        } = object.upgrade.clone().unwrap_or_default();
        Policy {
            object: object.meta.reference(),
            auto_upgrade: auto_upgrade.unwrap_or(own_crd) && !object.sandbox_workloads,
            driver_version: object.driver_version.clone(),
            driver_disabled: object.driver_disabled,
            max_parallel: max_parallel_upgrades.unwrap_or(1) as usize,
            max_unavailable: gpu.then(|| max_unavailable.unwrap_or(Amount::Percent(25))),
            jobs: wait_for_completion,
            pod_deletion: pod_deletion.or_else(|| own_crd.then(EvictionSpec::default)),
            drain_enabled: drain.as_ref().is_some_and(|drain| drain.enable.unwrap_or(!gpu)),
            drain: drain.unwrap_or_default(),
        }
    }

    /// The network operator's policy goes by the driver pod; without one it is the cluster-wide one.
    pub fn governing(
        driver: Driver,
        node: &Node,
        pod: Option<&Pod>,
        view: &View,
    ) -> Result<Option<Policy>, Gap> {
        let named = |kind, name| {
            view.search(Query::all(kind), |policy: &DriverPolicy| policy.meta.name == name).known()
        };
        let object = match driver {
            Driver::Gpu => {
                let cluster_wide = view.all::<DriverPolicy>(Kind::ClusterPolicy).complete()?;
                let oldest = cluster_wide.into_iter().min_by_key(|policy| policy.meta.creation_timestamp);
                match node
                    .meta
                    .label(GPU_OWNER)
                    .filter(|_| oldest.is_none_or(|policy| policy.uses_driver_crd))
                {
                    Some(owner) => named(Kind::NvidiaDriver, owner)?.or(oldest),
                    None => oldest,
                }
            }
            Driver::Ofed => match pod.and_then(|pod| pod.meta.label("ds-owner")?.strip_prefix("nnp-")) {
                Some(owner) => named(Kind::NicNodePolicy, owner)?,
                None => named(Kind::NicClusterPolicy, "nic-cluster-policy")?,
            },
        };
        Ok(object.map(Policy::of))
    }

    /// The policy's `drain`, with the term that spares pods which opted out.
    pub fn drain_spec(&self, driver: Driver) -> EvictionSpec {
        let terms = [
            self.drain.pod_selector.as_str(),
            if self.drain_enabled { driver.drain_skip_term() } else { "" },
        ];
        let pod_selector = terms.into_iter().filter(|term| !term.is_empty()).collect::<Vec<_>>().join(",");
        let timeout_seconds = Some(self.drain.timeout_seconds.unwrap_or(300));
        EvictionSpec { enable: None, pod_selector, timeout_seconds, ..self.drain.clone() }
    }
}

/// Whether the operator, when it runs, goes on with this node's upgrade.
pub(crate) fn auto_upgrade_is_on(driver: Driver, node: &Node, view: &View) -> Result<bool, Gap> {
    let is_on =
        |pod| Ok(Policy::governing(driver, node, pod, view)?.is_some_and(|policy| policy.auto_upgrade));
    if driver == Driver::Gpu {
        return is_on(None);
    }
    let per_node = view.all::<DriverPolicy>(Kind::NicNodePolicy);
    if per_node.items.is_empty() {
        // An unread NicNodePolicy could only keep the upgrade going, so it matters only to a no.
        return if is_on(None)? { Ok(true) } else { per_node.complete().map(|_| false) };
    }
    match driver_pod(driver, node.name(), view)? {
        Some(pod) => is_on(Some(pod)),
        // Between two pods nothing says which policy is the node's.
        None => Ok(is_on(None)? || per_node.items.iter().any(|policy| Policy::of(policy).auto_upgrade)),
    }
}
