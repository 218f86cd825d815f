//! `reset` on generated nodes.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::claim::ClaimId;
use crate::claim::hold::ANNOTATION;
use crate::diagnose::Verdict;
use crate::snapshot::{Container, DaemonSet, Kind, Lease, Maintenance, Meta, Object, Pod};
use crate::testing::generated::{Holds, cases};
use crate::testing::objects::{deployment, old_lease, pod};
use crate::testing::{Cluster, caller, for_all, release, reset, terms, the_node};
use crate::transition::{Reset, ResetOptions};

const CASES: u32 = 1500;

fn holders(cluster: &Cluster) -> BTreeSet<ClaimId> {
    // A NodeMaintenance that reset has ended is active until its operator has removed it.
    let ending = cluster
        .all::<Maintenance>(Kind::Maintenance)
        .into_iter()
        .filter(|found| found.is_terminating() && found.additional.is_empty());
    let ending: Vec<_> = ending.map(crate::programs::maintenance::id_of).collect();
    cluster
        .assess(&the_node())
        .holders()
        .map(|claim| claim.id.clone())
        .filter(|id| !ending.contains(id))
        .collect()
}

/// Whether the bit is off, or the maintenance operator is about to lift it.
fn is_let_go(cluster: &Cluster) -> bool {
    let ends =
        |found: &&Maintenance| found.is_terminating() && found.additional.is_empty() && found.will_uncordon();
    !cluster.is_cordoned() || cluster.all::<Maintenance>(Kind::Maintenance).iter().any(ends)
}

#[test]
fn reset_lifts_a_cordon_exactly_when_the_verdict_is_orphaned() {
    let verdicts = RefCell::new(BTreeSet::new());
    for_all(CASES, cases(), |case| {
        let before = case.build();
        verdicts.borrow_mut().insert(before.verdict());
        assert!(!case.is_wanted() || before.verdict() < Verdict::Orphaned, "{}", before.summary());
        let after = before.clone().after(reset());
        let should_lift = before.verdict() == Verdict::Orphaned || !before.is_cordoned();
        assert_eq!(is_let_go(&after), should_lift, "{}", before.summary());
    });
    let all = [Verdict::Exposed, Verdict::Held, Verdict::Unverified, Verdict::Orphaned, Verdict::Free];
    assert_eq!(verdicts.into_inner(), all.into());
}

#[test]
fn reset_takes_nothing_from_an_active_or_unverified_claim() {
    for_all(CASES, cases(), |case| {
        let before = case.build();
        let after = before.clone().after(reset());
        assert_eq!(holders(&after), holders(&before), "{} became {}", before.summary(), after.summary());

        let (old, new) = (before.node(), after.node());
        if matches!(case.holds, Holds::Active | Holds::Damaged) {
            assert_eq!(new.meta.annotation(ANNOTATION), old.meta.annotation(ANNOTATION));
        }
        for alone in case.scenes.iter().filter(|scene| scene.is_wanted()).map(|scene| scene.alone()) {
            let marked = alone.node();
            for (key, _) in marked.meta.labels.iter() {
                assert_eq!(new.meta.label(key), old.meta.label(key), "{key}");
            }
            for key in marked.meta.annotations.keys() {
                assert_eq!(new.meta.annotation(key), old.meta.annotation(key), "{key}");
            }
            assert!(marked.taints.iter().all(|taint| new.taints.contains(taint)));
            for object in alone.snapshot.objects().map(|object| object.meta().reference()) {
                assert!(
                    object == the_node() || after.get::<Object>(&object) == before.get(&object),
                    "{object}"
                );
            }
        }
    });
}

#[test]
fn an_unreadable_kind_never_makes_an_orphan() {
    let doubted = RefCell::new(BTreeSet::new());
    for_all(CASES / 5, cases(), |case| {
        let whole = case.build();
        let (verdict, held) = (whole.verdict(), holders(&whole));
        for &kind in Kind::ALL.iter().filter(|kind| ![Kind::Node, Kind::ConfigMap].contains(kind)) {
            let mut partial = whole.clone().unreadable(kind);
            let assessment = partial.assess(&the_node());
            assert!(
                assessment.verdict != Verdict::Orphaned || verdict == Verdict::Orphaned,
                "without {kind:?}"
            );
            assert!(assessment.orphans().all(|claim| !held.contains(&claim.id)), "without {kind:?}");
            if verdict == Verdict::Orphaned && assessment.verdict == Verdict::Unverified {
                doubted.borrow_mut().insert(kind);
            }
            partial.run(reset());
            assert!(
                partial.is_cordoned() == whole.is_cordoned() || verdict == Verdict::Orphaned,
                "without {kind:?}"
            );
        }
    });
    let evidence = [Kind::Pod, Kind::Deployment, Kind::DaemonSet, Kind::Maintenance, Kind::NodeWright];
    assert!(doubted.borrow().is_superset(&evidence.into()), "{doubted:?}");
}

#[test]
fn a_second_reset_has_nothing_to_do() {
    for_all(CASES, cases(), |case| {
        assert_eq!(case.build().after(reset()).run(reset()).changes(), Vec::<String>::new());
    });
}

#[test]
fn a_reset_that_stops_after_any_write_is_finished_by_the_next() {
    for_all(CASES, cases(), |case| {
        let (mut whole, mut stops) = (case.build(), Vec::new());
        whole.run_beside(reset(), |cluster| stops.push(cluster.clone()));
        for stopped in stops {
            assert!(stopped.after(reset()) == whole);
        }
    });
}

#[test]
fn keep_cordon_turns_exactly_the_orphaned_cordons_into_holds() {
    let options = ResetOptions { keep_cordon: terms("a").reason, ..ResetOptions::new(caller("a")) };
    for_all(CASES, cases(), |case| {
        let before = case.build();
        let after = before.clone().after(Reset::named(the_node(), options.clone()));
        assert_eq!(is_let_go(&after), !before.is_cordoned(), "{}", before.summary());
        let was_orphaned = before.is_cordoned() && before.verdict() == Verdict::Orphaned;
        assert_eq!(after.summary().contains("hold/a active"), was_orphaned);
        let is_unwanted = was_orphaned && !case.scenes.iter().any(|scene| scene.is_wanted());
        assert!(!is_unwanted || is_let_go(&after.after(release("a"))));
    });
}

#[test]
fn hiding_a_namespace_never_orphans_a_program_that_a_policy_or_its_own_object_vouches_for() {
    let vouched = ["upgrade/gpu", "upgrade/ofed", "skyhook/kernel", "skyhook/old", "driver-manager"];
    let seen = RefCell::new(BTreeSet::new());
    for_all(CASES, cases(), |case| {
        let whole = case.build();
        let has_a_policy = !whole.all::<Object>(Kind::ClusterPolicy).is_empty();
        let filtered = whole.clone().filtered();
        let orphans: Vec<_> = filtered.assess(&the_node()).orphans().map(|claim| claim.id.clone()).collect();
        for id in holders(&whole).into_iter().filter(|id| vouched.contains(&id.to_string().as_str())) {
            if has_a_policy || id.to_string() != "driver-manager" {
                assert!(!orphans.contains(&id), "{} became {}", whole.summary(), filtered.summary());
                seen.borrow_mut().insert(id);
            }
        }
    });
    assert_eq!(seen.borrow().len(), vouched.len(), "{seen:?}");
}

#[test]
fn renaming_a_workload_whose_pods_and_lease_remain_orphans_nothing() {
    for_all(CASES, (cases(), 0..200_i64), |(case, minutes)| {
        let before = case.build();
        let mut after = before.clone();
        for (at, controller) in crate::programs::controllers().enumerate() {
            let Some(found) = before.decide(|view| controller.deployment(view).found()) else { continue };
            after.snapshot.remove(&found.meta.reference());
            let lease =
                Lease { holder: format!("renamed{at}-5d9f-x2x7q_1"), ..old_lease(controller.lease, minutes) };
            after = after.with(deployment(&format!("renamed{at}"), "app", "x")).with(lease);
        }
        for set in before.all::<DaemonSet>(Kind::DaemonSet) {
            after.snapshot.remove(&set.meta.reference());
            let container = Container { name: set.meta.name.clone(), ..Container::default() };
            let meta = Meta { name: format!("renamed{}", set.meta.name.len()), ..set.meta.clone() };
            let pod = Pod { containers: vec![container], ..pod(&meta.name) };
            after = after.with(DaemonSet { meta, ..set.clone() }).with(pod);
        }
        assert!(
            holders(&after).is_superset(&holders(&before)),
            "{} became {}",
            before.summary(),
            after.summary()
        );
    });
}
