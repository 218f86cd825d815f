//! What the search finds of programs that nobody has described, and what it must not blame on them.

use super::holders::{agent, assert_blames, by_fixer, daemon_set, event, repair, typed, warning};
use super::*;
use crate::diagnose::{Fact, Topic};
use crate::snapshot::{Deployment, Needs, Pool, Termination};
use crate::testing::ailments::with_a_taint;
use crate::testing::objects::{deployment, old_lease, pool};
use crate::testing::scenes::Scene;

const TAINT: &str = "node.fixer.io/agent-not-ready";

#[track_caller]
fn cause(cluster: &Cluster) -> Fact {
    related(cluster).cause().cloned().unwrap_or_else(|| panic!("no cause in {:?}", said(cluster)))
}

fn tainted() -> Cluster {
    with_a_taint(Cluster::new(), TAINT, "")
}

fn made(mut pod: Pod, minutes: i64) -> Pod {
    pod.meta.creation_timestamp = Some(minutes_ago(minutes));
    pod
}

#[test]
fn an_entry_counts_at_any_depth_also_for_a_node_that_looks_well() {
    let with_list = |key: &str| {
        let hosts = json!([{"name": "other", "state": "Pending"}, {"name": NODE, "state": "ApplyFailed"}]);
        let status = json!({key: [{"update": {"controllers": hosts}}]});
        with_any(Cluster::new(), [object("Recipe", "all", json!({}), status)])
    };
    let cluster = with_list("commands");
    let fact = cause(&cluster);
    assert_eq!((fact.says.as_str(), fact.weight), ("controllers: ApplyFailed", Weight::Failure));
    assert_eq!(said(&with_list("history")), []);
    let of_a_fleet = cluster.decide(|view| Search::new(view, true).around(&cluster.assess(&the_node())));
    assert_eq!(of_a_fleet.facts, []);
}

#[test]
fn a_failed_state_is_read_out_of_an_annotation() {
    let signal = r#"{"url": "hidden", "status": {"status": "FailedDownload"}}"#;
    let mut record = repair(json!({}));
    record["metadata"]["annotations"] = json!({"example.com/signal": signal});
    assert_eq!(cause(&with_any(Cluster::new(), [record])).says, "example.com/signal: FailedDownload");
    let on_the_node = Cluster::new().annotated("example.com/signal", signal);
    assert_eq!(cause(&on_the_node).says, "its annotation example.com/signal says FailedDownload");
    assert_eq!(said(&Cluster::new().annotated("example.com/signal", r#"{"policy": "Fail"}"#)), []);
}

#[test]
fn a_field_that_tells_of_work_leads_to_its_failed_tries_and_its_pending_pod() {
    let guest = object("Guest", "db", json!({}), json!({"evacuationNodeName": NODE}));
    let tries = ["a", "b", "c"]
        .map(|name| object("Move", name, json!({"guestName": "db"}), json!({"phase": "Failed"})));
    let mut target = unschedulable(pod("target"), 2);
    target.meta.owners = vec![controller("Guest", "db")];
    target.meta.owners[0].api_version = "fixer.example.com/v1".into();
    let cluster = with_any(with_any(Cluster::new(), [guest]), tries).with(target);
    let facts = related(&cluster).facts;
    assert_eq!(facts[0].says, "status.evacuationNodeName: gpu-1; its move has failed 3 times");
    assert_says(&facts[1].sentence(), "pod/target (default): Pending");
    assert_eq!(words(&facts[0].look), "describe pod target -n default");
}

#[test]
fn a_pod_that_the_unready_agent_may_need_and_the_taint_keeps_out_is_a_deadlock() {
    let is_a_deadlock = |name, agent| {
        let mut waiting = unschedulable(pod(name), 50);
        waiting.unschedulable = "0/1 nodes are available: 1 node(s) had untolerated taint(s).".to_owned();
        waiting.needs = Some(Needs::default().into());
        let cluster = tainted().with(waiting).with(agent);
        related(&cluster).cause().is_some_and(|fact| fact.says.contains("deadlock"))
    };
    let unready = || Pod { ready_condition: false, ..agent() };
    assert!(is_a_deadlock("fixer-hub", unready()));
    assert!(!is_a_deadlock("coredns", unready()));
    assert!(!is_a_deadlock("fixer-hub", failing(agent(), "CrashLoopBackOff")));
}

#[test]
fn the_program_of_a_taint_is_gone_only_if_it_left_a_trace() {
    let abandoned = tainted().with(old_lease("fixer-lock", 180));
    let abandoned = last_written(abandoned, "fixer-operator", 180);
    assert_says(&cause(&abandoned).says, "fixer seems gone");
    assert_eq!(words(&cause(&abandoned).look), format!("taint node gpu-1 {TAINT}-"));
    assert_eq!(said(&abandoned.unreadable(Kind::Deployment)), []);
    assert_eq!(said(&tainted()), []);
}

#[test]
fn a_ready_program_that_leaves_its_taint_is_asked_for_its_log() {
    let by_an_agent = tainted().with(daemon_set("fixer", 1, json!([]))).with(agent());
    assert_says(&words(&cause(&by_an_agent).look), "logs fixer-x7k2p");
    let manager =
        Deployment { ready_replicas: 1, ..deployment("acme-cloud-controller-manager", "app", "ccm") };
    let mut replica = labelled_pod("ccm-1", "app", "ccm");
    replica.meta.namespace.clone_from(&manager.meta.namespace);
    let cloud = with_a_taint(Cluster::new(), "node.cloudprovider.kubernetes.io/uninitialized", "true");
    assert_says(&words(&cause(&cloud.with(manager).with(replica)).look), "logs ccm-1");
}

#[test]
fn a_degraded_node_on_a_withdrawn_config_needs_the_pools() {
    let cluster = Cluster::new()
        .with(Pool { target_config: "rendered-2".to_owned(), ..pool("worker") })
        .labelled("role/worker", "")
        .annotated(DESIRED_CONFIG, "rendered-bad")
        .annotated(STATE, "Degraded");
    let finding = findings(&cluster).into_iter().find(|one| one.check.code == "node-degraded").unwrap();
    assert_eq!(commands(&finding), [format!("annotate node gpu-1 --overwrite {DESIRED_CONFIG}=rendered-2")]);
}

#[test]
fn a_namesake_is_the_holders_only_where_the_holder_is() {
    let mut namesake = failing(labelled_pod("mine", "app", "fixer"), "CrashLoopBackOff");
    namesake.meta.owners.clear();
    namesake.meta.namespace = "alice".to_owned();
    let cluster = held_by_fixer(20).with(namesake);
    assert_eq!(blame(&cluster), None);
    let mut controller = Deployment { ready_replicas: 1, ..deployment("fixer-controller", "app", "other") };
    controller.meta.namespace = "alice".to_owned();
    assert_blames(&cluster.with(controller), "pod/mine");
}

#[test]
fn an_old_pod_has_time_to_start_after_a_boot() {
    let starting = made(Pod { phase: PodPhase::Pending, ready_condition: false, ..agent() }, 9000);
    for pod in [starting.clone(), failing(starting, "ImagePullBackOff")] {
        let booted = |minutes| held_by_fixer(60).with_condition("Ready", "True", minutes).with(pod.clone());
        assert_eq!(blame(&booted(1)), None);
        assert_blames(&booted(40), "pod/fixer-x7k2p");
    }
}

#[test]
fn a_declared_pod_that_its_daemon_set_cannot_create_is_missed() {
    let set = json!({
        "metadata": {"name": "worker", "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"job": "flash"}}},
        "status": {"desiredNumberScheduled": 1, "currentNumberScheduled": 1},
    });
    let cluster = Cluster::new()
        .configured("programs: [{name: fixer, holdsWhile: [{label: fixing}], pods: [job=flash]}]")
        .labelled("fixing", "yes")
        .with(typed(Kind::DaemonSet, set));
    assert_eq!(blame(&cluster), None);
    let refused = warning(event("daemonset/worker", "FailedCreate", "denied", 30, 20, 1));
    assert_blames(&cluster.with(refused), "no pod here: denied");
}

#[test]
fn a_validator_that_keeps_crashing_is_the_driver_upgrades() {
    let mut validator = failing(pod("validator"), "CrashLoopBackOff");
    validator.meta.owners = vec![controller("DaemonSet", "nvidia-operator-validator")];
    let cluster = with_driver(Cluster::new(), Driver::Gpu, 1)
        .labelled("nvidia.com/gpu-driver-upgrade-state", "validation-required")
        .cordoned_by("gpu-operator", &[]);
    assert_blames(&cluster.with(validator), "upgrade/gpu: pod/validator");
}

#[test]
fn the_deletion_of_a_programs_only_object_bears_on_its_node() {
    let mut policy = object("Policy", "all", json!({}), json!({}));
    policy["metadata"]["deletionTimestamp"] = json!(minutes_ago(8));
    let cluster = with_any(Cluster::new(), [policy]).labelled("fixing", "yes").configured(
        "programs: [{name: fixer, holdsWhile: [{label: fixing}], records: [policies.fixer.example.com]}]",
    );
    assert_eq!((cause(&cluster).topic, cause(&cluster).relevance), (Topic::Deletion, Relevance::Holder));
}

#[test]
fn a_word_about_the_past_or_a_lamp_is_no_failure() {
    for status in
        [json!({"previousPhase": "Failed"}), json!({"locatorLed": "red"}), json!({"phase": "ClearingErrors"})]
    {
        assert_eq!(blame(&with_any(held_by_fixer(60), [repair(status.clone())])), None, "{status}");
    }
}

#[test]
fn a_record_that_has_ended_or_keeps_warning_is_no_good_news() {
    let done = repair(json!({"phase": "Succeeded", "completionTime": minutes_ago(15)}));
    let fact = cause(&with_any(held_by_fixer(25), [done]));
    assert_eq!(fact.says, "phase: Succeeded, yet the node is still held");
    let warns = by_fixer(warning(event("repair/gpu-1", "FlashFailed", "checksum", 12, 11, 0)));
    assert_blames(&with_any(held_by_fixer(12), [repair(json!({}))]).with(warns), "checksum");
}

#[test]
fn cordons_that_lie_days_apart_are_no_loop() {
    assert_eq!(blame(&held_by_fixer(6).with(event(NODE, "NodeNotSchedulable", "", 3, 18_000, 6))), None);
}

#[test]
fn a_pod_with_no_owner_is_tried_again_by_one_with_its_labels() {
    let try_at = |name, minutes| {
        let mut pod = made(labelled_pod(name, "upgrade.cattle.io/node", NODE), minutes);
        pod.meta.owners.clear();
        pod
    };
    let failure = Termination::of(1, "Error", "", Some(minutes_ago(19)), Some(minutes_ago(15)));
    let containers = vec![Container { failure, ..Container::default() }];
    let failed = Pod { phase: PodPhase::Failed, ready_condition: false, containers, ..try_at("first", 19) };
    let cluster = cordoned_for(Scene::named("system-upgrade: applying").cordoned(), 20).with(failed);
    assert_eq!(blame(&cluster.clone().with(try_at("retry", 10))), None);
    assert_blames(&cluster.with(try_at("beside", 18)), "pod/first");
}

#[test]
fn an_agent_that_has_outlived_its_fault_is_restarted() {
    let container = Container { ready: true, running_since: Some(minutes_ago(290)), ..Container::default() };
    let cluster = Cluster::new()
        .with_condition("NetworkUnavailable", "True", 300)
        .edit_node(|node| {
            let fault = node.conditions.iter_mut().find(|one| one.kind == "NetworkUnavailable").unwrap();
            fault.reason = "FixerIsDown".to_owned();
        })
        .with(Pod { containers: vec![container], ..agent() });
    assert_eq!(words(&cause(&cluster).look), "delete pod fixer-x7k2p -n default");
}

#[test]
fn a_full_disk_leads_to_the_volumes_on_it() {
    let spec =
        json!({"hostPath": {"path": "/var/logs"}, "claimRef": {"namespace": "default", "name": "logs"}});
    let volume = typed(Kind::PersistentVolume, json!({"metadata": {"name": "pv-1"}, "spec": spec}));
    let full = Cluster::new().with_condition("DiskPressure", "True", 60).with(volume);
    assert_eq!(said(&full), []);
    let used = full.with(Pod { volume_claims: vec!["logs".to_owned()], ..pod("loki-0") });
    assert_says(&cause(&used).says, "claim default/logs keeps its data in /var/logs");
}
