//! Everything that is known about why one node or pool is as it is.

use schemars::JsonSchema;
use serde::Serialize;

use super::upgrade::RouteItem;
use super::{FindingItem, Item, NextStep, RelatedItem, RolloutItem, Shell, SubjectItem};
use crate::claim::{Drains, Hold, Moment, Skips, Subject};
use crate::diagnose::{
    Assessment, Diagnosis, Finding, Health, Pin, Search, Trouble, Verdict, notable_taints, timeline,
    visible_cautions,
};
use crate::dump::is_cut_and_needed;
use crate::plan::Write;
use crate::rules::drain::Filters;
use crate::rules::enforcement::{Enforcement, Stamps};
use crate::snapshot::{Event, Kind, Pod, Query, View};
use crate::words::excerpt;

/// For more subjects than this, one list of all Events is cheaper than a few for each.
const FEW: usize = 4;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Explanation {
    #[serde(flatten)]
    pub subject: SubjectItem,
    /// The answer in a sentence or two.
    pub summary: String,
    /// Signs that the node is not fit for work.
    pub cautions: Vec<String>,
    /// The unusual conditions that are no such sign, since they are harmless or a known program's own.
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
    /// What a drain would still have to remove, the pinned pods first.
    pub pods: Vec<PodItem>,
    /// What the objects that are linked to it say, the most telling first.
    pub related: Vec<RelatedItem>,
    pub findings: Vec<FindingItem>,
    pub timeline: Vec<Moment>,
    pub next: Vec<NextStep>,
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

impl Item for Explanation {
    const LIST: &'static str = "ExplanationList";

    fn name(&self) -> Option<String> {
        self.subject.name()
    }
}

impl Explanation {
    pub fn all<'a>(subjects: &[Subject<'a>], shell: &Shell, view: &View<'a>) -> Vec<Self> {
        let search = Search::new(view, subjects.len() > FEW);
        subjects.iter().map(|subject| Explanation::of(*subject, &search, shell, view)).collect()
    }

    fn of<'a>(subject: Subject<'a>, search: &Search<'a, '_>, shell: &Shell, view: &View<'a>) -> Self {
        let assessment = Assessment::of(subject, view);
        let diagnosis = Diagnosis::around(subject, view);
        let leftovers = assessment.leftovers(view);
        let related = search.around(&assessment);
        let is_in_trouble = assessment.verdict != Verdict::Free
            || subject.node().is_none_or(|node| Trouble::of(node, view).is_some());
        let drains =
            assessment.holders().any(|claim| matches!(claim.drains, Drains::Perhaps | Drains::AllPods));
        let refusal = |pod: &Pod| {
            let by_default = Filters { ignore_daemonsets: true, ..Filters::default() };
            let (_, obstacles) = view.optional(|| by_default.sort([pod], view)).blocked.pop()?;
            let obstacle = obstacles.first()?;
            Some(format!("without {}, a drain refuses it: {}", obstacle.flag()?, obstacle.describe()))
        };
        let pod = |(pod, pin): (&Pod, Option<Pin>)| PodItem {
            namespace: pod.meta.namespace.clone(),
            name: pod.meta.name.clone(),
            refused_by_default: refusal(pod).filter(|_| drains && pod.meta.deletion_timestamp.is_none()),
            kept_by: pin.map(|pin| pin.why),
        };
        let mut rollouts = Vec::new();
        assessment.ledger.active().for_each(|hold| _ = RolloutItem::count(&mut rollouts, hold, view));
        Explanation {
            rollouts,
            pods: view.optional(|| assessment.pods_left(view)).into_iter().map(pod).collect(),
            subject: SubjectItem::of(&assessment, view),
            summary: assessment.headline(view) + &stuck(subject, &diagnosis).unwrap_or_default(),
            related: RelatedItem::all(&related, is_in_trouble),
            cautions: subject.node().map(|node| visible_cautions(node, view)).unwrap_or_default(),
            conditions: subject.node().map(|node| Health::of(node, view).explained()).unwrap_or_default(),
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
            next: shell.steps(&assessment.next_steps(&diagnosis, &related, view)),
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

/// The sentence that leads with the cause.
fn stuck(subject: Subject, diagnosis: &Diagnosis) -> Option<String> {
    let mut findings = diagnosis.groups.iter().flatten();
    let lead =
        findings.find(|one| one.about.contains(&subject.reference()) && one.lead.is_some())?.lead.as_ref()?;
    Some(format!(" Look first at {}", excerpt(lead)))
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
