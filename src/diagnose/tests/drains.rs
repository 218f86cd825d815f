//! Whose drain a pinned pod blocks.

use super::*;
use crate::snapshot::{EvictionSpec, MaintenancePhase};
use crate::testing::NODE;
use crate::testing::objects::{driver_pod, maintenance_operator, node_maintenance, pod, policy};
use crate::testing::scenes::{GPU_STATE, OFED_STATE, Scene, driver_manager_pod};

fn pinned(cluster: Cluster) -> Cluster {
    cluster.with(Pod { requests_gpu: true, ..guarded("web") }).with(budget())
}

fn upgrade_that_drains(driver: Driver, label: &str, manager: &str) -> Cluster {
    let drains = policy(driver, |policy| {
        policy.drain = Some(EvictionSpec { enable: Some(true), ..EvictionSpec::default() });
    });
    let cluster = with_driver(Cluster::new(), driver, 1).with(drains).with(driver_pod(driver, NODE, "old"));
    cluster.labelled(label, "drain-required").cordoned_by(manager, &[label])
}

fn maintenance_that_drains() -> Cluster {
    let mut maintenance = node_maintenance("ops.example.com", MaintenancePhase::Draining, Some(false));
    maintenance.drain = Some(EvictionSpec::default());
    Cluster::new().with(maintenance_operator()).with(maintenance).cordoned_by("manager", &[])
}

#[test]
fn a_budget_blocks_every_program_that_drains() {
    let scenes = [
        "kured: locked",
        "sriov: old daemon",
        "system-upgrade: applying",
        "autoscaler: removing",
        "karpenter: disrupting",
        "draino: fault",
        "harvester: asked",
        "cluster-api: deleting",
    ];
    let others = [
        draining(),
        maintenance_that_drains(),
        upgrade_that_drains(Driver::Gpu, GPU_STATE, "gpu-operator"),
        upgrade_that_drains(Driver::Ofed, OFED_STATE, "manager"),
        Cluster::new().with(driver_manager_pod(false)).cordoned_by("driver-manager", &[]),
    ];
    for cluster in scenes.map(|name| Scene::named(name).cordoned()).into_iter().chain(others) {
        assert!(!codes(&cluster).contains(&"drain-blocked"), "{}", cluster.summary());
        assert_eq!(codes(&pinned(cluster.clone())), ["drain-blocked"], "{}", cluster.summary());
    }
}

#[test]
fn whoever_may_be_draining_is_told_what_would_block() {
    let by = |manager| Cluster::new().cordoned_by(manager, &[]);
    let machine_elsewhere = by("manager").annotated("cluster.x-k8s.io/machine", "m");
    for cluster in [by("kubectl"), by("kops"), by("talosctl"), by("Go-http-client"), machine_elsewhere] {
        assert_eq!(codes(&pinned(cluster.clone())), ["drain-would-block"], "{}", cluster.summary());
    }
    assert!(codes(&pinned(Cluster::new())).is_empty());
}

#[test]
fn an_opt_out_blocks_only_the_program_that_honours_it() {
    let mut opted_out = pod("training");
    opted_out.meta.annotations.set("karpenter.sh/do-not-disrupt", Some("true"));
    let karpenter = Scene::named("karpenter: disrupting").alone().with(opted_out.clone());
    assert_says(&only(&karpenter, "drain-blocked").evidence, "karpenter.sh/do-not-disrupt");
    assert!(codes(&draining().with(opted_out)).is_empty());
}

#[test]
fn a_drains_own_options_forbid_a_pod() {
    let cluster = maintenance_that_drains().with(Pod { has_empty_dir: true, ..pod("cache") });
    assert_says(&only(&cluster, "drain-blocked").evidence, "its emptyDir data would be lost");
}

#[test]
fn many_pods_under_one_budget_are_one_finding_with_one_fix() {
    let cluster =
        (0..10).fold(draining().with(budget()), |cluster, n| cluster.with(guarded(&format!("web-{n}"))));
    let finding = only(&cluster, "drain-blocked");
    assert_says(&finding.evidence, "And 7 more pods");
    assert_eq!(commands(&finding), ["describe pdb db -n default"]);
}
