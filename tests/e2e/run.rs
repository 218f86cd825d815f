//! `run`: a command for each node, under a hold.

use crate::reset::cordoned;
use crate::support::*;

/// Notes its node in the file `ran`, and goes on once the file `go` exists.
pub const GATED: &str = r#"echo "$NODE" >> ran; until [ -e go ]; do sleep 0.05; done"#;

pub fn fleet(names: &[&str]) -> Cluster {
    let cluster = Cluster::new();
    cluster.free_nodes(names);
    cluster
}

pub fn run(cluster: &Cluster, arguments: &str, script: &str) -> Invocation {
    cluster.nodemaint(&format!("run {arguments} --reason firmware --yes -- sh -c")).arg(script)
}

pub fn ran(cluster: &Cluster) -> Vec<String> {
    cluster.sandbox().read("ran").lines().map(str::to_owned).collect()
}

#[test]
fn the_command_runs_for_one_held_node_at_a_time_with_its_name_in_node() {
    let cluster = fleet(&["n1", "n2", "other"]);
    let script =
        r#"echo "$NODE" $(kubectl get nodes --field-selector spec.unschedulable=true -o name) | tee -a ran"#;
    let output = run(&cluster, "n1 n2 -o json", script).run().success().stderr_has("n1 node/n1");
    assert_eq!(ran(&cluster), ["n1 node/n1", "n2 node/n2"]);
    assert_eq!(output.json()["results"].as_array().unwrap().len(), 2);
    assert_eq!(cordoned(&cluster), [""; 0]);
    assert_eq!(cluster.node("n1").markers("nodemaint"), ["kubectl-nodemaint/jobs"]);
}

#[test]
fn nothing_runs_without_consent_or_in_a_dry_run() {
    let cluster = fleet(&["n1"]);
    for (flag, code) in [("", 3), ("--dry-run", 0), ("--dry-run=server --yes", 0)] {
        let command = format!("run n1 --reason firmware {flag} -- sh -c 'echo $NODE >> ran'");
        cluster.unchanged_by(|| cluster.run(&command).code(code));
    }
    assert_eq!(ran(&cluster), [""; 0]);
}

#[test]
fn max_parallel_nodes_are_held_at_once_and_no_more() {
    let cluster = fleet(&["n1", "n2", "n3", "n4", "n5"]);
    let mut running = run(&cluster, "-l kubernetes.io/os=linux --max-parallel 2", GATED).spawn();
    running.wait_until("two commands run", |_| ran(&cluster).len() >= 2);
    assert_eq!(cordoned(&cluster), ["n1", "n2"]);
    cluster.sandbox().write("go", "");
    running.wait().success();
    assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (5, 0));

    let history = std::fs::read_dir(cluster.sandbox().state().join("kubectl-nodemaint/journal")).unwrap();
    let journal = std::fs::read_to_string(history.last().unwrap().unwrap().path()).unwrap();
    let mut held = 0;
    for line in journal.lines() {
        held += i32::from(line.contains(r#""bit":{"to":true}"#));
        held -= i32::from(line.contains(r#""bit":{"to":false}"#));
        assert!((0..=2).contains(&held), "{journal}");
    }
}

#[test]
fn failures_keep_their_holds_and_stop_the_run_and_a_rerun_resumes() {
    let cluster = fleet(&["n1", "n2", "n3", "n4", "n5"]);
    let arguments = "-l kubernetes.io/os=linux --max-failures 2 --done-label example.com/bmc=2";
    let flaky = r#"echo "$NODE" >> ran; case "$NODE" in n2|n4) exit 7;; esac"#;
    run(&cluster, arguments, flaky).run().code(1).says("still held").says("--max-failures");
    assert_eq!(ran(&cluster), ["n1", "n2", "n3", "n4"]);
    assert_eq!(cordoned(&cluster), ["n2", "n4"]);
    assert_eq!(cluster.run("why n2 -o json").item("n2")["claims"][0]["id"], "hold/operator");

    let sound = run(&cluster, arguments, r#"echo "$NODE" >> ran"#);
    sound.clone().run().success();
    cluster.unchanged_by(|| sound.run().success());
    assert_eq!(ran(&cluster)[4..], ["n2", "n4", "n5"]);
    assert!(cluster.list(Kind::Node).iter().all(|node| node.label("example.com/bmc") == Some("2")));
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn a_run_killed_after_the_command_releases_the_node_without_repeating_the_command() {
    for write in [2, 3] {
        let cluster = fleet(&["n1"]);
        let (flash, proxy) =
            (run(&cluster, "n1 --done-label bmc=2", r#"echo "$NODE" >> ran"#), cluster.proxy());
        proxy.on(When::write(write), Fault::KILL_AFTER);
        assert_eq!(flash.clone().via(&proxy).run().signal, Some(Signal::KILL.as_raw()));
        assert_eq!(cordoned(&cluster), ["n1"]);
        flash.run().success();
        assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (1, 0));
    }
}

#[test]
fn a_program_that_does_not_exist_costs_no_cordon() {
    let cluster = fleet(&["n1", "n2"]);
    let run = cluster.unchanged_by(|| cluster.run("run n1 n2 --reason firmware --yes -- ./missing.sh"));
    run.code(1).says("cannot run ./missing.sh");
}

#[test]
fn a_variable_in_front_of_the_command_is_not_echoed() {
    let output = Sandbox::new().run("run n1 --reason firmware -- PASSWORD=s3cret true");
    output.code(1).says("put env before it").never_says("s3cret");
}

#[test]
fn a_run_that_may_not_read_its_node_ends_at_once() {
    let cluster = fleet(&["n1"]);
    let user = cluster.operator_without(&["get"], "nodes");
    run(&cluster, "n1", "true").user(&user).run().code(1).says("may not get nodes. Nothing was changed");
}

#[test]
fn with_drain_the_command_waits_for_an_empty_node() {
    let cluster = fleet(&["n1"]);
    cluster.add_all([
        pod("db", "n1").label("app", "db"),
        budget("db", "db", 0),
        cluster.daemon_pod("agent", "n1"),
    ]);
    let script = "kubectl get pods -o name >> ran";
    run(&cluster, "n1 --drain --timeout 1s", script).run().code(4).says("db");
    assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (0, 1));
    cluster.allow_disruptions("db", 1);
    run(&cluster, "n1 --drain", script).run().success();
    assert_eq!(ran(&cluster), ["pod/agent"]);
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn a_node_is_released_only_once_it_is_ready_again() {
    let cluster = fleet(&["n1"]);
    cluster.set_node_ready("n1", false);
    let mut running = run(&cluster, "n1", "true").spawn();
    running.wait_for("n1 is not back: it is not Ready");
    assert_eq!(cordoned(&cluster), ["n1"]);
    cluster.set_node_ready("n1", true);
    running.wait().success();
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn a_cordon_that_is_lifted_under_the_command_is_put_back() {
    let cluster = fleet(&["n1"]);
    let mut running = run(&cluster, "n1", GATED).spawn();
    running.wait_until("the command runs", |_| !ran(&cluster).is_empty());
    for lifter in ["machine-config-controller", "kubectl"] {
        cluster.uncordon_as(lifter, "n1");
        running.wait_until("the cordon is back", |_| cluster.node("n1").is_cordoned());
    }
    cluster.sandbox().write("go", "");
    running.wait().success().stderr_has("putting it back");
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn the_first_ctrl_c_or_hang_up_lets_the_command_finish_and_begins_no_other() {
    for signal in [Signal::INT, Signal::HUP] {
        let cluster = fleet(&["n1", "n2"]);
        let mut running = run(&cluster, "n1 n2", GATED).spawn();
        running.wait_until("the command runs", |_| !ran(&cluster).is_empty());
        running.signal(signal);
        running.wait_for("no further node is begun");
        cluster.sandbox().write("go", "");
        running.wait().code(4).says("1 done, 1 not begun.");
        assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (1, 0));
    }
}

#[test]
fn a_second_signal_or_sigterm_reaches_the_command_and_its_node_stays_held() {
    for (signal, name) in [(Signal::INT, "INT"), (Signal::TERM, "TERM"), (Signal::HUP, "HUP")] {
        let cluster = fleet(&["n1", "n2"]);
        let script = format!("trap 'echo {name} >> ran; exit 1' {name}; {GATED}");
        let mut running = run(&cluster, "n1 n2 --max-failures 0", &script).spawn();
        running.wait_until("the command runs", |_| !ran(&cluster).is_empty());
        if signal != Signal::TERM {
            running.signal(signal);
            running.wait_for("no further node is begun");
        }
        running.signal(signal);
        running.wait().code(4).says("still held");
        assert_eq!(ran(&cluster), ["n1", name]);
        assert_eq!(cordoned(&cluster), ["n1"]);
    }
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    let cluster = fleet(&["n1", "n2"]);
    let script = format!("exec nohup kubectl-nodemaint run n1 n2 --reason firmware --yes -- sh -c '{GATED}'");
    let mut running = cluster.shell(&script).spawn();
    running.wait_until("the command runs", |_| !ran(&cluster).is_empty());
    running.signal(Signal::HUP);
    cluster.sandbox().write("go", "");
    running.wait().success();
    assert_eq!(ran(&cluster), ["n1", "n2"]);
}

const ASKS: &str = r#"printf 'Pass%s: ' word && read -r word < /dev/tty && echo "$word" >> ran"#;

#[test]
fn one_command_at_a_time_may_prompt_and_outlasts_the_first_ctrl_c() {
    let cluster = fleet(&["n1", "n2", "n3"]);
    let mut terminal = run(&cluster, "n1 n2 n3", ASKS).terminal();
    terminal.expect("Password: ").send_line("one");
    terminal.expect("1 done, 1 running, 1 waiting; about").expect("Password: ").send(keys::CTRL_C);
    terminal.expect("no further node is begun").send_line("two");
    terminal.wait().code(4).says("2 done, 1 not begun.");
    assert_eq!((ran(&cluster), cordoned(&cluster).len()), (vec!["one".to_owned(), "two".to_owned()], 0));

    let mut terminal = run(&cluster, "n3", ASKS).terminal();
    terminal.expect("Password: ").send(keys::CTRL_C).expect("Ctrl-C again").send(keys::CTRL_C);
    terminal.wait().code(4).says("n3 keeps its hold");
}

#[test]
fn commands_side_by_side_fail_at_once_if_they_prompt() {
    let cluster = fleet(&["n1", "n2"]);
    let output = run(&cluster, "n1 n2 --max-parallel 2", ASKS).terminal().wait().code(1);
    output.says("/dev/tty").says("only with --max-parallel 1").says("0 done, 2 running");
}

#[test]
fn no_command_starts_after_a_signal() {
    let cluster = fleet(&["n1"]);
    let proxy = cluster.proxy();
    proxy.on(When::write(1), Fault::SignalAfter(Signal::INT));
    run(&cluster, "n1", r#"echo "$NODE" >> ran"#).via(&proxy).run().code(4).says("interrupted");
    assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (0, 1));
}

#[test]
fn a_node_that_gets_the_done_label_while_the_prompt_waits_is_not_run_on() {
    let cluster = fleet(&["n1", "n2"]);
    let command = "run n1 n2 --reason firmware --done-label bmc=2 -- sh -c 'echo $NODE >> ran'";
    let mut terminal = cluster.nodemaint(command).terminal();
    terminal.expect("[y/N]");
    cluster.label(Kind::Node, "n1", "bmc", "2");
    terminal.send_line("y");
    terminal.wait().success().says("n1 has the done label already");
    assert_eq!(ran(&cluster), ["n2"]);
}

#[test]
fn an_autoscaler_that_shows_itself_is_kept_off_the_node_until_the_release() {
    const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    const KARPENTER: &str = "karpenter.sh/do-not-disrupt";
    let cluster = fleet(&["plain"]);
    cluster.add(node("leased").label("karpenter.sh/nodepool", "default"));
    let opt_outs_during_a_run = |name: &str| {
        let script = r#"kubectl get node "$NODE" -o jsonpath='{.metadata.annotations}' > seen"#;
        run(&cluster, &format!("{name} --holder {name}"), script).run().success().never_says("could delete");
        assert_eq!(
            [AUTOSCALER, KARPENTER].map(|key| cluster.node(name).annotation(key).is_some()),
            [false; 2]
        );
        [AUTOSCALER, KARPENTER].map(|key| cluster.sandbox().read("seen").contains(key))
    };
    assert_eq!(opt_outs_during_a_run("plain"), [false, false]);
    assert_eq!(opt_outs_during_a_run("leased"), [false, true]);

    cluster.add(Draft::new(Kind::ConfigMap, "kube-system/cluster-autoscaler-status"));
    assert!(opt_outs_during_a_run("plain")[0]);
}
