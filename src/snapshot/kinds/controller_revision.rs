//! A ControllerRevision.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ControllerRevision {
    pub meta: Meta,
    pub revision: i64,
}

impl KindView for ControllerRevision {
    const FIELDS: Fields = fields!["revision"];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(ControllerRevision { meta, revision: object.at("revision").integer()? })
    }
}
