//! The admission policies, on a server that runs them.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;
use crate::triage::standing;

const HOLDS: &str = "kubectl-nodemaint/holds";
const KEPT_FOR: &str = "kubectl-nodemaint/kept-for";
const AS_A_PROGRAM: &str = "--as system:serviceaccount:ops:robot --as-group operators";
const AS_A_PERSON: &str = "--as night-shift --as-group operators";
/// The flags of `policy` that leave out the mutating policy, and that let the server decide.
const WITH_AND_WITHOUT: [&str; 2] = ["--server-version 1.30", ""];

/// The policies are in force for as long as this lives.
pub struct Installed<'c>(&'c Cluster);

fn admin(cluster: &Cluster, script: &str) -> Output {
    cluster.shell(&format!("set -e\n{script}")).user(&User::admin()).run()
}

/// A server takes a moment to notice a policy, so a held node of its own shows when it has.
pub fn await_policies(cluster: &Cluster, refuses: bool, stamps: bool) {
    cluster.add(node("probe").annotation(HOLDS, "held").cordoned_by("kubectl"));
    cluster.add(node("free-probe"));
    let dry_run = |name: &str, on: bool| {
        let path = format!("{}?dryRun=All", Kind::Node.path(name));
        cluster.request("PATCH", &path, &json!({"spec": {"unschedulable": on}}))
    };
    eventually("the server has noticed the policies", || {
        let stamped = dry_run("free-probe", true).is_ok_and(|node| node.to_string().contains("cordoned-by"));
        dry_run("probe", false).is_err() == refuses && stamped == stamps
    });
    ["probe", "free-probe"].iter().for_each(|name| cluster.purge(Kind::Node, name));
}

impl<'c> Installed<'c> {
    pub fn on(cluster: &'c Cluster, flags: &str) -> Self {
        admin(cluster, &format!("kubectl nodemaint policy {flags} | kubectl apply -f -")).success();
        await_policies(cluster, true, !flags.contains("--server-version"));
        Installed(cluster)
    }
}

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        admin(self.0, "kubectl nodemaint policy | kubectl delete --ignore-not-found -f -");
        await_policies(self.0, false, false);
    }
}

fn a_program_uncordons(cluster: &Cluster, name: &str) {
    let patch = r#"{"metadata":{"labels":{"done":"yes"}},"spec":{"unschedulable":null}}"#;
    admin(cluster, &format!("kubectl {AS_A_PROGRAM} patch node {name} --field-manager robot -p '{patch}'"))
        .success();
    assert_eq!(cluster.node(name).label("done"), Some("yes"));
}

#[test]
fn a_person_is_refused_and_a_program_never_is() {
    for flags in WITH_AND_WITHOUT {
        let (cluster, keeps) = (Cluster::new(), flags.is_empty());
        let _policy = Installed::on(&cluster, flags);
        cluster.pool_with_nodes("worker", &["n1"]);
        cluster.run("cordon n1 --holder repair --reason fan --pause-pool --yes").success();

        cluster.kubectl("uncordon n1").run().says("held by hold/repair").says("kubectl nodemaint why n1");
        let unpause = r#"patch machineconfigpool worker --type merge -p '{"spec":{"paused":false}}'"#;
        cluster.kubectl(unpause).run().code(1).says("hold/repair").says("why mcp/worker");
        assert!(cluster.node("n1").is_cordoned() && cluster.pool("worker").is_paused());
        cluster.label(Kind::Node, "n1", "ordinary", "write");
        cluster.set_node_ready("n1", false);

        a_program_uncordons(&cluster, "n1");
        assert_eq!(cluster.node("n1").annotation(KEPT_FOR), keeps.then_some("kubectl-nodemaint"));
        let why = admin(&cluster, "kubectl nodemaint why n1 -o json").item("n1");
        assert_eq!(why["enforcement"], if keeps { "everyone" } else { "people" });
        assert_eq!(why["verdict"], if keeps { "held" } else { "exposed" });
        assert_eq!(why["stamps"]["keptFrom"], json!(keeps.then_some("system:serviceaccount:ops:robot")));
        assert_eq!(why["stamps"]["cordonedBy"], json!(keeps.then_some("operator")));
        cluster.run("why n1").success().never_says("admission").never_says("enforced");
    }
}

#[test]
fn every_command_still_works_for_a_person_and_for_a_program() {
    for flags in WITH_AND_WITHOUT {
        let cluster = Cluster::new();
        let _policy = Installed::on(&cluster, flags);
        let gpu = cluster.install(DriverOperator::gpu());
        for (n, user) in [AS_A_PERSON, AS_A_PROGRAM].into_iter().enumerate() {
            let run = |command: &str, is_cordoned: bool| {
                let (name, command) = (format!("n{n}"), command.replace("NODE", &format!("n{n}")));
                cluster.nodemaint(&format!("{user} {command}")).user(&User::admin()).run().success();
                assert_eq!(cluster.node(&name).is_cordoned(), is_cordoned, "after {command}");
            };
            let name = format!("n{n}");
            cluster.orphaned_node(&name);
            run("reset NODE --yes", false);
            run("undo --yes", true);
            run("uncordon NODE --yes", false);
            run("cordon NODE --holder other --reason fan --yes", true);
            run("uncordon NODE --override hold/other --yes", false);
            run("run NODE --reason flash --yes -- true", false);

            gpu.manage(&name, "drain-required", DriverPod::Stale);
            gpu.cordon(&name);
            run("cordon NODE --reason fan --yes", true);
            run("uncordon NODE --yes", true);
            a_program_uncordons(&cluster, &name);
            assert!(!cluster.node(&name).is_cordoned(), "the cordon was handed over");
        }
    }
}

#[test]
fn why_names_who_cordoned_and_who_uncordoned_and_apply_still_prunes() {
    let cluster = Cluster::new();
    let policy = Installed::on(&cluster, "");
    cluster.free_nodes(&["n1"]);
    cluster.kubectl("cordon n1").user(&User::colleague()).run().success();
    cluster.run("why n1").says("colleague cordoned it").says("ask colleague");
    cluster.kubectl("uncordon n1").run().success();
    cluster.run("why n1").says("last uncordoned by the user operator").never_says("colleague");

    let apply = |labels: Value, spec: Value| {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "labels": labels}, "spec": spec});
        admin(&cluster, &format!("echo '{node}' | kubectl {AS_A_PROGRAM} apply --server-side -f -"))
            .success();
    };
    apply(json!({"first": "1", "second": "2"}), json!({"unschedulable": true}));
    cluster.run("cordon n1 --reason fan --yes").success();
    apply(json!({"second": "2"}), json!({}));
    assert!(cluster.node("n1").is_cordoned() && cluster.node("n1").label("first").is_none());
    apply(json!({}), json!({}));
    assert!(cluster.node("n1").is_cordoned() && cluster.node("n1").label("second").is_none());

    drop(policy);
    admin(&cluster, "kubectl nodemaint why n1 -o wide").says("Holds are not enforced here");
}

#[test]
fn the_machine_config_daemon_is_answered_by_the_policy_or_by_cordon() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["n1", "n2"]);
    let ask =
        |node| cluster.annotate(Kind::Node, node, &mco_key("desiredDrain"), "uncordon-rendered-worker-2");
    let hold =
        |node| admin(&cluster, &format!("kubectl nodemaint cordon {node} --holder hw --reason fan --yes"));
    cluster.start_rollout("worker", "n1");
    ask("n1");
    hold("n1").success().never_says("cannot be told");

    let _policy = Installed::on(&cluster, "");
    cluster.start_rollout("worker", "n2");
    hold("n2").success().says("expect a reboot").never_says("will uncordon");
    ask("n2");
    for name in ["n1", "n2"] {
        assert_eq!(
            cluster.node(name).annotation(&mco_key("lastAppliedDrain")),
            Some("uncordon-rendered-worker-2")
        );
        assert_eq!(standing(&cluster, name), "held: hold/hw active");
        cluster.run("doctor -o wide").never_says("cordon-at-risk");
        cluster.run(&format!("uncordon {name} --holder hw --yes")).success();
        assert!(!cluster.node(name).is_cordoned());
    }
}

#[test]
fn a_kept_cordon_stays_its_owners_unless_that_one_has_let_go() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.free_nodes(&["own", "other"]);
    admin(&cluster, &format!("kubectl {AS_A_PROGRAM} cordon own; kubectl {AS_A_PERSON} cordon other"))
        .success();
    cluster.run("cordon own other --reason fan --yes").success();
    for name in ["own", "other"] {
        a_program_uncordons(&cluster, name);
        // A later program's uncordon changes nothing about that.
        a_program_uncordons_as_another_user(&cluster, name);
        assert_eq!((cluster.node(name).is_cordoned(), cluster.node(name).bit_writer()), (true, None));
    }
    cluster.run("uncordon own other --yes").success();
    assert_eq!([standing(&cluster, "own"), standing(&cluster, "other")], ["free", "held: manual active"]);
}

#[test]
fn only_the_owner_that_gave_up_lets_go_however_it_writes() {
    let cluster = Cluster::new();
    let write = |program: &str, name: &str, spec: &str| {
        let node = format!(
            r#"{{"apiVersion":"v1","kind":"Node","metadata":{{"name":"{name}"}},"spec":{{{spec}}}}}"#
        );
        let user = format!("--as system:serviceaccount:ops:robot-{program} --as-group operators");
        let apply = format!("apply --server-side --force-conflicts --field-manager {program} -f -");
        let patch = format!("patch node {name} --field-manager {program} -p '{{\"spec\":{{{spec}}}}}'");
        let verb = if spec.ends_with("null") { patch } else { apply };
        admin(&cluster, &format!("echo '{node}' | kubectl {user} {verb}")).success();
    };
    let (on, off) = (r#""unschedulable":true"#, r#""unschedulable":null"#);
    let _policy = Installed::on(&cluster, "");
    for (name, steps, left) in [
        ("joins", &[("hold", ""), ("a", on), ("a", off)][..], "free"),
        // It still owns the field, and would change nothing by applying `true`, so it may want the cordon.
        (
            "applies-false",
            &[("hold", ""), ("a", on), ("a", r#""unschedulable":false"#)],
            "unverified: program/a unverified",
        ),
        ("both", &[("a", on), ("b", on), ("hold", ""), ("a", ""), ("b", "")], "free"),
        (
            "one",
            &[("a", on), ("b", on), ("hold", ""), ("a", ""), ("a", off)],
            "unverified: program/b unverified",
        ),
    ] {
        cluster.free_nodes(&[name]);
        for (who, spec) in steps {
            match *who {
                "hold" => drop(cluster.run(&format!("cordon {name} --reason fan --yes")).success()),
                program => write(program, name, spec),
            }
        }
        assert!(cluster.node(name).is_cordoned());
        cluster.run(&format!("uncordon {name} --yes")).success();
        assert_eq!(standing(&cluster, name), left, "{name}");
    }
}

const CORDON: &str = r#"{"spec":{"unschedulable":true}}"#;
const UNCORDON: &str = r#"{"spec":{"unschedulable":null}}"#;

/// A patch by the service account `robot`, from a pod of this name.
fn robot_patches(cluster: &Cluster, name: &str, pod: &str, manager: &str, patch: &str) {
    let mut kubeconfig = cluster.kubeconfig(&User::admin());
    let user = &mut kubeconfig["users"][0]["user"];
    user["as"] = json!("system:serviceaccount:ops:robot");
    user["as-groups"] = json!([OPERATORS]);
    user["as-user-extra"] = json!({"authentication.kubernetes.io/pod-name": [pod]});
    let command = format!("patch node {name} --field-manager {manager} -p '{patch}'");
    cluster.kubectl(&command).kubeconfig(kubeconfig).run().success();
}

#[test]
fn a_program_that_has_let_go_gets_the_cordon_back_when_it_may_be_cordoning_again() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    let with_a_ticket = r#"{"metadata":{"labels":{"ticket":"2"}},"spec":{"unschedulable":true}}"#;
    let finishes = r#"{"metadata":{"labels":{"state":"done"}}}"#;
    let tidies_up = r#"{"metadata":{"labels":{"state":null}}}"#;
    let theirs = "unverified: program/fleetd unverified";
    for (name, patches, left) in [
        ("again", &[CORDON][..], theirs),
        ("marked", &[with_a_ticket], theirs),
        ("done-twice", &[CORDON, UNCORDON], "free"),
        ("thrice", &[CORDON, UNCORDON, CORDON], theirs),
        ("finishes", &[finishes], "free"),
        ("tidies-up", &[tidies_up], "free"),
    ] {
        cluster.add(node(name).label("state", "repair"));
        robot_patches(&cluster, name, "pod-1", "fleetd", CORDON);
        cluster.run(&format!("cordon {name} --reason fan --yes")).success();
        robot_patches(&cluster, name, "pod-1", "fleetd", UNCORDON);
        a_program_uncordons_as_another_user(&cluster, name);
        for patch in patches {
            robot_patches(&cluster, name, "pod-1", "fleetd", patch);
        }
        cluster.run(&format!("uncordon {name} --yes")).success();
        assert_eq!(standing(&cluster, name), left, "{name}");
    }
}

fn a_program_uncordons_as_another_user(cluster: &Cluster, name: &str) {
    admin(cluster, &format!("kubectl --as eks:node-manager --as-group operators uncordon {name}")).success();
}

#[test]
fn another_job_under_the_same_service_account_gives_no_cordon_away() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    for (name, cordoner, lifter, lifters_pod, left) in [
        ("same-pod", "kubectl", "kubectl", "pod-1", "free"),
        ("other-pod", "kubectl", "kubectl", "pod-2", "held: manual active"),
        ("restarted", "fleetd", "fleetd", "pod-2", "free"),
        ("other-program", "fleetd", "burn-in", "pod-2", "unverified: program/fleetd unverified"),
        ("named-like-the-user", "robot", "burn-in", "pod-2", "unverified: program/robot unverified"),
    ] {
        cluster.free_nodes(&[name]);
        robot_patches(&cluster, name, "pod-1", cordoner, CORDON);
        cluster.run(&format!("cordon {name} --reason fan --yes")).success();
        robot_patches(&cluster, name, lifters_pod, lifter, UNCORDON);
        cluster.run(&format!("uncordon {name} --yes")).success();
        assert_eq!(standing(&cluster, name), left, "{name}");
    }
}

#[test]
fn a_person_can_give_up_their_own_cordon_under_a_hold_and_nobody_elses() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.free_nodes(&["n1"]);
    let colleague = |command: &str| cluster.kubectl(command).user(&User::colleague()).run();
    colleague("cordon n1").success().never_says("Warning");
    cluster.run("cordon n1 --holder hw --reason fan --yes").success();

    cluster.kubectl("uncordon n1").run().says("held by hold/hw").never_says("given up");
    colleague("uncordon n1").success().says("stays cordoned");
    assert_eq!(standing(&cluster, "n1"), "held: hold/hw active");
    colleague("uncordon n1").says("held by hold/hw");
    cluster.run("uncordon n1 --holder hw --yes").success();
    assert_eq!(standing(&cluster, "n1"), "free");
}

#[test]
fn without_the_mutating_policy_a_person_gives_up_their_cordon_by_adopting_it() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "--server-version 1.30");
    cluster.hand_cordoned_node("n1");
    cluster.run("cordon n1 --holder hw --reason fan --yes").success();
    cluster.run("cordon n1 --adopt manual --reason done --yes").success();
    cluster.run("uncordon n1 --yes").success();
    cluster.run("uncordon n1 --holder hw --yes").success();
    assert_eq!(standing(&cluster, "n1"), "free");
}

/// Saves the object as it is now, in a form that `kubectl replace` takes at any later time.
fn save_manifest(cluster: &Cluster, object: &Object) {
    let mut manifest = object.0.clone();
    manifest["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "resourceVersion" && key != "managedFields");
    cluster.sandbox().write("old.json", manifest.to_string());
}

#[test]
fn an_old_manifest_ends_no_hold() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    let gpu = cluster.install(DriverOperator::gpu());
    cluster.free_nodes(&["n1"]);
    gpu.manage("n1", "upgrade-required", DriverPod::Stale);
    for earlier_hold in [false, true] {
        if earlier_hold {
            cluster.run("cordon n1 --holder earlier --reason fan --yes").success();
        }
        save_manifest(&cluster, &cluster.node("n1"));
        cluster.run("uncordon n1 --holder earlier --yes").success();
        cluster.run("cordon n1 --holder hw --reason fan --keep-node --yes").success();
        let held = cluster.node("n1");

        admin(&cluster, "kubectl --as system:kube-robot --as-group system:masters replace -f old.json")
            .success();
        let replaced = cluster.node("n1");
        assert_eq!(standing(&cluster, "n1"), "held: hold/hw active");
        assert_eq!(replaced.markers("skip"), held.markers("skip"));
        assert_eq!(replaced.markers("do-not-disrupt"), held.markers("do-not-disrupt"));
        assert_eq!(replaced.annotation(HISTORY), held.annotation(HISTORY));
        cluster.run("uncordon n1 --holder hw --yes").success();
        assert!(!cluster.node("n1").is_cordoned());
    }
}

#[test]
fn an_old_manifest_does_not_give_a_persons_cordon_to_the_holds() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.free_nodes(&["n1"]);
    save_manifest(&cluster, &cluster.node("n1"));
    cluster.kubectl("cordon n1").user(&User::colleague()).run().success();
    cluster.run("cordon n1 --reason fan --yes").success();
    for _ in 0..2 {
        admin(&cluster, "kubectl --as system:kube-robot --as-group system:masters replace -f old.json")
            .success();
    }
    cluster.run("uncordon n1 --yes").success();
    assert_eq!(standing(&cluster, "n1"), "held: manual active");
}

#[test]
fn a_persons_old_manifest_is_refused_and_anyone_can_remove_a_hold_on_purpose() {
    for flags in WITH_AND_WITHOUT {
        let cluster = Cluster::new();
        let _policy = Installed::on(&cluster, flags);
        cluster.free_nodes(&["n1"]);
        save_manifest(&cluster, &cluster.node("n1"));
        for user in [AS_A_PERSON, AS_A_PROGRAM] {
            cluster.run("cordon n1 --holder hw --reason fan --yes").success();
            admin(&cluster, "kubectl replace -f old.json").code(1).says("held by hold/hw");
            admin(&cluster, &format!("kubectl {user} annotate node n1 {HOLDS}-; kubectl {user} uncordon n1"))
                .success();
            assert_eq!(standing(&cluster, "n1"), "free");
        }
    }
}

#[test]
fn a_persons_old_manifest_is_refused_also_if_it_has_the_cordon() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.hand_cordoned_node("n1");
    save_manifest(&cluster, &cluster.node("n1"));
    cluster.run("cordon n1 --holder hw --reason fan --yes").success();
    admin(&cluster, "kubectl replace -f old.json").code(1).says("held by hold/hw");
}

/// One pass of Flux's kustomize-controller over the pool `worker`, with this `spec` in Git. Unless the pool says
/// `merge`, it first takes over the fields of every manager whose name begins with `kubectl`.
fn flux_applies(cluster: &Cluster, spec: Value) {
    let mut pool = cluster.pool("worker");
    if pool.annotation("kustomize.toolkit.fluxcd.io/ssa") != Some("merge") {
        let entries = pool.0["metadata"]["managedFields"].as_array_mut().unwrap();
        let is_kubectls = |entry: &Value| entry["manager"].as_str().unwrap().starts_with("kubectl");
        if let Some(mut taken) = entries.iter().find(|entry| is_kubectls(entry)).cloned() {
            taken["manager"] = json!("kustomize-controller");
            taken["operation"] = json!("Apply");
            entries.retain(|entry| !is_kubectls(entry) && entry["manager"] != "kustomize-controller");
            entries.push(taken);
            cluster.patch(Kind::Pool, "worker", json!({"metadata": {"managedFields": entries}}));
        }
    }
    let manifest = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfigPool",
        "metadata": {"name": "worker"},
        "spec": spec,
    });
    let apply = "apply --server-side --force-conflicts --field-manager kustomize-controller -f -";
    admin(cluster, &format!("echo '{manifest}' | kubectl {AS_A_PROGRAM} {apply}")).success();
}

#[test]
fn flux_is_told_to_leave_a_hold_alone_for_as_long_as_it_lasts() {
    let cluster = Cluster::new();
    cluster.pool_with_nodes("worker", &["n1"]);
    cluster.label(Kind::Pool, "worker", "kustomize.toolkit.fluxcd.io/name", "cluster");
    for own_setting in [None, Some("merge")] {
        cluster.annotate(Kind::Pool, "worker", "kustomize.toolkit.fluxcd.io/ssa", own_setting);
        cluster.run("cordon n1 --holder hw --reason fan --pause-pool --yes").success();
        flux_applies(&cluster, json!({}));
        assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/hw active");

        cluster.run("uncordon n1 --holder hw --yes").success();
        let pool = cluster.pool("worker");
        assert!(!pool.is_paused() && pool.markers("told-flux").is_empty());
        assert_eq!(pool.annotation("kustomize.toolkit.fluxcd.io/ssa"), own_setting);
    }
}

#[test]
fn the_policy_keeps_a_pools_hold_and_pause_from_git_but_lets_a_controller_unpause() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.pool_with_nodes("worker", &["n1"]);
    let pause = || cluster.run("pool pause worker --holder hw --reason freeze --yes").success();
    let unpause = || cluster.run("pool unpause worker --holder hw --yes").success();

    pause();
    flux_applies(&cluster, json!({}));
    assert_eq!(standing(&cluster, "mcp/worker"), "held: hold/hw active");
    unpause();
    assert_eq!(standing(&cluster, "mcp/worker"), "free");

    pause();
    flux_applies(&cluster, json!({"paused": false}));
    assert!(cluster.pool("worker").is_paused());
    unpause();
    flux_applies(&cluster, json!({"paused": false}));
    assert_eq!(standing(&cluster, "mcp/worker"), "free");

    pause();
    let patch =
        r#"patch machineconfigpool worker --type merge --field-manager sriov -p '{"spec":{"paused":false}}'"#;
    admin(&cluster, &format!("kubectl {AS_A_PROGRAM} {patch}")).success();
    assert_eq!(standing(&cluster, "mcp/worker"), "exposed: hold/hw active");
}

#[test]
fn a_stamp_of_an_earlier_cordon_gives_no_cordon_away() {
    let cluster = Cluster::new();
    let long_ago = format!("system:serviceaccount:ops:robot {}", ago(9000));
    let stale = node("n1").annotation("kubectl-nodemaint/cordoned-by", &long_ago);
    cluster.add(stale.annotation("kubectl-nodemaint/kept-from", &long_ago).annotation(KEPT_FOR, "kured"));
    let taint =
        json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": ago(0)});
    cluster.patch_as(
        "kubectl",
        Kind::Node,
        "n1",
        json!({"spec": {"unschedulable": true, "taints": [taint]}}),
    );
    cluster.run("cordon n1 --reason fan --yes").success();
    let _policy = Installed::on(&cluster, "");
    a_program_uncordons(&cluster, "n1");
    cluster.run("uncordon n1 --yes").success();
    assert_eq!(standing(&cluster, "n1"), "held: manual active");
}

#[test]
fn neither_a_stamp_nor_the_history_stops_a_change_that_has_no_room_for_it() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.add(node("n1").annotation("big", &"x".repeat(262_120)));
    cluster.cordon_as("kured", "n1");
    cluster.run("reset n1 --yes").success();
    assert!(!cluster.node("n1").is_cordoned());
}

#[test]
fn enforced_is_said_only_of_what_the_server_does() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    cluster.free_nodes(&["n1"]);
    cluster.run("cordon n1 --reason fan --yes").success();
    let why = || admin(&cluster, "kubectl nodemaint why n1");
    why().says("enforced against people and programs").never_says("of an older release");
    admin(
        &cluster,
        "kubectl annotate mutatingadmissionpolicy nodemaint-keep --overwrite kubectl-nodemaint/revision=2",
    )
    .success();
    why().says("of an older release").says("and programs");
    admin(&cluster, "kubectl annotate mutatingadmissionpolicy nodemaint-keep kubectl-nodemaint/revision-")
        .success();
    why().says("of an older release").never_says("and programs");
    for (kind, spec) in [
        ("validatingadmissionpolicybinding", r#"{"validationActions": ["Warn"]}"#),
        ("validatingadmissionpolicy", r#"{"validations": [{"expression": "true"}]}"#),
    ] {
        admin(&cluster, "kubectl nodemaint policy | kubectl apply -f -").success();
        admin(
            &cluster,
            &format!("kubectl patch {kind} nodemaint-holds --type merge -p '{{\"spec\": {spec}}}'"),
        )
        .success();
        eventually("why notices", || {
            admin(&cluster, "kubectl nodemaint why n1 -o wide").mentions("not enforced here")
        });
    }
    assert!(cluster.node("n1").is_cordoned());
    admin(&cluster, &format!("kubectl nodemaint {AS_A_PROGRAM} policy")).says("counts as a program");
}

/// What nodemaint writes, with hostile texts, and then perhaps damaged or from a newer release.
fn annotations() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(vec![
        "\"",
        "\\",
        "\n",
        "\u{1b}",
        "}",
        "]",
        "é",
        "x",
        r#","released":true"#,
        r#""released":true}]}"#,
        r#"{"holder":"y""#,
    ]);
    let text = prop::collection::vec(pieces, 1..5).prop_map(|pieces| json!(pieces.concat()));
    let extras = prop::sample::select(vec![
        "",
        r#","keepNode":true,"nodes":["a","b"]"#,
        r#","later":{"a":1,"b":"c"}"#,
    ]);
    let hold = (text.clone(), text, prop::bool::weighted(0.7), extras).prop_map(|(holder, reason, released, extra)| {
        let released = if released { r#","released":true"# } else { "" };
        format!(r#"{{"holder":{holder},"reason":{reason},"user":"u","since":"2026-01-01T00:00:00Z"{released}{extra}}}"#)
    });
    let rest = prop::sample::select(vec![
        "",
        r#","takeover":{"writer":"manager","from":["upgrade/ofed"]},"told":["kured"]"#,
    ]);
    (prop::collection::vec(hold, 0..3), rest, 0..10, any::<prop::sample::Index>()).prop_map(
        |(holds, rest, damage, at)| {
            let whole = format!(r#"{{"version":1,"holds":[{}]{rest}}}"#, holds.join(","));
            match damage {
                0 => whole.chars().take(at.index(whole.chars().count())).collect(),
                1 => whole.replacen("\"version\":1", "\"version\":2", 1),
                2 => whole.replacen(",\"user\":\"u\"", "", 1),
                3 => whole.replacen("2026-01-01T00:00:00Z", "yesterday", 1),
                _ => whole,
            }
        },
    )
}

#[test]
fn the_policy_and_the_library_agree_on_whether_a_node_is_held() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, "");
    let mut runner = TestRunner::deterministic();
    let mut texts: Vec<_> =
        (0..150).map(|_| annotations().new_tree(&mut runner).unwrap().current()).collect();
    texts.push(format!(r#"{{"version":1,"holds":[{{"holder":"{}"}}]}}"#, "long".repeat(50_000)));
    let name = |at: usize| format!("n{at}");
    cluster.add_all(
        texts
            .iter()
            .enumerate()
            .map(|(at, text)| node(&name(at)).annotation(HOLDS, text).cordoned_by("kubectl")),
    );

    let status = cluster.run("status -o json").success();
    let mut held = 0;
    for (at, text) in texts.iter().enumerate() {
        let claims = status.item(&name(at))["claims"].as_array().unwrap().clone();
        let is_held = claims.iter().any(|claim| claim["id"].as_str().unwrap().starts_with("hold/"));
        let uncordon =
            cluster.request("PATCH", &Kind::Node.path(&name(at)), &json!({"spec": {"unschedulable": null}}));
        assert_eq!(uncordon.is_err(), is_held, "{text:.300}");
        held += usize::from(is_held);
    }
    assert!((40..110).contains(&held), "both answers must be common, and {held} are held");
}

#[test]
fn other_users_can_be_declared_programs_and_bad_flags_are_refused() {
    let cluster = Cluster::new();
    let _policy = Installed::on(&cluster, r"--programs '^colleague$|^bot-\d+'");
    cluster.free_nodes(&["n1"]);
    cluster.run("cordon n1 --reason fan --yes").success();
    cluster.kubectl("uncordon n1").user(&User::colleague()).run().success().never_says("held");
    assert_eq!(standing(&cluster, "n1"), "held: hold/operator active");

    cluster.run("policy --programs '('").code(2).says("no regular expression");
    cluster.run("policy --programs ''").code(2);
    cluster.run("policy --server-version 1.29").code(1).says("1.30");
    cluster.run("policy --demo").code(2).says("--server-version");
    Sandbox::new()
        .run("policy --server-version v1.36.1-eks")
        .success()
        .says("MutatingAdmissionPolicyBinding");
}
