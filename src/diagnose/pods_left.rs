//! The pods that the holders of a node have yet to remove, each with what keeps it there.

use super::Assessment;
use crate::claim::Claim;
use crate::rules::blockers::{Blockers, EvictionBlocker, Passes};
use crate::rules::drain::{DrainRules, Evictions};
use crate::snapshot::{Pod, View};

impl<'a> Assessment<'a> {
    /// The pods that `claim` needs gone, and that stay. Those that its own rules forbid come first.
    pub fn pods_in_the_way_of(&self, claim: &Claim, view: &View<'a>) -> Vec<Blockers<'a>> {
        let Some(evictions) = self.evictions(claim, view) else { return Vec::new() };
        let any_drain = DrainRules::allowing_all();
        let mut staying: Vec<Blockers> = Vec::new();
        for (pod, why) in &evictions.forbidden {
            let blocker = EvictionBlocker::forbidden(pod, format!("{} may not evict it: {why}", claim.id));
            let known = staying.iter().position(|blockers| std::ptr::eq(blockers.pod, *pod));
            let blockers = known.map_or_else(|| Blockers::of(pod, &any_drain, view), |at| staying.remove(at));
            staying.push(blockers.and(blocker));
        }
        for pod in evictions.pods {
            if staying.iter().any(|blockers| std::ptr::eq(blockers.pod, pod)) {
                continue;
            }
            staying.extend(lasting_blockers(pod, view));
        }
        staying
    }

    /// The pods that a drain would still have to remove from a node that is out of service. The blocked come first.
    pub fn pods_left(&self, view: &View<'a>) -> Vec<(&'a Pod, Option<Blockers<'a>>)> {
        let Some(node) = self.subject.node() else { return Vec::new() };
        if !node.bit.on && self.holders().next().is_none() {
            return Vec::new();
        }
        let of_claims: Vec<_> =
            self.holders().flat_map(|claim| self.pods_in_the_way_of(claim, view)).collect();
        let mut left = Vec::new();
        for pod in Evictions::of_all(node.name(), view).pods {
            if pod.is_finished() && pod.meta.deletion_timestamp.is_none() {
                continue;
            }
            let of_a_claim = of_claims.iter().find(|blockers| std::ptr::eq(blockers.pod, pod)).cloned();
            left.push((pod, of_a_claim.or_else(|| lasting_blockers(pod, view))));
        }
        left.sort_by_key(|(_, blockers)| blockers.is_none());
        left
    }
}

/// What keeps the pod on its node whoever drains it, unless all of that passes soon.
fn lasting_blockers<'a>(pod: &'a Pod, view: &View<'a>) -> Option<Blockers<'a>> {
    Some(Blockers::of(pod, &DrainRules::allowing_all(), view))
        .filter(|blockers| blockers.passes() > Passes::Soon)
}
