//! What a change means for other people, beyond the fields that it edits.

use serde::{Deserialize, Serialize};

use crate::words::join;

/// Stored in the shared history and in the journal, so its serialized form is a format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Note {
    /// Whose hold or named skip was taken, changed or released.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// The user who had taken it, if that is someone else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The ids of the claims that `--override` went past.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrode: Vec<String>,
    /// The ids of the claims that `--adopt` made the holder's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adopted: Vec<String>,
    /// The command of a `run` has succeeded: its digest, a slash, and the id of its rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success: Option<String>,
}

impl Note {
    pub fn is_empty(&self) -> bool {
        *self == Note::default()
    }

    /// Takes in the note of a later write of the same command. An override or an adoption is never lost to another.
    pub fn absorb(&mut self, later: Note) {
        if self.is_empty() || !later.overrode.is_empty() || !later.adopted.is_empty() {
            *self = later;
        }
    }

    /// Such as `overrode manual: "ticket 88"`. The holder is left out, since each change names it.
    pub fn describe(&self) -> String {
        let listed = |verb: &str, ids: &[String]| (!ids.is_empty()).then(|| format!("{verb} {}", join(ids)));
        let facts = [
            listed("overrode", &self.overrode),
            listed("adopted", &self.adopted),
            self.taken_by.as_ref().map(|user| format!("it was taken by {user}")),
            self.reason.as_ref().map(|reason| format!("\"{reason}\"")),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}
