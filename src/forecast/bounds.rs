//! What can be said of the replacements without trying every order: that room is sure, or that there is too little.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::leavers::Leavers;
use super::neighbours::{Neighbours, Presence, SpreadRule};
use super::node_table::NodeTable;
use crate::snapshot::Needs;

/// A spread over more domains than this is one over nodes or racks.
const MOST_ZONES: usize = 12;

/// The pods of one drain, and the cluster that they must fit into.
pub(super) struct Relocation<'a, 't> {
    pub table: &'t NodeTable<'a>,
    pub groups: &'t [Leavers<'a>],
    pub neighbours: Vec<Neighbours<'a>>,
    pub drained: HashSet<usize>,
    /// Of all replacements together, by resource.
    demand: BTreeMap<&'a str, Demand>,
}

#[derive(Default)]
struct Demand {
    total: i64,
    largest: i64,
    pods: i64,
}

impl<'a, 't> Relocation<'a, 't> {
    pub fn new(
        table: &'t NodeTable<'a>,
        groups: &'t [Leavers<'a>],
        neighbours: Vec<Neighbours<'a>>,
        drained: HashSet<usize>,
    ) -> Self {
        let mut demand = BTreeMap::<_, Demand>::new();
        for (needs, pods) in groups.iter().filter_map(|group| Some((group.needs?, group.pods.len() as i64))) {
            for (name, amount) in needs.requests.iter().filter(|(_, amount)| *amount > 0) {
                let sum = demand.entry(name).or_default();
                sum.total = sum.total.saturating_add(amount.saturating_mul(pods));
                (sum.largest, sum.pods) = (sum.largest.max(amount), sum.pods + pods);
            }
        }
        Relocation { table, groups, neighbours, drained, demand }
    }

    /// Whether the replacements could together use up a resource of the node.
    pub fn is_scarce(&self, resource: &str, at: usize) -> bool {
        self.demand.get(resource).is_some_and(|demand| demand.total > self.table.free[at].get(resource))
    }

    fn open_to(&self, group: usize, needs: &'a Needs) -> impl Iterator<Item = usize> {
        self.table.open_to(&self.groups[group], needs).filter(|at| !self.drained.contains(at))
    }

    /// How many replacements a rule counts, beside one of `group`.
    fn rivals(&self, pods: &Presence, group: usize) -> usize {
        let replaced = pods.groups.iter().filter(|other| self.groups[**other].needs.is_some());
        replaced.map(|other| self.groups[*other].pods.len() - usize::from(*other == group)).sum()
    }

    /// The nodes that one of the group might get, in some order of events.
    pub fn possible_nodes(&self, group: usize, needs: &'a Needs) -> impl Iterator<Item = usize> {
        let (rules, table) = (&self.neighbours[group], self.table);
        let most_least = move |rule: &SpreadRule| match () {
            // A cordon's taint may take a domain out of the count.
            () if rule.spread.honors_taints => u32::MAX,
            () if rule.has_too_few_domains() => 0,
            () => {
                let least = rule.least(&[], |domain| rule.pods.staying(domain) + rule.pods.leaving(domain));
                least.saturating_add(self.rivals(&rule.pods, group) as u32)
            }
        };
        let limits: Vec<_> =
            rules.spread.iter().map(|rule| most_least(rule).saturating_add(rule.spread.max_skew)).collect();
        self.open_to(group, needs).filter(move |at| {
            let staying = |pods: &Presence<'a>| pods.domain(table, *at).map(|domain| pods.staying(domain));
            let may_join = |pods: &Presence<'a>| {
                let may_come = !pods.groups.is_empty() || (rules.may_be_first && !pods.has_any_staying());
                staying(pods).is_some_and(|staying| staying > 0 || may_come)
            };
            let is_within = |(rule, limit): (&SpreadRule<'a>, &u32)| {
                staying(&rule.pods).is_some_and(|staying| staying + u32::from(rule.counts_itself) <= *limit)
            };
            rules.apart.iter().all(|pods| staying(pods).unwrap_or_default() == 0)
                && rules.together.iter().all(|pods| may_join(pods))
                && rules.spread.iter().zip(&limits).all(is_within)
        })
    }

    /// No more of the group's kind than this can be placed. It stops counting at `enough`.
    pub fn most_places(&self, group: usize, needs: &'a Needs, enough: usize) -> usize {
        let avoids_itself = self.neighbours[group].apart.iter().find(|pods| pods.groups.contains(&group));
        let (mut places, mut domains) = (0_usize, HashSet::new());
        for at in self.possible_nodes(group, needs) {
            let asked = needs.requests.iter().filter(|(_, amount)| *amount > 0);
            let fit =
                asked.map(|(name, amount)| self.table.free[at].get(name) / amount).min().unwrap_or_default();
            places =
                places.saturating_add(match avoids_itself.and_then(|pods| pods.domain(self.table, at)) {
                    Some(domain) => usize::from(domains.insert(domain)),
                    None => fit.try_into().unwrap_or_default(),
                });
            if places >= enough {
                break;
            }
        }
        places
    }

    /// Whether each pod of the group finds a node, wherever all the others have gone before it.
    pub fn is_sure_to_fit(&self, group: usize, needs: &'a Needs) -> bool {
        let rules = &self.neighbours[group];
        // The domain with the fewest pods is always allowed, so room in every domain is enough.
        let in_every_zone = |rule: &SpreadRule<'a>| {
            let has_room = |zone: &&str| {
                self.has_spare_nodes(group, needs, &[], |at| rule.pods.domain(self.table, at) == Some(zone))
            };
            !rule.has_too_few_domains()
                && !rule.spread.honors_taints
                && (1..=MOST_ZONES).contains(&rule.domains.sizes.len())
                && rule.domains.sizes.keys().all(has_room)
        };
        matches!(&rules.spread[..], [only] if in_every_zone(only))
            || self.has_spare_nodes(group, needs, &rules.spread, |_| true)
    }

    /// Whether more nodes are open to one pod of the group than all other replacements together can close.
    fn has_spare_nodes(
        &self,
        group: usize,
        needs: &'a Needs,
        spread: &[SpreadRule<'a>],
        is_wanted: impl Fn(usize) -> bool,
    ) -> bool {
        let (rules, table) = (&self.neighbours[group], self.table);
        let home = table.place_of(&self.groups[group].pod.node);
        // The old pods that a budget may keep where they are.
        let lingering = |pods: &Presence<'a>, domain| {
            let is_its_own = pods.groups.contains(&group)
                && home.and_then(|home| pods.domain(table, home)) == Some(domain);
            let may_linger = pods.groups.iter().any(|other| self.groups[*other].budget.is_some());
            if may_linger { pods.leaving(domain).saturating_sub(is_its_own.into()) } else { 0 }
        };
        let present = |pods: &Presence<'a>, at| {
            pods.domain(table, at).map(|domain| pods.staying(domain) + lingering(pods, domain))
        };
        let least = |rule: &SpreadRule| {
            let may_be_zero =
                rule.has_too_few_domains() || (rule.spread.honors_taints && rule.spread.min_domains > 1);
            if may_be_zero { 0 } else { rule.least(&[], |domain| rule.pods.staying(domain)) }
        };
        let limits: Vec<_> =
            spread.iter().map(|rule| least(rule).saturating_add(rule.spread.max_skew)).collect();
        let is_allowed = |at: &usize| {
            let is_within = |(rule, limit): (&SpreadRule<'a>, &u32)| {
                present(&rule.pods, *at)
                    .is_some_and(|present| present + u32::from(rule.counts_itself) <= *limit)
            };
            table.nodes[*at].is_ready()
                && is_wanted(*at)
                && rules.apart.iter().all(|pods| present(pods, *at).unwrap_or_default() == 0)
                && rules
                    .together
                    .iter()
                    .all(|pods| pods.domain(table, *at).is_some_and(|domain| pods.staying(domain) > 0))
                && spread.iter().zip(&limits).all(is_within)
        };
        // A rival closes one domain. So of each domain only one node counts.
        let contested = rules.apart.iter().chain(spread.iter().map(|rule| &rule.pods));
        let contested: Vec<_> = contested
            .map(|pods| (pods, self.rivals(pods, group)))
            .filter(|(_, rivals)| *rivals > 0)
            .collect();
        let distinct: BTreeSet<_> = contested.iter().map(|(pods, _)| (pods.key, &pods.groups)).collect();
        let rivals_of = |key: &(&str, &Vec<usize>)| {
            contested.iter().find(|(pods, _)| (pods.key, &pods.groups) == *key).map_or(0, |one| one.1)
        };
        let closed_by_rivals: usize = distinct.iter().map(rivals_of).sum();
        let (mut taken, mut nodes) = (HashSet::new(), Vec::new());
        for at in self.open_to(group, needs).filter(is_allowed) {
            let domains: Vec<_> =
                contested.iter().filter_map(|(pods, _)| Some((pods.key, pods.domain(table, at)?))).collect();
            if domains.iter().any(|domain| taken.contains(domain)) {
                continue;
            }
            taken.extend(domains);
            nodes.push(at);
            if nodes.len().is_power_of_two()
                && nodes.len() > closed_by_rivals + self.most_filled(needs, &nodes)
            {
                return true;
            }
        }
        nodes.len() > closed_by_rivals + self.most_filled(needs, &nodes)
    }

    /// How many of `nodes` the other replacements can fill so far that the pod no longer fits.
    fn most_filled(&self, needs: &Needs, nodes: &[usize]) -> usize {
        let by_resource = |(name, own): (&str, i64)| {
            let Some(demand) = self.demand.get(name).filter(|_| own > 0) else { return 0 };
            let mut to_fill: Vec<_> =
                nodes.iter().map(|at| self.table.free[*at].get(name) - own + 1).collect();
            to_fill.sort_unstable();
            let (mut amount, mut pods) = (demand.total - own, demand.pods - 1);
            let can_fill = |needed: &&i64| {
                (amount, pods) = (
                    amount.saturating_sub(**needed),
                    pods.saturating_sub((**needed - 1) / demand.largest + 1),
                );
                amount >= 0 && pods >= 0
            };
            to_fill.iter().take_while(can_fill).count()
        };
        needs.requests.iter().map(by_resource).sum()
    }
}
