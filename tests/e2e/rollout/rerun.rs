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
    rerun.wait_for("waits for the command of an earlier run to end");
    assert_eq!(ran(&cluster), ["n1"]);
    go(&cluster);
    rerun.wait().success().says("unknown outcome");
    assert_eq!(ran(&cluster), ["n1"], "its supervisor has kept the success");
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

#[test]
fn a_node_whose_later_work_failed_is_left_out_whoever_did_that_work() {
    for later in ["--reason rollback", "--reason firmware --holder bios"] {
        let cluster = fleet(&["n1"]);
        let flash = || run(&cluster, "n1 --done-label bmc=2", NOTE).run();
        flash().success();
        cluster.run(&format!("run n1 {later} --yes -- false")).code(1);
        flash().code(3).says("it was done once, but hold/").says("false failed with exit 1");
        assert_eq!(ran(&cluster), ["n1"]);
    }
}

#[test]
fn a_mended_script_runs_again_where_its_node_failed_verify_and_is_refused_where_one_is_done() {
    let cluster = fleet(&["n1", "n2"]);
    let flash = |nodes: &str| {
        let verify = "--verify 'test $NODE != n2 || test -e mended'";
        cluster.run(&format!("run {nodes} {verify} --reason firmware --yes -- env A=1 sh flash.sh"))
    };
    cluster.sandbox().write("flash.sh", NOTE);
    flash("n1 n2").code(1);
    cluster.sandbox().write("flash.sh", format!("{NOTE}; touch mended"));
    flash("n1 n2").code(3).says("another version").says("the nodes that are left: n2");
    flash("n2").success().says("since its script has been edited");
    assert_eq!(ran(&cluster), ["n1", "n2", "n2"]);
}

#[test]
fn a_node_that_is_not_begun_names_the_hold_of_an_earlier_run() {
    let cluster = fleet(&["n1", "n2"]);
    run(&cluster, "n2", FAILS_ON_N2).run().code(1);
    let output = run(&cluster, "n1 n2 --gate 'exit 75' --timeout 2s", FAILS_ON_N2).run().code(4);
    output.says("still held").says("uncordon n2");
}

#[test]
fn records_of_a_newer_version_are_never_overwritten() {
    const JOBS: &str = "kubectl-nodemaint/jobs";
    let cluster = fleet(&["n1"]);
    let running = started(&cluster, run(&cluster, "n1", GATED));
    cluster.annotate(Kind::Node, "n1", JOBS, r#"{"version":2}"#);
    go(&cluster);
    running.wait().code(1).says("needs a newer nodemaint");
    assert_eq!(cluster.node("n1").0["metadata"]["annotations"][JOBS], r#"{"version":2}"#);
    assert_eq!(cordoned(&cluster), ["n1"]);
}

#[test]
#[ignore = "it waits twice for 30 s of silence"]
fn a_run_on_another_computer_needs_an_override_where_a_command_may_be_running() {
    let cluster = fleet(&["n1"]);
    let mut lost = started(&cluster, run(&cluster, "n1", GATED));
    lost.signal(Signal::KILL);
    drop(lost.wait());
    go(&cluster);
    let elsewhere = |flags: &str| {
        let rerun = run(&cluster, &format!("n1 {flags}"), GATED).timeout(Duration::from_secs(90));
        rerun.env("XDG_STATE_HOME", cluster.sandbox().path("elsewhere")).spawn()
    };
    elsewhere("").wait().code(3).says("add --override");
    assert_eq!(ran(&cluster), ["n1"]);
    elsewhere("--override").wait().success();
    assert_eq!(ran(&cluster), ["n1", "n1"]);
}

/// Version 0.1 left it: `a` is done, `b` failed `--verify`, the command failed on `c`, and `d` was not begun.
#[test]
fn a_rollout_that_the_last_release_left_unfinished_repeats_no_success() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/rollout-v1/cluster.json");
    let line = format!("run a b c d -f {fixture} --holder fw --reason flash -- sh -c");
    let output = Sandbox::new().nodemaint(&line).arg("echo $NODE >> ran; [ $NODE != c ] || [ -e go ]").run();
    let output = output.success().says("1 of 4 done").never_says("node/a");
    let output = output.says("b      then release the hold once it is back").never_says("b      then run");
    output.says("c      then run sh").says("d      then run sh");
}
