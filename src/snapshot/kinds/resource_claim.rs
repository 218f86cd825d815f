//! A ResourceClaim.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record, records};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResourceClaim {
    pub meta: Meta,
    /// `status.allocation.devices.results` has one of driver `gpu.nvidia.com` without `adminAccess`.
    pub has_gpu: bool,
}

impl KindView for ResourceClaim {
    const FIELDS: Fields = fields![
        "status": record!["allocation": record!["devices": record!["results": records!["driver", "adminAccess"]]]],
    ];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let gpus = object.at("status.allocation.devices.results").each(|device| {
            Ok(device.at("driver").text()? == "gpu.nvidia.com" && !device.at("adminAccess").flag()?)
        })?;
        Ok(ResourceClaim { meta, has_gpu: gpus.contains(&true) })
    }
}
