//! Whether a node is this run's to work on, or some other party has it.

use super::NodeRun;
use super::lease::{LocalRun, Predecessor};
use crate::claim::hold::Runner;
use crate::claim::rollout::RunPhase;
use crate::claim::{Claim, ClaimId, Ends, Hold, Subject};
use crate::diagnose::{Assessment, is_stuck};
use crate::rules::pool::{is_degraded, is_mid_update};
use crate::snapshot::{Gap, Node, View};
use crate::words::join;

/// The claim that an update of the pool becomes once its node is cordoned.
const POOL_UPDATE: &str = "mco";

pub(super) enum Eligibility<'a> {
    Open(&'a Node),
    /// What follows the node's name.
    Needless(&'static str),
    /// Another run of the same runbook has it, or did until it crashed.
    Leased(&'a Node, Runner),
    Blocked(Hindrance),
}

/// Each with why, such as `hold/hw has it: "RMA 4520"`.
#[derive(Clone, Debug)]
pub(super) enum Hindrance {
    /// The run waits for it to pass.
    Passing(String),
    /// It needs a person, so the node is left out.
    Lasting(String),
}

impl NodeRun {
    /// For a node that this run does not hold.
    pub(super) fn eligibility<'a>(&self, view: &View<'a>) -> Result<Eligibility<'a>, Gap> {
        let Some(node) = view.node(self.name()).known()? else {
            return Ok(Eligibility::Needless("was deleted before its turn"));
        };
        let hold = self.hold_on(node);
        Ok(match hold.as_ref().and_then(|hold| hold.run.clone()).filter(|run| run.id != self.options.id) {
            _ if node.meta.uid != self.uid => {
                Eligibility::Needless("was replaced before its turn, and is left alone")
            }
            _ if hold.is_none() && self.has_the_done_label(node) => {
                Eligibility::Needless("has the done label already")
            }
            _ if self.is_done(node) => Eligibility::Needless("is done already"),
            _ if hold.is_none() && !self.options.selector.matches(&node.meta.labels) => {
                Eligibility::Needless("no longer matches the selector")
            }
            Some(rival) => Eligibility::Leased(node, rival),
            None => self.obstacle(node, view).map_or(Eligibility::Open(node), Eligibility::Blocked),
        })
    }

    /// Why the hold may not be taken over from a run that has fallen silent. Its command may run on without it.
    pub(super) fn obstacle_to_a_takeover<'a>(
        &self,
        node: &'a Node,
        from: &Predecessor,
        view: &View<'a>,
    ) -> Option<Hindrance> {
        let may_be_running = |hold: &Hold| {
            hold.succeeded.is_none() && hold.phase.is_none_or(|phase| phase == RunPhase::Running)
        };
        let was_confirmed = self.known_runner.as_ref() == Some(&from.id) && !from.was_seen_alive;
        match (self.hold_on(node).filter(may_be_running), &from.local) {
            (Some(_), LocalRun::Alive) => {
                Some(Hindrance::Passing("a suspended run on this computer has it".to_owned()))
            }
            (Some(hold), LocalRun::Elsewhere) if !was_confirmed => {
                let host = hold.rollout.map(|rollout| format!(" on {}", rollout.host)).unwrap_or_default();
                Some(Hindrance::Lasting(format!(
                    "another run fell silent, and its command may still be running{host}"
                )))
            }
            _ => self.obstacle(node, view),
        }
    }

    /// Who else has the node. Once the command has succeeded only the release is left, which disturbs nobody.
    pub(super) fn obstacle<'a>(&self, node: &'a Node, view: &View<'a>) -> Option<Hindrance> {
        let (assessment, has_our_hold) =
            (Assessment::of(Subject::Node(node), view), self.hold_on(node).is_some());
        let is_shared = |id: &str| self.options.shares.iter().any(|shared| shared == id);
        let is_anothers = |claim: &&Claim| match claim.id == self.take.terms.caller.claim() {
            true => !has_our_hold,
            false => !is_shared(&claim.id.to_string()),
        };
        let others: Vec<_> = assessment.holders().filter(is_anothers).collect();
        let is_to_be_updated = is_mid_update(node) && !is_shared(POOL_UPDATE);
        if (others.is_empty() && !is_to_be_updated) || self.has_succeeded_on(node) {
            return None;
        }
        let hold_of = |claim: &Claim| assessment.ledger.active().find(|hold| hold.id() == claim.id);
        let ends_by_itself = |claim: &&Claim| match claim.id {
            ClaimId::Hold(_) => {
                hold_of(claim).and_then(|hold| hold.run.as_ref()).is_some_and(|run| run.is_alive(view))
            }
            ClaimId::Program(_) => {
                claim.is_active() && claim.ends != Ends::ByAPerson && !is_stuck(node, view)
            }
            _ => false,
        };
        let why = match &others[..] {
            [] => format!("its pool has begun to update it ({POOL_UPDATE})"),
            [only] if let Some(hold) = hold_of(only) => format!("{} has it: \"{}\"", only.id, hold.reason),
            [only] => format!("{} has it", only.id),
            several => format!("{} have it", join(several.iter().map(|claim| &claim.id))),
        };
        let passes = others.iter().all(ends_by_itself) && !(is_to_be_updated && is_degraded(node));
        Some(if passes || self.options.exclusive { Hindrance::Passing(why) } else { Hindrance::Lasting(why) })
    }
}
