//! When a claim began, and which dates can be trusted for that.

use jiff::{SignedDuration, Timestamp};

use crate::claim::Claim;
use crate::diagnose::Assessment;
use crate::snapshot::Node;

const LONGEST_RESTORE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy)]
pub(crate) enum Start {
    At(Timestamp),
    /// Only its writer's last write is known.
    NoLaterThan(Timestamp),
    Unknown,
}

impl Start {
    pub fn of(claim: &Claim, assessment: &Assessment) -> Self {
        if let Some(time) = claim.since {
            let is_true = !assessment.subject.node().is_some_and(|node| {
                node.meta.deletion_timestamp == Some(time) && is_from_a_restore(time, node)
            });
            return if is_true { Start::At(time) } else { Start::Unknown };
        }
        match assessment.since() {
            Some(since) if since.exact => Start::At(since.time),
            Some(since) => Start::NoLaterThan(since.time),
            None => Start::Unknown,
        }
    }

    pub fn exact(self) -> Option<Timestamp> {
        match self {
            Start::At(time) => Some(time),
            Start::NoLaterThan(_) | Start::Unknown => None,
        }
    }

    pub fn at_the_latest(self) -> Option<Timestamp> {
        match self {
            Start::At(time) | Start::NoLaterThan(time) => Some(time),
            Start::Unknown => None,
        }
    }
}

/// A restore from a backup gives every object a new date of creation or deletion. The node is then younger than
/// its own conditions.
pub(super) fn is_from_a_restore(date: Timestamp, node: &Node) -> bool {
    let Some(created) = node.meta.creation_timestamp else { return false };
    let mut own_dates = node.conditions.iter().filter_map(|one| one.since).chain(node.cordoned_at());
    let was_restored = own_dates.any(|own| created.duration_since(own) > LONGEST_RESTORE);
    was_restored && date.duration_since(created).abs() <= LONGEST_RESTORE
}
