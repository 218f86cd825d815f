//! What really happened, and the seven rules. It goes by the nodes and the scripts, never by a run's own state.
//!
//! `holds.rs` has the rules about holds and cordons, `brakes.rs` those about the start of work, and `done.rs`
//! those about successes.

mod brakes;
mod done;
mod holds;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::computer::RunningScript;
use super::request::Request;
use crate::claim::job_record::{JobRecord, JobRecords};
use crate::claim::{Hold, Ledger};
use crate::plan::Write;
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::snapshot::{Kind, Node, ObjectRef, Pod};
use crate::testing::Cluster;
use crate::transition::{Outcome, RunResult, Script, ScriptExit};
use done::Machine;

struct RunRecord {
    request: Request,
    started: Timestamp,
    generation: u64,
    /// The UID of each selected node when it was planned.
    machines: BTreeMap<String, String>,
    /// The nodes of whose command its plan said that it may still be running.
    warned_of: BTreeSet<String>,
    /// The nodes where it has heard its command or `--verify` fail.
    failures: BTreeSet<String>,
    nodes: BTreeMap<String, NodeRecord>,
}

/// One run's dealings with one node.
#[derive(Default)]
struct NodeRecord {
    /// When the gate last said yes. A take and an eviction each use that up.
    gate_said_yes: Option<Timestamp>,
    /// The node has the run's lease, and with `true` the run knows so.
    lease: Option<bool>,
    /// If the run made it unavailable: the nodes that were so before, and have been ever since.
    ahead: Option<BTreeSet<String>>,
    has_evicted: bool,
    has_waited_for_pods: bool,
    has_made_the_hold: bool,
    has_paused_the_pool: bool,
    is_lost: bool,
    /// A person has let someone else go past its command.
    is_disowned: bool,
    /// For how many of the run's unhindered turns the cordon has been off.
    lifted_for: usize,
}

#[derive(Default)]
pub(super) struct Record {
    log: Vec<String>,
    pub seen: BTreeSet<&'static str>,
    pub has_a_failed_folder: bool,
    runs: BTreeMap<String, RunRecord>,
    /// By UID.
    machines: BTreeMap<String, Machine>,
    /// By name, as are the rest.
    heartbeats: BTreeMap<String, Timestamp>,
    unavailable_since: BTreeMap<String, Timestamp>,
}

fn node<'c>(cluster: &'c Cluster, name: &str) -> Option<&'c Node> {
    cluster.get(&ObjectRef::node(name))
}

fn holds(node: &Node) -> Vec<Hold> {
    Ledger::of(&node.meta).unwrap().active().cloned().collect()
}

fn has_a_hold_of(node: &Node, holder: &str) -> bool {
    holds(node).iter().any(|hold| hold.holder == holder)
}

fn has_the_lease(node: &Node, run: &str) -> bool {
    holds(node).iter().any(|hold| hold.run.as_ref().is_some_and(|runner| runner.id == run))
}

fn record_of(node: &Node, job: &str) -> Option<JobRecord> {
    JobRecords::of(&node.meta).unwrap().jobs.into_iter().find(|record| record.command == job)
}

fn is_to_be_rebooted(node: &Node) -> bool {
    node.meta.annotation(CURRENT_CONFIG) != node.meta.annotation(DESIRED_CONFIG)
}

fn is_unavailable(node: &Node) -> bool {
    node.bit.on || !node.is_ready() || !holds(node).is_empty() || is_to_be_rebooted(node)
}

impl RunRecord {
    fn on(&mut self, name: &str) -> &mut NodeRecord {
        self.nodes.entry(name.to_owned()).or_default()
    }
}

impl Record {
    pub fn log(&mut self, line: String) {
        self.log.push(line);
    }

    pub fn violate(&self, rule: &str) -> ! {
        panic!("{}\nVIOLATION: {rule}", self.log[self.log.len().saturating_sub(400)..].join("\n"))
    }

    fn require(&self, holds: bool, rule: &str) {
        if !holds {
            self.violate(rule);
        }
    }

    fn run(&mut self, id: &str) -> &mut RunRecord {
        self.runs.get_mut(id).unwrap()
    }

    pub fn note_start(
        &mut self,
        request: &Request,
        generation: u64,
        previews: &[Outcome],
        cluster: &Cluster,
    ) {
        let id = &request.options.id;
        self.log(format!("run {id} starts generation {generation} of {}", request.describe()));
        let selected = cluster.decide(|view| request.targets.references(view)).unwrap_or_default();
        let mut machines = BTreeMap::new();
        for subject in selected.iter().chain(previews.iter().map(|preview| &preview.subject)) {
            machines.extend(
                cluster.get::<Node>(subject).map(|node| (subject.name.clone(), node.meta.uid.clone())),
            );
        }
        let warns = |preview: &&Outcome| {
            preview.notices.warnings.iter().any(|one| one.to_string().contains("unknown outcome"))
        };
        let run = RunRecord {
            request: request.clone(),
            started: cluster.snapshot.now,
            generation,
            warned_of: previews.iter().filter(warns).map(|preview| preview.subject.name.clone()).collect(),
            failures: BTreeSet::new(),
            nodes: machines.keys().map(|name| (name.clone(), NodeRecord::default())).collect(),
            machines,
        };
        self.runs.insert(id.clone(), run);
        self.check_the_generation(id, cluster);
    }

    /// After any change to the node, `by` a run's id or anyone else.
    pub fn note_change(&mut self, name: &str, by: &str, cluster: &Cluster) {
        let found = node(cluster, name);
        self.note_availability(name, found.is_some_and(is_unavailable), cluster.snapshot.now);
        self.note_lost_holds(name, found, by);
        if let Some(node) = found.filter(|_| by == "a person") {
            self.machines.entry(node.meta.uid.clone()).or_default().forget_ended_holds(node);
        }
    }

    pub fn note_a_heartbeat(&mut self, name: &str, now: Timestamp) {
        self.heartbeats.insert(name.to_owned(), now);
    }

    pub fn note_write(
        &mut self,
        id: &str,
        write: &Write,
        is_unanswered: bool,
        before: &Cluster,
        after: &Cluster,
    ) {
        let what = Vec::from_iter(write.lines().into_iter().map(|line| line.0));
        self.log(format!("run {id} writes {}: {what:?}, unanswered: {is_unanswered}", write.object));
        if let Some(pod) = before.get::<Pod>(&write.object) {
            return self.check_an_eviction(id, pod, before);
        }
        if write.object.kind == Kind::Pool {
            return self.note_a_pause(id, before, after);
        }
        let name = write.object.name.as_str();
        let (old, new) = (node(before, name).unwrap(), node(after, name).unwrap());
        self.check_the_hold(id, old, new, is_unanswered);
        if !has_the_lease(old, id) && has_the_lease(new, id) {
            self.note_a_take(id, old, before);
        }
        self.check_the_record(id, old, new);
    }

    pub fn note_spawn(&mut self, script: &RunningScript, others: &[RunningScript], cluster: &Cluster) {
        let (id, name) = (&script.target.run, &script.target.node);
        self.log(format!("run {id} starts the {:?} on {name}", script.script));
        if script.script == Script::Command {
            self.seen.insert("a command");
            self.check_the_start_of_work(id, name, cluster);
            self.check_that_it_is_alone(script, others);
            self.note_a_command(script);
        }
    }

    pub fn note_exit(&mut self, script: &RunningScript, now: Timestamp) {
        let (id, name) = (&script.target.run, &script.target.node);
        self.log(format!("the {:?} of run {id} on {name} ends: {:?}", script.script, script.exit));
        if script.exit == Some(ScriptExit::Success) {
            self.note_a_success(script, now);
        }
    }

    pub fn note_heard(&mut self, script: &RunningScript, now: Timestamp) {
        let (run, name) = (self.run(&script.target.run), &script.target.node);
        match (script.script, &script.exit) {
            (Script::Gate, Some(ScriptExit::Success)) => run.on(name).gate_said_yes = Some(now),
            (Script::Gate, _) => run.on(name).gate_said_yes = None,
            (_, Some(ScriptExit::Failed(_))) => _ = run.failures.insert(name.clone()),
            _ => {}
        }
    }

    pub fn note_end(&mut self, id: &str, result: &RunResult, cluster: &Cluster) {
        for end in &result.nodes {
            self.log(format!("run {id} says of {}: {:?}, {}", end.outcome.subject, end.result, end.why));
            self.check_what_is_left(id, end, cluster);
        }
        self.check_what_is_called_done(id, result);
    }
}
