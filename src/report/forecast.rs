//! What a drain would do to one workload.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Item;
use crate::forecast::{Consequence, Effect, Forecast};
use crate::snapshot::Node;

#[derive(Serialize, JsonSchema)]
pub(crate) struct EffectItem {
    /// Such as `deployment/web`.
    pub workload: String,
    pub namespace: String,
    pub effect: Effect,
    /// False if it depends on the scheduler's order, on preemption or on an autoscaler.
    pub certain: bool,
    /// The names of its pods that are concerned.
    pub pods: Vec<String>,
    /// The number of all its pods. Null if those could not be read.
    pub replicas: Option<usize>,
    pub nodes: Vec<String>,
    pub evidence: String,
    /// `--surge` would avoid it.
    pub surge: bool,
}

/// What `check` reports beside its items.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Checked {
    pub node_count: usize,
    /// The pods that would move with no effect on their workloads.
    pub pods_that_fit: usize,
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
            certain: one.is_certain,
            pods: one.pods.keys().cloned().collect(),
            replicas: one.replicas,
            nodes: one.pods.values().cloned().collect::<BTreeSet<_>>().into_iter().collect(),
            evidence: one.evidence.clone(),
            surge: one.can_surge,
        };
        forecast.consequences.iter().map(item).collect()
    }
}

impl Checked {
    pub fn of(nodes: &[&Node], forecast: &Forecast) -> Self {
        Checked { node_count: nodes.len(), pods_that_fit: forecast.unharmed.values().sum() }
    }
}
