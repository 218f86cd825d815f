//! A PersistentVolume, and a claim on one.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, SCALARS, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::needs::NodeTerm;
use crate::snapshot::read_needs::{NODE_TERMS, node_terms};
use crate::snapshot::{Meta, NodeChoice, Operator, Requirement, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PersistentVolume {
    pub meta: Meta,
    /// `spec.nodeAffinity`.
    pub nodes: NodeChoice,
    /// Its directory on the node, for a local or a hostPath volume.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// `NAMESPACE/NAME` of its claim, for a volume with a path.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub claim: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeClaim {
    pub meta: Meta,
    /// Empty while it is unbound.
    pub volume: String,
    /// Several nodes can mount it at once.
    pub is_shared: bool,
}

/// An older volume names its zones in a label. A node with no zone is not held to that.
fn by_zone_label(meta: &Meta) -> Vec<NodeTerm> {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let Some(zones) = meta.label(ZONE).or(meta.label("failure-domain.beta.kubernetes.io/zone")) else {
        return Vec::new();
    };
    let term = |operator, values| NodeTerm {
        labels: Selector(vec![Requirement { key: ZONE.to_owned(), operator, values }]),
        ..NodeTerm::default()
    };
    vec![
        term(Operator::In, zones.split("__").map(str::to_owned).collect()),
        term(Operator::DoesNotExist, Vec::new()),
    ]
}

impl KindView for PersistentVolume {
    const FIELDS: Fields = fields!["spec": record![
        "nodeAffinity": record!["required": NODE_TERMS],
        "local": record!["path"], "hostPath": record!["path"], "claimRef": record!["namespace", "name"],
    ]];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let terms = node_terms(object.at("spec.nodeAffinity.required"))?;
        let terms = if terms.is_empty() { by_zone_label(&meta) } else { terms };
        let path = match object.at("spec.local.path").peek() {
            "" => object.at("spec.hostPath.path").peek(),
            path => path,
        };
        let claim = match object.at("spec.claimRef.name").peek() {
            name if name.is_empty() || path.is_empty() => String::new(),
            name => format!("{}/{name}", object.at("spec.claimRef.namespace").peek()),
        };
        Ok(PersistentVolume {
            meta,
            nodes: NodeChoice { terms, ..NodeChoice::default() },
            path: path.to_owned(),
            claim,
        })
    }
}

impl KindView for VolumeClaim {
    const FIELDS: Fields = fields!["spec": record!["volumeName", "accessModes": SCALARS]];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let is_shared =
            object.at("spec.accessModes").items()?.iter().any(|mode| mode.peek().ends_with("Many"));
        Ok(VolumeClaim { meta, volume: object.at("spec.volumeName").text()?, is_shared })
    }
}
