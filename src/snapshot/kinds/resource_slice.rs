//! A ResourceSlice: the devices that a DRA driver offers on a node.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record, records};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Gpus, Meta};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResourceSlice {
    pub meta: Meta,
    pub node: String,
    pub driver: String,
    /// Only the slices of a pool's highest generation count.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pool: String,
    pub generation: i64,
    /// None unless the driver's name starts with `gpu.`. A device with a taint is not allocatable.
    pub gpus: Gpus,
}

impl KindView for ResourceSlice {
    const FIELDS: Fields = fields!["spec": record!["nodeName", "driver", "pool": record!["name", "generation"], "devices": records!["taints": records!["effect"]]]];
    const NODE: Option<fn(&Self) -> &str> = Some(|slice| &slice.node);

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let driver = object.at("spec.driver").peek().to_owned();
        let mut gpus = Gpus::default();
        for device in object.at("spec.devices").items()?.iter().filter(|_| driver.starts_with("gpu.")) {
            let is_fit = device.at("taints").items()?.iter().all(|taint| taint.at("effect").peek() == "None");
            gpus = Gpus { capacity: gpus.capacity + 1, allocatable: gpus.allocatable + u32::from(is_fit) };
        }
        Ok(ResourceSlice {
            meta,
            node: object.at("spec.nodeName").text()?,
            driver,
            pool: object.at("spec.pool.name").text()?,
            generation: object.at("spec.pool.generation").integer()?,
            gpus,
        })
    }
}
