//! The request that carries out a write.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, EvictParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};

use crate::cluster::ClusterError;
use crate::cluster::requests::{self, JSON, Request};
use crate::plan::{Action, FIELD_MANAGER, Write, manifest, merge_patch};
use crate::snapshot::ObjectRef;

pub(super) fn of_write(write: &Write, version: &str, dry_run: bool) -> Result<Request, ClusterError> {
    let ObjectRef { kind, namespace, name } = &write.object;
    let collection = requests::collection(*kind, version, namespace);
    let field_manager = Some(FIELD_MANAGER.to_owned());
    let built = match &write.action {
        Action::Patch(_) => {
            let options = PatchParams { dry_run, field_manager, ..PatchParams::default() };
            collection.patch(name, &options, &Patch::Merge(merge_patch(write)))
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

pub(super) fn dry_run(
    object: &ObjectRef,
    version: &str,
    patch: serde_json::Value,
) -> Result<Request, ClusterError> {
    let options = PatchParams { dry_run: true, ..PatchParams::default() };
    let collection = requests::collection(object.kind, version, &object.namespace);
    requests::accepting(JSON, collection.patch(&object.name, &options, &Patch::Merge(patch)))
}

fn delete_options(write: &Write, grace_period_seconds: Option<u32>, dry_run: bool) -> DeleteParams {
    let preconditions =
        Some(Preconditions { uid: Some(write.uid.clone()), resource_version: write.guarding_version() });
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
