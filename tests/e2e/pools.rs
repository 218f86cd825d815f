//! Holds on MachineConfigPools: `pool pause|unpause`, and `--pause-pool`.

use crate::support::*;
use crate::triage::standing;

const PAUSE: &str = "pool pause worker --reason freeze --yes";
const UNPAUSE: &str = "pool unpause worker --yes";

fn openshift() -> Cluster {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["w1", "w2", "w3"]);
    cluster
}

#[track_caller]
fn assert_unpaused(cluster: &Cluster) {
    let pool = cluster.pool("worker");
    assert!(!pool.is_paused() && pool.markers("nodemaint").is_empty(), "{pool:?}");
}

#[test]
fn a_pool_stays_paused_until_its_last_holder_lets_go() {
    let cluster = openshift();
    cluster.run(PAUSE).success().never_says("Warning");
    cluster.unchanged_by(|| cluster.run(PAUSE).success());
    cluster.run(&format!("{PAUSE} --holder firmware")).success();
    cluster.run(UNPAUSE).success().says("stays paused");
    assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/firmware active");
    cluster.run(&format!("{UNPAUSE} --holder firmware")).success().never_says("reboot");
    assert_unpaused(&cluster);
}

#[test]
fn a_busy_pool_is_refused_or_waited_for() {
    let cluster = openshift();
    cluster.start_rollout("worker", "w1");
    let waiting = cluster.unchanged_by(|| {
        cluster.run(PAUSE).code(3).says("w1").says("--wait");
        cluster.run("cordon w2 --reason fan --pause-pool --yes").code(3).says("not idle");
        cluster.run(&format!("{PAUSE} --wait --timeout 1s")).code(4);
        let mut waiting = cluster.nodemaint(PAUSE).arg("--wait").spawn();
        waiting.wait_for("Waiting");
        waiting
    });
    cluster.finish_rollout("worker");
    waiting.wait().success();
    assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/operator active");
}

#[test]
fn a_rollout_that_slips_in_between_check_and_pause_takes_the_pause_back() {
    for command in [PAUSE, "drain w2 --reason fan --pause-pool --yes"] {
        let cluster = openshift();
        cluster.add(pod("web", "w2"));
        let proxy = cluster.proxy();
        // Only the node shows it yet, so the guard on the pool's version lets the pause through.
        proxy.before(When::write(1), |api, _| {
            api.annotate(Kind::Node, "w1", &mco_key("desiredConfig"), rendered_config("worker", 2).as_str());
        });
        proxy.after(When::write(1), |api, _| assert!(api.pool("worker").is_paused()));
        cluster.nodemaint(command).via(&proxy).run().code(3).says("w1").says("taken back");
        assert_eq!(proxy.fired(), 2);
        assert_unpaused(&cluster);
        assert!(!cluster.node("w2").is_cordoned() && cluster.exists(Kind::Pod, "web"));
    }
}

#[test]
fn a_rollout_that_changes_the_pool_before_the_pause_keeps_it_from_landing() {
    let cluster = openshift();
    let proxy = cluster.proxy();
    proxy.before(When::write(1), |api, _| api.start_rollout("worker", "w1"));
    cluster.nodemaint(PAUSE).via(&proxy).run().code(3).says("Nothing was changed");
    assert_eq!(proxy.writes().len(), 1);
    assert_unpaused(&cluster);
}

#[test]
fn an_admins_pause_survives_a_hold() {
    let cluster = openshift();
    cluster.patch_as("kubectl-patch", Kind::Pool, "worker", json!({"spec": {"paused": true}}));
    for (take, release) in
        [(PAUSE, UNPAUSE), ("cordon w1 --reason fan --pause-pool --yes", "uncordon w1 --yes")]
    {
        cluster.run(take).success();
        assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/operator active, manual active");
        cluster.run(release).success().says("stays paused");
        assert_eq!(standing(&cluster, "mcp/worker"), "held: manual active");
    }
    cluster.unchanged_by(|| cluster.run(UNPAUSE).code(3).says("manual"));
    cluster.run(&format!("{UNPAUSE} --override manual")).success();
    assert_unpaused(&cluster);
}

#[test]
fn unpausing_names_the_nodes_that_will_reboot_before_it_asks() {
    let cluster = openshift();
    cluster.add_all([pool("infra"), node("other").in_pool("infra")]);
    cluster.run(PAUSE).success();
    cluster.render_new_config("worker");
    let mut terminal = cluster.nodemaint("pool unpause worker").terminal();
    terminal.expect("3 nodes will drain and reboot").expect("w1").expect("w2").expect("w3").expect("[y/N]");
    assert!(cluster.pool("worker").is_paused());
    terminal.send_line("y");
    terminal.wait().success();
    assert_unpaused(&cluster);
}

#[test]
fn the_order_is_pause_cordon_drain_and_then_uncordon_unpause() {
    let cluster = openshift();
    cluster.add(pod("web", "w1"));
    let proxy = cluster.proxy();
    let writes = |command: &str| {
        proxy.reset();
        cluster.nodemaint(command).via(&proxy).run().success();
        proxy
            .writes()
            .iter()
            .map(|write| write.path.rsplit('/').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(writes("drain w1 --reason fan --pause-pool --yes"), ["worker", "w1", "eviction"]);
    assert!(cluster.pool("worker").is_paused() && cluster.node("w1").is_cordoned());
    assert_eq!(writes("uncordon w1 --yes"), ["w1", "worker"]);
    assert_unpaused(&cluster);
}

#[test]
fn a_pool_that_is_paused_for_nodes_is_released_with_the_last_of_them() {
    let cluster = openshift();
    cluster.run("cordon w1 w2 w3 --reason rack --pause-pool --yes").success();
    cluster.run("uncordon w1 --yes").success();
    assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/operator active");
    cluster.run("uncordon w2 w3 --yes").success();
    assert_unpaused(&cluster);

    cluster.run(PAUSE).success();
    cluster.run("cordon w1 --reason fan --pause-pool --yes").success();
    cluster.run("uncordon w1 --yes").success();
    assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/operator active");
}

#[test]
fn pausing_master_warns() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("master", &["m1"]);
    for command in ["cordon m1 --pause-pool --dry-run", "pool pause master --yes"] {
        cluster.run(&format!("{command} --reason freeze")).success().stderr_has("blocks cluster upgrades");
    }
    assert!(cluster.pool("master").is_paused());
}

#[test]
fn a_cluster_with_no_pools_says_so_and_no_node_is_cordoned() {
    for lease in [Cluster::without_crds, Cluster::new] {
        let cluster = lease();
        cluster.free_nodes(&["n1"]);
        for command in [PAUSE, UNPAUSE, "reset mcp/worker --yes", "cordon n1 --reason fan --pause-pool --yes"]
        {
            cluster.unchanged_by(|| cluster.run(command).code(1).stderr_has("no MachineConfigPools"));
        }
    }
}

/// The controller has read the pool with its new config, and has yet to pick the first nodes.
fn in_a_first_pass() -> Cluster {
    let cluster = openshift();
    cluster.patch_status(
        Kind::Pool,
        "worker",
        json!({"observedGeneration": cluster.pool("worker")["metadata"]["generation"]}),
    );
    cluster.render_new_config("worker");
    cluster
}

fn the_pass_picks(cluster: &Cluster, node: &str) {
    cluster.annotate(Kind::Node, node, &mco_key("desiredConfig"), rendered_config("worker", 2).as_str());
    cluster.patch_status(
        Kind::Pool,
        "worker",
        json!({"observedGeneration": cluster.pool("worker")["metadata"]["generation"]}),
    );
}

#[test]
fn an_emergency_pause_waits_for_the_first_pass_and_names_the_nodes_that_began() {
    let cluster = in_a_first_pass();
    cluster.run(&format!("{PAUSE} --now --timeout 1s")).code(4).says("some may still begin");
    assert!(cluster.pool("worker").is_paused());
    let mut pause = cluster.nodemaint(PAUSE).arg("--now").spawn();
    pause.wait_for("Waiting: mcp/worker is paused, but");
    the_pass_picks(&cluster, "w2");
    pause.wait().success().says("w2 will still finish");

    let cluster = in_a_first_pass();
    cluster.machine_config_operator(Liveness::Dead);
    cluster.run(&format!("{PAUSE} --now")).success();
}

#[test]
fn an_exclusive_hold_waits_for_the_first_pass_and_the_update_and_a_plain_one_warns() {
    let cluster = in_a_first_pass();
    let mut exclusive = cluster.nodemaint("drain w1 --reason fan --exclusive --yes").spawn();
    exclusive.wait_for("w1 may still begin an update");
    the_pass_picks(&cluster, "w1");
    exclusive.wait_for("its pool has begun to update w1");
    assert!(!cluster.node("w1").is_cordoned());
    cluster.run("cordon w1 --reason fan --dry-run").success().says("expect a reboot");
    cluster.finish_rollout("worker");
    exclusive.wait().success();
}

#[test]
fn the_advice_around_a_pause_leaks_none_and_waits_for_nothing_that_cannot_come() {
    let cluster = openshift();
    cluster.run("cordon w1 --holder hw --reason fan --pause-pool --yes").success();
    cluster.patch_as("kubectl-patch", Kind::Pool, "worker", json!({"spec": {"paused": false}}));
    let repair = "cordon w1 --pause-pool --holder hw";
    cluster.run("doctor -o wide").says(repair);
    cluster.run("why w1").says(repair);
    cluster.run(&format!("{repair} --yes")).success();
    cluster.run("uncordon w1 --holder hw --yes").success();
    assert_unpaused(&cluster);

    cluster.run("cordon w1 --holder hw --reason fan --yes").success();
    cluster.render_new_config("worker");
    cluster.run(&format!("{repair} --yes")).code(3).says("w1 (hold/hw) stays cordoned").never_says("--wait");
}

#[test]
fn reset_all_names_an_orphaned_pause_and_leaves_it() {
    let cluster = openshift();
    cluster.patch_as("sriov-network-operator", Kind::Pool, "worker", json!({"spec": {"paused": true}}));
    let output = cluster.unchanged_by(|| cluster.run("reset --all --yes")).success();
    output.says("kubectl nodemaint reset mcp/worker").never_says("Nothing to reset");
}
