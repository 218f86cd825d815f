//! Clusters in which nothing is wrong.

use jiff::SignedDuration;

use super::*;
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
