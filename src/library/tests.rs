use std::time::SystemTime;

use serde_json::{Value, json};

use crate::snapshot::Kind;
use crate::*;

#[test]
fn the_demo_fleet_has_every_verdict() {
    let fleet = Snapshot::demo().unwrap();
    let verdicts: std::collections::BTreeSet<_> =
        fleet.nodes().map(|node| fleet.holding(node).unwrap().verdict).collect();
    assert!(verdicts.into_iter().eq([
        Verdict::Exposed,
        Verdict::Held,
        Verdict::Unverified,
        Verdict::Orphaned,
        Verdict::Free
    ]));
}

#[test]
fn a_dump_of_nodes_alone_is_partial() {
    assert_eq!(Snapshot::demo().unwrap().unread(), [""; 0]);
    let node = br#"{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}"#;
    let fleet = dump::parse("node.json", node).unwrap().snapshot;
    let lack = "the dump lacks daemonsets.apps".to_owned();
    assert!(fleet.unread().contains(&lack) && fleet.holding("a").unwrap().unread.contains(&lack));
}

#[test]
fn a_missing_node_or_file_is_an_error_of_its_kind() {
    let fleet = Snapshot::demo().unwrap();
    assert!(matches!(fleet.holding("gpu-7"), Err(Error::NotFound(text)) if text.contains("gpu-07")));
    assert!(matches!(fleet.plan_reset("gpu-7"), Err(Error::NotFound(_))));
    assert!(matches!(Snapshot::from_files(["no-such-file"]), Err(Error::Unreadable(_))));
}

fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "uid": "u", "resourceVersion": "7"},
        "status": {"conditions": [{"type": "Ready", "status": "False"}]},
    })
}

/// Answers every query from `objects`, up to the first move that is no read. Returns the kinds of each round too.
fn decide(operation: &mut Operation, objects: &[Value]) -> (Result<Next, Error>, Vec<Vec<&'static str>>) {
    let (mut snapshot, mut rounds) = (Snapshot::at(SystemTime::now()), Vec::new());
    loop {
        let queries = match operation.next(&mut snapshot) {
            Ok(Next::Read(queries)) => queries,
            next => return (next, rounds),
        };
        rounds.push(queries.iter().map(|query| query.resource().kind).collect());
        for query in &queries {
            let is_its = |object: &&Value| {
                let kind =
                    Kind::identify(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
                kind.map(Kind::resource) == Some(query.resource())
            };
            snapshot
                .answer(query, Answer::Objects(objects.iter().filter(is_its).cloned().collect()))
                .unwrap();
        }
    }
}

#[test]
fn a_hold_is_one_guarded_patch_that_is_planned_again_until_it_is_applied() {
    let mut hold = Operation::hold("a", "repair-operator", "bad fan").unwrap();
    for _ in 0..2 {
        let (Ok(Next::Apply(writes)), rounds) = decide(&mut hold, &[node("a")]) else { panic!() };
        let [Write { action: Action::Patch(patch), precondition, .. }] = &writes[..] else { panic!() };
        assert_eq!(
            (&patch["spec"]["unschedulable"], &patch["metadata"]["resourceVersion"]),
            (&json!(true), &json!("7"))
        );
        assert!(
            patch["metadata"]["annotations"]["kubectl-nodemaint/history"]
                .to_string()
                .contains("repair-operator")
        );
        assert_eq!((precondition.resource_version.as_deref(), &rounds[0][..]), (Some("7"), &["Node"][..]));
        assert!(matches!(decide(&mut hold, &[node("a")]).0, Ok(Next::Wait { .. })));
    }
}

#[test]
fn an_object_that_is_written_is_read_before_its_evidence() {
    let maintenance = json!({
        "apiVersion": "maintenance.nvidia.com/v1alpha1", "kind": "NodeMaintenance",
        "metadata": {"name": "m", "namespace": "ops", "resourceVersion": "3"},
        "spec": {"nodeName": "a", "requestorID": "configuration.nic.mellanox.com"},
        "status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]},
    });
    let (next, rounds) = decide(&mut Operation::reset("a", "janitor").unwrap(), &[node("a"), maintenance]);
    assert!(matches!(&next, Ok(Next::Apply(writes)) if writes[0].name == "m"), "{next:?}");
    assert_eq!(rounds.iter().filter(|kinds| kinds.contains(&"Node")).count(), 2, "{rounds:?}");
}

#[test]
fn a_reset_warns_of_an_unfit_node_before_it_writes() {
    let mut fleet = Snapshot::demo().unwrap();
    let mut orphan = node("a");
    orphan["spec"] = json!({"unschedulable": true});
    orphan["metadata"]["annotations"] = json!({"skyhook.nvidia.com/cordon_gone": "true"});
    fleet.insert(&orphan).unwrap();
    assert_eq!(fleet.holding("a").unwrap().cautions, ["it is not Ready"]);
    let mut reset = Operation::reset("a", "janitor").unwrap();
    assert!(matches!(reset.next(&mut fleet), Ok(Next::Apply(_))));
    assert!(reset.warnings().iter().any(|warning| warning.code == WarningCode::Unfit));
}

#[test]
fn a_fed_snapshot_asks_for_what_it_lacks_or_once_sealed_says_so() {
    let mut snapshot = Snapshot::at(SystemTime::now());
    snapshot.insert(&node("a")).unwrap();
    snapshot.insert(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}})).unwrap();
    assert!(matches!(snapshot.holding("a"), Err(Error::Unanswered(queries)) if !queries.is_empty()));
    assert!(!snapshot.unread().is_empty());
    snapshot.seal();
    let holding = snapshot.holding("a").unwrap();
    assert!(holding.verdict == Verdict::Free && !holding.unread.is_empty());
    assert!(
        matches!(snapshot.holding("b"), Err(Error::Failed(_))),
        "nothing shows that there is no other node"
    );
}

#[test]
fn each_way_to_go_wrong_has_its_own_error() {
    assert!(matches!(Operation::hold("a", "", "why"), Err(Error::Invalid(_))));
    assert!(matches!(Operation::hold("a", "me", " "), Err(Error::Invalid(_))));
    let hold = || Operation::hold("a", "me", "why").unwrap();
    assert!(matches!(decide(&mut hold(), &[]).0, Err(Error::NotFound(_))));
    let mut damaged = node("a");
    damaged["metadata"]["annotations"] = json!({"kubectl-nodemaint/holds": "{"});
    assert!(matches!(decide(&mut hold(), &[damaged]).0, Err(Error::Failed(_))));
    for bad in [json!({"metadata": {"name": "a"}}), json!({"apiVersion": "v1", "kind": "Node"}), json!(7)] {
        assert!(matches!(Snapshot::at(SystemTime::now()).insert(&bad), Err(Error::Unreadable(_))), "{bad}");
    }
}
