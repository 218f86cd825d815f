//! Each reason why a pod stays, and the advice for each kind of owner.

use super::quiet::crash_loop_phases;
use super::*;
use crate::rules::blockers::{BlockerKind, Blockers, Passes};
use crate::rules::drain::DrainRules;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{ApiType, Deployment, Generic, Owner};
use crate::testing::objects::{controller, deployment, pod};
use crate::testing::the_node;

fn blocked(cluster: Cluster) -> (String, String) {
    let finding = only(&cluster, "drain-blocked");
    let advice = advice(&finding).join("\n");
    (finding.evidence, advice)
}

fn custom(api_version: &str, kind: &str) -> Owner {
    Owner { api_version: api_version.to_owned(), ..controller(kind, "main") }
}

fn owned_by(mut pod: Pod, owner: impl Into<Option<Owner>>) -> Pod {
    pod.meta.owners = Vec::from_iter(owner.into());
    pod
}

#[track_caller]
fn assert_spares_the_budget(advice: &str) {
    assert!(["relax", "replica", "delete"].iter().all(|word| !advice.contains(word)), "{advice}");
}

#[test]
fn a_plain_deployment_may_add_a_replica_or_relax_its_budget() {
    let (evidence, advice) = blocked(draining().with(guarded("web")).with(budget()));
    assert_eq!(evidence, "on gpu-1; pdb/db allows no eviction: it needs 1 of the pods with app=db");
    assert_says(&advice, "add a replica or relax the budget: describe pdb db -n default");
}

#[test]
fn a_budget_with_room_blocks_nothing() {
    let roomy = PodDisruptionBudget { disruptions_allowed: 1, ..budget() };
    assert!(codes(&draining().with(guarded("web")).with(roomy)).is_empty());
}

#[test]
fn two_budgets_block_a_pod_although_both_have_room() {
    let first = PodDisruptionBudget { disruptions_allowed: 1, ..budget() };
    let second = PodDisruptionBudget { meta: meta(Kind::PodDisruptionBudget, "other"), ..first.clone() };
    let (evidence, advice) = blocked(draining().with(guarded("web")).with(first).with(second));
    assert_says(&evidence, "2 budgets match it (pdb/db, pdb/other)");
    assert_says(&advice, "only one budget");
    assert_spares_the_budget(&advice);
}

#[test]
fn an_operators_budget_is_never_to_be_relaxed() {
    for (api_version, kind, resource) in [
        ("ceph.rook.io/v1", "CephCluster", "cephcluster.ceph.rook.io"),
        ("longhorn.io/v1beta2", "InstanceManager", "instancemanager.longhorn.io"),
        ("postgresql.cnpg.io/v1", "Cluster", "cluster.postgresql.cnpg.io"),
        ("kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstance.kubevirt.io"),
        ("operator.knative.dev/v1beta1", "KnativeServing", "knativeserving.operator.knative.dev"),
    ] {
        let owner = custom(api_version, kind);
        let mut its_budget = budget();
        its_budget.meta.owners.push(owner.clone());
        let mut its_deployment: Deployment = deployment("osd", "app", "db");
        its_deployment.meta.owners.push(owner.clone());
        let mut replica = owned_by(guarded("data"), controller("ReplicaSet", "osd-6d5f9"));
        replica.meta.labels.set("pod-template-hash", Some("6d5f9"));
        for cluster in [
            draining().with(guarded("data")).with(its_budget),
            draining().with(owned_by(guarded("data"), owner)).with(budget()),
            draining().with(replica).with(its_deployment).with(budget()),
        ] {
            let (evidence, advice) = blocked(cluster);
            assert_says(&evidence, &format!("for {kind} main"));
            assert_says(&advice, &format!("describe {resource} main -n default"));
            assert_spares_the_budget(&advice);
        }
    }
}

#[test]
fn a_pod_with_no_controller_or_with_state_is_left_to_its_owner() {
    for (owner, wanted) in
        [(None, "nothing recreates it"), (Some(controller("StatefulSet", "db")), "StatefulSet db")]
    {
        let (_, advice) = blocked(draining().with(owned_by(guarded("db-0"), owner)).with(budget()));
        assert_says(&advice, wanted);
        assert_spares_the_budget(&advice);
    }
}

#[test]
fn another_pod_that_the_budget_waits_for_is_the_cause() {
    let elsewhere = Pod { node: "gpu-2".to_owned(), ..failing(guarded("twin"), "CrashLoopBackOff") };
    for (twin, state) in [
        (
            unschedulable(guarded("twin"), 30),
            "pod twin, which has no node: every node is cordoned".to_owned(),
        ),
        (elsewhere, "pod twin, which keeps crashing".to_owned()),
    ] {
        let (evidence, advice) = blocked(draining().with(guarded("web")).with(twin).with(budget()));
        assert_says(&evidence, &state);
        assert_says(&advice, "describe pod twin");
        assert_spares_the_budget(&advice);
    }
}

#[test]
fn a_broken_pod_under_its_own_budget_may_be_deleted_only_if_it_keeps_no_data() {
    let broken = failing(guarded("web"), "ImagePullBackOff");
    let with = |pod| draining().with(pod).with(PodDisruptionBudget { current_healthy: 0, ..budget() });
    let (evidence, advice) = blocked(with(broken.clone()));
    assert_says(&evidence, "pod web, which is in ImagePullBackOff");
    assert_says(&advice, "repair or delete it");
    for precious in [
        Pod { has_empty_dir: true, ..broken.clone() },
        owned_by(broken.clone(), None),
        owned_by(broken.clone(), controller("StatefulSet", "db")),
        owned_by(broken, custom("ceph.rook.io/v1", "CephCluster")),
    ] {
        assert_spares_the_budget(&blocked(with(precious)).1);
    }
}

#[test]
fn a_finalizer_is_named_and_removing_it_is_the_last_resort() {
    let finalizers = vec!["example.com/report".to_owned()];
    for phase in [PodPhase::Running, PodPhase::Failed] {
        let stuck = Pod { finalizers: finalizers.clone(), phase, ..terminating(pod("job"), 30) };
        let (evidence, advice) = blocked(draining().with(stuck));
        assert_says(&evidence, "waits for the finalizer example.com/report (overdue by 30m)");
        assert_says(&advice, "by hand skips its cleanup");
    }
}

#[test]
fn a_termination_blocks_a_pod_once_it_is_overdue_or_if_it_may_take_long() {
    let with = |minutes| draining().with(terminating(pod("web"), minutes));
    assert!(codes(&with(-5)).is_empty() && codes(&with(1)).is_empty());
    assert_says(&blocked(with(-600)).0, "may take 10h more");
    let (evidence, advice) = blocked(with(30));
    assert_says(&evidence, "the kubelet has not stopped it");
    assert_says(&advice, "reboot");
}

#[test]
fn a_dead_node_is_the_cause_of_the_pods_that_it_cannot_confirm() {
    let cluster = draining().with(terminating(pod("web"), 100)).with_condition("Ready", "Unknown", 120);
    assert_eq!(codes(&cluster), ["node-unwell", "drain-blocked"]);
    assert_says(&findings(&cluster)[1].evidence, "the node is not Ready to confirm");
}

#[test]
fn only_a_replica_that_tolerates_the_cordon_and_came_after_it_comes_back() {
    let with = |owner, tolerates_the_cordon, minutes| {
        let mut pod = Pod { tolerates_the_cordon, ..owned_by(pod("typha"), controller(owner, "typha")) };
        pod.meta.creation_timestamp = Some(minutes_ago(minutes));
        draining().with(pod)
    };
    let (evidence, advice) = blocked(with("ReplicaSet", true, 1));
    assert_says(&evidence, "ReplicaSet typha puts it back");
    assert_says(&advice, "remove the toleration");
    for cluster in [with("ReplicaSet", true, 600), with("ReplicaSet", false, 1), with("Job", true, 1)] {
        assert!(codes(&cluster).is_empty());
    }
}

#[test]
fn the_pods_that_are_left_are_listed_with_the_blocked_first() {
    let done = Pod { phase: PodPhase::Succeeded, ..pod("done") };
    let cluster = draining().with(pod("a-free")).with(done).with(guarded("z-pinned")).with(budget());
    let left = cluster.decide(|view| cluster.assess(&the_node()).pods_left(view));
    let left: Vec<_> =
        left.iter().map(|(pod, blockers)| (pod.meta.name.as_str(), blockers.is_some())).collect();
    assert_eq!(left, [("z-pinned", true), ("a-free", false)]);
}

#[test]
fn every_reason_shows_and_a_node_that_is_not_ready_comes_first() {
    let cluster = Cluster::new()
        .with_condition("Ready", "Unknown", 1)
        .with(PodDisruptionBudget { expected_pods: 1, ..budget() });
    let pod = owned_by(Pod { has_empty_dir: true, ..guarded("db") }, None);
    let blockers = cluster.decide(|view| Blockers::of(&pod, &DrainRules::default(), view));
    let reasons: Vec<_> = blockers.all.iter().map(|one| (one.kind, one.passes, one.flag)).collect();
    assert_eq!(
        reasons,
        [
            (BlockerKind::NodeNotReady, Passes::Soon, Some("--skip-wait-for-delete-timeout")),
            (BlockerKind::Forbidden, Passes::Never, Some("--delete-emptydir-data")),
            (BlockerKind::Forbidden, Passes::Never, Some("--force")),
            (BlockerKind::Budget, Passes::Never, None),
        ]
    );
    assert_says(&blockers.with_flags(), "allows no eviction: it needs every pod with app=db");
}

#[test]
fn a_pods_workload_is_the_top_of_its_chain_of_owners() {
    let mut stateful_set = Generic { meta: meta(Kind::Generic, "statefulset.apps/db"), ..Generic::default() };
    stateful_set.meta.namespace = "default".to_owned();
    stateful_set.meta.owners = vec![custom("db.example.com/v1", "Database")];
    let cluster = Cluster::new().with(ApiType::named("statefulset.apps")).with(stateful_set);
    let member = owned_by(pod("db-0"), controller("StatefulSet", "db"));
    assert_eq!(Workload::of(&member).path(), "statefulset/db");
    assert_eq!(cluster.decide(|view| Workload::top_of(&member, view)).path(), "database/main");

    let executor = owned_by(pod("executor"), custom("v1", "Pod"));
    assert_eq!(Workload::of(&executor).kind, WorkloadKind::OwningPod);
    assert_eq!(Workload::of(&owned_by(executor, None)).kind, WorkloadKind::BarePod);
}

/// A pod of the budget on another node, which has not been ready since its creation.
fn replacement(minutes: i64) -> Pod {
    let mut pod = Pod { node: "gpu-2".to_owned(), ready_condition: false, ..guarded("twin") };
    pod.meta.creation_timestamp = Some(minutes_ago(minutes));
    pod
}

fn draining_beside(other: Pod) -> Cluster {
    draining().with(guarded("web")).with(other).with(PodDisruptionBudget { expected_pods: 2, ..budget() })
}

#[test]
fn a_budget_that_waits_for_a_replacement_is_no_finding_at_any_step() {
    let just_ready = Pod { ready_condition: true, ready_changed_at: Some(minutes_ago(0)), ..replacement(1) };
    let rebooting = Pod { ready_changed_at: Some(minutes_ago(2)), ..replacement(600) };
    for other in [terminating(guarded("old"), 0), replacement(0), replacement(9), just_ready, rebooting] {
        assert_eq!(codes(&draining_beside(other.clone())), [""; 0], "{other:?}");
    }
    // The server has accepted an eviction, and the pod does not show it yet.
    let spent = PodDisruptionBudget { refuses_since: Some(minutes_ago(0)), expected_pods: 2, ..budget() };
    assert_eq!(codes(&draining_beside(guarded("old")).with(spent)), [""; 0]);
}

#[test]
fn a_replacement_that_fails_has_no_node_or_is_old_is_a_finding_although_the_old_pod_still_terminates() {
    for other in [failing(replacement(5), "ErrImagePull"), unschedulable(replacement(1), 1), replacement(10)]
    {
        let (evidence, _) = blocked(draining_beside(other).with(terminating(guarded("old"), 0)));
        assert_says(&evidence, "pdb/db waits for pod twin, which");
    }
}

#[test]
fn a_replacement_that_keeps_crashing_reads_the_same_in_every_phase() {
    let findings = crash_loop_phases(replacement(3)).map(|pod| blocked(draining_beside(pod)));
    assert_says(&findings[0].0, "which keeps crashing");
    assert_eq!(findings[0], findings[1]);
    assert_eq!(findings[0], findings[2]);
}

#[test]
fn a_replacement_with_no_node_needs_a_node() {
    let with = |reasons: &str| {
        let unschedulable =
            format!("0/2 nodes are available: {reasons} preemption: 0/2 nodes are available.");
        blocked(draining_beside(Pod { unschedulable, ..replacement(1) }))
    };
    let (evidence, advice) = with("2 node(s) were unschedulable.");
    assert!(evidence.ends_with("every node is cordoned"), "{evidence}");
    assert_says(&advice, "add a node");
    let (evidence, advice) = with("1 Insufficient cpu, 1 node(s) were unschedulable.");
    assert!(evidence.ends_with("1 node(s) were unschedulable.\""), "{evidence}");
    assert_says(&advice, "give twin a node");
}

#[test]
fn a_budget_that_allows_nothing_on_purpose_is_never_to_be_changed() {
    let strict = PodDisruptionBudget { allows_none_ever: true, expected_pods: 1, ..budget() };
    let uncomputed = PodDisruptionBudget { sync_failure: Some("no scale".to_owned()), ..strict.clone() };
    for budget in [strict, uncomputed] {
        let (evidence, advice) = blocked(draining().with(guarded("web")).with(budget));
        assert_says(&evidence, "is set to allow no eviction");
        assert_says(&advice, "when it can spare this pod");
    }
}

#[test]
fn an_operator_gets_time_to_move_its_pod_and_its_budget_is_never_certain_to_block() {
    let primary = owned_by(guarded("db-0"), custom("postgresql.cnpg.io/v1", "Cluster"));
    let cluster = draining().with(primary.clone()).with(PodDisruptionBudget { expected_pods: 1, ..budget() });
    assert_eq!(codes(&cordoned_for(cluster.clone(), 2)), [""; 0]);
    assert_eq!(codes(&cordoned_for(cluster.clone(), 10)), ["drain-blocked"]);
    let passes = cluster.decide(|view| Blockers::of(&primary, &DrainRules::default(), view).passes());
    assert_eq!(passes, Passes::Perhaps);
}

#[test]
fn a_pod_may_outlast_its_grace_period_while_its_node_reboots() {
    let job = Pod { finalizers: vec!["batch.kubernetes.io/job-tracking".to_owned()], ..pod("job") };
    let cluster = draining().with(terminating(pod("web"), 5)).with(terminating(job, 5));
    assert_eq!(codes(&cluster.clone().with_condition("Ready", "Unknown", 12)), [""; 0]);
    assert_eq!(codes(&cluster.with_condition("Ready", "True", 0)), [""; 0]);
}

#[test]
fn a_replacement_whose_first_pull_has_failed_is_still_starting() {
    assert_eq!(codes(&draining_beside(failing(replacement(1), "ErrImagePull"))), [""; 0]);
}

#[test]
fn a_replacement_that_does_not_exist_yet_is_awaited_for_a_while() {
    let cluster = draining().with(guarded("web"));
    let short_of_one = PodDisruptionBudget { expected_pods: 2, ..budget() };
    let drained_for = |minutes| cordoned_for(cluster.clone().with(short_of_one.clone()), minutes);
    assert_eq!(codes(&drained_for(1)), [""; 0]);
    assert_eq!(codes(&drained_for(10)), ["drain-blocked"]);
    let long_short = PodDisruptionBudget { refuses_since: Some(minutes_ago(60)), ..short_of_one.clone() };
    assert_eq!(codes(&cordoned_for(cluster.clone().with(long_short), 1)), ["drain-blocked"]);
}

#[test]
fn a_budget_that_one_more_replica_does_not_satisfy_says_how_many_it_takes() {
    let with = |setting: &str| {
        let budget = PodDisruptionBudget { min_available: setting.to_owned(), expected_pods: 1, ..budget() };
        blocked(draining().with(guarded("web")).with(budget))
    };
    for (setting, least) in [("80%", 5), ("51%", 3), ("67%", 4), ("3", 4)] {
        let (evidence, advice) = with(setting);
        assert_says(&evidence, &format!("minAvailable {setting} spares none below {least} replicas"));
        assert_says(&advice, &format!("run at least {least} replicas"));
    }
    for setting in ["1", "50%", "200%", ""] {
        assert_says(&with(setting).1, "add a replica");
    }
}

#[test]
fn an_operators_only_instance_needs_a_second_one_or_an_outage() {
    let instance = |pod| owned_by(pod, custom("db.example.com/v1", "Database"));
    let cluster = draining().with(PodDisruptionBudget { expected_pods: 1, ..budget() });
    let alone = cluster.clone().with(instance(guarded("main-1")));
    let (evidence, advice) = blocked(alone.clone());
    assert_says(&evidence, "the only instance, so waiting will not help");
    assert_says(&advice, "give Database main a second instance, or agree on an outage");

    let standby = Pod { node: "gpu-2".to_owned(), ..instance(pod("main-2")) };
    for other in [alone.with(standby), cluster.with(instance(guarded("launcher-24567")))] {
        assert_says(&blocked(other).1, "can spare this pod");
    }
}
