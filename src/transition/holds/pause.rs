//! Pauses a pool safely: check that it is idle, pause, check again, and roll back if it no longer is.

use std::sync::Arc;

use super::adopt::Adoption;
use super::together::{Sharing, Together, listed};
use super::{Caller, require_readable, settle, take};
use crate::claim::{Hold, Subject};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Hint, WarningCode};
use crate::rules::pool::Rollout;
use crate::snapshot::Pool;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Stop};
use crate::words::{agree, some_of};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Pause {
    wait: bool,
    /// It is an emergency stop, so the pool need not be idle.
    at_once: bool,
    phase: Phase,
    pub together: Option<Arc<Together>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Checking,
    /// Written, and to be checked again. `before` is our hold as it was.
    Written {
        before: Option<Box<Hold>>,
        set_the_bit: bool,
    },
    RolledBack,
    Done,
}

/// Why the pool cannot be paused now. Under a pause, a config that is only pending does no harm.
fn activity(rollout: &Rollout, pool: &Pool, was_paused: bool) -> Option<String> {
    if !rollout.updating().is_empty() {
        let verb = agree(rollout.updating().len(), "is", "are");
        Some(format!("{} {verb} in mid-update, which a pause does not stop", some_of(rollout.updating())))
    } else if was_paused || rollout.is_idle() {
        None
    } else if rollout.waiting().is_empty() {
        Some(format!(
            "its status has yet to show {}; a cordoned or unready member holds that back",
            pool.target_config
        ))
    } else {
        Some(format!("it is rolling out {} to {}", pool.target_config, some_of(rollout.waiting())))
    }
}

fn rollout_of(pool: &Pool, cx: &Context) -> Flow<Rollout> {
    let question = || format!("whether {} is idle", pool.meta.reference());
    Rollout::of(pool, cx.view).map_err(|gap| Stop::refused(Report::cannot_tell(&question(), &gap)))
}

impl Pause {
    pub fn waiting(self, wait: bool) -> Self {
        Pause { wait, ..self }
    }

    pub fn at_once(self, at_once: bool) -> Self {
        Pause { at_once, ..self }
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// For a pause that several nodes share: its pool, and this node's part while the pause is not certain.
    pub fn sharing(&self, node: &str) -> Option<(&str, Sharing)> {
        let together = self.together.as_ref()?;
        match (&self.phase, together.writer == node) {
            (Phase::Written { .. }, true) => Some((&together.pool, Sharing::First)),
            (Phase::Checking, false) => Some((&together.pool, Sharing::Then)),
            _ => None,
        }
    }

    /// Whether the operation of another node has paused the pool for this one too, and has checked it again.
    pub fn was_made_by_another(
        &mut self,
        pool: &Pool,
        node: &str,
        caller: &Caller,
        cx: &Context,
    ) -> Flow<bool> {
        let follows = self.together.as_ref().is_some_and(|all| all.pool == pool.name() && all.writer != node);
        let is_untouched = self.phase == Phase::Checking;
        if !(follows
            && is_untouched
            && pool.bit.on
            && listed(pool.name(), caller.holder(), cx.view).contains(node))
        {
            return Ok(false);
        }
        if let Some(activity) = activity(&rollout_of(pool, cx)?, pool, true) {
            return Err(self.busy(pool, &activity, true, caller));
        }
        self.phase = Phase::Done;
        Ok(true)
    }

    /// `node` is set when the pool is held for the sake of that node's hold.
    pub fn decide<'a>(
        &mut self,
        pool: &'a Pool,
        node: Option<&str>,
        mut hold: Hold,
        caller: &Caller,
        cx: &mut Context<'a, '_>,
    ) -> Flow {
        let assessment = Assessment::of(Subject::Pool(pool), cx.view);
        require_readable(&assessment)?;
        let rollout = rollout_of(pool, cx)?;
        let set_the_bit = matches!(self.phase, Phase::Written { set_the_bit: true, .. });
        let existing = assessment.ledger.held_by(caller.holder());
        if let Some(activity) =
            activity(&rollout, pool, pool.bit.on && !set_the_bit).filter(|_| !self.at_once)
        {
            if let Phase::Written { before, .. } = &self.phase {
                let draft = roll_back(&assessment, before.as_deref(), caller, cx)
                    .because(format!("a rollout began meanwhile: {activity}"));
                self.phase = Phase::RolledBack;
                apply(draft).map_err(Stop::implied)?;
            }
            return Err(self.busy(pool, &activity, existing.is_some(), caller));
        }

        hold.keep_node = false;
        hold.only_for_nodes = node.is_some() && existing.is_none_or(|hold| hold.only_for_nodes);
        hold.nodes.extend(node.map(str::to_owned));
        let shared = self.together.iter().filter(|all| all.pool == pool.name() && Some(&*all.writer) == node);
        hold.nodes.extend(shared.flat_map(|all| all.nodes.iter().cloned()));
        if pool.name() == "master" {
            cx.warn(
                WarningCode::PoolPaused,
                "a paused master pool blocks cluster upgrades, and holds back its security updates",
            );
        }
        let finishing = some_of(rollout.updating());
        if !finishing.is_empty() {
            cx.warn(WarningCode::Disruption, format!(
                "a pause does not stop an update that has begun: {finishing} will still get the new config"
            ));
        }
        let note = caller.note(&hold);
        let draft = take::assert(&assessment, hold, &Adoption::default(), cx).noting(&note);
        if !draft.is_empty() && !matches!(self.phase, Phase::Written { .. }) {
            self.phase =
                Phase::Written { before: existing.cloned().map(Box::new), set_the_bit: !pool.bit.on };
        }
        apply(draft)?;
        let what = match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Written { set_the_bit: true, .. } => "paused, held",
            Phase::Written { .. } => "held",
            _ => "already held",
        };
        let still = if finishing.is_empty() { finishing } else { format!("; {finishing} will still finish") };
        Ok(Report::new(format!("{what} by {}{still}", assessment.holder_ids())))
    }

    fn busy(&self, pool: &Pool, activity: &str, is_held: bool, caller: &Caller) -> Stop {
        let name = pool.meta.reference();
        let note = match self.phase {
            Phase::RolledBack => "; the pause was taken back",
            _ if is_held && pool.bit.on => "; your earlier hold still keeps it paused",
            _ => "",
        };
        let report = Report::new(format!("{name} is not idle: {activity}{note}"));
        if self.wait {
            return Stop::wait(report.then(format!("pause {name} for {}", caller.claim())));
        }
        Stop::refused(
            report.hint(Hint::advice(
                "run the same command with --wait, which pauses the pool once it is idle; to stop a bad rollout, use pool pause --now",
            )),
        )
    }
}

/// Undoes only what this command did.
fn roll_back<'a>(
    assessment: &Assessment<'a>,
    before: Option<&Hold>,
    caller: &Caller,
    cx: &Context<'a, '_>,
) -> Draft {
    let mut ledger = assessment.ledger.clone();
    let own = caller.claim();
    let Some(before) = before else {
        return settle(assessment, &[own], caller, cx.view).draft;
    };
    ledger.holds.iter_mut().filter(|hold| hold.id() == own).for_each(|hold| hold.clone_from(before));
    ledger.store(assessment.subject.meta()).worded(&format!("restore {own}"))
}
