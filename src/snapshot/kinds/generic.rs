//! An object of any kind: what it refers to, and what it says of itself.
//!
//! Nothing in one is an error. No verdict rests on it, so what cannot be read is left out.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, SCALARS, Shape, Tree, fields, mask, names_a_credential, record, records};
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, selector};
use crate::snapshot::{Condition, Meta, Selector, names_a_failure};

const MOST_CONDITIONS: usize = 32;
const MOST_FIELDS: usize = 12;
const MOST_REFERENCES: usize = 8;
const LONGEST_TEXT: usize = 400;

/// Its name in `meta` is `TYPE/NAME`, as `kubectl get -o name` prints it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Generic {
    pub meta: Meta,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The short fields of its status, such as `phase`, with their values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<(String, String)>,
    /// The values that may be a node's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mentions: Vec<String>,
    /// The entries of the maps and lists in its status: the key, which may be a node's name, and the entry.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// Its webhooks that are called for an eviction, each with its `objectSelector`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub eviction_webhooks: Vec<(String, Selector)>,
}

/// A field such as `spec.infrastructureRef`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reference {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Generic {
    /// `nodeclaim.karpenter.sh`, from `karpenter.sh/v1` and `NodeClaim`.
    pub fn type_of(api_version: &str, kind: &str) -> String {
        match api_version.rsplit_once('/') {
            Some((group, _)) if !group.is_empty() => format!("{}.{group}", kind.to_lowercase()),
            _ => kind.to_lowercase(),
        }
    }

    /// Not what may hold a secret, has a view that says more, or never says anything.
    pub fn is_worth_reading(type_name: &str) -> bool {
        let (kind, group) = type_name.split_once('.').unwrap_or((type_name, ""));
        let is_dull = matches!(
            group,
            "" | "apiextensions.k8s.io"
                | "coordination.k8s.io"
                | "discovery.k8s.io"
                | "events.k8s.io"
                | "metrics.k8s.io"
                | "rbac.authorization.k8s.io"
        );
        !is_dull
            && !matches!(kind, "controllerrevision" | "replicaset" | "csinode" | "resourceslice")
            && !["secret", "token", "credential", "password", "configmap"]
                .iter()
                .any(|word| kind.contains(word))
    }

    pub fn type_name(&self) -> &str {
        self.meta.name.split_once('/').map_or("", |(type_name, _)| type_name)
    }

    pub fn name(&self) -> &str {
        self.meta.name.split_once('/').map_or("", |(_, name)| name)
    }

    /// Whether a label, an annotation or a field of this name is likely to name a node.
    pub fn is_about_nodes(key: &str) -> bool {
        let key = key.to_lowercase();
        ["node", "host", "machine", "target", "instance"].iter().any(|word| key.contains(word))
            && !key.ends_with("kubernetes.io/instance")
    }

    fn mention(&mut self, value: &str) {
        if could_be_a_name(value) && !self.mentions.iter().rev().take(8).any(|known| known == value) {
            self.mentions.push(value.to_owned());
        }
    }

    /// Finds the names and references in `tree`, which is the value of `key`.
    fn look_into(&mut self, key: &str, is_about_nodes: bool, tree: &Tree) {
        let is_about_nodes = is_about_nodes || Generic::is_about_nodes(key);
        let text = |name: &str| field(tree, name).map_or("", Tree::peek);
        match (text("kind"), text("name")) {
            ("Node", name) => self.mention(name),
            ("", _) | (_, "") => {}
            (kind, name) if self.references.len() < MOST_REFERENCES => self.references.push(Reference {
                api_version: match [text("apiGroup"), text("group")].into_iter().find(|one| !one.is_empty()) {
                    Some(group) => format!("{group}/"),
                    None => text("apiVersion").to_owned(),
                },
                kind: kind.to_owned(),
                namespace: text("namespace").to_owned(),
                name: name.to_owned(),
            }),
            _ => {}
        }
        match tree {
            Tree::Text(value) if is_about_nodes => self.mention(value),
            Tree::List(items) => items.iter().for_each(|item| self.look_into(key, is_about_nodes, item)),
            _ => tree.members().for_each(|(key, inner)| self.look_into(key, is_about_nodes, inner)),
        }
    }

    fn read_the_status(&mut self, status: &Tree) {
        for (key, value) in status.members().filter(|(key, _)| *key != "conditions") {
            self.look_into(key, false, value);
            self.note_field(key, key, value);
            for (inner, value) in value.members() {
                self.note_field(&format!("{key}.{inner}"), inner, value);
                self.note_entry(key, inner, value);
                for (last, value) in value.members().filter(|(last, _)| names_a_failure(last)) {
                    self.note_field(&format!("{key}.{inner}.{last}"), last, value);
                }
            }
            for item in value.items().unwrap_or_default() {
                let named =
                    ["nodeName", "node", "name", "hostname"].into_iter().find_map(|key| field(item, key));
                self.note_entry(key, named.unwrap_or(item).peek(), item);
            }
        }
    }

    fn note_field(&mut self, path: &str, key: &str, value: &Tree) {
        if tells_of_a_state(key) && self.fields.len() < MOST_FIELDS {
            let text = value.text().ok().filter(|text| !text.is_empty());
            self.fields.extend(text.map(|text| (short(path), short(&text))));
        }
    }

    fn note_entry(&mut self, list: &str, key: &str, entry: &Tree) {
        if !could_be_a_name(key) || tells_of_a_state(key) {
            return;
        }
        let states = entry.members().filter(|(key, _)| tells_of_a_state(key));
        let states = states.filter_map(|(_, value)| value.text().ok().filter(|text| !text.is_empty()));
        let is_secret = names_a_credential(list);
        let says = match entry.text().unwrap_or_else(|_| crate::words::join(states)) {
            text if is_secret
                || text.is_empty()
                || text == key
                || text.parse::<jiff::Timestamp>().is_ok() =>
            {
                format!("listed in {list}")
            }
            text => format!("{list}: {text}"),
        };
        self.entries.push((key.to_owned(), short(&says)));
    }
}

fn field<'a>(tree: &'a Tree, name: &str) -> Option<&'a Tree> {
    tree.members().find(|(key, _)| *key == name).map(|(_, value)| value)
}

fn tells_of_a_state(key: &str) -> bool {
    let key = key.to_lowercase();
    key == "attached"
        || ["phase", "state", "status", "stage", "reason", "message", "error"]
            .iter()
            .any(|end| key.ends_with(end))
}

fn could_be_a_name(value: &str) -> bool {
    (1..=253).contains(&value.len())
        && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

fn short(text: &str) -> String {
    mask(text).chars().take(LONGEST_TEXT).collect()
}

fn eviction_webhook(webhook: &Tree) -> Option<(String, Selector)> {
    let has = |rule: &Tree, list: &str, wanted: &[&str]| {
        rule.at(list).items().unwrap_or_default().iter().any(|item| wanted.contains(&item.peek()))
    };
    let sees_evictions = |rule: &Tree| {
        has(rule, "resources", &["pods/eviction", "pods/*"]) && has(rule, "operations", &["CREATE", "*"])
    };
    let pods = selector(webhook.at("objectSelector")).unwrap_or_default();
    webhook
        .at("rules")
        .items()
        .ok()?
        .iter()
        .any(sees_evictions)
        .then(|| (short(webhook.at("name").peek()), pods))
}

impl KindView for Generic {
    const FIELDS: Fields = fields![
        "spec": Shape::Open(fields!["template": record!["spec": record!["nodeName", "nodeSelector": Shape::Any(1)]]]),
        "status": Shape::Open(fields!["conditions": CONDITIONS]),
        "webhooks": records![
            "name", "objectSelector": SELECTOR, "rules": records!["resources": SCALARS, "operations": SCALARS],
        ],
    ];
    const IS_NUMEROUS: bool = true;

    fn read(mut meta: Meta, object: &Tree) -> Read<'_, Self> {
        let list = |path| object.at(path).items().unwrap_or_default().iter();
        let shortened = |one: Condition| Condition {
            kind: short(&one.kind),
            status: short(&one.status),
            reason: short(&one.reason),
            message: short(&one.message),
            ..one
        };
        let conditions = list("status.conditions").filter_map(|one| condition(one).ok());
        let keys = [std::mem::take(&mut meta.labels), std::mem::take(&mut meta.annotations)];
        let mut generic = Generic {
            meta,
            finalizers: list("metadata.finalizers").take(MOST_FIELDS).map(|one| short(one.peek())).collect(),
            conditions: conditions.take(MOST_CONDITIONS).map(shortened).collect(),
            eviction_webhooks: list("webhooks").filter_map(eviction_webhook).collect(),
            ..Generic::default()
        };
        let pairs = keys.iter().flat_map(|pairs| pairs.iter());
        pairs.filter(|(key, _)| Generic::is_about_nodes(key)).for_each(|(_, value)| generic.mention(value));
        generic.look_into("spec", false, object.at("spec"));
        generic.read_the_status(object.at("status"));
        Ok(generic)
    }
}
