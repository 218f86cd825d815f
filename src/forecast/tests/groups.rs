use super::*;
use crate::forecast::nodes_of_each_group;
use crate::testing::minutes_ago;

/// A worker with 8 GPUs on each of `a`, `b` and `c`, and a spare node.
fn three_workers(shape: impl Fn(Pod) -> Pod) -> Cluster {
    let mut cluster = fleet(&["a", "b", "c", "spare"]);
    for (number, node) in ["a", "b", "c"].into_iter().enumerate() {
        let pod = Pod { start_time: Some(minutes_ago(3 * 24 * 60)), ..replica("gpt", number, node) };
        cluster = cluster.with(shape(pod.asking(1, 8)));
    }
    cluster
}

fn pytorch(pod: Pod) -> Pod {
    pod.owned_by("kubeflow.org/v1", "PyTorchJob", "gpt").restarting(RestartPolicy::OnFailure)
}

fn bare(mut pod: Pod) -> Pod {
    pod.meta.owners.clear();
    pod
}

#[test]
fn one_worker_stops_all_the_pods_and_gpus_of_a_training_job() {
    let forecast = forecast(&three_workers(pytorch), "a");
    assert_eq!(rows(&forecast), ["pytorchjob/gpt job-restarts"]);
    assert_eq!(forecast.consequences[0].evidence, "all 3 pods and 24 GPUs stop; it has run for 3d");
    assert_eq!((forecast.consequences[0].replicas, forecast.pods_that_fit), (Some(3), 0));
}

#[test]
fn a_group_whose_pods_never_restart_may_fail() {
    let cluster = three_workers(|pod| pytorch(pod).restarting(RestartPolicy::Never));
    assert_eq!(
        rows(&forecast(&cluster, "a")),
        ["pytorchjob/gpt job-restarts", "pytorchjob/gpt maybe job-fails"]
    );
}

#[test]
fn a_restart_needs_room() {
    let forecast = forecast(&three_workers(pytorch), "a b");
    assert_eq!(rows(&forecast), ["pytorchjob/gpt no-room", "pytorchjob/gpt job-restarts"]);
    let why = "there is room for 1 of 2: they need 16 nvidia.com/gpu, and the nodes that fit have 8 free";
    assert_eq!(forecast.consequences[0].evidence, why);
}

#[test]
fn a_group_of_an_unknown_operator_is_told_by_its_shape() {
    let run = |pod: Pod| pod.owned_by("example.com/v1", "TrainingRun", "gpt");
    let finite = forecast(&three_workers(|pod| run(pod).restarting(RestartPolicy::OnFailure)), "a");
    assert_eq!(rows(&finite), ["trainingrun/gpt job-restarts"]);
    assert!(finite.consequences[0].evidence.starts_with("1 pod stops, and perhaps all 3 pods and 24 GPUs"));
    assert_eq!(rows(&forecast(&three_workers(run), "a")), ["trainingrun/gpt maybe unknown"]);
    assert_eq!(rows(&forecast(&three_workers(run).with(budget("app=gpt", 3, 1)), "a")), [""; 0]);
}

#[test]
fn only_the_hit_group_of_a_leader_worker_set_stops() {
    let cluster = three_workers(|pod| {
        let index = if pod.node == "c" { "1" } else { "0" };
        pod.owned_by("apps/v1", "StatefulSet", "llm")
            .labelled("leaderworkerset.sigs.k8s.io/name", "llm")
            .labelled("leaderworkerset.sigs.k8s.io/group-index", index)
    });
    let forecast_of_a = forecast(&cluster, "a");
    assert_eq!(rows(&forecast_of_a), ["leaderworkerset/llm job-restarts"]);
    assert!(forecast_of_a.consequences[0].evidence.starts_with("both pods and 16 GPUs of its group stop"));
    assert_eq!(rows(&forecast(&cluster, "c")), [""; 0]);
}

#[test]
fn a_ray_cluster_stops_with_its_head_and_not_with_a_worker() {
    let ray = |pod: Pod| {
        let role = if pod.node == "a" { "head" } else { "worker" };
        pod.owned_by("ray.io/v1", "RayCluster", "gpt")
            .labelled("ray.io/cluster", "gpt")
            .labelled("ray.io/node-type", role)
    };
    let cluster = three_workers(ray);
    assert_eq!(
        rows(&forecast(&cluster, "a")),
        ["raycluster/gpt job-restarts", "raycluster/gpt maybe job-fails"]
    );
    assert_eq!(rows(&forecast(&cluster, "b")), ["raycluster/gpt maybe job-restarts"]);
    let tolerant = three_workers(|pod| {
        let pod = ray(pod);
        Pod { meta: objects::annotated(pod.meta.clone(), "ray.io/ft-enabled", "true"), ..pod }
    });
    assert_eq!(rows(&forecast(&tolerant, "a")), ["raycluster/gpt maybe job-restarts"]);
}

#[test]
fn the_pods_that_a_pod_owns_end_with_it() {
    let cluster =
        three_workers(|pod| if pod.node == "a" { bare(pod) } else { pod.owned_by("v1", "Pod", "gpt-0") });
    assert_eq!(rows(&forecast(&cluster, "a")), ["pod/gpt-0 job-fails", "pod/gpt-0 data-loss"]);
    assert_eq!(rows(&forecast(&cluster, "b")), ["pod/gpt-0 maybe job-restarts"]);
}

#[test]
fn a_schedulers_pod_group_makes_no_group_of_replicas() {
    let grouped = |pod: Pod| pod.labelled("kueue.x-k8s.io/pod-group-name", "gang");
    assert_eq!(rows(&forecast(&three_workers(grouped), "a")), [""; 0]);
    let plain_pods = forecast(&three_workers(|pod| bare(grouped(pod))), "a");
    assert!(rows(&plain_pods).contains(&"podgroup/gang job-restarts".to_owned()), "{plain_pods:?}");
    assert_eq!(
        rows(&forecast(&three_workers(|pod| bare(grouped(pod))), "a b c"))[0],
        "podgroup/gang job-fails"
    );
}

#[test]
fn a_rollout_says_how_often_a_group_stops() {
    let cluster = three_workers(pytorch);
    let in_turn = forecast_of_a_rollout(&cluster, &["a", "b", "c"]);
    assert!(
        in_turn.consequences[0].evidence.contains("stop, 3 times, as its nodes drain in turn"),
        "{in_turn:?}"
    );
    let together = cluster.decide(|view| {
        let groups = nodes_of_each_group(&nodes("a spare c", view), &DrainRules::allowing_all(), view);
        Vec::from_iter(groups.iter().map(|nodes| crate::words::join(nodes.iter().map(|node| node.name()))))
    });
    assert_eq!(together, ["a, c"]);
}

#[test]
fn a_leader_worker_set_with_one_group_is_down_while_that_restarts() {
    let cluster = three_workers(|pod| {
        pod.owned_by("apps/v1", "StatefulSet", "llm")
            .labelled("leaderworkerset.sigs.k8s.io/name", "llm")
            .labelled("leaderworkerset.sigs.k8s.io/group-index", "0")
    });
    assert_eq!(
        rows(&forecast(&cluster, "a")),
        ["leaderworkerset/llm outage", "leaderworkerset/llm job-restarts"]
    );
}

#[test]
fn no_operator_lifts_the_budget_that_an_admin_has_put_over_a_training_job() {
    let cluster = three_workers(pytorch).with(budget("app=gpt", 3, 0));
    assert_eq!(rows(&forecast(&cluster, "a")), ["pytorchjob/gpt likely blocked"]);
}

#[test]
fn a_group_that_restarts_may_take_the_room_of_another_pod() {
    let pinned = |number, node| {
        let pod = replica("llm", number, node).asking(1, 1);
        pod.needing(|needs| needs.nodes.labels = "kubernetes.io/hostname notin (b,c)".parse().unwrap())
    };
    let cluster = three_workers(pytorch).with(machine("a", 8, 9)).with(pinned(0, "a"));
    let found = rows(&forecast(&cluster.with(machine("spare", 8, 16)), "a"));
    assert!(found.contains(&"replicaset/llm maybe no-room".to_owned()), "{found:?}");
}
