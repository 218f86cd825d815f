//! A finding of `doctor`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Item, NextStep, Shell};
use crate::diagnose::{CHECKS, Diagnosis, Finding, Severity};
use crate::snapshot::ObjectRef;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FindingItem {
    pub code: Code,
    pub severity: Severity,
    /// The object to look at, such as `pod/trainer-0`.
    pub object: Option<String>,
    pub namespace: Option<String>,
    /// The nodes and pools that it is about.
    pub subjects: Vec<String>,
    pub evidence: String,
    /// The index in this list of the finding that is its root cause; null for a cause.
    pub caused_by: Option<usize>,
    /// The nodes that wait behind it.
    pub blocks: Vec<String>,
    pub next: Vec<NextStep>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(extend("enum" = CHECKS.iter().map(|check| check.code).collect::<Vec<_>>()))]
pub(crate) struct Code(&'static str);

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl Item for FindingItem {
    const LIST: &'static str = "FindingList";

    fn name(&self) -> Option<String> {
        self.object.clone()
    }
}

impl FindingItem {
    /// Each cause is followed by the findings that it explains.
    pub fn all(diagnosis: &Diagnosis, shell: &Shell) -> Vec<FindingItem> {
        let mut items = Vec::new();
        for group in &diagnosis.groups {
            let root = items.len();
            items.extend(
                group
                    .iter()
                    .enumerate()
                    .map(|(at, finding)| FindingItem::of(finding, (at > 0).then_some(root), shell)),
            );
        }
        items
    }

    fn of(finding: &Finding, caused_by: Option<usize>, shell: &Shell) -> Self {
        let object = finding.object.as_ref();
        FindingItem {
            code: Code(finding.check.code),
            severity: finding.check.severity,
            object: object.map(ObjectRef::path),
            namespace: object.and_then(ObjectRef::namespace),
            subjects: finding.about.iter().map(ObjectRef::to_string).collect(),
            evidence: finding.evidence.clone(),
            caused_by,
            blocks: finding.victims.clone(),
            next: shell.steps(&finding.fixes),
        }
    }
}
