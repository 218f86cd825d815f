//! `doctor`'s findings and their fixes, and what `why` shows of them.

use crate::step::{cooperate, modes, outdated_node};
use crate::support::*;

const DAY: i64 = 24 * 3600;
const OPERAND: &str = "nvidia.com/gpu.deploy.device-plugin";

/// A finding's code, and a scene that has it.
type Case = (&'static str, fn(&Cluster));

#[track_caller]
fn finding(output: &Output, code: &str) -> Value {
    let found = output.items().into_iter().find(|item| item["code"] == code);
    found.unwrap_or_else(|| panic!("expected the finding {code}\n{output}"))
}

#[track_caller]
fn assert_healthy(cluster: &Cluster) {
    assert_eq!(cluster.run("doctor -o json").success().items(), [Value::Null; 0]);
}

/// Pastes the first command that the finding prints. No kubelet runs here, so there is no log to read.
#[track_caller]
fn paste(cluster: &Cluster, finding: &Value) {
    let mut commands = finding["next"].as_array().unwrap().iter().filter_map(|step| step["command"].as_str());
    let command = commands.find(|command| !command.starts_with("kubectl logs")).unwrap();
    let consent = if command.starts_with("kubectl nodemaint") { " --yes" } else { "" };
    cluster.shell(&format!("{command}{consent}")).run().success();
}

fn each_fix_ends_its_finding(cases: &[Case]) {
    for (code, scene) in cases {
        let cluster = Cluster::new();
        scene(&cluster);
        let before = cluster.run("doctor -o json").code(5);
        paste(&cluster, &finding(&before, code));
        cluster.release_deleted_maintenances();
        let gpu = Driver::Gpu;
        if cluster.exists(Kind::DaemonSet, &gpu.daemon_set_id())
            && !cluster.exists(Kind::Pod, &gpu.pod_id("n1"))
        {
            cluster.install(DriverOperator::gpu()).set_pod("n1", DriverPod::Starting);
        }
        let after = cluster.run("doctor -o json");
        assert!(after.items().is_empty(), "the fix of {code} leaves findings\n{before}\n{after}");
    }
}

fn expire_holds(cluster: &Cluster, kind: Kind, name: &str) {
    let key = "kubectl-nodemaint/holds";
    let mut holds: Value = serde_json::from_str(cluster.get(kind, name).annotation(key).unwrap()).unwrap();
    holds["holds"][0]["expires"] = json!(ago(60));
    cluster.annotate(kind, name, key, holds.to_string().as_str());
}

#[test]
fn the_printed_command_clears_what_programs_left_behind() {
    each_fix_ends_its_finding(&[
        ("orphaned-claim", |cluster| cluster.orphaned_node("n1")),
        ("orphaned-claim", |cluster| {
            cluster.failed_upgrade_node("n1").set_pod("n1", DriverPod::Stale);
            cluster.install(DriverOperator::gpu().dead()).uninstall();
            let (kind, policy) = Driver::Gpu.policy();
            cluster.purge(kind, policy);
        }),
        ("orphaned-claim", |cluster| {
            cluster.add(pool("worker").paused_with("manager", "maintenance.nvidia.com/mcp-paused", "true"));
            cluster.add(node("n1").in_pool("worker"));
        }),
        ("stale-marker", |cluster| {
            let gpu = cluster.install(DriverOperator::gpu());
            gpu.add_node("n1", "upgrade-done", DriverPod::Ready);
            gpu.mark("n1", ".node-initial-state.unschedulable", "true");
        }),
        ("operands-paused", |cluster| {
            cluster.install(DriverOperator::gpu()).add_node("n1", "upgrade-done", DriverPod::Ready);
            cluster.label(Kind::Node, "n1", OPERAND, "paused-for-driver-upgrade");
            cluster.age_nodes_by_an_hour();
        }),
        ("stale-requestor", |cluster| {
            cluster.maintenance_operator(Liveness::Alive);
            cluster.add(node("n1").cordoned_by("manager"));
            cluster.add(maintenance("n1", "example.com").phase("Ready").joined_by(Driver::REQUESTOR_ID));
            cluster.age_nodes_by_an_hour();
        }),
        ("stale-requestor", |cluster| {
            cluster.node_in_maintenance("n1", Driver::REQUESTOR_ID);
            cluster.age_nodes_by_an_hour();
        }),
        ("node-missing", |cluster| {
            cluster.maintenance_operator(Liveness::Alive);
            cluster.free_nodes(&["n1"]);
            cluster.add(maintenance("gone", "example.com").phase("Pending"));
        }),
        ("lock-abandoned", |cluster| {
            cluster.free_nodes(&["n1"]);
            cluster.add(kured().annotation(KURED_LOCK, &kured_lock("gone", 60, 0)));
        }),
    ]);
}

#[test]
fn the_printed_command_protects_or_releases_a_hold() {
    each_fix_ends_its_finding(&[
        ("cordon-lost", |cluster| {
            cluster.free_nodes(&["n1"]);
            cluster.run("cordon n1 --holder repair --reason \"it's the $FAN\" --yes").success();
            cluster.uncordon_as("kubectl", "n1");
        }),
        ("cordon-lost", |cluster| {
            cluster.upgrading_node("n1");
            cluster.uncordon_as("kubectl", "n1");
        }),
        ("pause-lost", |cluster| {
            cluster.pool_with_nodes("worker", &["n1"]);
            cluster.run("pool pause worker --reason freeze --yes").success();
            cluster.patch_as("oc", Kind::Pool, "worker", json!({"spec": {"paused": false}}));
        }),
        ("cordon-at-risk", |cluster| {
            cluster.upgrading_node("n1");
            cluster.uncordon_as("kubectl", "n1");
            cluster.cordon_as("kubectl", "n1");
        }),
        ("hold-expired", |cluster| {
            cluster.free_nodes(&["n1"]);
            cluster.run("cordon n1 --holder repair --reason fan --for 1h --yes").success();
            expire_holds(cluster, Kind::Node, "n1");
        }),
        ("hold-expired", |cluster| {
            cluster.pool_with_nodes("worker", &["n1"]);
            cluster.run("pool pause worker --reason freeze --for 1h --yes").success();
            expire_holds(cluster, Kind::Pool, "worker");
        }),
    ]);
}

#[test]
fn the_printed_command_gets_an_upgrade_moving() {
    fn failed(cluster: &Cluster, pod: DriverPod) {
        cluster.failed_upgrade_node("n1").set_pod("n1", pod);
    }
    each_fix_ends_its_finding(&[
        ("upgrade-failed", |cluster| failed(cluster, DriverPod::Stale)),
        ("upgrade-failed", |cluster| failed(cluster, DriverPod::Crashing)),
        ("upgrade-failed", |cluster| failed(cluster, DriverPod::Ready)),
        ("upgrade-stalled", |cluster| {
            cluster.install(DriverOperator::gpu()).add_node("n1", "uprgade-required", DriverPod::Stale);
        }),
        ("upgrade-stalled", |cluster| {
            let ofed = cluster.install(DriverOperator::ofed());
            cluster.node_in_maintenance("n1", Driver::REQUESTOR_ID);
            ofed.manage("n1", "uncordon-required", DriverPod::Ready);
            ofed.mark("n1", "-requestor-mode", "true");
        }),
    ]);
}

#[test]
fn what_only_a_person_can_fix_is_found_with_its_evidence_and_a_command_that_works() {
    let cases: [(Case, &str); 11] = [
        (("long-cordon", |c| drop(c.add(node("n1").cordoned_since(3 * DAY).cordoned_by("kubectl")))), "3d"),
        (
            ("controller-down", |cluster| {
                cluster.install(DriverOperator::gpu().dead()).add_node(
                    "n1",
                    "upgrade-required",
                    DriverPod::Stale,
                );
            }),
            "Lease",
        ),
        (
            ("upgrades-halted", |cluster| {
                let gpu = cluster.install(DriverOperator::gpu());
                gpu.add_node("dead", "upgrade-done", DriverPod::Ready);
                gpu.add_node("n1", "upgrade-required", DriverPod::Stale);
                cluster.set_node_ready("dead", false);
                gpu.set_desired(1);
                cluster.age_nodes_by_an_hour();
            }),
            "dead is not Ready",
        ),
        (
            ("upgrade-stalled", |cluster| {
                let gpu = cluster.upgrading_node("n1");
                gpu.set_pod("n1", DriverPod::Ready);
                gpu.set_state("n1", "validation-required");
                cluster.age_nodes_by_an_hour();
            }),
            "validator",
        ),
        (
            ("no-upgrade-slot", |cluster| {
                let gpu = cluster.install(DriverOperator::gpu());
                gpu.add_node("forgotten", "upgrade-done", DriverPod::Ready);
                gpu.add_node("n1", "upgrade-required", DriverPod::Stale);
                cluster.cordon_as("kubectl", "forgotten");
                cluster.age_nodes_by_an_hour();
            }),
            "forgotten",
        ),
        (
            ("drain-blocked", |cluster| {
                cluster.set_maintenance_phase(&cluster.node_in_maintenance("n1", "example.com"), "Draining");
                cluster.add_all([pod("db-0", "n1").label("app", "db"), budget("quorum", "db", 0)]);
            }),
            "quorum",
        ),
        (
            ("maintenance-pending", |cluster| {
                cluster.maintenance_operator(Liveness::Alive);
                cluster.free_nodes(&["n1"]);
                cluster.add(maintenance_config(json!({"maxParallelOperations": 0})));
                cluster.add(maintenance("n1", "example.com").phase("Pending"));
            }),
            "maxParallelOperations",
        ),
        (
            ("pause-blocks-maintenance", |cluster| {
                cluster.maintenance_operator(Liveness::Alive);
                cluster.add_all([pool("worker").paused_by("oc"), node("n1").in_pool("worker")]);
                cluster.add(maintenance("n1", "example.com").phase("Scheduled"));
            }),
            "Scheduled",
        ),
        (
            ("rollout-blocked", |cluster| {
                cluster.pool_with_nodes("worker", &["forgotten", "n1"]);
                cluster.cordon_as("kubectl", "forgotten");
                cluster.render_new_config("worker");
            }),
            "forgotten",
        ),
        (
            ("rollout-blocked", |cluster| {
                cluster.add_all([pool("worker").paused_by("oc"), node("n1").in_pool("worker")]);
                cluster.render_new_config("worker");
            }),
            "pause",
        ),
        (
            ("node-degraded", |cluster| {
                cluster.pool_with_nodes("worker", &["n1"]);
                cluster.start_rollout("worker", "n1");
                cluster.annotate(Kind::Node, "n1", &mco_key("state"), "Degraded");
                let conditions = json!([{"type": "Degraded", "status": "True"}]);
                cluster.patch_status(Kind::Pool, "worker", json!({"conditions": conditions}));
            }),
            "Degraded",
        ),
    ];
    for ((code, scene), evidence) in cases {
        let cluster = Cluster::new();
        scene(&cluster);
        let output = cluster.run("doctor -o json").code(5);
        let found = finding(&output, code);
        assert!(found["evidence"].to_string().contains(evidence) && found["causedBy"].is_null(), "{output}");
        assert!(output.items()[1..].iter().all(|other| other["causedBy"] == 0), "{output}");
        let command = found["next"][0]["command"].as_str().unwrap();
        cluster.unchanged_by(|| cluster.shell(command).user(&User::admin()).run().success());
    }
}

#[test]
fn a_driver_manager_in_a_crash_loop_is_a_stall_with_or_without_a_state() {
    let cluster = Cluster::new();
    let gpu = cluster.upgrading_node("n1");
    gpu.set_pod("n1", DriverPod::ManagerRunning);
    cluster.label(Kind::Node, "n1", OPERAND, "paused-for-driver-upgrade");
    assert_healthy(&cluster);
    gpu.set_pod("n1", DriverPod::ManagerCrashing);
    gpu.add_node("n2", "", DriverPod::ManagerCrashing);
    let output = cluster.run("doctor -o json").code(5).stdout_has("-c k8s-driver-manager");
    assert_eq!(output.column("code"), ["upgrade-stalled"]);
    assert_eq!(output.items()[0]["subjects"], json!(["node/n1", "node/n2"]));
}

#[test]
fn a_kind_that_cannot_be_read_is_a_finding_and_proves_no_orphan() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    let blind = cluster.operator_blind_to(Kind::NodeWright);
    let output = cluster.nodemaint("doctor -o json").user(&blind).run().code(5).stdout_has("nodewrights");
    assert_eq!(output.column("code"), ["unreadable"]);
}

#[test]
fn a_healthy_cluster_has_no_findings_however_much_work_is_under_way() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["updating", "waiting"]);
    cluster.start_rollout("worker", "updating");
    cluster.hand_cordoned_node("by-hand");
    cluster.nodewright_node("tuning");
    cluster.rebooting_node("rebooting");
    cluster.node_in_maintenance("serviced", "example.com");
    cluster.free_nodes(&["held", "next"]);
    cluster.add(maintenance("next", "example.com").phase("Pending"));
    cluster.run("cordon held --reason fan --for 1h --yes").success();
    cluster.install(DriverOperator::ofed().dead()).add_node("at-rest", "upgrade-done", DriverPod::Ready);
    assert_healthy(&cluster);
    cluster.run("doctor").success().stdout_has("No findings");

    let plain = Cluster::without_crds();
    plain.free_nodes(&["n1"]);
    assert_healthy(&plain);
}

#[test]
fn no_step_of_an_orderly_upgrade_is_a_finding_in_any_mode() {
    for (operator, _) in modes() {
        let cluster = Cluster::new();
        cluster.maintenance_operator(Liveness::Alive);
        let installed = cluster.install(operator);
        outdated_node(&cluster, &installed, "n1");
        installed.add_node("queued", "upgrade-required", DriverPod::Stale);
        for steps in 0.. {
            assert!(steps < 12, "the upgrade never ends");
            cluster.run("step n1 --yes").success();
            assert_healthy(&cluster);
            if !installed.has_pod("n1") {
                installed.set_pod("n1", DriverPod::Starting);
                assert_healthy(&cluster);
                installed.set_pod("n1", DriverPod::Ready);
            }
            let before = cluster.fingerprint();
            cooperate(&cluster, &installed);
            if before != cluster.fingerprint() {
                assert_healthy(&cluster);
            }
            if installed.state("n1") == "upgrade-done" {
                break;
            }
        }
    }
}

/// A budget has failed the upgrade of `culprit`, which holds the only slot.
fn stuck_fleet() -> Cluster {
    let cluster = Cluster::new();
    let gpu = cluster.failed_upgrade_node("culprit");
    gpu.set_pod("culprit", DriverPod::Stale);
    cluster.add_all([pod("trainer", "culprit").gpu().label("app", "train"), budget("train", "train", 0)]);
    (1..=7)
        .for_each(|number| gpu.add_node(&format!("queued-{number}"), "upgrade-required", DriverPod::Stale));
    cluster.add(node("aside").cordoned_since(3 * DAY).cordoned_by("kubectl"));
    cluster
}

#[test]
fn a_cause_comes_first_with_its_victims_counted_under_it() {
    let cluster = stuck_fleet();
    let output = cluster.run("doctor -o json").code(5);
    assert_eq!(output.column("code"), ["drain-blocked", "upgrade-failed", "no-upgrade-slot", "long-cordon"]);
    let causes: Value = output.items().iter().map(|item| item["causedBy"].clone()).collect();
    assert_eq!(causes, json!([null, 0, 0, null]));
    assert_eq!(finding(&output, "no-upgrade-slot")["blocks"].as_array().unwrap().len(), 7);
    cluster.run("doctor").code(5).stdout_has("culprit blocks 7 nodes").never_says("queued-7");
}

#[test]
fn why_and_doctor_of_a_node_show_only_the_findings_that_touch_it() {
    let cluster = stuck_fleet();
    let chain = ["drain-blocked", "upgrade-failed", "no-upgrade-slot"];
    for (name, codes) in [("queued-3", &chain[..]), ("culprit", &chain[..]), ("aside", &["long-cordon"])] {
        assert_eq!(cluster.run(&format!("doctor {name} -o json")).code(5).column("code"), codes);
        let why = cluster.run(&format!("why {name} -o json")).success().item(name);
        let shown: Vec<_> = why["findings"].as_array().unwrap().iter().map(|item| &item["code"]).collect();
        // For a node that waits on nothing, why does not read the fleet, and so sees no queue.
        assert_eq!(shown, if name == "culprit" { &codes[..2] } else { codes }, "{name}");
    }
}

#[test]
fn fail_on_sets_the_least_severity_that_is_exit_5() {
    let cluster = Cluster::new();
    let exits = || {
        ["info", "warning", "critical", "never"]
            .map(|least| cluster.run(&format!("doctor --fail-on {least}")).exit.unwrap())
    };
    cluster.add(node("old").cordoned_since(3 * DAY).cordoned_by("kubectl"));
    assert_eq!(exits(), [5, 0, 0, 0]);
    cluster.orphaned_node("orphan");
    assert_eq!(exits(), [5, 5, 0, 0]);
    cluster.failed_upgrade_node("failed");
    assert_eq!(exits(), [5, 5, 5, 0]);
    cluster.run("doctor --fail-on fatal").code(2).says("critical");
}
