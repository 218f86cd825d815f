//! The custom resources of the programs that cordon nodes.

use serde::{Deserialize, Serialize};

use super::{Meta, Selector};

/// A count or a percentage, as in `maxUnavailable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Amount::Count(count) => count as usize,
            Amount::Percent(percent) => total.saturating_mul(percent as usize).div_ceil(100),
        }
    }

    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Amount::Count(count) => count as usize,
            Amount::Percent(percent) => total.saturating_mul(percent as usize) / 100,
        }
    }
}

/// A ClusterPolicy, NVIDIADriver, NicClusterPolicy or NicNodePolicy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DriverPolicy {
    pub meta: Meta,
    /// `spec.driver.upgradePolicy`, `spec.upgradePolicy` (NVIDIADriver) or
    /// `spec.ofedDriver.upgradePolicy` (Nic policies).
    pub upgrade: Option<UpgradePolicy>,
    /// `spec.driver.useNvidiaDriverCRD`.
    pub uses_driver_crd: bool,
    /// `spec.sandboxWorkloads.enabled`.
    pub sandbox_workloads: bool,
}

/// As written: the defaults differ by kind, and `rules` fills them in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UpgradePolicy {
    pub auto_upgrade: Option<bool>,
    pub max_parallel_upgrades: Option<u32>,
    pub max_unavailable: Option<Amount>,
    pub wait_for_completion: Option<JobWait>,
    pub pod_deletion: Option<EvictionSpec>,
    pub drain: Option<EvictionSpec>,
}

/// A policy's `waitForCompletion`, or a NodeMaintenance's `waitForPodCompletion`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobWait {
    pub pod_selector: String,
    /// 0 waits for ever.
    pub timeout_seconds: u32,
}

/// A policy's `drain` or `podDeletion`, or a NodeMaintenance's `drainSpec`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EvictionSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable: Option<bool>,
    pub force: bool,
    pub delete_empty_dir: bool,
    pub pod_selector: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
}

/// NVIDIA's NodeMaintenance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Maintenance {
    pub meta: Meta,
    /// `spec.nodeName`.
    pub node: String,
    /// `spec.requestorID`.
    pub owner: String,
    /// `spec.additionalRequestors`.
    pub additional: Vec<String>,
    /// `spec.cordon`, which the API defaults to true.
    pub cordon: bool,
    pub wait: Option<JobWait>,
    pub drain: Option<EvictionSpec>,
    /// `drainSpec.podEvictionFilters` is not empty.
    pub filters_evictions: bool,
    pub phase: MaintenancePhase,
    /// `status.drain.waitForEviction`, as `namespace/name`.
    pub waits_for_eviction: Vec<String>,
}

/// The `reason` of the `Ready` condition, in the order that the operator passes through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum MaintenancePhase {
    /// No condition yet, or one with an empty reason.
    #[default]
    New,
    Pending,
    Scheduled,
    Cordon,
    WaitForPodCompletion,
    Draining,
    Ready,
    RequestorFailed,
    /// A reason that this version does not know.
    #[serde(other)]
    Unknown,
}

/// A MaintenanceOperatorConfig.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MaintenanceConfig {
    pub meta: Meta,
    /// `spec.maxParallelOperations`.
    pub max_parallel: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    /// `spec.maxNodeMaintenanceTimeSeconds`.
    pub max_seconds: Option<u32>,
}

/// A Skyhook or a NodeWright.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Skyhook {
    pub meta: Meta,
    /// `spec.nodeSelectors`; empty matches every node.
    pub selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Infrastructure {
    pub meta: Meta,
    /// `status.controlPlaneTopology`.
    pub topology: String,
}

/// medik8s's NodeMaintenance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Medik8sMaintenance {
    pub meta: Meta,
    /// `spec.nodeName`.
    pub node: String,
    pub reason: String,
    /// `status.phase`.
    pub phase: String,
}

/// A Plan of the system-upgrade-controller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UpgradePlan {
    pub meta: Meta,
    /// `spec.cordon` is true, or `spec.drain` is present.
    pub cordons: bool,
    /// `spec.drain` is present, without `disableEviction`.
    pub evicts: bool,
    /// `status.applying`.
    pub applying: Vec<String>,
}
