//! The request that carries out a write.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, EvictParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use crate::cluster::ClusterError;
use crate::cluster::requests::{self, JSON, Request};
use crate::plan::{Action, Change, Edit, FIELD_MANAGER, HISTORY, Write};
use crate::snapshot::{Kind, Maintenance, ObjectRef};

pub(super) fn of_write(write: &Write, version: &str, dry_run: bool) -> Result<Request, ClusterError> {
    let ObjectRef { kind, namespace, name } = &write.object;
    let collection = requests::collection(*kind, version, namespace);
    let field_manager = Some(FIELD_MANAGER.to_owned());
    let built = match &write.action {
        Action::Patch(changes) => {
            let options = PatchParams { dry_run, field_manager, ..PatchParams::default() };
            collection.patch(name, &options, &Patch::Merge(merge_patch(write, changes)))
        }
        Action::Create { maintenance, .. } => {
            let manifest = manifest(&write.object, maintenance, version).to_string();
            collection.create(&PostParams { dry_run, field_manager }, manifest.into())
        }
        Action::Delete { grace, .. } => collection.delete(name, &delete_options(write, *grace, dry_run)),
        Action::Evict { grace, .. } => {
            let delete_options = Some(delete_options(write, *grace, dry_run));
            collection.evict(
                name,
                &EvictParams { delete_options, post_options: PostParams { dry_run, field_manager } },
            )
        }
    };
    requests::accepting(JSON, built)
}

/// Not a typed object, which could not say `null` to remove a field.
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
    if let Some(history) = &write.history {
        patch["metadata"]["annotations"][HISTORY] = json!(history);
    }
    patch
}

fn list_or_null(list: Value) -> Value {
    if list == json!([]) { Value::Null } else { list }
}

fn manifest(object: &ObjectRef, maintenance: &Maintenance, version: &str) -> Value {
    let mut manifest = json!({
        "apiVersion": requests::resource(object.kind, version).api_version,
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

fn delete_options(write: &Write, grace_period_seconds: Option<u32>, dry_run: bool) -> DeleteParams {
    // A pod's status changes all the time, and no plan depends on that.
    let resource_version = (!write.removes_a_pod()).then(|| write.version.clone());
    let preconditions = Some(Preconditions { uid: Some(write.uid.clone()), resource_version });
    DeleteParams { dry_run, grace_period_seconds, preconditions, propagation_policy: None }
}

pub(super) fn event(object: &ObjectRef, version: &str, uid: &str, time: Timestamp) -> Event {
    // The suffix must fit into a name's 253 characters.
    let stem: String = object.name.chars().take(230).collect();
    let name = format!("{}.{:x}", stem.trim_end_matches(['-', '.']), time.as_nanosecond());
    Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some(requests::resource(object.kind, version).api_version),
            kind: Some(object.kind.resource().kind.into()),
            namespace: Some(object.namespace.clone()),
            name: Some(object.name.clone()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        },
        type_: Some("Normal".into()),
        source: Some(EventSource { component: Some(FIELD_MANAGER.into()), host: None }),
        reporting_component: Some(FIELD_MANAGER.into()),
        first_timestamp: Some(Time(time)),
        last_timestamp: Some(Time(time)),
        count: Some(1),
        ..Event::default()
    }
}
