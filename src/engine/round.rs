//! The plans that are applied side by side, between two reads.

use std::collections::BTreeSet;

use crate::plan::{Plan, Write};
use crate::snapshot::ObjectRef;
use crate::transition::Operation;

pub(super) struct Move {
    /// The index of the job.
    pub job: usize,
    pub plan: Plan,
    pub then: Operation,
}

#[derive(Default)]
pub(super) struct Round {
    pub moves: Vec<Move>,
    objects: BTreeSet<ObjectRef>,
    has_a_loner: bool,
}

impl Round {
    /// Of two writes to one object, only one could land.
    pub fn has_room_for(&self, plan: &Plan) -> bool {
        let is_taken = |write: &Write| self.objects.contains(&write.object);
        !(plan.writes.iter().any(is_taken) || (plan.alone && self.has_a_loner))
    }

    pub fn add(&mut self, next: Move) {
        self.has_a_loner |= next.plan.alone;
        self.objects.extend(next.plan.writes.iter().map(|write| write.object.clone()));
        self.moves.push(next);
    }
}
