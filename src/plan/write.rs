//! One request that changes one object, with its precondition.

use std::mem::{Discriminant, discriminant};

use serde::{Deserialize, Serialize};

use super::Note;
use crate::snapshot::{Kind, Maintenance, Meta, ObjectRef, Taint};

/// The annotation that has a node's or a pool's shared history.
pub(crate) const HISTORY: &str = "kubectl-nodemaint/history";

/// Stored in the journal, so its serialized form is a format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Write {
    pub object: ObjectRef,
    /// Guards deletions and evictions.
    pub uid: String,
    /// The `resourceVersion` that was planned on. Guards patches, and deletions of all but pods.
    pub version: String,
    pub action: Action,
    #[serde(skip)]
    pub note: Note,
    /// The new text of [`HISTORY`]. It goes into the patch, but is no change to show, confirm or undo.
    #[serde(skip)]
    pub history: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action {
    /// All the edits go in one merge patch.
    Patch(Vec<Change>),
    Create {
        maintenance: Box<Maintenance>,
        reason: String,
    },
    Delete {
        grace: Option<u32>,
        reason: String,
    },
    Evict {
        grace: Option<u32>,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Change {
    pub edit: Edit,
    /// What a reader is told, such as "uncordon" or "take hold/runbook".
    pub summary: String,
    pub reason: String,
}

/// One field's old and new value. `None` is absent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Edit {
    /// A node's `spec.unschedulable`, or a pool's `spec.paused`.
    Bit {
        to: bool,
    },
    Label {
        key: String,
        from: Option<String>,
        to: Option<String>,
    },
    Annotation {
        key: String,
        from: Option<String>,
        to: Option<String>,
    },
    /// `spec.additionalRequestors`.
    Requestors {
        from: Vec<String>,
        to: Vec<String>,
    },
    Taints {
        from: Vec<Taint>,
        to: Vec<Taint>,
    },
    /// A Deployment's `restartedAt`, which has it replace `pod`.
    Restart {
        from: Option<String>,
        to: String,
        pod: String,
    },
}

/// What a user consents to: a change, without what may differ when it is planned again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ChangeKey {
    Whole(Discriminant<Action>),
    Edit(Edit),
}

impl Edit {
    /// Leaves out the old value, and the entries of others in a list or a JSON record.
    fn key(&self) -> ChangeKey {
        let mut edit = self.clone();
        match &mut edit {
            Edit::Bit { .. } => {}
            Edit::Annotation { from, to, .. }
                if from.iter().chain(&*to).any(|text| text.starts_with('{')) =>
            {
                (*from, *to) = (None, None)
            }
            Edit::Label { from, .. } | Edit::Annotation { from, .. } => *from = None,
            Edit::Restart { from, to, .. } => (*from, *to) = (None, String::new()),
            Edit::Requestors { from, to } => drop_common(from, to),
            Edit::Taints { from, to } => drop_common(from, to),
        }
        ChangeKey::Edit(edit)
    }
}

fn drop_common<T: PartialEq>(from: &mut Vec<T>, to: &mut Vec<T>) {
    let common: Vec<T> = from.extract_if(.., |item| to.contains(item)).collect();
    to.retain(|item| !common.contains(item));
}

impl Write {
    pub fn new(meta: &Meta, action: Action) -> Self {
        Write {
            object: meta.reference(),
            uid: meta.uid.clone(),
            version: meta.resource_version.clone(),
            action,
            note: Note::default(),
            history: None,
        }
    }

    pub fn changes(&self) -> &[Change] {
        match &self.action {
            Action::Patch(changes) => changes,
            _ => &[],
        }
    }

    pub fn keys(&self) -> Vec<(ObjectRef, ChangeKey)> {
        match &self.action {
            Action::Patch(changes) => changes.iter().map(|c| (self.object.clone(), c.edit.key())).collect(),
            whole => vec![(self.object.clone(), ChangeKey::Whole(discriminant(whole)))],
        }
    }

    /// The value that this write gives the object's bit, if it touches it.
    pub fn bit(&self) -> Option<bool> {
        self.changes().iter().find_map(|change| match change.edit {
            Edit::Bit { to } => Some(to),
            _ => None,
        })
    }

    /// A pod's status changes all the time and no plan depends on that, so only its uid guards it.
    pub fn guarding_version(&self) -> Option<String> {
        (!self.removes_a_pod()).then(|| self.version.clone())
    }

    pub fn removes_a_pod(&self) -> bool {
        self.object.kind == Kind::Pod
    }

    /// What it does and why, a pair for each change.
    pub fn lines(&self) -> Vec<(String, String)> {
        let whole = |what: &str, reason: &String| vec![(what.to_owned(), reason.clone())];
        match &self.action {
            Action::Patch(changes) => changes.iter().map(|c| (c.summary.clone(), c.reason.clone())).collect(),
            Action::Create { reason, .. } => whole("create", reason),
            Action::Delete { reason, .. } => whole("delete", reason),
            Action::Evict { reason, .. } => whole("evict", reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotation(from: Option<&str>, to: Option<&str>) -> ChangeKey {
        Edit::Annotation { key: "k".to_owned(), from: from.map(Into::into), to: to.map(Into::into) }.key()
    }

    fn requestors(from: &[&str], to: &[&str]) -> ChangeKey {
        let owned = |ids: &[&str]| ids.iter().map(ToString::to_string).collect();
        Edit::Requestors { from: owned(from), to: owned(to) }.key()
    }

    #[test]
    fn consent_outlasts_the_changes_of_others_and_covers_no_other_value() {
        assert_eq!(annotation(None, Some("true")), annotation(Some("false"), Some("true")));
        assert_ne!(annotation(None, Some("true")), annotation(None, Some("false")));
        assert_ne!(annotation(Some("x"), Some("true")), annotation(Some("x"), None));
        assert_eq!(
            annotation(Some(r#"{"a":1}"#), None),
            annotation(Some(r#"{"a":1,"b":1}"#), Some(r#"{"b":1}"#))
        );
        assert_eq!(requestors(&["us"], &[]), requestors(&["them", "us"], &["them"]));
        assert_ne!(requestors(&["us"], &[]), requestors(&["them", "us"], &[]));
    }
}
