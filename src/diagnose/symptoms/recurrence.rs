//! A pressure condition that comes and goes. The node dates only its last change, and its Events tell the rest.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::boots::events;
use crate::snapshot::{Condition, Node, View};

/// Each condition, with the reason of the Event that the kubelet posts when it turns true.
const PRESSURES: [(&str, &str); 3] = [
    ("DiskPressure", "NodeHasDiskPressure"),
    ("MemoryPressure", "NodeHasInsufficientMemory"),
    ("PIDPressure", "NodeHasInsufficientPID"),
];
const MANY_TIMES: u32 = 3;
/// A condition that has stayed away for this long is over.
const RESPITE: SignedDuration = SignedDuration::from_hours(1);
/// Spells that lie further apart than this, on average, are separate mishaps.
const LONGEST_GAP: SignedDuration = SignedDuration::from_hours(12);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Recurrence {
    /// The condition's type.
    pub kind: &'static str,
    pub times: u32,
    pub first: Timestamp,
}

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} keeps coming back ({} times)", self.kind, self.times)
    }
}

/// A node that has been free of pressure for a while costs no request for its Events.
pub(super) fn recurring_pressures(node: &Node, view: &View) -> Vec<Recurrence> {
    let mut all = Vec::new();
    for (kind, reason) in PRESSURES {
        if node.condition(kind).is_some_and(|condition| may_recur(condition, view.now())) {
            all.extend(recurrence(kind, reason, node, view));
        }
    }
    all
}

fn may_recur(condition: &Condition, now: Timestamp) -> bool {
    let has_just_ended =
        condition.status == "False" && condition.since.is_some_and(|time| now.duration_since(time) < RESPITE);
    condition.is_true() || has_just_ended
}

fn recurrence(kind: &'static str, reason: &str, node: &Node, view: &View) -> Option<Recurrence> {
    let events = events(node, reason, view);
    let times = events.iter().map(|event| event.count.max(1)).fold(0, u32::saturating_add);
    let first = events.iter().filter_map(|event| event.first_time.or(event.time)).min()?;
    let last = events.iter().filter_map(|event| event.time).max()?;
    let span = last.duration_since(first);
    // A kubelet repeats the Event of one spell until its status is accepted, so a short burst counts for nothing.
    if times < MANY_TIMES || span < Node::LONGEST_REBOOT {
        return None;
    }
    let average_gap = span.as_secs() / i64::from(times - 1);
    (average_gap <= LONGEST_GAP.as_secs()).then_some(Recurrence { kind, times, first })
}
