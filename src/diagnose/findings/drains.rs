//! Pods that keep a node from being emptied.

use super::{Check, Finding, Scope, Severity};
use crate::claim::{Claim, Drains};
use crate::diagnose::{Assessment, Closeness, Fact, Pin, Weight};
use crate::plan::Hint;
use crate::snapshot::{Kind, View};
use crate::words::count;

const PODS_SHOWN: usize = 3;

pub(super) static DRAIN_BLOCKED: Check = Check {
    code: "drain-blocked",
    severity: Severity::Warning,
    stops_work: true,
    when: "A program must evict a pod, and cannot: a budget, a drain option, an annotation, a finalizer, a long termination, or the pod comes back",
    find: |scope| scope.each(|node, view| Some(with_the_evidence(blocked(node, view)?, node, scope))),
};

fn blocked<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let mut active = assessment.claims.iter().filter(|claim| claim.is_active());
    active.find_map(|claim| finding(&DRAIN_BLOCKED, assessment, &pins_of(assessment, claim, view)))
}

/// The finding tells of the pods' own states already.
fn with_the_evidence<'a>(finding: Finding, assessment: &Assessment<'a>, scope: &Scope<'a, '_>) -> Finding {
    let related = scope.related(assessment);
    let is_news = |fact: &&Fact| {
        let is_told = fact.object.kind == Kind::Pod
            && fact.times.is_none()
            && finding.evidence.contains(&fact.object.name);
        let is_the_pods = fact.is_from_a_pod && fact.closeness > Closeness::Nearby;
        is_the_pods && !is_told && fact.weight == Weight::Failure
    };
    let fact = related.facts.iter().find(is_news);
    // The pin's own advice knows what is safe to do about the pod.
    let mut finding = finding.quoting(fact);
    finding.fixes.drain(..usize::from(fact.is_some()));
    finding
}

/// The pods that `claim` needs gone, and that stay.
pub(in crate::diagnose) fn pins_of<'a>(
    assessment: &Assessment<'a>,
    claim: &Claim,
    view: &View<'a>,
) -> Vec<Pin<'a>> {
    let Some(evictions) = assessment.evictions(claim, view) else { return Vec::new() };
    let mut pins: Vec<_> = evictions.pods.iter().filter_map(|pod| assessment.pin(pod, view)).collect();
    let is_new = |pod| pins.iter().all(|pin| !std::ptr::eq(pin.pod, pod));
    let forbidden = evictions.forbidden.iter().filter(|(pod, _)| is_new(*pod)).map(|(pod, why)| {
        let fix =
            Hint::describe(&pod.meta.reference()).to("have the pod's owner move it, or allow its eviction");
        Pin::new(pod, format!("{} may not evict it: {why}", claim.id), fix)
    });
    pins.splice(..0, forbidden.collect::<Vec<_>>());
    pins
}

pub(super) static DRAIN_WOULD_BLOCK: Check = Check {
    code: "drain-would-block",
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
    let pins: Vec<_> =
        view.optional(|| assessment.pods_left(view)).into_iter().filter_map(|(_, pin)| pin).collect();
    finding(&DRAIN_WOULD_BLOCK, assessment, &pins).map(Finding::following)
}

/// One for a node, however many pods stand in the way.
fn finding(check: &'static Check, assessment: &Assessment, pins: &[Pin]) -> Option<Finding> {
    let (node, (first, others)) = (assessment.subject.node()?.name(), pins.split_first()?);
    let mut evidence = format!("on {node}; {}", first.why);
    for pin in others.iter().take(PODS_SHOWN - 1) {
        let why = if pin.cause == first.cause { "the same" } else { &pin.why };
        evidence += &format!(". Also {}: {why}", pin.pod.meta.reference());
    }
    if pins.len() > PODS_SHOWN {
        evidence += &format!(". And {}", count(pins.len() - PODS_SHOWN, "more pod"));
    }
    let mut finding = Finding::new(check, first.pod.meta.reference(), evidence).on([node]);
    let mut causes: Vec<&str> = Vec::new();
    for pin in pins {
        if !causes.contains(&pin.cause.as_str()) {
            causes.push(&pin.cause);
            finding.fixes.extend((causes.len() <= PODS_SHOWN).then(|| pin.fix.clone()));
        }
    }
    Some(finding.caused_by(causes.join(". Also ")))
}
