//! Rollouts that have stopped, also with no node out of service.

use super::pools::held_back;
use super::{Check, Finding, Scope, Severity};
use crate::claim::Subject;
use crate::diagnose::{Assessment, Weight};
use crate::plan::Hint;
use crate::programs::declarations;
use crate::rules::pool::Rollout;
use crate::snapshot::{Condition, Declaration, Generic, Kind, Node, ObjectRef};
use crate::words::age;

const MOST_OBJECTS: usize = 10;

pub(super) static ROLLOUT_BLOCKED: Check = Check {
    code: "rollout-blocked",
    summary: "the rollout is blocked",
    severity: Severity::Warning,
    stops_work: false,
    when: "A lasting cordon, an unwell node or a forgotten pause holds a pool's rollout back; a pool is updating with no node at work; or one of a program's `objects` says that it is blocked or has failed",
    find: |scope| {
        let pools = scope
            .pools
            .iter()
            .filter_map(|pool| held_back(&ROLLOUT_BLOCKED, pool, scope).or_else(|| idle_pool(pool, scope)));
        pools.chain(scope.if_whole(failed_objects)).collect()
    },
};

/// A pool that says that it is updating, while none of its nodes is.
fn idle_pool<'a>(assessment: &Assessment<'a>, scope: &Scope<'a, '_>) -> Option<Finding> {
    let (Subject::Pool(pool), view) = (assessment.subject, scope.view) else { return None };
    let since = pool.conditions.iter().find(|one| one.kind == "Updating" && one.is_true())?.since?;
    if pool.bit.on || view.now().duration_since(since) < Node::LONGEST_REBOOT {
        return None;
    }
    let rollout = Rollout::of(pool, view).ok()?;
    if !rollout.updating().is_empty()
        || view.nodes(rollout.members()).iter().any(|node| node.bit.on || !node.is_ready())
    {
        return None;
    }
    let related = scope.related(assessment);
    // Between two nodes of a long rollout, none is at work for a moment.
    let cause = related.cause().filter(|fact| fact.weight == Weight::Failure);
    let is_between_nodes = || {
        let writes = view.nodes(rollout.members()).into_iter().flat_map(|node| &node.last_writes);
        writes.map(|(_, time)| *time).max().is_none_or(|time| view.now().duration_since(time).as_mins() < 5)
    };
    if cause.is_none() && is_between_nodes() {
        return None;
    }
    let mut evidence = format!("it has been updating for {}, and no node is at work", age(view.now(), since));
    evidence.extend(cause.map(|fact| format!("; {}", fact.sentence())));
    let fix = cause.map_or_else(|| Hint::describe(&pool.meta.reference()), |fact| fact.look.clone());
    Some(
        Finding::new(&ROLLOUT_BLOCKED, pool.meta.reference(), evidence)
            .after_earlier_findings()
            .fix(fix.to("to see why")),
    )
}

/// The objects of a program's own kinds that say that they have failed.
fn failed_objects(scope: &Scope) -> Vec<Finding> {
    let programs = declarations(scope.view.config()).filter(|program| !program.objects.is_empty());
    programs.flat_map(|program| of_program(program, scope)).collect()
}

fn of_program(program: &Declaration, scope: &Scope) -> Vec<Finding> {
    let Some(search) = &scope.search else { return Vec::new() };
    let kinds = program.objects.iter().filter(|kind| **kind != Kind::Pool.qualified()).cloned().collect();
    let objects = search.objects_of(&Declaration { objects: kinds, ..program.clone() });
    let progressing =
        |object: &Generic| object.conditions.iter().find(|one| one.kind == "Progressing").cloned();
    let is_rolling =
        objects.iter().any(|object| progressing(object).as_ref().is_some_and(Condition::is_true));
    // What is degraded while its program rolls nothing out blocks no node.
    let matters = |object: &&Generic| is_rolling || progressing(object).is_none();
    objects
        .into_iter()
        .filter(matters)
        .filter_map(|object| failed(object, scope))
        .take(MOST_OBJECTS)
        .collect()
}

fn failed<'a>(object: &'a Generic, scope: &Scope<'a, '_>) -> Option<Finding> {
    let (view, facts) = (scope.view, scope.search.as_ref()?.said_by(object));
    // A neutral condition, such as one that says that no update could be fetched, blocks nothing.
    let is_bad = |one: &Condition| one.good_status().is_some_and(|good| good != one.is_true());
    // An object that was restored is newer than its conditions.
    let first_seen =
        object.conditions.iter().flat_map(|one| one.since).chain(object.meta.creation_timestamp).min();
    let is_new = first_seen.is_some_and(|time| view.now().duration_since(time) < Node::LONGEST_REBOOT);
    let says_only_conditions = facts.iter().all(|fact| fact.weight < Weight::Failure || fact.since.is_some());
    if is_new || (says_only_conditions && !object.conditions.iter().any(is_bad)) {
        return None;
    }
    facts
        .iter()
        .find(|fact| fact.weight == Weight::Failure && fact.has_lasted(Node::LONGEST_REBOOT, view.now()))?;
    let names = object.mentions.iter().chain(object.entries.iter().map(|(name, _)| name)).map(String::as_str);
    let nodes =
        names.chain([object.name()]).map(ObjectRef::node).filter(|node| view.at_hand::<Node>(node).is_some());
    let says: Vec<_> = facts.iter().take(2).map(|fact| fact.says.as_str()).collect();
    let finding = Finding::new(&ROLLOUT_BLOCKED, object.meta.reference(), says.join("; "));
    Some(
        finding
            .due_to(nodes.filter(|node| scope.is_stuck(&node.name)))
            .fix(Hint::describe(&object.meta.reference())),
    )
}
