//! medik8s's NodeMaintenance.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Medik8sMaintenance {
    pub meta: Meta,
    /// `spec.nodeName`.
    pub node: String,
    pub reason: String,
    /// `status.phase`.
    pub phase: String,
}

impl KindView for Medik8sMaintenance {
    const FIELDS: Fields = fields!["spec": record!["nodeName", "reason"], "status": record!["phase"]];
    const NODE: Option<fn(&Self) -> &str> = Some(|maintenance| &maintenance.node);

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(Medik8sMaintenance {
            meta,
            node: object.at("spec.nodeName").text()?,
            reason: object.at("spec.reason").text()?,
            phase: object.at("status.phase").text()?,
        })
    }
}
