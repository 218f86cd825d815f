//! A run's mark in a hold, and whether that run is alive.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::hold::{Runner, whole_second};
use super::rollout::{RolloutNote, RunPhase};
use super::{Hold, Ledger};
use crate::snapshot::{Kind, Node, View};

/// A run renews its lease every few seconds, so after this long it counts as dead.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(1);

impl Runner {
    /// A run renews only one of its holds, so this looks at all nodes.
    pub fn last_renewal(&self, view: &View) -> Timestamp {
        let renewals = view.remember("renewals".to_owned(), || {
            let nodes = view.optional(|| view.all::<Node>(Kind::Node)).items.into_iter();
            let holds = nodes.filter_map(|node| Ledger::of(&node.meta).ok()).flat_map(|ledger| ledger.holds);
            let mut runners: Vec<_> = holds.filter_map(|hold| hold.run).collect();
            runners.sort_by_key(|runner| runner.renewed);
            BTreeMap::from_iter(runners.into_iter().map(|runner| (runner.id, runner.renewed)))
        });
        renewals.get(&self.id).map_or(self.renewed, |last| self.renewed.max(*last))
    }

    pub fn is_alive(&self, view: &View) -> bool {
        let is_recent = |renewed| view.now().duration_since(renewed) < LONGEST_PAUSE;
        is_recent(self.renewed) || is_recent(self.last_renewal(view))
    }
}

impl Hold {
    pub fn has_a_live_run(&self, view: &View) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_alive(view))
    }
}

/// What a run puts in a hold that it takes, or takes over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RunLease {
    pub run: String,
    pub rollout: RolloutNote,
    pub has_succeeded: bool,
}

impl RunLease {
    pub fn enter(&self, hold: &mut Hold, now: Timestamp) {
        if hold.run.as_ref().is_some_and(|run| run.id == self.run) {
            return;
        }
        let now = whole_second(now);
        hold.run = Some(Runner { id: self.run.clone(), renewed: now });
        hold.rollout = Some(Box::new(self.rollout.clone()));
        hold.succeeded = self.has_succeeded.then(|| hold.succeeded.unwrap_or(now));
        hold.phase = Some(if self.has_succeeded { RunPhase::Verifying } else { RunPhase::Waiting });
    }
}
