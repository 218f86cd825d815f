//! What a person at a terminal sees and types, and how output behaves in a pipe.

use std::fs::File;
use std::process::Command;

use crate::support::keys::{CTRL_C, DOWN, ENTER, ESCAPE, SPACE};
use crate::support::*;

const HIDE_CURSOR: &str = "\x1b[?25l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const PICKER: &str = "Esc cancels";
const QUESTION: &str = "[y/N]";

/// A terminal whose keys are typed only while the program reads them: at any other time the
/// terminal itself would act on a Ctrl-C.
struct Person {
    terminal: Terminal,
    sandbox: Sandbox,
}

impl Person {
    fn runs(cluster: &Cluster, arguments: &str) -> Self {
        Person {
            terminal: cluster.shell(&Person::script(arguments)).terminal(),
            sandbox: cluster.sandbox().clone(),
        }
    }

    fn script(arguments: &str) -> String {
        format!("tty > tty; exec kubectl nodemaint {arguments}")
    }

    /// Waits for `text`, then types the keys.
    #[track_caller]
    fn on(mut self, text: &str, keys: &[&str]) -> Self {
        self.terminal.expect(text);
        for key in keys {
            eventually("the program reads a key", || {
                let tty = File::open(self.sandbox.read("tty").trim()).unwrap();
                let settings = Command::new("stty").arg("-a").stdin(tty).output().unwrap().stdout;
                String::from_utf8_lossy(&settings).contains("-isig")
            });
            self.terminal.send(key);
        }
        self
    }

    /// All that was shown, as plain text. The cursor must be visible again.
    #[track_caller]
    fn end(self) -> Output {
        let output = self.terminal.wait_raw();
        let is_visible = output.stdout.rfind(SHOW_CURSOR) >= output.stdout.rfind(HIDE_CURSOR);
        let stdout = console::strip_ansi_codes(&output.stdout).replace('\r', "");
        Output { stdout, ..output }.check(is_visible, "the cursor to be shown again")
    }
}

/// The names in the picker, which is then cancelled.
#[track_caller]
fn offered(cluster: &Cluster, arguments: &str) -> Vec<String> {
    let shown = Person::runs(cluster, arguments).on(PICKER, &[ESCAPE]).end().code(3).stdout;
    shown.lines().filter_map(|line| Some(line.split_once("[ ] ")?.1.split(' ').next()?.to_owned())).collect()
}

#[test]
fn the_prompt_names_the_context_and_y_applies_the_plan() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    let context = User::colleague().name;
    let person = Person::runs(&cluster, &format!("reset gpu-1 --context {context}"));
    person.on(&format!("in context {context}? {QUESTION}"), &["y", ENTER]).end().success();
    assert!(!cluster.node("gpu-1").is_cordoned());
}

#[test]
fn any_other_answer_at_the_prompt_changes_nothing() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    for keys in [&["n", ENTER][..], &[ENTER], &["y", "n", ENTER], &[CTRL_C]] {
        let answer = || Person::runs(&cluster, "reset gpu-1").on(QUESTION, keys).end();
        cluster.unchanged_by(answer).code(3).says("Nothing was changed");
    }
}

#[test]
fn the_picker_acts_on_the_marked_nodes_only() {
    let cluster = Cluster::new();
    ["gpu-1", "gpu-2", "gpu-3"].into_iter().for_each(|name| cluster.orphaned_node(name));
    let person = Person::runs(&cluster, "reset").on(&format!("in context {}", Cluster::CONTEXT), &[]);
    let person = person.on("gpu-1   orphaned   skyhook/retired", &[DOWN, SPACE, ENTER]);
    person.on(QUESTION, &["y", ENTER]).end().success();
    assert_eq!(["gpu-1", "gpu-2", "gpu-3"].map(|name| cluster.node(name).is_cordoned()), [true, false, true]);
}

#[test]
fn each_command_offers_the_nodes_that_it_could_act_on() {
    let cluster = Cluster::new();
    cluster.failed_upgrade_node("failed");
    cluster.free_nodes(&["free", "mine"]);
    cluster.hand_cordoned_node("manual");
    cluster.orphaned_node("orphan");
    cluster.node_in_maintenance("shared", "ops.example.com");
    cluster.run("cordon mine --reason fan --yes").success();
    let all = "failed free manual mine orphan shared";
    for (command, expected) in [
        ("reset", "orphan"),
        ("uncordon", "mine"),
        ("uncordon --override manual", "manual mine"),
        ("retry", "failed"),
        ("skip", "failed"),
        ("requestors remove --requestor ops.example.com", "shared"),
        ("cordon --reason r", all),
        ("drain --reason r", all),
        ("run --reason r -- true", all),
        ("requestors add --requestor me.example.com", all),
    ] {
        let mut names = cluster.unchanged_by(|| offered(&cluster, command));
        names.sort();
        assert_eq!(names.join(" "), expected, "{command}");
    }
}

#[test]
fn pools_are_picked_like_nodes() {
    let cluster = Cluster::new();
    for (pool, node) in [("busy", "n1"), ("gpu", "n2"), ("infra", "n3")] {
        cluster.pool_with_nodes(pool, &[node]);
    }
    cluster.start_rollout("busy", "n1");
    assert_eq!(offered(&cluster, "pool pause --reason freeze"), ["gpu", "infra"]);
    assert_eq!(offered(&cluster, "pool pause --reason freeze --wait"), ["busy", "gpu", "infra"]);
    Person::runs(&cluster, "pool pause --reason freeze --yes").on(PICKER, &[SPACE, ENTER]).end().success();
    assert_eq!(offered(&cluster, "pool unpause"), ["gpu"]);
}

#[test]
fn leaving_the_picker_changes_nothing() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    for keys in [&[SPACE, ESCAPE][..], &[ENTER], &[CTRL_C]] {
        let leave = || Person::runs(&cluster, "reset --yes").on(PICKER, keys).end();
        cluster.unchanged_by(leave).code(3).says("Nothing was changed");
    }
}

#[test]
fn nothing_to_pick_is_nothing_to_do() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("gpu-1");
    for command in ["reset", "pool unpause"] {
        Person::runs(&cluster, command).end().success().says("context e2e").never_says(PICKER);
    }
}

#[test]
fn a_holder_who_came_during_the_choice_keeps_the_node() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    let person = Person::runs(&cluster, "reset --yes").on(PICKER, &[SPACE]);
    cluster.add(nodewright("retired"));
    person.on("[x]", &[ENTER]).end().success();
    assert!(cluster.node("gpu-1").is_cordoned());
}

#[test]
fn without_a_terminal_a_missing_name_is_a_usage_error() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    for command in ["reset --yes", "cordon --reason r --yes", "pool unpause --yes"] {
        cluster.unchanged_by(|| cluster.run(command)).code(2).says("needs a");
    }
    for arguments in ["reset < /dev/null", "wait --for free"] {
        Person::runs(&cluster, arguments).end().code(2).says("needs a node");
    }
}

#[test]
fn the_picker_makes_no_request_for_each_node() {
    const NODES: usize = 100;
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu());
    (0..NODES).for_each(|number| gpu.add_node(&format!("gpu-{number}"), "upgrade-failed", DriverPod::Stale));
    gpu.set_desired(NODES);
    for command in ["retry", "skip", "step --to upgrade-required", "drain --reason r"] {
        cluster.clear_audit();
        assert!(!offered(&cluster, command).is_empty());
        let requests = cluster.audit().len();
        assert!((1..NODES).contains(&requests), "{command}: {requests} requests");
    }
}

#[test]
fn the_picker_escapes_cluster_text_and_fits_the_terminal() {
    let cluster = Cluster::new();
    let state = format!("\x1b[2J{}", "long".repeat(40));
    let gpu_1 = node("gpu-1").annotation(
        "kubectl-nodemaint/holds",
        &json!({"version": 1, "holds": [{"holder": state, "reason": "r", "user": "u", "since": ago(60)}]})
            .to_string(),
    );
    cluster.add(gpu_1.cordoned_by("kubectl-nodemaint"));
    let shown =
        Person::runs(&cluster, "cordon --reason r").on(PICKER, &[ESCAPE]).end().says("hold/\\u{1b}[2Jlong");
    assert!(shown.stdout.lines().all(|line| line.len() < 120), "{shown}");
}

#[test]
fn colour_is_for_terminals_unless_no_color_is_set() {
    let sandbox = Sandbox::new();
    for command in ["status --demo", "why missing --demo", "--help"] {
        let invocation = sandbox.nodemaint(command);
        invocation.clone().terminal().wait_raw().says("\x1b[");
        invocation.clone().env("NO_COLOR", "1").terminal().wait_raw().never_says("\x1b");
        invocation.run().never_says("\x1b");
    }
    sandbox
        .shell("kubectl nodemaint status --demo | cat")
        .terminal()
        .wait_raw()
        .says("VERDICT")
        .never_says("\x1b");
}

#[test]
fn tables_fit_a_narrow_terminal_and_do_not_wrap_in_a_pipe() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["gpu-1"]);
    cluster
        .run(&format!("cordon gpu-1 --holder hw --reason '{}' --yes", "replace the fan ".repeat(6)))
        .success();
    let widest_row = |output: Output| {
        let rows = output.stdout.lines().skip_while(|line| !line.starts_with("CLAIM"));
        rows.take_while(|line| !line.is_empty()).map(|line| line.chars().count()).max().unwrap()
    };
    assert!(widest_row(cluster.run("why gpu-1 -o wide")) > 100);
    assert!(widest_row(cluster.nodemaint("why gpu-1 -o wide").terminal_of_width(50).wait()) <= 50);
}

#[test]
fn no_headers_leaves_only_the_rows() {
    let sandbox = Sandbox::new();
    for (command, field) in [("status", "name"), ("pool list", "name"), ("requestors list", "node")] {
        let rows = sandbox.run(&format!("{command} --demo --no-headers")).success().stdout;
        let first_cells: Vec<_> = rows.lines().map(|row| row.split(' ').next().unwrap()).collect();
        assert_eq!(first_cells, sandbox.run(&format!("{command} --demo -o json")).column(field), "{command}");
    }
}

/// Runs the binary once the pipe's reader is gone, and prints its exit code.
fn into_a_closed_pipe(arguments: &str) -> String {
    format!(
        "rm -f gone; mkfifo gone
        {{ cat gone; kubectl nodemaint {arguments}; echo $? > code; }} | {{ exec <&-; : > gone; }}
        cat code"
    )
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let sandbox = Sandbox::new();
    for command in
        ["status --demo", "status --demo -o json", "states", "snapshot --demo", "completion", "--help"]
    {
        let output = sandbox.shell(&into_a_closed_pipe(command)).run();
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("0\n", ""), "{command}");
    }
}

#[test]
fn a_closed_pipe_never_stops_a_change() {
    let cluster = Cluster::new();
    let nodes = ["gpu-1", "gpu-2", "gpu-3"];
    nodes.into_iter().for_each(|name| cluster.orphaned_node(name));
    assert_eq!(cluster.shell(&into_a_closed_pipe("reset --all --yes 2>&1")).run().stdout, "0\n");
    assert_eq!(nodes.map(|name| cluster.node(name).is_cordoned()), [false; 3]);
}

#[test]
fn an_unsupported_format_is_rejected_with_the_list_and_a_pointer_to_jq() {
    let sandbox = Sandbox::new();
    for format in ["jsonpath={.items}", "custom-columns=A:.name", "xml"] {
        let output = sandbox.nodemaint("status --demo -o").arg(format).run();
        output.code(2).stderr_has("wide, json, yaml and name").stderr_has("jq");
    }
    sandbox.run("status --demo -o mermaid").code(2).stderr_has("wide, json, yaml and name");
}
