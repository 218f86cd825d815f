//! The list of all checks, and how they are run.

use std::collections::{BTreeSet, HashMap};

use super::{
    Check, Finding, Scope, blocked, claims, controllers, drains, health, kured, maintenance,
    maintenance_queue, pools, rollouts, runs, stalls, surges, unreadable, upgrades,
};
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::snapshot::{Kind, ObjectRef};

/// A cause comes before anything that it can explain. A danger that lies ahead, or a mere note, explains
/// nothing that is stuck now, so those come last.
pub(crate) static CHECKS: &[&Check] = &[
    &controllers::CONTROLLER_DOWN,
    &rollouts::UPGRADES_HALTED,
    &claims::CORDON_LOST,
    &claims::PAUSE_LOST,
    &runs::RUN_FAILED,
    &runs::RUN_ABANDONED,
    &health::NODE_UNWELL,
    &surges::SURGE_STUCK,
    &drains::DRAIN_BLOCKED,
    &pools::NODE_DEGRADED,
    &upgrades::OPERANDS_PAUSED,
    &upgrades::UPGRADE_FAILED,
    &upgrades::UPGRADE_STALLED,
    &maintenance::NODE_MISSING,
    &claims::ORPHANED_CLAIM,
    &maintenance::STALE_REQUESTOR,
    &claims::HOLD_EXPIRED,
    &maintenance::PAUSE_BLOCKS_MAINTENANCE,
    &stalls::CLAIM_STALLED,
    &health::NODE_UNUSABLE,
    &pools::POOL_DEGRADED,
    &blocked::ROLLOUT_BLOCKED,
    &rollouts::NO_UPGRADE_SLOT,
    &maintenance_queue::MAINTENANCE_PENDING,
    &kured::LOCK_ABANDONED,
    &claims::CORDON_AT_RISK,
    &drains::DRAIN_WOULD_BLOCK,
    &claims::LONG_CORDON,
    &claims::STALE_MARKER,
    &unreadable::UNREADABLE,
];

#[derive(Default)]
pub(super) struct Found {
    /// Each comes before those that it can explain.
    pub findings: Vec<Finding>,
    /// What would be a finding if it lasted.
    pub too_recent: Vec<Finding>,
}

pub(super) fn run(scope: &mut Scope) -> Found {
    let mut found = Found::default();
    for check in CHECKS {
        for finding in (check.find)(scope) {
            if finding.is_too_recent {
                found.too_recent.push(finding);
            } else {
                scope.note(&finding);
                found.findings.push(finding);
            }
        }
    }
    put_holders_errors_first(&mut found.findings);
    put_repairs_first(&mut found.findings, scope);
    found
}

/// A holder's own error is found late, so that a more exact finding can take its place. But it explains
/// the sick node and the pods that stay, so it goes before them.
fn put_holders_errors_first(findings: &mut [Finding]) {
    let errors = findings.iter().filter(|finding| finding.is_the_holders_error);
    let nodes: BTreeSet<ObjectRef> = errors.flat_map(|finding| finding.about.clone()).collect();
    let place_of = |check: &Check| CHECKS.iter().position(|listed| listed.code == check.code);
    findings.sort_by_cached_key(|finding| {
        let check = if finding.is_the_holders_error { &health::NODE_UNWELL } else { finding.check };
        (place_of(check), !finding.is_the_holders_error)
    });
    for finding in findings.iter_mut().filter(|finding| finding.is(&drains::DRAIN_BLOCKED)) {
        finding.due_to.extend(finding.about.iter().filter(|node| nodes.contains(node)).cloned());
    }
}

/// No finding leads with freeing a node that is unwell.
fn put_repairs_first(findings: &mut [Finding], scope: &Scope) {
    let by_name: HashMap<&str, &Assessment> =
        scope.each_node().map(|(node, one)| (node.name(), one)).collect();
    for finding in findings {
        let nodes: Vec<_> = finding.fixes.iter().flat_map(Hint::subjects).cloned().collect();
        for node in nodes.iter().filter(|subject| subject.kind == Kind::Node) {
            let Some(assessment) = by_name.get(node.name.as_str()) else { continue };
            let fixes = assessment.after_the_repair(finding.fixes.clone(), scope.view);
            if fixes != finding.fixes {
                finding.replace_fixes(fixes);
            }
        }
    }
}
