//! The first step towards the repair of a symptom. Each command shows what its words promise.

use jiff::Timestamp;

use super::symptom::{Problem, Symptom};
use crate::plan::Hint;
use crate::snapshot::{Node, Pod};

impl Symptom {
    /// It never returns the node to service.
    pub fn remedy(&self, node: &Node, now: Timestamp) -> Hint {
        let describe = Hint::describe(&self.source);
        match &self.problem {
            Problem::BeingDeleted(_) | Problem::MachineBeingDeleted if node.bit.on => {
                Hint::advice(format!("leave it cordoned: {self}"))
            }
            Problem::BeingDeleted(_) | Problem::MachineBeingDeleted => describe
                .to("check the finalizer's controller; removing the finalizer by hand skips its cleanup"),
            Problem::NotReady(_) if node.is_silent() => for_a_silent_node(node, now),
            Problem::NotReady(message) => for_a_kubelets_complaint(message, node, now),
            Problem::BadCondition(condition) => for_a_condition(&condition.kind, node),
            Problem::KeepsComingBack(recurrence) => for_a_condition(recurrence.kind, node),
            Problem::Degraded => describe
                .to("read the reason in its annotations, and repair what its machine config daemon names"),
            Problem::FaultTaint(key) => for_a_taint(key, node),
            Problem::LacksDevices(_) => describe.to("check the devices, their driver and their plugin"),
            Problem::FailedRun { .. } => {
                describe.to("the work may be half done: repair the node, and start the same run again")
            }
            Problem::EarlierMachineBeingDeleted => {
                describe.to("find out what holds its deletion back; to finish it may delete this node too")
            }
            Problem::KeepsRebooting(_) | Problem::Reported(_) => describe.to(format!("find out why {self}")),
        }
    }
}

fn for_a_silent_node(node: &Node, now: Timestamp) -> Hint {
    describe(node).to(if node.may_be_booting(now) {
        "see when it last reported; unless it is rebooting, check the machine's power, console and kubelet"
    } else {
        "see when it last reported, then check its power, console and kubelet; if it is lost, delete the node"
    })
}

/// `message` is that of a Ready condition which is False.
fn for_a_kubelets_complaint(message: &str, node: &Node, now: Timestamp) -> Hint {
    let message = message.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| message.contains(word));
    // The network's message begins with "container runtime network not ready", so it is tried first.
    if mentions(&["cni", "network plugin", "networkplugin", "network not ready"]) {
        let is_new = node.ready_changed_at().is_some_and(|time| now.duration_since(time) < Pod::USUAL_START);
        return pods_on(node).to(if is_new {
            "see whether its network plugin's pod is starting; that can take a few minutes"
        } else {
            "find its network plugin's pod and read that pod's log; if it has none, check the plugin's DaemonSet"
        });
    }
    describe(node).to(if mentions(&["pleg"]) {
        "see its Events, then check on the node whether the container runtime hangs (crictl ps) or is overloaded"
    } else if mentions(&["container runtime"]) {
        "see its Events, then read the container runtime's log on the node (journalctl -u containerd, or crio)"
    } else {
        "see its conditions and Events, then read the kubelet's log on the node (journalctl -u kubelet)"
    })
}

fn for_a_condition(kind: &str, node: &Node) -> Hint {
    match kind {
        "DiskPressure" => describe(node)
            .to("see its Events, then run du on the node and free space; no eviction frees a local or hostPath volume"),
        "MemoryPressure" => {
            describe(node).to("see its pods' memory requests and limits; limit or move those that can outgrow the node")
        }
        "PIDPressure" => {
            pods_on(node).to("find which of its pods leaks processes (ps -eLf on the node), and restart that pod")
        }
        "NetworkUnavailable" => {
            pods_on(node).to("find its network plugin's pod and read that pod's log; in a cloud, check the node's route too")
        }
        _ => describe(node).to(format!("see the reason for {kind} and the node's Events, and repair what they name")),
    }
}

fn for_a_taint(key: &str, node: &Node) -> Hint {
    let programs = Hint::look(["get", "daemonsets,deployments", "-A"]);
    match key {
        "node.cloudprovider.kubernetes.io/uninitialized" => {
            programs.to("find the cloud controller manager, which removes that taint, and read its log")
        }
        "node.cloudprovider.kubernetes.io/shutdown" | "node.kubernetes.io/out-of-service" => describe(node)
            .to("see whether it reports again; that taint must stay until the machine is on and repaired"),
        _ if key.starts_with("node.kubernetes.io/") => {
            describe(node).to("see its conditions; Kubernetes removes that taint once the one behind it is over")
        }
        _ => programs
            .to("find the program behind that taint and read its log; if it is gone, reinstall it or remove the taint"),
    }
}

fn describe(node: &Node) -> Hint {
    Hint::describe(&node.meta.reference())
}

fn pods_on(node: &Node) -> Hint {
    Hint::look(["get", "pods", "-A", "--field-selector", &format!("spec.nodeName={}", node.name())])
}
