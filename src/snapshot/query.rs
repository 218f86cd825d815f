//! What a decision asks to see, and why it sometimes cannot.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ConfigMap, Kind, Object, ObjectRef, Selector};

/// The objects of one kind that meet every condition that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Query {
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Without a namespace, a namespaced kind is searched in all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// See [`Object::node`]. The server filters by it only for pods and Events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub labels: Selector,
    /// For [`Kind::Generic`], such as `nodeclaim.karpenter.sh`.
    #[serde(skip_serializing_if = "Option::is_none", rename = "type")]
    pub type_name: Option<String>,
    /// It asks for no objects, only whether a list has as many as the server counts. If not, its answer is a gap.
    #[serde(skip_serializing_if = "std::ops::Not::not", rename = "count")]
    pub is_a_count: bool,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Query { kind, ..Query::default() }
    }

    pub fn object(object: &ObjectRef) -> Self {
        let query = Query::all(object.kind).named(&object.name);
        if object.namespace.is_empty() { query } else { query.within(&object.namespace) }
    }

    pub fn generic(type_name: &str) -> Self {
        Query { type_name: Some(type_name.to_owned()), ..Query::all(Kind::Generic) }
    }

    pub fn count(kind: Kind) -> Self {
        Query { is_a_count: true, ..Query::all(kind) }
    }

    pub fn config() -> Self {
        Query::all(Kind::ConfigMap).within(ConfigMap::NAMESPACE).named(ConfigMap::NAME)
    }

    pub fn autoscaler_status() -> Self {
        Query::all(Kind::ConfigMap).within(ConfigMap::NAMESPACE).named(ConfigMap::AUTOSCALER_STATUS)
    }

    pub fn within(self, namespace: &str) -> Self {
        Query { namespace: Some(namespace.to_owned()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Query { name: Some(name.to_owned()), ..self }
    }

    pub fn on(self, node: &str) -> Self {
        Query { node: Some(node.to_owned()), ..self }
    }

    pub fn labelled(self, labels: Selector) -> Self {
        Query { labels, ..self }
    }

    pub fn matches(&self, object: &Object) -> bool {
        let meta = object.meta();
        let fits = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|w| w == value);
        meta.kind == self.kind
            && !self.is_a_count
            && fits(&self.name, &meta.name)
            && fits(&self.namespace, &meta.namespace)
            && fits(&self.node, object.node())
            && fits(&self.type_name, meta.name.split('/').next().unwrap_or_default())
            && !(self.kind == Kind::Event && object.node().is_empty())
            && self.labels.matches(&meta.labels)
    }

    pub fn field_selector(&self) -> String {
        let term = |field: &str, value: &str| {
            format!("{field}={}", value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
        };
        let mut terms: Vec<_> = self.name.iter().map(|name| term("metadata.name", name)).collect();
        match (self.kind, &self.node) {
            (Kind::Pod, Some(node)) => terms.push(term("spec.nodeName", node)),
            (Kind::Event, Some(about)) => {
                let (kind, name) =
                    about.split_once('/').map_or((Kind::Node, &**about), |(_, name)| (Kind::Pool, name));
                terms.extend([
                    term("involvedObject.kind", kind.resource().kind),
                    term("involvedObject.name", name),
                ]);
            }
            _ => {}
        }
        terms.join(",")
    }

    /// Whether the answer to this query holds the whole answer to `other`.
    pub fn covers(&self, other: &Query) -> bool {
        let wider = |mine: &Option<String>, theirs: &Option<String>| mine.is_none() || mine == theirs;
        self.kind == other.kind
            && self.is_a_count == other.is_a_count
            && wider(&self.namespace, &other.namespace)
            && wider(&self.name, &other.name)
            && wider(&self.node, &other.node)
            && wider(&self.type_name, &other.type_name)
            && self.labels.covers(&other.labels)
    }
}

/// A kind that could not be read, so that nothing shows whether an object of it exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub kind: Kind,
    pub cause: GapCause,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum GapCause {
    /// Not asked for yet. A decision that met this is made again after the read.
    NotRead,
    NotInDump,
    Forbidden {
        verb: String,
    },
    Failed(String),
    /// The configuration was read, and has this mistake.
    BadConfig(String),
    /// The objects were read, and for this reason their absence proves nothing.
    Inconclusive(String),
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = self.kind.qualified();
        match &self.cause {
            GapCause::NotRead => write!(f, "{resource} were not read"),
            GapCause::NotInDump => write!(f, "the dump lacks {resource}"),
            GapCause::Forbidden { verb } => write!(f, "you may not {verb} {resource}"),
            GapCause::Failed(why) => write!(f, "reading {resource} failed: {why}"),
            GapCause::BadConfig(why) => {
                write!(f, "the ConfigMap {}/{} is not valid: {why}", ConfigMap::NAMESPACE, ConfigMap::NAME)
            }
            GapCause::Inconclusive(why) => f.write_str(why),
        }
    }
}

impl Gap {
    /// No verdict rests on the admission policies, related objects, DRA's devices or what only a forecast reads.
    pub fn is_harmless(&self) -> bool {
        self.kind.resource().group == Kind::ValidatingPolicy.resource().group
            || self.kind.is_generic()
            || self.kind == Kind::ResourceSlice
            || Kind::ONLY_FOR_FORECASTS.contains(&self.kind)
    }
}
