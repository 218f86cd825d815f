//! The messages that say where a pod may run, and the [`Needs`] that they add up to.

use std::sync::Arc;

use prost::Message;

use super::wire::{self, Entry};
use crate::snapshot::{
    ContainerNeeds, HostPort, Labels, Needs, NodeChoice, NodeTerm, Operator, PodTerm, Requirement, Resources,
    Selector, Spread, Toleration,
};

#[derive(Message)]
struct Affinity {
    #[prost(message, required, tag = "1")]
    node: NodeAffinity,
    #[prost(message, required, tag = "2")]
    pod: PodAffinity,
    #[prost(message, required, tag = "3")]
    anti: PodAffinity,
}

#[derive(Message)]
struct NodeAffinity {
    #[prost(message, required, tag = "1")]
    required: NodeSelector,
}

#[derive(Message)]
struct NodeSelector {
    #[prost(message, repeated, tag = "1")]
    terms: Vec<NodeSelectorTerm>,
}

#[derive(Message)]
struct NodeSelectorTerm {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<SelectorRequirement>,
    #[prost(message, repeated, tag = "2")]
    fields: Vec<SelectorRequirement>,
}

#[derive(Message)]
struct SelectorRequirement {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, repeated, tag = "3")]
    values: Vec<String>,
}

#[derive(Message)]
struct LabelSelector {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Entry>,
    #[prost(message, repeated, tag = "2")]
    expressions: Vec<SelectorRequirement>,
}

#[derive(Message)]
struct PodAffinity {
    #[prost(message, repeated, tag = "1")]
    required: Vec<PodAffinityTerm>,
}

#[derive(Message)]
struct PodAffinityTerm {
    #[prost(message, optional, tag = "1")]
    pods: Option<LabelSelector>,
    #[prost(string, repeated, tag = "2")]
    namespaces: Vec<String>,
    #[prost(string, tag = "3")]
    topology_key: String,
    #[prost(message, optional, tag = "4")]
    namespace_selector: Option<LabelSelector>,
}

#[derive(Message)]
struct TopologySpreadConstraint {
    #[prost(uint32, tag = "1")]
    max_skew: u32,
    #[prost(string, tag = "2")]
    topology_key: String,
    #[prost(string, tag = "3")]
    when_unsatisfiable: String,
    #[prost(message, optional, tag = "4")]
    pods: Option<LabelSelector>,
    #[prost(uint32, tag = "5")]
    min_domains: u32,
    #[prost(string, tag = "6")]
    node_affinity_policy: String,
    #[prost(string, tag = "7")]
    node_taints_policy: String,
    #[prost(string, repeated, tag = "8")]
    match_label_keys: Vec<String>,
}

/// `None` if some part cannot be read. `is_a_daemons` is as for JSON.
pub(super) fn needs(spec: &wire::PodSpec, is_a_daemons: bool) -> Option<Arc<Needs>> {
    let affinity = Affinity::decode(spec.affinity.clone()).ok()?;
    let node_term =
        |term: NodeSelectorTerm| Some(NodeTerm { labels: terms(term.labels)?, fields: terms(term.fields)? });
    let node_terms = affinity.node.required.terms.into_iter().filter(|_| !is_a_daemons);
    let constraints = spec.spread.iter().map(|one| TopologySpreadConstraint::decode(one.clone()).ok());
    let constraints = constraints.collect::<Option<Vec<_>>>()?.into_iter();
    let toleration = |one: &wire::Toleration| {
        let [key, operator, value, effect] =
            [&one.key, &one.operator, &one.value, &one.effect].map(|field| text(field));
        Toleration { key, operator, value, effect }
    };
    let needs = Needs {
        nodes: NodeChoice {
            labels: labels(&spec.node_selector),
            terms: node_terms.map(node_term).collect::<Option<_>>()?,
        },
        tolerations: spec.tolerations.iter().map(toleration).collect(),
        affinity: affinity.pod.required.into_iter().map(pod_term).collect::<Option<_>>()?,
        anti_affinity: affinity.anti.required.into_iter().map(pod_term).collect::<Option<_>>()?,
        spread: constraints
            .filter(|one| one.when_unsatisfiable == "DoNotSchedule")
            .map(spread)
            .collect::<Option<_>>()?,
        priority: spec.priority,
        never_preempts: spec.preemption_policy == "Never",
        scheduler: text(&spec.scheduler),
        has_scratch_on_disk: spec
            .volumes
            .iter()
            .flat_map(|one| &one.source.empty_dir)
            .any(|one| one.medium.is_empty()),
        ..Needs::default()
    };
    let each = |all: &[wire::Container]| all.iter().map(container).collect::<Option<Vec<_>>>();
    let containers = [each(&spec.init_containers)?, each(&spec.containers)?];
    Some(needs.with_containers(
        containers,
        &resources(&spec.resources.requests)?,
        &resources(&spec.overhead)?,
    ))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(super) fn resources(entries: &[Entry]) -> Option<Resources> {
    let quantity = |entry: &Entry| wire::Quantity::decode(entry.value.clone()).unwrap_or_default().text;
    Resources::parse(entries.iter().map(|entry| (String::from_utf8_lossy(&entry.key), quantity(entry))))
}

fn container(container: &wire::Container) -> Option<ContainerNeeds> {
    let port = |one: &wire::Port| HostPort {
        ip: text(&one.host_ip),
        protocol: text(&one.protocol),
        port: one.host_port,
    };
    Some(ContainerNeeds {
        requests: resources(&container.resources.requests)?,
        host_ports: container.ports.iter().map(port).collect(),
        is_a_sidecar: container.restart_policy == "Always",
    })
}

fn labels(entries: &[Entry]) -> Selector {
    Selector::from(&entries.iter().map(|entry| (text(&entry.key), text(&entry.value))).collect::<Labels>())
}

fn terms(terms: Vec<SelectorRequirement>) -> Option<Selector> {
    let term = |SelectorRequirement { key, operator, values }| {
        Some(Requirement { key, operator: Operator::named(&operator)?, values })
    };
    terms.into_iter().map(term).collect::<Option<_>>().map(Selector)
}

/// The outer `None` is for a selector that cannot be read.
fn selector(given: Option<LabelSelector>) -> Option<Option<Selector>> {
    let Some(given) = given else { return Some(None) };
    Some(Some(Selector([labels(&given.labels).0, terms(given.expressions)?.0].concat())))
}

fn pod_term(term: PodAffinityTerm) -> Option<PodTerm> {
    Some(PodTerm {
        pods: selector(term.pods)?,
        namespaces: term.namespaces,
        namespace_selector: selector(term.namespace_selector)?,
        topology_key: term.topology_key,
    })
}

fn spread(one: TopologySpreadConstraint) -> Option<Spread> {
    Some(Spread {
        pods: selector(one.pods)?,
        match_label_keys: one.match_label_keys,
        topology_key: one.topology_key,
        max_skew: one.max_skew,
        min_domains: one.min_domains,
        ignores_node_affinity: one.node_affinity_policy == "Ignore",
        honors_taints: one.node_taints_policy == "Honor",
    })
}
