use super::*;
use crate::snapshot::{ConfigMap, DeviceClass, Query, ResourceSlice, StatefulSet, Taint};
use crate::testing::minutes_ago;

/// Two replicas with 8 GPUs each, on `a` and `b`, and no node with a free GPU.
fn full() -> Cluster {
    let pods = [replica("llm", 0, "a"), replica("llm", 1, "b")];
    pods.into_iter().fold(fleet(&["a", "b"]), |cluster, pod| cluster.with(pod.asking(6, 8)))
}

fn only_row(cluster: &Cluster) -> String {
    let forecast = forecast(cluster, "a");
    assert_eq!(forecast.consequences.len(), 1, "{forecast:?}");
    format!("{}: {}", rows(&forecast)[0], forecast.consequences[0].evidence)
}

fn with_karpenter(cluster: Cluster) -> Cluster {
    let mut node = machine("small", 1, 0);
    node.meta.labels.set("karpenter.sh/nodepool", Some("default"));
    cluster.with(node)
}

#[test]
fn the_reason_comes_from_the_node_that_fits_most_nearly() {
    let taint =
        Taint { key: "example.com/broken".to_owned(), effect: "NoSchedule".to_owned(), ..Taint::default() };
    let cluster =
        full().with(machine("cpu", 4, 0)).with(Node { taints: vec![taint], ..machine("spare", 8, 8) });
    assert_eq!(
        only_row(&cluster),
        "replicaset/llm no-room: the nearest fit, spare, has the taint example.com/broken"
    );
}

#[test]
fn an_autoscaler_softens_only_what_a_new_node_would_cure() {
    assert!(only_row(&with_karpenter(full())).ends_with("but Karpenter may add a node"));
    let pinned =
        replica("llm", 0, "a").needing(|needs| needs.nodes.labels = Selector::equals(Node::HOSTNAME, "a"));
    let wanted = "replicaset/llm no-room: no other node matches its node selector or affinity";
    assert_eq!(only_row(&with_karpenter(full()).with(pinned)), wanted);
}

#[test]
fn an_autoscalers_status_counts_while_it_is_fresh() {
    for (minutes, wanted) in [(1, "replicaset/llm maybe no-room"), (600, "replicaset/llm no-room")] {
        let mut status = ConfigMap { updated: Some(minutes_ago(minutes)), ..ConfigMap::with_text("") };
        status.meta.name = Query::autoscaler_status().name.unwrap();
        assert_eq!(rows(&forecast(&full().with(status), "a")), [wanted]);
    }
}

#[test]
fn a_device_that_dra_may_serve_is_not_surely_lacking() {
    let slice = ResourceSlice {
        meta: meta(Kind::ResourceSlice, "s"),
        node: "dra".to_owned(),
        ..ResourceSlice::default()
    };
    let cluster = full().with(machine("dra", 8, 0)).with(slice);
    assert_eq!(rows(&forecast(&cluster, "a")), ["replicaset/llm no-room"]);
    let class = DeviceClass { meta: meta(Kind::DeviceClass, "gpu"), extended_resource: GPU.to_owned() };
    assert!(only_row(&cluster.with(class)).ends_with("but DRA may have a device for it on dra"));
}

#[test]
fn a_pod_that_would_not_fit_where_it_runs_is_unknown() {
    assert_eq!(rows(&forecast(&full().with(machine("a", 8, 0)), "a")), ["replicaset/llm maybe unknown"]);
}

#[test]
fn only_the_holder_of_what_is_lacking_is_preempted() {
    let urgent = |pod: Pod| pod.asking(1, 8).needing(|needs| needs.priority = 1000);
    let mut cluster =
        fleet(&["a", "b", "c"]).with(urgent(replica("llm", 0, "a"))).with(urgent(replica("llm", 1, "c")));
    cluster = cluster.with(replica("batch", 0, "b").asking(1, 8));
    for number in 0..12 {
        cluster = cluster.with(replica(&format!("agent{number}"), 0, "b").asking(0, 0));
    }
    assert_eq!(
        rows(&forecast(&cluster, "a")),
        ["replicaset/batch maybe no-room", "replicaset/llm maybe no-room"]
    );
}

#[test]
fn an_ordered_set_replaces_nothing_behind_an_unready_pod() {
    let member = |number, node| replica("db", number, node).owned_by("apps/v1", "StatefulSet", "db");
    for (is_ordered, wanted) in [(true, &["statefulset/db maybe no-room"][..]), (false, &[])] {
        let cluster = fleet(&["a", "b", "c"])
            .with(StatefulSet { meta: meta(Kind::StatefulSet, "db"), is_ordered })
            .with(Pod { ready_condition: false, ..member(1, "b") })
            .with(member(0, "c"))
            .with(member(2, "a"));
        assert_eq!(rows(&forecast(&cluster, "a")), wanted);
        assert_eq!(rows(&forecast(&cluster, "c")), [""; 0]);
    }
}

#[test]
fn a_later_node_of_a_rollout_may_use_the_room_of_an_earlier_one() {
    let with_a_spare = full().with(machine("spare", 8, 8));
    assert_eq!(rows(&forecast_of_a_rollout(&with_a_spare, &["a", "b"])), [""; 0]);
    let two_at_once = rows(&forecast_of_a_rollout(&with_a_spare, &["a b"]));
    assert!(two_at_once.contains(&"replicaset/llm maybe no-room".to_owned()), "{two_at_once:?}");
    assert_eq!(rows(&forecast_of_a_rollout(&full(), &["a", "b"])), ["replicaset/llm no-room"]);
}

#[test]
fn every_reason_that_blocks_a_pod_shows_before_any_flag_is_given() {
    let with_scratch = |number| Pod { has_empty_dir: true, ..replica("llm", number, "a").asking(1, 4) };
    let cluster = fleet(&["a"])
        .with(machine("b", 8, 0))
        .with(with_scratch(0))
        .with(with_scratch(1))
        .with(budget("app=llm", 2, 1));
    let forecast = cluster
        .decide(|view| Forecast::of(&DrainOrder::together(&nodes("a", view)), &DrainRules::default(), view));
    assert_eq!(
        rows(&forecast),
        ["replicaset/llm blocked", "replicaset/llm maybe blocked", "replicaset/llm maybe no-room"]
    );
}

#[test]
fn a_preemption_has_a_row_of_its_own_beside_the_victims_other_shortage() {
    let urgent = replica("llm", 0, "a").asking(1, 4).needing(|needs| needs.priority = 1000);
    let mut cluster = fleet(&["a", "b"]).with(urgent);
    cluster = cluster.with(replica("batch", 0, "a").asking(1, 4)).with(replica("batch", 1, "b").asking(1, 4));
    let forecast = forecast(&cluster, "a");
    let of_the_victim = forecast.consequences.iter().filter(|one| one.workload.name == "batch");
    let reasons: Vec<&str> = of_the_victim.map(|one| one.evidence.as_str()).collect();
    assert_eq!(reasons, ["other pods may take its room first", "replicaset/llm may preempt it"]);
}
