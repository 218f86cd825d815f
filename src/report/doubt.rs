//! What an answer says that is too alarming to report after one read.

use std::collections::BTreeSet;

use super::{Explanation, Status, SubjectItem};
use crate::claim::Subject;
use crate::diagnose::{Diagnosis, Severity, Verdict};
use crate::snapshot::{ObjectRef, View};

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
    pub fn doubtful(&self, subject: Subject, view: &View) -> BTreeSet<ObjectRef> {
        let mut objects = BTreeSet::from_iter(self.subject.doubtful());
        if self.findings.iter().any(|finding| finding.severity == Severity::Critical) {
            objects.extend(Diagnosis::around(subject, view).doubtful());
        }
        objects
    }
}

impl Diagnosis {
    /// An orphan is only a warning, so the subjects of warnings count too.
    pub fn doubtful(&self) -> BTreeSet<ObjectRef> {
        let mut objects = BTreeSet::new();
        for finding in self.groups.iter().flatten() {
            if finding.check.severity >= Severity::Warning {
                objects.extend(finding.about.iter().cloned());
            }
            if finding.check.severity == Severity::Critical {
                objects.extend(finding.object.clone());
            }
        }
        objects
    }
}
