//! OpenShift's Infrastructure.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Infrastructure {
    pub meta: Meta,
    /// `status.controlPlaneTopology`.
    pub topology: String,
}

impl KindView for Infrastructure {
    const FIELDS: Fields = fields!["status": record!["controlPlaneTopology"]];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(Infrastructure { meta, topology: object.at("status.controlPlaneTopology").text()? })
    }
}
