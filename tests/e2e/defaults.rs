//! What commands refuse by default: to free an unwell node in bulk, or to end what is another's.

use crate::support::*;

const RUN: &str = "run -l rack=a --holder fw --reason flash --settle 0 --yes";
const ROLE: &str = "arn:aws:sts::111122223333:assumed-role/ops";

fn report_a_fault(cluster: &Cluster, name: &str, status: &str) {
    let conditions = json!([
        {"type": "Ready", "status": "True"},
        {"type": "GpuFault", "status": status, "message": "Xid 79"},
    ]);
    cluster.patch_status(Kind::Node, name, json!({"conditions": conditions}));
}

/// Both nodes are orphans, and the first has a fault.
fn rack() -> Cluster {
    let cluster = Cluster::new();
    for name in ["n1", "n2"] {
        cluster.orphaned_node(name);
        cluster.label(Kind::Node, name, "rack", "a");
    }
    report_a_fault(&cluster, "n1", "True");
    cluster
}

fn cordons(cluster: &Cluster) -> [bool; 2] {
    ["n1", "n2"].map(|name| cluster.node(name).is_cordoned())
}

#[test]
fn a_release_by_selector_keeps_an_unwell_node_and_one_by_name_warns() {
    let cluster = rack();
    cluster.run("cordon -l rack=a --reason look --yes").success();
    cluster.run("uncordon -l rack=a --yes").code(3).says("n1 is left as it is").says("Xid 79");
    assert_eq!(cordons(&cluster), [true, false]);
    cluster.run("uncordon n1 --yes").success().says("may not be fit for work");
    assert_eq!(cordons(&cluster), [false, false]);
}

#[test]
fn a_run_by_selector_takes_an_unwell_node_last_and_frees_it_only_once_it_is_well() {
    let cluster = rack();
    cluster.run(&format!("{RUN} -- true")).code(1).says("It goes last").says("the node is unwell");
    assert_eq!(cordons(&cluster), [true, false]);
    report_a_fault(&cluster, "n1", "False");
    cluster.run(&format!("{RUN} -- true")).success();
    assert_eq!(cordons(&cluster), [false, false]);
}

#[test]
fn the_advice_for_an_unwell_orphan_leads_with_its_repair() {
    let why = rack().run("why n1 -o json").item("n1");
    assert_eq!(why["symptoms"][0]["code"], "bad-condition");
    let commands: Vec<_> =
        why["next"].as_array().unwrap().iter().map(|step| step["command"].as_str().unwrap()).collect();
    assert_eq!(commands, ["kubectl describe node n1", "kubectl nodemaint reset n1"]);
}

#[test]
fn a_selector_that_matches_nothing_is_an_error() {
    let cluster = rack();
    for command in [
        "cordon --reason x --yes",
        "drain --reason x --yes",
        "uncordon --yes",
        "reset --yes",
        "skip --yes",
        "unskip --yes",
        "step --yes",
        "retry --yes",
        "requestors add --requestor ops.example.com --yes",
        "wait --for drained",
        "check",
        "doctor",
    ] {
        cluster.unchanged_by(|| {
            cluster.run(&format!("{command} -l rack=b")).code(1).says("o node matches rack=b")
        });
    }
}

#[test]
fn the_end_of_a_freeze_keeps_the_pause_until_the_held_node_is_released() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["w1"]);
    cluster.run("pool pause worker --reason freeze --yes").success();
    cluster.run("cordon w1 --reason repair --pause-pool --yes").success();
    cluster.run("pool unpause worker --yes").success().says("stays paused for w1");
    cluster.unchanged_by(|| cluster.run("pool unpause worker --yes").success().says("stays paused for w1"));
    cluster.run("why mcp/worker").says("\"repair\"");
    cluster.run("undo 3 --yes").success();
    assert_eq!(cluster.run("why mcp/worker -o json").item("worker")["holds"][0]["reason"], "freeze");
    cluster.run("pool unpause worker --yes").success();
    cluster.run("uncordon w1 --yes").success();
    assert!(!cluster.pool("worker").is_paused());
}

fn run_as(cluster: &Cluster, api_user: &str, local_user: &str, arguments: &str) -> Output {
    let arguments = format!("{arguments} --yes --as {api_user} --as-group system:masters");
    cluster.nodemaint(&arguments).user(&User::admin()).env("USER", local_user).run()
}

#[test]
fn a_hold_outlives_its_login_session_and_two_people_under_one_role_have_a_hold_each() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let session = |name: &str| format!("{ROLE}/{name}");
    run_as(&cluster, &session("botocore-session-1798761600"), "day", "cordon n1 --reason fan").success();
    run_as(&cluster, &session("EKSGetTokenAuth"), "night", "cordon n1 --reason kernel").success();
    run_as(&cluster, &session("EKSGetTokenAuth"), "night", "uncordon n1").success().says("stays cordoned");
    run_as(&cluster, &session("botocore-session-1798765200"), "day", "uncordon n1").success();
    assert!(!cluster.node("n1").is_cordoned());
}

#[test]
fn one_person_neither_joins_nor_ends_the_hold_of_another_under_the_same_name() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    run_as(&cluster, "ops", "day", "cordon n1 --reason fan").success();
    cluster.unchanged_by(|| {
        run_as(&cluster, "ops", "night", "cordon n1 --reason fan").code(3).says("day@").says("--holder");
        run_as(&cluster, "ops", "night", "uncordon n1").code(3).says("day@").says("--holder ops");
    });
    run_as(&cluster, "ops", "night", "uncordon n1 --holder ops").success();
    assert!(!cluster.node("n1").is_cordoned());
}

#[test]
fn no_maintenance_and_no_upgrade_of_an_unwell_node_is_ended_in_bulk() {
    let cluster = Cluster::new();
    cluster.node_in_maintenance("n1", "ops.example.com");
    let gpu = cluster.install(DriverOperator::gpu());
    gpu.add_node("n2", "upgrade-failed", DriverPod::Stale);
    gpu.cordon("n2");
    for name in ["n1", "n2"] {
        cluster.label(Kind::Node, name, "only", name);
        report_a_fault(&cluster, name, "True");
    }
    for command in ["requestors remove -l only=n1 --requestor ops.example.com", "retry -l only=n2 --abort"] {
        cluster.unchanged_by(|| cluster.run(&format!("{command} --yes")).code(3).says("Xid 79"));
    }
}

#[test]
fn no_step_in_bulk_leaves_an_unwell_node_for_the_operator_to_uncordon() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu());
    gpu.add_node("n1", "validation-required", DriverPod::Ready);
    gpu.cordon("n1");
    cluster.label(Kind::Node, "n1", "rack", "a");
    report_a_fault(&cluster, "n1", "True");
    cluster
        .unchanged_by(|| cluster.run("step -l rack=a --to uncordon-required --yes").code(3).says("Xid 79"));
}

#[test]
fn undo_ends_no_hold_of_another_person_who_shares_the_journal() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    run_as(&cluster, "ops", "day", "cordon n1 --reason fan").success();
    cluster.unchanged_by(|| run_as(&cluster, "ops", "night", "undo").code(3).says("day@"));
}

#[test]
fn a_mark_whose_value_a_snapshot_hides_is_not_taken_for_gone() {
    let cluster = Cluster::new();
    cluster.add(node("n1").annotation("example.com/state", "repair").cordoned_by("fixer"));
    cluster.run("snapshot saved.json").success();
    let program = "{name: fixer, whenDone: orphaned, holdsWhile: [{annotation: example.com/state=repair}]}";
    cluster
        .sandbox()
        .write("config.yaml", format!("apiVersion: nodemaint/v1\nkind: Config\nprograms: [{program}]\n"));
    let status = cluster.run("status -f saved.json --config config.yaml -o json").item("n1");
    assert_eq!(status["verdict"], "unverified");
}

#[test]
fn the_undo_of_many_cordons_keeps_a_node_that_has_become_unwell() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2"]);
    cluster.run("cordon n1 n2 --reason look --yes").success();
    report_a_fault(&cluster, "n1", "True");
    cluster.run("undo --yes").code(3).says("n1 is left as it is");
    assert_eq!(cordons(&cluster), [true, false]);
}
