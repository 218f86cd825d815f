//! The manual's examples are real. They are the snapshot tests of the output, too.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain([root().join("README.md")])
        .collect()
}

/// What follows a command that did not exit with 0.
const ASK_FOR_THE_CODE: &str = "echo $?";

/// Both streams, in the order in which a terminal shows them.
fn run(command: &str) -> Output {
    Sandbox::new().shell(&format!("{command} 2>&1")).run()
}

/// As a reader's terminal shows it, which also fits the page.
fn in_a_terminal(command: &str) -> String {
    screen(command, Sandbox::new().shell(command).terminal_of_width(80).wait())
}

/// The command with its output, and its exit code unless that is 0.
fn screen(command: &str, output: Output) -> String {
    match output.exit.unwrap() {
        0 => format!("$ {command}\n{}", output.stdout),
        code => format!("$ {command}\n{}$ {ASK_FOR_THE_CODE}\n{code}\n", output.stdout),
    }
}

/// The page with the true output in each `console` block, and in each block under a comment that
/// names a command.
fn with_true_output(page: &str) -> String {
    let (mut result, mut lines) = (String::new(), page.lines());
    let mut source = None;
    while let Some(line) = lines.next() {
        result += &format!("{line}\n");
        if line.starts_with("```") && (source.is_some() || line == "```console") {
            let block: Vec<_> = lines.by_ref().take_while(|line| *line != "```").collect();
            let examples = block.iter().filter_map(|line| line.strip_prefix("$ "));
            let examples: Vec<_> =
                examples.filter(|command| *command != ASK_FOR_THE_CODE).map(in_a_terminal).collect();
            result += &source.map_or(examples.join("\n"), |command| run(command).success().stdout);
            result += "```\n";
        }
        source = line
            .strip_prefix("<!-- ")
            .and_then(|rest| rest.strip_suffix(" -->"))
            .filter(|text| text.starts_with("kubectl "));
    }
    result
}

#[test]
fn output_in_the_manual_is_what_the_commands_print() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let wanted = with_true_output(&page);
        if page != wanted && std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&path, &wanted).unwrap();
            continue;
        }
        let difference = page.lines().zip(wanted.lines()).find(|(shown, real)| shown != real);
        assert!(page == wanted, "{}: {difference:#?}\nrun: UPDATE_DOCS=1 cargo test", path.display());
    }
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}

/// The `sh` blocks of one runbook.
fn runbook(title: &str) -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/runbooks.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(title)).unwrap();
    section.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// Runs a block in a terminal, and answers its one prompt with yes.
fn confirm(cluster: &Cluster, block: &str) -> Output {
    let mut terminal = cluster.shell(&format!("set -e\n{block}")).terminal();
    terminal.expect("[y/N]").send_line("y");
    terminal.wait().success()
}

#[test]
fn the_runbook_for_a_stuck_node_frees_it_and_takes_that_back() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-07");
    let [ask, reset, undo] = &runbook("A stuck node")[..] else { panic!("the runbook has changed") };

    cluster.shell(ask).run().success().says("Next: kubectl nodemaint reset gpu-07");
    confirm(&cluster, reset);
    assert!(!cluster.node("gpu-07").is_cordoned());
    confirm(&cluster, undo);
    assert!(cluster.node("gpu-07").is_cordoned());
}

#[test]
fn the_runbook_before_an_upgrade_names_the_node_that_would_not_drain_until_it_would() {
    let cluster = crate::forecast::troubled();
    let [check, doctor] = &runbook("The day before")[..] else { panic!("the runbook has changed") };
    cluster.shell(check).run().code(5).says("1 would not").says("it needs every pod with app=db");
    cluster.shell(doctor).run().success();
    cluster.delete(Kind::Budget, "db");
    cluster.shell(check).run().never_says("would not");
}

#[test]
fn the_firmware_runbook_flashes_drains_and_releases_each_node() {
    let cluster = Cluster::new();
    let names = ["gpu-1", "gpu-2", "gpu-3"];
    cluster.add_all(
        names.map(|name| {
            gpu_node(name).label("nvidia.com/gpu.present", "true").label("example.com/rack", "a")
        }),
    );
    cluster.add(pod("default/trainer", "gpu-2"));
    let [flash, left] = &runbook("Firmware")[..] else { panic!("the runbook has changed") };

    let reboot = r#"kubectl patch node "$NODE" --subresource status -p '{"status": {"nodeInfo": {"bootID": "second"}}}'"#;
    let admin = cluster.sandbox().write("admin", cluster.kubeconfig(&User::admin()).to_string());
    let script = format!("#!/bin/sh\ntouch \"flashed-$NODE\"\nKUBECONFIG={} {reboot}\n", admin.display());
    let script = cluster.sandbox().executable("flash.sh", &script);
    let _ = cluster.kubectl("version");
    confirm(&cluster, &format!("cd \"$HOME\"; cp {} .\n{flash}", script.display()));
    for name in names {
        assert!(cluster.sandbox().home().join(format!("flashed-{name}")).exists(), "{name}");
        assert!(!cluster.node(name).is_cordoned(), "{name}");
    }
    assert!(cluster.pods_on("gpu-2").is_empty());
    cluster.shell(left).run().success().says("No resources found");
}

#[test]
fn the_scheduled_cleanup_takes_only_old_orphans() {
    let cluster = Cluster::new();
    cluster.add(node("old").cordoned_by("gpu-operator").cordoned_since(7200));
    cluster.add(node("young").cordoned_by("gpu-operator").cordoned_since(60));
    cluster.hand_cordoned_node("held");

    cluster.shell(&format!("set -e\n{}", runbook("Scheduled cleanup").concat())).run().success();
    assert_eq!(["old", "young", "held"].map(|name| cluster.node(name).is_cordoned()), [false, true, true]);
}

#[test]
fn the_support_bundle_answers_without_the_cluster() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-07");
    let [save, ask] = &runbook("A support bundle")[..] else { panic!("the runbook has changed") };

    cluster.shell(save).user(&User::reader()).run().success();
    let answers = cluster.shell(&format!("set -e\n{ask}")).user(&User::nobody()).run().success();
    answers.says("orphaned-claim").says("gpu-07 is orphaned").says("node/gpu-07 uncordoned (dry run)");
}

#[test]
fn a_long_repair_changes_hands_and_ends() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["gpu-07"]);
    let [take, adopt, extend, release] = &runbook("A long repair")[..] else {
        panic!("the runbook has changed")
    };

    confirm(&cluster, take);
    confirm(&cluster, adopt).says("take hold/day-shift");
    confirm(&cluster, extend);
    assert_eq!(crate::triage::standing(&cluster, "gpu-07"), "held: hold/night-shift active");
    cluster.run("why gpu-07 -o wide").says("RMA 4520").says("expires in 6d23h");
    confirm(&cluster, release);
    assert!(!cluster.node("gpu-07").is_cordoned());
}

#[test]
fn a_bad_driver_is_stopped_and_resumed() {
    let cluster = Cluster::new();
    let gpu = cluster.failed_upgrade_node("gpu-07");
    gpu.add_node("gpu-08", "wait-for-jobs-required", DriverPod::Stale);
    gpu.add_node("gpu-09", "upgrade-required", DriverPod::Stale);
    gpu.cordon("gpu-08");
    let names = ["gpu-07", "gpu-08", "gpu-09"];
    names.iter().for_each(|name| cluster.label(Kind::Node, name, "nvidia.com/gpu.present", "true"));
    let skipped = || names.map(|name| cluster.node(name).label(&Driver::Gpu.skip_label()).is_some());
    let [stop, abort, resume, retry, _] = &runbook("Stop a bad driver")[..] else {
        panic!("the runbook has changed")
    };

    confirm(&cluster, stop);
    confirm(&cluster, abort);
    assert!(skipped() == [true; 3] && !cluster.node("gpu-08").is_cordoned());
    cluster.run("status").says("3 skipped").says("freeze has skipped 3 nodes").says("driver 580 hangs");
    confirm(&cluster, resume);
    confirm(&cluster, retry);
    assert_eq!(
        (skipped(), names.map(|name| gpu.state(name))),
        ([false; 3], ["upgrade-required"; 3].map(String::from))
    );
}

#[test]
fn a_bad_machine_config_is_stopped_and_the_last_update_is_no_finding() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["updating", "waiting"]);
    cluster.start_rollout("worker", "updating");
    confirm(&cluster, runbook("Stop a bad driver").last().unwrap()).says("updating will still finish");
    assert!(cluster.pool("worker").is_paused());
    cluster.run("doctor").success();
}

#[test]
fn enforcement_is_turned_on_and_off() {
    let cluster = Cluster::new();
    let page = include_str!("../../docs/enforcing.md");
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    for (block, is_on) in blocks.zip([true, false]) {
        cluster.shell(block).user(&User::admin()).run().success();
        crate::policy::await_policies(&cluster, is_on, is_on);
    }
    cluster
        .kubectl("apply -f -")
        .stdin(include_str!("../../docs/rbac/policy.yaml"))
        .user(&User::admin())
        .run()
        .success();
    let bind = "create clusterrolebinding nodemaint-policy --clusterrole nodemaint-policy --group operators";
    cluster.kubectl(bind).user(&User::admin()).run().success();
    cluster.free_nodes(&["n1"]);
    cluster.run("cordon n1 --reason fan --yes").success();
    eventually("why may read the policies", || cluster.run("why n1 -o wide").mentions("not enforced"));
}

#[test]
fn screens_that_the_manual_does_not_show() {
    let commands = [
        "status -o wide",
        "why gpu-31 gpu-32 gpu-12 gpu-40 gpu-55 nic-03 mcp/worker",
        "why gpu-18 -o yaml",
        "why gpu-7",
        "pool list",
        "requestors list",
        "reset --all",
        "reset mcp/worker",
        "reset gpu-07 --keep-cordon",
        "uncordon gpu-18",
        "uncordon gpu-18 --holder hw-team",
        "cordon nic-03 --reason cable --pause-pool",
        "drain gpu-31 --reason firmware",
        "requestors add gpu-01 --requestor ops.example.com",
        "requestors remove nic-03 --requestor nvidia.doca-driver-upgrade",
        "retry gpu-31",
        "retry gpu-31 --abort",
        "run gpu-01 --reason firmware --drain --demo -- sleep 60",
        "states --driver gpu",
    ];
    let example = |arguments: &str| {
        let demo = if arguments.contains("--demo") { "" } else { " --demo" };
        let command = format!("kubectl nodemaint {arguments}{demo}");
        screen(&command, run(&command))
    };
    insta::assert_snapshot!(commands.map(example).join("\n"));
}
