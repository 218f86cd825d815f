//! Chooses the few kinds, of all that a cluster has, that may tell of a node.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::holder::{Holder, kinds_of};
use crate::programs::declarations;
use crate::snapshot::{ApiType, Kind, Node, View};

pub(super) const JOBS: &str = "job.batch";
const ATTACHMENTS: &str = "volumeattachment.storage.k8s.io";

/// For one command, however many nodes it is about.
pub(super) const MOST_KINDS: usize = 40;
/// A platform has hundreds of kinds under one domain, so sharing that tells nothing.
const MOST_OF_A_DOMAIN: usize = 24;

/// In the name of a kind whose objects each do something to a node, or stand for its machine.
const MAINTENANCE_WORDS: &[&str] = &[
    "drain",
    "evacuat",
    "fenc",
    "firmware",
    "machine",
    "maintenance",
    "nodeclaim",
    "operation",
    "patch",
    "provision",
    "reboot",
    "remediat",
    "repair",
    "replace",
    "reset",
    "terminat",
    "update",
    "upgrade",
];
const NODE_WORDS: &[&str] =
    &["node", "machine", "remediat", "host", "maintenance", "drain", "reboot", "repair"];
const HARDWARE_WORDS: &[&str] = &["device", "disk", "gpu", "health", "instance", "interface", "plan", "pool"];
/// Kinds that end so have no state, or only readings. Some are very large.
const NEVER_READ: &[&str] =
    &["class", "controllerconfig", "feature", "machineconfig", "metrics", "report", "template", "topology"];
/// Kinds that end so mostly hold settings, and some say how those were applied.
const SETTINGS: &[&str] = &["config", "configuration"];

/// On a cluster with many kinds, for a node that looks well.
const FEW_LONG_SHOTS: usize = 4;

/// How far the search goes beyond the kinds that something points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Breadth {
    /// A known program explains the node, or it is one of a calm fleet.
    Narrow,
    /// It looks well, and yet somebody asks about it.
    Curious,
    /// No known program explains its trouble.
    Wide,
}

/// Why a kind is read. The best reason comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// A declaration or a reference names it.
    Named,
    /// It is named like a node, and its group is a holder's or has keys on the node.
    AboutThisNode,
    AboutNodes,
    OfAHolder,
    /// Its group has keys on the node, or has written to it.
    SharesADomain,
    /// It is named like hardware or like work on that.
    AboutHardware,
    /// The cluster has so few kinds that all can be read.
    ThereIsRoom,
}

impl Reason {
    /// It is read only while fewer kinds than this are, so that room is left for better reasons.
    pub fn limit(self) -> usize {
        match self {
            Reason::Named => MOST_KINDS,
            Reason::AboutThisNode | Reason::AboutNodes | Reason::OfAHolder | Reason::SharesADomain => 32,
            Reason::AboutHardware | Reason::ThereIsRoom => 28,
        }
    }

    pub fn is_a_long_shot(self) -> bool {
        self >= Reason::AboutHardware
    }
}

/// Whether objects of a type such as `repair.example.com` plainly do maintenance.
pub(super) fn does_maintenance(type_name: &str) -> bool {
    let kind = ApiType::named(type_name);
    // A virtual machine is somebody's workload.
    has_one_of(kind.kind(), MAINTENANCE_WORDS) && !kind.kind().starts_with("virtualmachine")
}

/// The kinds to read for a node, the likeliest first.
pub(super) fn choose(
    node: &Node,
    holders: &[Holder],
    breadth: Breadth,
    view: &View,
) -> Arc<Vec<(Reason, String)>> {
    let mut clues = Clues { domains: domains_on(node), writers: BTreeSet::new(), holders, breadth };
    if breadth != Breadth::Narrow {
        clues.writers.extend(node.last_writes.iter().flat_map(|(manager, _)| manager.split('-').next()));
    }
    view.remember(clues.key(), || clues.choose(view))
}

/// What a node shows of the programs that deal with it.
struct Clues<'c> {
    domains: BTreeSet<&'c str>,
    /// The first word of each field manager.
    writers: BTreeSet<&'c str>,
    holders: &'c [Holder<'c>],
    breadth: Breadth,
}

impl Clues<'_> {
    /// Equal for the nodes that lead to the same choice.
    fn key(&self) -> String {
        let names: Vec<_> = self.holders.iter().map(|holder| (holder.id.party(), &holder.names)).collect();
        format!("kinds for {:?} {:?} {names:?} {:?}", self.domains, self.writers, self.breadth)
    }

    fn choose(&self, view: &View) -> Vec<(Reason, String)> {
        let served = view.all::<ApiType>(Kind::ApiType).items;
        let small_domains = self.small_domains(&served);
        let mut chosen = vec![(Reason::Named, JOBS.to_owned()), (Reason::Named, ATTACHMENTS.to_owned())];
        for kind in &served {
            let reason = self.reason_for(kind, &small_domains).or_else(|| self.long_shot(kind, view));
            chosen.extend(reason.map(|reason| (reason, kind.meta.name.clone())));
        }
        chosen.sort();
        if chosen.len() > Reason::ThereIsRoom.limit() {
            chosen.retain(|(reason, _)| *reason != Reason::ThereIsRoom);
            if self.breadth == Breadth::Curious {
                let likely = chosen.iter().filter(|(reason, _)| !reason.is_a_long_shot()).count();
                chosen.truncate(likely + FEW_LONG_SHOTS);
            }
        }
        chosen
    }

    /// Of the registered domains of the node's keys, those that have few kinds.
    fn small_domains(&self, served: &[&ApiType]) -> BTreeSet<&str> {
        let mut domains: BTreeSet<&str> = self.domains.iter().map(|domain| registered(domain)).collect();
        domains.retain(|domain| {
            let kinds = served.iter().filter(|kind| registered(kind.group()) == *domain);
            *domain != "k8s.io" && kinds.count() <= MOST_OF_A_DOMAIN
        });
        domains
    }

    fn reason_for(&self, kind: &ApiType, small_domains: &BTreeSet<&str>) -> Option<Reason> {
        if self.holders.iter().flat_map(Holder::kinds).any(|declared| kind.is_called(declared)) {
            return Some(Reason::Named);
        }
        if ends_with_one_of(kind.kind(), NEVER_READ) || ends_with_one_of(kind.kind(), SETTINGS) {
            return None;
        }
        let group = kind.group();
        let is_a_holders = self.holders.iter().any(|holder| holder.may_be_named_in(group));
        let shares_a_domain = self.domains.contains(group) || small_domains.contains(registered(group));
        if has_one_of(kind.kind(), NODE_WORDS) {
            Some(if is_a_holders || shares_a_domain { Reason::AboutThisNode } else { Reason::AboutNodes })
        } else if is_a_holders {
            Some(Reason::OfAHolder)
        } else {
            shares_a_domain.then_some(Reason::SharesADomain)
        }
    }

    fn long_shot(&self, kind: &ApiType, view: &View) -> Option<Reason> {
        let group = kind.group();
        if self.breadth == Breadth::Narrow
            || !ApiType::is_a_custom_group(group)
            || ends_with_one_of(kind.kind(), NEVER_READ)
            || is_a_known_programs(kind, view)
        {
            return None;
        }
        let is_likely = has_one_of(kind.kind(), MAINTENANCE_WORDS)
            || has_one_of(kind.kind(), HARDWARE_WORDS)
            || kind.kind().contains("node")
            || self.holders.iter().any(|holder| holder.may_be_named_in(group))
            || group.split('.').next().is_some_and(|word| self.writers.contains(word));
        Some(if is_likely { Reason::AboutHardware } else { Reason::ThereIsRoom })
    }
}

/// Such a kind is read when its program holds the node.
fn is_a_known_programs(kind: &ApiType, view: &View) -> bool {
    Kind::ALL.iter().any(|known| kind.is_called(&known.qualified()))
        || declarations(view.config()).flat_map(kinds_of).any(|declared| kind.is_called(declared))
}

/// The domains of the keys on a node, other than Kubernetes' own.
fn domains_on(node: &Node) -> BTreeSet<&str> {
    let mut keys: Vec<&str> = node.meta.labels.keys().chain(node.meta.annotations.keys()).collect();
    keys.extend(node.taints.iter().map(|taint| taint.key.as_str()));
    keys.extend(node.finalizers.iter().map(String::as_str));
    keys.extend(node.conditions.iter().map(|condition| condition.kind.as_str()));
    let mut domains: Vec<&str> = keys.into_iter().filter_map(|key| Some(key.split_once('/')?.0)).collect();
    // Keys are sorted, so the many labels of one domain stand together.
    domains.dedup();
    domains
        .into_iter()
        .filter(|domain| domain.contains('.') && registered(domain) != "kubernetes.io")
        .collect()
}

/// `example.com`, of `repair.ops.example.com`.
fn registered(domain: &str) -> &str {
    domain.rmatch_indices('.').nth(1).map_or(domain, |(at, _)| &domain[at + 1..])
}

fn has_one_of(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.contains(word))
}

fn ends_with_one_of(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.ends_with(word))
}
