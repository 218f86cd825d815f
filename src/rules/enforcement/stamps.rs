//! The users that the mutating policy has stamped on a node.
//!
//! Anyone who may annotate a node can write a stamp, and stamps outlive the policy. So a stamp is
//! believed only if its time fits the cordon, and no verdict rests on one.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

#[cfg(feature = "cli")]
use super::{KEEP, is_installed};
use crate::snapshot::Node;
#[cfg(feature = "cli")]
use crate::snapshot::View;

/// How long after a cordon its taint may be dated.
const TAINT_DELAY: SignedDuration = SignedDuration::from_mins(1);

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

/// A stamp is `USER TIME`, or only `USER`. A user's name may have spaces.
fn stamp<'a>(node: &'a Node, name: &str) -> Option<(&'a str, Option<Timestamp>)> {
    let text = node.meta.annotation(&format!("kubectl-nodemaint/{name}"))?;
    let dated = text.rsplit_once(' ').and_then(|(user, time)| Some((user, Some(time.parse().ok()?))));
    Some(dated.unwrap_or((text, None)))
}

/// The user of a stamp that was made under the present cordon, and not under an earlier one.
fn of_this_cordon(node: &Node, name: &str) -> Option<String> {
    let (user, time) = stamp(node, name).filter(|_| node.bit.on)?;
    let fits = match node.cordoned_at() {
        Some(tainted) => tainted.duration_since(time?) <= TAINT_DELAY,
        None => node.bit.writer.as_ref()?.time? == time?,
    };
    fits.then(|| user.to_owned())
}

impl Stamps {
    pub fn cordoner(node: &Node) -> Option<String> {
        of_this_cordon(node, "cordoned-by")
    }

    pub fn kept_from(node: &Node) -> Option<String> {
        of_this_cordon(node, "kept-from")
    }

    #[cfg(feature = "cli")]
    pub fn of(node: &Node, view: &View) -> Self {
        // Nothing dates an uncordon, so this stamp is the last one only while the policy is installed.
        let uncordoner =
            stamp(node, "uncordoned-by").filter(|_| !node.bit.on && is_installed(KEEP, view) != Some(false));
        Stamps {
            cordoned_by: Stamps::cordoner(node),
            uncordoned_by: uncordoner.map(|(user, _)| user.to_owned()),
            kept_from: Stamps::kept_from(node),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Cluster, minutes_ago};

    #[test]
    fn a_stamp_of_an_earlier_cordon_is_not_believed() {
        let cordoned = Cluster::new().cordoned_by("kubectl", &[]);
        let cordoner = |text: &str| {
            Stamps::cordoner(cordoned.clone().annotated("kubectl-nodemaint/cordoned-by", text).node())
        };
        let time = cordoned.node().cordoned_at().unwrap();
        assert_eq!(cordoner(&format!("CN=Night Shift {time}")).as_deref(), Some("CN=Night Shift"));
        assert_eq!(cordoner(&format!("admin {}", minutes_ago(100_000))), None);
        assert_eq!(cordoner("admin"), None);
    }
}
