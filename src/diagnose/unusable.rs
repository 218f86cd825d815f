//! Why a node that nobody holds gives no service. `status` and `doctor` both go by this.

use jiff::{SignedDuration, Timestamp};

use crate::snapshot::{GapCause, Gpus, Kind, Node, NodePart, Pod, Query, ResourceSlice, Shortfall, View};

/// A server with many GPUs and NICs takes a long time to boot.
pub(super) const LONGEST_REBOOT: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unusable {
    NotReady(Timestamp),
    BeingDeleted(Timestamp),
    /// With the taint's key.
    Tainted(String),
    LacksDevices(Vec<Shortfall>),
}

impl Unusable {
    /// `None` for a node that works, and for one that may still be starting.
    pub fn of(node: &Node, view: &View) -> Option<Self> {
        let is_old = |time: &Timestamp| view.now().duration_since(*time) >= LONGEST_REBOOT;
        let changed = node.condition("Ready").and_then(|ready| ready.since).or(node.meta.creation_timestamp);
        if let Some(since) = node.meta.deletion_timestamp {
            return is_old(&since).then_some(Unusable::BeingDeleted(since));
        }
        let changed = changed.filter(|time| is_old(time) && !node.unread.contains(&NodePart::Conditions))?;
        if !node.is_ready() {
            return Some(Unusable::NotReady(changed));
        }
        let mut taints = node.taints.iter().filter(|taint| taint.is_meant_to_pass());
        let taint = taints.find(|taint| taint.time_added.as_ref().is_none_or(is_old));
        // Nothing dates most taints or a device's loss, but each start of an agent brings them for a while.
        let is_starting = |pod: &&Pod| {
            let starts =
                pod.containers.iter().filter(|one| one.restarts < 3).filter_map(|one| one.running_since);
            pod.meta.is_a_daemons()
                && pod.failing_container().is_none()
                && !starts.chain(pod.start_time).all(|time| is_old(&time))
        };
        let why = match taint {
            Some(taint) => Unusable::Tainted(taint.key.clone()),
            None => Unusable::LacksDevices(Some(shortfalls(node, view)).filter(|all| !all.is_empty())?),
        };
        let pods = view.optional(|| view.pods_on(node.name())).items;
        (!pods.iter().any(is_starting)).then_some(why)
    }
}

fn slices<'a>(node: &Node, view: &View<'a>) -> Vec<&'a ResourceSlice> {
    view.optional(|| view.on_node(Kind::ResourceSlice, node.name())).items
}

/// Those of its device plugins. Without any, those that DRA offers, since both may offer the same ones.
pub(crate) fn gpus_of(node: &Node, view: &View) -> Gpus {
    let add = |sum: Gpus, slice: &ResourceSlice| Gpus {
        capacity: sum.capacity.saturating_add(slice.gpus.capacity),
        allocatable: sum.allocatable.saturating_add(slice.gpus.allocatable),
    };
    if node.gpus.capacity > 0 { node.gpus } else { slices(node, view).into_iter().fold(Gpus::default(), add) }
}

pub(super) fn shortfalls(node: &Node, view: &View) -> Vec<Shortfall> {
    if node.unread.contains(&NodePart::Gpus) {
        return Vec::new();
    }
    let Gpus { capacity, allocatable } = gpus_of(node, view);
    let mut all = node.shortfalls.clone();
    if node.gpus.capacity == 0 {
        // The GPUs may have moved from a plugin to DRA.
        let may_have_moved = capacity > 0
            || view
                .optional(|| view.require(Query::all(Kind::ResourceSlice)))
                .is_err_and(|gap| gap.cause != GapCause::NotInDump);
        all.retain(|one| one.capacity > 0 || !may_have_moved);
        all.extend((allocatable < capacity).then(|| Shortfall {
            resource: "GPU".to_owned(),
            offered: allocatable,
            capacity,
        }));
    }
    all
}

impl std::fmt::Display for Shortfall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.capacity {
            0 => write!(f, "it once offered {}, and now offers none", self.resource),
            capacity => write!(f, "it offers {} of its {capacity} {}", self.offered, self.resource),
        }
    }
}
