//! Pods that keep a node from being emptied.

use super::{Check, Finding, Scope, Severity, Stopped};
use crate::claim::Drains;
use crate::diagnose::{Assessment, Fact, Relevance, Weight};
use crate::rules::blockers::Blockers;
use crate::snapshot::{Kind, View};
use crate::words::count;

const PODS_SHOWN: usize = 3;

pub(super) static DRAIN_BLOCKED: Check = Check {
    code: "drain-blocked",
    summary: "its drain is blocked",
    severity: Severity::Warning,
    stops_work: true,
    when: "A program must evict a pod, and cannot: a budget, a drain option, an annotation, a finalizer, a long termination, or the pod comes back",
    find: |scope| scope.each(|node, view| Some(with_the_evidence(blocked(node, view)?, node, scope))),
};

fn blocked<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let mut active = assessment.claims.iter().filter(|claim| claim.is_active());
    active.find_map(|claim| {
        let finding = finding(&DRAIN_BLOCKED, assessment, &assessment.pods_in_the_way_of(claim, view))?;
        Some(finding.stopping(Stopped::Claim(claim.id.clone())))
    })
}

/// The finding tells of the pods' own states already.
fn with_the_evidence<'a>(finding: Finding, assessment: &Assessment<'a>, scope: &Scope<'a, '_>) -> Finding {
    let related = scope.related(assessment);
    let is_news = |fact: &&Fact| {
        let is_told = fact.object.kind == Kind::Pod
            && fact.times.is_none()
            && finding.evidence.contains(&fact.object.name);
        let is_the_pods = fact.is_from_a_pod && fact.relevance > Relevance::Nearby;
        is_the_pods && !is_told && fact.weight == Weight::Failure
    };
    let fact = related.facts.iter().find(is_news);
    // The blocker's own remedy knows what is safe to do about the pod.
    let mut finding = finding.quoting(fact);
    finding.fixes.drain(..usize::from(fact.is_some()));
    finding
}

pub(super) static DRAIN_WOULD_BLOCK: Check = Check {
    code: "drain-would-block",
    summary: "a pod cannot be evicted",
    severity: Severity::Info,
    stops_work: false,
    when: "A person, a one-shot command or an unknown program cordoned the node, perhaps to drain it, and a pod there cannot go",
    find: |scope| scope.each(would_block),
};

fn would_block<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    // A hold with an expiry has said how long it takes.
    let may_drain =
        assessment.holders().any(|claim| claim.drains == Drains::Perhaps) || assessment.ledger.is_held();
    if !may_drain
        || assessment.ledger.active().any(|hold| hold.expires.is_some())
        || blocked(assessment, view).is_some()
    {
        return None;
    }
    let blocked: Vec<_> = view
        .optional(|| assessment.pods_left(view))
        .into_iter()
        .filter_map(|(_, blockers)| blockers)
        .collect();
    finding(&DRAIN_WOULD_BLOCK, assessment, &blocked).map(Finding::after_earlier_findings)
}

/// One for a node, however many pods stand in the way.
fn finding(check: &'static Check, assessment: &Assessment, blocked: &[Blockers]) -> Option<Finding> {
    let node = assessment.subject.node()?.name();
    let (first, others) = blocked.split_first()?;
    let mut evidence = format!("on {node}; {}", first.with_timings());
    for other in others.iter().take(PODS_SHOWN - 1) {
        let why = if other.causes() == first.causes() { "the same".to_owned() } else { other.with_timings() };
        evidence += &format!(". Also {}: {why}", other.pod.meta.reference());
    }
    if blocked.len() > PODS_SHOWN {
        evidence += &format!(". And {}", count(blocked.len() - PODS_SHOWN, "more pod"));
    }
    let mut finding = Finding::new(check, first.pod.meta.reference(), evidence).on([node]);
    let mut causes: Vec<String> = Vec::new();
    for blockers in blocked {
        if causes.contains(&blockers.causes()) {
            continue;
        }
        causes.push(blockers.causes());
        for blocker in &blockers.all {
            if finding.fixes.len() < PODS_SHOWN && !finding.fixes.contains(&blocker.remedy) {
                finding.fixes.push(blocker.remedy.clone());
            }
        }
    }
    Some(finding.caused_by(causes.join(". Also ")))
}
