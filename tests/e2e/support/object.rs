//! An object as the server returned it.

use serde_json::Value;

pub const HISTORY: &str = "kubectl-nodemaint/history";

/// Derefs to its JSON, so `object["spec"]["nodeName"]` works too.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(pub Value);

impl std::ops::Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

/// The elements of an array, and none of anything else.
pub(super) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Object {
    fn meta(&self, field: &str) -> &str {
        self["metadata"][field].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.meta("name")
    }

    /// `name` or `namespace/name`, as [`Api`](super::Api) takes it.
    pub fn id(&self) -> String {
        match self.meta("namespace") {
            "" => self.name().to_owned(),
            namespace => format!("{namespace}/{}", self.name()),
        }
    }

    pub fn uid(&self) -> &str {
        self.meta("uid")
    }

    pub fn version(&self) -> &str {
        self.meta("resourceVersion")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// The keys of labels, annotations and taints that contain `part`. The shared history is no marker.
    pub fn markers(&self, part: &str) -> Vec<&str> {
        let maps = ["labels", "annotations"].into_iter().filter_map(|map| self["metadata"][map].as_object());
        let taints = elements(&self["spec"]["taints"]).iter().filter_map(|taint| taint["key"].as_str());
        let keys = maps.flat_map(|map| map.keys().map(String::as_str)).chain(taints);
        keys.filter(|key| key.contains(part) && *key != HISTORY).collect()
    }

    pub fn is_terminating(&self) -> bool {
        !self.meta("deletionTimestamp").is_empty()
    }

    pub fn is_cordoned(&self) -> bool {
        self["spec"]["unschedulable"] == true
    }

    pub fn is_paused(&self) -> bool {
        self["spec"]["paused"] == true
    }

    /// The field manager that owns a node's cordon or a pool's pause.
    pub fn bit_writer(&self) -> Option<&str> {
        let owner = elements(&self["metadata"]["managedFields"]).iter().find(|entry| {
            ["f:unschedulable", "f:paused"].iter().any(|bit| entry["fieldsV1"]["f:spec"].get(bit).is_some())
        });
        owner?["manager"].as_str()
    }

    /// A NodeMaintenance's `additionalRequestors`.
    pub fn additional_requestors(&self) -> Vec<&str> {
        elements(&self["spec"]["additionalRequestors"]).iter().filter_map(Value::as_str).collect()
    }
}
