//! A forecast, as data.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::rules::workload::Workload;
use crate::snapshot::Pod;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Effect {
    /// The drain would not end.
    Blocked,
    JobFails,
    /// Replacements would not start.
    NoRoom,
    /// Every ready replica is on these nodes.
    Outage,
    /// A pod with no controller, or an emptyDir on disk, would go. A flag has allowed that.
    DataLoss,
    /// The work of a Job or of a group stops, and at best begins anew.
    JobRestarts,
    /// It cannot be judged.
    Unknown,
}

impl Effect {
    pub const ALL: [Effect; 7] = [
        Effect::Blocked,
        Effect::JobFails,
        Effect::NoRoom,
        Effect::Outage,
        Effect::DataLoss,
        Effect::JobRestarts,
        Effect::Unknown,
    ];
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Certain,
    /// The drain would wait as things are, though they may change. Or a Job surely loses its work, though a pod that
    /// exits with 0 at once makes that look like a success. A gate counts both.
    Likely,
    /// It depends on the scheduler's choices, on timing, on an exit code or on another program.
    Maybe,
}

impl Certainty {
    pub fn certain_if(is_certain: bool) -> Self {
        if is_certain { Certainty::Certain } else { Certainty::Maybe }
    }
}

/// One effect on one workload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Consequence {
    pub workload: Workload,
    pub effect: Effect,
    pub certainty: Certainty,
    pub evidence: String,
    /// The names of its pods that are concerned, each with its node.
    pub pods: BTreeMap<String, String>,
    /// The number of all its pods, if those were read.
    pub replicas: Option<usize>,
    /// `--surge` would avoid it.
    pub can_surge: bool,
    /// It is about pods that are not evicted, and may have to make room for those that are.
    pub is_a_preemption: bool,
    /// For a Job or a group.
    pub stopped: Option<StoppedWork>,
}

/// All that stops, or may stop, with the evicted pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoppedWork {
    pub pods: usize,
    pub gpus: usize,
    pub running_since: Option<Timestamp>,
}

impl Consequence {
    pub(super) fn new<'a>(
        workload: &Workload,
        effect: Effect,
        certainty: Certainty,
        pods: impl IntoIterator<Item = &'a Pod>,
        evidence: impl Into<String>,
    ) -> Self {
        Consequence {
            workload: workload.clone(),
            effect,
            certainty,
            evidence: evidence.into(),
            pods: pods.into_iter().map(|pod| (pod.meta.name.clone(), pod.node.clone())).collect(),
            replicas: None,
            can_surge: false,
            is_a_preemption: false,
            stopped: None,
        }
    }

    pub fn is_certain(&self) -> bool {
        self.certainty == Certainty::Certain
    }

    /// The drain would wait for these pods: for good, or until something changes.
    pub fn would_wait(&self) -> bool {
        self.effect == Effect::Blocked && self.certainty != Certainty::Maybe
    }
}

/// What a drain with `--surge` is to do with the Deployments that have one replica.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SurgePlan {
    /// The plan says that these are restarted, so their last ready pods are never evicted.
    pub restarted: BTreeSet<Workload>,
    /// A second pod of these could not start, so the plan says that their pods are evicted.
    pub evicted: BTreeSet<Workload>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Forecast {
    /// The surest first, and of those the worst.
    pub consequences: Vec<Consequence>,
    /// The number of the pods that move with no effect on their workloads.
    pub pods_that_fit: usize,
    pub surges: SurgePlan,
    /// For a dump that may lack the pods of some namespaces: how many namespaces it has.
    pub namespaces_seen: Option<usize>,
}
