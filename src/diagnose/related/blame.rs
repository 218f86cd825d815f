//! Decides which evidence shows that a holder's work has failed.
//!
//! Such evidence makes a claim stuck, so it must be of this claim, and must have outlasted what healthy work goes through.

use jiff::{SignedDuration, Timestamp};

use super::holder::Holder;
use super::says::{LONGEST_START, Patience, Statement};
use super::start::Start;
use super::walk::{Evidence, Walk};
use super::{Movement, Relevance, Topic, Weight};
use crate::claim::ClaimId;
use crate::snapshot::{Kind, Node};

/// Where only a writer's last write is known, its claim may be older by this much.
const LONGEST_UNDATED_CLAIM: SignedDuration = SignedDuration::from_hours(24);

/// What one statement means for one holder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bearing {
    /// It is from before the claim, or the work has gone on since.
    Over,
    /// Healthy work may say this for a while.
    Passing,
    Failed,
}

struct Judge<'j> {
    holders: &'j [Holder<'j>],
    movements: &'j [Movement],
    now: Timestamp,
}

impl Walk<'_, '_, '_> {
    /// Afterwards, evidence of a holder has the weight `Failure` only if that holder's work has failed.
    pub fn assign_blame(&mut self) {
        let is_ready = self.node().is_some_and(Node::is_ready);
        let judge = Judge { holders: &self.holders, movements: &self.found.movements, now: self.now };
        for evidence in &mut self.evidence {
            if !evidence.link.holders.is_empty() {
                judge.weigh(evidence);
            } else if is_ready {
                // Of a node that is down, every object complains.
                judge.blame_unknown_holders(evidence);
            }
        }
    }
}

impl Judge<'_> {
    fn weigh(&self, evidence: &mut Evidence) {
        let statement = &mut evidence.statement;
        let mut failed = Vec::new();
        let mut concerned = Vec::new();
        for holder in self.holders.iter().filter(|holder| evidence.link.holders.contains(&holder.id)) {
            match self.bearing(statement, statement.fails_work_after, holder) {
                Bearing::Over => {}
                Bearing::Passing => concerned.push(holder.id.clone()),
                Bearing::Failed => failed.push(holder.id.clone()),
            }
        }
        if !failed.is_empty() {
            statement.weight = Weight::Failure;
            evidence.link.holders = failed;
        } else if !concerned.is_empty() {
            statement.weight = statement.weight.min(Weight::Waiting);
            evidence.link.holders = concerned;
        } else {
            statement.weight = statement.weight.min(Weight::Sign);
            evidence.link = evidence.link.clone().at_most(Relevance::Node);
        }
    }

    /// Nothing says which objects are a person's or an unknown program's. One of any kind counts if it is about
    /// the node, failed under the claim, and has stayed so.
    fn blame_unknown_holders(&self, evidence: &mut Evidence) {
        let Evidence { object, link, statement, .. } = evidence;
        let is_a_record_of_the_node = object.kind == Kind::Generic
            && link.relevance == Relevance::Node
            && !link.is_from_a_pod
            && !link.is_a_guess;
        if !is_a_record_of_the_node || statement.weight != Weight::Failure {
            return;
        }
        let patience = statement.fails_work_after.map(|own| own.max(Patience::Start));
        let mut failed = Vec::new();
        for holder in self.holders.iter().filter(|holder| holder.id.is_foreign()) {
            // A person's cordon may be meant to last, whatever has long been broken on the node.
            let may_be_old = holder.id == ClaimId::Manual && statement.since.is_none();
            if !may_be_old && self.bearing(statement, patience, holder) == Bearing::Failed {
                failed.push(holder.id.clone());
            }
        }
        *link = link.clone().held_by(failed);
    }

    fn bearing(&self, statement: &Statement, patience: Option<Patience>, holder: &Holder) -> Bearing {
        let last_step = self.last_step_of(holder);
        let is_an_event =
            matches!(statement.topic, Topic::Event | Topic::Repetition) && statement.times.is_some();
        let Some(mut patience) = patience else { return Bearing::Passing };
        if let Some(happened) = statement.happened {
            if is_long_before(happened, holder.start) || (is_an_event && last_step > Some(happened)) {
                return Bearing::Over;
            }
            // What failed just before a claim is more likely its cause than its end.
            if holder.start.exact().is_some_and(|start| happened < start) {
                patience = patience.max(Patience::Start);
            }
        }
        let start =
            if statement.since.is_some() { holder.start.exact() } else { holder.start.at_the_latest() };
        let quiet_since = [statement.since, start, last_step].into_iter().flatten().max();
        let has_lasted =
            quiet_since.is_none_or(|since| self.now.duration_since(since) >= patience.duration());
        if patience == Patience::None || has_lasted { Bearing::Failed } else { Bearing::Passing }
    }

    fn last_step_of(&self, holder: &Holder) -> Option<Timestamp> {
        let own = self.movements.iter().filter(|movement| movement.holders.contains(&holder.id));
        own.map(|movement| movement.time).max()
    }
}

fn is_long_before(time: Timestamp, start: Start) -> bool {
    match start {
        Start::At(start) => start.duration_since(time) > LONGEST_START,
        Start::NoLaterThan(latest) => latest.duration_since(time) > LONGEST_UNDATED_CLAIM,
        Start::Unknown => false,
    }
}
