//! Whether the pods that replace the evicted ones find a node, by the filters of Kubernetes' default scheduler.
//!
//! The scheduler's order and its choices cannot be foreseen, so two bounds stand in for them. `upper_bound` counts
//! the places that could be had at best: with fewer places than pods, some pod stays Pending. `lower_bound` counts
//! the nodes that all the other pods could close at worst: with a node to spare, the pod fits. Between the two
//! lies "maybe".
//!
//! `node_table`, `open_nodes` and `census` are worked out once for a command, and a `relocation` for each drain.

mod census;
mod fleet;
mod lower_bound;
mod node_filter;
mod node_table;
mod open_nodes;
mod others;
mod pod_rules;
mod pod_set;
mod preemption;
mod reasons;
mod relocation;
mod upper_bound;

pub(super) use fleet::Fleet;
pub(super) use node_filter::NodeFilter;
pub(super) use pod_set::{OldPods, PodSet, Replacement, SetId};
pub(super) use relocation::{Placing, Relocation};
