//! What an answer says that is too alarming to report after one read.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Explanation, Status, SubjectItem};
use crate::diagnose::{Diagnosis, Finding, Severity, Verdict};
use crate::snapshot::ObjectRef;

impl SubjectItem {
    fn doubtful(&self) -> Option<ObjectRef> {
        matches!(self.verdict, Verdict::Orphaned | Verdict::Exposed).then(|| self.reference.clone())
    }
}

impl Status {
    pub fn doubtful(&self) -> BTreeSet<ObjectRef> {
        self.items.iter().chain(&self.fleet.pools).filter_map(SubjectItem::doubtful).collect()
    }
}

impl Explanation {
    pub fn doubtful(all: &[Explanation]) -> BTreeSet<ObjectRef> {
        let mut objects: BTreeSet<_> = all.iter().filter_map(|item| item.subject.doubtful()).collect();
        let is_critical =
            |item: &&Explanation| item.findings.iter().any(|one| one.severity == Severity::Critical);
        // Many nodes share a finding, and its list of subjects.
        let mut seen = HashSet::new();
        for item in all.iter().filter(is_critical) {
            let findings = item.diagnosis.groups.iter().flatten();
            objects
                .extend(findings.filter(|finding| seen.insert(Arc::as_ptr(&finding.about))).flat_map(doubts));
        }
        objects
    }
}

impl Diagnosis {
    pub fn doubtful(&self) -> BTreeSet<ObjectRef> {
        self.groups.iter().flatten().flat_map(doubts).collect()
    }
}

/// An orphan is only a warning, so the subjects of warnings count too.
fn doubts(finding: &Finding) -> impl Iterator<Item = ObjectRef> {
    let severity = finding.check.severity;
    let subjects = finding.about.iter().filter(move |_| severity >= Severity::Warning);
    subjects.chain(finding.object.iter().filter(move |_| severity == Severity::Critical)).cloned()
}
