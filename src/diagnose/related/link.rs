//! How an object was reached, which decides how much its words count.

use super::{Relevance, Via};
use crate::claim::ClaimId;

pub(super) const MOST_LINKS: u8 = 3;

/// What can only be a cause ranks as if it lay beyond the longest chain. Each of these explains those before it.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Repetition = 5,
    /// The pod that does the work.
    Worker = 6,
    Absence = 8,
    Disagreement = 9,
    Controller = 10,
}

#[derive(Clone)]
pub(super) struct Link {
    pub via: Via,
    pub relevance: Relevance,
    /// Empty unless the relevance is `Holder`.
    pub holders: Vec<ClaimId>,
    pub depth: u8,
    /// It leads up from a pod, so each owner is that pod's own.
    pub is_from_a_pod: bool,
    /// It rests on a part of a name, so it never leads to a holder's work.
    pub is_a_guess: bool,
}

impl Link {
    pub fn itself() -> Self {
        Link { depth: 0, ..Link::first(Via::Itself, Relevance::Node) }
    }

    pub fn first(via: Via, relevance: Relevance) -> Self {
        Link {
            via,
            relevance,
            holders: Vec::new(),
            depth: 1,
            is_from_a_pod: via == Via::Pod,
            is_a_guess: false,
        }
    }

    /// The same link, to the work of `holders`. With none, nothing changes.
    pub fn held_by(self, holders: Vec<ClaimId>) -> Self {
        if holders.is_empty() || self.is_a_guess {
            return self;
        }
        Link { relevance: Relevance::Holder, holders, ..self }
    }

    pub fn ending_in(self, cause: Cause) -> Self {
        Link { depth: cause as u8, ..self }
    }

    /// One link further.
    pub fn then(&self, via: Via) -> Self {
        Link { via, depth: self.depth + 1, ..self.clone() }
    }

    pub fn at_most(mut self, relevance: Relevance) -> Self {
        self.relevance = self.relevance.min(relevance);
        if self.relevance < Relevance::Holder {
            self.holders.clear();
        }
        self
    }
}
