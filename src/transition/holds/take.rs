//! Takes a hold on a node or a pool. A rerun asserts all of it again.

use super::pause::Pause;
use super::{Reason, Terms, require_readable, tell};
use crate::claim::hold::{Runner, whole_second};
use crate::claim::{Hold, Ledger, Subject};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Hint};
use crate::programs::scalers;
use crate::rules::pool::{Rollout, pool_of};
use crate::snapshot::{Kind, Lookup, Node, ObjectRef, Pool};
use crate::transition::select::no_pools;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Stop};
use crate::words::{join, some_of};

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

    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    pub fn holder(&self) -> String {
        self.terms.caller.holder().to_owned()
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let assessment = cx.assess(&self.subject)?;
        require_readable(&assessment)?;
        let own = self.terms.caller.claim();
        let others: Vec<_> = assessment.holders().filter(|claim| claim.id != own).collect();
        let existing = assessment.ledger.held_by(self.terms.caller.holder());
        if let Some(earlier) = existing.filter(|hold| hold.reason != self.terms.reason.0) {
            self.may_replace(earlier, cx)?;
        }
        if self.exclusive && existing.is_none() && !others.is_empty() {
            let report =
                Report::new(format!("{} is held by {}", self.subject.argument(), assessment.holder_ids()));
            return Err(Stop::wait(report.citing(others).then(format!("take {own}"))));
        }
        let node = match (assessment.subject, &mut self.pause) {
            (Subject::Pool(pool), pause) => {
                return pause.get_or_insert_default().decide(pool, None, &self.terms, cx);
            }
            (Subject::Node(node), Some(pause)) if !pause.is_done() => {
                pause.decide(own_pool(node, cx)?, Some(node.name()), &self.terms, cx)?;
                node
            }
            (Subject::Node(node), _) => node,
        };

        let mut hold = self.terms.hold(existing, cx);
        if let Some(id) = self.run.clone().filter(|id| hold.run.as_ref().is_none_or(|run| run.id != *id)) {
            hold.run = Some(Runner { id, renewed: whole_second(cx.view.now()) });
        }
        warn_of_neighbours(node, &hold, cx);
        let draft = assert(&assessment, hold, cx);
        self.set_the_bit |= !node.bit.on;
        let was_lifted = !node.bit.on && (self.stands || (self.wrote && existing.is_some()));
        if was_lifted {
            cx.warn(format!("someone lifted the cordon of {}; putting it back", node.name()));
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
        Ok(Report { watch: self.risk.clone(), ..report })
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
        take.decide(cx).map(drop).map_err(Stop::implied)
    }

    /// The holder has a hold already, for another reason.
    fn may_replace(&self, earlier: &Hold, cx: &Context) -> Flow<()> {
        let holds =
            format!("{} holds {} for \"{}\" already", earlier.id(), self.subject.name, earlier.reason);
        let (why_not, advice) = match self.terms.caller.namesake(earlier, cx) {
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
            Err(Stop::failed(report.hint(Hint::nodemaint(["pool", "list"]))))
        }
    }
}

/// Everything that makes `hold` stand. The subject is written first: its ledger is what lets a
/// rerun or `reset` finish after a crash.
pub(super) fn assert(assessment: &Assessment, hold: Hold, cx: &mut Context) -> Draft {
    let subject = assessment.subject;
    let (id, reason) = (hold.id(), format!("\"{}\"", hold.reason));
    let mut ledger = Ledger::clone(&assessment.ledger);
    let verb = if ledger.held_by(&hold.holder).is_some() { "update" } else { "take" };
    ledger.holds.retain(|other| !other.released);
    match ledger.holds.iter_mut().find(|other| other.holder == hold.holder) {
        Some(existing) => *existing = hold,
        None => ledger.holds.push(hold),
    }
    tell::take_over(assessment, &mut ledger, cx.view);

    let view = cx.view;
    let (uncordoners, gaps) = view.noting_gaps(|| assessment.uncordoners(view));
    let mut told = tell::keep_bit(&uncordoners, &mut ledger, subject.bit_noun());
    if let Some(node) = subject.node() {
        told = told.and(tell::skip(subject, &mut ledger, view));
        if ledger.active().any(|hold| hold.keep_node) {
            told = told.and(tell::keep_node(node, &mut ledger, view));
        }
    }
    let name = subject.reference().argument();
    for uncordoner in uncordoners.iter().filter(|uncordoner| uncordoner.keep.is_none()) {
        let what = if uncordoner.lifts { "will lift" } else { "may lift" };
        cx.warn(format!(
            "{} cannot be told of a hold: it {what} the {} of {name} {}",
            uncordoner.name(),
            subject.bit_noun(),
            uncordoner.when
        ));
    }
    uncordoners.iter().flat_map(|uncordoner| &uncordoner.warning).for_each(|warning| cx.warn(warning));
    if !gaps.is_empty() {
        cx.warn_of(
            &gaps,
            format!(
                "cannot check for other controllers, so one may lift this hold's cordon: {}",
                some_of(&gaps)
            ),
        );
    }
    let bit = Draft::default().bit(subject.meta(), subject.bit(), true).because(format!("{id} needs it"));
    bit.and(ledger.store(subject.meta()).worded(&format!("{verb} {id}")).because(reason))
        .and(told)
        .starting_with(&subject.reference())
}

fn warn_of_neighbours(node: &Node, hold: &Hold, cx: &mut Context) {
    let view = cx.view;
    for scaler in scalers(node, view) {
        if scaler.seen && !hold.keep_node && node.meta.annotation(scaler.opt_out) != Some("true") {
            cx.warn(format!(
                "{} could delete {} once it is empty; --keep-node prevents that",
                scaler.name,
                node.name()
            ));
        }
    }
    let Some(pool) = view.optional(|| pool_of(node, view)).found().filter(|_| !node.bit.on) else { return };
    let Ok(rollout) = view.optional(|| Rollout::of(pool, view)) else { return };
    let others: Vec<_> =
        rollout.unavailable().into_iter().map(Node::name).filter(|name| *name != node.name()).collect();
    if others.len() >= rollout.max_unavailable {
        cx.warn(format!(
            "cordoning {} goes past maxUnavailable ({}) of mcp/{}; already unavailable: {}",
            node.name(),
            rollout.max_unavailable,
            pool.name(),
            some_of(others)
        ));
    }
}
