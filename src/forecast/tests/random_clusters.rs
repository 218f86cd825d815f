//! Holds the bounds against a naive scheduler, which drains random clusters in random orders.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::*;
use crate::forecast::Effect;
use crate::snapshot::{HostPort, Spread};

const CLUSTERS: u64 = 1500;
const DRAINS_OF_EACH: usize = 12;

struct Dice(DefaultHasher);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        bound.hash(&mut self.0);
        (self.0.finish() % bound as u64) as usize
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

#[derive(Clone)]
struct World {
    nodes: Vec<Node>,
    /// A pod with no node is Pending.
    pods: Vec<Pod>,
    /// The app of each budget, with how many of its pods may be missing.
    budgets: Vec<(String, usize)>,
}

fn app_of(pod: &Pod) -> &str {
    pod.meta.label("app").unwrap()
}

fn needs_of(pod: &Pod) -> &Needs {
    pod.needs.as_ref().unwrap()
}

fn selects(term: &PodTerm, pod: &Pod) -> bool {
    term.pods.as_ref().unwrap().matches(&pod.meta.labels)
}

fn add_a_rule(needs: &mut Needs, app: &str, dice: &mut Dice) {
    let key = dice.pick(&[Node::HOSTNAME, "zone"]);
    match dice.below(8) {
        0 => needs.requests.set(GPU, dice.pick(&[1, 2])),
        1 => needs.nodes.labels = Selector::equals("zone", "a"),
        2 => needs.anti_affinity = vec![term(dice.pick(&[app, app, "w0"]), key)],
        3 => needs.affinity = vec![term(dice.pick(&[app, "w0"]), key)],
        4 => {
            let (pods, max_skew) = (term(app, key).pods, dice.pick(&[1, 1, 2]));
            needs.spread = vec![Spread { pods, topology_key: key.to_owned(), max_skew, ..Spread::default() }];
        }
        5 => needs.host_ports = vec![HostPort { port: dice.pick(&[80, 81]), ..HostPort::default() }],
        _ => {}
    }
}

impl World {
    /// Every hundredth is too large for the finer of the bounds.
    fn random(seed: u64, dice: &mut Dice) -> Self {
        let scale = if seed.is_multiple_of(100) { 12 } else { 1 };
        let mut world = World { nodes: Vec::new(), pods: Vec::new(), budgets: Vec::new() };
        for number in 0..(3 + dice.below(4)) * scale {
            let mut node = machine(&format!("n{number}"), dice.pick(&[4, 8, 8]), dice.pick(&[0, 0, 2, 4]));
            node.meta.labels.set("zone", Some(dice.pick(&["a", "b", "c"])));
            world.nodes.push(node);
        }
        for number in 0..3 + dice.below(4) {
            let app = format!("w{number}");
            let mut sample = replica(&app, 0, "").asking(dice.pick(&[0, 1, 1, 2, 3]), 0);
            for _ in 0..dice.below(3) {
                sample = sample.needing(|needs| add_a_rule(needs, &app, dice));
            }
            for number in 0..(1 + dice.below(4)) * scale {
                world.pods.push(Pod { needs: sample.needs.clone(), ..replica(&app, number, "") });
                if !world.schedule(world.pods.len() - 1, dice) {
                    world.pods.pop();
                }
            }
            if dice.below(3) == 0 {
                world.budgets.push((app, dice.pick(&[1, 1, 2])));
            }
        }
        world
    }

    fn cluster(&self) -> Cluster {
        let mut cluster = self.nodes.iter().cloned().fold(fleet(&[]), Cluster::with);
        cluster = self.pods.iter().cloned().fold(cluster, Cluster::with);
        for (app, allowed) in &self.budgets {
            let pods = self.pods.iter().filter(|pod| app_of(pod) == app).count();
            cluster = cluster.with(budget(&format!("app={app}"), pods as i64, *allowed as i64));
        }
        cluster
    }

    fn domain(&self, node: &str, key: &str) -> Option<&str> {
        self.nodes.iter().find(|one| one.name() == node)?.meta.label(key)
    }

    fn pods_near(&self, node: &Node, key: &str) -> Vec<&Pod> {
        self.pods.iter().filter(|pod| self.domain(&pod.node, key) == node.meta.label(key)).collect()
    }

    fn fits(&self, pod: &Pod, node: &Node) -> bool {
        let needs = needs_of(pod);
        let on_it = self.pods_near(node, Node::HOSTNAME);
        let has_room = needs.requests.iter().all(|(name, amount)| {
            amount + on_it.iter().map(|other| needs_of(other).requests.get(name)).sum::<i64>()
                <= node.allocatable.get(name)
        });
        let has_its_port = on_it
            .iter()
            .all(|other| needs.host_ports.is_empty() || needs_of(other).host_ports != needs.host_ports);
        !node.bit.on
            && needs.nodes.labels.matches(&node.meta.labels)
            && has_room
            && has_its_port
            && self.suits_its_rules(pod, node)
    }

    fn suits_its_rules(&self, pod: &Pod, node: &Node) -> bool {
        let needs = needs_of(pod);
        let is_near = |term: &PodTerm| {
            self.pods_near(node, &term.topology_key).iter().any(|other| selects(term, other))
        };
        let is_first = |term: &PodTerm| {
            selects(term, pod) && !self.pods.iter().any(|one| !one.node.is_empty() && selects(term, one))
        };
        let avoids_it = |other: &Pod| {
            needs_of(other).anti_affinity.iter().any(|term| {
                selects(term, pod)
                    && self.domain(&other.node, &term.topology_key) == node.meta.label(&term.topology_key)
            })
        };
        let is_spread = |spread: &Spread| {
            let selected = |node: &&Node| needs.nodes.labels.matches(&node.meta.labels);
            let count = |node: &Node| {
                let counts = |one: &&Pod| {
                    app_of(one) == app_of(pod)
                        && self.nodes.iter().filter(selected).any(|on| on.name() == one.node)
                };
                self.pods_near(node, &spread.topology_key).into_iter().filter(counts).count()
            };
            count(node)
                < self.nodes.iter().filter(selected).map(count).min().unwrap_or_default()
                    + spread.max_skew as usize
        };
        !needs.anti_affinity.iter().any(is_near)
            && needs.affinity.iter().all(|term| is_near(term) || is_first(term))
            && !self.pods.iter().any(avoids_it)
            && needs.spread.iter().all(is_spread)
    }

    fn schedule(&mut self, index: usize, dice: &mut Dice) -> bool {
        let start = dice.below(self.nodes.len());
        let mut nodes = self.nodes[start..].iter().chain(&self.nodes[..start]);
        let Some(node) = nodes.find(|node| self.fits(&self.pods[index], node)) else { return false };
        self.pods[index].node = node.name().to_owned();
        true
    }

    fn evict(&mut self, index: usize) -> bool {
        let app = app_of(&self.pods[index]);
        let missing = self.pods.iter().filter(|pod| app_of(pod) == app && pod.node.is_empty()).count();
        let is_allowed = self.budgets.iter().all(|(other, allowed)| other != app || missing < *allowed);
        if is_allowed {
            self.pods[index].node.clear();
        }
        is_allowed
    }

    /// Evicts and schedules in a random order, until nothing moves. Returns each app with what became of it.
    fn drain(mut self, drained: &[String], dice: &mut Dice) -> BTreeSet<(String, Effect)> {
        for node in &mut self.nodes {
            node.bit.on = drained.iter().any(|name| name == node.name());
        }
        loop {
            let start = dice.below(self.pods.len());
            let has_moved =
                (start..self.pods.len()).chain(0..start).any(|index| match &self.pods[index].node {
                    node if node.is_empty() => self.schedule(index, dice),
                    node => drained.contains(node) && self.evict(index),
                });
            if !has_moved {
                break;
            }
        }
        let pending = self.pods.iter().filter(|pod| pod.node.is_empty()).map(|pod| (pod, Effect::NoRoom));
        let blocked =
            self.pods.iter().filter(|pod| drained.contains(&pod.node)).map(|pod| (pod, Effect::Blocked));
        pending.chain(blocked).map(|(pod, effect)| (app_of(pod).to_owned(), effect)).collect()
    }
}

#[test]
fn what_is_certain_always_happens_and_nothing_happens_unannounced() {
    let (mut answers, mut unsure, mut certain) = (0, 0, 0);
    for seed in 0..CLUSTERS {
        let mut dice = Dice(DefaultHasher::new());
        seed.hash(&mut dice.0);
        let world = World::random(seed, &mut dice);
        if world.pods.is_empty() {
            continue;
        }
        let share = dice.pick(&[1, 1, 2]) * world.nodes.len().div_ceil(6);
        let drained: Vec<String> =
            world.nodes.iter().take(share).map(|node| node.name().to_owned()).collect();
        let mut said = forecast(&world.cluster(), &drained.join(" ")).consequences;
        said.retain(|one| matches!(one.effect, Effect::NoRoom | Effect::Blocked));
        let drains = if world.nodes.len() > 6 { 1 } else { DRAINS_OF_EACH };
        for _ in 0..drains {
            let happened = world.clone().drain(&drained, &mut dice);
            for one in said.iter().filter(|one| one.is_certain()) {
                assert!(
                    happened.contains(&(one.workload.name.clone(), one.effect)),
                    "seed {seed}: not so: {one:?}"
                );
            }
            for (app, effect) in &happened {
                let is_announced = said.iter().any(|one| one.workload.name == *app && one.effect == *effect);
                assert!(is_announced, "seed {seed}: {effect} of {app} was not announced: {said:#?}");
            }
        }
        let moved: BTreeSet<&str> =
            world.pods.iter().filter(|pod| drained.contains(&pod.node)).map(app_of).collect();
        answers += moved.len();
        unsure += moved
            .iter()
            .filter(|app| said.iter().any(|one| one.workload.name == **app && !one.is_certain()))
            .count();
        certain += said.iter().filter(|one| one.is_certain()).count();
    }
    eprintln!("{answers} answers, {unsure} unsure, {certain} certain effects");
    assert!(certain > 100 && unsure * 100 <= answers * 20, "{unsure} of {answers} are unsure");
}
