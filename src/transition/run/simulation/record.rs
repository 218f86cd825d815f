//! What really happened, and the seven rules. It goes by the nodes and the scripts, never by a run's own state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::NODES;
use super::process::RunningScript;
use crate::claim::rollout::RunPhase;
use crate::claim::{Hold, Ledger};
use crate::plan::{Edit, Plan, Write};
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::snapshot::{Kind, Node, ObjectRef, Pod};
use crate::testing::Cluster;
use crate::transition::{NodeResult, Outcome, RunOptions, RunResult, Script, ScriptExit, UnfinishedRollout};

/// From the gate's answer to the read before the cordon.
const GATE_SECONDS: i64 = 45;
/// Rounds in which a run is awake and has a server.
const LONGEST_LIFT: usize = 6;

struct RunRecord {
    options: RunOptions,
    holder: String,
    started: Timestamp,
    /// The UID of each node when it was planned.
    machines: BTreeMap<String, String>,
    /// The nodes of whose command its plan said that it may still be running.
    warned_of: BTreeSet<String>,
    /// UIDs where it can know that its work has succeeded.
    known_successes: BTreeSet<String>,
    gate_said_yes: BTreeMap<String, Timestamp>,
    /// The nodes where it has heard its command fail.
    failures: BTreeSet<String>,
    /// The nodes that have its lease. Each is with whether it knows so.
    leases: BTreeMap<String, bool>,
    /// For each node that it has made unavailable: the nodes that were so before, and have been ever since.
    ahead: BTreeMap<String, BTreeSet<String>>,
    made_holds: BTreeSet<String>,
    lost: BTreeSet<String>,
    lifted_for: BTreeMap<String, usize>,
}

/// The commands under one hold.
struct Commands {
    gpus: u32,
    boot_id: String,
    /// Of the latest.
    run: String,
    has_succeeded: bool,
    digest: String,
}

#[derive(Default)]
pub(super) struct Record {
    log: Vec<String>,
    pub seen: BTreeSet<&'static str>,
    runs: BTreeMap<String, RunRecord>,
    /// By UID and digest.
    successes: BTreeSet<(String, String)>,
    /// The UIDs whose success each rollout has written to the cluster.
    noted: BTreeMap<String, BTreeSet<String>>,
    /// By UID: the runs that have begun a command since a success was last noted, which makes that one void.
    begun_since: BTreeMap<String, BTreeSet<String>>,
    /// By UID: its GPUs at the last read before a command.
    gpus_at_the_start: BTreeMap<String, u32>,
    /// By UID and holder.
    work: BTreeMap<(String, String), Commands>,
    /// Each run and UID where a person has let someone else go past a command.
    disowned: BTreeSet<(String, String)>,
}

fn node<'c>(cluster: &'c Cluster, name: &str) -> Option<&'c Node> {
    cluster.get(&ObjectRef::node(name))
}

fn holds(node: &Node) -> Vec<Hold> {
    Ledger::of(&node.meta).unwrap().active().cloned().collect()
}

fn has_the_lease(node: &Node, run: &str) -> bool {
    holds(node).iter().any(|hold| hold.run.as_ref().is_some_and(|runner| runner.id == run))
}

fn is_to_be_rebooted(node: &Node) -> bool {
    node.meta.annotation(CURRENT_CONFIG) != node.meta.annotation(DESIRED_CONFIG)
}

fn is_unavailable(node: &Node) -> bool {
    node.bit.on || !node.is_ready() || !holds(node).is_empty() || is_to_be_rebooted(node)
}

fn gpus(node: &Node) -> u32 {
    node.devices.iter().map(|(_, number)| number).sum()
}

fn describe(options: &RunOptions) -> String {
    let RunOptions { exclusive, restart, max_parallel, max_failures, start_within, has_a_gate, .. } = options;
    let (digest, budgets) = (&options.rollout.digest, options.budgets.limits());
    format!(
        "{digest}, budgets {budgets:?}, exclusive {exclusive}, restart {restart}, {max_parallel} at once, {max_failures} failures, within {start_within:?}, gate {has_a_gate}"
    )
}

fn rack(name: &str) -> bool {
    name < "c"
}

impl Record {
    pub fn log(&mut self, line: String) {
        self.log.push(line);
    }

    pub fn violate(&self, rule: &str) -> ! {
        panic!("{}\nVIOLATION: {rule}", self.log[self.log.len().saturating_sub(150)..].join("\n"))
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
        options: &RunOptions,
        (holder, computer): (&str, usize),
        here: Option<&UnfinishedRollout>,
        previews: &[Outcome],
        cluster: &Cluster,
    ) {
        self.log(format!(
            "run {} starts on computer {computer} as {holder}: {}",
            options.id,
            describe(options)
        ));
        let nodes =
            cluster.all::<Node>(Kind::Node).into_iter().filter(|node| node.meta.label("gpu").is_some());
        let left = nodes
            .clone()
            .flat_map(holds)
            .filter_map(|hold| hold.rollout)
            .filter(|one| one.digest == options.rollout.digest);
        let noted = left.filter_map(|rollout| self.noted.get(&rollout.id)).flatten();
        let known = noted.chain(here.iter().flat_map(|here| &here.succeeded)).filter(|_| !options.restart);
        let warns = |preview: &&Outcome| {
            preview.notices.warnings.iter().any(|one| one.to_string().contains("unknown outcome"))
        };
        let (gate_said_yes, failures, leases, ahead, made_holds, lost, lifted_for) = Default::default();
        let run = RunRecord {
            options: options.clone(),
            holder: holder.to_owned(),
            started: cluster.snapshot.now,
            machines: nodes.map(|node| (node.name().to_owned(), node.meta.uid.clone())).collect(),
            warned_of: previews.iter().filter(warns).map(|preview| preview.subject.name.clone()).collect(),
            known_successes: known.cloned().collect(),
            gate_said_yes,
            failures,
            leases,
            ahead,
            made_holds,
            lost,
            lifted_for,
        };
        self.runs.insert(options.id.clone(), run);
    }

    /// After any change to the node, `by` a run's id or anyone else.
    pub fn note_change(&mut self, name: &str, by: &str, cluster: &Cluster) {
        let found = node(cluster, name);
        for (id, run) in &mut self.runs {
            if !found.is_some_and(is_unavailable) && !run.failures.contains(name) {
                run.ahead.values_mut().for_each(|ahead| _ = ahead.remove(name));
            }
            if found.is_some_and(|node| has_the_lease(node, id)) {
                continue;
            }
            if run.leases.remove(name).is_some_and(|knows| knows && by != id) {
                run.lost.insert(name.to_owned());
                self.seen.insert("a lost hold");
            }
            if by == "a person" {
                self.disowned.extend(run.machines.get(name).map(|uid| (id.clone(), uid.clone())));
            }
        }
        let Some(node) = found else { return };
        self.work.retain(|(uid, holder), _| {
            *uid != node.meta.uid || by != "a person" || holds(node).iter().any(|hold| hold.holder == *holder)
        });
    }

    /// Rule 3 for the clock and the gate, at the read on which the cordon rests.
    pub fn note_plan(&mut self, id: &str, plan: &Plan, is_stopped: bool, cluster: &Cluster) {
        // The run answers for sending the cordon. The dice decide how often that write is late or conflicts.
        for write in plan.writes.iter().filter(|write| write.bit() == Some(true)) {
            self.run(id).lifted_for.remove(&write.object.name);
        }
        let (run, now) = (&self.runs[id], cluster.snapshot.now);
        let Some(node) = plan.writes.first().and_then(|write| cluster.get::<Node>(&write.object)) else {
            return;
        };
        let gives_it_the_lease = |write: &Write| {
            let is_a_lease = |edit: &Edit| matches!(edit, Edit::Annotation { to: Some(to), .. } if to.contains(&format!(r#""run":{{"id":"{id}""#)));
            write.changes().iter().any(|change| is_a_lease(&change.edit))
        };
        let is_ours_still = Ledger::of(&node.meta)
            .unwrap()
            .holds
            .iter()
            .any(|hold| hold.run.as_ref().is_some_and(|one| one.id == id));
        if is_stopped || is_ours_still || !plan.writes.iter().any(gives_it_the_lease) {
            return;
        }
        let options = &run.options;
        let is_selected =
            node.meta.label("gpu").is_some() || holds(node).iter().any(|hold| hold.holder == run.holder);
        self.require(is_selected, "3: the selector does not match");
        self.require(
            options.start_within.is_none_or(|window| now <= run.started + window),
            "3: past --start-within",
        );
        self.require(
            options.max_failures == 0 || run.failures.len() < options.max_failures,
            "3: past --max-failures",
        );
        let has_succeeded = self.successes.contains(&(node.meta.uid.clone(), options.rollout.digest.clone()));
        let said_yes = run
            .gate_said_yes
            .get(node.name())
            .is_some_and(|then| now.duration_since(*then).as_secs() <= GATE_SECONDS);
        self.require(!options.has_a_gate || said_yes || has_succeeded, "3: the gate did not just say yes");
    }

    pub fn note_write(
        &mut self,
        id: &str,
        write: &Write,
        is_unanswered: bool,
        before: &Cluster,
        after: &Cluster,
    ) {
        self.log(format!(
            "run {id} writes {}: {:?}, unanswered: {is_unanswered}",
            write.object,
            Vec::from_iter(write.lines().into_iter().map(|line| line.0))
        ));
        if let Some(pod) = before.get::<Pod>(&write.object) {
            self.seen.insert("an eviction");
            return self.check_the_start_of_work(id, &pod.node, before);
        }
        let name = write.object.name.as_str();
        let (old, new) = (node(before, name).unwrap(), node(after, name).unwrap());
        let (run, uid) = (&self.runs[id], old.meta.uid.clone());
        let (options, holder) = (run.options.clone(), run.holder.clone());
        let success = (uid.clone(), options.rollout.digest.clone());
        self.require(!run.lost.contains(name), "2: it touches a node that it has lost");
        self.require(run.machines.get(name) == Some(&uid), "2: it touches another machine");
        self.require(has_the_lease(old, id) || has_the_lease(new, id), "2: it writes without its hold");
        let has_the_label = |node: &Node| {
            options.done_label.as_ref().is_some_and(|(key, value)| node.meta.label(key) == Some(value))
        };
        self.require(
            has_the_label(old) || !has_the_label(new) || self.successes.contains(&success),
            "5: a label without a success",
        );

        let has_its_hold = |node: &Node| holds(node).iter().any(|hold| hold.holder == holder);
        if has_its_hold(old) && !has_its_hold(new) {
            self.run(id).made_holds.remove(name);
            self.check_the_release(old, &holder, &options);
        }
        if has_the_lease(old, id) && !old.bit.on && new.bit.on {
            self.seen.insert("a repair");
        }
        if !has_the_lease(old, id) && has_the_lease(new, id) {
            self.seen.extend(
                holds(old)
                    .iter()
                    .any(|hold| hold.holder == holder && hold.run.is_some())
                    .then_some("a takeover"),
            );
            self.disowned.remove(&(id.to_owned(), uid.clone()));
            // A hold remembers the success of one command only.
            let is_of_other_work = |hold: &Hold| {
                hold.holder == holder
                    && hold.rollout.as_ref().is_some_and(|one| one.digest != options.rollout.digest)
            };
            if holds(old).iter().any(is_of_other_work) {
                self.begun_since.entry(uid.clone()).or_default().insert(id.to_owned());
            }
            let others = NODES
                .into_iter()
                .filter(|other| *other != name && node(before, other).is_some_and(is_unavailable));
            let run = self.run(id);
            let others: BTreeSet<_> = others.map(str::to_owned).chain(run.failures.iter().cloned()).collect();
            run.ahead.remove(name);
            run.ahead.extend((!is_unavailable(old)).then(|| (name.to_owned(), others)));
            run.made_holds.extend((!has_its_hold(old)).then(|| name.to_owned()));
        }
        if has_the_lease(new, id) {
            *self.run(id).leases.entry(name.to_owned()).or_default() |= !is_unanswered;
        }
        let is_running = |hold: &Hold| hold.holder == holder && hold.phase == Some(RunPhase::Running);
        if holds(new).iter().any(is_running) {
            if !holds(old).iter().any(is_running) {
                self.gpus_at_the_start.insert(uid.clone(), gpus(new));
            }
            self.begun_since.entry(uid.clone()).or_default().insert(id.to_owned());
        }
        if write.note.success.is_some() {
            self.begun_since.remove(&uid);
            self.require(self.successes.contains(&success), "5: it notes a success that never was");
            self.noted.entry(options.rollout.id).or_default().insert(uid.clone());
            let alike =
                self.runs.values_mut().filter(|run| run.options.rollout.digest == options.rollout.digest);
            alike.for_each(|run| _ = run.known_successes.insert(uid.clone()));
        }
    }

    /// Rule 4.
    fn check_the_release(&mut self, node: &Node, holder: &str, options: &RunOptions) {
        let Some(work) = self.work.remove(&(node.meta.uid.clone(), holder.to_owned())) else {
            self.seen.insert("a node given back");
            return;
        };
        self.seen.insert("a release");
        let has_succeeded = self.successes.contains(&(node.meta.uid.clone(), options.rollout.digest.clone()));
        self.require(has_succeeded && work.has_succeeded, "5: released without a success");
        self.require(gpus(node) >= work.gpus, "4: released without a GPU");
        self.require(node.is_ready(), "4: released while it is down");
        if work.digest == options.rollout.digest && !options.restart {
            self.require(!options.reboots || node.boot_id != work.boot_id, "4: released before its reboot");
        }
    }

    /// Rules 2 and 3, before an eviction or a command.
    fn check_the_start_of_work(&mut self, id: &str, name: &str, cluster: &Cluster) {
        let run = &self.runs[id];
        let Some(node) = node(cluster, name).filter(|node| run.machines.get(name) == Some(&node.meta.uid))
        else {
            self.violate("2: work on another machine")
        };
        self.require(has_the_lease(node, id) && node.bit.on, "2: work without its hold");
        let is_anothers =
            holds(node).len() > 1 || node.bit.manager() == Some("kubectl") || is_to_be_rebooted(node);
        self.require(!is_anothers, "1: work under another party");
        let Some(ahead) = run.ahead.get(name) else { return };
        let (most, per_rack) = run.options.budgets.limits();
        self.require(most.is_none_or(|most| ahead.len() < most), "3: past --max-unavailable");
        let in_the_rack = ahead.iter().filter(|other| rack(other) == rack(name)).count();
        self.require(per_rack.is_none_or(|most| in_the_rack < most), "3: past --per");
    }

    pub fn note_spawn(&mut self, script: &RunningScript, others: &[RunningScript], cluster: &Cluster) {
        let RunningScript { run: id, node: name, uid, .. } = script;
        self.log(format!("run {id} starts the {:?} on {name}", script.script));
        if script.script != Script::Command {
            return;
        }
        self.seen.insert("a command");
        self.check_the_start_of_work(id, name, cluster);
        let is_beside = |other: &&RunningScript| {
            other.script == Script::Command && other.uid == *uid && other.exit.is_none()
        };
        for other in others.iter().filter(is_beside) {
            let key = (other.run.clone(), uid.clone());
            let was_allowed = self.runs[id].warned_of.contains(name) || self.disowned.contains(&key);
            self.require(was_allowed && other.computer != script.computer, "1: two commands at once");
            self.disowned.insert(key);
        }
        let is_void = self.begun_since.get(uid).is_some_and(|runs| runs.iter().any(|run| run != id));
        self.require(is_void || !self.runs[id].known_successes.contains(uid), "5: a success is repeated");
        let (node, run) = (node(cluster, name).unwrap(), &self.runs[id]);
        let new = Commands {
            gpus: self.gpus_at_the_start.get(uid).map_or(gpus(node), |read| gpus(node).min(*read)),
            boot_id: node.boot_id.clone(),
            run: id.clone(),
            has_succeeded: false,
            digest: script.digest.clone(),
        };
        let key = (uid.clone(), run.holder.clone());
        let earlier = self.work.get(&key);
        self.work.insert(key, Commands { gpus: earlier.map_or(new.gpus, |work| work.gpus), ..new });
    }

    pub fn note_exit(&mut self, script: &RunningScript) {
        self.log(format!(
            "the {:?} of run {} on {} ends: {:?}",
            script.script, script.run, script.node, script.exit
        ));
        if (script.script, &script.exit) == (Script::Command, &Some(ScriptExit::Success)) {
            let own =
                self.work.iter_mut().filter(|((uid, _), work)| *uid == script.uid && work.run == script.run);
            own.for_each(|(_, work)| work.has_succeeded = true);
            self.successes.insert((script.uid.clone(), script.digest.clone()));
        }
    }

    pub fn note_heard(&mut self, script: &RunningScript, now: Timestamp) {
        let run = self.run(&script.run);
        match (script.script, &script.exit) {
            (Script::Gate, Some(ScriptExit::Success)) => {
                _ = run.gate_said_yes.insert(script.node.clone(), now)
            }
            (Script::Command, Some(ScriptExit::Success)) => {
                _ = run.known_successes.insert(script.uid.clone())
            }
            (Script::Command, _) => _ = run.failures.insert(script.node.clone()),
            _ => {}
        }
    }

    pub fn note_sleep(&mut self, id: &str) {
        self.log(format!("run {id} falls asleep"));
        self.run(id).lifted_for.clear();
    }

    /// Rule 7.
    pub fn note_a_waking_round(&mut self, id: &str, is_out: bool, cluster: &Cluster) {
        let run = self.run(id);
        let is_lifted = |name: &&String| !is_out && node(cluster, name).is_some_and(|node| !node.bit.on);
        let rounds = |name: &String| (name.clone(), run.lifted_for.get(name).map_or(1, |rounds| rounds + 1));
        run.lifted_for = run.leases.keys().filter(is_lifted).map(rounds).collect();
        let longest = run.lifted_for.values().max().copied().unwrap_or_default();
        self.require(longest <= LONGEST_LIFT, "7: a cordon stays off");
    }

    /// Rule 6.
    pub fn note_end(&mut self, id: &str, result: &RunResult, cluster: &Cluster) {
        let run = &self.runs[id];
        for end in &result.nodes {
            let name = &end.outcome.subject.name;
            let is_its_own = |hold: &Hold| {
                hold.holder == run.holder && hold.run.as_ref().is_none_or(|runner| runner.id == id)
            };
            let found = node(cluster, name).filter(|node| run.machines.get(name) == Some(&node.meta.uid));
            let is_left = found.is_some_and(|node| {
                has_the_lease(node, id)
                    || (run.made_holds.contains(name)
                        && !run.lost.contains(name)
                        && holds(node).iter().any(is_its_own))
            });
            let is_named = !matches!(end.result, NodeResult::Done | NodeResult::NotBegun)
                && !end.outcome.report.hints.is_empty();
            self.require(
                !is_left || is_named,
                &format!("6: {name} keeps a hold unsaid: {:?} {}", end.result, end.why),
            );
        }
    }
}
