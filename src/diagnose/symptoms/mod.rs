//! What is wrong with a node. Every command goes by this one list.
//!
//! `symptom` is one entry of the list, with its words and its remedy. `devices` counts what a node offers,
//! `machine` finds the machine that goes with it, and `lasting` says when a symptom has outlasted a boot.

mod briefly;
mod devices;
mod lasting;
mod machine;
mod symptom;

pub(crate) use devices::gpus_of;
use jiff::{SignedDuration, Timestamp};
pub(crate) use symptom::{Problem, Symptom};

use crate::claim::{Caution, Hold, Ledger, Subject};
use crate::programs::{is_explained, is_harmless};
use crate::rules::pool::is_degraded;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Condition, Event, Gap, Kind, Node, NodePart, Query, View};

/// A node that has booted this often within [`REBOOT_WINDOW`] keeps rebooting.
const MANY_REBOOTS: usize = 3;
const REBOOT_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Kubernetes sets these taints whenever a node is not Ready, so they say nothing more.
const NOT_READY_TAINTS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

pub(crate) struct Symptoms {
    /// The gravest first.
    pub all: Vec<Symptom>,
    /// Evidence that could not be read, so that there may be more.
    pub gap: Option<Gap>,
}

impl Symptoms {
    /// The whole list. It reads the node's pods, its Events and its machine.
    pub fn of(node: &Node, view: &View) -> Self {
        let mut symptoms = Symptoms::of_the_node_and_its_programs(node, view);
        match view.optional(|| machine::being_deleted(node, view)) {
            Ok(Some(machine)) => symptoms.all.insert(0, machine),
            Ok(None) => {}
            Err(gap) => symptoms.gap = symptoms.gap.or(Some(gap)),
        }
        symptoms.all.extend(view.optional(|| repeated_reboots(node, view)));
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

    /// The part of the list that is cheap enough to ask of a whole fleet.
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
            let is_told = is_down && NOT_READY_TAINTS.contains(&taint.key.as_str());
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

    pub fn of_a_node_in_a_fleet(node: &Node, view: &View) -> Self {
        Symptoms::of_the_node_alone(node, view)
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
    pub fn ignoring_run_effects(mut self, held_since: Timestamp) -> Self {
        self.all.retain(|symptom| match &symptom.problem {
            Problem::FailedRun { .. } => false,
            Problem::KeepsRebooting(times) => {
                times.iter().filter(|time| **time < held_since).count() >= MANY_REBOOTS
            }
            _ => true,
        });
        self
    }

    pub fn texts(&self) -> Vec<String> {
        self.all.iter().map(Symptom::to_string).collect()
    }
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

/// The kubelet posts one Event for each boot, each with a message of its own.
fn repeated_reboots(node: &Node, view: &View) -> Option<Symptom> {
    let mut times = Vec::new();
    for event in view.list::<Event>(Query::all(Kind::Event).on(node.name())).items {
        let is_recent = event.time.is_some_and(|time| view.now().duration_since(time) < REBOOT_WINDOW);
        if event.reason == "Rebooted" && event.fits_the_uid_of(&node.meta) && is_recent {
            // A kubelet repeats the Event of one boot until its status is accepted, so its count is no guide.
            times.extend(event.time);
        }
    }
    let first = times.iter().copied().min();
    (times.len() >= MANY_REBOOTS).then(|| Symptom::on(node, Problem::KeepsRebooting(times), first))
}
