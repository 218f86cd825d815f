//! Whether a drain may evict a workload's ready pods now, or must leave the last one until it is replaced.
//!
//! Nothing in a cluster says which eviction caused a pod. So every pod that has only just been started counts as a
//! replacement, and the answer is the same for each node's drain and for a rerun.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::drain::refusing_budget;
use super::workload::{Workload, WorkloadKind, deployment_of};
use crate::snapshot::{Kind, Node, ObjectRef, Pod, Query, Selector, View};

/// No wait for a replacement lasts longer.
pub(crate) const LONGEST_WAIT: SignedDuration = Pod::USUAL_START;
/// The scheduler tries a pod again within 10 s of a node's return, and a busy controller makes one as soon.
const TIME_TO_REACT: SignedDuration = SignedDuration::from_secs(15);
/// For a replacement that may never come, since the workload's size is not known.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(5);

/// Labels that a workload's pods share, the most lasting first. They only narrow the list that is read.
const SHARED_LABELS: [&str; 4] = ["app.kubernetes.io/name", "app", "k8s-app", "pod-template-hash"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum LastReady<'a> {
    /// A ready pod stays, on a node that is not being drained.
    NotHere,
    /// This ready pod stays for now, but another drain may want to evict it at the same moment.
    ReliesOn(&'a Pod),
    /// The last ready pod goes, since no other is on its way.
    NothingToAwait,
    /// This pod must stay, and the others may go.
    MustStay(&'a Pod, Awaited),
}

/// What a last ready pod stays for. Each name is that of another pod of its workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    /// It is on the same node, and goes first.
    Eviction(String),
    /// A StatefulSet makes the new pod only once this one is gone.
    Termination(String),
    /// The Deployment has fewer pods than it wants.
    MissingReplica,
    /// Another pod has gone, and its owner may make a new one.
    PossibleReplacement,
    /// It is new, and has no node yet.
    Scheduling(String),
    /// It has long had no node, but the node that it was evicted from may have just come back.
    LateScheduling(String),
    Start(String),
    /// The other pods could not be read.
    Unread,
}

impl Awaited {
    /// How long this is worth waiting for.
    pub fn patience(&self) -> SignedDuration {
        match self {
            Awaited::PossibleReplacement => SHORT_WAIT,
            Awaited::MissingReplica | Awaited::LateScheduling(_) => TIME_TO_REACT,
            Awaited::Eviction(_)
            | Awaited::Termination(_)
            | Awaited::Scheduling(_)
            | Awaited::Start(_)
            | Awaited::Unread => LONGEST_WAIT,
        }
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Awaited::Eviction(pod) => write!(f, "pod {pod} has yet to be evicted and replaced"),
            Awaited::Termination(pod) => write!(f, "pod {pod} has yet to end and be replaced"),
            Awaited::MissingReplica | Awaited::PossibleReplacement => {
                f.write_str("no replacement has been created")
            }
            Awaited::Scheduling(pod) | Awaited::LateScheduling(pod) => write!(f, "pod {pod} has no node"),
            Awaited::Start(pod) => write!(f, "pod {pod} is not ready"),
            Awaited::Unread => f.write_str("its other pods cannot be read"),
        }
    }
}

/// Whether the pod serves, and another replica could serve in its place. It lists no pods.
pub(crate) fn is_a_ready_replica(pod: &Pod, view: &View) -> bool {
    is_serving(pod)
        && Workload::of(pod).has_replicas()
        && deployment_of(pod, view).is_none_or(|deployment| deployment.replicas > 1)
}

/// `going` are the ready replicas of one workload that a drain wants to evict.
/// `had_others` is whether that drain has seen other pods of the workload, which may be gone by now.
pub(crate) fn last_ready<'a>(going: &[&'a Pod], had_others: bool, view: &View<'a>) -> LastReady<'a> {
    let Some(&first) = going.first() else { return LastReady::NotHere };
    let Some(mut others) = pods_of_its_workload(first, view) else {
        return LastReady::MustStay(first, Awaited::Unread);
    };
    others.retain(|other| going.iter().all(|pod| pod.meta.name != other.meta.name));

    let ready: Vec<&Pod> = others.iter().copied().filter(|pod| is_serving(pod)).collect();
    if ready.iter().any(|pod| !may_be_drained_now(pod, view)) {
        return LastReady::NotHere;
    }
    if let Some(pod) = ready.first() {
        return LastReady::ReliesOn(pod);
    }
    if let [_, second, ..] = going {
        // The pod that a budget keeps anyway is the one to stay, so that it holds up no other.
        let is_protected = |pod: &&&Pod| view.optional(|| refusing_budget(pod, view)).is_some();
        let kept = going.iter().find(is_protected).unwrap_or(second);
        let goes_first = if kept.meta.name == first.meta.name { second } else { first };
        return LastReady::MustStay(kept, Awaited::Eviction(goes_first.meta.name.clone()));
    }
    match awaited_replacement(first, &others, had_others, view) {
        Some(awaited) => LastReady::MustStay(first, awaited),
        None => LastReady::NothingToAwait,
    }
}

fn is_serving(pod: &Pod) -> bool {
    pod.ready_condition && !pod.is_finished() && pod.meta.deletion_timestamp.is_none()
}

/// A drain that decides on the same snapshot has read its node, and has cordoned it. So this reads nothing.
fn may_be_drained_now(pod: &Pod, view: &View) -> bool {
    view.at_hand::<Node>(&ObjectRef::node(&pod.node)).is_some_and(|node| node.bit.on)
}

/// `None` if they cannot be read.
fn pods_of_its_workload<'a>(pod: &Pod, view: &View<'a>) -> Option<Vec<&'a Pod>> {
    let mut query = Query::all(Kind::Pod).within(&pod.meta.namespace);
    // With only one label each, the lists for all the workloads of a namespace are read together.
    for key in SHARED_LABELS {
        if let Some(value) = pod.meta.label(key) {
            query = query.labelled(Selector::equals(key, value));
            break;
        }
    }
    let mut pods = view.list::<Pod>(query).complete().ok()?;
    let workload = Workload::of(pod);
    pods.retain(|other| Workload::of(other) == workload);
    Some(pods)
}

/// None of the `others` is ready. Of what is on its way, this is the one that is worth the longest wait.
fn awaited_replacement(last: &Pod, others: &[&Pod], had_others: bool, view: &View) -> Option<Awaited> {
    let is_stateful = Workload::of(last).kind == WorkloadKind::StatefulSet;
    let mut awaited = Vec::new();
    let mut lasting_pods = 0;
    let mut has_lost_a_pod = had_others;
    for pod in others {
        if pod.meta.deletion_timestamp.is_some() {
            has_lost_a_pod = true;
            if is_stateful && !is_stuck_terminating(pod, view.now()) {
                awaited.push(Awaited::Termination(pod.meta.name.clone()));
            }
        } else if !pod.is_finished() {
            lasting_pods += 1;
            awaited.extend(as_a_replacement(pod, view.now()));
        }
    }
    match deployment_of(last, view) {
        Some(deployment) if lasting_pods + 1 < deployment.replicas => awaited.push(Awaited::MissingReplica),
        None if has_lost_a_pod => awaited.push(Awaited::PossibleReplacement),
        _ => {}
    }
    awaited.into_iter().max_by_key(Awaited::patience)
}

fn is_stuck_terminating(pod: &Pod, now: Timestamp) -> bool {
    pod.meta.deletion_timestamp.is_some_and(|due| now.duration_since(due) >= LONGEST_WAIT)
}

/// For a pod that is not ready. One that fails counts too, since it may only lack another pod that was evicted.
fn as_a_replacement(pod: &Pod, now: Timestamp) -> Option<Awaited> {
    let name = pod.meta.name.clone();
    // A replacement can wait for a node for hours, so its time begins anew when a kubelet starts it.
    let began = pod.start_time.or(pod.unschedulable_since).or(pod.meta.creation_timestamp);
    let is_old = |time: Timestamp| now.duration_since(time) >= LONGEST_WAIT;
    if !began.is_some_and(is_old) && !pod.ready_changed_at.is_some_and(is_old) {
        return Some(if pod.node.is_empty() { Awaited::Scheduling(name) } else { Awaited::Start(name) });
    }
    let has_met_a_kubelet = pod.start_time.is_some() || pod.ready_changed_at.is_some();
    if has_met_a_kubelet { None } else { Some(Awaited::LateScheduling(name)) }
}
