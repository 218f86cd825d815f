//! Whether a node is back after its command, and no less fit than before.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use crate::claim::hold;
use crate::claim::rollout::Baseline;
use crate::diagnose::{Problem, Symptom, Symptoms, gpus_of, signs_of_work};
use crate::snapshot::{Gap, GapCause, Gpus, Kind, Lease, Lookup, Node, Query, View};
use crate::words::digest;

const NODE_LEASES: &str = "kube-node-lease";
const TIME_TO_MAKE_A_LEASE: SignedDuration = SignedDuration::from_mins(1);
/// The name under which a baseline counts the GPUs that DRA offers.
const DRA_GPUS: &str = "GPUs of DRA";

/// Why a node may not be released yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct NotBack {
    pub why: String,
    /// Any node goes through this after a reboot.
    pub is_ordinary: bool,
}

impl NotBack {
    pub fn ordinary(why: impl Into<String>) -> Self {
        NotBack { why: why.into(), is_ordinary: true }
    }

    pub fn unusual(why: impl Into<String>) -> Self {
        NotBack { why: why.into(), is_ordinary: false }
    }
}

/// An earlier try's failure, which its hold shows, is what this run is here to mend.
pub(super) fn without_its_holds(node: &Node) -> Node {
    let mut node = node.clone();
    node.meta.annotations.set(hold::ANNOTATION, None);
    node
}

/// The name under which a baseline stores a symptom. It stays the same while a condition's message changes.
fn key_of(symptom: &Symptom) -> Option<String> {
    match &symptom.problem {
        Problem::NotReady(_) => Some("Ready".to_owned()),
        Problem::BadCondition(condition) => Some(condition.kind.clone()),
        // The baseline counts devices itself, since a command may change their kind.
        Problem::LacksDevices(_) => None,
        _ => Some(digest([symptom.to_string()])),
    }
}

/// Each sign of being unfit in words, after its key.
fn signs(node: &Node, view: &View) -> Vec<(String, String)> {
    let mut signs = Vec::new();
    for symptom in Symptoms::of_the_node_and_its_programs(&without_its_holds(node), view).all {
        signs.extend(key_of(&symptom).map(|key| (key, symptom.to_string())));
    }
    for sign in signs_of_work(node, view) {
        signs.push((digest([&sign]), sign));
    }
    signs
}

fn devices(node: &Node, view: &View) -> BTreeMap<String, u32> {
    let mut devices: BTreeMap<_, _> =
        node.devices.iter().map(|(name, number)| (name.to_string(), *number)).collect();
    let gpus = gpus_of(node, view);
    if node.gpus.capacity == 0 && gpus.allocatable > 0 {
        devices.insert(DRA_GPUS.to_owned(), gpus.allocatable);
    }
    devices
}

/// For some seconds after its kubelet has started, a node offers none of its devices.
pub(super) fn may_be_finding_its_devices(node: &Node) -> bool {
    node.is_ready() && node.shortfalls.iter().any(|shortfall| shortfall.offered == 0)
}

/// A kubelet makes its Lease some seconds after its Node. It always reports on memory, which a virtual node need not.
pub(super) fn may_yet_get_a_lease(node: &str, view: &View) -> bool {
    let Some(node) = view.node(node).found() else { return false };
    let is_new = node
        .meta
        .creation_timestamp
        .is_some_and(|created| view.now().duration_since(created) < TIME_TO_MAKE_A_LEASE);
    is_new && node.condition("MemoryPressure").is_some()
}

/// What an `earlier` try of the command has broken must not become the standard.
pub(super) fn baseline(node: &Node, earlier: Option<&Baseline>, view: &View) -> Baseline {
    let mut baseline = earlier.cloned().unwrap_or_else(|| Baseline {
        devices: devices(node, view),
        signs: signs(node, view).into_iter().map(|(key, _)| key).collect(),
        ..Baseline::default()
    });
    baseline.boot_id.clone_from(&node.boot_id);
    baseline
}

/// The first read of devices that a baseline needs, and that has failed for another reason than the plan named.
pub(super) fn unread_devices(node: &Node, forbidden: &BTreeSet<Kind>, view: &View) -> Option<Gap> {
    if node.gpus.capacity > 0 {
        return None;
    }
    let gap = view.optional(|| view.require(Query::all(Kind::ResourceSlice))).err()?;
    (!is_excused(&gap, forbidden)).then_some(gap)
}

/// What cannot be read has not passed, unless the right is missing and the plan said so.
pub(super) fn is_excused(gap: &Gap, forbidden: &BTreeSet<Kind>) -> bool {
    matches!(gap.cause, GapCause::Forbidden { .. }) && forbidden.contains(&gap.kind)
}

fn vendor_of(device: &str) -> &str {
    device.split('/').next().unwrap_or_default()
}

/// Whether the devices called `name`, of which `has` are left, are now offered under a `new` name.
fn have_changed_kind(name: &str, has: u32, new: &str) -> bool {
    let is_split = new.contains("/mig-");
    vendor_of(name) == vendor_of(new) && (has == 0 || is_split)
}

/// Nothing says how many slices make one device.
fn is_a_slice(name: &str) -> bool {
    name.contains("/mig-") || name.ends_with(".shared")
}

fn is_a_gpu(name: &str) -> bool {
    name == DRA_GPUS || Gpus::is_resource(name)
}

fn lost_devices(node: &Node, before: &Baseline, view: &View) -> Option<NotBack> {
    let now = devices(node, view);
    let new_kinds: Vec<_> = now.iter().filter(|(name, _)| !before.devices.contains_key(*name)).collect();
    for (name, had) in &before.devices {
        let mut has = now.get(name).copied().unwrap_or_default();
        let successors = new_kinds.iter().filter(|(new, _)| have_changed_kind(name, has, new));
        let under_new_names = successors.map(|(_, number)| **number).fold(0, u32::saturating_add);
        if under_new_names > 0 && is_a_slice(name) {
            continue;
        }
        // A whole device is at least one of whatever it has become.
        has = has.saturating_add(under_new_names);
        if has == 0 && is_a_gpu(name) {
            // They may have moved between a device plugin and DRA.
            has = new_kinds.iter().find(|(new, _)| is_a_gpu(new)).map_or(0, |(_, number)| **number);
        }
        if has < *had {
            return Some(NotBack {
                why: format!("it offers {has} of its {had} {name}"),
                is_ordinary: has == 0,
            });
        }
    }
    None
}

fn has_rebooted(node: &Node, before: &Baseline) -> bool {
    !node.boot_id.is_empty() && !before.boot_id.is_empty() && node.boot_id != before.boot_id
}

/// Whether what the node shows was surely reported after a reboot. DRA's slices may be from before it.
pub(super) fn shows_a_new_boot(node: &Node, before: Option<&Baseline>) -> bool {
    before.is_some_and(|before| has_rebooted(node, before) && !before.devices.contains_key(DRA_GPUS))
}

/// `None` once the node is Ready with its devices. It reads no pods, so it can be asked of each node that is watched.
pub(super) fn why_not_up(
    node: &Node,
    before: Option<&Baseline>,
    must_reboot: bool,
    forbidden: &BTreeSet<Kind>,
    view: &View,
) -> Option<NotBack> {
    if must_reboot && before.is_some_and(|before| !has_rebooted(node, before)) {
        return Some(NotBack::ordinary("it has not rebooted"));
    }
    if !node.is_ready() {
        let was_ready = before.is_some_and(|before| !before.signs.contains("Ready"));
        return Some(NotBack { why: "it is not Ready".to_owned(), is_ordinary: was_ready });
    }
    let before = before?;
    match unread_devices(node, forbidden, view) {
        Some(gap) => Some(NotBack::unusual(gap.to_string())),
        None => lost_devices(node, before, view),
    }
}

/// `None` once the node is as fit as it was. Without a baseline it need only be Ready.
pub(super) fn why_not_back(
    node: &Node,
    before: Option<&Baseline>,
    must_reboot: bool,
    forbidden: &BTreeSet<Kind>,
    view: &View,
) -> Option<NotBack> {
    if let Some(not_up) = why_not_up(node, before, must_reboot, forbidden, view) {
        return Some(not_up);
    }
    let before = before?;
    let of_programs = Symptoms::of_the_node_and_its_programs(&without_its_holds(node), view).gap;
    if let Some(gap) = of_programs.filter(|gap| !is_excused(gap, forbidden)) {
        return Some(NotBack::unusual(gap.to_string()));
    }
    let (_, sign) = signs(node, view).into_iter().find(|(key, _)| !before.signs.contains(key))?;
    // Taints and conditions of a boot pass within moments of it.
    Some(NotBack { why: sign, is_ordinary: has_rebooted(node, before) })
}

/// The Lease that the node's kubelet renews.
pub(super) fn kubelet_lease<'a>(node: &str, view: &View<'a>) -> Lookup<&'a Lease> {
    view.optional(|| view.first(Query::all(Kind::Lease).within(NODE_LEASES).named(node)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Cluster;
    use crate::testing::objects::node;

    fn with(devices: &[(&str, &str)]) -> Node {
        Node { devices: Node::devices(devices.iter().copied()), ..node("gpu-1") }
    }

    fn verdict(before: Cluster, after: Cluster) -> Option<String> {
        let before = before.decide(|view| baseline(before.node(), None, view));
        let not_back =
            after.decide(|view| why_not_back(after.node(), Some(&before), false, &[].into(), view));
        not_back.map(|not_back| not_back.why)
    }

    #[test]
    fn a_lost_device_counts_unless_it_has_changed_kind() {
        let before = [("nvidia.com/gpu", "8"), ("rdma/hca", "1k")];
        let lost_one = Some("it offers 7 of its 8 nvidia.com/gpu");
        for (after, lacks) in [
            (&before[..], None),
            (&[("nvidia.com/gpu", "7"), ("rdma/hca", "1k")], lost_one),
            (&[("nvidia.com/gpu", "7"), ("nvidia.com/hostdev", "4"), ("rdma/hca", "1k")], lost_one),
            (&[("nvidia.com/gpu", "7"), ("nvidia.com/mig-1g.10gb", "7"), ("rdma/hca", "1k")], None),
            (&[("nvidia.com/gpu", "0"), ("nvidia.com/mig-1g.10gb", "56"), ("rdma/hca", "1k")], None),
            (&[("nvidia.com/GA100_A100", "8"), ("rdma/hca", "1k")], None),
            (&[("nvidia.com/GA100_A100", "7"), ("rdma/hca", "1k")], lost_one),
            (&[("nvidia.com/gpu", "6"), ("nvidia.com/mig-7g.80gb", "1"), ("rdma/hca", "1k")], lost_one),
            (&[("nvidia.com/mig-1g.10gb", "56")], Some("it offers 0 of its 1000 rdma/hca")),
        ] {
            let [before, after] = [&before[..], after].map(|devices| Cluster::new().with(with(devices)));
            assert_eq!(verdict(before, after).as_deref(), lacks);
        }
    }

    #[test]
    fn slices_may_become_fewer_whole_devices() {
        for slices in ["nvidia.com/mig-1g.10gb", "nvidia.com/gpu.shared"] {
            let before = Cluster::new().with(with(&[(slices, "56")]));
            assert_eq!(verdict(before, Cluster::new().with(with(&[("nvidia.com/gpu", "8")]))), None);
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
