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
    apply(&cluster, "pool unpause worker --holder hw --override hold/hw");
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

#[test]
fn undo_names_the_callers_own_last_command_in_a_journal_that_two_users_share() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["mine", "also-mine", "theirs"]);
    let colleague = |command: &str| cluster.nodemaint(command).user(&User::colleague()).run();
    apply(&cluster, "cordon mine also-mine --reason fan");
    cluster.unchanged_by(|| colleague("undo --yes").success().says("Nothing to undo"));
    colleague("cordon theirs --reason disk --yes").success();
    colleague("cordon no-such-node --reason disk --yes").code(1);

    let undone = apply(&cluster, "undo").says("s ago)");
    assert_eq!(undone.stderr.matches("This takes back entry 1 (cordon by operator, ").count(), 1, "{undone}");
    assert_eq!(crate::reset::cordoned(&cluster), ["theirs"]);
    apply(&cluster, "undo 2").says("is not yours");
}

#[test]
fn undo_reaches_past_no_command_that_failed_or_changed_nothing() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["old", "new"]);
    cluster.hand_cordoned_node("theirs");
    let proxy = cluster.proxy();
    let run = |command: &str| cluster.nodemaint(command).via(&proxy).run();
    let cases = [
        ("cordon no-such-node --reason x --yes", None, 1),
        ("uncordon theirs --yes", None, 3),
        ("cordon new --reason x", None, 3),
        ("uncordon new --yes", None, 0),
        ("cordon new --reason x --yes", Some((When::write(1), Fault::Status(403))), 1),
        ("cordon new --reason x --yes", Some((When::any().always(), Fault::CutBefore)), 1),
    ];
    for (number, (command, fault, exit)) in cases.into_iter().enumerate() {
        run(&format!("cordon old --reason chassis-{number} --yes")).success();
        if let Some((when, fault)) = fault {
            proxy.on(when, fault);
        }
        run(command).code(exit);
        proxy.reset();
        cluster.unchanged_by(|| run("undo --yes").code(3).says("made no change"));
    }

    run("cordon new --reason x --yes").success();
    run("uncordon old --dry-run=server").success();
    run("wait new --for released").success();
    run("undo --yes").success();
    assert_eq!(crate::reset::cordoned(&cluster), ["old", "theirs"]);
}

#[test]
fn undo_refuses_while_the_outcome_of_the_last_command_is_unknown() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["old", "killed", "unanswered", "locked-out", "next"]);
    let proxy = cluster.proxy();
    let run = |command: &str| cluster.nodemaint(command).via(&proxy).run();
    let refuses = |why: &str| {
        proxy.reset();
        cluster.unchanged_by(|| run("undo --yes").code(3).says(why).says("undo 1"));
    };
    run("cordon old --reason chassis --yes").success();

    proxy.reset();
    proxy.on(When::write(1), Fault::KILL_AFTER);
    run("cordon killed --reason x --yes");
    refuses("was killed");
    run("cordon killed --reason x --yes").success();
    refuses("was killed");

    proxy.on(When::write_of(Kind::Node).always(), Fault::CutBefore);
    run("cordon unanswered --reason x --yes").code(1);
    refuses("no answer came for a change to node/unanswered");

    let lock = fs::File::open(journal(&cluster)).unwrap();
    lock.lock().unwrap();
    run("cordon locked-out --reason x --yes").success();
    lock.unlock().unwrap();
    refuses("could not be written");

    run("cordon next --reason x --yes").success();
    run("undo --yes").success();
    assert_eq!(crate::reset::cordoned(&cluster), ["killed", "locked-out", "old"]);
}

#[test]
fn undo_finds_a_later_command_that_left_nothing_in_this_state_folder() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["old", "new"]);
    apply(&cluster, "cordon old --reason chassis");
    let under_a_file = cluster.sandbox().write("file", "").join("state");
    cluster.nodemaint("cordon new --reason x --yes").env("XDG_STATE_HOME", under_a_file).run().success();
    cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("cordon on new"));
    apply(&cluster, "undo 1");
    assert_eq!(crate::reset::cordoned(&cluster), ["new"]);
}

#[test]
fn undo_of_keep_node_takes_back_the_opt_outs_that_no_other_hold_needs() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let opts_out = || cluster.node("n1").annotation("karpenter.sh/do-not-disrupt").is_some();
    apply(&cluster, "cordon n1 --reason fan");
    apply(&cluster, "cordon n1 --keep-node");
    assert!(opts_out());
    apply(&cluster, "undo");
    assert!(!opts_out() && cluster.node("n1").is_cordoned());

    apply_as_colleague(&cluster, "cordon n1 --reason disk --keep-node");
    apply(&cluster, "cordon n1 --keep-node");
    apply(&cluster, "undo");
    assert!(opts_out());
}

#[test]
fn undo_of_a_skip_leaves_a_colleagues_skip_without_a_name() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let is_skipped = || cluster.node("n1").label(&Driver::Gpu.skip_label()).is_some();
    apply(&cluster, "skip n1 --driver gpu");
    apply_as_colleague(&cluster, "skip n1 --driver gpu");
    assert_eq!(cluster.run("history n1 --shared -o json").column("action"), ["skip", "skip"]);
    apply(&cluster, "undo");
    cluster.unchanged_by(|| apply(&cluster, "unskip n1").says("unskip n1 --holder colleague"));
    assert!(is_skipped());
    apply_as_colleague(&cluster, "undo");
    assert!(!is_skipped());
}
