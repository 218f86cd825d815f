//! Findings that must not be raised during orderly work, and stuck states that are easy to miss.

use super::Diagnosis;
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::rules::upgrade::{Driver, Mark};
use crate::snapshot::{
    Amount, DaemonSet, Deployment, EvictionSpec, JobWait, Kind, Lease, Maintenance, MaintenancePhase,
    Medik8sMaintenance, Pod, PodDisruptionBudget, PodPhase, Pool, Selector,
};
use crate::testing::objects::{
    CURRENT, driver_daemonset, driver_pod, maintenance_operator, meta, node, node_maintenance, operator, pod,
    policy, pool, renewed_lease,
};
use crate::testing::scenes::{GPU_STATE, Scene};
use crate::testing::{Cluster, NODE, minutes_ago};

fn codes(cluster: &Cluster) -> Vec<String> {
    let groups = cluster.decide(|view| Diagnosis::of_cluster(view).unwrap().groups);
    groups.iter().flatten().map(|finding| finding.check.code.to_string()).collect()
}

fn with_a_guarded_pod(cluster: Cluster) -> Cluster {
    let mut guarded = pod("guarded");
    guarded.ready_condition = true;
    let mut budget = PodDisruptionBudget {
        meta: meta(Kind::PodDisruptionBudget, "all"),
        selector: Some(Selector::default()),
        ..PodDisruptionBudget::default()
    };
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
    let nvsentinel = Scene::named("nvsentinel: fault").cordoned();
    for (name, cluster, is_blocked) in [
        ("medik8s running", medik8s("Running"), true),
        ("medik8s failed", medik8s("Failed"), false),
        ("sriov drained", Scene::named("sriov: drained").cordoned(), false),
        ("system-upgrade", Scene::named("system-upgrade: applying").cordoned(), true),
        ("autoscaler", Scene::named("autoscaler: removing").alone(), true),
        ("nvsentinel", nvsentinel.clone(), false),
        ("nvsentinel draining", nvsentinel.labelled("dgxc.nvidia.com/nvsentinel-state", "draining"), true),
        (
            "driver-manager, which evicts only GPU pods",
            Scene::named("driver-manager: at work").cordoned(),
            false,
        ),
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

/// The only slot is taken by a node that `writer` has cordoned, and a second node waits for it.
fn one_slot(state: &str, writer: &str) -> Cluster {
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
        .labelled(GPU_STATE, state)
        .cordoned_by(writer, &[])
}

#[test]
fn a_retried_upgrade_frees_its_slot_by_itself_and_an_admins_cordon_does_not() {
    assert!(codes(&one_slot("upgrade-required", "gpu-operator")).is_empty());
    assert_eq!(codes(&one_slot("upgrade-done", "kubectl")), ["no-upgrade-slot"]);
}

#[test]
fn a_cordon_at_risk_is_not_the_cause_of_a_queue() {
    let cluster = one_slot("upgrade-required", "kubectl");
    let groups = cluster.decide(|view| Diagnosis::of_cluster(view).unwrap().groups);
    let causes: Vec<_> = groups.iter().map(|group| group[0].check.code).collect();
    assert_eq!(causes, ["no-upgrade-slot", "cordon-at-risk"]);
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

fn wanting(pods: u32) -> DaemonSet {
    let (mut daemonset, _) = driver_daemonset(Driver::Gpu);
    daemonset.meta.labels.set("app.kubernetes.io/component", Some("nvidia-driver"));
    DaemonSet { desired: pods, ..daemonset }
}

fn gpu_node(state: &str, revision: &str) -> Cluster {
    let cluster = Cluster::new().with_operator(Driver::Gpu).labelled(GPU_STATE, state);
    cluster.with(wanting(1)).with(driver_pod(Driver::Gpu, NODE, revision))
}

#[test]
fn a_node_between_driver_pods_is_stalled_only_if_no_pod_is_on_its_way() {
    let between = Cluster::new().with_operator(Driver::Gpu).labelled(GPU_STATE, "pod-restart-required");
    let between = between.cordoned_by("gpu-operator", &[]);
    let unbound = |minutes| {
        let mut pod = driver_pod(Driver::Gpu, "", CURRENT);
        pod.meta.creation_timestamp = Some(minutes_ago(minutes));
        between.clone().with(wanting(1)).with(pod)
    };
    assert!(codes(&between.clone().with(wanting(1))).is_empty() && codes(&unbound(0)).is_empty());
    assert_eq!(codes(&between.clone().with(wanting(0))), ["upgrade-stalled"]);
    assert_eq!(codes(&unbound(5)), ["upgrade-stalled"]);
}

#[test]
fn an_error_at_one_node_halts_every_pass() {
    let mut no_revision = gpu_node("upgrade-done", CURRENT);
    assert!(codes(&no_revision).is_empty());
    no_revision.snapshot.remove(&driver_daemonset(Driver::Gpu).1.meta.reference());
    let mut unlabelled = driver_pod(Driver::Gpu, NODE, CURRENT);
    unlabelled.meta.labels.set("controller-revision-hash", None);
    let no_section =
        gpu_node("pod-deletion-required", "old").with(policy(Driver::Gpu, |it| it.pod_deletion = None));
    for cluster in [no_revision, gpu_node("upgrade-done", CURRENT).with(unlabelled), no_section] {
        assert_eq!(codes(&cluster)[0], "upgrades-halted");
    }
}

#[test]
fn a_controller_that_is_down_is_reported_only_if_it_has_work() {
    let expired = Lease { renewed: Some(minutes_ago(5)), ..renewed_lease("53822513.nvidia.com") };
    let no_replica = Deployment { ready_replicas: 0, ..operator(Driver::Gpu) };
    assert!(codes(&gpu_node("upgrade-done", CURRENT).with(expired.clone())).is_empty());
    assert!(codes(&gpu_node("upgrade-done", "old")).is_empty());
    assert_eq!(codes(&gpu_node("upgrade-done", "old").with(expired)), ["controller-down"]);
    assert_eq!(codes(&gpu_node("upgrade-done", "old").with(no_replica)), ["controller-down"]);
}

#[test]
fn a_safe_load_stalls_on_a_node_that_is_skipped() {
    let loading = Pod { phase: PodPhase::Pending, ..driver_pod(Driver::Gpu, NODE, CURRENT) };
    let queued = gpu_node("upgrade-required", CURRENT)
        .with(loading)
        .annotated(Driver::Gpu.key(Mark::SafeLoad), "true");
    assert!(codes(&queued).is_empty());
    assert_eq!(codes(&queued.labelled(Driver::Gpu.skip_label(), "true")), ["upgrade-stalled"]);
}

#[test]
fn a_rollout_is_blocked_by_a_cordon_that_does_not_end_by_itself() {
    for (scene, blocks) in [
        ("nvsentinel: fault", true),
        ("medik8s: drained", true),
        ("maintenance: a person's", true),
        ("kured: locked", false),
        ("nodewright: at work", false),
    ] {
        let cluster = Scene::named(scene).cordoned().labelled("role/worker", "");
        let cluster = cluster.annotated(CURRENT_CONFIG, "rendered-1").annotated(DESIRED_CONFIG, "rendered-1");
        let cluster = cluster.with(Pool { target_config: "rendered-2".to_owned(), ..pool("worker") });
        assert_eq!(codes(&cluster).contains(&"rollout-blocked".to_owned()), blocks, "{scene}");
    }
}

fn in_maintenance(phase: MaintenancePhase, edit: impl FnOnce(&mut Maintenance)) -> Cluster {
    let mut maintenance = node_maintenance("ops.example.com", phase, Some(false));
    edit(&mut maintenance);
    Cluster::new().with(maintenance_operator()).with(maintenance).cordoned_by("manager", &[])
}

#[test]
fn a_maintenances_eviction_filters_do_not_get_it_past_a_bare_pod() {
    let mut bare = pod("bare");
    bare.meta.owners.clear();
    let draining = in_maintenance(MaintenancePhase::Draining, |it| {
        (it.drain, it.filters_evictions) = (Some(EvictionSpec::default()), true);
    });
    assert_eq!(codes(&draining.with(bare)), ["drain-blocked"]);
}

#[test]
fn a_maintenance_that_waits_for_a_finished_pod_makes_no_room() {
    let mut next = node_maintenance("ops.example.com", MaintenancePhase::Pending, None);
    next.meta.name = "next".to_owned();
    let waiting =
        in_maintenance(MaintenancePhase::WaitForPodCompletion, |it| it.wait = Some(JobWait::default()))
            .with(next);
    assert!(codes(&waiting.clone().with(pod("job"))).is_empty());
    assert_eq!(
        codes(&waiting.with(Pod { phase: PodPhase::Succeeded, ..pod("job") })),
        ["maintenance-pending"]
    );
}

#[test]
fn a_medik8s_maintenance_of_no_node_is_reported() {
    let (meta, node) = (meta(Kind::Medik8sMaintenance, "repair"), "gone".to_owned());
    assert_eq!(
        codes(&Cluster::new().with(Medik8sMaintenance { meta, node, ..Default::default() })),
        ["node-missing"]
    );
}

#[test]
fn the_manuals_table_is_made_from_the_checks() {
    const HEADER: &str = "| Code | Severity | When |\n|---|---|---|\n";
    let mut checks = super::CHECKS.to_vec();
    checks.sort_by_key(|check| std::cmp::Reverse(check.severity));
    let row = |check: &super::Check| format!("| `{}` | {} | {} |\n", check.code, check.severity, check.when);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md");
    let page = std::fs::read_to_string(path).unwrap();
    let wanted = format!(
        "{}{HEADER}{}",
        page.split_once(HEADER).unwrap().0,
        String::from_iter(checks.into_iter().map(row))
    );
    crate::testing::assert_generated("docs/findings.md", &wanted);
}
