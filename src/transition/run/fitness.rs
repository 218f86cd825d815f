//! Whether a node is back after its command, and no less fit than before.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::RunOptions;
use crate::claim::rollout::Baseline;
use crate::diagnose::{Problem, Symptom, Symptoms, signs_of_work};
use crate::snapshot::{Kind, Lease, Lookup, Node, Query, View};
use crate::words::{digest, span};

const NODE_LEASES: &str = "kube-node-lease";

/// The name under which a baseline stores a symptom. It stays the same while a condition's message changes.
fn key_of(symptom: &Symptom) -> Option<String> {
    match &symptom.problem {
        Problem::NotReady(_) => Some("Ready".to_owned()),
        Problem::BadCondition(condition) => Some(condition.kind.clone()),
        // The baseline counts the devices of plugins itself, since a command may change their kind.
        Problem::LacksDevices(shortfall) if shortfall.resource.contains('/') => None,
        // An earlier try's failure is what this run is here to mend.
        Problem::FailedRun { .. } => None,
        _ => Some(digest([symptom.to_string()])),
    }
}

/// Each sign of being unfit in words, after its key.
fn signs(node: &Node, view: &View) -> Vec<(String, String)> {
    let mut signs = Vec::new();
    for symptom in Symptoms::of_the_node_and_its_programs(node, view).all {
        signs.extend(key_of(&symptom).map(|key| (key, symptom.to_string())));
    }
    for sign in signs_of_work(node, view) {
        signs.push((digest([&sign]), sign));
    }
    signs
}

fn devices(node: &Node) -> BTreeMap<String, u32> {
    node.devices.iter().map(|(name, number)| (name.to_string(), *number)).collect()
}

/// What an `earlier` try of the command has broken must not become the standard.
pub(super) fn baseline(node: &Node, earlier: Option<&Baseline>, view: &View) -> Baseline {
    let now = || Baseline {
        devices: devices(node),
        signs: signs(node, view).into_iter().map(|(key, _)| key).collect(),
        ..Baseline::default()
    };
    Baseline { boot_id: node.boot_id.clone(), ..earlier.cloned().unwrap_or_else(now) }
}

/// Devices that have changed kind, as with MIG, cannot be counted against the old ones of their vendor.
fn lost_devices(node: &Node, before: &Baseline) -> Option<String> {
    let now = devices(node);
    let vendor = |name: &'_ str| name.split('/').next().unwrap_or_default().to_owned();
    let changed: Vec<_> =
        now.keys().filter(|name| !before.devices.contains_key(*name)).map(|name| vendor(name)).collect();
    before.devices.iter().filter(|(name, _)| !changed.contains(&vendor(name))).find_map(|(name, had)| {
        let has = now.get(name).copied().unwrap_or_default();
        (has < *had).then(|| format!("it offers {has} of its {had} {name}"))
    })
}

/// A node reads Ready for most of a minute after it has gone down, so its kubelet must be heard from.
fn silence(node: &Node, since: Timestamp, settle: SignedDuration, view: &View) -> Option<String> {
    // `since` is a whole second, so the command may have ended up to a second later.
    let is_late_enough =
        |time: Timestamp| time.duration_since(since) >= settle + SignedDuration::from_secs(1);
    let lease = || view.first::<Lease>(Query::all(Kind::Lease).within(NODE_LEASES).named(node.name()));
    let is_settled = settle.is_zero()
        || match view.optional(lease) {
            Lookup::Found(lease) => lease.renewed.is_some_and(is_late_enough),
            Lookup::Absent => true,
            Lookup::Unknown(_) => is_late_enough(view.now()),
        };
    (!is_settled)
        .then(|| format!("its kubelet has not been heard from since {} after the command", span(settle)))
}

/// `None` once the node may be released. Without a baseline, as in a hold of the first release, it need only be up.
pub(super) fn why_not_back(
    node: &Node,
    before: Option<&Baseline>,
    succeeded: Timestamp,
    options: &RunOptions,
    view: &View,
) -> Option<String> {
    if before
        .is_some_and(|before| options.reboots && (node.boot_id == before.boot_id || node.boot_id.is_empty()))
    {
        return Some("it has not rebooted".to_owned());
    }
    if !node.is_ready() {
        return Some("it is not Ready".to_owned());
    }
    let less_fit = before.and_then(|before| {
        let new_sign = || signs(node, view).into_iter().find(|(key, _)| !before.signs.contains(key));
        lost_devices(node, before).or_else(|| Some(new_sign()?.1))
    });
    less_fit.or_else(|| silence(node, succeeded, options.settle, view))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::objects::node;
    use crate::testing::{Cluster, now};

    fn with(devices: &[(&str, &str)]) -> Node {
        Node { devices: Node::devices(devices.iter().copied()), ..node("gpu-1") }
    }

    fn verdict(before: Cluster, after: Cluster) -> Option<String> {
        let before = before.decide(|view| baseline(before.node(), None, view));
        after.decide(|view| why_not_back(after.node(), Some(&before), now(), &RunOptions::default(), view))
    }

    #[test]
    fn a_lost_device_counts_unless_its_vendors_devices_changed_kind() {
        let before = [("nvidia.com/gpu", "8"), ("rdma/hca", "1k")];
        for (after, lacks) in [
            (&before[..], None),
            (&[("nvidia.com/gpu", "7"), ("rdma/hca", "1k")], Some("it offers 7 of its 8 nvidia.com/gpu")),
            (&[("nvidia.com/gpu", "0"), ("nvidia.com/mig-1g.10gb", "56"), ("rdma/hca", "1k")], None),
            (&[("nvidia.com/mig-1g.10gb", "56")], Some("it offers 0 of its 1000 rdma/hca")),
        ] {
            let [before, after] = [&before[..], after].map(|devices| Cluster::new().with(with(devices)));
            assert_eq!(verdict(before, after).as_deref(), lacks);
        }
    }

    #[test]
    fn only_a_new_sign_counts_whatever_an_old_one_says_now() {
        let ill = Cluster::new().with_condition("GpuFault", "True", 5);
        let reworded = ill.clone().edit_node(|node| node.conditions[1].message = "Xid 79".to_owned());
        assert_eq!(verdict(ill.clone(), reworded), None);
        assert_eq!(verdict(Cluster::new(), ill).as_deref(), Some("GpuFault is True (\"it says so\")"));
    }
}
