//! The pods that a replacement of a higher priority may push off their nodes.

use std::cmp::Reverse;

use super::node_filter::share_a_port;
use super::node_table::{NodeEntry, NodeId};
use super::relocation::Placing;
use crate::snapshot::{Pod, Resources};

/// The scheduler, too, looks at only some of the nodes where it could preempt.
const MOST_NODES: usize = 100;

fn priority(pod: &Pod) -> i32 {
    pod.needs.as_ref().map_or(0, |needs| needs.priority)
}

fn request(pod: &Pod, resource: &str) -> i64 {
    pod.needs.as_ref().map_or(0, |needs| needs.requests.get(resource))
}

impl<'a> Placing<'a, '_> {
    pub fn may_preempt(&self) -> bool {
        let needs = self.replacement.needs;
        !needs.never_preempts && needs.priority > self.relocation.fleet.lowest_priority
    }

    /// Whether old pods that have yet to go may close every node with room. The scheduler does not wait for them.
    pub fn may_be_refused_at_first(&self) -> bool {
        let counts = &self.relocation.counts;
        let is_spread_with_others = self.rules.spread.iter().any(|rule| counts[rule.pods].replacements > 1);
        let is_closed = |id: NodeId| {
            self.apart().any(|pods| {
                pods.counted
                    .domain_of(self.node(id))
                    .is_some_and(|domain| pods.staying(domain) + pods.leaving(domain) > 0)
            })
        };
        is_spread_with_others || self.open_nodes().all(is_closed)
    }

    /// The pods that may have to make room for it. The scheduler's likeliest choice comes first.
    pub fn victims(&self) -> Vec<&'a Pod> {
        if !self.may_preempt() {
            return Vec::new();
        }
        let suitable = self.candidate_nodes().filter(|(_, node)| self.replacement.filter.suits(node));
        let by_node = suitable.map(|(id, _)| self.victims_on(id)).filter(|victims| !victims.is_empty());
        let mut victims: Vec<&Pod> = by_node.take(MOST_NODES).flatten().collect();
        victims.sort_by_key(|pod| (priority(pod), Reverse(pod.start_time)));
        victims
    }

    /// A victim has a lower priority, and holds something that the replacement lacks on that node.
    fn victims_on(&self, id: NodeId) -> Vec<&'a Pod> {
        let entry = self.relocation.entry(id);
        let mut lower = entry.pods.clone();
        lower.retain(|pod| priority(pod) < self.replacement.needs.priority);
        if !self.fits_without(&lower, entry) {
            return Vec::new();
        }
        let mut scarce = Vec::new();
        for (resource, _) in self.replacement.filter.resources() {
            // The other replacements may use up what is free before this one has its turn.
            if self.relocation.demand.total(resource) > entry.free.get(resource) {
                scarce.push(resource);
            }
        }
        lower.retain(|pod| {
            scarce.iter().any(|resource| request(pod, resource) > 0) || self.is_kept_out_by(pod)
        });
        lower
    }

    fn fits_without(&self, pods: &[&Pod], entry: &NodeEntry) -> bool {
        self.replacement.filter.resources().all(|(resource, amount)| {
            let freed = pods.iter().map(|pod| request(pod, resource));
            amount <= freed.fold(entry.free.get(resource), i64::saturating_add)
        })
    }

    /// Whether the pod holds anything on its node that the replacement could use.
    pub fn competes_with(&self, pod: &Pod) -> bool {
        let home = self.relocation.fleet.table.id_of(&pod.node);
        let is_full = home.is_some_and(|id| self.relocation.entry(id).free.get(Resources::PODS) <= 0);
        let mut resources = self.replacement.filter.resources().filter(|(name, _)| *name != Resources::PODS);
        is_full || resources.any(|(name, _)| request(pod, name) > 0) || self.is_kept_out_by(pod)
    }

    fn is_kept_out_by(&self, pod: &Pod) -> bool {
        let spread = self.rules.spread.iter().map(|rule| &self.relocation.counts[rule.pods]);
        share_a_port(&self.replacement.needs.host_ports, pod)
            || self.apart().chain(spread).any(|pods| pods.counted.includes(pod))
    }
}
