//! An explanation in a few sentences: who holds it, what is wrong, and when it last moved.

use super::Explanation;
use super::standing::telling_symptom;
use crate::claim::{Claim, ClaimId};
use crate::diagnose::{Assessment, Cause, Part, Problem, Progress, Symptom, Theme, Trouble, Verdict};
use crate::rules::upgrade::{Driver, Versions};
use crate::snapshot::{Node, Taint, View};
use crate::words::{age, agree, capitalized, excerpt, some_of};

impl Explanation {
    /// The answer, and perhaps a second line. `symptoms` are the node's, the gravest first.
    pub fn headline<'a>(
        &self,
        assessment: &Assessment<'a>,
        symptoms: &[Symptom],
        view: &View<'a>,
    ) -> Vec<String> {
        let mut lines = match assessment.verdict {
            Verdict::Free => self.of_a_free_one(assessment, symptoms, view),
            Verdict::Exposed => vec![exposed(assessment)],
            Verdict::Orphaned => vec![orphaned(assessment, view)],
            Verdict::Held | Verdict::Unverified => self.of_a_held_one(assessment, view),
        };
        if !matches!(assessment.verdict, Verdict::Exposed | Verdict::Orphaned) {
            lines.extend(self.where_to_look_first(assessment));
        }
        if let Some(symptom) = self.untold_symptom(assessment, symptoms) {
            lines.push(match &symptom.problem {
                Problem::Reported(text) => format!("{}.", capitalized(text)),
                _ => format!("The node {}.", symptom.in_short(view.now())),
            });
        }
        let rest = lines.split_off(1);
        if !rest.is_empty() {
            lines.push(rest.join(" "));
        }
        lines
    }

    /// The gravest symptom, unless the answer has it already, or the holder's work accounts for it.
    fn untold_symptom<'s>(&self, assessment: &Assessment, symptoms: &'s [Symptom]) -> Option<&'s Symptom> {
        let is_told = match assessment.verdict {
            Verdict::Free => true,
            Verdict::Exposed | Verdict::Orphaned => false,
            Verdict::Held | Verdict::Unverified => {
                self.is_stuck()
                    || self.cause.as_ref().is_some_and(|cause| cause.finding.theme() == Theme::Health)
            }
        };
        if is_told { None } else { telling_symptom(assessment, symptoms) }
    }

    /// The claim whose evidence the headline gives, so that the table need not.
    pub fn claim_in_the_headline<'c>(&self, assessment: &'c Assessment) -> Option<&'c Claim> {
        if assessment.verdict != Verdict::Held {
            return None;
        }
        let active: Vec<&Claim> = assessment.claims.iter().filter(|claim| claim.is_active()).collect();
        let [only] = active[..] else { return None };
        let is_alone =
            assessment.claims.len() == 1 && self.ending_of_the_first_sentence(assessment).is_none();
        (only.id == ClaimId::Manual || is_alone).then_some(only)
    }

    fn of_a_free_one(&self, assessment: &Assessment, symptoms: &[Symptom], view: &View) -> Vec<String> {
        let subject = assessment.subject;
        let (name, on) = (subject.reference().argument(), subject.bit_on());
        let takes_work =
            subject.node().is_some_and(|node| node.is_ready() && !node.taints.iter().any(keeps_work_off));
        let start =
            if takes_work { format!("{name} is in service") } else { format!("{name} has no holder") };
        let is_tainted = subject.node().is_some_and(|node| Trouble::of(node, view) == Some(Trouble::Tainted));
        match (self.telling_cause(), symptoms.first()) {
            (Some(cause), _) if cause.finding.theme() == Theme::Health => {
                vec![format!("{start}, and {}.", predicate(&cause.finding.summary))]
            }
            (Some(cause), _) if cause.part == Part::Subject => {
                vec![format!("{start}, but {}.", cause.finding.summary)]
            }
            (cause, Some(symptom)) => {
                let first = format!("{start}, and {}.", symptom.in_short(view.now()));
                [first].into_iter().chain(cause.map(sentence_of)).collect()
            }
            (Some(cause), None) => vec![format!("{start}."), sentence_of(cause)],
            (None, None) if is_tainted => {
                vec![format!("{name} has no holder, but a taint keeps most pods off it.")]
            }
            (None, None) if self.clue.is_some() => vec![format!("{start}, but something is amiss.")],
            (None, None) if assessment.gaps.is_empty() => {
                vec![format!("{name} is free: it is not {on}, and nobody claims it.")]
            }
            (None, None) => {
                vec![format!(
                    "{name} is free as far as could be read: it is not {on}, and no claim was found."
                )]
            }
        }
    }

    fn of_a_held_one<'a>(&self, assessment: &Assessment<'a>, view: &View<'a>) -> Vec<String> {
        let ending = self.ending_of_the_first_sentence(assessment);
        let active: Vec<&Claim> = assessment.claims.iter().filter(|claim| claim.is_active()).collect();
        let is_by_hand = matches!(active[..], [only] if only.id == ClaimId::Manual);
        let mut lines = Vec::new();
        if assessment.verdict == Verdict::Unverified || is_by_hand {
            lines.push(if is_by_hand {
                by_hand(assessment, active[0], view)
            } else {
                unverified(assessment)
            });
            lines.extend(self.telling_cause().map(|cause| self.sentence_beside_a_holder(cause)));
        } else {
            let name = assessment.subject.reference().argument();
            let start =
                format!("{name} is held by {}", some_of(active.iter().map(|claim| claim.id.in_short())));
            match (&ending, self.claim_in_the_headline(assessment)) {
                (Some(ending), _) => lines.push(format!("{start}, {ending}.")),
                (None, Some(only)) => lines.push(format!("{start}{}.", what_it_does(only, assessment, view))),
                (None, None) => lines.push(format!("{start}.")),
            }
            if ending.is_none() {
                lines.extend(self.telling_cause().map(sentence_of));
            }
        }
        if !self.is_stuck()
            && self.cause.as_ref().is_none_or(|cause| cause.finding.theme() != Theme::Progress)
        {
            lines.extend(self.of_the_progress(assessment, view));
        }
        if !assessment.subject.bit().on {
            lines.push(without_the_cordon(assessment));
        }
        lines
    }

    /// What follows "gpu-1 is held by kured,".
    fn ending_of_the_first_sentence(&self, assessment: &Assessment) -> Option<String> {
        let finding = &self.telling_cause().filter(|cause| cause.part != Part::Culprit)?.finding;
        match finding.theme() {
            _ if self.is_stuck() => Some(format!("and is stuck: {}", finding.summary)),
            Theme::Health => Some(format!("and {}", predicate(&finding.summary))),
            Theme::Progress => match finding.summary.strip_prefix(&assessment.parties()) {
                Some(rest) => Some(format!("which{rest}")),
                None => Some(format!("and {}", finding.summary)),
            },
            _ => None,
        }
    }

    fn sentence_beside_a_holder(&self, cause: &Cause) -> String {
        if self.is_stuck() {
            format!("The work on it is stuck: {}.", cause.finding.summary)
        } else {
            sentence_of(cause)
        }
    }

    /// Of the program that has been still for longest.
    fn of_the_progress(&self, assessment: &Assessment, view: &View) -> Option<String> {
        let mut programs = Vec::new();
        for claim in assessment.holders().filter(|claim| claim.id != ClaimId::Manual) {
            programs.extend(self.progress.get(&claim.id).map(|progress| (claim, progress)));
        }
        let (claim, progress) = programs.into_iter().min_by_key(|(_, one)| (one.is_moving(), one.since()))?;
        let is_alone = assessment.claims.len() == 1 && self.telling_cause().is_none();
        let who = if is_alone { "It".to_owned() } else { claim.id.in_short() };
        let now = view.now();
        let waits = progress.awaits().map(|awaited| format!("{who} waits for {}.", awaited.what));
        let moved = match progress {
            // That it has moved does not show that an unverified holder still wants the node.
            _ if !claim.is_active() && (progress.is_moving() || self.telling_cause().is_some()) => None,
            Progress::Silent { since: None, .. } if self.telling_cause().is_some() || !claim.is_active() => {
                None
            }
            Progress::Moving { last: Some(last), .. } => {
                Some(format!("{who} last moved {} ago: {}.", age(now, last.time), last.what))
            }
            Progress::Silent { since: Some(since), .. } => {
                Some(format!("{who} has not moved for {}.", age(now, *since)))
            }
            Progress::Silent { since: None, .. } => {
                Some(format!("When {} last moved is not known.", if is_alone { "it" } else { &who }))
            }
            Progress::Moving { last: None, .. } | Progress::Stuck(_) => None,
        };
        match (moved, waits) {
            (Some(moved), Some(waits)) => Some(format!("{moved} {waits}")),
            (moved, waits) => moved.or(waits),
        }
    }

    /// Names the object that the first step shows, where the summary has not.
    fn where_to_look_first(&self, assessment: &Assessment) -> Option<String> {
        let object = match self.telling_cause() {
            Some(cause) if cause.finding.is_the_holders_error || cause.finding.theme() == Theme::Pods => {
                return None;
            }
            Some(cause) => &cause.finding.lead.as_ref()?.object,
            None => &self.clue.as_ref()?.object,
        };
        (*object != assessment.subject.reference()).then(|| format!("Look first at {object}."))
    }
}

fn keeps_work_off(taint: &Taint) -> bool {
    taint.is_meant_to_pass() || taint.key == Node::CORDON_TAINT
}

/// "has been unwell for 3d", of "it has been unwell for 3d".
fn predicate(summary: &str) -> &str {
    summary.strip_prefix("it ").unwrap_or(summary)
}

fn sentence_of(cause: &Cause) -> String {
    let summary = &cause.finding.summary;
    match cause.part {
        // It begins with the id of a claim, which keeps its case.
        Part::Subject if cause.finding.theme() == Theme::Progress => format!("{summary}."),
        Part::Subject => format!("{}.", capitalized(summary)),
        Part::Victim => format!("It waits behind another problem: {summary}."),
        Part::Culprit => format!("It holds up other work: {summary}."),
    }
}

/// What follows "gpu-1 is held by kured".
fn what_it_does<'a>(claim: &Claim, assessment: &Assessment<'a>, view: &View<'a>) -> String {
    if let Some(node) = assessment.subject.node()
        && let Some(driver) = Driver::ALL.into_iter().find(|driver| driver.claim_id() == claim.id)
        && let Some(clause) = Versions::of(driver, node, view).clause("it")
    {
        return format!(", which {clause}");
    }
    format!(": {}", claim.evidence)
}

/// " 3d2h ago", or " at least 3d2h ago" if only the writer's last write is known.
fn when(assessment: &Assessment, view: &View) -> String {
    match assessment.since() {
        Some(since) if since.exact => format!(" {} ago", age(view.now(), since.time)),
        Some(since) => format!(" at least {} ago", age(view.now(), since.time)),
        None => String::new(),
    }
}

fn by_hand(assessment: &Assessment, claim: &Claim, view: &View) -> String {
    let subject = assessment.subject;
    let (name, on) = (subject.reference().argument(), subject.bit_on());
    let tool = subject.bit().manager().unwrap_or_default();
    let user = subject.node().and_then(Node::cordoned_by);
    let more = match (&claim.reason, user) {
        (Some(reason), _) => format!("An annotation says \"{}\".", excerpt(reason)),
        (None, Some(_)) => format!("The {} does not say why.", subject.pick("node", "pool")),
        (None, None) => format!("The {} does not say who or why.", subject.pick("node", "pool")),
    };
    format!(
        "{name} is held: {} {on} it with {tool}{}. {more}",
        user.unwrap_or("someone"),
        when(assessment, view)
    )
}

fn unverified(assessment: &Assessment) -> String {
    let name = assessment.subject.reference().argument();
    if assessment.is_partly_shown() {
        return format!("{name} is unverified: its description is cut, and the rest may show a holder.");
    }
    let ids = some_of(assessment.holders().map(|claim| claim.id.in_short()));
    format!("{name} is unverified: {ids} may or may not still want it.")
}

fn exposed(assessment: &Assessment) -> String {
    let active: Vec<_> = assessment.claims.iter().filter(|claim| claim.is_active()).collect();
    format!(
        "{} is exposed: {} {} it {}, and it is not.",
        assessment.subject.reference().argument(),
        some_of(active.iter().map(|claim| claim.id.in_short())),
        agree(active.len(), "needs", "need"),
        assessment.subject.bit_on()
    )
}

fn orphaned(assessment: &Assessment, view: &View) -> String {
    let subject = assessment.subject;
    let (name, on, noun) = (subject.reference().argument(), subject.bit_on(), subject.bit_noun());
    let when = when(assessment, view);
    if let Some(claim) =
        assessment.claims.iter().find(|claim| claim.explains_the_bit() && !claim.id.is_hold())
    {
        let id = claim.id.in_short();
        return format!("{name} is orphaned: {id} {on} it{when}, and nobody is left to lift the {noun}.");
    }
    let state = if subject.bit().on { format!("It is {on}.") } else { without_the_cordon(assessment) };
    format!("{name} is orphaned: nobody is left to release its claims. {state}")
}

fn without_the_cordon(assessment: &Assessment) -> String {
    let on = assessment.subject.bit_on();
    if assessment.subject.is_known_to_be_off() {
        format!("It is not {on}.")
    } else {
        format!("Whether it is {on} is not shown.")
    }
}
