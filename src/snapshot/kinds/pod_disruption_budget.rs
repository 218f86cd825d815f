//! A PodDisruptionBudget.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, selector};
use crate::snapshot::{Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodDisruptionBudget {
    pub meta: Meta,
    /// `None` matches nothing, an empty selector the whole namespace.
    pub selector: Option<Selector>,
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    /// `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub always_allows_unhealthy: bool,
    pub expected_pods: i64,
    /// It asks for every pod, so more replicas do not help.
    pub allows_none_ever: bool,
    /// `spec.minAvailable`, a number or a percentage. Empty if it is not set.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub min_available: String,
    /// Why its controller cannot work out its status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync_failure: Option<String>,
    /// Since when it has allowed no disruption.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refuses_since: Option<Timestamp>,
}

impl PodDisruptionBudget {
    /// The least number of healthy pods of which `minAvailable` lets one go.
    pub fn least_replicas(&self) -> Option<i64> {
        let Some(percentage) = self.min_available.strip_suffix('%') else {
            return self.min_available.parse::<i64>().ok()?.checked_add(1);
        };
        // Kubernetes rounds the pods that must stay up, so the spare share has to make a whole pod.
        let spare = 100_u32.checked_sub(percentage.parse().ok()?).filter(|spare| *spare > 0)?;
        Some(i64::from(100_u32.div_ceil(spare)))
    }
}

impl KindView for PodDisruptionBudget {
    const FIELDS: Fields = fields![
        "spec": record!["selector": SELECTOR, "unhealthyPodEvictionPolicy", "minAvailable", "maxUnavailable"],
        "status": record!["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods", "conditions": CONDITIONS],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let conditions = object.at("status.conditions").each(condition)?;
        let refusal = conditions.iter().find(|one| one.kind == "DisruptionAllowed" && !one.is_true());
        Ok(PodDisruptionBudget {
            sync_failure: conditions
                .iter()
                .find(|one| one.reason == "SyncFailed")
                .map(|one| one.message.clone()),
            refuses_since: refusal.and_then(|one| one.since),
            meta,
            expected_pods: object.at("status.expectedPods").integer()?,
            allows_none_ever: matches!(&*object.at("spec.maxUnavailable").text()?, "0" | "0%")
                || object.at("spec.minAvailable").peek() == "100%",
            min_available: object.at("spec.minAvailable").text()?,
            selector: object.at("spec.selector").optional(selector)?,
            disruptions_allowed: object.at("status.disruptionsAllowed").integer()?,
            current_healthy: object.at("status.currentHealthy").integer()?,
            desired_healthy: object.at("status.desiredHealthy").integer()?,
            always_allows_unhealthy: object.at("spec.unhealthyPodEvictionPolicy").text()? == "AlwaysAllow",
        })
    }
}
