//! A Skyhook or a NodeWright.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, selector};
use crate::snapshot::{Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Skyhook {
    pub meta: Meta,
    /// `spec.nodeSelectors`; empty matches every node.
    pub selector: Selector,
}

impl KindView for Skyhook {
    const FIELDS: Fields = fields!["spec": record!["nodeSelectors": SELECTOR]];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(Skyhook { meta, selector: selector(object.at("spec.nodeSelectors"))? })
    }
}
