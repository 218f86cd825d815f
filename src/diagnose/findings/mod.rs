//! What is wrong with a cluster, causes first. A file for each system makes its findings.

mod around;
mod blocked;
mod check;
mod claims;
mod controllers;
mod drains;
mod finding;
mod health;
mod kured;
mod maintenance;
mod maintenance_queue;
mod pools;
mod rollouts;
mod runs;
mod scope;
mod stalls;
#[cfg(test)]
mod tests;
mod unreadable;
mod upgrades;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(crate) use check::{Check, Severity};
pub(super) use controllers::steps_by_hand;
pub(crate) use finding::Finding;
use scope::Scope;

use crate::plan::{Hint, Verb};
use crate::snapshot::{Gap, Kind, Node, ObjectRef, View};

/// A cause comes before anything that it can explain. A danger that lies ahead, or a mere note, explains
/// nothing that is stuck now, so those come last.
pub(crate) static CHECKS: &[&Check] = &[
    &controllers::CONTROLLER_DOWN,
    &rollouts::UPGRADES_HALTED,
    &claims::CORDON_LOST,
    &claims::PAUSE_LOST,
    &runs::RUN_FAILED,
    &runs::RUN_ABANDONED,
    &health::NODE_UNWELL,
    &drains::DRAIN_BLOCKED,
    &pools::NODE_DEGRADED,
    &upgrades::OPERANDS_PAUSED,
    &upgrades::UPGRADE_FAILED,
    &upgrades::UPGRADE_STALLED,
    &maintenance::NODE_MISSING,
    &claims::ORPHANED_CLAIM,
    &maintenance::STALE_REQUESTOR,
    &claims::HOLD_EXPIRED,
    &maintenance::PAUSE_BLOCKS_MAINTENANCE,
    &stalls::CLAIM_STALLED,
    &health::NODE_UNUSABLE,
    &pools::POOL_DEGRADED,
    &blocked::ROLLOUT_BLOCKED,
    &rollouts::NO_UPGRADE_SLOT,
    &maintenance_queue::MAINTENANCE_PENDING,
    &kured::LOCK_ABANDONED,
    &claims::CORDON_AT_RISK,
    &drains::DRAIN_WOULD_BLOCK,
    &claims::LONG_CORDON,
    &claims::STALE_MARKER,
    &unreadable::UNREADABLE,
];

/// A cause, followed by the findings that it explains.
pub(crate) type Group = Vec<Finding>;

pub(crate) struct Diagnosis {
    /// By [`urgency`].
    pub groups: Vec<Group>,
}

impl Diagnosis {
    /// The error is that the nodes themselves cannot be read.
    pub fn of_cluster(view: &View) -> Result<Self, Gap> {
        Ok(Diagnosis::merging(&group(whole_cluster(view)?)))
    }

    #[cfg(test)]
    pub fn unmerged(view: &View) -> Vec<Finding> {
        whole_cluster(view).unwrap()
    }

    fn merging(groups: &[Vec<Alike>]) -> Self {
        Diagnosis::ordering(groups.iter().map(|group| group.iter().map(Alike::merged).collect()).collect())
    }

    fn ordering(groups: Vec<Group>) -> Self {
        let mut diagnosis = Diagnosis { groups };
        diagnosis.groups.sort_by_cached_key(urgency);
        diagnosis
    }

    pub fn touching(mut self, subjects: &[ObjectRef]) -> Self {
        let subjects: BTreeSet<_> = subjects.iter().collect();
        self.groups
            .retain(|group| group.iter().flat_map(Finding::touched).any(|one| subjects.contains(&one)));
        self
    }

    /// What such a finding explains stays, as a cause of its own.
    pub fn ignoring(self, codes: &[String]) -> Self {
        let is_kept = |finding: &Finding| codes.iter().all(|code| code != finding.check.code);
        let mut groups = Vec::new();
        for group in self.groups {
            let has_its_cause = group.first().is_some_and(is_kept);
            let kept = group.into_iter().filter(is_kept);
            match has_its_cause {
                true => groups.push(kept.collect()),
                false => groups.extend(kept.map(|finding| vec![finding])),
            }
        }
        Diagnosis::ordering(groups)
    }
}

/// Whether the work that is under way on the node will not end by itself.
pub(crate) fn is_stuck<'a>(node: &'a Node, view: &View<'a>) -> bool {
    view.optional(|| Scope::finds_stuck(node, view))
}

fn whole_cluster(view: &View) -> Result<Vec<Finding>, Gap> {
    let nodes = view.all::<Node>(Kind::Node).complete()?;
    Ok(view.noting_gaps(|| Scope::whole(nodes, view).findings()).0)
}

/// Findings that differ only in their subjects, and are shown as one.
struct Alike {
    first: Finding,
    others: Vec<Finding>,
}

impl Alike {
    fn merged(&self) -> Finding {
        self.first.merged(&self.others)
    }
}

/// A finding joins the group of the first one that is about something it is due to. Alike findings
/// are gathered within a group, and among causes.
fn group(findings: Vec<Finding>) -> Vec<Vec<Alike>> {
    let mut groups: Vec<Vec<Alike>> = Vec::new();
    let mut group_of: BTreeMap<ObjectRef, usize> = BTreeMap::new();
    let mut place_of = HashMap::new();
    for finding in findings {
        let parent = finding.due_to.iter().find_map(|cause| group_of.get(cause).copied());
        let new = parent.map_or((groups.len(), 0), |group| (group, groups[group].len()));
        let (group, place) =
            finding.without_subjects().map_or(new, |rest| *place_of.entry((parent, rest)).or_insert(new));
        if group == groups.len() {
            groups.push(Vec::new());
        }
        for subject in &finding.about {
            group_of.entry(subject.clone()).or_insert(group);
        }
        match groups[group].get_mut(place) {
            Some(alike) => alike.others.push(finding),
            None => groups[group].push(Alike { first: finding, others: Vec::new() }),
        }
    }
    groups
}

/// The fixes of a cause and of what it explains, but for those that only point back at it.
pub(crate) fn remedies(group: &Group) -> impl Iterator<Item = &Hint> {
    let fixes =
        group.iter().enumerate().flat_map(|(at, finding)| finding.fixes.iter().map(move |hint| (at, hint)));
    fixes.filter(move |(at, hint)| *at == 0 || hint.verb() != Some(Verb::Why)).map(|(_, hint)| hint)
}

/// The nodes that wait behind a cause.
pub(crate) fn victims(group: &Group) -> BTreeSet<&str> {
    group.iter().flat_map(|finding| finding.victims.iter()).map(String::as_str).collect()
}

/// Sorts the most severe first, and then those that block the most.
pub(crate) fn urgency(group: &Group) -> impl Ord + use<> {
    std::cmp::Reverse((group.iter().map(|finding| finding.check.severity).max(), victims(group).len()))
}
