//! `cordon` and `uncordon`: named holds, beside people and controllers.

use crate::support::*;
use crate::triage::standing;

const GUARD: &str = "nodewright.nvidia.com/cordon_Nodemaint";

/// The node is schedulable, and no hold has left anything on it.
#[track_caller]
fn assert_clean(cluster: &Cluster, name: &str) {
    let node = cluster.node(name);
    let traces = ["nodemaint", "Nodemaint", "skip", "initial-state", "autoscaler", "karpenter"];
    assert_eq!(traces.iter().flat_map(|part| node.markers(part)).collect::<Vec<_>>(), [""; 0]);
    assert!(!node.is_cordoned(), "{name} is still cordoned");
}

/// Starts them all, then expects each to succeed.
#[track_caller]
pub fn all_at_once(cluster: &Cluster, commands: impl IntoIterator<Item = String>) {
    let running: Vec<_> = commands.into_iter().map(|command| cluster.nodemaint(&command).spawn()).collect();
    for process in running {
        process.wait().success();
    }
}

#[test]
fn a_node_stays_cordoned_until_its_last_holder_lets_go() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let as_colleague = |arguments: &str| cluster.nodemaint(arguments).user(&User::colleague()).run();
    let take = "cordon n1 --reason 'bad fan' --for 4h --yes";
    cluster.run(take).success();
    cluster.unchanged_by(|| {
        cluster.run(take).success().says("already held");
        as_colleague("uncordon n1 --yes").code(3).says("hold/operator");
        as_colleague("uncordon n1 --holder firmware --yes").success();
    });
    as_colleague("cordon n1 --holder firmware --reason flash --yes").success();

    let holds = cluster.run("status -o json").item("n1")["holds"].clone();
    let terms = |at: usize| ["holder", "user", "reason"].map(|field| holds[at][field].as_str().unwrap());
    assert_eq!(
        [terms(0), terms(1)],
        [["operator", "operator", "bad fan"], ["firmware", "colleague", "flash"]]
    );
    let time = |field: &str| holds[0][field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("expires").duration_since(time("since")).as_secs(), 4 * 3600);
    assert_eq!(cluster.node("n1").bit_writer(), Some("kubectl-nodemaint"));

    cluster.run("uncordon n1 --yes").success().says("stays cordoned");
    assert_eq!(standing(&cluster, "n1"), "held: hold/firmware active");
    as_colleague("uncordon n1 --holder firmware --yes").success();
    assert_clean(&cluster, "n1");
    cluster.unchanged_by(|| cluster.run("uncordon n1 --yes").success());
}

#[test]
fn twenty_holders_at_once_lose_no_update() {
    let cluster = Cluster::new();
    cluster.install(DriverOperator::gpu()).add_node("n1", "upgrade-required", DriverPod::Stale);
    let take = |job: u32| format!("cordon n1 --holder job-{job} --reason work --yes");
    let release = |job: u32| format!("uncordon n1 --holder job-{job} --yes");
    let held_by = |jobs: std::ops::Range<u32>| {
        format!("held: {}", jobs.map(|job| format!("hold/job-{job} active")).collect::<Vec<_>>().join(", "))
    };

    all_at_once(&cluster, (10..30).map(take));
    assert_eq!(standing(&cluster, "n1"), held_by(10..30));
    all_at_once(&cluster, (10..20).flat_map(|job| [release(job), take(job + 20)]));
    assert_eq!(standing(&cluster, "n1"), held_by(20..40));
    all_at_once(&cluster, (20..40).map(release));
    assert_clean(&cluster, "n1");
}

#[test]
fn a_cordon_of_a_person_or_an_unknown_program_outlasts_a_hold() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("by-hand");
    cluster.unverified_node("mystery");
    cluster.run("cordon by-hand mystery --reason fan --yes").success();
    cluster.run("uncordon by-hand mystery --yes").success().says("stays cordoned");
    assert_eq!(standing(&cluster, "by-hand"), "held: manual active");
    assert_eq!(standing(&cluster, "mystery"), "unverified: program/mystery-controller unverified");
}

#[test]
fn a_controller_at_work_is_told_of_a_hold_and_gets_the_cordon_back() {
    let cluster = Cluster::new();
    cluster.upgrading_node("gpu");
    cluster.install(DriverOperator::ofed()).add_node("ofed", "pod-restart-required", DriverPod::Starting);
    cluster.cordon_as(Driver::Ofed.manager(), "ofed");
    cluster.node_in_maintenance("serviced", "ops.example.com");
    cluster.rebooting_node("rebooting");
    cluster.nodewright_node("tuned");
    let is_set = |kind, id, key: &str| cluster.get(kind, id).annotation(key) == Some("true");
    let leaves_the_cordon_on = |name: &'static str| match name {
        "gpu" => is_set(Kind::Node, name, &Driver::Gpu.was_cordoned()),
        "ofed" => is_set(Kind::Node, name, &Driver::Ofed.was_cordoned()),
        "serviced" => is_set(Kind::Maintenance, "nvidia-operator-serviced", MAINTENANCE_RECORD),
        "tuned" => is_set(Kind::Node, name, GUARD),
        _ => {
            let kured = cluster.get(Kind::DaemonSet, "kube-system/kured");
            let lock: Value = serde_json::from_str(kured.annotation(KURED_LOCK).unwrap()).unwrap();
            lock["metadata"]["unschedulable"] == true
        }
    };
    for name in ["gpu", "ofed", "serviced", "rebooting", "tuned"] {
        let before = standing(&cluster, name);
        assert!(!leaves_the_cordon_on(name), "{name}");
        cluster.run(&format!("cordon {name} --reason fan --yes")).success().never_says("cannot be told");
        assert!(leaves_the_cordon_on(name), "{name} was not told");
        cluster.run(&format!("uncordon {name} --yes")).success().says("stays cordoned");
        assert!(!leaves_the_cordon_on(name), "{name} was not handed the cordon");
        assert_eq!(standing(&cluster, name), before);
    }
}

#[test]
fn a_hold_inherits_the_cordon_of_a_controller_that_finishes_first() {
    let cluster = Cluster::new();
    let id = cluster.node_in_maintenance("serviced", "ops.example.com");
    let gpu = cluster.upgrading_node("gpu");
    cluster.run("cordon serviced gpu --reason fan --yes").success();

    cluster.delete(Kind::Maintenance, &id);
    cluster.release_deleted_maintenances();
    gpu.set_pod("gpu", DriverPod::Ready);
    gpu.set_state("gpu", "upgrade-done");
    for name in ["serviced", "gpu"] {
        assert_eq!(standing(&cluster, name), "held: hold/operator active");
        cluster.run(&format!("uncordon {name} --yes")).success();
        assert_clean(&cluster, name);
    }
}

#[test]
fn a_controller_that_comes_under_a_hold_is_handed_the_cordon_and_lifts_it() {
    let cluster = Cluster::new();
    cluster.maintenance_operator(Liveness::Alive);
    cluster.free_nodes(&["n1"]);
    cluster.run("cordon n1 --reason fan --yes").success();
    let id = cluster.add(maintenance("n1", "ops.example.com")).id();
    cluster.make_maintenance_ready(&id);

    cluster.run("uncordon n1 --yes").success().says("stays cordoned");
    assert!(cluster.node("n1").is_cordoned());
    cluster.delete(Kind::Maintenance, &id);
    cluster.release_deleted_maintenances();
    assert!(!cluster.node("n1").is_cordoned());
    assert_eq!(standing(&cluster, "n1"), "free");
}

#[test]
fn with_several_controllers_left_none_is_handed_the_cordon_and_reset_lifts_it_after_them() {
    let cluster = Cluster::new();
    let id = cluster.node_in_maintenance("n1", "ops.example.com");
    let gpu = cluster.install(DriverOperator::gpu());
    gpu.manage("n1", "pod-restart-required", DriverPod::Starting);
    cluster.run("cordon n1 --reason fan --yes").success();
    cluster.run("uncordon n1 --yes").success().says("stays cordoned");

    cluster.delete(Kind::Maintenance, &id);
    cluster.release_deleted_maintenances();
    assert_eq!(standing(&cluster, "n1"), "held: upgrade/gpu active");
    assert_eq!(cluster.node("n1").annotation(&Driver::Gpu.was_cordoned()), Some("true"));
    gpu.set_pod("n1", DriverPod::Ready);
    gpu.set_state("n1", "upgrade-done");
    cluster.run("reset n1 --yes").success();
    assert_clean(&cluster, "n1");
}

#[test]
fn a_hold_skips_a_waiting_upgrade_and_takes_back_only_its_own_skip_label() {
    let cluster = Cluster::new();
    let (gpu, skip) = (cluster.install(DriverOperator::gpu()), Driver::Gpu.skip_label());
    gpu.add_node("queued", "upgrade-required", DriverPod::Stale);
    gpu.add_node("skipped", "upgrade-required", DriverPod::Stale);
    cluster.label(Kind::Node, "skipped", &skip, "true");

    cluster.run("cordon queued skipped --reason fan --yes").success();
    assert_eq!(cluster.node("queued").label(&skip), Some("true"));
    cluster.run("uncordon queued skipped --yes").success();
    assert_clean(&cluster, "queued");
    assert_eq!(cluster.node("skipped").label(&skip), Some("true"));
}

#[test]
fn a_controller_that_cannot_be_told_gets_a_warning_and_a_rerun_repairs_what_it_lifted() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["updating"]);
    cluster.start_rollout("worker", "updating");
    cluster.add_all([skyhook("old"), node("tuned").cordoned_by_skyhook("old")]);
    let take = "cordon updating tuned --reason fan --yes";
    cluster.run(take).success().stderr_has("mco cannot be told").stderr_has("skyhook/old cannot be told");

    cluster.finish_rollout("worker");
    assert_eq!(standing(&cluster, "updating"), "exposed: hold/operator active");
    cluster.run(take).success();
    assert_eq!(standing(&cluster, "updating"), "held: hold/operator active");
}

#[test]
fn an_override_must_name_every_claim_that_it_goes_past() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    cluster.run("cordon n1 --holder away --reason fan --yes").success();
    for (overrides, left) in [
        ("", "manual"),
        ("--override manual", "hold/away"),
        ("--override hold/away --override kured", "manual"),
    ] {
        cluster.unchanged_by(|| cluster.run(&format!("uncordon n1 {overrides} --yes")).code(3).says(left));
    }
    cluster
        .run("uncordon n1 --override manual --override hold/away --yes")
        .success()
        .stderr_has("overriding");
    assert_clean(&cluster, "n1");
}

#[test]
fn an_exclusive_hold_waits_until_nobody_else_holds_the_node() {
    let cluster = Cluster::new();
    cluster.hand_cordoned_node("n1");
    let take = cluster.nodemaint("cordon n1 --reason fan --exclusive --yes");
    let mut waiting = cluster.unchanged_by(|| {
        take.clone().arg("--timeout=1s").run().code(4).says("manual");
        let mut waiting = take.spawn();
        waiting.wait_for("Waiting");
        waiting
    });
    assert!(waiting.is_running());
    cluster.uncordon_as("kubectl", "n1");
    waiting.wait().success();
    assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
}

#[test]
fn keep_node_keeps_autoscalers_off_for_as_long_as_a_holder_wants_it() {
    const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    const KARPENTER: &str = "karpenter.sh/do-not-disrupt";
    let cluster = Cluster::new();
    cluster.add_all([node("n1"), node("pinned").annotation(AUTOSCALER, "true")]);
    cluster.run("cordon n1 pinned --reason fan --keep-node --yes").success();
    cluster.run("cordon n1 --holder other --reason fan --yes").success();
    let opt_outs =
        |name| [AUTOSCALER, KARPENTER].map(|key| cluster.node(name).annotation(key) == Some("true"));
    assert_eq!(opt_outs("n1"), [true, true]);

    cluster.run("uncordon n1 pinned --yes").success();
    assert_eq!((opt_outs("n1"), opt_outs("pinned")), ([false, false], [true, false]));
}

#[test]
fn many_nodes_get_one_prompt_and_one_failure_hides_no_other_result() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["a", "b", "c"]);
    let mut terminal = cluster.nodemaint("cordon a b c --reason rack").terminal();
    terminal.expect("cordon 3 nodes").expect("[y/N]").send_line("y");
    terminal.wait().success().says("node/a cordoned").says("node/b cordoned").says("node/c cordoned");

    let proxy = cluster.proxy();
    proxy.on(When::request("PATCH", "/nodes/b").always(), Fault::Status(403));
    let output = cluster.nodemaint("uncordon a b missing c --yes -o json").via(&proxy).run().code(1);
    let outcomes = output.json()["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| json!([result["object"], result["outcome"]]))
        .collect::<Value>();
    assert_eq!(
        outcomes,
        json!([["node/a", "done"], ["node/b", "failed"], ["node/missing", "failed"], ["node/c", "done"]])
    );
    assert_eq!(["a", "b", "c"].map(|name| cluster.node(name).is_cordoned()), [false, true, false]);
}

#[test]
fn a_server_dry_run_sends_every_kind_of_change_and_stores_none() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["busy"]);
    cluster.orphaned_node("orphan");
    cluster.node_in_maintenance("serviced", "ops.example.com");
    cluster.add(pod("web", "busy"));
    for (command, verb, resource) in [
        ("reset orphan", "patch", "nodes"),
        ("cordon serviced --reason fan", "patch", "nodemaintenances"),
        ("pool pause worker --reason freeze", "patch", "machineconfigpools"),
        ("requestors add busy --requestor hw.example.com", "create", "nodemaintenances"),
        ("requestors add serviced --requestor hw.example.com", "patch", "nodemaintenances"),
        ("requestors remove serviced --requestor ops.example.com", "delete", "nodemaintenances"),
        ("drain busy --reason fan --pause-pool", "create", "pods/eviction"),
        ("drain busy --reason fan --disable-eviction", "delete", "pods"),
    ] {
        for (mode, is_sent) in [("client", false), ("server", true)] {
            cluster.clear_audit();
            let output = cluster.unchanged_by(|| cluster.run(&format!("{command} --dry-run={mode}")));
            let audit = cluster.audit();
            let was_accepted =
                audit.iter().any(|seen| seen.verb == verb && seen.resource == resource && seen.code < 300);
            output
                .success()
                .says("dry run")
                .check(was_accepted == is_sent, &format!("{verb} {resource} sent: {is_sent}"));
        }
    }
    assert_eq!(cluster.run("history -o json").success().items().len(), 0);
    let unfit = cluster.nodemaint("reset orphan --dry-run=server").user(&User::reader());
    unfit.run().code(1).stderr_has("patch");
}

#[test]
fn a_hold_that_a_finishing_upgrade_lifts_is_put_back() {
    let cluster = Cluster::new();
    let gpu = cluster.install(DriverOperator::gpu());
    gpu.add_node("n1", "uncordon-required", DriverPod::Ready);
    gpu.cordon("n1");
    cluster.run("cordon n1 --reason fan --dry-run").success();
    let proxy = cluster.proxy();
    // The watch begins only once the hold has been read back. The operator had read the node before.
    proxy.before(When::watch_of(Kind::Node), move |api, _| {
        api.uncordon_as(Driver::Gpu.manager(), "n1");
        gpu.set_state("n1", "upgrade-done");
    });
    cluster
        .nodemaint("cordon n1 --reason fan --yes")
        .via(&proxy)
        .run()
        .success()
        .stderr_has("putting it back");
    assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");
    cluster.run("uncordon n1 --yes").success();
    assert_clean(&cluster, "n1");
}

#[test]
fn two_people_with_one_user_name_do_not_share_a_hold_unawares() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let proxy = cluster.proxy();
    proxy.hide_self_subject_review();
    let run_as =
        |person: &str, command: &str| cluster.nodemaint(command).env("USER", person).via(&proxy).run();
    run_as("alice", "cordon n1 --reason fan --yes").success();
    cluster.run("why n1").stdout_has("by alice@");
    cluster.unchanged_by(|| {
        run_as("bob", "cordon n1 --reason disk --yes").code(3).says("alice@").says("--holder");
        run_as("bob", "cordon n1 --reason fan --yes").code(3).says("alice@");
        run_as("bob", "uncordon n1 --yes").code(3).says("alice@");
    });
    run_as("bob", "cordon n1 --reason disk --holder bob --yes").success();
    run_as("alice", "cordon n1 --reason 'both fans' --yes").success();
    run_as("alice", "uncordon n1 --yes").success().never_says("Warning");
    assert_eq!(standing(&cluster, "n1"), "held: hold/bob active");
}

#[test]
fn a_rewrite_keeps_the_fields_that_a_newer_nodemaint_has_added() {
    const HOLDS: &str = "kubectl-nodemaint/holds";
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    let read = || serde_json::from_str::<Value>(cluster.node("n1").annotation(HOLDS).unwrap()).unwrap();
    cluster.run("cordon n1 --reason fan --yes").success();
    let mut stored = read();
    stored["later"] = json!({"a": [1]});
    stored["holds"][0]["ticket"] = json!(7);
    cluster.annotate(Kind::Node, "n1", HOLDS, stored.to_string().as_str());

    for command in [
        "cordon n1 --reason disk --holder other",
        "cordon n1 --reason 'both fans'",
        "uncordon n1 --holder other",
    ] {
        cluster.run(&format!("{command} --yes")).success();
    }
    stored["holds"][0]["reason"] = json!("both fans");
    stored["holds"][0]["changedBy"] = json!("operator");
    stored["holds"][0]["changedAt"] = read()["holds"][0]["changedAt"].clone();
    assert_eq!(read(), stored);
}

#[test]
fn the_printed_repair_changes_nothing_about_the_hold_and_a_release_names_who_is_left() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    cluster.nodemaint("cordon n1 --holder hw --yes --reason").arg("fan\nticket 88").run().success();
    let hold = || cluster.run("why n1 -o json").item("n1")["holds"][0].clone();
    let before = hold();
    cluster.uncordon_as("kubectl", "n1");
    cluster.run("why n1").says("kubectl nodemaint cordon n1 --holder hw\n");
    cluster.run("cordon n1 --holder hw --yes").success();
    assert_eq!(hold(), before);
    cluster.run("cordon n1 --reason disk --yes").success();
    assert_eq!(cluster.run("uncordon n1 --yes -o json").json()["results"][0]["claims"][0]["id"], "hold/hw");
}

#[test]
fn a_hold_that_describe_cut_is_not_called_damaged() {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    cluster.run("cordon n1 --holder hw --reason 'replace the third GPU' --yes").success();
    let description = cluster.kubectl("describe node n1").user(&User::admin()).run().success().stdout;
    cluster.nodemaint("why n1 -f -").stdin(description).run().says("third GPU").never_says("damaged");
}
