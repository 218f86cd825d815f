//! NodeMaintenances that are pinned, stranded, or queued behind something that will not end.

use std::collections::BTreeSet;

use super::{Code, Finding, Scope};
use crate::claim::Subject;
use crate::plan::Hint;
use crate::programs::requestor::{RequestorStatus, Role, Work, requestor_statuses};
use crate::rules::controller::Controller;
use crate::rules::maintenance::{NEVER_COLLECT, POOL_LABEL, POOL_MARKER, config};
use crate::rules::pool::pool_of;
use crate::snapshot::{
    Amount, Kind, Lookup, Maintenance, MaintenancePhase, Medik8sMaintenance, Meta, ObjectRef, Selector, View,
};
use crate::words::{agree, some_of};

pub(super) fn findings(scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for found in &scope.maintenances {
        if matches!(scope.view.node(&found.node), Lookup::Absent) {
            findings.push(node_missing(&found.meta, &found.node));
            continue;
        }
        findings.extend(stale_requestors(found, scope.view));
        findings.extend(behind_a_pause(found, scope));
    }
    findings
}

fn node_missing(object: &Meta, node: &str) -> Finding {
    let delete = Hint::kubectl(["delete", &object.kind.qualified(), &object.name]).within(&object.namespace);
    let evidence = format!("it is for {node}, and there is no such node");
    Finding::new(Code::NodeMissing, object.reference(), evidence).on([node]).fix(delete)
}

pub(super) fn medik8s_without_a_node(view: &View) -> Vec<Finding> {
    let all = view.all::<Medik8sMaintenance>(Kind::Medik8sMaintenance).items.into_iter();
    let stranded = all.filter(|found| matches!(view.node(&found.node), Lookup::Absent));
    stranded.map(|found| node_missing(&found.meta, &found.node)).collect()
}

fn stale_requestors(found: &Maintenance, view: &View) -> Vec<Finding> {
    let requestor_statuses = requestor_statuses(found, view);
    let is_orphaned = found.has_begun() && requestor_statuses.iter().all(RequestorStatus::is_over);
    let listed =
        requestor_statuses.into_iter().filter(|one| one.role == Role::Additional || !found.is_terminating());
    let finding = |one: RequestorStatus| {
        let Work::Over(why) = &one.work else { return None };
        let finding = Finding::new(
            Code::StaleRequestor,
            found.meta.reference(),
            format!("{} is listed, but {why}", one.id),
        );
        let fix = match is_orphaned {
            true => Hint::reset(&ObjectRef::node(&found.node)),
            false => Hint::nodemaint(["requestors", "remove", &found.node, "--requestor", one.id]),
        };
        Some(finding.on([found.node.as_str()]).following().fix(fix))
    };
    listed.filter_map(finding).collect()
}

fn behind_a_pause(found: &Maintenance, scope: &Scope) -> Option<Finding> {
    if found.phase != MaintenancePhase::Scheduled {
        return None;
    }
    let by_membership = || Some(pool_of(scope.view.node(&found.node).found()?, scope.view).found()?.name());
    let name = found.meta.label(POOL_LABEL).or_else(by_membership)?;
    let assessment = scope.pools.iter().find(|pool| pool.subject.meta().name == name)?;
    let Subject::Pool(pool) = assessment.subject else { return None };
    if !pool.bit.on || pool.meta.annotation(POOL_MARKER) == Some("true") {
        return None;
    }
    let by = crate::words::join(assessment.claims.iter().map(|claim| &claim.id));
    let evidence = format!("its pause ({by}) keeps {} in Scheduled, holding a slot", found.meta.reference());
    let finding = Finding::new(Code::PauseBlocksMaintenance, pool.meta.reference(), evidence).following();
    Some(
        finding
            .on([found.node.as_str()])
            .blocking([found.node.as_str()])
            .fix(Hint::why(&pool.meta.reference())),
    )
}

/// The operator waits for matching pods to be gone, and one that has finished stays.
fn waits_for_a_finished_pod(found: &Maintenance, view: &View) -> bool {
    let endless = found.wait.as_ref().filter(|wait| wait.timeout_seconds == 0);
    let selector = endless.and_then(|wait| wait.pod_selector.parse::<Selector>().ok());
    selector.filter(|_| found.phase == MaintenancePhase::WaitForPodCompletion).is_some_and(|selector| {
        view.pods_on(&found.node)
            .items
            .iter()
            .any(|pod| pod.is_finished() && selector.matches(&pod.meta.labels))
    })
}

/// Pending objects for which no maintenance under way will make room by itself.
pub(super) fn queue(scope: &Scope, stuck: &BTreeSet<String>) -> Option<Finding> {
    let view = scope.view;
    let (pending, under_way): (Vec<&Maintenance>, Vec<&Maintenance>) =
        scope.maintenances.iter().partition(|found| found.phase <= MaintenancePhase::Pending);
    let unbegun = || scope.maintenances.iter().filter(|found| !found.has_begun());
    let first = unbegun().next()?;
    if Controller::MaintenanceOperator.is_gone(view) == Ok(true) {
        let nodes = unbegun().map(|found| found.node.as_str());
        let evidence = format!("no maintenance operator is installed to take up {}", some_of(nodes.clone()));
        let fix = Hint::nodemaint(["requestors", "list"]).to("install it, or ask the requestors to withdraw");
        return Some(
            Finding::new(Code::MaintenancePending, first.meta.reference(), evidence).blocking(nodes).fix(fix),
        );
    }
    let (first, total) = (*pending.first()?, scope.nodes.len());
    let limits = config(view);
    let slots = limits.and_then(|config| config.max_parallel).unwrap_or(Amount::Count(1)).rounded_up(total);
    let busy: BTreeSet<&str> = under_way.iter().map(|found| found.node.as_str()).collect();
    let is_down =
        |node: &&crate::snapshot::Node| node.bit.on || !node.is_ready() || busy.contains(node.name());
    let down: BTreeSet<&str> =
        scope.each_node().map(|(node, _)| node).filter(is_down).map(|node| node.name()).collect();
    let room = limits.and_then(|config| config.max_unavailable).map(|amount| amount.rounded_down(total));

    let will_end = |found: &&Maintenance| {
        let is_pinned = found.is_terminating()
            && requestor_statuses(found, view).iter().any(|one| one.work == Work::Presumed);
        let is_kept = found.is_ready_or_failed() && found.meta.annotation(NEVER_COLLECT) == Some("true");
        !stuck.contains(&found.node) && !is_pinned && !is_kept && !waits_for_a_finished_pod(found, view)
    };
    let waits = |found: &&&Maintenance| match under_way.iter().find(|other| other.node == found.node) {
        Some(ahead) => !will_end(ahead),
        None if under_way.iter().any(will_end) => false,
        None => {
            busy.len() >= slots
                || room.is_some_and(|room| down.len() >= room && !down.contains(found.node.as_str()))
        }
    };
    let waiting: Vec<&str> = pending.iter().filter(waits).map(|found| found.node.as_str()).collect();
    if waiting.is_empty() {
        return None;
    }
    let (holders, cause) = match room.filter(|room| busy.len() < slots && down.len() >= *room) {
        _ if slots == 0 => {
            (BTreeSet::new(), "maxParallelOperations is 0, which schedules nothing".to_owned())
        }
        Some(room) => (
            down.clone(),
            format!(
                "maxUnavailable ({room}) is used up by {}",
                if down.is_empty() { "rounding down".to_owned() } else { some_of(&down) }
            ),
        ),
        None => (busy.clone(), format!("the maintenance of {} will not end by itself", some_of(&busy))),
    };
    let fix = match (holders.first(), limits) {
        (Some(node), _) => Hint::why(&ObjectRef::node(node)),
        (None, config) => Hint::describe(&config.map_or(&first.meta, |config| &config.meta).reference()),
    };
    let evidence = format!("{cause}; {} {}", some_of(&waiting), agree(waiting.len(), "waits", "wait"));
    let finding = Finding::new(Code::MaintenancePending, first.meta.reference(), evidence);
    Some(finding.due_to(holders.into_iter().map(ObjectRef::node)).blocking(waiting).fix(fix))
}
