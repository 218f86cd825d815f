//! The scheduler's filters that depend on where other pods are: affinity, anti-affinity, spread and host ports.

use std::ops::Index;
use std::rc::Rc;

use foldhash::HashMap;

use super::census::{ByDomain, Counted, SpreadNodes, term_selects};
use super::fleet::Fleet;
use super::pod_set::{OldPods, PodSet, SetId};
use crate::snapshot::{Needs, Pod, Selector, Spread};

/// The place of some [`PodCounts`] among those of one drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CountsId(usize);

/// Where the pods are that one rule counts, and which of them move in this drain.
pub(super) struct PodCounts<'a> {
    pub counted: Counted<'a>,
    before: Rc<ByDomain<'a>>,
    leaving: ByDomain<'a>,
    /// Those of `leaving` that may still be there when a replacement is placed.
    lingering: ByDomain<'a>,
    /// The moving sets that it counts.
    pub sets: Vec<SetId>,
    /// How many pods come in the place of those sets.
    pub replacements: usize,
}

impl<'a> PodCounts<'a> {
    /// The pods that are in the domain throughout.
    pub fn staying(&self, domain: &str) -> usize {
        self.before.get(domain).map_or(0, |before| before.saturating_sub(self.leaving(domain)))
    }

    pub fn leaving(&self, domain: &str) -> usize {
        self.leaving.get(domain).copied().unwrap_or_default()
    }

    pub fn lingering(&self, domain: &str) -> usize {
        self.lingering.get(domain).copied().unwrap_or_default()
    }

    pub fn has_a_staying_pod(&self) -> bool {
        self.before.keys().any(|domain| self.staying(domain) > 0)
    }

    pub fn includes(&self, set: SetId) -> bool {
        self.sets.binary_search(&set).is_ok()
    }

    /// The fewest staying pods of any domain, where there are this many domains.
    pub fn fewest_staying(&self, domains: usize) -> usize {
        if self.before.len() < domains {
            return 0;
        }
        self.before.keys().map(|domain| self.staying(domain)).min().unwrap_or_default()
    }
}

/// The rules for the replacements of one set.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct PodRules<'a> {
    /// The pods that it must not share a domain with.
    pub apart: Vec<CountsId>,
    /// The pods that it must share a domain with, for each term. All count the pods that match every term.
    pub together: Vec<CountsId>,
    /// It matches its own affinity, so where no other pod does, it may go anywhere.
    pub may_be_first: bool,
    pub spread: Vec<SpreadRule<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct SpreadRule<'a> {
    pub pods: CountsId,
    pub constraint: &'a Spread,
    pub nodes: SpreadNodes<'a>,
    pub counts_itself: bool,
}

/// The counts that the rules of one drain look at. Sets with the same rule share them.
pub(super) struct AllCounts<'a> {
    counts: Vec<PodCounts<'a>>,
    ids: HashMap<Counted<'a>, CountsId>,
    sets_by_label: HashMap<(&'a str, &'a str), Vec<SetId>>,
    /// The sets that have each anti-affinity, under their namespace.
    sets_by_term: HashMap<Counted<'a>, Vec<SetId>>,
}

impl<'a> Index<CountsId> for AllCounts<'a> {
    type Output = PodCounts<'a>;

    fn index(&self, id: CountsId) -> &PodCounts<'a> {
        &self.counts[id.0]
    }
}

impl<'a> AllCounts<'a> {
    pub fn new(sets: &[PodSet<'a>]) -> Self {
        let mut all = AllCounts {
            counts: Vec::new(),
            ids: HashMap::default(),
            sets_by_label: HashMap::default(),
            sets_by_term: HashMap::default(),
        };
        for (index, set) in sets.iter().enumerate() {
            let pod = set.sample;
            for label in pod.meta.labels.iter() {
                all.sets_by_label.entry(label).or_default().push(SetId(index));
            }
            for term in pod.needs.iter().flat_map(|needs| &needs.anti_affinity) {
                let avoiding = Counted::Avoiding { namespace: &pod.meta.namespace, term };
                let having_it = all.sets_by_term.entry(avoiding).or_default();
                if having_it.last() != Some(&SetId(index)) {
                    having_it.push(SetId(index));
                }
            }
        }
        all
    }

    pub fn rules_of(&mut self, set: &PodSet<'a>, sets: &[PodSet<'a>], fleet: &Fleet<'a>) -> PodRules<'a> {
        let mut rules = PodRules::default();
        let Some(replacement) = &set.replacement else { return rules };
        let (pod, needs) = (set.sample, replacement.needs);
        let namespace = pod.meta.namespace.as_str();
        for counted in pods_to_avoid(pod, needs, fleet) {
            rules.apart.push(self.id_of(counted, sets, fleet));
        }
        for term in &needs.affinity {
            let counted =
                Counted::Matching { namespace, terms: &needs.affinity, topology_key: &term.topology_key };
            rules.together.push(self.id_of(counted, sets, fleet));
        }
        rules.may_be_first = needs.affinity.iter().all(|term| term_selects(term, namespace, pod));
        for constraint in &needs.spread {
            let nodes = spread_nodes(constraint, needs);
            let counted =
                Counted::Spread { namespace, pods: spread_pods(constraint, pod), nodes: nodes.clone() };
            let counts_itself = counted.includes(pod);
            rules.spread.push(SpreadRule {
                pods: self.id_of(counted, sets, fleet),
                constraint,
                nodes,
                counts_itself,
            });
        }
        rules
    }

    fn id_of(&mut self, counted: Counted<'a>, sets: &[PodSet<'a>], fleet: &Fleet<'a>) -> CountsId {
        if let Some(id) = self.ids.get(&counted) {
            return *id;
        }
        let id = CountsId(self.counts.len());
        self.counts.push(self.count(counted.clone(), sets, fleet));
        self.ids.insert(counted, id);
        id
    }

    fn count(&self, counted: Counted<'a>, sets: &[PodSet<'a>], fleet: &Fleet<'a>) -> PodCounts<'a> {
        let mut counts = PodCounts {
            before: fleet.census.pods_by_domain(&counted, &fleet.table),
            leaving: ByDomain::default(),
            lingering: ByDomain::default(),
            sets: self.counted_sets(&counted, sets),
            replacements: 0,
            counted,
        };
        for id in &counts.sets {
            let set = &sets[id.0];
            if set.replacement.is_some() {
                counts.replacements += set.size;
            }
            let home = fleet.table.id_of(&set.sample.node).map(|home| fleet.table[home].node);
            let Some(domain) = home.and_then(|node| counts.counted.domain_of(node)) else { continue };
            *counts.leaving.entry(domain).or_default() += set.size;
            if set.old_pods != OldPods::Gone {
                *counts.lingering.entry(domain).or_default() += set.size;
            }
        }
        counts
    }

    fn counted_sets(&self, counted: &Counted<'a>, sets: &[PodSet<'a>]) -> Vec<SetId> {
        if let Counted::Avoiding { .. } = counted {
            return self.sets_by_term.get(counted).cloned().unwrap_or_default();
        }
        let by_label: &HashMap<(&str, &str), Vec<SetId>> = &self.sets_by_label;
        let mut found = match counted.required_label() {
            Some(label) => by_label.get(&label).cloned().unwrap_or_default(),
            None => (0..sets.len()).map(SetId).collect(),
        };
        found.retain(|id| counted.includes(sets[id.0].sample));
        found
    }
}

fn pods_to_avoid<'a>(pod: &'a Pod, needs: &'a Needs, fleet: &Fleet<'a>) -> Vec<Counted<'a>> {
    let mut avoided = Vec::new();
    for term in &needs.anti_affinity {
        let terms = std::slice::from_ref(term);
        avoided.push(Counted::Matching {
            namespace: &pod.meta.namespace,
            terms,
            topology_key: &term.topology_key,
        });
    }
    avoided.extend(fleet.census.avoiders_of(pod, &fleet.table));
    if !needs.host_ports.is_empty() {
        avoided.push(Counted::HostPorts(&needs.host_ports));
    }
    avoided
}

fn spread_nodes<'a>(constraint: &'a Spread, needs: &'a Needs) -> SpreadNodes<'a> {
    SpreadNodes {
        topology_key: &constraint.topology_key,
        all_keys: needs.spread.iter().map(|one| one.topology_key.as_str()).collect(),
        selection: (!constraint.ignores_node_affinity).then_some(&needs.nodes),
        tolerations: constraint.honors_taints.then_some(&needs.tolerations[..]),
    }
}

/// The constraint's selector, narrowed to the pod's own values of its `matchLabelKeys`.
fn spread_pods(constraint: &Spread, pod: &Pod) -> Selector {
    let Some(mut selector) = constraint.pods.clone() else { return Selector::default() };
    for key in &constraint.match_label_keys {
        if let Some(value) = pod.meta.label(key) {
            selector.0.extend(Selector::equals(key, value).0);
        }
    }
    selector
}
