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
