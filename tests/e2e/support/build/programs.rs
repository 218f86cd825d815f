//! Controllers and their leader Leases; Skyhook, NodeWright and kured.

use serde_json::{Value, json};

use super::{Draft, daemon_set, deployment};
use crate::support::kind::split_id;
use crate::support::{Api, Kind, ago};

/// The annotation of kured's DaemonSet that holds its lock.
pub const KURED_LOCK: &str = "weave.works/kured-node-lock";

/// Whether an installed controller is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    /// Its Lease has expired, and it has no ready replica.
    Dead,
}

/// Nobody renews it, so a live Lease lasts an hour.
pub fn lease(id: &str, liveness: Liveness) -> Draft {
    let (age, duration) = if liveness == Liveness::Alive { (0, 3600) } else { (3600, 15) };
    let renewed = ago(age).replace('Z', ".000000Z");
    Draft::new(Kind::Lease, id)
        .spec(json!({"holderIdentity": "leader", "renewTime": renewed, "leaseDurationSeconds": duration}))
}

/// A Skyhook that selects every node.
pub fn skyhook(name: &str) -> Draft {
    Draft::new(Kind::Skyhook, name).finalizer("skyhook.nvidia.com/skyhook").spec(json!({"nodeSelectors": {}}))
}

/// A NodeWright that selects every node.
pub fn nodewright(name: &str) -> Draft {
    let finalizer = "nodewright.nvidia.com/nodewright";
    Draft::new(Kind::NodeWright, name).finalizer(finalizer).spec(json!({"nodeSelectors": {}}))
}

/// kured's DaemonSet, `kube-system/kured`, with no lock.
pub fn kured() -> Draft {
    daemon_set("kube-system/kured", json!({"name": "kured"}))
}

/// A value for [`KURED_LOCK`], taken on a node that was not cordoned. A TTL of 0 never expires.
pub fn kured_lock(node: &str, seconds_ago: i64, ttl_seconds: i64) -> String {
    let (created, ttl) = (ago(seconds_ago), ttl_seconds * 1_000_000_000);
    json!({"nodeID": node, "metadata": {"unschedulable": false}, "created": created, "TTL": ttl}).to_string()
}

impl Draft {
    /// The node is cordoned by the NodeWright `name`, whether or not that exists.
    pub fn cordoned_by_nodewright(self, name: &str) -> Self {
        self.cordoned_with("manager", &format!("nodewright.nvidia.com/cordon_{name}"), "true")
    }

    /// The node is cordoned by the Skyhook `name`, whether or not that exists.
    pub fn cordoned_by_skyhook(self, name: &str) -> Self {
        self.cordoned_with("manager", &format!("skyhook.nvidia.com/cordon_{name}"), "true")
    }
}

impl Api {
    /// Installs a Deployment and the Lease `lease_name` beside it, replacing earlier ones.
    pub fn controller(&self, deployment: Draft, lease_name: &str, liveness: Liveness) {
        let lease = lease(&format!("{}/{lease_name}", split_id(&deployment.id).0), liveness);
        let ready = u32::from(liveness == Liveness::Alive);
        for draft in [deployment.status(json!({"readyReplicas": ready, "availableReplicas": ready})), lease] {
            self.replace(draft);
        }
    }

    /// Creates the object anew, with a new uid.
    pub fn replace(&self, draft: Draft) {
        self.purge(draft.kind, &draft.id);
        self.add(draft);
    }

    pub fn nodewright_operator(&self, liveness: Liveness) {
        let labels: Value =
            json!({"app.kubernetes.io/part-of": "nodewright", "control-plane": "controller-manager"});
        let operator = deployment("nodewright/nodewright-controller-manager", labels);
        self.controller(operator, "3c22c1ae.nvidia.com", liveness);
    }
}
