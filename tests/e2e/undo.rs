//! The record of a change: the journal, `history`, `undo` and Events.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

const MAINTENANCE: &str = "default/nvidia-operator-n1";

fn apply(cluster: &Cluster, command: &str) -> Output {
    cluster.run(&format!("{command} --yes")).success()
}

fn claims(cluster: &Cluster, subject: &str) -> Vec<String> {
    let items = cluster.run(&format!("why {subject} -o json")).success().items();
    let claims = items[0]["claims"].as_array().unwrap();
    claims.iter().map(|claim| claim["id"].as_str().unwrap().to_owned()).collect()
}

fn journal(cluster: &Cluster) -> PathBuf {
    let mut files = fs::read_dir(cluster.sandbox().state().join("kubectl-nodemaint/journal")).unwrap();
    files.next().unwrap().unwrap().path()
}

fn history(cluster: &Cluster) -> Vec<Value> {
    cluster.run("history -o json").success().items()
}

#[test]
fn history_lists_what_was_applied_to_this_cluster_and_nothing_else() {
    let (cluster, other) = (Cluster::new(), Cluster::new());
    cluster.free_nodes(&["n1", "n2"]);
    cluster.unchanged_by(|| apply(&cluster, "undo"));
    cluster.run("cordon n1 --reason fan --dry-run=server").success();
    cluster.run("cordon n1 --reason fan").code(3);
    apply(&cluster, "cordon n1 n2 --reason fan");
    apply(&cluster, "uncordon n2").says("undo 2");
    apply(&cluster, "undo");
    let summary = |item: &Value| json!([item["id"], item["command"], item["object"], item["undoneBy"]]);
    let expected = json!([
        [1, "cordon", "node/n1", null],
        [1, "cordon", "node/n2", null],
        [2, "uncordon", "node/n2", 3],
        [3, "undo", "node/n2", null],
    ]);
    assert_eq!(history(&cluster).iter().map(summary).collect::<Value>(), expected);
    cluster.run("history n1").success().stdout_has("take hold/operator").never_says("n2");
    cluster.run("undo 9 --yes").code(1).says("no entry 9");
    let elsewhere = other.nodemaint("history -o json").env("XDG_STATE_HOME", cluster.sandbox().state());
    assert_eq!(elsewhere.run().success().items().len(), 0);
}

#[test]
fn undo_puts_back_what_a_command_changed_and_a_second_undo_does_nothing() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["free", "held"]);
    cluster.install(DriverOperator::gpu()).manage("free", "upgrade-done", DriverPod::Ready);
    cluster.node_in_maintenance("n1", "example.com");
    apply(&cluster, "requestors add n1 --requestor first.example.com");
    apply(&cluster, "cordon held --holder repair --reason fan");
    let state = || {
        let free = cluster.node("free");
        json!({
            "free": [free["metadata"]["labels"], free.markers(""), free.is_cordoned()],
            "held": [claims(&cluster, "held"), cluster.node("held").is_cordoned()],
            "pool": [cluster.pool("worker").markers("nodemaint"), cluster.pool("worker").is_paused()],
            "requestors": cluster.get(Kind::Maintenance, MAINTENANCE).additional_requestors(),
        })
    };
    let before = state();
    for command in [
        "cordon free --reason fan",
        "cordon free --reason fan --pause-pool",
        "uncordon held --holder repair",
        "requestors add n1 --requestor second.example.com",
        "requestors remove n1 --requestor first.example.com",
        "skip free",
        "pool pause worker --reason freeze",
    ] {
        apply(&cluster, command);
        assert_ne!(state(), before, "{command}");
        cluster.unchanged_by(|| cluster.run("undo").code(3));
        apply(&cluster, "undo");
        assert_eq!(state(), before, "{command}");
        cluster.unchanged_by(|| apply(&cluster, "undo"));
    }
}

#[test]
fn undo_of_a_reset_restores_the_markers_and_the_cordon_as_a_hold() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    apply(&cluster, "reset n1");
    apply(&cluster, "undo 1");
    assert!(cluster.node("n1").is_cordoned());
    assert_eq!(claims(&cluster, "n1"), ["hold/operator", "skyhook/retired"]);
}

#[test]
fn undo_takes_nothing_from_a_party_that_came_since() {
    type Case = (&'static str, fn(&Cluster), &'static str);
    let cases: [Case; 4] = [
        ("cordon free --reason fan", |cluster| cluster.nodewright_takes("free"), "skyhook/tuning"),
        ("reset orphan", |cluster| cluster.cordon_as("kubectl", "orphan"), "manual"),
        (
            "pool pause worker --reason freeze",
            |cluster| drop(apply_as_colleague(cluster, "pool pause worker --reason audit")),
            "hold/colleague",
        ),
        ("reset orphan", |cluster| cluster.replace(node("orphan")), "anew"),
    ];
    for (command, meanwhile, cause) in cases {
        let cluster = Cluster::new();
        cluster.pool_with_nodes("worker", &["free"]);
        cluster.orphaned_node("orphan");
        apply(&cluster, command);
        meanwhile(&cluster);
        cluster.unchanged_by(|| cluster.run("undo 1 --yes").code(3).says(cause));
    }
}

#[test]
fn a_skip_that_someone_has_turned_off_leaves_nothing_to_undo() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["free"]);
    apply(&cluster, "skip free --driver gpu");
    cluster.label(Kind::Node, "free", &Driver::Gpu.skip_label(), "false");
    cluster.unchanged_by(|| cluster.run("undo 1 --yes").success().says("nothing left to undo"));
}

#[test]
fn undo_leaks_no_pause_and_changes_no_colleagues_pool_hold() {
    let held = || {
        let cluster = Cluster::new();
        cluster.pool_with_nodes("worker", &["n1"]);
        apply(&cluster, "cordon n1 --holder hw --reason fan --pause-pool");
        cluster
    };
    let cluster = held();
    apply(&cluster, "pool pause worker --holder hw --reason bad");
    apply(&cluster, "undo");
    apply(&cluster, "uncordon n1 --holder hw");
    assert!(!cluster.pool("worker").is_paused());
    apply_as_colleague(&cluster, "pool pause worker --holder hw --reason INC-7");
    apply(&cluster, "undo");
    cluster.run("why mcp/worker").says("INC-7");
    drop(cluster);

    let cluster = held();
    apply(&cluster, "pool unpause worker --holder hw");
    apply_as_colleague(&cluster, "uncordon n1 --holder hw");
    cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("have been released since"));
    apply(&cluster, "cordon n1 --holder hw --reason fan");
    apply_as_colleague(&cluster, "cordon n1 --holder hw --pause-pool");
    cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("has been paused for it since"));
}

fn apply_as_colleague(cluster: &Cluster, command: &str) -> Output {
    let elsewhere = cluster.nodemaint(command).env("XDG_STATE_HOME", cluster.sandbox().path("colleague"));
    elsewhere.arg("--yes").user(&User::colleague()).run().success()
}

#[test]
fn steps_evictions_and_runs_are_neither_offered_for_undo_nor_undone() {
    let cluster = Cluster::new();
    cluster.install(DriverOperator::gpu()).add_node("n1", "upgrade-required", DriverPod::Stale);
    cluster.free_nodes(&["n2", "n3"]);
    cluster.add(pod("web", "n2"));
    for command in ["step n1 --yes", "drain n2 --reason fan --yes", "run n3 --reason fan --yes -- true"] {
        cluster.run(command).success().never_says("nodemaint undo");
        cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("cannot be undone"));
    }
}

#[test]
fn colleagues_see_a_change_in_kubectl_describe() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["n1"]);
    apply_as_colleague(&cluster, "cordon n1 --reason 'bad fan' --pause-pool");
    for object in ["node n1", "machineconfigpool worker"] {
        let described = cluster.kubectl(&format!("describe {object}")).user(&User::admin()).run().success();
        let events = described.stdout.split_once("Events:").unwrap().1;
        assert!(
            ["NodemaintCordon", "colleague", "bad fan"].iter().all(|part| events.contains(part)),
            "{described}"
        );
    }
}

#[test]
fn a_journal_that_cannot_be_written_or_a_denied_event_is_only_a_warning() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2", "n3"]);
    let cordon = |name: &str| cluster.nodemaint("cordon --reason fan --yes").arg(name);
    let under_a_file = cluster.sandbox().write("file", "").join("state");
    let homeless = cordon("n2").without_env("XDG_STATE_HOME").without_env("HOME");
    for unrecorded in [cordon("n1").env("XDG_STATE_HOME", under_a_file), homeless] {
        unrecorded.run().success().stderr_has("Warning").stderr_has("journal").never_says("nodemaint undo");
    }
    let mute = cluster.operator_without(&["create"], "events");
    cordon("n3").user(&mute).run().success().stderr_has("Warning").stderr_has("Event");
    assert!(cluster.list(Kind::Node).iter().all(Object::is_cordoned));
    assert_eq!((history(&cluster).len(), cluster.list(Kind::Event).len()), (1, 2));
}

#[test]
fn processes_that_write_the_journal_at_once_each_get_an_entry_of_their_own() {
    let cluster = Cluster::new();
    let racks = ["a", "b", "c", "d"];
    for rack in racks {
        cluster.add_all((0..10).map(|number| node(&format!("{rack}{number}")).label("rack", rack)));
    }
    apply(&cluster, "skip a0 --driver gpu");
    // Holding the journal's lock lines them all up at their first entry.
    let gate = fs::File::open(journal(&cluster)).unwrap();
    gate.lock().unwrap();
    let writers =
        racks.map(|rack| cluster.nodemaint(&format!("cordon -l rack={rack} --reason fan --yes")).spawn());
    eventually("each has changed a node", || {
        let nodes = cluster.list(Kind::Node);
        racks.iter().all(|rack| nodes.iter().any(|node| node.is_cordoned() && node.name().starts_with(rack)))
    });
    gate.unlock().unwrap();
    writers.into_iter().for_each(|writer| drop(writer.wait().success()));

    let items = cluster.run("history -o json").success().never_says("skipped").items();
    let mut entries: Vec<_> =
        items.iter().map(|item| (item["id"].as_u64(), &item["object"].as_str().unwrap()[..6])).collect();
    entries.dedup();
    assert_eq!((items.len(), entries.len(), entries[4].0), (41, 5, Some(5)), "{entries:?}");
}

#[test]
fn a_writer_killed_in_mid_line_loses_no_earlier_entry_and_harms_no_later_one() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2", "n3"]);
    apply(&cluster, "cordon n1 --reason fan");
    // Two blocks are a line and a half. The kernel cuts the write there, and kills the process for the rest of it.
    let script = "ulimit -c 0; ulimit -f 2; exec kubectl-nodemaint cordon n2 --reason fan --yes";
    let killed = cluster.shell(script).run();
    assert_eq!(killed.signal, Some(Signal::XFSZ.as_raw()), "{killed}");
    assert!(!fs::read_to_string(journal(&cluster)).unwrap().ends_with('\n'));

    apply(&cluster, "cordon n3 --reason fan");
    let listed = cluster.run("history -o json").success().stderr_has("cut short");
    assert_eq!(listed.column("object"), ["node/n1", "node/n3"]);
    apply(&cluster, "undo 1");
    assert!(!cluster.node("n1").is_cordoned());
}

#[test]
fn an_undo_that_was_overtaken_is_not_repeated() {
    let cluster = Cluster::new();
    cluster.orphaned_node("gpu-1");
    for command in ["reset gpu-1 --yes", "undo --yes", "uncordon gpu-1 --yes"] {
        cluster.run(command).success();
    }
    cluster.unchanged_by(|| cluster.run("undo 1 --yes").success().says("undone already"));
}
