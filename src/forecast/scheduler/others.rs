//! How many nodes the other replacements can fill before one pod has its turn.

use std::collections::BTreeMap;

use super::node_table::NodeId;
use super::relocation::{Demand, Placing};

/// How many of these prices the budget can pay, the lowest first.
pub(super) fn most_affordable(mut prices: Vec<usize>, mut budget: usize) -> usize {
    prices.sort_unstable();
    let mut bought = 0;
    for price in prices {
        let Some(left) = budget.checked_sub(price) else { break };
        budget = left;
        bought += 1;
    }
    bought
}

/// The resources that the replacements ahead of one pod ask for.
pub(super) struct Others<'a, 'r, 'o> {
    pub demand: &'o Demand<'a>,
    pub placing: &'o Placing<'a, 'r>,
    /// How many of the pods just like it do not come before it, itself included.
    pub not_ahead: usize,
}

impl Others<'_, '_, '_> {
    pub fn pods(&self) -> usize {
        self.demand.pods.saturating_sub(self.not_ahead)
    }

    /// Each amount of the resource, the largest first, with how many of them ask for it.
    fn amounts(&self, resource: &str, own: i64) -> impl Iterator<Item = (usize, usize)> {
        let amounts: Option<&BTreeMap<i64, usize>> = self.demand.by_resource.get(resource);
        amounts.into_iter().flatten().rev().map(move |(amount, pods)| {
            let pods = if *amount == own { pods.saturating_sub(self.not_ahead) } else { *pods };
            (usize::try_from(*amount).unwrap_or(usize::MAX), pods)
        })
    }

    /// How much of the resource must be taken before the pod no longer fits on the node.
    fn amount_to_fill(&self, id: NodeId, resource: &str, own: i64) -> usize {
        let spare = self.placing.relocation.entry(id).free.get(resource).saturating_sub(own);
        usize::try_from(spare).unwrap_or_default().saturating_add(1)
    }

    /// The fewest of them that leave too little of some resource on the node. `usize::MAX` if not even all do.
    pub fn pods_to_fill(&self, id: NodeId) -> usize {
        let mut fewest = usize::MAX;
        for (resource, own) in self.placing.replacement.filter.resources() {
            let mut missing = self.amount_to_fill(id, resource, own);
            let mut pods = 0;
            for (amount, available) in self.amounts(resource, own) {
                let taken = available.min(missing.div_ceil(amount));
                pods += taken;
                missing = missing.saturating_sub(taken.saturating_mul(amount));
                if missing == 0 {
                    fewest = fewest.min(pods);
                    break;
                }
            }
        }
        fewest
    }

    /// How many of the nodes they can fill, going by their total of each resource.
    pub fn most_filled(&self, nodes: &[NodeId]) -> usize {
        let mut filled = 0;
        for (resource, own) in self.placing.replacement.filter.resources() {
            let prices: Vec<usize> = nodes.iter().map(|id| self.amount_to_fill(*id, resource, own)).collect();
            // A large pod fills one node, and what it has beyond that fills no other.
            let highest_price = prices.iter().copied().max().unwrap_or_default();
            let useful = self
                .amounts(resource, own)
                .map(|(amount, pods)| amount.min(highest_price).saturating_mul(pods));
            filled += most_affordable(prices, useful.fold(0, usize::saturating_add));
        }
        filled
    }
}
