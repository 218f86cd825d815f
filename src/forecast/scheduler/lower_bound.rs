//! Whether a replacement finds a node even if the scheduler makes every choice against it.
//!
//! The other replacements can close a node to it in two ways: by using up a resource, or by being counted by one of
//! its rules. It is sure to fit if more nodes are open to it than they can close.

use foldhash::HashSet;

use super::node_table::NodeId;
use super::others::{Others, most_affordable};
use super::pod_rules::{PodCounts, SpreadRule};
use super::pod_set::SetId;
use super::relocation::{Demand, Placing};
use crate::snapshot::Node;

/// A spread over more domains than this is one over nodes or racks.
const MOST_ZONES: usize = 12;
/// Up to these sizes it is cheap to find out which of the other sets can reach which node.
const FEW_SETS: usize = 64;
const FEW_NODES: usize = 32;

/// A node that takes the replacement if no other pod comes first.
struct OpenNode<'a> {
    id: NodeId,
    /// Its domain under each rule that counts other replacements, with that rule's topology key.
    contested_domains: Vec<(&'a str, &'a str)>,
    /// How many counted pods must arrive before some rule closes it. `None` if no rule can.
    arrivals_to_close: Option<usize>,
}

/// One attempt at a proof that the replacement fits.
struct Proof<'a, 'r, 'p> {
    placing: &'p Placing<'a, 'r>,
    /// How many of the pods just like it do not come before it, itself included.
    not_ahead: usize,
    /// Each rule that keeps it out of a domain, with the most counted pods that it accepts there.
    limits: Vec<(&'r PodCounts<'a>, usize)>,
}

impl<'a, 'r> Placing<'a, 'r> {
    /// Whether all the pods just like this set's find a node, but perhaps for the last `left_out` of them.
    pub fn is_sure_to_fit(&self, left_out: usize) -> bool {
        let mut proof = Proof { placing: self, not_ahead: left_out + 1, limits: Vec::new() };
        proof.limits.extend(self.apart().map(|pods| (pods, 0)));
        if let [only] = &self.rules.spread[..]
            && proof.has_a_node_in_each_zone(only)
        {
            return true;
        }
        for rule in &self.rules.spread {
            let most = self.lowest_minimum(rule) + rule.constraint.max_skew as usize;
            let Some(most) = most.checked_sub(usize::from(rule.counts_itself)) else { return false };
            proof.limits.push((&self.relocation.counts[rule.pods], most));
        }
        proof.has_a_node_to_spare(self.open_nodes())
    }

    /// The lowest that the count of the emptiest domain can be.
    fn lowest_minimum(&self, rule: &SpreadRule<'a>) -> usize {
        if self.may_have_too_few_domains(rule) {
            return 0;
        }
        self.relocation.counts[rule.pods].fewest_staying(self.domains_of(rule).len())
    }

    /// With fewer domains than `minDomains`, the scheduler takes the emptiest domain to have no pod.
    fn may_have_too_few_domains(&self, rule: &SpreadRule<'a>) -> bool {
        let mut domains = self.domains_of(rule).len();
        if rule.constraint.honors_taints {
            domains = domains
                .saturating_sub(self.drained_nodes_by_domain(&self.relocation.counts[rule.pods]).len());
        }
        domains < rule.constraint.min_domains as usize
    }
}

impl<'a, 'r> Proof<'a, 'r, '_> {
    /// A spread always allows its emptiest domain, whichever that is by then.
    fn has_a_node_in_each_zone(&self, rule: &SpreadRule<'a>) -> bool {
        let placing = self.placing;
        let pods = &placing.relocation.counts[rule.pods];
        let zones = placing.domains_of(rule);
        if placing.may_have_too_few_domains(rule) || !(1..=MOST_ZONES).contains(&zones.len()) {
            return false;
        }
        zones.keys().all(|zone| {
            let nodes =
                placing.open_nodes().filter(|id| pods.counted.domain_of(placing.node(*id)) == Some(zone));
            self.has_a_node_to_spare(nodes)
        })
    }

    fn has_a_node_to_spare(&self, nodes: impl Iterator<Item = NodeId>) -> bool {
        let demand = &self.placing.relocation.demand;
        let mut open = Vec::new();
        for node in nodes.filter_map(|id| self.open_node(id)) {
            open.push(node);
            // Most pods need only a few of thousands of nodes for their proof.
            if open.len().is_power_of_two() && self.one_stays_open(&open, demand) {
                return true;
            }
        }
        self.one_stays_open(&open, demand) || self.one_stays_open_to_those_that_reach_it(&open)
    }

    /// The same test again, without the other pods that could not use these nodes anyway.
    fn one_stays_open_to_those_that_reach_it(&self, open: &[OpenNode<'a>]) -> bool {
        if self.placing.relocation.sets.len() > FEW_SETS || open.len() > FEW_NODES {
            return false;
        }
        let mut choices = open.chunks(1).chain([open]);
        choices.any(|nodes| self.one_stays_open(nodes, &self.demand_on(nodes)))
    }

    fn demand_on(&self, nodes: &[OpenNode<'a>]) -> Demand<'a> {
        let relocation = self.placing.relocation;
        let mut demand = Demand::default();
        for other in (0..relocation.sets.len()).filter_map(|index| relocation.placing(SetId(index))) {
            // A pod that may preempt others can land on a node that is full.
            let may_land = |node: &OpenNode| other.may_preempt() || other.may_use(node.id);
            if nodes.iter().any(may_land) {
                demand.add(other.set);
            }
        }
        demand
    }

    /// `None` if some rule may keep the replacement off the node, whatever the others do.
    fn open_node(&self, id: NodeId) -> Option<OpenNode<'a>> {
        let placing = self.placing;
        let node = placing.node(id);
        let has_its_peers =
            |peers: &PodCounts<'a>| peers.counted.domain_of(node).is_some_and(|one| peers.staying(one) > 0);
        let is_spread_over = |rule: &SpreadRule<'a>| node.meta.label(rule.nodes.topology_key).is_some();
        if !node.is_ready()
            || !placing.together().all(has_its_peers)
            || !placing.rules.spread.iter().all(is_spread_over)
        {
            return None;
        }
        let mut open = OpenNode { id, contested_domains: Vec::new(), arrivals_to_close: None };
        for (pods, most) in &self.limits {
            let Some(domain) = pods.counted.domain_of(node) else { continue };
            let spare = most.checked_sub(placing.most_lasting_in(pods, domain))?;
            if self.arrivals_ahead(pods) > spare {
                open.contested_domains.push((pods.counted.topology_key(), domain));
                open.arrivals_to_close = Some(open.arrivals_to_close.unwrap_or(usize::MAX).min(spare + 1));
            }
        }
        Some(open)
    }

    /// How many replacements that the rule counts can be placed before this one.
    fn arrivals_ahead(&self, pods: &PodCounts<'a>) -> usize {
        let not_ahead = if pods.includes(self.placing.id) { self.not_ahead } else { 0 };
        pods.replacements.saturating_sub(not_ahead)
    }

    /// `demand` must be that of all the replacements which can land on these nodes.
    fn one_stays_open(&self, nodes: &[OpenNode<'a>], demand: &Demand<'a>) -> bool {
        let others = Others { demand, placing: self.placing, not_ahead: self.not_ahead };
        let nodes = in_separate_domains(nodes, &others);
        let ids: Vec<NodeId> = nodes.iter().map(|node| node.id).collect();
        let pods_to_fill: Vec<usize> = ids.iter().map(|id| others.pods_to_fill(*id)).collect();
        let filled = most_affordable(pods_to_fill.clone(), others.pods()).min(others.most_filled(&ids));
        let arrivals: Vec<usize> = nodes.iter().filter_map(|node| node.arrivals_to_close).collect();
        if nodes.len() > filled + most_affordable(arrivals, self.all_arrivals_ahead()) {
            return true;
        }
        // That counts a pod twice, once for each way to close a node. This counts it once, but as the worst pod.
        if self.has_crossing_domains() {
            return false;
        }
        let mut pods_to_close = 0_usize;
        for (node, to_fill) in nodes.iter().zip(pods_to_fill) {
            pods_to_close =
                pods_to_close.saturating_add(to_fill.min(node.arrivals_to_close.unwrap_or(usize::MAX)));
        }
        pods_to_close > self.placing.relocation.demand.pods.saturating_sub(self.not_ahead)
    }

    /// Whether one pod could close two nodes, by sharing a zone with one and a rack with the other.
    fn has_crossing_domains(&self) -> bool {
        let keys = self.limits.iter().map(|(pods, _)| pods.counted.topology_key());
        HashSet::<&str>::from_iter(keys.filter(|key| !key.is_empty() && *key != Node::HOSTNAME)).len() > 1
    }

    /// One pod closes a domain under each topology key, however many rules count it there.
    fn all_arrivals_ahead(&self) -> usize {
        let mut seen = HashSet::default();
        let mut arrivals = 0;
        for (pods, _) in &self.limits {
            if seen.insert((pods.counted.topology_key(), &pods.sets)) {
                arrivals += self.arrivals_ahead(pods);
            }
        }
        arrivals
    }
}

/// One pod can close all the nodes of a domain. So of each domain, only the node that is hardest to fill counts.
fn in_separate_domains<'a, 'n>(nodes: &'n [OpenNode<'a>], others: &Others) -> Vec<&'n OpenNode<'a>> {
    let mut nodes: Vec<&OpenNode> = nodes.iter().collect();
    nodes.sort_by_cached_key(|node| std::cmp::Reverse(others.pods_to_fill(node.id)));
    let mut taken = HashSet::default();
    nodes.retain(|node| {
        let is_separate = node.contested_domains.iter().all(|domain| !taken.contains(domain));
        if is_separate {
            taken.extend(node.contested_domains.iter().copied());
        }
        is_separate
    });
    nodes
}

impl Placing<'_, '_> {
    /// Whether the node's room and its staying pods would let one of the replacements in.
    fn may_use(&self, id: NodeId) -> bool {
        let node = self.node(id);
        let is_free_of =
            |pods: &PodCounts| pods.counted.domain_of(node).is_none_or(|domain| pods.staying(domain) == 0);
        self.replacement.filter.passes(self.relocation.entry(id)) && self.apart().all(is_free_of)
    }
}
