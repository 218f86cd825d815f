//! Rollouts that have stopped, also with no node out of service.

use jiff::Timestamp;

use super::pools::held_back;
use super::{Check, Finding, Scope, Severity};
use crate::claim::Subject;
use crate::diagnose::related::names;
use crate::diagnose::{Assessment, Fact, Relevance, Weight};
use crate::plan::Hint;
use crate::programs::declarations;
use crate::rules::pool::{Rollout, pool_of};
use crate::snapshot::{Condition, Declaration, Generic, Kind, Node, ObjectRef};
use crate::words::age;

const MOST_OBJECTS: usize = 10;
const PROGRESSING: &str = "Progressing";

pub(super) static ROLLOUT_BLOCKED: Check = Check {
    code: "rollout-blocked",
    summary: "the rollout is blocked",
    severity: Severity::Warning,
    stops_work: false,
    when: "A lasting cordon, an unwell node or a forgotten pause holds a pool's rollout back; a pool is updating with no node at work; one of a program's `objects` says that it is blocked or has failed; or a free node has a `PreferNoSchedule` taint, and an object about it failed 30 minutes ago",
    find: |scope| {
        let pools = scope
            .pools
            .iter()
            .filter_map(|pool| held_back(&ROLLOUT_BLOCKED, pool, scope).or_else(|| idle_pool(pool, scope)));
        pools.chain(passed_over(scope)).chain(scope.if_whole(failed_objects)).collect()
    },
};

/// A program that taints the nodes which it has yet to reach, and that has failed before it cordoned this one.
fn passed_over(scope: &Scope) -> Vec<Finding> {
    let now = scope.view.now();
    let is_a_failed_record = |fact: &&Fact| {
        fact.object.kind == Kind::Generic
            && fact.weight == Weight::Failure
            && fact.relevance > Relevance::Nearby
            && !fact.is_from_a_pod
            && fact.has_lasted(Node::LONGEST_REBOOT, now)
    };
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        // A pool's rollout has findings of its own.
        let is_in_a_pool = || pool_of(node, scope.view).found().is_some();
        if !node.awaits_a_program()
            || !assessment.claims.is_empty()
            || scope.is_stuck(node.name())
            || is_in_a_pool()
        {
            continue;
        }
        if let Some(fact) = scope.related(assessment).facts.iter().find(is_a_failed_record) {
            let finding = Finding::new(&ROLLOUT_BLOCKED, node.meta.reference(), "its turn has not come");
            findings.push(finding.caused_by("their turn has not come").quoting(Some(fact)));
        }
    }
    findings
}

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
    let evidence = format!("it has been updating for {}, and no node is at work", age(view.now(), since));
    let finding = Finding::new(&ROLLOUT_BLOCKED, pool.meta.reference(), evidence).after_earlier_findings();
    match cause {
        Some(_) => Some(finding.quoting(cause)),
        None => Some(finding.fix(Hint::describe(&pool.meta.reference()))),
    }
}

/// The objects of a program's own kinds that say that they have failed.
fn failed_objects(scope: &Scope) -> Vec<Finding> {
    let programs = declarations(scope.view.config()).filter(|program| !program.objects.is_empty());
    programs.flat_map(|program| of_program(program, scope)).collect()
}

/// An object that says that it has failed, with all that it says.
struct FailedObject<'a> {
    object: &'a Generic,
    facts: Vec<Fact>,
}

impl FailedObject<'_> {
    fn names(&self, name: &str) -> bool {
        self.facts.iter().any(|fact| fact.weight >= Weight::Waiting && names(&fact.says, name))
    }

    /// Whether it only passes on the failure of `other`.
    fn echoes(&self, other: &FailedObject) -> bool {
        self.object.type_name() != other.object.type_name()
            && self.names(other.object.name())
            && !other.names(self.object.name())
    }
}

fn of_program(program: &Declaration, scope: &Scope) -> Vec<Finding> {
    let search = &scope.search;
    let kinds = program.objects.iter().filter(|kind| **kind != Kind::Pool.qualified()).cloned().collect();
    let objects = search.objects_of(&Declaration { objects: kinds, ..program.clone() });
    let is_rolling =
        objects.iter().any(|object| object.condition(PROGRESSING).is_some_and(Condition::is_true));
    let mut failed = Vec::new();
    for object in objects {
        // What is degraded while its program rolls nothing out blocks no node.
        if failed.len() < MOST_OBJECTS && (is_rolling || object.condition(PROGRESSING).is_none()) {
            let facts = search.said_by(object);
            if has_long_failed(object, &facts, scope.view.now()) {
                failed.push(FailedObject { object, facts });
            }
        }
    }
    let mut causes = Vec::new();
    let mut echoes = Vec::new();
    for one in &failed {
        let finding = finding_for(one, program, scope);
        match failed.iter().find(|other| one.echoes(other)) {
            Some(cause) => echoes.push(finding.due_to([cause.object.meta.reference()])),
            None => causes.push(finding),
        }
    }
    // A finding can only hang under an earlier one.
    causes.extend(echoes);
    causes
}

fn has_long_failed(object: &Generic, facts: &[Fact], now: Timestamp) -> bool {
    // An object that was restored is newer than its conditions.
    let first_seen =
        object.conditions.iter().filter_map(|one| one.since).chain(object.meta.creation_timestamp).min();
    if first_seen.is_some_and(|time| now.duration_since(time) < Node::LONGEST_REBOOT) {
        return false;
    }
    // A neutral condition, such as one that says that no update could be fetched, blocks nothing.
    let has_a_bad_condition =
        object.conditions.iter().any(|one| one.good_status().is_some_and(|good| good != one.is_true()));
    let failures: Vec<&Fact> = facts.iter().filter(|fact| fact.weight == Weight::Failure).collect();
    let has_a_failed_field = failures.iter().any(|fact| fact.since.is_none());
    (has_a_bad_condition || has_a_failed_field)
        && failures.iter().any(|fact| fact.has_lasted(Node::LONGEST_REBOOT, now))
}

fn finding_for(failed: &FailedObject, program: &Declaration, scope: &Scope) -> Finding {
    let reference = failed.object.meta.reference();
    let says: Vec<&str> = failed.facts.iter().take(2).map(|fact| fact.says.as_str()).collect();
    Finding::new(&ROLLOUT_BLOCKED, reference.clone(), says.join("; "))
        .due_to(stuck_nodes_of(failed.object, scope))
        .due_to(pools_behind(failed, program, scope))
        .fix(Hint::describe(&reference))
}

fn stuck_nodes_of(object: &Generic, scope: &Scope) -> Vec<ObjectRef> {
    let mut names = vec![object.name()];
    names.extend(object.mentions.iter().map(String::as_str));
    names.extend(object.entries.iter().map(|(name, _)| name.as_str()));
    names.into_iter().filter(|name| scope.is_stuck(name)).map(ObjectRef::node).collect()
}

/// An object that speaks for the program of the pools reports their trouble. The pool that it names comes first.
fn pools_behind(failed: &FailedObject, program: &Declaration, scope: &Scope) -> Vec<ObjectRef> {
    if !program.objects.contains(&Kind::Pool.qualified()) {
        return Vec::new();
    }
    let speaks_for_the_program = failed.object.name() == program.name || failed.names(&program.name);
    let mut pools = Vec::new();
    for assessment in &scope.pools {
        let Subject::Pool(pool) = assessment.subject else { continue };
        let is_busy =
            pool.conditions.iter().any(|one| one.is_true() && matches!(&*one.kind, "Updating" | "Degraded"));
        if speaks_for_the_program && (is_busy || failed.names(pool.name())) {
            pools.push(pool);
        }
    }
    pools.sort_by_key(|pool| !failed.names(pool.name()));
    pools.into_iter().map(|pool| pool.meta.reference()).collect()
}
