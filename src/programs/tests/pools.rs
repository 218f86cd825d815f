//! The claims on a pool, and what holds and `reset` do about them.

use crate::rules::maintenance::{POOL_LABEL, POOL_MARKER};
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::snapshot::{Bit, MaintenancePhase, ObjectRef, Pool, Writer};
use crate::testing::objects::{annotated, node_maintenance, pool};
use crate::testing::scenes::{with_sriov, with_sriov_operator};
use crate::testing::{Cluster, caller, release, terms, the_node};
use crate::transition::{Caller, Ending, Release, Reset, ResetOptions, Take, Undo};

const SRIOV_STATE: &str = "sriovnetwork.openshift.io/state";

fn worker() -> ObjectRef {
    ObjectRef::pool("worker")
}

fn idle() -> Cluster {
    let cluster = Cluster::new().with(pool("worker")).labelled("role/worker", "");
    cluster.annotated(CURRENT_CONFIG, "rendered-1").annotated(DESIRED_CONFIG, "rendered-1")
}

fn paused_by(manager: &str, marker: Option<(&str, &str)>) -> Cluster {
    let markers = marker.iter().map(|(key, _)| (*key).to_owned()).collect();
    let writer = Some(Writer { manager: manager.to_owned(), markers, ..Writer::default() });
    let meta = marker.into_iter().fold(pool("worker").meta, |meta, (key, value)| annotated(meta, key, value));
    idle().with(Pool { meta, bit: Bit { on: true, writer }, ..pool("worker") })
}

fn in_maintenance(cluster: Cluster) -> Cluster {
    let mut maintenance = node_maintenance("ops.example.com", MaintenancePhase::Ready, Some(false));
    maintenance.meta.labels.set(POOL_LABEL, Some("worker"));
    cluster.with(maintenance)
}

#[test]
fn a_pause_is_claimed_while_its_program_has_work_in_the_pool() {
    let marked = || paused_by("manager", Some((POOL_MARKER, "true")));
    let sriov = |manager, requested, current| {
        with_sriov(with_sriov_operator(paused_by(manager, Some((SRIOV_STATE, "Paused")))), requested, current)
    };
    let old_daemon = || with_sriov_operator(paused_by("sriov-network-config-daemon", None));
    let lifted =
        idle().with(Pool { meta: annotated(pool("worker").meta, POOL_MARKER, "true"), ..pool("worker") });
    for (cluster, wanted) in [
        (idle(), "free"),
        (paused_by("oc", None), "held: manual active"),
        (in_maintenance(marked()), "held: maintenance-operator active"),
        (in_maintenance(lifted), "exposed: maintenance-operator active"),
        (marked(), "orphaned: maintenance-operator orphaned"),
        (sriov("sriov-network-operator", "Drain_Required", "Draining"), "held: sriov active"),
        (sriov("sriov-network-operator", "Idle", "Idle"), "orphaned: sriov orphaned"),
        (sriov("oc", "Idle", "Idle"), "held: manual active, sriov orphaned"),
        (old_daemon().annotated(SRIOV_STATE, "Draining_MCP_Paused"), "held: sriov active"),
        (with_sriov_operator(idle()).annotated(SRIOV_STATE, "Draining_MCP_Paused"), "exposed: sriov active"),
        (old_daemon(), "orphaned: sriov orphaned"),
    ] {
        assert_eq!(cluster.summary_of(&worker()), wanted);
        let after = cluster.after(Reset::named(worker(), ResetOptions::new(caller("a"))));
        assert_eq!(after.summary_of(&worker()) == "free", wanted == "free" || wanted.starts_with("orphaned"));
    }
}

#[test]
fn a_hold_takes_the_maintenance_operators_marker_and_gives_it_back() {
    let marker =
        |cluster: &Cluster| cluster.get::<Pool>(&worker()).unwrap().meta.annotation(POOL_MARKER).is_some();
    let held = in_maintenance(paused_by("manager", Some((POOL_MARKER, "true"))))
        .after(Take::new(worker(), terms("a")));
    assert!(!marker(&held));
    assert_eq!(held.summary_of(&worker()), "held: hold/a active, maintenance-operator active");
    let released = held.after(Release::new(worker(), caller("a"), Vec::new()));
    assert!(marker(&released));
    assert_eq!(released.summary_of(&worker()), "held: maintenance-operator active");
}

#[test]
fn a_pause_is_taken_back_if_a_rollout_slips_in() {
    let mut cluster = idle();
    let run = cluster.run_beside(Take::new(worker(), terms("a")), |cluster| {
        *cluster = cluster.clone().annotated(DESIRED_CONFIG, "rendered-2");
    });
    assert_eq!(run.ending, Ending::Refused);
    assert_eq!(cluster.get(&worker()), Some(&pool("worker")));
}

#[test]
fn a_pool_is_paused_before_its_node_is_cordoned_and_unpaused_after() {
    let mut cluster = idle();
    let mut writes = cluster.run(Take::new(the_node(), terms("a")).pausing_pool(true)).writes;
    writes.extend(cluster.run(release("a")).writes);
    let bits: Vec<_> =
        writes.iter().map(|write| (write.object.name.as_str(), write.bit().unwrap())).collect();
    assert_eq!(bits, [("worker", true), ("gpu-1", true), ("gpu-1", false), ("worker", false)]);
    assert_eq!(cluster, idle());
}

#[test]
fn undoing_the_reset_of_a_pause_brings_it_back_as_a_hold_that_no_operator_lifts() {
    for keep_cordon in [None, "kept".parse().ok()] {
        let mut cluster = paused_by("manager", Some((POOL_MARKER, "true")));
        let entry = cluster.journalled(Reset::named(
            worker(),
            ResetOptions { keep_cordon, ..ResetOptions::new(caller("ci")) },
        ));
        assert_eq!(
            cluster.after(Undo::new(entry, Caller::new("ci", None))).summary_of(&worker()),
            "held: hold/ci active"
        );
    }
}

#[test]
fn releasing_a_deleted_node_releases_its_pool() {
    let mut cluster = idle().after(Take::new(the_node(), terms("a")).pausing_pool(true));
    cluster.snapshot.remove(&the_node());
    let mut cluster = cluster.after(release("a"));
    assert_eq!(cluster.summary_of(&worker()), "free");
    assert_eq!(cluster.run(release("a")).ending, Ending::Failed);
}
