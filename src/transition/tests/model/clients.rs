//! The runs of nodemaint. Reading the node, reading the evidence and writing are a step each.

use super::memo::recall;
use super::objects::{Objects, Shared};
use super::programs::Program;
use super::world::{Setup, World, Wrong};
use crate::plan::{Draft, FIELD_MANAGER, Write};
use crate::snapshot::{Kind, Node};
use crate::transition::{Ending, Next, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Take,
    Release,
    Reset,
}

pub(super) type Planned = Option<(Shared<Write>, Shared<Operation>)>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    #[default]
    Idle,
    /// `changed` stands for the node's `resourceVersion` having moved on.
    SawNode {
        node: Shared<Node>,
        changed: bool,
    },
    Planned {
        write: Shared<Write>,
        then: Shared<Operation>,
        saw_maintenance: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Client {
    pub command: usize,
    /// `None` until the command's first write, and after a crash.
    pub operation: Option<Shared<Operation>>,
    pub phase: Phase,
    pub wrote: bool,
    pub holds: bool,
    /// It lifted the bit under a party that joined after its read.
    pub owes: bool,
}

impl Setup {
    fn plan(&self, verb: Verb, operation: &Shared<Operation>, seen: &Objects) -> Result<Planned, Ending> {
        if self.naive {
            let draft = Draft::default().bit(&seen.node.meta, &seen.node.bit, verb == Verb::Take);
            return Ok(draft.writes().first().map(|write| (write.clone().into(), operation.clone())));
        }
        let turn = operation.next(&seen.within(&self.fixed).snapshot, &[]);
        match turn.next {
            Next::Apply(mut plan) => Ok(Some((plan.writes.remove(0).into(), turn.then.into()))),
            Next::End { ending: Ending::Done, .. } => Ok(None),
            Next::End { ending, .. } => Err(ending),
            Next::Read(_) | Next::Wait(_) => Err(Ending::Waiting),
        }
    }

    pub fn step_client(&self, world: &mut World, index: usize) {
        let (verb, fresh) = &self.scripts[index][world.clients[index].command];
        let client = &mut world.clients[index];
        client.holds &= *verb == Verb::Take;
        match std::mem::replace(&mut client.phase, Phase::Idle) {
            Phase::Idle => {
                client.phase = Phase::SawNode { node: world.objects.node.clone(), changed: false };
                // Where the evidence never changes, the second read may as well follow at once.
                let moves =
                    |program: &Program| matches!(program, Program::Maintenance | Program::DoomedNodeWright);
                if !self.programs.iter().any(moves) && !self.pauses {
                    self.step_client(world, index);
                }
            }
            Phase::SawNode { node, changed } => {
                let seen = Objects { node, ..world.objects.clone() };
                let operation = client.operation.as_ref().unwrap_or(fresh);
                let key = (operation.clone(), seen.clone());
                match recall(|memo| &memo.plans, key, || self.plan(*verb, operation, &seen)) {
                    Ok(Some((write, _))) if changed && write.object.kind == Kind::Node => {}
                    Ok(Some((write, then))) => {
                        let saw_maintenance = Program::Maintenance.holds(&seen, false);
                        client.phase = Phase::Planned { write, then, saw_maintenance };
                    }
                    Ok(None) if client.owes => world.wrong = Some(Wrong::NotPutBack),
                    Ok(None) => {
                        client.command += 1;
                        (client.operation, client.wrote, client.holds) = (None, false, *verb == Verb::Take);
                    }
                    // The pool is not idle.
                    Err(Ending::Refused) if self.pauses && *verb == Verb::Take => {
                        (client.command, client.operation, client.wrote, client.holds) =
                            (client.command + 1, None, false, false);
                    }
                    Err(_) => world.wrong = Some(Wrong::Refused),
                }
            }
            Phase::Planned { write, then, saw_maintenance } => {
                let is_to_the_pool = write.object.kind == Kind::Pool;
                let holds = *verb == Verb::Take && (client.holds || !is_to_the_pool);
                (client.operation, client.wrote, client.holds) = (Some(then), true, holds);
                let lifts = write.bit() == Some(false) && !is_to_the_pool;
                if lifts {
                    self.judge_lift(world, index, saw_maintenance);
                }
                world.raced |= world.programs.iter().any(|(_, rest)| !rest.is_empty());
                let key = (write.clone(), world.objects.clone());
                let written = recall(|memo| &memo.writes, key, || world.objects.after(FIELD_MANAGER, &write));
                world.objects = self.admit(&world.objects, written, None);
                if lifts && world.objects.node.bit.on {
                    world.wrong = Some(Wrong::Refused);
                }
            }
        }
    }

    fn judge_lift(&self, world: &mut World, lifter: usize, saw_maintenance: bool) {
        for (index, &program) in self.programs.iter().enumerate() {
            match program {
                _ if !program.holds(&world.objects, world.setter == Some(index)) => {}
                Program::Maintenance if !saw_maintenance => world.clients[lifter].owes = true,
                _ => world.wrong = Some(Wrong::LiftedUnderAnother),
            }
        }
        if world.clients.iter().any(|client| client.holds) {
            world.wrong = Some(Wrong::LiftedUnderAnother);
        }
    }
}
