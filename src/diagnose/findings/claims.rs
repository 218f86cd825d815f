//! Findings that follow from the claims and markers on one node or pool.

use super::{Check, Finding, Severity};
use crate::claim::Hold;
use crate::diagnose::{Assessment, Verdict};
use crate::plan::{Hint, Write};
use crate::snapshot::View;
use crate::words::{age, agree, join, some_of};

pub(super) static CORDON_LOST: Check = Check {
    code: "cordon-lost",
    severity: Severity::Critical,
    stops_work: false,
    when: "A claim needs the cordon, and the node is schedulable",
    find: |scope| scope.nodes.iter().filter_map(|node| lost(&CORDON_LOST, node)).collect(),
};

pub(super) static PAUSE_LOST: Check = Check {
    code: "pause-lost",
    severity: Severity::Critical,
    stops_work: false,
    when: "A claim needs the pause, and the pool is not paused",
    find: |scope| scope.pools.iter().filter_map(|pool| lost(&PAUSE_LOST, pool)).collect(),
};

fn lost(check: &'static Check, assessment: &Assessment) -> Option<Finding> {
    let subject = assessment.subject;
    (assessment.verdict == Verdict::Exposed).then(|| {
        let evidence = format!("it is not {}, and {} needs that", subject.bit_on(), assessment.holder_ids());
        Finding::new(check, subject.reference(), evidence).fix(assessment.protection())
    })
}

pub(super) static ORPHANED_CLAIM: Check = Check {
    code: "orphaned-claim",
    severity: Severity::Warning,
    stops_work: false,
    when: "Nobody will release a claim",
    find: |scope| scope.each(orphans),
};

fn orphans(assessment: &Assessment, _view: &View) -> Option<Finding> {
    let orphans: Vec<_> = assessment.orphans().collect();
    orphans.first()?;
    let subject = assessment.subject.reference();
    let mut fix = Hint::reset(&subject);
    if assessment.verdict != Verdict::Orphaned && orphans.iter().all(|claim| claim.cleanup.is_empty()) {
        fix = fix.to(format!("once {} is done", assessment.holder_ids()));
    }
    let evidence = join(orphans.iter().map(|claim| format!("{}: {}", claim.id, claim.evidence)));
    Some(Finding::new(&ORPHANED_CLAIM, subject, evidence).fix(fix))
}

pub(super) static STALE_MARKER: Check = Check {
    code: "stale-marker",
    severity: Severity::Info,
    stops_work: false,
    when: "A marker belongs to no claim, and would mislead a controller later",
    find: |scope| scope.each(stale_markers),
};

fn stale_markers<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let draft = assessment.stale_markers(view);
    let changes: Vec<_> = draft.writes().iter().flat_map(Write::changes).collect();
    changes.first()?;
    let by_reason = changes.chunk_by(|one, next| one.reason == next.reason).map(|same| {
        let markers = some_of(same.iter().map(|change| change.edit.field()));
        format!("{markers} {} left; {}", agree(same.len(), "is", "are"), same[0].reason)
    });
    let subject = assessment.subject.reference();
    Some(Finding::new(&STALE_MARKER, subject.clone(), some_of(by_reason)).fix(Hint::reset(&subject)))
}

pub(super) static HOLD_EXPIRED: Check = Check {
    code: "hold-expired",
    severity: Severity::Warning,
    stops_work: false,
    when: "A hold has outlasted its `--for`",
    find: |scope| scope.each(expired_holds),
};

fn expired_holds(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let finding = |hold: &Hold| {
        let expires = hold.expires.filter(|_| hold.is_expired(view.now()))?;
        let evidence =
            format!("{} (\"{}\") expired {} ago", hold.id(), hold.reason, age(view.now(), expires));
        let fix =
            assessment.release().with(["--holder", &hold.holder]).to(format!("if {} is done", hold.user));
        Some(Finding::new(&HOLD_EXPIRED, assessment.subject.reference(), evidence).fix(fix))
    };
    assessment.ledger.active().filter_map(finding).collect()
}

pub(super) static LONG_CORDON: Check = Check {
    code: "long-cordon",
    severity: Severity::Info,
    stops_work: false,
    when: "A cordon or a pause is a day old or more, and no hold gives it an expiry",
    find: |scope| scope.each(long_cordon),
};

/// A hold with an expiry has said how long it takes.
fn long_cordon(assessment: &Assessment, view: &View) -> Option<Finding> {
    let subject = assessment.subject;
    let since = assessment.since().filter(|since| {
        subject.bit().on && view.now().duration_since(since.time) >= view.config().long_cordon()
    })?;
    if assessment.verdict == Verdict::Orphaned
        || assessment.ledger.active().any(|hold| hold.expires.is_some())
    {
        return None;
    }
    let duration = format!("{}{}", if since.exact { "" } else { "at least " }, age(view.now(), since.time));
    let evidence = format!("{} for {duration}; claimed by {}", subject.bit_on(), assessment.holder_ids());
    Some(
        Finding::new(&LONG_CORDON, subject.reference(), evidence)
            .following()
            .fix(Hint::why(&subject.reference())),
    )
}

pub(super) static CORDON_AT_RISK: Check = Check {
    code: "cordon-at-risk",
    severity: Severity::Warning,
    stops_work: false,
    when: "A controller will lift a cordon or a pause that another party holds",
    find: |scope| scope.each(at_risk),
};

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
            Some(Finding::new(&CORDON_AT_RISK, subject.reference(), evidence).fix(fix))
        })
}
