//! Where the API serves an object or a query, and in which encoding to ask for it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::transport::JSON;
use crate::decode::protobuf;
use crate::snapshot::{Kind, ObjectRef, Query};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Whether an object can have this name. Others would address another path, however they are encoded.
pub(super) fn is_addressable(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub(super) fn api_version(kind: Kind, version: &str) -> String {
    match kind.resource().group {
        "" => version.to_owned(),
        group => format!("{group}/{version}"),
    }
}

/// An empty namespace stands for all of them.
pub(super) fn collection(kind: Kind, version: &str, namespace: &str) -> String {
    let resource = kind.resource();
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let scope = if resource.namespaced && !namespace.is_empty() {
        format!("namespaces/{}/", utf8_percent_encode(namespace, RESERVED))
    } else {
        String::new()
    };
    format!("/{root}/{}/{scope}{}", api_version(kind, version), resource.plural)
}

pub(super) fn object(object: &ObjectRef, version: &str) -> String {
    let collection = collection(object.kind, version, &object.namespace);
    format!("{collection}/{}", utf8_percent_encode(&object.name, RESERVED))
}

/// The one object that a query can match, if it names one in full.
pub(super) fn single(query: &Query) -> Option<ObjectRef> {
    let namespace = if query.kind.resource().namespaced { query.namespace.clone()? } else { String::new() };
    Some(ObjectRef { kind: query.kind, namespace, name: query.name.clone()? })
}

/// The path that lists or watches a query, with further parameters.
pub(super) fn list(query: &Query, version: &str, parameters: &[(&str, &str)]) -> String {
    let path = collection(query.kind, version, query.namespace.as_deref().unwrap_or_default());
    let (fields, labels) = (field_selector(query), query.labels.to_string());
    with_parameters(path, &[&[("fieldSelector", &*fields), ("labelSelector", &*labels)], parameters].concat())
}

/// Parameters with an empty value are left out.
pub(super) fn with_parameters(mut path: String, parameters: &[(&str, &str)]) -> String {
    for (index, (name, value)) in parameters.iter().filter(|(_, value)| !value.is_empty()).enumerate() {
        path.push(if index == 0 { '?' } else { '&' });
        path.push_str(&format!("{name}={}", utf8_percent_encode(value, RESERVED)));
    }
    path
}

fn field_selector(query: &Query) -> String {
    let term = |field: &str, value: &str| {
        format!("{field}={}", value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
    };
    let mut terms: Vec<_> = query.name.iter().map(|name| term("metadata.name", name)).collect();
    match (query.kind, &query.node) {
        (Kind::Pod, Some(node)) => terms.push(term("spec.nodeName", node)),
        (Kind::Event, Some(about)) => {
            let (kind, name) =
                about.split_once('/').map_or((Kind::Node, &**about), |(_, name)| (Kind::Pool, name));
            terms.extend([
                term("involvedObject.kind", kind.resource().kind),
                term("involvedObject.name", name),
            ]);
        }
        // A selector cannot say "nodes or pools". This leaves out most of the rest.
        (Kind::Event, None) => terms.push("involvedObject.kind!=Pod".to_owned()),
        _ => {}
    }
    terms.join(",")
}

pub(super) fn accept_list(kind: Kind) -> &'static str {
    if protobuf::reads(kind) {
        "application/vnd.kubernetes.protobuf,application/json"
    } else if kind.needs_only_metadata() {
        "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
    } else {
        JSON
    }
}

/// For a GET of one object, and for a watch.
pub(super) fn accept_object(kind: Kind) -> &'static str {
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
        assert_eq!(object(&ObjectRef::node("a b?watch=1#"), "v1"), "/api/v1/nodes/a%20b%3Fwatch%3D1%23");
        assert!(!["", ".", "..", "a/status", "a%2Fb"].into_iter().any(is_addressable));
    }

    #[test]
    fn a_value_cannot_add_a_term_to_a_field_selector() {
        assert_eq!(field_selector(&Query::all(Kind::Pod).on(r"a,b=c\")), r"spec.nodeName=a\,b\=c\\");
    }

    #[test]
    fn the_server_filters_by_node_only_where_it_can() {
        let on_node = |kind| field_selector(&Query::all(kind).on("n1"));
        assert_eq!(on_node(Kind::Event), "involvedObject.kind=Node,involvedObject.name=n1");
        assert_eq!(on_node(Kind::Maintenance), "");
        assert_eq!(
            field_selector(&Query::all(Kind::Event).on("mcp/gpu")),
            "involvedObject.kind=MachineConfigPool,involvedObject.name=gpu"
        );
    }

    #[test]
    fn a_name_without_its_namespace_is_searched_for() {
        let query = Query::all(Kind::Lease).named("lock").labelled(Selector::equals("a", "b"));
        assert_eq!(single(&query), None);
        assert_eq!(
            list(&query, "v1", &[("limit", "5"), ("continue", "")]),
            "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3Dlock&labelSelector=a%3Db&limit=5"
        );
    }
}
