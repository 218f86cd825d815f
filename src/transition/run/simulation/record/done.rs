//! Rules 4 and 5: a node is done only by what its command and `--verify` really did, and no success is repeated.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Record, has_a_hold_of, record_of};
use crate::claim::job_record::JobState;
use crate::snapshot::{Kind, Node};
use crate::testing::Cluster;
use crate::transition::run::simulation::computer::RunningScript;
use crate::transition::{NodeResult, RunResult, Script};

#[derive(Default)]
pub(super) struct Machine {
    /// By holder: the work under its present hold.
    work: BTreeMap<String, Work>,
    /// By job: its last command.
    commands: BTreeMap<String, Command>,
    /// By job: the generation of a success that the cluster has been told of, and that no later work has voided.
    noted: BTreeMap<String, u64>,
    /// By job: the generation in which a run has last released it as done.
    done: BTreeMap<String, u64>,
    /// By job: the run that last wrote its record.
    writers: BTreeMap<String, String>,
}

struct Work {
    /// At the first start under the hold.
    gpus: u32,
    /// At the last start, and of that run.
    boot_id: String,
    run: String,
    has_run_a_command: bool,
}

struct Command {
    run: String,
    holder: String,
    succeeded: Option<Timestamp>,
    /// Another job's command has begun under the same holder before this one's was done.
    is_void: bool,
    /// The runs whose `--verify` has passed since.
    verified_by: BTreeSet<String>,
}

fn gpus(node: &Node) -> u32 {
    node.devices.iter().map(|(_, number)| number).sum()
}

impl Machine {
    pub fn forget_ended_holds(&mut self, node: &Node) {
        self.work.retain(|holder, _| has_a_hold_of(node, holder));
    }
}

impl Record {
    fn machine(&mut self, uid: &str) -> &mut Machine {
        self.machines.entry(uid.to_owned()).or_default()
    }

    pub(super) fn note_a_command(&mut self, script: &RunningScript) {
        let (run, holder) = (script.target.run.clone(), script.target.holder.clone());
        let job = self.runs[&run].request.job().to_owned();
        let machine = self.machine(&script.target.uid);
        for command in machine.commands.values_mut().filter(|command| command.holder == holder) {
            command.is_void = true;
        }
        machine.work.get_mut(&holder).unwrap().has_run_a_command = true;
        let command = Command { run, holder, succeeded: None, is_void: false, verified_by: BTreeSet::new() };
        machine.commands.insert(job, command);
    }

    pub(super) fn note_a_success(&mut self, script: &RunningScript, now: Timestamp) {
        let run = &script.target.run;
        let job = self.runs[run].request.job().to_owned();
        let Some(command) = self.machine(&script.target.uid).commands.get_mut(&job) else { return };
        match script.script {
            Script::Command if command.run == *run => command.succeeded = Some(now),
            Script::Verify => _ = command.verified_by.insert(run.clone()),
            Script::Command | Script::Gate => {}
        }
    }

    /// A rollout that surely has a node left is continued, and `--restart` continues none.
    pub(super) fn check_the_generation(&mut self, id: &str, cluster: &Cluster) {
        let run = &self.runs[id];
        let (job, nodes) = (run.request.job(), cluster.all::<Node>(Kind::Node));
        let records = nodes.iter().filter_map(|node| Some((*node, record_of(node, job)?)));
        let Some(latest) = records.clone().map(|(_, record)| record.generation).max() else { return };
        if run.request.options.restart {
            return self.require(run.generation > latest, "5: --restart continues a rollout");
        }
        let mut selected = BTreeSet::new();
        for (node, _) in records.filter(|(_, record)| record.generation == latest) {
            selected.extend(self.runs[&self.machines[&node.meta.uid].writers[job]].machines.values());
        }
        let is_left = |node: &&Node| {
            let done = self.machines.get(&node.meta.uid).and_then(|machine| machine.done.get(job));
            let has_the_label = run.request.options.job.done_label.is_some() && done.is_some();
            let is_selected = selected.contains(&node.meta.uid) && node.meta.label("gpu").is_some();
            is_selected && done != Some(&latest) && !has_the_label
        };
        if nodes.iter().any(is_left) {
            self.require(run.generation == latest, "5: an unfinished rollout is not continued");
            self.seen.insert("a continued rollout");
        }
    }

    pub(super) fn check_the_record(&mut self, id: &str, old: &Node, new: &Node) {
        let request = self.runs[id].request.clone();
        let (job, holder) = (request.job(), request.holder());
        let written = record_of(new, job).filter(|record| Some(record) != record_of(old, job).as_ref());
        let is_released = has_a_hold_of(old, holder) && !has_a_hold_of(new, holder);
        let is_done = written.as_ref().is_some_and(|record| record.state == JobState::Done);
        self.require(is_released || !is_done, "5: done without the release");
        self.require(is_done || old.meta.labels == new.meta.labels, "5: a label on a node that is not done");
        if let Some(record) = written {
            match record.state {
                JobState::Begun => self.check_a_start(id, old),
                JobState::Succeeded => self.check_a_success(id, old, record.generation),
                JobState::Done => self.check_a_release(id, old, record.generation),
                JobState::Failed => {}
            }
            self.machine(&old.meta.uid).writers.insert(job.to_owned(), id.to_owned());
        }
        if is_released {
            let work = self.machine(&old.meta.uid).work.remove(holder);
            self.require(
                is_done || work.is_none_or(|work| !work.has_run_a_command),
                "4: given back after a command",
            );
            self.seen.insert(if is_done { "a release" } else { "a node given back" });
        }
    }

    fn check_a_start(&mut self, id: &str, node: &Node) {
        self.machine(&node.meta.uid);
        let (run, machine) = (&self.runs[id], &self.machines[&node.meta.uid]);
        let (job, holder) = (run.request.job().to_owned(), run.request.holder().to_owned());
        self.require(
            machine.noted.get(&job).is_none_or(|noted| *noted < run.generation),
            "5: a success is repeated",
        );
        if let Some(command) = machine.commands.get(&job).filter(|command| command.succeeded.is_some()) {
            let earlier = &self.runs[&command.run];
            let is_the_last_work = machine.work.get(&holder).is_some_and(|work| work.run == command.run);
            let is_stored_here =
                earlier.request.computer == run.request.computer && !self.has_a_failed_folder;
            let is_known = is_the_last_work && is_stored_here && earlier.generation >= run.generation;
            self.require(!is_known, "5: a success that this computer knows of is repeated");
        }
        let jobs_of_the_holder: BTreeSet<String> = self
            .runs
            .values()
            .filter(|run| run.request.holder() == holder)
            .map(|run| run.request.job().to_owned())
            .collect();
        let machine = self.machine(&node.meta.uid);
        machine.noted.retain(|job, _| !jobs_of_the_holder.contains(job));
        let earlier = machine.work.get(&holder);
        let work = Work {
            gpus: earlier.map_or(gpus(node), |work| {
                if work.has_run_a_command { work.gpus } else { work.gpus.min(gpus(node)) }
            }),
            has_run_a_command: earlier.is_some_and(|work| work.has_run_a_command),
            boot_id: node.boot_id.clone(),
            run: id.to_owned(),
        };
        machine.work.insert(holder, work);
    }

    /// Whether the job's last command has succeeded, in the run's generation, and nothing has been done over it.
    fn check_a_success(&mut self, id: &str, node: &Node, generation: u64) {
        let (run, job) = (&self.runs[id], self.runs[id].request.job().to_owned());
        let command = self.machines.get(&node.meta.uid).and_then(|machine| machine.commands.get(&job));
        let Some(command) = command.filter(|command| command.succeeded.is_some()) else {
            self.violate("5: a success that never was")
        };
        // The done label says that the node needs no new command.
        if !run.request.options.job.has_its_label(node) {
            self.require(
                self.runs[&command.run].generation >= run.generation,
                "5: a success from before --restart",
            );
            self.require(!command.is_void, "5: a success that later work has voided");
        }
        let was_begun = record_of(node, &job).is_some_and(|record| record.state == JobState::Begun);
        self.seen.extend((was_begun && command.run != id).then_some("a collected success"));
        self.machine(&node.meta.uid).noted.insert(job, generation);
    }

    fn check_a_release(&mut self, id: &str, node: &Node, generation: u64) {
        self.check_a_success(id, node, generation);
        let request = self.runs[id].request.clone();
        let (options, machine) = (&request.options, &self.machines[&node.meta.uid]);
        let command = &machine.commands[request.job()];
        self.require(node.is_ready(), "4: released while it reads not Ready");
        self.require(
            !options.has_a_verify || command.verified_by.contains(id),
            "4: released without --verify",
        );
        if let Some(work) = machine.work.get(request.holder()).filter(|work| work.run == command.run) {
            let has_rebooted = node.boot_id != work.boot_id;
            self.require(gpus(node) >= work.gpus, "4: released without a GPU");
            self.require(!options.reboots || has_rebooted, "4: released before its reboot");
            let is_heard_from = self.heartbeats[node.name()] >= command.succeeded.unwrap() + options.settle;
            self.require(
                options.settle.is_zero() || is_heard_from || has_rebooted,
                "4: released before it settled",
            );
        }
        self.seen.extend(options.has_a_verify.then_some("a verified release"));
        self.seen.extend((!options.settle.is_zero()).then_some("a settled release"));
        self.machine(&node.meta.uid).done.insert(request.job().to_owned(), generation);
    }

    /// A selected node that the result does not list was skipped as done.
    pub(super) fn check_what_is_called_done(&self, id: &str, result: &RunResult) {
        let run = &self.runs[id];
        for (name, uid) in &run.machines {
            let end = result.nodes.iter().find(|end| end.outcome.subject.name == *name);
            if end.is_some_and(|end| end.result != NodeResult::Done) {
                continue;
            }
            let done = self.machines.get(uid).and_then(|machine| machine.done.get(run.request.job()));
            let has_a_label = run.request.options.job.done_label.is_some();
            let is_done = done.is_some_and(|generation| has_a_label || *generation >= run.generation);
            self.require(is_done, &format!("5: {name} is called done"));
        }
    }
}
