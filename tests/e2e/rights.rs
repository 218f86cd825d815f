//! The shipped roles are enough, hold nothing idle, and a missing right is named.

use std::collections::{BTreeMap, BTreeSet};

use crate::faults::case::{Case, for_each_at_once};
use crate::faults::reads::every_kind;
use crate::faults::scenes::{self, Scene, Stage};
use crate::support::*;

/// A verb, and a resource as RBAC names it.
type Right = (&'static str, String);

fn right_of(request: &Request) -> Option<Right> {
    let kind = Kind::read().find(|kind| request.is_about(*kind))?;
    let verb = match request.method.as_str() {
        "POST" if request.path.ends_with("/eviction") => return Some(("create", "pods/eviction".to_owned())),
        "POST" => "create",
        "PATCH" => "patch",
        "DELETE" => "delete",
        _ if request.is_watch() => "watch",
        _ if request.path.ends_with(&format!("/{}", kind.plural())) => "list",
        _ => "get",
    };
    Some((verb, kind.qualified()))
}

fn rights_of(requests: &[Request]) -> BTreeSet<Right> {
    requests.iter().filter_map(right_of).collect()
}

fn users_without<'r>(cluster: &Cluster, rights: impl Iterator<Item = &'r Right>) -> BTreeMap<Right, User> {
    let rights: BTreeSet<_> = rights.collect();
    rights.into_iter().map(|right| (right.clone(), cluster.operator_without(&[right.0], &right.1))).collect()
}

fn names(output: &Output, (verb, resource): &Right) -> bool {
    output.mentions(&format!("may not {verb} {resource}"))
}

/// A command that gets by without a right does just what it would have done with it.
fn name_each_missing_right(operator: DriverOperator, scenes: &[Scene]) {
    let stage = Stage::new(operator);
    let clean_runs: Vec<_> = scenes.iter().map(|scene| Case::new(&stage, *scene).run_clean()).collect();
    let mut cases = Vec::new();
    for (scene, clean) in scenes.iter().zip(&clean_runs) {
        cases.extend(rights_of(&clean.requests).into_iter().map(|right| (scene, right, clean)));
    }
    let users = users_without(&stage.cluster, cases.iter().map(|(_, right, _)| right));
    for_each_at_once(
        &cases,
        4,
        |(scene, right, _)| format!("{} without {right:?}", scene.title),
        |(scene, right, clean)| {
            let case = Case::new(&stage, **scene);
            let (output, is_finished) =
                case.run_disturbed(clean, || case.command("").user(&users[right]).run());
            let is_write = !matches!(right.0, "get" | "list" | "watch");
            let holds = names(&output, right) || (is_finished && output.exit == Some(0) && !is_write);
            output.check(holds, &format!("it to name {right:?}"));
        },
    );
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_command_that_writes_names_the_right_that_it_lacks() {
    let all = [scenes::RESETS_AND_POOLS, scenes::HOLDS, scenes::DRAINS_AND_REQUESTORS, scenes::UPGRADES];
    name_each_missing_right(DriverOperator::gpu().dead(), &all.concat());
    name_each_missing_right(DriverOperator::ofed().requestor_mode().dead(), scenes::REQUESTED_UPGRADES);
}

/// With the exit code of each.
const READ_COMMANDS: [(&str, i32); 10] = [
    ("status", 0),
    ("why gpu-1", 0),
    ("why mcp/worker", 0),
    ("doctor", 5),
    ("requestors list", 0),
    ("pool list", 0),
    ("snapshot", 0),
    ("wait nic-1 --for maintenance-ready", 0),
    ("wait nic-1 --for free --timeout 1s", 4),
    ("drain gpu-2 --holder ops --reason fan --dry-run", 0),
];

fn cluster_to_read() -> Cluster {
    let cluster = every_kind();
    cluster.pool_with_nodes("worker", &["worker-1"]);
    cluster.orphaned_node("lost-1");
    cluster
}

#[test]
fn the_reading_role_is_enough_for_every_command_that_only_reads() {
    let cluster = cluster_to_read();
    for (command, code) in READ_COMMANDS.into_iter().chain([("history", 0), ("states", 0)]) {
        cluster.nodemaint(command).user(&User::reader()).run().code(code);
    }
    // Related objects and DRA's devices are for the optional role.
    let optional = include_str!("../../docs/rbac/related.yaml");
    let mut denied = cluster.audit();
    denied.retain(|request| request.code == 403 && !optional.contains(&request.resource));
    assert!(denied.is_empty(), "{denied:#?}");
}

#[test]
fn a_command_that_reads_names_the_right_that_it_lacks_or_answers_the_same() {
    let cluster = cluster_to_read();
    let mut cases = Vec::new();
    for (command, code) in READ_COMMANDS {
        let proxy = cluster.proxy();
        let clean = cluster.nodemaint(command).via(&proxy).run().code(code);
        cases.extend(rights_of(&proxy.requests()).into_iter().map(|right| (command, right, clean.clone())));
    }
    let users = users_without(&cluster, cases.iter().map(|(_, right, _)| right));
    // Ages move on, and the width of their columns with them.
    let words = |output: &Output| -> Vec<String> {
        let lines = output.stdout.lines().filter(|line| !line.starts_with("Not searched for related"));
        let ageless =
            lines.flat_map(str::split_whitespace).filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        ageless.map(str::to_owned).collect()
    };
    for_each_at_once(
        &cases,
        4,
        |(command, right, _)| format!("{command} without {right:?}"),
        |(command, right, clean)| {
            let output = cluster.nodemaint(command).user(&users[right]).run();
            let holds =
                names(&output, right) || (output.exit == clean.exit && words(&output) == words(clean));
            output.check(holds, &format!("it to name {right:?}, or to answer as in\n{clean}\n"));
        },
    );
}

#[test]
fn the_operating_role_reads_just_what_the_reading_role_does() {
    let set = |rules: Vec<Value>| rules.iter().map(Value::to_string).collect::<BTreeSet<_>>();
    let mut reads = shipped_rules("nodemaint-operate");
    reads.retain(|rule| ["get", "list", "watch"].iter().any(|verb| rule["verbs"][0] == *verb));
    assert_eq!(set(reads), set(shipped_rules("nodemaint-read")));
}

#[test]
fn the_surge_role_allows_a_restart_and_no_other_change() {
    let cluster = Cluster::new();
    cluster.add(deployment("default/api", json!({"app": "api"})));
    cluster.sandbox().write("surge.yaml", include_str!("../../docs/rbac/surge.yaml"));
    let admin = |command: &str| cluster.kubectl(command).user(&User::admin()).run().success();
    admin("apply -f surge.yaml");
    admin("create clusterrolebinding nodemaint-surge --clusterrole nodemaint-surge --user operator");
    let scale = r#"patch deployment api --dry-run=server -p '{"spec":{"replicas":7}}'"#;
    eventually("the policy is in force", || cluster.kubectl(scale).run().mentions("allows only a restart"));

    for change in [
        json!({"spec": {"template": {"spec": {"containers": [{"name": "other", "image": "other"}]}}}}),
        json!({"spec": {"template": {"spec": {"serviceAccountName": "other"}}}}),
        json!({"spec": {"template": {"metadata": {"annotations": {"other": "x"}}}}}),
        json!({"spec": {"template": {"metadata": {"labels": {"other": "x"}}}}}),
        json!({"spec": {"paused": true}}),
        json!({"metadata": {"annotations": {"other": "x"}}}),
    ] {
        cluster
            .kubectl(&format!("patch deployment api -p '{change}'"))
            .run()
            .code(1)
            .says("allows only a restart");
    }
    for time in [json!(ago(60)), json!(ago(0)), Value::Null] {
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": time});
        let restart = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        cluster.kubectl(&format!("patch deployment api --type merge -p '{restart}'")).run().success();
    }
    admin(scale);
    let scaler = cluster.user_with([rule(&["get", "patch"], Kind::Deployment)]);
    cluster.kubectl(scale).user(&scaler).run().success();

    admin("delete clusterrolebinding nodemaint-surge");
    admin("delete -f surge.yaml");
}
