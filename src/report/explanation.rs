//! Everything that is known about why one node or pool is as it is.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::evidence::{self, EvidenceRow, Sources, refusals_by_default};
use super::symptom::SymptomItem;
use super::upgrade::RouteItem;
use super::{FindingItem, Item, NextStep, RelatedItem, RolloutItem, Shell, SubjectItem};
use crate::claim::{Drains, Hold, Moment, Skips, Subject};
use crate::diagnose::{
    Assessment, Diagnosis, Examination, Explanation, FEW_SUBJECTS, Finding, Search, Symptoms, Trouble,
    Verdict, cautions, other_conditions, timeline,
};
use crate::dump::is_cut_and_needed;
use crate::plan::Write;
use crate::rules::blockers::Blockers;
use crate::rules::drain::DrainRules;
use crate::rules::enforcement::{Enforcement, Stamps};
use crate::rules::workload::Workload;
use crate::snapshot::{Event, Kind, Node, Pod, Query, View};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Explanation")]
pub(crate) struct WhyItem {
    #[serde(flatten)]
    pub subject: SubjectItem,
    /// The answer in a sentence or two.
    pub summary: String,
    /// What is wrong with the node, the gravest first. No command that selects in bulk frees such a node.
    pub symptoms: Vec<SymptomItem>,
    /// The symptoms in words, and the signs that an unknown party is at work on the node.
    pub cautions: Vec<String>,
    /// The unusual conditions that are no such sign, since they are harmless, tell of maintenance, or are a known program's own.
    pub conditions: Vec<String>,
    /// All but the cordon's, as KEY=VALUE:EFFECT.
    pub taints: Vec<String>,
    /// The users that the mutating policy has stamped on the node.
    pub stamps: Stamps,
    /// Against whom its holds are enforced. Null if it has no hold, or the policies may not be read.
    pub enforcement: Option<Enforcement>,
    /// An installed policy is of an older release, and is to be applied again.
    pub policy_is_outdated: bool,
    /// Who keeps a driver upgrade off the node by name.
    pub skips: Vec<Hold>,
    /// Those of its holds, with the counts that each hold has.
    pub rollouts: Vec<RolloutItem>,
    /// What was looked at and has no claim.
    pub checked: Vec<String>,
    /// What the evidence cannot show.
    pub caveats: Vec<String>,
    /// What `reset` would do about markers that belong to no claim.
    pub leftovers: Vec<String>,
    pub routes: Vec<RouteItem>,
    /// What a drain would still have to remove, the blocked pods first.
    pub pods: Vec<PodItem>,
    /// What the objects that are linked to it say, the most telling first.
    pub related: Vec<RelatedItem>,
    pub findings: Vec<FindingItem>,
    pub timeline: Vec<Moment>,
    pub next: Vec<NextStep>,
    /// Of a node that is unwell and free: the workloads that run on it, those with GPUs first.
    pub workloads: Vec<String>,
    /// The summary, a line for each thought.
    #[serde(skip)]
    pub headline: Vec<String>,
    #[serde(skip)]
    pub evidence: Vec<EvidenceRow>,
    /// A finding says what keeps its holder's work from going on.
    #[serde(skip)]
    pub is_stuck: bool,
    #[serde(skip)]
    pub(super) diagnosis: Diagnosis,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodItem {
    pub namespace: String,
    pub name: String,
    /// Null if nothing is seen to keep it on the node.
    pub kept_by: Option<String>,
    /// What a drain with kubectl's default flags would refuse it for, if a holder may be draining.
    pub refused_by_default: Option<String>,
}

impl PodItem {
    fn of<'a>(pod: &'a Pod, blockers: Option<Blockers<'a>>, may_be_drained: bool, view: &View<'a>) -> Self {
        // A finding leaves out the blockers that pass soon, but the list of pods shows them.
        let blockers = blockers.unwrap_or_else(|| Blockers::of(pod, &DrainRules::allowing_all(), view));
        let is_to_be_evicted = may_be_drained && pod.meta.deletion_timestamp.is_none();
        PodItem {
            namespace: pod.meta.namespace.clone(),
            name: pod.meta.name.clone(),
            kept_by: (!blockers.all.is_empty()).then(|| blockers.with_timings()),
            refused_by_default: if is_to_be_evicted { refusals_by_default(pod, view) } else { None },
        }
    }
}

impl Item for WhyItem {
    const LIST: &'static str = "ExplanationList";

    fn name(&self) -> Option<String> {
        self.subject.name()
    }
}

impl WhyItem {
    pub fn all<'a>(subjects: &[Subject<'a>], shell: &Shell, view: &View<'a>) -> Vec<Self> {
        let search = Search::new(view, subjects.len() > FEW_SUBJECTS);
        let examination = Examination::of_subjects(subjects, view);
        subjects.iter().map(|subject| WhyItem::of(*subject, &examination, &search, shell, view)).collect()
    }

    fn of<'a>(
        subject: Subject<'a>,
        examination: &Examination,
        search: &Search<'a, '_>,
        shell: &Shell,
        view: &View<'a>,
    ) -> Self {
        let assessment = Assessment::of(subject, view);
        // To group the findings of a fleet is slow, and reads nothing.
        let diagnosis = if view.is_provisional() {
            Diagnosis::default()
        } else {
            examination.around(&subject.reference())
        };
        let leftovers = assessment.leftovers(view);
        // For a few subjects the search goes further than the examination's has.
        let examined = examination.related_to(&subject.reference()).filter(|_| search.is_for_the_fleet());
        let related = examined.unwrap_or_else(|| Arc::new(search.around(&assessment)));
        let mut explanation =
            Explanation::of(&assessment, examination, view).with_a_clue_from(&related, view);
        if explanation.cause.is_none() && assessment.verdict == Verdict::Free {
            explanation.cause =
                subject.node().and_then(|node| examination.cause_through_an_agent(node, view));
        }
        let symptoms = subject.node().map(|node| Symptoms::of(node, view).all).unwrap_or_default();
        let pods_left = view.optional(|| assessment.pods_left(view));
        let is_in_trouble = assessment.verdict != Verdict::Free
            || !symptoms.is_empty()
            || subject.node().is_none_or(|node| Trouble::of(node, view).is_some());
        let drains = assessment.ledger.is_held()
            || assessment.holders().any(|claim| matches!(claim.drains, Drains::Perhaps | Drains::AllPods));
        let mut rollouts = Vec::new();
        for hold in assessment.ledger.active() {
            RolloutItem::count(&mut rollouts, hold, view);
        }
        let headline = explanation.headline(&assessment, &symptoms, view);
        let evidence = evidence::rows(&Sources {
            assessment: &assessment,
            explanation: &explanation,
            headline: &headline,
            diagnosis: &diagnosis,
            related: &related,
            symptoms: &symptoms,
            pods_left: &pods_left,
            may_be_drained: drains,
            view,
        });
        let sick_node =
            subject.node().filter(|_| assessment.verdict == Verdict::Free && !symptoms.is_empty());
        WhyItem {
            rollouts,
            pods: pods_left
                .into_iter()
                .map(|(pod, blockers)| PodItem::of(pod, blockers, drains, view))
                .collect(),
            subject: SubjectItem::of(&assessment, view).with_versions(subject, view).explained_by(
                &explanation,
                &assessment,
                view,
            ),
            summary: headline.join(" "),
            headline,
            evidence,
            is_stuck: explanation.is_stuck(),
            workloads: sick_node.map(|node| workloads_on(node, view)).unwrap_or_default(),
            related: RelatedItem::all(&related, is_in_trouble),
            symptoms: symptoms.iter().map(SymptomItem::of).collect(),
            cautions: subject.node().map(|node| cautions(node, view)).unwrap_or_default(),
            conditions: subject.node().map(|node| other_conditions(node, view)).unwrap_or_default(),
            taints: subject.node().map(notable_taints).unwrap_or_default(),
            stamps: subject.node().map(|node| Stamps::of(node, view)).unwrap_or_default(),
            enforcement: assessment.enforcement(view),
            policy_is_outdated: assessment.ledger.is_held() && Enforcement::is_outdated(view),
            skips: Skips::named(subject.meta()),
            checked: assessment.checked(view),
            caveats: [
                assessment.caveats(view),
                cut_annotations(subject, view),
                Vec::from_iter(RelatedItem::unread(&related).filter(|_| is_in_trouble)),
            ]
            .concat(),
            leftovers: leftovers
                .writes()
                .iter()
                .flat_map(Write::lines)
                .map(|(change, why)| format!("{change} ({why})"))
                .collect(),
            routes: subject.node().map(|node| RouteItem::all(node, view)).unwrap_or_default(),
            timeline: moments(&assessment, view),
            next: shell.steps(&explanation.next_steps(&assessment, &diagnosis, view)),
            findings: FindingItem::all(&diagnosis, shell),
            diagnosis,
        }
    }

    /// Whether a policy is said to keep its cordon or pause on.
    pub fn is_kept_on(&self) -> bool {
        self.enforcement > Some(Enforcement::Off) && self.subject.verdict == Verdict::Held
    }

    /// Whether its cordon or pause has been lifted, or is about to be.
    pub fn is_threatened(&self) -> bool {
        self.subject.verdict == Verdict::Exposed
            || self.diagnosis.groups.iter().flatten().any(Finding::is_a_threat)
    }

    /// The server would have let the caller lift a held cordon or pause.
    pub fn disprove_the_enforcement(&mut self, by_a_program: bool) {
        let at_most = Some(if by_a_program { Enforcement::People } else { Enforcement::Off });
        if self.enforcement > at_most {
            self.enforcement = at_most;
            self.caveats
                .push("A policy is installed, but in a dry run the server let you lift a hold.".to_owned());
        }
    }
}

/// All but the cordon's own.
fn notable_taints(node: &Node) -> Vec<String> {
    let taints = node.taints.iter().filter(|taint| taint.key != Node::CORDON_TAINT || !node.bit.on);
    taints.map(ToString::to_string).collect()
}

/// Without the agents that every node has.
fn workloads_on(node: &Node, view: &View) -> Vec<String> {
    let mut pods = view.optional(|| view.pods_on(node.name())).items;
    pods.retain(|pod| pod.is_running_or_pending() && !pod.meta.is_a_daemons());
    pods.sort_by_key(|pod| !pod.requests_gpu);
    let mut workloads = Vec::new();
    for pod in pods {
        let workload = Workload::of(pod);
        let name = format!("{} ({})", workload.path(), workload.namespace);
        if workload.type_name() != "node" && !workloads.contains(&name) {
            workloads.push(name);
        }
    }
    workloads
}

/// An Event with no uid was read from a description, which gives only its rounded age.
fn moments(assessment: &Assessment, view: &View) -> Vec<Moment> {
    let query = Query::all(Kind::Event).on(&assessment.subject.reference().argument());
    let events = view.optional(|| view.list::<Event>(query)).items;
    let is_estimated =
        |time| events.iter().any(|event| event.meta.uid.is_empty() && event.time == Some(time));
    let mark = |moment: Moment| Moment { exact: moment.exact && !is_estimated(moment.time), ..moment };
    timeline(assessment, view).into_iter().map(mark).collect()
}

/// Only a node that was read from a description has no uid.
fn cut_annotations(subject: Subject, view: &View) -> Vec<String> {
    let meta = subject.meta();
    let is_cut =
        |(key, value): &(&str, &str)| meta.uid.is_empty() && is_cut_and_needed(key, value, view.config());
    let cut = meta.annotations.iter().filter(is_cut);
    cut.map(|(key, _)| format!("kubectl describe cut the annotation {key} short; a snapshot has all of it."))
        .collect()
}
