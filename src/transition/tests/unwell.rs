//! No command that selects in bulk returns an unwell node to service, and no advice leads with doing so.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use crate::claim::Subject;
use crate::diagnose::{Assessment, Diagnosis, Search, Symptoms, Verdict};
use crate::plan::{Hint, Verb};
use crate::snapshot::{Kind, Node, ObjectRef, Selector};
use crate::testing::ailments::{Ailment, RUNBOOK};
use crate::testing::generated::{Case, cases};
use crate::testing::{Cluster, NODE, caller, for_all, release, reset, take, terms, the_node};
use crate::transition::{Ending, Operation, Release, Reset, ResetOptions, Take, Targets, Terms};

const FINDINGS_OF_ILLNESS: [&str; 4] = ["node-unwell", "node-unusable", "node-degraded", "run-failed"];

fn fleets() -> impl Strategy<Value = Vec<(Case, Option<Ailment>)>> {
    prop::collection::vec((cases(), prop::option::weighted(0.6, select(&Ailment::ALL[..]))), 2..6)
}

fn build(members: &[(Case, Option<Ailment>)]) -> Cluster {
    Cluster::fleet(members.iter().map(|(case, ailment)| match ailment {
        Some(ailment) => ailment.afflict(case.build()),
        None => case.build(),
    }))
}

/// The nodes that `why` or `doctor` calls unwell.
fn called_unwell(fleet: &Cluster) -> BTreeSet<ObjectRef> {
    fleet.decide(|view| {
        let mut unwell = BTreeSet::new();
        for node in fleet.all::<Node>(Kind::Node) {
            if !Symptoms::of(node, view).is_empty() {
                unwell.insert(node.meta.reference());
            }
        }
        for finding in Diagnosis::unmerged(view) {
            if FINDINGS_OF_ILLNESS.contains(&finding.check.code) {
                unwell.extend(finding.about);
            }
        }
        unwell
    })
}

fn cordoned(fleet: &Cluster) -> BTreeSet<ObjectRef> {
    fleet
        .all::<Node>(Kind::Node)
        .iter()
        .filter(|node| node.bit.on)
        .map(|node| node.meta.reference())
        .collect()
}

fn reset_all(fleet: &Cluster) -> Vec<Operation> {
    let (all, options) = (Targets::Matching(Selector::default()), ResetOptions::new(caller("janitor")));
    let resets = fleet.decide(|view| Reset::select(&all, &options, None, view)).unwrap();
    resets.into_iter().map(Operation::from).collect()
}

fn uncordon_all(fleet: &Cluster) -> Vec<Operation> {
    let releases = fleet.decide(|view| Release::everywhere(&caller(RUNBOOK), view)).unwrap();
    releases.into_iter().map(Operation::from).collect()
}

#[test]
fn no_bulk_command_frees_a_node_that_is_called_unwell() {
    let (freed, kept) = (Cell::new(0), Cell::new(0));
    for_all(400, fleets(), |members| {
        let mut fleet = build(&members);
        let before = cordoned(&fleet);
        let must_stay = &before & &called_unwell(&fleet);
        for command in [reset_all, uncordon_all, reset_all] {
            for operation in command(&fleet) {
                fleet.run(operation);
            }
            assert!(cordoned(&fleet).is_superset(&must_stay), "{must_stay:?}");
        }
        freed.set(freed.get() + (&before - &cordoned(&fleet)).len());
        kept.set(kept.get() + must_stay.len());
    });
    assert!(freed.get() > 20 && kept.get() > 200, "{freed:?} freed, {kept:?} kept");
}

#[test]
fn no_advice_leads_with_freeing_a_node_that_is_called_unwell() {
    let orphans = Cell::new(0);
    for_all(400, fleets(), |members| {
        let fleet = build(&members);
        for name in &cordoned(&fleet) & &called_unwell(&fleet) {
            let subject = Subject::Node(fleet.get(&name).unwrap());
            fleet.decide(|view| {
                let assessment = Assessment::of(subject, view);
                let is_orphaned = assessment.verdict == Verdict::Orphaned;
                orphans.set(orphans.get() + usize::from(is_orphaned));
                let frees = |hint: &&Hint| {
                    let lifts = hint.verb() == Some(Verb::Uncordon)
                        || (hint.verb() == Some(Verb::Reset) && is_orphaned);
                    lifts && hint.subjects().contains(&name)
                };
                let related = Search::new(view, false).around(&assessment);
                let of_why = assessment.next_steps(&Diagnosis::around(subject, view), &related, view);
                assert_eq!(of_why.first().filter(frees), None);
                for finding in Diagnosis::of_cluster(view).unwrap().groups.concat() {
                    assert_eq!(finding.fixes.first().filter(frees), None, "{}", finding.check.code);
                }
            });
        }
    });
    assert!(orphans.get() > 20, "{orphans:?}");
}

/// A degraded node has a claim of its own, which keeps its cordon in any case.
#[test]
fn each_ailment_keeps_a_hold_in_bulk_and_only_warns_by_name() {
    for ailment in Ailment::ALL.into_iter().filter(|ailment| *ailment != Ailment::Degraded) {
        let mut cluster = ailment.afflict(Cluster::new().after(take(RUNBOOK)));
        let in_bulk = cluster.run(uncordon_all(&cluster).remove(0));
        assert_eq!((in_bulk.ending, in_bulk.changes()), (Ending::Refused, Vec::new()), "{ailment:?}");
        assert!(in_bulk.report.message.starts_with(NODE), "{}", in_bulk.report.message);

        let by_name = cluster.run(release(RUNBOOK));
        assert!(!cluster.is_cordoned(), "{ailment:?}");
        assert!(by_name.warnings.concat().contains("may not be fit for work"), "{ailment:?}");
    }
}

#[test]
fn each_ailment_keeps_an_orphan_in_bulk_and_only_warns_by_name() {
    let makes_a_claim = [Ailment::Degraded, Ailment::FailedRun];
    for ailment in Ailment::ALL.into_iter().filter(|ailment| !makes_a_claim.contains(ailment)) {
        let mut cluster = ailment.afflict(Cluster::new().cordoned_by("kured", &[]));
        let in_bulk = cluster.run(reset_all(&cluster).remove(0));
        assert!(cluster.is_cordoned() && in_bulk.report.message.starts_with("left alone"), "{ailment:?}");

        let by_name = cluster.run(reset());
        assert!(!cluster.is_cordoned(), "{ailment:?}");
        assert!(by_name.warnings.concat().contains("may not be fit for work"), "{ailment:?}");
    }
}

#[test]
fn a_failed_run_keeps_its_hold_in_bulk_beside_another_hold() {
    let mut cluster = Ailment::FailedRun.afflict(Cluster::new()).after(take("colleague"));
    assert_eq!(cluster.run(uncordon_all(&cluster).remove(0)).ending, Ending::Refused);
    assert!(cluster.after(release("colleague")).is_cordoned());
}

#[test]
fn a_failed_run_outlasts_a_new_reason_and_an_adoption() {
    let reworded = Terms::new(caller(RUNBOOK), "see the ticket".parse().unwrap());
    let mut cluster = Ailment::FailedRun.afflict(Cluster::new()).after(Take::new(the_node(), reworded));
    assert_eq!(cluster.run(uncordon_all(&cluster).remove(0)).ending, Ending::Refused);

    let adopted =
        cluster.after(Take::new(the_node(), terms("heir")).adopting(vec![format!("hold/{RUNBOOK}")]));
    let symptoms = adopted.decide(|view| Symptoms::of(adopted.node(), view).texts());
    assert_eq!(symptoms, ["under hold/heir, flash exited with 1"]);
}
