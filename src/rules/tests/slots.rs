//! Upgrade policies and the slots that they allow.

use crate::rules::upgrade::{Driver, Policy, Slots};
use crate::snapshot::Amount::{Count, Percent};
use crate::snapshot::{DriverPolicy, EvictionSpec, Kind, UpgradePolicy};
use crate::testing::Cluster;
use crate::testing::objects::{driver_pod, meta, node, policy};

fn governing(driver: Driver, cluster: &Cluster) -> Policy {
    cluster.decide(|view| Policy::governing(driver, cluster.node(), None, view)).unwrap().unwrap()
}

/// A letter for each node with a driver pod. A capital is cordoned.
fn fleet(driver: Driver, nodes: &str) -> Cluster {
    nodes.chars().enumerate().fold(Cluster::new(), |cluster, (index, letter)| {
        let state = match letter.to_ascii_lowercase() {
            'q' => "upgrade-required",
            'c' => "cordon-required",
            'r' => "pod-restart-required",
            'f' => "upgrade-failed",
            'm' => "node-maintenance-required",
            _ => "upgrade-done",
        };
        let mut node = node(&format!("n{index}"));
        node.meta.labels.set(driver.state_label(), Some(state));
        node.bit.on = letter.is_uppercase();
        if letter == 'x' {
            "Unknown".clone_into(&mut node.conditions[0].status);
        }
        cluster.with(driver_pod(driver, node.name(), "v1")).with(node)
    })
}

#[test]
fn slots_are_what_both_limits_leave() {
    for (name, driver, nodes, parallel, unavailable, wanted) in [
        ("the defaults", Driver::Gpu, "qqdd", None, None, 1),
        ("a failed node holds its slot", Driver::Gpu, "fqdd", None, Some(Percent(100)), 0),
        ("no parallel limit", Driver::Gpu, "qqqd", Some(0), Some(Percent(100)), 3),
        ("a percentage rounds up", Driver::Gpu, "qqqqq", Some(0), None, 2),
        ("anyone's cordon counts", Driver::Gpu, "qqqD", Some(3), None, 0),
        ("so does a node that is not Ready", Driver::Gpu, "qqqx", Some(3), Some(Count(2)), 1),
        ("cordon-required counts on top", Driver::Gpu, "Cqqqq", Some(4), Some(Count(3)), 1),
        ("a limit of all nodes subtracts nothing", Driver::Gpu, "qqqD", Some(4), Some(Count(4)), 4),
        ("a node in maintenance is not counted", Driver::Ofed, "Mq", None, None, 1),
        ("OFED has no maxUnavailable", Driver::Ofed, "Rqqq", Some(3), Some(Count(1)), 2),
    ] {
        let limits = |policy: &mut UpgradePolicy| {
            (policy.max_parallel_upgrades, policy.max_unavailable) = (parallel, unavailable);
        };
        let cluster = fleet(driver, nodes).with(policy(driver, limits));
        let slots = cluster.decide(|view| Slots::of(driver, &governing(driver, &cluster), view)).unwrap();
        assert_eq!(slots.free, wanted, "{name}");
    }
}

#[test]
fn each_kind_of_policy_has_its_own_defaults() {
    let only_a_drain = UpgradePolicy { drain: Some(EvictionSpec::default()), ..UpgradePolicy::default() };
    for (driver, kind, wanted) in [
        (Driver::Gpu, Kind::ClusterPolicy, (false, false, false)),
        (Driver::Gpu, Kind::NvidiaDriver, (true, false, true)),
        (Driver::Ofed, Kind::NicClusterPolicy, (false, true, false)),
    ] {
        let upgrade = Some(only_a_drain.clone());
        let object =
            DriverPolicy { meta: meta(kind, "nic-cluster-policy"), upgrade, ..DriverPolicy::default() };
        let cluster = Cluster::new()
            .with(object)
            .labelled("nvidia.com/gpu-operator.driver.owner", "nic-cluster-policy");
        let policy = governing(driver, &cluster);
        assert_eq!(
            (policy.auto_upgrade, policy.drain_enabled, policy.pod_deletion.is_some()),
            wanted,
            "{kind:?}"
        );
    }
}
