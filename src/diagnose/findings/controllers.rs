//! Controllers that have work and are not running.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::Ends;
use crate::diagnose::{Fact, Topic};
use crate::plan::{Hint, Verb};
use crate::rules::controller::{Controller, Liveness};
use crate::rules::maintenance;
use crate::rules::pool::{self, DESIRED_CONFIG, is_mid_update, pool_of};
use crate::rules::upgrade::{Driver, Guard, Pass, State};
use crate::snapshot::{Deployment, Kind, Lookup, Node, ObjectRef, Pod, View};
use crate::words::{age, agree, some_of};

/// A drain evicts controllers too. The new pod must start, and then wait for the old one's Lease to run out.
const TIME_TO_TAKE_OVER: SignedDuration = SignedDuration::from_mins(5);

pub(super) static CONTROLLER_DOWN: Check = Check {
    code: "controller-down",
    summary: "a controller is not running",
    severity: Severity::Critical,
    stops_work: false,
    when: "A controller has work to do and is not running: its pods keep failing, its Lease has expired or, if it has no Lease, no replica is ready. One that is only moving to another node is not reported",
    find: down,
};

/// The nodes that wait for each controller: those that it claims, and those in its queue.
fn work<'a>(scope: &Scope<'a, '_>) -> BTreeMap<&'static Controller, BTreeSet<&'a str>> {
    let mut work: BTreeMap<&Controller, BTreeSet<&str>> = BTreeMap::new();
    let is_behind = |node: &Node, config| {
        pool_of(node, scope.view).found().is_some_and(|pool| !pool.bit.on && pool.target_config != config)
    };
    for (node, assessment) in scope.each_node() {
        let claiming =
            assessment.claims.iter().filter(|claim| claim.is_active() && claim.ends != Ends::ByAPerson);
        let upgrading = Driver::ALL.into_iter().filter(|driver| !driver.state(node).is_at_rest());
        let updating = is_mid_update(node)
            || node.meta.annotation(DESIRED_CONFIG).is_some_and(|config| is_behind(node, config));
        let controllers = claiming
            .filter_map(|claim| claim.controller)
            .chain(upgrading.map(Driver::controller))
            .chain(updating.then_some(&pool::CONTROLLER));
        for controller in controllers {
            work.entry(controller).or_default().insert(node.name());
        }
    }
    for found in &scope.maintenances {
        work.entry(&maintenance::OPERATOR).or_default().insert(&found.node);
    }
    work
}

/// Whether the driver's next pass would queue the node.
pub(super) fn is_due(driver: Driver, node: &Node, view: &View) -> bool {
    let is_outdated =
        |pass: Pass| pass.policy.auto_upgrade && pass.check(Guard::Outdated).is_ok_and(|check| check.met);
    driver.state(node).is_at_rest() && Pass::of(driver, node, view).is_ok_and(is_outdated)
}

/// What shows that a controller is not running.
struct Outage {
    /// The object to look at.
    object: ObjectRef,
    sign: String,
    fix: Hint,
    /// It may only be moving to another node.
    is_too_recent: bool,
}

fn outage(controller: &Controller, view: &View) -> Option<Outage> {
    let deployment = view.optional(|| controller.deployment(view));
    let liveness = controller.liveness(view);
    let sign = match (&liveness, &deployment) {
        (_, Lookup::Found(running)) if !controller.always_takes_its_lease && running.ready_replicas > 0 => {
            return None;
        }
        (Liveness::Down(lease), _) => lease.renewed.map_or("never renewed its Lease".to_owned(), |time| {
            format!("last renewed its Lease {} ago", age(view.now(), time))
        }),
        (Liveness::Unknown, Lookup::Found(stopped)) if stopped.ready_replicas == 0 => {
            "has no ready replica".to_owned()
        }
        _ => return None,
    };
    let renewed = match liveness {
        Liveness::Down(lease) => lease.renewed,
        Liveness::Alive | Liveness::Unknown => None,
    };
    let has_just_stopped = renewed.is_some_and(|time| view.now().duration_since(time) < TIME_TO_TAKE_OVER);
    match (deployment, liveness) {
        (Lookup::Found(deployment), _) => {
            let is_returning =
                || pods_of(controller, deployment, view).iter().any(|pod| is_taking_over(pod, view));
            Some(Outage {
                object: deployment.meta.reference(),
                sign,
                fix: Hint::describe(&deployment.meta.reference()),
                is_too_recent: deployment.replicas > 0 && (has_just_stopped || is_returning()),
            })
        }
        // What an uninstalled driver operator left behind is orphaned, and reported as that.
        (Lookup::Absent, _) if Driver::ALL.iter().any(|driver| driver.controller() == controller) => None,
        (lookup, Liveness::Down(lease)) => {
            let absence = if lookup == Lookup::Absent { ", and seems to be uninstalled" } else { "" };
            Some(Outage {
                object: lease.meta.reference(),
                sign: sign + absence,
                fix: Hint::look(["get", "deployments,pods"]).within(&lease.meta.namespace),
                is_too_recent: has_just_stopped,
            })
        }
        _ => None,
    }
}

fn is_taking_over(pod: &Pod, view: &View) -> bool {
    let now = view.now();
    let has_just_changed =
        pod.ready_changed_at.is_some_and(|time| now.duration_since(time) < TIME_TO_TAKE_OVER);
    pod.is_starting(now) || (pod.ready_condition && has_just_changed)
}

/// A controller that keeps crashing renews its Lease and turns ready each time that it starts.
fn failing_pods(controller: &Controller, view: &View) -> Option<Outage> {
    let deployment = view.optional(|| controller.deployment(view)).found()?;
    let pods = pods_of(controller, deployment, view);
    if pods.iter().any(|pod| pod.lasting_failure(view.now()).is_none()) {
        return None;
    }
    let pod = pods.first()?;
    let failure = pod.lasting_failure(view.now())?;
    Some(Outage {
        object: deployment.meta.reference(),
        sign: failure.to_string(),
        fix: Hint::look_into(pod, failure.container).to("to see why it fails"),
        is_too_recent: false,
    })
}

/// Without those that are on their way out.
fn pods_of<'a>(controller: &Controller, deployment: &Deployment, view: &View<'a>) -> Vec<&'a Pod> {
    let mut pods = controller.pods(deployment, view);
    pods.retain(|pod| !pod.is_finished() && pod.meta.deletion_timestamp.is_none());
    pods
}

/// What the controller's own pod says of why it does not run.
fn word_of_its_pod<'s>(controller: &Controller, scope: &'s Scope) -> Option<&'s Fact> {
    for (_, assessment) in scope.each_node() {
        let Some(claim) = assessment.holders().find(|claim| claim.controller == Some(controller)) else {
            continue;
        };
        return scope.related(assessment).facts.iter().find(|fact| {
            fact.topic == Topic::NoController
                && fact.object.kind == Kind::Pod
                && fact.holders.contains(&claim.id)
        });
    }
    None
}

fn down(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    if scope.nodes.is_empty() && scope.maintenances.is_empty() {
        return Vec::new();
    }
    let mut work = work(scope);
    for driver in Driver::ALL {
        let is_installed = || view.optional(|| driver.controller().deployment(view)).found().is_some();
        if is_installed() && outage(driver.controller(), view).is_some() {
            let due = scope.each_node().filter(|(node, _)| view.optional(|| is_due(driver, node, view)));
            for (node, _) in due {
                work.entry(driver.controller()).or_default().insert(node.name());
            }
        }
    }
    let mut findings = Vec::new();
    for (controller, nodes) in work {
        let Some(outage) = failing_pods(controller, view).or_else(|| outage(controller, view)) else {
            continue;
        };
        let wait = agree(nodes.len(), "waits", "wait");
        let evidence = format!("{} {}; {} {wait} for it", controller.name, outage.sign, some_of(&nodes));
        let finding = Finding::new(&CONTROLLER_DOWN, outage.object, evidence)
            .summed_up_as(format!("{} is not running", controller.name))
            .stopping(Stopped::Controller(controller));
        let finding = finding.too_recent_if(outage.is_too_recent).blocking(nodes).fix(outage.fix);
        findings.push(finding.quoting(word_of_its_pod(controller, scope)));
    }
    findings
}

/// The commands that take the node's upgrades on while their operator is not running.
pub(in crate::diagnose) fn steps_by_hand<'a>(node: &'a Node, view: &View<'a>) -> Vec<Hint> {
    let mut hints = Vec::new();
    for driver in Driver::ALL {
        if view.optional(|| waits_only_for_its_operator(driver, node, view)) {
            let step = Hint::on_node(Verb::Step, node.name())
                .with("--driver", driver.flag())
                .with("--until", State::Done.name());
            hints.push(step.to(format!("to go on without {}", driver.controller().name)));
        }
    }
    hints
}

fn waits_only_for_its_operator<'a>(driver: Driver, node: &'a Node, view: &View<'a>) -> bool {
    let state = driver.state(node);
    if state.is_at_rest() && !is_due(driver, node, view) {
        return false;
    }
    if outage(driver.controller(), view).is_none_or(|outage| outage.is_too_recent) {
        return false;
    }
    let Ok(pass) = Pass::of(driver, node, view) else { return false };
    let meets = |guard| pass.check(guard).is_ok_and(|check| check.met);
    let has_begun = !state.is_at_rest() && state != State::UpgradeRequired;
    let may_begin = || meets(Guard::NotSkipped) && (pass.requestor.is_some() || meets(Guard::SlotFree));
    pass.policy.auto_upgrade && (has_begun || may_begin()) && matches!(pass.dead_end(), Ok(None))
}
