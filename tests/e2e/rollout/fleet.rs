//! Sixty nodes under the real scheduler and controllers. The test plays only the kubelet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::reset::cordoned;
use crate::run::{ran, run};
use crate::support::*;

const RACKS: [&str; 4] = ["a", "b", "c", "d"];
const JOBS: usize = 12;
const MAX_UNAVAILABLE: usize = 9;
const PER_RACK: usize = 3;
const SHORT_OF_A_GPU: &str = "d12";
/// How long a job goes on once its node is cordoned. A drain that did not wait would be sooner.
const REST_OF_A_JOB: Duration = Duration::from_secs(2);

fn template(app: &str, restart_policy: &str) -> Value {
    let containers = json!([{"name": "main", "image": "example.invalid/image:1"}]);
    json!({"metadata": {"labels": {"app": app}}, "spec": {"restartPolicy": restart_policy, "containers": containers}})
}

fn build(cluster: &Cluster) {
    let room = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    for (rack, number) in RACKS.iter().flat_map(|rack| (1..=15).map(move |number| (rack, number))) {
        let status = json!({"capacity": room, "allocatable": room});
        cluster.add(gpu_node(&format!("{rack}{number:02}")).label("rack", rack).status(status));
    }
    cluster.cordon_as("kubectl", "b15");
    cluster.run("cordon a09 --holder hw --reason 'RMA 4520' --yes").success();
    let jobs = json!({"parallelism": JOBS, "completions": JOBS, "template": template("train", "Never")});
    let selector = json!({"matchLabels": {"app": "web"}});
    let web = json!({"replicas": 6, "selector": selector, "template": template("web", "Always")});
    cluster.add_all([
        Draft::new(Kind::Job, "train").spec(jobs),
        Draft::new(Kind::ReplicaSet, "web").spec(web),
        Draft::new(Kind::Budget, "web").spec(json!({"minAvailable": 2, "selector": selector})),
    ]);
}

#[derive(Default)]
struct Kubelet {
    cordoned_since: BTreeMap<String, Instant>,
    finished_jobs: BTreeSet<String>,
    /// Two for each command: its node goes down, and comes up.
    reboot_steps: usize,
}

impl Kubelet {
    fn reboot(&mut self, api: &Api, flashed: &str) -> Option<()> {
        let steps = flashed.lines().flat_map(|node| [(node, false), (node, true)]);
        for (node, is_up) in steps.skip(self.reboot_steps) {
            let ready = json!([{"type": "Ready", "status": if is_up { "True" } else { "False" }}]);
            let gpus = if is_up && node != SHORT_OF_A_GPU { "8" } else { "7" };
            let status = json!({
                "conditions": ready,
                "allocatable": {"nvidia.com/gpu": gpus},
                "nodeInfo": {"bootID": self.reboot_steps.to_string()},
            });
            api.request("PATCH", &format!("{}/status", Kind::Node.path(node)), &json!({"status": status}))
                .ok()?;
            self.reboot_steps += 1;
        }
        Some(())
    }

    /// Whatever fails while the server restarts is done on a later pass.
    fn pass(&mut self, api: &Api) -> Option<()> {
        let list =
            |path: String| Some(api.request("GET", &path, &Value::Null).ok()?["items"].as_array()?.clone());
        let nodes = list(format!("{}?fieldSelector=spec.unschedulable%3Dtrue", Kind::Node.collection()))?;
        for node in nodes.into_iter().map(Object) {
            self.cordoned_since.entry(node.name().to_owned()).or_insert_with(Instant::now);
        }
        for pod in list(Kind::Pod.collection())?.into_iter().map(Object) {
            let (path, Some(node)) = (Kind::Pod.path(&pod.id()), pod["spec"]["nodeName"].as_str()) else {
                continue;
            };
            let set = |status: Value| {
                api.request("PATCH", &format!("{path}/status"), &json!({"status": status})).ok()
            };
            let is_due = self.cordoned_since.get(node).is_some_and(|since| since.elapsed() > REST_OF_A_JOB);
            if pod.is_terminating() {
                api.request("DELETE", &path, &json!({"gracePeriodSeconds": 0})).ok();
            } else if pod["status"]["phase"] == "Pending" {
                set(json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
            } else if pod["status"]["phase"] == "Running" && pod.label("app") == Some("train") && is_due {
                set(json!({"phase": "Succeeded"}));
                self.finished_jobs.insert(pod.name().to_owned());
            }
        }
        Some(())
    }
}

/// Replays the watch on nodes. Returns the most nodes that were ever cordoned at once.
fn check_the_budgets(cluster: &Cluster, version: &str) -> usize {
    let (mut out, mut most) = (BTreeSet::new(), 0);
    for (_, node) in cluster.changes_since(Kind::Node, version) {
        if !node.is_cordoned() {
            out.remove(node.name());
        } else if out.insert(node.name().to_owned()) {
            let in_the_rack = out.iter().filter(|name| name[..1] == node.name()[..1]).count();
            assert!(
                out.len() <= MAX_UNAVAILABLE && in_the_rack <= PER_RACK,
                "{} joined {out:?}",
                node.name()
            );
            most = most.max(out.len());
        }
    }
    assert_eq!(Vec::from_iter(out), cordoned(cluster), "the watch should reach the end");
    most
}

/// Lets the kubelet's thread end when the test does, however that is.
struct Stopper<'a>(&'a AtomicBool);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn sixty_nodes_keep_every_budget_and_every_job_through_failures_a_restart_and_a_takeover() {
    let cluster = Cluster::new();
    let version = cluster.add(Draft::new(Kind::ServiceAccount, "start")).version().to_owned();
    let _controllers = cluster.start_controllers();
    build(&cluster);
    let (api, kubelet, is_over) = (cluster.api(), Mutex::new(Kubelet::default()), AtomicBool::new(false));
    let flashed = cluster.sandbox().write("ran", "");
    let (output, unknown) = std::thread::scope(|scope| {
        let _stopper = Stopper(&is_over);
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                kubelet.lock().unwrap().pass(&api);
                kubelet.lock().unwrap().reboot(&api, &std::fs::read_to_string(&flashed).unwrap());
                std::thread::sleep(Duration::from_millis(300));
            }
        });
        let is_running = |pod: &&Object| pod["status"]["phase"] == "Running";
        eventually("all pods run", || cluster.list(Kind::Pod).iter().filter(is_running).count() == JOBS + 6);
        let flags = format!(
            "-l rack --drain --max-parallel 12 --max-unavailable 15% --per rack={PER_RACK} \
             --wait-for-pods app=train --max-failures 3 --reboot --done-label bmc=2"
        );
        let flash = |flags: &str| {
            run(&cluster, flags, r#"echo "$NODE" >> ran; sleep 0.2; test "$NODE" != c03"#)
                .timeout(Duration::from_secs(240))
        };
        let mut first = flash(&flags).spawn();
        first.wait_until("a fifth is flashed", |_| ran(&cluster).len() >= 12);
        cluster.restart_apiserver();
        first.wait_until("half are flashed", |so_far| {
            ran(&cluster).len() >= 30 && so_far.mentions("c03 FAILED")
        });
        first.signal(Signal::KILL);
        drop(first.wait());
        let held = cluster.run("why -l rack -o json").items();
        let unknown = held.iter().filter(|node| node["holds"][0]["phase"] == "running");
        let unknown: Vec<_> = unknown.map(|node| node["name"].as_str().unwrap().to_owned()).collect();
        let second = flash(&format!("{flags} --ready-timeout 15s --override"));
        (second.env("XDG_STATE_HOME", cluster.sandbox().path("another computer")).run(), unknown)
    });
    let output = output.code(1).says("This continues the rollout").says("56 done, 2 failed, 2 left out.");
    output.says("c03 FAILED, exit 1").says("it offers 7 of its 8 nvidia.com/gpu").says("RMA 4520");

    let flashed = ran(&cluster);
    for name in cluster.ids(Kind::Node) {
        let expected = match name.as_str() {
            "a09" | "b15" => 0..=0,
            "c03" => 2..=2,
            _ if unknown.contains(&name) => 1..=2,
            _ => 1..=1,
        };
        assert!(
            expected.contains(&flashed.iter().filter(|one| **one == name).count()),
            "{name}: {flashed:?}"
        );
    }
    assert_eq!(cordoned(&cluster), ["a09", "b15", "c03", SHORT_OF_A_GPU]);
    assert_eq!(cluster.list(Kind::Node).iter().filter(|node| node.label("bmc").is_some()).count(), 56);
    assert_eq!(check_the_budgets(&cluster, &version), MAX_UNAVAILABLE);
    let pods = cluster.changes_since(Kind::Pod, &version);
    let removed =
        |app| pods.iter().filter(|(_, pod)| pod.label("app") == Some(app) && pod.is_terminating()).count();
    assert_eq!((removed("train"), kubelet.lock().unwrap().finished_jobs.len()), (0, JOBS));
    assert!(removed("web") >= 6);
}
