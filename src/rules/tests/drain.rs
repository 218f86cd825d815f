//! Drain filters and disruption budgets.

use crate::rules::drain::{Filters, MIRROR, Obstacle, refusing_budget};
use crate::snapshot::{Kind, Meta, Pod, PodDisruptionBudget, PodPhase, Selector};
use crate::testing::objects::{annotated, controller, daemonset, meta, pod};
use crate::testing::{Cluster, minutes_ago};

fn status(cluster: &Cluster, filters: &Filters, pod: &Pod) -> String {
    let sorted = cluster.decide(|view| filters.sort([pod], view));
    match (&sorted.removable[..], &sorted.spared[..], &sorted.blocked[..]) {
        ([_], [], []) => "goes".to_owned(),
        ([], [_], []) => "stays".to_owned(),
        ([], [], [(_, obstacles)]) => crate::words::join(obstacles.iter().filter_map(Obstacle::flag)),
        _ => "is not selected".to_owned(),
    }
}

fn bare() -> Pod {
    Pod { meta: meta(Kind::Pod, "p"), ..pod("p") }
}

fn of_daemonset(name: &str) -> Pod {
    Pod { meta: Meta { owners: vec![controller("DaemonSet", name)], ..bare().meta }, ..bare() }
}

fn terminating(pod: Pod) -> Pod {
    Pod { meta: Meta { deletion_timestamp: Some(minutes_ago(2)), ..pod.meta.clone() }, ..pod }
}

#[test]
fn each_pod_meets_the_fate_that_kubectl_drain_gives_it() {
    let cluster = Cluster::new().with(daemonset("agent"));
    let lenient = Filters {
        force: true,
        ignore_daemonsets: true,
        delete_emptydir_data: true,
        skip_wait_for_delete_timeout: 60,
        pod_selector: Selector::default(),
    };
    let mirror = Pod { meta: annotated(bare().meta, MIRROR, "hash"), has_empty_dir: true, ..bare() };
    for (name, pod, wanted) in [
        ("plain", pod("p"), ["goes", "goes"]),
        ("bare", bare(), ["--force", "goes"]),
        ("emptyDir", Pod { has_empty_dir: true, ..pod("p") }, ["--delete-emptydir-data", "goes"]),
        ("both", Pod { has_empty_dir: true, ..bare() }, ["--delete-emptydir-data, --force", "goes"]),
        ("finished", Pod { has_empty_dir: true, phase: PodPhase::Failed, ..bare() }, ["goes", "goes"]),
        ("mirror", mirror, ["stays", "stays"]),
        ("daemon", of_daemonset("agent"), ["--ignore-daemonsets", "stays"]),
        ("finished daemon", Pod { phase: PodPhase::Succeeded, ..of_daemonset("agent") }, ["goes", "goes"]),
        ("orphaned daemon", of_daemonset("gone"), ["--force", "goes"]),
        ("terminating", terminating(bare()), ["--force", "stays"]),
    ] {
        assert_eq!(
            [&Filters::default(), &lenient].map(|filters| status(&cluster, filters, &pod)),
            wanted,
            "{name}"
        );
    }
    let selective = Filters { pod_selector: Selector::exists("app"), ..Filters::default() };
    assert_eq!(status(&cluster, &selective, &bare()), "is not selected");
}

#[test]
fn no_flag_takes_an_unreadable_daemonset_for_a_missing_one() {
    let (cluster, pod) = (Cluster::new().unreadable(Kind::DaemonSet), of_daemonset("agent"));
    let filters = Filters { force: true, ignore_daemonsets: true, ..Filters::default() };
    let sorted = cluster.decide(|view| filters.sort([&pod], view));
    assert!(matches!(sorted.blocked[0].1[..], [Obstacle::DaemonSetUnread(_)]));
}

#[test]
fn a_refusing_budgets_what_the_server_would_refuse() {
    let budget = |name, disruptions_allowed, current_healthy| PodDisruptionBudget {
        sync_failure: None,
        refuses_since: None,
        meta: meta(Kind::PodDisruptionBudget, name),
        selector: Some(Selector::default()),
        disruptions_allowed,
        current_healthy,
        desired_healthy: 2,
        always_allows_unhealthy: false,
        expected_pods: 2,
        allows_none_ever: false,
        min_available: String::new(),
    };
    let spent = || budget("a", 0, 2);
    let unready = || Pod { ready_condition: false, ..pod("p") };
    let elsewhere = Meta { namespace: "other".to_owned(), ..spent().meta };
    for (name, budgets, pod, wanted) in [
        ("room", vec![budget("a", 1, 3)], pod("p"), false),
        ("spent", vec![spent()], pod("p"), true),
        ("two with room", vec![budget("a", 1, 3), budget("b", 1, 3)], pod("p"), true),
        ("no selector", vec![PodDisruptionBudget { selector: None, ..spent() }], pod("p"), false),
        ("another namespace", vec![PodDisruptionBudget { meta: elsewhere, ..spent() }], pod("p"), false),
        ("pending", vec![spent()], Pod { phase: PodPhase::Pending, ..pod("p") }, false),
        ("terminating", vec![spent()], terminating(pod("p")), false),
        ("unready, healthy budget", vec![spent()], unready(), false),
        ("unready, ailing budget", vec![budget("a", 0, 1)], unready(), true),
        (
            "AlwaysAllow",
            vec![PodDisruptionBudget { always_allows_unhealthy: true, ..budget("a", 0, 1) }],
            unready(),
            false,
        ),
    ] {
        let cluster = budgets.into_iter().fold(Cluster::new(), Cluster::with);
        assert_eq!(cluster.decide(|view| refusing_budget(&pod, view).is_some()), wanted, "{name}");
    }
}
