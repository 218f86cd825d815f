//! A command as a list of phases: pause the pools, then hold the nodes; release the nodes, then the pools.
//!
//! An operation on one node sees to its pool by itself. But a pool's hold lists its nodes, so a write for
//! each would grow with the square of their number. Nodes that share a pool therefore share one operation on it.
//! Each pool has its own phases, so a busy pool delays no node of another.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::turn::Context;
use super::{Ending, Next, Operation, Outcome, Take};
use crate::forecast::SurgePlan;
use crate::rules::drain::DrainRules;
use crate::snapshot::View;

pub(crate) struct Phases {
    operations: Vec<Operation>,
    /// The operations that the command named. The pauses come before them, and the pools' releases after.
    named: Range<usize>,
    /// The earlier operations that one waits for: a node for its pool's pause, a pool's release for its nodes.
    waits_for: BTreeMap<usize, Vec<usize>>,
}

impl Operation {
    fn take(&mut self) -> Option<&mut Take> {
        match self {
            Operation::Take(take) => Some(take),
            Operation::Drain(drain) => Some(&mut drain.take),
            _ => None,
        }
    }

    /// No pool is paused for a node whose operation would wait or stop before it writes.
    fn can_begin(&self, view: &View) -> bool {
        let mut trial = self.clone();
        trial.take().into_iter().for_each(|take| take.skip_the_pause());
        matches!(trial.decide(&mut Context::new(view, &[])).map_err(Next::from), Ok(_) | Err(Next::Apply(_)))
    }
}

impl Phases {
    pub fn of(operations: &[Operation], view: &View) -> Self {
        let mut named = operations.to_vec();
        if let [only] = &mut named[..] {
            if let Operation::Release(release) = only {
                release.warn_of_leftover_nodes();
            }
            return Phases { operations: named, named: 0..1, waits_for: BTreeMap::new() };
        }
        for operation in &mut named {
            if let Operation::Drain(drain) = operation {
                drain.keep_a_ready_pod();
            }
        }
        let mut by_pool: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (at, operation) in named.iter_mut().enumerate() {
            let pool = view.optional(|| match operation {
                Operation::Release(release) => release.pool_to_leave(view),
                other => other.take()?.pool_to_pause(view).filter(|_| other.can_begin(view)),
            });
            pool.into_iter().for_each(|pool| by_pool.entry(pool.name()).or_default().push(at));
        }
        let (mut pauses, mut releases) = (Vec::new(), Vec::new());
        for (pool, sharers) in by_pool.into_iter().filter(|(_, sharers)| sharers.len() > 1) {
            let (mut pause, mut leave) = (None, None);
            for at in &sharers {
                match &mut named[*at] {
                    Operation::Release(release) => release.hand_over_the_pools(&mut leave),
                    other => other.take().into_iter().for_each(|take| take.share_the_pause(pool, &mut pause)),
                }
            }
            match (pause, leave) {
                (Some(pause), _) => pauses.push((Operation::from(pause), sharers)),
                (_, leave) => releases.extend(leave.map(|leave| (Operation::from(leave), sharers))),
            }
        }
        let range = pauses.len()..pauses.len() + named.len();
        let (mut operations, mut waits_for) = (Vec::new(), BTreeMap::new());
        for (pause, nodes) in pauses {
            waits_for.extend(nodes.iter().map(|node| (range.start + node, vec![operations.len()])));
            operations.push(pause);
        }
        operations.extend(named);
        for (release, nodes) in releases {
            waits_for.insert(operations.len(), nodes.iter().map(|node| range.start + node).collect());
            operations.push(release);
        }
        Phases { operations, named: range, waits_for }
    }

    /// For operations that share nothing.
    pub fn side_by_side(operations: Vec<Operation>) -> Self {
        Phases { named: 0..operations.len(), operations, waits_for: BTreeMap::new() }
    }

    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// The drains of one command all have the same.
    pub fn drain_rules(&self) -> Option<DrainRules> {
        self.operations.iter().find_map(|operation| {
            if let Operation::Drain(drain) = operation { Some(drain.rules()) } else { None }
        })
    }

    pub fn follow_surge_plan(&mut self, surges: &SurgePlan) {
        for operation in &mut self.operations {
            if let Operation::Drain(drain) = operation {
                drain.follow_surge_plan(surges);
            }
        }
    }

    pub fn waits_for(&self, at: usize) -> &[usize] {
        self.waits_for.get(&at).map_or(&[], Vec::as_slice)
    }

    /// The pause that the node of this operation shares with others.
    pub fn pause_of(&self, at: usize) -> Option<usize> {
        self.waits_for(at).first().copied().filter(|_| self.named.contains(&at))
    }

    /// The operations that are to run, given their previews.
    pub fn open(&self, previews: &[Outcome]) -> BTreeSet<usize> {
        let is_open = |(at, preview): &(usize, &Outcome)| {
            // The pool may have changed since the preview.
            let rests_on_a_pool = !self.named.contains(at) || self.pause_of(*at).is_some();
            preview.needs_consent()
                || preview.ending == Ending::Waiting
                || (rests_on_a_pool && preview.ending == Ending::Done)
        };
        previews.iter().enumerate().filter(is_open).map(|(at, _)| at).collect()
    }

    /// An outcome for each named operation. What was done to a pool counts as done by one of its nodes.
    pub fn by_subject(&self, mut outcomes: Vec<Outcome>) -> Vec<Outcome> {
        let releases = outcomes.split_off(self.named.end);
        let mut named = outcomes.split_off(self.named.start);
        for pause in outcomes {
            if let Some(node) = named.iter_mut().find(|node| node.subject == pause.subject) {
                node.writes.splice(..0, pause.writes);
                node.notices.add(pause.notices);
            }
        }
        for release in releases {
            let Some(node) = named.iter_mut().find(|node| node.subject == release.subject) else { continue };
            node.writes.extend(release.writes);
            node.notices.add(release.notices);
            match release.ending {
                Ending::Done => node.report.message += &release.report.message,
                ending if ending >= node.ending => node.end(ending, release.report),
                _ => {}
            }
        }
        named
    }
}
