//! The shared-requestor protocol: the owner creates and deletes, and the others join and leave.

mod history;
mod join;
mod leave;

use std::fmt;
use std::str::FromStr;

pub(super) use join::can_be_joined;
pub(crate) use join::{Join, NewMaintenance};
pub(crate) use leave::Leave;

use super::turn::{Context, Flow};
use super::{Report, Stop};
use crate::rules::maintenance;
use crate::snapshot::Maintenance;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RequestorId(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a requestor id has 2 to 63 characters: dot-separated parts of letters, digits and inner dashes, such as ops.example.com"
)]
pub(crate) struct BadRequestorId;

impl FromStr for RequestorId {
    type Err = BadRequestorId;

    fn from_str(text: &str) -> Result<Self, BadRequestorId> {
        let fits = |part: &str| {
            !part.is_empty()
                && part.trim_matches('-') == part
                && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        ((2..=63).contains(&text.len()) && text.split('.').all(fits))
            .then(|| RequestorId(text.to_owned()))
            .ok_or(BadRequestorId)
    }
}

impl RequestorId {
    /// The API does not check the ids of additional requestors, so any may have to be removed.
    pub fn listed(id: &str) -> Self {
        RequestorId(id.to_owned())
    }
}

impl fmt::Display for RequestorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn on_node<'a>(node: &str, cx: &Context<'a, '_>) -> Flow<Vec<&'a Maintenance>> {
    let found = maintenance::on_node(node, cx.view).complete();
    found.map_err(|gap| {
        Stop::refused(Report::cannot_tell(&format!("whether {node} has a NodeMaintenance"), &gap))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requestor_id_follows_the_crds_pattern() {
        for good in ["ab", "ops.example.com", "A-1.b"] {
            assert!(good.parse::<RequestorId>().is_ok(), "{good}");
        }
        for bad in ["a", "-ab", "ab-", "a..b", "a_b", "a b", "é1", &"a".repeat(64)] {
            assert!(bad.parse::<RequestorId>().is_err(), "{bad}");
        }
    }
}
