//! A Lease.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::Meta;
use crate::snapshot::kind::KindView;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Lease {
    pub meta: Meta,
    /// `spec.holderIdentity`.
    pub holder: String,
    /// `spec.renewTime`.
    pub renewed: Option<Timestamp>,
    /// `spec.leaseDurationSeconds`.
    pub duration_seconds: i64,
}

impl Lease {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        let lifetime = SignedDuration::from_secs(self.duration_seconds);
        self.renewed.is_none_or(|renewed| now.duration_since(renewed) > lifetime)
    }
}

impl KindView for Lease {
    const FIELDS: Fields = fields!["spec": record!["holderIdentity", "renewTime", "leaseDurationSeconds"]];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(Lease {
            meta,
            holder: object.at("spec.holderIdentity").text()?,
            renewed: object.at("spec.renewTime").time()?,
            duration_seconds: object.at("spec.leaseDurationSeconds").integer()?,
        })
    }
}
