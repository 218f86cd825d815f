//! Whose skip label it is, when several people and holds need it.

use crate::claim::skips;
use crate::rules::upgrade::Driver;
use crate::testing::objects::driver_pod;
use crate::testing::{Cluster, NODE, release, take, the_node};
use crate::transition::*;

const LABEL: &str = "nvidia.com/gpu-driver-upgrade.skip";

fn in_state(state: &str) -> Cluster {
    let cluster = Cluster::new().with_operator(Driver::Gpu).with(driver_pod(Driver::Gpu, NODE, "v1"));
    cluster.labelled(Driver::Gpu.state_label(), state)
}

fn queued() -> Cluster {
    in_state("upgrade-required")
}

fn user(name: &str) -> Caller {
    Caller::new(name, None)
}

fn skip(caller: Caller) -> Skip {
    Skip::new(the_node(), Some(Driver::Gpu), caller)
}

fn unskip(caller: Caller) -> Unskip {
    Unskip::new(the_node(), None, caller)
}

fn is_skipped(cluster: &Cluster) -> bool {
    Driver::Gpu.is_skipped(cluster.node())
}

#[test]
fn an_unskip_leaves_the_label_to_a_hold_whichever_came_first() {
    let skipped_first = queued().after(skip(user("alice"))).after(take("hw"));
    let held_first = queued().after(take("hw")).after(skip(user("alice")));
    let by_kubectl = queued().labelled(LABEL, "true").after(take("hw"));
    for mut cluster in [skipped_first, held_first, by_kubectl, queued().after(take("hw"))] {
        let run = cluster.run(unskip(user("alice")));
        assert!(is_skipped(&cluster) && run.report.message.ends_with("stays skipped for hold/hw"));
        assert!(!is_skipped(&cluster.after(release("hw"))));
    }
}

#[test]
fn only_an_override_of_every_hold_lets_the_upgrade_start_and_it_can_be_undone() {
    let mut cluster = queued().after(take("hw")).after(take("net"));
    let past = |ids: &[&str]| unskip(user("alice")).overriding(ids.iter().map(ToString::to_string).collect());
    assert_eq!(cluster.run(past(&["hold/hw"])).writes, []);
    let entry = cluster.journalled(past(&["hold/hw", "hold/net"]));
    assert!(!is_skipped(&cluster));
    assert_eq!(entry.note.overrode, ["hold/hw", "hold/net"]);
    let restored = cluster.after(Undo::new(entry, user("ci")));
    assert!(is_skipped(&restored));
    assert!(!is_skipped(&restored.after(release("hw")).after(release("net"))));
}

#[test]
fn anyone_may_lift_a_freeze_that_has_no_name() {
    let mut cluster = queued().after(skip(user("alice")));
    let run = cluster.run(unskip(user("bob")));
    assert!(!is_skipped(&cluster) && run.warnings.concat().contains("alice"));
    assert!(!is_skipped(&queued().labelled(LABEL, "true").after(unskip(user("bob")))));
}

#[test]
fn of_two_people_each_ends_only_their_own_skip() {
    let behind_one_name = |local_user: &str| user("ops").at_a_computer(local_user);
    let pairs = [[user("alice"), user("bob")], ["alice@laptop", "bob@desk"].map(behind_one_name)];
    for [first, second] in pairs {
        let both = queued().after(skip(first.clone())).after(skip(second.clone()));
        assert!(is_skipped(&both.clone().after(unskip(user("carol")))));
        for [leaves, stays] in [[&first, &second], [&second, &first]] {
            let one_left = both.clone().after(unskip(leaves.clone())).after(unskip(leaves.clone()));
            assert!(is_skipped(&one_left));
            assert!(!is_skipped(&one_left.after(unskip(stays.clone()))));
        }
    }
}

#[test]
fn the_jobs_of_one_pipeline_share_a_skip() {
    let job = |host: &str| user("ci").at_a_computer(&format!("runner@{host}"));
    assert!(!is_skipped(&queued().after(skip(job("a"))).after(skip(job("b"))).after(unskip(job("c")))));
}

#[test]
fn a_label_that_kubectl_set_outlasts_a_later_skip() {
    let mut cluster = queued().labelled(LABEL, "true");
    let entry = cluster.journalled(skip(user("alice")));
    assert!(is_skipped(&cluster.clone().after(Undo::new(entry, user("alice")))));
    let cluster = cluster.after(unskip(user("alice"))).after(unskip(user("alice")));
    assert!(is_skipped(&cluster));
    assert!(!is_skipped(&cluster.after(unskip(Caller::new("alice", "unknown".parse().ok())))));
}

#[test]
fn a_release_keeps_the_label_for_whoever_has_come_to_need_it() {
    let abort = Retry::new(the_node(), None, Remedy::Abort, user("bob"));
    for later in [Operation::from(skip(user("bob"))), abort.into()] {
        assert!(is_skipped(&queued().after(take("hw")).after(later).after(release("hw"))));
    }
}

#[test]
fn a_skip_whose_label_was_removed_does_not_come_back_with_a_hold() {
    let skipped = queued().after(skip(user("alice")));
    let record = skipped.node().meta.annotation(skips::ANNOTATION).unwrap();
    assert!(!is_skipped(
        &queued().annotated(skips::ANNOTATION, record).after(take("hw")).after(release("hw"))
    ));
}

#[test]
fn a_retry_starts_no_upgrade_under_a_colleagues_hold() {
    let held = in_state("upgrade-failed").after(take("hw"));
    let retry = |name| Retry::new(the_node(), None, Remedy::Queue, user(name));
    assert!(!is_skipped(&held.clone().after(retry("ci"))));
    let queued = held.after(retry("alice"));
    assert!(is_skipped(&queued));
    assert!(!is_skipped(&queued.after(release("hw"))));
}

#[test]
fn a_record_that_cannot_be_read_stops_an_unskip_and_no_skip() {
    for annotation in [skips::ANNOTATION, crate::claim::hold::ANNOTATION] {
        let mut cluster = queued().annotated(annotation, r#"{"version":2}"#).after(skip(user("alice")));
        assert_eq!(cluster.run(unskip(user("alice"))).ending, Ending::Failed);
        assert!(is_skipped(&cluster));
    }
}
