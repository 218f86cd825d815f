//! Clusters in which nothing is wrong.

use jiff::SignedDuration;

use super::*;
use crate::diagnose::Symptoms;
use crate::snapshot::{Event, Gpus};
use crate::testing::ailments::with_reboots;
use crate::testing::objects::{CURRENT, driver_pod, node};
use crate::testing::scenes::{GPU_STATE, Scene};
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
