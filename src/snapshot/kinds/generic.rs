//! An object of any kind: what it refers to, and what it says of itself.
//!
//! Nothing in one is an error. No verdict rests on it, so what cannot be read is left out.

use heck::ToSnakeCase;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, SCALARS, Shape, Tree, fields, names_a_credential, record, records};
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{LABELS, SELECTOR, selector};
use crate::snapshot::status_fields::{StatusFields, could_be_a_name, short, text_of};
use crate::snapshot::{Condition, Meta, Selector, noted_failure};

const MOST_CONDITIONS: usize = 32;
const MOST_FINALIZERS: usize = 12;
const MOST_REFERENCES: usize = 8;
const MOST_OF_A_SORT: usize = 4;
/// Names and references that lie deeper are mostly of a template.
const DEEPEST_MENTION: u8 = 5;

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
    /// When its work ended, or else when its status was last written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_time: Option<Timestamp>,
    /// The keys of its labels that may name a node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_labels: Vec<String>,
    /// The values that may be a node's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mentions: Vec<String>,
    /// The entries of the maps and lists in its status: the key, which may be a node's name, and the entry.
    /// That is `listed in LIST`, `LIST: STATES` or, for a part of the entry, `LIST.PART: STATES`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<(String, String)>,
    /// The fields of its status that tell of work on a node, such as `evacuationNodeName`, with that node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub work_marks: Vec<(String, String)>,
    /// The objects beside it that its spec names with no kind, as in `vmName`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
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

    /// Whether a field of this name has the state of its whole record, and not that of a detail.
    pub fn is_the_main_state(key: &str) -> bool {
        let key = key.to_lowercase();
        matches!(key.trim_start_matches("current").trim_start_matches('_'), "phase" | "state" | "status")
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    fn mention(&mut self, value: &str) {
        if could_be_a_name(value) && !self.mentions.iter().rev().take(8).any(|known| known == value) {
            self.mentions.push(value.to_owned());
        }
    }

    /// Finds the names and references in `tree`. `is_about_nodes` says that a key on the way to it was.
    fn look_into(&mut self, tree: &Tree, is_about_nodes: bool, depth: u8) {
        // A term such as this keeps the object away from the nodes that it names.
        if text_of(tree, "operator") == "NotIn" || depth > DEEPEST_MENTION {
            return;
        }
        if depth < DEEPEST_MENTION {
            self.note_reference(tree);
        }
        match tree {
            Tree::Text(value) if is_about_nodes => self.mention(value),
            Tree::Strings(pairs, _) if is_about_nodes => {
                for (_, value) in pairs {
                    self.mention(value);
                }
            }
            Tree::List(items) => {
                for item in items {
                    self.look_into(item, is_about_nodes, depth + 1);
                }
            }
            _ => {
                for (key, inner) in tree.members() {
                    self.look_into(inner, is_about_nodes || Generic::is_about_nodes(key), depth + 1);
                }
            }
        }
    }

    fn note_reference(&mut self, tree: &Tree) {
        let kind = text_of(tree, "kind");
        let name = text_of(tree, "name");
        if kind == "Node" {
            return self.mention(name);
        }
        if kind.is_empty() || name.is_empty() || self.references.len() >= MOST_REFERENCES {
            return;
        }
        let group =
            [text_of(tree, "apiGroup"), text_of(tree, "group")].into_iter().find(|one| !one.is_empty());
        self.references.push(Reference {
            api_version: match group {
                Some(group) => format!("{group}/"),
                None => text_of(tree, "apiVersion").to_owned(),
            },
            kind: kind.to_owned(),
            namespace: text_of(tree, "namespace").to_owned(),
            name: name.to_owned(),
        });
    }
}

fn status_time(object: &Tree) -> Option<Timestamp> {
    for key in ["completionTime", "finishedAt", "endTime"] {
        if let Ok(time) = text_of(object.at("status"), key).parse() {
            return Some(time);
        }
    }
    let writes = object.at("metadata.managedFields").items().ok()?.iter();
    let of_the_status = writes.filter(|write| write.at("subresource").peek() == "status");
    of_the_status.filter_map(|write| write.at("time").time().ok()?).max()
}

/// The switches of a spec with which people stop an object's work.
fn pauses(spec: &Tree) -> Vec<(String, String)> {
    let mut pauses = Vec::new();
    for (key, value) in spec.members() {
        if matches!(key, "paused" | "suspend" | "suspended") && matches!(value, Tree::Bool(true)) {
            pauses.push((format!("spec.{key}"), "true".to_owned()));
        }
    }
    pauses
}

fn noted_failures(annotations: &Tree) -> Vec<(String, String)> {
    let Tree::Strings(pairs, _) = annotations else { return Vec::new() };
    let failures = pairs.iter().filter_map(|(key, value)| Some((short(key), noted_failure(key, value)?)));
    failures.take(MOST_OF_A_SORT).collect()
}

fn work_marks(status: &Tree) -> Vec<(String, String)> {
    let mut marks = Vec::new();
    for (key, value) in status.members() {
        if marks.len() < MOST_OF_A_SORT && could_be_a_name(value.peek()) && tells_of_work_on_a_node(key) {
            marks.push((short(key), value.peek().to_owned()));
        }
    }
    marks
}

fn tells_of_work_on_a_node(key: &str) -> bool {
    const STEMS: [&str; 7] = ["drain", "evacuat", "evict", "fenc", "maintenance", "migrat", "reboot"];
    let name = key.to_snake_case();
    let is_over = name.split('_').any(|word| word == "last" || word.ends_with("ed"));
    Generic::is_about_nodes(key) && !is_over && STEMS.iter().any(|stem| name.contains(stem))
}

fn subjects(spec: &Tree) -> Vec<String> {
    let mut names = Vec::new();
    for (key, value) in spec.members() {
        let is_a_subject = key.ends_with("Name") && !Generic::is_about_nodes(key) && !names_a_credential(key);
        if is_a_subject && names.len() < MOST_OF_A_SORT && could_be_a_name(value.peek()) {
            names.push(value.peek().to_owned());
        }
    }
    names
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
        "spec": Shape::Open(fields!["template": record!["spec": record!["nodeName", "nodeSelector": LABELS]]]),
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
        let labels = std::mem::take(&mut meta.labels);
        let annotations = std::mem::take(&mut meta.annotations);
        let StatusFields { mut fields, entries } = StatusFields::of(object.at("status"));
        fields.extend(pauses(object.at("spec")));
        fields.extend(noted_failures(object.at("metadata.annotations")));
        let mut generic = Generic {
            meta,
            finalizers: list("metadata.finalizers")
                .take(MOST_FINALIZERS)
                .map(|one| short(one.peek()))
                .collect(),
            conditions: conditions.take(MOST_CONDITIONS).map(shortened).collect(),
            fields,
            entries,
            work_marks: work_marks(object.at("status")),
            subjects: subjects(object.at("spec")),
            status_time: status_time(object),
            node_labels: labels
                .keys()
                .filter(|key| Generic::is_about_nodes(key))
                .map(str::to_owned)
                .collect(),
            eviction_webhooks: list("webhooks").filter_map(eviction_webhook).collect(),
            ..Generic::default()
        };
        for (key, value) in labels.iter().chain(annotations.iter()) {
            if Generic::is_about_nodes(key) {
                generic.mention(value);
            }
        }
        generic.look_into(object.at("spec"), false, 0);
        for (key, value) in object.at("status").members().filter(|(key, _)| *key != "conditions") {
            generic.look_into(value, Generic::is_about_nodes(key), 1);
        }
        Ok(generic)
    }
}
