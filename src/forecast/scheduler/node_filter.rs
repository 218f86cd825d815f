//! The scheduler's filters that look at one node alone.

use super::node_table::NodeEntry;
use crate::snapshot::{HostPort, Needs, Node, NodeChoice, Pod, Resources, Taint, Toleration};

/// What a pod asks of a node. Many workloads ask the same, and share the search for nodes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::forecast) struct NodeFilter<'a> {
    pub requests: &'a Resources,
    /// Its node selector and its node affinity.
    pub selection: &'a NodeChoice,
    /// The nodes that can reach each of its volumes.
    pub volumes: Vec<&'a NodeChoice>,
    tolerations: &'a [Toleration],
    host_ports: &'a [HostPort],
    tolerates_the_cordon: bool,
}

/// One reason why a node does not take a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Misfit<'a> {
    Volume,
    Selection,
    Cordon,
    Taint(&'a Taint),
    HostPort,
    /// Too little of this resource is free.
    Lacks(&'a str),
}

/// The first taint that keeps a pod with these tolerations off the node.
pub(super) fn untolerated_taint<'a>(tolerations: &[Toleration], node: &'a Node) -> Option<&'a Taint> {
    node.taints.iter().find(|taint| {
        taint.keeps_pods_off()
            && !tolerations.iter().any(|one| one.covers(&taint.key, &taint.value, &taint.effect))
    })
}

pub(super) fn share_a_port(ports: &[HostPort], pod: &Pod) -> bool {
    let Some(needs) = &pod.needs else { return false };
    needs.host_ports.iter().any(|used| ports.iter().any(|port| port.collides_with(used)))
}

impl<'a> NodeFilter<'a> {
    /// It passes more nodes than the pod can really use. `None` if the pod's needs are not known.
    pub fn without_volumes(pod: &'a Pod) -> Option<Self> {
        Some(NodeFilter::new(pod, pod.needs.as_deref()?, Vec::new()))
    }

    pub fn new(pod: &Pod, needs: &'a Needs, volumes: Vec<&'a NodeChoice>) -> Self {
        NodeFilter {
            requests: &needs.requests,
            selection: &needs.nodes,
            volumes,
            tolerations: &needs.tolerations,
            host_ports: &needs.host_ports,
            tolerates_the_cordon: pod.tolerates_the_cordon,
        }
    }

    /// The resources of which it asks for more than nothing.
    pub fn resources(&self) -> impl Iterator<Item = (&'a str, i64)> + use<'a> {
        self.requests.iter().filter(|(_, amount)| *amount > 0)
    }

    fn reaches_its_volumes(&self, node: &Node) -> bool {
        self.volumes.iter().all(|volume| volume.admits(node.name(), &node.meta.labels))
    }

    /// Whether the node's labels suit the pod and its volumes.
    pub fn selects(&self, node: &Node) -> bool {
        self.selection.admits(node.name(), &node.meta.labels) && self.reaches_its_volumes(node)
    }

    /// Whether the node would take the pod, but for its resources and its other pods.
    pub fn is_allowed_on(&self, node: &Node) -> bool {
        self.selects(node)
            && (!node.bit.on || self.tolerates_the_cordon)
            && untolerated_taint(self.tolerations, node).is_none()
    }

    /// Whether the node would take the pod if it had no other pods.
    pub fn suits(&self, node: &Node) -> bool {
        self.fits_into(&node.allocatable) && self.is_allowed_on(node)
    }

    fn fits_into(&self, room: &Resources) -> bool {
        self.resources().all(|(name, amount)| amount <= room.get(name))
    }

    fn has_its_ports(&self, entry: &NodeEntry) -> bool {
        self.host_ports.is_empty() || !entry.pods.iter().any(|pod| share_a_port(self.host_ports, pod))
    }

    /// Whether the node takes the pod as it is now.
    pub(super) fn passes(&self, entry: &NodeEntry) -> bool {
        self.fits_into(&entry.free) && self.is_allowed_on(entry.node) && self.has_its_ports(entry)
    }

    /// How many such pods the node's free resources can hold.
    pub(super) fn capacity(&self, entry: &NodeEntry) -> usize {
        let least = self.resources().map(|(name, amount)| entry.free.get(name) / amount).min();
        least.unwrap_or(i64::MAX).try_into().unwrap_or_default()
    }

    /// Every reason why the node does not take the pod, the hardest to change first.
    pub(super) fn misfits(&self, entry: &NodeEntry<'a>) -> Vec<Misfit<'a>> {
        let node = entry.node;
        let mut misfits = Vec::new();
        if !self.reaches_its_volumes(node) {
            misfits.push(Misfit::Volume);
        }
        if !self.selection.admits(node.name(), &node.meta.labels) {
            misfits.push(Misfit::Selection);
        }
        if node.bit.on && !self.tolerates_the_cordon {
            misfits.push(Misfit::Cordon);
        } else if let Some(taint) = untolerated_taint(self.tolerations, node) {
            misfits.push(Misfit::Taint(taint));
        }
        if !self.has_its_ports(entry) {
            misfits.push(Misfit::HostPort);
        }
        // Devices come first, since they are the hardest to come by.
        let (devices, others): (Vec<_>, Vec<_>) = self.resources().partition(|(name, _)| name.contains('/'));
        for (name, amount) in devices.into_iter().chain(others) {
            if amount > entry.free.get(name) {
                misfits.push(Misfit::Lacks(name));
            }
        }
        misfits
    }

    /// How far the node is from taking the pod. What no free room would cure counts the most.
    pub(super) fn distance(&self, entry: &NodeEntry<'a>) -> (usize, usize, i64) {
        let misfits = self.misfits(entry);
        let mut lasting = 0;
        let mut missing_percent = 0_i64;
        for misfit in &misfits {
            match misfit {
                Misfit::Volume | Misfit::Selection => lasting += 2,
                Misfit::Lacks(name) => {
                    let wanted = self.requests.get(name);
                    lasting += usize::from(wanted > entry.node.allocatable.get(name));
                    let missing = wanted.saturating_sub(entry.free.get(name).max(0));
                    missing_percent = missing_percent.saturating_add(missing.saturating_mul(100) / wanted);
                }
                Misfit::Cordon | Misfit::Taint(_) | Misfit::HostPort => {}
            }
        }
        (lasting, misfits.len(), missing_percent)
    }
}
