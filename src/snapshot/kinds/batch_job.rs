//! A Job.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, PRESENCE, Read, Tree, fields, record, records};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BatchJob {
    pub meta: Meta,
    pub backoff_limit: u32,
    pub backoff_limit_per_index: Option<u32>,
    pub failed: u32,
    pub start_time: Option<Timestamp>,
    /// Those of its `podFailurePolicy` that an evicted pod can match, in their order.
    pub failure_rules: Vec<FailureRule>,
    /// It judges a deleted pod by how that ends. Any other Job counts the pod as failed at once.
    pub awaits_the_exit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FailureRule {
    /// `Ignore`, `Count`, `FailJob` or `FailIndex`.
    pub action: String,
    /// Otherwise it is on the condition `DisruptionTarget`.
    pub is_on_exit_codes: bool,
}

impl KindView for BatchJob {
    const FIELDS: Fields = fields![
        "spec": record![
            "backoffLimit", "backoffLimitPerIndex", "podReplacementPolicy",
            "podFailurePolicy": record![
                "rules": records!["action", "onExitCodes": PRESENCE, "onPodConditions": records!["type", "status"]],
            ],
        ],
        "status": record!["failed", "startTime"],
    ];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let mut failure_rules = Vec::new();
        for rule in object.at("spec.podFailurePolicy.rules").items()? {
            let is_disruption = |one: &Tree| {
                one.at("type").peek() == "DisruptionTarget" && matches!(one.at("status").peek(), "" | "True")
            };
            let is_on_exit_codes = rule.at("onExitCodes").is_present()?;
            if is_on_exit_codes || rule.at("onPodConditions").items()?.iter().any(is_disruption) {
                failure_rules.push(FailureRule { action: rule.at("action").text()?, is_on_exit_codes });
            }
        }
        Ok(BatchJob {
            meta,
            backoff_limit: object.at("spec.backoffLimit").optional(Tree::count)?.unwrap_or(6),
            backoff_limit_per_index: object.at("spec.backoffLimitPerIndex").optional(Tree::count)?,
            failed: object.at("status.failed").count()?,
            start_time: object.at("status.startTime").time_if_shown()?,
            failure_rules,
            awaits_the_exit: object.at("spec.podReplacementPolicy").peek() == "Failed"
                || object.at("spec.podFailurePolicy").is_present()?,
        })
    }
}
