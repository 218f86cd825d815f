//! The pods that move in one drain, and the nodes that they may move to.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;

use super::census::ByDomain;
use super::fleet::Fleet;
use super::node_table::{NodeEntry, NodeId};
use super::open_nodes::Search;
use super::pod_rules::{AllCounts, PodCounts, PodRules, SpreadRule};
use super::pod_set::{OldPods, PodSet, Replacement, SetId};
use crate::snapshot::{Node, Pod};

pub(in crate::forecast) struct Relocation<'a, 'f> {
    pub(super) fleet: &'f Fleet<'a>,
    pub(super) sets: Vec<PodSet<'a>>,
    drained: BTreeSet<NodeId>,
    /// The nodes that a rollout has drained before, and that are back in service.
    emptied: BTreeMap<NodeId, NodeEntry<'a>>,
    pub(super) counts: AllCounts<'a>,
    rules: Vec<PodRules<'a>>,
    searches: Vec<Option<Rc<Search<'a>>>>,
    /// Of all the replacements.
    pub(super) demand: Demand<'a>,
}

/// For each resource: how many pods ask for each amount of it.
#[derive(Default)]
pub(super) struct Demand<'a> {
    pub pods: usize,
    pub by_resource: HashMap<&'a str, BTreeMap<i64, usize>>,
}

impl<'a> Demand<'a> {
    pub fn add(&mut self, set: &PodSet<'a>) {
        let Some(replacement) = &set.replacement else { return };
        self.pods += set.size;
        for (name, amount) in replacement.filter.resources() {
            *self.by_resource.entry(name).or_default().entry(amount).or_default() += set.size;
        }
    }

    pub fn total(&self, resource: &str) -> i64 {
        let amounts = self.by_resource.get(resource).into_iter().flatten();
        amounts.map(|(amount, pods)| amount.saturating_mul(*pods as i64)).fold(0, i64::saturating_add)
    }
}

/// One set's replacements, with all that decides where they may go.
pub(in crate::forecast) struct Placing<'a, 'r> {
    pub(super) relocation: &'r Relocation<'a, 'r>,
    pub(super) id: SetId,
    pub(super) set: &'r PodSet<'a>,
    pub replacement: &'r Replacement<'a>,
    pub(super) rules: &'r PodRules<'a>,
    pub(super) search: &'r Search<'a>,
}

impl<'a, 'f> Relocation<'a, 'f> {
    /// `evicted_before` are the pods that have left nodes which are back in service. They must be among the `sets`.
    pub fn new(
        fleet: &'f Fleet<'a>,
        drained: &[&Node],
        sets: Vec<PodSet<'a>>,
        evicted_before: &[&'a Pod],
    ) -> Self {
        let table = &fleet.table;
        let mut emptied = BTreeMap::new();
        for pod in evicted_before {
            if let Some(id) = table.id_of(&pod.node) {
                emptied.entry(id).or_insert_with(|| table[id].clone()).remove(pod);
            }
        }
        let mut counts = AllCounts::new(&sets);
        let mut demand = Demand::default();
        let mut rules = Vec::new();
        let mut searches = Vec::new();
        for set in &sets {
            demand.add(set);
            rules.push(counts.rules_of(set, &sets, fleet));
            searches.push(set.replacement.as_ref().map(|one| fleet.open_nodes.search(&one.filter, table)));
        }
        let drained = drained.iter().filter_map(|node| table.id_of(node.name())).collect();
        Relocation { fleet, sets, drained, emptied, counts, rules, searches, demand }
    }

    /// `None` for a set that has no replacement.
    pub fn placing(&self, id: SetId) -> Option<Placing<'a, '_>> {
        let set = &self.sets[id.0];
        Some(Placing {
            relocation: self,
            id,
            set,
            replacement: set.replacement.as_ref()?,
            rules: &self.rules[id.0],
            search: self.searches[id.0].as_ref()?,
        })
    }

    /// Sorts these sets into lists of those whose replacements are interchangeable, though they come from several nodes.
    pub fn alike(&self, ids: &[SetId]) -> Vec<Vec<SetId>> {
        let mut lists: Vec<Vec<SetId>> = Vec::new();
        let mut positions = HashMap::default();
        for &id in ids {
            let rules = &self.rules[id.0];
            let counted_by: Vec<bool> =
                rules.apart.iter().map(|pods| self.counts[*pods].includes(id)).collect();
            let key = (&self.sets[id.0].replacement, rules, counted_by);
            let position = *positions.entry(key).or_insert(lists.len());
            if position == lists.len() {
                lists.push(Vec::new());
            }
            lists[position].push(id);
        }
        lists
    }

    pub(super) fn entry(&self, id: NodeId) -> &NodeEntry<'a> {
        self.emptied.get(&id).unwrap_or(&self.fleet.table[id])
    }

    pub(super) fn is_drained(&self, id: NodeId) -> bool {
        self.drained.contains(&id)
    }

    pub(super) fn drained_nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.drained.iter().map(|id| self.fleet.table[*id].node)
    }
}

impl<'a, 'r> Placing<'a, 'r> {
    /// The nodes in service that would take one replacement, if the rules on other pods allowed it.
    pub(super) fn open_nodes(&self) -> impl Iterator<Item = NodeId> {
        let relocation = self.relocation;
        let emptied = relocation.emptied.iter().filter(|(_, entry)| self.replacement.filter.passes(entry));
        let others = self.search.open_nodes(&relocation.fleet.table);
        let others = others.filter(|id| !relocation.is_drained(*id) && !relocation.emptied.contains_key(id));
        emptied.map(|(id, _)| *id).chain(others)
    }

    /// The nodes in service whose labels may suit the replacement, however full they are.
    pub fn candidate_nodes(&self) -> impl Iterator<Item = (NodeId, &'a Node)> {
        let in_service = self.search.candidates.iter().filter(|id| !self.relocation.is_drained(**id));
        in_service.map(|id| (*id, self.node(*id)))
    }

    pub fn is_in_service(&self, id: NodeId) -> bool {
        !self.relocation.is_drained(id)
    }

    pub fn may_be_first(&self) -> bool {
        self.rules.may_be_first && !self.together().any(PodCounts::has_a_staying_pod)
    }

    /// Whether the model explains how the old pod got onto its node. A device that has failed since is no riddle.
    pub fn fits_where_it_is(&self) -> bool {
        let Some(home) = self.relocation.fleet.table.id_of(&self.set.sample.node) else { return true };
        let node = self.node(home);
        let filter = &self.replacement.filter;
        let has_failed = |resource: &str| node.shortfalls.iter().any(|one| one.resource == resource);
        let has_it = |(resource, amount): (&str, i64)| {
            amount <= node.allocatable.get(resource) || has_failed(resource)
        };
        filter.selects(node) && filter.resources().all(has_it)
    }

    pub(super) fn node(&self, id: NodeId) -> &'a Node {
        self.relocation.fleet.table[id].node
    }

    pub(super) fn apart(&self) -> impl Iterator<Item = &'r PodCounts<'a>> {
        self.rules.apart.iter().map(|id| &self.relocation.counts[*id])
    }

    pub(super) fn together(&self) -> impl Iterator<Item = &'r PodCounts<'a>> {
        self.rules.together.iter().map(|id| &self.relocation.counts[*id])
    }

    pub(super) fn domains_of(&self, rule: &SpreadRule<'a>) -> Rc<ByDomain<'a>> {
        let fleet = self.relocation.fleet;
        fleet.census.nodes_by_domain(&rule.nodes, &fleet.table)
    }

    /// 1 if the rule counts the set's old pods in this domain, and else 0.
    pub(super) fn own_old_pod_in(&self, pods: &PodCounts<'a>, domain: &str) -> usize {
        let home = self.relocation.fleet.table.id_of(&self.set.sample.node);
        let is_at_home = home.and_then(|home| pods.counted.domain_of(self.node(home))) == Some(domain);
        usize::from(is_at_home && pods.includes(self.id))
    }

    /// The fewest counted pods that the domain can have when a replacement is placed.
    pub(super) fn fewest_in(&self, pods: &PodCounts<'a>, domain: &str) -> usize {
        match self.set.old_pods {
            OldPods::Stay => pods.staying(domain) + self.own_old_pod_in(pods, domain),
            OldPods::Gone | OldPods::MayLinger => pods.staying(domain),
        }
    }

    /// The most old pods, of those counted, that can keep a replacement out of the domain for good.
    pub(super) fn most_lasting_in(&self, pods: &PodCounts<'a>, domain: &str) -> usize {
        let has_gone = match self.set.old_pods {
            OldPods::MayLinger => self.own_old_pod_in(pods, domain),
            OldPods::Gone | OldPods::Stay => 0,
        };
        pods.staying(domain) + pods.lingering(domain).saturating_sub(has_gone)
    }
}
