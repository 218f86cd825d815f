//! Each reason why a pod stays, and the advice for each kind of owner.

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
    assert_eq!(
        evidence,
        "on gpu-1; pdb/db allows 0 disruptions (1 healthy, 1 required) of the pods with app=db"
    );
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
        (unschedulable(guarded("twin"), 30), format!("pod twin is Pending: \"{NO_NODE}\"")),
        (elsewhere, "pod twin is in CrashLoopBackOff".to_owned()),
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
    assert_says(&evidence, "pod web is in ImagePullBackOff");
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
        assert_says(&advice, "by hand only if");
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
    assert_says(&blockers.with_flags(), "(1 healthy, 1 required): it asks for every pod with app=db");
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
