//! Whether a program's work on a node is moving, stuck or silent. One rule, which names no program.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Assessment, Fact, Related, Topic, Weight, milestones};
use crate::claim::{Awaited, Claim, ClaimId, Halt, Milestone, Observation, Quote};
use crate::rules::blockers::{Blockers, Passes};
use crate::rules::drain::DrainRules;
use crate::snapshot::{Kind, View};
use crate::words::some_of;

/// Work that has taken a step within this time is moving.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// It has taken a step lately, or it waits for something that exists and has an end.
    Moving { last: Option<Milestone>, awaits: Option<Awaited> },
    /// It will not go on by itself.
    Stuck(Halt),
    /// Neither is proven. `since` is `None` if nothing dates the claim.
    Silent { since: Option<Timestamp>, awaits: Option<Awaited> },
}

/// A person's cordon has an entry too, since what the person runs on the node can fail.
pub(crate) type ProgressByClaim = BTreeMap<ClaimId, Progress>;

impl Progress {
    /// Of each claim that somebody may still want, other than a hold.
    pub fn of_each_claim<'a>(
        assessment: &Assessment<'a>,
        related: &Related,
        view: &View<'a>,
    ) -> ProgressByClaim {
        let mut all = ProgressByClaim::new();
        let mut partners = Vec::new();
        for claim in assessment.holders().filter(|claim| !claim.id.is_hold()) {
            let seen = Seen::of(claim, assessment, view);
            for other in &seen.partners {
                partners.push((claim.id.clone(), other.clone()));
                partners.push((other.clone(), claim.id.clone()));
            }
            all.insert(claim.id.clone(), judge(claim, seen, assessment, related, view));
        }
        for (id, other) in partners {
            let is_silent = matches!(all.get(&id), Some(Progress::Silent { .. }));
            if is_silent && let Some(moving @ Progress::Moving { .. }) = all.get(&other).cloned() {
                all.insert(id, moving);
            }
        }
        all
    }

    /// When it last moved, or since when it is stuck.
    pub fn since(&self) -> Option<Timestamp> {
        match self {
            Progress::Moving { last, .. } => last.as_ref().map(|milestone| milestone.time),
            Progress::Stuck(halt) => halt.quote.since,
            Progress::Silent { since, .. } => *since,
        }
    }

    pub fn awaits(&self) -> Option<&Awaited> {
        match self {
            Progress::Moving { awaits, .. } | Progress::Silent { awaits, .. } => awaits.as_ref(),
            Progress::Stuck(_) => None,
        }
    }

    pub fn is_moving(&self) -> bool {
        matches!(self, Progress::Moving { .. })
    }
}

/// A program's observations, sorted.
#[derive(Default)]
struct Seen {
    halt: Option<Halt>,
    awaits: Option<Awaited>,
    milestones: Vec<Milestone>,
    partners: Vec<ClaimId>,
    has_an_undated_mark: bool,
}

impl Seen {
    fn of<'a>(claim: &Claim, assessment: &Assessment<'a>, view: &View<'a>) -> Self {
        let mut seen = Seen::default();
        for observation in assessment.observe(claim, view) {
            match observation {
                Observation::Halted(halt) => seen.halt = Some(halt),
                Observation::Awaits(awaited) => seen.awaits = Some(awaited),
                Observation::Moved(milestone) => seen.milestones.push(milestone),
                Observation::UndatedMark => seen.has_an_undated_mark = true,
                Observation::SharesWorkWith(other) => seen.partners.push(other),
            }
        }
        seen
    }
}

fn judge<'a>(
    claim: &Claim,
    seen: Seen,
    assessment: &Assessment<'a>,
    related: &Related,
    view: &View<'a>,
) -> Progress {
    if let Some(halt) = own_error(claim, seen.halt, related) {
        return Progress::Stuck(halt);
    }
    let last = milestones::latest(claim, seen.milestones, assessment, related, view);
    let has_just_moved = last.as_ref().is_some_and(|last| is_recent(last.time, view));
    let mut awaits = seen.awaits;
    // To ask after every pod is slow on a fleet, and a step that was just taken is proof enough.
    if awaits.is_none() && !has_just_moved {
        awaits = view.optional(|| pods_on_their_way(claim, assessment, view));
    }
    if has_just_moved || awaits.as_ref().is_some_and(|awaited| awaited.has_an_end) {
        return Progress::Moving { last, awaits };
    }
    let since = match last {
        Some(last) => Some(last.time),
        None if seen.has_an_undated_mark => last_write_long_ago(assessment, view),
        None => None,
    };
    Progress::Silent { since, awaits }
}

fn is_recent(time: Timestamp, view: &View) -> bool {
    view.now().duration_since(time) < LONGEST_PAUSE
}

/// A failing pod or a missing controller says more than the program's own mark, and that mark more than any other object.
fn own_error(claim: &Claim, marked: Option<Halt>, related: &Related) -> Option<Halt> {
    let is_its_failure = |fact: &&Fact| fact.weight == Weight::Failure && fact.holders.contains(&claim.id);
    let Some(fact) = related.facts.iter().find(is_its_failure) else { return marked };
    if marked.is_some() && fact.object.kind != Kind::Pod && fact.topic != Topic::NoController {
        return marked;
    }
    Some(Halt { summary: summary_of(fact), quote: Quote::from(fact), fix: fact.look.clone() })
}

fn summary_of(fact: &Fact) -> String {
    let path = fact.object.path();
    let kind = path.split('/').next().unwrap_or_default();
    match (fact.topic, fact.object.kind) {
        (Topic::NoController, _) => "its controller is not running".to_owned(),
        (Topic::Absence, _) => "something that it needs does not exist".to_owned(),
        (Topic::NoNode, _) => "its pod finds no node".to_owned(),
        (Topic::Disagreement, _) => "its settings do not fit this node".to_owned(),
        (Topic::Deletion, _) => format!("the deletion of its {kind} does not finish"),
        (Topic::Repetition, Kind::Node) => "it keeps starting over".to_owned(),
        (_, Kind::Pod) => "its pod is failing".to_owned(),
        (_, Kind::Node) => "it reports a failure".to_owned(),
        _ => format!("its {kind} reports a problem"),
    }
}

impl From<&Fact> for Quote {
    fn from(fact: &Fact) -> Self {
        Quote { object: fact.object.clone(), says: fact.says.clone(), since: fact.since }
    }
}

/// The pods of a drain that are within their grace period, or whose replacement is starting.
fn pods_on_their_way<'a>(claim: &Claim, assessment: &Assessment<'a>, view: &View<'a>) -> Option<Awaited> {
    let mut leaving = Vec::new();
    for pod in assessment.evictions(claim, view)?.pods {
        let blockers = Blockers::of(pod, &DrainRules::allowing_all(), view);
        if !blockers.all.is_empty() && blockers.passes() == Passes::Soon {
            leaving.push(pod.meta.reference());
        }
    }
    leaving.first()?;
    Some(Awaited::with_an_end(format!("{} to leave", some_of(leaving))))
}

/// A recent write may be anyone's, and proves no movement.
fn last_write_long_ago(assessment: &Assessment, view: &View) -> Option<Timestamp> {
    let node = assessment.subject.node()?;
    let last_write = node.last_writes.iter().map(|(_, time)| *time).max()?;
    (!is_recent(last_write, view)).then_some(last_write)
}
