//! Findings that must not be raised during orderly work, and stuck states that are easy to miss.

use super::Diagnosis;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Amount, Budget, Kind, MaintenancePhase, Medik8sMaintenance, Selector};
use crate::testing::Cluster;
use crate::testing::objects::{driver_daemonset, driver_pod, meta, node, node_maintenance, pod, policy};
use crate::testing::scenes::{GPU_STATE, Scene};

fn codes(cluster: &Cluster) -> Vec<String> {
    let groups = cluster.decide(|view| Diagnosis::of_cluster(view).unwrap().groups);
    groups.iter().flatten().map(|finding| finding.code.to_string()).collect()
}

fn with_a_guarded_pod(cluster: Cluster) -> Cluster {
    let mut guarded = pod("guarded");
    guarded.ready_condition = true;
    let mut budget =
        Budget { meta: meta(Kind::Budget, "all"), selector: Some(Selector::default()), ..Budget::default() };
    budget.meta.namespace.clone_from(&guarded.meta.namespace);
    cluster.with(guarded).with(budget)
}

#[test]
fn a_budget_blocks_only_a_drain_that_is_running() {
    let medik8s = |phase: &str| {
        let (meta, node) =
            (meta(Kind::Medik8sMaintenance, "repair"), Cluster::new().node().name().to_owned());
        let object =
            Medik8sMaintenance { meta, node, phase: phase.to_owned(), ..Medik8sMaintenance::default() };
        Cluster::new().with(object).cordoned_by("manager", &[])
    };
    let nodewright = Scene::named("nodewright: at work").cordoned();
    for (name, cluster, is_blocked) in [
        ("medik8s running", medik8s("Running"), true),
        ("medik8s failed", medik8s("Failed"), false),
        ("sriov drained", Scene::named("sriov: drained").cordoned(), false),
        ("system-upgrade", Scene::named("system-upgrade: applying").cordoned(), true),
        ("nodewright", nodewright.clone(), false),
        ("nodewright draining", nodewright.annotated("nodewright.nvidia.com/drainStart_kernel", "now"), true),
    ] {
        assert_eq!(
            codes(&with_a_guarded_pod(cluster)).contains(&"drain-blocked".to_owned()),
            is_blocked,
            "{name}"
        );
    }
}

#[test]
fn a_retried_upgrade_frees_its_slot_by_itself_and_an_admins_cordon_does_not() {
    let fleet = |writer| {
        let (mut queued, (mut daemonset, _)) = (node("gpu-2"), driver_daemonset(Driver::Gpu));
        queued.meta.labels.set(GPU_STATE, Some("upgrade-required"));
        daemonset.desired = 2;
        let mut second = driver_pod(Driver::Gpu, "gpu-2", "old");
        second.meta.name = "second".to_owned();
        Cluster::new()
            .with_operator(Driver::Gpu)
            .with(policy(Driver::Gpu, |policy| policy.max_unavailable = Some(Amount::Count(1))))
            .with(daemonset)
            .with(queued)
            .with(driver_pod(Driver::Gpu, "gpu-1", "old"))
            .with(second)
            .labelled(GPU_STATE, if writer == "kubectl" { "upgrade-done" } else { "upgrade-required" })
            .cordoned_by(writer, &[])
    };
    assert!(codes(&fleet("gpu-operator")).is_empty());
    assert_eq!(codes(&fleet("kubectl")), ["no-upgrade-slot"]);
}

#[test]
fn a_queued_node_without_a_driver_pod_is_stalled() {
    let cluster = Cluster::new().with_operator(Driver::Gpu).labelled(GPU_STATE, "upgrade-required");
    assert!(codes(&cluster).contains(&"upgrade-stalled".to_owned()));
}

#[test]
fn a_maintenance_without_an_operator_stays_pending() {
    let cluster = Cluster::new().with(node_maintenance("ops.example.com", MaintenancePhase::New, None));
    assert_eq!(codes(&cluster), ["maintenance-pending"]);
}
