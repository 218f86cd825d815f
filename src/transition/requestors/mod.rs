//! The shared-requestor protocol: the owner creates and deletes, and the others join and leave.

mod join;
mod leave;

use std::fmt;
use std::str::FromStr;

pub(crate) use join::{Join, NewMaintenance};
pub(crate) use leave::Leave;

use super::holds::released_mark;
use super::turn::{Context, Flow};
use super::{Caller, Report, Stop};
use crate::diagnose::{Assessment, Author};
use crate::plan::Draft;
use crate::programs::maintenance::{id_of, keep_cordon};
use crate::rules::maintenance;
use crate::snapshot::{Maintenance, View};
use crate::words::join;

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

/// Before a NodeMaintenance ends: keeps its operator from uncordoning under the node's other holders.
pub(in crate::transition) fn keep_for_others<'a>(
    assessment: &Assessment<'a>,
    ending: &Maintenance,
    caller: &Caller,
    view: &View<'a>,
) -> Draft {
    let id = id_of(ending);
    let own = assessment
        .uncordoners(view)
        .into_iter()
        .find(|uncordoner| uncordoner.id == id)
        .map(|uncordoner| uncordoner.speaks_for)
        .unwrap_or_default();
    let others: Vec<_> =
        assessment.claims.iter().filter(|claim| claim.holds_the_bit() && !own.contains(&claim.id)).collect();
    if others.is_empty() || !ending.will_uncordon() || !assessment.subject.bit().on {
        return Draft::default();
    }
    let why = format!("the cordon is still needed by {}", join(others.iter().map(|claim| &claim.id)));
    let mark = if assessment.author == Author::Actor {
        released_mark(assessment, &why, caller, view)
    } else {
        Draft::default()
    };
    mark.and(keep_cordon(ending).because(why))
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
