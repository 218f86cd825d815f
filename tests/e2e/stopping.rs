//! Ctrl-C and `--timeout` end a command, whatever it is waiting for.

use std::fs::File;

use crate::support::*;

#[test]
fn a_throttled_write_is_not_sent_again_after_ctrl_c() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    let proxy = cluster.proxy();
    proxy.on(When::write(1), Fault::Throttle(20));
    let mut running = cluster.nodemaint("reset n1 --yes").via(&proxy).spawn();
    running.wait_until("the write is throttled", |_| proxy.fired() == 1);
    running.signal(Signal::INT);
    running.wait().code(4).says("Nothing was changed");
    assert_eq!(proxy.writes().len(), 1);
    assert!(cluster.node("n1").is_cordoned());
}

/// No request times out by itself, so only `--timeout` can end these.
#[test]
fn a_timeout_ends_a_command_wherever_the_server_stalls() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    let cases = [
        ("wait n1 --for free", When::any()),
        ("wait -l kubernetes.io/os=linux --for free", When::read_of(Kind::Node)),
        ("wait n1 --for free", When::read_of(Kind::Maintenance)),
        ("wait n1 --for free", When::read_of(Kind::Node).nth(2)),
        ("drain n1 --reason fan --yes", When::write(1)),
        ("run n1 --reason fan --share manual --yes", When::read_of(Kind::Node).nth(2)),
    ];
    let start = |(command, when): (&str, When)| {
        let proxy = cluster.proxy();
        proxy.on(when.always(), Fault::Stall);
        let script = if command.starts_with("run") { "-- true" } else { "" };
        let command = format!("{command} --timeout 1s --request-timeout 1h {script}");
        (cluster.nodemaint(&command).via(&proxy).spawn(), proxy)
    };
    for (running, _proxy) in cases.map(start) {
        running.wait().code(4).says("timed out after 1s");
    }
}

#[test]
fn a_locked_journal_holds_up_no_change_and_gets_its_lines_once_it_is_free() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1", "n2", "n3"]);
    cluster.run("cordon n1 --reason fan --yes").success();
    let folder = cluster.sandbox().state().join("kubectl-nodemaint/journal");
    let journal = File::open(folder.read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
    journal.lock().unwrap();
    cluster.run("cordon n2 --reason fan --yes").success().stderr_has("locked").never_says("To take it back");
    assert!(cluster.node("n2").is_cordoned());

    let mut running = cluster
        .nodemaint("run n3 --reason fan --yes -- sh -c 'until [ -e go ]; do sleep 0.05; done'")
        .spawn();
    running.wait_for("is held");
    journal.unlock().unwrap();
    cluster.sandbox().write("go", "");
    running.wait().success().never_says("locked");
    let history = cluster.run("history n3 -o json").items();
    assert_eq!(history[0]["changes"][0]["change"], "cordon");
}
