//! Programs that a cluster declares, in its ConfigMap or with `--config`.

use crate::reset::cordoned;
use crate::support::*;
use crate::triage::standing;

const PAGE: &str = include_str!("../../docs/declaring.md");
const MANIFEST: &str = include_str!("../../docs/config.yaml");

fn blocks(language: &str) -> Vec<&'static str> {
    PAGE.split(&format!("```{language}\n")).skip(1).filter_map(|rest| rest.split("```").next()).collect()
}

fn example() -> &'static str {
    blocks("yaml")[0]
}

/// fleetd is repairing gpu-07, and has forgotten gpu-08.
fn fleet() -> Cluster {
    let cluster = Cluster::new();
    let repaired = node("gpu-07").label("example.com/state", "repair");
    cluster.add(repaired.annotation("example.com/ticket", "HW-4711").cordoned_by("fleetd"));
    cluster.add(node("gpu-08").cordoned_by("fleetd"));
    cluster
}

fn install(cluster: &Cluster, config: &str) {
    cluster.sandbox().write("config.yaml", MANIFEST);
    cluster.sandbox().write("nodemaint.yaml", config);
    cluster.shell(&format!("set -e\n{}", blocks("sh")[2])).user(&User::admin()).run().success();
    eventually("everyone may read the ConfigMap", || {
        cluster.kubectl("get configmap kubectl-nodemaint -n kube-system").run().exit == Some(0)
    });
}

#[test]
fn the_manuals_example_works_with_the_released_role_and_travels_in_a_snapshot() {
    let cluster = fleet();
    cluster.shell(blocks("sh")[0]).run().success().says("program/fleetd").says("declare it");
    assert_eq!(standing(&cluster, "gpu-08"), "unverified: program/fleetd unverified");

    cluster.sandbox().write("nodemaint.yaml", example());
    let trial = cluster.unchanged_by(|| cluster.shell(&format!("set -e\n{}", blocks("sh")[1])).run());
    trial.success().says("node/gpu-08 uncordoned");
    cluster.run("why gpu-08 --config nodemaint.yaml").says("reset gpu-08 --config nodemaint.yaml");

    install(&cluster, example());
    let why = cluster.nodemaint("why gpu-07").user(&cluster.operator_without(&["get"], "configmaps"));
    why.run().success().says("HW-4711").says("#hw-ops");
    cluster.run("snapshot saved.json").success();
    assert_eq!(standing(&cluster, "gpu-07 -f saved.json"), "held: program/fleetd active");
    assert_eq!(standing(&cluster, "gpu-08 -f saved.json"), "orphaned: program/fleetd orphaned");

    cluster.sandbox().write("none.yaml", "apiVersion: nodemaint/v1\nkind: Config\n");
    for source in ["", "-f saved.json"] {
        let replaced = standing(&cluster, &format!("gpu-08 --config none.yaml {source}"));
        assert_eq!(replaced, "unverified: program/fleetd unverified");
    }

    cluster.run("reset --all --yes").success();
    assert_eq!(cordoned(&cluster), ["gpu-07"]);
}

#[test]
fn a_misspelt_config_map_is_named_with_its_line_and_orphans_nothing() {
    let cluster = fleet();
    cluster.orphaned_node("orphan");
    install(&cluster, &example().replace("holdsWhile", "holdWhile"));
    cluster.run("why orphan").says("line 6").says("holdWhile");
    assert!(standing(&cluster, "orphan").starts_with("unverified"));
    cluster.unchanged_by(|| cluster.run("reset --all --yes").says("line 6"));
}

#[test]
fn a_config_map_that_is_forbidden_or_fails_orphans_nothing() {
    let cluster = Cluster::new();
    cluster.orphaned_node("orphan");
    let user = cluster.operator_without(&["get"], "configmaps");
    let run = |command: &str| cluster.nodemaint(command).user(&user).run();
    run("why orphan").success().says("unverified").says("you may not get configmaps");
    cluster.unchanged_by(|| run("reset orphan --yes")).code(3).says("can-i get configmaps/kubectl-nodemaint");
    cluster.sandbox().write("none.yaml", "apiVersion: nodemaint/v1\nkind: Config\n");
    run("why orphan --config none.yaml").success().says("is orphaned");

    let proxy = cluster.proxy();
    proxy.on(When::read_of(Kind::ConfigMap).always(), Fault::Status(500));
    cluster.unchanged_by(|| cluster.nodemaint("reset --all --yes").via(&proxy).run());
    assert!(proxy.fired() > 0);
}

#[test]
fn a_bad_file_is_one_error_with_its_line() {
    let sandbox = Sandbox::new();
    let padding = "# padding\n".repeat(110_000);
    for (text, line) in [
        (example().replace("whenDone: orphaned", "whenDone: orphan"), "line 10"),
        (example().replace("    writers", "\twriters"), "line 5"),
        (example().replace("contact", "\"con\\e[2Jtact\""), "line 9"),
        (format!("{}{padding}", example()), "1 MiB"),
        (String::new(), "line 1"),
    ] {
        sandbox.write("bad.yaml", text);
        let output = sandbox.run("reset --all --demo --config bad.yaml").code(1).stderr_has(line);
        assert!(output.stdout.is_empty() && !output.stderr.contains('\x1b'), "{output}");
        assert_eq!(output.stderr.matches("error:").count(), 1, "{output}");
    }
    sandbox.run("status --demo --config absent.yaml").code(1).stderr_has("absent.yaml");
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one_and_its_text_stays_text() {
    let cluster = fleet();
    let text = example().replace("#hw-ops", "\\e[2J#hw-ops").replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        cluster.sandbox().write("windows.yaml", bytes);
        let output =
            cluster.run("why gpu-07 --config windows.yaml").success().says("is held").says("#hw-ops");
        assert!(!output.stdout.contains('\x1b'), "{output}");
    }
}

#[test]
fn a_cordon_is_not_lifted_before_its_program_has_had_time_to_mark_it() {
    let cluster = Cluster::new();
    let config = "programs:\n- {name: fleetd, whenDone: orphaned, holdsWhile: [{label: state=repair}]}\n";
    cluster.sandbox().write("c.yaml", format!("apiVersion: nodemaint/v1\nkind: Config\n{config}"));
    cluster.add_all(["marked", "forgotten"].map(|name| node(name).cordoned_by("fleetd")));
    let mut reset = cluster.nodemaint("reset --all --yes --config c.yaml").spawn();
    reset.wait_for("has only just changed");
    cluster.label(Kind::Node, "marked", "state", "repair");
    reset.wait().success();
    assert_eq!(crate::reset::cordoned(&cluster), ["marked"]);
}
