//! Pool membership and idleness.

use crate::rules::pool::{
    APPLIED_DRAIN, CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DESIRED_IMAGE, Rollout, STATE, pool_of,
};
use crate::snapshot::{Amount, Kind, Lookup, Pool};
use crate::testing::Cluster;
use crate::testing::objects::{node, pool};

fn member() -> Cluster {
    let cluster = Cluster::new().with(pool("worker")).labelled("role/worker", "").annotated(STATE, "Done");
    cluster.annotated(CURRENT_CONFIG, "rendered-1").annotated(DESIRED_CONFIG, "rendered-1")
}

fn rollout(cluster: &Cluster) -> Rollout {
    cluster.decide(|view| Rollout::of(cluster.all(Kind::Pool)[0], view)).unwrap()
}

#[test]
fn master_outranks_a_custom_pool_which_outranks_worker() {
    let pools = ["master", "worker", "infra", "gpu"].map(pool);
    let empty = Cluster::new().with(Pool { selector: None, ..pool("empty") });
    let cluster = pools.into_iter().fold(empty, Cluster::with);
    for (labels, wanted) in [
        (&[][..], None),
        (&["role/worker"], Some("worker")),
        (&["role/worker", "role/infra"], Some("infra")),
        (&["role/worker", "role/infra", "role/master"], Some("master")),
        (&["role/master", "role/infra", "role/gpu"], None),
        (&["role/worker", "kubernetes.io/os"], None),
    ] {
        let cluster = labels.iter().fold(cluster.clone(), |cluster, key| cluster.labelled(key, "windows"));
        let found = cluster.decide(|view| pool_of(cluster.node(), view)).known();
        assert_eq!(found.map(|pool| pool.map(Pool::name)), Ok(wanted), "{labels:?}");
    }
    let unread = cluster.unreadable(Kind::Pool);
    assert!(matches!(unread.decide(|view| pool_of(unread.node(), view)), Lookup::Unknown(_)));
}

#[test]
fn a_pool_is_idle_only_if_its_spec_and_all_its_members_say_so() {
    let asked =
        |desired, applied| member().annotated(DESIRED_DRAIN, desired).annotated(APPLIED_DRAIN, applied);
    let both = |config| member().annotated(CURRENT_CONFIG, config).annotated(DESIRED_CONFIG, config);
    for (name, cluster, wanted) in [
        ("at rest", member(), true),
        ("cordoned", member().cordoned_by("kubectl", &[]), true),
        ("an old request", asked("uncordon-1", "uncordon-1"), true),
        (
            "a stranger is busy",
            member().annotated(STATE, "Working").edit_node(|n| n.meta.labels.set("role/worker", None)),
            true,
        ),
        (
            "a new target",
            member().with(Pool { target_config: "rendered-2".to_owned(), ..pool("worker") }),
            false,
        ),
        (
            "a lagging status",
            member().with(Pool { current_config: "rendered-0".to_owned(), ..pool("worker") }),
            false,
        ),
        ("handed a config", member().annotated(DESIRED_CONFIG, "rendered-2"), false),
        ("handed an image", member().annotated(DESIRED_IMAGE, "image-2"), false),
        ("degraded", member().annotated(STATE, "Degraded"), false),
        ("drained", asked("drain-1", "drain-1"), false),
        ("about to be uncordoned", asked("uncordon-1", "drain-1"), false),
        ("changing pool", both("rendered-other"), false),
    ] {
        assert_eq!(rollout(&cluster).is_idle(), wanted, "{name}");
    }
}

#[test]
fn max_unavailable_rounds_down_but_is_at_least_one() {
    let mut five = member();
    for name in ["a", "b", "c", "d"] {
        let mut other = node(name);
        other.meta.labels.set("role/worker", Some(""));
        five = five.with(other);
    }
    let amounts = [None, Some(Amount::Count(0)), Some(Amount::Count(3)), Some(Amount::Percent(50))];
    let limits = amounts.map(|max_unavailable| {
        rollout(&five.clone().with(Pool { max_unavailable, ..pool("worker") })).max_unavailable
    });
    assert_eq!(limits, [1, 1, 3, 2]);
}

#[test]
fn anyones_cordon_uses_up_max_unavailable() {
    let unready = member().edit_node(|node| node.conditions.clear());
    let members =
        [member(), member().cordoned_by("acme", &[]), unready, member().annotated(STATE, "Working")];
    assert_eq!(members.each_ref().map(|cluster| rollout(cluster).unavailable().len()), [0, 1, 1, 1]);
}
