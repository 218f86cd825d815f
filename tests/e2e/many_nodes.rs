//! A command on many nodes shares its reads and its writes, and still does for each what it does for one.

use crate::support::*;
use crate::triage::standing;

fn names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("w{number:02}")).collect()
}

fn pool_of(count: usize) -> Cluster {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &Vec::from_iter(names(count).iter().map(String::as_str)));
    cluster
}

fn nodes_on_the_pools_hold(cluster: &Cluster) -> Value {
    cluster.run("why mcp/worker -o json").item("worker")["holds"][0]["nodes"].clone()
}

#[test]
fn a_pools_writes_are_shared_by_all_its_nodes_and_undo_lists_them_again() {
    let cluster = pool_of(6);
    let proxy = cluster.proxy();
    let writes_to_the_pool = |command: &str| {
        proxy.reset();
        cluster.nodemaint(command).via(&proxy).run().success();
        proxy.writes().iter().filter(|write| write.is_about(Kind::Pool)).count()
    };
    assert_eq!(writes_to_the_pool("cordon -l kubernetes.io/os --reason rack --pause-pool --yes"), 1);
    assert_eq!(nodes_on_the_pools_hold(&cluster), json!(names(6)));
    writes_to_the_pool("cordon w00 w01 --holder other --reason fan --pause-pool --yes");
    assert_eq!(writes_to_the_pool("uncordon w00 w01 w02 --yes"), 1);
    assert_eq!(nodes_on_the_pools_hold(&cluster), json!(names(6)[3..]));
    writes_to_the_pool("undo --yes");
    assert_eq!(nodes_on_the_pools_hold(&cluster), json!(names(6)));
    cluster.run("uncordon --all --holder other --yes").success();
    assert_eq!(writes_to_the_pool("uncordon --all --yes"), 1);
    assert_eq!(standing(&cluster, "mcp/worker"), "free");
}

#[test]
fn no_node_is_cordoned_under_a_pause_that_is_taken_back() {
    let cluster = pool_of(4);
    let proxy = cluster.proxy();
    proxy.before(When::write(1), |api, _| {
        api.annotate(Kind::Node, "w03", &mco_key("desiredConfig"), rendered_config("worker", 2).as_str());
    });
    cluster.nodemaint("cordon w00 w01 w02 --reason rack --pause-pool --yes").via(&proxy).run().code(3);
    assert!(!cluster.pool("worker").is_paused());
    assert!(cluster.list(Kind::Node).iter().all(|node| !node.is_cordoned()));
}

#[test]
fn a_busy_pool_delays_no_node_of_another_and_lists_no_node_that_went_meanwhile() {
    let cluster = pool_of(3);
    cluster.pool_with_nodes("infra", &["i1", "i2"]);
    cluster.start_rollout("worker", "w00");
    let mut cordon =
        cluster.nodemaint("cordon w01 w02 i1 i2 --reason rack --pause-pool --wait --yes").spawn();
    cordon.wait_for("Waiting");
    eventually("the idle pool's nodes are held", || {
        ["i1", "i2"].iter().all(|one| cluster.node(one).is_cordoned())
    });
    assert!(!cluster.node("w01").is_cordoned());
    cluster.delete(Kind::Node, "w02");
    cluster.finish_rollout("worker");
    cordon.wait().code(1);
    assert_eq!(nodes_on_the_pools_hold(&cluster), json!(["w01"]));
}

#[test]
fn each_node_checks_a_shared_pause_before_its_cordon() {
    let cluster = pool_of(2);
    let proxy = cluster.proxy();
    proxy.after(When::write(1), |api, _| {
        drop(api.patch(Kind::Pool, "worker", json!({"spec": {"paused": false}})))
    });
    cluster.nodemaint("cordon w00 w01 --reason rack --pause-pool --yes").via(&proxy).run().success();
    assert!(proxy.fired() == 1 && cluster.pool("worker").is_paused());
}

#[test]
fn holds_of_differing_ages_share_a_row_of_the_plan() {
    let cluster = pool_of(12);
    for (at, name) in names(12).iter().enumerate() {
        let cordon = format!("cordon {name} --holder hw --reason fan --for {}h --yes", at + 1);
        cluster.run(&cordon).success();
    }
    let plan = cluster.run("uncordon -l kubernetes.io/os --override hold/hw --dry-run");
    plan.success().says("Alike nodes are grouped").never_says("expires in");
}

#[test]
fn a_node_that_cannot_be_released_keeps_the_pool_paused_for_itself_alone() {
    let cluster = pool_of(3);
    for failing in ["w01", "w02"] {
        cluster.run("cordon w00 w01 w02 --reason rack --pause-pool --yes").success();
        let proxy = cluster.proxy();
        proxy.on(When::request("PATCH", &format!("/nodes/{failing}")).always(), Fault::Status(422));
        cluster.nodemaint("uncordon w00 w01 w02 --yes").via(&proxy).run().code(1);
        assert_eq!(nodes_on_the_pools_hold(&cluster), json!([failing]));
        cluster.run(&format!("uncordon {failing} --yes")).success();
        assert!(!cluster.pool("worker").is_paused());
    }
}

#[test]
fn nodes_that_a_killed_release_left_on_the_pools_hold_are_named() {
    let cluster = pool_of(2);
    cluster.run("cordon w00 w01 --reason rack --pause-pool --yes").success();
    let proxy = cluster.proxy();
    proxy.on(When::write(1), Fault::KILL_AFTER);
    cluster.nodemaint("uncordon w00 w01 --yes").via(&proxy).run();
    cluster
        .run("uncordon w01 --yes")
        .success()
        .stderr_has("stays paused for w00, which has no hold/operator");
    cluster.run("uncordon --all --yes").success();
    assert!(!cluster.pool("worker").is_paused());
}

#[test]
fn a_config_that_comes_under_our_pause_stops_no_later_drain() {
    let cluster = pool_of(3);
    cluster.add_all(names(3).iter().map(|node| pod(node, node)));
    cluster.run("cordon w00 w01 w02 --reason rack --pause-pool --yes").success();
    let proxy = cluster.proxy();
    proxy.after(When::write(1), |api, _| api.render_new_config("worker"));
    cluster.nodemaint("drain w00 w01 w02 --reason rack --pause-pool --yes").via(&proxy).run().success();
    assert!(proxy.fired() == 1 && cluster.list(Kind::Pod).is_empty() && cluster.pool("worker").is_paused());
}

#[test]
fn a_pause_that_a_node_relies_on_is_not_taken_back() {
    let cluster = pool_of(3);
    let proxy = cluster.proxy();
    // The first node's cordon meets a conflict, and is planned again beside a new config.
    proxy.before(When::request("PATCH", "/nodes/w00"), |api, _| {
        api.label(Kind::Node, "w00", "touched", "yes");
        api.render_new_config("worker");
        api.observe("worker");
    });
    cluster.nodemaint("cordon w00 w01 w02 --reason rack --pause-pool --yes").via(&proxy).run().success();
    assert!(cluster.pool("worker").is_paused());
    assert!(cluster.list(Kind::Node).iter().all(Object::is_cordoned));
}

#[test]
fn drains_take_turns_within_their_budget_of_requests() {
    const NODES: usize = 12;
    const PODS: usize = 2;
    let cluster = pool_of(NODES + 1);
    for node in names(NODES + 1) {
        cluster.add_all((0..PODS).map(|number| pod(&format!("{node}-{number}"), &node)));
    }
    let proxy = cluster.proxy();
    let drain = cluster.nodemaint("drain --reason rack --yes").args(names(NODES)).via(&proxy);
    drain.timeout(std::time::Duration::from_secs(180)).run().success();
    assert_eq!(cluster.list(Kind::Pod).len(), PODS, "those of the node that was not named");
    let requests = proxy.requests();
    let evictions = requests.iter().filter(|request| request.path.ends_with("/eviction"));
    let mut order: Vec<_> =
        evictions.map(|eviction| &eviction.path.rsplit('/').nth(1).unwrap()[..3]).collect();
    order.dedup();
    assert_eq!(order, names(NODES));
    assert!(requests.iter().all(|one| one.parameter("watch").is_none()), "these pods go at once");
    // Everything is read again on a timer, which a slow machine meets more often. Each time lists the NodeMaintenances.
    let full_reads = requests.iter().filter(|one| one.is_read() && one.is_about(Kind::Maintenance)).count();
    assert!(
        requests.len() <= NODES * (15 + 2 * PODS) + 20 * full_reads && full_reads < NODES,
        "{requests:#?}"
    );
}

#[test]
fn the_pods_of_many_nodes_come_from_one_list_or_else_node_by_node() {
    let cluster = Cluster::new();
    cluster.add(budget("db", "db", 0));
    for name in names(12) {
        cluster.add_all([
            node(&name).cordoned_by("kubectl"),
            pod(&format!("db-{name}"), &name).label("app", "db"),
        ]);
    }
    let proxy = cluster.proxy();
    let is_by_node =
        |request: &Request| request.parameter("fieldSelector").is_some_and(|one| one.contains("nodeName"));
    let blocked = || {
        let findings = cluster.nodemaint("doctor -o json").via(&proxy).run().code(5).items();
        let finding = findings.iter().find(|finding| finding["code"] == "drain-would-block").unwrap();
        (
            finding["subjects"].as_array().unwrap().len(),
            proxy.requests().iter().filter(|one| is_by_node(one) && one.query.contains("%3Dw")).count(),
        )
    };
    assert_eq!(blocked(), (12, 0));
    proxy.on(When::read_of(Kind::Pod).and(move |request| !is_by_node(request)).always(), Fault::Status(403));
    assert_eq!(blocked(), (12, 12));
}
