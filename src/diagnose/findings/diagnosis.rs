//! The findings as `doctor` shows them: each cause with what it explains, and alike findings as one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::checks::{self, Found};
use super::{Finding, Scope};
use crate::plan::{Hint, Verb};
use crate::snapshot::{Gap, Kind, Node, ObjectRef, View};

/// A cause, followed by the findings that it explains.
pub(crate) type Group = Vec<Finding>;

#[derive(Default)]
pub(crate) struct Diagnosis {
    /// By [`urgency`].
    pub groups: Vec<Group>,
    /// What a healthy cluster passes through too. It is reported only if it lasts.
    pub too_recent: Vec<Finding>,
}

impl Diagnosis {
    /// The error is that the nodes themselves cannot be read.
    pub fn of_cluster(view: &View) -> Result<Self, Gap> {
        let Found { findings, too_recent } = whole_cluster(view)?;
        let groups = group(findings).iter().map(|group| group.iter().map(Alike::merged).collect()).collect();
        Ok(Diagnosis::ordering(groups, too_recent))
    }

    #[cfg(test)]
    pub fn unmerged(view: &View) -> Vec<Finding> {
        whole_cluster(view).unwrap().findings
    }

    fn ordering(mut groups: Vec<Group>, too_recent: Vec<Finding>) -> Self {
        groups.sort_by_cached_key(urgency);
        Diagnosis { groups, too_recent }
    }

    pub fn touching(mut self, subjects: &[ObjectRef]) -> Self {
        let subjects: BTreeSet<_> = subjects.iter().collect();
        self.groups
            .retain(|group| group.iter().flat_map(Finding::touched).any(|one| subjects.contains(&one)));
        self.too_recent.retain(|finding| finding.touched().any(|one| subjects.contains(&one)));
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
        Diagnosis::ordering(groups, self.too_recent.into_iter().filter(is_kept).collect())
    }
}

fn whole_cluster(view: &View) -> Result<Found, Gap> {
    let nodes = view.all::<Node>(Kind::Node).complete()?;
    Ok(view.noting_gaps(|| checks::run(&mut Scope::whole(nodes, view))).0)
}

/// Findings that differ only in their subjects, and are shown as one.
pub(super) struct Alike {
    pub first: Finding,
    pub others: Vec<Finding>,
}

impl Alike {
    pub fn merged(&self) -> Finding {
        self.first.merged(&self.others)
    }
}

/// A finding joins the group of the first one that is about something it is due to. Alike findings
/// are gathered within a group, and among causes.
pub(super) fn group(findings: Vec<Finding>) -> Vec<Vec<Alike>> {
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
        for subject in finding.about.iter().chain(&finding.object) {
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

/// Sorts the most severe first, and then those that block the most. What could not be read comes last.
pub(crate) fn urgency(group: &Group) -> impl Ord + use<> {
    let is_about_an_object = group.first().is_some_and(|cause| cause.object.is_some());
    let severity = group.iter().map(|finding| finding.check.severity).max();
    std::cmp::Reverse((is_about_an_object, severity, victims(group).len()))
}
