//! Stopping a bad rollout: named skips, aborts, and retries of what has failed.

use jiff::SignedDuration;

use crate::diagnose::Diagnosis;
use crate::rules::upgrade::{Driver, State};
use crate::testing::objects::{CURRENT, driver_pod};
use crate::testing::{Cluster, NODE, caller, release, take, terms, the_node};
use crate::transition::*;

fn queued() -> Cluster {
    in_state(State::UpgradeRequired)
}

fn in_state(state: State) -> Cluster {
    with_revision(state, "v1")
}

fn with_revision(state: State, revision: &str) -> Cluster {
    let cluster = Cluster::new().with_operator(Driver::Gpu).with(driver_pod(Driver::Gpu, NODE, revision));
    cluster.labelled(Driver::Gpu.state_label(), state.name())
}

fn skip(name: Option<&str>, skip: bool) -> Operation {
    let caller = name.map_or(Caller::new("ci", None), caller);
    if skip {
        Skip::new(the_node(), None, caller).named(name.map(terms)).into()
    } else {
        Unskip::new(the_node(), None, caller).into()
    }
}

fn is_skipped(cluster: &Cluster) -> bool {
    Driver::Gpu.is_skipped(cluster.node())
}

#[test]
fn the_label_stays_until_the_last_who_needs_it_is_done() {
    let ways: [(Operation, Operation); 3] = [
        (skip(Some("a"), true), skip(Some("a"), false)),
        (skip(Some("b"), true), skip(Some("b"), false)),
        (take("repair"), release("repair")),
    ];
    for (one, other) in [(0, 1), (0, 2), (2, 0)] {
        for (first, last) in [(one, other), (other, one)] {
            let both = queued().after(ways[one].0.clone()).after(ways[other].0.clone());
            let one_left = both.after(ways[first].1.clone());
            assert!(is_skipped(&one_left), "{one} {other} {first}");
            let none_left = one_left.after(ways[last].1.clone());
            assert!(!is_skipped(&none_left) && none_left.node().meta.annotations.keys().next().is_none());
        }
    }
}

#[test]
fn a_skip_with_no_name_and_a_named_one_outlast_each_other() {
    for order in [[None, Some("freeze")], [Some("freeze"), None]] {
        let mut both = queued().after(skip(order[0], true)).after(skip(order[1], true));
        assert!(is_skipped(&both.clone().after(skip(Some("freeze"), false))));
        assert!(both.run(skip(Some("freeze"), true)).writes.is_empty());
        let run = both.run(skip(None, false));
        assert!(is_skipped(&both) && run.report.message.contains("freeze"));
    }
}

#[test]
fn a_named_skip_is_no_claim_and_is_reported_once_it_has_expired() {
    let terms = Terms { lifetime: Some(SignedDuration::from_hours(1)), ..terms("freeze") };
    let mut cluster = queued().after(Skip::new(the_node(), None, caller("freeze")).named(Some(terms)));
    let codes = |cluster: &Cluster| -> Vec<_> {
        let groups = cluster.decide(Diagnosis::of_cluster).unwrap().groups;
        groups.concat().iter().map(|finding| finding.check.code).collect()
    };
    assert!(cluster.summary() == "free" && !codes(&cluster).contains(&"hold-expired"));
    cluster.snapshot.now += SignedDuration::from_mins(61);
    assert!(codes(&cluster).contains(&"hold-expired"));
}

#[test]
fn an_upgrade_can_be_aborted_for_as_long_as_the_old_driver_runs() {
    let abort = || Retry::new(the_node(), None, Remedy::Abort, caller("oncall"));
    for state in
        [State::CordonRequired, State::WaitForJobs, State::PodDeletion, State::Drain, State::PodRestart]
    {
        let own = in_state(state).cordoned_by(Driver::Gpu.manager(), &[]);
        let given_back = own.after(abort());
        assert!(!given_back.is_cordoned() && is_skipped(&given_back), "{state}");
        assert_eq!(Driver::Gpu.state(given_back.node()), State::UpgradeRequired);

        assert!(in_state(state).cordoned_by("kubectl", &[]).after(abort()).is_cordoned(), "{state}");
        let mut replaced = with_revision(state, CURRENT);
        assert_eq!(replaced.run(abort()).ending, Ending::Refused, "{state}");
    }
    assert!(is_skipped(&queued().after(abort())));
}

#[test]
fn an_upgrade_that_has_recovered_since_it_was_selected_is_not_queued() {
    let failed = in_state(State::Failed).cordoned_by(Driver::Gpu.manager(), &[]);
    let select = |cluster: &Cluster, max| {
        let all = Targets::Matching(Default::default());
        cluster
            .decide(|view| Retry::of_failed(&all, None, Remedy::Queue, max, &caller("oncall"), view))
            .unwrap()
    };
    assert!(select(&failed, Some(0)).is_empty() && select(&in_state(State::Done), None).is_empty());
    let retry = select(&failed, None).remove(0);
    assert!(failed.clone().run(retry.clone()).warnings.concat().contains("start at once"));
    assert!(in_state(State::Done).run(retry).writes.is_empty());
}

#[test]
fn the_same_lifetime_extends_a_hold_unless_it_is_a_rerun() {
    let for_a_day = |reason| Terms { reason, lifetime: Some(SignedDuration::from_hours(24)), ..terms("a") };
    let mut cluster = Cluster::new().after(Take::new(the_node(), for_a_day(terms("a").reason)));
    let since = cluster.snapshot.now;
    cluster.snapshot.now += SignedDuration::from_hours(20);
    assert!(cluster.run(Take::new(the_node(), for_a_day(terms("a").reason))).writes.is_empty());

    let extended = cluster.after(Take::new(the_node(), for_a_day(None)));
    let hold = &extended.assess(&the_node()).ledger.holds[0];
    assert_eq!((hold.since, hold.expires), (since, Some(since + SignedDuration::from_hours(44))));
}
