//! The claims on a node, program by program.

use super::assert_summaries;
use crate::programs::{is_explained, reads_annotation};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::MaintenancePhase::{Cordon, Draining, Pending, Ready, Scheduled};
use crate::snapshot::{Config, Container, DaemonSet, Kind, Pod, Skyhook};
use crate::testing::objects::{
    annotated, meta, node_maintenance, nodewright, operator, pod, policy, renewed_lease,
};
use crate::testing::scenes::{
    GPU_STATE, KERNEL_KEY, MANAGER_RECORD, SCENES, Scene, driver_manager_pod, kured_lock, with_drain_request,
    with_sriov, with_sriov_operator,
};
use crate::testing::{Cluster, minutes_ago, release, reset, take};

fn cordoned(name: &str) -> Cluster {
    Scene::named(name).cordoned()
}

fn uncordoned(name: &str) -> Cluster {
    Scene::named(name).alone()
}

#[test]
fn a_program_that_set_the_cordon_has_the_claim_that_its_evidence_supports() {
    for scene in SCENES {
        assert_eq!(scene.cordoned().summary(), scene.summary, "{}", scene.name);
    }
}

#[test]
fn every_annotation_that_a_program_writes_is_kept_when_it_is_read() {
    for cluster in SCENES.iter().map(|scene| scene.cordoned().after(take("a"))) {
        for (key, value) in cluster.snapshot.objects().flat_map(|object| object.meta().annotations.iter()) {
            let is_kept =
                reads_annotation(key, value) || is_explained(key, cluster.node(), &Config::default());
            assert!(is_kept, "{key}");
        }
    }
}

#[test]
fn a_lifted_cordon_exposes_only_the_programs_that_need_it_now() {
    let exposed = |scene: &&Scene| scene.alone().summary().starts_with("exposed");
    let exposed: Vec<_> = SCENES.iter().filter(exposed).map(|scene| scene.name).collect();
    let wanted = [
        "gpu: at work",
        "ofed: at work",
        "ofed: requestor at work",
        "maintenance: a person's",
        "nodewright: at work",
        "skyhook: at work",
        "mco: drained",
        "sriov: drained",
        "sriov: old daemon",
        "medik8s: drained",
        "flatcar: rebooting",
    ];
    assert_eq!(exposed, wanted);
}

#[test]
fn an_upgrade_claims_the_node_from_the_wait_for_jobs_to_the_uncordon() {
    use State::{CordonRequired, Done, NodeMaintenance, Uncordon, UpgradeRequired};
    for driver in Driver::ALL {
        for state in State::NAMED {
            let wanted = match state {
                UpgradeRequired | CordonRequired | NodeMaintenance | Done => "free".to_owned(),
                Uncordon => format!("held: upgrade/{driver} active"),
                _ => format!("exposed: upgrade/{driver} active"),
            };
            let cluster = Cluster::new().with_operator(driver).labelled(driver.state_label(), state.name());
            assert_eq!(cluster.summary(), wanted, "{state}");
        }
    }
}

#[test]
fn an_upgrade_is_orphaned_only_once_its_operator_is_gone_or_off() {
    let off = policy(Driver::Gpu, |policy| policy.auto_upgrade = Some(false));
    let mut sandboxed = policy(Driver::Gpu, |_| {});
    sandboxed.sandbox_workloads = true;
    let (held, orphaned) = ("held: upgrade/gpu active", "orphaned: upgrade/gpu orphaned");
    assert_summaries([
        ("autoUpgrade off", cordoned("gpu: at work").with(off), orphaned),
        ("sandbox workloads", cordoned("gpu: at work").with(sandboxed), orphaned),
        ("down", cordoned("gpu: uninstalled").with(operator(Driver::Gpu)), held),
        ("only a Lease", cordoned("gpu: uninstalled").with(renewed_lease("53822513.nvidia.com")), held),
        ("between two writes", cordoned("gpu: at work").labelled(GPU_STATE, "cordon-required"), held),
        ("a retry", cordoned("gpu: at work").labelled(GPU_STATE, "upgrade-required"), held),
        (
            "a typo",
            cordoned("gpu: at work").labelled(GPU_STATE, "done"),
            "unverified: upgrade/gpu unverified",
        ),
        (
            "unread",
            cordoned("gpu: uninstalled").unreadable(Kind::Deployment),
            "unverified: upgrade/gpu unverified",
        ),
    ]);
}

#[test]
fn queued_work_and_records_claim_nothing() {
    let maintenance = |phase| Cluster::new().with(node_maintenance("ops.example.com", phase, None));
    let by_hand = |cluster: Cluster| cluster.cordoned_by("kubectl", &[]);
    assert_summaries([
        ("Pending", maintenance(Pending), "free"),
        ("Scheduled", maintenance(Scheduled), "free"),
        ("Cordon", maintenance(Cordon), "held: maintenance/default/nvidia-operator-gpu-1 active"),
        (
            "SR-IOV's request",
            with_sriov(with_sriov_operator(Cluster::new()), "Drain_Required", "Idle"),
            "free",
        ),
        ("kured's annotation", Cluster::new().annotated("weave.works/kured-reboot-in-progress", "x"), "free"),
        ("the autoscaler's hint", Cluster::new().tainted("DeletionCandidateOfClusterAutoscaler"), "free"),
        (
            "medik8s's label",
            Cluster::new().labelled("remediation.medik8s.io/exclude-from-remediation", "true"),
            "free",
        ),
        ("NVSentinel's leftovers", uncordoned("nvsentinel: no fault left"), "free"),
        (
            "driver-manager's record",
            by_hand(Cluster::new().with(driver_manager_pod(false)).annotated(MANAGER_RECORD, "true")),
            "held: manual active",
        ),
    ]);
}

#[test]
fn a_maintenance_lasts_while_any_requestor_is_at_work() {
    let with = |owner, additional: &[&str], phase| {
        let mut maintenance = node_maintenance(owner, phase, Some(false));
        maintenance.meta.name = "m".to_owned();
        maintenance.additional = additional.iter().map(|id| (*id).to_owned()).collect();
        Cluster::new().with(maintenance).cordoned_by("manager", &[])
    };
    let (nic, sriov) = ("configuration.nic.mellanox.com", "nvidia.network-operator-drain-controller");
    let pending =
        |cluster: Cluster| cluster.labelled("network.nvidia.com/operator.nic-configuration.wait", "true");
    let daemon = crate::testing::objects::daemonset("nic-configuration-daemon");
    let (held, orphaned) = ("held: maintenance/default/m active", "orphaned: maintenance/default/m orphaned");
    assert_summaries([
        ("a person joined", with(nic, &["ops.example.com"], Draining), held),
        ("NIC configuration", pending(with(nic, &[], Ready)).with(daemon), held),
        ("its daemon is gone", pending(with(nic, &[], Ready)), orphaned),
        ("SR-IOV", with_sriov(with(sriov, &[], Ready), "Drain_Required", "Idle"), held),
        ("SR-IOV is idle", with_sriov(with(sriov, &[], Ready), "Idle", "Idle"), orphaned),
        ("an old id", with("nvidia.network.operator-nnp-fast", &[], Ready), orphaned),
    ]);
}

#[test]
fn a_skyhook_key_stands_for_the_object_of_its_name_in_either_group() {
    let old = Skyhook { meta: meta(Kind::Skyhook, "kernel"), ..Skyhook::default() };
    let working = Cluster::new().annotated("nodewright.nvidia.com/status_kernel", "in_progress");
    let keyless = working.with(nodewright("kernel"));
    assert_summaries([
        ("the old group", cordoned("nodewright: deleted").with(old.clone()), "held: skyhook/kernel active"),
        (
            "outranked",
            cordoned("nodewright: selects other nodes").with(old),
            "orphaned: skyhook/kernel orphaned",
        ),
        (
            "unread",
            cordoned("nodewright: deleted").unreadable(Kind::Skyhook),
            "unverified: skyhook/kernel unverified",
        ),
        ("no key", keyless.clone().cordoned_by("kubectl", &[]), "held: manual active, skyhook/kernel active"),
        ("no key, no cordon", keyless.clone(), "free"),
        (
            "complete",
            keyless
                .annotated(KERNEL_KEY, "true")
                .annotated("nodewright.nvidia.com/status_kernel", "complete"),
            "held: skyhook/kernel active",
        ),
    ]);
}

#[test]
fn programs_without_a_marker_on_the_node_are_judged_by_what_they_are_doing() {
    let kured_since = |minutes| {
        let container = Container { running_since: Some(minutes_ago(minutes)), ..Container::default() };
        cordoned("kured: expired").with(Pod { containers: vec![container], ..pod("kured-x") })
    };
    let by = |manager| Cluster::new().cordoned_by(manager, &[]);
    let mco = |desired, applied| with_drain_request(by("machine-config-controller"), desired, applied);
    assert_summaries([
        ("kured has restarted", kured_since(10), "orphaned: kured orphaned"),
        ("kured may still reboot", kured_since(100), "held: kured active"),
        ("kured is uninstalled", by("kured"), "orphaned: kured orphaned"),
        ("kured has uncordoned", uncordoned("kured: locked"), "held: kured active"),
        ("a spot notice", by("node-termination-handler"), "held: aws-termination active"),
        ("the autoscaler", by("cluster-autoscaler"), "held: autoscaler active"),
        ("draining", mco("drain-2", "uncordon-1"), "held: mco active"),
        ("about to uncordon", mco("uncordon-2", "drain-2"), "held: mco active"),
        (
            "a fence",
            Cluster::new().tainted("remediation.medik8s.io/self-node-remediation"),
            "held: medik8s active",
        ),
        (
            "a Machine elsewhere",
            by("manager").annotated("cluster.x-k8s.io/machine", "m"),
            "unverified: cluster-api unverified",
        ),
        (
            "a failed repair",
            cordoned("nvsentinel: no fault left")
                .labelled("dgxc.nvidia.com/nvsentinel-state", "remediation-failed"),
            "held: nvsentinel active",
        ),
    ]);
}

#[test]
fn a_kured_lock_under_another_key_is_still_found_after_a_hold_has_edited_it() {
    let lock = kured_lock(0).meta.annotation("weave.works/kured-node-lock").unwrap().to_owned();
    for lock in [lock.clone(), format!(r#"{{"maxOwners":2,"locks":[{lock}]}}"#)] {
        let moved =
            DaemonSet { meta: annotated(meta(Kind::DaemonSet, "kured"), "x", &lock), ..DaemonSet::default() };
        let held = Cluster::new().with(moved).cordoned_by("kured", &[]).after(take("a"));
        assert_eq!(held.summary(), "held: hold/a active, kured active");
        assert_eq!(held.after(release("a")).summary(), "held: kured active");
    }
}

#[test]
fn reset_takes_only_the_dead_entry_from_a_shared_kured_lock() {
    let expired = kured_lock(30);
    let (key, dead) = expired.meta.annotations.iter().next().unwrap();
    let lock = format!(r#"{{"maxOwners":2,"locks":[{dead},{{"nodeID":"other"}}]}}"#);
    let shared =
        DaemonSet { meta: annotated(meta(Kind::DaemonSet, "kured"), key, &lock), ..DaemonSet::default() };
    let after = Cluster::new().with(shared).cordoned_by("kured", &[]).after(reset());
    let left = after.all::<DaemonSet>(Kind::DaemonSet)[0].meta.annotation(key).unwrap();
    let wanted = serde_json::json!({ "maxOwners": 2, "locks": [{ "nodeID": "other" }] });
    assert_eq!(left.parse::<serde_json::Value>().unwrap(), wanted);
}
