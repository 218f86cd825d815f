//! One thing that is wrong with a node, in words.

use std::fmt;

use jiff::Timestamp;

use super::boots::Reboots;
use super::recurrence::Recurrence;
use crate::claim::ClaimId;
use crate::snapshot::{Condition, Node, ObjectRef, Shortfall};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symptom {
    pub problem: Problem,
    /// The object that shows it.
    pub source: ObjectRef,
    /// `None` if nothing dates it.
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    /// With the finalizers that the node waits for.
    BeingDeleted(Vec<String>),
    MachineBeingDeleted,
    /// The machine of an earlier node of this name. Its controller may take this node for that one.
    EarlierMachineBeingDeleted,
    /// With the condition's message.
    NotReady(String),
    /// Its machine config daemon reports Degraded or Unreconcilable.
    Degraded,
    BadCondition(Condition),
    /// A condition that comes and goes, whether or not it is true just now.
    KeepsComingBack(Recurrence),
    /// With the taint's key.
    FaultTaint(String),
    LacksDevices(Shortfall),
    FailedRun {
        hold: ClaimId,
        what: String,
    },
    KeepsRebooting(Reboots),
    /// A known or declared program shows that the node is not fit for work, in these words.
    Reported(String),
}

impl Symptom {
    /// One that the node itself shows.
    pub(super) fn on(node: &Node, problem: Problem, since: Option<Timestamp>) -> Self {
        Symptom { problem, source: node.meta.reference(), since }
    }

    pub fn is_a_deletion(&self) -> bool {
        matches!(self.problem, Problem::BeingDeleted(_) | Problem::MachineBeingDeleted)
    }

    pub fn is_a_condition(&self) -> bool {
        matches!(self.problem, Problem::NotReady(_) | Problem::BadCondition(_) | Problem::KeepsComingBack(_))
    }

    /// A node goes through these while it reboots or gets a new driver.
    pub(super) fn may_be_part_of_an_upgrade(&self) -> bool {
        match &self.problem {
            Problem::NotReady(_) | Problem::Reported(_) => true,
            Problem::LacksDevices(shortfall) => shortfall.offered == 0,
            _ => false,
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.problem {
            Problem::BeingDeleted(finalizers) if finalizers.is_empty() => f.write_str("it is being deleted"),
            Problem::BeingDeleted(finalizers) => {
                write!(f, "it is being deleted, and waits for {}", join(finalizers))
            }
            Problem::MachineBeingDeleted => {
                write!(f, "{} is being deleted, and the node goes with it", self.source)
            }
            Problem::EarlierMachineBeingDeleted => write!(
                f,
                "{} is of an earlier node of this name, and its deletion may cordon or delete this one",
                self.source
            ),
            Problem::NotReady(message) if message.trim().is_empty() => f.write_str("it is not Ready"),
            Problem::NotReady(message) => write!(f, "it is not Ready (\"{}\")", message.trim()),
            Problem::Degraded => f.write_str("its machine config daemon reports that it is degraded"),
            Problem::BadCondition(condition) => condition.fmt(f),
            Problem::KeepsComingBack(recurrence) => recurrence.fmt(f),
            Problem::FaultTaint(key) => write!(f, "it still has the taint {key}"),
            Problem::LacksDevices(shortfall) => shortfall.fmt(f),
            Problem::FailedRun { hold, what } => write!(f, "under {hold}, {what}"),
            Problem::KeepsRebooting(reboots) => reboots.fmt(f),
            Problem::Reported(text) => f.write_str(text),
        }
    }
}
