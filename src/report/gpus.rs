//! How many GPUs are out of service, and for whom.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnose::{Assessment, Problem, Symptom, gpus_of};
use crate::snapshot::{Node, View};

/// By the nodes' capacity, so a shared GPU counts once for each share.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct GpuCount {
    pub total: u64,
    /// Those of the nodes that are cordoned or unusable, and those that a node has and does not offer.
    pub out_of_service: u64,
    /// The part of those that is on nodes which nobody has cordoned.
    pub lost: u64,
    /// A node with several holders counts for each. One that nobody holds counts for `nobody`.
    pub by_holder: BTreeMap<String, u64>,
}

impl GpuCount {
    pub(super) fn add(
        &mut self,
        node: &Node,
        assessment: &Assessment,
        unusable: Option<&Symptom>,
        view: &View,
    ) {
        let own = gpus_of(node, view);
        let gpus = u64::from(own.capacity);
        self.total += gpus;
        if !node.bit.on || gpus == 0 {
            let lost = match unusable.map(|symptom| &symptom.problem) {
                None => 0,
                Some(Problem::LacksDevices(_)) => own.capacity.saturating_sub(own.allocatable).into(),
                Some(_) => gpus,
            };
            self.out_of_service += lost;
            self.lost += lost;
            return;
        }
        self.out_of_service += gpus;
        let mut holders: BTreeSet<_> = assessment.holders().map(|claim| claim.id.party()).collect();
        if holders.is_empty() {
            holders.insert("nobody".to_owned());
        }
        holders.into_iter().for_each(|holder| *self.by_holder.entry(holder).or_default() += gpus);
    }
}
