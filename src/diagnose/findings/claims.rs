//! Findings that follow from the claims and markers on one node or pool.

use jiff::SignedDuration;

use super::{Code, Finding};
use crate::diagnose::{Assessment, Verdict};
use crate::plan::{Draft, Hint, Write};
use crate::snapshot::View;
use crate::words::{age, agree, count, join, some_of};

/// Longer than any orderly upgrade of one node.
const LONG: SignedDuration = SignedDuration::from_hours(24);

pub(super) fn findings<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Vec<Finding> {
    let subject = assessment.subject;
    let mut findings = Vec::new();
    let mut add = |code, evidence: String, fix: Hint| {
        findings.push(Finding::new(code, subject.reference(), evidence).fix(fix))
    };
    let reset = || Hint::reset(&subject.reference());

    if assessment.verdict == Verdict::Exposed {
        let evidence = format!("it is not {}, and {} needs that", subject.bit_on(), assessment.holder_ids());
        add(subject.pick(Code::CordonLost, Code::PauseLost), evidence, assessment.protection());
    }
    // A NodeMaintenance that its operator is removing is the orderly end of one.
    let orphans: Vec<_> = assessment
        .orphans()
        .filter(|claim| !claim.lifts_after_cleanup || !claim.cleanup.is_empty())
        .collect();
    if !orphans.is_empty() {
        let can_reset =
            assessment.verdict == Verdict::Orphaned || orphans.iter().any(|claim| !claim.cleanup.is_empty());
        let fix =
            if can_reset { reset() } else { reset().to(format!("once {} is done", assessment.holder_ids())) };
        add(
            Code::OrphanedClaim,
            join(orphans.iter().map(|claim| format!("{}: {}", claim.id, claim.evidence))),
            fix,
        );
    }
    let (leftovers, operands) = (assessment.stale_markers(view), assessment.operands(view));
    if !leftovers.is_empty() {
        let lines = lines(&leftovers);
        let by_reason = lines.chunk_by(|one, next| one.1 == next.1).map(|same| {
            let markers = some_of(same.iter().map(|(change, _)| change.trim_start_matches("remove ")));
            format!("{markers} {} left; {}", agree(same.len(), "is", "are"), same[0].1)
        });
        add(Code::StaleMarker, some_of(by_reason), reset());
    }
    if !operands.is_empty() {
        let evidence = format!(
            "driver-manager left {} paused, and is not running here",
            count(lines(&operands).len(), "GPU operand")
        );
        add(Code::OperandsPaused, evidence, reset());
    }
    for hold in assessment.ledger.active() {
        let Some(expires) = hold.expires.filter(|_| hold.is_expired(view.now())) else { continue };
        let name = &subject.meta().name;
        let release =
            subject.pick(Hint::nodemaint(["uncordon", name]), Hint::nodemaint(["pool", "unpause", name]));
        let evidence =
            format!("{} (\"{}\") expired {} ago", hold.id(), hold.reason, age(view.now(), expires));
        add(
            Code::HoldExpired,
            evidence,
            release.with(["--holder", &hold.holder]).to(format!("if {} is done", hold.user)),
        );
    }
    findings.extend(long_cordon(assessment, view));
    findings.extend(at_risk(assessment, view));
    findings
}

fn lines(draft: &Draft) -> Vec<(String, String)> {
    draft.writes().iter().flat_map(Write::lines).collect()
}

/// A hold with an expiry has said how long it takes.
fn long_cordon(assessment: &Assessment, view: &View) -> Option<Finding> {
    let subject = assessment.subject;
    let since = assessment
        .since()
        .filter(|since| subject.bit().on && view.now().duration_since(since.time) >= LONG)?;
    if assessment.verdict == Verdict::Orphaned
        || assessment.ledger.active().any(|hold| hold.expires.is_some())
    {
        return None;
    }
    let duration = format!("{}{}", if since.exact { "" } else { "at least " }, age(view.now(), since.time));
    let evidence = format!("{} for {duration}; claimed by {}", subject.bit_on(), assessment.holder_ids());
    Some(
        Finding::new(Code::LongCordon, subject.reference(), evidence)
            .following()
            .fix(Hint::why(&subject.reference())),
    )
}

fn at_risk<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let subject = assessment.subject;
    if !subject.bit().on || assessment.holders().next().is_none() {
        return None;
    }
    view.optional(|| assessment.uncordoners(view))
        .into_iter()
        .filter(|uncordoner| uncordoner.will_uncordon)
        .find_map(|uncordoner| {
            let others = assessment
                .claims
                .iter()
                .filter(|claim| claim.holds_the_bit() && !uncordoner.speaks_for.contains(&claim.id));
            let others = Some(join(others.map(|claim| &claim.id))).filter(|others| !others.is_empty())?;
            let evidence = format!(
                "{} will lift the {} when it is done, although {others} needs it",
                uncordoner.id,
                subject.bit_noun()
            );
            let fix = match uncordoner.keep {
                Some(_) => assessment.protection().to("to tell it, with a hold"),
                None => Hint::nodemaint(["status", "-w"]).to("since it cannot be told, to see when it does"),
            };
            Some(Finding::new(Code::CordonAtRisk, subject.reference(), evidence).fix(fix))
        })
}
