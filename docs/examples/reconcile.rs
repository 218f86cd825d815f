//! A small operator. While a node has the label `example.com/repair`, it keeps the node drained under a
//! hold. Once the label is gone it releases the hold, and the node is uncordoned only if nobody else holds it.
//!
//! Run it against your current context: `cargo run --example reconcile`

use std::time::{Duration, SystemTime};

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, EvictParams, GroupVersionKind, ListParams, Patch, PatchParams,
    PostParams, Preconditions,
};
use kube::{Api, Client, ResourceExt};
use nodemaint::{
    Action, Answer, DrainOptions, FIELD_MANAGER, Next, Operation, Query, Resource, Snapshot, Write,
};

const LABEL: &str = "example.com/repair";
const HOLDER: &str = "repair-operator";
/// A node that waits for longer gets its next turn in the next pass.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let client = Client::try_default().await?;
    loop {
        for node in Api::<Node>::all(client.clone()).list(&ListParams::default()).await? {
            match reconcile(&client, &node).await {
                Ok(result) => println!("{}: {result}", node.name_any()),
                Err(error) => eprintln!("{}: {error}", node.name_any()),
            }
        }
        tokio::time::sleep(Duration::from_secs(30)).await;
    }
}

/// Both operations change nothing if their work is done, so this needs no state of its own.
pub async fn reconcile(client: &Client, node: &Node) -> Result<String> {
    let name = node.name_any();
    let mut operation = match node.labels().get(LABEL) {
        Some(ticket) => {
            Operation::drain(&name, HOLDER, &format!("repair {ticket}"), DrainOptions::default())?
        }
        None => Operation::release(&name, HOLDER)?,
    };
    let result = run(client, &mut operation).await;
    operation.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    result
}

/// Takes an operation to its end, or to a wait that lasts.
pub async fn run(client: &Client, operation: &mut Operation) -> Result<String> {
    let (mut snapshot, mut waited) = (Snapshot::at(SystemTime::now()), Duration::ZERO);
    loop {
        match operation.next(&mut snapshot)? {
            Next::Read(queries) => {
                for query in &queries {
                    // After a write, the operation must get to check it, so a failed list is tried again.
                    let answer = loop {
                        match list(client, query).await {
                            Err(_) if waited < PATIENCE => tokio::time::sleep(RETRY).await,
                            answer => break answer?,
                        }
                        waited += RETRY;
                    };
                    snapshot.answer(query, answer)?;
                }
                continue;
            }
            Next::Apply(writes) => {
                for write in &writes {
                    match send(client, write).await {
                        Ok(()) => operation.applied(write),
                        // The object is gone or has changed, or a budget refuses the eviction for now.
                        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409 | 429) => {}
                        Err(error) => return Err(error.into()),
                    }
                }
            }
            Next::Wait { reason, .. } if waited >= PATIENCE => return Ok(format!("waiting: {reason}")),
            Next::Wait { at_most, .. } => {
                tokio::time::sleep(at_most).await;
                waited += at_most;
            }
            Next::Done(result) => return Ok(result),
        }
        snapshot = Snapshot::at(SystemTime::now());
    }
}

fn api(client: &Client, resource: Resource, version: &str, namespace: Option<&str>) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk(resource.group, version, resource.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, resource.plural);
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

/// A kind counts as not installed only if no version of its group serves it.
async fn list(client: &Client, query: &Query) -> Result<Answer> {
    let resource = query.resource();
    let mut versions = vec![resource.version.to_owned()];
    if !resource.group.is_empty() {
        let groups = client.list_api_groups().await?.groups.into_iter();
        let served = groups.filter(|group| group.name == resource.group).flat_map(|group| group.versions);
        versions = served.map(|served| served.version).collect();
    }
    let selectors = ListParams::default().labels(&query.label_selector()).fields(&query.field_selector());
    for version in versions {
        match api(client, resource, &version, query.namespace()).list(&selectors).await {
            Ok(list) => {
                return Ok(Answer::Objects(list.iter().map(serde_json::to_value).collect::<Result<_, _>>()?));
            }
            Err(kube::Error::Api(status)) if status.code == 403 => return Ok(Answer::Forbidden),
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Answer::Objects(Vec::new()))
}

async fn send(client: &Client, write: &Write) -> kube::Result<()> {
    let (name, namespace, guard) = (&write.name, write.namespace.as_deref(), write.precondition.clone());
    let objects = api(client, write.resource, write.resource.version, namespace);
    let field_manager = Some(FIELD_MANAGER.to_owned());
    let guarded = DeleteParams::default()
        .preconditions(Preconditions { uid: guard.uid, resource_version: guard.resource_version });
    match &write.action {
        Action::Patch(patch) => {
            let options = PatchParams { field_manager, ..PatchParams::default() };
            objects.patch(name, &options, &Patch::Merge(patch)).await.map(drop)
        }
        Action::Create(object) => {
            let object = serde_json::from_value(object.clone()).map_err(kube::Error::SerdeError)?;
            objects.create(&PostParams { field_manager, dry_run: false }, &object).await.map(drop)
        }
        Action::Delete => objects.delete(name, &guarded).await.map(drop),
        Action::Evict => {
            let pods = Api::<Pod>::namespaced(client.clone(), namespace.unwrap_or_default());
            pods.evict(name, &EvictParams { delete_options: Some(guarded), ..EvictParams::default() })
                .await
                .map(drop)
        }
    }
}
