//! Nodes that are unwell or degraded, and cordons that do not match their taint or their claim.

use super::*;
use crate::diagnose::Verdict;
use crate::rules::pool::REASON;
use crate::testing::scenes::Scene;

#[test]
fn a_claimed_node_that_does_not_come_back_is_unwell() {
    let cluster = Scene::named("mco: drained").cordoned().with_condition("Ready", "Unknown", 45);
    let finding = only(&cluster, "node-unwell");
    assert_eq!(finding.evidence, "for 45m, it is not Ready (\"it says so\")");
    assert_says(&advice(&finding)[0], "power, console and kubelet");
}

#[test]
fn a_bad_condition_is_reported_only_on_a_node_that_somebody_waits_for() {
    let full = Cluster::new().with_condition("DiskPressure", "True", 5);
    assert!(codes(&full).is_empty());
    let finding = only(&full.cordoned_by("kubectl", &[]), "node-unwell");
    assert_eq!(finding.evidence, "DiskPressure is True (\"it says so\")");
}

#[test]
fn a_degraded_node_gives_its_whole_reason_cordoned_or_not() {
    let reason = format!("{}: rendered-2 not found", "unexpected on-disk state, ".repeat(20));
    for state in ["Degraded", "Unreconcilable"] {
        for cluster in [Cluster::new(), draining()] {
            let finding = only(&cluster.annotated(STATE, state).annotated(REASON, &reason), "node-degraded");
            assert_says(&finding.evidence, &format!("{state}: {reason}"));
        }
    }
}

#[test]
fn the_cordons_taint_is_stale_once_the_controller_has_had_time_to_remove_it() {
    let uncordoned = |minutes| last_written(Cluster::new().tainted(Node::CORDON_TAINT), "kubectl", minutes);
    assert!(codes(&uncordoned(0)).is_empty());
    let finding = only(&uncordoned(10), "stale-marker");
    assert_eq!(commands(&finding), ["taint node gpu-1 node.kubernetes.io/unschedulable-"]);
}

#[test]
fn a_cordon_that_is_off_long_after_its_holder_asked_is_lost() {
    let asked = |minutes| last_written(asked_to_drain(), "machine-config-daemon", minutes);
    assert!(codes(&asked(1)).is_empty());
    assert_eq!(asked(20).verdict(), Verdict::Exposed);
    let commands = commands(&only(&asked(20), "cordon-lost"));
    assert_says(&commands[0], "--for 8h");
    assert_eq!(commands[1], "nodemaint uncordon gpu-1");
}
