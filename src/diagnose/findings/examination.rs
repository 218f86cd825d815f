//! The findings of `doctor`, filed by node and pool, so that `status` and `why` go by the same ones.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use jiff::SignedDuration;

use super::around::{Excerpts, MOST_SHOWN};
use super::{Diagnosis, Finding, Scope, Theme, checks, claims};
use crate::claim::Subject;
use crate::diagnose::{
    Assessment, Fact, Progress, ProgressByClaim, Related, Relevance, Symptoms, Topic, Verdict, Via, Weight,
};
use crate::plan::Hint;
use crate::rules::maintenance;
use crate::rules::pool::pool_of;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{DaemonSet, Kind, Node, ObjectRef, Pool, View};

/// Work that is under way waits for things all the time, so a wait is worth a look only after this.
const LONG_WAIT: SignedDuration = SignedDuration::from_mins(15);

#[derive(Default)]
pub(crate) struct Examination {
    findings: Vec<Finding>,
    /// The same findings, shortened. Thousands of nodes may have one as their cause, so they share it.
    causes: Vec<Arc<Finding>>,
    subjects: BTreeMap<ObjectRef, Examined>,
    excerpts: OnceLock<Excerpts>,
}

#[derive(Default)]
struct Examined {
    /// By the index of the finding.
    parts: BTreeMap<usize, Part>,
    progress: ProgressByClaim,
    /// `None` if no check has searched around it.
    related: Option<Arc<Related>>,
    clue: Option<Fact>,
    record: Option<Hint>,
    /// Looked up only where it can keep moving work from being called planned.
    is_unwell: bool,
}

/// What a node or a pool has to do with a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Subject,
    /// It waits behind the finding.
    Victim,
    /// The finding is about something else, which it holds up.
    Culprit,
}

#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub finding: Arc<Finding>,
    pub part: Part,
}

impl Examination {
    /// For `why`. The fleet is read only if a subject waits on it.
    pub fn of_subjects<'a>(subjects: &[Subject<'a>], view: &View<'a>) -> Arc<Self> {
        view.optional(|| {
            let (mut nodes, mut pools) = (Vec::new(), BTreeMap::new());
            for subject in subjects {
                let Some(node) = subject.node().filter(|node| !is_queued(node, view)) else {
                    return Examination::of_the_fleet(view);
                };
                nodes.push(Assessment::of(*subject, view));
                pools.extend(pool_of(node, view).found().map(|pool| (pool.name(), pool)));
            }
            Examination::of_some(nodes, pools.into_values().collect(), view)
        })
    }

    /// For `status`. It reads nothing more about the nodes that are free and look well.
    pub fn of_suspects<'a>(assessments: &[Assessment<'a>], view: &View<'a>) -> Arc<Self> {
        view.optional(|| {
            let mut suspects = Vec::new();
            for assessment in assessments {
                let Some(node) = assessment.subject.node() else { continue };
                if assessment.verdict != Verdict::Free && is_queued(node, view) {
                    return Examination::of_the_fleet(view);
                }
                if is_suspect(node, assessment, view) {
                    suspects.push(assessment.clone());
                }
            }
            Examination::of_some(suspects, view.all(Kind::Pool).items, view)
        })
    }

    fn of_some<'a>(nodes: Vec<Assessment<'a>>, pools: Vec<&'a Pool>, view: &View<'a>) -> Arc<Self> {
        let examination = Examination::of_scope(Scope::of(nodes, pools, view));
        if examination.has_a_silent_upgrade() {
            Examination::of_the_fleet(view)
        } else {
            Arc::new(examination)
        }
    }

    /// What stops an upgrade may lie on any other node.
    fn has_a_silent_upgrade(&self) -> bool {
        let ids = Driver::ALL.map(Driver::claim_id);
        let mut all = self.subjects.values().flat_map(|examined| &examined.progress);
        all.any(|(id, progress)| ids.contains(id) && matches!(progress, Progress::Silent { .. }))
    }

    fn of_the_fleet(view: &View) -> Arc<Self> {
        view.remember(String::new(), || match view.all::<Node>(Kind::Node).complete() {
            Ok(nodes) => view.noting_gaps(|| Examination::of_scope(Scope::whole(nodes, view))).0,
            Err(_) => Examination::default(),
        })
    }

    fn of_scope(mut scope: Scope) -> Self {
        let findings = checks::run(&mut scope).findings;
        let mut subjects: BTreeMap<ObjectRef, Examined> = BTreeMap::new();
        for assessment in scope.nodes.iter().chain(&scope.pools) {
            let examined = match scope.inquiry_so_far(assessment) {
                Some(inquiry) => Examined {
                    parts: BTreeMap::new(),
                    progress: inquiry.progress.clone(),
                    is_unwell: inquiry.progress.values().any(Progress::is_moving)
                        && assessment.subject.node().is_some_and(|node| is_unwell(node, scope.view)),
                    record: inquiry.record_of_a_stranger(assessment),
                    related: Some(Arc::clone(&inquiry.related)),
                    clue: inquiry.related.clue(scope.view).cloned(),
                },
                None if assessment.claims.is_empty() => continue,
                None => Examined {
                    progress: Progress::of_each_claim(assessment, &Related::default(), scope.view),
                    ..Examined::default()
                },
            };
            subjects.insert(assessment.subject.reference(), examined);
        }
        for (at, finding) in findings.iter().enumerate() {
            for (subject, part) in parts_in(finding) {
                subjects.entry(subject).or_default().parts.entry(at).or_insert(part);
            }
        }
        let causes = findings.iter().map(|finding| Arc::new(finding.clone().shortened(MOST_SHOWN))).collect();
        Examination { findings, causes, subjects, excerpts: OnceLock::new() }
    }

    pub fn progress_of(&self, subject: &ObjectRef) -> ProgressByClaim {
        self.subjects.get(subject).map(|examined| examined.progress.clone()).unwrap_or_default()
    }

    pub fn related_to(&self, subject: &ObjectRef) -> Option<Arc<Related>> {
        self.subjects.get(subject)?.related.clone()
    }

    pub fn clue_about(&self, subject: &ObjectRef) -> Option<&Fact> {
        self.subjects.get(subject)?.clue.as_ref()
    }

    pub fn finds_unwell(&self, subject: &ObjectRef) -> bool {
        self.subjects.get(subject).is_some_and(|examined| examined.is_unwell)
    }

    pub fn record_of_a_stranger(&self, subject: &ObjectRef) -> Option<&Hint> {
        self.subjects.get(subject)?.record.as_ref()
    }

    /// In the order of the checks, so a cause comes before what it explains.
    pub fn findings_on(&self, subject: &ObjectRef) -> Vec<(&Finding, Part)> {
        let parts = self.subjects.get(subject).into_iter().flat_map(|examined| &examined.parts);
        parts.filter_map(|(at, part)| Some((self.findings.get(*at)?, *part))).collect()
    }

    /// The finding that best says what is wrong with the subject.
    pub fn cause_of(&self, subject: &ObjectRef) -> Option<Cause> {
        let examined = self.subjects.get(subject)?;
        let is_worked_on = !examined.progress.is_empty();
        let causes = examined.parts.iter().filter_map(|(at, part)| Some((self.causes.get(*at)?, *part)));
        let (finding, part) = causes.min_by_key(|(finding, part)| {
            let stops_it = *part == Part::Victim || (*part == Part::Subject && finding.check.stops_work);
            // Otherwise the order of the checks decides, in which a cause comes before its effects.
            let is_aside = is_worked_on && !stops_it;
            (!finding.is_the_holders_error, is_aside, finding.theme() == Theme::Age, *part == Part::Culprit)
        })?;
        Some(Cause { finding: Arc::clone(finding), part })
    }

    /// The findings that name no node and no pool, such as one about a lock.
    pub fn about_no_subject(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.object.is_some() && finding.touched().next().is_none())
    }

    /// A finding about a DaemonSet bears on each node that has a pod of it.
    pub fn cause_through_an_agent(&self, node: &Node, view: &View) -> Option<Cause> {
        for finding in self.about_no_subject() {
            let object = finding.object.as_ref().filter(|object| object.kind == Kind::DaemonSet);
            let Some(set) = object.and_then(|object| view.at_hand::<DaemonSet>(object)) else { continue };
            if view.optional(|| view.pods_on(node.name())).items.iter().any(|pod| set.owns(pod)) {
                return Some(Cause { finding: Arc::new(finding.clone()), part: Part::Victim });
            }
        }
        None
    }

    /// The findings that touch the subject, without those that only repeat its claims and markers.
    pub fn around(&self, subject: &ObjectRef) -> Diagnosis {
        let excerpts = self.excerpts.get_or_init(|| Excerpts::of(self.findings.clone()));
        let mut groups = excerpts.groups_of(subject);
        for group in &mut groups {
            group.retain(|finding| !finding.about.contains(subject) || !repeats_the_assessment(finding));
        }
        Diagnosis { groups, too_recent: Vec::new() }
    }
}

fn is_unwell(node: &Node, view: &View) -> bool {
    !Symptoms::of(node, view).ignoring_upgrade_effects(node).is_empty()
}

fn parts_in(finding: &Finding) -> Vec<(ObjectRef, Part)> {
    let mut parts: Vec<_> = finding.about.iter().map(|subject| (subject.clone(), Part::Subject)).collect();
    parts.extend(finding.victims.iter().map(|name| (ObjectRef::node(name), Part::Victim)));
    parts.extend(finding.due_to.iter().map(|subject| (subject.clone(), Part::Culprit)));
    parts
}

fn repeats_the_assessment(finding: &Finding) -> bool {
    let is_a_leftover = finding.is(&claims::STALE_MARKER) && finding.fixes.iter().all(Hint::is_our_remedy);
    is_a_leftover || finding.theme() == Theme::Claims
}

/// Only the whole cluster explains why a queue does not move.
fn is_queued(node: &Node, view: &View) -> bool {
    Driver::ALL.iter().any(|driver| driver.state(node) == State::UpgradeRequired)
        || maintenance::on_node(node.name(), view).items.iter().any(|found| !found.has_begun())
}

/// Whether the node itself shows anything that a finding could be made of.
fn is_suspect<'a>(node: &Node, assessment: &Assessment<'a>, view: &View<'a>) -> bool {
    let is_upgrading = |driver: &Driver| !driver.state(node).is_at_rest() && !driver.state(node).is_queued();
    assessment.verdict != Verdict::Free
        || !Symptoms::of_a_node_in_a_fleet(node, view).is_empty()
        || node.taint(Node::CORDON_TAINT).is_some()
        || (node.awaits_a_program() && pool_of(node, view).found().is_none())
        || Driver::ALL.iter().any(is_upgrading)
        || node.meta.labels.iter().any(|(_, value)| value.contains("paused-for-"))
        || !assessment.stale_markers(view).is_empty()
        || !crate::claim::Skips::named(&node.meta).is_empty()
}

/// Whether the work that is under way on the node will not end by itself.
pub(crate) fn is_stuck<'a>(node: &'a Node, view: &View<'a>) -> bool {
    view.optional(|| {
        let mut scope = Scope::of(vec![Assessment::of(Subject::Node(node), view)], Vec::new(), view);
        checks::run(&mut scope);
        scope.is_stuck(node.name())
    })
}

impl Related {
    /// A fact that proves no finding, and that still speaks against calling the work on the node planned.
    pub fn clue(&self, view: &View) -> Option<&Fact> {
        self.facts.iter().find(|fact| fact.relevance > Relevance::Nearby && is_worth_a_look(fact, view))
    }
}

fn is_worth_a_look(fact: &Fact, view: &View) -> bool {
    let is_a_deleted_record = fact.topic == Topic::Deletion && fact.object.kind != Kind::Pod;
    fact.weight == Weight::Failure
        || fact.via == Via::Webhook
        || is_a_deleted_record
        || (fact.weight == Weight::Waiting && fact.has_lasted(LONG_WAIT, view.now()))
}
