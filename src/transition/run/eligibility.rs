//! Whether a node is this run's to work on, or some other party has it.

use super::job::Standing;
use super::lease::{KnownRuns, LocalRun};
use super::node_result::NodeResult;
use super::task::NodeTask;
use crate::claim::job_record::JobRecords;
use crate::claim::{Claim, ClaimId, Ends, Subject};
use crate::diagnose::{Assessment, is_stuck};
use crate::rules::pool::{UPDATE_CLAIM, is_degraded, is_mid_update};
use crate::snapshot::{Gap, Node, View};
use crate::words::join;

pub(super) enum Eligibility<'a> {
    Open(&'a Node),
    Needless(Needless),
    /// Another run with the same holder and reason has it, and is not known to have ended.
    Leased,
    Unavailable(Unavailable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Needless {
    Deleted,
    Replaced,
    Unselected,
    Labelled,
    Done,
}

impl Needless {
    pub fn result(self) -> NodeResult {
        match self {
            Needless::Deleted | Needless::Replaced | Needless::Unselected => NodeResult::Skipped,
            Needless::Labelled | Needless::Done => NodeResult::Done,
        }
    }

    /// What follows the node's name.
    pub fn describe(self) -> &'static str {
        match self {
            Needless::Deleted => "was deleted before its turn",
            Needless::Replaced => "was replaced before its turn, and is left alone",
            Needless::Unselected => "no longer matches the selector",
            Needless::Labelled => "has the done label already",
            Needless::Done => "is done already",
        }
    }
}

/// Each with why, such as `hold/hw has it: "RMA 4520"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unavailable {
    /// The run waits for it to pass.
    Temporary(String),
    /// It needs a person, so the node is left out.
    Permanent(String),
}

impl NodeTask {
    /// For a node that this run does not hold.
    pub fn eligibility<'a>(&self, runs: &KnownRuns, view: &View<'a>) -> Result<Eligibility<'a>, Gap> {
        let Some(node) = view.node(self.name()).known()? else {
            return Ok(Eligibility::Needless(Needless::Deleted));
        };
        if let Some(why) = self.why_needless(node) {
            let doubt = self.doubt_of_the_success(node, view).filter(|_| why.result() == NodeResult::Done);
            return Ok(match doubt {
                Some(doubt) => Eligibility::Unavailable(Unavailable::Permanent(doubt)),
                None => Eligibility::Needless(why),
            });
        }
        if let Err(error) = JobRecords::of(&node.meta) {
            return Ok(Eligibility::Unavailable(Unavailable::Permanent(error.to_string())));
        }
        let rival = self.hold_on(node).and_then(|hold| hold.run).filter(|run| run.id != self.options().id);
        if rival.is_some_and(|rival| !runs.has_ended(&rival, view)) {
            return Ok(Eligibility::Leased);
        }
        let obstacle = self.command_in_the_way(node, runs).or_else(|| self.obstacle(node, view));
        Ok(obstacle.map_or(Eligibility::Open(node), Eligibility::Unavailable))
    }

    /// For a node that is done by its record or its label.
    pub fn doubt_of_the_success(&self, node: &Node, view: &View) -> Option<String> {
        let failure = self.options().job.later_failure(node, view)?;
        Some(format!("it was done once, but {failure}"))
    }

    fn why_needless(&self, node: &Node) -> Option<Needless> {
        if node.meta.uid != self.uid {
            return Some(Needless::Replaced);
        }
        if self.standing(node) == Standing::Done {
            let has_the_label = self.options().job.has_its_label(node);
            return Some(if has_the_label { Needless::Labelled } else { Needless::Done });
        }
        let is_selected = self.options().selector.as_ref().is_none_or(|one| one.matches(&node.meta.labels));
        let is_begun = self.hold_on(node).is_some() || self.record_on(node).is_some();
        (!is_selected && !is_begun).then_some(Needless::Unselected)
    }

    /// A command outlives its run. Only on its own computer can it be waited for.
    fn command_in_the_way(&self, node: &Node, runs: &KnownRuns) -> Option<Unavailable> {
        let run = self.unfinished_command(node)?;
        let is_overridden = self.options().overrides
            && self.known_runner.as_ref() == Some(&run)
            && !runs.was_seen_alive(&run);
        match runs.local(&run) {
            None => Some(Unavailable::Temporary("another run has begun its command".to_owned())),
            Some(LocalRun::Ended) => None,
            Some(LocalRun::Alive) => {
                Some(Unavailable::Temporary("a suspended run on this computer has it".to_owned()))
            }
            Some(LocalRun::Elsewhere) if is_overridden => None,
            Some(LocalRun::Elsewhere) => {
                let note = self.hold_on(node).and_then(|hold| hold.rollout);
                let host = note.map(|note| format!(" on {}", note.host)).unwrap_or_default();
                Some(Unavailable::Permanent(format!(
                    "another run fell silent, and its command may still be running{host}; once you have made sure that it has ended, add --override"
                )))
            }
        }
    }

    /// Who else has the node. If only the release is left, that disturbs nobody.
    pub fn obstacle<'a>(&self, node: &'a Node, view: &View<'a>) -> Option<Unavailable> {
        let options = self.options();
        let assessment = Assessment::of(Subject::Node(node), view);
        let own_id = self.take.terms.caller.claim();
        let is_shared = |id: &str| options.shares.iter().any(|shared| shared == id);
        let mut others: Vec<&Claim> = assessment.holders().collect();
        let has_a_namesake = self.hold_on(node).is_none() && others.iter().any(|claim| claim.id == own_id);
        others.retain(|claim| match claim.id == own_id {
            true => has_a_namesake,
            false => !is_shared(&claim.id.to_string()),
        });
        let is_to_be_updated = is_mid_update(node) && !is_shared(UPDATE_CLAIM);
        if others.is_empty() && !is_to_be_updated {
            return None;
        }
        if !options.has_a_verify && !has_a_namesake && self.standing(node) == Standing::Succeeded {
            return None;
        }

        let hold_of = |claim: &Claim| assessment.ledger.active().find(|hold| hold.id() == claim.id);
        let mut why = match &others[..] {
            [] => format!("its pool has begun to update it ({UPDATE_CLAIM})"),
            [only] if let Some(hold) = hold_of(only) => format!("{} has it: \"{}\"", only.id, hold.reason),
            [only] => format!("{} has it", only.id),
            several => format!("{} have it", join(several.iter().map(|claim| &claim.id))),
        };
        if has_a_namesake {
            why += &format!("; to work beside it, give this run another --holder, and --share {own_id}");
        }
        let ends_by_itself = |claim: &&Claim| match claim.id {
            ClaimId::Hold(_) => hold_of(claim).is_some_and(|hold| hold.has_a_live_run(view)),
            ClaimId::Program(_) => {
                claim.is_active() && claim.ends != Ends::ByAPerson && !is_stuck(node, view)
            }
            _ => false,
        };
        let passes = others.iter().all(ends_by_itself) && !(is_to_be_updated && is_degraded(node));
        Some(if passes || options.exclusive {
            Unavailable::Temporary(why)
        } else {
            Unavailable::Permanent(why)
        })
    }
}
