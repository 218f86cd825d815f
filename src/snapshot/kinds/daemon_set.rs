//! A DaemonSet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::images::images;
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, TEMPLATE, env, labels};
use crate::snapshot::{Image, Labels, Meta, Pod};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DaemonSet {
    pub meta: Meta,
    /// `spec.selector.matchLabels`.
    pub match_labels: Labels,
    /// The names of the template's containers.
    pub containers: Vec<String>,
    /// As [`Pod::env`], of the template.
    pub env: BTreeMap<String, String>,
    /// The template's. Only of a driver's DaemonSet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// `status.desiredNumberScheduled`.
    pub desired: u32,
}

impl DaemonSet {
    pub fn owns(&self, pod: &Pod) -> bool {
        pod.meta.namespace == self.meta.namespace
            && pod.meta.owners.first().is_some_and(|owner| owner.name == self.meta.name)
    }
}

impl KindView for DaemonSet {
    const FIELDS: Fields = fields![
        "spec": record!["selector": SELECTOR, "template": TEMPLATE], "status": record!["desiredNumberScheduled"],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        Ok(DaemonSet {
            meta,
            match_labels: labels(object.at("spec.selector.matchLabels"))?,
            containers: object.at("spec.template.spec.containers").each(|one| one.at("name").text())?,
            env: env(object.at("spec.template.spec"))?,
            images: images(object.at("spec.template.spec"))?,
            desired: object.at("status.desiredNumberScheduled").count()?,
        })
    }
}
