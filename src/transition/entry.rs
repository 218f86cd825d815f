//! What one command did to one node or pool, as the journal keeps it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::{Action, Edit, Note, Write};
use crate::snapshot::{Kind, ObjectRef};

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

/// The journal's lines that `undo` needs, joined into one entry for each subject. A journal only grows, so the
/// rest is dropped as it is read.
pub(crate) struct ToUndo {
    /// `None` stands for the last entry that is no undo.
    id: Option<u64>,
    chosen: BTreeMap<ObjectRef, JournalEntry>,
    undos: Vec<JournalEntry>,
}

impl ToUndo {
    pub fn new(id: Option<u64>) -> Self {
        ToUndo { id, chosen: BTreeMap::new(), undos: Vec::new() }
    }

    pub fn take_in(&mut self, line: JournalEntry) {
        let so_far = self.chosen.values().next().map(|entry| entry.id);
        if !self.id.map_or(!line.is_an_undo() && so_far <= Some(line.id), |id| id == line.id) {
            return self.undos.extend(line.is_an_undo().then(|| JournalEntry { writes: Vec::new(), ..line }));
        }
        if so_far != Some(line.id) {
            self.chosen.clear();
        }
        match self.chosen.get_mut(&line.subject) {
            Some(entry) => {
                entry.writes.extend(line.writes);
                entry.note.absorb(line.note);
            }
            None => drop(self.chosen.insert(line.subject.clone(), line)),
        }
    }

    pub fn entries(self) -> Vec<JournalEntry> {
        self.chosen.into_values().chain(self.undos).collect()
    }
}
