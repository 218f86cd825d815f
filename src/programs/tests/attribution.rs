//! Who set the bit.

use super::assert_summaries;
use crate::claim::hold::ANNOTATION;
use crate::rules::upgrade::Driver;
use crate::testing::scenes::{GPU_STATE, KERNEL_KEY, OFED_STATE, SCENES, Scene};
use crate::testing::{Cluster, release, take};

fn by(manager: &str) -> Cluster {
    Cluster::new().cordoned_by(manager, &[])
}

#[test]
fn a_cordon_that_no_claim_accounts_for_is_its_writers() {
    let unknown = "unverified: program/unknown unverified";
    assert_summaries([
        ("kubectl", by("kubectl"), "held: manual active"),
        ("an edit", by("kubectl-edit"), "held: manual active"),
        ("on Windows", by("oc.exe"), "held: manual active"),
        ("a browser", by("Mozilla"), "held: manual active"),
        ("a program", by("acme"), "unverified: program/acme unverified"),
        ("a shared name", by("manager"), "unverified: program/manager unverified"),
        ("our own name", by("kubectl-nodemaint"), "unverified: program/kubectl-nodemaint unverified"),
        ("folded", by("ancient-changes"), unknown),
        ("applied over", by("before-first-apply"), unknown),
        ("no entry", by("kubectl").edit_node(|node| node.bit.writer = None), unknown),
        ("a distinctive name", by("driver-manager"), "orphaned: driver-manager orphaned"),
    ]);
}

#[test]
fn a_marker_shows_who_cordoned_only_in_the_same_entry_of_a_program() {
    let keyed = |manager, markers| Cluster::new().annotated(KERNEL_KEY, "true").cordoned_by(manager, markers);
    let co_owned = keyed("manager", &[KERNEL_KEY])
        .edit_node(|node| node.bit.writer.as_mut().unwrap().co_owners.push("kubectl".to_owned()));
    assert_summaries([
        ("the same entry", keyed("manager", &[KERNEL_KEY]), "orphaned: skyhook/kernel orphaned"),
        (
            "another entry",
            keyed("manager", &[]),
            "unverified: program/manager unverified, skyhook/kernel orphaned",
        ),
        ("a person's", keyed("kubectl", &[KERNEL_KEY]), "held: manual active, skyhook/kernel orphaned"),
        (
            "a folded one",
            keyed("ancient-changes", &[KERNEL_KEY]),
            "unverified: program/unknown unverified, skyhook/kernel orphaned",
        ),
        ("a co-owner", co_owned, "held: manual active, skyhook/kernel orphaned"),
    ]);
}

#[test]
fn a_person_who_cordons_again_holds_the_node_beside_any_program() {
    for scene in SCENES {
        let cluster = scene.cordoned().cordoned_by("k9s", &[]);
        assert!(cluster.summary().starts_with("held: manual active"), "{}", scene.name);
        assert!(cluster.after(take("a")).after(release("a")).is_cordoned(), "{}", scene.name);
    }
}

#[test]
fn an_active_claim_explains_only_a_nameless_writer() {
    let upgrading = |manager| Scene::named("gpu: at work").alone().cordoned_by(manager, &[]);
    let tainted = Scene::named("karpenter: disrupting").alone();
    assert_summaries([
        ("shared", upgrading("manager"), "held: upgrade/gpu active"),
        ("folded", upgrading("ancient-changes"), "held: upgrade/gpu active"),
        ("named", upgrading("acme"), "held: upgrade/gpu active, program/acme unverified"),
        (
            "a taint",
            tainted.cordoned_by("manager", &[]),
            "held: karpenter active, program/manager unverified",
        ),
    ]);
}

#[test]
fn an_ofed_upgrade_between_its_two_writes_is_not_hidden_by_another_claim() {
    let cluster = Scene::named("gpu: at work").alone().labelled(GPU_STATE, "uncordon-required");
    let cluster = cluster.with_operator(Driver::Ofed).labelled(OFED_STATE, "cordon-required");
    assert_eq!(
        cluster.cordoned_by("manager", &[]).summary(),
        "held: upgrade/gpu active, upgrade/ofed active"
    );
}

#[test]
fn a_hold_keeps_a_cordon_that_it_took_over_until_someone_sets_it_anew() {
    let finished =
        Scene::named("ofed: at work").cordoned().after(take("a")).labelled(OFED_STATE, "upgrade-done");
    let anew = finished.clone().cordoned_by("manager", &[]);
    let both = "held: hold/a active, program/manager unverified";
    assert_summaries([
        ("taken over", finished, "held: hold/a active"),
        ("set anew", anew.clone(), both),
        ("set anew, and not dated yet", anew.edit_node(|node| node.taints.clear()), both),
        ("a stranger's", by("manager").after(take("a")), both),
        ("a distinctive name", by("gpu-operator").after(take("a")), "held: hold/a active"),
        (
            "a newer annotation",
            by("kubectl-nodemaint").annotated(ANNOTATION, r#"{"version":2}"#),
            "unverified: hold/unreadable unverified",
        ),
    ]);
}

#[test]
fn a_hold_knows_its_own_cordon_without_managed_fields() {
    let untracked = crate::testing::Cluster::new().after(take("a")).edit_node(|node| node.bit.writer = None);
    let dated = |minutes| {
        let taint = crate::snapshot::Taint {
            key: "node.kubernetes.io/unschedulable".to_owned(),
            time_added: Some(crate::testing::minutes_ago(minutes)),
            ..Default::default()
        };
        untracked.clone().edit_node(|node| node.taints = vec![taint])
    };
    assert_summaries([
        ("its own", dated(0), "held: hold/a active"),
        ("set anew later", dated(-5), "held: hold/a active, program/unknown unverified"),
        ("released", dated(0).after(crate::testing::release("a")), "free"),
    ]);
}
