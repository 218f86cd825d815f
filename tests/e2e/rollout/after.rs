//! A node is released only once it is back, and no less fit.

use super::*;

fn come_up(cluster: &Cluster, gpus: &str) {
    let status = json!({"allocatable": {"nvidia.com/gpu": gpus}, "nodeInfo": {"bootID": "second"}});
    cluster.patch_status(Kind::Node, "n1", status);
}

fn wait_for_the_success(cluster: &Cluster) {
    let phase = || cluster.run("why n1 -o json").item("n1")["holds"][0]["phase"].clone();
    eventually("the success is noted", || phase() == "verifying");
}

#[test]
fn the_hold_stays_through_the_reboot_and_until_every_gpu_is_back() {
    let cluster = Cluster::new();
    cluster.add(gpu_node("n1"));
    let mut running = run(&cluster, "n1 --reboot", NOTE).spawn();
    wait_for_the_success(&cluster);
    come_up(&cluster, "7");
    running.wait_for("it offers 7 of its 8 nvidia.com/gpu");
    assert_eq!(cordoned(&cluster), ["n1"]);
    come_up(&cluster, "8");
    running.wait().success().never_says("it has not rebooted");
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn a_node_that_is_not_back_in_time_fails_and_a_rerun_only_releases_it() {
    let cluster = Cluster::new();
    cluster.add_all(["n1", "n2"].map(gpu_node));
    let flash = run(&cluster, "n1 n2 --ready-timeout 2s", GATED);
    let running = started(&cluster, flash.clone());
    come_up(&cluster, "0");
    go(&cluster);
    running.wait().code(1).says("the node was not back within 2s: it offers 0 of its 8").says("1 not begun");
    flash.clone().run().code(1).says("it offers 0 of its 8");
    assert_eq!((ran(&cluster).len(), cordoned(&cluster).len()), (1, 1));
    come_up(&cluster, "8");
    flash.run().success();
    assert_eq!((ran(&cluster), cordoned(&cluster).len()), (vec!["n1".to_owned(), "n2".to_owned()], 0));
}

#[test]
fn the_kubelet_must_be_heard_from_after_the_command() {
    let cluster = fleet(&["n1"]);
    let renewed = |seconds_ago| json!({"renewTime": ago(seconds_ago).replace('Z', ".000000Z")});
    cluster.add(Draft::new(Kind::Lease, "kube-node-lease/n1").spec(renewed(0)));
    let mut running = run(&cluster, "n1 --settle 1s", NOTE).spawn();
    running.wait_for("its kubelet has not been heard from");
    assert_eq!(cordoned(&cluster), ["n1"]);
    cluster.patch(Kind::Lease, "kube-node-lease/n1", json!({"spec": renewed(-3)}));
    running.wait().success();
}

#[test]
fn verify_is_asked_again_after_75_and_any_other_failure_keeps_the_hold() {
    let cluster = fleet(&["n1", "n2"]);
    let verify = "test $NODE = n1 || exit 1; test -e asked || { touch asked; exit 75; }";
    run(&cluster, &format!("n1 n2 --verify '{verify}'"), NOTE)
        .run()
        .code(1)
        .says("n2 FAILED, --verify: exit 1");
    assert_eq!((ran(&cluster).len(), cordoned(&cluster)), (2, vec!["n2".to_owned()]));
}

#[test]
fn another_command_does_not_make_a_lost_gpu_the_standard() {
    let cluster = Cluster::new();
    cluster.add(gpu_node("n1"));
    let running = started(&cluster, run(&cluster, "n1 --ready-timeout 1s", GATED));
    come_up(&cluster, "7");
    go(&cluster);
    running.wait().code(1);
    run(&cluster, "n1 --ready-timeout 1s --restart", NOTE).run().code(1).says("it offers 7 of its 8");
}

#[test]
fn a_second_interrupt_while_a_node_comes_back_still_accounts_for_its_hold() {
    let cluster = Cluster::new();
    cluster.add(gpu_node("n1"));
    let mut running = run(&cluster, "n1 --reboot", NOTE).spawn();
    wait_for_the_success(&cluster);
    running.signal(Signal::INT);
    running.wait_for("Ctrl-C again stops the wait");
    running.signal(Signal::INT);
    running.wait().code(4).says("n1 keeps its hold").says("uncordon n1");
}

#[test]
fn a_pool_stays_paused_under_a_live_run_and_is_reported_once_its_node_is_gone() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["n1"]);
    let running = started(&cluster, run(&cluster, "n1 --holder fw --pause-pool", &format!("{GATED}; false")));
    cluster.run("pool unpause worker --holder fw --yes").code(3).says("is at work");
    go(&cluster);
    running.wait().code(1);
    cluster.purge(Kind::Node, "n1");
    cluster.run("doctor").code(5).says("paused it for n1, which is gone").says("uncordon n1 --holder fw");
}

#[test]
fn a_pool_stays_paused_from_one_of_its_nodes_to_the_next() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["w1", "w2", "w3"]);
    let proxy = cluster.proxy();
    run(&cluster, "w1 w2 w3 --pause-pool", NOTE).via(&proxy).run().success();
    let patches = proxy.writes().into_iter().filter(|request| request.is_about(Kind::Pool));
    let pauses: Vec<Value> =
        patches.filter_map(|patch| patch.json()["spec"].get("paused").cloned()).collect();
    assert_eq!(pauses.iter().filter(|paused| **paused == true).count(), 1, "{pauses:?}");
    assert_ne!(pauses.last().unwrap(), true);
}

#[test]
fn a_node_that_has_just_joined_does_not_settle_for_want_of_a_lease() {
    let cluster = Cluster::new();
    let conditions = [("Ready", "True"), ("MemoryPressure", "False")]
        .map(|(kind, status)| json!({"type": kind, "status": status}));
    cluster.add(node("n1").status(json!({"conditions": conditions})));
    run(&cluster, "n1 --settle 1s --timeout 4s", NOTE).run().code(4).says("has not been heard from");
}
