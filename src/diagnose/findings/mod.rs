//! What is wrong with a cluster, causes first. A file for each system makes its findings.

mod check;
mod claims;
mod controllers;
mod drains;
mod finding;
mod kured;
mod maintenance;
mod maintenance_queue;
mod pools;
mod rollouts;
mod scope;
#[cfg(test)]
mod tests;
mod unreadable;
mod upgrades;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use check::{Check, Severity};
pub(crate) use finding::Finding;
use scope::Scope;

use crate::claim::Subject;
use crate::plan::{Hint, HintKind};
use crate::snapshot::{Gap, Kind, Node, ObjectRef, View};

/// A cause comes before anything that it can explain.
pub(crate) static CHECKS: &[&Check] = &[
    &controllers::CONTROLLER_DOWN,
    &rollouts::UPGRADES_HALTED,
    &claims::CORDON_LOST,
    &claims::PAUSE_LOST,
    &drains::DRAIN_BLOCKED,
    &upgrades::OPERANDS_PAUSED,
    &upgrades::UPGRADE_FAILED,
    &upgrades::UPGRADE_STALLED,
    &maintenance::NODE_MISSING,
    &claims::ORPHANED_CLAIM,
    &maintenance::STALE_REQUESTOR,
    &claims::HOLD_EXPIRED,
    &claims::LONG_CORDON,
    &claims::CORDON_AT_RISK,
    &maintenance::PAUSE_BLOCKS_MAINTENANCE,
    &pools::POOL_DEGRADED,
    &pools::ROLLOUT_BLOCKED,
    &rollouts::NO_UPGRADE_SLOT,
    &maintenance_queue::MAINTENANCE_PENDING,
    &kured::LOCK_ABANDONED,
    &claims::STALE_MARKER,
    &unreadable::UNREADABLE,
];

/// A cause, followed by the findings that it explains.
pub(crate) type Group = Vec<Finding>;

pub(crate) struct Diagnosis {
    /// The most severe first; then those that block the most.
    pub groups: Vec<Group>,
}

impl Diagnosis {
    /// The error is that the nodes themselves cannot be read.
    pub fn of_cluster(view: &View) -> Result<Self, Gap> {
        let nodes = view.all::<Node>(Kind::Node).complete()?;
        let (findings, _) = view.noting_gaps(|| Scope::whole(nodes, view).findings());
        Ok(Diagnosis::grouping(findings))
    }

    /// The findings that touch one node or pool, but for those that only repeat its claims and markers.
    /// The fleet is read only if the subject waits on it.
    pub fn around<'a>(subject: Subject<'a>, view: &View<'a>) -> Self {
        let diagnosis = view.optional(|| match subject.node().and_then(|node| Scope::around(node, view)) {
            Some(scope) => Diagnosis::grouping(scope.findings()),
            None => Diagnosis::of_cluster(view).unwrap_or(Diagnosis { groups: Vec::new() }),
        });
        let mut diagnosis = diagnosis.touching(&[subject.reference()]);
        let repeats =
            [&claims::ORPHANED_CLAIM, &claims::STALE_MARKER, &claims::CORDON_LOST, &claims::PAUSE_LOST];
        let is_news = |finding: &Finding| {
            finding.object != Some(subject.reference())
                || repeats.iter().all(|check| check.code != finding.check.code)
        };
        diagnosis.groups.iter_mut().for_each(|group| group.retain(is_news));
        diagnosis
    }

    pub fn touching(mut self, subjects: &[ObjectRef]) -> Self {
        self.groups.retain(|group| {
            group.iter().any(|finding| subjects.iter().any(|subject| finding.touches(subject)))
        });
        self
    }

    /// A finding joins the group of the first one that is about something it is due to.
    fn grouping(findings: Vec<Finding>) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        let mut group_of: BTreeMap<ObjectRef, usize> = BTreeMap::new();
        for finding in findings {
            let at =
                finding.due_to.iter().find_map(|cause| group_of.get(cause).copied()).unwrap_or(groups.len());
            if at == groups.len() {
                groups.push(Vec::new());
            }
            for subject in &finding.about {
                group_of.entry(subject.clone()).or_insert(at);
            }
            groups[at].push(finding);
        }
        groups.sort_by_cached_key(|group| {
            std::cmp::Reverse((
                group.iter().map(|finding| finding.check.severity).max(),
                victims(group).len(),
            ))
        });
        Diagnosis { groups }
    }
}

/// The fixes of a cause and of what it explains, but for those that only point back at it.
pub(crate) fn remedies(group: &Group) -> impl Iterator<Item = &Hint> {
    let fixes =
        group.iter().enumerate().flat_map(|(at, finding)| finding.fixes.iter().map(move |hint| (at, hint)));
    fixes.filter(move |(at, hint)| *at == 0 || hint.kind != HintKind::Why).map(|(_, hint)| hint)
}

/// The nodes that wait behind a cause.
pub(crate) fn victims(group: &Group) -> BTreeSet<&str> {
    group.iter().flat_map(|finding| &finding.victims).map(String::as_str).collect()
}
