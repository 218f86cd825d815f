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
    /// `spec.podNonInterruptLabels`: the pods that it waits for, and never evicts. Empty matches none.
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub protected_pods: Selector,
}

impl KindView for Skyhook {
    const FIELDS: Fields =
        fields!["spec": record!["nodeSelectors": SELECTOR, "podNonInterruptLabels": SELECTOR]];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let protected_pods = selector(object.at("spec.podNonInterruptLabels"))?;
        Ok(Skyhook { meta, protected_pods, selector: selector(object.at("spec.nodeSelectors"))? })
    }
}
