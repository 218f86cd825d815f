//! One `run`, with the part that the driver and the engine play for it.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::{NODES, World};
use crate::claim::rollout::RolloutNote;
use crate::plan::{FIELD_MANAGER, Plan};
use crate::snapshot::{ObjectRef, Selector, Snapshot};
use crate::testing::terms;
use crate::transition::*;

pub(super) struct RunningScript {
    pub script: Script,
    pub run: String,
    pub computer: usize,
    pub node: String,
    pub uid: String,
    pub ends: Timestamp,
    pub reboots: bool,
    pub digest: String,
    /// Once it has ended, until its run has heard of that.
    pub exit: Option<ScriptExit>,
}

struct RunningStage {
    operation: Operation,
    outcome: Outcome,
    /// Planned, and not yet sent.
    plan: Option<(Plan, Operation)>,
    is_stopped: bool,
    not_before: Timestamp,
}

pub(super) struct Process {
    options: RunOptions,
    computer: usize,
    state: RunState,
    jobs: BTreeMap<String, RunningStage>,
    /// What its watch has shown so far, and at which version.
    watched: (Snapshot, usize),
    has_news: bool,
    asleep_until: Option<Timestamp>,
    /// What came just as it fell asleep.
    unheard: Vec<RunEvent>,
    pub is_over: bool,
}

fn options(id: String, world: &mut World) -> (RunOptions, &'static str) {
    let dice = &mut world.dice;
    let (holder, digest) =
        [("fw", "one"), ("fw", "one"), ("fw", "one"), ("fw", "two"), ("bios", "three")][dice.below(5)];
    let most = dice.one_in(2).then(|| MaxUnavailable::Nodes(1 + dice.below(2)));
    let per = Vec::from_iter(dice.one_in(2).then(|| "rack".parse().unwrap()));
    let seconds = |seconds: usize| SignedDuration::from_secs(seconds as i64);
    let options = RunOptions {
        id,
        rollout: RolloutNote {
            digest: digest.to_owned(),
            command: "flash".to_owned(),
            ..RolloutNote::default()
        },
        selector: Selector::exists("gpu"),
        drain: dice.one_in(2).then(Default::default),
        done_label: (digest != "one").then(|| (format!("done-by-{holder}"), digest.to_owned())),
        exclusive: dice.one_in(4),
        restart: dice.one_in(12),
        budgets: Budgets::new(NODES.map(str::to_owned).into(), most, per),
        max_parallel: 1 + dice.below(3),
        max_failures: dice.below(3),
        start_within: dice.one_in(5).then(|| seconds(dice.below(60))),
        has_a_gate: dice.one_in(3),
        has_a_verify: dice.one_in(4),
        reboots: digest == "three",
        ready_timeout: dice.one_in(2).then(|| seconds(20)),
        ..RunOptions::default()
    };
    (options, holder)
}

impl Process {
    pub fn start(id: String, world: &mut World) -> Self {
        let ((options, holder), computer) = (options(id, world), world.dice.below(2));
        let selected = NODES
            .into_iter()
            .filter(|name| world.node(name).is_some_and(|node| node.meta.label("gpu").is_some()));
        let takes: Vec<_> = selected.map(|name| Take::new(ObjectRef::node(name), terms(holder))).collect();
        let here = world.computers[computer].rollouts.get(&options.rollout.digest).cloned();
        let mut plan =
            world.cluster.decide(|view| RunPlan::new(&takes, &options, here.as_ref(), view)).unwrap();
        let mut previews = preview_all(&plan.previews(), &world.cluster.snapshot, true).unwrap();
        plan.complete(&mut previews, "flash");

        let (options, folder) = (RunOptions::clone(&plan.options), &mut world.computers[computer]);
        let RolloutNote { id, started, digest, .. } = options.rollout.clone();
        let new = UnfinishedRollout { id, started, ..Default::default() };
        folder.rollouts.insert(digest, here.clone().filter(|_| !options.restart).unwrap_or(new));
        folder.runs.insert(options.id.clone(), (true, Default::default()));
        world.record.note_start(&options, (holder, computer), here.as_ref(), &previews, &world.cluster);
        let (state, watched) =
            (RunState::new(plan, world.now()), (world.cluster.snapshot.clone(), world.version));
        let (jobs, asleep_until, unheard) = Default::default();
        Process {
            options,
            computer,
            state,
            jobs,
            watched,
            has_news: true,
            asleep_until,
            unheard,
            is_over: false,
        }
    }

    pub fn describe(&self) -> String {
        format!("run {}: {:?}, {:?}", self.options.id, self.state.under_way(), self.state.obstacle())
    }

    pub fn tick(&mut self, world: &mut World) {
        match self.asleep_until {
            Some(until) if until > world.now() && !world.is_calm => return,
            Some(_) => {
                self.asleep_until = None;
                self.handle(RunEvent::Woke, world);
                std::mem::take(&mut self.unheard).into_iter().for_each(|event| self.handle(event, world));
            }
            None => world.record.note_a_waking_round(&self.options.id, world.is_out(), &world.cluster),
        }
        self.handle(RunEvent::Tick, world);
    }

    pub fn take_a_turn(&mut self, world: &mut World) {
        if self.is_over || self.asleep_until.is_some() {
            return;
        }
        match if world.is_calm { usize::MAX } else { world.dice.below(300) } {
            0..2 => return self.end("is killed", world),
            2 => return self.fall_asleep(world),
            3 => self.handle(RunEvent::Interrupted, world),
            _ => {}
        }
        for script in world
            .scripts
            .extract_if(.., |one| one.run == self.options.id && one.exit.is_some())
            .collect::<Vec<_>>()
        {
            let exit = script.exit.clone().unwrap();
            world.record.note_heard(&script, world.cluster.snapshot.now);
            self.handle(RunEvent::Exited { node: script.node, exit }, world);
        }
        self.survey(world);
        for name in self.jobs.keys().cloned().collect::<Vec<_>>() {
            if self.asleep_until.is_none() && !self.is_over && (world.is_calm || !world.dice.one_in(4)) {
                self.work_on(&name, world);
            }
        }
    }

    fn fall_asleep(&mut self, world: &mut World) {
        let longest = [20, 60, 600][world.dice.below(3)];
        self.asleep_until = Some(world.soon(longest) + SignedDuration::from_secs(5));
        world.record.note_sleep(&self.options.id);
    }

    fn end(&mut self, how: &str, world: &mut World) {
        self.is_over = true;
        world.computers[self.computer].runs.entry(self.options.id.clone()).or_default().0 = false;
        world.record.log(format!("run {} {how}", self.options.id));
    }

    /// The watch may lag, but it shows the changes in their order.
    fn survey(&mut self, world: &mut World) {
        if world.is_out() {
            return self.handle(RunEvent::Outage("no answer".to_owned()), world);
        }
        if self.watched.1 != world.version && (world.is_calm || !world.dice.one_in(4)) {
            (self.watched, self.has_news) = ((world.cluster.snapshot.clone(), world.version), true);
        }
        if self.has_news {
            self.watched.0.now = world.now();
            let survey = self.watched.0.decide(|view| self.state.survey(view)).unwrap().unwrap();
            self.handle(survey, world);
            self.has_news = false;
        }
    }

    fn handle(&mut self, event: RunEvent, world: &mut World) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front().filter(|_| !self.is_over) {
            self.has_news = true;
            for action in self.state.on(event, world.now()) {
                events.extend(self.start_action(action, world));
            }
        }
        if let Some(result) = self.state.result().filter(|_| !self.is_over) {
            world.record.note_end(&self.options.id, &result, &world.cluster);
            let rollouts = &mut world.computers[self.computer].rollouts;
            let has_ended = result.counts.done == result.counts.total();
            rollouts.retain(|digest, rollout| {
                *digest != self.options.rollout.digest || !(has_ended || rollout.succeeded.is_empty())
            });
            self.end("ends", world);
        }
    }

    fn start_action(&mut self, action: RunAction, world: &mut World) -> Option<RunEvent> {
        let (id, folder) = (&self.options.id, &mut world.computers[self.computer]);
        match action {
            RunAction::Submit(node) => {
                let (name, outcome) = (node.name().to_owned(), Outcome::new(node.subject()));
                world.record.log(format!("run {id} submits {:?} for {name}", node.stage));
                let job = RunningStage {
                    operation: Operation::NodeRun(node),
                    outcome,
                    plan: None,
                    is_stopped: false,
                    not_before: world.now(),
                };
                assert!(self.jobs.insert(name, job).is_none(), "two stages of one node");
            }
            RunAction::Stop(name) => {
                self.jobs.get_mut(&name).into_iter().for_each(|job| job.is_stopped = true)
            }
            RunAction::Spawn(script, node) => {
                let (name, uid) = (node.name().to_owned(), node.uid().to_owned());
                let has_the_lock = |one: &RunningScript| {
                    one.script != Script::Gate
                        && one.exit.is_none()
                        && one.computer == self.computer
                        && one.uid == uid
                };
                if script != Script::Gate && world.scripts.iter().any(has_the_lock) {
                    return Some(RunEvent::Exited { node: name, exit: ScriptExit::NodeInUse });
                }
                let ends = world
                    .soon(if script == Script::Command { 12 } else { 2 } * if world.is_calm { 1 } else { 2 });
                let (reboots, digest) = (self.options.reboots, self.options.rollout.digest.clone());
                let script = RunningScript {
                    script,
                    run: id.clone(),
                    computer: self.computer,
                    node: name,
                    uid,
                    ends,
                    reboots,
                    digest,
                    exit: None,
                };
                world.record.note_spawn(&script, &world.scripts, &world.cluster);
                world.scripts.push(script);
            }
            RunAction::NoteSuccess(uid) => {
                folder.runs.entry(id.clone()).or_default().1.insert(uid.clone());
                folder
                    .rollouts
                    .get_mut(&self.options.rollout.digest)
                    .map(|rollout| rollout.succeeded.insert(uid));
            }
            RunAction::Renew(rollout, nodes) if world.outage_until <= world.cluster.snapshot.now => {
                let plan = nodes
                    .iter()
                    .find_map(|node| world.cluster.decide(|view| renewal(id, &rollout, node, view)));
                plan.iter()
                    .flat_map(|plan| &plan.writes)
                    .for_each(|write| _ = world.write(write, FIELD_MANAGER, id));
            }
            RunAction::Inspect(run) => {
                let local = match folder.runs.get(&run) {
                    None => LocalRun::Elsewhere,
                    Some((true, _)) => LocalRun::Alive,
                    Some((false, succeeded)) => LocalRun::Ended(succeeded.clone()),
                };
                return Some(RunEvent::Inspected { run, local });
            }
            _ => {}
        }
        None
    }

    /// One half of a round of the engine: a read with its plan, or that plan's writes.
    fn work_on(&mut self, name: &str, world: &mut World) {
        let Some(mut job) = self.jobs.remove(name) else { return };
        let Some((ending, report, met_an_outage)) = self.advance(&mut job, world) else {
            self.jobs.insert(name.to_owned(), job);
            return;
        };
        let Operation::NodeRun(node) = job.operation else { unreachable!() };
        world.record.log(format!(
            "run {} ends {:?} for {name}: {ending:?} {}",
            self.options.id, node.stage, report.message
        ));
        job.outcome.end(ending, report);
        let event = RunEvent::StageEnded { node, outcome: Box::new(job.outcome), met_an_outage };
        if !world.is_calm && world.dice.one_in(40) {
            self.unheard.push(event);
            return self.fall_asleep(world);
        }
        self.handle(event, world);
    }

    fn advance(&self, job: &mut RunningStage, world: &mut World) -> Option<(Ending, Report, bool)> {
        let no_answer = || Some((Ending::Failed, Report::new("no answer"), true));
        let interrupted = || Some((Ending::Waiting, Report::new("interrupted"), false));
        if world.is_out() {
            return no_answer();
        }
        if job.plan.is_none() {
            if job.not_before > world.now() {
                return interrupted().filter(|_| job.is_stopped);
            }
            let turn = job.operation.next(&world.cluster.snapshot, &[]);
            match turn.next {
                Next::Read(queries) => panic!("all is read, yet it asks for {queries:?}"),
                Next::Apply(mut plan) => {
                    Signature { user: "ci", command: "run", reason: None }
                        .sign(&mut plan, &world.cluster.snapshot);
                    world.record.note_plan(&self.options.id, &plan, job.is_stopped, &world.cluster);
                    job.plan = Some((plan, turn.then));
                }
                Next::Wait(_) => (job.operation, job.not_before) = (turn.then, world.now() + super::ROUND),
                Next::End { ending, report, .. } => {
                    job.operation = turn.then;
                    return Some((ending, report, false));
                }
            }
        }
        // No precondition ties an eviction to its node, so nothing can close the gap between its read and it.
        let is_sent = |(plan, _): &mut (Plan, Operation)| plan.evicts || world.dice.one_in(2);
        let (plan, then) = job.plan.take_if(is_sent)?;
        if job.is_stopped && !plan.is_repair {
            return interrupted();
        }
        let mut has_landed = true;
        for write in plan.writes {
            let before = world.cluster.clone();
            let lands = world.write(&write, FIELD_MANAGER, &self.options.id);
            has_landed &= lands;
            let is_lost = !world.is_calm && world.dice.one_in(30);
            if lands {
                world.record.note_write(&self.options.id, &write, is_lost, &before, &world.cluster);
            }
            if is_lost {
                job.outcome.writes.push((write, WriteStatus::Unknown));
                return no_answer();
            }
            job.outcome.writes.extend(lands.then_some((write, WriteStatus::Applied)));
        }
        if has_landed {
            job.operation = then;
        }
        None
    }
}
