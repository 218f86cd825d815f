//! The supervisor of `run`: a command is left whole, and its exit is kept.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};

use crate::reset::cordoned;
use crate::run::{fleet, ran, run};
use crate::support::*;

/// Notes its supervisor, and waits for the file `go`. It gives up after a minute, or once the test's folder is gone.
const BEGIN: &str = r#"echo $PPID > supervisor; echo begun >> ran
    for _ in $(seq 1200); do [ -e go ] || [ ! -e ran ] && break; sleep 0.05; done"#;

fn begin(cluster: &Cluster, invocation: Invocation) -> Running {
    let mut running = invocation.spawn();
    running.wait_until("the command runs", |_| ran(cluster).contains(&"begun".to_owned()));
    running
}

fn kill(mut running: Running) {
    running.signal(Signal::KILL);
    running.wait();
}

fn go(cluster: &Cluster) {
    cluster.sandbox().write("go", "");
}

fn signal_the_supervisor(cluster: &Cluster, signal: Signal) {
    let id = cluster.sandbox().read("supervisor").trim().parse().unwrap();
    kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
}

fn state(cluster: &Cluster) -> PathBuf {
    cluster.sandbox().state().join("kubectl-nodemaint")
}

/// The lock has no extension.
fn node_file(cluster: &Cluster, extension: &str) -> Option<PathBuf> {
    let mut paths = fs::read_dir(state(cluster).join("nodes")).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().unwrap_or_default() == extension)
}

fn is_locked(cluster: &Cluster) -> bool {
    fs::File::open(node_file(cluster, "").unwrap()).unwrap().try_lock_shared().is_err()
}

fn mode(path: &PathBuf) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn stored_exit(cluster: &Cluster) -> Value {
    eventually("the lock is free", || !is_locked(cluster));
    let path = node_file(cluster, "exit").expect("the exit is stored before the lock is freed");
    assert_eq!(mode(&path), 0o600);
    serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["exit"].take()
}

#[test]
fn a_killed_run_leaves_the_command_its_lock_its_kubeconfig_its_output_and_its_exit() {
    let cluster = fleet(&["n1"]);
    let _ = cluster.kubectl("version");
    let script = format!(
        "exec </dev/null; {BEGIN}; kubectl get nodes -o name >> ran; seq 100000; echo no BMC >&2; echo bye; exit 17"
    );
    kill(begin(&cluster, run(&cluster, "n1", &script)));
    assert!(is_locked(&cluster));
    assert_eq!(mode(&node_file(&cluster, "kubeconfig").unwrap()), 0o600);
    go(&cluster);

    let log = state(&cluster).join("output/n1.log");
    let failure = json!({"result": "failed", "how": "failed with exit 17", "code": 17, "lastLine": "no BMC", "log": log});
    assert_eq!(stored_exit(&cluster), failure);
    assert_eq!(ran(&cluster), ["begun", "node/n1"]);
    assert_eq!(node_file(&cluster, "kubeconfig"), None);
    eventually("all output is kept", || fs::read_to_string(&log).unwrap().lines().count() == 100_002);
}

#[test]
fn the_time_limit_holds_without_the_run_whatever_the_command_exits_with() {
    let cluster = fleet(&["n1"]);
    kill(begin(&cluster, run(&cluster, "n1 --command-timeout 3s", &format!("trap 'exit 0' TERM; {BEGIN}"))));
    let exit = stored_exit(&cluster);
    assert_eq!((&exit["result"], &exit["how"]), (&json!("failed"), &json!("timed out after 3s")));
}

#[test]
fn a_command_that_was_told_to_stop_has_not_succeeded() {
    for goes_through_the_run in [true, false] {
        let cluster = fleet(&["n1"]);
        let mut running = begin(&cluster, run(&cluster, "n1", &format!("trap 'exit 0' TERM; {BEGIN}")));
        if goes_through_the_run {
            running.signal(Signal::TERM);
        } else {
            signal_the_supervisor(&cluster, Signal::TERM);
        }
        running.wait().says("was told to stop");
        assert_eq!(stored_exit(&cluster)["result"], "stopped");
        assert_eq!(cordoned(&cluster), ["n1"]);
    }
}

#[test]
fn a_killed_supervisor_is_no_success_and_its_command_keeps_the_lock() {
    let cluster = fleet(&["n1"]);
    let script = format!("exec </dev/null; {BEGIN}; echo progress; echo ended >> ran");
    let running = begin(&cluster, run(&cluster, "n1", &script));
    signal_the_supervisor(&cluster, Signal::KILL);
    running.wait().code(1).says("may still be running: its supervisor was ended by SIGKILL");
    assert!(is_locked(&cluster));
    let rerun = run(&cluster, "n1 --timeout 2s", &script).run().code(4);
    rerun.says("let that command end").never_says("running sh").never_says("uncordon");
    go(&cluster);
    eventually("the lock is free", || !is_locked(&cluster));
    assert_eq!(ran(&cluster), ["begun", "ended"]);
    assert_eq!(node_file(&cluster, "exit"), None);
}

#[test]
fn what_a_command_leaves_in_the_background_is_not_waited_for_and_may_go_on_printing() {
    let cluster = fleet(&["n1"]);
    let script = format!("({BEGIN}; echo late) &");
    run(&cluster, "n1 --log-dir logs --verify true", &script).run().success();
    assert!(!is_locked(&cluster));
    go(&cluster);
    eventually("the line is logged", || cluster.sandbox().read("logs/n1.log") == "late\n");
}

#[test]
fn the_last_line_is_known_with_a_log_and_a_verify_stores_no_exit() {
    let cluster = fleet(&["n1"]);
    run(&cluster, "n1 --log-dir logs", "echo no BMC >&2; echo bye; kill -9 $$").run().code(1);
    let failure = json!({"result": "failed", "how": "was ended by SIGKILL", "code": null, "lastLine": "no BMC", "log": "logs/n1.log"});
    assert_eq!(stored_exit(&cluster), failure);

    run(&cluster, "n1 --verify false", "true").run().code(1);
    assert_eq!(stored_exit(&cluster), json!({"result": "success"}));
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_a_full_log_cannot_take_is_shown() {
    let cluster = fleet(&["n1"]);
    fs::create_dir(cluster.sandbox().path("logs")).unwrap();
    std::os::unix::fs::symlink("/dev/full", cluster.sandbox().path("logs/n1.log")).unwrap();
    let output = run(&cluster, "n1 --log-dir logs", "set -e; seq 3 | tr -d '\n'").run().success();
    output.stderr_has("cannot write to logs/n1.log").stdout_has("123");
}

#[test]
fn a_state_folder_that_cannot_be_written_costs_no_cordon() {
    let cluster = fleet(&["n1"]);
    let file = cluster.sandbox().write("plain", "");
    let output = cluster.unchanged_by(|| run(&cluster, "n1", "true").env("XDG_STATE_HOME", &file).run());
    output.code(1).says("cannot write to the state folder").says("XDG_STATE_HOME");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_goes_on_after_its_binary_is_deleted() {
    let cluster = fleet(&["n1", "n2"]);
    let script = r#"cp "$(command -v kubectl-nodemaint)" copy
        exec ./copy run n1 n2 --reason firmware --yes -- sh -c 'rm -f copy; echo $NODE >> ran'"#;
    cluster.shell(script).run().success();
    assert_eq!(ran(&cluster), ["n1", "n2"]);
}

#[test]
fn every_command_reaches_the_runs_cluster_after_the_kubeconfig_is_replaced() {
    let cluster = fleet(&["n1", "n2"]);
    let other = fleet(&["elsewhere"]);
    let _ = cluster.kubectl("version");
    let mut config = cluster.kubeconfig(&User::operator());
    config["clusters"][0]["cluster"] = json!({"server": cluster.url(), "certificate-authority": "ca.crt"});
    cluster.sandbox().write("kube/ca.crt", fs::read(cluster.ca_file()).unwrap());
    cluster.sandbox().write("kube/config", config.to_string());
    cluster.sandbox().write("other", other.kubeconfig(&User::operator()).to_string());
    let script = r#"cp other kube/config; test -f "$KUBECONFIG" && kubectl get node "$NODE" -o name >> ran"#;
    run(&cluster, "n1 n2", script).env("KUBECONFIG", "kube/config").run().success();
    assert_eq!(ran(&cluster), ["node/n1", "node/n2"]);
}

#[test]
fn the_command_acts_as_the_user_of_the_flags() {
    let cluster = fleet(&["n1"]);
    let _ = cluster.kubectl("version");
    let flags = format!("n1 --token {} --as robot --as-group system:masters", User::admin().token);
    let script = "kubectl auth whoami -o jsonpath={.status.userInfo.username} > ran";
    run(&cluster, &flags, script).run().success();
    assert_eq!(ran(&cluster), ["robot"]);
}
