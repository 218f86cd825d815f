//! A fault at a read of each kind, one at a time.

use super::AT_ONCE;
use super::case::for_each_at_once;
use super::trouble::{IMPATIENT, READ_FAULTS};
use crate::support::*;

/// A cluster in which `snapshot` reads every kind.
pub fn every_kind() -> Cluster {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu());
    for name in ["gpu-1", "gpu-2"] {
        gpu.add_node(name, "pod-deletion-required", DriverPod::Stale);
        gpu.cordon(name);
    }
    let claims = json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]});
    cluster.add(pod("default/claimant", "gpu-1").spec(claims));
    cluster.add(pod("default/trainer", "gpu-2").gpu());
    cluster.node_in_maintenance("nic-1", "team.example.com");
    cluster.annotate(Kind::Node, "nic-1", "sriovnetwork.openshift.io/state", "Drain_Required");
    let machine = node("cloud-1").cordoned_by("manager").annotation("cluster.x-k8s.io/machine", "cloud-1");
    cluster.add(machine.annotation("cluster.x-k8s.io/cluster-namespace", "default"));
    cluster
}

/// The saved file, but for the time at which it was taken.
fn contents(output: &Output) -> Vec<Value> {
    let saved = output.json();
    let fields = saved.as_object().unwrap().values();
    fields.filter(|field| field.is_array() || field.is_object()).cloned().collect()
}

#[test]
fn a_passing_fault_at_a_read_of_any_kind_leaves_the_answer_as_it_is() {
    let cluster = every_kind();
    let proxy = cluster.proxy();
    proxy.page_size(1);
    let clean = contents(&cluster.nodemaint("snapshot").via(&proxy).run().success());
    let mut cases = Vec::new();
    for kind in Kind::read() {
        let reads: Vec<_> = proxy.requests().into_iter().filter(|request| request.is_about(kind)).collect();
        assert!(!reads.is_empty(), "the scene should have `snapshot` read {kind:?}");
        cases.extend(READ_FAULTS.map(|fault| (kind, fault)));
        if reads.iter().any(Request::is_a_later_page) {
            cases.push((kind, Fault::Status(410)));
        }
    }
    let test = |&(kind, fault): &(Kind, Fault)| {
        let proxy = cluster.proxy();
        match fault {
            Fault::Status(410) => proxy.page_size(1).on(When::next_page_of(kind), fault),
            _ => proxy.on(When::read_of(kind), fault),
        };
        let flags = if fault == Fault::Stall { IMPATIENT } else { "" };
        let output = cluster.nodemaint(&format!("snapshot {flags}")).via(&proxy).run();
        if fault == Fault::Status(409) {
            output.says(&format!("reading {} failed", kind.qualified()));
        } else if !(fault == Fault::Stall && output.mentions("within 2s") && proxy.fired() == 0) {
            let is_same = output.exit == Some(0) && contents(&output) == clean;
            let is_told = fault == Fault::Stall && output.mentions("within 2s");
            output.check(proxy.fired() == 1 && (is_same || is_told), "the clean run's answer");
        }
    };
    for_each_at_once(&cases, AT_ONCE, |case| format!("{case:?}"), test);
}
