//! What may bring room to a replacement that has none as things are.

use std::collections::BTreeSet;

use super::context::Context;
use super::interruptions::Interruptions;
use super::scheduler::{Fleet, Placing};
use crate::programs::autoscaler_of_the_cluster;
use crate::snapshot::{DeviceClass, Kind, Node, NodeChoice, Operator, Pod, ResourceSlice, Selector, View};

pub(super) struct Relief<'a, 'r> {
    pub cx: &'r Context<'a, 'r>,
    pub fleet: &'r Fleet<'a>,
    pub interruptions: &'r Interruptions<'a>,
    pub wave: usize,
    /// The pods that some replacement of this drain may preempt.
    pub victims: &'r [&'a Pod],
}

impl<'a> Relief<'a, '_> {
    /// Completes "there is no room, but ...".
    pub fn what_may_make_room(&self, placing: &Placing<'a, '_>, pod: &Pod) -> Option<String> {
        if self.victims.iter().any(|victim| self.has_a_suitable_node(victim, placing)) {
            return Some("pods of a lower priority may be preempted".to_owned());
        }
        let mut returning = self.cx.order.returning_nodes(self.wave);
        if returning.any(|node| node.name() != pod.node && placing.replacement.filter.suits(node)) {
            return Some("a node that the run has finished may have room".to_owned());
        }
        self.by_stopped_work(placing, pod)
            .or_else(|| self.by_dra(placing))
            .or_else(|| self.by_a_new_node(placing))
    }

    /// Whether the pod is on a node in service that would take the replacement if it were empty.
    fn has_a_suitable_node(&self, pod: &Pod, placing: &Placing) -> bool {
        let table = &self.fleet.table;
        let in_service = table.id_of(&pod.node).filter(|id| placing.is_in_service(*id));
        in_service.is_some_and(|id| placing.replacement.filter.suits(table[id].node))
    }

    /// A group that begins anew takes its own room back, so that is no relief for the group itself.
    fn by_stopped_work(&self, placing: &Placing<'a, '_>, pod: &Pod) -> Option<String> {
        let drained = &self.cx.order.waves[self.wave];
        let mut seen = BTreeSet::new();
        for evicted in drained.iter().flat_map(|node| self.cx.view.pods_on(node.name()).items) {
            let Some(stopped) = self.interruptions.of_pod(evicted) else { continue };
            if !seen.insert(&stopped.workload) || stopped.members.iter().any(|one| std::ptr::eq(*one, pod)) {
                continue;
            }
            let would_help =
                |other: &&Pod| self.has_a_suitable_node(other, placing) && placing.competes_with(other);
            if stopped.other_pods_that_may_stop().iter().any(would_help) {
                return Some(format!("{} may stop and free some", stopped.workload.path()));
            }
        }
        None
    }

    /// A DeviceClass may serve a device under its old name, on a node that lists none.
    fn by_dra(&self, placing: &Placing<'a, '_>) -> Option<String> {
        let view = self.cx.view;
        let filter = &placing.replacement.filter;
        let (device, _) =
            filter.resources().find(|(name, _)| name.contains('/') && is_served_by_dra(name, view))?;
        let has_devices = |node: &Node| {
            let slices = view.on_node::<ResourceSlice>(Kind::ResourceSlice, node.name());
            !slices.items.is_empty() || slices.gap.is_some()
        };
        let (_, node) = placing.candidate_nodes().find(|(_, node)| {
            node.allocatable.get(device) == 0 && filter.is_allowed_on(node) && has_devices(node)
        })?;
        Some(format!("DRA may have a device for it on {}", node.name()))
    }

    fn by_a_new_node(&self, placing: &Placing<'a, '_>) -> Option<String> {
        let filter = &placing.replacement.filter;
        let is_tied_to_a_node =
            filter.volumes.iter().chain([&filter.selection]).any(|choice| self.names_nodes(choice));
        let needs_a_neighbour =
            placing.replacement.needs.affinity.iter().any(|term| term.topology_key == Node::HOSTNAME);
        if is_tied_to_a_node || (needs_a_neighbour && !placing.may_be_first()) {
            return None;
        }
        Some(format!("{} may add a node", autoscaler_of_the_cluster(self.cx.view)?))
    }

    /// Whether it allows only nodes that it knows by name, as that of a local volume does.
    fn names_nodes(&self, choice: &NodeChoice) -> bool {
        let by_name = |selector: &Selector| {
            selector.0.iter().filter(|term| term.operator == Operator::In).any(|term| {
                term.key == Node::HOSTNAME
                    || term.values.iter().any(|value| self.fleet.table.id_of(value).is_some())
            })
        };
        let each_term_does = choice.terms.iter().all(|term| by_name(&term.labels) || by_name(&term.fields));
        by_name(&choice.labels) || (!choice.terms.is_empty() && each_term_does)
    }
}

fn is_served_by_dra(resource: &str, view: &View) -> bool {
    resource.starts_with("deviceclass.resource.kubernetes.io/")
        || view
            .all::<DeviceClass>(Kind::DeviceClass)
            .items
            .iter()
            .any(|class| class.extended_resource == resource)
}
