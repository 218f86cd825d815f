//! Who holds a node, and what a reset would do.

use super::{Change, Error, Write};
use crate::claim::ClaimState;
use crate::diagnose::{Assessment, Verdict, cautions};
use crate::snapshot::{Gap, Kind, Node, ObjectRef, Query, Snapshot, Typed, View};
use crate::transition::{Caller, Ending, Operation, Reset, ResetOptions, Stop, find, survey};

/// Who holds a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// What the claims add up to.
    pub verdict: Verdict,
    /// The active ones first, the orphaned ones last.
    pub claims: Vec<Claim>,
    /// A sentence for each kind that could hide a holder and is missing. If there is one, this answer
    /// and the node's [`Snapshot::plan_reset`] may be partial.
    pub unread: Vec<String>,
    /// Signs that the node is not fit for work. A reset goes ahead in spite of them.
    pub cautions: Vec<String>,
}

/// One party's reason for a node to be out of service.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// Such as `manual`, `upgrade/gpu` or `hold/firmware`.
    pub id: String,
    /// Whether the party still wants it.
    pub state: ClaimState,
    /// For people to read. The wording may change.
    pub evidence: String,
}

impl Snapshot {
    /// The names of the nodes, in order.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        let nodes = self.matching(&Query::all(Kind::Node)).into_iter();
        nodes.filter_map(Node::of).map(Node::name)
    }

    /// A sentence for each kind that some answer needs, and that is missing or damaged here.
    pub fn unread(&self) -> Vec<String> {
        let mut sealed = self.clone();
        sealed.seal();
        let gaps = sealed.decide(|view| view.noting_gaps(|| survey(view)).1);
        gaps.unwrap_or_default().iter().map(Gap::to_string).collect()
    }

    /// Who holds `node`, as `kubectl nodemaint why` tells it.
    ///
    /// # Errors
    /// [`Error::NotFound`], [`Error::Unanswered`], or [`Error::Failed`] if the node could not be read.
    pub fn holding(&self, node: &str) -> Result<Holding, Error> {
        let node = ObjectRef::node(node);
        let assess = |view: &View| {
            let assessment = Assessment::of(find(&node, view)?, view);
            let claim = |claim: crate::claim::Claim| Claim {
                id: claim.id.to_string(),
                state: claim.state,
                evidence: claim.evidence,
            };
            Ok(Holding {
                verdict: assessment.verdict,
                unread: assessment.gaps.iter().map(Gap::to_string).collect(),
                cautions: assessment.subject.node().map(|node| cautions(node, view)).unwrap_or_default(),
                claims: assessment.claims.into_iter().map(claim).collect(),
            })
        };
        let holding = self.decide(|view| assess(view)).map_err(Error::unanswered)?;
        holding.map_err(Stop::into_ending).map_err(|(ending, report)| Error::of(ending, &report, &node, self))
    }

    /// What `kubectl nodemaint reset` would change on `node`, in order. Empty if nothing is orphaned.
    /// [`Operation::reset`](super::Operation::reset) gives the patches and the warnings too.
    ///
    /// # Errors
    /// As [`Snapshot::holding`], or [`Error::Refused`] if a kind that the decision needs is not in the snapshot.
    pub fn plan_reset(&self, node: &str) -> Result<Vec<Change>, Error> {
        let node = ObjectRef::node(node);
        let reset = Operation::from(Reset::named(node, ResetOptions::new(Caller::new("you", None))));
        let outcome = reset.preview(&mut self.clone(), &mut Vec::new()).map_err(Error::unanswered)?;
        match outcome.ending {
            Ending::Done => {
                Ok(outcome.writes.iter().flat_map(|(write, _)| Write::of(write).changes).collect())
            }
            ending => Err(Error::of(ending, &outcome.report, &outcome.subject, self)),
        }
    }
}
