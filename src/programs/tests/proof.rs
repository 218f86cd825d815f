//! `orphaned` needs evidence that the work is over, and not a failure to find the worker.

use super::assert_summaries;
use crate::diagnose::cautions;
use crate::rules::upgrade::Driver::{Gpu, Ofed};
use crate::snapshot::{DaemonSet, Deployment, DriverPolicy, Gpus, Lease, MaintenancePhase};
use crate::testing::objects::{
    daemonset, deployment, labelled_pod, node_maintenance, old_lease, operator, pod, policy,
};
use crate::testing::scenes::{GPU_STATE, KERNEL_KEY, OFED_STATE, SCENES, Scene};
use crate::testing::{Cluster, now, release, reset, take};

#[test]
fn an_operator_is_uninstalled_only_if_nothing_of_it_says_otherwise() {
    let upgrading = || {
        let cluster = Cluster::new().with(policy(Ofed, |_| {})).labelled(OFED_STATE, "pod-restart-required");
        cluster.cordoned_by("manager", &[OFED_STATE])
    };
    let lease = |minutes| Lease {
        holder: "net-5d9f-x2x7q_1".to_owned(),
        ..old_lease("12620820.mellanox.com", minutes)
    };
    let by_variable = Deployment {
        env: [("OPERATOR_NAME".into(), "network-operator".into())].into(),
        ..deployment("x", "a", "b")
    };
    let (held, unverified) = ("held: upgrade/ofed active", "unverified: upgrade/ofed unverified");
    assert_summaries([
        (
            "its pod label",
            upgrading().with(deployment("x", "nvidia.com/ofed-driver-upgrade-drain.skip", "true")),
            held,
        ),
        ("its variable", upgrading().with(by_variable), held),
        ("its Lease's Deployment", upgrading().with(lease(600)).with(deployment("net", "a", "b")), held),
        ("its Lease's pod", upgrading().with(lease(600)).with(pod("net-5d9f-x2x7q")), held),
        ("a recent Lease", upgrading().with(lease(59)), unverified),
        ("only its policy", upgrading(), unverified),
        ("an old Lease", upgrading().with(lease(61)), "orphaned: upgrade/ofed orphaned"),
    ]);
}

#[test]
fn a_marker_that_only_some_releases_write_proves_nothing_by_being_absent() {
    let renamed = |container: &str| DaemonSet { containers: vec![container.to_owned()], ..daemonset("x") };
    let nic = Scene::named("maintenance: its requestor is done").cordoned();
    let old_agent = Cluster::new().cordoned_by("update-agent", &[]);
    let fenced = Cluster::new().tainted("medik8s.io/fence-agents-remediation");
    assert_summaries([
        (
            "no wait label",
            nic.with(renamed("nic-configuration-daemon")),
            "held: maintenance/default/m active",
        ),
        ("an older agent", old_agent.with(renamed("update-agent")), "unverified: flatcar unverified"),
        (
            "a renamed agent",
            Scene::named("flatcar: uninstalled").cordoned().with(renamed("update-agent")),
            "held: flatcar active",
        ),
        (
            "a renamed daemon",
            Scene::named("sriov: uninstalled").cordoned().with(renamed("sriov-network-config-daemon")),
            "held: sriov active",
        ),
        ("an older fence", fenced, "held: medik8s active"),
    ]);
}

#[test]
fn a_stale_marker_adopts_no_cordon_that_another_manager_may_have_set() {
    let stale = || Scene::named("nodewright: deleted").cordoned();
    let mut cluster = stale().annotated("cluster.x-k8s.io/machine", "m");
    assert_eq!(cluster.summary(), "unverified: cluster-api unverified, skyhook/kernel orphaned");
    cluster.run(reset());
    assert!(cluster.after(take("a")).after(release("a")).after(reset()).is_cordoned());
    let queued = stale().with_operator(Ofed).labelled(OFED_STATE, "upgrade-required");
    assert_eq!(queued.summary(), "held: upgrade/ofed active, skyhook/kernel orphaned");
}

#[test]
fn each_owner_of_the_bit_is_judged_as_itself() {
    let beside = |cluster: Cluster, owner: &str| {
        cluster.edit_node(|node| node.bit.writer.as_mut().unwrap().co_owners.push(owner.to_owned()))
    };
    let applied =
        |state| Cluster::new().with_operator(Gpu).labelled(GPU_STATE, state).cordoned_by("argocd", &[]);
    assert_summaries([
        (
            "at work",
            beside(applied("drain-required"), "gpu-operator"),
            "held: upgrade/gpu active, program/argocd unverified",
        ),
        (
            "done",
            beside(applied("upgrade-done"), "gpu-operator"),
            "unverified: program/argocd unverified, upgrade/gpu orphaned",
        ),
        (
            "a hold",
            beside(applied("upgrade-done").after(take("a")), "kubectl-nodemaint"),
            "held: hold/a active, program/argocd unverified",
        ),
    ]);
}

#[test]
fn a_maintenance_that_ends_in_order_is_no_orphan() {
    let mut ending = node_maintenance("ops.example.com", MaintenancePhase::Ready, Some(false));
    (ending.meta.name, ending.meta.deletion_timestamp) = ("m".to_owned(), Some(now()));
    assert_summaries([
        (
            "installed",
            Scene::named("maintenance: a person's").cordoned().with(ending.clone()),
            "held: maintenance/default/m active",
        ),
        (
            "uninstalled",
            Cluster::new().with(ending).cordoned_by("manager", &[]),
            "orphaned: maintenance/default/m orphaned",
        ),
    ]);
}

#[test]
fn an_upgrade_whose_driver_is_disabled_is_orphaned() {
    let disabled = DriverPolicy { driver_disabled: true, ..policy(Gpu, |_| {}) };
    let cluster = Cluster::new().with(operator(Gpu)).with(disabled).labelled(GPU_STATE, "drain-required");
    assert_eq!(cluster.cordoned_by("gpu-operator", &[]).after(reset()).summary(), "free");
}

fn cautions_of(cluster: &Cluster) -> String {
    let cluster =
        if cluster.is_cordoned() { cluster.clone() } else { cluster.clone().cordoned_by("kured", &[]) };
    cluster.decide(|view| cautions(cluster.node(), view)).join("; ")
}

#[test]
fn a_node_that_says_it_is_unfit_is_believed() {
    let new = Cluster::new;
    let package = labelled_pod("kernel-apply", "nodewright.nvidia.com/package", "kernel");
    for (cluster, wanted) in [
        (new().with_condition("GpuXidError", "True", 1), "GpuXidError is True (\"it says so\")"),
        (new().with_condition("MaintenanceInProgress", "True", 1), "MaintenanceInProgress"),
        (new().with_condition("StorageHealthy", "Unknown", 1), "StorageHealthy is Unknown"),
        (new().with_condition("NetworkUnavailable", "True", 1), "NetworkUnavailable"),
        (
            new().edit_node(|node| node.gpus = Gpus { capacity: 8, allocatable: 0 }),
            "it offers 0 of its 8 GPUs",
        ),
        (new().annotated("node.coreweave.cloud/cordonReason", "bad DIMM"), "bad DIMM"),
        (new().labelled("k8saas.nvidia.com/cordon-by", "someone"), "cordon-by"),
        (new().annotated("quarantineNewThing", "x"), "quarantineNewThing"),
        (
            new().annotated("example.com/phase", "x").cordoned_by("manager", &["example.com/phase"]),
            "example.com/phase",
        ),
        (new().annotated(KERNEL_KEY, "true").with(package), "package pod kernel-apply"),
    ] {
        assert!(cautions_of(&cluster).contains(wanted), "{wanted}: {}", cautions_of(&cluster));
    }
}

#[test]
fn what_is_normal_or_known_is_no_sign_of_trouble() {
    let cluster = Cluster::new()
        .configured("harmlessConditions: [FirmwareCurrent]\nharmlessKeys: [example.com/maintenance-window]")
        .with_condition("NetworkUnavailable", "False", 1)
        .with_condition("skyhook.nvidia.com/kernel/NotReady", "False", 1)
        .labelled("example.com/drain", "false")
        .labelled("example.com/quarantine", "")
        .labelled("example.com/maintenance-window", "sunday");
    let harmless = ["EtcdIsVoter", "SysctlChanged", "DeprecatedContainerd", "FirmwareCurrent", "DiskHealthy"];
    assert_eq!(
        cautions_of(&harmless.iter().fold(cluster, |cluster, kind| cluster.with_condition(kind, "True", 1))),
        ""
    );
    for scene in SCENES.iter().filter(|scene| scene.program() != "driver-manager") {
        assert_eq!(cautions_of(&scene.cordoned().after(take("a"))), "", "{}", scene.name);
    }
}
