//! Pods and the built-in kinds around them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Labels, Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pod {
    pub meta: Meta,
    /// `spec.nodeName`; empty while unbound.
    pub node: String,
    pub phase: PodPhase,
    /// The `Ready` condition, which is what disruption budgets go by.
    pub ready_condition: bool,
    pub has_empty_dir: bool,
    /// A container (not an init container) has a limit or request that [`Pod::is_gpu_resource`].
    pub requests_gpu: bool,
    /// Names of its ResourceClaims: `spec.resourceClaims[].resourceClaimName` and
    /// `status.resourceClaimStatuses[].resourceClaimName`.
    pub resource_claims: Vec<String>,
    /// From `status.containerStatuses`.
    pub containers: Vec<Container>,
    /// One for each of `spec.initContainers` or `status.initContainerStatuses`, joined by name.
    pub init_containers: Vec<Container>,
    /// The first non-empty value, init containers first, of each variable that some actor reads.
    pub env: BTreeMap<String, String>,
}

impl Pod {
    pub fn is_gpu_resource(name: &str) -> bool {
        name.starts_with("nvidia.com/gpu") || name.starts_with("nvidia.com/mig-")
    }

    /// Ready as the upgrade controller means it.
    pub fn is_ready(&self) -> bool {
        self.phase == PodPhase::Running
            && !self.containers.is_empty()
            && self.containers.iter().all(|container| container.ready)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub fn is_running_or_pending(&self) -> bool {
        matches!(self.phase, PodPhase::Running | PodPhase::Pending)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum PodPhase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub ready: bool,
    pub restarts: u32,
    /// `state.terminated` with exit code 0.
    pub completed: bool,
    /// `state.running.startedAt`.
    pub running_since: Option<Timestamp>,
    /// `state.waiting.reason`.
    pub waiting: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Deployment {
    pub meta: Meta,
    /// `spec.template.metadata.labels`.
    pub pod_labels: Labels,
    /// As [`Pod::env`], of the template.
    pub env: BTreeMap<String, String>,
    /// `status.readyReplicas`.
    pub ready_replicas: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DaemonSet {
    pub meta: Meta,
    /// `spec.selector.matchLabels`.
    pub match_labels: Labels,
    /// As [`Pod::env`], of the template.
    pub env: BTreeMap<String, String>,
    /// `status.desiredNumberScheduled`.
    pub desired: u32,
}

impl DaemonSet {
    pub fn owns(&self, pod: &Pod) -> bool {
        pod.meta.namespace == self.meta.namespace
            && pod.meta.owners.first().is_some_and(|owner| owner.name == self.meta.name)
    }
}

/// A ControllerRevision.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Revision {
    pub meta: Meta,
    pub revision: i64,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Budget {
    pub meta: Meta,
    /// `None` matches nothing, an empty selector the whole namespace.
    pub selector: Option<Selector>,
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    /// `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub always_allows_unhealthy: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Lease {
    pub meta: Meta,
    /// `spec.holderIdentity`.
    pub holder: String,
    /// `spec.renewTime`.
    pub renewed: Option<Timestamp>,
    /// `spec.leaseDurationSeconds`.
    pub duration_seconds: i64,
}

impl Lease {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        let lifetime = SignedDuration::from_secs(self.duration_seconds);
        self.renewed.is_none_or(|renewed| now.duration_since(renewed) > lifetime)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResourceClaim {
    pub meta: Meta,
    /// `status.allocation.devices.results` has one of driver `gpu.nvidia.com` without `adminAccess`.
    pub has_gpu: bool,
}
