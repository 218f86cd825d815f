//! Chooses the few kinds, of all that a cluster has, that may tell of a node.

use std::collections::BTreeSet;

use super::HolderNames;
use crate::snapshot::{ApiType, Node};

/// For one command, however many nodes it is about.
pub(super) const MOST_KINDS: usize = 40;
/// The rest is kept for the kinds that a reference names.
pub(super) const MOST_GUESSED: usize = 32;
/// A platform has hundreds of kinds under one domain, so sharing that tells nothing.
const MOST_OF_A_DOMAIN: usize = 24;

const NODE_WORDS: [&str; 8] =
    ["node", "machine", "remediat", "host", "maintenance", "drain", "reboot", "repair"];
/// Kinds that only hold settings or readings. Some are very large.
const SETTINGS: [&str; 8] =
    ["config", "configuration", "feature", "template", "class", "metrics", "topology", "report"];

pub(super) const JOBS: &str = "job.batch";
pub(super) const ATTACHMENTS: &str = "volumeattachment.storage.k8s.io";
pub(super) const WEBHOOKS: [&str; 2] = [
    "validatingwebhookconfiguration.admissionregistration.k8s.io",
    "mutatingwebhookconfiguration.admissionregistration.k8s.io",
];

/// `example.com`, of `repair.ops.example.com`.
fn registered(domain: &str) -> &str {
    domain.rmatch_indices('.').nth(1).map_or(domain, |(at, _)| &domain[at + 1..])
}

/// The domains of the keys on a node, other than Kubernetes' own.
pub(super) fn domains(node: &Node) -> BTreeSet<&str> {
    let keys = node.meta.labels.keys().chain(node.meta.annotations.keys());
    let taints = node.taints.iter().map(|taint| &taint.key);
    let others = taints.chain(&node.finalizers).chain(node.conditions.iter().map(|one| &one.kind));
    let domains = keys.chain(others.map(String::as_str)).filter_map(|key| Some(key.split_once('/')?.0));
    domains.filter(|domain| domain.contains('.') && registered(domain) != "kubernetes.io").collect()
}

/// The likeliest first.
pub(super) fn likely(types: &[&ApiType], domains: &BTreeSet<&str>, holder: &HolderNames) -> Vec<String> {
    let is_small = |domain: &&str| {
        *domain != "k8s.io"
            && types.iter().filter(|one| registered(one.group()) == *domain).count() <= MOST_OF_A_DOMAIN
    };
    let shared: BTreeSet<_> = domains.iter().map(|domain| registered(domain)).collect();
    let shared: Vec<_> = shared.into_iter().filter(is_small).collect();
    let rank = |one: &ApiType| {
        let is_about_nodes = NODE_WORDS.iter().any(|word| one.kind().contains(word));
        let is_the_holders = holder.may_be_named_in(one.group());
        let shares_a_domain = domains.contains(one.group()) || shared.contains(&registered(one.group()));
        match () {
            () if holder.kinds.iter().any(|kind| one.is_called(kind)) => Some(0),
            () if SETTINGS.iter().any(|end| one.kind().ends_with(end)) => None,
            () if is_about_nodes && (is_the_holders || shares_a_domain) => Some(1),
            () if is_about_nodes => Some(2),
            () if is_the_holders => Some(3),
            () => shares_a_domain.then_some(4),
        }
    };
    let ranked: BTreeSet<_> = types.iter().filter_map(|one| Some((rank(one)?, &one.meta.name))).collect();
    ranked.into_iter().map(|(_, name)| name.clone()).collect()
}
