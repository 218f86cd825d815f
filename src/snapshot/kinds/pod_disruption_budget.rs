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
    /// Why its controller cannot work out its status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync_failure: Option<String>,
    /// Since when it has allowed no disruption.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refuses_since: Option<Timestamp>,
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
            selector: object.at("spec.selector").optional(selector)?,
            disruptions_allowed: object.at("status.disruptionsAllowed").integer()?,
            current_healthy: object.at("status.currentHealthy").integer()?,
            desired_healthy: object.at("status.desiredHealthy").integer()?,
            always_allows_unhealthy: object.at("spec.unhealthyPodEvictionPolicy").text()? == "AlwaysAllow",
        })
    }
}
