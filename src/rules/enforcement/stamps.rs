//! The users that the mutating policy has stamped on a node, as `why` shows them.

use serde::Serialize;

use super::{KEEP, installed};
use crate::snapshot::{Node, View};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stamps {
    /// The user who set the present cordon.
    pub cordoned_by: Option<String>,
    /// The user who last uncordoned the node, while it is not cordoned.
    pub uncordoned_by: Option<String>,
    /// The last program whose uncordon the policy kept from taking effect.
    pub kept_from: Option<String>,
}

impl Stamps {
    pub fn of(node: &Node, view: &View) -> Self {
        // Nothing dates an uncordon, so this stamp is the last one only while the policy is installed.
        let uncordoner = node.uncordoned_by().filter(|_| installed(KEEP, view) != Some(None));
        Stamps {
            cordoned_by: node.cordoned_by().map(str::to_owned),
            uncordoned_by: uncordoner.map(str::to_owned),
            kept_from: node.kept_from().map(str::to_owned),
        }
    }
}
