use serde_json::{Value, json};

use super::*;
use crate::plan::{Change, Edit};

fn write(kind: Kind, action: Action) -> Write {
    let namespace = if kind.resource().namespaced { "ns" } else { "" }.to_owned();
    Write {
        object: ObjectRef { kind, namespace, name: "x".into() },
        uid: "u".into(),
        version: "7".into(),
        action,
        note: Default::default(),
        history: None,
    }
}

fn patch(kind: Kind, edits: Vec<Edit>) -> Write {
    let change = |edit| Change { edit, summary: String::new(), reason: String::new() };
    write(kind, Action::Patch(edits.into_iter().map(change).collect()))
}

fn eviction() -> Write {
    write(Kind::Pod, Action::Evict { grace: Some(5), reason: String::new() })
}

fn deletion(kind: Kind) -> Write {
    write(kind, Action::Delete { grace: None, reason: String::new() })
}

fn body(write: &Write, dry_run: bool) -> Value {
    serde_json::from_slice(request::of_write(write, "v1", dry_run).unwrap().body()).unwrap()
}

fn answer(write: &Write, code: u16, status: Value) -> Option<Result<WriteResult, String>> {
    let refusal = Refusal::new(code, Some(Duration::from_secs(1)), status.to_string().as_bytes());
    judge(write, &refusal).map(|outcome| outcome.map_err(|error| error.to_string()))
}

#[test]
fn a_patch_holds_its_edits_and_its_guard_and_nothing_else() {
    let label = Edit::Label { key: "a/b".into(), from: Some("1".into()), to: None };
    let annotation = Edit::Annotation { key: "c".into(), from: None, to: Some("2".into()) };
    assert_eq!(
        body(&patch(Kind::Node, vec![Edit::Bit { to: false }, label, annotation]), false),
        json!({
            "metadata": {"resourceVersion": "7", "labels": {"a/b": null}, "annotations": {"c": "2"}},
            "spec": {"unschedulable": null},
        })
    );
}

#[test]
fn a_pool_is_unpaused_with_false() {
    assert_eq!(
        body(&patch(Kind::Pool, vec![Edit::Bit { to: false }]), false)["spec"],
        json!({"paused": false})
    );
}

#[test]
fn a_dry_run_of_a_removal_says_so_in_the_body() {
    assert_eq!(body(&deletion(Kind::Maintenance), true)["dryRun"], json!(["All"]));
    assert_eq!(body(&eviction(), true)["deleteOptions"]["dryRun"], json!(["All"]));
    assert!(request::of_write(&eviction(), "v1", true).unwrap().uri().to_string().contains("dryRun=All"));
    assert_eq!(body(&eviction(), false)["deleteOptions"].get("dryRun"), None);
}

#[test]
fn only_a_pod_is_removed_whatever_its_version() {
    assert_eq!(body(&deletion(Kind::Pod), false)["preconditions"], json!({"uid": "u"}));
    assert_eq!(
        body(&deletion(Kind::Maintenance), false)["preconditions"],
        json!({"uid": "u", "resourceVersion": "7"})
    );
}

#[test]
fn a_budget_blocks_an_eviction_and_throttling_only_delays_it() {
    let causes = json!([{"reason": "DisruptionBudget", "message": "web needs 2 pods"}]);
    assert_eq!(
        answer(&eviction(), 429, json!({"message": "no", "details": {"causes": causes}})),
        Some(Ok(WriteResult::Blocked("web needs 2 pods".into())))
    );
    assert_eq!(answer(&eviction(), 429, json!({"message": "slow down"})), None);
}

#[test]
fn a_server_error_is_uncertain_unless_it_reports_a_decision() {
    assert_eq!(
        answer(&eviction(), 500, json!({"message": "etcd timed out"})),
        Some(Ok(WriteResult::Unknown("etcd timed out (HTTP 500)".into())))
    );
    assert_eq!(
        answer(&eviction(), 500, json!({"message": "This pod has more than one PodDisruptionBudget"})),
        Some(Err(
            "the API server refused to evict pod/x (ns): This pod has more than one PodDisruptionBudget"
                .into()
        ))
    );
}

#[test]
fn missing_rights_are_told_from_a_denial_by_admission() {
    let rights =
        json!({"message": r#"pods "x" is forbidden: User "u" cannot create resource "pods/eviction""#});
    assert_eq!(
        answer(&eviction(), 403, rights),
        Some(Err("you may not create pods/eviction in namespace ns".into()))
    );
    assert_eq!(
        answer(&patch(Kind::Node, vec![]), 403, json!({"message": "change freeze"})),
        Some(Err("the API server refused to patch node/x: change freeze".into()))
    );
}
