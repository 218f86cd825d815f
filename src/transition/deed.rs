//! What one command did to one node or pool, as the journal keeps it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::Write;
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
    Undo { of: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Deed {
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
}
