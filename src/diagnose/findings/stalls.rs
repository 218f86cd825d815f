//! Programs' claims that are stuck, or have been silent for too long.

use jiff::Timestamp;

use super::{Check, Finding, Scope, Severity};
use crate::claim::{Awaited, Claim, ClaimId, Ends, Halt};
use crate::diagnose::{Assessment, Progress, Topic, Weight};
use crate::plan::Hint;
use crate::snapshot::Node;
use crate::words::age;

pub(super) static CLAIM_STALLED: Check = Check {
    code: "claim-stalled",
    summary: "nothing moves",
    severity: Severity::Warning,
    stops_work: true,
    when: "A program's claim is [stuck](#progress), however young it is. Or it should end by itself, and has been silent for `stalledAfter` (2 hours)",
    find: all_stalled,
};

fn all_stalled(scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (node, assessment) in scope.each_node() {
        if assessment.holders().next().is_none() {
            continue;
        }
        let found = stuck(node, assessment, scope).or_else(|| silent(node, assessment, scope));
        let Some((claim, mut finding)) = found else { continue };
        if !claim.id.is_foreign() && node.meta.deletion_timestamp.is_none() {
            for way in assessment.ways_to_end(&[claim], None) {
                if !finding.fixes.contains(&way) {
                    finding.fixes.push(way);
                }
            }
        }
        findings.push(finding.after_earlier_findings());
    }
    findings
}

fn stuck<'c, 'a>(
    node: &Node,
    assessment: &'c Assessment<'a>,
    scope: &Scope<'a, '_>,
) -> Option<(&'c Claim, Finding)> {
    let progress = &scope.inquiry(assessment).progress;
    for claim in assessment.holders() {
        let Some(Progress::Stuck(halt)) = progress.get(&claim.id) else { continue };
        if is_reported_already(node, halt, assessment, scope) {
            continue;
        }
        let evidence = match halt.quote.since {
            Some(since) => format!("{} has been stuck for {}", claim.id, age(scope.view.now(), since)),
            None => format!("{} is stuck", claim.id),
        };
        let mut finding = Finding::new(&CLAIM_STALLED, node.meta.reference(), evidence)
            .caused_by(format!("{} is stuck", claim.id.party()))
            .summed_up_as(&halt.summary)
            .leading_with(halt.quote.clone(), halt.fix.clone());
        finding.is_the_holders_error = true;
        return Some((claim, finding));
    }
    None
}

/// A critical finding is made for one kind of failure, and knows its fix. A node that is down explains all that fails on it.
fn is_reported_already<'a>(
    node: &Node,
    halt: &Halt,
    assessment: &Assessment<'a>,
    scope: &Scope<'a, '_>,
) -> bool {
    let is_critical = |check: &&Check| check.stops_work && check.severity == Severity::Critical;
    let mut facts = scope.related(assessment).facts.iter();
    let is_of_the_controller =
        facts.any(|fact| fact.topic == Topic::NoController && fact.object == halt.quote.object);
    scope.checks_on(node.name()).iter().any(is_critical)
        || (!node.is_ready() && scope.is_stuck(node.name()))
        || (is_of_the_controller && scope.waits_behind_a_finding(node.name()))
}

fn silent<'c, 'a>(
    node: &Node,
    assessment: &'c Assessment<'a>,
    scope: &Scope<'a, '_>,
) -> Option<(&'c Claim, Finding)> {
    if scope.is_stuck(node.name()) || scope.waits_behind_a_finding(node.name()) {
        return None;
    }
    let view = scope.view;
    let inquiry = scope.inquiry(assessment);
    let should_end = |claim: &&Claim| match claim.id {
        // An unknown writer may be a person's tool, unless it keeps a record of its work on the node.
        ClaimId::UnknownWriter(_) => inquiry.record_of_a_stranger(assessment).is_some(),
        _ => claim.is_active() && claim.ends != Ends::ByAPerson,
    };
    for claim in assessment.holders().filter(should_end) {
        if let Some(Progress::Silent { since: Some(since), awaits }) = inquiry.progress.get(&claim.id)
            && view.now().duration_since(*since) >= view.config().stalled_after()
        {
            return Some((claim, long_silence(claim, *since, awaits.as_ref(), assessment, scope)));
        }
    }
    None
}

fn long_silence<'a>(
    claim: &Claim,
    since: Timestamp,
    awaits: Option<&Awaited>,
    assessment: &Assessment<'a>,
    scope: &Scope<'a, '_>,
) -> Finding {
    let silence = age(scope.view.now(), since);
    let waits = awaits.map(|awaited| format!("; it waits for {}", awaited.what)).unwrap_or_default();
    let evidence = format!("{} has not moved for {silence}{waits}", claim.id);
    let finding = Finding::new(&CLAIM_STALLED, assessment.subject.reference(), evidence)
        .caused_by(format!("{} has not moved for a long time{waits}", claim.id.party()))
        .summed_up_as(format!("{} has not moved for {silence}", claim.id.party()));
    let related = scope.related(assessment);
    let clue = related.cause().or(related.facts.first().filter(|fact| fact.weight > Weight::Note));
    let look: Option<Hint> = awaits.and_then(|awaited| awaited.look.clone());
    match (look, clue) {
        (Some(look), _) => finding.fix(look),
        (None, Some(clue)) => finding.quoting(Some(clue)),
        (None, None) => finding.fix(claim.where_to_look(scope.view)),
    }
}
