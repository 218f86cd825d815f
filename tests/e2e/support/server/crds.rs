//! CRDs that keep every field, and check or default only what the product relies on.

use serde_json::{Value, json};

use crate::support::{Draft, Kind};

pub(super) fn crd(kind: Kind) -> Draft {
    let (group, version) = kind.api_version().split_once('/').unwrap();
    let schema = match kind {
        Kind::Maintenance => open(json!({"spec": maintenance_spec()})),
        _ => open(json!({})),
    };
    let mut names = json!({"kind": kind.name(), "plural": kind.plural()});
    if kind == Kind::Pool {
        names["shortNames"] = json!(["mcp"]);
    }
    Draft::new(Kind::Crd, &kind.qualified()).spec(json!({
        "group": group,
        "names": names,
        "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
        "versions": [{
            "name": version, "served": true, "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        }],
    }))
}

fn open(properties: Value) -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties})
}

fn maintenance_spec() -> Value {
    let part = "[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?";
    let mut spec = open(json!({
        "nodeName": {"type": "string"},
        "requestorID": {"type": "string", "minLength": 2, "maxLength": 63, "pattern": format!(r"^{part}(\.{part})*$")},
        "additionalRequestors": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
        "cordon": {"type": "boolean", "default": true},
        "drainSpec": open(json!({"timeoutSeconds": {"type": "integer", "minimum": 0, "default": 300}})),
    }));
    spec["required"] = json!(["nodeName", "requestorID"]);
    spec
}
