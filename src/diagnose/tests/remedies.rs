//! The next step for each symptom, and conditions that come and go.

use super::*;
use crate::diagnose::Symptoms;
use crate::snapshot::Event;
use crate::testing::ailments::with_a_taint;
use crate::testing::{NODE, now};

fn remedy(cluster: &Cluster) -> String {
    let symptoms = cluster.decide(|view| Symptoms::of(cluster.node(), view));
    let hint = symptoms.all[0].remedy(cluster.node(), now());
    assert!(hint.purpose().len() <= 110, "{hint:?}");
    format!("{}: {}", hint.purpose(), words(&hint))
}

fn not_ready(message: &str, minutes: i64) -> Cluster {
    Cluster::new().with_condition("Ready", "False", minutes).edit_node(|node| {
        for condition in &mut node.conditions {
            condition.message = message.to_owned();
        }
    })
}

#[test]
fn each_standard_condition_has_a_step_of_its_own() {
    for (kind, wanted) in [
        ("DiskPressure", "hostPath volume: describe node"),
        ("MemoryPressure", "memory requests and limits"),
        ("PIDPressure", "restart that pod: get pods"),
        ("NetworkUnavailable", "network plugin's pod"),
        ("GpuFault", "the reason for GpuFault"),
    ] {
        assert_says(&remedy(&Cluster::new().with_condition(kind, "True", 60)), wanted);
    }
    for (message, wanted) in [
        ("container runtime network not ready: NetworkReady=false", "plugin's DaemonSet: get pods"),
        ("container runtime is down", "container runtime's log"),
        ("PLEG is not healthy", "crictl ps"),
        ("something else", "kubelet's log"),
    ] {
        assert_says(&remedy(&not_ready(message, 60)), wanted);
    }
}

#[test]
fn a_node_that_may_be_starting_is_neither_to_be_repaired_nor_deleted() {
    assert_says(&remedy(&not_ready("cni not initialized", 1)), "is starting");
    let silent = |minutes| remedy(&Cluster::new().with_condition("Ready", "Unknown", minutes));
    assert!(!silent(11).contains("delete"));
    assert_says(&silent(30), "if it is lost, delete the node");
}

#[test]
fn the_program_behind_a_taint_may_be_gone() {
    let advice = remedy(&with_a_taint(Cluster::new(), "example.com/agent-not-ready", ""));
    assert_says(&advice, "reinstall it or remove the taint: get daemonsets,deployments -A");
}

/// The disk first came under pressure `first` minutes ago, and last did so 9 minutes ago.
fn pressed(status: &str, changed: i64, count: u32, first: i64) -> Cluster {
    Cluster::new().with_condition("DiskPressure", status, changed).with(Event {
        meta: meta(Kind::Event, "pressure"),
        about: NODE.to_owned(),
        reason: "NodeHasDiskPressure".to_owned(),
        count,
        first_time: Some(minutes_ago(first)),
        time: Some(minutes_ago(9)),
        ..Event::default()
    })
}

#[test]
fn a_pressure_that_keeps_coming_back_is_a_finding_also_between_its_spells() {
    for status in ["True", "False"] {
        let finding = only(&pressed(status, 4, 12, 2 * 24 * 60), "node-unwell");
        assert_says(&finding.evidence, "for 2d, DiskPressure keeps coming back (12 times)");
        assert_says(&advice(&finding).join("\n"), "run du on the node");
    }
}

#[test]
fn a_pressure_that_is_rare_brief_or_over_is_no_finding() {
    for cluster in [
        pressed("True", 9, 2, 120),
        pressed("True", 9, 3, 13 * 24 * 60),
        pressed("True", 9, 5, 10),
        pressed("False", 60, 12, 600),
    ] {
        assert_eq!(codes(&cluster), [""; 0]);
    }
}
