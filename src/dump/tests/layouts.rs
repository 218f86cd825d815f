//! What each collector's layout can prove absent.

use super::*;

fn within(kind: Kind, namespace: &str) -> Query {
    Query::all(kind).within(namespace)
}

fn named(kind: &str, names: &[&str]) -> String {
    let items: Vec<_> = names.iter().map(|name| json!({"metadata": {"name": name}})).collect();
    json!({"kind": kind, "apiVersion": "v1", "items": items}).to_string()
}

#[test]
fn kubectl_get_covers_the_kinds_that_it_shows_and_no_others() {
    let objects = list(&[object(Kind::Node, "a"), object(Kind::Pod, "ml/b")]);
    let dump =
        parse(objects + &typed_list(Kind::Skyhook, &[]) + &typed_list(Kind::Maintenance, &[])).unwrap();
    let covered: Vec<_> = Kind::ALL.iter().copied().filter(|kind| dump.covers(Query::all(*kind))).collect();
    assert_eq!(covered, [Kind::Node, Kind::Pod, Kind::Maintenance, Kind::Skyhook]);
}

#[test]
fn a_kind_of_the_same_name_in_another_group_is_foreign() {
    let foreign = json!({"apiVersion": "longhorn.io/v1", "kind": "Node", "metadata": {"name": "disk"}});
    assert_eq!(parse(list(&[foreign, object(Kind::Node, "a")])).unwrap().names(Kind::Node), ["a"]);
}

#[test]
fn one_page_of_a_list_proves_nothing_absent() {
    let page = json!({"apiVersion": "v1", "kind": "List", "metadata": {"continue": "next"},
        "items": [object(Kind::Skyhook, "a")]});
    let dump = parse(format!("{}{page}", one_node())).unwrap();
    assert!(dump.names(Kind::Skyhook) == ["a"] && !dump.covers(Query::all(Kind::Skyhook)));
    assert!(dump.warnings[0].contains("one page of a longer list"));
}

#[test]
fn a_cluster_info_stream_covers_only_the_namespaces_that_it_shows() {
    let quoted = object(Kind::Node, "quoted");
    let logs = format!(
        "==== START logs for container a of pod b/c ====\n{quoted}\n{{\"cut==== END logs for a ====\n"
    );
    for name in ["kubectl/cluster-info-json.txt", "kubectl/cluster-info-yaml.txt"] {
        let dump = parse([fixture(name), fixture(name)].join(&logs)).unwrap();
        assert_eq!(dump.names(Kind::Node), ["cpu-1", "gpu-1"]);
        assert_eq!(dump.names(Kind::Deployment), ["dns"]);
        assert!(dump.covers(within(Kind::Deployment, "kube-system")));
        assert!(
            !dump.covers(Query::all(Kind::Deployment)) && !dump.covers(Query::all(Kind::Pod).on("gpu-1"))
        );
        assert!(dump.lacks_managed_fields);
    }
}

#[test]
fn a_cluster_info_folder_covers_its_namespaces_even_when_empty() {
    let dump = load_folder(&[
        ("nodes.json", typed_list(Kind::Node, &["a"])),
        ("default/pods.json", typed_list(Kind::Pod, &[])),
        ("kube-system/pods.json", typed_list(Kind::Pod, &["kube-system/dns"])),
    ])
    .unwrap();
    assert!(dump.covers(within(Kind::Pod, "default")) && dump.covers(within(Kind::Pod, "kube-system")));
    assert!(!dump.covers(Query::all(Kind::Pod)));
}

fn must_gather(crds: &[&str]) -> Dump {
    let mut lease = object(Kind::Lease, "gpu/leader");
    lease["spec"]["renewTime"] = "2026-03-01T12:09:00Z".into();
    let times = "2026-03-01 13:00:00.5 +0100 CET m=+0.1\n2026-03-01 13:10:00.5 +0100 CET m=+600.1\n";
    load_folder(&[
        ("image/timestamp", times.to_owned()),
        ("image/cluster-scoped-resources/core/nodes/gpu-1.yaml", one_node()),
        (
            "image/cluster-scoped-resources/apiextensions.k8s.io/customresourcedefinitions/all.yaml",
            named("CustomResourceDefinitionList", crds),
        ),
        ("image/namespaces/mco/core/pods.yaml", typed_list(Kind::Pod, &["mco/daemon"])),
        ("image/namespaces/mco/apps/deployments.yaml", typed_list(Kind::Deployment, &[])),
        ("image/namespaces/gpu/pods/driver/driver.yaml", object(Kind::Pod, "gpu/driver").to_string()),
        ("image/namespaces/gpu/coordination.k8s.io/leases/leader.yaml", lease.to_string()),
        ("image/extras/budgets.json", list(&[object(Kind::PodDisruptionBudget, "etcd/guard")])),
    ])
    .unwrap()
}

#[test]
fn a_must_gather_covers_the_namespaces_that_it_lists_as_of_its_start() {
    let dump = must_gather(&[]);
    assert_eq!(dump.snapshot.now.to_string(), "2026-03-01T12:00:00.5Z");
    assert_eq!(dump.names(Kind::Pod), ["driver", "daemon"]);
    for query in [Query::all(Kind::Node), within(Kind::Pod, "mco"), within(Kind::Deployment, "mco")] {
        assert!(dump.covers(query.clone()), "{query:?}");
    }
    for query in
        [within(Kind::Pod, "gpu"), within(Kind::Lease, "gpu"), within(Kind::PodDisruptionBudget, "etcd")]
    {
        assert!(!dump.covers(query.clone()), "{query:?}");
    }
}

#[test]
fn only_a_full_folder_of_crds_shows_what_is_not_installed() {
    let full = must_gather(&["clusterversions.config.openshift.io", "skyhooks.skyhook.nvidia.com"]);
    assert!(full.covers(Query::all(Kind::Maintenance)));
    assert!(!full.covers(Query::all(Kind::Skyhook)) && !full.covers(Query::all(Kind::ResourceClaim)));
    assert!(!must_gather(&["skyhooks.skyhook.nvidia.com"]).covers(Query::all(Kind::Maintenance)));
}

fn troubleshoot(changes: &Files) -> Dump {
    let crds = [Kind::Skyhook, Kind::NodeWright, Kind::Maintenance].map(Kind::qualified);
    let crds = named("CustomResourceDefinitionList", &crds.each_ref().map(String::as_str));
    let files = [
        ("cluster-resources/nodes.json", typed_list(Kind::Node, &["a"])),
        ("cluster-resources/namespaces.json", named("NamespaceList", &["default", "ml"])),
        ("cluster-resources/custom-resource-definitions.json", crds),
        ("cluster-resources/pods/default.json", typed_list(Kind::Pod, &[])),
        ("cluster-resources/pods/ml.json", typed_list(Kind::Pod, &["ml/trainer"])),
        ("cluster-resources/deployments/ml.json", typed_list(Kind::Deployment, &[])),
        ("probe/probe.json", object(Kind::DaemonSet, "default/probe").to_string()),
    ];
    load_folder(&[&files, changes].concat()).unwrap()
}

#[test]
fn a_troubleshoot_bundle_covers_a_kind_when_it_has_every_namespace() {
    let dump = troubleshoot(&[]);
    assert!(dump.covers(Query::all(Kind::Pod)) && dump.covers(within(Kind::Deployment, "ml")));
    assert!(!dump.covers(Query::all(Kind::Deployment)) && !dump.covers(Query::all(Kind::DaemonSet)));
}

#[test]
fn a_troubleshoot_bundle_shows_empty_and_uninstalled_kinds_less_its_errors() {
    let covered = |errors: &str| {
        let dump = troubleshoot(&[(
            "cluster-resources/custom-resources/custom-resources-errors.json",
            errors.into(),
        )]);
        [Kind::Skyhook, Kind::NodeWright, Kind::Pool].map(|kind| dump.covers(Query::all(kind)))
    };
    assert_eq!(covered("null"), [true, true, true]);
    assert_eq!(covered(r#"{"skyhooks.skyhook.nvidia.com": "forbidden"}"#), [false, true, true]);
    assert_eq!(covered(r#"["connection refused"]"#), [false, false, true]);
}

#[test]
fn a_troubleshoot_bundle_of_some_namespaces_covers_no_others() {
    let some = json!([{"metadata": {"name": "ml"}}]).to_string();
    let dump = troubleshoot(&[("cluster-resources/namespaces.json", some)]);
    assert!(!dump.covers(Query::all(Kind::Pod)) && !dump.covers(Query::all(Kind::Maintenance)));
    assert!(dump.covers(Query::all(Kind::Skyhook)));
}

#[test]
fn a_troubleshoot_bundle_covers_no_namespace_that_its_collector_passed_over() {
    assert!(troubleshoot(&[]).covers(Query::all(Kind::Maintenance)));
    let all = named("NamespaceList", &["default", "ml", "denied"]);
    let dump = troubleshoot(&[("cluster-resources/namespaces.json", all)]);
    assert!(!dump.covers(Query::all(Kind::Maintenance)) && dump.covers(Query::all(Kind::Skyhook)));
}

#[test]
fn an_insights_archive_has_nodes_without_a_kind_and_only_samples_of_pods() {
    let dump = load_folder(&[
        ("config/node/a.json", json!({"metadata": {"name": "a"}}).to_string()),
        ("config/machineconfigpools/worker.json", object(Kind::Pool, "worker").to_string()),
        ("config/pod/mco/daemon.json", object(Kind::Pod, "mco/daemon").to_string()),
    ])
    .unwrap();
    assert!(dump.names(Kind::Node) == ["a"] && dump.covers(Query::all(Kind::Pool)));
    assert!(dump.names(Kind::Pod) == ["daemon"] && !dump.covers(within(Kind::Pod, "mco")));
}

#[test]
fn the_gpu_operators_must_gather_has_only_samples_of_pods() {
    let dump = load_folder(&[
        ("gpu_nodes.descr", fixture("kubectl/describe.txt")),
        ("gpu_operand_pods.descr", "Name:  driver\nNamespace:  gpu\nConditions:\n  Ready  True\n".to_owned()),
        ("gpu_operand_pods.yaml", list(&[object(Kind::Pod, "gpu/driver")])),
        ("cluster_policy.yaml", list(&[object(Kind::ClusterPolicy, "policy")])),
    ])
    .unwrap();
    assert!(dump.names(Kind::Node) == ["cpu-1", "gpu-1"] && dump.covers(Query::all(Kind::ClusterPolicy)));
    assert!(dump.names(Kind::Pod) == ["driver"] && !dump.covers(within(Kind::Pod, "gpu")));
    assert!(dump.warnings[0].contains("only the nodes that have a GPU"));
}
