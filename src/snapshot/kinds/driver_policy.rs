//! A ClusterPolicy, NVIDIADriver, NicClusterPolicy or NicNodePolicy.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Shape, Tree, fields, record};
use crate::snapshot::amount::amount;
use crate::snapshot::eviction::{EVICTION, JOB_WAIT, eviction, job_wait};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Amount, EvictionSpec, JobWait, Kind, Meta};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DriverPolicy {
    pub meta: Meta,
    pub upgrade: Option<UpgradePolicy>,
    /// The driver's `version`: the start of an image's tag, or a digest.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub driver_version: String,
    /// `spec.driver.useNvidiaDriverCRD`.
    pub uses_driver_crd: bool,
    /// `spec.driver.enabled` is false.
    pub driver_disabled: bool,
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

const UPGRADE_POLICY: Shape = record![
    "autoUpgrade", "maxParallelUpgrades", "maxUnavailable",
    "waitForCompletion": JOB_WAIT, "podDeletion": EVICTION, "drain": EVICTION,
];

impl KindView for DriverPolicy {
    const FIELDS: Fields = fields!["spec": record![
        "driver": record!["upgradePolicy": UPGRADE_POLICY, "useNvidiaDriverCRD", "enabled", "version"],
        "ofedDriver": record!["upgradePolicy": UPGRADE_POLICY, "version"],
        "upgradePolicy": UPGRADE_POLICY, "version", "sandboxWorkloads": record!["enabled"],
    ]];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let driver = match meta.kind {
            Kind::ClusterPolicy => object.at("spec.driver"),
            Kind::NvidiaDriver => object.at("spec"),
            _ => object.at("spec.ofedDriver"),
        };
        Ok(DriverPolicy {
            meta,
            upgrade: driver.at("upgradePolicy").optional(upgrade_policy)?,
            driver_version: driver.at("version").text().unwrap_or_default(),
            uses_driver_crd: object.at("spec.driver.useNvidiaDriverCRD").flag()?,
            driver_disabled: object.at("spec.driver.enabled").optional(Tree::flag)? == Some(false),
            sandbox_workloads: object.at("spec.sandboxWorkloads.enabled").flag()?,
        })
    }
}

fn upgrade_policy(policy: &Tree) -> Read<'_, UpgradePolicy> {
    Ok(UpgradePolicy {
        auto_upgrade: policy.at("autoUpgrade").optional(Tree::flag)?,
        max_parallel_upgrades: policy.at("maxParallelUpgrades").optional(Tree::count)?,
        max_unavailable: policy.at("maxUnavailable").optional(amount)?,
        wait_for_completion: policy.at("waitForCompletion").optional(job_wait)?,
        pod_deletion: policy.at("podDeletion").optional(eviction)?,
        drain: policy.at("drain").optional(eviction)?,
    })
}
