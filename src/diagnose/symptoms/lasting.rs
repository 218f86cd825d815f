//! When a symptom has lasted, and is no longer part of a boot or of a restart.

use jiff::Timestamp;

use super::Symptoms;
use super::boots::kubelet_has_just_started;
use super::symptom::{Problem, Symptom};
use crate::snapshot::{Container, Node, NodePart, Pod, View};

impl Symptoms {
    /// The gravest symptom that a healthy node would have left behind by now.
    pub fn lasting(&self, node: &Node, view: &View) -> Option<&Symptom> {
        // A node that is being deleted is expected to go down, so only the deletion's age counts.
        if let Some(deletion) = self.all.iter().find(|one| matches!(one.problem, Problem::BeingDeleted(_))) {
            return is_old(deletion.since?, view).then_some(deletion);
        }
        self.all.iter().find(|symptom| has_lasted(symptom, node, view))
    }
}

fn has_lasted(symptom: &Symptom, node: &Node, view: &View) -> bool {
    match (&symptom.problem, symptom.since) {
        (Problem::KeepsRebooting(_) | Problem::KeepsComingBack(_), _) => true,
        (Problem::NotReady(_), _) => has_settled(node, view),
        (Problem::BadCondition(_), Some(since)) => is_old(since, view),
        (Problem::FaultTaint(_), Some(since)) if !is_old(since, view) => false,
        // Nothing dates most taints or a device's loss, but a boot or an agent's start brings them for a while.
        (Problem::BadCondition(_) | Problem::FaultTaint(_), _) => nothing_is_starting(node, view),
        (Problem::LacksDevices(shortfall), _) => {
            // A kubelet that starts offers no device until their plugin has registered again.
            nothing_is_starting(node, view)
                && !(shortfall.offered == 0 && kubelet_has_just_started(node, view))
        }
        _ => false,
    }
}

/// Whether the node has been Ready, or not Ready, for longer than a boot takes.
fn has_settled(node: &Node, view: &View) -> bool {
    if node.unread.contains(&NodePart::Conditions) {
        return false;
    }
    node.ready_changed_at().is_some_and(|time| is_old(time, view))
}

fn nothing_is_starting(node: &Node, view: &View) -> bool {
    if !has_settled(node, view) {
        return false;
    }
    let pods = view.optional(|| view.pods_on(node.name())).items;
    !pods.into_iter().any(|pod| is_a_starting_agent(pod, view))
}

fn is_old(time: Timestamp, view: &View) -> bool {
    view.now().duration_since(time) >= Node::LONGEST_REBOOT
}

fn is_a_starting_agent(pod: &Pod, view: &View) -> bool {
    if !pod.meta.is_a_daemons() || pod.lasting_failure(view.now()).is_some() {
        return false;
    }
    let steady = pod.containers.iter().filter(|container| container.restarts < Container::MANY_RESTARTS);
    let mut starts = steady.filter_map(|container| container.running_since).chain(pod.start_time);
    starts.any(|time| !is_old(time, view))
}
