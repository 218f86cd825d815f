//! What stops a driver's upgrade across the fleet: a pass that aborts, or slots that never come free.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::controllers::is_due;
use super::finding::{names, references};
use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::plan::{Hint, Verb};
use crate::rules::upgrade::{
    Driver, Pass, Policy, REVISION_LABEL, Requestor, Slots, State, Unfit, all_driver_pods, current_hash,
};
use crate::snapshot::{DaemonSet, Event, Kind, Node, ObjectRef, Pod, Query, View};
use crate::words::{agree, count, some_of};

/// A DaemonSet's status follows its pods within this time.
const TIME_TO_COUNT: SignedDuration = SignedDuration::from_mins(1);

pub(super) static UPGRADES_HALTED: Check = Check {
    code: "upgrades-halted",
    summary: "every pass of the upgrade aborts",
    severity: Severity::Critical,
    stops_work: false,
    when: "Every pass of an upgrade aborts: it has work, and a driver DaemonSet has more or fewer pods than it wants, which no reboot explains, or a pod's node is gone; a DaemonSet has no revision; the policy lacks `podDeletion`",
    find: |scope| {
        each_driver(scope, |driver, pods| {
            let waiting = under_way(driver, scope);
            match halted(driver, pods, &waiting, scope) {
                Some(lasting) if !lasting.is_too_recent => Some(lasting),
                passing => erring(driver, pods, &waiting, scope.view).or(passing),
            }
        })
    },
};

pub(super) static NO_UPGRADE_SLOT: Check = Check {
    code: "no-upgrade-slot",
    summary: "no upgrade slot comes free",
    severity: Severity::Critical,
    stops_work: false,
    when: "Nodes are queued, and neither an upgrade under way nor a node that has been out for under 30 minutes will free a slot",
    find: |scope| {
        each_driver(scope, |driver, pods| {
            let in_place =
                driver.controller().deployment(scope.view).found().and_then(Requestor::of).is_none();
            let policies = policies(driver, pods, scope).into_values().filter(|_| in_place);
            policies.filter_map(|policy| no_slot(driver, &policy, scope)).collect::<Vec<_>>()
        })
    },
};

/// Calls `find` with the pods of each driver whose operator upgrades nodes.
fn each_driver<F: IntoIterator<Item = Finding>>(
    scope: &Scope,
    find: impl Fn(Driver, &[&Pod]) -> F,
) -> Vec<Finding> {
    let of_one = |driver: Driver| {
        driver.controller().deployment(scope.view).found()?;
        let pods = all_driver_pods(driver, scope.view).ok()?;
        (!policies(driver, &pods, scope).is_empty()).then(|| find(driver, &pods))
    };
    scope.if_whole(|_| Driver::ALL.into_iter().filter_map(of_one).flatten())
}

/// The policies with autoUpgrade on that govern some node.
fn policies(driver: Driver, pods: &[&Pod], scope: &Scope) -> BTreeMap<ObjectRef, Policy> {
    let pod_on: BTreeMap<&str, &Pod> = pods.iter().map(|pod| (pod.node.as_str(), *pod)).collect();
    let governing = |(node, _): (&Node, _)| {
        let pod = pod_on.get(node.name()).copied();
        (pod.is_some() || driver.state(node) != State::Unlabelled)
            .then(|| Policy::governing(driver, node, pod, scope.view).ok()?)?
    };
    scope
        .each_node()
        .filter_map(governing)
        .filter(|policy| policy.auto_upgrade)
        .map(|policy| (policy.object.clone(), policy))
        .collect()
}

fn under_way<'a>(driver: Driver, scope: &Scope<'a, '_>) -> Vec<&'a Node> {
    let nodes = scope.each_node().map(|(node, _)| node);
    nodes.filter(|node| !driver.state(node).is_at_rest() && node.is_ready()).collect()
}

fn every_pass_aborts(driver: Driver, object: ObjectRef, cause: &str, waiting: &[&Node]) -> Finding {
    let evidence = format!("every pass of the {} aborts: {cause}", driver.title());
    Finding::new(&UPGRADES_HALTED, object, evidence)
        .stopping(Stopped::Claim(driver.claim_id()))
        .blocking(names(waiting))
}

/// An error at one node ends the pass for all.
fn erring(driver: Driver, pods: &[&Pod], waiting: &[&Node], view: &View) -> Option<Finding> {
    let without_revision = |set: &DaemonSet| {
        let mut own = pods.iter().filter(|pod| set.owns(pod) && !pod.node.is_empty()).peekable();
        own.peek()?;
        if view.optional(|| current_hash(set, view)) == Ok(None) {
            return Some((set.meta.reference(), "it has no ControllerRevision".to_owned(), None));
        }
        let pod = own.find(|pod| pod.meta.label(REVISION_LABEL).is_none())?;
        Some((pod.meta.reference(), format!("it has no {REVISION_LABEL} label"), Some(pod.node.as_str())))
    };
    let without_pod_deletion = |node: &'_ Node| match driver.state(node) {
        State::PodDeletion => match Pass::of(driver, node, view) {
            Err(Unfit::NoPodDeletion(policy)) => Some(policy),
            _ => None,
        },
        _ => None,
    };
    let sets = view.all::<DaemonSet>(Kind::DaemonSet).items;
    let (object, cause, node) = sets.into_iter().find_map(without_revision).or_else(|| {
        waiting.iter().find_map(|node| {
            let cause = format!("it has no podDeletion section, which {} needs", node.name());
            Some((without_pod_deletion(node)?, cause, Some(node.name())))
        })
    })?;
    let fix = Hint::describe(&object);
    Some(every_pass_aborts(driver, object, &cause, waiting).on(node).fix(fix))
}

/// Every pass aborts while a driver DaemonSet has more or fewer pods than it wants, or a pod's node is gone.
fn halted(driver: Driver, pods: &[&Pod], waiting: &[&Node], scope: &Scope) -> Option<Finding> {
    let view = scope.view;
    let mut findings = Vec::new();
    for pod in pods {
        if !pod.node.is_empty() && view.node(&pod.node).found().is_none() {
            findings.push(node_is_gone(driver, pod, waiting, view));
        }
    }
    if findings.is_empty() {
        for set in view.all::<DaemonSet>(Kind::DaemonSet).items {
            findings.extend(counts_disagree(driver, set, pods, waiting, scope));
        }
    }
    let finding = findings.into_iter().min_by_key(|finding| finding.is_too_recent)?;
    has_work(driver, scope).then_some(finding)
}

/// A pass that aborts harms nobody unless it would have moved some node.
fn has_work(driver: Driver, scope: &Scope) -> bool {
    let view = scope.view;
    scope.each_node().any(|(node, _)| !driver.state(node).is_at_rest())
        || scope.each_node().any(|(node, _)| view.optional(|| is_due(driver, node, view)))
}

fn node_is_gone(driver: Driver, pod: &Pod, waiting: &[&Node], view: &View) -> Finding {
    // Kubernetes deletes such a pod within a minute or two. Only the Events tell when the node went.
    let events = view.optional(|| view.list::<Event>(Query::all(Kind::Event).on(&pod.node))).items;
    let latest = events.iter().map(|event| event.time).max().flatten().max(pod.meta.deletion_timestamp);
    let is_new = latest.is_some_and(|time| view.now().duration_since(time) < Pod::USUAL_START);
    let delete = Hint::kubectl(["delete", "pod", &pod.meta.name, "--force"]).within(&pod.meta.namespace);
    every_pass_aborts(driver, pod.meta.reference(), &format!("its node {} is gone", pod.node), waiting)
        .too_recent_if(is_new)
        .fix(delete)
}

fn counts_disagree(
    driver: Driver,
    set: &DaemonSet,
    pods: &[&Pod],
    waiting: &[&Node],
    scope: &Scope,
) -> Option<Finding> {
    let own: Vec<&Pod> = pods.iter().copied().filter(|pod| set.owns(pod)).collect();
    if own.is_empty() && !driver.labels_its_own(&set.meta) {
        return None;
    }
    // One list may have a node's old pod, and a later one its new pod.
    let placed = nodes_of(&own).len();
    let owned = placed + own.iter().filter(|pod| pod.node.is_empty()).count();
    let desired = set.desired as usize;
    // In an orderly upgrade a pod is missing for the moment between its deletion and its replacement.
    let has_pod = nodes_of(pods);
    let is_between_pods =
        |node: &&&Node| driver.state(node) == State::PodRestart && !has_pod.contains(node.name());
    let expected = placed..=owned + waiting.iter().filter(is_between_pods).count();
    if expected.contains(&desired) {
        return None;
    }

    let has_too_many = desired < placed;
    let mut suspects = Vec::new();
    for (node, _) in scope.each_node() {
        let lacks_its_pod = !has_pod.contains(node.name()) && driver.state(node) != State::Unlabelled;
        if (has_too_many && has_pod.contains(node.name())) || (!has_too_many && lacks_its_pod) {
            suspects.push(node);
        }
    }
    let now = scope.view.now();
    let difference = if has_too_many { placed - desired } else { desired - expected.end() };
    let is_too_recent = changing_nodes(&suspects, &own, now) >= difference;
    let mut dead = suspects;
    dead.retain(|node| !node.is_ready() && !node.may_be_booting(now));

    let mut cause = format!("it wants {} and has {owned}", count(desired, "pod"));
    let mut fix = Hint::describe(&set.meta.reference());
    if let Some(first) = dead.first() {
        cause += &format!("; {} {} not Ready", some_of(names(&dead)), agree(dead.len(), "is", "are"));
        fix = Hint::describe(&first.meta.reference())
            .to("bring the node back or delete it (the skip label does not help)");
    }
    let mut finding = every_pass_aborts(driver, set.meta.reference(), &cause, waiting)
        .too_recent_if(is_too_recent)
        .on(names(&dead))
        .fix(fix);
    if let Some(node) = waiting.first() {
        let by_hand = Hint::on_node(Verb::Step, node.name())
            .with("--driver", driver.flag())
            .with("--until", State::Done.name());
        finding = finding.fix(by_hand.to("meanwhile, to upgrade a node by hand"));
    }
    Some(finding)
}

fn nodes_of<'a>(pods: &[&'a Pod]) -> BTreeSet<&'a str> {
    pods.iter().map(|pod| pod.node.as_str()).filter(|node| !node.is_empty()).collect()
}

/// How many nodes are booting, or have just got or lost their pod, so that a DaemonSet's count may lag.
fn changing_nodes(suspects: &[&Node], pods: &[&Pod], now: Timestamp) -> usize {
    let mut changing = BTreeSet::new();
    for node in suspects {
        if node.is_settling(now) {
            changing.insert(node.name());
        }
    }
    for pod in pods {
        let changed = pod.meta.deletion_timestamp.or(pod.start_time);
        if changed.is_some_and(|time| now.duration_since(time) < TIME_TO_COUNT) {
            changing.insert(&pod.node);
        }
    }
    changing.len()
}

fn no_slot(driver: Driver, policy: &Policy, scope: &Scope) -> Option<Finding> {
    let slots = Slots::of(driver, policy, scope.view).ok().filter(|slots| slots.free == 0)?;
    let waiting: Vec<&Node> = scope
        .view
        .nodes(slots.queued())
        .into_iter()
        .filter(|node| !node.bit.on && !driver.is_skipped(node))
        .collect();
    let holders: Vec<&Node> = slots.holders().into_iter().flat_map(|names| scope.view.nodes(names)).collect();
    let is_upgrading = |node: &Node| {
        Driver::ALL.iter().any(|any| match any.state(node) {
            // It needs no slot, and lifts the cordon at the end unless that is someone else's.
            State::UpgradeRequired => {
                !any.is_skipped(node)
                    && Assessment::of(Subject::Node(node), scope.view)
                        .holders()
                        .any(|claim| claim.id == any.claim_id())
            }
            state => !state.is_at_rest() && state != State::Unknown,
        })
    };
    if waiting.is_empty() || holders.iter().any(|node| is_upgrading(node) && !scope.is_stuck(node.name())) {
        return None;
    }
    let evidence = format!(
        "{}; {} {}",
        slots.shortage(),
        some_of(names(&waiting)),
        agree(waiting.len(), "waits", "wait")
    );
    let lasting = holders.iter().filter(|node| !may_be_back_soon(node, scope)).count();
    let fix = holders
        .first()
        .map_or_else(|| Hint::describe(&policy.object), |node| Hint::why(&node.meta.reference()));
    Some(
        Finding::new(&NO_UPGRADE_SLOT, policy.object.clone(), evidence)
            .too_recent_if(!slots.stay_full_with(lasting))
            .due_to(references(&holders))
            .blocking(names(&waiting))
            .fix(fix),
    )
}

/// Whether a node that is out of service has been so for no longer than a drain and a reboot take.
pub(super) fn may_be_back_soon(node: &Node, scope: &Scope) -> bool {
    let now = scope.view.now();
    if scope.is_stuck(node.name()) || (!node.is_ready() && !node.may_be_booting(now)) {
        return false;
    }
    if !node.bit.on {
        return !node.is_ready();
    }
    // The taint that dates a cordon follows it by a moment.
    let cordoned = node.cordoned_at().or(node.bit.writer.as_ref().and_then(|writer| writer.time));
    cordoned.is_some_and(|time| now.duration_since(time) < Node::LONGEST_REBOOT)
}
