//! The requests that read an object or a query, and the encoding that each asks for.

use std::error::Error;

use http::HeaderValue;
use http::header::ACCEPT;
use kube::api::{ApiResource, DynamicObject, GetParams, GroupVersionKind, ListParams, Resource, WatchParams};

use super::ClusterError;
use crate::decode::protobuf;
use crate::snapshot::{Kind, ObjectRef, Query};

pub(super) type Request = http::Request<Vec<u8>>;

pub(super) const JSON: &str = "application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub(super) const PAGE_SIZE: u32 = 500;
/// A page of protobuf is decoded as it arrives, so a long one takes no more memory, and saves round trips.
const PROTOBUF_PAGE_SIZE: u32 = 2000;

/// Whether an object can have this name. Others would address another path, however they are encoded.
pub(super) fn is_addressable(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub(super) fn resource(kind: Kind, version: &str) -> ApiResource {
    let known = kind.resource();
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(known.group, version, known.kind), known.plural)
}

/// An empty namespace stands for all of them.
pub(super) fn collection(kind: Kind, version: &str, namespace: &str) -> kube::core::Request {
    let namespace = (kind.resource().namespaced && !namespace.is_empty()).then_some(namespace);
    kube::core::Request::new(DynamicObject::url_path(&resource(kind, version), namespace))
}

pub(super) fn accepting(
    accept: &'static str,
    built: Result<Request, impl Error>,
) -> Result<Request, ClusterError> {
    let mut request =
        built.map_err(|why| ClusterError::BadSettings(format!("cannot form a request: {why}")))?;
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accept));
    Ok(request)
}

pub(super) fn path(path: &str, accept: &'static str) -> Result<Request, ClusterError> {
    accepting(accept, http::Request::get(path).body(Vec::new()))
}

pub(super) fn get(object: &ObjectRef, version: &str) -> Result<Request, ClusterError> {
    let collection = collection(object.kind, version, &object.namespace);
    accepting(accept_object(object.kind), collection.get(&object.name, &GetParams::default()))
}

/// The one object that a query can match, if it names one in full.
pub(super) fn single(query: &Query) -> Option<ObjectRef> {
    let namespace = if query.kind.resource().namespaced { query.namespace.clone()? } else { String::new() };
    Some(ObjectRef { kind: query.kind, namespace, name: query.name.clone()? })
}

pub(super) fn list(query: &Query, version: &str, token: &str) -> Result<Request, ClusterError> {
    let (collection, selectors) = selection(query, version);
    let limit = if protobuf::reads(query.kind) { PROTOBUF_PAGE_SIZE } else { PAGE_SIZE };
    accepting(accept_list(query.kind), collection.list(&selectors.limit(limit).continue_token(token)))
}

/// The metadata of a kind's first object.
pub(super) fn first(kind: Kind) -> Result<Request, ClusterError> {
    metadata_page(kind, kind.resource().version, 1, "")
}

/// One page of the metadata of a whole kind. `token` is empty for the first page.
pub(super) fn metadata_page(
    kind: Kind,
    version: &str,
    size: u32,
    token: &str,
) -> Result<Request, ClusterError> {
    let page = ListParams::default().limit(size).continue_token(token);
    accepting(METADATA_LIST, collection(kind, version, "").list(&page))
}

/// `from` is a resource version.
pub(super) fn watch(query: &Query, version: &str, from: &str, seconds: u32) -> Result<Request, ClusterError> {
    let (collection, ListParams { field_selector, label_selector, .. }) = selection(query, version);
    let parameters = WatchParams { field_selector, label_selector, ..WatchParams::default() };
    accepting(accept_object(query.kind), collection.watch(&parameters.timeout(seconds), from))
}

fn selection(query: &Query, version: &str) -> (kube::core::Request, ListParams) {
    let field_selector = Some(query.field_selector()).filter(|fields| !fields.is_empty());
    let label_selector = Some(query.labels.to_string()).filter(|labels| !labels.is_empty());
    let collection = collection(query.kind, version, query.namespace.as_deref().unwrap_or_default());
    (collection, ListParams { field_selector, label_selector, ..ListParams::default() })
}

fn accept_list(kind: Kind) -> &'static str {
    if protobuf::reads(kind) {
        "application/vnd.kubernetes.protobuf,application/json"
    } else if kind.needs_only_metadata() {
        METADATA_LIST
    } else {
        JSON
    }
}

/// For a GET of one object, and for a watch.
fn accept_object(kind: Kind) -> &'static str {
    if kind.needs_only_metadata() {
        "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
    } else {
        JSON
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Selector;

    #[test]
    fn a_name_cannot_add_to_the_path_or_the_query() {
        let request = get(&ObjectRef::node("a b?watch=1#"), "v1").unwrap();
        assert_eq!(request.uri(), "/api/v1/nodes/a%20b%3Fwatch=1%23");
        assert!(!["", ".", "..", "a/status", "a%2Fb"].into_iter().any(is_addressable));
    }

    #[test]
    fn a_value_cannot_add_a_term_to_a_field_selector() {
        assert_eq!(Query::all(Kind::Pod).on(r"a,b=c\").field_selector(), r"spec.nodeName=a\,b\=c\\");
    }

    #[test]
    fn the_server_filters_by_node_only_where_it_can() {
        let on_node = |kind| Query::all(kind).on("n1").field_selector();
        assert_eq!(on_node(Kind::Event), "involvedObject.kind=Node,involvedObject.name=n1");
        assert_eq!(on_node(Kind::Maintenance), "");
        assert_eq!(
            Query::all(Kind::Event).on("mcp/gpu").field_selector(),
            "involvedObject.kind=MachineConfigPool,involvedObject.name=gpu"
        );
    }

    #[test]
    fn a_name_without_its_namespace_is_searched_for() {
        let query = Query::all(Kind::Lease).named("lock").labelled(Selector::equals("a", "b"));
        assert_eq!(single(&query), None);
        assert_eq!(
            list(&query, "v1", "").unwrap().uri(),
            "/apis/coordination.k8s.io/v1/leases?&fieldSelector=metadata.name%3Dlock&labelSelector=a%3Db&limit=500"
        );
    }
}
