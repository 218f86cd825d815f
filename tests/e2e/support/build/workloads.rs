//! Pods of every sort that a drain tells apart, and the built-in kinds around them.

use serde_json::{Value, json};

use super::{Draft, condition};
use crate::support::kind::split_id;
use crate::support::{Api, Kind, Object, ago};

pub(super) const IMAGE: &str = "example.invalid/image:1";

/// A running, ready pod of a ReplicaSet, which any drain evicts. It vanishes as soon as it is deleted.
pub fn pod(id: &str, node: &str) -> Draft {
    let running = json!({"running": {"startedAt": ago(3600)}});
    let mut ready = condition("Ready", true, "");
    ready["lastTransitionTime"] = json!(ago(3600));
    Draft::new(Kind::Pod, id)
        .controlled_by("ReplicaSet", "app")
        .spec(json!({
            "nodeName": node, "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": IMAGE}],
        }))
        .status(json!({
            "phase": "Running", "conditions": [ready],
            "containerStatuses": [container_status("main", true, 0, running)],
        }))
}

pub(super) fn container_status(name: &str, ready: bool, restarts: u32, state: Value) -> Value {
    json!({"name": name, "image": IMAGE, "imageID": "", "ready": ready, "restartCount": restarts, "state": state})
}

/// A budget over the pods labelled `app=<app>`, with the status that its controller would write.
pub fn budget(id: &str, app: &str, disruptions_allowed: u32) -> Draft {
    let healthy = disruptions_allowed + 1;
    Draft::new(Kind::Budget, id)
        .spec(json!({"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}))
        .status(json!({
            "observedGeneration": 1, "disruptionsAllowed": disruptions_allowed,
            "currentHealthy": healthy, "desiredHealthy": 1, "expectedPods": healthy,
        }))
}

/// A Deployment with one ready replica. It and its pod template carry `labels`.
pub fn deployment(id: &str, labels: Value) -> Draft {
    workload(Kind::Deployment, id, labels)
        .status(json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}))
}

/// A DaemonSet that, like its pod template, carries `labels`.
pub fn daemon_set(id: &str, labels: Value) -> Draft {
    workload(Kind::DaemonSet, id, labels)
}

fn workload(kind: Kind, id: &str, labels: Value) -> Draft {
    Draft::new(kind, id).merge(json!({"metadata": {"labels": labels}})).spec(json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": IMAGE}]}},
    }))
}

impl Draft {
    /// A controller that does not exist. With `DaemonSet`, that is a pod whose DaemonSet is gone;
    /// for a live one, see [`Api::daemon_pod`].
    pub fn controlled_by(self, kind: &str, name: &str) -> Self {
        let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
        let metadata = json!({"name": name, "uid": format!("uid-of-{name}")});
        self.owned_by(&Object(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})))
    }

    /// A pod with no controller.
    pub fn bare(self) -> Self {
        self.only(Kind::Pod).merge(json!({"metadata": {"ownerReferences": null}}))
    }

    /// The API's copy of a static pod.
    pub fn mirror(self) -> Self {
        self.bare().annotation("kubernetes.io/config.mirror", "mirror")
    }

    pub fn empty_dir(self) -> Self {
        self.only(Kind::Pod).push("spec", "volumes", json!({"name": "scratch", "emptyDir": {}}))
    }

    /// A pod that asks for one GPU.
    pub fn gpu(mut self) -> Self {
        self.body["spec"]["containers"][0]["resources"] = json!({"limits": {"nvidia.com/gpu": "1"}});
        self.only(Kind::Pod)
    }

    pub fn pending(self) -> Self {
        self.stopped("Pending", json!({"waiting": {"reason": "ContainerCreating"}}))
    }

    pub fn succeeded(self) -> Self {
        self.stopped("Succeeded", json!({"terminated": {"exitCode": 0}}))
    }

    pub fn failed(self) -> Self {
        self.stopped("Failed", json!({"terminated": {"exitCode": 1}}))
    }

    fn stopped(self, phase: &str, state: Value) -> Self {
        let containers = [container_status("main", false, 0, state)];
        self.only(Kind::Pod).not_ready().status(json!({"phase": phase, "containerStatuses": containers}))
    }

    /// A pod that stays, terminating, after its eviction, until [`Api::purge`].
    pub fn slow_to_stop(self) -> Self {
        self.only(Kind::Pod).spec(json!({"terminationGracePeriodSeconds": 600}))
    }

    /// A variable of a pod's container, or of a Deployment's or DaemonSet's template.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        let spec = if self.kind == Kind::Pod { "/spec" } else { "/spec/template/spec" };
        let container =
            self.body.pointer_mut(&format!("{spec}/containers/0")).expect("a kind with containers");
        let mut env = container["env"].as_array().cloned().unwrap_or_default();
        env.push(json!({"name": name, "value": value}));
        container["env"] = env.into();
        self
    }
}

impl Api {
    /// The draft of a pod of the DaemonSet `agent` in its namespace, which this creates if need be.
    pub fn daemon_pod(&self, id: &str, node: &str) -> Draft {
        let owner = format!("{}/agent", split_id(id).0);
        let existing = self.find(Kind::DaemonSet, &owner);
        let owner = existing.unwrap_or_else(|| self.add(daemon_set(&owner, json!({"app": "agent"}))));
        pod(id, node).label("app", "agent").owned_by(&owner)
    }

    /// The ids of the pods on a node, sorted.
    pub fn pods_on(&self, node: &str) -> Vec<String> {
        self.list(Kind::Pod).iter().filter(|pod| pod["spec"]["nodeName"] == node).map(Object::id).collect()
    }

    /// Plays the disruption controller.
    pub fn allow_disruptions(&self, budget: &str, allowed: u32) {
        let status = json!({"disruptionsAllowed": allowed, "currentHealthy": allowed + 1});
        self.patch_status(Kind::Budget, budget, status);
    }
}
