//! No success is repeated, and none is invented.

use super::*;

const FAILS_ON_N2: &str = r#"echo "$NODE" >> ran; test "$NODE" != n2 || test -e go"#;

#[test]
fn a_rerun_continues_without_a_done_label_also_from_another_computer() {
    for computer in ["a", "b"] {
        let cluster = fleet(&["n1", "n2", "n3"]);
        let on = |computer: &str| {
            run(&cluster, "n1 n2 n3", FAILS_ON_N2)
                .env("XDG_STATE_HOME", cluster.sandbox().path(computer))
                .run()
        };
        on("a").code(1);
        go(&cluster);
        on(computer).success().says("This continues the rollout");
        assert_eq!(ran(&cluster), ["n1", "n2", "n2", "n3"]);
        on(computer).success().never_says("This continues");
        assert_eq!(ran(&cluster).len(), 7, "a rollout that has ended begins anew");
    }
}

#[test]
fn restart_or_another_command_inherits_no_success() {
    for (flags, script) in [("--restart", FAILS_ON_N2), ("", NOTE)] {
        let cluster = fleet(&["n1", "n2"]);
        run(&cluster, "n1 n2", FAILS_ON_N2).run().code(1);
        go(&cluster);
        run(&cluster, &format!("n1 n2 {flags}"), script).run().success();
        assert_eq!(ran(&cluster), ["n1", "n2", "n1", "n2"]);
    }
}

#[test]
fn a_rerun_waits_for_the_command_that_a_killed_run_has_left() {
    let cluster = fleet(&["n1"]);
    let flash = run(&cluster, "n1", GATED);
    let mut killed = started(&cluster, flash.clone());
    killed.signal(Signal::KILL);
    eventually("the run has ended", || !killed.is_running());
    let mut rerun = flash.spawn();
    rerun.wait_for("the command of an earlier run has yet to end");
    assert_eq!(ran(&cluster), ["n1"]);
    go(&cluster);
    rerun.wait().success().says("unknown outcome");
    assert_eq!(ran(&cluster), ["n1", "n1"]);
}

#[test]
fn no_earlier_success_and_no_label_releases_a_node_whose_last_command_failed() {
    let cluster = fleet(&["n1", "n2"]);
    let script = r#"echo "$NODE" >> ran; test ! -e "$NODE""#;
    cluster.sandbox().write("n2", "");
    run(&cluster, "n1 n2", script).run().code(1);
    cluster.sandbox().write("n1", "");
    run(&cluster, "n1 n2 --restart", script).run().code(1).says("the same command without --restart");
    run(&cluster, "n1 n2", script).run().code(1);
    cluster.label(Kind::Node, "n1", "v", "2");
    run(&cluster, "n1 --done-label v=2", script).run().code(1);
    assert_eq!(ran(&cluster), ["n1", "n2", "n1", "n1", "n1"]);
    assert_eq!(cordoned(&cluster), ["n1", "n2"]);
}
