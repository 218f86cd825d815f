//! What a node's Events tell of its boots and of its kubelet's starts.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use crate::snapshot::{Event, Kind, Node, Query, View};

/// A node that has booted this often within [`REBOOT_WINDOW`] keeps rebooting.
const MANY_REBOOTS: usize = 3;
const REBOOT_WINDOW: SignedDuration = SignedDuration::from_hours(1);
/// Device plugins register again within seconds of a kubelet's start. This leaves room for slow ones.
const KUBELET_START: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reboots {
    /// The times of those within [`REBOOT_WINDOW`].
    recent: Vec<Timestamp>,
    /// How many all the Events at hand tell of.
    total: usize,
    pub first: Timestamp,
    /// How far back those reach, rounded up.
    hours: i64,
}

impl Reboots {
    pub(super) fn were_many_before(&self, time: Timestamp) -> bool {
        self.recent.iter().filter(|boot| **boot < time).count() >= MANY_REBOOTS
    }
}

impl fmt::Display for Reboots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.total == self.recent.len() {
            write!(f, "it has rebooted {} times in the last hour", self.total)
        } else {
            write!(f, "it has rebooted {} times in {}h", self.total, self.hours)
        }
    }
}

/// The kubelet posts one Event for each boot, each with a message of its own.
pub(super) fn repeated_reboots(node: &Node, view: &View) -> Option<Reboots> {
    // A kubelet repeats the Event of one boot until its status is accepted, so its count is no guide.
    let boots: Vec<Timestamp> =
        events(node, "Rebooted", view).iter().filter_map(|event| event.time).collect();
    let mut recent = boots.clone();
    recent.retain(|time| view.now().duration_since(*time) < REBOOT_WINDOW);
    if recent.len() < MANY_REBOOTS {
        return None;
    }
    let first = boots.iter().copied().min()?;
    let hours = (view.now().duration_since(first).as_mins() + 59) / 60;
    Some(Reboots { recent, total: boots.len(), first, hours })
}

/// Whether its Events are worth a request. A node that keeps rebooting also keeps turning not Ready.
pub(super) fn may_keep_rebooting(node: &Node, view: &View) -> bool {
    let changed = node.condition("Ready").and_then(|ready| ready.since);
    changed.is_some_and(|time| view.now().duration_since(time) < REBOOT_WINDOW)
}

/// A kubelet's restart leaves no date on the node itself.
pub(super) fn kubelet_has_just_started(node: &Node, view: &View) -> bool {
    // kube-proxy posts an Event of the same reason.
    let starts = events(node, "Starting", view).into_iter().filter(|event| event.source == "kubelet");
    starts.filter_map(|event| event.time).any(|time| view.now().duration_since(time) < KUBELET_START)
}

pub(super) fn events<'a>(node: &Node, reason: &str, view: &View<'a>) -> Vec<&'a Event> {
    let mut events = view.optional(|| view.list::<Event>(Query::all(Kind::Event).on(node.name()))).items;
    events.retain(|event| event.reason == reason && event.fits_the_uid_of(&node.meta));
    events
}
