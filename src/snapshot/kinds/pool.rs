//! A MachineConfigPool.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::amount::amount;
use crate::snapshot::bit::bit;
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, selector};
use crate::snapshot::{Amount, Bit, Condition, Kind, Meta, Node, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pool {
    pub meta: Meta,
    pub bit: Bit,
    /// `spec.nodeSelector`; `None` when it is missing or empty, which matches nothing.
    pub selector: Option<Selector>,
    pub max_unavailable: Option<Amount>,
    /// `spec.configuration.name`.
    pub target_config: String,
    /// `status.configuration.name`.
    pub current_config: String,
    /// How far `status.observedGeneration` is behind.
    #[serde(skip_serializing_if = "is_zero")]
    pub unobserved_changes: u32,
    pub conditions: Vec<Condition>,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Pool {
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.meta.labels))
    }
}

impl KindView for Pool {
    const FIELDS: Fields = fields![
        "spec": record!["paused", "nodeSelector": SELECTOR, "maxUnavailable", "configuration": record!["name"]],
        "status": record!["observedGeneration", "conditions": CONDITIONS, "configuration": record!["name"]],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let generation = object.at("metadata.generation").count()?;
        let observed = object.at("status.observedGeneration").optional(Tree::count)?;
        Ok(Pool {
            meta,
            unobserved_changes: generation.saturating_sub(observed.unwrap_or(generation)),
            bit: bit(Kind::Pool, object)?,
            selector: Some(selector(object.at("spec.nodeSelector"))?).filter(|selector| !selector.is_empty()),
            max_unavailable: object.at("spec.maxUnavailable").optional(amount)?,
            target_config: object.at("spec.configuration.name").text()?,
            current_config: object.at("status.configuration.name").text()?,
            conditions: object.at("status.conditions").each(condition)?,
        })
    }
}
