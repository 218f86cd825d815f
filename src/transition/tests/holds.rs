//! Holds on generated nodes.

use proptest::strategy::Strategy;

use crate::claim::{ClaimId, Ledger};
use crate::diagnose::{Author, Verdict};
use crate::rules::upgrade::{Driver, Mark};
use crate::testing::generated::{Case, Holds, cases};
use crate::testing::scenes::Scene;
use crate::testing::{Cluster, for_all, release, take, the_node};
use crate::transition::Ending;

const CASES: u32 = 1000;

fn readable() -> impl Strategy<Value = Case> {
    cases().prop_filter("a damaged annotation is left as it is", |case| case.holds != Holds::Damaged)
}

#[test]
fn taking_or_releasing_a_hold_twice_equals_once() {
    for_all(CASES, readable(), |case| {
        let mut cluster = case.build().after(take("a"));
        assert!(cluster.is_cordoned() && cluster.verdict() == Verdict::Held);
        assert_eq!(cluster.run(take("a")).changes(), Vec::<String>::new());

        let mut cluster = cluster.after(release("a"));
        assert!(!cluster.summary().contains("hold/a active"));
        assert_eq!(cluster.run(release("a")).changes(), Vec::<String>::new());
    });
}

#[test]
fn a_release_lifts_the_cordon_only_if_nobody_else_needs_it() {
    for_all(CASES, readable(), |case| {
        let released = case.build().after(take("a")).after(release("a"));
        if let Some(wanted) = case.should_stay_cordoned_after_a_hold() {
            assert_eq!(released.is_cordoned(), wanted, "{}", released.summary());
        }
    });
}

#[test]
fn a_hold_never_leaves_a_cordon_looking_like_a_strangers() {
    for_all(CASES, readable(), |case| {
        let before = case.build();
        let after = before.clone().after(take("a")).after(release("a"));
        let (old, new) = (before.assess(&the_node()), after.assess(&the_node()));
        if old.author == Author::UnknownEarlierWriter {
            // It is a stranger's already, and only hidden behind the controller that found it.
            return;
        }
        let mut strangers = new.holders().filter(|claim| claim.id.is_foreign());
        let is_old = |id: &ClaimId| old.holders().any(|claim| claim.id == *id);
        assert!(strangers.all(|claim| is_old(&claim.id)), "{} became {}", before.summary(), after.summary());
    });
}

#[test]
fn a_rerun_of_a_release_resets_no_record_of_another_object() {
    let mut cluster = Scene::named("maintenance: a person's").cordoned().after(take("a"));
    let mut ledger = Ledger::of(&cluster.node().meta).unwrap();
    ledger.holds[0].released = true;
    cluster.patch("kubectl-nodemaint", |node| ledger.store(&node.meta));
    assert_eq!(cluster.run(release("a")).changes(), Vec::<String>::new());
}

#[test]
fn a_damaged_annotation_is_left_as_it_is() {
    for_all(50, cases(), |mut case| {
        case.holds = Holds::Damaged;
        for operation in [take("a"), release("a")] {
            let run = case.build().run(operation);
            assert_eq!((run.ending, run.writes.len()), (Ending::Failed, 0));
        }
    });
}

#[test]
fn a_queued_upgrade_gets_its_own_cordon_back() {
    for driver in Driver::ALL {
        let queued = Cluster::new().with_operator(driver).labelled(driver.state_label(), "upgrade-required");
        let after = queued.cordoned_by(driver.manager(), &[]).after(take("a")).after(release("a"));
        assert_eq!(after.summary(), format!("held: upgrade/{driver} active"));
        assert!(!driver.has(Mark::WasCordoned, after.node()) && !driver.is_skipped(after.node()));
    }
}

#[test]
fn a_command_that_waits_keeps_a_newer_reason_and_stops_at_a_release() {
    use crate::testing::{objects::pod, terms, the_node};
    use crate::transition::{Drain, Ending, Next, Operation, Take, Terms};

    let drain = Drain::new(Take::new(the_node(), terms("a")), Default::default(), Default::default());
    let (mut cluster, mut drain) = (Cluster::new().with(pod("web")), Operation::from(drain));
    let turn = drain.next(&cluster.snapshot, &[]);
    let Next::Apply(plan) = turn.next else { panic!("it should cordon") };
    plan.writes[0].simulate(&mut cluster.snapshot);
    drain = turn.then;

    let newer = Take::new(the_node(), Terms { reason: "GPU 3 is bad".parse().ok(), ..terms("a") });
    assert_eq!(cluster.clone().after(newer).run(drain.clone()).changes(), ["evict"]);
    let run = cluster.after(release("a")).run(drain);
    assert_eq!((run.ending, run.writes.len()), (Ending::Refused, 0));
}
