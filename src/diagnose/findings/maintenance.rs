//! NodeMaintenances that are pinned, stranded, or behind a pause.

use jiff::{SignedDuration, Timestamp};

use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::{Ends, Subject};
use crate::plan::{Hint, Verb};
use crate::programs::known_requestor::KnownRequestor;
use crate::programs::maintenance::id_of;
use crate::programs::requestor::{RequestorStatus, Role, Work, requestor_statuses};
use crate::rules::maintenance::{POOL_LABEL, POOL_MARKER};
use crate::rules::pool::pool_of;
use crate::rules::upgrade::Driver;
use crate::snapshot::{
    Kind, Lookup, Maintenance, MaintenancePhase, Medik8sMaintenance, Meta, Node, ObjectRef, View,
};

/// A controller that has made one of two writes makes the other within this time.
const TIME_BETWEEN_WRITES: SignedDuration = SignedDuration::from_mins(2);

fn is_between_writes(last_write: Option<Timestamp>, view: &View) -> bool {
    last_write.is_some_and(|time| view.now().duration_since(time) < TIME_BETWEEN_WRITES)
}

pub(super) static NODE_MISSING: Check = Check {
    code: "node-missing",
    summary: "a NodeMaintenance names no node",
    severity: Severity::Warning,
    stops_work: true,
    when: "A NodeMaintenance names no existing node",
    find: without_a_node,
};

fn without_a_node(scope: &Scope) -> Vec<Finding> {
    let view = scope.view;
    let mut all: Vec<_> = scope.maintenances.iter().map(|found| (&found.meta, &found.node)).collect();
    if scope.is_whole {
        let of_medik8s = view.all::<Medik8sMaintenance>(Kind::Medik8sMaintenance).items;
        all.extend(of_medik8s.into_iter().map(|found| (&found.meta, &found.node)));
    }
    all.retain(|(_, node)| matches!(view.node(node), Lookup::Absent));
    all.into_iter().map(|(object, node)| node_missing(object, node, view)).collect()
}

fn node_missing(object: &Meta, node: &str, view: &View) -> Finding {
    let delete = Hint::kubectl(["delete", &object.kind.qualified(), &object.name]).within(&object.namespace);
    let evidence = format!("it is for {node}, and there is no such node");
    // A node's deletion takes its NodeMaintenances along.
    let is_following = is_between_writes(object.deletion_timestamp, view);
    Finding::new(&NODE_MISSING, object.reference(), evidence)
        .too_recent_if(is_following)
        .on([node])
        .fix(delete)
}

fn with_a_node<'a>(scope: &Scope<'a, '_>) -> impl Iterator<Item = &'a Maintenance> {
    scope.maintenances.iter().copied().filter(|found| !matches!(scope.view.node(&found.node), Lookup::Absent))
}

pub(super) static STALE_REQUESTOR: Check = Check {
    code: "stale-requestor",
    summary: "a requestor has not withdrawn",
    severity: Severity::Warning,
    stops_work: true,
    when: "A NodeMaintenance lists a program that is no longer at work",
    find: |scope| with_a_node(scope).flat_map(|found| stale_requestors(found, scope.view)).collect(),
};

fn stale_requestors(found: &Maintenance, view: &View) -> Vec<Finding> {
    let requestors = requestor_statuses(found, view);
    let is_orphaned = found.has_begun() && requestors.iter().all(RequestorStatus::is_over);
    let listed = requestors.into_iter().filter(|one| one.role == Role::Additional || !found.is_terminating());
    let finding = |one: RequestorStatus| {
        let Work::Over(why) = &one.work else { return None };
        let finding = Finding::new(
            &STALE_REQUESTOR,
            found.meta.reference(),
            format!("{} is listed, but {why}", one.id),
        )
        .too_recent_if(may_be_about_to_write(&one, found, view));
        let fix = match is_orphaned {
            true => Hint::reset(&ObjectRef::node(&found.node)),
            false => Hint::on_node(Verb::RemoveRequestor, &found.node).with("--requestor", one.id),
        };
        Some(
            finding
                .stopping(Stopped::Claim(id_of(found)))
                .on([found.node.as_str()])
                .after_earlier_findings()
                .fix(fix),
        )
    };
    listed.filter_map(finding).collect()
}

/// A program lists itself and marks the node in separate writes, and takes both back in the same way.
fn may_be_about_to_write(requestor: &RequestorStatus, found: &Maintenance, view: &View) -> bool {
    let Some(node) = view.node(&found.node).found() else { return false };
    let is_only_idle = match requestor.program {
        Some(KnownRequestor::DriverUpgrade) => {
            Driver::Ofed.state(node).is_at_rest() && Driver::Ofed.controller().is_gone(view) != Ok(true)
        }
        Some(KnownRequestor::SriovDrain) => true,
        Some(KnownRequestor::NicConfiguration) | None => false,
    };
    is_only_idle && is_between_writes(node.last_write(), view)
}

pub(super) static PAUSE_BLOCKS_MAINTENANCE: Check = Check {
    code: "pause-blocks-maintenance",
    summary: "a paused pool holds its maintenance back",
    severity: Severity::Warning,
    stops_work: true,
    when: "Someone else's pause keeps a NodeMaintenance in Scheduled",
    find: |scope| with_a_node(scope).filter_map(|found| behind_a_pause(found, scope)).collect(),
};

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
    // A program pauses a pool for the drain and the reboot of one node.
    let ends_by_itself = !assessment.claims.is_empty()
        && assessment.claims.iter().all(|claim| claim.is_active() && claim.ends != Ends::ByAPerson);
    let waited = found.meta.creation_timestamp.map(|time| scope.view.now().duration_since(time));
    let finding = Finding::new(&PAUSE_BLOCKS_MAINTENANCE, pool.meta.reference(), evidence)
        .too_recent_if(ends_by_itself && waited.is_some_and(|waited| waited < Node::LONGEST_REBOOT))
        .after_earlier_findings();
    Some(
        finding
            .stopping(Stopped::Claim(id_of(found)))
            .on([found.node.as_str()])
            .blocking([found.node.as_str()])
            .fix(Hint::why(&pool.meta.reference())),
    )
}
