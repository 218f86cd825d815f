//! One thing that a related object says, and how much it tells.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::claim::ClaimId;
use crate::plan::Hint;
use crate::snapshot::ObjectRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// A state that is usual.
    Note,
    /// Unusual, and perhaps harmless.
    Sign,
    /// Something has yet to happen.
    Waiting,
    Failure,
}

/// How surely what an object says bears on the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Relevance {
    /// It runs there, or is about many nodes.
    Nearby,
    /// It is about this node.
    Node,
    /// It does a holder's work on this node.
    Holder,
}

/// What kind of thing a fact says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// A condition, a status field or a container's state.
    State,
    /// The object is being deleted.
    Deletion,
    /// An Event that has come once or twice.
    Event,
    /// Something that has happened three times or more.
    Repetition,
    /// Something that should exist, and does not.
    Absence,
    /// The controller that must do the work is gone, or is not running.
    NoController,
    /// A pod waits while every node that could take it is cordoned.
    NoNode,
    /// Two things that cannot both hold.
    Disagreement,
}

/// A step that a holder's work on the node has taken. A failure or a retry is none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Movement {
    pub holders: Vec<ClaimId>,
    pub time: Timestamp,
    /// A clause, such as "its pod/driver-x7k2p started".
    pub what: String,
}

/// The link that leads to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Via {
    /// It is the node or the pool.
    Itself,
    /// It owns the node, or another related object.
    Owner,
    /// The node or another related object owns it.
    Owned,
    /// It names the node.
    Name,
    /// A related object refers to it.
    Reference,
    /// It is a holder's.
    Holder,
    /// It is a pod on the node.
    Pod,
    /// It is a pod that the node's cordon or taint keeps out.
    KeptOut,
    /// It shares a budget with a pod that is left.
    Budget,
    /// It sees the eviction of a pod that is left.
    Webhook,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fact {
    pub object: ObjectRef,
    pub via: Via,
    pub says: String,
    pub since: Option<Timestamp>,
    /// For an Event: how often it happened.
    pub times: Option<u32>,
    pub weight: Weight,
    pub relevance: Relevance,
    /// The claims whose work on this node it tells of. Empty unless the relevance is `Holder`.
    pub holders: Vec<ClaimId>,
    pub topic: Topic,
    /// How many links lead to it. What can only be a cause counts as the end of the longest chain.
    pub depth: u8,
    /// The links lead through a pod on the node.
    pub is_from_a_pod: bool,
    /// The command that shows more.
    pub look: Hint,
}

impl Fact {
    /// "job/repair (ops): Failed=True: ...".
    #[cfg(test)]
    pub fn sentence(&self) -> String {
        format!("{}: {}", self.object, self.says)
    }

    /// One with no time is not known to be new.
    pub fn has_lasted(&self, duration: SignedDuration, now: Timestamp) -> bool {
        self.since.is_none_or(|since| now.duration_since(since) >= duration)
    }
}

/// What was found around one node or pool.
#[derive(Default)]
pub(crate) struct Related {
    /// What says most comes first.
    pub facts: Vec<Fact>,
    /// What the holders have done on the node, in any order.
    pub movements: Vec<Movement>,
    /// Every object that was reached, with the Events that were used.
    pub objects: BTreeSet<ObjectRef>,
    /// The kinds that were wanted and not read, by the reason.
    pub unread: BTreeMap<String, BTreeSet<String>>,
}

impl Related {
    /// The fact that best tells what the node waits for.
    pub fn cause(&self) -> Option<&Fact> {
        self.facts.first().filter(|fact| fact.weight >= Weight::Waiting)
    }
}

/// Whether `text` has `name` as a whole word.
pub(crate) fn names(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).any(|word| word.trim_matches('.') == name)
}
