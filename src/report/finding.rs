//! A finding of `doctor`.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::{Item, NextStep, Shell};
use crate::diagnose::{CHECKS, Diagnosis, Finding, Severity};
use crate::snapshot::ObjectRef;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FindingItem {
    /// Only with `--contexts` or `--all-contexts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    pub code: Code,
    pub severity: Severity,
    /// The object to look at, such as `pod/trainer-0`.
    pub object: Option<String>,
    pub namespace: Option<String>,
    /// The nodes and pools that it is about.
    #[serde(serialize_with = "as_texts")]
    #[schemars(with = "Vec<String>")]
    pub subjects: Vec<ObjectRef>,
    /// Only in `why`, which names at most 20 other nodes: how many `subjects` leaves out.
    #[serde(skip_serializing_if = "is_zero")]
    pub more_subjects: usize,
    pub evidence: String,
    /// The index in this list of the finding that is its root cause; null for a cause.
    pub caused_by: Option<usize>,
    /// The nodes that wait behind it.
    pub blocks: Vec<String>,
    /// Only in `why`: how many `blocks` leaves out.
    #[serde(skip_serializing_if = "is_zero")]
    pub more_blocks: usize,
    pub next: Vec<NextStep>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

fn as_texts<S: Serializer>(subjects: &[ObjectRef], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(subjects.iter().map(ObjectRef::to_string))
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

    fn context(&self) -> Option<&str> {
        self.context.as_deref()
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

    /// Adds the findings of one more cluster to `all`.
    pub fn append(all: &mut Vec<FindingItem>, more: Vec<FindingItem>, context: Option<&str>) {
        let before = all.len();
        all.extend(more.into_iter().map(|item| FindingItem {
            context: context.map(str::to_owned),
            caused_by: item.caused_by.map(|root| root + before),
            ..item
        }));
    }

    fn of(finding: &Finding, caused_by: Option<usize>, shell: &Shell) -> Self {
        let object = finding.object.as_ref();
        FindingItem {
            context: None,
            code: Code(finding.check.code),
            severity: finding.check.severity,
            object: object.map(ObjectRef::path),
            namespace: object.and_then(ObjectRef::namespace),
            subjects: finding.about.clone(),
            evidence: finding.evidence.clone(),
            caused_by,
            blocks: finding.victims.clone(),
            more_subjects: finding.more_subjects,
            more_blocks: finding.more_victims,
            next: shell.steps(&finding.fixes),
        }
    }
}
