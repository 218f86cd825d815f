//! Controllers that have work and are not running.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::Ends;
use crate::plan::{Hint, Verb};
use crate::rules::controller::{Controller, Liveness};
use crate::rules::maintenance;
use crate::rules::pool::{self, DESIRED_CONFIG, is_mid_update, pool_of};
use crate::rules::upgrade::{Driver, Guard, Pass, State};
use crate::snapshot::{Lookup, Node, ObjectRef, View};
use crate::words::{age, agree, some_of};

pub(super) static CONTROLLER_DOWN: Check = Check {
    code: "controller-down",
    summary: "a controller is not running",
    severity: Severity::Critical,
    stops_work: false,
    when: "A controller has work to do and is not running: its Lease has expired or, if it has no Lease, no replica is ready",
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
fn is_due(driver: Driver, node: &Node, view: &View) -> bool {
    let is_outdated =
        |pass: Pass| pass.policy.auto_upgrade && pass.check(Guard::Outdated).is_ok_and(|check| check.met);
    driver.state(node).is_at_rest() && Pass::of(driver, node, view).is_ok_and(is_outdated)
}

/// The object to look at, and what shows that the controller is not running.
fn outage(controller: &Controller, view: &View) -> Option<(ObjectRef, String, Hint)> {
    let (deployment, liveness) = (view.optional(|| controller.deployment(view)), controller.liveness(view));
    let silence = match (&liveness, &deployment) {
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
    match (deployment, liveness) {
        (Lookup::Found(deployment), _) => {
            Some((deployment.meta.reference(), silence, Hint::describe(&deployment.meta.reference())))
        }
        // What an uninstalled driver operator left behind is orphaned, and reported as that.
        (Lookup::Absent, _) if Driver::ALL.iter().any(|driver| driver.controller() == controller) => None,
        (lookup, Liveness::Down(lease)) => {
            let absence = if lookup == Lookup::Absent { ", and seems to be uninstalled" } else { "" };
            let fix = Hint::look(["get", "deployments,pods"]).within(&lease.meta.namespace);
            Some((lease.meta.reference(), silence + absence, fix))
        }
        _ => None,
    }
}

fn down(scope: &Scope) -> Vec<Finding> {
    let (view, mut work) = (scope.view, work(scope));
    for driver in Driver::ALL {
        let is_installed = || view.optional(|| driver.controller().deployment(view)).found().is_some();
        if is_installed() && outage(driver.controller(), view).is_some() {
            let due = scope.each_node().filter(|(node, _)| view.optional(|| is_due(driver, node, view)));
            for (node, _) in due {
                work.entry(driver.controller()).or_default().insert(node.name());
            }
        }
    }
    let finding = |(controller, nodes): (&'static Controller, BTreeSet<&str>)| {
        let (object, silence, fix) = outage(controller, view)?;
        let wait = agree(nodes.len(), "waits", "wait");
        let evidence = format!("{} {silence}; {} {wait} for it", controller.name, some_of(&nodes));
        Some(
            Finding::new(&CONTROLLER_DOWN, object, evidence)
                .summed_up_as(format!("{} is not running", controller.name))
                .stopping(Stopped::Controller(controller))
                .blocking(nodes)
                .fix(fix),
        )
    };
    work.into_iter().filter_map(finding).collect()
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
    if (state.is_at_rest() && !is_due(driver, node, view)) || outage(driver.controller(), view).is_none() {
        return false;
    }
    let Ok(pass) = Pass::of(driver, node, view) else { return false };
    let meets = |guard| pass.check(guard).is_ok_and(|check| check.met);
    let has_begun = !state.is_at_rest() && state != State::UpgradeRequired;
    let may_begin = || meets(Guard::NotSkipped) && (pass.requestor.is_some() || meets(Guard::SlotFree));
    pass.policy.auto_upgrade && (has_begun || may_begin()) && matches!(pass.dead_end(), Ok(None))
}
