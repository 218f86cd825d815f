//! Why a node is stuck, and what the admin is told to do about it.

mod blockers;
mod drains;
mod drivers;
mod explanations;
mod health;
mod progress;
mod quiet;
mod related;
mod remedies;
mod stalls;
mod threats;

use super::{Diagnosis, Finding};
use crate::plan::Hint;
use crate::report::Shell;
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG, STATE};
use crate::rules::upgrade::Driver;
use crate::snapshot::{Container, DaemonSet, Kind, Node, Pod, PodDisruptionBudget, PodPhase, Selector};
use crate::testing::objects::{driver_daemonset, labelled_pod, meta};
use crate::testing::scenes::with_drain_request;
use crate::testing::{Cluster, minutes_ago};

const NO_NODE: &str = "0/1 nodes are available: 1 node(s) were unschedulable.";

fn findings(cluster: &Cluster) -> Vec<Finding> {
    cluster.decide(|view| Diagnosis::of_cluster(view).unwrap().groups).concat()
}

fn codes(cluster: &Cluster) -> Vec<&'static str> {
    findings(cluster).iter().map(|finding| finding.check.code).collect()
}

#[track_caller]
fn only(cluster: &Cluster, code: &str) -> Finding {
    assert_eq!(codes(cluster), [code]);
    findings(cluster).remove(0)
}

/// What follows `kubectl`.
fn words(hint: &Hint) -> String {
    shlex::split(&Shell::default().step(hint).command.unwrap_or_default())
        .unwrap()
        .get(1..)
        .unwrap_or_default()
        .join(" ")
}

/// Each fix as "purpose: command".
fn advice(finding: &Finding) -> Vec<String> {
    finding
        .fixes
        .iter()
        .map(|fix| format!("{}: {}", Shell::default().step(fix).purpose, words(fix)))
        .collect()
}

fn commands(finding: &Finding) -> Vec<String> {
    finding.fixes.iter().map(words).collect()
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

fn guarded(name: &str) -> Pod {
    labelled_pod(name, "app", "db")
}

/// Allows no disruption of the [`guarded`] pods.
fn budget() -> PodDisruptionBudget {
    PodDisruptionBudget {
        meta: meta(Kind::PodDisruptionBudget, "db"),
        selector: Some(Selector::equals("app", "db")),
        current_healthy: 1,
        desired_healthy: 1,
        ..PodDisruptionBudget::default()
    }
}

fn failing(pod: Pod, reason: &str) -> Pod {
    let restarts = if reason == "CrashLoopBackOff" { 7 } else { 0 };
    let container =
        Container { name: "main".to_owned(), waiting: reason.to_owned(), restarts, ..Container::default() };
    Pod { ready_condition: false, containers: vec![container], ..pod }
}

fn unschedulable(mut pod: Pod, minutes: i64) -> Pod {
    pod.meta.creation_timestamp = Some(minutes_ago(minutes));
    pod.node.clear();
    pod.containers.clear();
    Pod { phase: PodPhase::Pending, ready_condition: false, unschedulable: NO_NODE.to_owned(), ..pod }
}

/// Its grace period ended `minutes` ago.
fn terminating(mut pod: Pod, minutes: i64) -> Pod {
    pod.meta.deletion_timestamp = Some(minutes_ago(minutes));
    pod
}

fn cordoned_for(cluster: Cluster, minutes: i64) -> Cluster {
    cluster.edit_node(|node| {
        let taint = node.taints.iter_mut().find(|taint| taint.key == Node::CORDON_TAINT).unwrap();
        taint.time_added = Some(minutes_ago(minutes));
    })
}

fn last_written(cluster: Cluster, manager: &str, minutes: i64) -> Cluster {
    cluster.edit_node(|node| node.last_writes = vec![(manager.into(), minutes_ago(minutes))])
}

/// The machine config daemon has asked for a drain, and its controller has yet to cordon.
fn asked_to_drain() -> Cluster {
    with_drain_request(Cluster::new(), "drain-rendered-2", "uncordon-rendered-1")
        .annotated(CURRENT_CONFIG, "rendered-1")
        .annotated(DESIRED_CONFIG, "rendered-2")
        .annotated(STATE, "Working")
}

fn draining() -> Cluster {
    asked_to_drain().cordoned_by("machine-config-controller", &[])
}

/// The driver's operator, with a DaemonSet that wants `nodes` pods.
fn with_driver(cluster: Cluster, driver: Driver, nodes: u32) -> Cluster {
    cluster.with_operator(driver).with(DaemonSet { desired: nodes, ..driver_daemonset(driver).0 })
}
