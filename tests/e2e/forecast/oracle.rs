//! Forecasts, then really drains, and lets the real scheduler and controllers be the judge.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::kubelet::Kubelet;
use super::worlds::World;
use crate::support::*;

const WORLDS_ON_A_SERVER: usize = 15;
const QUIET: Duration = Duration::from_secs(3);

fn is_running(pod: &Object) -> bool {
    pod["status"]["phase"] == "Running" && !pod.is_terminating()
}

fn has_condition(object: &Object, field: &str, value: &str) -> bool {
    object["status"]["conditions"].as_array().is_some_and(|all| all.iter().any(|one| one[field] == value))
}

fn has_failed(job: &Object) -> bool {
    has_condition(job, "type", "Failed")
}

/// The ids of workloads are `namespace/app`.
fn workload_of(pod: &Object) -> String {
    format!("{}/{}", pod["metadata"]["namespace"].as_str().unwrap(), pod.label("app").unwrap())
}

/// Waits until every controller has done what it can. Returns the pods.
fn settled(cluster: &Cluster) -> Vec<Object> {
    let (start, mut last, mut since) = (Instant::now(), Vec::new(), Instant::now());
    loop {
        let pods = cluster.list(Kind::Pod);
        let count = |owner: &Object| pods.iter().filter(|pod| workload_of(pod) == owner.id()).count();
        let (budgets, jobs) = (cluster.list(Kind::Budget), cluster.list(Kind::Job));
        let is_stuck =
            |pod: &Object| pod["spec"]["nodeName"].is_null() && has_condition(pod, "reason", "Unschedulable");
        let is_at_rest = pods.iter().all(|pod| is_running(pod) || is_stuck(pod))
            && cluster.list(Kind::ReplicaSet).iter().all(|set| set["spec"]["replicas"] == count(set))
            && jobs.iter().all(|job| has_failed(job) || job["spec"]["parallelism"] == count(job))
            && budgets.iter().all(|budget| budget["status"]["expectedPods"] == count(budget));
        let now: Vec<_> = pods.iter().map(|pod| (pod.id(), is_running(pod))).collect();
        if !is_at_rest || now != last {
            (last, since) = (now, Instant::now());
        } else if since.elapsed() > QUIET {
            return pods;
        }
        assert!(start.elapsed() < Duration::from_secs(180), "the cluster does not come to rest");
        std::thread::sleep(Duration::from_millis(700));
    }
}

/// A pod that is Pending before the drain says nothing of the forecast.
fn shrink_to_what_fits(cluster: &Cluster) -> Vec<Object> {
    let pods = settled(cluster);
    let short: BTreeSet<_> = pods.iter().filter(|pod| !is_running(pod)).map(workload_of).collect();
    for id in &short {
        let running = pods.iter().filter(|pod| is_running(pod) && workload_of(pod) == *id).count();
        cluster.patch(Kind::ReplicaSet, id, json!({"spec": {"replicas": running}}));
    }
    if short.is_empty() { pods } else { shrink_to_what_fits(cluster) }
}

fn is_on(world: &World, pod: &Object) -> bool {
    world.drained.iter().any(|node| pod["spec"]["nodeName"] == **node)
}

/// One drain of several nodes would wait ten minutes for a replacement that has no room, and only then go on.
fn drain_node_by_node(cluster: &Cluster, worlds: &[&World]) {
    let nodes: Vec<_> = worlds.iter().flat_map(|world| world.drained.clone()).collect();
    cluster.run(&format!("cordon {} --reason oracle --yes", nodes.join(" "))).success();
    let most_nodes = worlds.iter().map(|world| world.drained.len()).max().unwrap_or_default();
    for turn in 0..most_nodes {
        let mut drains = Vec::new();
        for node in worlds.iter().filter_map(|world| world.drained.get(turn)) {
            drains
                .push(cluster.nodemaint(&format!("drain {node} --reason oracle --timeout 8s --yes")).spawn());
        }
        for output in drains.into_iter().map(Running::wait) {
            assert!(matches!(output.exit, Some(0 | 4)), "{output}");
        }
    }
}

/// Drains again for as long as that moves a pod, so that a slow machine is not taken for a blocked drain.
fn drain(cluster: &Cluster, worlds: &[World], mut pods: Vec<Object>) -> Vec<Object> {
    let left = |world: &World, pods: &[Object]| pods.iter().filter(|pod| is_on(world, pod)).count();
    let mut moving: Vec<_> = worlds.iter().collect();
    while !moving.is_empty() {
        drain_node_by_node(cluster, &moving);
        let after = settled(cluster);
        moving.retain(|world| (1..left(world, &pods)).contains(&left(world, &after)));
        pods = after;
    }
    pods
}

#[derive(Debug, Default)]
struct Score {
    answers: usize,
    unsure: usize,
    /// How often each effect came about.
    pending: usize,
    blocked: usize,
    failed: usize,
    wrong: Vec<String>,
}

fn judge(seeds: &[u64], score: &mut Score) {
    let cluster = Cluster::new();
    let (_controllers, _kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    let worlds: Vec<_> = seeds.iter().map(|seed| World::build(&cluster, *seed)).collect();
    let before = shrink_to_what_fits(&cluster);
    let check = |world: &World| {
        let command = format!("check {} -o json", world.drained.join(" "));
        cluster.nodemaint(&command).user(&User::admin()).run().items()
    };
    let forecasts: Vec<_> = worlds.iter().map(check).collect();
    let saved = cluster.nodemaint("snapshot --pods").user(&User::admin()).run().success().stdout;
    let after = drain(&cluster, &worlds, before.clone());

    for (world, items) in worlds.iter().zip(&forecasts) {
        let moved: BTreeSet<_> = before.iter().filter(|pod| is_on(world, pod)).map(workload_of).collect();
        for id in moved {
            let pods = || after.iter().filter(|pod| workload_of(pod) == id);
            let is_its = |item: &&Value| {
                item["workload"].as_str().unwrap().rsplit('/').next() == id.rsplit('/').next()
            };
            let said = |effect: &str| items.iter().filter(is_its).find(|item| item["effect"] == effect);
            let is_pending = pods().any(|pod| !is_running(pod));
            let is_blocked = pods().any(|pod| is_on(world, pod));
            let job_failed = cluster.find(Kind::Job, &id).is_some_and(|job| has_failed(&job));
            for (effect, came_about) in
                [("no-room", is_pending), ("blocked", is_blocked), ("job-fails", job_failed)]
            {
                let is_wrong = match said(effect) {
                    Some(item) => item["certain"] == true && !came_about,
                    None => came_about && said("unknown").is_none(),
                };
                if is_wrong {
                    let file = format!("{}/worlds-from-{}.json", env!("CARGO_TARGET_TMPDIR"), seeds[0]);
                    std::fs::write(&file, &saved).unwrap();
                    let last_word = pods()
                        .find(|pod| !is_running(pod))
                        .map(|pod| pod["status"]["conditions"][0]["message"].clone());
                    let command = format!("check {} -f {file}", world.drained.join(" "));
                    score
                        .wrong
                        .push(format!("{id}: {effect} is {came_about} ({last_word:?}); see: {command}"));
                }
            }
            score.answers += 1;
            score.unsure += usize::from(items.iter().filter(is_its).any(|item| item["certain"] == false));
            score.pending += usize::from(is_pending);
            score.blocked += usize::from(is_blocked);
            score.failed += usize::from(job_failed);
        }
    }
}

/// `NODEMAINT_WORLDS=FROM..TO` gives the seeds.
#[test]
#[ignore = "slow: .ci/run runs it"]
fn what_is_certain_comes_true_and_silence_means_that_all_fit() {
    let range = std::env::var("NODEMAINT_WORLDS").unwrap_or("0..15".to_owned());
    let (from, to) = range.split_once("..").unwrap();
    let seeds: Vec<u64> = (from.parse().unwrap()..to.parse().unwrap()).collect();
    let mut score = Score::default();
    for some in seeds.chunks(WORLDS_ON_A_SERVER) {
        judge(some, &mut score);
        eprintln!(
            "up to seed {:?}: {} answers, {} unsure, {} wrong",
            some.last(),
            score.answers,
            score.unsure,
            score.wrong.len()
        );
    }
    eprintln!("Pending: {}, blocked: {}, failed: {}", score.pending, score.blocked, score.failed);
    assert!(score.wrong.is_empty(), "{}", score.wrong.join("\n"));
    // A few clusters say too little of the share.
    let is_sure_enough = score.answers < 200 || score.unsure * 100 <= score.answers * 15;
    assert!(is_sure_enough && score.pending > 0 && score.blocked > 0, "{score:?}");
}
