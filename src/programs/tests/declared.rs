//! Programs that only leave marks.

use super::assert_summaries;
use crate::snapshot::{Config, GapCause, Kind, Query};
use crate::testing::scenes::{FLEETD, Scene};
use crate::testing::{Cluster, release, reset, take};

fn declaring(fields: &str) -> Cluster {
    Cluster::new().configured(&format!("programs: [{{name: fleetd, {fields}}}]"))
}

#[test]
fn the_built_in_file_is_valid() {
    let config = Config::parse_built_in(include_str!("../built_in.yaml")).unwrap();
    assert!(config.programs.iter().any(|program| program.id.as_deref() == Some("autoscaler")));
}

#[test]
fn any_one_mark_holds_the_node_with_or_without_the_cordon() {
    let cluster = || {
        declaring(
            "holdsWhile: [label: 'a in (x,y)', annotation: b, annotation: c=1, taint: d/*, condition: E]",
        )
    };
    let held = "held: program/fleetd active";
    assert_summaries([
        ("a label", cluster().labelled("a", "y"), held),
        ("another value", cluster().labelled("a", "z").annotated("c", "2"), "free"),
        ("a key", cluster().annotated("b", ""), held),
        ("a key and value", cluster().annotated("c", "1").cordoned_by("fleetd", &[]), held),
        ("a taint", cluster().tainted("d/broken"), held),
        ("a condition", cluster().with_condition("E", "True", 1), held),
        ("a false one", cluster().with_condition("E", "False", 1), "free"),
    ]);
}

#[test]
fn a_cordon_with_no_mark_is_what_the_declaration_says_but_only_under_a_name_of_its_own() {
    let done = |fields, writer| declaring(fields).cordoned_by(writer, &[]);
    let shared = "writers: [manager, kubectl], holdsWhile: [label: a], whenDone: orphaned";
    assert_summaries([
        ("by default", done("writers: [agent]", "agent"), "unverified: program/fleetd unverified"),
        ("active", done("whenDone: active", "fleetd"), "held: program/fleetd active"),
        (
            "orphaned",
            done("whenDone: orphaned, holdsWhile: [label: a]", "fleetd"),
            "orphaned: program/fleetd orphaned",
        ),
        ("a shared name", done(shared, "manager"), "unverified: program/manager unverified"),
        ("a person's tool", done(shared, "kubectl"), "held: manual active"),
        (
            "that tool, with the mark",
            done(shared, "kubectl").labelled("a", "1"),
            "held: program/fleetd active",
        ),
        ("kOps", Cluster::new().cordoned_by("kops", &[]), "held: program/kops active"),
        ("AMD", Cluster::new().tainted("amd-gpu-unhealthy"), "held: program/amd-gpu active"),
    ]);
}

#[test]
fn a_clusters_own_entry_replaces_a_built_in_one() {
    let cluster =
        Cluster::new().configured("programs: [{name: kops, whenDone: orphaned, holdsWhile: [label: a]}]");
    assert_eq!(cluster.cordoned_by("kops", &[]).summary(), "orphaned: program/kops orphaned");
}

#[test]
fn a_hold_warns_of_one_that_uncordons_and_leaves_it_the_cordon() {
    let mut cluster = declaring("holdsWhile: [label: a], uncordons: true").labelled("a", "1");
    assert!(
        cluster.run(take("a")).warnings.iter().any(|text| text.starts_with("program/fleetd cannot be told"))
    );
    assert!(cluster.after(release("a")).is_cordoned());
}

#[test]
fn a_mark_that_came_after_a_strangers_cordon_does_not_make_that_cordon_ours() {
    let cluster =
        Cluster::new().configured(FLEETD).cordoned_by("manager", &[]).labelled("example.com/state", "repair");
    let cluster =
        cluster.after(take("a")).labelled("example.com/state", "ok").after(release("a")).after(reset());
    assert_eq!(cluster.summary(), "unverified: program/manager unverified");
}

#[test]
fn nothing_is_orphaned_while_the_configuration_is_damaged_unread_or_denied() {
    let orphan = || Scene::named("gpu: done").cordoned();
    let mut failed = orphan().unreadable(Kind::ConfigMap);
    failed.snapshot.record(Query::all(Kind::ConfigMap), Some(GapCause::Failed("timed out".to_owned())));
    let doubted = "unverified: upgrade/gpu unverified";
    assert_summaries([
        ("damaged", orphan().configured("program: []"), doubted),
        ("unread", failed, doubted),
        ("denied", orphan().unreadable(Kind::ConfigMap), doubted),
    ]);
}
