//! Rules 2 and 3: what must be true when a node is taken, before its first eviction, and before its command.

use jiff::{SignedDuration, Timestamp};

use super::holds::paused_for;
use super::{
    Record, has_a_hold_of, has_the_lease, holds, is_to_be_rebooted, is_unavailable, node, record_of,
};
use crate::claim::job_record::JobState;
use crate::plan::Plan;
use crate::snapshot::{Kind, Node, Pod, Pool};
use crate::testing::Cluster;
use crate::transition::run::simulation::request::TRAINING;

/// From an answer of the gate or of the budgets to the read on which a write rests.
const FRESH: SignedDuration = SignedDuration::from_secs(45);

fn rack(name: &str) -> bool {
    name < "c"
}

fn runs_a_training(name: &str, cluster: &Cluster) -> bool {
    cluster.all::<Pod>(Kind::Pod).iter().any(|pod| pod.node == name && pod.meta.label(TRAINING).is_some())
}

impl Record {
    pub(super) fn note_availability(&mut self, name: &str, is_unavailable: bool, now: Timestamp) {
        if is_unavailable {
            self.unavailable_since.entry(name.to_owned()).or_insert(now);
            return;
        }
        self.unavailable_since.remove(name);
        for run in self.runs.values_mut().filter(|run| !run.failures.contains(name)) {
            for ahead in run.nodes.values_mut().filter_map(|record| record.ahead.as_mut()) {
                ahead.remove(name);
            }
        }
    }

    pub(super) fn note_a_take(&mut self, id: &str, old: &Node, before: &Cluster) {
        let unavailable = self.unavailable_since.keys().filter(|other| *other != old.name());
        let ahead = unavailable.chain(&self.runs[id].failures).cloned().collect();
        let record = self.run(id).on(old.name());
        record.ahead = (!is_unavailable(old)).then_some(ahead);
        record.gate_said_yes = None;
        record.has_evicted = false;
        record.has_waited_for_pods = runs_a_training(old.name(), before);
    }

    /// At the read on which a write rests. The dice decide how late that write is.
    pub fn note_plan(&mut self, id: &str, plan: &Plan, cluster: &Cluster) {
        let Some(write) = plan.writes.first() else { return };
        let Some(old) = cluster.get::<Node>(&write.object) else { return };
        let mut planned = cluster.clone();
        write.simulate(&mut planned.snapshot);
        let new = node(&planned, old.name()).unwrap();
        let job = self.runs[id].request.job();
        let (was, will_be) = (record_of(old, job), record_of(new, job));
        if !has_the_lease(old, id) && has_the_lease(new, id) {
            self.check_a_take(id, old, new, cluster.snapshot.now);
        } else if was != will_be && will_be.is_some_and(|record| record.state == JobState::Begun) {
            self.check_the_brakes_before_a_command(id, old.name(), cluster);
        }
    }

    fn has_just_passed_the_gate(&self, id: &str, name: &str, now: Timestamp) -> bool {
        let run = &self.runs[id];
        let said_yes = run.nodes[name].gate_said_yes;
        !run.request.options.has_a_gate || said_yes.is_some_and(|then| now.duration_since(then) <= FRESH)
    }

    fn check_a_take(&self, id: &str, old: &Node, new: &Node, now: Timestamp) {
        let run = &self.runs[id];
        let (options, holder) = (&run.request.options, run.request.holder());
        let is_begun = has_a_hold_of(old, holder) || record_of(old, run.request.job()).is_some();
        let is_selected = options.selector.is_none() || old.meta.label("gpu").is_some();
        self.require(is_selected || is_begun, "3: the selector does not match");
        self.require(
            options.start_within.is_none_or(|window| now <= run.started + window),
            "3: past --start-within",
        );
        self.check_the_failures(id);
        let needs_no_command =
            holds(new).iter().any(|hold| hold.holder == holder && hold.succeeded.is_some());
        let has_passed = needs_no_command || self.has_just_passed_the_gate(id, old.name(), now);
        self.require(has_passed, "3: the gate did not just say yes to the hold");
    }

    fn check_the_failures(&self, id: &str) {
        let run = &self.runs[id];
        let most = run.request.options.max_failures;
        self.require(most == 0 || run.failures.len() < most, "3: past --max-failures");
    }

    fn check_the_budgets<'n>(&self, id: &str, name: &str, others: impl Iterator<Item = &'n String> + Clone) {
        let run = &self.runs[id];
        let (most, per_rack) = run.request.options.budgets.limits();
        let selected = others.clone().filter(|other| run.machines.contains_key(*other)).count();
        self.require(most.is_none_or(|most| selected < most), "3: past --max-unavailable");
        let in_the_rack = others.filter(|other| rack(other) == rack(name)).count();
        self.require(per_rack.is_none_or(|most| in_the_rack < most), "3: past --per");
    }

    fn check_the_brakes_before_a_command(&mut self, id: &str, name: &str, cluster: &Cluster) {
        let (run, now) = (&self.runs[id], cluster.snapshot.now);
        let (request, record) = (run.request.clone(), &run.nodes[name]);
        self.require(
            self.has_just_passed_the_gate(id, name, now),
            "3: the gate was not asked before the command",
        );
        if record.ahead.is_some() {
            let others = self.unavailable_since.iter().filter(|(other, _)| *other != name);
            let lasting = others.filter(|(_, since)| now.duration_since(**since) > FRESH);
            self.check_the_budgets(id, name, lasting.map(|(other, _)| other));
        }
        if request.options.pod_wait.is_some() {
            self.require(!runs_a_training(name, cluster), "3: a command beside an awaited pod");
            self.seen.extend(record.has_waited_for_pods.then_some("a command after a wait for pods"));
        }
        if request.options.drain.is_some() {
            let is_empty = cluster.all::<Pod>(Kind::Pod).iter().all(|pod| pod.node != name);
            self.require(is_empty, "3: a command on a node that is not drained");
        }
        if request.pauses_the_pool {
            let is_paused = cluster.all::<Pool>(Kind::Pool).iter().all(|pool| pool.bit.on);
            let is_for_it = paused_for(request.holder(), cluster).contains(name);
            self.require(is_paused && is_for_it, "3: a command in a pool that is not paused");
            self.seen.insert("a command in a paused pool");
        }
    }

    pub(super) fn check_an_eviction(&mut self, id: &str, pod: &Pod, cluster: &Cluster) {
        self.seen.insert("an eviction");
        self.check_the_start_of_work(id, &pod.node, cluster);
        let run = &self.runs[id];
        let (options, record) = (&run.request.options, &run.nodes[&pod.node]);
        let has_passed = !options.has_a_gate || record.has_evicted || record.gate_said_yes.is_some();
        self.require(has_passed, "3: the gate was not asked before the first eviction");
        let must_wait = options.pod_wait.is_some() && runs_a_training(&pod.node, cluster);
        self.require(!must_wait, "3: an eviction beside an awaited pod");
        let record = self.run(id).on(&pod.node);
        record.has_evicted = true;
        record.gate_said_yes = None;
    }

    /// Before an eviction or a command.
    pub(super) fn check_the_start_of_work(&mut self, id: &str, name: &str, cluster: &Cluster) {
        let run = &self.runs[id];
        let Some(node) = node(cluster, name).filter(|node| run.machines.get(name) == Some(&node.meta.uid))
        else {
            self.violate("2: work on another machine")
        };
        self.require(has_the_lease(node, id) && node.bit.on, "2: work without its hold");
        let mut others = holds(node);
        others.retain(|hold| hold.holder != run.request.holder());
        let is_shared = others.iter().all(|hold| run.request.options.shares.contains(&hold.id().to_string()));
        let is_anothers = !is_shared || node.bit.manager() == Some("kubectl") || is_to_be_rebooted(node);
        self.require(!is_anothers, "1: work under another party");
        self.check_the_failures(id);
        if let Some(ahead) = &run.nodes[name].ahead {
            self.check_the_budgets(id, name, ahead.iter());
        }
        self.seen.extend(others.first().map(|_| "a command beside a shared hold"));
    }
}
