//! What each program leaves in a cluster, at work and afterwards. The keys are spelled out, so that
//! a slip in an actor's own constants shows.

use super::objects::{
    annotated, daemonset, deployment, maintenance_operator, meta, node_maintenance, nodewright, old_lease,
    operator, pod, policy,
};
use super::{Cluster, NODE, minutes_ago, now};
use crate::rules::upgrade::Driver::{Gpu, Ofed};
use crate::snapshot::MaintenancePhase::Ready;
use crate::snapshot::{
    Bare, Container, DaemonSet, Kind, Lease, Maintenance, Medik8sMaintenance, Meta, Pod, Selector, Skyhook,
    UpgradePlan, Writer,
};

pub(crate) const GPU_STATE: &str = "nvidia.com/gpu-driver-upgrade-state";
pub(crate) const OFED_STATE: &str = "nvidia.com/ofed-driver-upgrade-state";
pub(crate) const KERNEL_KEY: &str = "nodewright.nvidia.com/cordon_kernel";
pub(crate) const MANAGER_RECORD: &str = "nvidia.com/driver-manager.node-initial-state.unschedulable";
const SRIOV_STATE: &str = "sriovnetwork.openshift.io/state";
const REBOOTING: &str = "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress";
const AGENT_CORDONED: &str = "flatcar-linux-update.v1.flatcar-linux.net/agent-made-unschedulable";

pub(crate) const FLEETD: &str = "programs:
  - name: fleetd
    holdsWhile: [label: example.com/state=repair]
    whenDone: orphaned";

pub(crate) struct Scene {
    /// "program: situation". A node has at most one scene of each program.
    pub name: &'static str,
    pub manager: &'static str,
    /// The verdict and the claims, if the program set the cordon.
    pub summary: &'static str,
    pub build: fn(Cluster) -> Cluster,
}

impl Scene {
    pub fn named(name: &str) -> &'static Scene {
        SCENES.iter().find(|scene| scene.name == name).unwrap()
    }

    pub fn program(&self) -> &'static str {
        self.name.split_once(':').unwrap().0
    }

    pub fn is_wanted(&self) -> bool {
        self.summary.starts_with("held")
    }

    /// The scene with no cordon.
    pub fn alone(&self) -> Cluster {
        (self.build)(Cluster::new())
    }

    /// Sets the cordon as its program would, in one entry with its markers.
    pub fn cordon(&self, cluster: Cluster) -> Cluster {
        let alone = self.alone();
        let node = alone.node();
        let labels = node.meta.labels.iter().map(|(key, _)| key);
        let mut markers: Vec<_> = labels.chain(node.meta.annotations.keys()).collect();
        markers.extend(node.taints.first().map(|_| Writer::TAINTS));
        cluster.cordoned_by(self.manager, &markers)
    }

    pub fn cordoned(&self) -> Cluster {
        self.cordon(self.alone())
    }
}

pub(crate) fn driver_manager_pod(completed: bool) -> Pod {
    let init = Container { name: "k8s-driver-manager".to_owned(), completed, ..Container::default() };
    Pod { init_containers: vec![init], ..pod("driver") }
}

/// `minutes` is the lock's lifetime. It was taken 90 minutes ago.
pub(crate) fn kured_lock(minutes: i64) -> DaemonSet {
    let (created, ttl) = (minutes_ago(90), minutes * 60_000_000_000);
    let lock = format!(
        r#"{{"nodeID":"{NODE}","metadata":{{"unschedulable":false}},"created":"{created}","TTL":{ttl}}}"#
    );
    let meta = annotated(meta(Kind::DaemonSet, "kured"), "weave.works/kured-node-lock", &lock);
    DaemonSet { meta, ..DaemonSet::default() }
}

pub(crate) fn with_sriov(cluster: Cluster, requested: &str, current: &str) -> Cluster {
    let state =
        annotated(meta(Kind::SriovNodeState, NODE), "sriovnetwork.openshift.io/current-state", current);
    cluster.annotated(SRIOV_STATE, requested).with(Bare { meta: state })
}

pub(crate) fn with_sriov_operator(cluster: Cluster) -> Cluster {
    cluster.with(deployment("sriov-network-operator", "name", "sriov-network-operator"))
}

pub(crate) fn with_drain_request(cluster: Cluster, desired: &str, applied: &str) -> Cluster {
    cluster
        .annotated("machineconfiguration.openshift.io/desiredDrain", desired)
        .annotated("machineconfiguration.openshift.io/lastAppliedDrain", applied)
}

fn with_ofed_request(cluster: Cluster) -> Cluster {
    let mut request = node_maintenance("nvidia.doca-driver-upgrade", Ready, Some(false));
    request.meta.name = "ofed".to_owned();
    let cluster =
        cluster.with(request).with(maintenance_operator()).labelled(OFED_STATE, "pod-restart-required");
    cluster.annotated("nvidia.com/ofed-driver-upgrade-requestor-mode", "true")
}

fn with_maintenance(cluster: Cluster, owner: &str, edit: fn(&mut Maintenance)) -> Cluster {
    let mut maintenance = node_maintenance(owner, Ready, Some(false));
    maintenance.meta.name = "m".to_owned();
    edit(&mut maintenance);
    cluster.with(maintenance).with(maintenance_operator())
}

fn with_medik8s_marks(cluster: Cluster) -> Cluster {
    let meta = Meta { namespace: "medik8s-leases".to_owned(), ..meta(Kind::Lease, &format!("node-{NODE}")) };
    let cluster = cluster.with(Lease { meta, holder: "node-maintenance".to_owned(), ..Lease::default() });
    cluster.tainted("medik8s.io/drain").labelled("remediation.medik8s.io/exclude-from-remediation", "true")
}

fn with_quarantine(cluster: Cluster, faults: &str) -> Cluster {
    let cluster = cluster.labelled("k8saas.nvidia.com/cordon-by", "NVSentinel");
    cluster.annotated("quarantineHealthEvent", faults).annotated("quarantineHealthEventIsCordoned", "True")
}

const fn scene(
    name: &'static str,
    manager: &'static str,
    summary: &'static str,
    build: fn(Cluster) -> Cluster,
) -> Scene {
    Scene { name, manager, summary, build }
}

#[rustfmt::skip]
pub(crate) static SCENES: &[Scene] = &[
    scene("gpu: at work", "gpu-operator", "held: upgrade/gpu active",
        |c| c.with_operator(Gpu).labelled(GPU_STATE, "drain-required")),
    scene("gpu: about to uncordon", "gpu-operator", "held: upgrade/gpu active",
        |c| c.with_operator(Gpu).labelled(GPU_STATE, "uncordon-required")),
    scene("gpu: uninstalled", "gpu-operator", "orphaned: upgrade/gpu orphaned",
        |c| c.with(policy(Gpu, |_| {})).with(old_lease("53822513.nvidia.com", 90)).labelled(GPU_STATE, "upgrade-failed")),
    scene("gpu: autoUpgrade off", "gpu-operator", "orphaned: upgrade/gpu orphaned",
        |c| c.with(operator(Gpu)).annotated("nvidia.com/gpu-driver-upgrade-validation-start-time", "1")),
    scene("gpu: done", "gpu-operator", "orphaned: upgrade/gpu orphaned",
        |c| c.with_operator(Gpu).labelled(GPU_STATE, "upgrade-done")),
    scene("ofed: at work", "manager", "held: upgrade/ofed active",
        |c| c.with_operator(Ofed).labelled(OFED_STATE, "pod-restart-required")),
    scene("ofed: uninstalled", "manager", "orphaned: upgrade/ofed orphaned",
        |c| c.labelled(OFED_STATE, "pod-restart-required")),
    scene("ofed: requestor at work", "manager", "held: upgrade/ofed active, maintenance/default/ofed active",
        |c| with_ofed_request(c).with_operator(Ofed)),
    scene("ofed: requestor uninstalled", "manager", "orphaned: upgrade/ofed orphaned, maintenance/default/ofed orphaned",
        with_ofed_request),
    scene("driver-manager: at work", "driver-manager", "held: driver-manager active",
        |c| c.with(driver_manager_pod(false)).annotated(MANAGER_RECORD, "false")
            .labelled("nvidia.com/gpu.deploy.dcgm", "paused-for-driver-upgrade")),
    scene("driver-manager: finished", "driver-manager", "orphaned: driver-manager orphaned",
        |c| c.with(driver_manager_pod(true)).annotated(MANAGER_RECORD, "false")
            .annotated("nvidia.com/gpu-driver-manager.node-cordoned", "true")
            .labelled("nvidia.com/gpu.deploy.dcgm", "custom_paused-for-driver-upgrade")),
    scene("maintenance: a person's", "manager", "held: maintenance/default/m active",
        |c| with_maintenance(c, "ops.example.com", |_| {})),
    scene("maintenance: its requestor is done", "manager", "orphaned: maintenance/default/m orphaned",
        |c| with_maintenance(c, "configuration.nic.mellanox.com", |_| {})),
    scene("maintenance: pinned", "manager", "orphaned: maintenance/default/m orphaned",
        |c| with_maintenance(c, "ops.example.com", |found| {
            found.meta.deletion_timestamp = Some(now());
            found.additional = vec!["configuration.nic.mellanox.com".to_owned()];
        })),
    scene("nodewright: at work", "manager", "held: skyhook/kernel active",
        |c| c.with(nodewright("kernel")).annotated(KERNEL_KEY, "true")),
    scene("nodewright: deleted", "manager", "orphaned: skyhook/kernel orphaned",
        |c| c.annotated(KERNEL_KEY, "true").annotated("skyhook.nvidia.com/cordon_kernel", "true")),
    scene("nodewright: selects other nodes", "manager", "orphaned: skyhook/kernel orphaned",
        |c| c.with(Skyhook { selector: Selector::exists("cpu"), ..nodewright("kernel") }).annotated(KERNEL_KEY, "true")),
    scene("nodewright: runtime required", "manager", "held: skyhook-runtime-required active",
        |c| c.annotated("nodewright.nvidia.com/runtimeRequiredCordon", "true")),
    scene("skyhook: at work", "manager", "held: skyhook/old active",
        |c| c.with(Skyhook { meta: meta(Kind::Skyhook, "old"), ..Skyhook::default() })
            .annotated("skyhook.nvidia.com/cordon_old", "true")),
    scene("mco: drained", "machine-config-controller", "held: mco active",
        |c| with_drain_request(c, "drain-rendered-2", "drain-rendered-2")),
    scene("mco: done", "machine-config-controller", "orphaned: mco orphaned",
        |c| with_drain_request(c, "uncordon-rendered-2", "uncordon-rendered-2")),
    scene("sriov: drained", "sriov-network-operator", "held: sriov active",
        |c| with_sriov(with_sriov_operator(c), "Drain_Required", "DrainComplete")),
    scene("sriov: old daemon", "sriov-network-config-daemon", "held: sriov active",
        |c| with_sriov_operator(c).annotated(SRIOV_STATE, "Draining_MCP_Paused")),
    scene("sriov: idle", "sriov-network-operator", "orphaned: sriov orphaned",
        |c| with_sriov(with_sriov_operator(c), "Idle", "Idle")),
    scene("sriov: uninstalled", "sriov-network-operator", "orphaned: sriov orphaned",
        |c| with_sriov(c, "Drain_Required", "DrainComplete")),
    scene("kured: locked", "kured", "held: kured active", |c| c.with(kured_lock(0))),
    scene("kured: expired", "kured", "orphaned: kured orphaned",
        |c| c.with(kured_lock(30)).annotated("weave.works/kured-reboot-in-progress", "2027-01-15T06:30:00Z")),
    scene("medik8s: drained", "manager", "held: medik8s active",
        |c| with_medik8s_marks(c).with(Medik8sMaintenance {
            meta: meta(Kind::Medik8sMaintenance, "m"), node: NODE.to_owned(), phase: "Succeeded".to_owned(), reason: String::new(),
        })),
    scene("medik8s: object gone", "manager", "orphaned: medik8s orphaned", with_medik8s_marks),
    scene("medik8s: fenced", "manager", "held: medik8s active", |c| c.tainted("medik8s.io/remediation")),
    scene("nvsentinel: fault", "fault-quarantine", "held: nvsentinel active",
        |c| with_quarantine(c, r#"[{"checkName":"GpuXidError"}]"#)),
    scene("nvsentinel: validating", "fault-quarantine-module", "held: nvsentinel active",
        |c| c.annotated("nvsentinel.nvidia.com/validation-session", "[{}]")),
    scene("nvsentinel: awaits validation", "fault-quarantine", "held: nvsentinel active",
        |c| c.annotated("quarantineValidationHealthEvent", "[{}]")),
    scene("nvsentinel: no fault left", "fault-quarantine", "orphaned: nvsentinel orphaned", |c| with_quarantine(c, "[]")),
    scene("system-upgrade: applying", "kubectl", "held: system-upgrade active",
        |c| c.with(UpgradePlan {
            meta: meta(Kind::UpgradePlan, "k3s"), cordons: true, evicts: true, applying: vec![NODE.to_owned()],
            ..UpgradePlan::default()
        })),
    scene("flatcar: rebooting", "update-agent", "held: flatcar active",
        |c| c.with(daemonset("update-agent")).annotated(REBOOTING, "true").annotated(AGENT_CORDONED, "true")),
    scene("flatcar: uninstalled", "update-agent", "orphaned: flatcar orphaned",
        |c| c.annotated(REBOOTING, "true").annotated(AGENT_CORDONED, "true")),
    scene("autoscaler: removing", "cluster-autoscaler", "held: autoscaler active",
        |c| c.tainted("ToBeDeletedByClusterAutoscaler")),
    scene("karpenter: disrupting", "karpenter", "held: karpenter active", |c| c.tainted("karpenter.sh/disrupted")),
    scene("aws: scheduled reboot", "node-termination-handler", "held: aws-termination active",
        |c| c.tainted("aws-node-termination-handler/scheduled-maintenance")
            .labelled("aws-node-termination-handler/action", "UncordonAfterReboot")),
    scene("draino: fault", "draino", "held: program/draino active", |c| c.annotated("draino.planet.com/conditions", "x")),
    scene("harvester: asked", "harvester", "held: program/harvester active",
        |c| c.annotated("harvesterhci.io/drain-requested", "true")),
    scene("fleetd: repairing", "fleetd", "held: program/fleetd active",
        |c| c.configured(FLEETD).labelled("example.com/state", "repair")),
    scene("fleetd: done", "fleetd", "orphaned: program/fleetd orphaned", |c| c.configured(FLEETD)),
    scene("cluster-api: deleting", "manager", "held: cluster-api active",
        |c| c.annotated("cluster.x-k8s.io/machine", "m")
            .with(Bare { meta: Meta { deletion_timestamp: Some(now()), ..meta(Kind::Machine, "m") } })),
];
