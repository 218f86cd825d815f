//! Driving a driver upgrade by hand, with the test in the part of every other controller.

use crate::support::*;

const DONE: &str = "upgrade-done";
const MAINTENANCE: &str = "default/nvidia-operator-n1";

/// Each driver in each of its modes, with the states that a whole upgrade passes.
pub fn modes() -> [(DriverOperator, Vec<&'static str>); 3] {
    let in_place = |middle: &[&'static str]| {
        let start = ["upgrade-required", "cordon-required", "wait-for-jobs-required"];
        [&start[..], middle, &["uncordon-required", DONE]].concat()
    };
    let ofed = || DriverOperator::ofed().policy(json!({"drain": {"enable": true}}));
    let as_requestor =
        ["upgrade-required", "node-maintenance-required", "pod-restart-required", "uncordon-required", DONE];
    [
        (
            DriverOperator::gpu(),
            in_place(&["pod-deletion-required", "pod-restart-required", "validation-required"]),
        ),
        (ofed(), in_place(&["drain-required", "pod-restart-required"])),
        (ofed().requestor_mode(), as_requestor.to_vec()),
    ]
}

/// A node with an outdated driver, a workload and a validator.
pub fn outdated_node(cluster: &Cluster, installed: &Installed, name: &str) {
    installed.add_node(name, "", DriverPod::Stale);
    cluster.add(pod(&format!("trainer-{name}"), name).gpu());
    if installed.driver == Driver::Gpu {
        installed.set_validator(name, true);
    }
}

/// One pass of the DaemonSet controller and of the maintenance operator.
pub fn cooperate(cluster: &Cluster, installed: &Installed) {
    let pods = cluster.ids(Kind::Pod);
    for name in cluster.ids(Kind::Node).iter().filter(|name| !pods.contains(&installed.driver.pod_id(name))) {
        installed.set_pod(name, DriverPod::Ready);
    }
    for new in cluster.list(Kind::Maintenance).iter().filter(|object| object["status"].is_null()) {
        cluster.purge(Kind::Pod, &format!("trainer-{}", new["spec"]["nodeName"].as_str().unwrap()));
        cluster.make_maintenance_ready(&new.id());
    }
    cluster.release_deleted_maintenances();
}

pub fn follow_to_the_end(cluster: &Cluster, installed: &Installed, nodes: &str) -> Output {
    let mut running = cluster.nodemaint(&format!("step {nodes} --until {DONE} --yes")).spawn();
    running.wait_until("the route ends", |output| {
        cooperate(cluster, installed);
        output.exit.is_some()
    });
    running.wait().success()
}

#[track_caller]
pub fn assert_upgraded(cluster: &Cluster, installed: &Installed, name: &str) {
    let (node, driver) = (cluster.node(name), installed.driver);
    assert_eq!((installed.state(name).as_str(), node.is_cordoned()), (DONE, false), "{name}: {node:?}");
    let mut marks = node.markers(&driver.key(""));
    marks.retain(|key| ![driver.state_label(), driver.key("-enabled")].iter().any(|kept| kept == key));
    assert_eq!([marks, node.markers("kubectl-nodemaint")].concat(), [""; 0], "{name}");
    assert_eq!(cluster.get(Kind::Pod, &driver.pod_id(name)).label("controller-revision-hash"), Some("new"));
    assert!(!cluster.exists(Kind::Maintenance, &format!("nvidia-operator-{name}")), "{name}");
}

/// A cordoned node in the middle of its upgrade.
pub fn under_way(cluster: &Cluster, operator: DriverOperator, state: &str, pod: DriverPod) -> Installed {
    let installed = cluster.install(operator);
    installed.add_node("n1", state, pod);
    installed.cordon("n1");
    installed
}

#[test]
fn single_steps_take_a_whole_upgrade_in_each_mode() {
    for (operator, route) in modes() {
        let cluster = Cluster::new();
        let installed = cluster.install(operator.dead());
        outdated_node(&cluster, &installed, "n1");
        let mut seen = Vec::new();
        while seen.last().is_none_or(|state| state != DONE) {
            assert!(seen.len() < 12, "it goes round in {seen:?}");
            cluster.run("step n1 --yes").success();
            if !installed.has_pod("n1") {
                assert!(cluster.node("n1").is_cordoned() && !cluster.exists(Kind::Pod, "trainer-n1"));
            }
            seen.push(installed.state("n1"));
            cooperate(&cluster, &installed);
        }
        seen.dedup();
        assert_eq!(seen, route);
        assert_upgraded(&cluster, &installed, "n1");
        cluster.unchanged_by(|| cluster.run("step n1 --yes").success());
    }
}

#[test]
fn until_shows_the_route_first_and_then_follows_it_in_each_mode() {
    for (operator, route) in modes() {
        let cluster = Cluster::new();
        let installed = cluster.install(operator.dead());
        outdated_node(&cluster, &installed, "n1");
        cluster
            .unchanged_by(|| cluster.run("step n1 --until upgrade-done").code(3).says(&route.join(" -> ")));
        follow_to_the_end(&cluster, &installed, "n1");
        assert_upgraded(&cluster, &installed, "n1");
        assert!(!cluster.exists(Kind::Pod, "trainer-n1"));
        cluster.unchanged_by(|| cluster.run("step n1 --until upgrade-done --yes").success());
    }
}

/// One driver gets a lead of some steps. Then the two alternate, or the other overtakes it.
struct Order {
    node: String,
    leader: Driver,
    lead: usize,
    is_overtaken: bool,
}

fn both_drivers_in_every_order(ofed: DriverOperator, hands_over: bool) {
    let cluster = Cluster::new();
    let unlimited = json!({"maxParallelUpgrades": 0});
    let gpu = DriverOperator::gpu().policy(json!({"maxUnavailable": "100%"}));
    let both = [gpu, ofed].map(|operator| cluster.install(operator.policy(unlimited.clone()).dead()));
    let mut orders = Vec::new();
    for (leader, is_overtaken) in
        [Driver::Gpu, Driver::Ofed].into_iter().flat_map(|d| [(d, false), (d, true)])
    {
        for lead in 1..=7 {
            let node =
                format!("{}-by-{lead}-{}", leader.name(), if is_overtaken { "overtaken" } else { "ahead" });
            outdated_node(&cluster, &both[0], &node);
            both[1].manage(&node, "", DriverPod::Stale);
            orders.push(Order { node, leader, lead, is_overtaken });
        }
    }
    for round in 0.. {
        let is_done = |node: &Object, driver: Driver| node.label(&driver.state_label()) == Some(DONE);
        if cluster.list(Kind::Node).iter().all(|node| both.iter().all(|one| is_done(node, one.driver))) {
            break;
        }
        assert!(round < 25, "some upgrade never ends\n{}", cluster.run("status"));
        for (installed, other) in [(&both[0], Driver::Ofed), (&both[1], Driver::Gpu)] {
            let (driver, nodes) = (installed.driver, cluster.list(Kind::Node));
            let has_its_turn = |order: &&Order| {
                let node = nodes.iter().find(|node| node.name() == order.node).unwrap();
                let leads = round < order.lead || !order.is_overtaken || is_done(node, other);
                !is_done(node, driver) && if driver == order.leader { leads } else { round >= order.lead }
            };
            let names: Vec<_> = orders.iter().filter(has_its_turn).map(|order| &order.node).collect();
            if !names.is_empty() {
                let output = cluster.nodemaint("step --yes --driver").arg(driver.name()).args(names).run();
                assert!(
                    output.exit == Some(0) || (output.exit == Some(4) && output.mentions("slot")),
                    "{output}"
                );
                cooperate(&cluster, installed);
            }
            for node in cluster.list(Kind::Node).iter().filter(|node| !node.is_cordoned()) {
                let restarts =
                    |one: &Installed| node.label(&one.driver.state_label()) == Some("pod-restart-required");
                assert!(!both.iter().any(restarts), "{} is schedulable while a driver restarts", node.name());
            }
        }
    }
    let verdicts = cluster.run("status -o json").success().json()["verdicts"].clone();
    assert_eq!(verdicts, json!({"free": orders.len()}));
    // A cordon that was handed to the maintenance operator leaves a note, which only reset takes away.
    if hands_over {
        cluster.run("reset --all --yes").success();
    }
    for order in &orders {
        both.iter().for_each(|installed| assert_upgraded(&cluster, installed, &order.node));
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn both_drivers_in_place_leave_a_node_schedulable_in_every_order() {
    both_drivers_in_every_order(DriverOperator::ofed(), false);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn both_drivers_leave_a_node_schedulable_in_every_order_when_one_is_a_requestor() {
    both_drivers_in_every_order(DriverOperator::ofed().requestor_mode(), true);
}

#[test]
fn an_upgrade_leaves_a_persons_cordon_and_a_hold_on() {
    let cluster = Cluster::new();
    let gpu =
        cluster.install(DriverOperator::gpu().policy(json!({"maxParallelUpgrades": 0, "maxUnavailable": 2})));
    for name in ["by-hand", "held"] {
        outdated_node(&cluster, &gpu, name);
    }
    cluster.cordon_as("kubectl", "by-hand");
    cluster.run("step held --until wait-for-jobs-required --yes").success().says("is running");
    cluster.run("cordon held --reason fan --yes").success();
    follow_to_the_end(&cluster, &gpu, "by-hand held").says("manual").says("hold/operator");
    assert!(cluster.node("by-hand").is_cordoned() && cluster.node("held").is_cordoned());
    cluster.run("uncordon held --yes").success();
    assert_upgraded(&cluster, &gpu, "held");
}

#[test]
fn an_unmet_guard_is_exit_4_and_says_what_it_waits_for() {
    let cluster = Cluster::new();
    let jobs = json!({"waitForCompletion": {"podSelector": "app=job", "timeoutSeconds": 7200}});
    let gpu =
        under_way(&cluster, DriverOperator::gpu().policy(jobs), "wait-for-jobs-required", DriverPod::Stale);
    cluster.add(pod("batch/render", "n1").label("app", "job"));
    gpu.add_node("queued", "upgrade-required", DriverPod::Stale);
    gpu.add_node("starting", "pod-restart-required", DriverPod::Starting);
    gpu.add_node("validating", "validation-required", DriverPod::Ready);
    gpu.set_validator("validating", false);
    for (name, awaited) in [
        ("queued", ["slot", "n1"]),
        ("n1", ["batch/render", "times out in"]),
        ("starting", ["nvidia-driver-daemonset-starting", "not ready"]),
        ("validating", ["nvidia-operator-validator-validating", "times out in"]),
    ] {
        let before = gpu.state(name);
        let output = cluster.run(&format!("step {name} --yes -o json")).code(4);
        let message = output.json()["results"][0]["message"].to_string();
        assert!(awaited.iter().all(|part| message.contains(part)), "{output}");
        assert_eq!(gpu.state(name), before);
    }
    cluster.run("step starting --until upgrade-done --timeout 1s --yes").code(4).says("timed out");
}

#[test]
fn an_eviction_that_cannot_succeed_fails_the_upgrade_and_names_the_pod() {
    for blocker in [pod("trainer", "n1").bare(), pod("trainer", "n1").label("app", "guarded")] {
        let cluster = Cluster::new();
        let operator = DriverOperator::gpu().policy(json!({"podDeletion": {"timeoutSeconds": 1}}));
        let gpu = under_way(&cluster, operator, "pod-deletion-required", DriverPod::Stale);
        cluster.add_all([blocker.gpu(), budget("guarded", "guarded", 0)]);
        cluster.run("step n1 --yes").code(1).says("trainer");
        assert_eq!(gpu.state("n1"), "upgrade-failed");
        assert!(cluster.exists(Kind::Pod, "trainer"));
    }
}

#[test]
fn to_takes_only_a_legal_edge_and_names_what_is_waived() {
    let cluster = Cluster::new();
    let gpu = cluster.failed_upgrade_node("failed");
    gpu.add_node("n1", "upgrade-required", DriverPod::Stale);
    cluster.unchanged_by(|| {
        cluster.run("step n1 --to upgrade-done --yes").code(3).says("cordon-required");
        cluster.run("step n1 --to nowhere --yes").code(2).says("no such state");
    });
    let output = cluster.run("step n1 --to cordon-required --yes -o json").success();
    let reason = &output.column("reason")[0];
    assert!(["waived", "slot", "failed"].iter().all(|part| reason.contains(part)), "{output}");
    assert_eq!(gpu.state("n1"), "cordon-required");
}

#[test]
fn queued_nodes_of_one_command_do_not_take_one_slot_twice() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu().dead());
    let names = ["n1", "n2", "n3"];
    for name in names {
        outdated_node(&cluster, &gpu, name);
        gpu.set_state(name, "upgrade-required");
    }
    cluster.run("step n1 n2 n3 --yes").code(4).says("slot");
    assert_eq!(names.iter().filter(|name| gpu.state(name) == "cordon-required").count(), 1);
}

#[test]
fn with_two_slots_two_nodes_are_stepped_side_by_side() {
    let cluster = Cluster::new();
    let policy = json!({"maxParallelUpgrades": 2, "maxUnavailable": "100%"});
    let gpu = cluster.install(DriverOperator::gpu().dead().policy(policy));
    let names = ["n1", "n2"];
    names.iter().for_each(|name| outdated_node(&cluster, &gpu, name));
    // No new driver pod comes, so neither upgrade can end.
    let _running = cluster.nodemaint(&format!("step n1 n2 --until {DONE} --yes")).spawn();
    eventually("both wait for a new driver", || {
        names.iter().all(|name| gpu.state(name) == "pod-restart-required")
    });
}

#[test]
fn a_node_between_two_driver_pods_keeps_its_slot() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu().dead());
    let names = ["n1", "n2"];
    names.iter().for_each(|name| outdated_node(&cluster, &gpu, name));
    let output = cluster.run("step n1 n2 --until upgrade-done --timeout 3s --yes").code(4);
    assert_eq!(names.iter().filter(|name| gpu.state(name) == "upgrade-required").count(), 1, "{output}");
    follow_to_the_end(&cluster, &gpu, "n1 n2");
    names.iter().for_each(|name| assert_upgraded(&cluster, &gpu, name));
}

#[test]
fn each_dead_end_names_a_way_out_that_leads_to_a_finished_upgrade() {
    for (state, pod, is_still_a_requestor) in [
        ("post-maintenance-required", DriverPod::Stale, true),
        ("uprgade-required", DriverPod::Stale, true),
        ("node-maintenance-required", DriverPod::Stale, false),
        ("uncordon-required", DriverPod::Ready, false),
    ] {
        let cluster = Cluster::new();
        let operator = DriverOperator::ofed();
        let ofed = cluster.install(if is_still_a_requestor { operator.requestor_mode() } else { operator });
        cluster.node_in_maintenance("n1", Driver::REQUESTOR_ID);
        ofed.manage("n1", state, pod);
        ofed.mark("n1", "-requestor-mode", "true");
        let stuck = cluster.unchanged_by(|| cluster.run("step n1 --yes -o json").code(4)).json();
        let way_out = stuck["results"][0]["next"][0]["command"].as_str().unwrap();
        assert!(way_out.contains("--to"), "{state}: {way_out}");
        cluster.shell(&format!("{way_out} --yes")).run().success();
        assert_ne!(ofed.state("n1"), state);
        cooperate(&cluster, &ofed);
        follow_to_the_end(&cluster, &ofed, "n1");
        assert_upgraded(&cluster, &ofed, "n1");
    }
}

#[test]
fn a_requestor_upgrade_shares_anothers_maintenance_and_leaves_it_standing() {
    let cluster = Cluster::new();
    let ofed = cluster.install(DriverOperator::ofed().requestor_mode());
    cluster.node_in_maintenance("n1", "example.com");
    ofed.manage("n1", "upgrade-required", DriverPod::Stale);
    cluster.run("step n1 --yes").success();
    assert_eq!(cluster.get(Kind::Maintenance, MAINTENANCE).additional_requestors(), [Driver::REQUESTOR_ID]);
    follow_to_the_end(&cluster, &ofed, "n1");
    let shared = cluster.get(Kind::Maintenance, MAINTENANCE);
    assert!(shared.additional_requestors().is_empty() && !shared.is_terminating());
    assert!(cluster.node("n1").is_cordoned());
}

#[test]
fn ctrl_c_stops_until_between_steps_and_a_rerun_finishes() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu().dead());
    outdated_node(&cluster, &gpu, "n1");
    let (until, proxy) = (cluster.nodemaint("step n1 --until upgrade-done --yes"), cluster.proxy());
    proxy.on(When::write(2), Fault::SignalAfter(Signal::INT));
    until.clone().via(&proxy).run().code(4).says("interrupted");
    assert_eq!(gpu.state("n1"), "cordon-required");

    let mut running = until.spawn();
    running.wait_for("Waiting: n1 stays in pod-restart-required");
    running.signal(Signal::INT);
    running.wait().code(4).says("interrupted");
    assert!(cluster.node("n1").is_cordoned());
    follow_to_the_end(&cluster, &gpu, "n1");
    assert_upgraded(&cluster, &gpu, "n1");
}

#[test]
fn a_step_that_cannot_be_taken_names_the_cause_and_changes_nothing() {
    let cluster = Cluster::new();
    let gpu = under_way(&cluster, DriverOperator::gpu(), "wait-for-jobs-required", DriverPod::Stale);
    let refused = |arguments: &str, code, cause| {
        cluster.unchanged_by(|| cluster.run(&format!("{arguments} --yes")).code(code).says(cause));
    };
    cluster.free_nodes(&["plain"]);
    refused("step plain", 3, "driver pod");
    refused("step plain --driver gpu", 3, "driver pod");
    cluster.install(DriverOperator::ofed()).manage("n1", "upgrade-required", DriverPod::Stale);
    refused("step n1", 2, "--driver");
    refused("retry n1", 2, "--driver");
    refused("retry n1 --driver gpu", 3, "failed or finished");
    gpu.patch_policy(json!({"autoUpgrade": false}));
    refused("step n1 --driver gpu", 3, "autoUpgrade");
    refused("retry n1 --driver gpu", 3, "autoUpgrade");
    cluster.delete(Kind::ClusterPolicy, "cluster-policy");
    refused("step n1 --driver gpu", 3, "ClusterPolicy");
}

#[test]
fn why_shows_each_drivers_route_and_status_sums_up_the_rollout() {
    let cluster = Cluster::new();
    let gpu = cluster.upgrading_node("n1");
    cluster.install(DriverOperator::ofed().requestor_mode()).manage(
        "n1",
        "upgrade-required",
        DriverPod::Stale,
    );
    for (name, state) in [("n2", "upgrade-required"), ("n3", "upgrade-required"), ("n4", DONE)] {
        gpu.add_node(name, state, DriverPod::Stale);
    }
    let routes = &cluster.run("why n1 -o json").success().item("n1")["routes"];
    assert_eq!(routes[0]["ahead"], json!(["validation-required", "uncordon-required", DONE]));
    assert!(routes[0]["blockedBy"].to_string().contains("not ready"), "{routes}");
    assert_eq!((&routes[1]["driver"], &routes[1]["blockedBy"]), (&json!("ofed"), &Value::Null));
    assert_eq!(routes[1]["ahead"][0], "node-maintenance-required");
    cluster.run("why n2").success().says("waits in upgrade-required").says("n1 holds the only slot");

    let gpu_states = json!({"pod-restart-required": 1, "upgrade-required": 2, DONE: 1});
    let upgrades = &cluster.run("status -o json").success().json()["upgrades"];
    assert_eq!(*upgrades, json!({"gpu": gpu_states, "ofed": {"upgrade-required": 1}}));
    cluster.run("status").success().says("1 done, 2 queued");
}

#[test]
fn until_stops_at_once_on_a_failed_upgrade_and_advises_retry() {
    for (pod, retry) in [
        (DriverPod::Stale, "retry n1 --driver gpu"),
        (DriverPod::Crashing, "retry n1 --driver gpu --restart-pod"),
        (DriverPod::Ready, "retry n1 --driver gpu --restart-pod"),
    ] {
        let cluster = Cluster::new();
        let gpu = under_way(&cluster, DriverOperator::gpu().dead(), "upgrade-failed", pod);
        gpu.set_validator("n1", false);
        gpu.add_node("queued", "upgrade-required", DriverPod::Stale);
        cluster.unchanged_by(|| {
            cluster.run("step n1 --until upgrade-done --yes").code(1).says(retry).never_says("Waiting:");
            cluster
                .run("step queued --until upgrade-done --yes")
                .code(4)
                .says("retry n1")
                .never_says("timed out");
            cluster.run("why n1").success().never_says("--until");
        });
    }
}

#[test]
fn until_follows_a_failed_upgrade_that_recovers() {
    let cluster = Cluster::new();
    let gpu = under_way(&cluster, DriverOperator::gpu().dead(), "upgrade-failed", DriverPod::Starting);
    gpu.set_validator("n1", false);
    let mut running = cluster.nodemaint("step n1 --until upgrade-done --yes").spawn();
    running.wait_for("Waiting: n1 stays in upgrade-failed");
    gpu.set_pod("n1", DriverPod::Ready);
    running.wait_for("validator");
    gpu.set_validator("n1", true);
    running.wait().success();
    assert_upgraded(&cluster, &gpu, "n1");
}

#[test]
fn until_stops_where_only_a_person_can_end_the_wait() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu().dead());
    gpu.add_node("skipped", "upgrade-required", DriverPod::Stale);
    cluster.run("skip skipped --yes").success();
    gpu.add_node("unvalidated", "validation-required", DriverPod::Ready);
    gpu.add_node("mistyped", "pod-restart-required", DriverPod::Starting);
    let mut status = cluster.get(Kind::Pod, &Driver::Gpu.pod_id("mistyped"))["status"].clone();
    status["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "ImagePullBackOff"}});
    cluster.patch_status(Kind::Pod, &Driver::Gpu.pod_id("mistyped"), status);
    cluster.add(node("podless"));
    gpu.set_state("podless", "pod-restart-required");

    let output = cluster.run("step skipped unvalidated mistyped podless --until upgrade-done --yes").code(4);
    let output =
        output.says("unskip skipped").says("ImagePullBackOff").says("no validator pod; none is on its way");
    output.says("no driver pod; none is on its way");
}

#[test]
fn why_advises_step_only_while_the_operator_is_down() {
    let cluster = Cluster::new();
    let gpu = under_way(&cluster, DriverOperator::gpu(), "wait-for-jobs-required", DriverPod::Stale);
    gpu.add_node("queued", "upgrade-required", DriverPod::Stale);
    cluster.run("why n1").success().never_says("nodemaint step");
    cluster.install(DriverOperator::gpu().dead());
    cluster.run("why n1").success().says("kubectl nodemaint step n1 --driver gpu --until upgrade-done");
    cluster.run("why queued").success().never_says("nodemaint step");
    cluster.run("step n1 --reason 'the operator is down' --yes").success();
    cluster.run("history n1 --shared").success().says("the operator is down");
}

#[test]
fn the_versions_are_shown_live_from_a_dump_and_from_a_snapshot() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu().dead());
    let spec = |version: &str| json!({"containers": [{"name": "main", "image": format!("private.example.com/driver:{version}-ubuntu22.04")}]});
    let (old, new) = (spec("570.86.15"), spec("580.65.06"));
    let daemon_set = Driver::Gpu.daemon_set_id();
    cluster.patch(Kind::DaemonSet, &daemon_set, json!({"spec": {"template": {"spec": new}}}));
    let revision = cluster.get(Kind::Revision, &format!("{daemon_set}-old"));
    let body = json!({
        "metadata": {"labels": revision["metadata"]["labels"]}, "revision": 1,
        "data": {"spec": {"template": {"spec": old}}},
    });
    cluster.replace(Draft::new(Kind::Revision, &revision.id()).merge(body));
    let pods = [("before", DriverPod::Stale, &old), ("after", DriverPod::Crashing, &new)];
    for (name, pod, spec) in pods {
        gpu.add_node(name, DONE, pod);
        cluster.replace(gpu.pod(name, pod).spec(spec.clone()));
    }
    let proxy = cluster.proxy();
    cluster.nodemaint("status --all -o wide").via(&proxy).run().success().never_says("580");
    let mut requests = proxy.requests();
    requests.retain(|one| one.is_about(Kind::Revision) || one.is_about(Kind::Pod));
    assert!(requests.is_empty(), "{requests:?}");

    for (name, state) in [("before", "wait-for-jobs-required"), ("after", "upgrade-failed")] {
        gpu.set_state(name, state);
        gpu.cordon(name);
    }
    let saved = cluster.run("snapshot").success().never_says("private.example.com").stdout;
    cluster.sandbox().write("saved.json", saved);
    let kinds = "nodes,pods,daemonsets,controllerrevisions,clusterpolicies";
    let dump = cluster.kubectl(&format!("get {kinds} -A -o yaml")).user(&User::admin()).run().success();
    cluster.sandbox().write("dump.yaml", dump.stdout);
    for source in ["", "-f saved.json", "-f dump.yaml"] {
        let run = |command: String| cluster.run(&format!("{command} {source}")).success();
        for name in ["before", "after"] {
            run(format!("why {name}")).says("moves it from 570.86.15 to 580.65.06");
            run(format!("status {name} -o wide")).says("570.86.15->580.65.06");
            let upgrade = &run(format!("status {name} -o json")).item(name)["upgrades"][0];
            assert_eq!([&upgrade["fromVersion"], &upgrade["toVersion"]], ["570.86.15", "580.65.06"]);
        }
        run("step before --dry-run".to_owned()).says("moves before from 570.86.15 to 580.65.06");
        assert_eq!(
            run("step before --dry-run -o json".to_owned()).json()["results"][0]["toVersion"],
            "580.65.06"
        );
    }
}
