//! `drain`: a hold, then evictions by kubectl's rules.

use std::collections::BTreeSet;

use crate::support::*;
use crate::triage::standing;

/// One pod of every sort, in a namespace that has the node's name. Adds only those that are missing.
fn stock(cluster: &Cluster, node: &str) {
    let present = cluster.pods_on(node);
    let id = |name: &str| format!("{node}/{name}");
    type Refine = fn(Draft) -> Draft;
    let sorts: [(&str, Refine); 10] = [
        ("web", |pod| pod),
        ("unselected", |pod| pod.label("spare", "yes")),
        ("starting", |pod| pod.controlled_by("Job", "batch").pending()),
        ("scratch", Draft::empty_dir),
        ("static", |pod| pod.mirror().empty_dir()),
        ("bare", |pod| pod.bare().label("spare", "yes")),
        ("abandoned", |pod| pod.controlled_by("DaemonSet", "gone").label("spare", "yes")),
        ("done", |pod| pod.bare().empty_dir().succeeded()),
        ("failed-agent", |pod| pod.controlled_by("DaemonSet", "agent").failed()),
        ("agent", Draft::empty_dir),
    ];
    for (name, refine) in sorts.into_iter().filter(|(name, _)| !present.contains(&id(name))) {
        let draft = if name == "agent" { cluster.daemon_pod(&id(name), node) } else { pod(&id(name), node) };
        cluster.add(refine(draft));
    }
}

/// Drains twin nodes, one with the plugin and one with kubectl, under every combination of flags.
fn compare_with_kubectl(cluster: &Cluster, common: &str) {
    let flags = ["--force", "--ignore-daemonsets", "--delete-emptydir-data", "--disable-eviction"];
    let mut outcomes = BTreeSet::new();
    for combination in 0..32 {
        let is_on = |bit: usize| combination & (1 << bit) != 0;
        let mut arguments: Vec<_> =
            flags.iter().enumerate().map(|(bit, flag)| format!("{flag}={}", is_on(bit))).collect();
        arguments.extend(is_on(4).then(|| "--pod-selector=spare!=yes".to_owned()));
        stock(cluster, "ours");
        stock(cluster, "theirs");
        cluster.clear_audit();
        let kubectl = cluster.kubectl(&format!("drain theirs {common}")).args(&arguments).spawn();
        let ours =
            cluster.nodemaint(&format!("drain ours --reason test --yes {common}")).args(&arguments).run();
        let kubectl = kubectl.wait();

        let audit = cluster.audit();
        let outcome = |node: &str| {
            let is_removal = |seen: &&Audited| {
                matches!(seen.verb.as_str(), "create" | "delete")
                    && seen.uri.contains(&format!("/namespaces/{node}/pods/"))
            };
            let asked: BTreeSet<_> = audit
                .iter()
                .filter(is_removal)
                .map(|seen| (seen.resource.clone(), seen.name.clone()))
                .collect();
            let left: Vec<_> = cluster.pods_on(node).iter().map(|id| id[node.len()..].to_owned()).collect();
            (asked, left)
        };
        let expected = outcome("theirs");
        assert_eq!(outcome("ours"), expected, "\n{ours}\n{kubectl}");
        ours.code(if kubectl.exit == Some(0) { 0 } else { 3 });
        outcomes.insert(expected);
    }
    // A refusal, and evictions and deletions with and without the selector.
    assert_eq!(outcomes.len(), 5, "{outcomes:?}");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn it_removes_exactly_what_kubectl_does_under_every_combination_of_flags() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["ours", "theirs"]);
    compare_with_kubectl(&cluster, "");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn it_gives_up_on_a_long_terminating_pod_as_kubectl_does_under_every_combination_of_flags() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["ours", "theirs"]);
    for node in ["ours", "theirs"] {
        let stuck = pod(&format!("{node}/stuck"), node).bare().empty_dir().finalizer("example.com/stuck");
        cluster.delete(Kind::Pod, &cluster.add(stuck).id());
    }
    let deleted = ago(0);
    eventually("both have been terminating for longer than the limit", || ago(3) >= deleted);
    compare_with_kubectl(&cluster, "--skip-wait-for-delete-timeout=1");
}

#[test]
fn every_blocker_is_listed_at_once_before_any_pod_is_evicted() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2"]);
    cluster.add_all([
        pod("web", "n1"),
        pod("bare", "n1").bare(),
        pod("both", "n1").bare().empty_dir(),
        pod("db", "n1").label("app", "db"),
        budget("quorum", "db", 0),
        cluster.daemon_pod("agent", "n1"),
        pod("elsewhere", "n2").bare(),
    ]);
    let drain = cluster.nodemaint("drain n1 --reason fan --yes");
    let pods_before = cluster.pods_on("n1");
    let table = drain.clone().run();
    assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
    assert_eq!(cluster.pods_on("n1"), pods_before);
    let json = cluster.unchanged_by(|| drain.arg("-ojson").run());
    table
        .code(3)
        .says("--force")
        .says("--delete-emptydir-data")
        .says("pdb/quorum")
        .says("uncordon n1")
        .never_says("nowhere to go");
    let blockers = json.code(3).json()["results"][0]["blockers"].clone();
    let pods: Vec<_> = blockers.as_array().unwrap().iter().map(|blocker| &blocker["pod"]).collect();
    assert_eq!(pods, ["bare", "both", "both", "db"]);
}

/// `web` can go, and `pdb/quorum` protects `db`.
fn cluster_with_a_budget() -> Cluster {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2"]);
    cluster.add_all([pod("web", "n1"), pod("db", "n1").label("app", "db"), budget("quorum", "db", 0)]);
    cluster
}

#[test]
fn a_timeout_or_an_interrupt_keeps_the_hold_and_says_what_is_left() {
    for is_interrupted in [false, true] {
        let cluster = cluster_with_a_budget();
        cluster.add(pod("slow", "n1").slow_to_stop());
        let drain = cluster.nodemaint("drain n1 --reason fan --yes");
        let output = if is_interrupted {
            let mut running = drain.spawn();
            running.wait_for("Waiting");
            running.signal(Signal::INT);
            running.wait()
        } else {
            drain.arg("--timeout=1s").run()
        };
        let output = output.code(4);
        let cause = if is_interrupted { "nterrupted" } else { "imed out" };
        let ending = output.stderr.split_once(cause).unwrap_or_default().1;
        for part in ["2 pods are left", "pdb/quorum", "slow", "terminating", "uncordon n1"] {
            assert!(ending.contains(part), "expected {part:?} after {cause:?}\n{output}");
        }
        assert_eq!(cluster.pods_on("n1"), ["default/db", "default/slow"]);
        assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
    }
}

#[test]
fn it_waits_for_a_budget_and_for_pods_to_end_and_spares_a_namesake() {
    let cluster = cluster_with_a_budget();
    cluster.add(pod("slow", "n1").slow_to_stop());
    let mut running = cluster.nodemaint("drain n1 --reason fan --grace-period 300 --yes").spawn();
    running.wait_for("Waiting");
    assert_eq!(cluster.get(Kind::Pod, "slow")["metadata"]["deletionGracePeriodSeconds"], 300);
    cluster.replace(pod("web", "n2"));

    cluster.allow_disruptions("quorum", 1);
    eventually("db is evicted", || cluster.get(Kind::Pod, "db").is_terminating());
    cluster.purge(Kind::Pod, "db");
    assert!(running.is_running());
    cluster.purge(Kind::Pod, "slow");
    running.wait().success().stdout_has("3 pods evicted").stderr_has("pdb/quorum");
    assert!(!cluster.get(Kind::Pod, "web").is_terminating());
}

#[test]
fn disable_eviction_goes_past_a_budget() {
    let cluster = cluster_with_a_budget();
    cluster.run("drain n1 --reason fan --disable-eviction --yes").success().never_says("pdb/quorum");
    assert_eq!(cluster.pods_on("n1"), [""; 0]);
}

#[test]
fn on_a_cluster_of_one_node_it_warns_that_pods_have_nowhere_to_go() {
    let cluster = Cluster::without_crds();
    cluster.add(crate::forecast::roomy("only", 4));
    cluster.add_all([pod("web", "only"), cluster.daemon_pod("agent", "only")]);
    cluster.unchanged_by(|| cluster.run("drain only --reason fan").code(3).says("no-room"));
    cluster.run("drain only --reason fan --yes").success().stderr_has("no other node is in service");
    assert_eq!(cluster.pods_on("only"), ["default/agent"]);
    cluster.unchanged_by(|| cluster.run("drain only --reason fan --yes").success());
}

#[test]
fn a_node_that_may_not_be_drained_does_not_stop_the_others() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["a", "b", "c", "spare"]);
    cluster.add_all([pod("on-a", "a"), pod("on-b", "b").bare(), pod("on-c", "c")]);
    cluster
        .run("drain a b c --reason rack --yes")
        .code(3)
        .says("node/a drained")
        .says("on-b")
        .says("node/c drained");
    assert_eq!(cluster.ids(Kind::Pod), ["default/on-b"]);
}

#[test]
fn a_pod_that_lands_while_the_cordon_is_lifted_is_evicted_too() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2"]);
    cluster.add(pod("web", "n1"));
    let proxy = cluster.proxy();
    proxy.after(When::write_of(Kind::Pod), |api, _| {
        api.uncordon_as("kubectl", "n1");
        api.add(pod("late", "n1"));
    });
    let output = cluster.nodemaint("drain n1 --reason fan --yes").via(&proxy).run().success();
    output.stdout_has("2 pods evicted").stderr_has("late (default) came to n1").stderr_has("putting it back");
    assert_eq!(cluster.pods_on("n1"), [""; 0]);
    assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
}

#[test]
fn a_pod_that_comes_back_just_after_the_node_was_empty_is_seen() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2"]);
    cluster.add(pod("db-0", "n1"));
    let (proxy, mut is_back) = (cluster.proxy(), false);
    proxy.after(When::read_of(Kind::Pod).always(), move |api, _| {
        if !is_back && api.pods_on("n1").is_empty() {
            is_back = true;
            api.add(pod("db-0", "n1"));
        }
    });
    cluster.nodemaint("drain n1 --reason fan --yes").via(&proxy).run().success().stdout_has("2 pods evicted");
    assert_eq!(cluster.pods_on("n1"), [""; 0]);
}

#[test]
fn it_never_says_drained_while_a_new_pod_runs() {
    for (is_bare, code, why) in [(false, 1, "new pods keep coming"), (true, 3, "--force")] {
        let cluster = Cluster::new();
        cluster.free_nodes(&["n1", "n2"]);
        cluster.add(pod("web", "n1"));
        let (proxy, mut made) = (cluster.proxy(), 0);
        proxy.after(When::write_of(Kind::Pod).always(), move |api, _| {
            made += 1;
            let next = pod(&format!("web-{made}"), "n1");
            api.add(if is_bare { next.bare() } else { next });
        });
        let output = cluster.nodemaint("drain n1 --reason fan --yes").via(&proxy).run();
        let left = cluster.list(Kind::Pod);
        output.code(code).says(why).says(left[0].name()).never_says("n1 drained");
        assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
    }
}

#[test]
fn a_drain_outlasts_any_throttling_of_its_evictions() {
    let cluster = Cluster::new();
    cluster.add_all([node("n1"), pod("web", "n1")]);
    let proxy = cluster.proxy();
    proxy.on(When::request("POST", "/eviction").times(15), Fault::Throttle(0));
    cluster.nodemaint("drain n1 --selector= --reason fan --dry-run=false --yes").via(&proxy).run().success();
    assert_eq!((proxy.fired(), cluster.pods_on("n1").len()), (15, 0));
}
