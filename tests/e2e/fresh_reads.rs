//! No write and no alarm rests on reads of different times, or on the client's clock.

use jiff::Timestamp;

use crate::reset::cordoned;
use crate::support::*;
use crate::triage::standing;

#[test]
fn a_node_maintenance_is_not_deleted_on_a_node_label_that_was_read_before_it() {
    for targets in ["--all", "n1", "n1 mcp/worker"] {
        let cluster = Cluster::new();
        cluster.maintenance_operator(Liveness::Alive);
        cluster.add(pool("worker"));
        let ofed = cluster.install(DriverOperator::ofed().requestor_mode());
        ofed.add_node("n1", "upgrade-done", DriverPod::Ready);
        let proxy = cluster.proxy();
        // The node has been read by now, and then its upgrade begins.
        proxy.before(When::read_of(Kind::Maintenance), move |api, _| {
            ofed.set_state("n1", "node-maintenance-required");
            ofed.mark("n1", "-requestor-mode", "true");
            api.add(maintenance("n1", Driver::REQUESTOR_ID).phase("Draining"));
        });
        let output = cluster.nodemaint(&format!("reset {targets} --yes")).via(&proxy).run().success();
        // The preview fell for the old label, and the engine did not.
        assert!(output.mentions("delete") && proxy.writes().is_empty(), "{output}");
    }
}

#[test]
fn a_second_prompt_about_one_node_lets_no_old_plan_for_another_through() {
    let cluster = Cluster::new();
    cluster.maintenance_operator(Liveness::Alive);
    cluster.orphaned_node("a");
    cluster.orphaned_node("b");
    let mut terminal = cluster.nodemaint("reset a b").terminal();
    terminal.expect("[y/N]");
    cluster.annotate(Kind::Node, "b", "nodewright.nvidia.com/cordon_older", "true");
    terminal.send_line("y").expect("node/b has changed").expect("[y/N]");
    // The operator finds the node cordoned, so the node's version stays the same.
    let version = cluster.node("a").version().to_owned();
    cluster.make_maintenance_ready(&cluster.add(maintenance("a", "ops.example.com")).id());
    assert_eq!(cluster.node("a").version(), version);
    terminal.send_line("y");
    terminal.expect("node/a has changed").expect("[y/N]").send_line("y");
    terminal.wait().success().never_says("putting the cordon back");
    assert_eq!(cordoned(&cluster), ["a"]);
}

#[test]
fn what_looks_exposed_is_read_once_more() {
    for command in ["status", "why -l kubernetes.io/os=linux", "doctor"] {
        let cluster = Cluster::new();
        cluster.free_nodes(&["n1", "calm"]);
        cluster.maintenance_operator(Liveness::Alive);
        let proxy = cluster.proxy();
        proxy.before(When::read_of(Kind::Maintenance), |api, _| {
            api.make_maintenance_ready(&api.add(maintenance("n1", "ops.example.com")).id());
        });
        cluster.nodemaint(command).via(&proxy).run().success().never_says("exposed");
        let of_nodes = proxy.requests().into_iter().filter(|request| request.is_about(Kind::Node));
        let paths: Vec<_> = of_nodes.map(|request| request.path).collect();
        assert_eq!(paths, ["/api/v1/nodes", "/api/v1/nodes/n1"], "{command}");
    }
}

#[test]
fn a_daemon_set_that_was_read_before_its_new_pod_halts_no_upgrade() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu());
    gpu.add_node("n1", "upgrade-required", DriverPod::Stale);
    gpu.add_node("n2", "upgrade-done", DriverPod::Ready);
    gpu.set_desired(1);
    cluster.age_nodes_by_an_hour();
    cluster.run("doctor").code(5).says("wants 1 pod and has 2");

    let proxy = cluster.proxy();
    proxy.after(When::read_of(Kind::DaemonSet), move |_, _| gpu.set_desired(2));
    cluster.nodemaint("doctor --fail-on critical").via(&proxy).run().success();
}

#[test]
fn many_orphans_cost_status_no_request_each() {
    let cluster = Cluster::new();
    cluster.add_all((0..70).map(|number| node(&format!("n{number}")).cordoned_by_nodewright("retired")));
    let proxy = cluster.proxy();
    assert_eq!(cluster.nodemaint("status -o json").via(&proxy).run().success().items().len(), 70);
    assert!(proxy.requests().len() < 70, "{:#?}", proxy.requests());
}

/// The objects are dated by a server that is this far behind the client.
const BEHIND: i64 = 900;

#[test]
fn a_client_clock_that_is_off_changes_no_verdict() {
    let cluster = Cluster::new();
    cluster.add(kured().annotation(KURED_LOCK, &kured_lock("n1", BEHIND + 60, 600)));
    cluster.add(node("n1").cordoned_by("kured"));
    cluster.upgrading_node("n2");
    let renewed = ago(BEHIND).replace('Z', ".000000Z");
    for lease in cluster.list(Kind::Lease).iter().filter(|lease| lease["spec"]["holderIdentity"] == "leader")
    {
        let spec = json!({"spec": {"renewTime": renewed, "leaseDurationSeconds": 300}});
        cluster.patch(Kind::Lease, &lease.id(), spec);
    }
    // By the client's own clock, the lock and the Lease have run out.
    assert_ne!(standing(&cluster, "n1"), "held: kured active");
    cluster.run("doctor -o json").says("controller-down");

    let proxy = cluster.proxy();
    proxy.shift_date(-BEHIND);
    cluster.unchanged_by(|| cluster.nodemaint("reset --all --yes").via(&proxy).run().success());
    assert_eq!(cluster.nodemaint("why n1 -o json").via(&proxy).run().item("n1")["verdict"], "held");
    cluster
        .nodemaint("doctor --fail-on never -o json")
        .via(&proxy)
        .run()
        .success()
        .never_says("controller-down");
}

#[test]
fn holds_and_the_journal_are_dated_by_the_server() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let proxy = cluster.proxy();
    proxy.shift_date(-BEHIND);
    cluster.nodemaint("cordon n1 --reason fan --yes").via(&proxy).run().success();
    let holds: Value =
        serde_json::from_str(cluster.node("n1").annotation("kubectl-nodemaint/holds").unwrap()).unwrap();
    let entry = cluster.nodemaint("history -o json").via(&proxy).run().items().remove(0);
    for time in [&holds["holds"][0]["since"], &entry["time"]] {
        let time: Timestamp = time.as_str().unwrap().parse().unwrap();
        assert!(Timestamp::now().duration_since(time).as_secs() >= BEHIND, "{time}");
    }
}
