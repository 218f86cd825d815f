//! The library's public face: verdicts and reset plans, from a snapshot and without a cluster.

use std::path::{Path, PathBuf};

use crate::claim::{ClaimState, Subject};
use crate::diagnose::{Assessment, Verdict};
use crate::dump;
use crate::snapshot::{Gap, Kind, Node, ObjectRef, Query, Snapshot};
use crate::transition::{Caller, Ending, Operation, Reset, ResetOptions, find, survey};

/// Why a question about a [`Snapshot`] has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The files cannot be read, or hold no node.
    #[error("{0}")]
    Unreadable(String),
    /// The snapshot has no such node.
    #[error("{0}")]
    NotFound(String),
    /// The snapshot lacks the evidence that a safe plan needs.
    #[error("{0}")]
    Refused(String),
}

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

/// One change of a plan. The wording of `change` and `reason` may change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Such as `node/gpu-07`.
    pub object: String,
    /// Such as `uncordon`.
    pub change: String,
    /// The evidence for it.
    pub reason: String,
}

impl Snapshot {
    /// Reads files, folders and archives as `-f` does.
    ///
    /// # Errors
    /// [`Error::Unreadable`] names the file and the line.
    pub fn from_files<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Result<Snapshot, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        dump::load(&paths).map(|dump| dump.snapshot).map_err(|error| Error::Unreadable(error.to_string()))
    }

    /// The example fleet of `--demo`.
    ///
    /// # Errors
    /// None, unless the build is broken.
    pub fn demo() -> Result<Snapshot, Error> {
        dump::demo().map_err(|error| Error::Unreadable(error.to_string()))
    }

    /// The names of the nodes, in order.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        let nodes = self.matching(&Query::all(Kind::Node)).into_iter();
        nodes.filter_map(<Node as crate::snapshot::Typed>::of).map(Node::name)
    }

    /// A sentence for each kind that some answer needs, and that is missing or damaged here.
    pub fn unread(&self) -> Vec<String> {
        let gaps = self.decide(|view| view.noting_gaps(|| survey(view)).1);
        gaps.unwrap_or_default().iter().map(Gap::to_string).collect()
    }

    /// Who holds `node`, as `kubectl nodemaint why` tells it.
    ///
    /// # Errors
    /// [`Error::NotFound`].
    pub fn holding(&self, node: &str) -> Result<Holding, Error> {
        let assess = |view: &crate::snapshot::View| {
            let subject: Subject = find(&ObjectRef::node(node), view)
                .map_err(|stop| Error::NotFound(stop.into_ending().1.message))?;
            let assessment = Assessment::of(subject, view);
            let claim = |claim: crate::claim::Claim| Claim {
                id: claim.id.to_string(),
                state: claim.state,
                evidence: claim.evidence,
            };
            Ok(Holding {
                verdict: assessment.verdict,
                unread: assessment.gaps.iter().map(Gap::to_string).collect(),
                claims: assessment.claims.into_iter().map(claim).collect(),
            })
        };
        self.decide(|view| assess(view)).map_err(|_| incomplete())?
    }

    /// What `kubectl nodemaint reset` would change on `node`, in order. Empty if nothing is orphaned.
    ///
    /// # Errors
    /// [`Error::NotFound`], or [`Error::Refused`] if a kind that the decision needs is not in the snapshot.
    pub fn plan_reset(&self, node: &str) -> Result<Vec<Change>, Error> {
        let options = ResetOptions::new(Caller::new("you", None));
        let reset = Operation::from(Reset::named(ObjectRef::node(node), options));
        let outcome = reset.preview(&mut self.clone(), &mut Vec::new()).map_err(|_| incomplete())?;
        let changes = outcome.writes.iter().flat_map(|(write, _)| {
            write.lines().into_iter().map(|(change, reason)| Change {
                object: write.object.path(),
                change,
                reason,
            })
        });
        match outcome.ending {
            Ending::Done => Ok(changes.collect()),
            Ending::Refused => Err(Error::Refused(outcome.report.message)),
            _ => Err(Error::NotFound(outcome.report.message)),
        }
    }
}

/// Every public snapshot is sealed, so no decision asks it for more.
fn incomplete() -> Error {
    Error::Refused("the snapshot is incomplete".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_demo_fleet_has_every_verdict() {
        let fleet = Snapshot::demo().unwrap();
        let verdicts: std::collections::BTreeSet<_> =
            fleet.nodes().map(|node| fleet.holding(node).unwrap().verdict).collect();
        assert!(verdicts.into_iter().eq([
            Verdict::Exposed,
            Verdict::Held,
            Verdict::Unverified,
            Verdict::Orphaned,
            Verdict::Free
        ]));
    }

    #[test]
    fn a_dump_of_nodes_alone_is_partial() {
        assert_eq!(Snapshot::demo().unwrap().unread(), [""; 0]);
        let node = br#"{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}"#;
        let fleet = dump::parse("node.json", node).unwrap().snapshot;
        let lack = "the dump lacks daemonsets.apps".to_owned();
        assert!(fleet.unread().contains(&lack) && fleet.holding("a").unwrap().unread.contains(&lack));
    }

    #[test]
    fn a_missing_node_or_file_is_an_error_of_its_kind() {
        let fleet = Snapshot::demo().unwrap();
        assert!(matches!(fleet.holding("gpu-7"), Err(Error::NotFound(text)) if text.contains("gpu-07")));
        assert!(matches!(fleet.plan_reset("gpu-7"), Err(Error::NotFound(_))));
        assert!(matches!(Snapshot::from_files(["no-such-file"]), Err(Error::Unreadable(_))));
    }
}
