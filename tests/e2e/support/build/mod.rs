//! Objects to [`Api::add`](super::Api::add). Each function returns a [`Draft`] to refine.

mod drivers;
mod maintenance;
mod nodes;
mod pools;
mod programs;
mod scenarios;
mod workloads;

pub use drivers::{Driver, DriverOperator, DriverPod, Installed};
pub use maintenance::{MAINTENANCE_RECORD, maintenance, maintenance_config};
pub use nodes::{gpu_node, node};
pub use pools::{infrastructure, mco_key, pool, rendered_config};
pub use programs::{KURED_LOCK, Liveness, kured, kured_lock, nodewright, skyhook};
use serde_json::{Value, json};
pub use workloads::{budget, daemon_set, deployment, pod};

use super::kind::split_id;
use super::{Kind, Object};

/// An object that does not exist yet. Methods for one kind are in that kind's file.
#[derive(Clone, Debug)]
#[must_use = "a draft does nothing until cluster.add(draft)"]
pub struct Draft {
    pub(super) kind: Kind,
    pub(super) id: String,
    pub(super) body: Value,
    pub(super) manager: String,
    /// Patches that follow the creation, each with its field manager.
    pub(super) later: Vec<(String, Value)>,
}

impl Draft {
    /// An object of any kind, named `name` or `namespace/name`.
    pub fn new(kind: Kind, id: &str) -> Self {
        let (namespace, name) = split_id(id);
        let mut body =
            json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": name}});
        if kind.is_namespaced() {
            body["metadata"]["namespace"] = json!(namespace);
        }
        Draft { kind, id: id.to_owned(), body, manager: super::api::SETUP.to_owned(), later: Vec::new() }
    }

    /// Applies a merge patch to the draft.
    pub fn merge(mut self, patch: Value) -> Self {
        merge(&mut self.body, patch);
        self
    }

    pub fn spec(self, spec: Value) -> Self {
        self.merge(json!({"spec": spec}))
    }

    pub fn status(self, status: Value) -> Self {
        self.merge(json!({"status": status}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn finalizer(self, name: &str) -> Self {
        self.push("metadata", "finalizers", json!(name))
    }

    /// Makes an existing object its controller.
    pub fn owned_by(self, owner: &Object) -> Self {
        self.merge(json!({"metadata": {"ownerReferences": [{
            "apiVersion": owner["apiVersion"], "kind": owner["kind"],
            "name": owner.name(), "uid": owner.uid(), "controller": true,
        }]}}))
    }

    /// The field manager that creates it.
    pub fn created_by(self, manager: &str) -> Self {
        Draft { manager: manager.to_owned(), ..self }
    }

    /// After the creation, `manager` sends this merge patch, and so owns the fields that it changes.
    pub fn then(mut self, manager: &str, patch: Value) -> Self {
        self.later.push((manager.to_owned(), patch));
        self
    }

    fn push(mut self, section: &str, list: &str, item: Value) -> Self {
        match &mut self.body[section][list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self
    }

    /// Guards the methods that make sense for one kind only.
    #[track_caller]
    fn only(self, kind: Kind) -> Self {
        assert_eq!(self.kind, kind, "this method is for another kind than {}'s", self.id);
        self
    }
}

fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(&key);
        } else {
            merge(&mut target[&key], value);
        }
    }
}

fn condition(kind: &str, holds: bool, reason: &str) -> Value {
    json!({
        "type": kind, "status": if holds { "True" } else { "False" },
        "reason": reason, "message": "", "lastTransitionTime": super::ago(0),
    })
}
