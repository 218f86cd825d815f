//! The options for waiting and draining that several kinds share.

use serde::{Deserialize, Serialize};

use crate::fields::{Read, Shape, Tree, record};

pub(super) const JOB_WAIT: Shape = record!["podSelector", "timeoutSeconds"];
pub(super) const EVICTION: Shape =
    record!["enable", "force", "deleteEmptyDir", "podSelector", "timeoutSeconds"];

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

pub(super) fn job_wait(wait: &Tree) -> Read<'_, JobWait> {
    Ok(JobWait {
        pod_selector: wait.at("podSelector").text()?,
        timeout_seconds: wait.at("timeoutSeconds").count()?,
    })
}

pub(super) fn eviction(spec: &Tree) -> Read<'_, EvictionSpec> {
    Ok(EvictionSpec {
        enable: spec.at("enable").optional(Tree::flag)?,
        force: spec.at("force").flag()?,
        delete_empty_dir: spec.at("deleteEmptyDir").flag()?,
        pod_selector: spec.at("podSelector").text()?,
        timeout_seconds: spec.at("timeoutSeconds").optional(Tree::count)?,
    })
}
