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
        let mut staying = forbidden_by(claim, &evictions, view);
        for pod in evictions.pods {
            if staying.iter().any(|blockers| std::ptr::eq(blockers.pod, pod)) {
                continue;
            }
            staying.extend(lasting_blockers(pod, view));
        }
        staying
    }

    /// The pods that a drain would still have to remove from a node that is out of service.
    pub fn pods_to_remove(&self, view: &View<'a>) -> Vec<&'a Pod> {
        let Some(node) = self.subject.node() else { return Vec::new() };
        if !node.bit.on && self.holders().next().is_none() {
            return Vec::new();
        }
        let mut pods = Evictions::of_all(node.name(), view).pods;
        pods.retain(|pod| !pod.is_finished() || pod.meta.deletion_timestamp.is_some());
        pods
    }

    /// The pods to remove, each with what keeps it. The blocked come first.
    pub fn pods_left(&self, view: &View<'a>) -> Vec<(&'a Pod, Option<Blockers<'a>>)> {
        self.first_pods_left(usize::MAX, view)
    }

    /// The first `most` of [`Assessment::pods_left`]. It looks no further once so many are blocked.
    pub fn first_pods_left(&self, most: usize, view: &View<'a>) -> Vec<(&'a Pod, Option<Blockers<'a>>)> {
        let pods = self.pods_to_remove(view);
        if pods.is_empty() {
            return Vec::new();
        }
        let mut forbidden = Vec::new();
        for claim in self.holders() {
            forbidden
                .extend(self.evictions(claim, view).map(|evictions| forbidden_by(claim, &evictions, view)));
        }
        let mut blocked = Vec::new();
        let mut free = Vec::new();
        for pod in pods {
            if blocked.len() >= most {
                break;
            }
            let by_a_claim = forbidden.iter().flatten().find(|blockers| std::ptr::eq(blockers.pod, pod));
            match by_a_claim.cloned().or_else(|| lasting_blockers(pod, view)) {
                Some(blockers) => blocked.push((pod, Some(blockers))),
                None => free.push((pod, None)),
            }
        }
        blocked.into_iter().chain(free).take(most).collect()
    }
}

/// The pods that the claim's own rules do not let it evict.
fn forbidden_by<'a>(claim: &Claim, evictions: &Evictions<'a>, view: &View<'a>) -> Vec<Blockers<'a>> {
    let any_drain = DrainRules::allowing_all();
    let mut staying: Vec<Blockers> = Vec::new();
    for (pod, why) in &evictions.forbidden {
        let blocker = EvictionBlocker::forbidden(pod, format!("{} may not evict it: {why}", claim.id));
        let known = staying.iter().position(|blockers| std::ptr::eq(blockers.pod, *pod));
        let blockers = known.map_or_else(|| Blockers::of(pod, &any_drain, view), |at| staying.remove(at));
        staying.push(blockers.and(blocker));
    }
    staying
}

/// What keeps the pod on its node whoever drains it, unless all of that passes soon.
fn lasting_blockers<'a>(pod: &'a Pod, view: &View<'a>) -> Option<Blockers<'a>> {
    Some(Blockers::of(pod, &DrainRules::allowing_all(), view))
        .filter(|blockers| blockers.passes() > Passes::Soon)
}
