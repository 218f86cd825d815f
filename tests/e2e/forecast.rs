//! `check`, the plans of drains, `--surge` and `wait`.

mod gate;
mod groups;
mod kubelet;
mod last_ready;
mod operators;
mod oracle;
mod surge;
mod worlds;

use crate::support::*;

pub fn roomy(name: &str, cpu: u32) -> Draft {
    let room = json!({"cpu": cpu.to_string(), "memory": "64Gi", "pods": "110"});
    node(name).status(json!({"capacity": room, "allocatable": room}))
}

fn asking(id: &str, node: &str, app: &str, cpu: &str) -> Draft {
    let main =
        json!({"name": "main", "image": "example.invalid/image:1", "resources": {"requests": {"cpu": cpu}}});
    pod(id, node).controlled_by("StatefulSet", app).label("app", app).spec(json!({"containers": [main]}))
}

/// One workload on n1 for each effect, and one that fits.
pub fn troubled() -> Cluster {
    let cluster = Cluster::new();
    let job =
        json!({"backoffLimit": 0, "template": worlds::template("train", json!({"restartPolicy": "Never"}))});
    let job = cluster.add(Draft::new(Kind::Job, "train").spec(job));
    cluster.add_all([
        roomy("n1", 16),
        roomy("n2", 4),
        asking("big-0", "n1", "big", "3500m"),
        asking("big-1", "n2", "big", "1e0"),
        asking("web-0", "n1", "web", "0.1"),
        asking("web-1", "n2", "web", "0.1"),
        asking("db-0", "n1", "db", "100m"),
        asking("auth-0", "n1", "auth", "100m"),
        asking("odd-0", "n1", "odd", "100m").spec(json!({"schedulerName": "other"})),
        asking("odd-1", "n2", "odd", "100m").spec(json!({"schedulerName": "other"})),
        pod("train-a", "n1").bare().owned_by(&job).spec(json!({"restartPolicy": "Never"})),
        budget("db", "db", 0),
    ]);
    cluster
}

fn effects(output: &Output) -> Vec<String> {
    let line = |item: &Value| {
        format!("{} {} {}", item["workload"], item["effect"], item["certain"]).replace('"', "")
    };
    output.items().iter().map(line).collect()
}

const EFFECTS: [&str; 5] = [
    "statefulset/db blocked true",
    "statefulset/big no-room true",
    "statefulset/auth outage true",
    "job/train job-fails false",
    "statefulset/odd unknown false",
];

#[test]
fn check_says_the_same_live_and_from_a_snapshot_and_writes_nothing() {
    let cluster = troubled();
    let as_admin = |command| cluster.nodemaint(command).user(&User::admin()).run();
    cluster.unchanged_by(|| {
        assert_eq!(effects(&as_admin("check n1 -o json").code(5)), EFFECTS);
        as_admin("check n1").says("would not end").says("1 other pod fits");
        let saved = as_admin("snapshot --pods").success().stdout;
        cluster.sandbox().write("saved.json", saved);
        assert_eq!(effects(&cluster.run("check n1 -f saved.json -o json").code(5)), EFFECTS);
    });
}

#[test]
fn a_kind_that_may_not_be_read_is_unknown_and_stops_no_drain() {
    let cluster = troubled();
    cluster.purge(Kind::Pod, "db-0");
    assert!(effects(&cluster.run("check n1 -o json")).contains(&"job/train unknown false".to_owned()));
    cluster.run("drain n1 --reason fan --yes").success().says("statefulset/big");
    assert!(cluster.pods_on("n1").is_empty());
}

#[test]
fn a_dry_run_that_would_block_is_not_done() {
    let cluster = troubled();
    for command in
        ["drain n1 --reason fan --dry-run -o json", "run n1 --drain --reason fan --dry-run -o json -- true"]
    {
        let output = cluster.unchanged_by(|| cluster.run(command)).code(4);
        assert!(output.json()["results"][0]["blockers"].to_string().contains("db-0"), "{output}");
    }
    cluster.run("drain n2 --reason fan --dry-run").success();
}

#[test]
fn run_takes_first_the_nodes_that_can_drain_now() {
    let cluster = troubled();
    let run = "run n1 n2 --drain --reason fan --settle 0 --timeout 3s --yes -- sh -c 'echo $NODE >> ran'";
    cluster.run(run).code(4);
    assert_eq!(cluster.sandbox().read("ran"), "n2\n");
}

#[test]
fn whether_a_node_may_be_powered_off_has_an_answer() {
    let cluster = Cluster::new();
    cluster.add_all([roomy("n1", 4), roomy("n2", 4), pod("web", "n1"), cluster.daemon_pod("agent-1", "n1")]);
    cluster.run("cordon n1 --reason fan --yes").success();
    cluster.run("status -o wide").says("PODS LEFT");
    cluster.run("wait n1 --for drained --timeout 1s").code(4).says("web");
    // A node that takes new pods is not drained, however empty.
    cluster.run("wait n2 --for drained --timeout 1s").code(4);
    cluster.run("drain n1 --yes").success().never_says("undo");
    cluster.run("wait n1 --for drained").success();
    cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("uncordon n1"));

    cluster.set_node_ready("n1", false);
    cluster.run("wait n1 --for ready --timeout 1s").code(4);
    cluster.set_node_ready("n1", true);
    cluster.run("wait n1 --for ready").success();
}

#[test]
fn pods_under_one_budget_are_one_service_and_a_selector_on_namespaces_is_unknown() {
    let cluster = Cluster::new();
    let term = json!({
        "labelSelector": {"matchLabels": {"app": "web"}}, "namespaceSelector": {"matchLabels": {"team": "other"}},
        "topologyKey": "kubernetes.io/hostname",
    });
    let avoids = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    cluster.add_all([
        roomy("n1", 4),
        roomy("n2", 4),
        asking("api-0", "n1", "api", "1").label("app", "both"),
        asking("auth-0", "n1", "auth", "1").label("app", "both"),
        asking("web-0", "n1", "web", "1"),
        asking("guard-0", "n2", "guard", "0").spec(json!({"affinity": avoids})),
        budget("both", "both", 1),
    ]);
    let wanted = ["statefulset/web outage true", "statefulset/web unknown false"];
    assert_eq!(effects(&cluster.run("check n1 -o json")), wanted);
}
