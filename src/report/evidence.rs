//! The one table of `why`: what each object says, the cause first, and each fact once.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::claim::{Claim, ClaimState, Drains, Quote};
use crate::diagnose::{
    Assessment, Diagnosis, Explanation, Fact, Finding, Problem, Progress, Related, Relevance, Severity,
    Symptom, Symptoms, Theme, Topic, Trouble, Weight, signs_of_work,
};
use crate::rules::blockers::{BlockerKind, Blockers};
use crate::rules::drain::{DrainRules, Filters};
use crate::snapshot::{Kind, Node, ObjectRef, Pod, View};
use crate::words::on_one_line;

/// A row that shares this part of its words with the rows above it says nothing new.
const MOSTLY: f64 = 0.8;
/// The most rows for lesser facts, once the cause is proven or the node looks well.
const MINOR_FACTS: usize = 2;

pub(crate) struct EvidenceRow {
    /// Such as `pod/db-0 (shop)`, or a claim's id.
    pub object: String,
    /// How many further objects say the same.
    pub others: usize,
    pub says: String,
    pub since: Option<Timestamp>,
}

/// All that is known of one node or pool.
pub(super) struct Sources<'s, 'a> {
    pub assessment: &'s Assessment<'a>,
    pub explanation: &'s Explanation,
    pub headline: &'s [String],
    pub diagnosis: &'s Diagnosis,
    pub related: &'s Related,
    pub symptoms: &'s [Symptom],
    pub pods_left: &'s [(&'a Pod, Option<Blockers<'a>>)],
    /// A holder may be draining the node, with options that cannot be seen.
    pub may_be_drained: bool,
    pub view: &'s View<'a>,
}

#[derive(Default)]
struct Rows(Vec<EvidenceRow>);

/// The most telling first, so that a screen can drop rows from the end.
pub(super) fn rows(sources: &Sources) -> Vec<EvidenceRow> {
    let mut rows = Rows::default();
    rows.add_the_cause(sources);
    rows.add_claims(sources);
    rows.add_other_findings(sources);
    rows.add_symptoms(sources);
    rows.add_facts(sources, |fact| fact.weight == Weight::Failure && fact.relevance > Relevance::Nearby);
    rows.add_blocked_pods(sources);
    rows.add_facts(sources, |fact| fact.weight >= Weight::Waiting && fact.relevance > Relevance::Nearby);
    rows.add_signs(sources);
    rows.add_other_pods(sources);
    if !is_routine(sources) {
        // Once the cause is proven, a few more facts are enough.
        let most = if sources.explanation.is_stuck() { rows.0.len() + MINOR_FACTS } else { usize::MAX };
        rows.add_facts(sources, |fact| {
            // That a record of the node is at rest can be the answer. That a workload is well cannot.
            fact.weight > Weight::Note || (fact.relevance > Relevance::Nearby && !fact.is_from_a_pod)
        });
        rows.0.truncate(most);
    } else if sources.assessment.claims.is_empty() {
        // Whoever asks about a node that looks well may wonder why nothing comes to it.
        let most = rows.0.len() + MINOR_FACTS;
        rows.add_facts(sources, |fact| {
            fact.weight >= Weight::Waiting
                || (fact.weight == Weight::Sign && fact.relevance > Relevance::Nearby)
        });
        rows.0.truncate(most);
    }
    rows.0
}

/// Nothing is wrong, and whoever works on the node is seen to move.
fn is_routine(sources: &Sources) -> bool {
    let explanation = sources.explanation;
    let is_moving = |claim: &Claim| explanation.progress.get(&claim.id).is_some_and(Progress::is_moving);
    let is_accounted_for = |claim: &Claim| claim.id.is_hold() || (!claim.id.is_foreign() && is_moving(claim));
    let is_unwell = sources.symptoms.iter().any(|symptom| !matches!(symptom.problem, Problem::Reported(_)));
    let node = sources.assessment.subject.node();
    let is_tainted = sources.assessment.claims.is_empty()
        && node.is_some_and(|node| Trouble::of(node, sources.view).is_some());
    explanation.cause.is_none()
        && explanation.clue.is_none()
        && !is_tainted
        && !is_unwell
        && sources.assessment.claims.iter().all(is_accounted_for)
}

impl Rows {
    fn add(&mut self, object: String, says: String, since: Option<Timestamp>) {
        let says = on_one_line(&says);
        if let Some(same) = self.0.iter_mut().find(|row| row.says == says) {
            same.others += usize::from(same.object != object && kind_of(&same.object) == kind_of(&object));
        } else if !self.have_said(&object, &says) {
            self.0.push(EvidenceRow { object, others: 0, says, since });
        }
    }

    /// Whether the rows of this object, and those that name it, have most of these words.
    fn have_said(&self, object: &str, says: &str) -> bool {
        let name = object.split(' ').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let mut known = BTreeSet::new();
        for row in self.0.iter().filter(|row| row.object == object || words_of(&row.says).contains(name)) {
            known.extend(words_of(&row.says));
        }
        let words = words_of(says);
        !words.is_empty() && words.intersection(&known).count() as f64 >= MOSTLY * words.len() as f64
    }

    fn add_quote(&mut self, quote: &Quote) {
        self.add(quote.object.to_string(), quote.says.clone(), quote.since);
    }

    fn add_the_cause(&mut self, sources: &Sources) {
        let Some(cause) = sources.explanation.telling_cause() else {
            return sources.explanation.clue.iter().for_each(|fact| self.add_fact(fact));
        };
        match cause.finding.theme() {
            Theme::Pods => self.add_blocked_pods(sources),
            Theme::Health => self.add_symptoms(sources),
            Theme::Progress => self.add_what_is_awaited(sources),
            _ => self.add_finding(&cause.finding, sources),
        }
        if let Some(lead) = &cause.finding.lead {
            self.add_quote(lead);
        }
    }

    fn add_what_is_awaited(&mut self, sources: &Sources) {
        for (id, progress) in &sources.explanation.progress {
            if let Some(awaited) = progress.awaits() {
                self.add(id.in_short(), format!("it waits for {}", awaited.what), None);
            }
        }
    }

    fn add_finding(&mut self, finding: &Finding, sources: &Sources) {
        let object = finding.object.clone().unwrap_or_else(|| sources.assessment.subject.reference());
        self.add(object.to_string(), finding.without_its_lead().to_owned(), None);
    }

    /// What the subject only holds up is for `doctor` to tell. A finding that it waits behind needs its own cause.
    fn add_other_findings(&mut self, sources: &Sources) {
        let subject = sources.assessment.subject.reference();
        let waits = sources
            .explanation
            .cause
            .as_ref()
            .is_some_and(|cause| !cause.finding.about.contains(&subject) || subject.kind == Kind::Pool);
        for finding in sources.diagnosis.groups.iter().flatten() {
            let is_its_own = finding.about.contains(&subject) || finding.victims.contains(&subject.name);
            let is_anothers = !finding.about.is_empty() && !finding.about.contains(&subject);
            if (is_its_own && finding.theme() == Theme::Other) || (waits && is_anothers) {
                self.add_finding(finding, sources);
                finding.lead.iter().for_each(|lead| self.add_quote(lead));
            }
        }
    }

    fn add_claims(&mut self, sources: &Sources) {
        let assessment = sources.assessment;
        let told = sources.explanation.claim_in_the_headline(assessment).map(|claim| &claim.id);
        let cordoned = assessment.since().filter(|since| since.exact).map(|since| since.time);
        let lead = sources.explanation.telling_cause().and_then(|cause| cause.finding.lead.as_ref());
        for claim in assessment.claims.iter().filter(|claim| Some(&claim.id) != told) {
            let is_like_the_verdict = assessment.claims.iter().all(|other| other.state == claim.state);
            let says = match claim.state {
                state if state == ClaimState::Active || is_like_the_verdict => claim.evidence.clone(),
                state => format!("{state}: {}", claim.evidence),
            };
            let since = claim.since.or(cordoned.filter(|_| claim.explains_the_bit()));
            let is_quoted = lead.is_some_and(|lead| lead.says == claim.evidence);
            if !is_quoted {
                self.0.push(EvidenceRow {
                    object: claim.id.in_short(),
                    others: 0,
                    says: on_one_line(&says),
                    since,
                });
            }
        }
    }

    fn add_symptoms(&mut self, sources: &Sources) {
        let is_worked_on = sources
            .assessment
            .holders()
            .any(|claim| claim.controller.is_some() || claim.drains == Drains::ByItsOwnRules);
        let has_another_cause = sources
            .explanation
            .telling_cause()
            .is_some_and(|cause| cause.finding.check.severity == Severity::Critical);
        for symptom in sources.symptoms {
            // A program that is at work on the node makes it unfit on purpose.
            if (is_worked_on || has_another_cause || is_in_the_headline(symptom, sources))
                && matches!(symptom.problem, Problem::Reported(_))
            {
                continue;
            }
            // A related fact may tell the same, with more detail.
            let topic = match symptom.problem {
                Problem::KeepsRebooting(_) => Some(Topic::Repetition),
                Problem::BeingDeleted(_) | Problem::MachineBeingDeleted => Some(Topic::Deletion),
                _ => None,
            };
            let mut facts = sources.related.facts.iter();
            match facts.find(|fact| fact.object == symptom.source && Some(fact.topic) == topic) {
                Some(fact) if topic == Some(Topic::Deletion) || words_of(&fact.says).contains("rebooted") => {
                    self.add_fact(fact)
                }
                _ => self.add(symptom.source.to_string(), symptom.quote(), symptom.since),
            }
        }
    }

    fn add_fact(&mut self, fact: &Fact) {
        self.add_quote(&Quote::from(fact));
    }

    fn add_facts(&mut self, sources: &Sources, is_wanted: fn(&Fact) -> bool) {
        for fact in sources.related.facts.iter().filter(|fact| is_wanted(fact)) {
            let has_a_row = self.0.iter().any(|row| row.object == fact.object.to_string());
            // Why a pod stays includes its deletion.
            let is_told = has_a_row && fact.topic == Topic::Deletion && fact.object.kind == Kind::Pod;
            if !is_told && !self.0.iter().any(|row| row.says == fact.says) {
                self.add_fact(fact);
            }
        }
    }

    fn add_blocked_pods(&mut self, sources: &Sources) {
        let mut blocked = Rows::default();
        for blockers in sources.pods_left.iter().filter_map(|(_, blockers)| blockers.as_ref()) {
            blocked.add(blockers.pod.meta.reference().to_string(), blockers.with_timings(), None);
        }
        for row in blocked.0 {
            if self.0.iter().all(|known| known.says != row.says) {
                self.0.push(row);
            }
        }
    }

    /// The pods that nothing is seen to keep, while a drain may be under way.
    fn add_other_pods(&mut self, sources: &Sources) {
        if !sources.may_be_drained {
            return;
        }
        let mut others: Vec<(ObjectRef, Option<String>)> = Vec::new();
        for (pod, _) in sources.pods_left.iter().filter(|(_, blockers)| blockers.is_none()) {
            if pod.meta.deletion_timestamp.is_none() {
                others.push((pod.meta.reference(), refusals_by_default(pod, sources.view)));
            }
        }
        others.sort_by_key(|(_, refusal)| refusal.is_none());
        for (pod, refusal) in others {
            self.add(pod.to_string(), refusal.unwrap_or_else(|| "still on the node".to_owned()), None);
        }
    }

    /// The node's own marks that no claim or symptom has accounted for.
    fn add_signs(&mut self, sources: &Sources) {
        let Some(node) = sources.assessment.subject.node() else { return };
        let object = node.meta.reference().to_string();
        for sign in signs_of_work(node, sources.view) {
            self.add(object.clone(), sign, None);
        }
        for taint in node.taints.iter().filter(|taint| taint.keeps_pods_off() || !is_routine(sources)) {
            let mut texts = self
                .0
                .iter()
                .map(|row| &row.says)
                .chain(sources.assessment.claims.iter().map(|one| &one.evidence));
            let is_kubernetes_own = taint.key == Node::CORDON_TAINT
                || Symptoms::NOT_READY_TAINTS.contains(&taint.key.as_str())
                || taint.key.starts_with("node-role.");
            if !is_kubernetes_own && !texts.any(|text| text.contains(&taint.key)) {
                self.add(object.clone(), format!("tainted with {taint}"), taint.time_added);
            }
        }
    }
}

fn is_in_the_headline(symptom: &Symptom, sources: &Sources) -> bool {
    sources.headline.iter().any(|line| line.to_lowercase().contains(&symptom.to_string().to_lowercase()))
}

fn kind_of(object: &str) -> &str {
    object.split('/').next().unwrap_or_default()
}

/// Short words are left out, since any two sentences share them.
fn words_of(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
    words
        .filter(|word| word.len() > 4 || word.contains(|c: char| c.is_ascii_digit()))
        .map(str::to_lowercase)
        .collect()
}

/// What a drain with kubectl's default flags would refuse the pod for.
pub(super) fn refusals_by_default<'a>(pod: &'a Pod, view: &View<'a>) -> Option<String> {
    let filters = Filters { ignore_daemonsets: true, ..Filters::default() };
    let by_default = DrainRules { filters, ..DrainRules::default() };
    let mut refusals = Vec::new();
    for blocker in view.optional(|| Blockers::of(pod, &by_default, view)).all {
        if let (BlockerKind::Forbidden, Some(flag)) = (blocker.kind, blocker.flag) {
            refusals.push(format!("without {flag}, a drain refuses it: {}", blocker.why));
        }
    }
    (!refusals.is_empty()).then(|| refusals.join("; "))
}
