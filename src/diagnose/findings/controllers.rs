//! Controllers that have work and are not running, and locks that nobody will release.

use std::collections::{BTreeMap, BTreeSet};

use super::{Code, Finding, Scope};
use crate::claim::ClaimId;
use crate::plan::Hint;
use crate::programs::kured;
use crate::rules::controller::{Controller, Liveness};
use crate::rules::pool::{DESIRED_CONFIG, is_mid_update, pool_of};
use crate::rules::upgrade::{Driver, Guard, Pass};
use crate::snapshot::{Lookup, Node, ObjectRef, View};
use crate::words::{age, agree, some_of};

/// The nodes that wait for each controller.
fn work<'a>(scope: &Scope<'a, '_>) -> BTreeMap<Controller, BTreeSet<&'a str>> {
    let mut work: BTreeMap<Controller, BTreeSet<&str>> = BTreeMap::new();
    let is_behind = |node: &Node, config| {
        pool_of(node, scope.view).found().is_some_and(|pool| !pool.bit.on && pool.target_config != config)
    };
    for (node, assessment) in scope.each_node() {
        let upgrading =
            Driver::ALL.into_iter().filter(|driver| !driver.state(node).is_at_rest()).map(Driver::controller);
        let claiming =
            assessment.claims.iter().filter(|claim| claim.is_active()).filter_map(|claim| match claim.id {
                ClaimId::Skyhook(_) => Some(Controller::Skyhook),
                ClaimId::Sriov => Some(Controller::Sriov),
                _ => None,
            });
        let updating = is_mid_update(node)
            || node.meta.annotation(DESIRED_CONFIG).is_some_and(|config| is_behind(node, config));
        for controller in upgrading.chain(claiming).chain(updating.then_some(Controller::MachineConfig)) {
            work.entry(controller).or_default().insert(node.name());
        }
    }
    for found in &scope.maintenances {
        work.entry(Controller::MaintenanceOperator).or_default().insert(&found.node);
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
fn outage(controller: Controller, view: &View) -> Option<(ObjectRef, String, Hint)> {
    let (deployment, liveness) = (view.optional(|| controller.deployment(view)), controller.liveness(view));
    let silence = match (&liveness, &deployment) {
        // From v1.6 it takes no Lease, so one that it once had says nothing.
        (_, Lookup::Found(running)) if controller == Controller::Sriov && running.ready_replicas > 0 => {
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
            let fix = Hint::kubectl(["get", "deployments,pods"]).within(&lease.meta.namespace);
            Some((lease.meta.reference(), silence + absence, fix))
        }
        _ => None,
    }
}

pub(super) fn down(scope: &Scope) -> Vec<Finding> {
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
    let finding = |(controller, nodes): (Controller, BTreeSet<&str>)| {
        let (object, silence, fix) = outage(controller, view)?;
        let wait = agree(nodes.len(), "waits", "wait");
        let evidence = format!("{} {silence}; {} {wait} for it", controller.name(), some_of(&nodes));
        Some(Finding::new(Code::ControllerDown, object, evidence).blocking(nodes).fix(fix))
    };
    work.into_iter().filter_map(finding).collect()
}

/// `manual` is kured's documented way to stop all reboots.
pub(super) fn abandoned_locks(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let is_abandoned = |entry: &kured::Entry| {
        entry.node != "manual"
            && !entry.is_expired(view.now())
            && matches!(view.node(&entry.node), Lookup::Absent)
    };
    let finding = |entry: kured::Entry| {
        let set = &entry.daemonset.meta;
        let change = entry
            .lock_without()
            .map_or_else(|| format!("{}-", entry.key), |rest| format!("{}={rest}", entry.key));
        let guard = format!("--resource-version={}", set.resource_version);
        let fix = Hint::kubectl(["annotate", "daemonset", &set.name, "--overwrite", &guard, &change])
            .within(&set.namespace);
        let lasts = if entry.expires.is_some() { "until it expires" } else { "for ever" };
        let evidence =
            format!("kured's lock names {}, which is gone; that blocks a reboot slot {lasts}", entry.node);
        Finding::new(Code::LockAbandoned, set.reference(), evidence).fix(fix)
    };
    kured::locks(view).entries.into_iter().filter(is_abandoned).map(finding).collect()
}
