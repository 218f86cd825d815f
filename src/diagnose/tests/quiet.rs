//! Clusters in which nothing is wrong.

use jiff::SignedDuration;

use super::*;
use crate::diagnose::Symptoms;
use crate::rules::maintenance::OPERATOR;
use crate::snapshot::{Amount, Deployment, Event, Gpus, MaintenancePhase, Termination};
use crate::testing::ailments::with_reboots;
use crate::testing::objects::{
    CURRENT, driver_pod, maintenance_operator, node, node_maintenance, old_lease, operator, policy,
    renewed_lease,
};
use crate::testing::scenes::{GPU_STATE, OFED_STATE, Scene};
use crate::testing::{NODE, terms, the_node};
use crate::transition::{Take, Terms};

#[test]
fn a_healthy_cluster_has_no_findings() {
    let cluster = with_driver(Cluster::new(), Driver::Gpu, 1).with(driver_pod(Driver::Gpu, NODE, CURRENT));
    let cluster = cluster.labelled(GPU_STATE, "upgrade-done").with(guarded("web")).with(budget());
    assert_eq!(codes(&cluster), [""; 0]);
}

#[test]
fn an_orderly_upgrade_has_no_findings() {
    let mut queued = node("gpu-2");
    queued.meta.labels.set(GPU_STATE, Some("upgrade-required"));
    let fleet = with_driver(Cluster::new(), Driver::Gpu, 2).with(queued).with(driver_pod(
        Driver::Gpu,
        "gpu-2",
        "old",
    ));
    for (state, revision) in [
        ("cordon-required", "old"),
        ("wait-for-jobs-required", "old"),
        ("pod-deletion-required", "old"),
        ("drain-required", "old"),
        ("pod-restart-required", "old"),
        ("pod-restart-required", CURRENT),
        ("uncordon-required", CURRENT),
    ] {
        let cluster = fleet.clone().with(driver_pod(Driver::Gpu, NODE, revision)).labelled(GPU_STATE, state);
        let cluster = cluster.cordoned_by("gpu-operator", &[GPU_STATE]).with(terminating(guarded("web"), 0));
        assert_eq!(codes(&cluster), [""; 0], "{state}");
    }
}

#[test]
fn a_reboot_has_no_findings() {
    for scene in ["kured: locked", "mco: drained", "flatcar: rebooting", "sriov: drained"] {
        let cluster = Scene::named(scene).cordoned().with_condition("Ready", "Unknown", 10);
        assert_eq!(codes(&cluster.with_condition("DiskPressure", "Unknown", 10)), [""; 0], "{scene}");
    }
}

#[test]
fn a_node_held_with_a_reason_and_an_expiry_has_no_findings() {
    let terms = Terms { lifetime: Some(SignedDuration::from_hours(8)), ..terms("firmware") };
    let held = cordoned_for(Cluster::new().after(Take::new(the_node(), terms)), 3000);
    let switched_off = held.with(guarded("web")).with(budget()).with_condition("Ready", "Unknown", 600);
    assert_eq!(codes(&switched_off), [""; 0]);
}

fn lasting_symptom(cluster: &Cluster) -> Option<String> {
    cluster.decide(|view| {
        let symptoms = Symptoms::of_a_node_in_a_fleet(cluster.node(), view);
        symptoms.lasting(cluster.node(), view).map(ToString::to_string)
    })
}

#[test]
fn a_bad_condition_lasts_once_it_has_stood_for_half_an_hour() {
    let full = |minutes| Cluster::new().with_condition("DiskPressure", "True", minutes);
    assert_eq!(lasting_symptom(&full(29)), None);
    assert_says(&lasting_symptom(&full(30)).unwrap(), "DiskPressure");
    // A reboot does not make it new.
    assert_says(&lasting_symptom(&full(300).with_condition("Ready", "False", 1)).unwrap(), "DiskPressure");
}

#[test]
fn a_fleet_counts_the_reboots_of_a_node_whose_readiness_has_changed_lately() {
    let booted =
        |minutes, boots| with_reboots(Cluster::new().with_condition("Ready", "True", minutes), boots);
    assert_eq!(lasting_symptom(&booted(5, &[5, 20, 70, 110])), None);
    assert_eq!(lasting_symptom(&booted(5, &[5, 20, 50, 70, 110])).unwrap(), "it has rebooted 5 times in 2h");
    assert_eq!(lasting_symptom(&booted(600, &[5, 20, 50])), None);
}

#[test]
fn devices_may_read_zero_just_after_the_kubelet_has_started() {
    let with = |allocatable, source: &str, minutes| {
        let start = Event {
            meta: meta(Kind::Event, "start"),
            about: NODE.to_owned(),
            reason: "Starting".to_owned(),
            source: source.to_owned(),
            time: Some(minutes_ago(minutes)),
            ..Event::default()
        };
        let cluster = Cluster::new().with_condition("Ready", "True", 600).with(start);
        lasting_symptom(&cluster.edit_node(|node| node.gpus = Gpus { capacity: 8, allocatable }))
    };
    assert_eq!(with(0, "kubelet", 0), None);
    assert!(with(0, "kubelet", 10).is_some());
    assert!(with(0, "kube-proxy", 0).is_some());
    assert!(with(7, "kubelet", 0).is_some());
}

/// The pod while its container waits, has just crashed, and runs.
pub(super) fn crash_loop_phases(pod: Pod) -> [Pod; 3] {
    let failure = Termination::of(1, "Error", "", Some(minutes_ago(1)), Some(minutes_ago(0)));
    let ended = Container { name: "main".to_owned(), restarts: 4, failure, ..Container::default() };
    let waiting = Container { waiting: "CrashLoopBackOff".to_owned(), ..ended.clone() };
    let running = Container { ready: true, running_since: Some(minutes_ago(0)), ..ended.clone() };
    [waiting, ended, running].map(|container| Pod { containers: vec![container], ..pod.clone() })
}

/// The node under test has this state, and `gpu-2` is queued. The DaemonSet wants `desired` pods.
fn upgrading(state: &str, desired: u32) -> Cluster {
    let mut queued = node("gpu-2");
    queued.meta.labels.set(GPU_STATE, Some("upgrade-required"));
    let cluster = with_driver(Cluster::new(), Driver::Gpu, desired)
        .with(queued)
        .with(driver_pod(Driver::Gpu, "gpu-2", "old"))
        .with(driver_pod(Driver::Gpu, NODE, CURRENT))
        .labelled(GPU_STATE, state);
    if state == "upgrade-done" { cluster } else { cluster.cordoned_by("gpu-operator", &[GPU_STATE]) }
}

#[test]
fn a_node_may_reboot_at_any_point_of_an_upgrade() {
    for state in ["upgrade-done", "drain-required", "pod-restart-required", "validation-required"] {
        // A DaemonSet wants no pod on a node that is unreachable, and notices its return a moment later.
        for (ready, minutes, desired) in
            [("Unknown", 0, 2), ("Unknown", 20, 1), ("False", 0, 1), ("True", 0, 1)]
        {
            let cluster = upgrading(state, desired).with_condition("Ready", ready, minutes);
            assert_eq!(codes(&cluster), [""; 0], "{state}, {ready} for {minutes}m");
        }
        let dead = upgrading(state, 1).with_condition("Ready", "Unknown", 30);
        assert!(codes(&dead).contains(&"upgrades-halted"), "{state}");
    }
}

#[test]
fn a_dead_node_halts_no_upgrade_that_has_no_work() {
    let with = |revision| {
        let cluster =
            with_driver(Cluster::new(), Driver::Gpu, 0).with(driver_pod(Driver::Gpu, NODE, revision));
        codes(&cluster.labelled(GPU_STATE, "upgrade-done").with_condition("Ready", "Unknown", 600))
    };
    assert!(!with(CURRENT).contains(&"upgrades-halted"));
    assert!(with("old").contains(&"upgrades-halted"));
}

#[test]
fn a_daemonset_gets_time_to_count_a_pod_that_has_come_or_is_going() {
    let pod = driver_pod(Driver::Gpu, NODE, CURRENT);
    let with = |pod| codes(&upgrading("upgrade-done", 1).with(pod));
    assert_eq!(with(Pod { start_time: Some(minutes_ago(0)), ..pod.clone() }), [""; 0]);
    assert_eq!(with(terminating(pod.clone(), 0)), [""; 0]);
    assert_eq!(with(terminating(pod, 5)), ["upgrades-halted"]);
}

#[test]
fn a_validator_gets_time_to_come_unless_it_is_switched_off() {
    let since = |minutes| last_written(upgrading("validation-required", 2), "gpu-operator", minutes);
    assert_eq!(codes(&since(1)), [""; 0]);
    assert!(codes(&since(10)).contains(&"upgrade-stalled"));
    let switched_off = since(1).labelled("nvidia.com/gpu.deploy.operator-validator", "false");
    assert!(codes(&switched_off).contains(&"upgrade-stalled"));
}

#[test]
fn a_driver_that_keeps_crashing_reads_the_same_in_every_phase() {
    for state in ["upgrade-done", "pod-restart-required"] {
        let mut evidence = Vec::new();
        for pod in crash_loop_phases(driver_pod(Driver::Gpu, NODE, CURRENT)) {
            let found = findings(&upgrading(state, 2).with(pod)).remove(0);
            assert_eq!(found.check.code, "upgrade-stalled");
            evidence.push(found.evidence);
        }
        evidence.dedup();
        assert_eq!(evidence.len(), 1, "{evidence:?}");
    }
}

#[test]
fn a_short_cordon_may_use_up_the_room_of_an_upgrade() {
    let one_at_a_time = policy(Driver::Gpu, |policy| policy.max_unavailable = Some(Amount::Count(1)));
    let cluster = upgrading("upgrade-done", 2).with(one_at_a_time).cordoned_by("kubectl", &[]);
    assert_eq!(codes(&cordoned_for(cluster.clone(), 5)), [""; 0]);
    assert_eq!(codes(&cordoned_for(cluster, 30)), ["no-upgrade-slot"]);
}

#[test]
fn an_operator_may_move_to_another_node_but_not_keep_crashing() {
    let lease = Driver::Gpu.controller().lease;
    let cluster = upgrading("drain-required", 2).with(Deployment { replicas: 1, ..operator(Driver::Gpu) });
    let mut pod = labelled_pod("operator", "app.kubernetes.io/component", "gpu-operator");
    pod.node = "gpu-2".to_owned();
    let starting =
        |minutes| Pod { ready_condition: false, start_time: Some(minutes_ago(minutes)), ..pod.clone() };

    assert_eq!(codes(&cluster.clone().with(old_lease(lease, 1))), [""; 0]);
    let silent = cluster.clone().with(old_lease(lease, 8));
    assert_eq!(codes(&silent.clone().with(starting(7))), [""; 0]);
    assert_eq!(codes(&silent.with(starting(20))), ["controller-down"]);
    for pod in crash_loop_phases(pod.clone()) {
        assert_eq!(codes(&cluster.clone().with(renewed_lease(lease)).with(pod)), ["controller-down"]);
    }
}

#[test]
fn a_requestor_gets_time_for_its_second_write() {
    let cluster = with_driver(Cluster::new(), Driver::Ofed, 1)
        .with(driver_pod(Driver::Ofed, NODE, CURRENT))
        .with(maintenance_operator())
        .with(renewed_lease(OPERATOR.lease))
        .with(node_maintenance("nvidia.network.operator", MaintenancePhase::Ready, Some(false)))
        .labelled(OFED_STATE, "upgrade-done")
        .cordoned_by("manager", &[]);
    assert!(!codes(&last_written(cluster.clone(), "manager", 0)).contains(&"stale-requestor"));
    assert!(codes(&last_written(cluster, "manager", 5)).contains(&"stale-requestor"));
}
