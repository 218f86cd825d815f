//! Keeps the cordon for a node's other holders when a NodeMaintenance ends.

use super::Caller;
use super::holds::released_mark;
use crate::diagnose::{Assessment, Author};
use crate::plan::Draft;
use crate::programs::maintenance::{id_of, keep_cordon};
use crate::snapshot::{Maintenance, View};
use crate::words::join;

/// Before a NodeMaintenance ends: keeps its operator from uncordoning under the node's other holders.
pub(super) fn keep_for_others<'a>(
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
