//! A node that NVSentinel has handed to a repair system.

use super::assert_summaries;
use crate::testing::{Cluster, release, reset, take};

fn handed_over() -> Cluster {
    Cluster::new().tainted("nvsentinel.dgxc.nvidia.com/external-remediation")
}

#[test]
fn the_handover_taint_holds_the_node_with_or_without_a_cordon_or_a_fault() {
    let held = "held: nvsentinel active";
    let fault = r#"[{"checkName":"GpuXid"}]"#;
    assert_summaries([
        ("alone", handed_over(), held),
        ("its cordon", handed_over().cordoned_by("fault-quarantine", &[]), held),
        ("a fault", handed_over().annotated("quarantineHealthEvent", fault), held),
    ]);
}

#[test]
fn nothing_lifts_its_cordon_or_clears_its_markers_during_a_handover() {
    let mut cluster = handed_over()
        .annotated("quarantineHealthEvent", "[]")
        .annotated("quarantineHealthEventIsCordoned", "True")
        .cordoned_by("fault-quarantine", &[]);
    assert_eq!(cluster.run(reset()).changes(), [""; 0]);
    assert!(cluster.after(take("a")).after(release("a")).is_cordoned());
}

#[test]
fn the_cordon_of_a_released_hold_stays_until_the_node_is_handed_back() {
    let cluster = handed_over().after(take("a")).after(release("a")).after(reset());
    assert!(cluster.is_cordoned());
    assert!(!cluster.edit_node(|node| node.taints.clear()).after(reset()).is_cordoned());
}
