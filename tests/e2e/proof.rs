//! `reset` needs evidence that the work is over. Not finding the worker is not enough.

use crate::reset::cordoned;
use crate::support::*;
use crate::triage::standing;

fn assert_left_alone(cluster: &Cluster) {
    cluster.unchanged_by(|| cluster.run("reset --all --yes"));
}

#[test]
fn an_operator_that_a_proxy_cuts_out_of_every_list_is_not_uninstalled() {
    let cluster = Cluster::new();
    cluster.upgrading_node("n1");
    let proxy = cluster.proxy();
    proxy.hide(When::any().always(), |object| object["metadata"]["namespace"] == Driver::Gpu.namespace());
    cluster.nodemaint("why n1").via(&proxy).run().success().says("unverified").says("may be filtered");
    cluster.unchanged_by(|| cluster.nodemaint("reset --all --yes").via(&proxy).run());
}

#[test]
fn an_operator_that_is_restarting_under_another_name_is_not_uninstalled() {
    let cluster = Cluster::new();
    cluster.upgrading_node("n1");
    cluster.purge(Kind::Deployment, &Driver::Gpu.deployment_id());
    for lease in cluster.list(Kind::Lease).iter().filter(|lease| lease.name().ends_with("nvidia.com")) {
        cluster.patch(
            Kind::Lease,
            &lease.id(),
            json!({"spec": {"renewTime": ago(120).replace('Z', ".000000Z"), "leaseDurationSeconds": 15}}),
        );
    }
    assert_eq!(standing(&cluster, "n1"), "unverified: upgrade/gpu unverified");
    assert_left_alone(&cluster);
}

#[test]
fn a_stale_marker_does_not_adopt_the_cordon_of_another_manager() {
    let cluster = Cluster::new();
    cluster.add(node("n1").cordoned_by_nodewright("retired"));
    cluster.patch_as(
        "manager",
        Kind::Node,
        "n1",
        json!({"metadata": {"labels": {"example.com/repair": "1"}}}),
    );
    assert_left_alone(&cluster);
    cluster.run("reset n1 --dry-run").success().says("example.com/repair");
}

#[test]
fn a_bulk_reset_leaves_the_nodes_that_say_they_are_unfit() {
    let cluster = Cluster::new();
    let ready = json!({"type": "Ready", "status": "True"});
    let says =
        |kind| json!({"conditions": [ready, {"type": kind, "status": "True", "message": "see the log"}]});
    let no_gpu = json!({"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": "0"}});
    for (name, status) in [
        ("fit", says("EtcdIsVoter")),
        ("in-maintenance", says("MaintenanceInProgress")),
        ("no-gpu", no_gpu),
        ("xid", says("GpuXidError")),
    ] {
        cluster.orphaned_node(name);
        cluster.patch_status(Kind::Node, name, status);
    }
    cluster.run("reset --all --yes").success();
    assert_eq!(cordoned(&cluster), ["in-maintenance", "no-gpu", "xid"]);
    cluster.run("why xid").says("GpuXidError").says("see the log");
    cluster.run("reset no-gpu --dry-run").success().says("it offers 0 of its 8 nvidia.com/gpu");
}

#[test]
fn nothing_is_orphaned_in_a_view_without_the_leases_of_kube_system() {
    let cluster = Cluster::new();
    cluster.add(node("n1").cordoned_by("kured"));
    let proxy = cluster.proxy();
    proxy.hide(When::read_of(Kind::Lease).always(), |lease| lease["metadata"]["namespace"] == "kube-system");
    let reset = cluster.nodemaint("reset n1 --yes");
    cluster.unchanged_by(|| reset.clone().via(&proxy).run()).code(3).says("your view may be filtered");
    reset.run().success().says("uncordoned");
}

#[test]
fn nothing_is_orphaned_in_a_view_that_has_fewer_objects_than_the_server_counts() {
    let cluster = Cluster::new();
    cluster.add(daemon_set("kube-system/kube-proxy", json!({"name": "kube-proxy"})));
    let kured = daemon_set("reboots/kured", json!({"name": "kured"}));
    cluster.add(kured.annotation(KURED_LOCK, &kured_lock("n1", 60, 0)));
    cluster.add(node("n1").cordoned_by("kured"));
    let proxy = cluster.proxy();
    proxy.hide(When::any().always(), |object| object["metadata"]["namespace"] == "reboots");

    let reset = cluster.nodemaint("reset n1 --yes").via(&proxy);
    cluster.unchanged_by(|| reset.clone().run()).code(3).says("your view may be filtered");
    cluster.nodemaint("snapshot saved.json").via(&proxy).run().success();
    assert_eq!(standing(&cluster, "n1 -f saved.json"), "unverified: kured unverified");

    cluster.purge(Kind::DaemonSet, "reboots/kured");
    cluster.add(daemon_set("kube-system/cni", json!({"name": "cni"})));
    cluster.run("snapshot whole.json").success();
    assert_eq!(standing(&cluster, "n1 -f whole.json"), "orphaned: kured orphaned");
    reset.run().success().says("uncordoned");
}

#[test]
fn nothing_is_counted_while_no_claim_looks_orphaned() {
    let cluster = Cluster::new();
    cluster.rebooting_node("n1");
    let proxy = cluster.proxy();
    cluster.nodemaint("status").via(&proxy).run().success();
    let lists = proxy.requests().into_iter().filter(|request| request.is_about(Kind::DaemonSet));
    assert_eq!(lists.count(), 1);
}

#[test]
fn a_dump_that_lacks_the_daemon_set_of_one_of_its_pods_proves_nothing_absent() {
    let cluster = Cluster::new();
    cluster.add(daemon_set("kube-system/kube-proxy", json!({"name": "kube-proxy"})));
    let kured = daemon_set("reboots/kured", json!({"name": "kured"}));
    let kured = cluster.add(kured.annotation(KURED_LOCK, &kured_lock("n1", 60, 0)));
    cluster.add(node("n1").cordoned_by("kured"));
    cluster.add(pod("reboots/kured-x2x7q", "n2").owned_by(&kured));
    let collect = "kubectl get nodes,pods -A --show-managed-fields -o json > nodes.json
                   kubectl get daemonsets -n kube-system -o json > daemonsets.json";
    cluster.shell(collect).run().success();
    assert_eq!(standing(&cluster, "n1 -f nodes.json,daemonsets.json"), "unverified: kured unverified");
}
