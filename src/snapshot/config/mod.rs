//! The configuration: the programs that only leave marks, and a cluster's own thresholds.
//!
//! The doc comments of these types are the text of docs/config.schema.json.

mod bounds;
mod mark;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::SignedDuration;
pub(crate) use mark::DeclaredMark;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_yaml::with::singleton_map_recursive;

use super::{ConfigMap, Selector};

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("it has no key {}", ConfigMap::KEY)]
    NoKey,
    #[error("line {line}: the file goes past the limit of 1 MiB here")]
    TooLarge { line: usize },
    #[error("line {line}: {why}")]
    Invalid { line: usize, why: String },
}

/// The configuration of kubectl nodemaint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a configuration that starts with apiVersion: nodemaint/v1"
)]
pub(crate) struct Config {
    api_version: ApiVersion,
    kind: ConfigKind,
    #[serde(default)]
    pub programs: Vec<Declaration>,
    /// Types of node conditions that never make a node unfit. A * at either end stands for anything.
    #[serde(default)]
    pub harmless_conditions: Vec<String>,
    /// Keys of labels and annotations that never make a node unfit. A * at either end stands for anything.
    #[serde(default)]
    pub harmless_keys: Vec<String>,
    /// When doctor reports a cordon as long, such as 8h. The default is 24h.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    long_cordon: Option<SignedDuration>,
    /// When doctor reports a program's claim as stalled, such as 4h. The default is 2h.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    stalled_after: Option<SignedDuration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
enum ApiVersion {
    #[default]
    #[serde(rename = "nodemaint/v1")]
    V1,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
enum ConfigKind {
    #[default]
    Config,
}

/// A program that takes nodes out of service.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a program with a name")]
pub(crate) struct Declaration {
    /// Its claim is program/NAME.
    #[serde(deserialize_with = "name")]
    pub name: String,
    /// Only built-in programs have an id of their own.
    #[schemars(skip)]
    pub id: Option<String>,
    /// Its field managers, beside its name.
    #[serde(default)]
    pub writers: Vec<String>,
    /// Any one of these makes its claim active, with or without the cordon.
    #[serde(default, deserialize_with = "singleton_map_recursive::deserialize")]
    pub holds_while: Vec<DeclaredMark>,
    /// What it is doing while one of those marks is there, such as "it is repairing the node".
    pub description: Option<String>,
    /// The key of an annotation or a label that has its reason.
    pub reason_from: Option<String>,
    /// Whom to ask.
    pub contact: Option<String>,
    /// Its claim's state when it set the cordon and none of its marks is left.
    #[serde(default)]
    pub when_done: WhenDone,
    /// It evicts the node's pods, so doctor reports what blocks that.
    #[serde(default)]
    pub drains: bool,
    /// Its drain waits for a pod that has one of these annotations, each KEY or KEY=VALUE. For KEY=true, a
    /// duration counts too, from the pod's start.
    #[serde(default)]
    pub waits_for_pods: Vec<String>,
    /// The kinds that tell of its work, each PLURAL.GROUP. why quotes them, and doctor reports one that is blocked.
    #[serde(default, deserialize_with = "kinds")]
    pub objects: Vec<String>,
    /// More kinds, each PLURAL.GROUP, in which it records its work on one node. They are read only while it holds a node.
    #[serde(default, deserialize_with = "kinds")]
    pub records: Vec<String>,
    /// While a node has one of these marks, one of its records always names that node. With none left, its claim is stuck.
    #[serde(default, deserialize_with = "singleton_map_recursive::deserialize")]
    pub recorded_while: Vec<DeclaredMark>,
    /// The names of the DaemonSets and Deployments that do its work, where those are not named after it.
    #[serde(default)]
    pub agents: Vec<String>,
    /// Label selectors for the other pods that do its work on the node where they run.
    #[serde(default, deserialize_with = "selectors")]
    #[schemars(with = "Vec<String>")]
    pub pods: Vec<Selector>,
    /// The key of a label with which its pods and Jobs name the node that they work on, wherever they run.
    pub node_label: Option<String>,
    /// The names of the Deployments that must run for its work to go on. A * at either end stands for anything.
    #[serde(default)]
    pub controllers: Vec<String>,
    /// Label selectors for its controller's pods, in case no Deployment has one of those names.
    #[serde(default, deserialize_with = "selectors")]
    #[schemars(with = "Vec<String>")]
    pub controller_pods: Vec<Selector>,
    /// The names of the Leases that its controller renews. An old one, with no Deployment, shows that it is gone.
    #[serde(default)]
    pub leases: Vec<String>,
    /// The ids under which it requests a NodeMaintenance. Its work then counts for that claim.
    #[serde(default)]
    pub requestors: Vec<String>,
    /// It lifts any cordon when it is done, so holds warn of it.
    #[serde(default)]
    pub uncordons: bool,
    /// It lifts any cordon only when it gives up.
    #[serde(default)]
    pub may_uncordon: bool,
    /// The nodes that it may come to later. If it uncordons, holds on these warn of it beforehand.
    #[serde(default, deserialize_with = "singleton_map_recursive::deserialize")]
    pub manages: Vec<DeclaredMark>,
    /// Marks that are no claim, but that make the node unfit.
    #[serde(default, deserialize_with = "singleton_map_recursive::deserialize")]
    pub unfit_while: Vec<DeclaredMark>,
    /// It works by a taint, so it needs only a cordon that it set itself.
    #[serde(default)]
    pub works_by_taint: bool,
    /// Its claim lasts until somebody acts, so nodemaint never suggests waiting for it.
    #[serde(default)]
    pub needs_a_person: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WhenDone {
    #[default]
    Unverified,
    Orphaned,
    Active,
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    mark::parse_text(deserializer, |name| {
        let is_plain =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        is_plain.then(|| name.to_owned()).ok_or("a name has letters, digits, dashes, underscores and dots")
    })
}

fn kinds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let kinds = Vec::<String>::deserialize(deserializer)?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    match kinds.iter().find(|kind| !kind.contains('.') || !kind.chars().all(is_plain)) {
        Some(bad) => Err(serde::de::Error::custom(format!(
            "{bad:?} is no kind with its group, such as repairs.example.com; kubectl api-resources -o name lists them"
        ))),
        None => Ok(kinds),
    }
}

fn selectors<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Selector>, D::Error> {
    let mut selectors = Vec::new();
    for text in Vec::<String>::deserialize(deserializer)? {
        let selector: Selector = text.parse().map_err(serde::de::Error::custom)?;
        if selector.is_empty() {
            return Err(serde::de::Error::custom("an empty selector would match every pod"));
        }
        selectors.push(selector);
    }
    Ok(selectors)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SignedDuration>, D::Error> {
    mark::parse_text(deserializer, crate::words::duration).map(Some)
}

impl Config {
    pub const MOST_BYTES: usize = 1 << 20;

    /// A cluster's own configuration.
    pub fn parse(text: &str) -> Result<Config, ConfigError> {
        if text.len() > Config::MOST_BYTES {
            let line = text.as_bytes()[..Config::MOST_BYTES].split(|byte| *byte == b'\n').count();
            return Err(ConfigError::TooLarge { line });
        }
        bounds::check(text.trim_start_matches('\u{feff}'))?;
        let config = Config::parse_built_in(text)?;
        let mut names = BTreeSet::new();
        for program in &config.programs {
            let why = match &program.id {
                Some(_) => "only a built-in program has an id; remove that field",
                None if !names.insert(&program.name) => "two programs have this name",
                None if program.when_done == WhenDone::Orphaned && program.holds_while.is_empty() => {
                    "with whenDone: orphaned and no mark under holdsWhile, reset would lift its every cordon"
                }
                None => continue,
            };
            let is_its_name = |line: &str| line.contains("name") && line.contains(&program.name);
            let line =
                text.lines().zip(1..).filter(|(line, _)| is_its_name(line)).last().map_or(1, |(_, at)| at);
            return Err(ConfigError::Invalid { line, why: format!("{}: {why}", program.name) });
        }
        Ok(config)
    }

    pub fn parse_built_in(text: &str) -> Result<Config, ConfigError> {
        serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
            let why = error.to_string().replacen(&format!(" at line {line} column {column}"), "", 1);
            ConfigError::Invalid { line, why }
        })
    }

    pub fn long_cordon(&self) -> SignedDuration {
        self.long_cordon.unwrap_or(SignedDuration::from_hours(24))
    }

    pub fn stalled_after(&self) -> SignedDuration {
        self.stalled_after.unwrap_or(SignedDuration::from_hours(2))
    }
}
