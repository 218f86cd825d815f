//! A run beside other parties, and what they see of it.

use super::*;

#[test]
fn a_persons_node_and_one_that_cannot_be_drained_are_left_out_untouched() {
    let cluster = fleet(&["bare", "free", "repair"]);
    cluster.add(pod("notebook", "bare").bare());
    cluster.run("cordon repair --holder hw --reason 'RMA 4520' --yes").success();
    let versions = || ["bare", "repair"].map(|name| cluster.node(name).version().to_owned());
    let before = versions();
    let output = run(&cluster, "bare free repair --drain", NOTE).run().code(3).says("1 done, 2 left out.");
    output.says("hold/hw has it: \"RMA 4520\"").says("pod/notebook");
    assert_eq!((ran(&cluster), versions()), (vec!["free".to_owned()], before));
    run(&cluster, "repair --share hold/hw", NOTE).run().success().says("beside hold/hw");
    assert_eq!(cordoned(&cluster), ["repair"]);
}

#[test]
fn a_node_whose_update_is_assigned_goes_last() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["w1", "w2"]);
    cluster.annotate(Kind::Node, "w1", &mco_key("desiredConfig"), rendered_config("worker", 2).as_str());
    let mut running = run(&cluster, "w1 w2", NOTE).spawn();
    running.wait_for("Waiting: others are at work on w1");
    cluster.finish_rollout("worker");
    running.wait().success();
    assert_eq!(ran(&cluster), ["w2", "w1"]);
}

#[test]
fn a_live_runs_hold_needs_an_override_which_the_run_does_not_undo() {
    let cluster = fleet(&["n1"]);
    let mut running = started(&cluster, run(&cluster, "n1 --done-label bmc=2", GATED));
    cluster.run("uncordon n1 --yes").code(3).says("--override hold/operator");
    cluster.run("uncordon n1 --override hold/operator --yes").success();
    running.wait_for("n1 is left alone");
    go(&cluster);
    cluster.unchanged_by(|| running.wait().code(1));
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn colleagues_see_a_rollout_and_that_it_was_abandoned() {
    let cluster = fleet(&["n1", "n2"]);
    let mut running = started(&cluster, run(&cluster, "n1 n2", &format!("{GATED} # s3cret")));
    cluster.run("status").says("\"firmware\" is being rolled out").says("0 of 2 done");
    cluster.run("why n1").says("running sh");
    assert!(!cluster.node("n1").0.to_string().contains("s3cret"));
    cluster.run("doctor").success();
    running.signal(Signal::KILL);
    drop(running.wait());
    go(&cluster);
    let proxy = cluster.proxy();
    proxy.shift_date(120);
    let later = |command: &str| cluster.nodemaint(command).via(&proxy).run();
    assert_eq!(later("doctor -o json").column("code"), ["run-abandoned"]);
    later("status -o prometheus").says("state=\"abandoned\"} 1");
}
