//! The scheduler's rules that depend on where other pods are: affinity, anti-affinity, spread and host ports.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::leavers::Leavers;
use super::node_table::{NodeTable, tolerates};
use crate::snapshot::{Needs, NodeChoice, Operator, Pod, PodTerm, Selector, Spread, Toleration};

/// Pods by the value of a node label.
type Counts<'a> = HashMap<&'a str, u32>;
type PodsByLabel<'a> = HashMap<(&'a str, &'a str), Vec<(usize, &'a Pod)>>;

/// Where the pods are that one rule looks at.
pub(super) struct Presence<'a> {
    /// The label that makes a domain. Empty stands for the node itself.
    pub key: &'a str,
    all: Rc<Counts<'a>>,
    leaving: Counts<'a>,
    /// The groups among them, each of which leaves and may come back elsewhere.
    pub groups: Vec<usize>,
}

pub(super) struct SpreadRule<'a> {
    pub pods: Rc<Presence<'a>>,
    pub spread: &'a Spread,
    pub domains: Rc<Domains<'a>>,
    pub counts_itself: bool,
}

/// The nodes that a pod is spread over.
pub(super) struct Domains<'a> {
    pub has_node: Vec<bool>,
    /// How many of those each domain has.
    pub sizes: Counts<'a>,
}

/// The rules for the pods of one group.
#[derive(Default)]
pub(super) struct Neighbours<'a> {
    pub apart: Vec<Rc<Presence<'a>>>,
    /// One for each term. All count the same pods: those that match every term.
    pub together: Vec<Rc<Presence<'a>>>,
    /// It matches its own terms, so the first of its kind may go anywhere.
    pub may_be_first: bool,
    pub spread: Vec<SpreadRule<'a>>,
}

/// Which pods a rule counts. It is all that a [`Presence`] depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Counted<'a> {
    /// Those that match all the terms of a pod in this namespace.
    Matching(&'a str, &'a [PodTerm], &'a str),
    /// Those in this namespace that have this anti-affinity.
    Avoiding(&'a str, &'a PodTerm),
    Spread(&'a str, Selector, DomainKey<'a>),
    /// The leaving pods that take one of these host ports.
    Ports(&'a Needs),
}

type DomainKey<'a> = (&'a str, Vec<&'a str>, Option<&'a NodeChoice>, Option<&'a [Toleration]>);

/// Counts that are the same for every drain of a command.
#[derive(Default)]
pub(super) struct Census<'a> {
    by_label: OnceCell<PodsByLabel<'a>>,
    /// Each anti-affinity term that some pod has, under a label that it asks for, or else under none.
    avoiders: OnceCell<Avoiders<'a>>,
    counts: RefCell<HashMap<Counted<'a>, Rc<Counts<'a>>>>,
    domains: RefCell<HashMap<DomainKey<'a>, Rc<Domains<'a>>>>,
}

type Avoiders<'a> = HashMap<Option<(&'a str, &'a str)>, HashMap<(&'a str, &'a PodTerm), Vec<usize>>>;

fn selects(term: &PodTerm, namespace: &str, pod: &Pod) -> bool {
    let is_in_reach = match (&term.namespace_selector, &term.namespaces[..]) {
        // One that asks for labels makes its own workload doubtful. For the others it may match.
        (Some(_), _) => true,
        (None, []) => pod.meta.namespace == namespace,
        (None, listed) => listed.contains(&pod.meta.namespace),
    };
    is_in_reach && term.pods.as_ref().is_some_and(|pods| pods.matches(&pod.meta.labels))
}

/// A label that every pod has which the selector matches.
fn required_label(selector: &Selector) -> Option<(&str, &str)> {
    selector.0.iter().find_map(|term| match (&term.values[..], term.operator) {
        ([only], Operator::In) => Some((term.key.as_str(), only.as_str())),
        _ => None,
    })
}

impl<'a> Counted<'a> {
    fn key(&self) -> &'a str {
        match self {
            Counted::Matching(_, _, key) | Counted::Spread(_, _, (key, ..)) => key,
            Counted::Avoiding(_, term) => &term.topology_key,
            Counted::Ports(_) => "",
        }
    }

    fn has(&self, pod: &Pod) -> bool {
        let mut needs = pod.needs.iter();
        match self {
            Counted::Matching(namespace, terms, _) => terms.iter().all(|term| selects(term, namespace, pod)),
            Counted::Avoiding(namespace, term) => {
                pod.meta.namespace == *namespace && needs.any(|needs| needs.anti_affinity.contains(term))
            }
            Counted::Spread(namespace, pods, _) => {
                pod.meta.namespace == *namespace
                    && !pods.is_empty()
                    && pods.matches(&pod.meta.labels)
                    && pod.meta.deletion_timestamp.is_none()
            }
            Counted::Ports(own) => needs
                .flat_map(|needs| &needs.host_ports)
                .any(|port| own.host_ports.iter().any(|own| own.collides_with(port))),
        }
    }
}

impl<'a> Presence<'a> {
    pub fn domain(&self, table: &NodeTable<'a>, at: usize) -> Option<&'a str> {
        if self.key.is_empty() { Some(table.nodes[at].name()) } else { table.label(at, self.key) }
    }

    pub fn leaving(&self, domain: &str) -> u32 {
        self.leaving.get(domain).copied().unwrap_or_default()
    }

    pub fn staying(&self, domain: &str) -> u32 {
        self.all.get(domain).map_or(0, |all| all.saturating_sub(self.leaving(domain)))
    }

    pub fn has_any_staying(&self) -> bool {
        self.all.keys().any(|domain| self.staying(domain) > 0)
    }
}

impl SpreadRule<'_> {
    /// With fewer domains than `minDomains`, the least count is taken as 0.
    pub fn has_too_few_domains(&self) -> bool {
        self.domains.sizes.len() < self.spread.min_domains as usize
    }

    /// The least of `count` over the domains that are not `left_out`. It must be 0 for a domain with no pod.
    pub fn least(&self, left_out: &[&str], count: impl Fn(&str) -> u32) -> u32 {
        let with_pods = self.pods.all.keys().filter(|domain| !left_out.contains(domain));
        let skipped = left_out.iter().filter(|domain| self.domains.sizes.contains_key(**domain)).count();
        let has_an_empty_one = self.pods.all.len() + skipped < self.domains.sizes.len()
            || with_pods.clone().count() + skipped < self.domains.sizes.len();
        if has_an_empty_one { 0 } else { with_pods.map(|domain| count(domain)).min().unwrap_or(u32::MAX) }
    }
}

impl<'a> Census<'a> {
    fn avoiders(&self, table: &NodeTable<'a>) -> &Avoiders<'a> {
        self.avoiders.get_or_init(|| {
            let mut avoiders = Avoiders::new();
            for (at, pod) in
                table.pods.iter().enumerate().flat_map(|(at, pods)| pods.iter().map(move |pod| (at, *pod)))
            {
                for term in pod.needs.iter().flat_map(|needs| &needs.anti_affinity) {
                    let alike = avoiders.entry(term.pods.as_ref().and_then(required_label)).or_default();
                    alike.entry((&pod.meta.namespace, term)).or_default().push(at);
                }
            }
            avoiders
        })
    }

    /// The node of each pod that is counted.
    fn nodes_of(&self, counted: &Counted<'a>, table: &NodeTable<'a>) -> Vec<usize> {
        let all =
            || table.pods.iter().enumerate().flat_map(|(at, pods)| pods.iter().map(move |pod| (at, *pod)));
        let selector = match counted {
            Counted::Ports(_) => return Vec::new(),
            Counted::Avoiding(namespace, term) => {
                let alike = self.avoiders(table).get(&term.pods.as_ref().and_then(required_label));
                return alike.and_then(|alike| alike.get(&(*namespace, *term))).cloned().unwrap_or_default();
            }
            Counted::Matching(_, terms, _) => terms.first().and_then(|term| term.pods.as_ref()),
            Counted::Spread(_, pods, _) => Some(pods),
        };
        let place = |(at, pod): (usize, &Pod)| counted.has(pod).then_some(at);
        let Some(label) = selector.and_then(required_label) else { return all().filter_map(place).collect() };
        let by_label = self.by_label.get_or_init(|| {
            let mut by_label = PodsByLabel::new();
            all().for_each(|(at, pod)| {
                pod.meta.labels.iter().for_each(|label| by_label.entry(label).or_default().push((at, pod)))
            });
            by_label
        });
        let by_label: &HashMap<(&str, &str), _> = by_label;
        by_label.get(&label).into_iter().flatten().copied().filter_map(place).collect()
    }

    fn domains(&self, key: &DomainKey<'a>, table: &NodeTable<'a>) -> Rc<Domains<'a>> {
        let (own_key, keys, choice, tolerations) = key;
        let new = || {
            let counts = |node: &&crate::snapshot::Node| {
                keys.iter().all(|key| node.meta.label(key).is_some())
                    && choice.is_none_or(|choice| choice.admits(node.name(), &node.meta.labels))
                    && tolerations.is_none_or(|tolerations| tolerates(tolerations, node))
            };
            let (has_node, mut sizes) = (Vec::from_iter(table.nodes.iter().map(counts)), Counts::new());
            let values =
                (0..has_node.len()).filter(|at| has_node[*at]).filter_map(|at| table.label(at, own_key));
            values.for_each(|value| *sizes.entry(value).or_default() += 1);
            Rc::new(Domains { has_node, sizes })
        };
        Rc::clone(self.domains.borrow_mut().entry(key.clone()).or_insert_with(new))
    }

    fn presence(&self, counted: &Counted<'a>, groups: &[Leavers<'a>], table: &NodeTable<'a>) -> Presence<'a> {
        let spread_over =
            if let Counted::Spread(_, _, key) = counted { Some(self.domains(key, table)) } else { None };
        let tally = |nodes: Vec<usize>| {
            let mut counts = Counts::new();
            let nodes = nodes
                .into_iter()
                .filter(|at| spread_over.as_ref().is_none_or(|domains| domains.has_node[*at]));
            nodes
                .filter_map(|at| table.label(at, counted.key()))
                .for_each(|value| *counts.entry(value).or_default() += 1);
            counts
        };
        let new = || Rc::new(tally(self.nodes_of(counted, table)));
        let all = Rc::clone(self.counts.borrow_mut().entry(counted.clone()).or_insert_with(new));
        let among: Vec<_> = (0..groups.len()).filter(|at| counted.has(groups[*at].pod)).collect();
        let homes = among.iter().flat_map(|at| &groups[*at].pods).filter_map(|pod| table.place_of(&pod.node));
        Presence { key: counted.key(), all, leaving: tally(homes.collect()), groups: among }
    }

    /// For each of the groups of one drain.
    pub fn neighbours(&self, groups: &[Leavers<'a>], table: &NodeTable<'a>) -> Vec<Neighbours<'a>> {
        let mut known = HashMap::new();
        let mut presence = |counted: Counted<'a>| {
            Rc::clone(
                known
                    .entry(counted)
                    .or_insert_with_key(|counted| Rc::new(self.presence(counted, groups, table))),
            )
        };
        let mut of_one = |group: &Leavers<'a>| {
            let (needs, pod) = (group.needs?, group.pod);
            let namespace = pod.meta.namespace.as_str();
            let labels = pod.meta.labels.iter().map(Some).chain([None]);
            let avoiders =
                labels.filter_map(|label| self.avoiders(table).get(&label)).flat_map(HashMap::keys);
            let avoiders = avoiders.filter(|(theirs, term)| selects(term, theirs, pod));
            let own = needs
                .anti_affinity
                .iter()
                .map(|term| Counted::Matching(namespace, std::slice::from_ref(term), &term.topology_key));
            let ports = (!needs.host_ports.is_empty()).then_some(Counted::Ports(needs));
            let apart =
                own.chain(avoiders.map(|(theirs, term)| Counted::Avoiding(theirs, term))).chain(ports);
            let mut neighbours =
                Neighbours { apart: apart.map(&mut presence).collect(), ..Neighbours::default() };
            for term in &needs.affinity {
                neighbours.together.push(presence(Counted::Matching(
                    namespace,
                    &needs.affinity,
                    &term.topology_key,
                )));
            }
            neighbours.may_be_first = needs.affinity.iter().all(|term| selects(term, namespace, pod));
            for spread in &needs.spread {
                let own_values = spread
                    .match_label_keys
                    .iter()
                    .filter_map(|key| Some(Selector::equals(key, pod.meta.label(key)?)));
                let terms = spread
                    .pods
                    .iter()
                    .flat_map(|pods| pods.0.iter().cloned().chain(own_values.clone().flat_map(|one| one.0)));
                let key = (
                    spread.topology_key.as_str(),
                    needs.spread.iter().map(|one| one.topology_key.as_str()).collect(),
                    (!spread.ignores_node_affinity).then_some(&needs.nodes),
                    spread.honors_taints.then_some(&needs.tolerations[..]),
                );
                let (domains, counted) =
                    (self.domains(&key, table), Counted::Spread(namespace, Selector(terms.collect()), key));
                neighbours.spread.push(SpreadRule {
                    counts_itself: counted.has(pod),
                    pods: presence(counted),
                    spread,
                    domains,
                });
            }
            Some(neighbours)
        };
        groups.iter().map(|group| of_one(group).unwrap_or_default()).collect()
    }
}

impl<'a> Neighbours<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Presence<'a>> {
        self.apart
            .iter()
            .chain(&self.together)
            .chain(self.spread.iter().map(|rule| &rule.pods))
            .map(|pods| &**pods)
    }
}
