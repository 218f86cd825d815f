//! The pods that an upgrade must remove before it restarts the driver.

use jiff::SignedDuration;

use super::{Driver, Policy};
use crate::rules::blockers::Blockers;
use crate::rules::drain::{DrainRules, Filters};
use crate::snapshot::{EvictionSpec, Gap, Kind, Pod, Query, ResourceClaim, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EvictionKind {
    GpuPods,
    Drain,
}

pub(crate) struct Eviction<'a> {
    pub pods: Vec<&'a Pod>,
    /// Pods that the policy does not allow to evict, with the reason. With one, none is evicted.
    pub blocked: Vec<(&'a Pod, String)>,
    /// A flaw in the policy itself.
    pub flaw: Option<String>,
    /// `None` waits for ever.
    pub timeout: Option<SignedDuration>,
}

impl<'a> Eviction<'a> {
    pub fn of(
        kind: EvictionKind,
        driver: Driver,
        policy: &Policy,
        node: &str,
        view: &View<'a>,
    ) -> Result<Self, Gap> {
        let mut pods = view.pods_on(node).complete()?;
        let spec = match kind {
            EvictionKind::Drain => policy.drain_spec(driver),
            EvictionKind::GpuPods => {
                pods.retain(|pod| uses_a_gpu(pod, view));
                EvictionSpec {
                    pod_selector: String::new(),
                    ..policy.pod_deletion.clone().unwrap_or_default()
                }
            }
        };
        let seconds = spec.timeout_seconds.unwrap_or(300);
        let timeout = (seconds > 0).then(|| SignedDuration::from_secs(seconds.into()));
        let sorted = match Filters::of(&spec) {
            Ok(filters) => filters.sort(pods, view),
            Err(flaw) => {
                return Ok(Eviction { pods: Vec::new(), blocked: Vec::new(), flaw: Some(flaw), timeout });
            }
        };
        let mut blocked = Vec::new();
        for (pod, obstacles) in sorted.blocked {
            for obstacle in obstacles {
                if let crate::rules::drain::Obstacle::DaemonSetUnread(gap) = obstacle {
                    return Err(gap);
                }
                blocked.push((pod, obstacle.describe()));
            }
        }
        if kind == EvictionKind::GpuPods {
            blocked.extend(
                sorted
                    .spared
                    .into_iter()
                    .map(|pod| (pod, "it uses a GPU, and no eviction removes it".to_owned())),
            );
        }
        Ok(Eviction { pods: sorted.removable, blocked, flaw: None, timeout })
    }

    pub fn is_done(&self) -> bool {
        self.pods.is_empty() && self.impasse().is_none()
    }

    /// Why the policy lets nothing be evicted.
    pub fn impasse(&self) -> Option<String> {
        let first = self
            .blocked
            .first()
            .map(|(pod, why)| format!("{} may not be evicted: {why}", pod.meta.reference()));
        self.flaw.clone().or(first)
    }

    /// What stands in the way now: the policy, or what keeps a pod from any drain.
    pub fn obstruction(&self, view: &View<'a>) -> Option<String> {
        if let Some(impasse) = self.impasse() {
            return Some(impasse);
        }
        let any_drain = DrainRules::allowing_all();
        let mut blockers = self.pods.iter().map(|pod| Blockers::of(pod, &any_drain, view));
        let first = blockers.find(Blockers::may_delay_a_drain)?;
        Some(format!("{}: {}", first.pod.meta.reference(), first.with_timings()))
    }
}

/// A claim that cannot be read counts, as it does upstream.
pub(crate) fn uses_a_gpu(pod: &Pod, view: &View) -> bool {
    let claims_one = |name: &String| {
        let query = Query::all(Kind::ResourceClaim).within(&pod.meta.namespace).named(name);
        view.first::<ResourceClaim>(query).found().is_none_or(|claim| claim.has_gpu)
    };
    pod.is_running_or_pending() && (pod.requests_gpu || pod.resource_claims.iter().any(claims_one))
}
