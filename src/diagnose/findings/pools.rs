//! Pools that are degraded, or whose rollout something holds back.

use std::collections::BTreeSet;

use super::finding::{names, references};
use super::{Code, Finding, Scope};
use crate::claim::{Claim, ClaimId, Subject};
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::programs::requestor::{Work, requestor_statuses};
use crate::rules::maintenance;
use crate::rules::pool::{Rollout, is_degraded, is_mid_update, is_unsettled};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Node, Pool, View};
use crate::words::{agree, count, excerpt, some_of};

pub(super) fn findings(scope: &Scope, stuck: &BTreeSet<String>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for assessment in &scope.pools {
        let Subject::Pool(pool) = assessment.subject else { continue };
        let degraded =
            pool.conditions.iter().any(|condition| condition.kind == "Degraded" && condition.is_true());
        // For one node of a quiet pool, its members are not worth listing.
        if !scope.is_whole && !degraded && !is_unsettled(pool) {
            continue;
        }
        let Ok(rollout) = Rollout::of(pool, scope.view) else { continue };
        findings.extend(degraded.then(|| degradation(pool, &rollout)));
        findings.extend(blocked(pool, assessment, &rollout, stuck, scope.view));
    }
    findings
}

fn degradation(pool: &Pool, rollout: &Rollout) -> Finding {
    let nodes: Vec<&Node> = rollout.members.iter().copied().filter(|node| is_degraded(node)).collect();
    let mut causes = pool
        .conditions
        .iter()
        .filter(|condition| condition.kind.ends_with("Degraded") && condition.is_true());
    let evidence = match causes.find(|condition| !condition.message.is_empty()) {
        _ if !nodes.is_empty() => {
            format!("{} {} degraded", some_of(names(&nodes)), agree(nodes.len(), "is", "are"))
        }
        Some(condition) => format!("{}: {}", condition.kind, excerpt(&condition.message)),
        None => "its Degraded condition is True".to_owned(),
    };
    let fix = nodes
        .first()
        .map_or_else(|| Hint::describe(&pool.meta.reference()), |node| Hint::why(&node.meta.reference()));
    Finding::new(Code::PoolDegraded, pool.meta.reference(), evidence)
        .due_to(references(&nodes))
        .blocking(names(&rollout.waiting))
        .fix(fix)
}

/// A controller that is at work will give its node back. Anyone else may have forgotten it.
fn stays_out<'a>(node: &'a Node, view: &View<'a>) -> bool {
    let assessment = Assessment::of(Subject::Node(node), view);
    let has_failed = Driver::ALL.iter().any(|driver| driver.state(node) == State::Failed);
    let is_a_persons = |found| requestor_statuses(found, view).iter().any(|one| one.work == Work::Presumed);
    let is_lasting = |claim: &Claim| match &claim.id {
        ClaimId::Maintenance { .. } => {
            maintenance::on_node(node.name(), view).items.into_iter().any(is_a_persons)
        }
        ClaimId::SkyhookRuntimeRequired
        | ClaimId::Medik8s
        | ClaimId::NvSentinel
        | ClaimId::AwsTermination => true,
        id => id.is_foreign() || id.is_hold(),
    };
    has_failed || assessment.holders().next().is_none() || assessment.holders().any(is_lasting)
}

fn blocked<'a>(
    pool: &Pool,
    assessment: &Assessment,
    rollout: &Rollout<'a>,
    stuck: &BTreeSet<String>,
    view: &View<'a>,
) -> Option<Finding> {
    let reference = pool.meta.reference();
    if pool.bit.on {
        let is_forgotten =
            assessment.holders().all(|claim| claim.id.is_foreign()) && !rollout.waiting.is_empty();
        let evidence = format!(
            "its pause holds {} back from {}",
            pool.target_config,
            count(rollout.waiting.len(), "node")
        );
        let finding = Finding::new(Code::RolloutBlocked, reference.clone(), evidence).following();
        return is_forgotten.then(|| finding.blocking(names(&rollout.waiting)).fix(Hint::why(&reference)));
    }
    let out: Vec<&Node> = rollout
        .unavailable()
        .into_iter()
        .filter(|node| !rollout.is_idle() && !is_mid_update(node))
        .filter(|node| stuck.contains(node.name()) || stays_out(node, view))
        .collect();
    let first = out.first()?;
    let state = match () {
        () if out.iter().all(|node| node.bit.on) => "cordoned",
        () if out.iter().all(|node| !node.is_ready()) => "not Ready",
        () => "unavailable",
    };
    let is_halted = out.len() >= rollout.max_unavailable && !rollout.waiting.is_empty();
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
    let victims =
        names(&rollout.waiting).filter(|name| is_halted && out.iter().all(|node| node.name() != *name));
    Some(
        Finding::new(Code::RolloutBlocked, reference, evidence)
            .due_to(references(&out))
            .blocking(victims)
            .fix(Hint::why(&first.meta.reference())),
    )
}
