//! A DeviceClass of DRA.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DeviceClass {
    pub meta: Meta,
    /// A pod that requests this resource may get a device of the class, on a node that lists none.
    pub extended_resource: String,
}

impl KindView for DeviceClass {
    const FIELDS: Fields = fields!["spec": record!["extendedResourceName"]];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(DeviceClass { meta, extended_resource: object.at("spec.extendedResourceName").text()? })
    }
}
