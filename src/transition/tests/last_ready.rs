//! A drain among several leaves each workload a ready pod while a replacement is on its way.

use jiff::SignedDuration;

use crate::plan::Plan;
use crate::snapshot::{Deployment, Kind, Pod, PodDisruptionBudget, PodPhase, Selector};
use crate::testing::objects::{controller, deployment, labelled_pod, meta, node};
use crate::testing::{Cluster, minutes_ago, now, terms};
use crate::transition::*;

/// A ready pod, a day old, of the Deployment `web`.
fn replica(name: &str, node: &str) -> Pod {
    let mut pod = labelled_pod(name, "pod-template-hash", "5d9c");
    pod.meta.owners = vec![controller("ReplicaSet", "web-5d9c")];
    pod.meta.creation_timestamp = Some(minutes_ago(24 * 60));
    Pod { node: node.to_owned(), start_time: pod.meta.creation_timestamp, ..pod }
}

fn owned_by(kind: &str, mut pod: Pod) -> Pod {
    pod.meta.owners = vec![controller(kind, "db")];
    pod
}

fn starting(minutes: i64) -> Pod {
    Pod { ready_condition: false, start_time: Some(minutes_ago(minutes)), ..replica("new", "c") }
}

fn without_a_node(minutes: i64) -> Pod {
    let unschedulable_since = Some(minutes_ago(minutes));
    Pod {
        node: String::new(),
        phase: PodPhase::Pending,
        start_time: None,
        unschedulable_since,
        ..starting(0)
    }
}

fn terminating(mut pod: Pod) -> Pod {
    pod.meta.deletion_timestamp = Some(now());
    pod
}

fn cluster(replicas: u32, pods: impl IntoIterator<Item = Pod>) -> Cluster {
    let web = Deployment { replicas, ..deployment("web", "app", "web") };
    let nodes = Cluster::new().with(node("a")).with(node("b")).with(node("c"));
    pods.into_iter().fold(nodes.with(web), Cluster::with)
}

fn drain(node: &str) -> Drain {
    let take = Take::new(crate::snapshot::ObjectRef::node(node), terms("firmware"));
    Drain::new(take, Default::default(), Default::default())
}

/// One drain, turn by turn.
struct Drainer {
    operation: Operation,
    warnings: Vec<String>,
    report: Report,
}

impl Drainer {
    fn new(operation: impl Into<Operation>) -> Self {
        Drainer { operation: operation.into(), warnings: Vec::new(), report: Report::default() }
    }

    fn in_a_rollout(node: &str) -> Self {
        Drainer::new(drain(node).side_by_side())
    }

    /// Goes on until it waits, ends, or plans evictions. Those are not applied.
    fn next_evictions(&mut self, cluster: &mut Cluster) -> Option<Plan> {
        loop {
            let turn = self.operation.next(&cluster.snapshot, &[]);
            self.operation = turn.then;
            self.warnings.extend(turn.notices.warnings.iter().map(ToString::to_string));
            match turn.next {
                Next::Apply(plan) if plan.evicts => return Some(plan),
                Next::Apply(plan) => {
                    plan.writes.iter().for_each(|write| write.simulate(&mut cluster.snapshot))
                }
                Next::Wait(report) | Next::End { report, .. } => {
                    self.report = report;
                    return None;
                }
                Next::Read(queries) => panic!("every kind is read, yet it asks for {queries:?}"),
            }
        }
    }

    /// The names of the pods that it evicts now.
    fn evicts(&mut self, cluster: &mut Cluster) -> Vec<String> {
        let mut names = Vec::new();
        for write in self.next_evictions(cluster).unwrap_or_default().writes {
            write.simulate(&mut cluster.snapshot);
            names.push(write.object.name);
        }
        names
    }

    fn seconds_until_it_evicts(&mut self, cluster: &mut Cluster) -> i64 {
        for seconds in 0..=600 {
            if !self.evicts(cluster).is_empty() {
                return seconds;
            }
            cluster.snapshot.now += SignedDuration::from_secs(1);
        }
        panic!("it still waits: {}", self.report.in_full())
    }
}

#[test]
fn the_last_ready_pod_waits_for_as_long_as_a_replacement_may_come() {
    let last = || replica("last", "b");
    let other = || replica("other", "a");
    let db = |pod| owned_by("StatefulSet", pod);
    let just_unready = Pod { ready_condition: false, ready_changed_at: Some(now()), ..other() };
    let of_another_workload = owned_by("ReplicaSet", starting(0));
    for (case, replicas, pods, seconds) in [
        ("another is ready", 2, vec![last(), other()], 0),
        ("a replacement starts", 2, vec![last(), starting(0)], 600),
        ("it has been starting for a while", 2, vec![last(), starting(4)], 360),
        ("it has no node", 2, vec![last(), without_a_node(0)], 600),
        ("it has long had no node", 2, vec![last(), without_a_node(60)], 15),
        ("it does not exist yet", 2, vec![last(), terminating(other())], 15),
        ("the evicted pod is gone too", 2, vec![last()], 15),
        ("a pod has long been unready", 2, vec![last(), starting(60)], 0),
        ("an old pod has just turned unready", 2, vec![last(), just_unready], 0),
        ("a single replica", 1, vec![last(), starting(0)], 0),
        ("another workload starts", 2, vec![db(last()), of_another_workload], 0),
        ("a StatefulSet's pod ends", 2, vec![db(last()), db(terminating(other()))], 600),
        ("a StatefulSet's pod starts", 2, vec![db(last()), db(starting(0))], 600),
        ("a StatefulSet of one", 2, vec![db(last())], 0),
        ("a Job", 2, vec![owned_by("Job", last()), owned_by("Job", starting(0))], 0),
    ] {
        let mut drainer = Drainer::in_a_rollout("b");
        assert_eq!(drainer.seconds_until_it_evicts(&mut cluster(replicas, pods)), seconds, "{case}");
        assert_eq!(drainer.warnings.concat().contains("waits no longer"), seconds > 0, "{case}");
    }
}

#[test]
fn replicas_on_one_node_go_one_after_the_other_and_hold_up_no_other_pod() {
    let job = owned_by("Job", replica("job", "a"));
    let mut cluster = cluster(2, [replica("web-1", "a"), replica("web-2", "a"), job]);
    let mut drainer = Drainer::in_a_rollout("a");
    assert_eq!(drainer.evicts(&mut cluster), ["job", "web-1"]);
    assert!(drainer.evicts(&mut cluster).is_empty());

    cluster = cluster.with(starting(0));
    assert!(drainer.evicts(&mut cluster).is_empty());
    let said = drainer.report.in_full();
    assert!(said.contains("deployment/web") && said.contains("pod new is not ready"), "{said}");

    cluster = cluster.with(replica("new", "c"));
    assert_eq!(drainer.evicts(&mut cluster), ["web-2"]);
    assert_eq!(drainer.warnings, [""; 0]);
}

#[test]
fn the_replica_that_a_budget_keeps_is_the_one_to_stay() {
    for (leader, follower) in [("web-1", "web-2"), ("web-2", "web-1")] {
        let mut protected = replica(leader, "a");
        protected.meta.labels.set("leader", Some("true"));
        let budget = PodDisruptionBudget {
            meta: meta(Kind::PodDisruptionBudget, "leader"),
            selector: Some(Selector::exists("leader")),
            ..PodDisruptionBudget::default()
        };
        let mut cluster = cluster(2, [protected, replica(follower, "a")]).with(budget);
        assert_eq!(Drainer::in_a_rollout("a").evicts(&mut cluster), [follower]);
    }
}

#[test]
fn a_replacement_that_gets_a_node_late_is_waited_for() {
    let mut cluster = cluster(2, [replica("last", "b"), without_a_node(60)]);
    let mut drainer = Drainer::in_a_rollout("b");
    assert!(drainer.evicts(&mut cluster).is_empty());
    assert_eq!(drainer.seconds_until_it_evicts(&mut cluster.with(starting(0))), 600);
}

#[test]
fn replacements_that_keep_coming_do_not_prolong_the_wait() {
    let mut cluster = cluster(2, [replica("last", "b"), starting(0)]);
    let mut drainer = Drainer::in_a_rollout("b");
    assert!(drainer.evicts(&mut cluster).is_empty());
    cluster.snapshot.now += SignedDuration::from_mins(9);
    assert_eq!(drainer.seconds_until_it_evicts(&mut cluster.with(starting(-9))), 60);
}

#[test]
fn drains_side_by_side_share_a_lock_only_if_they_could_take_the_last_ready_pods() {
    for (has_a_third, conflicts) in [(false, true), (true, false)] {
        let mut pods = vec![replica("web-1", "a"), replica("web-2", "b")];
        pods.extend(has_a_third.then(|| replica("web-3", "c")));
        let mut cluster = cluster(3, pods).after(drain("a").take).after(drain("b").take);
        let of_a = Drainer::in_a_rollout("a").next_evictions(&mut cluster).unwrap();
        let of_b = Drainer::in_a_rollout("b").next_evictions(&mut cluster).unwrap();
        assert_eq!(of_a.locks.iter().any(|lock| of_b.locks.contains(lock)), conflicts);
    }
}

#[test]
fn what_seems_to_be_a_statefulsets_only_pod_is_looked_at_twice() {
    let mut cluster = cluster(2, [owned_by("StatefulSet", replica("db-0", "b"))]);
    assert!(Drainer::in_a_rollout("b").next_evictions(&mut cluster).unwrap().settles_in.is_some());
}

#[test]
fn a_drain_waits_only_if_its_command_has_several_nodes() {
    for (nodes, evicted) in [(&["b"][..], &["last"][..]), (&["b", "a"], &[])] {
        let mut cluster = cluster(2, [replica("last", "b"), starting(0)]);
        let drains: Vec<Operation> = nodes.iter().map(|node| drain(node).into()).collect();
        let phases = cluster.decide(|view| Phases::of(&drains, view));
        assert_eq!(Drainer::new(phases.operations()[0].clone()).evicts(&mut cluster), evicted);
    }
}

#[test]
fn a_preview_shows_every_eviction() {
    let cluster = cluster(2, [replica("web-1", "a"), replica("web-2", "a")]);
    let previews = preview_all(&[drain("a").side_by_side().into()], &cluster.snapshot, true).unwrap();
    let evictions = previews[0].writes.iter().filter(|(write, _)| write.object.kind == Kind::Pod);
    assert_eq!((previews[0].ending, evictions.count()), (Ending::Done, 2));
}
