//! `step` on generated upgrades.

mod cluster;
mod recorded;

use std::cell::RefCell;
use std::collections::BTreeSet;

use cluster::{Case, Other, busy_node, cases, cooperate, in_mode};
use proptest::prelude::*;

use crate::claim::hold::ANNOTATION;
use crate::diagnose::Verdict;
use crate::plan::{Edit, Write};
use crate::rules::upgrade::{Driver, EDGES, Mark, State};
use crate::snapshot::{Kind, Maintenance};
use crate::testing::objects::driver_pod;
use crate::testing::{Cluster, NODE, caller, for_all, release, reset, the_node};
use crate::transition::{Ending, Goal, Remedy, Retry, Step};

fn step(driver: Driver, goal: Goal) -> Step {
    Step::new(the_node(), Some(driver), goal, caller("admin"))
}

/// The moves of the state label, each of which must be an edge of the table.
fn moves(driver: Driver, writes: &[Write]) -> Vec<(State, State)> {
    let state = |value: &Option<String>| State::of_label(value.as_deref().unwrap_or_default());
    let edits = writes.iter().flat_map(Write::changes).map(|change| &change.edit);
    let moved = |edit: &Edit| match edit {
        Edit::Label { key, from, to } if key == driver.state_label() => Some((state(from), state(to))),
        _ => None,
    };
    let moves: Vec<_> = edits.filter_map(moved).collect();
    for (from, to) in &moves {
        assert!(EDGES.iter().any(|edge| (edge.from, edge.to) == (*from, *to)), "{from} to {to}");
    }
    moves
}

fn assert_nothing_is_left(cluster: &Cluster, driver: Driver) {
    let node = cluster.node();
    assert_eq!(driver.state(node), State::Done);
    assert_eq!(Mark::ALL.into_iter().find(|&mark| driver.has(mark, node)), None);
    let claims = cluster.summary();
    assert!(!claims.contains("upgrade/") && !claims.contains("orphaned"), "{claims}");
}

#[test]
fn a_step_moves_a_node_along_one_edge_of_the_table_at_most() {
    let goals = prop_oneof![Just(Goal::OnePass), prop::sample::select(&State::NAMED[..]).prop_map(Goal::To)];
    for_all(1500, (cases(), goals), |(case, goal)| {
        let mut cluster = case.build();
        let run = cluster.run(step(case.driver, goal));
        assert!(moves(case.driver, &run.writes).len() <= 1);
        assert!(run.ending != Ending::Refused || run.writes.is_empty());
        assert!(cluster.is_cordoned() || case.other == Other::Nobody);
    });
}

#[test]
fn in_a_cooperative_cluster_every_upgrade_ends_done_and_cordoned_only_for_others() {
    let left = RefCell::new(BTreeSet::new());
    for_all(1200, cases(), |case| {
        let (driver, mut cluster) = (case.driver, case.build());
        let (mut state, mut passed) = (case.state, 0);
        let mut others = |cluster: &mut Cluster| {
            cooperate(cluster, &[driver]);
            if std::mem::replace(&mut state, driver.state(cluster.node())) != state {
                passed += 1;
                if case.switch_after == Some(passed) {
                    *cluster = in_mode(cluster.clone(), !case.requestor_mode);
                }
            }
        };
        let mut run = cluster.run_beside(step(driver, Goal::Until(State::Done)), &mut others);
        if driver.state(cluster.node()) == State::Failed {
            let retry = Retry::new(the_node(), Some(driver), Remedy::Queue, caller("admin"));
            let retry = cluster.run_beside(retry, &mut others);
            assert_eq!(moves(driver, &retry.writes), [(State::Failed, State::UpgradeRequired)]);
            run = cluster.run_beside(step(driver, Goal::Until(State::Done)), &mut others);
        }
        assert_eq!(run.ending, Ending::Done, "{}", run.report.message);
        left.borrow_mut().extend(moves(driver, &run.writes).into_iter().map(|(from, _)| from));

        assert_nothing_is_left(&cluster, driver);
        assert_eq!(cluster.is_cordoned(), case.other != Other::Nobody, "{}", cluster.summary());
        assert_eq!(
            cluster.all::<Maintenance>(Kind::Maintenance).len(),
            usize::from(case.other == Other::Requestor)
        );
        if case.other == Other::Hold {
            assert_eq!(cluster.after(release("a")).verdict(), Verdict::Free);
        }
    });
    assert_eq!(left.into_inner().len(), State::NAMED.len() + 2, "every state, no label and an unknown one");
}

#[test]
fn two_drivers_stepped_in_any_order_leave_the_node_schedulable() {
    // Turn 2 is the cluster's, so the maintenance operator may be slow.
    for_all(300, (any::<bool>(), prop::collection::vec(0..3usize, 0..40)), |(requestor_mode, order)| {
        let mut cluster = busy_node();
        for driver in Driver::ALL {
            cluster = cluster.with_operator(driver).with(driver_pod(driver, NODE, "v1"));
        }
        cluster = in_mode(cluster, requestor_mode);
        for turn in order.into_iter().chain((0..3).cycle().take(36)) {
            let Some(&driver) = Driver::ALL.get(turn) else {
                cooperate(&mut cluster, &Driver::ALL);
                continue;
            };
            let run = cluster.run(step(driver, Goal::OnePass));
            assert!(moves(driver, &run.writes).len() <= 1);
            let lifted = run.writes.iter().any(|write| write.bit() == Some(false));
            assert!(!lifted || cluster.verdict() != Verdict::Exposed, "{}", cluster.summary());
        }
        Driver::ALL.into_iter().for_each(|driver| assert_nothing_is_left(&cluster, driver));
        assert_eq!(cluster.summary(), "free");
        // The note of a handover outlasts the cordon, if it is the maintenance operator that lifts it.
        assert!(cluster.node().meta.annotations.keys().all(|key| requestor_mode && key == ANNOTATION));
        assert!(cluster.after(reset()).node().meta.annotations.iter().next().is_none());
    });
}

#[test]
fn an_aborted_upgrade_gives_the_node_back_and_can_be_taken_up_again() {
    let aborted = RefCell::new(BTreeSet::new());
    let failed = cases().prop_map(Case::failed_before_the_restart);
    for_all(300, failed, |case| {
        let (driver, mut cluster) = (case.driver, case.build());
        let abort = Retry::new(the_node(), Some(driver), Remedy::Abort, caller("admin"));
        let others = |cluster: &mut Cluster| cooperate(cluster, &[driver]);
        assert_eq!(cluster.run_beside(abort.clone(), others).ending, Ending::Done);
        assert!(driver.is_skipped(cluster.node()) && !cluster.summary().contains("upgrade/"));
        assert_eq!(cluster.is_cordoned(), case.other != Other::Nobody, "{}", cluster.summary());
        assert_eq!(cluster.run(abort).changes(), Vec::<String>::new());
        if case.other == Other::Hold {
            assert!(!cluster.clone().after(release("a")).is_cordoned());
        }
        aborted.borrow_mut().insert((driver, cluster.is_cordoned()));

        let mut cluster = cluster.after(cluster::unskip_under_the_hold());
        assert_eq!(cluster.run_beside(step(driver, Goal::Until(State::Done)), others).ending, Ending::Done);
        assert_nothing_is_left(&cluster, driver);
        assert_eq!(cluster.is_cordoned(), case.other != Other::Nobody, "{}", cluster.summary());
    });
    assert_eq!(aborted.into_inner().len(), 4);
}
