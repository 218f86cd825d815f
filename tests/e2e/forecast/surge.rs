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
    let colleague = cluster.nodemaint(SURGE).args(["--timeout", "2s", "--holder", "colleague"]);
    colleague.user(&user).run().code(4);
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
