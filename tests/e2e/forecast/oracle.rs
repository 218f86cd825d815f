//! Forecasts, then really drains, and lets the real scheduler and controllers be the judge.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::{Duration, Instant};

use super::kubelet::Kubelet;
use super::operators::Operators;
use super::worlds::{Theme, World};
use crate::support::*;

const WORLDS_ON_A_SERVER: usize = 60;
const FLAGS: &str = "--force --delete-emptydir-data";
const EFFECTS: [&str; 6] = ["blocked", "job-fails", "no-room", "outage", "data-loss", "job-restarts"];
/// Fewer answers say too little of the share that is unsure.
const LEAST_ANSWERS: usize = 300;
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
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for pod in &pods {
            *counts.entry(workload_of(pod)).or_default() += 1;
        }
        let count = |owner: &Object| counts.get(&owner.id()).copied().unwrap_or_default();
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
    for id in short.iter().filter(|id| cluster.exists(Kind::ReplicaSet, id)) {
        let running = pods.iter().filter(|pod| is_running(pod) && workload_of(pod) == *id).count();
        cluster.patch(Kind::ReplicaSet, id, json!({"spec": {"replicas": running}}));
    }
    if short.is_empty() { pods } else { shrink_to_what_fits(cluster) }
}

fn is_on(world: &World, pod: &Object) -> bool {
    world.drained.iter().any(|node| pod["spec"]["nodeName"] == **node)
}

fn run_command(world: &World, at_once: usize) -> String {
    format!(
        "run {} --drain {FLAGS} --max-parallel {at_once} --settle 0 --reason oracle",
        world.drained.join(" ")
    )
}

/// The rows of `check`, or of a rollout's plan.
fn forecast(cluster: &Cluster, world: &World) -> Vec<Value> {
    let as_admin = |command: String| cluster.nodemaint(&command).user(&User::admin()).run();
    match world.theme {
        Theme::Rollout(at_once) => {
            let plan = as_admin(format!("{} --dry-run -o json -- true", run_command(world, at_once))).json();
            plan["effects"].as_array().unwrap().clone()
        }
        _ => as_admin(format!("check {} {FLAGS} -o json", world.drained.join(" "))).items(),
    }
}

/// kubectl reads only the node's own pods, so dozens of its drains can run at once without running out of time.
fn drain_node_by_node(cluster: &Cluster, worlds: &[&World]) {
    for node in worlds.iter().flat_map(|world| &world.drained) {
        cluster.cordon_as("kubectl", node);
    }
    let most_nodes = worlds.iter().map(|world| world.drained.len()).max().unwrap_or_default();
    for turn in 0..most_nodes {
        let mut drains = Vec::new();
        for node in worlds.iter().filter_map(|world| world.drained.get(turn)) {
            let command = format!("drain {node} {FLAGS} --timeout 10s");
            drains.push(cluster.kubectl(&command).user(&User::admin()).spawn());
        }
        for output in drains.into_iter().map(Running::wait) {
            assert!(output.exit == Some(0) || output.mentions("evicting pod"), "{output}");
        }
    }
}

/// Drains again for as long as that moves a pod, so that a slow machine is not taken for a blocked drain.
fn drain(cluster: &Cluster, worlds: &[World], mut pods: Vec<Object>) -> Vec<Object> {
    let mut rollouts = Vec::new();
    let mut moving = Vec::new();
    for world in worlds {
        if let Theme::Rollout(at_once) = world.theme {
            let command = format!("{} --timeout 30s --yes -- sleep 4", run_command(world, at_once));
            rollouts.push(cluster.nodemaint(&command).spawn());
        } else {
            moving.push(world);
        }
    }
    let left = |world: &World, pods: &[Object]| pods.iter().filter(|pod| is_on(world, pod)).count();
    while !moving.is_empty() {
        drain_node_by_node(cluster, &moving);
        for output in rollouts.drain(..).map(Running::wait) {
            assert!(matches!(output.exit, Some(0 | 1 | 4)), "{output}");
        }
        let after = settled(cluster);
        moving.retain(|world| (1..left(world, &pods)).contains(&left(world, &after)));
        pods = after;
    }
    pods
}

/// What became of the pods of one workload.
struct History<'h> {
    before: Vec<&'h Object>,
    /// Every state of its pods during the drain, in order.
    changes: Vec<&'h Object>,
    after: Vec<&'h Object>,
}

impl History<'_> {
    fn has_gone(&self, pod: &Object) -> bool {
        self.after.iter().all(|other| other.uid() != pod.uid())
    }

    fn had_no_ready_pod(&self) -> bool {
        let mut ready: BTreeSet<&str> = self.before.iter().map(|pod| pod.uid()).collect();
        self.changes.iter().any(|pod| {
            if is_running(pod) {
                ready.insert(pod.uid());
            } else {
                ready.remove(pod.uid());
            }
            ready.is_empty()
        })
    }

    /// The effects that came about. `job` is its Job, if it has one.
    fn effects(&self, world: &World, job: Option<&Object>, has_a_budget: bool) -> BTreeSet<&'static str> {
        let lost: Vec<&Object> = self.before.iter().copied().filter(|pod| self.has_gone(pod)).collect();
        let is_bare = |pod: &Object| pod["metadata"]["ownerReferences"].is_null();
        let has_scratch = |pod: &Object| pod["spec"]["volumes"][0]["emptyDir"].is_object();
        let is_finite = self.before[0]["spec"]["restartPolicy"] != "Always";
        let has_job_failed = job.is_some_and(has_failed);
        let stays = self.before.iter().any(|pod| is_on(world, pod) && !self.has_gone(pod));
        // A rollout that has stopped at one node leaves the others alone.
        let is_blocked = stays && (has_a_budget || !matches!(world.theme, Theme::Rollout(_)));
        let effects = [
            ("blocked", is_blocked),
            ("job-fails", has_job_failed),
            ("no-room", self.after.iter().any(|pod| !is_running(pod))),
            ("outage", !is_finite && !is_bare(self.before[0]) && self.had_no_ready_pod()),
            ("data-loss", lost.iter().any(|pod| is_bare(pod) || has_scratch(pod))),
            ("job-restarts", is_finite && !lost.is_empty() && !has_job_failed),
        ];
        effects.into_iter().filter(|(_, came_about)| *came_about).map(|(effect, _)| effect).collect()
    }

    /// Some effects also come true in a way that need not be announced.
    fn bears_out(&self, effect: &str, effects: &BTreeSet<&str>, world: &World) -> bool {
        let was_refused = || self.changes.iter().any(|pod| has_condition(pod, "reason", "Unschedulable"));
        match effect {
            "job-restarts" if effects.contains("job-fails") => true,
            "job-restarts" if world.theme == Theme::Groups && self.before[0].label("app") == Some("gang") => {
                self.before.iter().all(|pod| self.has_gone(pod))
            }
            // The pod finds room once its node is back.
            "no-room" if matches!(world.theme, Theme::Rollout(_)) => was_refused(),
            _ => effects.contains(effect),
        }
    }
}

/// Counts the workloads that were moved.
#[derive(Debug, Default)]
struct Answers {
    all: usize,
    /// Some row of the workload is not certain.
    unsure: usize,
    /// That row is about room, which is for the bounds to decide.
    unsure_of_room: usize,
}

impl Answers {
    fn add(&mut self, rows: &[&Value]) {
        let mut unsure = rows.iter().filter(|row| row["certain"] == false).peekable();
        self.all += 1;
        self.unsure += usize::from(unsure.peek().is_some());
        self.unsure_of_room +=
            usize::from(unsure.any(|row| row["effect"] == "no-room" || row["effect"] == "blocked"));
    }
}

#[derive(Debug, Default)]
struct Score {
    /// Of the small worlds in which only Kubernetes' controllers act, and nothing is preempted.
    plain: Answers,
    /// Of the others, in which an operator, a preemption or a race decides, or which are large and nearly full.
    contested: Answers,
    came_about: BTreeMap<&'static str, usize>,
    wrong: Vec<String>,
}

/// One server's worlds, once they have been drained.
struct Evidence<'e> {
    cluster: &'e Cluster,
    before: Vec<Object>,
    changes: Vec<Object>,
    after: Vec<Object>,
    /// The ids of the budgets, as they were before.
    budgets: BTreeSet<String>,
    /// The nodes whose drains have begun.
    reached: BTreeSet<String>,
    /// Where the state before the drains is saved.
    snapshot: String,
}

impl Evidence<'_> {
    fn history(&self, id: &str) -> History<'_> {
        let [before, changes, after] = [&self.before, &self.changes, &self.after]
            .map(|pods| pods.iter().filter(|pod| workload_of(pod) == id).collect());
        History { before, changes, after }
    }

    fn judge(&self, world: &World, rows: &[Value], score: &mut Score) {
        let of_the_world = self.before.iter().filter(|pod| pod["metadata"]["namespace"] == *world.name);
        for id in of_the_world.map(workload_of).collect::<BTreeSet<_>>() {
            let rows = rows_of(&id, rows);
            let history = self.history(&id);
            let effects = history.effects(
                world,
                self.cluster.find(Kind::Job, &id).as_ref(),
                self.budgets.contains(&id),
            );
            for mistake in self.mistakes(world, &rows, &history, &effects) {
                let command = format!("check {} {FLAGS} -f {}", world.drained.join(" "), self.snapshot);
                score.wrong.push(format!("{id} ({:?}): {mistake}; see: {command}", world.theme));
            }
            for effect in effects {
                *score.came_about.entry(effect).or_default() += 1;
            }
            if history.before.iter().any(|pod| is_on(world, pod)) {
                let answers = if world.theme.is_plain() { &mut score.plain } else { &mut score.contested };
                answers.add(&rows);
            }
        }
    }

    fn mistakes(
        &self,
        world: &World,
        rows: &[&Value],
        history: &History,
        effects: &BTreeSet<&str>,
    ) -> Vec<String> {
        let mut mistakes = Vec::new();
        let is_reached = |row: &&Value| {
            row["nodes"].as_array().unwrap().iter().all(|node| self.reached.contains(node.as_str().unwrap()))
        };
        let was_stopped_early = !world.drained.iter().all(|node| self.reached.contains(node));
        for effect in EFFECTS {
            let is_certain = rows
                .iter()
                .copied()
                .filter(is_reached)
                .any(|row| row["effect"] == effect && row["certain"] == true);
            if is_certain && !history.bears_out(effect, effects, world) {
                mistakes.push(format!("{effect} was certain, and did not come about"));
            }
            // A pod that is preempted suffers all that an evicted one does. A Job that may fail may also just restart.
            let announces_it = |row: &&Value| {
                row["effect"] == effect
                    || row["effect"] == "unknown"
                    || row["evidence"].as_str().unwrap().contains("may preempt it")
                    || (effect == "job-restarts" && row["effect"] == "job-fails")
                    || (row["effect"] == "blocked" && self.has_an_operator(history))
            };
            // A rollout's last ready pod waits for a replacement that has no room, for longer than this test does.
            let awaits_room = effect == "blocked"
                && matches!(world.theme, Theme::Rollout(_))
                && history.after.iter().filter(|pod| is_running(pod)).count() == 1
                && rows.iter().any(|row| row["effect"] == "no-room");
            let was_never_tried = effect == "blocked" && was_stopped_early;
            if effects.contains(effect) && !rows.iter().any(announces_it) && !was_never_tried && !awaits_room
            {
                mistakes.push(format!("{effect} came unannounced"));
            }
        }
        mistakes
    }

    /// What an operator does to its own pods, once it has lifted its budget, is its own choice.
    fn has_an_operator(&self, history: &History) -> bool {
        let id = workload_of(history.before[0]);
        self.budgets.contains(&id) && !self.cluster.exists(Kind::Budget, &id)
    }
}

fn rows_of<'r>(id: &str, rows: &'r [Value]) -> Vec<&'r Value> {
    let name = id.rsplit('/').next();
    rows.iter().filter(|row| row["workload"].as_str().unwrap().rsplit('/').next() == name).collect()
}

/// To count the unsure answers takes no drain. So the sample grows by the forecasts for as many other nodes.
fn count_more_answers(cluster: &Cluster, world: &World, pods: &[Object], answers: &mut Answers) {
    for first in 1..=2 {
        let nodes: Vec<&str> =
            world.nodes.iter().cycle().skip(first).take(world.drained.len()).map(String::as_str).collect();
        let command = format!("check {} {FLAGS} -o json", nodes.join(" "));
        let rows = cluster.nodemaint(&command).user(&User::admin()).run().items();
        let moved = pods.iter().filter(|pod| nodes.iter().any(|node| pod["spec"]["nodeName"] == *node));
        for id in moved.map(workload_of).collect::<BTreeSet<_>>() {
            answers.add(&rows_of(&id, &rows));
        }
    }
}

fn try_worlds(seeds: &[u64], score: &mut Score) {
    let cluster = Cluster::new();
    let (_controllers, _kubelet) = (cluster.start_controllers(), Kubelet::start(cluster.api()));
    let worlds: Vec<_> = seeds.iter().map(|seed| World::build(&cluster, *seed)).collect();
    let before = shrink_to_what_fits(&cluster);
    let budgets = BTreeSet::from_iter(cluster.ids(Kind::Budget));
    let forecasts: Vec<_> = worlds.iter().map(|world| forecast(&cluster, world)).collect();
    for world in worlds.iter().filter(|world| world.theme.is_plain()) {
        count_more_answers(&cluster, world, &before, &mut score.plain);
    }
    let snapshot = format!("{}/worlds-from-{}.json", env!("CARGO_TARGET_TMPDIR"), seeds[0]);
    std::fs::write(
        &snapshot,
        cluster.nodemaint("snapshot --pods").user(&User::admin()).run().success().stdout,
    )
    .unwrap();

    let version = cluster.add(Draft::new(Kind::ServiceAccount, "start")).version().to_owned();
    let _operators =
        Operators::start(cluster.api(), worlds.iter().filter_map(|world| world.group.clone()).collect());
    let after = drain(&cluster, &worlds, before.clone());
    let mut changes = Vec::new();
    for (change, mut pod) in cluster.changes_since(Kind::Pod, &version) {
        if change == "DELETED" {
            pod.0["status"]["phase"] = json!("Unknown");
        }
        changes.push(pod);
    }
    let cordoned =
        cluster.changes_since(Kind::Node, &version).into_iter().filter(|(_, node)| node.is_cordoned());
    let reached = cordoned.map(|(_, node)| node.name().to_owned()).collect();
    let evidence = Evidence { cluster: &cluster, before, changes, after, budgets, reached, snapshot };
    for (world, rows) in worlds.iter().zip(&forecasts) {
        evidence.judge(world, rows, score);
    }
}

/// `NODEMAINT_WORLDS=FROM..TO` gives the seeds.
#[test]
#[ignore = "slow: .ci/run runs it"]
fn what_is_certain_comes_true_and_no_harm_comes_unannounced() {
    let range = std::env::var("NODEMAINT_WORLDS").unwrap_or("0..120".to_owned());
    let (from, to) = range.split_once("..").unwrap();
    let seeds: Vec<u64> = (from.parse().unwrap()..to.parse().unwrap()).collect();
    let mut score = Score::default();
    for some in seeds.chunks(WORLDS_ON_A_SERVER) {
        try_worlds(some, &mut score);
        // Unlike eprintln, this shows for a test that passes too.
        let Score { plain, contested, came_about, .. } = &score;
        writeln!(std::io::stderr(), "up to seed {:?}: {plain:?}, {contested:?}, {came_about:?}", some.last())
            .unwrap();
    }
    assert!(score.wrong.is_empty(), "{}", score.wrong.join("\n"));
    assert_eq!(score.came_about.len(), EFFECTS.len(), "some effect never came about: {score:?}");
    let Score { plain, contested, .. } = &score;
    assert!(plain.all >= LEAST_ANSWERS, "{} answers are too few; give more seeds", plain.all);
    assert!(plain.unsure_of_room * 100 <= plain.all * 15, "{plain:?}");
    assert!((plain.unsure + contested.unsure) * 100 <= (plain.all + contested.all) * 33, "{score:?}");
}
