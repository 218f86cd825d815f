//! `step` against the recorded passes of the real controller. `tests/fixtures/steps.md` describes them.

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::{REQUESTOR, in_mode};
use super::step;
use crate::decode::RawObject;
use crate::rules::upgrade::{Driver, Mark};
use crate::snapshot::{
    DaemonSet, DriverPolicy, Kind, Maintenance, MaintenancePhase, Pod, PodDisruptionBudget, PodPhase,
    Selector, Typed, UpgradePolicy,
};
use crate::testing::objects::{
    CURRENT, controller, daemonset, driver_daemonset, driver_pod, labelled_pod, meta, node, node_maintenance,
    policy,
};
use crate::testing::{Cluster, NODE, now};
use crate::transition::{Ending, Goal};

const DIGEST: &str = "DRIVER_CONFIG_DIGEST";
const OTHER_REQUESTOR: &str = "nvidia.network-operator-drain-controller";
/// In the order of their names, as the rows list them.
const MARKS: [(&str, Option<Mark>); 7] = [
    ("requested", Some(Mark::Requested)),
    ("requestor-mode", Some(Mark::RequestorMode)),
    ("safe-load", Some(Mark::SafeLoad)),
    ("skip", None),
    ("validation-start", Some(Mark::ValidationStart)),
    ("wait-start", Some(Mark::WaitStart)),
    ("was-cordoned", Some(Mark::WasCordoned)),
];

#[derive(Deserialize)]
struct Row {
    id: String,
    given: Given,
    then: Value,
}

/// A peer has only `state`, `driver_pod`, `cordoned_by` and `ready`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Given {
    driver: String,
    policy: Value,
    requestor_mode: bool,
    state: String,
    driver_pod: String,
    cordoned_by: Option<String>,
    ready: Option<bool>,
    /// `NAME`, or for a timer `NAME:SECONDS_AGO`.
    marks: Vec<String>,
    /// Each named by its traits, such as `gpu-bare`.
    pods: Vec<String>,
    validator: Option<String>,
    maintenance: Option<String>,
    peers: Vec<Given>,
}

impl Given {
    fn driver(&self) -> Driver {
        Driver::ALL.into_iter().find(|driver| driver.flag() == self.driver).unwrap()
    }

    fn policy(&self) -> UpgradePolicy {
        let object = json!({"metadata": {"name": "any"}, "spec": {"upgradePolicy": self.policy}});
        let object = RawObject::deserialize(object).unwrap().into_object(Kind::NvidiaDriver).unwrap();
        DriverPolicy::of(&object).unwrap().upgrade.clone().unwrap()
    }

    fn build(&self) -> Cluster {
        let driver = self.driver();
        let desired = self.peers.len() as u32 + u32::from(self.driver_pod != "orphan");
        let env = [(DIGEST.to_owned(), "new".to_owned())].into();
        let mut cluster = Cluster::new()
            .with_operator(driver)
            .with(policy(driver, |policy| *policy = self.policy()))
            .with(DaemonSet { desired, env, ..driver_daemonset(driver).0 })
            .with(self.driver_pod(driver, NODE));
        if driver == Driver::Ofed {
            cluster = in_mode(cluster, self.requestor_mode);
        }
        cluster = self.on_the_node(driver, cluster);
        for (at, peer) in self.peers.iter().enumerate() {
            let mut node = peer.on_the_node(driver, Cluster::new()).node().clone();
            node.meta.name = format!("peer-{at}");
            cluster = cluster.with(peer.driver_pod(driver, node.name())).with(node);
        }
        cluster = self.pods.iter().fold(cluster, |cluster, name| with_workload(cluster, name));
        if let Some(validator) = &self.validator {
            let mut pod = labelled_pod(&format!("validator-{NODE}"), "app", "nvidia-operator-validator");
            pod.meta.owners = vec![controller("DaemonSet", "validator")];
            cluster = cluster.with(daemonset("validator")).with(with_readiness(pod, validator == "ready"));
        }
        self.maintenance.iter().fold(cluster, |cluster, name| cluster.with(maintenance(name)))
    }

    fn on_the_node(&self, driver: Driver, mut cluster: Cluster) -> Cluster {
        if self.ready == Some(false) {
            let mut unready = node(NODE);
            unready.conditions[0].status = "False".to_owned();
            cluster = cluster.with(unready);
        }
        if !self.state.is_empty() {
            cluster = cluster.labelled(driver.state_label(), &self.state);
        }
        for mark in &self.marks {
            let (name, value) = match mark.split_once(':') {
                Some((name, age)) => (name, (now().as_second() - age.parse::<i64>().unwrap()).to_string()),
                None => (mark.as_str(), "true".to_owned()),
            };
            cluster = match MARKS.iter().find(|(known, _)| *known == name).unwrap().1 {
                Some(mark) => cluster.annotated(driver.key(mark), &value),
                None => cluster.labelled(&format!("nvidia.com/{driver}-driver-upgrade.skip"), &value),
            };
        }
        match self.cordoned_by.as_deref() {
            Some("admin") => cluster.cordoned_by("kubectl", &[]),
            Some(_) => cluster.cordoned_by(driver.manager(), &[driver.state_label()]),
            None => cluster,
        }
    }

    fn driver_pod(&self, driver: Driver, node: &str) -> Pod {
        let (revision, digest, is_ready) = match self.driver_pod.as_str() {
            "stale" | "orphan" => ("v1", "old", true),
            "same-config" => ("v1", "new", true),
            "ready" => (CURRENT, "new", true),
            "starting" | "crashing" => (CURRENT, "new", false),
            other => panic!("no driver pod is {other}"),
        };
        let mut pod = with_readiness(driver_pod(driver, node, revision), is_ready);
        pod.meta.name = format!("{driver}-driver-{node}");
        pod.meta.owners.retain(|_| self.driver_pod != "orphan");
        pod.env.insert(DIGEST.to_owned(), digest.to_owned());
        pod.containers[0].restarts = if self.driver_pod == "crashing" { 11 } else { 0 };
        pod
    }
}

fn with_readiness(mut pod: Pod, is_ready: bool) -> Pod {
    pod.ready_condition = is_ready;
    pod.containers[0].ready = is_ready;
    pod
}

fn with_workload(mut cluster: Cluster, name: &str) -> Cluster {
    let mut pod = labelled_pod(name, "app", name);
    for word in name.split('-') {
        match word {
            "plain" => {}
            "gpu" | "mig" => pod.requests_gpu = true,
            "bare" => pod.meta.owners.clear(),
            "emptydir" => pod.has_empty_dir = true,
            "finished" => pod.phase = PodPhase::Succeeded,
            "job" => pod.meta.labels.set("wait-for-me", Some("true")),
            "skipped" => Driver::ALL.iter().for_each(|driver| {
                pod.meta.labels.set(&format!("nvidia.com/{driver}-driver-upgrade-drain.skip"), Some("true"))
            }),
            "guarded" => {
                cluster = cluster.with(PodDisruptionBudget {
                    meta: meta(Kind::PodDisruptionBudget, name),
                    selector: Some(Selector::equals("app", name)),
                    current_healthy: 1,
                    desired_healthy: 1,
                    ..PodDisruptionBudget::default()
                });
            }
            other => panic!("no workload is {other}"),
        }
    }
    cluster.with(pod)
}

fn maintenance(name: &str) -> Maintenance {
    use MaintenancePhase::{Draining, Pending, Ready};
    let (owner, additional, phase): (_, &[&str], _) = match name {
        "own-pending" => (REQUESTOR, &[], Pending),
        "own-draining" => (REQUESTOR, &[], Draining),
        "own-ready" => (REQUESTOR, &[], Ready),
        "own-shared" => (REQUESTOR, &[OTHER_REQUESTOR], Ready),
        "peer" => (OTHER_REQUESTOR, &[], Ready),
        "peer-shared" => (OTHER_REQUESTOR, &["third.example.com", REQUESTOR], Ready),
        other => panic!("no NodeMaintenance is {other}"),
    };
    let mut found = node_maintenance(owner, phase, None);
    found.additional = additional.iter().map(ToString::to_string).collect();
    found.meta.has_finalizers = true;
    found
}

/// Does the API server's part: a pod under a budget outlasts each eviction, while time passes.
fn enforce_budgets(cluster: &Cluster) -> impl Fn(&mut Cluster) + use<> {
    let pods = cluster.all::<Pod>(Kind::Pod).into_iter();
    let guarded: Vec<Pod> = pods.filter(|pod| pod.meta.name.ends_with("guarded")).cloned().collect();
    move |cluster| {
        for pod in &guarded {
            cluster.snapshot.put(pod.clone().into());
            cluster.snapshot.now += SignedDuration::from_secs(1);
        }
    }
}

/// The cluster in the form of a row's `then`.
fn observe(cluster: &Cluster, driver: Driver) -> Value {
    let node = cluster.node();
    let has = |mark: Option<Mark>| match mark {
        Some(mark) => node.meta.annotation(driver.key(mark)).is_some(),
        None => driver.is_skipped(node),
    };
    let marks: Vec<_> = MARKS.into_iter().filter(|(_, mark)| has(*mark)).map(|(name, _)| name).collect();
    let pods = cluster.all::<Pod>(Kind::Pod).into_iter().filter(|pod| pod.node == NODE);
    let mut seen = json!({
        "state": node.meta.label(driver.state_label()).unwrap_or_default(),
        "cordoned": cluster.is_cordoned(),
        "marks": marks,
        "pods": pods.map(|pod| &pod.meta.name).collect::<Vec<_>>(),
    });
    let describe = |found: &Maintenance| {
        json!({
            "name": found.meta.name,
            "owner": found.owner,
            "additional": found.additional,
            "deleting": found.is_terminating(),
            "drainSelector": found.drain.as_ref().map_or("", |drain| &drain.pod_selector),
            "waitSelector": found.wait.as_ref().map_or("", |wait| &wait.pod_selector),
        })
    };
    let maintenances = cluster.all::<Maintenance>(Kind::Maintenance);
    if !maintenances.is_empty() {
        seen["maintenances"] = maintenances.into_iter().map(describe).collect();
    }
    seen
}

#[test]
fn one_step_does_what_one_pass_of_the_controller_did() {
    let text =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/steps.jsonl")).unwrap();
    let mut wrong = Vec::new();
    for line in text.lines() {
        let Row { id, given, then } = serde_json::from_str(&line.replace("node-a", NODE)).unwrap();
        let mut cluster = given.build();
        let budgets = enforce_budgets(&cluster);
        let run = cluster.run_beside(step(given.driver(), Goal::OnePass), budgets);
        let seen = observe(&cluster, given.driver());
        if seen != then || matches!(run.ending, Ending::Refused | Ending::Usage) {
            wrong.push(format!(
                "{id}: {:?}, {}\n  wanted {then}\n  got    {seen}",
                run.ending, run.report.message
            ));
        }
    }
    assert!(wrong.is_empty(), "{} rows differ:\n{}", wrong.len(), wrong.join("\n"));
    assert_eq!(text.lines().count(), 336);
}
