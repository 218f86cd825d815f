//! A StatefulSet.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StatefulSet {
    pub meta: Meta,
    /// It creates a pod only once all the pods with a lower number are ready.
    pub is_ordered: bool,
}

impl KindView for StatefulSet {
    const FIELDS: Fields = fields!["spec": record!["podManagementPolicy"]];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(StatefulSet { meta, is_ordered: object.at("spec.podManagementPolicy").peek() != "Parallel" })
    }
}
