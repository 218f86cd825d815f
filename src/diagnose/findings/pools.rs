//! Pools that are degraded, or whose rollout something holds back.

use std::collections::BTreeSet;

use super::finding::{names, references};
use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::diagnose::Topic;
use crate::plan::Hint;
use crate::rules::pool::{CONTROLLER, REASON, Rollout, STATE, is_degraded, is_mid_update, is_unsettled};
use crate::snapshot::{Node, Pod, Pool, View};
use crate::words::{agree, count, some_of};

pub(super) static NODE_DEGRADED: Check = Check {
    code: "node-degraded",
    summary: "its config cannot be applied",
    severity: Severity::Critical,
    stops_work: true,
    when: "The machine config daemon reports the node as Degraded or Unreconcilable",
    find: degraded_nodes,
};

fn degraded_nodes(scope: &Scope) -> Vec<Finding> {
    scope.each_node().filter_map(|(_, assessment)| degraded_node(assessment, scope)).collect()
}

fn degraded_node<'a>(assessment: &Assessment<'a>, scope: &Scope<'a, '_>) -> Option<Finding> {
    let view = scope.view;
    let node = assessment.subject.node().filter(|node| is_degraded(node))?;
    let reason =
        node.meta.annotation(REASON).filter(|reason| !reason.is_empty()).unwrap_or("it gives no reason");
    let evidence =
        format!("its machine config daemon reports {}: {}", node.meta.annotation(STATE)?, reason.trim());
    let pods = view.optional(|| view.pods_on(node.name())).items;
    let log = |pod: &&Pod| {
        Some(Hint::logs(pod, pod.containers.iter().find(|one| one.name == "machine-config-daemon")?))
    };
    let fix = pods.iter().find_map(log).unwrap_or_else(|| Hint::describe(&node.meta.reference()));
    let finding = Finding::new(&NODE_DEGRADED, node.meta.reference(), &evidence)
        .stopping(Stopped::Controller(&CONTROLLER))
        .after_earlier_findings()
        // The daemon names the node in its reason, and the same reason on many nodes is one cause.
        .caused_by(evidence.replace(node.name(), "NODE"));
    // No repair of a config helps once the pool has dropped it.
    let inquiry = scope.inquiry(assessment);
    let mut own_facts = inquiry.related.facts.iter().filter(|fact| fact.object == node.meta.reference());
    if let Some(withdrawn) = own_facts.find(|fact| fact.topic == Topic::Disagreement) {
        return Some(finding.quoting(Some(withdrawn)));
    }
    Some(finding.fix(fix.to("fix the error that the daemon reports (it then tries again by itself)")))
}

pub(super) static POOL_DEGRADED: Check = Check {
    code: "pool-degraded",
    summary: "the pool is degraded",
    severity: Severity::Critical,
    stops_work: false,
    when: "The pool's `Degraded` condition is true",
    find: |scope| scope.each(degraded),
};

fn reports_degraded(pool: &Pool) -> bool {
    pool.conditions.iter().any(|condition| condition.kind == "Degraded" && condition.is_true())
}

fn degraded<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let Subject::Pool(pool) = assessment.subject else { return None };
    reports_degraded(pool).then(|| Some(degradation(pool, &Rollout::of(pool, view).ok()?, view)))?
}

fn degradation(pool: &Pool, rollout: &Rollout, view: &View) -> Finding {
    let nodes: Vec<&Node> = view.nodes(rollout.degraded());
    let mut causes = pool
        .conditions
        .iter()
        .filter(|condition| condition.kind.ends_with("Degraded") && condition.is_true());
    let evidence = match causes.find(|condition| !condition.message.is_empty()) {
        _ if !nodes.is_empty() => {
            format!("{} {} degraded", some_of(names(&nodes)), agree(nodes.len(), "is", "are"))
        }
        Some(condition) => format!("{}: {}", condition.kind, condition.message),
        None => "its Degraded condition is True".to_owned(),
    };
    let fix = nodes
        .first()
        .map_or_else(|| Hint::describe(&pool.meta.reference()), |node| Hint::why(&node.meta.reference()));
    Finding::new(&POOL_DEGRADED, pool.meta.reference(), evidence)
        .due_to(references(&nodes))
        .blocking(names(&view.nodes(rollout.waiting())))
        .fix(fix)
}

/// By a pause, or by a member that stays out.
pub(super) fn held_back(check: &'static Check, assessment: &Assessment, scope: &Scope) -> Option<Finding> {
    let Subject::Pool(pool) = assessment.subject else { return None };
    // For one node of a quiet pool, its members are not worth listing.
    if !scope.is_whole && !reports_degraded(pool) && !is_unsettled(pool) {
        return None;
    }
    let (view, rollout) = (scope.view, Rollout::of(pool, scope.view).ok()?);
    let reference = pool.meta.reference();
    if pool.bit.on {
        let is_forgotten =
            assessment.holders().all(|claim| claim.id.is_foreign()) && !rollout.waiting().is_empty();
        let evidence = format!(
            "its pause holds {} back from {}",
            pool.target_config,
            count(rollout.waiting().len(), "node")
        );
        let finding = Finding::new(check, reference.clone(), evidence).after_earlier_findings();
        return is_forgotten
            .then(|| finding.blocking(names(&view.nodes(rollout.waiting()))).fix(Hint::why(&reference)));
    }
    let out: Vec<&Node> = view
        .nodes(rollout.unavailable())
        .into_iter()
        .filter(|_| !rollout.is_idle())
        .filter(|node| {
            scope.is_stuck(node.name())
                || (!is_mid_update(node) && Assessment::of(Subject::Node(node), view).stays_out())
        })
        .collect();
    let first = out.first()?;
    let state = if out.iter().all(|node| node.bit.on) {
        "cordoned"
    } else if out.iter().all(|node| !node.is_ready()) {
        "not Ready"
    } else {
        "unavailable"
    };
    let is_halted = out.len() >= rollout.max_unavailable && !rollout.waiting().is_empty();
    let effect = if is_halted {
        format!("which uses up maxUnavailable ({})", rollout.max_unavailable)
    } else {
        "so it cannot finish".to_owned()
    };
    let evidence = format!(
        "{} is being rolled out; {} {} {state}, {effect}",
        pool.target_config,
        some_of(names(&out)),
        agree(out.len(), "is", "are")
    );
    let out_names: BTreeSet<&str> = names(&out).collect();
    let victims =
        rollout.waiting().iter().map(|name| &**name).filter(|name| is_halted && !out_names.contains(name));
    Some(
        Finding::new(check, reference, evidence)
            .due_to(references(&out))
            .blocking(victims)
            .fix(Hint::why(&first.meta.reference())),
    )
}
