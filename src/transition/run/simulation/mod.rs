//! Drives [`RunState`](super::RunState) and the real operations against a cluster in memory, by a seed.
//!
//! `process.rs` stands in for the driver and the engine, `computer.rs` for the supervisors, and `trouble.rs` is
//! everyone else. `record/` checks the rules of docs/guarantees.md. `NODEMAINT_SEEDS=0..2000` chooses the seeds.

mod computer;
mod process;
mod record;
mod request;
mod trouble;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::plan::Write;
use crate::snapshot::{Kind, Node, ObjectRef, Pool};
use crate::testing::{Cluster, objects, the_node, write_as};
use computer::{Computer, RunningScript};
use process::Process;
use record::Record;

const NODES: [&str; 4] = ["a", "b", "c", "d"];
const ROUND: SignedDuration = SignedDuration::from_secs(3);
const TROUBLED_ROUNDS: usize = 40;
/// Enough for every takeover, deferral and command.
const MOST_ROUNDS: usize = 600;

/// SplitMix64, so that a seed means the same on every machine.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }
}

struct World {
    dice: Dice,
    cluster: Cluster,
    version: usize,
    computers: [Computer; 2],
    /// They outlive their runs.
    scripts: Vec<RunningScript>,
    outage_until: Timestamp,
    /// What will happen to a node by itself, and when.
    pending: Vec<(Timestamp, trouble::Later, String)>,
    /// The nodes whose kubelet is silent. For a while they still read Ready.
    down: BTreeSet<String>,
    has_a_pool: bool,
    is_calm: bool,
    record: Record,
}

impl World {
    fn now(&self) -> Timestamp {
        self.cluster.snapshot.now
    }

    fn soon(&mut self, most_seconds: usize) -> Timestamp {
        self.now() + SignedDuration::from_secs(1 + self.dice.below(most_seconds) as i64)
    }

    fn is_out(&self) -> bool {
        self.now() < self.outage_until
    }

    fn node(&self, name: &str) -> Option<&Node> {
        self.cluster.get(&ObjectRef::node(name))
    }

    /// Gives the node a new version, as every change does.
    fn edit(&mut self, name: &str, by: &str, edit: impl FnOnce(&mut Node)) {
        let Some(mut node) = self.node(name).cloned() else { return };
        edit(&mut node);
        self.version += 1;
        node.meta.resource_version = self.version.to_string();
        self.cluster.snapshot.put(node.into());
        self.record.note_change(name, by, &self.cluster);
    }

    /// As the API server: false on a conflict.
    fn write(&mut self, write: &Write, manager: &str, by: &str) -> bool {
        let found = self.cluster.snapshot.get(&write.object).map(|object| object.meta());
        if !found.is_some_and(|meta| meta.uid == write.uid && meta.resource_version == write.version) {
            return false;
        }
        write_as(manager, write, &mut self.cluster.snapshot);
        if let Some(mut pool) = self.cluster.get::<Pool>(&write.object).cloned() {
            self.version += 1;
            pool.meta.resource_version = self.version.to_string();
            self.cluster.snapshot.put(pool.into());
        }
        if write.object.kind == Kind::Node {
            self.edit(&write.object.name, by, |node| {
                write
                    .history
                    .iter()
                    .for_each(|text| node.meta.annotations.set(crate::plan::HISTORY, Some(text)));
            });
        }
        true
    }
}

fn simulate(seed: u64) -> Record {
    let mut cluster = Cluster::new();
    cluster.snapshot.remove(&the_node());
    let mut dice = Dice(seed);
    let has_a_pool = dice.one_in(3);
    if has_a_pool {
        cluster.snapshot.put(objects::pool("worker").into());
    }
    let mut world = World {
        computers: [Computer::new(&mut dice), Computer::new(&mut dice)],
        outage_until: cluster.snapshot.now,
        dice,
        cluster,
        version: 0,
        scripts: Vec::new(),
        pending: Vec::new(),
        down: BTreeSet::new(),
        has_a_pool,
        is_calm: false,
        record: Record::default(),
    };
    NODES.iter().for_each(|name| world.add_node(name));
    let (mut processes, mut started) = (Vec::<Process>::new(), 0);
    for round in 0..MOST_ROUNDS {
        if round == TROUBLED_ROUNDS {
            world.calm_down();
        }
        let has_room = !world.is_calm && !world.is_out() && processes.len() < 3 && started < 5;
        while has_room && processes.len() < 3 && world.dice.one_in(if processes.is_empty() { 2 } else { 7 }) {
            started += 1;
            processes.extend(Process::start(started.to_string(), &mut world));
        }
        if processes.is_empty() && world.is_calm {
            return world.record;
        }
        for _ in 0..4 {
            let first = world.dice.below(3);
            for at in (0..processes.len()).cycle().skip(first).take(processes.len()) {
                world.make_trouble();
                processes[at].take_a_turn(&mut world);
            }
            processes.retain(|process| !process.is_over);
        }
        world.cluster.snapshot.now += ROUND;
        world.let_time_pass();
        processes.iter_mut().for_each(|process| process.tick(&mut world));
        processes.retain(|process| !process.is_over);
    }
    world.record.violate(&format!(
        "a run does not end: {:?}",
        Vec::from_iter(processes.iter().map(Process::describe))
    ))
}

#[test]
fn every_run_keeps_the_rules_and_ends() {
    let seeds = std::env::var("NODEMAINT_SEEDS").unwrap_or("0..200".to_owned());
    let (first, end) = seeds
        .split_once("..")
        .map(|(first, end)| (first.parse::<u64>().unwrap(), end.parse().unwrap()))
        .unwrap();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let tally = |thread: usize| {
        let mut seen = BTreeMap::<&str, usize>::new();
        for seed in (first..end).skip(thread).step_by(threads) {
            let record = std::panic::catch_unwind(|| simulate(seed));
            let seen_here = record.map(|record| record.seen).unwrap_or_else(|_| {
                println!("to see it again: NODEMAINT_SEEDS={seed}..{}", seed + 1);
                ["a violation"].into()
            });
            seen_here.into_iter().for_each(|what| *seen.entry(what).or_default() += 1);
        }
        seen
    };
    let seen: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|thread| scope.spawn(move || tally(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    println!("{seen:?}");
    assert!(seen.iter().all(|seen| !seen.contains_key("a violation")));
    for what in [
        "a command",
        "a release",
        "a takeover",
        "a lost hold",
        "a node given back",
        "a repair",
        "an eviction",
        "a verified release",
        "a settled release",
        "a continued rollout",
        "a collected success",
        "a command after a wait for pods",
        "a command in a paused pool",
        "a command beside a shared hold",
    ] {
        assert!(end - first < 200 || seen.iter().any(|seen| seen.contains_key(what)), "no seed had {what}");
    }
}
