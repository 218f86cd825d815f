//! A workload's last ready pod waits for a replacement, beside the real Deployment controller and scheduler.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use super::kubelet::Kubelet;
use super::roomy;
use super::worlds::template;
use crate::support::*;

fn is_ready(pod: &Object) -> bool {
    pod["status"]["phase"] == "Running" && !pod.is_terminating()
}

fn ready_pods(cluster: &Cluster) -> BTreeSet<String> {
    cluster.list(Kind::Pod).iter().filter(|pod| is_ready(pod)).map(Object::id).collect()
}

/// One replica on each of `nodes`, which may repeat. The nodes `a`, `b` and `spare` all exist afterwards.
fn add_replicas(cluster: &Cluster, nodes: [&str; 2]) {
    cluster.add_all([roomy("a", 4), roomy("b", 4)]);
    cluster.cordon_as("kubectl", "a");
    cluster.cordon_as("kubectl", "b");
    let selector = json!({"matchLabels": {"app": "web"}});
    let spec = json!({"replicas": 0, "selector": selector, "template": template("web", json!({}))});
    cluster.add(Draft::new(Kind::Deployment, "web").spec(spec));
    for (placed, node) in nodes.into_iter().enumerate() {
        cluster.uncordon_as("kubectl", node);
        cluster.patch(Kind::Deployment, "web", json!({"spec": {"replicas": placed + 1}}));
        eventually("the new replica is ready", || ready_pods(cluster).len() == placed + 1);
        cluster.cordon_as("kubectl", node);
    }
    cluster.uncordon_as("kubectl", "a");
    cluster.uncordon_as("kubectl", "b");
    cluster.add(roomy("spare", 4));
}

fn keeps_a_ready_pod(command: &str, nodes: [&str; 2]) {
    let cluster = Cluster::new();
    let _controllers = cluster.start_controllers();
    let kubelet = Kubelet::start(cluster.api());
    add_replicas(&cluster, nodes);
    let old_pods = ready_pods(&cluster);
    let version = cluster.add(Draft::new(Kind::ServiceAccount, "start")).version().to_owned();
    kubelet.starts_pods.store(false, Ordering::Relaxed);

    let mut running = cluster.nodemaint(command).spawn();
    running.wait_for("is the last ready pod of deployment/web");
    assert_eq!(ready_pods(&cluster).len(), 1);
    kubelet.starts_pods.store(true, Ordering::Relaxed);
    running.wait().success().never_says("waits no longer");

    assert!(ready_pods(&cluster).is_disjoint(&old_pods));
    let mut ready = old_pods;
    for (_, pod) in cluster.changes_since(Kind::Pod, &version) {
        if is_ready(&pod) {
            ready.insert(pod.id());
        } else {
            ready.remove(&pod.id());
        }
        assert!(!ready.is_empty(), "nothing was ready once {} changed", pod.id());
    }
}

#[test]
fn a_drain_of_two_nodes_keeps_a_ready_pod() {
    keeps_a_ready_pod("drain a b --reason rack --yes", ["a", "b"]);
}

#[test]
fn a_rollout_keeps_a_ready_pod_while_two_nodes_drain_at_once() {
    keeps_a_ready_pod("run a b --drain --max-parallel 2 --settle 0 --reason rack --yes -- true", ["a", "b"]);
}

#[test]
fn a_rollout_keeps_a_ready_pod_if_one_node_has_both_replicas() {
    keeps_a_ready_pod("run a --drain --settle 0 --reason rack --yes -- true", ["a", "a"]);
}

/// There are no controllers here, so the replacement stays as it is.
#[test]
fn a_rerun_waits_too_and_a_drain_of_one_node_does_not() {
    let cluster = Cluster::new();
    let replica = |name, node| pod(name, node).label("app", "web");
    cluster.add_all([roomy("a", 4), roomy("b", 4), roomy("spare", 4)]);
    cluster.add_all([replica("web-1", "a"), replica("web-2", "b")]);
    let plan = cluster.run("drain a b --reason rack --dry-run").success();
    plan.says("web-1").says("web-2").says("maybe");
    cluster.run("check a b").success().says("maybe");

    cluster.add(replica("web-3", "spare").pending());
    for _ in 0..2 {
        cluster.run("drain a b --reason rack --timeout 2s --yes").code(4).says("pod web-3 is not ready");
        assert_eq!(cluster.ids(Kind::Pod), ["default/web-2", "default/web-3"]);
    }
    cluster.run("drain b --reason rack --yes").success();
    assert_eq!(cluster.ids(Kind::Pod), ["default/web-3"]);
}
