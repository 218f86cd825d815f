//! NVIDIA's NodeMaintenance.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, SCALARS, Tree, fields, record, records};
use crate::snapshot::condition::{CONDITIONS, ready_condition};
use crate::snapshot::eviction::{EVICTION, JOB_WAIT, eviction, job_wait};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::variant;
use crate::snapshot::{EvictionSpec, JobWait, Meta};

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

impl KindView for Maintenance {
    const FIELDS: Fields = fields![
        "spec": record![
            "nodeName", "requestorID", "additionalRequestors": SCALARS, "cordon", "waitForPodCompletion": JOB_WAIT,
            "drainSpec": EVICTION, "drainSpec": record!["podEvictionFilters": records![]],
        ],
        "status": record!["conditions": CONDITIONS, "drain": record!["waitForEviction": SCALARS]],
    ];
    const NODE: Option<fn(&Self) -> &str> = Some(|maintenance| &maintenance.node);

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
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
}
