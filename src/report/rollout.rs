//! A rollout, as its holds show it to a colleague.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::claim::Hold;
use crate::snapshot::View;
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
    /// As of the last write to one of its holds, so more may have been done since.
    pub done: usize,
    /// The nodes that have a failed hold of it.
    pub failed: usize,
    /// The nodes that a live run of it is at work on.
    pub running: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RolloutState {
    /// Its run has ended, and has left holds.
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
    /// Adds a hold to the item of its rollout.
    pub fn count(all: &mut Vec<RolloutItem>, hold: &Hold, view: &View) {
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
                "The rollout of \"{what}\" {by} has stopped: at least {done} of {total} done{failed}."
            ),
        }
    }
}
