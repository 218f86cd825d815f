//! `-o prometheus`.

use crate::contexts::{entry, kubeconfig};
use crate::review::fleet;
use crate::support::*;

const HOSTILE: &str = "a\"} 1 \\ {b=\",é\u{202e}";

/// The output of both commands, with hostile text in a reason, a holder and a context's name.
fn hostile_metrics() -> String {
    let cluster = fleet();
    let with_lines = format!("{HOSTILE}\nnodemaint_fake 1\n\x1b[2J");
    for holder in [HOSTILE.to_owned(), "x".repeat(200) + "1", "x".repeat(200) + "2"] {
        let cordon = cluster.nodemaint("cordon free --for 1h --yes").args([
            "--holder",
            &holder,
            "--reason",
            &with_lines,
        ]);
        cordon.run().success();
    }
    let entries =
        [entry(&with_lines, &cluster, &User::reader()), entry("locked", &cluster, &User::expired())];
    let run = |command| cluster.nodemaint(command).args(["--all-contexts", "-o", "prometheus"]);
    ["status", "doctor"]
        .map(|command| run(command).kubeconfig(kubeconfig(&entries)).run().code(1).stdout)
        .concat()
}

#[test]
fn metrics_say_what_the_tables_do() {
    let cluster = fleet();
    let status = cluster.run("status -o prometheus").success().never_says("fan");
    let doctor = cluster.run("doctor -o prometheus --ignore long-cordon").code(5);
    for line in [
        "nodemaint_status_up 1",
        r#"nodemaint_nodes{verdict="held"} 4"#,
        r#"nodemaint_nodes{verdict="exposed"} 0"#,
        r#"nodemaint_node_verdict{node="lost",verdict="orphaned"} 1"#,
        r#"nodemaint_node_claims{node="nm-1",holder="maintenance",state="active"} 1"#,
        "nodemaint_gpus_out_of_service 40",
        r#"nodemaint_findings{code="orphaned-claim",severity="warning"} 1"#,
        r#"nodemaint_findings{code="long-cordon",severity="info"} 0"#,
        r#"nodemaint_node_findings{node="lost",code="orphaned-claim",severity="warning"} 1"#,
    ] {
        assert!(
            status.stdout.lines().chain(doctor.stdout.lines()).any(|one| one == line),
            "{line}\n{status}\n{doctor}"
        );
    }
    cluster.run("why lost -o prometheus").code(2).says("only status and doctor");
    cluster.run("status -w -o prometheus").code(2);
}

#[test]
fn hostile_text_makes_no_line_and_no_series_twice() {
    let text = hostile_metrics();
    let mut series = std::collections::BTreeSet::new();
    for line in text.lines().filter(|line| !line.starts_with("# ")) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        assert!(name.starts_with("nodemaint_") && !name.starts_with("nodemaint_fake"), "{line}");
        assert!(
            value.parse::<i64>().is_ok() && series.insert(name) && !line.contains(char::is_control),
            "{line}"
        );
    }
    assert!(text.contains("nodemaint_status_up{context=\"locked\"} 0\n"), "{text}");
}

#[test]
#[ignore = "needs promtool on PATH: .ci/run installs it, and runs this"]
fn promtool_accepts_hostile_metrics_and_the_example_alerts() {
    let (sandbox, root) = (Sandbox::new(), env!("CARGO_MANIFEST_DIR"));
    let promtool = |arguments: &[&str]| sandbox.program("promtool").args(arguments);
    promtool(&["check", "metrics"]).stdin(hostile_metrics()).run().success();
    promtool(&["check", "rules", &format!("{root}/docs/deploy/alerts.yaml")]).run().success();
    promtool(&["test", "rules", &format!("{root}/tests/fixtures/alerts.yaml")]).run().success();
}
