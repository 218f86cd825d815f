//! What is wrong with a node. Every command goes by this one list.
//!
//! `symptom` is one entry of the list, with its words, and `remedy` is its next step. `devices` counts what a node
//! offers, `machine` finds the machine that goes with it, `boots` and `recurrence` read its Events, and `lasting`
//! says when a symptom has outlasted a boot.

mod boots;
mod briefly;
mod devices;
mod lasting;
mod machine;
mod recurrence;
mod remedy;
mod symptom;

pub(crate) use devices::gpus_of;
use jiff::Timestamp;
pub(crate) use symptom::{Problem, Symptom};

use crate::claim::{Caution, Hold, Ledger, Subject};
use crate::programs::{is_explained, is_harmless};
use crate::rules::pool::is_degraded;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Condition, Gap, Node, NodePart, View};

pub(crate) struct Symptoms {
    /// The gravest first.
    pub all: Vec<Symptom>,
    /// Evidence that could not be read, so that there may be more.
    pub gap: Option<Gap>,
}

impl Symptoms {
    /// Kubernetes sets these taints whenever a node is not Ready, so they say nothing more.
    pub const NOT_READY_TAINTS: [&str; 2] =
        ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

    /// The whole list. It reads the node's pods, its Events and its machine.
    pub fn of(node: &Node, view: &View) -> Self {
        let mut symptoms = Symptoms::of_the_node_and_its_programs(node, view);
        match view.optional(|| machine::being_deleted(node, view)) {
            Ok(Some(machine)) => symptoms.all.insert(0, machine),
            Ok(None) => {}
            Err(gap) => symptoms.gap = symptoms.gap.or(Some(gap)),
        }
        symptoms.add_recurrences(node, view);
        symptoms.all.extend(keeps_rebooting(node, view));
        symptoms
    }

    /// The part of the list that is cheap enough to ask for again and again, while one node is waited for.
    pub fn of_the_node_and_its_programs(node: &Node, view: &View) -> Self {
        let mut symptoms = Symptoms::of_the_node_alone(node, view);
        for answer in view.optional(|| Subject::Node(node).cautions(view)) {
            match answer {
                Ok(cautions) => {
                    for Caution { source, text } in cautions {
                        symptoms.all.push(Symptom { problem: Problem::Reported(text), source, since: None });
                    }
                }
                Err(gap) => symptoms.gap = symptoms.gap.or(Some(gap)),
            }
        }
        symptoms
    }

    /// What `doctor` goes by for each node of a fleet. [`Symptoms::lasting`] picks what it reports.
    /// A node whose conditions are good, and have not changed lately, costs no request for its Events.
    pub fn of_a_node_in_a_fleet(node: &Node, view: &View) -> Self {
        let mut symptoms = Symptoms::of_the_node_alone(node, view);
        symptoms.add_recurrences(node, view);
        if boots::may_keep_rebooting(node, view) {
            symptoms.all.extend(keeps_rebooting(node, view));
        }
        symptoms
    }

    /// The part of the list that the node and its devices show.
    pub fn of_the_node_alone(node: &Node, view: &View) -> Self {
        let mut all = Vec::new();
        if let Some(since) = node.meta.deletion_timestamp {
            all.push(Symptom::on(node, Problem::BeingDeleted(node.finalizers.clone()), Some(since)));
        }
        let down = not_ready(node);
        let is_down = down.is_some();
        all.extend(down);
        if is_degraded(node) {
            all.push(Symptom::on(node, Problem::Degraded, None));
        }
        for condition in node.conditions.iter().filter(|one| is_a_fault(one, node, view)) {
            all.push(Symptom::on(node, Problem::BadCondition(condition.clone()), condition.since));
        }
        for taint in &node.taints {
            let is_told = is_down && Symptoms::NOT_READY_TAINTS.contains(&taint.key.as_str());
            if taint.is_meant_to_pass() && !is_told && !is_harmless(&taint.key, view.config()) {
                all.push(Symptom::on(node, Problem::FaultTaint(taint.key.clone()), taint.time_added));
            }
        }
        for shortfall in devices::shortfalls(node, view) {
            all.push(Symptom::on(node, Problem::LacksDevices(shortfall), None));
        }
        for hold in Ledger::of(&node.meta).unwrap_or_default().active() {
            all.extend(failed_run(hold, node, view));
        }
        Symptoms { all, gap: None }
    }

    /// A condition's history says more than its present spell, so it comes just before that.
    fn add_recurrences(&mut self, node: &Node, view: &View) {
        for recurrence in recurrence::recurring_pressures(node, view) {
            let is_its_spell = |symptom: &Symptom| matches!(&symptom.problem, Problem::BadCondition(condition) if condition.kind == recurrence.kind);
            let place = self.all.iter().position(is_its_spell).unwrap_or(self.all.len());
            let since = Some(recurrence.first);
            self.all.insert(place, Symptom::on(node, Problem::KeepsComingBack(recurrence), since));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Leaves out what a node goes through while it reboots or gets a new driver, unless only the uncordon is left.
    pub fn ignoring_upgrade_effects(mut self, node: &Node) -> Self {
        if Driver::ALL.iter().all(|driver| driver.state(node) != State::Uncordon) {
            self.all.retain(|symptom| !symptom.may_be_part_of_an_upgrade());
        }
        self
    }

    /// Leaves out what is a run's own doing: an earlier try's failure, and the reboots since it took the node.
    /// A condition's earlier spells go too, since the run may have been their repair.
    pub fn ignoring_run_effects(mut self, held_since: Timestamp) -> Self {
        self.all.retain(|symptom| match &symptom.problem {
            Problem::FailedRun { .. } | Problem::KeepsComingBack(_) => false,
            Problem::KeepsRebooting(reboots) => reboots.were_many_before(held_since),
            _ => true,
        });
        self
    }

    pub fn texts(&self) -> Vec<String> {
        self.all.iter().map(Symptom::to_string).collect()
    }
}

fn keeps_rebooting(node: &Node, view: &View) -> Option<Symptom> {
    let reboots = boots::repeated_reboots(node, view)?;
    let since = Some(reboots.first);
    Some(Symptom::on(node, Problem::KeepsRebooting(reboots), since))
}

fn not_ready(node: &Node) -> Option<Symptom> {
    match node.condition("Ready") {
        Some(ready) if ready.is_true() => None,
        Some(ready) => Some(Symptom::on(node, Problem::NotReady(ready.message.clone()), ready.since)),
        None if node.unread.contains(&NodePart::Conditions) => None,
        // Its kubelet has never reported.
        None => Some(Symptom::on(node, Problem::NotReady(String::new()), node.meta.creation_timestamp)),
    }
}

fn is_a_fault(condition: &Condition, node: &Node, view: &View) -> bool {
    condition.kind != "Ready"
        && !condition.is_normal()
        && !condition.is_about_maintenance()
        && !is_explained(&condition.kind, node, view.config())
}

/// The unusual conditions that are no symptom: they are harmless, tell of maintenance, or are a known program's.
pub(crate) fn other_conditions(node: &Node, view: &View) -> Vec<String> {
    let mut texts = Vec::new();
    for condition in &node.conditions {
        let is_shown_elsewhere = condition.kind == "Ready" || condition.tells_of_work_under_way();
        if !condition.is_normal() && !is_shown_elsewhere && !is_a_fault(condition, node, view) {
            texts.push(condition.to_string());
        }
    }
    texts
}

/// A run that began its command and then failed or stopped may have left the work half done.
fn failed_run(hold: &Hold, node: &Node, view: &View) -> Option<Symptom> {
    let failure = hold.unfinished_work()?;
    if hold.run.as_ref().is_some_and(|run| run.is_alive(view)) {
        return None;
    }
    Some(Symptom::on(node, Problem::FailedRun { hold: hold.id(), what: failure.message }, Some(failure.time)))
}
