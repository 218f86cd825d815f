//! What stops a driver's upgrade across the fleet: a pass that aborts, or slots that never come free.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{names, references};
use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::plan::{Hint, Verb};
use crate::rules::upgrade::{
    Driver, Pass, Policy, REVISION_LABEL, Requestor, Slots, State, Unfit, all_driver_pods, current_hash,
};
use crate::snapshot::{DaemonSet, Kind, Node, ObjectRef, Pod, View};
use crate::words::{agree, count, some_of};

pub(super) static UPGRADES_HALTED: Check = Check {
    code: "upgrades-halted",
    summary: "every pass of the upgrade aborts",
    severity: Severity::Critical,
    stops_work: false,
    when: "Every pass of an upgrade aborts: a driver DaemonSet has more or fewer pods than it wants, or no revision; a pod's node is gone; the policy lacks `podDeletion`",
    find: |scope| {
        each_driver(scope, |driver, pods| {
            let waiting = under_way(driver, scope);
            halted(driver, pods, &waiting, scope).or_else(|| erring(driver, pods, &waiting, scope.view))
        })
    },
};

pub(super) static NO_UPGRADE_SLOT: Check = Check {
    code: "no-upgrade-slot",
    summary: "no upgrade slot comes free",
    severity: Severity::Critical,
    stops_work: false,
    when: "Nodes are queued, and no upgrade under way will free a slot",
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
    let has_pod: BTreeSet<&str> = pods.iter().map(|pod| pod.node.as_str()).collect();
    let nodes = || scope.each_node().map(|(node, _)| node);
    let finding = |object, cause: String| every_pass_aborts(driver, object, &cause, waiting);
    if let Some(pod) = pods.iter().find(|pod| !pod.node.is_empty() && view.node(&pod.node).found().is_none())
    {
        let delete = Hint::kubectl(["delete", "pod", &pod.meta.name, "--force"]).within(&pod.meta.namespace);
        return Some(finding(pod.meta.reference(), format!("its node {} is gone", pod.node)).fix(delete));
    }
    // In an orderly upgrade a pod is missing for the moment between its deletion and its replacement.
    let between_pods = waiting
        .iter()
        .filter(|node| driver.state(node) == State::PodRestart && !has_pod.contains(node.name()))
        .count();
    view.all::<DaemonSet>(Kind::DaemonSet).items.into_iter().find_map(|set| {
        // One list may have a node's old pod, and a later one its new pod.
        let own: Vec<_> = pods.iter().filter(|pod| set.owns(pod)).map(|pod| pod.node.as_str()).collect();
        let placed = own.iter().filter(|node| !node.is_empty()).collect::<BTreeSet<_>>().len();
        let (owned, desired) =
            (placed + own.iter().filter(|node| node.is_empty()).count(), set.desired as usize);
        if (owned == 0 && !driver.labels_its_own(&set.meta))
            || (placed..=owned + between_pods).contains(&desired)
        {
            return None;
        }
        let is_involved = |node: &&Node| {
            has_pod.contains(node.name()) == (owned > desired)
                && (has_pod.contains(node.name()) || driver.state(node) != State::Unlabelled)
        };
        let dead: Vec<&Node> = nodes().filter(|node| !node.is_ready()).filter(is_involved).collect();
        let mut cause = format!("it wants {} and has {owned}", count(desired, "pod"));
        let fix = match dead.first() {
            Some(first) => {
                cause += &format!("; {} {} not Ready", some_of(names(&dead)), agree(dead.len(), "is", "are"));
                Hint::describe(&first.meta.reference())
                    .to("bring the node back or delete it (the skip label does not help)")
            }
            None => Hint::describe(&set.meta.reference()),
        };
        let by_hand = waiting.first().map(|node| {
            Hint::on_node(Verb::Step, node.name())
                .with("--driver", driver.flag())
                .with("--until", State::Done.name())
        });
        let mut finding = finding(set.meta.reference(), cause).on(names(&dead)).fix(fix);
        finding.fixes.extend(by_hand.map(|hint| hint.to("meanwhile, to upgrade a node by hand")));
        Some(finding)
    })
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
    let fix = holders
        .first()
        .map_or_else(|| Hint::describe(&policy.object), |node| Hint::why(&node.meta.reference()));
    Some(
        Finding::new(&NO_UPGRADE_SLOT, policy.object.clone(), evidence)
            .due_to(references(&holders))
            .blocking(names(&waiting))
            .fix(fix),
    )
}
