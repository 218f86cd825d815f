//! What a drain would do to one workload.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::Item;
use crate::forecast::{Certainty, Consequence, Effect, Forecast};
use crate::snapshot::Node;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EffectItem {
    /// Such as `deployment/web`.
    pub workload: String,
    pub namespace: String,
    pub effect: Effect,
    /// False if it depends on the scheduler's choices, on timing, on an exit code or on another program.
    pub certain: bool,
    /// It is not certain, and still fails a gate: the drain is blocked now, or a Job loses its work however it ends.
    pub likely: bool,
    /// The names of its pods that are concerned.
    pub pods: Vec<String>,
    /// The number of all its pods. Null if those could not be read.
    pub replicas: Option<usize>,
    pub nodes: Vec<String>,
    pub evidence: String,
    /// `--surge` would avoid it.
    pub surge: bool,
    /// For `job-restarts` and `job-fails`. Null for other effects, and for a pod that is preempted.
    pub stops: Option<StoppedItem>,
}

/// All that stops, or may stop, with the evicted pods of a Job or a group.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoppedItem {
    pub pods: usize,
    pub gpus: usize,
    pub running_since: Option<Timestamp>,
}

/// What `check` reports beside its items.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Checked {
    pub node_count: usize,
    /// The pods that would move with no effect on their workloads.
    pub pods_that_fit: usize,
    /// For a dump that may lack the pods of some namespaces: how many it has. The answer is only for those.
    pub namespaces_seen: Option<usize>,
}

impl Item for EffectItem {
    const LIST: &'static str = "EffectList";

    fn name(&self) -> Option<String> {
        Some(self.workload.clone())
    }
}

impl EffectItem {
    pub fn all(forecast: &Forecast) -> Vec<Self> {
        let item = |one: &Consequence| EffectItem {
            workload: one.workload.path(),
            namespace: one.workload.namespace.clone(),
            effect: one.effect,
            certain: one.is_certain(),
            likely: one.certainty == Certainty::Likely,
            pods: one.pods.keys().cloned().collect(),
            replicas: one.replicas,
            nodes: one.pods.values().cloned().collect::<BTreeSet<_>>().into_iter().collect(),
            evidence: one.evidence.clone(),
            surge: one.can_surge,
            stops: one.stopped.map(|work| StoppedItem {
                pods: work.pods,
                gpus: work.gpus,
                running_since: work.running_since,
            }),
        };
        forecast.consequences.iter().map(item).collect()
    }
}

impl Checked {
    pub fn of(nodes: &[&Node], forecast: &Forecast) -> Self {
        Checked {
            node_count: nodes.len(),
            pods_that_fit: forecast.pods_that_fit,
            namespaces_seen: forecast.namespaces_seen,
        }
    }
}
