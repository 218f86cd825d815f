//! Programs' claims that will not end by themselves.

use jiff::SignedDuration;

use super::{Check, Finding, Scope, Severity};
use crate::claim::{Claim, ClaimId, Ends, LONGEST_START, Progress};
use crate::diagnose::{Assessment, Fact, HolderNames, Relevance, Weight};
use crate::plan::Hint;
use crate::rules::controller::{Controller, Liveness};
use crate::snapshot::{Kind, Pod, Selector, View};
use crate::words::span;

pub(super) static CLAIM_STALLED: Check = Check {
    code: "claim-stalled",
    summary: "nothing moves",
    severity: Severity::Warning,
    stops_work: true,
    when: "A program's claim cannot end by itself: its pod is Pending or failing, an object of its work on the node has failed, it is paused, or its fault has cleared. Or it is older than `stalledAfter` (2 hours)",
    find: all_stalled,
};

fn all_stalled(scope: &Scope) -> Vec<Finding> {
    // A node that is not Ready is rebooting, or is reported as unwell.
    let unexplained = scope.each_node().filter(|(node, assessment)| {
        !assessment.claims.is_empty() && node.is_ready() && !scope.is_stuck(node.name())
    });
    unexplained.filter_map(|(_, one)| one.holders().find_map(|claim| stalled(one, claim, scope))).collect()
}

fn stalled<'a>(assessment: &Assessment<'a>, claim: &Claim, scope: &Scope<'a, '_>) -> Option<Finding> {
    let (view, node, id) = (scope.view, assessment.subject.reference(), &claim.id);
    let progress = match id {
        ClaimId::Program(_) if claim.is_active() => progress_of(assessment, claim, view),
        ClaimId::UnknownWriter(_) | ClaimId::Manual => Progress::Unknown,
        _ => return None,
    };
    let finding = |why: String| Finding::new(&CLAIM_STALLED, node.clone(), format!("{id}: {why}"));
    let is_overdue = age_of(assessment, claim, view).is_some_and(|age| age >= view.config().stalled_after());
    let mut finding = match progress {
        Progress::Stalled { why, fix } => finding(why).fix(fix),
        Progress::Behind { why, fix } if is_overdue => {
            return Some(finding(why).fix(fix).after_earlier_findings());
        }
        Progress::Waits | Progress::Behind { .. } => return None,
        Progress::Unknown => by_the_evidence(assessment, claim, is_overdue, scope)?,
    };
    if !id.is_foreign() && assessment.subject.meta().deletion_timestamp.is_none() {
        finding.fixes.extend(assessment.ways_to_end(&[claim]));
    }
    Some(finding.after_earlier_findings())
}

fn progress_of<'a>(assessment: &Assessment<'a>, claim: &Claim, view: &View<'a>) -> Progress {
    let agents = || {
        let holder = HolderNames::of([claim], assessment.subject, view);
        let pods = assessment
            .subject
            .node()
            .filter(|_| holder.is_named())
            .map(|node| view.pods_on(node.name()).items);
        pods.into_iter().flatten().filter(move |pod| holder.runs(pod))
    };
    match Progress::of_workers(controller_without_a_node(assessment, claim, view), view) {
        Progress::Unknown => match assessment.progress(claim, view) {
            Progress::Unknown => view.optional(|| Progress::of_workers(agents(), view)),
            known => known,
        },
        stalled => stalled,
    }
}

fn age_of(assessment: &Assessment, claim: &Claim, view: &View) -> Option<SignedDuration> {
    // A cordon that the claim did not set may be much older than the claim.
    let cordoned = assessment.since().filter(|_| claim.explains_the_bit() && assessment.subject.bit().on);
    Some(view.now().duration_since(claim.since.or(cordoned.map(|since| since.time))?))
}

/// Goes by what the related objects say, and else by the claim's age.
fn by_the_evidence<'a>(
    assessment: &Assessment<'a>,
    claim: &Claim,
    is_overdue: bool,
    scope: &Scope<'a, '_>,
) -> Option<Finding> {
    let (view, id, age) = (scope.view, &claim.id, age_of(assessment, claim, scope.view));
    let is_down = |controller: &Controller| matches!(controller.liveness(view), Liveness::Down(_));
    // A node's deletion, or its writer's last write, may come long after the work began.
    let is_exact = assessment.since().is_some_and(|since| since.exact)
        && assessment.subject.meta().deletion_timestamp.is_none();
    let exact_age = age.filter(|_| is_exact);
    if exact_age.is_some_and(|age| age < LONGEST_START) {
        return None;
    }
    let related = scope.related(assessment);
    // A person's cordon may be meant to last, whatever fails on the node.
    let is_its_work = |fact: &&Fact| match id {
        ClaimId::Manual => {
            fact.object.kind == Kind::Generic && fact.relevance > Relevance::Nearby && !fact.is_from_a_pod
        }
        ClaimId::UnknownWriter(_) => fact.relevance > Relevance::Nearby,
        _ => fact.relevance == Relevance::Holder,
    };
    let lasts = |fact: &&Fact| match (fact.weight, fact.since) {
        (Weight::Failure, _) => fact.has_lasted(LONGEST_START, view.now()) || is_overdue,
        (Weight::Waiting, Some(_)) => fact.has_lasted(view.config().stalled_after(), view.now()),
        _ => false,
    };
    let is_of_this_claim = |fact: &&Fact| {
        // An Event may be left from before the claim, whose start is then the best that is known.
        if fact.times.is_some() { age } else { exact_age }
            .zip(fact.since)
            .is_none_or(|(age, since)| view.now().duration_since(since) < age + LONGEST_START)
    };
    let proof = related.facts.iter().filter(is_its_work).filter(is_of_this_claim).find(lasts);
    let is_late = is_overdue && claim.ends != Ends::ByAPerson;
    if !(proof.is_some() || is_late) || claim.controller.is_some_and(is_down) {
        return None;
    }
    let held =
        format!("{id} has held the node{}", age.map(|age| format!(" for {}", span(age))).unwrap_or_default());
    let finding = |evidence| Finding::new(&CLAIM_STALLED, assessment.subject.reference(), evidence);
    Some(match related.cause().or(related.facts.first().filter(|fact| fact.weight > Weight::Note)) {
        Some(cause) => finding(held).caused_by(format!("{id} holds them")).quoting(Some(cause)),
        None => finding(format!("{held}, and nothing shows what it waits for"))
            .caused_by(format!("{id} has held them for a long time, and nothing shows what it waits for"))
            .fix(its_log(claim, view)),
    })
}

/// A controller that drains the only node that it fits on waits for its own cordon to end.
fn controller_without_a_node<'a>(assessment: &Assessment, claim: &Claim, view: &View<'a>) -> Option<&'a Pod> {
    let controller = claim.controller.filter(|_| assessment.subject.bit().on)?;
    let deployment =
        view.optional(|| controller.deployment(view)).found().filter(|found| found.ready_replicas == 0)?;
    let has_no_node = |pod: &Pod| !pod.unschedulable.is_empty() && !pod.tolerates_the_cordon;
    let (namespace, selector) = (&deployment.meta.namespace, Selector::from(&deployment.pod_labels));
    view.optional(|| view.selected(Kind::Pod, namespace, &selector, ("unschedulable", has_no_node))).pop()
}

fn its_log(claim: &Claim, view: &View) -> Hint {
    match claim.controller.and_then(|controller| view.optional(|| controller.deployment(view)).found()) {
        Some(found) => Hint::look(["logs", &found.meta.reference().path(), "--all-containers", "--tail=200"])
            .within(&found.meta.namespace)
            .to("to see what it is doing"),
        None => Hint::advice(format!("look in the log of {} for this node", claim.id)),
    }
}
