//! A MaintenanceOperatorConfig.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::amount::amount;
use crate::snapshot::kind::KindView;
use crate::snapshot::{Amount, Meta};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MaintenanceConfig {
    pub meta: Meta,
    /// `spec.maxParallelOperations`.
    pub max_parallel: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    /// `spec.maxNodeMaintenanceTimeSeconds`.
    pub max_seconds: Option<u32>,
}

impl KindView for MaintenanceConfig {
    const FIELDS: Fields =
        fields!["spec": record!["maxParallelOperations", "maxUnavailable", "maxNodeMaintenanceTimeSeconds"]];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(MaintenanceConfig {
            meta,
            max_parallel: object.at("spec.maxParallelOperations").optional(amount)?,
            max_unavailable: object.at("spec.maxUnavailable").optional(amount)?,
            max_seconds: object.at("spec.maxNodeMaintenanceTimeSeconds").optional(Tree::count)?,
        })
    }
}
