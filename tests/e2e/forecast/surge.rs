//! `--surge` beside the real Deployment controller.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use super::kubelet::Kubelet;
use super::roomy;
use super::worlds::template;
use crate::support::*;

const SURGE: &str = "drain n1 --surge --reason fan --yes";

fn is_ready(pod: &Object) -> bool {
    pod["status"]["phase"] == "Running" && !pod.is_terminating()
}

/// One replica on n1, under a budget that allows nothing. n2 is empty.
fn add_a_lone_replica(cluster: &Cluster) {
    let selector = json!({"matchLabels": {"app": "auth"}});
    cluster.add_all([
        roomy("n1", 4),
        Draft::new(Kind::Deployment, "auth")
            .spec(json!({"selector": selector, "template": template("auth", json!({}))})),
        Draft::new(Kind::Budget, "auth").spec(json!({"minAvailable": 1, "selector": selector})),
    ]);
    eventually("it is ready", || {
        cluster.get(Kind::Deployment, "auth")["status"]["availableReplicas"] == 1
            && cluster.get(Kind::Budget, "auth")["status"]["currentHealthy"] == 1
    });
    cluster.add(roomy("n2", 4));
}

fn with_the_optional_role(cluster: &Cluster) -> User {
    let first_document = include_str!("../../../docs/rbac/surge.yaml").split("\n---\n").next().unwrap();
    let role: Value = serde_yaml::from_str(first_document).unwrap();
    cluster.user_with(
        shipped_rules("nodemaint-operate").into_iter().chain(role["rules"].as_array().unwrap().clone()),
    )
}

#[test]
fn a_pod_is_ready_at_every_moment_of_a_surge() {
    let cluster = Cluster::new();
    let (_controllers, _kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    add_a_lone_replica(&cluster);
    cluster.run("check n1").code(5).says("--surge avoids it");
    cluster.unchanged_by(|| cluster.run(SURGE).code(1).says("may not patch deployments"));

    cluster.nodemaint(SURGE).arg("--dry-run=client").user(&User::reader()).run().success().says("restart");

    let old = cluster.list(Kind::Pod).remove(0);
    cluster.nodemaint(SURGE).user(&with_the_optional_role(&cluster)).run().success().says("restart");
    let mut ready = BTreeSet::from([old.id()]);
    for (_, pod) in cluster.changes_since(Kind::Pod, old.version()) {
        let _ = if is_ready(&pod) { ready.insert(pod.id()) } else { ready.remove(&pod.id()) };
        assert!(!ready.is_empty(), "nothing was ready once {} changed", pod.id());
    }
    assert_eq!((Vec::from_iter(ready), cluster.pods_on("n1")), (cluster.pods_on("n2"), vec![]));
    cluster.run("history").says("restart");
}

#[test]
fn the_old_pod_stays_while_the_new_one_is_not_ready_and_a_rerun_restarts_nothing() {
    let cluster = Cluster::new();
    let (_controllers, kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    add_a_lone_replica(&cluster);
    kubelet.starts_pods.store(false, Ordering::Relaxed);
    let (user, old) = (with_the_optional_role(&cluster), cluster.pods_on("n1"));
    for _ in 0..2 {
        let output = cluster.nodemaint(SURGE).args(["--timeout", "3s"]).user(&user).run();
        output.code(4).says("keeps this pod until its new one is ready");
        assert_eq!(cluster.pods_on("n1"), old);
        assert_eq!(cluster.get(Kind::Deployment, "auth")["metadata"]["generation"], 2);
    }
    for drain in [SURGE, "drain n1 --disable-eviction --reason fan --yes"] {
        cluster.nodemaint(drain).args(["--timeout", "2s", "--holder", "colleague"]).user(&user).run().code(4);
    }
    assert_eq!(cluster.pods_on("n1"), old);
    kubelet.starts_pods.store(true, Ordering::Relaxed);
    cluster.nodemaint(SURGE).user(&user).run().success();
}

#[test]
fn nodes_that_drain_together_each_restart_their_deployment_once() {
    let cluster = Cluster::new();
    let (_controllers, _kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    add_a_lone_replica(&cluster);
    let spec = json!({"selector": {"matchLabels": {"app": "api"}}, "template": template("api", json!({}))});
    cluster.cordon_as("kubectl", "n1");
    cluster.add(Draft::new(Kind::Deployment, "api").spec(spec));
    eventually("it is ready", || cluster.get(Kind::Deployment, "api")["status"]["availableReplicas"] == 1);
    cluster.add(roomy("n3", 4));
    cluster
        .nodemaint(SURGE)
        .arg("n2")
        .user(&with_the_optional_role(&cluster))
        .run()
        .success()
        .never_says("evict");
    for name in ["auth", "api"] {
        assert_eq!(cluster.get(Kind::Deployment, name)["metadata"]["generation"], 2);
    }
}

/// The surge has begun, and its new pod does not become ready.
fn begin_a_surge(cluster: &Cluster, kubelet: &Kubelet) -> Running {
    add_a_lone_replica(cluster);
    cluster.delete(Kind::Budget, "auth");
    kubelet.starts_pods.store(false, Ordering::Relaxed);
    let running =
        cluster.nodemaint(SURGE).args(["--holder", "ops"]).user(&with_the_optional_role(cluster)).spawn();
    eventually("it has a second pod", || cluster.list(Kind::Pod).len() == 2);
    running
}

fn set_the_restart(cluster: &Cluster, manager: &str, time: Value) {
    let template = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": time}}});
    cluster.patch_as(manager, Kind::Deployment, "auth", json!({"spec": {"template": template}}));
}

#[test]
fn a_restart_that_is_taken_back_is_reported_and_not_repeated() {
    let cluster = Cluster::new();
    let (_controllers, kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    let running = begin_a_surge(&cluster, &kubelet);
    set_the_restart(&cluster, "flux", Value::Null);
    running.wait().code(1).says("has taken the restart back").says("without --surge");
    assert_eq!(cluster.pods_on("n1").len(), 1);
    assert_eq!(cluster.get(Kind::Deployment, "auth")["metadata"]["generation"], 3);
}

#[test]
fn the_only_ready_pod_stays_when_a_replica_is_added() {
    let cluster = Cluster::new();
    let (_controllers, kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    let mut running = begin_a_surge(&cluster, &kubelet);
    cluster.patch(Kind::Deployment, "auth", json!({"spec": {"replicas": 2}}));
    eventually("it has a third pod", || cluster.list(Kind::Pod).len() >= 3);
    running.wait_for("keeps this pod until its new one is ready");
    assert!(cluster.list(Kind::Pod).iter().any(is_ready));
    kubelet.starts_pods.store(true, Ordering::Relaxed);
    running.wait().success();
}

#[test]
fn a_deployment_that_has_become_recreate_is_neither_restarted_nor_evicted() {
    let cluster = Cluster::new();
    let (_controllers, _kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    add_a_lone_replica(&cluster);
    cluster.delete(Kind::Budget, "auth");
    cluster.add(pod("job", "n1").label("wait", "yes"));
    let drain = cluster.nodemaint(SURGE).args(["--wait-for-pods", "wait=yes"]);
    let running = drain.user(&with_the_optional_role(&cluster)).spawn();
    eventually("the node is held", || cluster.node("n1").is_cordoned());
    cluster.patch(
        Kind::Deployment,
        "auth",
        json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}),
    );
    cluster.purge(Kind::Pod, "job");
    running.wait().code(1).says("strategy stops the old pod first");
    assert_eq!(cluster.pods_on("n1").len(), 1);
    assert_eq!(cluster.get(Kind::Deployment, "auth")["metadata"]["generation"], 2);
}

#[test]
fn a_surge_that_cannot_end_is_a_finding_and_uncordon_warns_of_it() {
    let cluster = Cluster::new();
    let (_controllers, kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    let mut running = begin_a_surge(&cluster, &kubelet);
    running.signal(Signal::INT);
    running.wait().code(4);
    cluster.run("doctor").never_says("surge-stuck");

    cluster.patch(Kind::Deployment, "auth", json!({"spec": {"progressDeadlineSeconds": 1}}));
    eventually("it is a finding", || cluster.run("doctor").mentions("surge-stuck"));
    cluster.run("doctor").code(5).says("kubectl rollout undo deployment/auth");
    cluster.run("uncordon n1 --holder ops --yes").success().says("is still rolling out from --surge");
}
