//! A controller that could lift the bit, and how to tell it not to.

use super::{Claim, ClaimId};
use crate::plan::{Draft, Hint, Sentence};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It has no work here, but would not notice a cordon when it gets some.
    Idle,
    Queued,
    AtWork,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Uncordoner {
    pub id: ClaimId,
    /// What a plan calls it, if not by its id.
    pub name: Option<String>,
    pub stage: Stage,
    /// The claims that end when it is done.
    pub speaks_for: Vec<ClaimId>,
    /// Its field manager: a bit by that writer is its own without a record of ours.
    pub manager: String,
    /// Makes it leave the bit on. Empty if it will already; `None` if it cannot be told.
    pub keep: Option<Draft>,
    /// Makes it lift the bit when it is done.
    pub hand_over: Draft,
    /// Whether it does lift the bit after `hand_over`.
    pub lifts: bool,
    /// As things stand, it lifts whatever bit it finds when it is done.
    pub will_uncordon: bool,
    /// When it does so, as a clause.
    pub when: &'static str,
    /// It may have decided to lift the bit already, so `keep` can come too late.
    pub may_be_about_to: bool,
    /// What keeps it away from the node, if it cannot be told.
    pub remedy: Option<Hint>,
    /// The key of a label that a hold sets to [`Uncordoner::DISABLED`], which keeps the program away.
    pub opt_out_label: Option<String>,
    /// What a holder must know even if it can be told.
    pub warning: Option<Sentence>,
}

impl Uncordoner {
    pub const DISABLED: &str = "disabled";

    /// One that has a record, which `keep` sets and `hand_over` resets.
    pub fn with_record(id: ClaimId, stage: Stage, manager: &str, keep: Draft, hand_over: Draft) -> Self {
        let will_uncordon = stage == Stage::AtWork && !keep.is_empty();
        Uncordoner {
            keep: Some(keep),
            hand_over,
            will_uncordon,
            ..Uncordoner::cannot_be_told(id, stage, manager)
        }
    }

    /// One that lifts the bit when it is done, whoever set it.
    pub fn cannot_be_told(id: ClaimId, stage: Stage, manager: &str) -> Self {
        let (speaks_for, will_uncordon) = (vec![id.clone()], stage == Stage::AtWork);
        Uncordoner {
            id,
            stage,
            speaks_for,
            manager: manager.to_owned(),
            keep: None,
            hand_over: Draft::default(),
            lifts: true,
            will_uncordon,
            when: "when it is done",
            may_be_about_to: false,
            remedy: None,
            opt_out_label: None,
            warning: None,
            name: None,
        }
    }

    /// One that has yet to come to the node, and will then lift the bit whoever set it.
    pub fn still_to_come(id: ClaimId, manager: &str, when: &'static str) -> Self {
        Uncordoner { will_uncordon: true, when, ..Uncordoner::cannot_be_told(id, Stage::Idle, manager) }
    }

    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.id.to_string())
    }

    /// One that leaves the bit on whatever happens.
    pub fn never_uncordons(id: ClaimId, manager: &str) -> Self {
        Uncordoner {
            lifts: false,
            ..Uncordoner::with_record(id, Stage::AtWork, manager, Draft::default(), Draft::default())
        }
    }
}

/// The claims whose party is at work, or may be.
pub(crate) fn live(claims: &[Claim]) -> impl Iterator<Item = &Claim> {
    claims.iter().filter(|claim| !claim.is_orphaned())
}
