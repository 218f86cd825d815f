//! What follows a failed upgrade: `retry`, giving it up, and the skip label.

use crate::step::{assert_upgraded, cooperate, follow_to_the_end, under_way};
use crate::support::*;

#[test]
fn retry_warns_while_the_cause_remains_and_does_not_take_its_own_cordon_for_a_persons() {
    let cluster = Cluster::new();
    let gpu = under_way(&cluster, DriverOperator::gpu(), "upgrade-failed", DriverPod::Stale);
    gpu.set_validator("n1", true);
    cluster.add(pod("notebook", "n1").gpu().bare());
    cluster.run("retry n1 --yes").success().stderr_has("fail again").stderr_has("notebook");
    assert_eq!(gpu.state("n1"), "upgrade-required");
    cluster.purge(Kind::Pod, "notebook");
    follow_to_the_end(&cluster, &gpu, "n1");
    assert_upgraded(&cluster, &gpu, "n1");
}

#[test]
fn only_restart_pod_replaces_a_driver_pod_that_is_up_to_date() {
    let cluster = Cluster::new();
    let gpu = cluster.failed_upgrade_node("n1");
    gpu.set_validator("n1", true);
    cluster.unchanged_by(|| cluster.run("retry n1 --abort --yes").code(3).says("old driver"));
    cluster.run("retry n1 --yes").success().stderr_has("--restart-pod");
    assert!(gpu.has_pod("n1"));
    gpu.set_state("n1", "upgrade-failed");
    cluster.run("retry n1 --restart-pod --yes").success();
    assert!(!gpu.has_pod("n1"));
    cooperate(&cluster, &gpu);
    follow_to_the_end(&cluster, &gpu, "n1");
    assert_upgraded(&cluster, &gpu, "n1");
}

#[test]
fn abort_gives_the_node_back_skipped_until_it_is_unskipped() {
    let cluster = Cluster::new();
    let gpu = under_way(&cluster, DriverOperator::gpu(), "upgrade-failed", DriverPod::Stale);
    cluster.run("retry n1 --abort --yes").success().says("unskip n1");
    assert!(!cluster.node("n1").is_cordoned() && gpu.has_pod("n1"));
    cluster.unchanged_by(|| {
        cluster.run("retry n1 --abort --yes").success();
        cluster.run("skip n1 --yes").success();
        cluster.run("step n1 --yes").code(4).says(&Driver::Gpu.skip_label());
    });
    cluster.run("unskip n1 --yes").success();
    cluster.run("step n1 --yes").success();
    assert_eq!(gpu.state("n1"), "cordon-required");
}

#[test]
fn skip_covers_each_driver_of_the_node_unless_one_is_named() {
    let cluster = Cluster::new();
    cluster.install(DriverOperator::gpu()).add_node("n1", "upgrade-done", DriverPod::Ready);
    cluster.install(DriverOperator::ofed()).manage("n1", "upgrade-done", DriverPod::Ready);
    for (command, skipped) in [
        ("skip n1", [true, true]),
        ("unskip n1 --driver gpu", [false, true]),
        ("unskip n1", [false, false]),
        ("skip n1 --driver gpu", [true, false]),
    ] {
        cluster.run(&format!("{command} --yes")).success();
        let is_skipped = |driver: Driver| cluster.node("n1").label(&driver.skip_label()) == Some("true");
        assert_eq!([Driver::Gpu, Driver::Ofed].map(is_skipped), skipped, "{command}");
    }
}
