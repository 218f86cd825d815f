//! Findings that follow from the claims and markers on one node or pool.

use super::{Check, Finding, Severity};
use crate::claim::{Claim, Ends, Hold, Skips, Stage, Uncordoner};
use crate::diagnose::{Assessment, Symptoms, Verdict, signs_of_work};
use crate::plan::{Hint, Verb, Write};
use crate::rules::enforcement::Enforcement;
use crate::snapshot::{Kind, Lookup, Node, View};
use crate::words::{age, agree, join, some_of};

pub(super) static CORDON_LOST: Check = Check {
    code: "cordon-lost",
    summary: "its cordon was lifted",
    severity: Severity::Critical,
    stops_work: false,
    when: "A claim needs the cordon, and the node is schedulable",
    find: |scope| scope.nodes.iter().filter_map(|node| lost(&CORDON_LOST, node, scope.view)).collect(),
};

pub(super) static PAUSE_LOST: Check = Check {
    code: "pause-lost",
    summary: "its pause was lifted",
    severity: Severity::Critical,
    stops_work: false,
    when: "A claim needs the pause, and the pool is not paused",
    find: |scope| scope.pools.iter().filter_map(|pool| lost(&PAUSE_LOST, pool, scope.view)).collect(),
};

fn lost<'a>(check: &'static Check, assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    let subject = assessment.subject;
    (assessment.verdict == Verdict::Exposed).then(|| {
        let evidence =
            format!("it is not {}, although {} needs it to be", subject.bit_on(), assessment.holder_ids());
        Finding::new(check, subject.reference(), evidence)
            .fixes(assessment.protection(&format!("to put the {} back", subject.bit_noun()), view))
    })
}

pub(super) static ORPHANED_CLAIM: Check = Check {
    code: "orphaned-claim",
    summary: "one of its claims is orphaned",
    severity: Severity::Warning,
    stops_work: false,
    when: "Nobody will release a claim",
    find: |scope| scope.each(orphans),
};

fn orphans<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    assessment.orphans().next()?;
    let evidence = join(assessment.orphans().map(|claim| format!("{}: {}", claim.id, claim.evidence)));
    let finding = Finding::new(&ORPHANED_CLAIM, assessment.subject.reference(), &evidence);
    let Some(reset) = assessment.reset(view) else {
        let fix = match assessment.holders().next() {
            Some(_) => format!("nothing can be cleared until {} is done", assessment.holder_ids()),
            None => "install its controller again, which alone can remove what is left".to_owned(),
        };
        return Some(finding.fix(Hint::advice(fix)));
    };
    // reset goes ahead on a node that is named, so one that looks unfit is never slipped into a list.
    let is_fit = assessment.subject.node().is_some_and(|node| {
        let symptoms = Symptoms::of(node, view);
        symptoms.is_empty() && symptoms.gap.is_none() && signs_of_work(node, view).is_empty()
    });
    Some(if is_fit { finding.caused_by(evidence).fix(reset) } else { finding.fix(reset) })
}

pub(super) static STALE_MARKER: Check = Check {
    code: "stale-marker",
    summary: "a marker is left over",
    severity: Severity::Info,
    stops_work: false,
    when: "A marker belongs to no claim and would mislead a controller later, or the cordon's taint has outlived the cordon",
    find: |scope| {
        scope.each(|assessment, view| {
            stale_markers(assessment, view).into_iter().chain(stale_taint(assessment, view))
        })
    },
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
    let evidence = some_of(by_reason);
    let finding = Finding::new(&STALE_MARKER, subject.clone(), &evidence).fix(Hint::reset(&subject));
    // On an orphaned node the same command lifts the cordon too.
    Some(if subject.kind == Kind::Node && assessment.verdict != Verdict::Orphaned {
        finding.caused_by(evidence)
    } else {
        finding
    })
}

/// The node lifecycle controller takes this taint off within seconds of an uncordon.
fn stale_taint(assessment: &Assessment, view: &View) -> Option<Finding> {
    let node = assessment.subject.node().filter(|_| assessment.verdict == Verdict::Free)?;
    node.taint(Node::CORDON_TAINT)?;
    if node.last_writes.iter().any(|(_, time)| view.now().duration_since(*time).as_mins() < 2) {
        return None;
    }
    let evidence =
        format!("it is not cordoned, but the taint {} is left and keeps pods off", Node::CORDON_TAINT);
    let untaint = Hint::kubectl(["taint", "node", node.name(), &format!("{}-", Node::CORDON_TAINT)]);
    Some(
        Finding::new(&STALE_MARKER, node.meta.reference(), evidence)
            .fix(untaint.to("unless someone set the taint on purpose")),
    )
}

pub(super) static HOLD_EXPIRED: Check = Check {
    code: "hold-expired",
    summary: "a hold has expired",
    severity: Severity::Warning,
    stops_work: false,
    when: "A hold or a named skip has outlasted its `--for`, or a pool is held for nodes that have all been deleted",
    find: |scope| {
        [scope.each(expired_holds), scope.each(expired_skips), scope.each(held_for_nobody)].concat()
    },
};

fn held_for_nobody(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let is_gone = |name: &String| matches!(view.optional(|| view.node(name)), Lookup::Absent);
    let finding = |hold: &Hold| {
        hold.nodes.first().filter(|_| hold.only_for_nodes && hold.nodes.iter().all(is_gone))?;
        let is = agree(hold.nodes.len(), "is", "are");
        let evidence = format!("{} paused it for {}, which {is} gone", hold.id(), some_of(&hold.nodes));
        let fix = assessment.release_of(hold);
        Some(
            Finding::new(&HOLD_EXPIRED, assessment.subject.reference(), evidence)
                .fix(fix.to("to end that hold")),
        )
    };
    assessment.ledger.active().filter_map(finding).collect()
}

fn expired_holds(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let finding = |hold: &Hold| {
        let expires = hold.expires.filter(|_| hold.is_expired(view.now()) && hold.failure.is_none())?;
        let evidence =
            format!("{} (\"{}\") expired {} ago", hold.id(), hold.reason, age(view.now(), expires));
        let fix = assessment.release_of(hold).to(format!("if {} is done", hold.user));
        let finding = Finding::new(&HOLD_EXPIRED, assessment.subject.reference(), evidence).fix(fix);
        Some(assessment.subject.pick(
            finding.clone().caused_by(format!("{} (\"{}\") has expired", hold.id(), hold.reason)),
            finding,
        ))
    };
    assessment.ledger.active().filter_map(finding).collect()
}

fn expired_skips(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let node = assessment.subject.reference();
    let finding = |skip: Hold| {
        let expires = skip.expires.filter(|_| skip.is_expired(view.now()))?;
        let what = format!("the skip by {} (\"{}\")", skip.holder, skip.reason);
        let evidence = format!("{what} expired {} ago", age(view.now(), expires));
        let unskip = Hint::on(Verb::Unskip, &node).with("--holder", &skip.holder);
        let finding =
            Finding::new(&HOLD_EXPIRED, node.clone(), evidence).caused_by(format!("{what} has expired"));
        Some(finding.fix(unskip.to(format!("if {} agrees that the upgrade may go on", skip.user))))
    };
    Skips::named(assessment.subject.meta()).into_iter().filter_map(finding).collect()
}

pub(super) static LONG_CORDON: Check = Check {
    code: "long-cordon",
    summary: "it has been out for long",
    severity: Severity::Info,
    stops_work: false,
    when: "A cordon or a pause is older than `longCordon` (24 hours), and no hold gives it an expiry",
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
            .after_earlier_findings()
            .fix(Hint::why(&subject.reference())),
    )
}

pub(super) static CORDON_AT_RISK: Check = Check {
    code: "cordon-at-risk",
    summary: "it may be released too soon",
    severity: Severity::Warning,
    stops_work: false,
    when: "A controller will lift a cordon or a pause that another party holds",
    find: |scope| scope.each(at_risk),
};

fn at_risk<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Finding> {
    if !assessment.subject.bit().on || assessment.holders().next().is_none() {
        return None;
    }
    let uncordoners = assessment.known_uncordoners(view);
    let finding =
        uncordoners.iter().filter(|one| one.will_uncordon).find_map(|one| threat(assessment, one, view))?;
    (assessment.enforcement(view) != Some(Enforcement::Everyone)).then_some(finding)
}

fn threat<'a>(assessment: &Assessment<'a>, uncordoner: &Uncordoner, view: &View<'a>) -> Option<Finding> {
    let (subject, noun) = (assessment.subject, assessment.subject.bit_noun());
    // A program that is at work has usually finished before one that has yet to begin arrives.
    let is_at_risk = |claim: &&Claim| {
        claim.holds_the_bit()
            && !uncordoner.speaks_for.contains(&claim.id)
            && (uncordoner.stage != Stage::Idle || claim.ends == Ends::ByAPerson)
    };
    let others = join(assessment.claims.iter().filter(is_at_risk).map(|claim| &claim.id));
    if others.is_empty() {
        return None;
    }
    let evidence =
        format!("{} will lift the {noun} {}, although {others} needs it", uncordoner.name(), uncordoner.when);
    let lifter = uncordoner.id.party();
    let finding = Finding::new(&CORDON_AT_RISK, subject.reference(), &evidence)
        .summed_up_as(format!("its {noun} is at risk"));
    let protection = || assessment.protection(&format!("to keep {lifter} from lifting the {noun}"), view);
    Some(match (&uncordoner.keep, &uncordoner.remedy) {
        (Some(_), _) if subject.node().is_none() => finding.fixes(protection()),
        (Some(_), _) => {
            let holders = assessment.parties();
            let cause =
                format!("{lifter} will lift the {noun} {}, although {holders} needs it", uncordoner.when);
            finding.caused_by(cause).fixes(protection())
        }
        (None, Some(remedy)) => finding.fix(remedy.clone()),
        (None, None) => {
            let advice = format!(
                "this cannot be prevented, so warn whoever needs the {noun}: they must set it again afterwards"
            );
            subject.pick(finding.clone().caused_by(evidence), finding).fix(Hint::advice(advice))
        }
    })
}
