//! One state of a check, and the steps that lead out of it.

use super::clients::{Client, Phase, Verb};
use super::memo::recall;
use super::objects::{Objects, Shared};
use super::policy;
use super::programs::{Patch, Program};
use crate::claim::hold::ANNOTATION;
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::Kind;
use crate::testing::objects::{maintenance_operator, pool};
use crate::testing::{Cluster, release, reset, take};
use crate::transition::Operation;

pub(super) struct Setup {
    pub programs: Vec<Program>,
    /// The commands of each client, in order.
    pub scripts: Vec<Vec<(Verb, Shared<Operation>)>>,
    crashes: u8,
    /// The clients only flip the bit, as kubectl does.
    pub naive: bool,
    /// Both admission policies are installed.
    pub enforced: bool,
    pub pauses: bool,
    pub fixed: Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Program(usize),
    /// A client reads the node, reads the evidence and plans, or writes.
    Client(usize),
    /// A client's write lands, the client dies, and its command is run again.
    Crash(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Wrong {
    LiftedUnderAnother,
    NotPutBack,
    HoldLifted,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct World {
    pub objects: Objects,
    pub clients: Vec<Client>,
    /// For each program, the jobs that it has yet to start and the rest of its pass.
    pub programs: Vec<(u8, Vec<Patch>)>,
    /// The program that set the bit.
    pub setter: Option<usize>,
    pub crashes_left: u8,
    /// A controller's pass overlapped a command.
    pub raced: bool,
    /// A cordon by `manager` may now outlast every sign of whose it is. See docs/guarantees.md.
    pub unwitnessed: bool,
    pub wrong: Option<Wrong>,
}

impl Setup {
    pub fn new(programs: &[Program], holders: &[&str]) -> Self {
        let script =
            |name: &&str| vec![(Verb::Take, take(name).into()), (Verb::Release, release(name).into())];
        let mut fixed = Cluster::new().with(maintenance_operator());
        for program in programs {
            if let Program::Upgrade(driver) = *program {
                fixed = fixed.with_operator(driver).labelled(driver.state_label(), State::Done.name());
            }
        }
        if programs.contains(&Program::MachineConfig) {
            fixed = fixed
                .labelled("role/worker", "")
                .annotated(CURRENT_CONFIG, "rendered-1")
                .annotated(DESIRED_CONFIG, "rendered-1");
        }
        let scripts = holders.iter().map(script).collect();
        Setup {
            programs: programs.to_vec(),
            scripts,
            crashes: 0,
            naive: false,
            enforced: false,
            pauses: false,
            fixed,
        }
    }

    pub fn with_reset(mut self) -> Self {
        self.scripts.push(vec![(Verb::Reset, reset().into())]);
        self
    }

    pub fn with_crash(self) -> Self {
        Setup { crashes: 1, ..self }
    }

    pub fn enforced(self) -> Self {
        Setup { enforced: true, ..self }
    }

    /// The holders take the node's pool too.
    pub fn pausing(mut self) -> Self {
        for (_, operation) in self.scripts.iter_mut().flatten() {
            if let Operation::Take(take) = &**operation {
                *operation = Operation::from(take.clone().pausing_pool(true)).into();
            }
        }
        Setup { pauses: true, ..self }
    }

    /// `user` is `None` for a person.
    pub fn admit(&self, before: &Objects, written: Objects, user: Option<&str>) -> Objects {
        if !self.enforced {
            return written;
        }
        Objects { node: policy::admit(&before.node, &written.node, user).into(), ..written }
    }

    pub fn naive(self) -> Self {
        Setup { naive: true, ..self }
    }

    pub fn start(&self) -> World {
        let has_nodewright = self
            .programs
            .iter()
            .any(|program| matches!(program, Program::NodeWright | Program::DoomedNodeWright));
        let pool = self.programs.contains(&Program::MachineConfig).then(|| pool("worker").into());
        World {
            objects: Objects {
                node: self.fixed.node().clone().into(),
                maintenance: None,
                pool,
                has_nodewright,
            },
            clients: vec![Client::default(); self.scripts.len()],
            programs: self.programs.iter().map(|program| (program.jobs(), Vec::new())).collect(),
            setter: None,
            crashes_left: self.crashes,
            raced: false,
            unwitnessed: false,
            wrong: None,
        }
    }

    pub fn steps(&self, world: &World, steps: &mut Vec<Step>) {
        steps
            .extend((0..self.programs.len()).filter(|&index| self.has_work(world, index)).map(Step::Program));
        for (index, client) in world.clients.iter().enumerate() {
            steps.extend((client.command < self.scripts[index].len()).then_some(Step::Client(index)));
            let may_crash = world.crashes_left > 0 && matches!(client.phase, Phase::Planned { .. });
            steps.extend(may_crash.then_some(Step::Crash(index)));
        }
    }

    pub fn after(&self, world: &World, step: Step) -> World {
        let mut next = world.clone();
        match step {
            Step::Program(index) => self.step_program(&mut next, index),
            Step::Client(index) => self.step_client(&mut next, index),
            Step::Crash(index) => {
                self.step_client(&mut next, index);
                next.crashes_left -= 1;
                (next.clients[index].operation, next.clients[index].owes) = (None, false);
            }
        }
        let node_changed = next.objects.node != world.objects.node;
        let maintenance_changed = next.objects.maintenance != world.objects.maintenance;
        let pool_changed = next.objects.pool != world.objects.pool;
        let has_changed = |kind| match kind {
            Kind::Node => node_changed,
            Kind::Pool => pool_changed,
            _ => maintenance_changed,
        };
        let is_settled = next.objects.node.bit.on || !Program::Maintenance.holds(&next.objects, false);
        for client in &mut next.clients {
            client.owes &= !is_settled;
            match &mut client.phase {
                Phase::SawNode { changed, .. } => *changed |= node_changed,
                // The write is bound to conflict, after which the old operation goes on.
                Phase::Planned { write, .. } if has_changed(write.object.kind) => {
                    client.phase = Phase::Idle;
                }
                _ => {}
            }
        }
        next.setter = next.setter.filter(|_| next.objects.node.bit.on);
        next
    }

    /// The admin may stop at any time.
    pub fn is_finished(&self, world: &World) -> bool {
        world.clients.iter().zip(&self.scripts).all(|(client, script)| client.command == script.len())
            && (0..self.programs.len())
                .all(|index| self.programs[index] == Program::Admin || !self.has_work(world, index))
    }

    pub fn reset_frees(&self, objects: &Objects) -> bool {
        let frees = || !objects.within(&self.fixed).after(reset()).is_cordoned();
        recall(|memo| &memo.resets, objects.clone(), frees)
    }

    fn pass(&self, world: &World, index: usize) -> Vec<Patch> {
        let (program, has_job) = (self.programs[index], world.programs[index].0 > 0);
        let key = (program, has_job, world.objects.clone());
        recall(|memo| &memo.passes, key, || program.pass(&world.objects, has_job))
    }

    fn has_work(&self, world: &World, index: usize) -> bool {
        !world.programs[index].1.is_empty() || !self.pass(world, index).is_empty()
    }

    fn step_program(&self, world: &mut World, index: usize) {
        let program = self.programs[index];
        if world.programs[index].1.is_empty() {
            world.programs[index].1 = self.pass(world, index);
            if !world.programs[index].1[0].is_blind(program) {
                world.raced |= world.clients.iter().any(|client| client.wrote);
                return;
            }
        }
        let patch = world.programs[index].1.remove(0);
        world.programs[index].0 -= u8::from(patch.starts_a_job(program));
        let before = world.objects.clone();
        let key = (program, patch, before.clone());
        let written = recall(|memo| &memo.patches, key, || patch.apply(program.manager(), &before));
        // Whether or not the policy keeps the cordon on, a program that has lifted its own no longer needs it.
        let lets_go = !written.node.bit.on && program != Program::Admin;
        world.setter = world.setter.filter(|setter| *setter != index || !lets_go);
        let user = (program != Program::Admin).then(|| format!("program {index}"));
        world.objects = self.admit(&before, written, user.as_deref());

        let has_holds = before.node.meta.annotation(ANNOTATION).is_some();
        world.unwitnessed |=
            patch == Patch::WasCordoned(Driver::Ofed, true) && !(has_holds && before.node.bit.on);
        match (before.node.bit.on, world.objects.node.bit.on) {
            (false, true) => world.setter = Some(index),
            (true, false) => {
                let is_record = |(key, value): (&str, &str)| {
                    value == "true" && (key.contains("initial-state") || key.ends_with("_Nodemaint"))
                };
                let on_maintenance =
                    before.maintenance.iter().flat_map(|found| found.meta.annotations.iter());
                world.unwitnessed |=
                    has_holds || on_maintenance.chain(before.node.meta.annotations.iter()).any(is_record);
                // A bare uncordon beats a hold, and what the controllers find afterwards is not its doing.
                world.raced |= program == Program::Admin;
                if (self.enforced || !world.raced) && world.clients.iter().any(|client| client.holds) {
                    world.wrong = Some(Wrong::HoldLifted);
                }
            }
            _ => {}
        }
    }
}
