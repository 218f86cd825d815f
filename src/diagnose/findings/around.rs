//! The findings that touch one node or pool. Their size does not depend on the fleet's.

use std::collections::{BTreeMap, BTreeSet};

use super::diagnosis::{Alike, group};
use super::{Finding, Group, urgency};
use crate::plan::{Hint, Verb};
use crate::snapshot::ObjectRef;

/// Of the nodes in a finding, and of the findings that only share a cause with the subject.
pub(super) const MOST_SHOWN: usize = 20;

/// A diagnosis, filed by the subjects that it touches.
pub(super) struct Excerpts {
    /// By [`urgency`].
    groups: Vec<Group>,
    /// For each subject, by the index of the group and of the finding in it.
    parts: BTreeMap<ObjectRef, BTreeMap<(usize, usize), Involvement>>,
}

/// A subject's part in a finding.
#[derive(Default)]
struct Involvement {
    /// Of alike findings, the one about this subject.
    own: Option<Box<Finding>>,
    is_a_subject: bool,
    is_a_victim: bool,
}

impl Excerpts {
    pub fn of(findings: Vec<Finding>) -> Self {
        let with_merged = |alike: Vec<Alike>| (alike.iter().map(Alike::merged).collect::<Group>(), alike);
        let mut whole: Vec<_> = group(findings).into_iter().map(with_merged).collect();
        whole.sort_by_cached_key(|(merged, _)| urgency(merged));
        let mut excerpts = Excerpts { groups: Vec::new(), parts: BTreeMap::new() };
        for (merged, alike) in whole {
            let findings = merged.into_iter().zip(alike).enumerate();
            let group = findings.map(|(at, (merged, alike))| excerpts.file(at, merged, alike)).collect();
            excerpts.groups.push(group);
        }
        excerpts
    }

    /// Notes each subject's part in a finding of the next group. Returns the finding as bystanders see it.
    fn file(&mut self, at: usize, mut merged: Finding, Alike { first, others }: Alike) -> Finding {
        let place = (self.groups.len(), at);
        let mut note = |subject: ObjectRef, change: &dyn Fn(&mut Involvement)| {
            change(self.parts.entry(subject).or_default().entry(place).or_default());
        };
        merged.touched().for_each(|subject| note(subject, &|_| {}));
        merged.about.iter().for_each(|one| note(one.clone(), &|part| part.is_a_subject = true));
        merged.victims.iter().for_each(|one| note(ObjectRef::node(one), &|part| part.is_a_victim = true));
        if others.len() >= MOST_SHOWN {
            let purpose = format!("to see the fix for all {} nodes", merged.about.len());
            merged.fixes =
                first.fixes.iter().cloned().chain([Hint::ours(Verb::Doctor).to(purpose)]).collect();
        }
        if !others.is_empty() {
            for own in std::iter::once(first).chain(others).map(|own| own.shortened(MOST_SHOWN)) {
                own.about
                    .iter()
                    .for_each(|one| note(one.clone(), &|part| part.own = Some(own.clone().into())));
            }
        }
        merged.shortened(MOST_SHOWN)
    }

    pub fn groups_of(&self, subject: &ObjectRef) -> Vec<Group> {
        let Some(parts) = self.parts.get(subject) else { return Vec::new() };
        let groups: BTreeSet<usize> = parts.keys().map(|(group, _)| *group).collect();
        let first_few = groups.iter().flat_map(|group| (0..MOST_SHOWN).map(move |at| (*group, at)));
        let mut shown: BTreeMap<usize, Group> = BTreeMap::new();
        for (group, at) in first_few.chain(parts.keys().copied()).collect::<BTreeSet<_>>() {
            let Some(finding) = self.groups.get(group).and_then(|findings| findings.get(at)) else {
                continue;
            };
            let seen =
                parts.get(&(group, at)).map_or_else(|| finding.clone(), |part| part.show(finding, subject));
            shown.entry(group).or_default().push(seen);
        }
        shown.into_values().collect()
    }
}

impl Involvement {
    /// The subject stays in a list that was cut.
    fn show(&self, finding: &Finding, subject: &ObjectRef) -> Finding {
        if let Some(own) = &self.own {
            return Finding::clone(own);
        }
        let mut finding = finding.clone();
        if self.is_a_subject && !finding.about.contains(subject) {
            finding.about.push(subject.clone());
            finding.more_subjects = finding.more_subjects.saturating_sub(1);
        }
        if self.is_a_victim && !finding.victims.contains(&subject.name) {
            finding.victims.push(subject.name.clone());
            finding.more_victims = finding.more_victims.saturating_sub(1);
        }
        finding
    }
}
