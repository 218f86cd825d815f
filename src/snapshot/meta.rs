//! What every object has.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Kind, Labels};

/// Snapshot files and the journal store the renamed fields under their short names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub kind: Kind,
    /// Empty for cluster-scoped kinds.
    pub namespace: String,
    pub name: String,
    pub uid: String,
    #[serde(rename = "version")]
    pub resource_version: String,
    #[serde(rename = "created")]
    pub creation_timestamp: Option<Timestamp>,
    #[serde(rename = "deleted")]
    pub deletion_timestamp: Option<Timestamp>,
    pub has_finalizers: bool,
    pub labels: Labels,
    /// All of a node's. Of other kinds, only those that some program's file reads.
    pub annotations: Labels,
    pub owners: Vec<Owner>,
}

impl Meta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }

    /// A label's value, or else an annotation's.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.label(key).or_else(|| self.annotation(key))
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller)
    }

    pub fn is_a_daemons(&self) -> bool {
        self.controller().is_some_and(|owner| owner.kind == "DaemonSet")
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef { kind: self.kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectRef {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

impl ObjectRef {
    pub fn node(name: &str) -> Self {
        ObjectRef { kind: Kind::Node, namespace: String::new(), name: name.to_owned() }
    }

    pub fn pool(name: &str) -> Self {
        ObjectRef { kind: Kind::Pool, ..Self::node(name) }
    }

    /// `pod/trainer-0`, without the namespace.
    pub fn path(&self) -> String {
        match self.name.split_once('/').filter(|_| self.kind == Kind::Generic) {
            Some((type_name, name)) => format!("{}/{name}", type_name.split('.').next().unwrap_or_default()),
            None => format!("{}/{}", self.kind.short(), self.name),
        }
    }

    pub fn namespace(&self) -> Option<String> {
        Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty())
    }

    /// As a user types it after a command: `gpu-1` or `mcp/worker`.
    pub fn argument(&self) -> String {
        match self.kind {
            Kind::Node => self.name.clone(),
            _ => self.path(),
        }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path())?;
        if !self.namespace.is_empty() {
            write!(f, " ({})", self.namespace)?;
        }
        Ok(())
    }
}
