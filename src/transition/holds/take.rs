//! Takes a hold on a node or a pool. A rerun puts back whatever is missing.

use std::collections::BTreeSet;
use std::time::Duration;

use super::adopt::Adoption;
use super::changes::hold_changes;
use super::live_run::at_work;
use super::pause::{Pause, PausePool};
use super::pool_nodes::still_held;
use super::updates::await_updates;
use super::{Reason, Terms, released_meanwhile, require_readable};
use crate::claim::lease::RunLease;
use crate::claim::{Hold, Ledger, Subject};
use crate::diagnose::Assessment;
use crate::plan::{Hint, Note, Verb, WarningCode};
use crate::programs::scalers;
use crate::rules::enforcement::Enforcement;
use crate::rules::pool::{Rollout, pool_of};
use crate::snapshot::{Kind, Lookup, Node, ObjectRef, Pool, View};
use crate::transition::select::no_pools;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Confirmation, Report, Stop};
use crate::words::join;

/// A controller finishes the pass that it has begun within a second or two.
const LONGEST_PASS: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Take {
    subject: ObjectRef,
    pub(in crate::transition) terms: Terms,
    /// First wait until nobody else holds the node.
    pub(in crate::transition) exclusive: bool,
    run: Option<Box<RunLease>>,
    /// The hold on the pool: the subject itself, or with `--pause-pool` the node's.
    pause: Option<Pause>,
    /// The ids of the claims that become this hold.
    adopts: Vec<String>,
    /// The ids of the holds that may be changed although a run is at work under them.
    overrides: Vec<String>,
    /// For `undo`: the hold as it was before it was changed.
    restores: Option<Box<Hold>>,
    /// The bit was off when we came.
    set_the_bit: bool,
    wrote: bool,
    /// An earlier turn saw the hold, so if it is gone now, someone has released it.
    found_its_hold: bool,
    /// An earlier turn found nothing left to write, so any write now is a repair.
    stands: bool,
    /// It has waited for the pool's controller, and does not do so again.
    has_awaited_updates: bool,
    /// Why the cordon may yet be lifted, although all are told of the hold.
    risk: Option<String>,
}

impl Take {
    pub fn new(subject: ObjectRef, terms: Terms) -> Self {
        let pause = (subject.kind == Kind::Pool).then(Pause::default);
        Take {
            subject,
            terms,
            exclusive: false,
            run: None,
            pause,
            adopts: Vec::new(),
            overrides: Vec::new(),
            restores: None,
            set_the_bit: false,
            wrote: false,
            found_its_hold: false,
            stands: false,
            has_awaited_updates: false,
            risk: None,
        }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let assessment = cx.assess(&self.subject)?;
        require_readable(&assessment)?;
        let own = self.terms.caller.claim();
        let adoption = Adoption::of(&self.adopts, &assessment, &self.terms.caller)?;
        let adopted = adoption.ids();
        let others: Vec<_> =
            assessment.holders().filter(|claim| claim.id != own && !adopted.contains(&claim.id)).collect();
        let existing = assessment.ledger.held_by(self.terms.caller.holder());
        let mut hold = match existing {
            // What anyone has done to the hold since stays.
            Some(hold) if self.wrote || self.stands => hold.clone(),
            None if self.wrote || self.stands || self.found_its_hold => {
                return Err(released_meanwhile(&assessment, &self.terms.caller));
            }
            _ => self.hold(existing, &adoption, cx)?,
        };
        let is_earlier = !self.pause.as_ref().is_some_and(Pause::has_begun);
        self.found_its_hold |= existing.is_some() && is_earlier && self.run.is_none();
        if let Some(earlier) = existing {
            self.refuse_a_namesakes_hold(earlier)?;
        }
        let changed = existing.filter(|earlier| self.run.is_none() && **earlier != hold);
        let overrode = self.spare_live_runs(changed.into_iter().chain(&adoption.holds), cx)?;
        let with_the_reason = Terms { reason: Some(Reason(hold.reason.clone())), ..self.terms.clone() };
        if self.exclusive && existing.is_none() && !others.is_empty() {
            let report =
                Report::new(format!("{} is held by {}", self.subject.argument(), assessment.holder_ids()));
            return Err(Stop::wait(report.citing(others).then(format!("take {own}"))));
        }
        if let Some(node) = assessment.subject.node().filter(|_| self.exclusive && existing.is_none()) {
            await_updates(node, true, cx).map_err(|stop| stop.before(format!("take {own}")))?;
        }
        let node = match (assessment.subject, &mut self.pause) {
            (Subject::Pool(pool), pause) => {
                let mut only_for = BTreeSet::new();
                let was_only_for_nodes = existing.is_some_and(|earlier| earlier.only_for_nodes);
                if was_only_for_nodes && self.restores.is_none() && self.terms.lifetime.is_none() {
                    // That expiry was the nodes', and the pool's own pause has none.
                    hold.expires = None;
                }
                if self.restores.as_ref().is_some_and(|restored| restored.only_for_nodes) {
                    hold.nodes = still_held(&hold, cx.view)?;
                    if hold.nodes.is_empty() {
                        let why = "the nodes that it was paused for have been released since";
                        return Err(Stop::refused(Report::new(why)));
                    }
                    only_for.clone_from(&hold.nodes);
                }
                return pause.get_or_insert_default().decide(pool, &only_for, hold, &self.terms.caller, cx);
            }
            (Subject::Node(node), Some(pause)) if !pause.is_done() => {
                let nodes = [node.name().to_owned()].into();
                pause.decide_for_nodes(own_pool(node, cx)?, &nodes, &with_the_reason, cx)?;
                node
            }
            (Subject::Node(node), _) => node,
        };

        self.run.iter().for_each(|run| run.enter(&mut hold, cx.view.now()));
        adoption.take_the_pools_too(node.name(), &hold, cx)?;
        // An adopted hold is gone after our write, so later turns need its reason from the terms.
        self.terms = with_the_reason;
        warn_of_neighbours(node, &hold, cx);
        let note = Note {
            adopted: adopted.iter().map(ToString::to_string).collect(),
            overrode,
            ..self.terms.caller.note(&hold)
        };
        let draft = hold_changes(&assessment, hold, &adoption, cx).noting(&note);
        self.set_the_bit |= !node.bit.on;
        let was_lifted = !node.bit.on && (self.stands || (self.wrote && existing.is_some()));
        if was_lifted {
            let words = |name: &str| format!("someone lifted the cordon of {name}; putting it back");
            cx.warn_about(WarningCode::CordonLifted, &self.subject, words);
        }
        if !draft.is_empty() {
            self.wrote = true;
            self.risk = self.risk.take().or_else(|| risk_of_a_late_lift(&assessment, cx));
        }
        apply(draft).map_err(|stop| if self.stands || was_lifted { stop.into_repair() } else { stop })?;
        self.stands = true;
        if !self.has_awaited_updates {
            await_updates(node, self.exclusive, cx)
                .map_err(|stop| stop.beside(&format!("{own} keeps it cordoned")))?;
            self.has_awaited_updates = true;
        }

        let beside = if others.is_empty() {
            String::new()
        } else {
            format!(", beside {}", join(others.iter().map(|claim| &claim.id)))
        };
        let report = Report::new(match (self.set_the_bit, self.wrote) {
            (true, _) => format!("cordoned, held by {own}{beside}"),
            (false, true) => format!("held by {own}{beside}"),
            (false, false) => format!("already held by {own}{beside}"),
        });
        cx.confirm = self.risk.clone().map(|why| Confirmation { after: LONGEST_PASS, why });
        Ok(report)
    }

    /// The hold as it is to be. An adopted hold passes on what the terms do not give.
    fn hold(&self, existing: Option<&Hold>, adoption: &Adoption, cx: &Context) -> Flow<Hold> {
        if let Some(hold) = &self.restores {
            return Ok(Hold::clone(hold));
        }
        let Some(old) = adoption.holds.first() else { return self.terms.hold(existing, cx) };
        let reason = self.terms.reason.clone().or_else(|| Some(Reason(old.reason.clone())));
        let hold = Terms { reason, ..self.terms.clone() }.hold(existing, cx)?;
        let failure = hold.failure.clone().or_else(|| adoption.holds.iter().find_map(Hold::unfinished_work));
        Ok(Hold {
            failure,
            expires: hold.expires.or(old.expires),
            keep_node: hold.keep_node || old.keep_node,
            ..hold
        })
    }

    /// Returns the ids of those that `--override` goes past.
    fn spare_live_runs<'h>(&self, holds: impl Iterator<Item = &'h Hold>, cx: &Context) -> Flow<Vec<String>> {
        let mut overrode = Vec::new();
        for hold in holds.filter(|hold| hold.has_a_live_run(cx.view)) {
            let id = hold.id().to_string();
            if !self.overrides.contains(&id) {
                let past =
                    format!("only if you are sure that its command has ended, cordon with --override {id}");
                let report = at_work(&self.subject.argument(), hold)
                    .hint(Hint::advice("to hold the node beside that run, use another --holder"));
                return Err(Stop::refused(report.hint(Hint::advice(past))));
            }
            overrode.push(id);
        }
        Ok(overrode)
    }

    /// Two people under one API name must not share a hold, since either could then end it.
    fn refuse_a_namesakes_hold(&self, earlier: &Hold) -> Flow<()> {
        let Some(namesake) = self.terms.caller.namesake(earlier) else { return Ok(()) };
        let holds =
            format!("{} holds {} for \"{}\" already", earlier.id(), self.subject.name, earlier.reason);
        let report =
            Report::new(format!("{holds}, and {namesake} took it under the same user name as yours"));
        Err(Stop::refused(report.hint(Hint::advice("take a hold of your own with --holder NAME"))))
    }

    pub fn exclusive(self, exclusive: bool) -> Self {
        Take { exclusive, ..self }
    }

    pub(in crate::transition) fn keeping_the_node(self) -> Self {
        Take { terms: Terms { keep_node: true, ..self.terms }, ..self }
    }

    pub(in crate::transition) fn leased_to(self, run: RunLease) -> Self {
        Take { run: Some(Box::new(run)), ..self }
    }

    pub(in crate::transition) fn pauses_a_pool(&self) -> bool {
        self.pause.is_some()
    }

    /// Holds the node's pool first.
    pub fn pausing_pool(self, pause: bool) -> Self {
        Take { pause: self.pause.or_else(|| pause.then(Pause::default)), ..self }
    }

    /// Waits for a busy pool to become idle, instead of refusing.
    pub fn waiting_for_idle(self, wait: bool) -> Self {
        Take { pause: self.pause.map(|pause| pause.waiting(wait)), ..self }
    }

    /// Pauses a pool even in mid-rollout.
    pub fn at_once(self, at_once: bool) -> Self {
        Take { pause: self.pause.map(|pause| pause.at_once(at_once)), ..self }
    }

    pub fn adopting(self, adopts: Vec<String>) -> Self {
        Take { adopts, ..self }
    }

    pub fn overriding(self, overrides: Vec<String>) -> Self {
        Take { overrides, ..self }
    }

    pub(in crate::transition) fn restoring(self, hold: &Hold) -> Self {
        Take { restores: Some(Box::new(hold.clone())), ..self }
    }

    /// The node's pool, if `--pause-pool` could be seen to for several nodes at once.
    pub(in crate::transition) fn pool_to_pause<'a>(&self, view: &View<'a>) -> Option<&'a Pool> {
        let is_plain = self.pause.is_some() && !self.exclusive && self.adopts.is_empty();
        self.terms.reason.as_ref().filter(|_| is_plain && self.subject.kind == Kind::Node)?;
        pool_of(view.node(&self.subject.name).found()?, view).found()
    }

    pub(in crate::transition) fn skip_the_pause(&mut self) {
        self.pause = None;
    }

    /// Lets `shared` pause `pool` first. This operation still checks that pause before it cordons.
    pub(in crate::transition) fn share_the_pause(&mut self, pool: &str, shared: &mut Option<PausePool>) {
        let Some(pause) = self.pause.take() else { return };
        self.pause = Some(pause.clone().shared());
        let new = || PausePool::new(pool, &self.subject, self.terms.clone(), pause);
        shared.get_or_insert_with(new).nodes.insert(self.subject.name.clone());
    }

    pub fn holder(&self) -> String {
        self.terms.caller.holder().to_owned()
    }

    /// For a hold that the node has already. It only repairs, and leaves the pool alone.
    pub(in crate::transition) fn standing(&self) -> Self {
        Take { stands: true, has_awaited_updates: true, run: None, pause: None, ..self.clone() }
    }

    /// Keeps a hold standing that the node has: puts the cordon and the pause back, and tells controllers that have come.
    pub(in crate::transition) fn keep(&self, cx: &mut Context) -> Flow<()> {
        self.standing().decide(cx).map_err(Stop::into_repair)?;
        cx.confirm = None;
        let Some(node) = self.pause.as_ref().and(cx.view.node(&self.subject.name).found()) else {
            return Ok(());
        };
        let Some(pool) = pool_of(node, cx.view).found() else { return Ok(()) };
        let (id, reference) = (self.terms.caller.claim(), pool.meta.reference());
        if !self.is_on(pool) {
            cx.warn(
                WarningCode::CordonLifted,
                format!("someone has ended {id} on {reference}, which may now reboot its nodes"),
            );
        } else if !pool.bit.on {
            cx.warn(
                WarningCode::CordonLifted,
                format!("someone lifted the pause of {reference}; putting it back"),
            );
            let pause = crate::plan::Draft::default()
                .bit(&pool.meta, &pool.bit, true)
                .because(format!("{id} needs it"));
            apply(pause).map_err(Stop::into_repair)?;
        }
        Ok(())
    }

    fn is_on(&self, pool: &Pool) -> bool {
        let ledger = Ledger::of(&pool.meta).unwrap_or_default();
        ledger.held_by(self.terms.caller.holder()).is_some_and(|hold| hold.nodes.contains(&self.subject.name))
    }

    /// Whether it would pause the node's pool, and that pool's hold lists the node.
    pub(in crate::transition) fn has_its_pause<'a>(&self, node: &Node, view: &View<'a>) -> bool {
        self.pause.is_some() && pool_of(node, view).found().is_some_and(|pool| self.is_on(pool))
    }
}

/// A controller that has read the node before our write lifts the cordon all the same.
fn risk_of_a_late_lift(assessment: &Assessment, cx: &Context) -> Option<String> {
    let uncordoners = cx.view.optional(|| assessment.uncordoners(cx.view));
    let uncordoner = uncordoners.iter().find(|uncordoner| uncordoner.may_be_about_to)?;
    if Enforcement::stops_programs(assessment.subject.meta(), cx.view) {
        return None;
    }
    let name = assessment.subject.reference().argument();
    Some(format!(
        "{} may be about to uncordon {name}, so the cordon is watched for a few seconds",
        uncordoner.name()
    ))
}

fn own_pool<'a>(node: &Node, cx: &Context<'a, '_>) -> Flow<&'a Pool> {
    match pool_of(node, cx.view) {
        Lookup::Found(pool) => Ok(pool),
        Lookup::Unknown(gap) => {
            Err(Stop::refused(Report::cannot_tell(&format!("which pool {} is in", node.name()), &gap)))
        }
        Lookup::Absent if cx.view.all::<Pool>(Kind::Pool).items.is_empty() => {
            Err(Stop::failed(no_pools(cx.view)))
        }
        Lookup::Absent => {
            let report =
                Report::new(format!("{} is in no pool, so --pause-pool has nothing to pause", node.name()));
            Err(Stop::failed(report.hint(Hint::ours(Verb::ListPools))))
        }
    }
}

fn warn_of_neighbours(node: &Node, hold: &Hold, cx: &mut Context) {
    let (view, subject) = (cx.view, node.meta.reference());
    for scaler in scalers(node, view) {
        if scaler.seen && !hold.keep_node && node.meta.annotation(scaler.opt_out) != Some("true") {
            cx.warn_about(WarningCode::ControllerMayInterfere, &subject, |name| {
                format!("{} could delete {name} once it is empty; --keep-node prevents that", scaler.name)
            });
        }
    }
    let Some(pool) = view.optional(|| pool_of(node, view)).found().filter(|_| !node.bit.on) else { return };
    let Ok(rollout) = view.optional(|| Rollout::of(pool, view)) else { return };
    let unavailable = rollout.unavailable();
    let others = unavailable.len() - usize::from(unavailable.contains(node.name()));
    if others >= rollout.max_unavailable {
        // With a count, the warning would differ for each node of a large command.
        let named = join(unavailable.iter().filter(|name| ***name != *node.name()).take(MOST_NAMED));
        let more = if others > MOST_NAMED { " and others" } else { "" };
        let limit = format!("maxUnavailable ({}) of mcp/{}", rollout.max_unavailable, pool.name());
        cx.warn_about(WarningCode::Disruption, &subject, |name| {
            format!("cordoning {name} goes past {limit}; already unavailable: {named}{more}")
        });
    }
}
