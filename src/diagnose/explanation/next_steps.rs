//! What to run next. The first step comes from the same fact as the headline.

use super::Explanation;
use super::standing::telling_symptom;
use crate::claim::manager::{WriterKind, names_a_program};
use crate::claim::{Claim, ClaimId, Ends, Hold};
use crate::diagnose::findings::steps_by_hand;
use crate::diagnose::{Assessment, Diagnosis, Symptoms, Theme, Verdict, remedies};
use crate::forecast::{DrainOrder, Forecast};
use crate::plan::{Hint, Verb};
use crate::rules::drain::{DrainRules, refusing_budget};
use crate::rules::workload::{Workload, deployment_of};
use crate::snapshot::{ConfigMap, GapCause, Pod, View};

impl Explanation {
    /// `diagnosis` has the findings that touch the subject.
    pub fn next_steps<'a>(
        &self,
        assessment: &Assessment<'a>,
        diagnosis: &Diagnosis,
        view: &View<'a>,
    ) -> Vec<Hint> {
        let mut hints = of_the_verdict(assessment, view);
        let surge = surge(assessment, view);
        hints.extend(self.of_the_cause(assessment, surge.as_ref(), view));
        hints.extend(assessment.reset(view));
        hints.extend(assessment.unread().map(Hint::close));
        hints.extend(surge);
        let fixes: Vec<Hint> = diagnosis.groups.iter().flat_map(remedies).cloned().collect();
        // A command of ours among the fixes is a better way out than going past the claim.
        let has_a_way_out = fixes.iter().any(Hint::is_our_remedy);
        let is_a_last_resort = |hint: &Hint| {
            (assessment.is_freed_by(hint) && !hint.is_our_remedy()) || hint.has_flag("--override")
        };
        let (last_resorts, fixes): (Vec<Hint>, Vec<Hint>) = fixes.into_iter().partition(is_a_last_resort);
        hints.extend(fixes);
        hints.extend(last_resorts);
        if let Some(node) = assessment.subject.node() {
            hints.extend(steps_by_hand(node, view));
        }
        let itself = Hint::why(&assessment.subject.reference());
        hints.retain(|hint| !hint.is_the_same_command(&itself));
        if matches!(assessment.verdict, Verdict::Held | Verdict::Unverified) {
            let more = self.ways_to_the_end(assessment, hints.is_empty(), has_a_way_out, view);
            hints.extend(more);
        }
        without_repeats(assessment.after_the_repair(hints, view))
    }

    fn of_the_cause<'a>(
        &self,
        assessment: &Assessment<'a>,
        surge: Option<&Hint>,
        view: &View<'a>,
    ) -> Vec<Hint> {
        let mut hints = Vec::new();
        if let Some(cause) = self.telling_cause() {
            if cause.finding.theme() == Theme::Pods {
                hints.extend(surge.cloned());
            }
            // The ways past a stuck holder can wait until the other findings have had their say.
            let most = if cause.finding.theme() == Theme::Progress { 1 } else { usize::MAX };
            hints.extend(cause.finding.fixes.iter().take(most).cloned());
            return hints;
        }
        if assessment.verdict != Verdict::Orphaned {
            hints.extend(self.clue.as_ref().map(|fact| fact.look.clone()));
        }
        if let Some(node) = assessment.subject.node().filter(|_| !self.ends_by_itself(assessment)) {
            let symptoms = Symptoms::of(node, view).all;
            hints.extend(
                telling_symptom(assessment, &symptoms).map(|symptom| symptom.remedy(node, view.now())),
            );
        }
        hints
    }

    /// How the holders' claims come to an end.
    fn ways_to_the_end<'a>(
        &self,
        assessment: &Assessment<'a>,
        is_first: bool,
        has_a_way_out: bool,
        view: &View<'a>,
    ) -> Vec<Hint> {
        let mut hints = releases(assessment);
        let is_for_a_person =
            |claim: &&Claim| needs_a_person(claim) && (claim.id.is_foreign() || !has_a_way_out);
        let for_a_person: Vec<&Claim> = assessment.holders().filter(is_for_a_person).collect();
        let ways = assessment.ways_to_end(&for_a_person, self.record.clone());
        // Nobody is told to go past a claim before being told where to look.
        let ends_a_claim = |hint: &Hint| hint.is_our_remedy() || matches!(hint, Hint::Kubectl { .. });
        if is_first && hints.is_empty() && ways.first().is_none_or(ends_a_claim) {
            hints.extend(self.where_to_look(assessment, view));
        }
        hints.extend(ways);
        if let Some(node) = assessment.subject.node().filter(|_| self.ends_by_itself(assessment)) {
            hints.push(Hint::wait(node.name(), "free"));
        }
        hints.extend(how_to_declare(assessment));
        hints
    }

    /// For the first claim that is not seen to end by itself.
    fn where_to_look(&self, assessment: &Assessment, view: &View) -> Option<Hint> {
        for claim in assessment.holders() {
            let Some(progress) = self.progress.get(&claim.id) else { continue };
            // The command that ends such a claim says itself when to run it.
            let is_a_persons_to_end = claim.uncordons_when_ended_by_hand && claim.waits_for.is_some();
            if is_a_persons_to_end || self.is_seen_to_move(claim) {
                continue;
            }
            let look = progress.awaits().and_then(|awaited| awaited.look.clone());
            return Some(look.unwrap_or_else(|| claim.where_to_look(view)));
        }
        None
    }
}

/// What restores a lost cordon or pause comes before all else, and so does what clears a proven orphan.
fn of_the_verdict<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Vec<Hint> {
    let subject = assessment.subject;
    let mut hints = Vec::new();
    if assessment.verdict == Verdict::Exposed {
        hints.extend(assessment.protection(&format!("to put the {} back", subject.bit_noun()), view));
    }
    if let Some((pool, holder)) = assessment.lost_pause(view) {
        let again = Hint::hold(&subject.reference()).with_switch("--pause-pool").with("--holder", holder);
        hints.push(again.to(format!("to pause {} again", pool.meta.reference())));
    }
    if assessment.verdict == Verdict::Orphaned {
        hints.extend(assessment.reset(view));
    }
    hints
}

/// A command is given once, with the first purpose that it has. Of like looks, the first is the example.
fn without_repeats(hints: Vec<Hint>) -> Vec<Hint> {
    let mut kept: Vec<Hint> = Vec::new();
    for hint in hints {
        let is_a_look = matches!(hint, Hint::Look { .. }) && !hint.purpose().is_empty();
        let repeats = |earlier: &Hint| {
            earlier.is_the_same_command(&hint) || (is_a_look && earlier.purpose() == hint.purpose())
        };
        match kept.iter_mut().find(|earlier| repeats(earlier)) {
            Some(earlier) if earlier.purpose().is_empty() => *earlier = hint,
            Some(_) => {}
            None => kept.push(hint),
        }
    }
    kept
}

/// For a pod that its budget keeps, and that a restart would move with no gap.
fn surge<'a>(assessment: &Assessment<'a>, view: &View<'a>) -> Option<Hint> {
    let node = assessment.subject.node().filter(|node| node.bit.on)?;
    let is_kept = |pod: &&Pod| {
        deployment_of(pod, view).is_some_and(|found| found.replicas == 1)
            && refusing_budget(pod, view).is_some()
    };
    let kept: Vec<_> =
        view.optional(|| view.pods_on(node.name()).items.into_iter().filter(is_kept).collect());
    kept.first()?;
    let forecast = Forecast::of(&DrainOrder::together(&[node]), &DrainRules::allowing_all(), view);
    let can_surge = |pod: &&Pod| {
        forecast.consequences.iter().any(|one| one.can_surge && one.workload == Workload::of(pod))
    };
    let pod = kept.into_iter().find(can_surge)?;
    let deployment = deployment_of(pod, view)?.meta.reference();
    let purpose = format!("to move {} with no gap", pod.meta.name);
    Some(match assessment.ledger.active().find(|hold| hold.run.is_none()) {
        Some(hold) => Hint::on(Verb::Drain, &node.meta.reference())
            .with("--holder", &hold.holder)
            .with_switch("--surge")
            .to(purpose),
        // A drain of ours would add a hold that someone must then release.
        None => Hint::kubectl(["rollout", "restart", &deployment.path()])
            .within(&deployment.namespace)
            .to(format!("{purpose}, as drain --surge would")),
    })
}

fn releases(assessment: &Assessment) -> Vec<Hint> {
    let release = |hold: &Hold| assessment.release_of(hold).to(format!("when {} is done", hold.holder));
    // Under a run, or after one has failed, the work on the node may be half done.
    assessment
        .ledger
        .active()
        .filter(|hold| hold.failure.is_none() && hold.run.is_none())
        .map(release)
        .collect()
}

fn how_to_declare(assessment: &Assessment) -> Option<Hint> {
    let writer = assessment.subject.node()?.bit.manager()?;
    let is_unknown = assessment.holders().any(|claim| claim.id == ClaimId::UnknownWriter(writer.to_owned()));
    let how = match WriterKind::of(Some(writer)) {
        WriterKind::Program if names_a_program(writer) => {
            format!("{writer} is a program of yours, declare it (writers: [{writer}])")
        }
        WriterKind::Shared => {
            "it is a program of yours, declare the marks that it leaves (holdsWhile)".to_owned()
        }
        _ => return None,
    };
    let place = format!("the ConfigMap {}/{}", ConfigMap::NAMESPACE, ConfigMap::NAME);
    is_unknown.then(|| Hint::advice(format!("if {how} in {place}")))
}

/// Holds have a command of their own.
fn needs_a_person(claim: &Claim) -> bool {
    // Where reading more would settle it, that is the next step, and not an override.
    let can_be_settled =
        claim.unread.as_ref().is_some_and(|gap| !matches!(gap.cause, GapCause::Inconclusive(_)));
    !claim.id.is_hold() && !can_be_settled && (claim.ends == Ends::ByAPerson || !claim.is_active())
}
