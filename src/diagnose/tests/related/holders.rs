//! Which facts blame a holder, and what counts as its movement.

use super::*;
use crate::rules::pool::DESIRED_CONFIG;
use crate::snapshot::{Deployment, Event, Object, Pool, Termination};
use crate::testing::ailments::{with_a_taint, with_reboots};
use crate::testing::objects::{deployment, old_lease, pool};
use crate::testing::scenes::Scene;

pub(super) fn typed(kind: Kind, object: Value) -> Object {
    RawObject::deserialize(&object).unwrap().into_object(kind).unwrap()
}

pub(super) fn repair(status: Value) -> Value {
    object("Repair", NODE, json!({}), status)
}

pub(super) fn agent() -> Pod {
    let mut agent = pod("fixer-x7k2p");
    agent.meta.owners = vec![controller("DaemonSet", "fixer")];
    agent
}

/// It happened `count` times, from `first` to `last` minutes ago.
pub(super) fn event(about: &str, reason: &str, message: &str, count: u32, first: i64, last: i64) -> Event {
    Event {
        meta: meta(Kind::Event, &format!("{reason}.{first}")),
        about: about.to_owned(),
        reason: reason.to_owned(),
        message: message.to_owned(),
        source: "kubelet".to_owned(),
        count,
        first_time: Some(minutes_ago(first)),
        time: Some(minutes_ago(last)),
        ..Event::default()
    }
}

pub(super) fn warning(event: Event) -> Event {
    Event { is_warning: true, ..event }
}

pub(super) fn by_fixer(event: Event) -> Event {
    Event { source: "fixer".to_owned(), ..event }
}

pub(super) fn daemon_set(name: &str, scheduled: u32, tolerations: Value) -> Object {
    let set = json!({
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"template": {"spec": {"tolerations": tolerations}}},
        "status": {"desiredNumberScheduled": 1, "currentNumberScheduled": scheduled},
    });
    typed(Kind::DaemonSet, set)
}

#[track_caller]
pub(super) fn assert_blames(cluster: &Cluster, part: &str) {
    assert_says(&blame(cluster).unwrap_or_else(|| format!("nobody, by {:?}", said(cluster))), part);
}

#[test]
fn a_record_is_judged_by_its_values() {
    for (status, says) in [
        (json!({"phase": "Failed"}), "phase: Failed"),
        (json!({"state": "skipped"}), "state: skipped"),
        (json!({"outcome": "FirmwareError"}), "outcome: FirmwareError"),
        (json!({"steps": [{"name": "flash", "result": "TimedOut"}]}), "steps.flash.result: TimedOut"),
        (condition("Paused", "True", "by hand", 30), "Paused=True: by hand"),
    ] {
        assert_blames(&with_any(held_by_fixer(60), [repair(status)]), says);
    }
    let yellow = with_any(held_by_fixer(60), [repair(json!({"cluster": "yellow"}))]);
    assert_eq!(related(&yellow).cause().unwrap().says, "cluster: yellow");
    assert_blames(&with_any(held_by_fixer(1), [repair(json!({"phase": "Failed"}))]), "program/fixer");
}

#[test]
fn what_healthy_work_passes_through_blames_nobody() {
    let refused = "error when evicting pods: it would violate the pod's disruption budget";
    let waits =
        by_fixer(warning(event(NODE, "FailedDraining", "3 pods are waiting to be evicted", 50, 40, 0)));
    let mounts = warning(event("pod/fixer-x7k2p", "FailedMount", "not yet", 1, 20, 20));
    let mut starting = Pod { phase: PodPhase::Pending, ready_condition: false, ..agent() };
    starting.meta.creation_timestamp = Some(minutes_ago(10));
    let just_booted = held_by_fixer(60).with_condition("Ready", "True", 1);
    for cluster in [
        with_any(held_by_fixer(60), [repair(json!({"lastError": refused}))]),
        with_any(held_by_fixer(60), [repair(json!({"powerState": "stopped", "secureBoot": "disabled"}))]),
        with_any(held_by_fixer(60), [repair(condition("Degraded", "True", "one try went wrong", 1))]),
        with_any(held_by_fixer(5), [repair(condition("Failed", "True", "why it was cordoned", 6))]),
        with_any(
            held_by_fixer(60),
            [repair(json!({"phase": "Failed", "completionTime": minutes_ago(9000)}))],
        ),
        with_any(
            held_by_fixer(60),
            [object("Repair", &format!("{NODE}-x7k2p"), json!({}), json!({"phase": "Failed"}))],
        ),
        held_by_fixer(60).with(waits),
        held_by_fixer(60).with(starting).with(mounts),
        just_booted.with(failing(agent(), "CrashLoopBackOff")),
        with_reboots(held_by_fixer(20), &[50, 40, 10]),
        with_reboots(cordoned_for(Cluster::new().cordoned_by("kubectl", &[]), 60), &[30, 20, 10]),
    ] {
        assert_eq!(blame(&cluster), None);
    }
}

#[test]
fn a_part_that_was_skipped_is_named_once_no_other_is_at_work() {
    let with_kernel = |state| {
        let parts = json!({"kernel": {"state": state}, "limits": {"stage": "interrupt", "state": "skipped"}});
        with_any(held_by_fixer(60), [object("Tuning", "all", json!({}), json!({"nodeState": {NODE: parts}}))])
    };
    assert_blames(&with_kernel("complete"), "nodeState.limits: skipped");
    assert_eq!(blame(&with_kernel("in_progress")), None);
}

#[test]
fn a_crash_loop_is_one_fact_in_each_of_its_phases() {
    let failure = Termination::of(1, "Error", "", Some(minutes_ago(2)), Some(minutes_ago(1)));
    let ended = Container { name: "main".to_owned(), restarts: 24, failure, ..Container::default() };
    let waiting = Container { waiting: "CrashLoopBackOff".to_owned(), ..ended.clone() };
    let running = Container { ready: true, running_since: Some(minutes_ago(0)), ..ended.clone() };
    for container in [ended, waiting, running] {
        let pod = Pod { ready_condition: container.ready, containers: vec![container], ..agent() };
        let backs_off = warning(event("pod/fixer-x7k2p", "BackOff", "Back-off restarting", 99, 90, 1));
        let cluster = held_by_fixer(1).with(pod).with(backs_off);
        let related = related(&cluster);
        assert_eq!(
            blame(&cluster).unwrap(),
            "program/fixer: pod/fixer-x7k2p: exited with 1; restarted 24 times"
        );
        assert_eq!((related.facts.len(), related.movements.len()), (1, 0));
        assert_eq!(words(&related.facts[0].look), "logs fixer-x7k2p -n default --previous");
    }
}

#[test]
fn each_claim_is_blamed_only_for_its_own_pods() {
    let program = |name: &str| format!("{{name: {name}, holdsWhile: [{{label: {name}}}]}}");
    let cluster = Cluster::new()
        .configured(&format!("programs: [{}, {}]", program("fixer"), program("patcher")))
        .labelled("fixer", "yes")
        .labelled("patcher", "yes")
        .with(failing(agent(), "CrashLoopBackOff"));
    assert!(blame(&cluster).unwrap().starts_with("program/fixer: pod/"));
}

#[test]
fn a_pod_with_no_node_is_found_by_its_label_and_fails_after_a_quarter_of_an_hour() {
    let applying = |node, minutes| {
        let pod = labelled_pod("apply", "upgrade.cattle.io/node", node);
        let mut pod = unschedulable(pod, minutes);
        pod.meta.owners.clear();
        Scene::named("system-upgrade: applying").cordoned().with(pod)
    };
    assert_blames(&applying(NODE, 30), "system-upgrade: pod/apply: Pending while every node is cordoned");
    assert_eq!(blame(&applying(NODE, 5)), None);
    assert_eq!(blame(&applying("gpu-2", 30)), None);
}

#[test]
fn reboots_and_cordons_count_together() {
    assert_blames(&with_reboots(held_by_fixer(60), &[30, 20, 10]), "node/gpu-1: rebooted 3 times");
    let cordons = held_by_fixer(1).with(event(NODE, "NodeNotSchedulable", "", 24, 1440, 1));
    assert_blames(&cordons, "cordoned 24 times, never rebooted");
    // A kubelet reports the same cordon again at each start.
    assert_eq!(blame(&cordons.with(event(NODE, "Starting", "", 23, 1440, 1))), None);
}

#[test]
fn a_controller_is_down_or_gone_only_on_proof() {
    let down = |minutes| Deployment {
        replicas: 1,
        ready_replicas: 0,
        unavailable_since: Some(minutes_ago(minutes)),
        ..deployment("fixer-controller", "app", "other")
    };
    assert_blames(&held_by_fixer(1).with(down(60)), "its controller has no ready replica");
    assert_eq!(blame(&held_by_fixer(60).with(down(2))), None);
    assert_eq!(blame(&held_by_fixer(600)), None);

    let abandoned = held_by_fixer(600).with(old_lease("fixer-leader-election", 300));
    assert_blames(&abandoned, "its controller is gone");
    assert_blames(&abandoned.clone().unreadable(Kind::Deployment), "has stopped renewing");
    assert_eq!(blame(&last_written(abandoned, "fixer", 10)), None);
}

#[test]
fn a_daemon_set_that_lacks_its_pod_says_why() {
    let refused =
        warning(event("daemonset/cni", "FailedCreate", "Error creating: denied by policy", 9, 50, 1));
    let unwell = with_a_taint(Cluster::new(), "node.kubernetes.io/not-ready", "")
        .with_condition("Ready", "False", 50)
        .with(refused);
    let tolerates_all = || json!([{"operator": "Exists"}]);
    let lacking = unwell.clone().with(daemon_set("cni", 0, tolerates_all()));
    assert_eq!(said(&lacking)[0].0, "daemonset/cni (default): no pod here: denied by policy");
    assert_eq!(said(&lacking.unreadable(Kind::Pod)), []);
    assert_eq!(said(&unwell.clone().with(daemon_set("cni", 1, tolerates_all()))), []);
    assert_eq!(said(&unwell.with(daemon_set("cni", 0, json!([])))), []);
}

#[test]
fn a_mark_that_has_outlived_its_record_is_found_if_the_records_can_be_read() {
    let marked =
        Cluster::new().labelled("fenced", "yes").with(ApiType::named("repair.fixer.example.com")).configured(
            "programs: [{name: fixer, holdsWhile: [{label: fenced}], recordedWhile: [{label: fenced}], \
         records: [repairs.fixer.example.com]}]",
        );
    assert_blames(&marked, "no repair is left to remove its label fenced");
    assert_eq!(blame(&with_any(marked.clone(), [repair(json!({}))])), None);
    assert_eq!(blame(&marked.unreadable(Kind::Generic)), None);
}

#[test]
fn a_node_that_is_down_on_a_withdrawn_config_needs_the_pools() {
    let on = |config| {
        let worker = Pool { target_config: "rendered-2".to_owned(), ..pool("worker") };
        let cluster =
            Cluster::new().with(worker).labelled("role/worker", "").annotated(DESIRED_CONFIG, config);
        related(&cluster.with_condition("Ready", "False", 90))
    };
    let remedy = format!("annotate node gpu-1 --overwrite {DESIRED_CONFIG}=rendered-2");
    assert_eq!(words(&on("rendered-bad").cause().unwrap().look), remedy);
    assert!(on("rendered-1").cause().is_none());
}

#[test]
fn a_step_is_a_movement_and_its_retries_are_none() {
    let last_step = |cluster: Cluster| related(&cluster).movements.iter().map(|one| one.time).max();
    let mut new_agent = agent();
    new_agent.meta.creation_timestamp = Some(minutes_ago(3));
    let retried = by_fixer(event(NODE, "Draining", "try 7", 7, 50, 1));
    let rebooting = repair(condition("Rebooting", "True", "", 4));
    let failed = repair(condition("Failed", "True", "", 4));
    assert_eq!(last_step(held_by_fixer(60).with(new_agent)), Some(minutes_ago(3)));
    assert_eq!(last_step(held_by_fixer(60).with(retried)), Some(minutes_ago(50)));
    assert_eq!(last_step(with_any(held_by_fixer(60), [rebooting])), Some(minutes_ago(4)));
    assert_eq!(last_step(with_any(held_by_fixer(60), [failed])), None);
}

#[test]
fn a_restore_from_a_backup_is_no_movement() {
    let mut restored = agent();
    restored.meta.creation_timestamp = Some(minutes_ago(1));
    let cluster = held_by_fixer(60).edit_node(|node| node.meta.creation_timestamp = Some(minutes_ago(1)));
    assert_eq!(related(&cluster.with(restored)).movements, []);
}
