//! One `run`, with the part that the driver and the engine play for it.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::request::Request;
use super::{ROUND, World};
use crate::plan::{FIELD_MANAGER, Plan};
use crate::snapshot::Snapshot;
use crate::transition::run::stage::Stage;
use crate::transition::*;

struct RunningStage {
    operation: Operation,
    outcome: Outcome,
    /// Planned, and not yet sent.
    plan: Option<(Plan, Operation)>,
    is_stopped: bool,
    not_before: Timestamp,
    waiting_since: Option<Timestamp>,
}

/// How a stage ends, and whether for an outage.
type Ended = (Ending, Report, bool);

pub(super) struct Process {
    request: Request,
    started: Timestamp,
    state: RunState,
    stages: BTreeMap<String, RunningStage>,
    /// What its watch has shown so far, and at which version.
    watched: (Snapshot, usize),
    has_news: bool,
    asleep_until: Option<Timestamp>,
    /// What came just as it fell asleep.
    unheard: Vec<RunEvent>,
    /// The dice have held it back during this turn.
    is_hindered: bool,
    pub is_over: bool,
}

impl World {
    /// With the time as that computer takes it to be.
    fn as_seen_from<T>(&mut self, computer: usize, look: impl FnOnce(&Snapshot) -> T) -> T {
        let skew = self.computers[computer].skew;
        self.cluster.snapshot.now += skew;
        let seen = look(&self.cluster.snapshot);
        self.cluster.snapshot.now -= skew;
        seen
    }
}

impl Process {
    /// `None` if it is refused before it begins.
    pub fn start(id: String, world: &mut World) -> Option<Self> {
        let request = Request::new(id.clone(), world);
        let (plan, previews) = world.as_seen_from(request.computer, |snapshot| {
            let (targets, options) = (request.targets.clone(), request.options.clone());
            let asked = RunRequest { targets, options, take: &|node| request.take(node) };
            let mut plan = snapshot.decide(|view| asked.plan(view)).unwrap().ok()?;
            let mut previews = preview_all(&plan.previews(), snapshot, true).unwrap();
            plan.complete(&mut previews, "flash");
            Some((plan, previews))
        })?;
        if !world.folder_works(request.computer) {
            return None;
        }
        world.computers[request.computer].runs.insert(id, true);
        let request = Request { options: plan.options().clone(), ..request };
        world.record.note_start(&request, plan.run.rollout.generation, &previews, &world.cluster);
        Some(Process {
            request,
            started: world.now(),
            state: RunState::new(plan),
            stages: BTreeMap::new(),
            watched: (world.cluster.snapshot.clone(), world.version),
            has_news: true,
            asleep_until: None,
            unheard: Vec::new(),
            is_hindered: false,
            is_over: false,
        })
    }

    fn id(&self) -> &str {
        &self.request.options.id
    }

    pub fn describe(&self) -> String {
        format!("run {}: {:?}, {:?}", self.id(), self.state.under_way(), self.state.obstacle())
    }

    pub fn tick(&mut self, world: &mut World) {
        if let Some(until) = self.asleep_until {
            if until > world.now() && !world.is_calm {
                return;
            }
            self.asleep_until = None;
            self.watched = (world.cluster.snapshot.clone(), world.version);
            self.handle(RunEvent::Woke, world);
            for event in std::mem::take(&mut self.unheard) {
                self.handle(event, world);
            }
        }
        self.handle(RunEvent::Tick, world);
    }

    pub fn take_a_turn(&mut self, world: &mut World) {
        if self.is_over || self.asleep_until.is_some() {
            return;
        }
        self.is_hindered = world.is_out();
        match if world.is_calm { usize::MAX } else { world.dice.below(400) } {
            0..4 => return self.end("is killed", world),
            4 => return self.fall_asleep(world),
            5 => self.handle(RunEvent::Interrupted, world),
            6 => {
                world.stop_the_scripts_of(&self.request.options.id);
                self.handle(RunEvent::Aborted, world);
            }
            _ => {}
        }
        let ended: Vec<_> =
            world.scripts.extract_if(.., |one| one.target.run == self.id() && one.exit.is_some()).collect();
        for script in ended {
            world.record.note_heard(&script, world.cluster.snapshot.now);
            self.handle(RunEvent::Exited { node: script.target.node, exit: script.exit.unwrap() }, world);
        }
        self.survey(world);
        for name in self.stages.keys().cloned().collect::<Vec<_>>() {
            if self.asleep_until.is_none() && !self.is_over && !self.is_held_back(4, world) {
                self.work_on(&name, world);
            }
        }
        if !self.is_hindered && !self.is_over {
            world.record.note_a_clean_turn(self.id(), &world.cluster);
        }
    }

    fn is_held_back(&mut self, one_in: usize, world: &mut World) -> bool {
        let is_held_back = !world.is_calm && world.dice.one_in(one_in);
        self.is_hindered |= is_held_back;
        is_held_back
    }

    fn fall_asleep(&mut self, world: &mut World) {
        let longest = [20, 60, 600][world.dice.below(3)];
        self.asleep_until = Some(world.soon(longest) + SignedDuration::from_secs(5));
        world.record.log(format!("run {} falls asleep", self.id()));
    }

    fn end(&mut self, how: &str, world: &mut World) {
        self.is_over = true;
        world.computers[self.request.computer].runs.insert(self.id().to_owned(), false);
        world.record.log(format!("run {} {how}", self.id()));
    }

    /// The watch may lag, but it shows the changes in their order.
    fn survey(&mut self, world: &mut World) {
        if world.is_out() {
            return self.handle(RunEvent::Outage("no answer".to_owned()), world);
        }
        if self.watched.1 != world.version && (self.state.is_in_an_outage() || !self.is_held_back(4, world)) {
            self.watched = (world.cluster.snapshot.clone(), world.version);
            self.has_news = true;
        }
        if self.has_news {
            self.watched.0.now = world.now() + world.computers[self.request.computer].skew;
            let survey = self.watched.0.decide(|view| self.state.survey(view)).unwrap().unwrap();
            self.handle(survey, world);
            self.has_news = false;
        }
    }

    fn handle(&mut self, event: RunEvent, world: &mut World) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front().filter(|_| !self.is_over) {
            self.has_news = true;
            for action in self.state.on(event, world.now().duration_since(self.started)) {
                events.extend(self.start_action(action, world));
            }
        }
        if let Some(result) = self.state.result().filter(|_| !self.is_over) {
            world.record.note_end(self.id(), &result, &world.cluster);
            self.end("ends", world);
        }
    }

    fn start_action(&mut self, action: RunAction, world: &mut World) -> Option<RunEvent> {
        let (id, computer) = (&self.request.options.id, self.request.computer);
        match action {
            RunAction::Submit(run) => {
                let name = run.subject().name.clone();
                let stage = RunningStage {
                    outcome: Outcome::new(run.subject()),
                    operation: Operation::NodeRun(run),
                    plan: None,
                    is_stopped: false,
                    not_before: world.now(),
                    waiting_since: None,
                };
                assert!(self.stages.insert(name, stage).is_none(), "two stages of one node");
            }
            RunAction::Stop(name) => self.stages.get_mut(&name)?.is_stopped = true,
            RunAction::Spawn(script, target) => {
                let node = target.node.clone();
                return Some(RunEvent::Exited { node, exit: world.spawn(&self.request, script, target)? });
            }
            RunAction::Renew(rollout, nodes) if !world.is_out() => {
                let plan = world.as_seen_from(computer, |snapshot| {
                    nodes
                        .iter()
                        .find_map(|node| snapshot.decide(|view| renewal(id, &rollout, node, view)).unwrap())
                });
                for write in plan?.writes {
                    world.write(&write, FIELD_MANAGER, id);
                }
            }
            RunAction::Inspect(run) => {
                return Some(RunEvent::Inspected { local: world.inspect(computer, &run), run });
            }
            RunAction::Collect(target) => {
                return Some(RunEvent::Collected {
                    command: world.collect(computer, &target),
                    node: target.node,
                });
            }
            _ => {}
        }
        None
    }

    /// One half of a round of the engine: a read with its plan, or that plan's writes.
    fn work_on(&mut self, name: &str, world: &mut World) {
        let Some(mut stage) = self.stages.remove(name) else { return };
        let Some((ending, report, met_an_outage)) = self.advance(&mut stage, world) else {
            self.stages.insert(name.to_owned(), stage);
            return;
        };
        let Operation::NodeRun(run) = stage.operation else { unreachable!() };
        let kind: String = format!("{:?}", run.stage).chars().take_while(char::is_ascii_alphabetic).collect();
        world.record.log(format!(
            "run {} ends {kind} on {name}: {:?} {}",
            self.id(),
            run.result,
            report.message
        ));
        stage.outcome.end(ending, report);
        let event =
            RunEvent::StageEnded(Box::new(StageEnd { run: *run, outcome: stage.outcome, met_an_outage }));
        if self.is_held_back(60, world) {
            self.unheard.push(event);
            return self.fall_asleep(world);
        }
        self.handle(event, world);
    }

    fn advance(&mut self, stage: &mut RunningStage, world: &mut World) -> Option<Ended> {
        let no_answer = || Some((Ending::Failed, Report::new("no answer"), true));
        let interrupted = || Some((Ending::Waiting, Report::new("interrupted"), false));
        if world.is_out() {
            return no_answer();
        }
        if stage.plan.is_none() {
            if stage.not_before > world.now() {
                return interrupted().filter(|_| stage.is_stopped);
            }
            if let Some(ended) = self.decide(stage, world) {
                return Some(ended);
            }
        }
        // No precondition ties an eviction to its node, so nothing can close the gap between its read and it.
        let (plan, then) = stage.plan.take_if(|(plan, _)| plan.evicts || !self.is_held_back(2, world))?;
        if stage.is_stopped && !plan.is_repair {
            return interrupted();
        }
        let mut has_landed = true;
        for write in plan.writes {
            let before = world.cluster.clone();
            let lands = world.write(&write, FIELD_MANAGER, self.id());
            has_landed &= lands;
            let is_lost = self.is_held_back(30, world);
            if lands {
                world.record.note_write(self.id(), &write, is_lost, &before, &world.cluster);
            }
            if is_lost {
                stage.outcome.writes.push((write, WriteStatus::Unknown));
                return no_answer();
            }
            stage.outcome.writes.extend(lands.then_some((write, WriteStatus::Applied)));
        }
        if !has_landed {
            self.is_hindered = true;
            return None;
        }
        stage.operation = then;
        // The command starts on the answer to its write, with no read in between.
        let is_begun =
            matches!(&stage.operation, Operation::NodeRun(run) if matches!(run.stage, Stage::Begin(_)));
        if is_begun { self.decide(stage, world) } else { None }
    }

    fn decide(&self, stage: &mut RunningStage, world: &mut World) -> Option<Ended> {
        let turn = world.as_seen_from(self.request.computer, |snapshot| stage.operation.next(snapshot, &[]));
        match turn.next {
            Next::Read(queries) => panic!("all is read, yet it asks for {queries:?}"),
            Next::Apply(mut plan) => {
                Signature { user: "ci", command: "run", reason: None }
                    .sign(&mut plan, &world.cluster.snapshot);
                if !stage.is_stopped {
                    world.record.note_plan(self.id(), &plan, &world.cluster);
                }
                stage.plan = Some((plan, turn.then));
                None
            }
            Next::Wait(report) => {
                stage.operation = turn.then;
                stage.not_before = world.now() + ROUND;
                let waited = world.now().duration_since(*stage.waiting_since.get_or_insert(world.now()));
                let has_timed_out = self.request.options.timeout.is_some_and(|limit| waited >= limit);
                has_timed_out.then_some((Ending::Waiting, report, false))
            }
            Next::End { ending, report, .. } => {
                stage.operation = turn.then;
                Some((ending, report, false))
            }
        }
    }
}
