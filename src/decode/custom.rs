//! The views of custom resources.

use super::common::{amount, condition, ready_condition, selector, variant};
use super::tree::{Read, Tree};
use super::writer::bit;
use crate::snapshot::{
    DriverPolicy, EvictionSpec, Infrastructure, JobWait, Kind, Maintenance, MaintenanceConfig,
    Medik8sMaintenance, Meta, Pool, Skyhook, UpgradePlan, UpgradePolicy,
};

pub(super) fn driver_policy<'a>(meta: Meta, object: &'a Tree, policy_path: &str) -> Read<'a, DriverPolicy> {
    Ok(DriverPolicy {
        meta,
        upgrade: object.at(policy_path).optional(upgrade_policy)?,
        uses_driver_crd: object.at("spec.driver.useNvidiaDriverCRD").flag()?,
        sandbox_workloads: object.at("spec.sandboxWorkloads.enabled").flag()?,
    })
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

fn job_wait(wait: &Tree) -> Read<'_, JobWait> {
    Ok(JobWait {
        pod_selector: wait.at("podSelector").text()?,
        timeout_seconds: wait.at("timeoutSeconds").count()?,
    })
}

fn eviction(spec: &Tree) -> Read<'_, EvictionSpec> {
    Ok(EvictionSpec {
        enable: spec.at("enable").optional(Tree::flag)?,
        force: spec.at("force").flag()?,
        delete_empty_dir: spec.at("deleteEmptyDir").flag()?,
        pod_selector: spec.at("podSelector").text()?,
        timeout_seconds: spec.at("timeoutSeconds").optional(Tree::count)?,
    })
}

pub(super) fn maintenance(meta: Meta, object: &Tree) -> Read<'_, Maintenance> {
    let spec = object.at("spec");
    Ok(Maintenance {
        meta,
        node: spec.at("nodeName").text()?,
        owner: spec.at("requestorID").text()?,
        additional: spec.at("additionalRequestors").each(Tree::text)?,
        cordon: spec.at("cordon").optional(Tree::flag)?.unwrap_or(true),
        wait: spec.at("waitForPodCompletion").optional(job_wait)?,
        drain: spec.at("drainSpec").optional(eviction)?,
        filters_evictions: !spec.at("drainSpec.podEvictionFilters").items()?.is_empty(),
        phase: ready_condition(object)?
            .map(|ready| variant(ready.at("reason")))
            .transpose()?
            .unwrap_or_default(),
        waits_for_eviction: object.at("status.drain.waitForEviction").each(Tree::text)?,
    })
}

pub(super) fn maintenance_config(meta: Meta, object: &Tree) -> Read<'_, MaintenanceConfig> {
    Ok(MaintenanceConfig {
        meta,
        max_parallel: object.at("spec.maxParallelOperations").optional(amount)?,
        max_unavailable: object.at("spec.maxUnavailable").optional(amount)?,
        max_seconds: object.at("spec.maxNodeMaintenanceTimeSeconds").optional(Tree::count)?,
    })
}

pub(super) fn skyhook(meta: Meta, object: &Tree) -> Read<'_, Skyhook> {
    Ok(Skyhook { meta, selector: selector(object.at("spec.nodeSelectors"))? })
}

pub(super) fn pool(meta: Meta, object: &Tree) -> Read<'_, Pool> {
    Ok(Pool {
        meta,
        bit: bit(Kind::Pool, object)?,
        selector: Some(selector(object.at("spec.nodeSelector"))?).filter(|selector| !selector.is_empty()),
        max_unavailable: object.at("spec.maxUnavailable").optional(amount)?,
        target_config: object.at("spec.configuration.name").text()?,
        current_config: object.at("status.configuration.name").text()?,
        conditions: object.at("status.conditions").each(condition)?,
    })
}

pub(super) fn infrastructure(meta: Meta, object: &Tree) -> Read<'_, Infrastructure> {
    Ok(Infrastructure { meta, topology: object.at("status.controlPlaneTopology").text()? })
}

pub(super) fn medik8s_maintenance(meta: Meta, object: &Tree) -> Read<'_, Medik8sMaintenance> {
    Ok(Medik8sMaintenance {
        meta,
        node: object.at("spec.nodeName").text()?,
        reason: object.at("spec.reason").text()?,
        phase: object.at("status.phase").text()?,
    })
}

pub(super) fn upgrade_plan(meta: Meta, object: &Tree) -> Read<'_, UpgradePlan> {
    let drains = object.at("spec.drain").is_present()?;
    Ok(UpgradePlan {
        meta,
        cordons: drains || object.at("spec.cordon").flag()?,
        evicts: drains && !object.at("spec.drain.disableEviction").flag()?,
        applying: object.at("status.applying").each(Tree::text)?,
    })
}
