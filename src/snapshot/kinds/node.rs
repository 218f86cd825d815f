//! A node.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Shape, Tree, fields, record, records};
use crate::snapshot::bit::bit;
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::read_needs::resources;
use crate::snapshot::{Bit, Condition, Kind, Meta, Pod, Resources, names_a_failure, shared};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Node {
    pub meta: Meta,
    pub bit: Bit,
    pub taints: Vec<Taint>,
    pub conditions: Vec<Condition>,
    pub gpus: Gpus,
    /// Empty if it is not known.
    #[serde(skip_serializing_if = "Resources::is_empty")]
    pub allocatable: Resources,
    /// Its allocatable extended resources, such as GPUs and RDMA devices, by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<(Arc<str>, u32)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shortfalls: Vec<Shortfall>,
    /// Only of a node that is being deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub boot_id: String,
    /// When each field manager last changed anything but the status.
    pub last_writes: Vec<(Arc<str>, Timestamp)>,
    /// What a pasted description leaves out. Empty for any other source.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<NodePart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum NodePart {
    Labels,
    Annotations,
    Taints,
    Cordon,
    Conditions,
    Gpus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Gpus {
    pub capacity: u32,
    pub allocatable: u32,
}

/// A kind of device of which a node offers fewer than it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Shortfall {
    pub resource: String,
    pub offered: u32,
    /// 0 for GPUs whose plugin has been gone for some minutes: the kubelet then keeps only the resource's name.
    pub capacity: u32,
}

impl Shortfall {
    /// `offered` is from [`Node::devices`].
    pub fn all(capacity: &[(&str, impl AsRef<str>)], offered: &[(Arc<str>, u32)]) -> Vec<Shortfall> {
        let owned = Node::devices(capacity.iter().map(|(name, quantity)| (name, quantity)));
        let number = |all: &[(Arc<str>, u32)], name: &str| {
            all.iter().find(|one| *one.0 == *name).map_or(0, |one| one.1)
        };
        // A GPU that is split, or passed through, is offered under another name of its vendor's.
        let is_lost = |name: &str| {
            let vendor = name.split('/').next();
            name.contains("gpu")
                && owned.iter().all(|(other, _)| other.split('/').next() != vendor && !other.contains("gpu"))
        };
        let of_one = |(name, _): &(&str, _)| {
            let (offered, capacity) = (number(offered, name), number(&owned, name));
            // Some plugins list a feature as hundreds of slots, and offer none where the machine lacks it.
            let is_absent = offered == 0 && capacity >= 100 && !name.contains("gpu");
            ((offered < capacity && !is_absent) || is_lost(name)).then(|| Shortfall {
                resource: (*name).to_owned(),
                offered,
                capacity,
            })
        };
        // Names in Kubernetes' own domain are not devices. Some schedulers offer spare CPU under them.
        capacity.iter().filter(|(name, _)| !name.starts_with("kubernetes.io/")).filter_map(of_one).collect()
    }
}

impl Gpus {
    pub fn is_resource(name: &str) -> bool {
        name.ends_with(".com/gpu") || Pod::is_gpu_resource(name)
    }

    /// Adds up the quantities of GPU resources, which are whole numbers.
    pub fn total<T: AsRef<str>>(quantities: impl Iterator<Item = T>) -> u32 {
        quantities.filter_map(|quantity| quantity.as_ref().parse().ok()).fold(0, u32::saturating_add)
    }
}

impl Node {
    /// The node lifecycle controller keeps it in step with the cordon.
    pub const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
    /// The label that sets each node apart from all others.
    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    /// A server with many GPUs and NICs takes a long time to boot.
    pub const LONGEST_REBOOT: SignedDuration = SignedDuration::from_mins(30);
    /// Once a node is Ready, Kubernetes' controllers and its own kubelet catch up within this time.
    const TIME_TO_CATCH_UP: SignedDuration = SignedDuration::from_mins(2);

    pub fn name(&self) -> &str {
        &self.meta.name
    }

    /// From a list of resources with their quantities. A thousand is written `1k`.
    pub fn devices(
        resources: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Vec<(Arc<str>, u32)> {
        let device = |name: &str, quantity: &str| {
            let (digits, scale) = quantity.strip_suffix('k').map_or((quantity, 1), |digits| (digits, 1000));
            let number = digits.parse::<u32>().ok()?.checked_mul(scale)?;
            (name.contains('/') && number > 0).then(|| (shared(name), number))
        };
        let mut devices: Vec<_> =
            resources.filter_map(|(name, quantity)| device(name.as_ref(), quantity.as_ref())).collect();
        devices.sort();
        devices
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(Condition::is_true)
    }

    /// When it last turned Ready or not Ready, or else when it joined.
    pub fn ready_changed_at(&self) -> Option<Timestamp> {
        self.condition("Ready").and_then(|ready| ready.since).or(self.meta.creation_timestamp)
    }

    /// It is not Ready, and for no longer than a boot may take.
    pub fn may_be_booting(&self, now: Timestamp) -> bool {
        let changed = self.ready_changed_at();
        !self.is_ready() && changed.is_some_and(|time| now.duration_since(time) < Node::LONGEST_REBOOT)
    }

    /// It may be booting, or has only just turned Ready, so the objects around it may not agree yet.
    pub fn is_settling(&self, now: Timestamp) -> bool {
        let changed = self.ready_changed_at();
        self.may_be_booting(now)
            || changed.is_some_and(|time| now.duration_since(time) < Node::TIME_TO_CATCH_UP)
    }

    /// When anything but its status last changed. Nothing dates a label, but none is newer than this.
    pub fn last_write(&self) -> Option<Timestamp> {
        self.last_writes.iter().map(|(_, time)| *time).max()
    }

    /// Only a kubelet that has gone silent, or has never reported, leaves Ready unknown.
    pub fn is_silent(&self) -> bool {
        match self.condition("Ready") {
            Some(ready) => ready.status == "Unknown",
            None => !self.unread.contains(&NodePart::Conditions),
        }
    }

    pub fn last_write_of(&self, manager: &str) -> Option<Timestamp> {
        self.last_writes.iter().filter(|(name, _)| **name == *manager).map(|(_, time)| *time).max()
    }

    /// Programs set such a taint on the nodes that they mean to update or to remove.
    pub fn awaits_a_program(&self) -> bool {
        self.taints.iter().any(|taint| taint.effect == "PreferNoSchedule")
    }

    pub fn taint(&self, key: &str) -> Option<&Taint> {
        self.taints.iter().find(|taint| taint.key == key)
    }

    /// When the cordon was placed, as the node lifecycle controller noted it.
    pub fn cordoned_at(&self) -> Option<Timestamp> {
        self.taint(Node::CORDON_TAINT).filter(|_| self.bit.on)?.time_added
    }
}

/// Shaped as in the API, since a patch replaces the whole list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Taint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

impl Taint {
    pub fn keeps_pods_off(&self) -> bool {
        matches!(self.effect.as_str(), "NoSchedule" | "NoExecute")
    }

    /// It stands until something is ready or repaired, as opposed to one that dedicates the node.
    pub fn is_meant_to_pass(&self) -> bool {
        const WORDS: [&str; 18] = [
            "faults",
            "shutdown",
            "broken",
            "fault",
            "faulty",
            "unreachable",
            "lost",
            "pressure",
            "outofservice",
            "notready",
            "unready",
            "readiness",
            "uninitiali",
            "notinitiali",
            "unregistered",
            "startup",
            "unavailable",
            "runtimerequired",
        ];
        if !self.keeps_pods_off() || self.key == Node::CORDON_TAINT {
            return false;
        }
        let is_a_state = |text: &str| {
            let text = text.replace(['-', '_'], "").to_lowercase();
            WORDS.iter().any(|word| text == *word || (word.ends_with("initiali") && text.starts_with(word)))
        };
        // A failure domain is a place, and no failure.
        let key = heck::ToSnakeCase::to_snake_case(self.key.as_str());
        let key = key.replace("failure_domain", "").replace("fault_domain", "").replace("fault_toleran", "");
        let words: Vec<_> = key.split('_').collect();
        let names_a_state =
            (1..=3).flat_map(|length| words.windows(length)).any(|run| is_a_state(&run.concat()));
        // Under such a key the value is the name of a team or of a workload, whatever it sounds like.
        let dedicates =
            words.iter().any(|word| ["dedicated", "pool", "role", "team", "workload"].contains(word));
        let value_names_one =
            is_a_state(&self.value) || names_a_failure(&self.value) || self.value == "Unschedulable";
        names_a_state || names_a_failure(&key) || (value_names_one && !dedicates)
    }
}

impl std::fmt::Display for Taint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}{}:{}",
            self.key,
            if self.value.is_empty() { "" } else { "=" },
            self.value,
            self.effect
        )
    }
}

const DEVICES: Shape = Shape::Strings(|name| name.contains('/'));

impl KindView for Node {
    const FIELDS: Fields = fields![
        "spec": record!["unschedulable", "taints": records!["key", "value", "effect", "timeAdded"]],
        "status": record!["conditions": CONDITIONS, "nodeInfo": record!["bootID"], "capacity": DEVICES, "allocatable": Shape::Quantities],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let gpus = |path| {
            let all = object.at(path).strings()?;
            Ok(Gpus::total(all.filter(|(name, _)| Gpus::is_resource(name)).map(|(_, quantity)| quantity)))
        };
        let mut last_writes = Vec::new();
        for entry in object.at("metadata.managedFields").items()? {
            let time =
                entry.at("time").time_if_shown()?.filter(|_| entry.at("subresource").peek().is_empty());
            last_writes.extend(time.map(|time| (shared(entry.at("manager").peek()), time)));
        }
        let devices = Node::devices(object.at("status.allocatable").strings()?);
        let node = Node {
            shortfalls: Shortfall::all(&Vec::from_iter(object.at("status.capacity").strings()?), &devices),
            finalizers: match meta.deletion_timestamp {
                Some(_) => object.at("metadata.finalizers").each(Tree::text)?,
                None => Vec::new(),
            },
            meta,
            bit: bit(Kind::Node, object)?,
            taints: object.at("spec.taints").each(taint)?,
            conditions: object
                .at("status.conditions")
                .each(|one| Ok(condition(one)?.without_a_normal_message()))?,
            gpus: Gpus { capacity: gpus("status.capacity")?, allocatable: gpus("status.allocatable")? },
            devices,
            allocatable: resources(object.at("status.allocatable")).unwrap_or_default(),
            boot_id: object.at("status.nodeInfo.bootID").peek().to_owned(),
            last_writes,
            unread: Vec::new(),
        };
        Ok(node.with_its_kept_writers())
    }
}

fn taint(taint: &Tree) -> Read<'_, Taint> {
    Ok(Taint {
        key: taint.at("key").text()?,
        value: taint.at("value").text()?,
        effect: taint.at("effect").text()?,
        time_added: taint.at("timeAdded").time_if_shown()?,
    })
}
