//! Every command that writes, against every fault, at each of its writes. See docs/faults.md.

pub mod case;
pub mod reads;
pub mod scenes;
mod trouble;

use case::{Case, for_each_at_once};
use scenes::{Scene, Stage};
use trouble::Trouble;

use crate::support::*;

const MANUAL: &str = include_str!("../../../docs/faults.md");
/// Most cases sleep for much of their time.
const AT_ONCE: usize = 16;

fn survive_every_fault(operator: DriverOperator, scenes: &[Scene]) {
    let stage = Stage::new(operator);
    let clean_runs: Vec<_> = scenes.iter().map(|scene| Case::new(&stage, *scene).run_clean()).collect();
    let mut cases = Vec::new();
    for (scene, clean) in scenes.iter().zip(&clean_runs) {
        let troubles = Trouble::all(clean, scene.endures);
        assert_ne!(clean.writes(), 0, "{} should write", scene.title);
        cases.extend(troubles.into_iter().map(|trouble| (scene, trouble, clean)));
    }
    cases.sort_by_key(|(_, trouble, _)| !trouble.is_slow());
    for_each_at_once(
        &cases,
        AT_ONCE,
        |(scene, trouble, _)| format!("{}: {trouble:?}", scene.title),
        |(scene, trouble, clean)| trouble.test(&Case::new(&stage, **scene), clean),
    );
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn resets_and_pool_holds_survive_every_fault() {
    survive_every_fault(DriverOperator::gpu(), scenes::RESETS_AND_POOLS);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn node_holds_survive_every_fault() {
    survive_every_fault(DriverOperator::gpu(), scenes::HOLDS);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn drains_runs_and_requestors_survive_every_fault() {
    survive_every_fault(DriverOperator::gpu(), scenes::DRAINS_AND_REQUESTORS);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn upgrades_in_place_survive_every_fault() {
    survive_every_fault(DriverOperator::gpu().dead(), scenes::UPGRADES);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn upgrades_in_requestor_mode_survive_every_fault() {
    survive_every_fault(DriverOperator::ofed().requestor_mode().dead(), scenes::REQUESTED_UPGRADES);
}

#[test]
fn a_failure_in_mid_change_lists_what_was_and_was_not_changed() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["gpu-1"]);
    let proxy = cluster.proxy();
    proxy.on(When::write(2).always(), Fault::Status(503));
    let output = cluster.nodemaint("cordon gpu-1 --reason fan --pause-pool --yes").via(&proxy).run().code(1);
    let ending: Vec<_> =
        output.stderr.lines().skip_while(|line| !line.contains("could not be changed")).take(2).collect();
    assert!(
        ending.len() == 2 && MANUAL.contains(&ending.join("\n")),
        "docs/faults.md should quote\n{output}"
    );
}

#[test]
fn an_interruption_stops_a_bulk_change_before_its_unsent_writes() {
    let cluster = Cluster::new();
    (0..60).for_each(|number| cluster.orphaned_node(&format!("gpu-{number}")));
    let proxy = cluster.proxy();
    proxy.on(When::write(1), Fault::SignalAfter(Signal::INT));
    proxy.latency(std::time::Duration::from_millis(200));
    let output = cluster.nodemaint("reset --all --yes -o json").via(&proxy).run().code(4);
    let freed = cluster.list(Kind::Node).iter().filter(|node| !node.is_cordoned()).count();
    let reported =
        output.items().iter().filter(|item| item["change"] == "uncordon" && item["applied"] == true).count();
    output.check(
        (1..60).contains(&freed) && reported == freed,
        &format!("some nodes freed and reported, not {freed} and {reported}"),
    );
}
