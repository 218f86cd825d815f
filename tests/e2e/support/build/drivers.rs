//! The GPU and network operators, with their policies and driver pods.

use serde_json::{Value, json};

use super::workloads::{IMAGE, container_status};
use super::{Draft, Liveness, daemon_set, deployment, merge, node, pod};
use crate::support::{Api, Kind, Object, ago};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Gpu,
    Ofed,
}

impl Driver {
    /// The network operator's ID in requestor mode.
    pub const REQUESTOR_ID: &str = "nvidia.doca-driver-upgrade";

    fn pick<T>(self, gpu: T, ofed: T) -> T {
        if self == Driver::Gpu { gpu } else { ofed }
    }

    /// As `--driver` takes it.
    pub fn name(self) -> &'static str {
        self.pick("gpu", "ofed")
    }

    /// Its operator's field manager.
    pub fn manager(self) -> &'static str {
        self.pick("gpu-operator", "manager")
    }

    pub fn namespace(self) -> &'static str {
        self.pick("gpu-operator", "network-operator")
    }

    /// `nvidia.com/<driver>-driver-upgrade<suffix>`.
    pub fn key(self, suffix: &str) -> String {
        format!("nvidia.com/{}-driver-upgrade{suffix}", self.name())
    }

    pub fn state_label(self) -> String {
        self.key("-state")
    }

    pub fn skip_label(self) -> String {
        self.key(".skip")
    }

    /// The annotation that says that the upgrade found the node cordoned.
    pub fn was_cordoned(self) -> String {
        self.key(".node-initial-state.unschedulable")
    }

    /// The id of its driver pod on a node.
    pub fn pod_id(self, node: &str) -> String {
        format!("{}-{node}", self.daemon_set_id())
    }

    pub fn daemon_set_id(self) -> String {
        format!("{}/{}", self.namespace(), self.pick("nvidia-driver-daemonset", "mofed-ds"))
    }

    pub fn deployment_id(self) -> String {
        format!("{0}/{0}", self.namespace())
    }

    /// The kind and name of its policy.
    pub fn policy(self) -> (Kind, &'static str) {
        self.pick((Kind::ClusterPolicy, "cluster-policy"), (Kind::NicClusterPolicy, "nic-cluster-policy"))
    }

    fn policy_spec(self, upgrade_policy: Value) -> Value {
        json!({self.pick("driver", "ofedDriver"): {"upgradePolicy": upgrade_policy}})
    }

    fn pod_labels(self) -> Value {
        self.pick(
            json!({"app": "nvidia-driver-daemonset", "app.kubernetes.io/component": "nvidia-driver"}),
            json!({"nvidia.com/ofed-driver": "", "ds-owner": "NicClusterPolicy"}),
        )
    }
}

/// All but `Stale` are of the DaemonSet's current revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverPod {
    /// Ready, with the old driver.
    Stale,
    /// Running, and not ready yet.
    Starting,
    Ready,
    /// Restarted often enough to fail the upgrade.
    Crashing,
    /// Its init container, k8s-driver-manager, is at work.
    ManagerRunning,
    /// That init container is in a crash loop.
    ManagerCrashing,
}

/// For [`Api::install`]. By default it is alive, works in place, and has autoUpgrade on.
#[derive(Clone, Debug)]
#[must_use = "an operator does nothing until cluster.install(operator)"]
pub struct DriverOperator {
    driver: Driver,
    liveness: Liveness,
    policy: Value,
    requestor_mode: bool,
}

impl DriverOperator {
    pub fn new(driver: Driver) -> Self {
        let policy = json!({"autoUpgrade": true, "maxParallelUpgrades": 1});
        let policy = DriverOperator { driver, liveness: Liveness::Alive, policy, requestor_mode: false };
        // A real ClusterPolicy gets these from its CRD's defaults and from the Helm chart.
        policy.policy(
            driver.pick(json!({"maxUnavailable": "25%", "podDeletion": {"timeoutSeconds": 300}}), json!({})),
        )
    }

    pub fn gpu() -> Self {
        DriverOperator::new(Driver::Gpu)
    }

    pub fn ofed() -> Self {
        DriverOperator::new(Driver::Ofed)
    }

    /// Installed, but its Lease has expired.
    pub fn dead(self) -> Self {
        DriverOperator { liveness: Liveness::Dead, ..self }
    }

    /// Merges into the `upgradePolicy`.
    pub fn policy(mut self, patch: Value) -> Self {
        merge(&mut self.policy, patch);
        self
    }

    /// It asks for `default/nvidia-operator-<node>` as [`Driver::REQUESTOR_ID`].
    pub fn requestor_mode(self) -> Self {
        assert_eq!(self.driver, Driver::Ofed, "only the network operator has a requestor mode");
        DriverOperator { requestor_mode: true, ..self }
    }

    fn deploy(&self, api: &Api) {
        let label = self.driver.pick("app.kubernetes.io/component", "app.kubernetes.io/name");
        let mut operator = deployment(&self.driver.deployment_id(), json!({label: self.driver.namespace()}));
        if self.requestor_mode {
            operator = operator
                .env("MAINTENANCE_OPERATOR_ENABLED", "true")
                .env("MAINTENANCE_OPERATOR_REQUESTOR_ID", Driver::REQUESTOR_ID)
                .env("MAINTENANCE_OPERATOR_REQUESTOR_NAMESPACE", "default")
                .env("MAINTENANCE_OPERATOR_NODE_MAINTENANCE_PREFIX", "nvidia-operator");
        }
        api.controller(
            operator,
            self.driver.pick("53822513.nvidia.com", "12620820.mellanox.com"),
            self.liveness,
        );
    }
}

impl Api {
    /// Creates the Deployment, Lease, policy, driver DaemonSet and its revisions `old` and `new`.
    /// A second call replaces the first three, as for a switch of mode, and keeps the pods.
    pub fn install(&self, operator: DriverOperator) -> Installed {
        let driver = operator.driver;
        operator.deploy(self);
        let (kind, name) = driver.policy();
        self.replace(Draft::new(kind, name).spec(driver.policy_spec(operator.policy)));
        let id = driver.daemon_set_id();
        let daemon_set = self.find(Kind::DaemonSet, &id).unwrap_or_else(|| {
            let daemon_set = self.add(daemon_set(&id, driver.pod_labels()));
            for (revision, hash) in [(1, "old"), (2, "new")] {
                let body =
                    json!({"metadata": {"labels": driver.pod_labels()}, "revision": revision, "data": {}});
                let draft = Draft::new(Kind::Revision, &format!("{id}-{hash}")).merge(body);
                self.add(draft.label("controller-revision-hash", hash).owned_by(&daemon_set));
            }
            daemon_set
        });
        Installed { driver, api: self.clone(), daemon_set }
    }
}

/// An installed operator, through which a test plays it and the DaemonSet controller.
#[derive(Clone)]
pub struct Installed {
    pub driver: Driver,
    api: Api,
    daemon_set: Object,
}

impl Installed {
    /// A new, uncordoned node in `state` (empty for no label), with a driver pod.
    pub fn add_node(&self, name: &str, state: &str, pod: DriverPod) {
        self.api.add(node(name));
        self.manage(name, state, pod);
    }

    /// Gives an existing node a state (empty for no label) and a driver pod.
    pub fn manage(&self, node: &str, state: &str, pod: DriverPod) {
        if self.driver == Driver::Gpu {
            self.write(node, json!({"annotations": {self.driver.key("-enabled"): "true"}}));
        }
        self.set_state(node, state);
        self.set_pod(node, pod);
    }

    fn write(&self, node: &str, metadata: Value) {
        self.api.patch_as(self.driver.manager(), Kind::Node, node, json!({"metadata": metadata}));
    }

    /// The node's state label; empty if there is none.
    pub fn state(&self, node: &str) -> String {
        self.api.node(node).label(&self.driver.state_label()).unwrap_or_default().to_owned()
    }

    /// Writes the label alone; empty removes it.
    pub fn set_state(&self, node: &str, state: &str) {
        self.write(
            node,
            json!({"labels": {self.driver.state_label(): (!state.is_empty()).then_some(state)}}),
        );
    }

    /// Sets the annotation [`Driver::key`] of `suffix` as the operator.
    pub fn mark(&self, node: &str, suffix: &str, value: &str) {
        self.write(node, json!({"annotations": {self.driver.key(suffix): value}}));
    }

    /// Cordons as the operator.
    pub fn cordon(&self, node: &str) {
        self.api.cordon_as(self.driver.manager(), node);
    }

    pub fn has_pod(&self, node: &str) -> bool {
        self.api.exists(Kind::Pod, &self.driver.pod_id(node))
    }

    /// Replaces the node's driver pod, and keeps the DaemonSet's desired number equal to its pods.
    pub fn set_pod(&self, node: &str, state: DriverPod) {
        self.api.replace(self.pod(node, state));
        let is_ours = |pod: &&Object| pod["metadata"]["ownerReferences"][0]["uid"] == self.daemon_set.uid();
        self.set_desired(self.api.list(Kind::Pod).iter().filter(is_ours).count());
    }

    /// A number other than that of its pods halts all upgrades.
    pub fn set_desired(&self, pods: usize) {
        self.api.patch_status(
            Kind::DaemonSet,
            &self.daemon_set.id(),
            json!({"desiredNumberScheduled": pods}),
        );
    }

    /// The draft of a driver pod, to refine and pass to [`Api::replace`].
    pub fn pod(&self, node: &str, state: DriverPod) -> Draft {
        let crash_loop = || json!({"waiting": {"reason": "CrashLoopBackOff"}});
        let draft = pod(&self.driver.pod_id(node), node)
            .owned_by(&self.daemon_set)
            .merge(json!({"metadata": {"labels": self.driver.pod_labels()}}))
            .label("controller-revision-hash", if state == DriverPod::Stale { "old" } else { "new" });
        let draft = match state {
            DriverPod::Stale | DriverPod::Ready => draft,
            DriverPod::Starting => draft.not_ready(),
            DriverPod::Crashing => draft
                .not_ready()
                .status(json!({"containerStatuses": [container_status("main", false, 11, crash_loop())]})),
            DriverPod::ManagerRunning | DriverPod::ManagerCrashing => draft.pending(),
        };
        let name = "k8s-driver-manager";
        let manager = match state {
            DriverPod::ManagerRunning => {
                container_status(name, false, 0, json!({"running": {"startedAt": ago(60)}}))
            }
            DriverPod::ManagerCrashing => container_status(name, false, 11, crash_loop()),
            _ if self.driver == Driver::Ofed => return draft,
            _ => container_status(name, true, 0, json!({"terminated": {"exitCode": 0}})),
        };
        draft
            .spec(json!({"initContainers": [{"name": name, "image": IMAGE}]}))
            .status(json!({"initContainerStatuses": [manager]}))
    }

    /// Replaces the GPU operator's validator pod on the node.
    pub fn set_validator(&self, node: &str, ready: bool) {
        let (app, namespace) = ("nvidia-operator-validator", self.driver.namespace());
        let id = format!("{namespace}/{app}");
        let existing = self.api.find(Kind::DaemonSet, &id);
        let owner = existing.unwrap_or_else(|| self.api.add(daemon_set(&id, json!({"app": app}))));
        let draft = pod(&format!("{id}-{node}"), node).label("app", app).owned_by(&owner);
        self.api.replace(if ready { draft } else { draft.not_ready() });
    }

    /// Merges into the `upgradePolicy`.
    pub fn patch_policy(&self, patch: Value) {
        let (kind, name) = self.driver.policy();
        self.api.patch(kind, name, json!({"spec": self.driver.policy_spec(patch)}));
    }

    /// Deletes the Deployment alone, which orphans the upgrades under way.
    pub fn uninstall(&self) {
        self.api.delete(Kind::Deployment, &self.driver.deployment_id());
    }
}
