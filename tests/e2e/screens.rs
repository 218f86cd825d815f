//! Whole screens, as a terminal of 80 columns shows them.

use crate::support::*;

const WIDTH: u16 = 80;

/// Checks that no line is left for the terminal to break.
#[track_caller]
fn screen(sandbox: &Sandbox, arguments: &str) -> String {
    let script = format!("cd \"$HOME\"; kubectl nodemaint {arguments}");
    let shown = sandbox.shell(&script).terminal_of_width(WIDTH).wait().stdout;
    assert!(shown.lines().all(|line| line.chars().count() <= WIDTH.into()), "{shown}");
    format!("$ kubectl nodemaint {arguments}\n{shown}")
}

fn screens(sandbox: &Sandbox, commands: &[&str]) -> String {
    commands.iter().map(|arguments| screen(sandbox, arguments)).collect::<Vec<_>>().join("\n")
}

fn with_file(name: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.home().join(name), text).unwrap();
    sandbox
}

fn with_dump(items: Vec<Value>) -> Sandbox {
    with_file("dump.json", &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
}

fn ready_node(number: usize) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": format!("gpu-{number:02}"), "uid": format!("node-{number}"), "labels": {"gpu": "true"}},
        "status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-06-01T09:00:00Z"}]},
    })
}

fn web_pod(number: usize) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "controller": true});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": format!("web-{number}"), "namespace": "shop", "ownerReferences": [owner]},
        "spec": {"nodeName": format!("gpu-{number:02}")},
        "status": {"phase": "Running"},
    })
}

fn degraded(mut node: Value, reason: &str) -> Value {
    node["metadata"]["annotations"] = json!({
        "machineconfiguration.openshift.io/state": "Degraded",
        "machineconfiguration.openshift.io/reason": reason,
    });
    node
}

#[test]
fn the_demo_fleet_fits_eighty_columns() {
    let commands =
        ["status --demo", "doctor --demo", "why gpu-31 --demo", "cordon gpu-01 gpu-12 --reason cable --demo"];
    insta::assert_snapshot!(screens(&Sandbox::new(), &commands));
}

#[test]
fn status_says_when_free_nodes_take_no_work() {
    let mut nodes: Vec<_> = (0..6).map(ready_node).collect();
    nodes[0]["spec"] =
        json!({"taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]});
    with_dump(nodes.clone())
        .shell("kubectl nodemaint status -f ~/dump.json")
        .run()
        .says("All 6 nodes are free.");

    nodes[1]["status"]["conditions"][0]["status"] = json!("Unknown");
    nodes[2]["spec"] = json!({"taints": [{"key": "example.com/broken", "effect": "NoSchedule"}]});
    nodes[3] = degraded(ready_node(3), "disk full");
    let commands = ["status -f dump.json", "status --all -f dump.json", "why gpu-01 gpu-02 -f dump.json"];
    insta::assert_snapshot!(screens(&with_dump(nodes), &commands));
}

#[test]
fn a_plan_for_sixty_nodes_fits_one_screen_and_wide_lists_each() {
    let sandbox = with_dump((0..60).map(ready_node).chain((0..55).map(web_pod)).collect());
    let run = "run -l gpu --holder firmware --reason 'BMC 2.4' --drain -f dump.json";
    insta::assert_snapshot!(screen(&sandbox, &format!("{run} -- true")));
    let wide = sandbox.shell(&format!("cd; kubectl nodemaint {run} -o wide -- true")).run().success();
    wide.stdout_has("node/gpu-37").stdout_has("pod/web-37");
}

#[test]
fn alike_findings_are_one_row_and_very_long_text_is_cut() {
    let reason = format!("failed to apply: {}no space left", "and so on ".repeat(300));
    let sandbox = with_dump((0..12).map(|number| degraded(ready_node(number), &reason)).collect());
    insta::assert_snapshot!(screen(&sandbox, "doctor -f dump.json"));
    for command in ["doctor", "why gpu-00"] {
        let run =
            |format| sandbox.shell(&format!("cd; kubectl nodemaint {command} -f dump.json {format}")).run();
        run("").never_says(&reason).stdout_has("no space left");
        run("-o wide").stdout_has(&reason);
        run("-o json").stdout_has(&reason);
    }
}

#[test]
fn a_cut_description_states_nothing_that_it_does_not_show() {
    let text = "Name:               gpu-9\n...\nAnnotations:        machineconfiguration.openshift.io/reason: disk full
                    machineconfiguration.openshift.io/state: Degraded\n...\n";
    let sandbox = with_file("ticket.txt", text);
    insta::assert_snapshot!(screen(&sandbox, "why gpu-9 -f ticket.txt"));
    let status =
        |format| sandbox.shell(&format!("cd; kubectl nodemaint status -f ticket.txt -o {format}")).run();
    status("wide").success().never_says("false");
    let parts = json!(["labels", "annotations", "taints", "cordon", "conditions", "resources"]);
    assert_eq!(status("json").item("gpu-9")["unread"], parts);
}

#[test]
fn a_description_has_estimated_events_and_cut_annotations() {
    let whole = include_str!("../fixtures/dumps/pasted/described.txt");
    let cut = format!(
        "Annotations:        example.com/job:\n{}{}...\n{}",
        " ".repeat(22),
        "x".repeat(138),
        " ".repeat(20)
    );
    let sandbox = with_file("ticket.txt", &whole.replace("Annotations:        ", &cut));
    let config = "{apiVersion: nodemaint/v1, kind: Config, programs: [{name: fleetd, holdsWhile: [annotation: example.com/job]}]}";
    std::fs::write(sandbox.home().join("config.yaml"), config).unwrap();
    let why = |flags| {
        sandbox.shell(&format!("cd; kubectl nodemaint why gpu-9 -f ticket.txt {flags}")).run().success()
    };

    why("").never_says("cut the annotation");
    why("--config config.yaml").says("cut the annotation example.com/job");
    let item = why("-o json").item("gpu-9");
    for moment in item["timeline"].as_array().unwrap() {
        let is_an_event = moment["source"].as_str().unwrap().starts_with("Event");
        assert_eq!(moment["exact"], !is_an_event, "{moment}");
    }
    assert!(item["timeline"].to_string().contains("FailedToDrain"));
}

#[test]
fn a_long_run_has_its_summary_beside_the_question_and_ends_with_totals() {
    let cluster = Cluster::new();
    cluster.add_all((1..=9).map(|number| node(&format!("gpu-{number}")).label("gpu", "true")));
    let run = "run -l gpu --holder firmware --reason bmc -- sh -c 'test $NODE != gpu-3'";
    let mut terminal = cluster.shell(&format!("kubectl nodemaint {run}")).terminal_of_width(WIDTH);
    terminal.expect("gpu-1, gpu-2 and 7 more").expect("Plan for context e2e: cordon 9 nodes.");
    terminal.expect("Run sh for 9 nodes in context e2e, 1 at a time? [y/N]").send_line("y");
    let output = terminal.wait().code(1).never_says("gpu-9 was not begun");
    let (_, ending) = output.stdout.split_once("2 done, 1 failed, 6 not begun.").unwrap();
    assert!(ending.contains("gpu-3") && !ending.contains("gpu-1") && ending.contains("To go on"), "{output}");
}

#[test]
fn no_table_of_the_demo_fleet_breaks_a_word_or_has_an_empty_column() {
    let sandbox = Sandbox::new();
    let commands =
        ["status", "status --all", "doctor", "pool list", "requestors list", "states", "check --all --each"];
    for command in commands {
        for format in ["", "-o wide"] {
            for width in [80, 120] {
                let arguments = format!("{command} {format} --demo");
                let shown = sandbox.nodemaint(&arguments).terminal_of_width(width).wait();
                assert!(shown.stdout.lines().all(|line| line.chars().count() <= width.into()), "{shown}");
            }
        }
    }
    insta::assert_snapshot!(screens(
        &sandbox,
        &["requestors list -o wide --demo", "pool list -o wide --demo"]
    ));

    let status = sandbox.nodemaint("status gpu-01 gpu-07 -o wide --demo");
    status.clone().terminal_of_width(240).wait().says("GPU UPGRADE").never_says("EXPIRES");
    status.run().says("EXPIRES");
}

#[test]
fn a_workload_on_many_nodes_has_them_all_under_wide() {
    let sandbox = with_dump((0..30).map(ready_node).chain((0..30).map(web_pod)).collect());
    insta::assert_snapshot!(screen(&sandbox, "check --all --each -o wide -f dump.json"));
}

/// Six free nodes, gpu-1 to gpu-6.
fn rack() -> Cluster {
    let cluster = Cluster::new();
    cluster.add_all((1..=6).map(|number| node(&format!("gpu-{number}")).label("rack", "r2")));
    cluster
}

#[test]
fn a_refusal_with_one_cause_is_said_once_for_all_its_nodes() {
    let cluster = rack();
    cluster.run("cordon -l rack=r2 --holder dc-ops --reason power --yes").success();
    let refused = cluster.unchanged_by(|| cluster.run("uncordon -l rack=r2 --yes").code(3));
    assert_eq!(
        refused.stderr,
        "refused: 6 nodes are held by dc-ops, a hold that you took. Add --holder dc-ops.\n"
    );
    cluster.run("uncordon gpu-1 --yes").code(3).says("gpu-1 is held by dc-ops, a hold that you took");
    cluster.run("uncordon -l rack=r2 --yes -o wide").code(3).says("gpu-6 is held by dc-ops");
    let json = cluster.run("uncordon -l rack=r2 --yes -o json").code(3).json();
    assert_eq!(json["results"].as_array().unwrap().len(), 6);

    cluster.run("uncordon gpu-1 --holder dc-ops --yes").success();
    let colleagues = cluster.nodemaint("uncordon -l rack=r2 --yes").user(&User::colleague()).run();
    let refusals = [colleagues.code(3), cluster.run("wait -l rack=r2 --for free --timeout 1s").code(4)];
    let [by_a_colleague, of_a_wait] = refusals.map(|output| output.stderr);
    insta::assert_snapshot!(by_a_colleague);
    assert_eq!(of_a_wait.matches("(the same for gpu-3, gpu-4, gpu-5, gpu-6)").count(), 1, "{of_a_wait}");
}

#[test]
fn each_unwell_node_is_named_and_no_step_frees_them_all() {
    let cluster = Cluster::new();
    cluster.add_all((1..=8).map(|number| node(&format!("gpu-{number}")).label("rack", "r2").not_ready()));
    cluster.run("cordon -l rack=r2 --reason power --yes").success();
    let refused = cluster.run("uncordon -l rack=r2 --yes").code(3).says("gpu-8").never_says("uncordon gpu");
    assert_eq!(refused.stderr.matches("is left as it is").count(), 1, "{refused}");
}

#[test]
fn reset_counts_the_nodes_that_it_left_alone_as_such() {
    let cluster = Cluster::new();
    for name in ["n1", "n2", "n3", "n4"] {
        cluster.orphaned_node(name);
    }
    cluster.set_node_ready("n2", false);
    cluster.run("reset --all --yes").success().stderr_has("In all: 3 done, 1 left alone (n2).");
}

#[test]
fn the_history_of_a_rollout_has_a_row_for_each_step() {
    let cluster = rack();
    cluster.run("run -l rack=r2 --holder firmware --reason bmc --yes -- true").success();
    for history in ["history --shared", "history"] {
        let entries = cluster.run(&format!("{history} -o json")).items().len();
        let folded =
            cluster.run(history).stdout_has("node/gpu-1, node/gpu-2 and 4 more").stdout_has("-o wide");
        assert_eq!(folded.stdout.matches("node/gpu-1").count(), entries / 6, "{folded}");
        for flag in ["-o wide", "--no-headers"] {
            assert_eq!(
                cluster.run(&format!("{history} {flag}")).stdout.matches("node/gpu-").count(),
                entries
            );
        }
    }
}

#[test]
fn a_grouped_plan_names_what_it_changes_beside_the_node() {
    let cluster = Cluster::new();
    let names = ["w1", "w2", "w3", "w4", "w5", "w6", "w7", "w8", "w9"];
    cluster.pool_with_nodes("worker", &names);
    let plan = cluster.run("cordon -l kubernetes.io/os --holder hw --reason fan --pause-pool --dry-run");
    plan.success().says("pause mcp/worker; take hold/hw on mcp/worker");

    let plan =
        Sandbox::new().run("cordon gpu-01 gpu-07 gpu-31 gpu-32 gpu-33 gpu-40 nic-03 --reason fan --demo");
    plan.says("=true on nodemaintenance/nvidia-operator-nic-03 (default)");
}
