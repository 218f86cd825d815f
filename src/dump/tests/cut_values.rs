//! Annotations that `kubectl describe` has cut or folded.

use super::{fixture, parse};
use crate::testing::{Cluster, NODE, reset};

/// An annotation as kubectl prints it.
fn printed(key: &str, value: &str) -> Vec<u8> {
    let indent = " ".repeat(20);
    if key.len() + value.len() + 2 <= 140 && !value.contains('\n') {
        return format!("{indent}{key}: {value}\n").into_bytes();
    }
    let mut text = format!("{indent}{key}:\n").into_bytes();
    for line in value.split('\n') {
        text.extend(format!("{indent}  ").bytes());
        text.extend(line.bytes().take(138));
        text.extend(if line.len() > 138 { "...\n" } else { "\n" }.bytes());
    }
    text
}

/// A schedulable node with these lines among its annotations.
fn described(annotations: &[u8]) -> Cluster {
    let whole = fixture("pasted/described.txt");
    let (_, rest) = whole.split_once("Lease:").unwrap();
    let head = format!(
        "Name:               {NODE}\n\
         Roles:              worker\n\
         Labels:             example.com/cordon-by=NVSentinel\n\
         Annotations:        example.com/rack: r1\n"
    );
    let tail = format!(
        "CreationTimestamp:  Mon, 02 Mar 2026 09:00:00 +0100\n\
         Taints:             <none>\n\
         Unschedulable:      false\n\
         Lease:{rest}"
    );
    Cluster { snapshot: parse([head.as_bytes(), annotations, tail.as_bytes()].concat()).unwrap().snapshot }
}

#[test]
fn a_cut_list_of_faults_still_lists_a_fault() {
    let long = "x".repeat(200);
    for faults in [
        format!(r#"[{{"checkName":"GpuXid","message":"{long}"}}]"#),
        format!(r#"{{"checkName": "GpuXid", "message": "{long}"}}"#),
        format!("[\n  {{\n    \"checkName\": \"GpuXid\",\n    \"message\": \"{long}\"\n  }}\n]"),
        format!(r#"[{{"checkName":"GpuXid","message":"x{}"}}]"#, "é".repeat(100)),
    ] {
        let mut cluster = described(&printed("quarantineHealthEvent", &faults));
        assert_eq!(cluster.summary(), "held: nvsentinel active", "{faults}");
        assert!(cluster.assess(&cluster.node().meta.reference()).claims[0].evidence.contains("GpuXid"));
        assert_eq!(cluster.run(reset()).changes(), [""; 0], "{faults}");
    }
}

#[test]
fn a_cut_list_of_tests_is_unverified() {
    let tests = format!(r#"[{{"name":"{}"}}]"#, "x".repeat(200));
    let cluster = described(&printed("nvsentinel.nvidia.com/validation-session", &tests));
    assert_eq!(cluster.summary(), "unverified: nvsentinel unverified");
}

#[test]
fn nothing_is_free_or_left_over_beside_annotations_that_a_person_has_cut() {
    for lines in [
        "quarantineHealthEvent:\n                      [...]",
        "quarantineHealthEvent: [{\"version...",
        "quarantineHealthEvent=[{\"version\":1...",
        "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress: tr…",
        "<snip>",
    ] {
        let mut cluster = described(format!("{}{lines}\n", " ".repeat(20)).as_bytes());
        assert!(cluster.summary().contains("program/unknown unverified"), "{lines}: {}", cluster.summary());
        assert_eq!(cluster.run(reset()).changes(), [""; 0], "{lines}");
    }
}

#[test]
fn a_declared_mark_that_may_be_in_the_cut_part_is_unverified() {
    let job = format!("[running {} failed]", "x".repeat(200));
    for (mark, wanted) in [
        ("example.com/job=*failed*", "unverified: program/fleetd unverified"),
        ("example.com/job=*running*", "held: program/fleetd active"),
        ("example.com/job=done*", "free"),
        ("example.com/job", "held: program/fleetd active"),
        ("example.com/rack=*2", "free"),
    ] {
        let program = format!("programs: [{{name: fleetd, holdsWhile: [annotation: '{mark}']}}]");
        assert_eq!(
            described(&printed("example.com/job", &job)).configured(&program).summary(),
            wanted,
            "{mark}"
        );
    }
}

#[test]
fn a_folded_value_is_read_as_it_was_and_a_cut_one_that_no_verdict_needs_changes_none() {
    let cluster = described(&printed("example.com/note", "a:\n  b: c"));
    assert_eq!(cluster.node().meta.annotation("example.com/note"), Some("a:\n  b: c"));
    for key in ["kubectl-nodemaint/history", "k8s.ovn.org/host-cidrs"] {
        assert_eq!(described(&printed(key, &format!("[{}]", "1,".repeat(99)))).summary(), "free", "{key}");
    }
}
