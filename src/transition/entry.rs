//! What one command did to one node or pool, as the journal keeps it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::{Action, Edit, Note, Write};
use crate::snapshot::{Kind, ObjectRef};
use crate::words::age;

/// Stored in the journal, so its serialized form is a format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Intent {
    Reset,
    Hold { holder: String },
    Release,
    Join { requestor: String },
    Leave { requestor: String },
    Step,
    Label,
    Run,
    Undo { of: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JournalEntry {
    /// Shared by all that one command did.
    pub id: u64,
    pub time: Timestamp,
    pub user: String,
    /// The subcommand, without its arguments: those may hold credentials.
    pub command: String,
    pub subject: ObjectRef,
    pub intent: Intent,
    /// The claims that held the subject before.
    pub holders: Vec<String>,
    pub writes: Vec<Write>,
    #[serde(default, skip_serializing_if = "Note::is_empty")]
    pub note: Note,
}

impl JournalEntry {
    pub fn is_an_undo(&self) -> bool {
        matches!(self.intent, Intent::Undo { .. })
    }

    /// Such as `entry 7 (cordon by alice, 5m ago)`.
    pub fn title(&self, now: Timestamp) -> String {
        format!("entry {} ({} by {}, {} ago)", self.id, self.command, self.user, age(now, self.time))
    }

    /// A label's or an annotation's value before the entry's first change of it, and after its last.
    pub fn values_of(&self, object: &ObjectRef, wanted: &str) -> Option<[Option<&str>; 2]> {
        let changes = self.writes.iter().filter(|write| write.object == *object).flat_map(Write::changes);
        let values = changes.filter_map(|change| match &change.edit {
            Edit::Label { key, from, to } | Edit::Annotation { key, from, to } if key == wanted => {
                Some([from.as_deref(), to.as_deref()])
            }
            _ => None,
        });
        values.reduce(|[first, _], [_, last]| [first, last])
    }

    /// Why no undo can take this back, whatever the cluster looks like.
    pub fn finality(&self) -> Option<String> {
        let removes = |write: &&Write| matches!(write.action, Action::Delete { .. } | Action::Evict { .. });
        let is_a_restart = |write: &Write| write.object.kind == Kind::Deployment;
        match (&self.intent, self.writes.iter().find(removes)) {
            _ if !self.note.adopted.is_empty() => {
                Some("the claim that it adopted is gone; its owner can adopt the hold in turn".to_owned())
            }
            (Intent::Step, _) => {
                Some("setting the label back would not undo what the upgrade's steps did".to_owned())
            }
            (Intent::Run, _) => Some("what its command did cannot be undone".to_owned()),
            (Intent::Undo { .. }, _) => {
                Some("it is an undo itself; run the original command again".to_owned())
            }
            (Intent::Hold { .. }, _)
                if self.writes.iter().any(|write| write.removes_a_pod() || is_a_restart(write)) =>
            {
                Some("nothing takes back the evictions and restarts of a drain".to_owned())
            }
            (_, removal) => {
                removal.map(|write| format!("it removed {}, and nothing brings that back", write.object))
            }
        }
    }
}
