//! `requestors add|remove`: the shared-requestor protocol.

use crate::holds::all_at_once;
use crate::support::*;
use crate::triage::standing;

const SHARED: &str = "default/nvidia-operator-n1";

fn cluster_with_an_operator() -> Cluster {
    let cluster = Cluster::new();
    cluster.maintenance_operator(Liveness::Alive);
    cluster.free_nodes(&["n1"]);
    cluster
}

fn command(verb: &str, requestor: &str) -> String {
    format!("requestors {verb} n1 --requestor {requestor} --yes")
}

/// The owner and the additional requestors of the only NodeMaintenance, sorted.
#[track_caller]
fn requestors(cluster: &Cluster) -> Vec<String> {
    assert_eq!(cluster.ids(Kind::Maintenance), [SHARED]);
    let shared = cluster.get(Kind::Maintenance, SHARED);
    let all = shared.additional_requestors().into_iter().chain(shared["spec"]["requestorID"].as_str());
    let mut all: Vec<_> = all.map(str::to_owned).collect();
    all.sort();
    all
}

#[test]
fn the_owner_creates_and_deletes_and_the_others_join_and_leave() {
    let cluster = cluster_with_an_operator();
    cluster.run(&command("add", "owner")).success();
    cluster.run(&command("add", "guest")).success().says("options of its owner");
    let shared = cluster.get(Kind::Maintenance, SHARED);
    assert_eq!(
        (&shared["spec"]["requestorID"], shared.additional_requestors()),
        (&json!("owner"), vec!["guest"])
    );
    let selector = shared["spec"]["drainSpec"]["podSelector"].as_str().unwrap();
    for driver in [Driver::Gpu, Driver::Ofed] {
        assert!(selector.contains(&driver.key("-drain.skip!=true")), "{selector}");
    }
    cluster.unchanged_by(|| {
        cluster.run(&command("add", "owner")).success();
        cluster.run(&command("add", "guest")).success();
        cluster.run(&command("remove", "stranger")).success();
        cluster.run(&command("remove", "owner")).code(3).says("not Ready").says("guest");
    });

    cluster.make_maintenance_ready(SHARED);
    cluster.run(&command("remove", "owner")).success().says("guest");
    cluster.release_deleted_maintenances();
    assert!(cluster.get(Kind::Maintenance, SHARED).is_terminating() && cluster.node("n1").is_cordoned());
    cluster.run(&command("remove", "guest")).success();
    cluster.release_deleted_maintenances();
    assert!(!cluster.exists(Kind::Maintenance, SHARED));
    assert_eq!(standing(&cluster, "n1"), "free");
}

#[test]
fn a_new_maintenance_takes_its_options_from_flags_and_is_joined_whatever_its_name() {
    let cluster = cluster_with_an_operator();
    let flags = "-n maintenance-operator --name-prefix repair --force --delete-emptydir-data --pod-selector app=web \
                 --drain-timeout 2m --wait-for-pods app=batch --wait-for-pods-timeout 1h";
    cluster.run(&format!("{} {flags}", command("add", "owner"))).success();
    cluster.run(&format!("{} --no-drain", command("add", "guest"))).success();

    assert_eq!(cluster.ids(Kind::Maintenance), ["maintenance-operator/repair-n1"]);
    let expected = json!({
        "nodeName": "n1", "requestorID": "owner", "additionalRequestors": ["guest"], "cordon": true,
        "drainSpec": {"force": true, "deleteEmptyDir": true, "podSelector": "app=web", "timeoutSeconds": 120},
        "waitForPodCompletion": {"podSelector": "app=batch", "timeoutSeconds": 3600},
    });
    assert_eq!(cluster.list(Kind::Maintenance)[0]["spec"], expected);
}

#[test]
fn twenty_requestors_at_once_lose_no_update() {
    let cluster = cluster_with_an_operator();
    let jobs = |numbers: std::ops::Range<u32>| numbers.map(|job| format!("job-{job}")).collect::<Vec<_>>();
    all_at_once(&cluster, jobs(10..30).iter().map(|job| command("add", job)));
    assert_eq!(requestors(&cluster), jobs(10..30));
    assert_eq!(cluster.run("history n1 --shared -o json").success().items().len(), 20);

    cluster.make_maintenance_ready(SHARED);
    let owner = cluster.get(Kind::Maintenance, SHARED)["spec"]["requestorID"].as_str().unwrap().to_owned();
    let leaving: Vec<_> = jobs(10..30).into_iter().filter(|job| *job != owner).take(10).collect();
    let turnover = leaving
        .iter()
        .zip(jobs(30..40))
        .flat_map(|(old, new)| [command("remove", old), command("add", &new)]);
    all_at_once(&cluster, turnover);
    let staying: Vec<_> = jobs(10..40).into_iter().filter(|job| !leaving.contains(job)).collect();
    assert_eq!(requestors(&cluster), staying);

    all_at_once(&cluster, staying.iter().map(|job| command("remove", job)));
    cluster.release_deleted_maintenances();
    assert_eq!(cluster.ids(Kind::Maintenance), [""; 0]);
    assert_eq!(standing(&cluster, "n1"), "free");
}

#[test]
fn add_with_wait_returns_only_once_the_node_is_ready() {
    let cluster = cluster_with_an_operator();
    let add = cluster.nodemaint(&command("add", "owner")).arg("--wait");
    add.clone().arg("--timeout=1s").run().code(4).says("not Ready");
    assert_eq!(requestors(&cluster), ["owner"]);

    let mut waiting = add.spawn();
    waiting.wait_for("Waiting");
    cluster.set_maintenance_phase(SHARED, "Draining");
    waiting.wait_for("Draining");
    assert!(waiting.is_running());
    cluster.make_maintenance_ready(SHARED);
    waiting.wait().success().stdout_has("Ready");
}

#[test]
fn a_program_that_is_still_at_work_is_removed_only_by_an_override() {
    let cluster = cluster_with_an_operator();
    let ofed = cluster.install(DriverOperator::ofed().requestor_mode());
    ofed.manage("n1", "pod-restart-required", DriverPod::Starting);
    ofed.mark("n1", "-requestor-mode", "true");
    cluster.add(maintenance("n1", "owner").joined_by(Driver::REQUESTOR_ID));
    cluster.make_maintenance_ready(SHARED);

    let remove = command("remove", Driver::REQUESTOR_ID);
    cluster.unchanged_by(|| cluster.run(&remove).code(3).says("still at work"));
    cluster.run(&format!("{remove} --override maintenance/{SHARED}")).success();
    assert_eq!(requestors(&cluster), ["owner"]);
}

#[test]
fn the_last_requestor_leaves_the_cordon_on_for_another_holder() {
    let cluster = Cluster::new();
    cluster.node_in_maintenance("n1", "owner");
    cluster.nodewright_takes("n1");
    cluster.run(&command("remove", "owner")).success();
    cluster.release_deleted_maintenances();
    assert_eq!(standing(&cluster, "n1"), "held: skyhook/tuning active");
}

#[test]
fn add_says_that_the_maintenance_operator_is_not_installed() {
    let cluster = Cluster::without_crds();
    cluster.free_nodes(&["n1"]);
    for mode in ["none", "server"] {
        let add = format!("{} --dry-run={mode}", command("add", "owner"));
        cluster.unchanged_by(|| cluster.run(&add).code(1).stderr_has("maintenance operator"));
    }
}

#[test]
fn a_colleague_sees_who_added_and_removed_a_requestor_and_why() {
    let cluster = cluster_with_an_operator();
    cluster.run(&format!("{} --reason 'swap the NIC'", command("add", "owner"))).success();
    cluster.run(&command("add", "guest")).success();
    cluster.run("undo --yes").success();
    cluster.make_maintenance_ready(SHARED);
    let remove = format!("{} --reason 'ticket 88'", command("remove", "owner"));
    cluster.unchanged_by(|| cluster.run(&format!("{remove} --dry-run=server")).success());
    cluster.run(&remove).success().never_says("is done").never_says("undo");
    cluster.release_deleted_maintenances();

    let as_colleague = |command: &str| cluster.nodemaint(command).user(&User::colleague()).run().success();
    let history = as_colleague("history n1 --shared -o json");
    assert_eq!(history.column("action"), ["requestors add", "requestors add", "undo", "requestors remove"]);
    let reasons: Vec<_> = history.items().iter().map(|item| item["reason"].clone()).collect();
    assert_eq!(json!(reasons), json!(["swap the NIC", null, null, "ticket 88"]));
    as_colleague("why n1 -o wide").says("remove requestor owner").says("ticket 88");
}

#[test]
fn a_fault_in_the_history_stops_no_change_of_requestors() {
    let cluster = cluster_with_an_operator();
    let without_nodes = cluster.operator_without(&["patch"], "nodes");
    cluster
        .nodemaint(&command("add", "owner"))
        .user(&without_nodes)
        .run()
        .success()
        .says("may not patch nodes");
    for (guest, fault) in
        [("cut", Fault::CutBefore), ("failed", Fault::Status(500)), ("stalled", Fault::Stall)]
    {
        let proxy = cluster.proxy();
        proxy.on(When::matching(Request::only_adds_to_a_history).always(), fault);
        cluster.nodemaint(&command("add", guest)).via(&proxy).run().success().says("shared history");
    }
    assert_eq!(requestors(&cluster), ["cut", "failed", "owner", "stalled"]);
    cluster.delete(Kind::Node, "n1");
    cluster.run(&command("remove", "cut")).success().never_says("shared history");
}

#[test]
fn the_operator_does_not_time_out_a_maintenance_that_add_has_created() {
    let cluster = cluster_with_an_operator();
    cluster.run(&command("add", "owner")).success().says("lasts until owner is removed");
    let created = cluster.get(Kind::Maintenance, SHARED);
    assert_eq!(created.annotation("maintenance.nvidia.com/garbage-collector.ignore"), Some("true"));
}

#[test]
fn a_colleague_sees_why_a_pool_was_unpaused() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["n1"]);
    cluster.run("pool pause worker --reason freeze --yes").success();
    cluster.run("pool unpause worker --reason 'the quarter has closed' --yes").success();
    for command in ["history mcp/worker --shared", "why mcp/worker -o wide"] {
        cluster.nodemaint(command).user(&User::colleague()).run().success().says("the quarter has closed");
    }
}

#[test]
fn undo_never_asks_for_a_new_maintenance_in_place_of_one_that_has_ended() {
    let cluster = cluster_with_an_operator();
    cluster.run(&command("add", "owner")).success();
    cluster.run(&command("add", "guest")).success();
    cluster.make_maintenance_ready(SHARED);
    cluster.run(&command("remove", "owner")).success();
    cluster.run(&command("remove", "guest")).success().never_says("undo");

    cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("has ended since"));
    cluster.release_deleted_maintenances();
    cluster.unchanged_by(|| cluster.run("undo --yes").code(3).says("has ended since"));
}
