//! A DaemonSet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Shape, Tree, fields, record, records};
use crate::snapshot::images::images;
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{LABELS, SELECTOR, TEMPLATE, env, labels};
use crate::snapshot::read_needs::{NODE_TERMS, node_terms, toleration};
use crate::snapshot::{Image, Labels, Meta, Node, NodeChoice, Pod, Selector, Taint, Toleration};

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
    /// How far `status.currentNumberScheduled` is below that.
    pub missing_pods: u32,
    /// `None` if its template cannot be read so far, and in a snapshot file that was saved without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

/// What decides which nodes get a DaemonSet's pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Placement {
    pub nodes: NodeChoice,
    pub tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn selects(&self, node: &Node) -> bool {
        self.nodes.admits(node.name(), &node.meta.labels)
    }

    /// The first taint that keeps the pod off the node.
    pub fn untolerated_taint<'n>(&self, node: &'n Node) -> Option<&'n Taint> {
        node.taints.iter().find(|taint| taint.keeps_pods_off() && !self.tolerates(taint))
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        // The DaemonSet controller adds these tolerations to every pod.
        let is_always_tolerated = match taint.key.strip_prefix("node.kubernetes.io/") {
            Some("not-ready" | "unreachable") => taint.effect == "NoExecute",
            Some("disk-pressure" | "memory-pressure" | "pid-pressure" | "unschedulable") => true,
            _ => false,
        };
        is_always_tolerated
            || self.tolerations.iter().any(|one| one.covers(&taint.key, &taint.value, &taint.effect))
    }
}

impl DaemonSet {
    pub fn owns(&self, pod: &Pod) -> bool {
        pod.meta.namespace == self.meta.namespace
            && pod.meta.owners.first().is_some_and(|owner| owner.name == self.meta.name)
    }
}

const PLACEMENT: Shape = record![
    "nodeSelector": LABELS,
    "tolerations": records!["key", "operator", "value", "effect"],
    "affinity": record!["nodeAffinity": record!["requiredDuringSchedulingIgnoredDuringExecution": NODE_TERMS]],
];

fn placement(spec: &Tree) -> Read<'_, Placement> {
    Ok(Placement {
        nodes: NodeChoice {
            labels: Selector::from(&labels(spec.at("nodeSelector"))?),
            terms: node_terms(
                spec.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"),
            )?,
        },
        tolerations: spec.at("tolerations").each(toleration)?,
    })
}

impl KindView for DaemonSet {
    const FIELDS: Fields = fields![
        "spec": record!["selector": SELECTOR, "template": TEMPLATE, "template": record!["spec": PLACEMENT]],
        "status": record!["desiredNumberScheduled", "currentNumberScheduled"],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let desired = object.at("status.desiredNumberScheduled").count()?;
        let scheduled = object.at("status.currentNumberScheduled").count().unwrap_or(desired);
        Ok(DaemonSet {
            meta,
            match_labels: labels(object.at("spec.selector.matchLabels"))?,
            containers: object.at("spec.template.spec.containers").each(|one| one.at("name").text())?,
            env: env(object.at("spec.template.spec"))?,
            images: images(object.at("spec.template.spec"))?,
            desired,
            missing_pods: desired.saturating_sub(scheduled),
            placement: placement(object.at("spec.template.spec")).ok(),
        })
    }
}
