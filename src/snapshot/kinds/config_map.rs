//! The ConfigMap that holds nodemaint's configuration, and the one in which an autoscaler keeps its status.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Shape, Tree, fields};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Config, ConfigError, Kind, Meta};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ConfigMap {
    pub meta: Meta,
    pub file: ConfigFile,
    /// When the autoscaler last wrote its status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated: Option<Timestamp>,
}

/// Parsed once, and stored as its text. `None` if the ConfigMap lacks the key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub(crate) struct ConfigFile {
    text: Option<String>,
    pub parsed: Box<Result<Config, ConfigError>>,
}

impl From<Option<String>> for ConfigFile {
    fn from(text: Option<String>) -> Self {
        let parsed = text.as_deref().map_or(Err(ConfigError::NoKey), Config::parse);
        ConfigFile { text, parsed: Box::new(parsed) }
    }
}

impl From<ConfigFile> for Option<String> {
    fn from(file: ConfigFile) -> Self {
        file.text
    }
}

impl ConfigMap {
    pub const NAMESPACE: &str = "kube-system";
    pub const NAME: &str = "kubectl-nodemaint";
    pub const KEY: &str = "config.yaml";
    pub const AUTOSCALER_STATUS: &str = "cluster-autoscaler-status";

    pub fn with_text(text: &str) -> Self {
        let (namespace, name) = (Self::NAMESPACE.to_owned(), Self::NAME.to_owned());
        let meta = Meta { kind: Kind::ConfigMap, namespace, name, ..Meta::default() };
        ConfigMap { meta, file: Some(text.to_owned()).into(), updated: None }
    }
}

/// The time is in Go's format, which ends with the name of the zone.
fn last_update(object: &Tree) -> Option<Timestamp> {
    let mut annotations = object.at("metadata.annotations").strings().ok()?;
    let (_, text) = annotations.find(|(key, _)| *key == "cluster-autoscaler.kubernetes.io/last-updated")?;
    Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", text.rsplit_once(' ')?.0).ok()
}

impl KindView for ConfigMap {
    const FIELDS: Fields = fields!["data": Shape::Record(&[(ConfigMap::KEY, Shape::Scalar)])];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        // The key has a dot in it, so it is no path.
        let file = object.at("data").members().find(|(key, _)| *key == ConfigMap::KEY);
        let text = file.map(|(_, text)| text.text()).transpose()?;
        Ok(ConfigMap { meta, file: text.into(), updated: last_update(object) })
    }
}
