//! What a node's shared history says of a requestor that came or went.

use crate::claim::history::HistoryEntry;
use crate::claim::hold::whole_second;
use crate::plan::{Action, Edit, Write};
use crate::snapshot::Kind;
use crate::transition::{Intent, JournalEntry};
use crate::words::join;

impl JournalEntry {
    /// A NodeMaintenance is deleted in the end, so changes to its requestors go into its node's history.
    /// `None` for a command that patches the node, since that patch has an entry of its own.
    pub fn for_the_nodes_history(&self, user: &str) -> Option<HistoryEntry> {
        let leaving = match &self.intent {
            Intent::Leave { requestor } => Some(requestor.as_str()),
            Intent::Join { .. } | Intent::Undo { .. } => None,
            _ => return None,
        };
        let writes = self.writes.iter().filter(|write| write.object.kind == Kind::Maintenance);
        let changes: Vec<String> = writes.filter_map(|write| summary(write, leaving)).collect();
        if changes.is_empty() {
            return None;
        }
        Some(HistoryEntry {
            time: whole_second(self.time),
            user: user.to_owned(),
            action: self.command.clone(),
            change: join(changes),
            note: self.note.clone(),
        })
    }
}

fn summary(write: &Write, leaving: Option<&str>) -> Option<String> {
    let object = write.object.path();
    match (&write.action, leaving) {
        (Action::Create { maintenance, .. }, _) => {
            Some(format!("add requestor {}, create {object}", maintenance.owner))
        }
        (Action::Delete { .. }, Some(owner)) => Some(format!("remove requestor {owner}, delete {object}")),
        (Action::Delete { .. }, None) => Some(format!("delete {object}")),
        _ => {
            let change = write.changes().iter().find(|change| matches!(change.edit, Edit::Requestors { .. }));
            change.map(|change| change.summary.clone())
        }
    }
}
