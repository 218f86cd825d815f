//! A rollout, as its holds show it to a colleague.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::claim::job_record::{JobRecords, JobState};
use crate::claim::{Hold, Ledger};
use crate::snapshot::{Kind, Node, View};
use crate::words::{age, excerpt};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RolloutItem {
    pub id: String,
    pub holder: String,
    pub reason: String,
    pub user: String,
    pub host: String,
    pub state: RolloutState,
    /// When its run was last heard from. Null if it has stopped.
    pub renewed: Option<Timestamp>,
    pub total: usize,
    /// By the nodes' records, and by the last write to one of its holds.
    pub done: usize,
    /// The nodes that have a failed hold of it.
    pub failed: usize,
    /// The nodes that a live run of it is at work on.
    pub running: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RolloutState {
    /// It has left holds, and no run of it holds a node. One that waits for its next node cannot be seen.
    Stopped,
    /// Its run has been silent for a minute.
    Abandoned,
    Running,
}

impl RolloutState {
    pub fn name(self) -> &'static str {
        match self {
            RolloutState::Stopped => "stopped",
            RolloutState::Abandoned => "abandoned",
            RolloutState::Running => "running",
        }
    }
}

impl RolloutItem {
    /// Adds the hold's rollout, as all nodes show it. One hold may have been left behind by a run that goes on.
    pub fn count(all: &mut Vec<RolloutItem>, hold: &Hold, view: &View) {
        let Some(rollout) = &hold.rollout else { return };
        let is_its_own = |item: &&RolloutItem| item.id == rollout.id && item.holder == hold.holder;
        if all.iter().any(|item| is_its_own(&item)) {
            return;
        }
        let of_the_fleet =
            view.optional(|| view.remember("rollouts".to_owned(), || RolloutItem::of_the_fleet(view)));
        match of_the_fleet.iter().find(is_its_own) {
            Some(item) => all.push(item.clone()),
            None => RolloutItem::add(all, hold, view),
        }
    }

    fn of_the_fleet(view: &View) -> Vec<RolloutItem> {
        let mut all = Vec::new();
        let mut done = BTreeMap::<String, usize>::new();
        for node in view.optional(|| view.all::<Node>(Kind::Node)).items {
            for hold in Ledger::of(&node.meta).unwrap_or_default().active() {
                RolloutItem::add(&mut all, hold, view);
            }
            for record in JobRecords::of(&node.meta).unwrap_or_default().jobs {
                *done.entry(record.rollout).or_default() += usize::from(record.state == JobState::Done);
            }
        }
        for item in &mut all {
            item.done = item.done.max(done.get(&item.id).copied().unwrap_or_default());
            item.total = item.total.max(item.done + item.failed + item.running);
        }
        all
    }

    /// Adds a hold to the item of its rollout.
    fn add(all: &mut Vec<RolloutItem>, hold: &Hold, view: &View) {
        let Some(rollout) = &hold.rollout else { return };
        let state = match &hold.run {
            None => RolloutState::Stopped,
            Some(run) if run.is_alive(view) => RolloutState::Running,
            Some(_) => RolloutState::Abandoned,
        };
        let new = RolloutItem {
            id: rollout.id.clone(),
            holder: hold.holder.clone(),
            reason: hold.reason.clone(),
            user: hold.identity.as_ref().unwrap_or(&hold.user).clone(),
            host: rollout.host.clone(),
            state,
            renewed: hold.run.as_ref().map(|run| run.renewed),
            total: rollout.total,
            done: rollout.done,
            failed: usize::from(hold.run.is_none() && hold.failure.is_some()),
            running: usize::from(state == RolloutState::Running),
        };
        match all.iter_mut().find(|known| (&known.id, &known.holder) == (&new.id, &new.holder)) {
            None => all.push(new),
            Some(known) => {
                let (done, failed, running) =
                    (known.done.max(new.done), known.failed + new.failed, known.running + new.running);
                let latest =
                    if (new.state, new.renewed) > (known.state, known.renewed) { new } else { known.clone() };
                *known = RolloutItem { done, failed, running, ..latest };
            }
        }
    }

    pub fn sentence(&self, now: Timestamp) -> String {
        let RolloutItem { user, host, total, done, failed, .. } = self;
        let failed = if *failed > 0 { format!(", {failed} failed") } else { String::new() };
        let (what, by) = (excerpt(&self.reason), format!("by {user} from {host}"));
        match (self.state, self.renewed) {
            (RolloutState::Running, _) => {
                format!("\"{what}\" is being rolled out {by}: {done} of {total} done{failed}.")
            }
            (_, Some(renewed)) => format!(
                "The rollout of \"{what}\" {by} has been silent for {}: at least {done} of {total} done{failed}.",
                age(now, renewed)
            ),
            (_, None) => format!(
                "The rollout of \"{what}\" {by} is at work on no node: at least {done} of {total} done{failed}."
            ),
        }
    }
}
