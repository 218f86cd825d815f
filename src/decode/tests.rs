//! Each kind's fields are pinned by the snapshot fixture in `dump`; these are the rules around them.

use serde_json::{Value, json};

use super::*;
use crate::snapshot::{Kind, MaintenancePhase, Object, Writer};

fn decode(kind: Kind, mut fields: Value) -> Result<Object, String> {
    fields["metadata"]["name"] = "x".into();
    object(kind, fields.to_string().as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn any_json_value_reads_as_a_raw_object() {
    for text in [
        r#"{"kind":"Node","apiVersion":"longhorn.io/v1","spec":{"taints":7,"selector":"a"},"status":[1.5]}"#,
        r#"{"kind":{"a":1},"metadata":null,"revision":18446744073709551615}"#,
        r#"{"metadata":"***HIDDEN***"}"#,
        "[1, {}]",
        "null",
    ] {
        assert_eq!(serde_json::from_str::<RawObject>(text).unwrap().kind(), None, "{text}");
    }
}

#[test]
fn a_malformed_field_that_a_view_needs_is_an_error_that_names_it() {
    let greater = json!({"matchExpressions": [{"key": "a", "operator": "Gt"}]});
    for (kind, fields, wanted) in [
        (
            Kind::Node,
            json!({"spec": {"unschedulable": "yes"}}),
            "node/x: spec.unschedulable is not true or false",
        ),
        (Kind::Node, json!({"spec": "***HIDDEN***"}), "node/x: spec is not an object"),
        (Kind::Node, json!({"spec": {"taints": [{}, 3]}}), "node/x: spec.taints[1] is not an object"),
        (Kind::Node, json!({"metadata": {"labels": {"a": []}}}), "metadata.labels is not a map of strings"),
        (
            Kind::Skyhook,
            json!({"spec": {"nodeSelectors": greater}}),
            "matchExpressions[0] is not a term with",
        ),
        (Kind::Pool, json!({"spec": {"maxUnavailable": -1}}), "is not a count or a percentage"),
        (
            Kind::Lease,
            json!({"spec": {"renewTime": "***HIDDEN***"}}),
            "spec.renewTime is not an RFC 3339 time",
        ),
        (Kind::Pod, json!({"metadata": {"deletionTimestamp": "***HIDDEN***"}}), "deletionTimestamp is not"),
    ] {
        let error = decode(kind, fields).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
    assert_eq!(object(Kind::Pod, b"{}").unwrap_err().to_string(), "a Pod: metadata.name is not set");
}

#[test]
fn nulls_and_fields_of_other_kinds_are_harmless() {
    let noisy = json!({
        "metadata": {"labels": null, "creationTimestamp": "***HIDDEN***", "annotations": {"other": []}},
        "spec": {"taints": null, "paused": "never", "selector": 3},
        "status": null,
    });
    assert_eq!(decode(Kind::Node, noisy), decode(Kind::Node, json!({})));
}

#[test]
fn an_empty_selector_is_none_for_a_pool_and_everything_for_a_budget() {
    let fields = json!({"spec": {"selector": {}, "nodeSelector": {}}});
    assert!(matches!(decode(Kind::Pool, fields.clone()), Ok(Object::Pool(pool)) if pool.selector.is_none()));
    assert!(
        matches!(decode(Kind::PodDisruptionBudget, fields), Ok(Object::PodDisruptionBudget(pdb)) if pdb.selector.is_some())
    );
    assert!(
        matches!(decode(Kind::PodDisruptionBudget, json!({})), Ok(Object::PodDisruptionBudget(pdb)) if pdb.selector.is_none())
    );
}

#[test]
fn a_maintenance_phase_from_a_later_release_is_unknown_not_new() {
    for (reason, wanted) in [("", MaintenancePhase::New), ("Rebooting", MaintenancePhase::Unknown)] {
        let fields = json!({"status": {"conditions": [{"type": "Ready", "reason": reason}]}});
        assert!(
            matches!(decode(Kind::Maintenance, fields), Ok(Object::Maintenance(it)) if it.phase == wanted)
        );
    }
}

#[test]
fn a_failed_init_container_and_admin_access_count_for_nothing() {
    let pod = json!({"status": {"initContainerStatuses": [{"state": {"terminated": {"exitCode": 1}}}]}});
    assert!(matches!(decode(Kind::Pod, pod), Ok(Object::Pod(pod)) if !pod.init_containers[0].completed));
    let results = json!([{"driver": "gpu.nvidia.com", "adminAccess": true}, {"driver": "nic.example.com"}]);
    let claim = json!({"status": {"allocation": {"devices": {"results": results}}}});
    assert!(matches!(decode(Kind::ResourceClaim, claim), Ok(Object::ResourceClaim(claim)) if !claim.has_gpu));
}

#[test]
fn the_writer_is_the_entry_that_owns_the_kinds_own_bit() {
    let node = |fields: &str| {
        let others = r#"{"manager":"empty"},{"manager":"pauser","fieldsV1":{"f:spec":{"f:paused":{}}}}"#;
        let metadata =
            format!(r#"{{"name":"a","managedFields":[{others},{{"manager":"kured","fieldsV1":{fields}}}]}}"#);
        object(Kind::Node, format!(r#"{{"metadata":{metadata},"spec":{{"unschedulable":true}}}}"#).as_bytes())
    };
    let owning =
        node(r#"{"f:metadata":{"f:annotations":{".":{},"f:a/b":{}}},"f:spec":{"f:unschedulable":{}}}"#);
    let wanted = Writer { manager: "kured".into(), markers: vec!["a/b".into()], ..Writer::default() };
    assert_eq!(owning.unwrap().bit().unwrap().writer, Some(wanted));
    assert!(node(r#"{"f:spec":7}"#).is_err());
}

#[test]
fn a_page_carries_its_token_and_version() {
    let json =
        br#"{"items":[{"metadata":{"name":"a"}}],"metadata":{"continue":"next","resourceVersion":"7"}}"#;
    let Page { objects, continue_token, version } = list(Kind::Node, json).unwrap();
    assert_eq!((objects[0].meta().name.as_str(), &*continue_token, &*version), ("a", "next", "7"));
    assert_eq!(list(Kind::Node, br#"{"items":null}"#).unwrap(), Page::default());
}

#[test]
fn an_answer_that_is_no_sound_list_is_never_an_empty_one() {
    for json in [r#"{"kind":"Status"}"#, "<html>", r#"{"items":[{"spec":1},{}]}"#, r#"{"items":[]"#] {
        assert!(list(Kind::Node, json.as_bytes()).is_err(), "{json}");
    }
}
