//! A Plan of the system-upgrade-controller.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, SCALARS, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, selector};
use crate::snapshot::{Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UpgradePlan {
    pub meta: Meta,
    /// `spec.cordon` is true, or `spec.drain` is present.
    pub cordons: bool,
    /// `spec.drain` is present, without `disableEviction`.
    pub evicts: bool,
    /// `spec.nodeSelector`. Without one it selects nothing.
    pub selector: Option<Selector>,
    /// What it labels a node with once it has been applied there.
    pub latest_hash: String,
    /// `status.applying`.
    pub applying: Vec<String>,
}

impl KindView for UpgradePlan {
    const FIELDS: Fields = fields![
        "spec": record!["cordon", "drain": record!["disableEviction"], "nodeSelector": SELECTOR],
        "status": record!["applying": SCALARS, "latestHash"],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let drains = object.at("spec.drain").is_present()?;
        Ok(UpgradePlan {
            meta,
            cordons: drains || object.at("spec.cordon").flag()?,
            evicts: drains && !object.at("spec.drain.disableEviction").flag()?,
            selector: object.at("spec.nodeSelector").optional(selector)?,
            latest_hash: object.at("status.latestHash").text()?,
            applying: object.at("status.applying").each(Tree::text)?,
        })
    }
}
