//! Rollouts on a small fleet, while strangers cordon nodes, nodes die and commands fail, all by a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use super::{Budgets, MaxUnavailable, Rivals, RunQueue};
use crate::plan::Draft;
use crate::snapshot::{Kind, Node, ObjectRef};
use crate::testing::{Cluster, for_all, objects, terms, the_node, write_as};
use crate::transition::{Ending, Next, NodeResult, NodeRun, Operation, RunOptions, RunStage, Take};

const NODES: usize = 10;

#[derive(Clone, Copy, Debug)]
enum Happening {
    Schedule,
    /// The node's run makes its next move.
    Advance,
    Cordon,
    Uncordon,
    Die,
    Revive,
}

#[derive(Clone, Debug)]
struct Case {
    /// For each node: its rack, whether it is selected, and whether its command fails.
    nodes: Vec<(Option<u8>, bool, bool)>,
    max_unavailable: Option<usize>,
    per_rack: Option<usize>,
    max_parallel: usize,
    events: Vec<(Happening, usize)>,
}

fn cases() -> impl Strategy<Value = Case> {
    let node = (option::weighted(0.8, 0..3u8), prop::bool::weighted(0.8), prop::bool::weighted(0.15));
    let event = prop_oneof![
        4 => Just(Happening::Schedule), 8 => Just(Happening::Advance),
        1 => Just(Happening::Cordon), 1 => Just(Happening::Uncordon), 1 => Just(Happening::Die), 1 => Just(Happening::Revive),
    ];
    let all = (
        vec(node, NODES),
        option::of(1..5usize),
        option::of(1..3usize),
        1..6usize,
        vec((event, 0..NODES), 0..80),
    );
    all.prop_map(|(nodes, max_unavailable, per_rack, max_parallel, events)| Case {
        nodes,
        max_unavailable,
        per_rack,
        max_parallel,
        events,
    })
}

struct World {
    case: Case,
    cluster: Cluster,
    budgets: Budgets,
    waiting: BTreeMap<usize, NodeRun>,
    under_way: BTreeMap<usize, NodeRun>,
    failed: BTreeSet<String>,
    commands: BTreeSet<usize>,
    is_stuck: bool,
}

fn name(at: usize) -> String {
    format!("n{at}")
}

impl World {
    fn new(case: Case) -> Self {
        let mut cluster = Cluster::new();
        cluster.snapshot.remove(&the_node());
        for (at, (rack, ..)) in case.nodes.iter().enumerate() {
            let mut node = objects::node(&name(at));
            node.meta.labels.set("rack", rack.map(|rack| rack.to_string()).as_deref());
            cluster = cluster.with(node);
        }
        let selected = || (0..NODES).filter(|at| case.nodes[*at].1);
        let per = case.per_rack.map(|most| format!("rack={most}").parse().unwrap());
        let most = case.max_unavailable.map(MaxUnavailable::Nodes);
        let budgets = Budgets::new(selected().map(name).collect(), most, Vec::from_iter(per));
        let work = Arc::new(RunOptions { id: "1".to_owned(), ..RunOptions::default() });
        let take = |at| Take::new(ObjectRef::node(&name(at)), terms("firmware"));
        let waiting = selected()
            .map(|at| (at, cluster.decide(|view| NodeRun::plan(take(at), &work, view)).unwrap()))
            .collect();
        let (under_way, failed, commands) = Default::default();
        World { case, cluster, budgets, waiting, under_way, failed, commands, is_stuck: false }
    }

    fn node(&self, at: usize) -> &Node {
        self.cluster.all::<Node>(Kind::Node)[at]
    }

    fn is_out(&self, at: usize) -> bool {
        let node = self.node(at);
        node.bit.on || !node.is_ready() || node.meta.annotations.iter().next().is_some()
    }

    /// The oracle. It shares no code with the budgets.
    fn has_room_for(&self, at: usize, is_out: impl Fn(usize) -> bool) -> bool {
        let out = || (0..NODES).filter(|other| is_out(*other)).map(|other| self.case.nodes[other]);
        let selected = out().filter(|node| node.1).count();
        let in_the_rack = out().filter(|node| node.0 == self.case.nodes[at].0).count();
        let fits = |number, most: Option<usize>| most.is_none_or(|most| number < most);
        is_out(at) || (fits(selected, self.case.max_unavailable) && fits(in_the_rack, self.case.per_rack))
    }

    fn schedule(&mut self) {
        let queue = RunQueue {
            budgets: &self.budgets,
            max_parallel: self.case.max_parallel,
            waiting: self.waiting.values().collect(),
            deferred: BTreeSet::new(),
            under_way: self.under_way.keys().copied().map(name).collect(),
            failed: self.failed.clone(),
            rivals: &Rivals::default(),
        };
        let schedule = self.cluster.decide(|view| queue.schedule(view)).unwrap();
        let is_idle = self.under_way.is_empty() && schedule.begin.is_empty() && !self.waiting.is_empty();
        assert!(!is_idle || !schedule.obstacles.is_empty(), "it waits, and does not say why");
        self.is_stuck = schedule.is_stuck;
        for run in schedule.begin {
            let at = (0..NODES).find(|at| name(*at) == run.name()).unwrap();
            assert!(self.has_room_for(at, |other| self.is_out(other) || self.under_way.contains_key(&other)));
            let could_go = |other: &usize| {
                self.node(*other).is_ready() && self.has_room_for(*other, |at| self.is_out(at))
            };
            assert!(self.node(at).is_ready() || !self.waiting.keys().any(could_go), "a dead node goes last");
            self.waiting.remove(&at);
            self.under_way.insert(at, run);
        }
        assert!(self.under_way.len() <= self.case.max_parallel);
    }

    /// One turn of the real operation, so that anything can happen between two of its writes.
    fn advance(&mut self, at: usize) {
        let Some(run) = self.under_way.remove(&at) else { return };
        let was_held = run.uid().is_some();
        let turn = Operation::from(run).next(&self.cluster.snapshot, &[]);
        let Operation::NodeRun(run) = turn.then else { panic!("it stays what it is") };
        let mut run = *run;
        match (turn.next, run.stage) {
            (Next::Apply(plan), _) => {
                assert!(
                    was_held || self.has_room_for(at, |other| self.is_out(other)),
                    "n{at} passes a budget"
                );
                plan.writes.iter().for_each(|write| write.simulate(&mut self.cluster.snapshot));
            }
            (Next::End { .. }, _) if run.result == NodeResult::NotNow => {
                return drop(self.waiting.insert(at, run));
            }
            (Next::End { ending: Ending::Done, .. }, RunStage::Hold) => {
                assert!(self.commands.insert(at), "a command runs once");
                (run.result, run.stage) = match self.case.nodes[at].2 {
                    true => (NodeResult::Failed("failed".to_owned()), RunStage::Abandon),
                    false => (NodeResult::Succeeded, RunStage::Finish),
                };
            }
            (Next::End { ending: Ending::Done, .. }, RunStage::Abandon) => {
                self.failed.insert(name(at));
                return;
            }
            (Next::End { ending: Ending::Done, .. }, _) => return,
            (next, stage) => panic!("{next:?} in {stage:?}"),
        }
        self.under_way.insert(at, run);
    }

    fn happen(&mut self, event: Happening, at: usize) {
        let mut node = self.node(at).clone();
        match event {
            Happening::Schedule => self.schedule(),
            Happening::Advance => {
                let chosen = self.under_way.keys().cycle().nth(at).copied();
                chosen.into_iter().for_each(|at| self.advance(at));
            }
            Happening::Cordon | Happening::Uncordon => {
                let draft = Draft::default().bit(&node.meta, &node.bit, matches!(event, Happening::Cordon));
                draft
                    .writes()
                    .iter()
                    .for_each(|write| write_as("kubectl", write, &mut self.cluster.snapshot));
            }
            Happening::Die | Happening::Revive => {
                node.conditions[0].status =
                    if matches!(event, Happening::Die) { "False" } else { "True" }.to_owned();
                self.cluster.snapshot.put(node.into());
            }
        }
    }

    fn come_to_rest(&mut self) {
        for _ in 0..20 * NODES {
            self.schedule();
            let Some(&at) = self.under_way.keys().next() else { return };
            self.advance(at);
        }
        panic!("the rollout does not end");
    }
}

#[test]
fn no_node_begins_past_a_budget_and_the_rollout_ends_whenever_the_budgets_allow() {
    for_all(500, cases(), |case| {
        let mut world = World::new(case.clone());
        case.events.into_iter().for_each(|(event, at)| world.happen(event, at));
        world.come_to_rest();
        assert!(world.waiting.keys().all(|at| !world.has_room_for(*at, |other| world.is_out(other))));

        for at in (0..NODES).filter(|at| !world.failed.contains(&name(*at))).collect::<Vec<_>>() {
            world.happen(Happening::Uncordon, at);
            world.happen(Happening::Revive, at);
        }
        world.come_to_rest();
        let has_failed = |at| world.failed.contains(&name(at));
        assert!(world.waiting.keys().all(|at| !world.has_room_for(*at, has_failed)));
        assert_eq!(world.is_stuck, !world.waiting.is_empty());
    });
}
