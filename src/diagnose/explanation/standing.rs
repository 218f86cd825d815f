//! Why a node or a pool is as it is, and whether anybody must act.

use crate::claim::{Claim, ClaimId, Drains, Ends, Halt, Hold, Quote};
use crate::diagnose::{
    Assessment, Cause, Examination, Fact, Finding, Part, Problem, Progress, ProgressByClaim, Related,
    Severity, Stopped, Symptom, Theme, Verdict,
};
use crate::plan::Hint;
use crate::snapshot::{Kind, ObjectRef, Query, View};

pub(crate) struct Explanation {
    pub progress: ProgressByClaim,
    /// The finding that best says what is wrong.
    pub cause: Option<Cause>,
    /// The highest of all the findings that touch it.
    pub severity: Option<Severity>,
    /// One of those findings is read once more before it is reported.
    pub is_doubtful: bool,
    /// What a related object says that is worth a look, though it proves no finding.
    pub clue: Option<Fact>,
    /// The node has a symptom that no reboot and no upgrade accounts for.
    is_unwell: bool,
    /// The command that shows an object which tells of an unknown holder's work.
    pub record: Option<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// `doctor` has a finding about it.
    NeedsAttention,
    /// It is held, and nothing proves either that all is well or that it is not.
    Unproven,
    /// Each program that holds it is seen to move, and each hold is within its terms.
    AsPlanned,
    Free,
}

impl Explanation {
    pub fn of(assessment: &Assessment, examination: &Examination, view: &View) -> Self {
        let subject = assessment.subject.reference();
        let mut progress = examination.progress_of(&subject);
        for (finding, part) in examination.findings_on(&subject) {
            for claim in assessment.holders().filter(|claim| part != Part::Culprit && stops(finding, claim)) {
                if !matches!(progress.get(&claim.id), Some(Progress::Stuck(_))) {
                    progress.insert(claim.id.clone(), Progress::Stuck(halt_of(finding, &subject)));
                }
            }
        }
        let cause = examination.cause_of(&subject);
        if cause.as_ref().is_some_and(|cause| cause.finding.theme() == Theme::Pods) {
            // Whoever may be draining the node is not seen to get on while a pod cannot go.
            for claim in assessment.holders().filter(|claim| claim.drains == Drains::Perhaps) {
                if let Some(moving) = progress.get_mut(&claim.id).filter(|progress| progress.is_moving()) {
                    *moving = Progress::Silent { since: moving.since(), awaits: None };
                }
            }
        }
        let findings = examination.findings_on(&subject);
        let explanation = Explanation {
            progress,
            cause,
            severity: findings.iter().map(|(finding, _)| finding.check.severity).max(),
            is_doubtful: findings.iter().any(|(finding, _)| finding.is_doubtful()),
            record: examination.record_of_a_stranger(&subject).cloned(),
            is_unwell: examination.finds_unwell(&subject),
            clue: examination.clue_about(&subject).cloned(),
        };
        explanation.note_unread_pods(assessment, view);
        explanation
    }

    pub fn standing<'a>(&self, assessment: &Assessment<'a>, view: &View<'a>) -> Standing {
        let part = self.cause.as_ref().map(|cause| cause.part);
        match (assessment.verdict, part) {
            // A node that only waits for its turn is in service meanwhile.
            (Verdict::Free, None | Some(Part::Victim)) => Standing::Free,
            (Verdict::Exposed | Verdict::Orphaned, _) | (_, Some(_)) => Standing::NeedsAttention,
            _ if assessment.lost_pause(view).is_some() => Standing::Unproven,
            _ if assessment.claims.iter().all(|claim| self.is_planned(claim, assessment, view)) => {
                Standing::AsPlanned
            }
            _ => Standing::Unproven,
        }
    }

    /// The examination searches only around what is held or unwell. `why` searches around whatever it is asked about.
    pub fn with_a_clue_from(mut self, related: &Related, view: &View) -> Self {
        if self.clue.is_none() {
            self.clue = related.clue(view).cloned();
        }
        self
    }

    /// A program's pod may be failing unseen, so pods that cannot be read make the answer partial.
    fn note_unread_pods(&self, assessment: &Assessment, view: &View) {
        let is_a_programs = |id: &ClaimId| matches!(id, ClaimId::Program(_));
        if let Some(node) = assessment.subject.node().filter(|_| self.progress.keys().any(is_a_programs)) {
            let _ = view.require(Query::all(Kind::Pod).on(node.name()));
        }
    }

    fn is_planned(&self, claim: &Claim, assessment: &Assessment, view: &View) -> bool {
        match assessment.ledger.active().find(|hold| hold.id() == claim.id) {
            Some(hold) => is_within_its_terms(hold, view),
            None => self.is_seen_to_move(claim),
        }
    }

    pub(super) fn is_seen_to_move(&self, claim: &Claim) -> bool {
        claim.is_active()
            && matches!(claim.ends, Ends::ByItself | Ends::Now)
            && self.clue.is_none()
            && !self.is_unwell
            && self.progress.get(&claim.id).is_some_and(Progress::is_moving)
    }

    /// Whether waiting is all that it takes for the subject to be free.
    pub(super) fn ends_by_itself(&self, assessment: &Assessment) -> bool {
        self.cause.is_none()
            && !assessment.claims.is_empty()
            && assessment.claims.iter().all(|claim| self.is_seen_to_move(claim))
    }

    /// The cause, unless it only repeats the verdict or the age of the cordon.
    pub fn telling_cause(&self) -> Option<&Cause> {
        self.cause.as_ref().filter(|cause| match cause.finding.theme() {
            Theme::Age => false,
            Theme::Claims => cause.part != Part::Subject,
            _ => true,
        })
    }

    /// Whether the cause is one that keeps a holder's work from going on.
    pub fn is_stuck(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause.finding.theme() != Theme::Health)
            && self.progress.values().any(|progress| matches!(progress, Progress::Stuck(_)))
    }
}

/// The gravest one. A program that is at work on a node makes it unfit on purpose, and that is no news.
pub(super) fn telling_symptom<'s>(assessment: &Assessment, symptoms: &'s [Symptom]) -> Option<&'s Symptom> {
    let is_at_work = |claim: &Claim| claim.is_active() && matches!(claim.id, ClaimId::Program(_));
    let is_worked_on = assessment.claims.iter().any(is_at_work);
    symptoms.iter().find(|symptom| !is_worked_on || !matches!(symptom.problem, Problem::Reported(_)))
}

fn is_within_its_terms(hold: &Hold, view: &View) -> bool {
    match &hold.run {
        Some(run) => run.is_alive(view),
        None => hold.failure.is_none() && !hold.is_expired(view.now()),
    }
}

fn stops(finding: &Finding, claim: &Claim) -> bool {
    match &finding.stops {
        Some(Stopped::Claim(id)) => *id == claim.id,
        Some(Stopped::Controller(controller)) => claim.controller == Some(controller),
        None => false,
    }
}

fn halt_of(finding: &Finding, subject: &ObjectRef) -> Halt {
    let object = finding.object.as_ref().unwrap_or(subject).clone();
    Halt {
        summary: finding.summary.clone(),
        fix: finding.fixes.first().cloned().unwrap_or_else(|| Hint::describe(&object)),
        quote: finding.lead.clone().unwrap_or(Quote { object, says: finding.evidence.clone(), since: None }),
    }
}
