use super::*;
use crate::rules::drain::Spared;
use crate::snapshot::{BatchJob, Container};
use crate::testing::{minutes_ago, now};

fn job(backoff_limit: u32) -> BatchJob {
    BatchJob { meta: meta(Kind::Job, "train"), backoff_limit, ..BatchJob::default() }
}

fn worker(number: usize, node: &str) -> Pod {
    replica("train", number, node).owned_by("batch/v1", "Job", "train")
}

/// No container of its pods has started, so no exit code can change what becomes of the Job.
fn with_pods_on(job: BatchJob, nodes: &[&str]) -> Cluster {
    let mut cluster = fleet(&["a", "b", "c", "d"]).with(job);
    for (number, node) in nodes.iter().enumerate() {
        cluster = cluster.with(Pod { containers: Vec::new(), ..worker(number, node) });
    }
    cluster
}

#[test]
fn a_job_fails_once_it_loses_more_pods_than_it_has_retries() {
    assert_eq!(rows(&forecast(&with_pods_on(job(1), &["a", "b"]), "a")), ["job/train job-restarts"]);
    assert_eq!(rows(&forecast(&with_pods_on(job(1), &["a", "b"]), "a b")), ["job/train job-fails"]);
    assert_eq!(
        rows(&forecast(&with_pods_on(BatchJob { failed: 1, ..job(1) }, &["a"]), "a")),
        ["job/train job-fails"]
    );
}

#[test]
fn the_lost_pods_add_up_over_a_rollout_and_under_each() {
    let cluster = with_pods_on(job(2), &["a", "b", "c"]);
    assert_eq!(rows(&forecast_of_a_rollout(&cluster, &["a", "b", "c"])), ["job/train job-fails"]);
    let each = cluster.decide(|view| {
        Forecast::of(&DrainOrder::each(&nodes("a b c", view)), &DrainRules::allowing_all(), view)
    });
    assert_eq!(rows(&each), ["job/train job-fails"]);
}

#[test]
fn a_new_pod_may_be_evicted_again_by_each_later_node() {
    let cluster = with_pods_on(job(2), &["a"]);
    assert_eq!(rows(&forecast_of_a_rollout(&cluster, &["a", "b"])), ["job/train job-restarts"]);
    assert_eq!(rows(&forecast_of_a_rollout(&cluster, &["b", "c", "a"])), ["job/train job-restarts"]);
    let wanted = ["job/train job-restarts", "job/train maybe job-fails"];
    assert_eq!(rows(&forecast_of_a_rollout(&cluster, &["a", "b", "c"])), wanted);
}

#[test]
fn nothing_is_certain_for_a_job_that_goes_by_the_exit_code() {
    for (limit, wanted) in [(0, "job/train maybe job-fails"), (6, "job/train maybe job-restarts")] {
        let cluster = with_pods_on(BatchJob { awaits_the_exit: true, ..job(limit) }, &["a"]);
        assert_eq!(rows(&forecast(&cluster, "a")), [wanted]);
    }
}

#[test]
fn the_jobs_of_one_operators_object_stop_as_a_whole_once_one_fails() {
    for label in ["jobset.sigs.k8s.io/jobset-name", "no-known-label"] {
        let mut cluster = fleet(&["a", "b", "spare"]);
        for (number, node) in ["a", "b"].into_iter().enumerate() {
            let name = format!("gpt-{number}");
            let mut job = BatchJob { meta: meta(Kind::Job, &name), ..job(0) };
            job.meta.owners =
                replica("x", 0, node).owned_by("jobset.x-k8s.io/v1alpha2", "JobSet", "gpt").meta.owners;
            let pod = replica(&name, 0, node).owned_by("batch/v1", "Job", &name).asking(1, 8);
            cluster = cluster.with(job).with(pod.labelled(label, "gpt"));
        }
        let forecast = forecast(&cluster, "a");
        assert_eq!(rows(&forecast), ["jobset/gpt job-restarts", "jobset/gpt maybe job-fails"]);
        assert_eq!(forecast.consequences[0].evidence, "both pods and 16 GPUs stop");
    }
}

#[test]
fn a_failed_index_leaves_the_other_pods_running() {
    let indexed = BatchJob { backoff_limit_per_index: Some(0), ..job(u32::MAX) };
    let forecast = forecast(&with_pods_on(indexed, &["a", "b", "c"]), "a");
    assert_eq!(rows(&forecast), ["job/train job-fails"]);
    assert_eq!(forecast.consequences[0].stopped.unwrap().pods, 1);
}

#[test]
fn a_job_that_is_waited_for_only_so_long_may_fail() {
    let cluster = with_pods_on(job(0), &["a"]);
    for (has_a_timeout, wanted) in [(false, &[][..]), (true, &["job/train maybe job-fails"])] {
        let spares = Some(Spared { pods: Selector::equals("app", "train"), has_a_timeout });
        let rules = DrainRules { spares, ..DrainRules::allowing_all() };
        let forecast =
            cluster.decide(|view| Forecast::of(&DrainOrder::together(&nodes("a", view)), &rules, view));
        assert_eq!(rows(&forecast), wanted);
    }
}

#[test]
fn a_pod_that_may_exit_with_0_may_complete_any_job_and_still_fails_the_gate() {
    let container = Container { running_since: Some(minutes_ago(60)), ..Container::default() };
    let running = Pod { containers: vec![container], ..worker(0, "a") };
    let starting =
        Pod { ready_condition: false, start_time: Some(now()), containers: Vec::new(), ..worker(0, "a") };
    for pod in [running, starting] {
        for (limit, wanted) in [(0, "job/train likely job-fails"), (6, "job/train likely job-restarts")] {
            let forecast = forecast(&with_pods_on(job(limit), &[]).with(pod.clone()), "a");
            assert_eq!(rows(&forecast), [wanted]);
            assert!(!crate::forecast::Gate::default().passes(&forecast));
        }
    }
}
