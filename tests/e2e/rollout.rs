//! `run` as a rollout: its budgets and gates, and what goes wrong around it.

mod after;
mod fleet;
mod others;
mod rerun;

use std::time::{Duration, Instant};

use crate::reset::cordoned;
use crate::run::{GATED, fleet, ran, run};
use crate::support::*;

const NOTE: &str = r#"echo "$NODE" >> ran"#;

fn started(cluster: &Cluster, invocation: Invocation) -> Running {
    let mut running = invocation.spawn();
    running.wait_until("the command runs", |_| !ran(cluster).is_empty());
    running
}

fn go(cluster: &Cluster) {
    cluster.sandbox().write("go", "");
}

#[test]
fn a_mistake_in_a_budget_or_a_gate_is_one_error_and_costs_no_cordon() {
    let cluster = fleet(&["n1", "n2", "n3"]);
    cluster.sandbox().write("plain", "");
    for (flags, code, error) in [
        ("--max-unavailable 0", 2, "a budget of 0"),
        ("--max-unavailable 0%", 2, "a budget of 0"),
        ("--per kubernetes.io/os=0", 2, "a budget of 0"),
        ("--per rack", 1, "no node has the label rack"),
        ("--gate ./missing.sh", 1, "the gate cannot be run"),
        ("--gate ./plain", 1, "the gate cannot be run"),
        ("--gate 'if true'", 1, "the gate cannot be run"),
        ("--verify ./missing.sh", 1, "--verify cannot be run"),
        ("--verify 'if true'", 1, "--verify cannot be run"),
        ("--reboot", 1, "report no boot id"),
        ("--log-dir plain/logs", 1, "cannot write to the --log-dir"),
        ("--wait-for-pods ''", 2, "the selector is empty"),
    ] {
        let flags = format!("n1 n2 n3 --max-parallel 3 --max-failures 0 {flags}");
        let output = cluster.unchanged_by(|| run(&cluster, &flags, NOTE).run()).code(code).says(error);
        let errors = output.stderr.lines().filter(|line| line.starts_with("error:")).count();
        output.check(errors == 1, "one error");
    }
    assert_eq!(ran(&cluster), [""; 0]);
}

#[test]
fn a_budget_counts_a_strangers_cordon_and_names_it() {
    let cluster = Cluster::new();
    cluster.add_all([("a1", "a"), ("b1", "b")].map(|(name, rack)| node(name).label("rack", rack)));
    cluster.add(node("a2").label("rack", "a").cordoned_by("kubectl"));
    run(&cluster, "a1 --per rack --timeout 1s", NOTE).run().code(4).says("a1 was not begun: timed out");
    let mut running = run(&cluster, "a1 b1 --per rack", NOTE).spawn();
    running.wait_for("b1 done in");
    running.wait_for("Waiting: the budget of 1 for rack=a is used up by a2 (manual)");
    assert_eq!(ran(&cluster), ["b1"]);
    cluster.uncordon_as("kubectl", "a2");
    running.wait().success();
}

#[test]
fn a_run_whose_own_failures_use_up_the_budget_ends() {
    let cluster = fleet(&["n1", "n2"]);
    let output = run(&cluster, "n1 n2 --max-unavailable 50% --max-failures 0", "exit 7").run().code(1);
    output.says("1 not begun").says("the nodes that failed use up the budget");
    assert_eq!(cordoned(&cluster), ["n1"]);
}

#[test]
fn a_gate_defers_or_fails_a_node_before_its_hold() {
    let cluster = fleet(&["n1", "n2", "n3"]);
    let gate = "case $NODE in n1) test -e ran || exit 75;; n3) exit 1;; esac";
    let flags = format!("n1 n2 n3 --max-failures 0 --gate '{gate}'");
    run(&cluster, &flags, NOTE).run().code(1).says("the gate failed with exit 1; left as it is");
    assert_eq!((ran(&cluster), cordoned(&cluster).len()), (vec!["n2".to_owned(), "n1".to_owned()], 0));
}

#[test]
fn a_node_whose_gate_stays_shut_is_not_begun_once_the_window_closes() {
    let cluster = fleet(&["n1", "n2"]);
    let output =
        cluster.unchanged_by(|| run(&cluster, "n1 n2 --start-within 1s --gate 'exit 75'", NOTE).run());
    output.code(4).says("2 not begun").says("--start-within has passed");
}

#[test]
fn idle_nodes_go_first_and_a_dead_one_last_with_a_warning() {
    let cluster = fleet(&["busy", "dead", "idle"]);
    cluster.set_node_ready("dead", false);
    cluster.add_all([pod("job", "busy").label("app", "train"), pod("web", "busy")]);
    let mut running = run(&cluster, "dead busy idle --drain --wait-for-pods app=train", NOTE).spawn();
    running.wait_for("busy waits for replicaset/app (default)");
    assert_eq!(cluster.pods_on("busy").len(), 2);
    cluster.patch_status(Kind::Pod, "job", json!({"phase": "Succeeded"}));
    running.wait_for("dead is not back: it is not Ready");
    cluster.set_node_ready("dead", true);
    running.wait().success().says("Warning: dead is not Ready");
    assert_eq!(ran(&cluster), ["idle", "busy", "dead"]);
    assert_eq!(cluster.pods_on("busy"), ["default/job"]);
}

#[test]
fn drain_waits_for_pods_without_a_second_prompt_and_evicts_them_only_after_its_own_timeout() {
    let cluster = fleet(&["n1", "spare"]);
    cluster.add_all([pod("job", "n1").label("app", "train"), pod("web", "n1")]);
    let drain = "drain n1 --reason fan --wait-for-pods app=train";
    cluster.run(&format!("{drain} --yes --timeout 1s")).code(4).says("n1 still runs 1 pod");
    assert_eq!((cluster.pods_on("n1").len(), cordoned(&cluster).len()), (2, 1));
    let mut terminal = cluster.nodemaint(&format!("{drain} --wait-for-pods-timeout 1s")).terminal();
    terminal.expect("evict the other pods").expect("[y/N]").send_line("y");
    terminal.wait().success().says("did not end within 1s");
    assert_eq!(cluster.pods_on("n1"), [""; 0]);
}

#[test]
fn output_has_the_nodes_name_in_front_or_goes_to_its_log() {
    let cluster = fleet(&["n1", "n2"]);
    let script = r#"echo "by $NODEMAINT_HOLDER"; printf careful >&2"#;
    let output = run(&cluster, "n1 n2 --max-parallel 2 --holder bmc", script).run().success();
    output.stdout_has("n1: by bmc\n").stderr_has("n2: careful\n");
    run(&cluster, "n1 n2 --log-dir logs", script).run().success().never_says("by operator");
    assert_eq!(cluster.sandbox().read("logs/n2.log"), "by operator\ncareful");
}

#[test]
fn a_failure_is_told_at_once_and_stays_on_the_node_until_a_rerun_succeeds() {
    let cluster = fleet(&["n1", "n2"]);
    let script = format!("test $NODE = n2 || exec sleep 600; {GATED}");
    let mut running = run(&cluster, "n1 n2 --max-failures 0 --command-timeout 3s", &script).spawn();
    running.wait_for("n1 FAILED, it timed out after 3s");
    go(&cluster);
    running.wait().code(1).says("1 done, 1 failed.");
    cluster
        .run("why n1")
        .says("sh timed out after 3s")
        .says("start the same run again")
        .never_says("uncordon");
    assert_eq!(cluster.run("doctor -o json").column("code"), ["run-failed"]);
    run(&cluster, "n1", "true").run().success();
    assert_eq!(cluster.node("n1").markers("nodemaint/holds"), [""; 0]);
}

#[test]
fn the_commands_kubectl_reaches_the_cluster_of_the_run() {
    let cluster = fleet(&["n1"]);
    let other = fleet(&["elsewhere"]);
    let mut config = other.kubeconfig(&User::operator());
    let ours = json!({"name": "ours", "cluster": {"server": cluster.url(), "certificate-authority": cluster.ca_file()}});
    config["clusters"].as_array_mut().unwrap().push(ours);
    let context = json!({"name": "ours", "context": {"cluster": "ours", "user": "operator"}});
    config["contexts"].as_array_mut().unwrap().push(context);
    let file = cluster.sandbox().write("both", config.to_string());
    let _ = cluster.kubectl("version");
    let (token, server) = (User::operator().token, format!("--server {}", cluster.url()));
    let direct = format!("{server} --certificate-authority {}", cluster.ca_file().display());
    let script = r#"kubectl get nodes -o name > ran"#;
    for flags in ["--context ours", "--cluster ours", "--kubeconfig both --context ours", &direct] {
        run(&cluster, &format!("n1 {flags}"), script).env("KUBECONFIG", &file).run().success();
        assert_eq!(ran(&cluster), ["node/n1"], "{flags}");
    }
    let with_a_token = run(&cluster, &format!("n1 --context ours --token {token}"), script);
    with_a_token.env("KUBECONFIG", &file).run().success();
}

#[test]
fn the_guard_outlasts_an_outage_and_a_pod_that_landed_is_no_plain_success() {
    for status in [503, 401] {
        let cluster = fleet(&["n1"]);
        let proxy = cluster.proxy();
        let mut running =
            started(&cluster, run(&cluster, "n1 --drain --done-label bmc=2", GATED).via(&proxy));
        proxy.on(When::any().always(), Fault::Status(status)).drop_connections();
        cluster.uncordon_as("kubectl", "n1");
        cluster.add(pod("stray", "n1"));
        running.wait_for("trying again");
        proxy.reset();
        running.wait_for("pod/stray (default) landed on n1");
        assert_eq!(cordoned(&cluster), ["n1"]);
        go(&cluster);
        running.wait().code(1).says("the command succeeded on n1, but its cordon was off");
        assert_eq!(cluster.node("n1").label("bmc"), Some("2"));
    }
}

#[test]
fn a_pod_that_lands_before_the_command_is_drained_too() {
    let cluster = fleet(&["n1", "spare"]);
    cluster.add(pod("slow", "n1").slow_to_stop());
    let _ = cluster.kubectl("version");
    let mut running = run(&cluster, "n1 --drain", "kubectl get pods -o name > ran").spawn();
    running.wait_for("n1 is not drained");
    cluster.uncordon_as("kubectl", "n1");
    cluster.add(pod("stray", "n1"));
    cluster.purge(Kind::Pod, "slow");
    running.wait().success().says("pod/stray (default) came to n1");
    assert_eq!(ran(&cluster), [""; 0]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_login_in_another_window_is_picked_up() {
    let cluster = fleet(&["n1"]);
    let account = cluster.add(Draft::new(Kind::ServiceAccount, "flasher"));
    let subject = json!({"kind": "ServiceAccount", "namespace": "default", "name": account.name()});
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "nodemaint-operate"});
    cluster.add(
        Draft::new(Kind::ClusterRoleBinding, "flasher")
            .merge(json!({"subjects": [subject], "roleRef": role})),
    );
    let log_in = || {
        let path = format!("{}/token", Kind::ServiceAccount.path("flasher"));
        let mut config = cluster.kubeconfig(&User::operator());
        config["users"][0]["user"]["token"] =
            cluster.request("POST", &path, &json!({"spec": {}})).unwrap()["status"]["token"].take();
        cluster.sandbox().write("login", config.to_string())
    };
    let mut running = started(&cluster, run(&cluster, "n1", GATED).env("KUBECONFIG", log_in()));
    cluster.purge(Kind::ServiceAccount, "flasher");
    cluster.add(Draft::new(Kind::ServiceAccount, "flasher"));
    running.wait_for("rejected your credentials");
    go(&cluster);
    log_in();
    running.wait().success();
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn a_success_outlasts_an_outage_even_if_the_run_is_killed_in_it() {
    for is_killed in [false, true] {
        let cluster = fleet(&["n1"]);
        let (proxy, flash) = (cluster.proxy(), run(&cluster, "n1 --done-label bmc=2", GATED));
        let mut running = started(&cluster, flash.clone().via(&proxy));
        proxy.on(When::any().always(), Fault::CutBefore);
        go(&cluster);
        running.wait_for("trying again");
        if is_killed {
            running.signal(Signal::KILL);
            drop(running.wait());
            running = flash.spawn();
        }
        proxy.reset();
        running.wait().success();
        assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (1, 0));
        assert_eq!(cluster.node("n1").label("bmc"), Some("2"));
    }
}

#[test]
fn a_hold_that_the_holder_takes_for_another_reason_outlasts_the_run() {
    let cluster = fleet(&["n1"]);
    let mut running = started(&cluster, run(&cluster, "n1 --done-label bmc=2", GATED));
    cluster.run("cordon n1 --reason 'bad fan' --yes").code(3);
    cluster.run("cordon n1 --reason 'bad fan' --override hold/operator --yes").success();
    running.wait_for("someone has ended or changed hold/operator");
    go(&cluster);
    cluster.unchanged_by(|| running.wait().code(1).says("sh succeeded, but n1 is left alone"));
    cluster.run("why n1").says("n1 is held by hold/operator").says("bad fan");
}

#[test]
fn a_node_that_is_replaced_under_the_command_is_left_alone() {
    let cluster = fleet(&["n1", "n2"]);
    let running = started(&cluster, run(&cluster, "n1 n2 --max-failures 0 --done-label bmc=2", GATED));
    ["n1", "n2"].iter().for_each(|name| cluster.purge(Kind::Node, name));
    let replacement = cluster.add(node("n1"));
    go(&cluster);
    let output = running.wait().code(1).says("n1 was deleted during the run").never_says("keeps its hold");
    output.says("n2 was deleted before its turn");
    assert_eq!(cluster.node("n1").version(), replacement.version());
}

/// Each run has a state folder of its own, as on two computers.
#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_second_run_keeps_off_a_live_ones_node_and_takes_over_from_a_crashed_one() {
    let cluster = fleet(&["alive", "crashed"]);
    let on = |computer: &str, node: &str, script: &str| {
        let invocation = run(&cluster, &format!("{node} --max-parallel 2 --done-label bmc=2"), script);
        invocation.env("XDG_STATE_HOME", cluster.sandbox().path(computer)).spawn()
    };
    let (alive, mut crashed) = (on("a", "alive", GATED), on("b", "crashed", GATED));
    crashed.wait_until("both commands run", |_| ran(&cluster).len() == 2);
    crashed.signal(Signal::KILL);
    let mut rerun = on("c", "alive crashed --override", r#"echo "again $NODE" >> ran"#);
    rerun.wait_for("Waiting: another run has alive, crashed");
    rerun.wait_for("crashed done in");
    go(&cluster);
    alive.wait().success();
    rerun.wait().success().says("alive has the done label already");
    assert_eq!(ran(&cluster)[2..], ["again crashed"]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_hundred_nodes_at_once_fit_in_256_descriptors_and_sleep_quietly() {
    const QUIET: Duration = Duration::from_secs(12);
    let cluster = Cluster::new();
    cluster.add_all((0..100).map(|number| node(&format!("n{number}"))));
    let script = r#"ulimit -n 256; mkfifo go; exec kubectl-nodemaint run -l kubernetes.io/os=linux --reason firmware \
        --drain --max-parallel 100 --yes -- sh -c 'exec 3<> go; echo "$NODE" >> ran; read -r _ <&3; echo flashed'"#;
    let mut running = cluster.shell(script).spawn();
    running.wait_until("all commands run", |_| ran(&cluster).len() == 100);
    cluster.clear_audit();
    let since = Instant::now();
    std::thread::sleep(QUIET);
    let requests = cluster.audit().len();
    assert!((requests as f64) < 5.0 * since.elapsed().as_secs_f64(), "{:#?}", cluster.audit());
    cluster.sandbox().write("go", "\n".repeat(100));
    running.wait().success().says("100 done.").says("n99: flashed").never_says("Warning: cannot");
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn a_selector_that_matches_nothing_is_no_success() {
    run(&fleet(&["n1"]), "-l rack=z", NOTE).run().code(1).says("no node matches rack=z");
}

#[test]
fn a_budget_costs_no_list_of_the_fleet_for_each_node() {
    let cluster = Cluster::new();
    cluster.add_all(
        (0..20).map(|number| node(&format!("n{number}")).label("rack", &format!("r{}", number % 4))),
    );
    let proxy = cluster.proxy();
    run(&cluster, "-l rack --per rack --max-parallel 4", NOTE).via(&proxy).run().success();
    let is_a_list = |request: &&Request| {
        request.is_about(Kind::Node)
            && request.is_read()
            && !request.is_watch()
            && request.parameter("fieldSelector").is_none()
            && request.path.ends_with("/nodes")
    };
    let requests = proxy.requests();
    let lists: Vec<_> = requests.iter().filter(is_a_list).collect();
    assert!(ran(&cluster).len() == 20 && (1..=5).contains(&lists.len()), "{lists:#?}");
}

#[test]
fn output_that_nobody_reads_does_not_stop_the_guard() {
    let cluster = fleet(&["n1"]);
    let script = format!(
        r#"kubectl-nodemaint run n1 --reason firmware --yes -- sh -c '{NOTE}; head -c 20000000 /dev/zero' |
            {{ until [ -e go ]; do sleep 0.05; done; wc -c; }}"#
    );
    let mut running = started(&cluster, cluster.shell(&script));
    cluster.uncordon_as("kubectl", "n1");
    running.wait_until("the cordon is back", |_| cluster.node("n1").is_cordoned());
    go(&cluster);
    assert!(running.wait().success().stdout.trim().parse::<usize>().unwrap() >= 20_000_000);
}

#[test]
fn a_pause_that_is_lifted_under_the_command_is_put_back() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["w1", "w2"]);
    let mut running = started(&cluster, run(&cluster, "w1 --pause-pool", GATED));
    cluster.patch_as("kubectl-patch", Kind::Pool, "worker", json!({"spec": {"paused": false}}));
    running.wait_until("the pause is back", |_| cluster.pool("worker").is_paused());
    go(&cluster);
    running.wait().success();
    assert!(!cluster.pool("worker").is_paused());
}

#[test]
fn a_log_is_kept_for_a_node_with_the_longest_name() {
    let name = [&*"n".repeat(63); 4].join(".")[..253].to_owned();
    let cluster = Cluster::new();
    cluster.add(node(&name).label("kubernetes.io/hostname", "long"));
    run(&cluster, &format!("{name} --log-dir logs"), "echo flashed").run().success();
    let logs: Vec<_> = std::fs::read_dir(cluster.sandbox().path("logs")).unwrap().collect();
    assert_eq!(std::fs::read_to_string(logs[0].as_ref().unwrap().path()).unwrap(), "flashed\n");
}
