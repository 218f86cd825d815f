//! Tab completion, asked for as a shell asks: through real `kubectl __complete`.

use crate::support::*;

const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

fn install(sandbox: &Sandbox) {
    sandbox.executable("kubectl_complete-nodemaint", &sandbox.run("completion").success().stdout);
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    install(&sandbox);
    sandbox
}

fn cluster() -> Cluster {
    let cluster = Cluster::new();
    install(cluster.sandbox());
    cluster
}

/// A line that ends in a space asks for a new word. The time limit is one that no busy machine reaches.
fn request(line: &str) -> String {
    let new_word = if line.is_empty() || line.ends_with(' ') { "''" } else { "" };
    format!("__complete nodemaint --request-timeout=50s {line}{new_word}")
}

/// The candidates without their descriptions, and the directive.
#[track_caller]
fn answer(kubectl: Invocation) -> (Vec<String>, String) {
    let output = kubectl.run().success();
    let is_kubectls = |line: &str| line.starts_with("[Debug]") || line.starts_with("Completion ended");
    let is_silent = output.stderr.lines().all(is_kubectls);
    let output = output.check(is_silent, "nothing of ours on stderr");
    let mut lines: Vec<_> =
        output.stdout.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect();
    let directive = lines.pop().unwrap();
    (lines, directive)
}

#[track_caller]
fn offers(kubectl: Invocation) -> Vec<String> {
    let (candidates, directive) = answer(kubectl);
    assert_eq!(directive, WITHOUT_FILES);
    candidates
}

#[test]
fn commands_flags_and_fixed_values_complete_without_a_cluster() {
    let sandbox = sandbox();
    for (line, expected) in [
        ("un", "uncordon unskip undo"),
        ("pool ", "list pause unpause help"),
        ("reset --keep", "--keep-cordon"),
        ("drain gpu-1 --delete", "--delete-emptydir-data"),
        ("status --cache", ""),
        ("opt", "options"),
        ("--kubec", "--kubeconfig"),
        ("status --tls", "--tls-server-name"),
        ("pool pause --as-g", "--as-group"),
        ("status -o ", "wide json yaml name prometheus"),
        ("states -o m", "mermaid"),
        ("status -o m", ""),
        ("status --output=j", "json"),
        ("status -oj", "-ojson"),
        ("step --driver ", "gpu ofed"),
        ("reset --dry-run=", "none client server"),
        ("doctor --fail-on c", "critical"),
        ("step gpu-1 --until upgrade-d", "upgrade-done"),
        ("wait gpu-1 --for f", "free"),
        ("wait gpu-1 --for=state=cordon", "state=cordon-required"),
        ("cordon gpu-1 --reason ", ""),
    ] {
        assert_eq!(offers(sandbox.kubectl(&request(line))).join(" "), expected, "{line}");
    }
    sandbox
        .kubectl("__complete nodemaint ''")
        .run()
        .stdout_has("\nwhy\tShow who holds")
        .never_says("--output");
}

#[test]
fn file_names_are_left_to_the_shell() {
    let sandbox = sandbox();
    for line in
        ["status -f ", "status --filename=du", "why --kubeconfig ", "snapshot ", "run n --reason r -- ./"]
    {
        assert_eq!(answer(sandbox.kubectl(&request(line))), (vec![], WITH_FILES.to_owned()), "{line}");
    }
}

#[test]
fn contexts_come_from_every_kubeconfig_that_exists() {
    let sandbox = sandbox();
    for name in ["prod", "staging"] {
        let context = json!({"name": name, "context": {"cluster": "c", "user": "u"}});
        sandbox.write(name, json!({"apiVersion": "v1", "kind": "Config", "contexts": [context]}).to_string());
    }
    let complete = |line| offers(sandbox.kubectl(&request(line)).env("KUBECONFIG", "prod:missing:staging"));
    assert_eq!(complete("status --context "), ["prod", "staging"]);
    assert_eq!(complete("status --kubeconfig staging --context "), ["staging"]);
}

#[test]
fn names_come_from_the_cluster() {
    let cluster = cluster();
    cluster.pool_with_nodes("worker", &["gpu-1", "gpu-2"]);
    cluster.hand_cordoned_node("cpu-1");
    cluster.node_in_maintenance("nic-1", "ops.example.com");
    cluster.run("cordon gpu-1 --holder firmware --reason BMC --yes").success();
    cluster.run("cordon gpu-2 --holder cabling --reason NIC --yes").success();
    cluster.run("pool pause worker --holder freeze --reason audit --yes").success();
    for (line, expected) in [
        ("cordon ", "cpu-1 gpu-1 gpu-2 nic-1"),
        ("drain gpu-1 g", "gpu-2"),
        ("reset --dry-run g", "gpu-1 gpu-2"),
        ("uncordon node/c", "node/cpu-1"),
        ("why ", "cpu-1 gpu-1 gpu-2 mcp/worker nic-1"),
        ("why mcp/", "mcp/worker"),
        ("pool pause ", "worker"),
        ("uncordon --holder ", "cabling firmware"),
        ("uncordon gpu-1 --holder=", "firmware"),
        ("cordon cpu-1 --holder f", "firmware"),
        ("pool unpause worker --holder ", "freeze"),
        ("uncordon cpu-1 --override ", "manual"),
        ("uncordon --override hold/", "hold/cabling hold/firmware"),
        ("pool unpause worker --override ", "hold/freeze"),
        ("requestors remove nic-1 --requestor ", "ops.example.com"),
        ("requestors remove gpu-1 --requestor ", ""),
    ] {
        assert_eq!(offers(cluster.kubectl(&request(line))).join(" "), expected, "{line}");
    }
}

#[test]
fn the_source_and_the_identity_are_those_on_the_line() {
    let cluster = cluster();
    cluster.free_nodes(&["saved"]);
    cluster.run("snapshot dump.json").success();
    cluster.free_nodes(&["later"]);
    let complete = |line: &str| offers(cluster.kubectl(&request(line)));
    assert_eq!(complete("cordon "), ["later", "saved"]);
    assert_eq!(complete("cordon -f dump.json "), ["saved"]);
    assert_eq!(complete("cordon --demo "), {
        let mut demo = cluster.run("status --demo --all -o json").column("name");
        demo.sort();
        demo
    });
    assert!(complete(&format!("cordon --context {} ", User::nobody().name)).is_empty());
}

#[test]
fn a_failure_offers_nothing_and_says_nothing() {
    let cluster = cluster();
    cluster.free_nodes(&["gpu-1"]);
    for line in [
        "why --context missing ",
        "why -f missing.json ",
        "why -f - ",
        "why --token wrong -v=1 ",
        "why -o bogus --context missing ",
        "why --bogus --context missing ",
    ] {
        assert_eq!(offers(cluster.kubectl(&request(line))).join(" "), "", "{line}");
    }
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let cluster = cluster();
    cluster.free_nodes(&["gpu-1"]);
    let proxy = cluster.proxy();
    proxy.on(When::any().always(), Fault::Stall);
    assert!(
        offers(cluster.kubectl("__complete nodemaint why --request-timeout=0 ''").via(&proxy)).is_empty()
    );
}
