//! The most replacements that could be placed, if the scheduler made every choice in their favour.

use foldhash::HashMap;

use super::census::ByDomain;
use super::node_table::NodeId;
use super::pod_rules::{PodCounts, SpreadRule};
use super::pod_set::{OldPods, SetId};
use super::relocation::Placing;

/// A rule that lets each domain take only so many of the replacements.
struct DomainLimit<'a, 'r> {
    pods: &'r PodCounts<'a>,
    /// The most counted pods that a domain can end up with.
    most: usize,
}

impl<'a, 'r> Placing<'a, 'r> {
    /// `alike` are the sets that are placed, with this one among them. It stops counting at their number of pods.
    pub fn most_places(&self, alike: &[SetId]) -> usize {
        let wanted = self.pods_in(alike);
        let mut limits = Vec::new();
        for pods in self.apart() {
            limits.push(DomainLimit { pods, most: 1 });
        }
        for rule in &self.rules.spread {
            let pods = &self.relocation.counts[rule.pods];
            // A pod that the rule does not count may join a domain that is at the limit.
            let most = self.highest_minimum(rule, alike).saturating_add(rule.constraint.max_skew as usize);
            limits.push(DomainLimit { pods, most: most.saturating_add(usize::from(!rule.counts_itself)) });
        }
        let mut tallies = vec![DomainTally::default(); limits.len()];
        let mut by_resources = 0_usize;
        for id in self.open_nodes().filter(|id| self.may_join_its_peers(*id, alike)) {
            let Some(places) = self.places_on(id, &limits, &mut tallies) else { continue };
            by_resources = by_resources.saturating_add(places);
            if by_resources >= wanted && tallies.iter().all(|tally| tally.places >= wanted) {
                return wanted;
            }
        }
        tallies.iter().map(|tally| tally.places).fold(by_resources.min(wanted), usize::min)
    }

    pub(super) fn pods_in(&self, sets: &[SetId]) -> usize {
        sets.iter().map(|id| self.relocation.sets[id.0].size).sum()
    }

    /// The places on one node, which are added to the tally of each limit. `None` if some limit allows none.
    fn places_on(
        &self,
        id: NodeId,
        limits: &[DomainLimit<'a, 'r>],
        tallies: &mut [DomainTally<'a>],
    ) -> Option<usize> {
        let node = self.node(id);
        let mut places = self.replacement.filter.capacity(self.relocation.entry(id));
        let mut allowances = Vec::new();
        for (index, limit) in limits.iter().enumerate() {
            let Some(domain) = limit.pods.counted.domain_of(node) else {
                let is_a_spread = index >= self.rules.apart.len();
                if is_a_spread {
                    return None;
                }
                allowances.push(None);
                continue;
            };
            let allowed =
                limit.most.checked_sub(self.fewest_in(limit.pods, domain)).filter(|left| *left > 0)?;
            // Replacements that the rule does not count do not use up its allowance.
            let uses_it_up = limit.pods.includes(self.id);
            if uses_it_up {
                places = places.min(allowed);
            }
            allowances.push(uses_it_up.then_some((domain, allowed)));
        }
        for (tally, allowance) in tallies.iter_mut().zip(allowances) {
            tally.add(places, allowance);
        }
        Some(places)
    }

    /// Whether the pods that its affinity asks for are, or may come to be, in the node's domains.
    fn may_join_its_peers(&self, id: NodeId, alike: &[SetId]) -> bool {
        self.together().all(|peers| {
            let Some(domain) = peers.counted.domain_of(self.node(id)) else { return false };
            let is_there = peers.staying(domain) + peers.leaving(domain) > 0;
            let may_come = peers
                .sets
                .iter()
                .any(|other| !alike.contains(other) && self.may_land_in(*other, peers, domain));
            let may_be_first = self.may_be_first() && self.set.old_pods != OldPods::Stay;
            is_there || may_come || may_be_first
        })
    }

    fn may_land_in(&self, other: SetId, pods: &PodCounts<'a>, domain: &str) -> bool {
        let Some(placing) = self.relocation.placing(other) else { return false };
        placing.open_nodes().any(|id| pods.counted.domain_of(self.node(id)) == Some(domain))
    }

    /// The highest that the count of the emptiest domain can be while a replacement is placed.
    fn highest_minimum(&self, rule: &SpreadRule<'a>, alike: &[SetId]) -> usize {
        let domains = self.domains_of(rule);
        if domains.len() < rule.constraint.min_domains as usize {
            return 0;
        }
        let pods = &self.relocation.counts[rule.pods];
        let arrivals = self.most_arrivals(pods);
        let other_replacements = pods.replacements.saturating_sub(usize::from(rule.counts_itself));
        let drained = self.drained_nodes_by_domain(pods);
        let mut lowest = usize::MAX;
        for (domain, nodes) in domains.iter() {
            // Once all its nodes have the cordon's taint, such a rule no longer counts the domain.
            if rule.constraint.honors_taints && drained.get(domain) == Some(nodes) {
                continue;
            }
            let arriving = arrivals.get(domain).copied().unwrap_or_default().min(other_replacements);
            let old = pods.staying(domain) + pods.leaving(domain);
            lowest = lowest.min(old.saturating_sub(self.surely_gone_from(pods, domain, alike)) + arriving);
        }
        lowest
    }

    /// A replacement comes only once its old pod is terminating, and a spread does not count such a pod.
    fn surely_gone_from(&self, pods: &PodCounts<'a>, domain: &str, alike: &[SetId]) -> usize {
        let mut placings = alike.iter().filter_map(|id| self.relocation.placing(*id));
        usize::from(
            placings.all(|one| one.set.old_pods != OldPods::Stay && one.own_old_pod_in(pods, domain) > 0),
        )
    }

    /// How many counted replacements each domain has the resources for.
    fn most_arrivals(&self, pods: &PodCounts<'a>) -> ByDomain<'a> {
        let mut arrivals = ByDomain::default();
        for list in self.relocation.alike(&pods.sets) {
            let Some(placing) = list.first().and_then(|id| self.relocation.placing(*id)) else { continue };
            for id in placing.open_nodes() {
                let Some(domain) = pods.counted.domain_of(self.node(id)) else { continue };
                let places = placing.replacement.filter.capacity(self.relocation.entry(id));
                let sum = arrivals.entry(domain).or_default();
                *sum = sum.saturating_add(places);
            }
        }
        arrivals
    }

    pub(super) fn drained_nodes_by_domain(&self, pods: &PodCounts<'a>) -> ByDomain<'a> {
        let mut drained = ByDomain::default();
        for domain in self.relocation.drained_nodes().filter_map(|node| pods.counted.domain_of(node)) {
            *drained.entry(domain).or_default() += 1;
        }
        drained
    }
}

/// The places that one limit allows on the nodes so far.
#[derive(Clone, Default)]
struct DomainTally<'a> {
    places: usize,
    used: HashMap<&'a str, usize>,
}

impl<'a> DomainTally<'a> {
    /// `allowance` is the node's domain with the most that it may take, if the limit applies to the node.
    fn add(&mut self, places: usize, allowance: Option<(&'a str, usize)>) {
        let mut added = places;
        if let Some((domain, allowed)) = allowance {
            let used = self.used.entry(domain).or_default();
            added = places.min(allowed.saturating_sub(*used));
            *used += added;
        }
        self.places = self.places.saturating_add(added);
    }
}
