//! Claims that cannot end by themselves.

use super::*;
use crate::snapshot::Deployment;
use crate::testing::NODE;
use crate::testing::objects::{driver_pod, old_lease, operator, pod};
use crate::testing::scenes::{OFED_STATE, Scene};

fn applying() -> Cluster {
    Scene::named("system-upgrade: applying").cordoned()
}

fn controller_pod() -> Pod {
    labelled_pod("controller", "upgrade.cattle.io/controller", "system-upgrade-controller")
}

fn job_pod(node: &str) -> Pod {
    let mut pod = controller_pod();
    pod.meta.name = "apply".to_owned();
    pod.meta.labels.set("upgrade.cattle.io/node", Some(node));
    pod
}

#[test]
fn an_agent_that_crashes_stalls_its_claim_at_once() {
    for (scene, agent) in [
        ("kured: locked", "kured-x"),
        ("mco: drained", "machine-config-daemon-x"),
        ("sriov: drained", "sriov-network-config-daemon-x"),
        ("flatcar: rebooting", "update-agent-x"),
    ] {
        let mut crashing = failing(pod(agent), "CrashLoopBackOff");
        crashing.meta.owners =
            vec![crate::testing::objects::controller("DaemonSet", agent.trim_end_matches("-x"))];
        let cluster = Scene::named(scene).cordoned().with(crashing);
        let finding = only(&cluster, "claim-stalled");
        assert_says(&finding.evidence, "restarted 7 times");
        assert_eq!(commands(&finding)[0], format!("logs {agent} -n default --previous"));
    }
}

#[test]
fn a_job_stalls_its_claim_if_it_has_failed_or_has_long_found_no_node() {
    assert!(codes(&applying().with(unschedulable(job_pod(NODE), 5))).is_empty());
    assert_says(&only(&applying().with(unschedulable(job_pod(NODE), 30)), "claim-stalled").evidence, NO_NODE);
    let failed = Pod { phase: PodPhase::Failed, ..job_pod(NODE) };
    assert_says(&only(&applying().with(failed), "claim-stalled").evidence, "has failed");
}

#[test]
fn a_plan_stalls_while_its_controller_finds_no_node() {
    let finding = only(&applying().with(unschedulable(controller_pod(), 30)), "claim-stalled");
    assert_says(&finding.evidence, NO_NODE);
    assert_says(&advice(&finding)[0], "it cannot start on a cordoned one: describe pod controller");
    assert!(codes(&applying().with(unschedulable(job_pod("gpu-2"), 30))).is_empty());
}

#[test]
fn an_operator_that_has_evicted_itself_needs_a_node() {
    let cluster = with_driver(Cluster::new(), Driver::Ofed, 1)
        .with(driver_pod(Driver::Ofed, NODE, "old"))
        .with(Deployment { ready_replicas: 0, ..operator(Driver::Ofed) })
        .with(old_lease("12620820.mellanox.com", 50))
        .with(unschedulable(pod("bystander"), 50))
        .labelled(OFED_STATE, "drain-required")
        .cordoned_by("manager", &[OFED_STATE]);
    assert_eq!(codes(&cluster), ["controller-down"]);
    let evicted = unschedulable(labelled_pod("operator", "app.kubernetes.io/name", "network-operator"), 50);
    let cluster = cluster.with(evicted);
    assert_eq!(codes(&cluster), ["controller-down"]);
    let finding = &findings(&cluster)[0];
    assert_says(&finding.evidence, NO_NODE);
    assert_says(&advice(finding)[0], "it cannot start on a cordoned one: describe pod operator");
}

#[test]
fn a_drain_request_is_stale_once_the_daemon_is_done() {
    for applied in ["drain-rendered-2", "uncordon-rendered-1"] {
        let cluster = with_drain_request(draining(), "drain-rendered-2", applied);
        let edited = cluster.annotated(CURRENT_CONFIG, "rendered-2").annotated(STATE, "Done");
        assert!(codes(&last_written(edited.clone(), "machine-config-daemon", 1)).is_empty());
        let stale = last_written(edited, "machine-config-daemon", 45).with(guarded("web")).with(budget());
        assert_eq!(
            commands(&only(&stale, "claim-stalled"))[0],
            "annotate node gpu-1 --overwrite machineconfiguration.openshift.io/desiredDrain=uncordon-rendered-2"
        );
    }
    assert!(codes(&last_written(draining(), "machine-config-daemon", 45)).is_empty());
}

#[test]
fn a_quarantine_stalls_once_its_fault_has_cleared() {
    let with = |status, minutes| {
        Scene::named("nvsentinel: fault").cordoned().with_condition("GpuXidError", status, minutes)
    };
    assert_says(
        &only(&with("False", 60), "claim-stalled").evidence,
        "nvsentinel has been stuck for 60m; node/gpu-1: it reports GpuXidError as healthy",
    );
    assert!(codes(&with("False", 5)).is_empty());
    assert!(!codes(&cordoned_for(with("True", 600), 600)).contains(&"claim-stalled"));
}

#[test]
fn age_alone_stalls_only_a_claim_that_should_end_by_itself() {
    let old = |scene| cordoned_for(Scene::named(scene).cordoned(), 180);
    let finding = only(&old("mco: drained"), "claim-stalled");
    assert_says(&finding.evidence, "mco has not moved for 3h");
    assert_eq!(commands(&finding).last().unwrap(), "nodemaint uncordon gpu-1 --override mco");
    assert!(codes(&old("mco: drained").configured("stalledAfter: 4h")).is_empty());
    assert!(codes(&old("medik8s: drained")).is_empty());
}

#[test]
fn a_claim_with_a_known_obstacle_is_not_stalled_as_well() {
    let cluster = cordoned_for(draining(), 180).with(guarded("web")).with(budget());
    assert_eq!(codes(&cluster), ["drain-blocked"]);
}
