//! Objects with just the fields that the rules read.

use super::{NODE, minutes_ago, now};
use crate::rules::maintenance::{self, RECORD, SHARED_PREFIX};
use crate::rules::upgrade::Driver;
use crate::snapshot::{
    Condition, Container, ControllerRevision, DaemonSet, Deployment, DriverPolicy, EvictionSpec, Kind, Lease,
    Maintenance, MaintenancePhase, Meta, Node, Owner, Pod, PodPhase, Pool, Selector, Skyhook, UpgradePolicy,
};

pub(crate) const NAMESPACE: &str = "default";
/// The revision that the driver DaemonSets are at.
pub(crate) const CURRENT: &str = "v2";

pub(crate) fn meta(kind: Kind, name: &str) -> Meta {
    let namespace = if kind.resource().namespaced { NAMESPACE } else { "" }.to_owned();
    Meta { kind, namespace, name: name.to_owned(), uid: format!("uid-{name}"), ..Meta::default() }
}

pub(crate) fn annotated(mut meta: Meta, key: &str, value: &str) -> Meta {
    meta.annotations.set(key, Some(value));
    meta
}

pub(crate) fn node(name: &str) -> Node {
    let ready = Condition { kind: "Ready".to_owned(), status: "True".to_owned(), ..Condition::default() };
    Node { meta: meta(Kind::Node, name), conditions: vec![ready], ..Node::default() }
}

/// An idle pool of the nodes that have the label `role/<name>`.
pub(crate) fn pool(name: &str) -> Pool {
    Pool {
        meta: meta(Kind::Pool, name),
        selector: Some(Selector::exists(&format!("role/{name}"))),
        target_config: "rendered-1".to_owned(),
        current_config: "rendered-1".to_owned(),
        ..Pool::default()
    }
}

pub(crate) fn controller(kind: &str, name: &str) -> Owner {
    let (api_version, kind, name) = ("apps/v1".to_owned(), kind.to_owned(), name.to_owned());
    Owner { api_version, kind, name, controller: true, ..Owner::default() }
}

/// A ready pod of a ReplicaSet.
pub(crate) fn pod(name: &str) -> Pod {
    Pod {
        meta: Meta { owners: vec![controller("ReplicaSet", "app")], ..meta(Kind::Pod, name) },
        node: NODE.to_owned(),
        phase: PodPhase::Running,
        ready_condition: true,
        containers: vec![Container { ready: true, ..Container::default() }],
        ..Pod::default()
    }
}

pub(crate) fn labelled_pod(name: &str, key: &str, value: &str) -> Pod {
    let mut pod = pod(name);
    pod.meta.labels.set(key, Some(value));
    pod
}

pub(crate) fn daemonset(name: &str) -> DaemonSet {
    DaemonSet { meta: meta(Kind::DaemonSet, name), ..DaemonSet::default() }
}

pub(crate) fn deployment(name: &str, key: &str, value: &str) -> Deployment {
    let pod_labels = [(key, value)].into_iter().collect();
    Deployment { meta: meta(Kind::Deployment, name), pod_labels, ready_replicas: 1, ..Deployment::default() }
}

pub(crate) fn renewed_lease(name: &str) -> Lease {
    Lease { meta: meta(Kind::Lease, name), renewed: Some(now()), duration_seconds: 15, ..Lease::default() }
}

pub(crate) fn old_lease(name: &str, minutes: i64) -> Lease {
    Lease { renewed: Some(minutes_ago(minutes)), ..renewed_lease(name) }
}

pub(crate) fn operator(driver: Driver) -> Deployment {
    match driver {
        Driver::Gpu => deployment("gpu", "app.kubernetes.io/component", "gpu-operator"),
        Driver::Ofed => deployment("network", "app.kubernetes.io/name", "network-operator"),
    }
}

pub(crate) fn maintenance_operator() -> Deployment {
    deployment("maintenance", "app.kubernetes.io/component", "maintenance-operator-controller-manager")
}

/// A policy with autoUpgrade on, after `edit`.
pub(crate) fn policy(driver: Driver, edit: impl FnOnce(&mut UpgradePolicy)) -> DriverPolicy {
    let pod_deletion = Some(EvictionSpec::default());
    let mut upgrade = UpgradePolicy { auto_upgrade: Some(true), pod_deletion, ..UpgradePolicy::default() };
    edit(&mut upgrade);
    let meta = match driver {
        Driver::Gpu => meta(Kind::ClusterPolicy, "cluster-policy"),
        Driver::Ofed => meta(Kind::NicClusterPolicy, "nic-cluster-policy"),
    };
    DriverPolicy { meta, upgrade: Some(upgrade), ..DriverPolicy::default() }
}

pub(crate) fn driver_daemonset(driver: Driver) -> (DaemonSet, ControllerRevision) {
    let revision = ControllerRevision {
        meta: meta(Kind::ControllerRevision, &format!("{driver}-driver-{CURRENT}")),
        revision: 2,
        images: Vec::new(),
    };
    (daemonset(&format!("{driver}-driver")), revision)
}

pub(crate) fn driver_pod(driver: Driver, node: &str, revision: &str) -> Pod {
    let name = format!("{driver}-driver-{node}-{revision}");
    let mut pod = match driver {
        Driver::Gpu => labelled_pod(&name, "app.kubernetes.io/component", "nvidia-driver"),
        Driver::Ofed => labelled_pod(&name, "nvidia.com/ofed-driver", ""),
    };
    pod.meta.labels.set("controller-revision-hash", Some(revision));
    pod.meta.owners = vec![controller("DaemonSet", &format!("{driver}-driver"))];
    Pod { node: node.to_owned(), ..pod }
}

/// `record` is what the operator noted of the cordon that it found.
pub(crate) fn node_maintenance(owner: &str, phase: MaintenancePhase, record: Option<bool>) -> Maintenance {
    let mut new = Maintenance { phase, ..maintenance::new(NAMESPACE, SHARED_PREFIX, NODE, owner) };
    new.meta.has_finalizers = phase >= MaintenancePhase::Scheduled;
    new.meta.annotations.set(RECORD, record.map(|found_on| if found_on { "true" } else { "false" }));
    new
}

pub(crate) fn nodewright(name: &str) -> Skyhook {
    Skyhook { meta: meta(Kind::NodeWright, name), ..Skyhook::default() }
}
