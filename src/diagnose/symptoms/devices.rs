//! The devices that a node has and offers, through device plugins or through DRA.

use std::collections::BTreeMap;
use std::fmt;

use crate::snapshot::{GapCause, Gpus, Kind, Node, NodePart, Query, ResourceSlice, Shortfall, View};

/// Those of its device plugins. Without any, those that DRA offers, since both may offer the same ones.
pub(crate) fn gpus_of(node: &Node, view: &View) -> Gpus {
    if node.gpus.capacity > 0 {
        return node.gpus;
    }
    let mut sum = Gpus::default();
    for slice in current_slices(node, view) {
        sum.capacity = sum.capacity.saturating_add(slice.gpus.capacity);
        sum.allocatable = sum.allocatable.saturating_add(slice.gpus.allocatable);
    }
    sum
}

/// A driver that changes a pool writes a new generation of slices, and the old ones may linger.
fn current_slices<'a>(node: &Node, view: &View<'a>) -> Vec<&'a ResourceSlice> {
    let mut slices: Vec<&ResourceSlice> =
        view.optional(|| view.on_node(Kind::ResourceSlice, node.name())).items;
    let mut newest: BTreeMap<(&str, &str), i64> = BTreeMap::new();
    for slice in &slices {
        let generation = newest.entry((&slice.driver, &slice.pool)).or_insert(slice.generation);
        *generation = slice.generation.max(*generation);
    }
    slices
        .retain(|slice| newest.get(&(slice.driver.as_str(), slice.pool.as_str())) == Some(&slice.generation));
    slices
}

pub(super) fn shortfalls(node: &Node, view: &View) -> Vec<Shortfall> {
    if node.unread.contains(&NodePart::Gpus) {
        return Vec::new();
    }
    let gpus = gpus_of(node, view);
    let mut all = node.shortfalls.clone();
    if node.gpus.capacity == 0 && (gpus.capacity > 0 || slices_are_unread(view)) {
        // The plugin's GPUs are not lost if they have moved to DRA.
        all.retain(|shortfall| shortfall.capacity > 0);
    }
    // DRA's GPUs have no entry yet, and neither have those of a node from an older snapshot.
    let is_listed = all.iter().any(|shortfall| Gpus::is_resource(&shortfall.resource));
    if gpus.allocatable < gpus.capacity && !is_listed {
        let resource = "GPUs".to_owned();
        all.push(Shortfall { resource, offered: gpus.allocatable, capacity: gpus.capacity });
    }
    all
}

fn slices_are_unread(view: &View) -> bool {
    let read = view.optional(|| view.require(Query::all(Kind::ResourceSlice)));
    read.is_err_and(|gap| gap.cause != GapCause::NotInDump)
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.capacity {
            0 => write!(f, "it once offered {}, and now offers none", self.resource),
            capacity => write!(f, "it offers {} of its {capacity} {}", self.offered, self.resource),
        }
    }
}
