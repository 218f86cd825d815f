//! A command as a list of phases: pause the pools, then hold the nodes; release the nodes, then the pools.
//!
//! An operation on one node sees to its pool by itself. But a pool's hold lists its nodes, so a write for
//! each would grow with the square of their number. Nodes that share a pool therefore share one operation on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::turn::Context;
use super::{Ending, Next, Operation, Outcome, Take};
use crate::snapshot::View;

pub(crate) struct Phases {
    operations: Vec<Operation>,
    /// The operations that the command named. The pauses come before them, and the pools' releases after.
    named: Range<usize>,
    /// For each pause, the named operations that it serves, counted from the first of those.
    served: Vec<Vec<usize>>,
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
            return Phases { operations: named, named: 0..1, served: Vec::new() };
        }
        let mut by_pool: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (at, operation) in named.iter_mut().enumerate() {
            let pool = view.optional(|| match operation {
                Operation::Release(release) => release.pool_to_leave(view),
                other => other.take()?.pool_to_pause(view).filter(|_| other.can_begin(view)),
            });
            pool.into_iter().for_each(|pool| by_pool.entry(pool.name()).or_default().push(at));
        }
        let (mut pauses, mut releases, mut served) = (Vec::new(), Vec::new(), Vec::new());
        for (pool, sharers) in by_pool.into_iter().filter(|(_, sharers)| sharers.len() > 1) {
            let (mut pause, mut leave) = (None, None);
            for at in &sharers {
                match &mut named[*at] {
                    Operation::Release(release) => release.hand_over_the_pools(&mut leave),
                    other => other.take().into_iter().for_each(|take| take.share_the_pause(pool, &mut pause)),
                }
            }
            served.extend(pause.is_some().then_some(sharers));
            pauses.extend(pause.map(Operation::from));
            releases.extend(leave.map(Operation::from));
        }
        let range = pauses.len()..pauses.len() + named.len();
        Phases { operations: [pauses, named, releases].concat(), named: range, served }
    }

    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    pub fn each(&self) -> [Range<usize>; 3] {
        [0..self.named.start, self.named.clone(), self.named.end..self.operations.len()]
    }

    /// A node whose pool is not paused ends as the pause did. Returns those nodes' indexes.
    pub fn hold_back(&self, outcomes: &mut [Outcome]) -> BTreeSet<usize> {
        let mut held_back = BTreeSet::new();
        for (pause, nodes) in self.served.iter().enumerate() {
            let Outcome { ending, report, .. } = outcomes[pause].clone();
            for at in nodes.iter().filter(|_| ending != Ending::Done).map(|node| self.named.start + node) {
                outcomes[at] =
                    Outcome { ending, report: report.clone(), ..Outcome::new(&outcomes[at].subject) };
                held_back.insert(at);
            }
        }
        held_back
    }

    /// The operations of `phase` that are to run, given their previews and how the earlier phases ended.
    pub fn open(&self, phase: Range<usize>, outcomes: &mut [Outcome]) -> Vec<usize> {
        let held_back = if phase == self.named { self.hold_back(outcomes) } else { BTreeSet::new() };
        let is_open = |at: &usize| {
            let preview = &outcomes[*at];
            // A pool may have changed since the preview, and no node's operation looks at it any more.
            let is_a_pool = !self.named.contains(at) && preview.ending == Ending::Done;
            !held_back.contains(at)
                && (is_a_pool || preview.needs_consent() || preview.ending == Ending::Waiting)
        };
        phase.clone().filter(is_open).collect()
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
