//! When a claim is moving, stuck or silent.

use super::*;
use crate::claim::Subject;
use crate::diagnose::{Examination, Explanation, Progress, Standing};
use crate::testing::objects::{controller, pod};
use crate::testing::scenes::Scene;
use crate::testing::the_node;

/// Of the node's only claim.
fn explain(cluster: &Cluster) -> (Progress, Standing) {
    cluster.decide(|view| {
        let assessment = cluster.assess(&the_node());
        let examination = Examination::of_subjects(&[Subject::Node(cluster.node())], view);
        let explanation = Explanation::of(&assessment, &examination, view);
        let standing = explanation.standing(&assessment, view);
        assert_eq!(explanation.progress.len(), 1);
        (explanation.progress.into_values().next().unwrap(), standing)
    })
}

/// The machine config operator has drained the node, and has done nothing since.
fn drained(minutes: i64) -> Cluster {
    cordoned_for(Scene::named("mco: drained").cordoned(), minutes).edit_node(|node| {
        node.bit.writer.as_mut().unwrap().time = Some(minutes_ago(minutes));
        node.last_writes = vec![("machine-config-controller".into(), minutes_ago(minutes))];
    })
}

fn silent_for(minutes: i64) -> Progress {
    Progress::Silent { since: Some(minutes_ago(minutes)), awaits: None }
}

#[test]
fn a_claim_is_planned_for_half_an_hour_after_its_last_step_and_stalled_after_two() {
    let (progress, standing) = explain(&drained(29));
    assert!(progress.is_moving());
    assert_eq!((progress.since(), standing), (Some(minutes_ago(29)), Standing::AsPlanned));
    assert_eq!(explain(&drained(31)), (silent_for(31), Standing::Unproven));
    assert_eq!(codes(&drained(119)), [""; 0]);
    assert_eq!(explain(&drained(121)), (silent_for(121), Standing::NeedsAttention));
    assert_eq!(codes(&drained(121)), ["claim-stalled"]);
}

#[test]
fn an_old_claim_whose_program_still_writes_is_moving() {
    let cluster = last_written(drained(600), "machine-config-daemon", 2);
    assert_eq!(explain(&cluster).0.since(), Some(minutes_ago(2)));
    assert_eq!(codes(&cluster), [""; 0]);
}

#[test]
fn another_partys_write_is_no_step_of_the_holders() {
    for manager in ["kubectl", "manager", "node-feature-discovery"] {
        assert_eq!(explain(&last_written(drained(60), manager, 2)).0, silent_for(60), "{manager}");
    }
}

#[test]
fn a_reboot_is_a_step_unless_it_follows_a_long_silence() {
    assert!(explain(&drained(50).with_condition("Ready", "True", 5)).0.is_moving());
    assert_eq!(explain(&drained(600).with_condition("Ready", "True", 5)).0, silent_for(600));
}

#[test]
fn a_claim_with_no_date_is_silent() {
    let undated = Scene::named("system-upgrade: applying").alone();
    assert_eq!(explain(&undated), (Progress::Silent { since: None, awaits: None }, Standing::Unproven));
}

#[test]
fn a_mark_with_no_time_is_as_old_as_the_last_write_to_its_node_and_never_moving() {
    let tainted =
        |minutes| last_written(Cluster::new().tainted("amd-gpu-driver-upgrade"), "manager", minutes);
    assert_eq!(explain(&tainted(200)).0, silent_for(200));
    assert_eq!(explain(&tainted(5)).0, Progress::Silent { since: None, awaits: None });
}

#[test]
fn a_drain_moves_while_a_pod_is_within_its_grace_period() {
    let cluster = drained(60).annotated(crate::rules::pool::APPLIED_DRAIN, "uncordon-rendered-1");
    assert_eq!(explain(&cluster).0, silent_for(60));
    let (progress, _) = explain(&cluster.with(terminating(pod("web"), -5)));
    assert_eq!(progress.awaits().unwrap().what, "pod/web (default) to leave");
    assert!(progress.is_moving());
}

#[test]
fn a_failing_pod_of_the_holder_makes_the_youngest_claim_stuck_and_ranks_above_its_victims() {
    let mut agent = failing(pod("machine-config-daemon-x"), "CrashLoopBackOff");
    agent.meta.owners = vec![controller("DaemonSet", "machine-config-daemon")];
    let blocked = cordoned_for(draining(), 0).with(guarded("web")).with(budget());
    assert_eq!(codes(&blocked), ["drain-blocked"]);
    assert!(matches!(explain(&blocked).0, Progress::Stuck(_)));
    let cluster = blocked.with(agent);
    assert_eq!(codes(&cluster), ["claim-stalled", "drain-blocked"]);
    assert_eq!(cluster.decide(Diagnosis::of_cluster).unwrap().groups.len(), 1);
}

#[test]
fn a_step_that_is_dated_in_the_future_has_not_happened() {
    assert_eq!(explain(&last_written(drained(600), "machine-config-daemon", -60)).0, silent_for(600));
}

#[test]
fn a_free_node_that_awaits_a_program_whose_record_has_failed_is_a_finding() {
    let record = serde_json::json!({
        "apiVersion": "fixer.example.com/v1", "kind": "NodeUpgrade", "metadata": {"name": "all"},
        "spec": {"nodeName": crate::testing::NODE}, "status": {"phase": "Failed"},
    });
    let failed = super::related::with_any(Cluster::new(), [record]);
    let awaiting = failed.tainted("fixer.example.com/outdated").edit_node(|node| {
        node.taints[0].effect = "PreferNoSchedule".to_owned();
    });
    assert_says(&only(&awaiting, "rollout-blocked").evidence, "nodeupgrade/all: phase: Failed");
}

#[test]
fn an_unknown_program_stalls_by_its_silence_only_if_it_keeps_a_record_of_the_node() {
    let cluster = cordoned_for(Cluster::new().cordoned_by("fixer", &[]), 300).edit_node(|node| {
        node.bit.writer.as_mut().unwrap().time = Some(minutes_ago(300));
        node.last_writes.clear();
    });
    assert_eq!(codes(&cluster), [""; 0]);
    let record = serde_json::json!({
        "apiVersion": "fixer.example.com/v1", "kind": "NodeUpgrade", "metadata": {"name": "all"},
        "spec": {"nodeName": crate::testing::NODE}, "status": {"phase": "Flashing"},
    });
    let finding = only(&super::related::with_any(cluster, [record]), "claim-stalled");
    assert_says(&finding.evidence, "program/fixer has not moved for 5h; nodeupgrade/all: phase: Flashing");
}
