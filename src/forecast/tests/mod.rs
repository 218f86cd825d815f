//! Small clusters in memory, and what is forecast for them.

mod groups;
mod jobs;
mod random_clusters;
mod room;
mod services;

use std::sync::Arc;

use super::{Certainty, DrainOrder, Forecast};
use crate::rules::drain::DrainRules;
use crate::snapshot::{
    Kind, Needs, Node, Owner, Pod, PodDisruptionBudget, PodTerm, Resources, RestartPolicy, Selector, View,
};
use crate::testing::objects::{self, meta};
use crate::testing::{Cluster, the_node};

const GPU: &str = "nvidia.com/gpu";

fn resources(cpus: i64, gpus: i64, pods: i64) -> Resources {
    let mut resources = Resources::default();
    resources.set("cpu", cpus * 1000);
    resources.set(GPU, gpus);
    resources.set(Resources::PODS, pods);
    resources
}

fn machine(name: &str, cpus: i64, gpus: i64) -> Node {
    let mut node = Node { allocatable: resources(cpus, gpus, 110), ..objects::node(name) };
    node.meta.labels.set(Node::HOSTNAME, Some(name));
    node
}

/// Nodes with 8 CPUs and 8 GPUs.
fn fleet(names: &[&str]) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.snapshot.remove(&the_node());
    names.iter().fold(cluster, |cluster, name| cluster.with(machine(name, 8, 8)))
}

/// A ready pod of the ReplicaSet `app`, which asks for one CPU.
fn replica(app: &str, number: usize, node: &str) -> Pod {
    let mut pod = objects::labelled_pod(&format!("{app}-{number}"), "app", app);
    pod.meta.owners = vec![objects::controller("ReplicaSet", app)];
    let needs = Needs { requests: resources(1, 0, 1), ..Needs::default() };
    Pod { node: node.to_owned(), needs: Some(Arc::new(needs)), ..pod }
}

trait PodBuilder: Sized {
    fn needing(self, edit: impl FnOnce(&mut Needs)) -> Self;
    fn owned_by(self, api_version: &str, kind: &str, name: &str) -> Self;
    fn labelled(self, key: &str, value: &str) -> Self;
    fn restarting(self, policy: RestartPolicy) -> Self;

    fn asking(self, cpus: i64, gpus: i64) -> Self {
        self.needing(|needs| needs.requests = resources(cpus, gpus, 1))
    }
}

impl PodBuilder for Pod {
    fn needing(mut self, edit: impl FnOnce(&mut Needs)) -> Self {
        edit(Arc::make_mut(self.needs.as_mut().unwrap()));
        self
    }

    fn owned_by(mut self, api_version: &str, kind: &str, name: &str) -> Self {
        self.meta.owners =
            vec![Owner { api_version: api_version.to_owned(), ..objects::controller(kind, name) }];
        self
    }

    fn labelled(mut self, key: &str, value: &str) -> Self {
        self.meta.labels.set(key, Some(value));
        self
    }

    fn restarting(self, restart_policy: RestartPolicy) -> Self {
        Pod { restart_policy, ..self }
    }
}

fn term(app: &str, topology_key: &str) -> PodTerm {
    PodTerm {
        pods: Some(Selector::equals("app", app)),
        topology_key: topology_key.to_owned(),
        ..PodTerm::default()
    }
}

fn budget(selector: &str, healthy: i64, allowed: i64) -> PodDisruptionBudget {
    PodDisruptionBudget {
        meta: meta(Kind::PodDisruptionBudget, &selector.replace('=', "-")),
        selector: selector.parse().ok(),
        disruptions_allowed: allowed,
        current_healthy: healthy,
        desired_healthy: healthy - allowed,
        expected_pods: healthy,
        ..PodDisruptionBudget::default()
    }
}

fn nodes<'a>(names: &str, view: &View<'a>) -> Vec<&'a Node> {
    names.split(' ').map(|name| view.node(name).found().unwrap()).collect()
}

/// Of draining these nodes together, with every flag that allows a loss.
fn forecast(cluster: &Cluster, names: &str) -> Forecast {
    cluster.decide(|view| {
        Forecast::of(&DrainOrder::together(&nodes(names, view)), &DrainRules::allowing_all(), view)
    })
}

fn forecast_of_a_rollout(cluster: &Cluster, waves: &[&str]) -> Forecast {
    cluster.decide(|view| {
        let order = DrainOrder::rollout(waves.iter().map(|wave| nodes(wave, view)).collect());
        Forecast::of(&order, &DrainRules::allowing_all(), view)
    })
}

/// Each row, such as "replicaset/web maybe no-room".
fn rows(forecast: &Forecast) -> Vec<String> {
    let mut rows = Vec::new();
    for one in &forecast.consequences {
        let certainty = match one.certainty {
            Certainty::Certain => "",
            Certainty::Likely => "likely ",
            Certainty::Maybe => "maybe ",
        };
        rows.push(format!("{} {certainty}{}", one.workload.path(), one.effect));
    }
    rows
}
