//! The pods that move in one drain, in sets of those that the scheduler cannot tell apart.

use super::node_filter::NodeFilter;
use crate::snapshot::{Needs, Pod};

/// A set's place among those of one drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::forecast) struct SetId(pub usize);

/// Pods of one workload on one node, with the same labels and needs.
#[derive(Clone)]
pub(in crate::forecast) struct PodSet<'a> {
    /// Any one of them.
    pub sample: &'a Pod,
    pub size: usize,
    /// `None` if nothing replaces them, or if it is not known what they need.
    pub replacement: Option<Replacement<'a>>,
    pub old_pods: OldPods,
}

/// A new pod is taken to need what its old one needs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::forecast) struct Replacement<'a> {
    pub needs: &'a Needs,
    pub filter: NodeFilter<'a>,
}

/// Where the old pods are while the replacements are being placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::forecast) enum OldPods {
    Gone,
    /// Some may still be there, as under a budget. But each has gone before its own replacement comes.
    MayLinger,
    /// The only one stays until its replacement is ready, as under `--surge`.
    Stay,
}

impl<'a> PodSet<'a> {
    /// A pod that takes part without being evicted: it waits for a node now, or it may be preempted.
    pub fn competitor(pod: &'a Pod) -> Self {
        let needs_and_filter = pod.needs.as_deref().zip(NodeFilter::without_volumes(pod));
        let replacement = needs_and_filter.map(|(needs, filter)| Replacement { needs, filter });
        PodSet { sample: pod, size: 1, replacement, old_pods: OldPods::MayLinger }
    }
}
