//! One-line scenes. Each adds a new node, and any of them can share a cluster.

use serde_json::json;

use super::{
    DriverOperator, DriverPod, Installed, KURED_LOCK, Liveness, kured, kured_lock, maintenance, node,
    nodewright,
};
use crate::support::{Api, Kind};

impl Api {
    /// Verdict `free`.
    pub fn free_nodes(&self, names: &[&str]) {
        self.add_all(names.iter().map(|name| node(name)));
    }

    /// Verdict `orphaned`, claim `skyhook/retired`: the NodeWright that cordoned it is gone.
    pub fn orphaned_node(&self, name: &str) {
        self.add(node(name).cordoned_by_nodewright("retired"));
    }

    /// Verdict `held`, claim `manual`.
    pub fn hand_cordoned_node(&self, name: &str) {
        self.add(node(name).cordoned_by("kubectl"));
    }

    /// Verdict `unverified`, claim `program/mystery-controller`.
    pub fn unverified_node(&self, name: &str) {
        self.add(node(name).cordoned_by("mystery-controller"));
    }

    /// Verdict `held`, claim `upgrade/gpu`: in `pod-restart-required`, with its new driver starting.
    pub fn upgrading_node(&self, name: &str) -> Installed {
        self.gpu_node(name, "pod-restart-required", DriverPod::Starting)
    }

    /// Verdict `held`, claim `upgrade/gpu`: in `upgrade-failed`, with its new driver crashing.
    pub fn failed_upgrade_node(&self, name: &str) -> Installed {
        self.gpu_node(name, "upgrade-failed", DriverPod::Crashing)
    }

    fn gpu_node(&self, name: &str, state: &str, pod: DriverPod) -> Installed {
        let gpu = self.install(DriverOperator::gpu());
        gpu.add_node(name, state, pod);
        gpu.cordon(name);
        gpu
    }

    /// Verdict `held`: the Ready NodeMaintenance of `owner`, whose id this returns, has cordoned it.
    pub fn node_in_maintenance(&self, name: &str, owner: &str) -> String {
        self.maintenance_operator(Liveness::Alive);
        self.add(node(name).cordoned_by("manager"));
        self.add(maintenance(name, owner).phase("Ready")).id()
    }

    /// Verdict `held`, claim `skyhook/tuning`.
    pub fn nodewright_node(&self, name: &str) {
        self.free_nodes(&[name]);
        self.nodewright_takes(name);
    }

    /// The live NodeWright `tuning` starts work on an existing node. Fit for a proxy hook.
    pub fn nodewright_takes(&self, node: &str) {
        if !self.exists(Kind::NodeWright, "tuning") {
            self.nodewright_operator(Liveness::Alive);
            self.add(nodewright("tuning"));
        }
        let annotations = json!({"nodewright.nvidia.com/cordon_tuning": "true", "nodewright.nvidia.com/status_tuning": "in_progress"});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}});
        self.patch_as("manager", Kind::Node, node, patch);
    }

    /// Verdict `held`, claim `kured`. It takes the lock from any earlier node.
    pub fn rebooting_node(&self, name: &str) {
        self.replace(kured().annotation(KURED_LOCK, &kured_lock(name, 60, 0)));
        self.add(node(name).cordoned_by("kured"));
    }
}
