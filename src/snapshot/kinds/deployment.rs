//! A Deployment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{TEMPLATE, env, labels};
use crate::snapshot::{Labels, Meta};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Deployment {
    pub meta: Meta,
    /// `spec.template.metadata.labels`.
    pub pod_labels: Labels,
    /// As [`Pod::env`], of the template.
    pub env: BTreeMap<String, String>,
    /// `status.readyReplicas`.
    pub ready_replicas: u32,
}

impl KindView for Deployment {
    const FIELDS: Fields = fields!["spec": record!["template": TEMPLATE], "status": record!["readyReplicas"]];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(Deployment {
            meta,
            pod_labels: labels(object.at("spec.template.metadata.labels"))?,
            env: env(object.at("spec.template.spec"))?,
            ready_replicas: object.at("status.readyReplicas").count()?,
        })
    }
}
