//! `check` as a gate before an upgrade, and on dumps as support bundles have them.

use super::{asking, roomy};
use crate::support::*;

const NODES: [&str; 6] = ["worker-1", "worker-2", "worker-3", "worker-4", "worker-5", "worker-6"];

/// The command of the runbook, so that this test notices if that changes.
fn the_runbooks_check() -> &'static str {
    let runbooks = include_str!("../../../docs/runbooks.md");
    let line =
        runbooks.lines().find(|line| line.starts_with("kubectl nodemaint check --all --each")).unwrap();
    line.trim_start_matches("kubectl nodemaint ")
}

/// The replicas are on consecutive nodes.
fn replicas(id: &str, count: usize, first_node: usize) -> Vec<Draft> {
    let app = id.rsplit('/').next().unwrap();
    let replica = |number: usize| {
        let pod = asking(&format!("{id}-{number}"), NODES[(first_node + number) % NODES.len()], app, "200m");
        pod.label("pod-template-hash", "5d8f").controlled_by("ReplicaSet", &format!("{app}-5d8f"))
    };
    (0..count).map(replica).collect()
}

fn of_an_operator(pod: Draft, kind: &str, name: &str) -> Draft {
    let owner =
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name, "uid": name}});
    pod.owned_by(&Object(owner))
}

/// A DNS, an ingress, monitoring, operators with one replica, applications, and databases with budgets.
fn forty_ordinary_workloads() -> Cluster {
    let cluster = Cluster::new();
    cluster.add_all(NODES.map(|name| roomy(name, 16)));
    for id in ["kube-system/coredns", "ingress-nginx/ingress-nginx-controller", "monitoring/alertmanager"] {
        cluster.add_all(replicas(id, 2, 0));
        cluster.add(budget(id, id.rsplit('/').next().unwrap(), 1));
    }
    for (number, name) in
        ["prometheus", "grafana", "loki", "kube-state-metrics", "metrics-server"].iter().enumerate()
    {
        cluster.add_all(replicas(&format!("monitoring/{name}"), 1, number).into_iter().map(Draft::empty_dir));
    }
    for number in 0..13 {
        cluster.add_all(replicas(&format!("operators/operator-{number}-controller-manager"), 1, number));
    }
    for number in 0..12 {
        cluster.add_all(replicas(&format!("shop/service-{number}"), 3, number));
    }
    for (number, name) in ["orders", "users", "billing", "search"].into_iter().enumerate() {
        for (instance, role) in ["primary", "replica", "replica"].into_iter().enumerate() {
            let pod = asking(
                &format!("data/{name}-{instance}"),
                NODES[number + instance],
                &format!("{name}-{role}"),
                "1",
            );
            cluster.add(of_an_operator(pod, "Cluster", name));
        }
        cluster.add(budget(&format!("data/{name}-primary"), &format!("{name}-primary"), 0));
        cluster.add(budget(&format!("data/{name}"), &format!("{name}-replica"), 1));
    }
    cluster.add_all((0..3).map(|number| asking(&format!("data/etcd-{number}"), NODES[number], "etcd", "1")));
    cluster.add(budget("data/etcd", "etcd", 2));
    cluster.add(of_an_operator(
        asking("operators/catalog", NODES[0], "catalog", "100m"),
        "CatalogSource",
        "catalog",
    ));
    cluster.add(asking("default/debug", NODES[1], "debug", "100m").bare());
    cluster
}

#[test]
fn a_healthy_cluster_passes_the_upgrades_gate_on_one_screen_and_a_blocker_comes_first() {
    let cluster = forty_ordinary_workloads();
    let screen = || cluster.nodemaint(the_runbooks_check()).user(&User::admin()).terminal_of_width(80).wait();
    let healthy = screen().success().stdout;
    assert!(healthy.lines().count() < 24, "{healthy}");
    insta::assert_snapshot!(healthy);

    cluster.add_all(replicas("shop/cart", 1, 3));
    cluster.add(budget("shop/cart", "cart", 0));
    let blocked = screen().code(5).stdout;
    let first_row = blocked.lines().skip_while(|line| !line.starts_with("WORKLOAD")).nth(1).unwrap();
    assert!(first_row.starts_with("deployment/cart (shop)") && first_row.contains("blocked"), "{blocked}");
}

#[test]
fn only_what_the_gate_names_fails_it() {
    let cluster = Cluster::new();
    cluster.add_all([roomy("n1", 4), roomy("n2", 4)]);
    cluster.add_all([asking("web-0", "n1", "web", "1").empty_dir(), asking("web-1", "n2", "web", "1")]);
    cluster.run("check n1").code(5).says("--delete-emptydir-data");
    cluster.run("check n1 --fail-on no-room").success().says("blocked");
    cluster
        .run("check n1 --delete-emptydir-data")
        .success()
        .says("1 workload loses scratch data, as you allowed");
    cluster.run("check n1 --delete-emptydir-data --fail-on outage,data-loss").code(5).says("data-loss");
    cluster.run("check n1 --fail-on trouble").code(2).says("job-restarts");
}

#[test]
fn a_dump_answers_for_the_namespaces_that_it_has() {
    let cluster = Cluster::new();
    cluster.add_all([
        roomy("n1", 8),
        roomy("n2", 4),
        asking("big-0", "n1", "big", "6"),
        cluster.daemon_pod("agent-1", "n1"),
    ]);
    let as_admin = |command| cluster.kubectl(command).user(&User::admin()).run();
    as_admin("cluster-info dump --namespaces default --output-directory bundle");
    let output =
        cluster.run("check n1 -f bundle").success().says("statefulset/big").says("the pods of 1 namespace");
    assert_eq!(output.stdout.matches("the dump lacks").count(), 1, "{output}");
    cluster.run("drain n1 --reason fan -f bundle").success().says("big-0");

    cluster.sandbox().write("nodes.json", as_admin("get nodes -o json").success().stdout);
    for command in ["check n1 -f nodes.json", "drain n1 --reason fan -f nodes.json"] {
        cluster.run(command).code(3).says("snapshot --pods");
    }
}
