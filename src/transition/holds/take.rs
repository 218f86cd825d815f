//! Takes a hold on a node or a pool. A rerun asserts all of it again.

use std::sync::Arc;
use std::time::Duration;

use super::adopt::Adoption;
use super::pause::Pause;
use super::together::{Sharing, Together};
use super::{Reason, Terms, difference, require_readable, tell};
use crate::claim::hold::{Runner, whole_second};
use crate::claim::{Hold, Ledger, Subject, Uncordoner};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Hint, Note, Verb, WarningCode};
use crate::programs::scalers;
use crate::rules::enforcement::Enforcement;
use crate::rules::pool::{Rollout, pool_of};
use crate::snapshot::{Gap, GapCause, Kind, Lookup, Node, ObjectRef, Pool, View};
use crate::transition::select::no_pools;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Confirmation, Report, Stop};
use crate::words::{join, some_of};

/// A controller finishes the pass that it has begun within a second or two.
const LONGEST_PASS: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Take {
    subject: ObjectRef,
    pub(in crate::transition) terms: Terms,
    /// First wait until nobody else holds the node.
    pub(in crate::transition) exclusive: bool,
    /// The hold ends with a job, so it must not replace one that stands for something else.
    for_a_job: bool,
    /// The id of the run that signs the hold.
    run: Option<String>,
    /// The hold on the pool: the subject itself, or with `--pause-pool` the node's.
    pause: Option<Pause>,
    /// The ids of the claims that become this hold.
    adopts: Vec<String>,
    /// For `undo`: the hold as it was before it was changed.
    restores: Option<Box<Hold>>,
    /// The bit was off when we came.
    set_the_bit: bool,
    wrote: bool,
    /// An earlier turn found nothing left to write, so any write now is a repair.
    stands: bool,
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
            for_a_job: false,
            run: None,
            pause,
            adopts: Vec::new(),
            restores: None,
            set_the_bit: false,
            wrote: false,
            stands: false,
            risk: None,
        }
    }

    pub fn exclusive(self, exclusive: bool) -> Self {
        Take { exclusive, ..self }
    }

    pub fn for_a_job(self) -> Self {
        Take { for_a_job: true, ..self }
    }

    pub(in crate::transition) fn signed_by(self, run: &str) -> Self {
        Take { run: Some(run.to_owned()), ..self }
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

    pub(in crate::transition) fn restoring(self, hold: &Hold) -> Self {
        Take { restores: Some(Box::new(hold.clone())), ..self }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    /// The pool that it pauses, if another node's operation can do that for it: nothing is in the way of either hold.
    pub(super) fn pool_to_share<'a>(&self, view: &View<'a>) -> Option<&'a Pool> {
        let is_plain = self.pause.is_some() && !self.exclusive && self.adopts.is_empty();
        let reason = self.terms.reason.as_ref().filter(|_| is_plain && self.subject.kind == Kind::Node)?;
        let node = view.node(&self.subject.name).found()?;
        let ledger = Ledger::of(&node.meta).ok()?;
        if ledger.held_by(self.terms.caller.holder()).is_some_and(|hold| hold.reason != reason.0) {
            return None;
        }
        pool_of(node, view).found()
    }

    pub(in crate::transition) fn sharing(&self) -> Option<(&str, Sharing)> {
        self.pause.as_ref()?.sharing(&self.subject.name)
    }

    pub(super) fn share(&mut self, together: &Arc<Together>) {
        self.pause.iter_mut().for_each(|pause| pause.together = Some(Arc::clone(together)));
    }

    pub fn holder(&self) -> String {
        self.terms.caller.holder().to_owned()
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
        let mut hold = self.hold(existing, &adoption, cx)?;
        if let Some(earlier) = existing.filter(|earlier| earlier.reason != hold.reason) {
            self.may_replace(earlier)?;
        }
        let with_the_reason = Terms { reason: Some(Reason(hold.reason.clone())), ..self.terms.clone() };
        if self.exclusive && existing.is_none() && !others.is_empty() {
            let report =
                Report::new(format!("{} is held by {}", self.subject.argument(), assessment.holder_ids()));
            return Err(Stop::wait(report.citing(others).then(format!("take {own}"))));
        }
        let node = match (assessment.subject, &mut self.pause) {
            (Subject::Pool(pool), pause) => {
                return pause.get_or_insert_default().decide(pool, None, hold, &self.terms.caller, cx);
            }
            (Subject::Node(node), Some(pause)) if !pause.is_done() => {
                let pool = own_pool(node, cx)?;
                if !pause.was_made_by_another(pool, node.name(), &self.terms.caller, cx)? {
                    let ledger = Ledger::of(&pool.meta).unwrap_or_default();
                    let on_the_pool = with_the_reason.hold(ledger.held_by(&hold.holder), cx)?;
                    pause.decide(pool, Some(node.name()), on_the_pool, &self.terms.caller, cx)?;
                }
                node
            }
            (Subject::Node(node), _) => node,
        };

        if let Some(id) = self.run.clone().filter(|id| hold.run.as_ref().is_none_or(|run| run.id != *id)) {
            hold.run = Some(Runner { id, renewed: whole_second(cx.view.now()) });
        }
        adoption.take_the_pools_too(node.name(), &hold, cx)?;
        // An adopted hold is gone after our write, so later turns need its reason from the terms.
        self.terms = with_the_reason;
        warn_of_neighbours(node, &hold, cx);
        let note = Note {
            adopted: adopted.iter().map(ToString::to_string).collect(),
            ..self.terms.caller.note(&hold)
        };
        let draft = assert(&assessment, hold, &adoption, cx).noting(&note);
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
        apply(draft).map_err(|stop| if self.stands || was_lifted { stop.implied() } else { stop })?;
        self.stands = true;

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

    /// Keeps the hold standing: puts the cordon back, and tells controllers that have come.
    /// A hold that has passed to another reason or another run is kept as it now is.
    pub(in crate::transition) fn keep(&self, cx: &mut Context) -> Flow<()> {
        let ledger = Ledger::of(&cx.node(&self.subject)?.meta).unwrap_or_default();
        let mut take = Take { stands: true, exclusive: false, ..self.clone() };
        if let Some(hold) = ledger.held_by(self.terms.caller.holder()) {
            take.run = None;
            take.terms = Terms::new(take.terms.caller, Reason(hold.reason.clone()));
        }
        take.decide(cx).map_err(Stop::implied)?;
        cx.confirm = None;
        Ok(())
    }

    /// The hold as it is to be. An adopted hold passes on what the terms do not give.
    fn hold(&self, existing: Option<&Hold>, adoption: &Adoption, cx: &Context) -> Flow<Hold> {
        if let Some(hold) = &self.restores {
            return Ok(Hold::clone(hold));
        }
        let Some(old) = adoption.holds.first() else { return self.terms.hold(existing, cx) };
        let reason = self.terms.reason.clone().or_else(|| Some(Reason(old.reason.clone())));
        let hold = Terms { reason, ..self.terms.clone() }.hold(existing, cx)?;
        Ok(Hold { expires: hold.expires.or(old.expires), keep_node: hold.keep_node || old.keep_node, ..hold })
    }

    /// The holder has a hold already, for another reason.
    fn may_replace(&self, earlier: &Hold) -> Flow<()> {
        let holds =
            format!("{} holds {} for \"{}\" already", earlier.id(), self.subject.name, earlier.reason);
        let (why_not, advice) = match self.terms.caller.namesake(earlier) {
            Some(namesake) => (
                format!("{namesake} took it under the same user name as yours"),
                "take a hold of your own with --holder NAME",
            ),
            None if self.for_a_job => (
                "the job would end that hold".to_owned(),
                "give the job a --holder of its own, or that --reason to resume it",
            ),
            None => return Ok(()),
        };
        Err(Stop::refused(Report::new(format!("{holds}, and {why_not}")).hint(Hint::advice(advice))))
    }
}

/// A controller that has read the node before our write lifts the cordon all the same.
fn risk_of_a_late_lift(assessment: &Assessment, cx: &Context) -> Option<String> {
    let uncordoners = cx.view.optional(|| assessment.uncordoners(cx.view));
    let uncordoner = uncordoners.iter().find(|uncordoner| uncordoner.may_be_about_to)?;
    if Enforcement::stops_programs(cx.view) {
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

/// Everything that makes `hold` stand. The subject is written first: its ledger is what lets a
/// rerun or `reset` finish after a crash.
pub(super) fn assert(assessment: &Assessment, hold: Hold, adoption: &Adoption, cx: &mut Context) -> Draft {
    let subject = assessment.subject;
    let (id, old) = (hold.id(), assessment.ledger.held_by(&hold.holder));
    let reason = difference(old, &hold);
    let verb = match join(adoption.ids()) {
        adopted if !adopted.is_empty() => format!("adopt {adopted} as"),
        _ if old.is_some() => "update".to_owned(),
        _ => "take".to_owned(),
    };
    let mut ledger = Ledger::clone(&assessment.ledger);
    ledger.holds.retain(|other| !other.released);
    match ledger.holds.iter_mut().find(|other| other.holder == hold.holder) {
        Some(existing) => *existing = hold,
        None => ledger.holds.push(hold),
    }
    tell::take_over(assessment, &mut ledger, cx.view);
    adoption.change(&mut ledger, subject);

    let view = cx.view;
    let (uncordoners, gaps) = view.noting_gaps(|| assessment.uncordoners(view));
    let mut told = tell::keep_bit(&uncordoners, &mut ledger, subject.bit_noun());
    if let Some(node) = subject.node() {
        told = told.and(tell::skip(subject, &mut ledger, view));
        if ledger.active().any(|hold| hold.keep_node) {
            told = told.and(tell::keep_node(node, &mut ledger, view));
        }
    }
    for uncordoner in uncordoners.iter().filter(|uncordoner| uncordoner.keep.is_none()) {
        warn_that_it_cannot_be_told(uncordoner, subject, cx);
    }
    uncordoners
        .iter()
        .flat_map(|uncordoner| &uncordoner.warning)
        .for_each(|warning| cx.warn(WarningCode::ControllerMayInterfere, warning));
    if !gaps.is_empty() {
        cx.warn_of_gaps(
            &gaps,
            format!(
                "cannot check for other controllers, so one may lift this hold's cordon: {}",
                unread(&gaps)
            ),
        );
    }
    let bit = Draft::default().bit(subject.meta(), subject.bit(), true).because(format!("{id} needs it"));
    bit.and(ledger.store(subject.meta()).worded(&format!("{verb} {id}")).because(reason))
        .and(told)
        .starting_with(&subject.reference())
}

fn unread(gaps: &[Gap]) -> String {
    match gaps.iter().all(|gap| gap.cause == GapCause::NotInDump) {
        true => format!("the dump lacks {}", some_of(gaps.iter().map(|gap| gap.kind.qualified()))),
        false => some_of(gaps),
    }
}

fn warn_that_it_cannot_be_told(uncordoner: &Uncordoner, subject: Subject, cx: &mut Context) {
    let (program, code) = (uncordoner.name(), WarningCode::ControllerMayInterfere);
    if subject.node().is_none() || !Enforcement::stops_programs(cx.view) {
        let (lifts, noun) = (if uncordoner.lifts { "will lift" } else { "may lift" }, subject.bit_noun());
        cx.warn_about(code, &subject.reference(), |name| {
            format!("{program} cannot be told of a hold: it {lifts} the {noun} of {name} {}", uncordoner.when)
        });
    } else if uncordoner.waits_for_the_lift {
        cx.warn_about(code, &subject.reference(), |name| format!(
            "the policy keeps the cordon on, so {program} cannot finish its update of {name}, and reports a failure until the hold is released"
        ));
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
