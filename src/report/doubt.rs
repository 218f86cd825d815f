//! What an answer says that is too alarming to report after one read.

use std::collections::BTreeSet;

use super::{Status, SubjectItem, WhyItem};
use crate::diagnose::{Diagnosis, Finding, Severity, Verdict};
use crate::snapshot::ObjectRef;

impl SubjectItem {
    fn doubtful(&self) -> Option<ObjectRef> {
        let has_a_doubt = self.attention.as_ref().is_some_and(|one| one.is_doubtful);
        (has_a_doubt || matches!(self.verdict, Verdict::Orphaned | Verdict::Exposed))
            .then(|| self.reference.clone())
    }
}

impl Status {
    pub fn doubtful(&self) -> BTreeSet<ObjectRef> {
        self.items.iter().chain(&self.fleet.pools).filter_map(SubjectItem::doubtful).collect()
    }
}

impl WhyItem {
    pub fn doubtful(all: &[WhyItem]) -> BTreeSet<ObjectRef> {
        let mut objects: BTreeSet<_> = all.iter().filter_map(|item| item.subject.doubtful()).collect();
        let is_critical = |finding: &&Finding| finding.check.severity == Severity::Critical;
        let findings = all.iter().flat_map(|item| item.diagnosis.groups.iter().flatten()).filter(is_critical);
        objects.extend(findings.flat_map(doubts));
        objects
    }
}

impl Diagnosis {
    pub fn doubtful(&self) -> BTreeSet<ObjectRef> {
        self.groups.iter().flatten().flat_map(doubts).collect()
    }
}

fn doubts(finding: &Finding) -> impl Iterator<Item = ObjectRef> {
    let objects = finding.is_doubtful().then(|| finding.about.iter().chain(&finding.object));
    objects.into_iter().flatten().cloned()
}
