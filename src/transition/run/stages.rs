//! What each stage does to its node. Once the node is held, every turn begins by checking that it still is.

use jiff::SignedDuration;

use super::budgets::why_unavailable;
use super::eligibility::{Eligibility, Hindrance};
use super::fitness::{baseline, why_not_back};
use super::lease::LocalRun;
use super::node::Detour;
use super::{NodeRun, RunStage};
use crate::claim::hold::{RunFailure, whole_second};
use crate::claim::lease::RunLease;
use crate::claim::rollout::RunPhase;
use crate::claim::{Hold, Ledger};
use crate::diagnose::Symptoms;
use crate::plan::{Hint, Note, WarningCode};
use crate::rules::drain::MIRROR;
use crate::snapshot::{Node, Pod, View};
use crate::transition::evict::identity;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Ending, Label, Left, Next, Report, Stop, unwell};
use crate::words::{some_of, span};

/// A command begins only on a lease so fresh that no other run is about to take it over.
const FRESH_LEASE: SignedDuration = SignedDuration::from_secs(10);

impl NodeRun {
    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let found = cx.view.node(self.name()).known();
        let node = found.map_err(|gap| Stop::failed(Report::of_gap(gap.to_string(), &gap)))?;
        let own = node.and_then(|node| Some((node, self.own_hold_on(node)?)));
        let Some((node, hold)) = own.filter(|_| !self.is_releasing) else {
            return self.without_our_hold(node, cx);
        };
        // The answer to our write may have been lost.
        self.is_held = true;
        self.has_succeeded |= hold.succeeded.is_some();
        self.was_lifted |= !node.bit.on && !matches!(self.stage, RunStage::Take | RunStage::Prepare);
        match self.stage {
            RunStage::Preview => self.take.decide(cx).and_then(|_| self.empty(node, cx)),
            RunStage::Take => self.take.decide(cx),
            RunStage::Prepare => self.prepare(node, hold, cx),
            RunStage::Guard => self.guard(cx),
            RunStage::Record => self.record(node, hold, cx).and_then(|()| self.guard(cx)),
            RunStage::AwaitReturn => self.await_return(node, &hold, cx),
            RunStage::Finish => self.finish(node, &hold, cx),
            RunStage::GiveBack if self.is_a_new_hold => {
                self.release = self.release.clone().keeping_the_bit(self.was_cordoned);
                self.release(cx)
            }
            RunStage::GiveBack | RunStage::Abandon => self.abandon(node, hold, cx),
        }
    }

    fn without_our_hold(&mut self, node: Option<&Node>, cx: &mut Context) -> Flow {
        let same_node = node.filter(|node| node.meta.uid == self.uid);
        match self.stage {
            RunStage::Preview | RunStage::Take if !self.is_held => self.begin(cx),
            // What is left of the release are the look after the uncordon, and the pool.
            _ if self.is_releasing
                && same_node.is_some_and(|node| self.hold_on(node) == self.own_hold_on(node)) =>
            {
                self.release(cx)
            }
            RunStage::GiveBack | RunStage::Abandon => {
                self.detour = (self.is_held && !self.is_releasing).then_some(Detour::Lost);
                self.pools.decide(cx)
            }
            stage => {
                self.pools.decide(cx).map_err(Stop::into_repair)?;
                let is_labelled = |node| self.options.done_label.is_none() || self.has_the_done_label(node);
                let has_finished = stage == RunStage::Finish && same_node.is_some_and(is_labelled);
                if has_finished {
                    return self.verdict("its hold has ended");
                }
                self.detour = Some(Detour::Lost);
                Err(self.loss(node))
            }
        }
    }

    fn loss(&self, node: Option<&Node>) -> Stop {
        let (name, id) = (self.name(), self.take.terms.caller.claim());
        let (ending, what) = match node {
            None => (Ending::Failed, "was deleted during the run".to_owned()),
            Some(node) if node.meta.uid != self.uid => (
                Ending::Failed,
                "was deleted during the run, and the new node of that name is left alone".to_owned(),
            ),
            Some(node) if self.is_done(node) && !self.has_succeeded => {
                (Ending::Done, "was finished by another run".to_owned())
            }
            Some(node) if self.hold_on(node).is_some() => {
                (Ending::Refused, "was taken over by another run".to_owned())
            }
            Some(_) => (Ending::Refused, format!("is left alone, since someone has ended or changed {id}")),
        };
        Stop::end(ending, Report::new(if ending == Ending::Done { what } else { format!("{name} {what}") }))
    }

    fn turn_away(&mut self, obstacle: Hindrance) -> Stop {
        match obstacle {
            Hindrance::Passing(why) => {
                self.detour = Some(Detour::NotNow);
                Stop::end(Ending::Waiting, Report::new(format!("{}: {why}", self.name())))
            }
            Hindrance::Lasting(why) => {
                self.detour = Some(Detour::LeftOut(why.clone()));
                Stop::refused(self.left_out(&why))
            }
        }
    }

    pub(super) fn left_out(&self, why: &str) -> Report {
        let report = Report::new(format!("{} is left out: {why}", self.name()));
        report.leaving(Left::Untouched, why).hint(Hint::why(self.subject()))
    }

    /// Up to the first write to the node.
    fn begin(&mut self, cx: &mut Context) -> Flow {
        let node = self.admit(cx)?;
        let (hold, name) = (self.hold_on(node), node.name());
        self.has_succeeded = self.has_succeeded_on(node);
        let failure = hold.as_ref().and_then(|hold| hold.failure.as_ref());
        if let Some(failure) = failure.filter(|failure| Some(*failure) != self.known_failure.as_ref()) {
            let message = format!("{name} is left alone: in another run, {}", failure.message);
            return Err(Stop::failed(Report::new(message).hint(Hint::why(self.subject()))));
        }
        if !self.has_succeeded {
            self.check_that_the_work_can_be_done(node, cx)?;
        }
        (self.is_a_new_hold, self.needs_room) = (hold.is_none(), why_unavailable(node, cx.view).is_none());
        self.was_cordoned = node.bit.on;
        let (run, rollout) = (self.options.id.clone(), self.rollout.clone());
        self.take = self.take.clone().leased_to(RunLease { run, rollout, has_succeeded: self.has_succeeded });
        match self.take.decide(cx).map_err(Next::from) {
            // A wait for the pool would outlast what the gate and the budgets have said.
            Err(Next::Wait(report)) => Err(self.turn_away(Hindrance::Passing(report.message))),
            Err(Next::Apply(plan)) => {
                self.is_held = plan.writes.iter().any(|write| write.object == *self.subject());
                Err(Stop::apply(plan))
            }
            other => other.map_err(Stop::from),
        }
    }

    /// Asks again all that the scheduler asked, on a fresh read.
    fn admit<'a>(&mut self, cx: &mut Context<'a, '_>) -> Flow<&'a Node> {
        let another_run = || Hindrance::Passing("another run has it".to_owned());
        let (node, obstacle) = match self.eligibility(cx.view)? {
            Eligibility::Needless(why) => {
                let pools =
                    if self.take.pauses_a_pool() { self.pools.decide(cx)?.message } else { String::new() };
                self.detour = Some(Detour::Needless);
                return Err(Stop::end(Ending::Done, Report::new(format!("{why}{pools}"))));
            }
            Eligibility::Blocked(obstacle) => return Err(self.turn_away(obstacle)),
            Eligibility::Open(node) => (node, None),
            Eligibility::Leased(node, _) if self.stage == RunStage::Preview => {
                (node, self.obstacle(node, cx.view))
            }
            Eligibility::Leased(node, rival) => {
                match self.predecessor.as_ref().filter(|from| from.id == rival.id) {
                    Some(from)
                        if matches!(from.local, LocalRun::Ended(_))
                            || rival.last_renewal(cx.view) <= from.renewed =>
                    {
                        (node, self.obstacle_to_a_takeover(node, from, cx.view))
                    }
                    _ => (node, Some(another_run())),
                }
            }
        };
        let is_late = self.not_after.is_some_and(|limit| cx.view.now() > limit);
        match obstacle.or(is_late.then(|| Hindrance::Passing("its turn has passed".to_owned()))) {
            Some(obstacle) => Err(self.turn_away(obstacle)),
            None => Ok(node),
        }
    }

    fn check_that_the_work_can_be_done(&mut self, node: &Node, cx: &mut Context) -> Flow<()> {
        if self.options.has_a_gate && !self.has_passed_the_gate && self.stage != RunStage::Preview {
            return Err(self.turn_away(Hindrance::Passing("the gate has yet to be asked".to_owned())));
        }
        if let Some(why) =
            self.drain.as_ref().map(|drain| drain.obstacle(node.name(), cx)).transpose()?.flatten()
        {
            return Err(self.turn_away(Hindrance::Lasting(why)));
        }
        if node.is_ready()
            && let Some(why) = self.planned_symptom.clone()
        {
            cx.warn_about(WarningCode::Unfit, self.subject(), |name| {
                format!("{name} is unwell: {why}. It goes last, and stays held unless the command cures that")
            });
        }
        if !node.is_ready() {
            let since = node.condition("Ready").and_then(|ready| ready.since);
            let since = since
                .map(|time| format!(" since {}", time.strftime("%Y-%m-%d %H:%M UTC")))
                .unwrap_or_default();
            cx.warn_about(WarningCode::Unfit, self.subject(), |name| {
                format!("{name} is not Ready{since}; it goes last, and is released only once it is Ready")
            });
        }
        Ok(())
    }

    fn empty(&mut self, node: &Node, cx: &mut Context) -> Flow {
        match (&mut self.drain, &mut self.pod_wait) {
            _ if self.has_succeeded => Ok(Report::default()),
            (Some(drain), _) => drain.decide(cx),
            (None, Some(wait)) => {
                wait.decide(node.name(), &self.take.terms.caller, "go on", cx).map(|()| Report::default())
            }
            (None, None) => Ok(Report::default()),
        }
    }

    fn prepare<'a>(&mut self, node: &'a Node, mut hold: Hold, cx: &mut Context<'a, '_>) -> Flow {
        self.take.keep(cx)?;
        if let Some(obstacle) = self.obstacle(node, cx.view) {
            return Err(self.turn_away(obstacle));
        }
        let before = self.drain.clone();
        match self.empty(node, cx).map_err(Next::from) {
            Err(Next::Apply(plan)) if plan.evicts && hold.phase != Some(RunPhase::Draining) => {
                // Those evictions are planned again on the next turn.
                self.drain = before;
                hold.phase = Some(RunPhase::Draining);
                self.note(
                    node,
                    hold,
                    ("note the drain in", "colleagues see how far the run is"),
                    Note::default(),
                )?;
            }
            other => drop(other?),
        }
        let pods = cx.view.optional(|| cx.view.pods_on(node.name())).complete();
        self.pods = pods.ok().map(|pods| pods.into_iter().map(identity).collect());
        let Some(mut hold) = self.own_hold_on(node) else { return Ok(Report::default()) };
        hold.before = Some(Box::new(baseline(node, hold.before.as_deref(), cx.view)));
        hold.phase = Some(RunPhase::Running);
        for run in hold.run.iter_mut().filter(|run| cx.view.now().duration_since(run.renewed) > FRESH_LEASE) {
            run.renewed = whole_second(cx.view.now());
        }
        self.note(node, hold, ("note the start in", "the command is about to run"), Note::default())?;
        Ok(Report::default())
    }

    /// Writes `hold` over the one that the node has. The counts go along, and are no reason to write.
    fn note(&self, node: &Node, mut hold: Hold, (what, why): (&str, &str), note: Note) -> Flow<()> {
        if self.own_hold_on(node).as_ref() == Some(&hold) {
            return Ok(());
        }
        hold.rollout = Some(Box::new(self.rollout.clone()));
        let (mut ledger, summary) =
            (Ledger::of(&node.meta).unwrap_or_default(), format!("{what} {}", hold.id()));
        ledger.holds.iter_mut().filter(|old| old.holder == hold.holder).for_each(|old| *old = hold.clone());
        apply(ledger.store(&node.meta).worded(&summary).because(why).noting(&note))
    }

    /// Whether [`RunStage::Guard`] has something to do, or to tell.
    pub(super) fn is_at_risk(&self, view: &View) -> bool {
        let (mut trial, mut cx) =
            (NodeRun { stage: RunStage::Guard, was_lifted: false, ..self.clone() }, Context::new(view, &[]));
        let turn = trial.decide(&mut cx).map_err(Next::from);
        matches!(turn, Err(Next::Apply(_))) || trial.detour == Some(Detour::Lost)
    }

    /// The pods are looked at only once the cordon is back, so that none comes after the look.
    fn guard(&mut self, cx: &mut Context) -> Flow {
        self.take.keep(cx)?;
        let Some(before) = self.pods.as_ref().filter(|_| self.was_lifted) else {
            return Ok(Report::default());
        };
        let has_landed = |pod: &&Pod| {
            let ignores_cordons =
                pod.tolerates_the_cordon || pod.meta.annotation(MIRROR).is_some() || pod.meta.is_a_daemons();
            !ignores_cordons && !before.contains(&identity(pod))
        };
        let pods = cx.view.pods_on(self.name()).complete()?;
        self.landed.extend(pods.into_iter().filter(has_landed).map(|pod| pod.meta.reference()));
        if !self.landed.is_empty() {
            let warning =
                format!("{} landed on {} while its cordon was off", some_of(&self.landed), self.name());
            cx.warn(WarningCode::CordonLifted, warning);
        }
        Ok(Report::default())
    }

    fn record(&self, node: &Node, mut hold: Hold, cx: &Context) -> Flow<()> {
        let is_in_the_history = self.successes_on(node).iter().any(|(success, _)| *success == self.success());
        let note = Note { success: (!is_in_the_history).then(|| self.success()), ..Note::default() };
        hold.succeeded = hold.succeeded.or(Some(whole_second(cx.view.now())));
        (hold.phase, hold.failure) = (Some(RunPhase::Verifying), None);
        self.note(node, hold, ("note the success in", "no rerun is to repeat the command"), note)
    }

    fn why_not_back(&self, node: &Node, hold: &Hold, view: &View) -> Option<String> {
        why_not_back(node, hold.before.as_deref(), hold.succeeded.unwrap_or(view.now()), &self.options, view)
    }

    fn await_return(&mut self, node: &Node, hold: &Hold, cx: &mut Context) -> Flow {
        self.guard(cx)?;
        let waited = cx.view.now().duration_since(*self.awaited_since.get_or_insert(cx.view.now()));
        let Some(why) = self.why_not_back(node, hold, cx.view) else {
            return self.require_health(node, hold, cx);
        };
        if let Some(limit) = self.options.ready_timeout.filter(|limit| waited >= *limit) {
            let failure = self.failure.insert(format!("it was not back within {}: {why}", span(limit)));
            return Err(Stop::failed(Report::new(failure.clone())));
        }
        Err(Stop::wait(Report::new(format!("{} is not back: {why}", node.name()))))
    }

    /// The node is no less fit than before. If it was selected in bulk, that is not enough: it must be well.
    fn require_health(&mut self, node: &Node, hold: &Hold, cx: &mut Context) -> Flow {
        let symptoms = Symptoms::of(node, cx.view).ignoring_run_effects(hold.since);
        let Some(why) = unwell::objection(node, symptoms, &self.take.terms.caller, cx)? else {
            return Ok(Report::default());
        };
        let failure = self.failure.insert(format!("the command succeeded, but the node is unwell: {why}"));
        let report = Report::new(failure.clone());
        Err(Stop::failed(report.hint(self.release_hint().to("to give the node back as it is"))))
    }

    fn finish(&mut self, node: &Node, hold: &Hold, cx: &mut Context) -> Flow {
        if let Some(why) = self.why_not_back(node, hold, cx.view) {
            return Err(self.turn_away(Hindrance::Passing(why)));
        }
        if let Some((key, value)) = self.options.done_label.clone() {
            Label { node: self.subject().clone(), key, value }.decide(cx)?;
        }
        self.release(cx)
    }

    fn release(&mut self, cx: &mut Context) -> Flow {
        let subject = self.subject().clone();
        let note_the_end = |plan: &mut crate::plan::Plan| {
            self.is_releasing |= plan.writes.iter().any(|write| write.object == subject);
        };
        let released = self.release.decide(cx).map_err(|stop| stop.map_plan(note_the_end))?;
        self.verdict(&released.message)
    }

    fn verdict(&self, released: &str) -> Flow {
        let Some(first) = self.landed.first().filter(|_| self.stage == RunStage::Finish) else {
            return Ok(Report::new(format!("done, {released}")));
        };
        let report = Report::new(format!(
            "the command succeeded on {}, but its cordon was off for a while, and {} landed there",
            self.name(),
            some_of(&self.landed)
        ));
        Err(Stop::failed(report.hint(Hint::describe(first).to("to see if it came to harm"))))
    }

    /// A failed node must not take pods, so its cordon is put back first.
    fn abandon(&mut self, node: &Node, mut hold: Hold, cx: &mut Context) -> Flow {
        self.take.keep(cx)?;
        let now = whole_second(cx.view.now());
        let mut note = Note::default();
        if self.has_succeeded && hold.succeeded.is_none() {
            (hold.succeeded, note.success) = (Some(now), Some(self.success()));
        }
        hold.failure = self.failure.clone().map(|message| RunFailure { time: now, message }).or(hold.failure);
        hold.phase = Some(match (&hold.failure, hold.succeeded) {
            (Some(_), _) => RunPhase::Failed,
            (None, Some(_)) => RunPhase::Verifying,
            (None, None) => RunPhase::Waiting,
        });
        (hold.run, note.reason) = (None, self.failure.clone());
        self.is_releasing = true;
        let words = match &self.failure {
            Some(failure) => ("note the failure in", failure.as_str()),
            None => ("take this run off", "the next run need not wait for it"),
        };
        self.note(node, hold, words, note).map(|()| Report::default())
    }
}
