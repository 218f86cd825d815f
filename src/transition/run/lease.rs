//! Tells a second run of the same runbook from one that has crashed.
//!
//! A run puts its lease in each hold that it takes, and renews one of those leases every few seconds. Another run
//! takes over by how long it has itself seen no renewal, so no two clocks are compared.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::claim::Ledger;
use crate::claim::hold::{Runner, whole_second};
use crate::claim::rollout::RolloutNote;
use crate::plan::Plan;
use crate::snapshot::View;

pub(super) const RENEW_EVERY: SignedDuration = SignedDuration::from_secs(7);
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(30);

/// What the state folder shows of another run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LocalRun {
    Elsewhere,
    Alive,
    /// With the UIDs of the nodes on which its command succeeded.
    Ended(BTreeSet<String>),
}

/// A run whose place this one may take.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Predecessor {
    pub id: String,
    pub local: LocalRun,
    /// It has not renewed since.
    pub renewed: Timestamp,
    /// It fell silent while this run looked on, and so after the plan was confirmed.
    pub was_seen_alive: bool,
}

#[derive(Clone, Debug)]
struct Sighting {
    renewed: Timestamp,
    since: Timestamp,
    has_renewed: bool,
    local: Option<LocalRun>,
}

/// The other runs that have a lease on a node that this run waits for.
#[derive(Clone, Debug, Default)]
pub(super) struct Rivals(BTreeMap<String, Sighting>);

impl Rivals {
    pub fn note_renewal(&mut self, run: &str, renewed: Timestamp, now: Timestamp) {
        let first = Sighting { renewed, since: now, has_renewed: false, local: None };
        let seen = self.0.entry(run.to_owned()).or_insert(first);
        if renewed > seen.renewed {
            (seen.renewed, seen.since, seen.has_renewed) = (renewed, now, true);
        }
    }

    pub fn note_local(&mut self, run: &str, local: LocalRun) {
        self.0.entry(run.to_owned()).and_modify(|seen| seen.local = Some(local));
    }

    /// After an outage nobody could renew, and after a sleep this run has seen nothing.
    pub fn start_over(&mut self, now: Timestamp) {
        self.0.values_mut().for_each(|seen| seen.since = now);
    }

    pub fn ended(&self, run: &str, now: Timestamp) -> Option<Predecessor> {
        let Sighting { renewed, since, has_renewed, local } = self.0.get(run)?;
        let local = local.clone()?;
        let has_ended = matches!(local, LocalRun::Ended(_)) || now.duration_since(*since) >= LONGEST_SILENCE;
        has_ended.then(|| Predecessor {
            id: run.to_owned(),
            local,
            renewed: *renewed,
            was_seen_alive: *has_renewed,
        })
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
