//! `wait` and `status -w`, on connections that do not last.

use crate::support::*;

/// `wait` and `status -w`, both looking at the cordoned node `n1`.
struct Watchers {
    wait: Running,
    status: Running,
}

impl Watchers {
    fn start(cluster: &Cluster, route: impl Fn(Invocation) -> Invocation) -> Self {
        cluster.hand_cordoned_node("n1");
        let [mut wait, mut status] =
            ["wait n1 --for free", "status -w"].map(|command| route(cluster.nodemaint(command)).spawn());
        wait.wait_for("manual");
        status.wait_for("manual");
        Watchers { wait, status }
    }

    fn see_the_uncordon(mut self, cluster: &Cluster) {
        assert!(self.wait.is_running(), "{}", self.wait.so_far());
        cluster.uncordon_as("kubectl", "n1");
        self.wait.wait().success().stdout_has("free");
        self.status.wait_for("free");
        assert_eq!(rows(&self.status.so_far()), ["n1 held", "n1 free"]);
    }
}

/// Name and verdict.
fn rows(output: &Output) -> Vec<String> {
    let cells = |line: &str| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    output.stdout.lines().skip(1).map(cells).collect()
}

fn node_watches(proxy: &Proxy) -> usize {
    proxy.requests().iter().filter(|request| request.is_watch() && request.is_about(Kind::Node)).count()
}

#[test]
fn watchers_carry_on_through_a_restart_of_the_api_server() {
    let cluster = Cluster::new();
    let mut watchers = Watchers::start(&cluster, |invocation| invocation);
    cluster.stop_apiserver();
    watchers.wait.wait_for("trying again");
    watchers.status.wait_for("trying again");
    cluster.start_apiserver();
    watchers.see_the_uncordon(&cluster);
}

#[test]
fn watchers_carry_on_through_a_dropped_connection() {
    let cluster = Cluster::new();
    let proxy = cluster.proxy();
    let watchers = Watchers::start(&cluster, |invocation| invocation.via(&proxy));
    eventually("both watch", || node_watches(&proxy) >= 2);
    let before = node_watches(&proxy);
    proxy.drop_connections();
    eventually("both watch again", || node_watches(&proxy) >= before + 2);
    watchers.see_the_uncordon(&cluster);
}

#[test]
fn a_change_that_a_410_hid_is_not_missed() {
    for command in ["wait n1 --for free", "status -w"] {
        let cluster = Cluster::new();
        cluster.hand_cordoned_node("n1");
        let proxy = cluster.proxy();
        proxy.before(When::watch_of(Kind::Node), |api, _| api.uncordon_as("kubectl", "n1"));
        proxy.on(When::watch_of(Kind::Node).always(), Fault::Status(410));
        let mut running = cluster.nodemaint(command).via(&proxy).spawn();
        running.wait_until("it sees the uncordon", |output| output.stdout.contains("free"));
        assert!(proxy.fired() >= 2);
    }
}

#[test]
fn status_w_prints_a_row_for_each_change_and_none_for_noise() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    cluster.free_nodes(&["n2"]);
    let mut status = cluster.nodemaint("status -w").spawn();
    status.wait_for("manual");
    cluster.label(Kind::Node, "n1", "rack", "a");
    cluster.nodewright_takes("n2");
    status.wait_for("skyhook/tuning");
    cluster.delete(Kind::Node, "n1");
    status.wait_for("n1 is gone");
    assert_eq!(rows(&status.so_far()), ["n1 held", "n2 held"]);
}

#[test]
fn status_w_does_not_call_a_node_gone_that_left_the_selection() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    cluster.label(Kind::Node, "n1", "rack", "a");
    let mut status = cluster.nodemaint("status -w -l rack=a").spawn();
    status.wait_for("manual");
    cluster.label(Kind::Node, "n1", "rack", "b");
    status.wait_for("node/n1 left the selection");
}

#[test]
fn wait_ends_when_its_condition_holds_and_not_before() {
    let cluster = Cluster::new();
    let gpu = cluster.upgrading_node("upgrading");
    cluster.free_nodes(&["serviced", "shared"]);
    let id = cluster.add(maintenance("serviced", "example.com").phase("Pending")).id();
    for holder in ["mine", "theirs"] {
        cluster.run(&format!("cordon shared --holder {holder} --reason work --yes")).success();
    }
    let cases: [(&str, &str, &dyn Fn()); 3] = [
        ("upgrading --for state=upgrade-done", "pod-restart-required", &|| {
            gpu.set_state("upgrading", "upgrade-done")
        }),
        ("serviced --for maintenance-ready", "Pending", &|| cluster.make_maintenance_ready(&id)),
        ("shared --for released --holder mine", "hold/theirs", &|| {
            cluster.run("uncordon shared --holder theirs --yes").success();
        }),
    ];
    for (arguments, obstacle, clear) in cases {
        cluster
            .unchanged_by(|| cluster.run(&format!("wait {arguments} --timeout 1s")).code(4).says(obstacle));
        let mut running = cluster.nodemaint(&format!("wait {arguments}")).spawn();
        running.wait_for(obstacle);
        clear();
        running.wait().success();
    }
}

#[test]
fn wait_does_not_call_a_node_free_that_it_cannot_see_whole() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let blind = cluster.operator_blind_to(Kind::Maintenance);
    cluster.nodemaint("wait n1 --for free").user(&blind).run().code(3).says("nodemaintenances");
    cluster.run("wait n2 --for free").code(1).says("n2");
    cluster.run("wait -l typo=true --for free").code(1).says("no node matches");
    cluster.run("wait n1 --for ever").code(2).says("maintenance-ready");
}

#[test]
fn status_w_says_in_its_document_that_the_answer_is_partial() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    let blind = cluster.operator_blind_to(Kind::Maintenance);
    cluster.nodemaint("status -w -o json").user(&blind).spawn().wait_for("\"unread\"");
}
