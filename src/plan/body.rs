//! The JSON that a write sends.

use serde_json::{Value, json};

use super::{Edit, HISTORY, Write};
use crate::snapshot::{Deployment, Kind, Maintenance, ObjectRef};

/// Not a typed object, which could not say `null` to remove a field.
pub(crate) fn merge_patch(write: &Write) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": write.version}});
    for change in write.changes() {
        match &change.edit {
            Edit::Bit { to } if write.object.kind == Kind::Pool => patch["spec"]["paused"] = json!(to),
            Edit::Bit { to } => patch["spec"]["unschedulable"] = json!(to.then_some(true)),
            Edit::Label { key, to, .. } => patch["metadata"]["labels"][key] = json!(to),
            Edit::Annotation { key, to, .. } => patch["metadata"]["annotations"][key] = json!(to),
            Edit::Requestors { to, .. } => patch["spec"]["additionalRequestors"] = list_or_null(json!(to)),
            Edit::Restart { to, .. } => {
                patch["spec"]["template"]["metadata"]["annotations"][Deployment::RESTARTED_AT] = json!(to);
            }
            Edit::Taints { to, .. } => patch["spec"]["taints"] = list_or_null(json!(to)),
        }
    }
    if let Some(history) = &write.history {
        patch["metadata"]["annotations"][HISTORY] = json!(history);
    }
    patch
}

fn list_or_null(list: Value) -> Value {
    if list == json!([]) { Value::Null } else { list }
}

pub(crate) fn manifest(object: &ObjectRef, maintenance: &Maintenance, version: &str) -> Value {
    let mut manifest = json!({
        "apiVersion": format!("{}/{version}", object.kind.resource().group),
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
