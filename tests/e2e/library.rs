//! The library and its example, beside the plugin.

#[path = "../../docs/examples/reconcile.rs"]
#[expect(dead_code, reason = "its main never ends")]
mod example;

use k8s_openapi::api::core::v1::Node;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use nodemaint::{Error, Operation};

use crate::support::*;

const LABEL: &str = "example.com/repair";

/// With the rights that the manual gives an operator.
fn with_a_client<T>(cluster: &Cluster, work: impl AsyncFnOnce(Client) -> T) -> T {
    with_a_client_of(&User::colleague(), cluster, work)
}

fn with_a_client_of<T>(user: &User, cluster: &Cluster, work: impl AsyncFnOnce(Client) -> T) -> T {
    let kubeconfig = Kubeconfig::from_yaml(&cluster.kubeconfig(user).to_string()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;
        work(Client::try_from(config).unwrap()).await
    })
}

fn reconcile(cluster: &Cluster) -> String {
    with_a_client(cluster, async |client| {
        let node = kube::Api::<Node>::all(client.clone()).get("n1").await.unwrap();
        example::reconcile(&client, &node).await.unwrap()
    })
}

fn run(cluster: &Cluster, operation: Result<Operation, Error>) -> anyhow::Result<String> {
    with_a_client(cluster, async |client| example::run(&client, &mut operation.unwrap()).await)
}

#[test]
fn the_node_is_uncordoned_only_when_the_example_and_the_plugin_have_both_released() {
    for example_leaves_first in [true, false] {
        let cluster = Cluster::new();
        cluster.add(node("n1").label(LABEL, "4520"));
        assert_eq!(reconcile(&cluster), "drained (0 pods evicted), held by hold/repair-operator");
        cluster.run("why n1").success().says("held by hold/repair-operator").says("repair 4520");
        cluster.run("history --shared").success().says("repair-operator");
        cluster.unchanged_by(|| reconcile(&cluster));

        cluster.run("cordon n1 --holder hw --reason fan --yes").success();
        cluster.label(Kind::Node, "n1", LABEL, None);
        let plugin = || drop(cluster.run("uncordon n1 --holder hw --yes").success());
        if example_leaves_first {
            assert_eq!(reconcile(&cluster), "released; stays cordoned for hold/hw");
            assert!(cluster.node("n1").is_cordoned());
            plugin();
        } else {
            plugin();
            assert!(cluster.node("n1").is_cordoned());
            assert_eq!(reconcile(&cluster), "uncordoned");
        }
        assert!(!cluster.node("n1").is_cordoned());
    }
}

#[test]
fn the_example_leaves_a_persons_cordon_on() {
    let cluster = Cluster::new();
    cluster.add(node("n1").label(LABEL, "4520").cordoned_by("kubectl"));
    reconcile(&cluster);
    cluster.label(Kind::Node, "n1", LABEL, None);
    assert_eq!(reconcile(&cluster), "released; stays cordoned for manual");
    assert!(cluster.node("n1").is_cordoned());
}

#[test]
fn the_library_resets_an_orphan_and_names_a_missing_node() {
    let cluster = Cluster::new();
    cluster.orphaned_node("n1");
    assert_eq!(run(&cluster, Operation::reset("n1", "janitor")).unwrap(), "uncordoned");
    cluster.run("why n1").success().says("n1 is free");
    let error = run(&cluster, Operation::reset("n2", "janitor")).unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(Error::NotFound(_))), "{error}");
}

#[test]
fn the_example_drains_around_a_daemon_and_is_refused_by_a_bare_pod() {
    let cluster = Cluster::new();
    cluster.add(node("n1").label(LABEL, "4520"));
    cluster.add_all([
        pod("web", "n1").pending(),
        cluster.daemon_pod("agent", "n1"),
        pod("notebook", "n1").bare(),
    ]);
    let error = run(&cluster, Operation::drain("n1", "repair-operator", "repair 4520", Default::default()))
        .unwrap_err();
    assert!(
        matches!(error.downcast_ref(), Some(Error::Refused(why)) if why.contains("pod/notebook")),
        "{error}"
    );
    cluster.purge(Kind::Pod, "notebook");
    assert_eq!(reconcile(&cluster), "drained (1 pod evicted), held by hold/repair-operator");
    assert_eq!(cluster.pods_on("n1"), ["default/agent"]);
}

#[test]
fn the_library_steps_an_upgrade() {
    let cluster = Cluster::new();
    cluster.add(node("idle"));
    crate::step::outdated_node(&cluster, &cluster.install(DriverOperator::gpu()), "n1");
    for state in ["upgrade-required", "cordon-required", "wait-for-jobs-required"] {
        assert_eq!(run(&cluster, Operation::step("n1", "robot", None)).unwrap(), format!("moved to {state}"));
    }
    assert!(cluster.node("n1").is_cordoned());
}

#[test]
fn with_a_role_that_may_not_list_the_configuration_the_library_releases_holds_and_resets_nothing() {
    let cluster = Cluster::new();
    let _policy = crate::policy::Installed::on(&cluster, "");
    cluster.free_nodes(&["n1"]);
    cluster.orphaned_node("orphan");
    let user = cluster.operator_without(&["list"], "configmaps");
    let run = |operation: Result<Operation, Error>| {
        with_a_client_of(&user, &cluster, async |client| example::run(&client, &mut operation.unwrap()).await)
    };
    run(Operation::hold("n1", "janitor", "fan")).unwrap();
    assert_eq!(run(Operation::release("n1", "janitor")).unwrap(), "uncordoned");
    let refusal = run(Operation::reset("orphan", "janitor")).unwrap_err();
    assert!(refusal.to_string().contains("you may not list configmaps"), "{refusal}");
}
