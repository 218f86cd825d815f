//! What one command did to one node or pool, as the journal keeps it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::{Action, Note, Write};
use crate::snapshot::ObjectRef;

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
    /// Takes in a later line of the same entry. An override or an adoption is never lost to another note.
    pub fn absorb(&mut self, later: &JournalEntry) {
        self.writes.extend(later.writes.iter().cloned());
        if self.note.is_empty() || !later.note.overrode.is_empty() || !later.note.adopted.is_empty() {
            self.note.clone_from(&later.note);
        }
    }

    pub fn is_an_undo(&self) -> bool {
        matches!(self.intent, Intent::Undo { .. })
    }

    /// Why no undo can take this back, whatever the cluster looks like.
    pub fn finality(&self) -> Option<String> {
        let removes = |write: &&Write| matches!(write.action, Action::Delete { .. } | Action::Evict { .. });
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
            (_, removal) => {
                removal.map(|write| format!("it removed {}, and nothing brings that back", write.object))
            }
        }
    }

    pub fn undoes(&self, other: &JournalEntry) -> bool {
        self.intent == Intent::Undo { of: other.id } && self.subject == other.subject
    }
}
