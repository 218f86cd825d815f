//! Tells a second run with the same holder and reason from one that has crashed.
//!
//! A run puts its lease in each hold that it takes, and renews one of those leases every few seconds. Another run
//! takes over by how long it has itself seen no renewal, so no two clocks are compared.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::claim::Ledger;
use crate::claim::hold::{Runner, whole_second};
use crate::claim::rollout::RolloutNote;
use crate::plan::Plan;
use crate::snapshot::View;

pub(super) const RENEW_EVERY: SignedDuration = SignedDuration::from_secs(7);
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(30);

/// The time since a run began, by a clock that nobody can set.
pub(crate) type Elapsed = SignedDuration;

/// What the state folder shows of another run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LocalRun {
    Elsewhere,
    Alive,
    Ended,
}

/// What this run has seen of the others that it waits for, by their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct KnownRuns(BTreeMap<String, KnownRun>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct KnownRun {
    local: Option<LocalRun>,
    /// Its last renewal, with when this run first saw that.
    renewal: Option<(Timestamp, Elapsed)>,
    is_silent: bool,
    was_seen_alive: bool,
}

impl KnownRuns {
    pub fn note_renewal(&mut self, run: &str, renewed: Timestamp, now: Elapsed) {
        let known = self.0.entry(run.to_owned()).or_default();
        match known.renewal {
            Some((last, since)) if renewed <= last => known.is_silent = now - since >= LONGEST_SILENCE,
            earlier => {
                known.was_seen_alive |= earlier.is_some();
                known.is_silent = false;
                known.renewal = Some((renewed, now));
            }
        }
    }

    pub fn note_local(&mut self, run: &str, local: LocalRun) {
        self.0.entry(run.to_owned()).or_default().local = Some(local);
    }

    /// After an outage nobody could renew, and after a sleep this run has seen nothing.
    pub fn start_over(&mut self, now: Elapsed) {
        for known in self.0.values_mut() {
            known.renewal = known.renewal.map(|(renewed, _)| (renewed, now));
            known.is_silent = false;
        }
    }

    pub fn has_ended(&self, runner: &Runner, view: &View) -> bool {
        let Some(known) = self.0.get(&runner.id) else { return false };
        if known.local == Some(LocalRun::Ended) {
            return true;
        }
        known.is_silent && known.renewal.is_some_and(|(last, _)| runner.last_renewal(view) <= last)
    }

    /// `None` until the state folder has been looked at.
    pub fn local(&self, run: &str) -> Option<LocalRun> {
        self.0.get(run)?.local
    }

    /// It was at work after the plan was confirmed.
    pub fn was_seen_alive(&self, run: &str) -> bool {
        self.0.get(run).is_some_and(|known| known.was_seen_alive)
    }
}

/// Renews the run's lease on the node, with its latest counts. `None` if it has no lease there.
pub(crate) fn renewal(run: &str, rollout: &RolloutNote, node: &str, view: &View) -> Option<Plan> {
    let node = view.node(node).found()?;
    let mut ledger = Ledger::of(&node.meta).ok()?;
    let hold = ledger
        .holds
        .iter_mut()
        .find(|hold| !hold.released && hold.run.as_ref().is_some_and(|one| one.id == run))?;
    hold.run = Some(Runner { id: run.to_owned(), renewed: whole_second(view.now()) });
    hold.rollout = Some(Box::new(rollout.clone()));
    ledger.store(&node.meta).first()
}
