//! What a run notes in its holds, for colleagues and for the run that goes on after it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunPhase {
    /// For a budget or for pods. The command has not begun.
    Waiting,
    Draining,
    Running,
    /// The command has succeeded, and the node has yet to be back.
    Verifying,
    Failed,
    /// Of a newer release.
    #[serde(other)]
    Unknown,
}

/// A rollout is a run together with the reruns that continue it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RolloutNote {
    pub id: String,
    pub started: Timestamp,
    /// The program's name. Its arguments may hold a secret.
    pub command: String,
    /// Of the holder, the reason, the command with its arguments, and the done label.
    pub digest: String,
    /// The computer on which the command runs.
    pub host: String,
    /// The nodes of the rollout, as counted when this hold was last written.
    pub total: usize,
    pub done: usize,
    pub failed: usize,
}

/// The node as it was before the command. It is released only once it is no less fit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Baseline {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub boot_id: String,
    /// Its allocatable extended resources.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub devices: BTreeMap<String, u32>,
    /// The signs of being unfit that it had already: a condition's type, or another sign's digest.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub signs: BTreeSet<String>,
}
