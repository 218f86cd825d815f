//! The request that carries out a write.

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cluster::route;
use crate::cluster::transport::{Call, JSON};
use crate::plan::{Action, Change, Edit, FIELD_MANAGER, Write};
use crate::snapshot::{Kind, Maintenance, ObjectRef};

pub(super) fn of_write(write: &Write, version: &str, dry_run: bool) -> Call {
    let object = &write.object;
    let path = route::object(object, version);
    let (method, path, body) = match &write.action {
        Action::Patch(changes) => (Method::PATCH, path, merge_patch(write, changes)),
        Action::Create { maintenance, .. } => (
            Method::POST,
            route::collection(object.kind, version, &object.namespace),
            manifest(object, maintenance, version),
        ),
        Action::Delete { grace, .. } => (Method::DELETE, path, delete_options(write, *grace, dry_run)),
        Action::Evict { grace, .. } => {
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": object.name, "namespace": object.namespace},
                "deleteOptions": delete_options(write, *grace, dry_run),
            });
            (Method::POST, format!("{path}/eviction"), eviction)
        }
    };
    let manager = if method == Method::DELETE { "" } else { FIELD_MANAGER };
    let parameters = [("fieldManager", manager), ("dryRun", if dry_run { "All" } else { "" })];
    Call { method, path: route::with_parameters(path, &parameters), accept: JSON, body: Some(body) }
}

fn merge_patch(write: &Write, changes: &[Change]) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": write.version}});
    for change in changes {
        match &change.edit {
            Edit::Bit { to } if write.object.kind == Kind::Pool => patch["spec"]["paused"] = json!(to),
            Edit::Bit { to } => patch["spec"]["unschedulable"] = json!(to.then_some(true)),
            Edit::Label { key, to, .. } => patch["metadata"]["labels"][key] = json!(to),
            Edit::Annotation { key, to, .. } => patch["metadata"]["annotations"][key] = json!(to),
            Edit::Requestors { to, .. } => patch["spec"]["additionalRequestors"] = list_or_null(json!(to)),
            Edit::Taints { to, .. } => patch["spec"]["taints"] = list_or_null(json!(to)),
        }
    }
    patch
}

fn list_or_null(list: Value) -> Value {
    if list == json!([]) { Value::Null } else { list }
}

fn manifest(object: &ObjectRef, maintenance: &Maintenance, version: &str) -> Value {
    let mut manifest = json!({
        "apiVersion": route::api_version(object.kind, version),
        "kind": object.kind.resource().kind,
        "metadata": {
            "name": object.name,
            "namespace": object.namespace,
            "labels": maintenance.meta.labels,
            "annotations": maintenance.meta.annotations,
        },
        "spec": {"nodeName": maintenance.node, "requestorID": maintenance.owner},
    });
    let spec = &mut manifest["spec"];
    if !maintenance.additional.is_empty() {
        spec["additionalRequestors"] = json!(maintenance.additional);
    }
    if let Some(wait) = &maintenance.wait {
        spec["waitForPodCompletion"] =
            json!({"podSelector": wait.pod_selector, "timeoutSeconds": wait.timeout_seconds});
    }
    if let Some(drain) = &maintenance.drain {
        spec["drainSpec"] = json!({
            "force": drain.force,
            "deleteEmptyDir": drain.delete_empty_dir,
            "podSelector": drain.pod_selector,
        });
        if let Some(seconds) = drain.timeout_seconds {
            spec["drainSpec"]["timeoutSeconds"] = json!(seconds);
        }
    }
    manifest
}

fn delete_options(write: &Write, grace: Option<u32>, dry_run: bool) -> Value {
    let mut options =
        json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": write.uid}});
    // A pod's status changes all the time, and no plan depends on that.
    if !write.removes_a_pod() {
        options["preconditions"]["resourceVersion"] = json!(write.version);
    }
    if let Some(seconds) = grace {
        options["gracePeriodSeconds"] = json!(seconds);
    }
    // The server ignores `?dryRun` on a DELETE that has a body.
    if dry_run {
        options["dryRun"] = json!(["All"]);
    }
    options
}

pub(super) struct Event<'a> {
    pub object: &'a ObjectRef,
    pub uid: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    pub time: Timestamp,
}

impl Event<'_> {
    /// Events about cluster-scoped objects live in `default`.
    pub fn namespace(&self) -> &str {
        if self.object.namespace.is_empty() { "default" } else { &self.object.namespace }
    }

    pub fn request(&self, version: &str) -> Call {
        let Event { object, uid, reason, message, time } = self;
        // The suffix must fit into a name's 253 characters.
        let stem: String = object.name.chars().take(230).collect();
        let name = format!("{}.{:x}", stem.trim_end_matches(['-', '.']), time.as_nanosecond());
        let time = format!("{time:.0}");
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": route::api_version(object.kind, version),
                "kind": object.kind.resource().kind,
                "namespace": object.namespace,
                "name": object.name,
                "uid": uid,
            },
            "type": "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": FIELD_MANAGER},
            "reportingComponent": FIELD_MANAGER,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        let path = route::collection(Kind::Event, "v1", self.namespace());
        Call::post(route::with_parameters(path, &[("fieldManager", FIELD_MANAGER)]), &event)
    }
}
