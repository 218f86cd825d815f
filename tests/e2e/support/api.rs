//! The test's own access to a cluster.

use std::collections::BTreeMap;

use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::object::elements;
use super::transport::{Transport, block_on};
use super::wait::PATIENCE;
use super::{Draft, Kind, Object, User};

/// The field manager of writes that name none.
pub(super) const SETUP: &str = "e2e-setup";

/// A client with all rights that leaves no trace in the audit log. Clone it into threads and hooks.
///
/// Objects go by `name` or `namespace/name`; a bare name of a namespaced kind is in `default`.
/// An unexpected answer fails the test.
#[derive(Clone)]
pub struct Api {
    pub(super) transport: Transport,
    pub(super) url: String,
}

/// A request that failed. The code is 0 if no answer came.
#[derive(Debug)]
pub struct Rejection {
    pub code: u16,
    pub message: String,
}

/// The `resourceVersion` of every object of the kinds that the product reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint(BTreeMap<(Kind, String), String>);

impl Api {
    /// Any request. PATCH sends a merge patch; a body of `null` is none.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Result<Value, Rejection> {
        let content = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let head = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", User::harness().token))
            .header("user-agent", SETUP)
            .header("content-type", content);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let unanswered = |message: String| Rejection { code: 0, message };
        let response = self.transport.send(head, body).map_err(unanswered)?;
        let status = response.status();
        let bytes = block_on(PATIENCE, response.into_body().collect()).and_then(Result::ok);
        let bytes = bytes.ok_or_else(|| unanswered("the body broke off".to_owned()))?.to_bytes();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if !status.is_success() {
            return Err(Rejection { code: status.as_u16(), message: text });
        }
        Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    #[track_caller]
    pub(super) fn must(&self, method: &str, path: &str, body: &Value) -> Object {
        match self.request(method, path, body) {
            Ok(answer) => Object(answer),
            Err(Rejection { code, message }) => panic!("{method} {path}: {code} {message}"),
        }
    }

    #[track_caller]
    fn unless_absent(&self, method: &str, path: &str, body: &Value) -> Option<Object> {
        match self.request(method, path, body) {
            Ok(answer) => Some(Object(answer)),
            Err(Rejection { code: 404, .. }) => None,
            Err(Rejection { code, message }) => panic!("{method} {path}: {code} {message}"),
        }
    }

    /// Creates the object with its status, and its namespace if need be.
    #[track_caller]
    pub fn add(&self, draft: Draft) -> Object {
        let Draft { kind, id, body, manager, later } = draft;
        let (namespace, _) = super::kind::split_id(&id);
        if kind.is_namespaced() && self.find(Kind::Namespace, namespace).is_none() {
            let made = self.request(
                "POST",
                &Kind::Namespace.collection(),
                &json!({"metadata": {"name": namespace}}),
            );
            assert!(
                matches!(made, Ok(_) | Err(Rejection { code: 409, .. })),
                "namespace {namespace}: {made:?}"
            );
        }
        let path = format!("{}?fieldManager={manager}", kind.collection_in(namespace));
        let mut object = self.must("POST", &path, &body);
        // Only a node keeps the status that it is created with.
        if kind != Kind::Node && !body["status"].is_null() {
            object = self.patch_status(kind, &id, body["status"].clone());
        }
        for (manager, patch) in later {
            object = self.patch_as(&manager, kind, &id, patch);
        }
        object
    }

    #[track_caller]
    pub fn add_all(&self, drafts: impl IntoIterator<Item = Draft>) {
        for draft in drafts {
            self.add(draft);
        }
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, id: &str) -> Object {
        self.must("GET", &kind.path(id), &Value::Null)
    }

    #[track_caller]
    pub fn find(&self, kind: Kind, id: &str) -> Option<Object> {
        self.unless_absent("GET", &kind.path(id), &Value::Null)
    }

    #[track_caller]
    pub fn exists(&self, kind: Kind, id: &str) -> bool {
        self.find(kind, id).is_some()
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> Object {
        self.get(Kind::Node, name)
    }

    #[track_caller]
    pub fn pool(&self, name: &str) -> Object {
        self.get(Kind::Pool, name)
    }

    /// In all namespaces, sorted. Empty if the kind is not installed.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Object> {
        let list = self.unless_absent("GET", &kind.collection(), &Value::Null);
        let items = list.iter().flat_map(|list| elements(&list["items"])).cloned().map(Object);
        // The API server keeps renewing a Lease of its own.
        items.filter(|item| item.label("apiserver.kubernetes.io/identity").is_none()).collect()
    }

    /// The ids of all objects of a kind, sorted.
    #[track_caller]
    pub fn ids(&self, kind: Kind) -> Vec<String> {
        self.list(kind).iter().map(Object::id).collect()
    }

    /// A merge patch: `null` removes a field.
    #[track_caller]
    pub fn patch(&self, kind: Kind, id: &str, patch: Value) -> Object {
        self.patch_as(SETUP, kind, id, patch)
    }

    /// A merge patch under the name of another program.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, kind: Kind, id: &str, patch: Value) -> Object {
        self.must("PATCH", &format!("{}?fieldManager={manager}", kind.path(id)), &patch)
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, id: &str, status: Value) -> Object {
        self.must("PATCH", &format!("{}/status", kind.path(id)), &json!({"status": status}))
    }

    /// Sets a label, or removes it if the value is `None`.
    #[track_caller]
    pub fn label<'v>(&self, kind: Kind, id: &str, key: &str, value: impl Into<Option<&'v str>>) {
        self.patch(kind, id, json!({"metadata": {"labels": {key: value.into()}}}));
    }

    /// Sets an annotation, or removes it if the value is `None`.
    #[track_caller]
    pub fn annotate<'v>(&self, kind: Kind, id: &str, key: &str, value: impl Into<Option<&'v str>>) {
        self.patch(kind, id, json!({"metadata": {"annotations": {key: value.into()}}}));
    }

    /// Like every real cordon, this leaves no trace on a node that is cordoned already.
    #[track_caller]
    pub fn cordon_as(&self, manager: &str, node: &str) {
        self.patch_as(manager, Kind::Node, node, json!({"spec": {"unschedulable": true}}));
    }

    #[track_caller]
    pub fn uncordon_as(&self, manager: &str, node: &str) {
        self.patch_as(manager, Kind::Node, node, json!({"spec": {"unschedulable": null}}));
    }

    /// An ordinary deletion: an object with a finalizer stays, terminating.
    #[track_caller]
    pub fn delete(&self, kind: Kind, id: &str) {
        self.must("DELETE", &kind.path(id), &Value::Null);
    }

    /// Removes the object, if it is there, whatever its finalizers and grace period.
    #[track_caller]
    pub fn purge(&self, kind: Kind, id: &str) {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        let left = self.unless_absent("DELETE", &kind.path(id), &options);
        if left.is_some_and(|object| !elements(&object["metadata"]["finalizers"]).is_empty()) {
            self.unless_absent("PATCH", &kind.path(id), &json!({"metadata": {"finalizers": null}}));
        }
    }

    /// Every change to a kind after `version`, in order, as watch events. The server replays them from etcd.
    pub fn changes_since(&self, kind: Kind, version: &str) -> Vec<(String, Object)> {
        let path = format!("{}?watch=true&timeoutSeconds=2&resourceVersion={version}", kind.collection());
        let lines = self.must("GET", &path, &Value::Null);
        let event = |line| {
            let mut event: Value = serde_json::from_str(line).unwrap();
            (event["type"].as_str().unwrap().to_owned(), Object(event["object"].take()))
        };
        lines.as_str().expect("several events").lines().map(event).collect()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let objects = Kind::read().flat_map(|kind| self.list(kind).into_iter().map(move |item| (kind, item)));
        Fingerprint(objects.map(|(kind, item)| ((kind, item.id()), item.version().to_owned())).collect())
    }

    /// What was created, written or deleted since `before`, Events included.
    pub fn changed_since(&self, before: &Fingerprint) -> Vec<(Kind, String)> {
        let (before, after) = (&before.0, self.fingerprint().0);
        let gone = before.keys().filter(|key| !after.contains_key(key));
        after.keys().filter(|key| before.get(key) != after.get(key)).chain(gone).cloned().collect()
    }

    /// Runs `action`, and fails the test if any object changed meanwhile.
    #[track_caller]
    pub fn unchanged_by<T>(&self, action: impl FnOnce() -> T) -> T {
        let before = self.fingerprint();
        let result = action();
        let changed = self.changed_since(&before);
        assert!(changed.is_empty(), "nothing should have changed, but these did: {changed:?}");
        result
    }
}
