//! Bad input gets a clear error, and changes nothing.

use crate::support::*;

const HOLDS: &str = "kubectl-nodemaint/holds";

#[test]
fn a_bad_argument_is_a_usage_error_that_names_its_cause() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["n1"]);
    let mut cases = vec![
        ("cordon n1".to_owned(), "--reason"),
        ("cordon --reason fan".to_owned(), "needs a node"),
        ("cordon -l '' --reason fan".to_owned(), "every node"),
        ("cordon mcp/worker --reason fan".to_owned(), "is a pool"),
        ("cordon n1 --reason fan --holder ''".to_owned(), "a holder is"),
        ("cordon n1 --reason fan --for 5".to_owned(), "unit"),
        ("drain n1 --reason fan --pod-selector 'a in ('".to_owned(), "--pod-selector"),
        ("reset".to_owned(), "needs a node"),
    ];
    for command in ["cordon n1", "drain n1", "pool pause worker", "reset n1 --keep-cordon"] {
        cases.push((format!("{command} --reason ''"), "reason is empty"));
        cases.push((format!("{command} --reason ' \t'"), "reason is empty"));
        cases.push((format!("{command} --reason {}", "é".repeat(513)), "limit is 1024"));
    }
    for id in ["", "a", "two words", "under_score", "ends-", &"a".repeat(64)] {
        cases.push((format!("requestors add n1 --requestor '{id}'"), "a requestor id has"));
    }
    cluster.unchanged_by(|| {
        for (command, cause) in cases {
            assert_eq!(cluster.run(&format!("{command} --yes")).code(2).stderr_has(cause).stdout, "");
        }
    });
    cluster.run(&format!("cordon n1 --yes --reason {}", "é".repeat(512))).success();
}

#[test]
fn an_unknown_name_gets_the_near_ones() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["gpu-07", "database"]);
    cluster.unchanged_by(|| {
        for command in [
            "status",
            "why",
            "requestors list",
            "reset --yes",
            "cordon --reason fan --yes",
            "drain --reason fan --yes",
            "uncordon --yes",
            "requestors add --requestor ops --yes",
            "requestors remove --requestor ops --yes",
        ] {
            let output = cluster.run(&format!("{command} gpu-7"));
            output.code(1).stderr_has("\"gpu-7\"").stderr_has("gpu-07").never_says("database");
        }
        cluster.run("why unheard-of").code(1).stderr_has("status --all");
        cluster.run("pool pause wroker --reason freeze --yes").code(1).stderr_has("did you mean worker");
    });
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.yaml", "apiVersion: v1\nkind: Node\nmetadata:\n  name: a: b\n");
    sandbox.write(
        "broken.json",
        "{\n\"apiVersion\": \"v1\",\n\"kind\": \"Node\",\n\"metadata\": {\"name\" \"n1\"}\n}\n",
    );
    for command in ["status", "reset --all --yes"] {
        for file in ["broken.yaml", "broken.json"] {
            let output = sandbox.run(&format!("{command} -f {file}")).code(1).stderr_has(file);
            let has_line = output.mentions("line 4") || output.mentions(&format!("{file}:4"));
            assert_eq!(output.check(has_line, "line 4 to be named").stdout, "");
        }
        sandbox.run(&format!("{command} -f absent.yaml")).code(1).stderr_has("absent.yaml");
    }
}

#[test]
fn a_damaged_or_newer_holds_annotation_is_an_unverified_claim_that_nothing_touches() {
    let cluster = Cluster::new();
    cluster.add_all([
        node("n1").in_pool("worker").cordoned_by("kubectl-nodemaint"),
        node("n2").in_pool("worker"),
        pool("worker").paused_by("kubectl-nodemaint"),
        pod("web", "n1"),
    ]);
    for (text, cause) in [
        (r#"{"version":1,"holds":[{"hol"#, "damaged"),
        (r#"{"version":1,"holds":7}"#, "damaged"),
        (r#"{"version":2,"holds":[]}"#, "newer"),
    ] {
        cluster.annotate(Kind::Node, "n1", HOLDS, text);
        cluster.annotate(Kind::Pool, "worker", HOLDS, text);
        cluster.unchanged_by(|| {
            for command in [
                "cordon n1 --reason fan",
                "drain n1 --reason fan",
                "uncordon n1",
                "cordon n2 --reason fan --pause-pool",
                "pool pause worker --reason freeze",
                "pool unpause worker",
            ] {
                cluster.run(&format!("{command} --yes")).code(1).stderr_has(HOLDS).stderr_has(cause);
            }
            for subject in ["n1", "mcp/worker"] {
                let why = cluster.run(&format!("why {subject} -o json")).success().stdout_has(cause);
                assert_eq!(why.column("verdict"), ["unverified"]);
                cluster.run(&format!("reset {subject} --yes")).success();
            }
        });
    }
}

#[test]
fn every_path_given_with_f_is_read() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c,d"] {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name.replace(',', "")}});
        sandbox.shell(&format!("echo '{node}' > {name}")).run().success();
    }
    for line in ["-f a status -f b -f c,d", "-f a,b status -f c,d"] {
        assert_eq!(
            sandbox.run(&format!("{line} --all -o name")).success().stdout,
            "node/a\nnode/b\nnode/cd\n"
        );
    }
}

#[test]
fn the_warnings_on_a_dump_take_two_lines_and_v_has_the_rest() {
    let sandbox = Sandbox::new();
    let description = include_str!("../fixtures/dumps/pasted/described.txt");
    sandbox.shell("mkdir bundle").run().success();
    sandbox.write("bundle/node.txt", description.split("Conditions:").next().unwrap());
    for log in ["bundle/kubelet.log", "bundle/crio.log"] {
        sandbox.write(log, "started\n");
    }
    let brief =
        sandbox.run("status -f bundle").success().stderr_has("gpu-9 is cut").stderr_has("may be partial");
    let brief = brief.stderr_has("1 more warning and 2 skipped files").never_says("kubelet.log");
    assert_eq!(brief.stderr.lines().count(), 2);
    let verbose = sandbox.run("status -f bundle -v").success();
    verbose
        .stderr_has("kubelet.log (a log)")
        .stderr_has("--show-managed-fields")
        .stderr_has("daemonsets.apps");
}
