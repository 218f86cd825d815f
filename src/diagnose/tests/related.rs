//! What objects of any kind say of a node, and that none of it changes a verdict.

use proptest::prelude::*;
use proptest::sample::select;
use serde::Deserialize;
use serde_json::{Value, json};

mod holders;
mod strangers;

use super::*;
use crate::claim::Subject;
use crate::decode::RawObject;
use crate::diagnose::{Related, Relevance, Search, Symptoms, Via, Weight};
use crate::report::WhyItem;
use crate::snapshot::{ApiType, GapCause, Generic, Query, Shortfall, Taint};
use crate::testing::generated::cases;
use crate::testing::objects::{controller, pod};
use crate::testing::{NODE, for_all, reset, the_node};

pub(super) fn with_any(mut cluster: Cluster, objects: impl IntoIterator<Item = Value>) -> Cluster {
    for object in objects {
        let raw = RawObject::deserialize(&object).unwrap();
        let type_name = Generic::type_of(raw.api_version(), raw.kind_name());
        cluster =
            raw.generic(&type_name).into_iter().fold(cluster.with(ApiType::named(&type_name)), Cluster::with);
    }
    cluster
}

fn object(kind: &str, name: &str, spec: Value, status: Value) -> Value {
    json!({"apiVersion": "fixer.example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec, "status": status})
}

fn condition(kind: &str, status: &str, message: &str, minutes: i64) -> Value {
    json!({"conditions": [{"type": kind, "status": status, "message": message, "lastTransitionTime": minutes_ago(minutes)}]})
}

fn related(cluster: &Cluster) -> Related {
    cluster.decide(|view| Search::new(view, false).around(&cluster.assess(&the_node())))
}

fn said(cluster: &Cluster) -> Vec<(String, Via)> {
    related(cluster).facts.iter().map(|fact| (fact.sentence(), fact.via)).collect()
}

/// The first fact that makes a claim stuck, as "HOLDERS: OBJECT: SAYS".
fn blame(cluster: &Cluster) -> Option<String> {
    let facts = related(cluster).facts;
    let fact =
        facts.iter().find(|fact| fact.weight == Weight::Failure && fact.relevance == Relevance::Holder)?;
    Some(format!("{}: {}: {}", crate::words::join(&fact.holders), fact.object.path(), fact.says))
}

fn held_by_fixer(minutes: i64) -> Cluster {
    cordoned_for(Cluster::new().cordoned_by("fixer", &[]), minutes)
}

#[test]
fn each_way_of_naming_a_node_is_a_link_and_another_nodes_name_is_none() {
    let failed = || json!({"phase": "Failed"});
    let mut labelled = object("Repair", "a", json!({}), failed());
    labelled["metadata"]["labels"] = json!({"example.com/node": NODE});
    let mut owned = object("Repair", "a", json!({}), failed());
    owned["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Node", "name": NODE}]);
    for (repair, is_linked) in [
        (labelled, true),
        (owned, true),
        (object("Repair", NODE, json!({}), failed()), true),
        (object("Repair", &format!("{NODE}-x7k2p"), json!({}), failed()), true),
        (object("Repair", "a", json!({"nodeName": NODE}), failed()), true),
        (object("Repair", "a", json!({"ref": {"kind": "Node", "name": NODE}}), failed()), true),
        (object("Repair", "a", json!({}), json!({"nodes": {NODE: {"state": "Failed"}}})), true),
        (object("Repair", "a", json!({}), json!({"nodes": [{"name": NODE, "state": "Failed"}]})), true),
        (object("Repair", &format!("{NODE}0"), json!({}), failed()), false),
        (object("Repair", &format!("{NODE}-2"), json!({}), failed()), false),
        (object("Repair", "a", json!({"colour": NODE}), failed()), false),
    ] {
        let said = said(&with_any(held_by_fixer(60), [repair.clone()]));
        assert_eq!(said.iter().any(|(text, _)| text.contains("Failed")), is_linked, "{repair}: {said:?}");
    }
}

#[test]
fn the_end_of_the_chain_leads_and_the_advice_follows_it() {
    let spec = json!({"nodeName": NODE, "hostRef": {"apiGroup": "fixer.example.com", "kind": "Bmc", "name": "bmc-7"}});
    let repair = object("Repair", "r-1", spec, condition("Ready", "False", "waiting for bmc-7", 170));
    let bmc = object("Bmc", "bmc-7", json!({}), condition("Degraded", "True", "wrong password", 160));
    let cluster = with_any(held_by_fixer(180), [repair, bmc]);
    assert_eq!(said(&cluster)[0], ("bmc/bmc-7: Degraded=True: wrong password".to_owned(), Via::Reference));
    let finding = only(&cluster, "claim-stalled");
    assert_says(&finding.evidence, "wrong password");
    assert_eq!(commands(&finding), ["describe bmc.fixer.example.com bmc-7"]);
}

#[test]
fn a_machine_that_is_being_deleted_keeps_its_cordon_however_many_objects_name_the_node() {
    let mut machine = object("Machine", "z", json!({"nodeName": NODE}), json!({}));
    machine["metadata"]["deletionTimestamp"] = json!(minutes_ago(60));
    let quiet = (0..60)
        .map(|at| object("Disk", &format!("d{at}"), json!({"nodeName": NODE}), json!({"state": "running"})));
    let cluster = with_any(held_by_fixer(90), quiet.chain([machine]));
    let symptoms = cluster.decide(|view| Symptoms::of(cluster.node(), view).texts());
    assert_eq!(symptoms, ["machine/z is being deleted, and the node goes with it"]);
}

#[test]
fn a_token_in_a_status_is_not_quoted() {
    let token = "abcdef.0123456789abcdef";
    let status = json!({"joinTokens": {NODE: token}, "secrets": {NODE: {"first": {"state": token}}}});
    let said = format!("{:?}", said(&with_any(held_by_fixer(60), [object("Join", "a", json!({}), status)])));
    assert!(!said.contains("abcdef"), "{said}");
}

#[test]
fn work_that_has_just_begun_or_failed_long_ago_is_no_finding() {
    for (cordoned, status) in [
        (5, condition("Ready", "False", "draining", 5)),
        (40, condition("Ready", "False", "rebooting", 40)),
        (40, condition("Failed", "True", "last month's repair", 40_000)),
        (40, json!({"message": "3 of 5 steps done, 0 failed"})),
        (40, json!({"message": "waiting for pods to end (timeout 1h)"})),
        (40, json!({"lastError": "none"})),
    ] {
        let cluster = with_any(held_by_fixer(cordoned), [object("Repair", NODE, json!({}), status.clone())]);
        assert_eq!(blame(&cluster), None, "{status}");
        assert_eq!(codes(&cluster), [""; 0], "{status}");
    }
}

#[test]
fn a_declared_object_that_is_blocked_is_a_finding_with_no_node_out() {
    let rollout = |status| with_any(Cluster::new(), [object("Rollout", "os", json!({}), status)]);
    let declared = |cluster: Cluster| {
        cluster.configured("programs: [{name: fixer, objects: [rollouts.fixer.example.com]}]")
    };
    let blocked = rollout(condition("Blocked", "True", "no image", 90));
    assert_eq!(codes(&blocked), [""; 0]);
    assert_says(&only(&declared(blocked), "rollout-blocked").evidence, "no image");
    assert_eq!(codes(&declared(rollout(condition("Blocked", "True", "no image", 3)))), [""; 0]);
}

#[test]
fn an_object_that_only_passes_on_a_failure_hangs_under_its_cause() {
    let part = object("Part", "network", json!({}), condition("Degraded", "True", "no image", 90));
    let whole =
        object("Release", "all", json!({}), condition("Failing", "True", "part network is degraded", 90));
    let cluster = with_any(Cluster::new(), [part, whole]).configured(
        "programs: [{name: fixer, objects: [releases.fixer.example.com, parts.fixer.example.com]}]",
    );
    let groups = cluster.decide(|view| Diagnosis::of_cluster(view).unwrap().groups);
    assert_eq!(groups.iter().map(Vec::len).collect::<Vec<_>>(), [2]);
    assert_says(&groups[0][0].evidence, "no image");
}

#[test]
fn a_dump_shows_no_object_of_a_kind_that_a_cluster_is_not_asked_for() {
    let report = object("Report", NODE, json!({}), json!({"phase": "Failed"}));
    assert_eq!(said(&with_any(held_by_fixer(60), [report])), []);
}

#[test]
fn a_free_node_is_unusable_only_after_half_an_hour_and_never_for_an_application() {
    let ready = |status, minutes| Cluster::new().with_condition("Ready", status, minutes);
    let lacks_a_gpu = |node: &mut Node| {
        node.shortfalls = vec![Shortfall { resource: "example.com/gpu".to_owned(), offered: 7, capacity: 8 }];
    };
    let tainted = |cluster: Cluster, key: &str| {
        let taint = Taint { key: key.to_owned(), effect: "NoSchedule".to_owned(), ..Taint::default() };
        cluster.edit_node(|node| node.taints.push(taint))
    };
    for (minutes, found) in [(10, &[][..]), (45, &["node-unusable"])] {
        assert_eq!(codes(&ready("Unknown", minutes)), found);
        assert_eq!(codes(&tainted(ready("True", minutes), "example.com/agent-not-ready")), found);
        assert_eq!(codes(&tainted(ready("True", minutes), "example.com/lost-quorum")), found);
        assert_eq!(codes(&ready("True", minutes).edit_node(lacks_a_gpu)), found);
    }
    let well = ready("True", 900);
    for key in ["example.com/dedicated", "example.com/silo-staging", "example.com/failure-domain"] {
        assert_eq!(codes(&tainted(well.clone(), key)), [""; 0], "{key}");
    }
    assert_eq!(codes(&well.clone().with(failing(pod("web"), "CrashLoopBackOff"))), [""; 0]);
    let mut plugin = Pod { start_time: Some(minutes_ago(1)), ..pod("plugin") };
    plugin.meta.owners = vec![controller("DaemonSet", "plugin")];
    assert_eq!(codes(&well.edit_node(lacks_a_gpu).with(plugin)), [""; 0]);
}

#[test]
fn no_more_than_forty_kinds_are_asked_for_and_no_secret() {
    let mut cluster = held_by_fixer(180);
    cluster.snapshot.forget(Kind::Generic);
    let cluster =
        (0..200).fold(cluster, |cluster, at| cluster.with(ApiType::named(&format!("node{at}.example.com"))));
    let asked = cluster.snapshot.decide(Diagnosis::of_cluster).err().unwrap();
    assert!((1..=40).contains(&asked.len()), "{}", asked.len());
    let kinds = ["secret", "configmap", "sealedsecret.example.com", "oauthaccesstoken.example.com"];
    assert!(!kinds.into_iter().any(Generic::is_worth_reading));
}

/// Of any shape, with the node's name and hostile text here and there.
fn any_value() -> impl Strategy<Value = Value> {
    let texts = vec![
        NODE,
        "Failed",
        "True",
        "Ready",
        "Node",
        "Repair",
        "a",
        "b",
        "\u{1b}[2J\n$(x)",
        "fixer.example.com/v1",
    ];
    let leaf = prop_oneof![
        select(texts).prop_map(Value::from),
        any::<i8>().prop_map(Value::from),
        Just(Value::Null)
    ];
    let keys = vec![
        "conditions",
        "type",
        "status",
        "phase",
        "nodeName",
        "kind",
        "name",
        "apiVersion",
        "message",
        NODE,
    ];
    leaf.prop_recursive(4, 40, 5, move |inner| {
        let record =
            prop::collection::btree_map(select(keys.clone()).prop_map(String::from), inner.clone(), 0..5);
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::from),
            record.prop_map(|map| json!(map))
        ]
    })
}

#[test]
fn no_related_object_changes_a_verdict_or_a_plan_of_reset() {
    let names = || select(vec!["a", "b", NODE]);
    let objects = prop::collection::vec((names(), names(), any_value(), any_value()), 0..4);
    for_all(600, (cases(), objects, any::<bool>()), |(case, objects, is_forbidden)| {
        let mut plain = case.build();
        let in_a_circle = objects.into_iter().map(|(name, owner, spec, status)| {
            let mut repair = object("Repair", name, spec, status);
            repair["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "fixer.example.com/v1", "kind": "Repair", "name": owner}]);
            repair
        });
        let mut crowded = with_any(plain.clone(), in_a_circle);
        if is_forbidden {
            crowded.snapshot.forget(Kind::Generic);
            crowded
                .snapshot
                .record(Query::all(Kind::Generic), Some(GapCause::Forbidden { verb: "list".to_owned() }));
            assert_eq!(codes(&crowded), codes(&plain));
        }
        let explained =
            crowded.decide(|view| WhyItem::all(&[Subject::Node(crowded.node())], &Shell::default(), view));
        assert!(explained[0].related.len() <= 60);
        assert_eq!(crowded.assess(&the_node()).claims, plain.assess(&the_node()).claims);
        assert_eq!(crowded.run(reset()).changes(), plain.run(reset()).changes());
    });
}

#[test]
fn a_status_of_a_mebibyte_gives_a_short_answer() {
    let entries: serde_json::Map<_, _> = (0..60_000).map(|at| (format!("n{at}"), json!("Failed"))).collect();
    let status = json!({"message": "x".repeat(1 << 20), "nodes": entries});
    let said = said(&with_any(held_by_fixer(60), [object("Repair", NODE, json!({}), status)]));
    assert!(said.len() == 1 && said[0].0.len() < 500, "{}", said.len());
}

#[test]
fn a_pod_is_a_holders_by_its_owner_or_its_label_and_never_by_a_part_of_its_name() {
    let crashing = |name: &str, kind: &str, owner: &str| {
        let mut pod = failing(pod(name), "CrashLoopBackOff");
        pod.meta.owners = vec![controller(kind, owner)];
        pod
    };
    let mut labelled = crashing("job-1", "StatefulSet", "job");
    labelled.meta.labels.set("app.kubernetes.io/name", Some("fixer"));
    for (pod, is_its_own) in [
        (crashing("fixer-x7k2p", "DaemonSet", "fixer"), true),
        (crashing("fixer-agent-x7k2p", "DaemonSet", "fixer-agent"), true),
        (labelled, true),
        (crashing("llm-prefixer-0", "StatefulSet", "llm-prefixer"), false),
        (crashing("fixer-upper-x7k2p", "DaemonSet", "fixer-upper"), false),
    ] {
        let name = pod.meta.name.clone();
        assert_eq!(blame(&held_by_fixer(60).with(pod)).is_some(), is_its_own, "{name}");
    }
}
