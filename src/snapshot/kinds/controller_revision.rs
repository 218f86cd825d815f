//! A ControllerRevision.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record, records};
use crate::snapshot::images::images;
use crate::snapshot::kind::KindView;
use crate::snapshot::{Image, Meta};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ControllerRevision {
    pub meta: Meta,
    pub revision: i64,
    /// Those of its pod template. Only of a driver's revision.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl KindView for ControllerRevision {
    const FIELDS: Fields = fields![
        "revision",
        "data": record!["spec": record!["template": record!["spec": record!["containers": records!["name", "image"]]]]],
    ];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        // Any controller may keep revisions, with data of any shape.
        let images = images(object.at("data.spec.template.spec")).unwrap_or_default();
        Ok(ControllerRevision { meta, revision: object.at("revision").integer()?, images })
    }
}
