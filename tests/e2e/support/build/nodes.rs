//! Nodes.

use serde_json::json;

use super::{Draft, condition};
use crate::support::{Api, Kind, ago};

/// A Ready, schedulable Linux node.
pub fn node(name: &str) -> Draft {
    Draft::new(Kind::Node, name)
        .created_by("kubelet")
        .label("kubernetes.io/hostname", name)
        .label("kubernetes.io/os", "linux")
        .status(json!({"conditions": [condition("Ready", true, "KubeletReady")]}))
}

pub fn gpu_node(name: &str) -> Draft {
    node(name).status(json!({"allocatable": {"nvidia.com/gpu": "8"}, "nodeInfo": {"bootID": "first"}}))
}

impl Draft {
    /// `kubectl` is a person; `gpu-operator`, `manager`, `kured` and the like are programs.
    pub fn cordoned_by(self, manager: &str) -> Self {
        self.only(Kind::Node).then(manager, json!({"spec": {"unschedulable": true}}))
    }

    /// One write that cordons and sets an annotation, so that one entry of managedFields owns both.
    pub fn cordoned_with(self, manager: &str, key: &str, value: &str) -> Self {
        let patch = json!({"metadata": {"annotations": {key: value}}, "spec": {"unschedulable": true}});
        self.only(Kind::Node).then(manager, patch)
    }

    /// Adds the taint that dates a cordon. Nothing removes it after an uncordon.
    pub fn cordoned_since(self, seconds_ago: i64) -> Self {
        let key = "node.kubernetes.io/unschedulable";
        let taint = json!({"key": key, "effect": "NoSchedule", "timeAdded": ago(seconds_ago)});
        self.only(Kind::Node).push("spec", "taints", taint)
    }

    /// A node whose kubelet is down, or a running pod that fails its probe.
    pub fn not_ready(mut self) -> Self {
        if self.kind == Kind::Pod {
            self.body["status"]["containerStatuses"][0]["ready"] = json!(false);
        }
        self.status(json!({"conditions": [condition("Ready", false, "NotReady")]}))
    }
}

impl Api {
    /// Makes the nodes look as if their last change was an hour ago. What has only just begun is no finding.
    pub fn age_nodes_by_an_hour(&self) {
        for node in self.list(Kind::Node) {
            let mut conditions = node["status"]["conditions"].clone();
            for condition in conditions.as_array_mut().unwrap() {
                condition["lastTransitionTime"] = json!(ago(3600));
            }
            let node = self.patch_status(Kind::Node, node.name(), json!({"conditions": conditions}));
            let mut writes = node["metadata"]["managedFields"].as_array().unwrap().clone();
            // The server ignores a patch that changes nothing but these times.
            writes.retain(|write| write["subresource"] != "status");
            for write in &mut writes {
                write["time"] = json!(ago(3600));
            }
            self.patch(Kind::Node, node.name(), json!({"metadata": {"managedFields": writes}}));
        }
    }

    /// Plays the kubelet.
    pub fn set_node_ready(&self, name: &str, ready: bool) {
        let reason = if ready { "KubeletReady" } else { "NotReady" };
        self.patch_status(Kind::Node, name, json!({"conditions": [condition("Ready", ready, reason)]}));
    }
}
