//! What `run` does to one node before, during and after its command.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::evict::identity;
use super::rollout::RunEnd;
use super::turn::{Context, Flow, apply};
use super::{
    Budgets, Drain, Ending, Label, LeavePools, Next, Outcome, PodWait, Release, Removal, Report, Stop, Take,
    Wait, WaitCondition,
};
use crate::claim::hold::{RunFailure, whole_second};
use crate::claim::{Hold, Ledger, Subject};
use crate::diagnose::Assessment;
use crate::plan::{Hint, Note, WarningCode};
use crate::rules::drain::{Filters, MIRROR};
use crate::snapshot::{Gap, Node, ObjectRef, Pod, View};
use crate::words::some_of;

/// What a run does on each of its nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RunOptions {
    /// Tells this run from any other.
    pub id: String,
    pub drain: Option<(Filters, Removal)>,
    pub pod_wait: Option<PodWait>,
    pub done_label: Option<(String, String)>,
}

/// The engine runs a [`NodeRun`] to its end once for each stage that the node goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RunStage {
    /// Takes the hold, and empties the node.
    Hold,
    /// Repairs the hold while the command runs.
    Guard,
    /// Notes the command's success in the hold, so that no rerun repeats it.
    Record,
    AwaitReady,
    /// The done label goes before the release.
    Finish,
    /// Leaves a hold that stays, with what became of the command, to the next run.
    Abandon,
}

/// What has become of the node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeResult {
    Open,
    /// A fresh read shows that it may not begin after all, so it goes back to the scheduler.
    NotNow,
    Needless,
    Succeeded,
    Failed(String),
}

/// Whether a node that has not begun is ours to take.
pub(super) enum Eligibility<'a> {
    Open(&'a Node),
    /// By the run of this id.
    Taken(&'a Node, String),
    /// What follows the node's name.
    Needless(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeRun {
    pub work: Arc<RunOptions>,
    pub stage: RunStage,
    pub result: NodeResult,
    /// The cordon was seen to be off after the node had been made ready for the command.
    pub was_lifted: bool,
    take: Take,
    drain: Option<Drain>,
    pod_wait: Option<PodWait>,
    release: Release,
    /// For a node that is lost.
    pools: LeavePools,
    budgets: Budgets,
    /// The nodes that were admitted before it, whose cordons may not have landed yet.
    admitted_before: BTreeSet<String>,
    /// A run that has ended, whose place this one may take.
    predecessor: Option<(String, RunEnd)>,
    /// The failure that the hold showed when the plan was made. Only that one is tried again.
    known_failure: Option<RunFailure>,
    /// Of the node that was held. Another of its name is another machine.
    uid: Option<String>,
    /// The node's pods when the command began, if they could be read.
    pods: Option<BTreeSet<String>>,
    /// The pods that came while the cordon was off.
    landed: BTreeSet<ObjectRef>,
    is_lost: bool,
}

impl NodeRun {
    /// `None` for a node that has the done label and no hold left.
    pub fn plan(take: Take, work: &Arc<RunOptions>, view: &View) -> Option<NodeRun> {
        let take = take.for_a_job().leased_to(&work.id);
        let drain = |(filters, removal)| {
            Drain::new(take.clone(), filters, removal).after(work.pod_wait.clone()).side_by_side()
        };
        let mut run = NodeRun {
            work: Arc::clone(work),
            stage: RunStage::Hold,
            result: NodeResult::Open,
            was_lifted: false,
            drain: work.drain.clone().map(drain),
            pod_wait: work.pod_wait.clone(),
            release: Release::new(take.subject().clone(), take.terms.caller.clone(), Vec::new()),
            pools: LeavePools::of(take.subject(), &take.terms.caller),
            take,
            budgets: Budgets::default(),
            admitted_before: BTreeSet::new(),
            predecessor: None,
            known_failure: None,
            uid: None,
            pods: None,
            landed: BTreeSet::new(),
            is_lost: false,
        };
        let node = view.node(run.name()).found()?;
        run.known_failure = run.hold_on(node).and_then(|hold| hold.failure);
        if run.has_succeeded_on(node) {
            run.result = NodeResult::Succeeded;
        }
        (!run.is_done(node)).then_some(run)
    }

    pub fn subject(&self) -> &ObjectRef {
        self.take.subject()
    }

    pub fn name(&self) -> &str {
        &self.subject().name
    }

    pub fn holder(&self) -> &str {
        self.take.terms.caller.holder()
    }

    /// Set once the node is held.
    pub fn uid(&self) -> Option<&str> {
        self.uid.as_deref()
    }

    /// The node was deleted under the run.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    fn has_our_reason(&self, hold: &Hold) -> bool {
        self.take.terms.reason.as_ref().is_some_and(|reason| reason.0 == hold.reason)
    }

    /// The runbook's hold. One that the same holder has for another reason is not.
    fn hold_on(&self, node: &Node) -> Option<Hold> {
        let ledger = Ledger::of(&node.meta).ok()?;
        ledger.held_by(self.holder()).filter(|hold| self.has_our_reason(hold)).cloned()
    }

    /// As [`NodeRun::hold_on`], unless another run has taken it over.
    fn own_hold_on(&self, node: &Node) -> Option<Hold> {
        self.hold_on(node).filter(|hold| hold.run.as_ref().is_none_or(|run| run.id == self.work.id))
    }

    fn has_the_done_label(&self, node: &Node) -> bool {
        self.work.done_label.as_ref().is_some_and(|(key, value)| node.meta.label(key) == Some(value))
    }

    fn is_done(&self, node: &Node) -> bool {
        self.has_the_done_label(node) && self.hold_on(node).is_none()
    }

    fn has_succeeded_on(&self, node: &Node) -> bool {
        let noted_here =
            matches!(&self.predecessor, Some((_, RunEnd::Here(uids))) if uids.contains(&node.meta.uid));
        self.hold_on(node)
            .is_some_and(|hold| hold.succeeded.is_some() || noted_here || self.has_the_done_label(node))
    }

    /// The other runs with our reason that have a lease on a hold on the node, under any holder.
    fn rivals_on(&self, node: &Node) -> Vec<String> {
        let ledger = Ledger::of(&node.meta).unwrap_or_default();
        let mut holds: Vec<_> = ledger.active().filter(|hold| self.has_our_reason(hold)).collect();
        holds.retain(|hold| hold.run.is_some());
        // The run that took its lease last has taken over from the others.
        holds.sort_by_key(|hold| std::cmp::Reverse(hold.run.as_ref().map(|run| run.renewed)));
        holds.into_iter().filter_map(|hold| hold.run.clone()).map(|run| run.id).collect()
    }

    pub(super) fn eligibility<'a>(&self, view: &View<'a>) -> Result<Eligibility<'a>, Gap> {
        let Some(node) = view.node(self.name()).known()? else {
            return Ok(Eligibility::Needless("was deleted before its turn"));
        };
        if self.is_done(node) {
            return Ok(Eligibility::Needless("has the done label already"));
        }
        let runs = self.rivals_on(node);
        let rival = runs.first().filter(|_| !runs.contains(&self.work.id));
        Ok(rival.map_or(Eligibility::Open(node), |rival| Eligibility::Taken(node, rival.clone())))
    }

    pub(super) fn would_wait_for_holders<'a>(&self, node: &'a Node, view: &View<'a>) -> bool {
        self.take.exclusive
            && self.hold_on(node).is_none()
            && Assessment::of(Subject::Node(node), view).holders().next().is_some()
    }

    /// With what the scheduler relied on, which is checked again on a fresh read.
    pub(super) fn admitted(
        &self,
        budgets: &Budgets,
        predecessor: Option<(String, RunEnd)>,
        admitted_before: BTreeSet<String>,
    ) -> Self {
        NodeRun { budgets: budgets.clone(), predecessor, admitted_before, ..self.clone() }
    }

    /// Whether [`RunStage::Guard`] has something to do.
    pub fn is_at_risk(&self, view: &View) -> bool {
        let is_replaced =
            view.node(self.name()).found().is_some_and(|node| self.uid() != Some(&node.meta.uid));
        let kept = self.take.keep(&mut Context::new(view, &[])).map_err(Next::from);
        !self.is_lost
            && (is_replaced || matches!(kept, Err(Next::Apply(_) | Next::End { ending: Ending::Failed, .. })))
    }

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        if self.stage == RunStage::Hold && self.uid.is_none() {
            return self.begin(cx);
        }
        let node = self.same_node(cx)?;
        if matches!(self.stage, RunStage::Guard | RunStage::Record | RunStage::AwaitReady) {
            self.was_lifted |= !node.bit.on;
        }
        match self.stage {
            RunStage::Hold => self.hold(node, cx),
            RunStage::Guard => self.guard(cx).map(|()| Report::default()),
            RunStage::Record | RunStage::Abandon => self.record(node, cx).map(|()| Report::default()),
            RunStage::AwaitReady => {
                self.guard(cx)?;
                let (node, caller) = (self.subject().clone(), self.take.terms.caller.clone());
                Wait { node, condition: WaitCondition::Ready, caller, driver: None }.decide(cx)
            }
            RunStage::Finish => self.finish(node, cx),
        }
    }

    /// Up to the first write to the node.
    fn begin(&mut self, cx: &mut Context) -> Flow {
        let node = match self.eligibility(cx.view)? {
            Eligibility::Needless(why) => {
                self.result = NodeResult::Needless;
                return Ok(Report::new(why));
            }
            Eligibility::Taken(_, rival) if !self.may_take_over(&rival, cx.view) => {
                return Err(self.not_now(format!("another run has {}", self.name())));
            }
            Eligibility::Open(node) | Eligibility::Taken(node, _) => node,
        };
        let name = node.name();
        let failure = self.hold_on(node).and_then(|hold| hold.failure);
        if let Some(failure) = failure.filter(|failure| Some(failure) != self.known_failure.as_ref()) {
            let message = format!("{name} is left alone: in another run, {}", failure.message);
            return Err(Stop::failed(Report::new(message).hint(Hint::why(self.subject()))));
        }
        let usage = self.budgets.usage(&self.admitted_before, cx.view)?;
        if let Some(full) = usage.full_for(node).first().map(|group| usage.explain(*group)) {
            return Err(self.not_now(full));
        }
        if !node.is_ready() {
            let since = node.condition("Ready").and_then(|ready| ready.since);
            let since = since.map(|time| format!(" since {}", time.strftime("%Y-%m-%d %H:%M UTC")));
            let since = since.unwrap_or_default();
            cx.warn_about(WarningCode::Unfit, self.subject(), |name| {
                format!("{name} is not Ready{since}; it goes last, and is released only once it is Ready")
            });
        }
        self.result = if self.has_succeeded_on(node) { NodeResult::Succeeded } else { NodeResult::Open };
        let is_leased = self.rivals_on(node).contains(&self.work.id);
        let held = self.hold(node, cx);
        let mut takes_the_lease = false;
        let held = held.map_err(|stop| {
            stop.map_plan(|plan| {
                takes_the_lease = plan.writes.iter().any(|write| write.object == *self.subject());
            })
        });
        if takes_the_lease || is_leased {
            self.uid = Some(node.meta.uid.clone());
        }
        held
    }

    fn may_take_over(&self, rival: &str, view: &View) -> bool {
        match self.predecessor.as_ref().filter(|(id, _)| id == rival) {
            Some((_, RunEnd::Silent(renewed))) => RunEnd::last_renewal(rival, view) == *renewed,
            Some((_, RunEnd::Here(_))) => true,
            None => false,
        }
    }

    fn not_now(&mut self, why: String) -> Stop {
        self.result = NodeResult::NotNow;
        Stop::end(Ending::Waiting, Report::new(why))
    }

    /// Ends the run on a node that is gone, once no pool is paused for it any more.
    fn same_node<'a>(&mut self, cx: &mut Context<'a, '_>) -> Flow<&'a Node> {
        let found = cx.view.node(self.name()).known();
        let what = match found.map_err(|gap| Stop::failed(Report::of_gap(gap.to_string(), &gap)))? {
            Some(node) if self.uid().is_none_or(|uid| uid == node.meta.uid) => return Ok(node),
            Some(_) => "was deleted during the run, and the new node of that name is left alone",
            None => "was deleted during the run",
        };
        self.pools.decide(cx).map_err(Stop::into_repair)?;
        self.is_lost = true;
        Err(Stop::failed(Report::new(format!("{} {what}", self.name()))))
    }

    fn hold(&mut self, node: &Node, cx: &mut Context) -> Flow {
        let name = node.name();
        if self.uid.is_some() && self.hold_on(node).is_some() && self.own_hold_on(node).is_none() {
            self.uid = None;
            return Err(self.not_now(format!("another run has {name}")));
        }
        if self.result == NodeResult::Succeeded {
            return self.take.decide(cx);
        }
        let report = match &mut self.drain {
            Some(drain) => drain.decide(cx)?,
            None => {
                let report = self.take.decide(cx)?;
                if let Some(wait) = &mut self.pod_wait {
                    wait.decide(name, &self.take.terms.caller, "go on", cx)?;
                }
                report
            }
        };
        let pods = cx.view.optional(|| cx.view.pods_on(name)).complete();
        self.pods = pods.ok().map(|pods| pods.into_iter().map(identity).collect());
        Ok(report)
    }

    /// The pods are looked at only once the cordon is back, so that none comes after the look.
    fn guard(&mut self, cx: &mut Context) -> Flow<()> {
        self.take.keep(cx)?;
        let Some(before) = self.pods.as_ref().filter(|_| self.was_lifted) else { return Ok(()) };
        let has_landed = |pod: &&Pod| {
            let ignores_cordons = pod.tolerates_the_cordon
                || pod.meta.annotation(MIRROR).is_some()
                || pod.meta.controller().is_some_and(|owner| owner.kind == "DaemonSet");
            !ignores_cordons && !before.contains(&identity(pod))
        };
        let pods = cx.view.pods_on(self.name()).complete()?;
        self.landed.extend(pods.into_iter().filter(has_landed).map(|pod| pod.meta.reference()));
        if !self.landed.is_empty() {
            cx.warn(
                WarningCode::CordonLifted,
                format!("{} landed on {} while its cordon was off", some_of(&self.landed), self.name()),
            );
        }
        Ok(())
    }

    fn record(&self, node: &Node, cx: &Context) -> Flow<()> {
        let Some(mut hold) = self.own_hold_on(node) else { return Ok(()) };
        let now = whole_second(cx.view.now());
        let is_leased = hold.run.is_some();
        let (summary, why) = match &self.result {
            NodeResult::Succeeded => {
                (hold.succeeded, hold.failure) = (hold.succeeded.or(Some(now)), None);
                ("note the success in", "no rerun is to repeat the command")
            }
            NodeResult::Failed(message) if is_leased || hold.failure.is_none() => {
                hold.failure = Some(RunFailure { time: now, message: message.clone() });
                ("note the failure in", message.as_str())
            }
            _ => ("take this run off", "the next run need not wait for it"),
        };
        let summary = format!("{summary} {}", hold.id());
        if self.stage == RunStage::Abandon {
            hold.run = None;
        }
        let mut ledger = Ledger::of(&node.meta).unwrap_or_default();
        ledger.holds.iter_mut().filter(|old| old.holder == hold.holder).for_each(|old| *old = hold.clone());
        let has_failed = matches!(self.result, NodeResult::Failed(_)) && is_leased;
        let note = Note { reason: has_failed.then(|| why.to_owned()), ..Note::default() };
        apply(ledger.store(&node.meta).worded(&summary).because(why).noting(&note))
    }

    fn finish(&mut self, node: &Node, cx: &mut Context) -> Flow {
        if let Some((key, value)) = self.work.done_label.clone() {
            Label { node: self.subject().clone(), key, value }.decide(cx)?;
        }
        let ledger = Ledger::of(&node.meta).unwrap_or_default();
        let message = match ledger.held_by(self.holder()) {
            Some(hold) if self.hold_on(node).is_none() => {
                format!("and stays cordoned: {} is now for \"{}\"", hold.id(), hold.reason)
            }
            Some(_) if self.own_hold_on(node).is_none() => {
                "and stays cordoned: another run has it now".to_owned()
            }
            _ => self.release.decide(cx)?.message,
        };
        if self.landed.is_empty() {
            return Ok(Report::new(format!("done, {message}")));
        }
        let report = Report::new(format!(
            "the command succeeded on {}, but its cordon was off for a while, and {} landed there",
            node.name(),
            some_of(&self.landed)
        ));
        let hints = self.landed.iter().take(1).map(|pod| Hint::describe(pod).to("to see if it came to harm"));
        Err(Stop::failed(Report { hints: hints.collect(), ..report }))
    }

    /// Adds the command to the preview of the first stage.
    pub fn add_command_to_preview(&self, preview: &mut Outcome, command_line: &str) {
        if preview.ending > Ending::Waiting {
            return;
        }
        let ahead = match self.result {
            NodeResult::Succeeded => "release the hold, since the command has succeeded before".to_owned(),
            _ => format!("run {command_line}, and release the hold"),
        };
        let waits_for_pods = preview.ending == Ending::Waiting && self.pod_wait.is_some();
        preview.report = match preview.report.ahead.take().filter(|_| waits_for_pods) {
            Some(first) => Report::new(&preview.report.message).then(format!("{first}, {ahead}")),
            None => Report::new("would be held for the command").then(ahead),
        };
    }

    /// For a node on which the run stops short after `what`.
    pub fn keeping_the_hold(&self, what: &str) -> Report {
        let name = self.name();
        let report = Report::new(format!("{what}; {name} keeps its hold"));
        let release = self.take.terms.caller.release_hint(name).to("to give the node back as it is");
        match self.result {
            NodeResult::Failed(_) => {
                report.hint(Hint::advice("repair the node, then run the same command again"))
            }
            _ => report.hint(Hint::advice("to go on, run the same command again")).hint(release),
        }
    }
}
