//! Nodes that are unwell or degraded, and cordons that do not match their taint or their claim.

use super::*;
use crate::diagnose::{Symptoms, Verdict, cautions, gpus_of, other_conditions};
use crate::rules::pool::REASON;
use crate::snapshot::Gpus;
use crate::testing::ailments::{slice, with_a_taint, with_reboots};
use crate::testing::scenes::Scene;

#[test]
fn a_claimed_node_that_does_not_come_back_is_unwell() {
    let cluster = Scene::named("mco: drained").cordoned().with_condition("Ready", "Unknown", 45);
    let finding = only(&cluster, "node-unwell");
    assert_eq!(finding.evidence, "for 45m, it is not Ready (\"it says so\")");
    assert_says(&advice(&finding)[0], "power, console and kubelet");
}

#[test]
fn a_bad_condition_is_reported_once_it_has_lasted_whether_or_not_the_node_is_held() {
    for cluster in [Cluster::new(), Cluster::new().cordoned_by("kubectl", &[])] {
        let fresh = cluster.clone().with_condition("DiskPressure", "True", 5);
        assert!(codes(&fresh).is_empty());
        assert!(!fresh.decide(Diagnosis::of_cluster).unwrap().too_recent.is_empty());
        let finding = only(&cluster.with_condition("DiskPressure", "True", 31), "node-unwell");
        assert_eq!(finding.evidence, "for 31m, DiskPressure is True (\"it says so\")");
    }
}

#[test]
fn a_sick_node_in_service_is_first_asked_what_its_drain_would_cost() {
    let finding = only(&Cluster::new().with_condition("SysLogsXIDError", "True", 3 * 24 * 60), "node-unwell");
    assert_eq!(finding.summary, "it has been unwell for 3d");
    assert_eq!(commands(&finding), ["nodemaint check gpu-1", "describe node gpu-1"]);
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

fn symptoms(cluster: &Cluster) -> Vec<String> {
    cluster.decide(|view| Symptoms::of(cluster.node(), view).texts())
}

#[test]
fn a_lifecycle_condition_is_no_symptom_and_only_work_under_way_is_a_caution() {
    for (kind, is_under_way) in [
        ("MaintenancePlanned", false),
        ("Drained", false),
        ("MaintenanceInProgress", true),
        ("DrainInProgress", true),
        ("GracefulNodeShutdownInProgress", true),
    ] {
        let cluster = Cluster::new().cordoned_by("kubectl", &[]).with_condition(kind, "True", 90);
        assert_eq!((symptoms(&cluster), codes(&cluster)), (vec![], vec![]), "{kind}");
        let shown_as = if is_under_way { cautions } else { other_conditions };
        assert_eq!(
            cluster.decide(|view| shown_as(cluster.node(), view)),
            [format!("{kind} is True (\"it says so\")")]
        );
    }
}

#[test]
fn only_the_newest_generation_of_each_dra_pool_counts() {
    let well = Gpus { capacity: 4, allocatable: 4 };
    let mut of_another_pool = slice("other", 1, well);
    of_another_pool.pool = "other".to_owned();
    let cluster = Cluster::new()
        .with(slice("old", 1, Gpus { capacity: 8, allocatable: 7 }))
        .with(slice("new-a", 2, well))
        .with(slice("new-b", 2, well))
        .with(of_another_pool);
    assert_eq!(cluster.decide(|view| gpus_of(cluster.node(), view)), Gpus { capacity: 12, allocatable: 12 });
    assert_eq!(symptoms(&cluster), [""; 0]);
}

#[test]
fn a_taint_is_a_symptom_if_it_names_a_fault_and_is_not_declared_harmless() {
    for (key, value, is_a_symptom) in [
        ("example.com/gpu-fault", "", true),
        ("example.com/gpu", "xid-error", true),
        ("node.kubernetes.io/out-of-service", "nodeshutdown", true),
        ("node.cloudprovider.kubernetes.io/shutdown", "", true),
        ("dedicated", "error-tracking", false),
        ("nvidia.com/gpu", "present", false),
        ("example.com/fault-domain", "a", false),
        ("example.com/default", "", false),
        ("example.com/broken-on-purpose", "", false),
    ] {
        let cluster = Cluster::new().configured("harmlessKeys: [example.com/broken-on-purpose]");
        assert_eq!(symptoms(&with_a_taint(cluster, key, value)).len(), usize::from(is_a_symptom), "{key}");
    }
}

#[test]
fn three_boots_in_an_hour_are_a_symptom() {
    assert_eq!(symptoms(&with_reboots(Cluster::new(), &[5, 20, 90])), [""; 0]);
    assert_eq!(
        symptoms(&with_reboots(Cluster::new(), &[5, 20, 50])),
        ["it has rebooted 3 times in the last hour"]
    );
}

#[test]
fn a_machine_that_was_deleted_before_the_node_was_made_does_not_take_the_node_with_it() {
    let cluster = crate::testing::ailments::Ailment::MachineBeingDeleted.afflict(Cluster::new());
    let made =
        |minutes| cluster.clone().edit_node(|node| node.meta.creation_timestamp = Some(minutes_ago(minutes)));
    assert_says(&symptoms(&made(60))[0], "the node goes with it");
    assert_says(&symptoms(&made(1))[0], "is of an earlier node of this name");
}
