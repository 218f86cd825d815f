//! What may leave the cluster, and who may read it on this computer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

const URL: &str = "https://root:hunter2@bmc.example.com/redfish?token=hunter2";

#[test]
fn a_snapshot_has_no_credential_and_gives_the_same_answers() {
    let cluster = Cluster::new();
    let message = format!("GET {URL} failed");
    let sick = json!({"conditions": [{"type": "BmcFailed", "status": "True", "message": message}]});
    cluster.add_all([
        node("free")
            .annotation("maintenance.example.com/bmc", "root hunter2")
            .annotation("example.com/last-reason", "hunter2"),
        node("orphan")
            .annotation("maintenance.example.com/bmc-password", "hunter2")
            .annotation("example.com/notes", "hunter2")
            .annotation("machineconfiguration.openshift.io/pullSecret", "hunter2")
            .cordoned_by_nodewright("retired"),
        node("ticket").annotation("example.com/drain-ticket", "INC-7").cordoned_by_nodewright("retired"),
        node("sick").status(sick).cordoned_with("fleetd", "example.com/reason", URL),
        node("held"),
    ]);
    cluster.run(&format!("cordon held --reason '{URL}' --yes")).success();

    cluster.run("snapshot saved.json").success();
    let saved = cluster.sandbox().read("saved.json");
    assert!(!saved.contains("hunter2"), "{saved}");
    assert!(saved.contains("example.com/notes") && saved.contains("bmc.example.com"), "{saved}");

    for (command, field) in [("status -o json", "verdict"), ("doctor -o json", "code")] {
        let from_the_file = cluster.run(&format!("{command} -f saved.json"));
        assert_eq!(from_the_file.column(field), cluster.run(command).column(field));
    }
    let reset = cluster.run("reset --all -f saved.json").says("bmc-password").says("INC-7");
    reset.never_says("uncordoned");
    cluster.run("why held -f saved.json").says("hold/operator").says("bmc.example.com");
}

fn assert_private(root: &Path) {
    for entry in walkdir::WalkDir::new(root) {
        let entry = entry.unwrap();
        let mode = entry.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "others have rights to {}", entry.path().display());
    }
}

#[test]
fn only_their_owner_can_read_snapshots_logs_and_the_journal() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let script = "umask 022
        kubectl-nodemaint snapshot named.json &&
        kubectl-nodemaint snapshot > redirected.json &&
        kubectl-nodemaint run n1 --reason fan --log-dir logs/today --yes -- echo done";
    cluster.shell(script).run().success();
    for name in ["named.json", "redirected.json", "logs"] {
        assert_private(&cluster.sandbox().path(name));
    }
    let state = cluster.sandbox().state().join("kubectl-nodemaint");
    assert_private(&state);

    // An earlier release left the journal so.
    let folder = state.join("journal");
    let journal = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    for (path, mode) in [(&state, 0o755), (&folder, 0o755), (&journal, 0o644)] {
        fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    }
    cluster.run("cordon n1 --reason fan --yes").success();
    assert_private(&state);
}
