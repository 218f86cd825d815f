//! Counts the pods that an affinity or a spread looks at, in each topology domain.
//!
//! A domain is the nodes that share a value of some label, such as one zone. The counts are those before any drain,
//! so they are kept for the whole command.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::node_filter::{share_a_port, untolerated_taint};
use super::node_table::{NodeId, NodeTable};
use crate::snapshot::{HostPort, Node, NodeChoice, Operator, Pod, PodTerm, Selector, Toleration};

/// A number for each domain, under the label's value.
pub(super) type ByDomain<'a> = HashMap<&'a str, usize>;
type Label<'a> = (&'a str, &'a str);
/// An anti-affinity term, with the namespace of the pods that have it.
type AvoidingTerm<'a> = (&'a str, &'a PodTerm);

/// Which pods a rule counts, and over which domains.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Counted<'a> {
    /// Those that match all these terms, of a pod in this namespace.
    Matching {
        namespace: &'a str,
        terms: &'a [PodTerm],
        topology_key: &'a str,
    },
    /// Those in this namespace that have this anti-affinity.
    Avoiding {
        namespace: &'a str,
        term: &'a PodTerm,
    },
    Spread {
        namespace: &'a str,
        pods: Selector,
        nodes: SpreadNodes<'a>,
    },
    /// Those that take one of these ports. Each node is a domain.
    HostPorts(&'a [HostPort]),
}

/// The nodes that a topology spread is over.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SpreadNodes<'a> {
    pub topology_key: &'a str,
    /// A node must have the key of each of the pod's constraints.
    pub all_keys: Vec<&'a str>,
    /// `None` if the constraint ignores the pod's node affinity.
    pub selection: Option<&'a NodeChoice>,
    /// `None` if the constraint ignores taints.
    pub tolerations: Option<&'a [Toleration]>,
}

impl SpreadNodes<'_> {
    fn include(&self, node: &Node) -> bool {
        self.all_keys.iter().all(|key| node.meta.label(key).is_some())
            && self.selection.is_none_or(|selection| selection.admits(node.name(), &node.meta.labels))
            && self.tolerations.is_none_or(|tolerations| untolerated_taint(tolerations, node).is_none())
    }
}

/// `namespace` is that of the pod which has the term.
pub(super) fn term_selects(term: &PodTerm, namespace: &str, pod: &Pod) -> bool {
    // The labels of namespaces are not read, so any may match. The workloads concerned are reported as unknown.
    let is_in_reach = term.namespace_selector.is_some()
        || term.namespaces.contains(&pod.meta.namespace)
        || (term.namespaces.is_empty() && pod.meta.namespace == namespace);
    is_in_reach && term.pods.as_ref().is_some_and(|pods| pods.matches(&pod.meta.labels))
}

/// A label that every pod has which the selector matches.
fn required_label(selector: &Selector) -> Option<Label<'_>> {
    selector.0.iter().find_map(|term| match (&term.values[..], term.operator) {
        ([only], Operator::In) => Some((term.key.as_str(), only.as_str())),
        _ => None,
    })
}

impl<'a> Counted<'a> {
    /// `None` for a node on which the rule counts no pod.
    pub fn domain_of(&self, node: &'a Node) -> Option<&'a str> {
        match self {
            Counted::Matching { topology_key, .. } => node.meta.label(topology_key),
            Counted::Avoiding { term, .. } => node.meta.label(&term.topology_key),
            Counted::Spread { nodes, .. } => {
                node.meta.label(nodes.topology_key).filter(|_| nodes.include(node))
            }
            Counted::HostPorts(_) => Some(node.name()),
        }
    }

    /// Empty where each node is a domain.
    pub fn topology_key(&self) -> &'a str {
        match self {
            Counted::Matching { topology_key, .. } => topology_key,
            Counted::Avoiding { term, .. } => &term.topology_key,
            Counted::Spread { nodes, .. } => nodes.topology_key,
            Counted::HostPorts(_) => "",
        }
    }

    pub fn includes(&self, pod: &Pod) -> bool {
        match self {
            Counted::Matching { namespace, terms, .. } => {
                terms.iter().all(|term| term_selects(term, namespace, pod))
            }
            Counted::Avoiding { namespace, term } => {
                pod.meta.namespace == *namespace
                    && pod.needs.as_ref().is_some_and(|needs| needs.anti_affinity.contains(term))
            }
            Counted::Spread { namespace, pods, .. } => {
                pod.meta.namespace == *namespace
                    && !pods.is_empty()
                    && pods.matches(&pod.meta.labels)
                    && pod.meta.deletion_timestamp.is_none()
            }
            Counted::HostPorts(ports) => share_a_port(ports, pod),
        }
    }

    /// A label that all the counted pods have.
    pub fn required_label(&self) -> Option<Label<'_>> {
        match self {
            Counted::Matching { terms, .. } => required_label(terms.first()?.pods.as_ref()?),
            Counted::Spread { pods, .. } => required_label(pods),
            Counted::Avoiding { .. } | Counted::HostPorts(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Census<'a> {
    pods_by_label: OnceCell<HashMap<Label<'a>, Vec<(NodeId, &'a Pod)>>>,
    avoiders: OnceCell<Avoiders<'a>>,
    pod_counts: RefCell<HashMap<Counted<'a>, Rc<ByDomain<'a>>>>,
    node_counts: RefCell<HashMap<SpreadNodes<'a>, Rc<ByDomain<'a>>>>,
}

/// The pods that have an anti-affinity. It keeps other pods away from them, too.
#[derive(Default)]
struct Avoiders<'a> {
    /// The node of each pod that has the term.
    nodes: HashMap<AvoidingTerm<'a>, Vec<NodeId>>,
    /// Each term, under a label that it asks for, or else under none.
    terms: HashMap<Option<Label<'a>>, Vec<AvoidingTerm<'a>>>,
}

impl<'a> Avoiders<'a> {
    fn of(table: &NodeTable<'a>) -> Self {
        let mut avoiders = Avoiders::default();
        let placed = table.pods().map(|(id, pod)| (Some(id), pod));
        for (id, pod) in placed.chain(table.queued.iter().map(|pod| (None, *pod))) {
            for term in pod.needs.iter().flat_map(|needs| &needs.anti_affinity) {
                let key = (pod.meta.namespace.as_str(), term);
                let nodes = avoiders.nodes.entry(key).or_insert_with(|| {
                    avoiders.terms.entry(term.pods.as_ref().and_then(required_label)).or_default().push(key);
                    Vec::new()
                });
                nodes.extend(id);
            }
        }
        avoiders
    }
}

impl<'a> Census<'a> {
    /// For each anti-affinity of any pod that keeps this one away: the pods that have it.
    pub fn avoiders_of(&self, pod: &'a Pod, table: &NodeTable<'a>) -> Vec<Counted<'a>> {
        let avoiders = self.avoiders.get_or_init(|| Avoiders::of(table));
        let mut found = Vec::new();
        for label in pod.meta.labels.iter().map(Some).chain([None]) {
            for &(namespace, term) in avoiders.terms.get(&label).into_iter().flatten() {
                if term_selects(term, namespace, pod) {
                    found.push(Counted::Avoiding { namespace, term });
                }
            }
        }
        found
    }

    pub fn pods_by_domain(&self, counted: &Counted<'a>, table: &NodeTable<'a>) -> Rc<ByDomain<'a>> {
        if let Some(known) = self.pod_counts.borrow().get(counted) {
            return Rc::clone(known);
        }
        let mut counts = ByDomain::default();
        for id in self.nodes_of_each_pod(counted, table) {
            if let Some(domain) = counted.domain_of(table[id].node) {
                *counts.entry(domain).or_default() += 1;
            }
        }
        let counts = Rc::new(counts);
        self.pod_counts.borrow_mut().insert(counted.clone(), Rc::clone(&counts));
        counts
    }

    fn nodes_of_each_pod(&self, counted: &Counted<'a>, table: &NodeTable<'a>) -> Vec<NodeId> {
        match counted {
            // A node whose port is taken does not pass the pod's filter, so only the pods that move are left to count.
            Counted::HostPorts(_) => return Vec::new(),
            Counted::Avoiding { namespace, term } => {
                let avoiders = self.avoiders.get_or_init(|| Avoiders::of(table));
                return avoiders.nodes.get(&(*namespace, *term)).cloned().unwrap_or_default();
            }
            Counted::Matching { .. } | Counted::Spread { .. } => {}
        }
        let Some(label) = counted.required_label() else {
            return table.pods().filter(|(_, pod)| counted.includes(pod)).map(|(id, _)| id).collect();
        };
        let by_label: &HashMap<Label, _> = self.pods_by_label.get_or_init(|| pods_by_label(table));
        let labelled = by_label.get(&label).into_iter().flatten();
        labelled.filter(|(_, pod)| counted.includes(pod)).map(|(id, _)| *id).collect()
    }

    /// How many nodes each domain of a spread has.
    pub fn nodes_by_domain(&self, nodes: &SpreadNodes<'a>, table: &NodeTable<'a>) -> Rc<ByDomain<'a>> {
        if let Some(known) = self.node_counts.borrow().get(nodes) {
            return Rc::clone(known);
        }
        let mut counts = ByDomain::default();
        for node in table.ids().map(|id| table[id].node).filter(|node| nodes.include(node)) {
            if let Some(domain) = node.meta.label(nodes.topology_key) {
                *counts.entry(domain).or_default() += 1;
            }
        }
        let counts = Rc::new(counts);
        self.node_counts.borrow_mut().insert(nodes.clone(), Rc::clone(&counts));
        counts
    }
}

fn pods_by_label<'a>(table: &NodeTable<'a>) -> HashMap<Label<'a>, Vec<(NodeId, &'a Pod)>> {
    let mut by_label: HashMap<Label, Vec<_>> = HashMap::default();
    for (id, pod) in table.pods() {
        for label in pod.meta.labels.iter() {
            by_label.entry(label).or_default().push((id, pod));
        }
    }
    by_label
}
