//! `reset` frees what is provably orphaned, and nothing else.

use crate::support::*;
use crate::triage::standing;

const POOL_MARKER: &str = "maintenance.nvidia.com/mcp-paused";

pub fn cordoned(cluster: &Cluster) -> Vec<String> {
    cluster.list(Kind::Node).iter().filter(|node| node.is_cordoned()).map(Object::id).collect()
}

fn orphan(name: &str) -> Draft {
    node(name).cordoned_by_nodewright("retired")
}

#[test]
fn only_orphans_are_freed_and_a_second_run_writes_nothing() {
    let cluster = Cluster::new();
    cluster.add(orphan("orphan").annotation("example.com/note", "kept"));
    cluster.add(
        node("by-hand").annotation("nodewright.nvidia.com/cordon_retired", "true").cordoned_by("kubectl"),
    );
    cluster.unverified_node("mystery");
    cluster.upgrading_node("upgrading");
    cluster.node_in_maintenance("serviced", "ops.example.com");

    cluster.run("reset --all --yes").success().stdout_has("node/orphan uncordoned");
    assert_eq!(cordoned(&cluster), ["by-hand", "mystery", "serviced", "upgrading"]);
    assert_eq!(cluster.node("orphan").markers("nodewright"), [""; 0]);
    assert_eq!(cluster.node("orphan").annotation("example.com/note"), Some("kept"));
    assert_eq!(standing(&cluster, "by-hand"), "held: manual active");
    cluster.unchanged_by(|| {
        cluster.run("reset --all --yes").success();
        cluster.run("reset orphan by-hand mystery serviced upgrading --yes").success();
    });
}

#[test]
fn nothing_is_applied_without_consent() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    cluster.unchanged_by(|| {
        cluster.run("reset n1").code(3).stdout_has("uncordon").stderr_has("--yes");
        let refused = cluster.run("reset n1 -o json").code(3);
        assert!(refused.json()["refusal"].is_string() && refused.items()[0]["applied"] == false, "{refused}");
        cluster.run("reset n1 --dry-run").success().stdout_has("uncordon");
        for answer in ["n", ""] {
            let mut terminal = cluster.nodemaint("reset n1").terminal();
            terminal.expect("[y/N]").send_line(answer);
            terminal.wait().code(3).says("Nothing was changed");
        }
    });
    let mut terminal = cluster.nodemaint("reset n1").terminal();
    terminal.expect("[y/N]").send_line("y");
    terminal.wait().success();
    assert!(!cluster.node("n1").is_cordoned());
}

#[test]
fn a_node_that_is_taken_while_the_prompt_waits_stays_cordoned() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    let mut terminal = cluster.nodemaint("reset n1").terminal();
    terminal.expect("uncordon").expect("[y/N]");
    cluster.nodewright_takes("n1");
    terminal.send_line("y");
    terminal.wait().success().says("skyhook/tuning");
    assert_eq!(cordoned(&cluster), ["n1"]);
    assert_eq!(standing(&cluster, "n1"), "held: skyhook/tuning active");
}

#[test]
fn a_node_that_is_taken_just_before_the_patch_is_never_uncordoned() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    let proxy = cluster.proxy();
    proxy.before(When::write(1), |api, _| api.nodewright_takes("n1"));
    proxy.after(When::write_of(Kind::Node).always(), |api, _| assert!(api.node("n1").is_cordoned()));

    cluster.nodemaint("reset n1 --yes").via(&proxy).run().success().says("skyhook/tuning");
    assert_eq!(proxy.writes()[0].json()["spec"], json!({"unschedulable": null}));
    assert_eq!(standing(&cluster, "n1"), "held: skyhook/tuning active");
}

#[test]
fn the_cordon_is_put_back_for_a_party_that_joins_unseen() {
    let cluster = Cluster::new();
    cluster.maintenance_operator(Liveness::Alive);
    cluster.orphaned_node("orphan");
    cluster.free_nodes(&["held"]);
    cluster.run("cordon held --reason fan --yes").success();
    for (command, name) in [("reset", "orphan"), ("uncordon", "held")] {
        let proxy = cluster.proxy();
        // The operator finds the node cordoned, so it writes nothing that the patch's guard would notice.
        proxy.before(When::write(1), move |api, _| {
            api.make_maintenance_ready(&api.add(maintenance(name, "ops.example.com")).id());
        });
        proxy.after(When::write(1), move |api, _| assert!(!api.node(name).is_cordoned()));
        let output = cluster.nodemaint(&format!("{command} {name} --yes")).via(&proxy).run();
        output.success().stderr_has("putting the cordon back");
        assert!(cluster.node(name).is_cordoned());

        cluster.delete(Kind::Maintenance, &format!("nvidia-operator-{name}"));
        cluster.release_deleted_maintenances();
        cluster.run(&format!("reset {name} --yes")).success();
        assert_eq!(standing(&cluster, name), "free");
    }
}

#[test]
fn a_scheduled_run_takes_only_old_cordons_and_the_oldest_first() {
    let cluster = Cluster::new();
    let hours = [("a-young", 1), ("b-old", 5), ("c-oldest", 9), ("d-older", 7)];
    cluster.add_all(hours.map(|(name, hours)| orphan(name).cordoned_since(hours * 3600)));
    cluster.orphaned_node("e-undated");

    cluster.run("reset --all --older-than 2h --max 2 --yes").success().says("--max");
    assert_eq!(cordoned(&cluster), ["a-young", "b-old", "e-undated"]);
    cluster.run("reset --all --older-than 2h --yes").success();
    assert_eq!(cordoned(&cluster), ["a-young", "e-undated"]);
    cluster.unchanged_by(|| cluster.run("reset --all --max 0 --yes").success());
}

#[test]
fn a_node_that_looks_unwell_is_reset_only_by_name() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu());
    cluster.add_all([orphan("down").not_ready(), orphan("driver"), orphan("validator"), orphan("well")]);
    gpu.manage("driver", "upgrade-done", DriverPod::Crashing);
    gpu.set_validator("validator", false);

    let before = cluster.fingerprint();
    cluster.run("reset -l kubernetes.io/os=linux --yes").success().says("not Ready").says("is not ready");
    let mut changed = cluster.changed_since(&before);
    changed.retain(|(kind, _)| *kind != Kind::Event);
    assert_eq!(changed, [(Kind::Node, "well".to_owned())]);

    for name in ["down", "driver", "validator"] {
        cluster.run(&format!("reset {name} --yes")).success().stderr_has("may not be fit");
    }
    assert_eq!(cordoned(&cluster), [""; 0]);
}

#[test]
fn keep_cordon_turns_an_orphaned_cordon_into_a_hold_without_ever_lifting_it() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    let proxy = cluster.proxy();
    proxy.after(When::write(1).always(), |api, _| assert!(api.node("n1").is_cordoned()));
    cluster.nodemaint("reset n1 --keep-cordon --reason 'check first' --yes").via(&proxy).run().success();
    assert_ne!(proxy.fired(), 0);
    assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
    cluster.run("why n1").stdout_has("check first");

    cluster.run("uncordon n1 --yes").success();
    assert_eq!(standing(&cluster, "n1"), "free");
}

#[test]
fn a_leaked_pause_is_lifted_only_when_its_pool_is_named() {
    let cluster = Cluster::new();
    cluster.maintenance_operator(Liveness::Alive);
    cluster.pool_with_nodes("worker", &["w1"]);
    let leak = json!({"metadata": {"annotations": {POOL_MARKER: "true"}}, "spec": {"paused": true}});
    cluster.patch_as("manager", Kind::Pool, "worker", leak);
    cluster.render_new_config("worker");
    cluster.add(pool("frozen").paused_by("kubectl-patch"));
    assert_eq!(standing(&cluster, "mcp/worker"), "orphaned: maintenance-operator orphaned");

    cluster.unchanged_by(|| cluster.run("reset --all --yes").success());
    cluster.run("reset mcp/worker mcp/frozen --yes").success().stderr_has("reboot").stderr_has("w1");
    let worker = cluster.pool("worker");
    assert!(!worker.is_paused() && worker.annotation(POOL_MARKER).is_none(), "{worker:?}");
    assert!(cluster.pool("frozen").is_paused());
}
