//! When a symptom shows that a node gives no service, and is no longer part of a boot.

use jiff::Timestamp;

use super::Symptoms;
use super::symptom::{Problem, Symptom};
use crate::snapshot::{Node, NodePart, Pod, View};

/// An agent that has restarted this often is failing, and not starting.
const MANY_RESTARTS: u32 = 3;

impl Symptoms {
    /// The symptom that has kept the node from its work for longer than a boot takes.
    pub fn lasting(&self, node: &Node, view: &View) -> Option<&Symptom> {
        if let Some(deletion) = self.all.iter().find(|one| matches!(one.problem, Problem::BeingDeleted(_))) {
            return is_old(deletion.since?, view).then_some(deletion);
        }
        let symptom = self.all.iter().find(|symptom| match symptom.problem {
            Problem::NotReady(_) | Problem::LacksDevices(_) => true,
            Problem::FaultTaint(_) => symptom.since.is_none_or(|since| is_old(since, view)),
            _ => false,
        })?;
        let ready_changed = node.condition("Ready").and_then(|ready| ready.since);
        let has_settled = is_old(ready_changed.or(node.meta.creation_timestamp)?, view);
        if !has_settled || node.unread.contains(&NodePart::Conditions) {
            return None;
        }
        if matches!(symptom.problem, Problem::NotReady(_)) {
            return Some(symptom);
        }
        // Nothing dates most taints or a device's loss, but each start of an agent brings them for a while.
        let pods = view.optional(|| view.pods_on(node.name())).items;
        if pods.into_iter().any(|pod| is_a_starting_agent(pod, view)) { None } else { Some(symptom) }
    }
}

fn is_old(time: Timestamp, view: &View) -> bool {
    view.now().duration_since(time) >= Node::LONGEST_REBOOT
}

fn is_a_starting_agent(pod: &Pod, view: &View) -> bool {
    if !pod.meta.is_a_daemons() || pod.failing_container().is_some() {
        return false;
    }
    let steady = pod.containers.iter().filter(|container| container.restarts < MANY_RESTARTS);
    let mut starts = steady.filter_map(|container| container.running_since).chain(pod.start_time);
    starts.any(|time| !is_old(time, view))
}
