//! Pauses a pool safely: check that it is idle, pause, check again, and roll back if it no longer is.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::adopt::Adoption;
use super::changes::hold_changes;
use super::updates::is_choosing;
use super::{Caller, Terms, released_meanwhile, require_readable, settle};
use crate::claim::{Hold, Ledger, Subject};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Hint, WarningCode};
use crate::rules::pool::{ControllerPass, Rollout};
use crate::snapshot::{Lookup, ObjectRef, Pool, View};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Stop, find};
use crate::words::{agree, some_of};

const MOST_NAMED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Pause {
    wait: bool,
    /// It is an emergency stop, so the pool need not be idle.
    at_once: bool,
    /// A `PausePool` of the same command has gone before, with the same terms.
    is_shared: bool,
    state: PauseState,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum PauseState {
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

/// Pauses a pool for several nodes, before any of them is held.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PausePool {
    pool: ObjectRef,
    /// The result and the journal show the pause with this node.
    first: ObjectRef,
    pub(super) nodes: BTreeSet<String>,
    terms: Terms,
    pause: Pause,
}

impl PausePool {
    pub(super) fn new(pool: &str, first: &ObjectRef, terms: Terms, pause: Pause) -> Self {
        PausePool { pool: ObjectRef::pool(pool), first: first.clone(), nodes: BTreeSet::new(), terms, pause }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.first
    }

    pub fn holder(&self) -> String {
        self.terms.caller.holder().to_owned()
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        // The journal notes who held that node. If it is gone, its own operation says so.
        drop(cx.assess(&self.first));
        self.nodes.retain(|node| !matches!(cx.view.node(node), Lookup::Absent));
        match find(&self.pool, cx.view)? {
            Subject::Pool(pool) if !self.nodes.is_empty() => {
                self.pause.decide_for_nodes(pool, &self.nodes, &self.terms, cx)
            }
            _ => Ok(Report::default()),
        }
    }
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

/// The nodes for which `holder` has paused the pool. Each of them asks, so the answer is remembered.
pub(super) fn paused_for(pool: &ObjectRef, holder: &str, view: &View) -> Arc<BTreeSet<String>> {
    let listed =
        || Some(Ledger::of(&view.get::<Pool>(pool).found()?.meta).ok()?.held_by(holder)?.nodes.clone());
    view.remember(format!("nodes of {} {holder}", pool.name), || listed().unwrap_or_default())
}

fn rollout_of(pool: &Pool, cx: &Context) -> Flow<Rollout> {
    let question = || format!("whether {} is idle", pool.meta.reference());
    Rollout::of(pool, cx.view).map_err(|gap| Stop::refused(Report::cannot_tell(&question(), &gap)))
}

impl Pause {
    pub fn has_begun(&self) -> bool {
        self.state != PauseState::Checking
    }

    pub fn is_done(&self) -> bool {
        self.state == PauseState::Done
    }

    pub fn decide_for_nodes<'a>(
        &mut self,
        pool: &'a Pool,
        nodes: &BTreeSet<String>,
        terms: &Terms,
        cx: &mut Context<'a, '_>,
    ) -> Flow {
        let still_stands = self.is_shared
            && self.state == PauseState::Checking
            && pool.bit.on
            && nodes.is_subset(&paused_for(&pool.meta.reference(), terms.caller.holder(), cx.view))
            && rollout_of(pool, cx)?.updating().is_empty();
        if still_stands {
            self.state = PauseState::Done;
            return Ok(Report::default());
        }
        let ledger = Ledger::of(&pool.meta).unwrap_or_default();
        let hold = match ledger.held_by(terms.caller.holder()) {
            // A pause for the pool's own sake has terms of its own, which a node only joins.
            Some(own) if !own.only_for_nodes => own.clone(),
            existing => terms.hold(existing, cx)?,
        };
        self.decide(pool, nodes, hold, &terms.caller, cx)
    }

    /// The pool is held for the sake of `nodes`, or with none for its own.
    pub fn decide<'a>(
        &mut self,
        pool: &'a Pool,
        nodes: &BTreeSet<String>,
        mut hold: Hold,
        caller: &Caller,
        cx: &mut Context<'a, '_>,
    ) -> Flow {
        let assessment = Assessment::of(Subject::Pool(pool), cx.view);
        require_readable(&assessment)?;
        let rollout = rollout_of(pool, cx)?;
        let set_the_bit = matches!(self.state, PauseState::Written { set_the_bit: true, .. });
        let existing = assessment.ledger.held_by(caller.holder());
        if matches!(self.state, PauseState::Written { .. }) {
            hold = existing.ok_or_else(|| released_meanwhile(&assessment, caller))?.clone();
        }
        if let Some(activity) =
            activity(&rollout, pool, pool.bit.on && !set_the_bit).filter(|_| !self.at_once)
        {
            if let PauseState::Written { before, .. } = &self.state {
                let draft = roll_back(&assessment, before.as_deref(), caller, cx)
                    .because(format!("a rollout began meanwhile: {activity}"));
                self.state = PauseState::RolledBack;
                apply(draft).map_err(Stop::into_repair)?;
            }
            return Err(self.busy(&assessment, &activity, &in_the_way(&rollout, cx.view), caller));
        }

        hold.keep_node = false;
        hold.only_for_nodes = !nodes.is_empty() && (existing.is_none() || hold.only_for_nodes);
        hold.nodes.extend(nodes.iter().cloned());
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
        let pass = if rollout.waiting().is_empty() {
            ControllerPass::None
        } else {
            ControllerPass::over(pool, cx.view)
        };
        if pass != ControllerPass::None {
            let warning = format!("{}, so some may still begin after the pause", is_choosing(pool));
            cx.warn(WarningCode::Disruption, warning);
        }
        let note = caller.note(&hold);
        let draft = hold_changes(&assessment, hold, &Adoption::default(), cx).noting(&note);
        if !draft.is_empty() && !matches!(self.state, PauseState::Written { .. }) {
            self.state =
                PauseState::Written { before: existing.cloned().map(Box::new), set_the_bit: !pool.bit.on };
        }
        apply(draft)?;
        if pass == ControllerPass::UnderWay {
            let (name, choosing) = (pool.meta.reference(), is_choosing(pool));
            return Err(Stop::wait(Report::new(format!(
                "{name} is paused, but {choosing}, so some may still begin"
            ))));
        }
        let what = match std::mem::replace(&mut self.state, PauseState::Done) {
            PauseState::Written { set_the_bit: true, .. } => "paused, held",
            PauseState::Written { .. } => "held",
            _ => "already held",
        };
        let mut still =
            if finishing.is_empty() { finishing } else { format!("; {finishing} will still finish") };
        still.extend((pass == ControllerPass::Perhaps).then_some("; some nodes may still begin"));
        Ok(Report::new(format!("{what} by {}{still}", assessment.holder_ids())))
    }

    /// `in_the_way` are the members that keep the rollout from ending.
    fn busy(&self, assessment: &Assessment, activity: &str, in_the_way: &[String], caller: &Caller) -> Stop {
        let name = assessment.subject.reference();
        let is_held = assessment.ledger.held_by(caller.holder()).is_some();
        let note = match self.state {
            PauseState::RolledBack => "; the pause was taken back",
            _ if is_held && assessment.subject.bit().on => "; your earlier hold still keeps it paused",
            _ => "",
        };
        let never = match in_the_way {
            [] => String::new(),
            nodes => format!(
                "; it cannot become idle while {} cordoned",
                some_of(nodes) + agree(nodes.len(), " stays", " stay")
            ),
        };
        let report = Report::new(format!("{name} is not idle: {activity}{never}{note}"));
        if self.wait {
            return Stop::wait(report.then(format!("pause {name} for {}", caller.claim())));
        }
        Stop::refused(report.hint(Hint::advice(match in_the_way {
            [] => "run the same command with --wait, which pauses the pool once it is idle; to stop a bad rollout, use pool pause --now",
            _ => "to stop the rollout where it is, use pool pause --now; otherwise let it finish, which takes the end of that cordon",
        })))
    }

    pub fn waiting(self, wait: bool) -> Self {
        Pause { wait, ..self }
    }

    pub fn shared(self) -> Self {
        Pause { is_shared: true, ..self }
    }

    pub fn at_once(self, at_once: bool) -> Self {
        Pause { at_once, ..self }
    }
}

/// The members whose cordon nothing will lift by itself, each with who has it.
fn in_the_way(rollout: &Rollout, view: &View) -> Vec<String> {
    let stays_cordoned = |node| {
        let assessment = Some(Assessment::of(Subject::Node(node), view)).filter(Assessment::stays_out)?;
        let holders = Some(assessment.holder_ids()).filter(|ids| !ids.is_empty());
        Some(format!("{} ({})", node.name(), holders.as_deref().unwrap_or("orphaned")))
    };
    let members = view.nodes(rollout.unavailable()).into_iter();
    let cordoned = members.filter(|node| node.bit.on && !rollout.updating().contains(node.name()));
    view.optional(|| cordoned.filter_map(stays_cordoned).take(MOST_NAMED).collect())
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
