//! Tells a second run of the same runbook from one that has crashed.
//!
//! A run puts its lease in each hold that it takes, and renews one of those leases every few seconds. Another run
//! goes by how long it has itself seen no renewal, so no two clocks are compared.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::claim::Ledger;
use crate::claim::hold::whole_second;
use crate::plan::Plan;
use crate::snapshot::{Kind, Node, View};

const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(30);

/// What shows that a run has ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::transition) enum RunEnd {
    /// It has not renewed since this.
    Silent(Option<Timestamp>),
    /// It ran on this computer, and its command succeeded on the nodes of these UIDs.
    Here(BTreeSet<String>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Rivals {
    /// Each run's last renewal, and when we first saw it.
    seen: BTreeMap<String, (Option<Timestamp>, Timestamp)>,
    ended_here: BTreeMap<String, BTreeSet<String>>,
}

impl Rivals {
    pub fn note_renewal(&mut self, run: &str, renewed: Option<Timestamp>, now: Timestamp) {
        if self.seen.get(run).is_none_or(|(known, _)| *known != renewed) {
            self.seen.insert(run.to_owned(), (renewed, now));
        }
    }

    pub fn note_the_end(&mut self, run: &str, succeeded: BTreeSet<String>) {
        self.ended_here.insert(run.to_owned(), succeeded);
    }

    pub fn knows_the_end_of(&self, run: &str) -> bool {
        self.ended_here.contains_key(run)
    }

    /// Nobody could renew during an outage.
    pub fn start_over(&mut self) {
        self.seen.clear();
    }

    pub(in crate::transition) fn ended(&self, run: &str, now: Timestamp) -> Option<RunEnd> {
        if let Some(succeeded) = self.ended_here.get(run) {
            return Some(RunEnd::Here(succeeded.clone()));
        }
        let (renewed, since) = self.seen.get(run)?;
        (now.duration_since(*since) >= LONGEST_SILENCE).then_some(RunEnd::Silent(*renewed))
    }
}

impl RunEnd {
    pub fn last_renewal(run: &str, view: &View) -> Option<Timestamp> {
        let ledgers =
            view.all::<Node>(Kind::Node).items.into_iter().filter_map(|node| Ledger::of(&node.meta).ok());
        let runners = ledgers.flat_map(|ledger| ledger.holds).filter_map(|hold| hold.run);
        runners.filter(|runner| runner.id == run).map(|runner| runner.renewed).max()
    }
}

/// Renews the run's lease on the node. `None` if it has none there.
pub(crate) fn renewal(run: &str, node: &str, view: &View) -> Option<Plan> {
    let node = view.node(node).found()?;
    let mut ledger = Ledger::of(&node.meta).ok()?;
    let runner =
        ledger.holds.iter_mut().filter_map(|hold| hold.run.as_mut()).find(|runner| runner.id == run)?;
    runner.renewed = whole_second(view.now());
    ledger.store(&node.meta).first()
}
