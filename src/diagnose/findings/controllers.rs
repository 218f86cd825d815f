//! Controllers that have work and are not running, and locks that nobody will release.

use std::collections::{BTreeMap, BTreeSet};

use super::{Code, Finding, Patient};
use crate::actors::{ClaimId, kured};
use crate::plan::Hint;
use crate::rules::controller::{Controller, Pulse};
use crate::rules::pool::{DESIRED_CONFIG, is_mid_update, pool_of};
use crate::rules::upgrade::Driver;
use crate::snapshot::{Lookup, Node};
use crate::words::{age, agree, some_of};

/// The nodes that wait for each controller.
fn work<'a>(patient: &Patient<'a, '_>) -> BTreeMap<Controller, BTreeSet<&'a str>> {
    let mut work: BTreeMap<Controller, BTreeSet<&str>> = BTreeMap::new();
    let is_behind = |node: &Node, config| {
        pool_of(node, patient.view).found().is_some_and(|pool| !pool.bit.on && pool.target_config != config)
    };
    for (node, assessment) in patient.each_node() {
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
    for found in &patient.maintenances {
        work.entry(Controller::MaintenanceOperator).or_default().insert(&found.node);
    }
    work
}

pub(super) fn down(patient: &Patient) -> Vec<Finding> {
    let view = patient.view;
    let finding = |(controller, nodes): (Controller, BTreeSet<&str>)| {
        let Pulse::Down(lease) = controller.pulse(view) else { return None };
        let deployment = view.aside(|| controller.deployment(view));
        let (object, fix) = match (controller, deployment) {
            // From v1.6 it takes no Lease, so one that it once had says nothing.
            (Controller::Sriov, Lookup::Found(running)) if running.ready_replicas > 0 => return None,
            (_, Lookup::Found(deployment)) => {
                (deployment.meta.reference(), Hint::describe(&deployment.meta.reference()))
            }
            // What an uninstalled driver operator left behind is orphaned, and reported as that.
            (Controller::GpuOperator | Controller::NetworkOperator, Lookup::Absent) => return None,
            _ => (lease.meta.reference(), Hint::kubectl(["get", "pods"]).within(&lease.meta.namespace)),
        };
        let last = lease.renewed.map_or("never renewed its Lease".to_owned(), |time| {
            format!("last renewed its Lease {} ago", age(view.now(), time))
        });
        let evidence = format!(
            "{} {last}; {} {} for it",
            controller.name(),
            some_of(&nodes),
            agree(nodes.len(), "waits", "wait")
        );
        Some(Finding::new(Code::ControllerDown, object, evidence).blocking(nodes).fix(fix))
    };
    work(patient).into_iter().filter_map(finding).collect()
}

/// `manual` is kured's documented way to stop all reboots.
pub(super) fn abandoned_locks(patient: &Patient) -> Vec<Finding> {
    let view = patient.view;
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
        let guard = format!("--resource-version={}", set.version);
        let fix = Hint::kubectl(["annotate", "daemonset", &set.name, "--overwrite", &guard, &change])
            .within(&set.namespace);
        let lasts = if entry.expires.is_some() { "until it expires" } else { "for ever" };
        let evidence =
            format!("kured's lock names {}, which is gone; that blocks a reboot slot {lasts}", entry.node);
        Finding::new(Code::LockAbandoned, set.reference(), evidence).fix(fix)
    };
    kured::locks(view).entries.into_iter().filter(is_abandoned).map(finding).collect()
}
