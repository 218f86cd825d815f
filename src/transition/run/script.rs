//! What runs on this computer for a node, and how it can end.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Script {
    Gate,
    Command,
    Verify,
}

/// The node that a script runs for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ScriptTarget {
    pub node: String,
    pub uid: String,
    pub holder: String,
    /// The run's id.
    pub run: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScriptFailure {
    /// Follows the script's name, as in "failed with exit 17". It goes to the cluster, so it has no output in it.
    pub how: String,
    pub code: Option<i32>,
    /// The last line of its stderr that is not empty, or else of its stdout. It may have control characters.
    pub last_line: Option<String>,
    /// The file that has its output: in the `--log-dir` as the user gave it, or in the state folder if its run was gone.
    pub log: Option<PathBuf>,
}

impl ScriptFailure {
    /// A failure of which nothing else is known.
    pub fn new(how: impl Into<String>) -> Self {
        ScriptFailure { how: how.into(), ..ScriptFailure::default() }
    }
}

/// The state folder keeps a command's exit, so the names of these variants and their fields are a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "camelCase")]
pub(crate) enum ScriptExit {
    Success,
    /// Exit 75.
    NotNow(ScriptFailure),
    /// An earlier run's script for the node still runs on this computer, so this one was not started.
    NodeInUse,
    CannotRun(ScriptFailure),
    Failed(ScriptFailure),
    /// It was told to stop, so its exit code proves nothing.
    Stopped(ScriptFailure),
}

/// What this computer knows of the command that some run started for a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EarlierCommand {
    /// Some script has the node's lock.
    Running,
    Ended(ScriptExit),
    Unknown,
}
