//! Takes a hold, then removes the node's pods by kubectl drain's rules.

use std::collections::BTreeSet;
use std::time::Duration;

use super::evict::{Evictor, identity};
use super::replacements::{HeldBack, ReplacementWaits};
use super::surge::{Departures, Surge};
use super::turn::{Context, Flow, Purpose};
use super::{Blocker, Confirmation, PodWait, Removal, Report, Stop, Take};
use crate::claim::Ledger;
use crate::forecast::SurgePlan;
use crate::plan::{Hint, Lock, Plan, Verb, WarningCode};
use crate::rules::blockers::{BlockerKind, Blockers, EvictionBlocker, Passes};
use crate::rules::drain::DrainRules;
use crate::rules::drain::{Filters, Sorted};
use crate::rules::last_ready::is_a_ready_replica;
use crate::rules::workload::{Workload, deployment_of};
use crate::snapshot::{GapCause, Kind, Node, ObjectRef, Pod, Query, View};
use crate::words::{agree, count, some_of};

/// A pod that tolerates the cordon may come back for ever, so new pods are removed only this often.
const MOST_LISTS: u32 = 3;
/// A StatefulSet makes the new pod only once the old one is gone.
const TIME_TO_RECREATE: Duration = Duration::from_secs(1);

/// How a drain gets along with the other drains of its command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pace {
    /// It evicts nothing while another does.
    AwaitsItsTurn,
    HasItsTurn,
    SideBySide,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Drain {
    pub(super) take: Take,
    filters: Filters,
    removal: Removal,
    pod_wait: Option<PodWait>,
    pace: Pace,
    /// `None` for the drain of one node, which waits for no replacement, as kubectl's does not.
    replacement_waits: Option<ReplacementWaits>,
    is_checked: bool,
    /// The pods to remove. They are listed under the cordon, and again whenever all of them are gone.
    listed: BTreeSet<String>,
    lists: u32,
    evictor: Evictor,
    surge: Surge,
}

impl Drain {
    pub fn new(take: Take, filters: Filters, removal: Removal) -> Self {
        let (listed, evictor) = Default::default();
        Drain {
            take,
            filters,
            removal,
            pod_wait: None,
            pace: Pace::AwaitsItsTurn,
            replacement_waits: None,
            is_checked: false,
            listed,
            lists: 0,
            evictor,
            surge: Surge::default(),
        }
    }

    pub fn subject(&self) -> &ObjectRef {
        self.take.subject()
    }

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(self.take.subject())?;
        let name = node.name();
        self.await_pods(node, cx)?;
        let pods = self.pods(name, cx)?;
        if self.lists == 0 {
            let sorted = self.filters.sort(pods.iter().copied(), cx.view);
            let checked = self.check(node, &sorted, cx);
            self.take.decide(cx)?;
            checked?;
            self.list(&sorted);
        } else {
            self.take.decide(cx).map_err(Stop::into_repair)?;
            if self.left(&pods, cx).is_empty() {
                self.list_newcomers(node, &pods, cx)?;
            }
        }
        let left = self.left(&pods, cx);
        let Departures { to_evict, being_replaced, stuck } = self.restart(node, &left, cx)?;
        self.evictor.absorb(cx);
        let held = self.hold_back(&to_evict, cx)?;
        let mut going = to_evict.clone();
        going.retain(|pod| !held.pods.contains_key(&pod.meta.reference()));
        self.evict(name, &going, &held, cx)?;

        let (gone, claim) = (self.listed.len() - left.len(), self.take.terms.caller.claim());
        let verb = match self.removal {
            Removal { surges: true, .. } => "removed",
            Removal { disable_eviction: true, .. } => "deleted",
            _ => "evicted",
        };
        if left.is_empty() {
            let report = Report::new(format!("drained ({} {verb}), held by {claim}", count(gone, "pod")));
            if gone > 0 {
                cx.confirm.get_or_insert(Confirmation { after: TIME_TO_RECREATE, why: String::new() });
            }
            return Ok(report);
        }
        let mut report = Report::new(format!(
            "{name} is not drained: {} {} left, {gone} {} gone. {claim} keeps it cordoned",
            count(left.len(), "pod"),
            agree(left.len(), "is", "are"),
            agree(gone, "is", "are"),
        ));
        report.blockers = held.blockers(&to_evict, &self.rules(), cx);
        report.blockers.extend(self.evictor.blockers(&going, cx));
        for pod in &being_replaced {
            report.blockers.push(Blocker::new(pod, EvictionBlocker::rolling_out(pod, cx.view).why));
        }
        for (pod, why) in &stuck {
            let why = format!(
                "it is the last ready pod of {}, and --surge cannot move it: {why}",
                Workload::of(pod).path()
            );
            report.blockers.push(Blocker::new(pod, why));
        }
        if !stuck.is_empty() {
            report.hints.push(Hint::advice("to accept the outage, run the same drain without --surge"));
        }
        report
            .hints
            .extend(being_replaced.first().map(|pod| EvictionBlocker::rolling_out(pod, cx.view).remedy));
        report.hints.extend(self.first_remedy(&to_evict, cx));
        let give_up = self.take.terms.caller.release_hint(name);
        let report = report
            .hint(Hint::advice("to go on, run the same drain again"))
            .hint(give_up.to(format!("to give up ({verb} pods stay {verb})")));
        Err(if being_replaced.is_empty() && to_evict.iter().all(|pod| self.evictor.failure(pod).is_some()) {
            Stop::failed(report)
        } else {
            Stop::wait(report)
        })
    }

    pub fn rules(&self) -> DrainRules {
        let rules =
            self.removal.rules(self.filters.clone(), self.pod_wait.as_ref().and_then(PodWait::spared));
        DrainRules { keeps_a_ready_pod: self.replacement_waits.is_some(), ..rules }
    }

    /// Chooses the pods that stay for now, since each is the last ready one of its workload.
    fn hold_back<'a>(&mut self, pods: &[&'a Pod], cx: &mut Context<'a, '_>) -> Flow<HeldBack> {
        // A preview shows every eviction, so it takes the replacements for granted.
        if cx.purpose == Purpose::Preview {
            return Ok(HeldBack::default());
        }
        let Some(waits) = &mut self.replacement_waits else { return Ok(HeldBack::default()) };
        let mut replicas = pods.to_vec();
        replicas.retain(|pod| self.evictor.failure(pod).is_none() && is_a_ready_replica(pod, cx.view));
        if self.pace == Pace::AwaitsItsTurn && !replicas.is_empty() {
            // A drain that is queued must neither read other nodes' pods nor use up its time to wait.
            self.pace = Pace::HasItsTurn;
            return Err(Stop::apply(Plan { locks: vec![Lock::Evictions], ..Plan::default() }));
        }
        Ok(waits.hold_back(&replicas, cx))
    }

    /// Passes through when there is only waiting left to do.
    fn evict(&mut self, node: &str, pods: &[&Pod], held: &HeldBack, cx: &Context) -> Flow<()> {
        // A drain that takes turns needs no second look, since the one before it has waited as long.
        let looks_again =
            held.needs_a_second_look && self.pace == Pace::SideBySide && !self.evictor.started();
        let evicted = self.evictor.evict(pods, self.removal, &format!("{node} is being drained"), cx);
        evicted.map_err(|stop| {
            stop.map_plan(|plan| {
                self.coordinate(plan);
                plan.locks.extend(held.locks.iter().cloned());
                plan.settles_in = looks_again.then_some(TIME_TO_RECREATE);
            })
        })
    }

    /// Adds what the engine must know of any plan that removes pods.
    fn coordinate(&self, plan: &mut Plan) {
        plan.was_announced = self.pod_wait.as_ref().is_some_and(PodWait::has_waited);
        if self.pace != Pace::SideBySide {
            plan.locks.push(Lock::Evictions);
        }
    }

    fn restart<'a>(&mut self, node: &Node, pods: &[&'a Pod], cx: &Context<'a, '_>) -> Flow<Departures<'a>> {
        let ledger = Ledger::of(&node.meta).unwrap_or_default();
        let hold = ledger.held_by(self.take.terms.caller.holder());
        let rules = self.rules();
        let departures = self.surge.decide(pods, hold, &rules, cx.view);
        departures.map_err(|stop| stop.map_plan(|plan| self.coordinate(plan)))
    }

    fn first_remedy<'a>(&self, pods: &[&'a Pod], cx: &Context<'a, '_>) -> Option<Hint> {
        let rules = self.rules();
        let mut all = pods.iter().flat_map(|pod| Blockers::of(pod, &rules, cx.view).all);
        let blocker = all.find(|one| one.passes > Passes::Soon || one.kind == BlockerKind::NodeNotReady)?;
        Some(blocker.remedy)
    }

    /// Why the flags forbid this drain, if they do.
    pub(super) fn obstacle(&self, node: &str, cx: &Context) -> Flow<Option<String>> {
        let Sorted { blocked, .. } = self.filters.sort(self.pods(node, cx)?, cx.view);
        let Some(((pod, _), others)) = blocked.split_first() else { return Ok(None) };
        let mut why =
            format!("{}: {}", pod.meta.reference(), Blockers::of(pod, &self.rules(), cx.view).with_flags());
        if !others.is_empty() {
            why += &format!("; and {}", count(others.len(), "more pod"));
        }
        Ok(Some(why))
    }

    /// Whether a pod has come that this drain would have had to remove.
    pub(super) fn finds_a_pod(&self, node: &str, cx: &Context) -> Flow<bool> {
        let mut pods = self.pods(node, cx)?;
        pods.retain(|pod| !pod.is_finished() && pod.meta.deletion_timestamp.is_none());
        let Sorted { removable, blocked, .. } = self.filters.sort(pods, cx.view);
        Ok(!removable.is_empty() || !blocked.is_empty())
    }

    /// Without those that may end by themselves.
    fn pods<'a>(&self, node: &str, cx: &Context<'a, '_>) -> Flow<Vec<&'a Pod>> {
        let mut pods = pods_to_drain(node, cx.view)?;
        pods.retain(|pod| !self.pod_wait.as_ref().is_some_and(|wait| wait.spares(pod)));
        Ok(pods)
    }

    /// What the flags forbid is refused before the wait, which may take days.
    fn await_pods(&mut self, node: &Node, cx: &mut Context) -> Flow<()> {
        if self.pod_wait.is_none() {
            return Ok(());
        }
        let mut checked = Ok(());
        if !self.is_checked {
            let sorted = self.filters.sort(self.pods(node.name(), cx)?, cx.view);
            checked = self.check(node, &sorted, cx);
        }
        self.take.decide(cx).map_err(|stop| if self.is_checked { stop.into_repair() } else { stop })?;
        checked?;
        self.is_checked = true;
        let caller = &self.take.terms.caller;
        self.pod_wait
            .iter_mut()
            .try_for_each(|wait| wait.decide(node.name(), caller, "evict the other pods", cx))
    }

    fn list(&mut self, sorted: &Sorted) {
        self.listed.extend(sorted.removable.iter().copied().map(identity));
        self.lists += 1;
    }

    fn left<'a>(&self, pods: &[&'a Pod], cx: &Context) -> Vec<&'a Pod> {
        let is_left =
            |pod: &&Pod| self.listed.contains(&identity(pod)) && !self.filters.has_given_up_on(pod, cx.view);
        pods.iter().copied().filter(is_left).collect()
    }

    /// A pod may have landed while someone had lifted the cordon, or it tolerates the cordon.
    fn list_newcomers<'a>(&mut self, node: &Node, pods: &[&'a Pod], cx: &mut Context<'a, '_>) -> Flow<()> {
        let name = node.name();
        let sorted = self.filters.sort(pods.iter().copied().filter(|pod| !pod.is_finished()), cx.view);
        let newcomers = sorted.removable.iter().chain(sorted.blocked.iter().map(|(pod, _)| pod));
        let newcomers: Vec<_> = newcomers.map(|pod| Blocker::new(pod, "it came during the drain")).collect();
        if newcomers.is_empty() {
            return Ok(());
        }
        if self.lists >= MOST_LISTS {
            let caller = &self.take.terms.caller;
            let message = format!(
                "{name} is not drained: new pods keep coming, so they may tolerate the cordon. {} keeps it cordoned",
                caller.claim()
            );
            let advice = "stop the workload that makes them, or leave them out with --pod-selector, and run the drain again";
            let report = Report { blockers: newcomers, ..Report::new(message) }.hint(Hint::advice(advice));
            return Err(Stop::failed(report.hint(caller.release_hint(name).to("to give up"))));
        }
        let names = some_of(newcomers.iter().map(|new| &new.pod));
        cx.warn(WarningCode::PodInTheWay, format!("{names} came to {name} during the drain"));
        self.check(node, &sorted, cx)?;
        self.list(&sorted);
        Ok(())
    }

    /// Names everything that stands in the way at once. Only what the flags forbid is a refusal.
    fn check<'a>(&self, node: &Node, sorted: &Sorted<'a>, cx: &mut Context<'a, '_>) -> Flow<()> {
        let rules = self.rules();
        let pods = sorted.blocked.iter().map(|(pod, _)| pod).chain(&sorted.removable);
        let mut in_the_way: Vec<_> = pods.map(|pod| Blockers::of(pod, &rules, cx.view)).collect();
        in_the_way.retain(Blockers::may_delay_a_drain);
        if sorted.blocked.is_empty() {
            warn_of_a_dead_node(node, cx);
            for blockers in &in_the_way {
                self.warn_of(blockers, node, cx);
            }
            return Ok(());
        }
        let mut report = Report::new(format!(
            "{} on {} may not be removed, so {} is. {} keeps it cordoned",
            count(sorted.blocked.len(), "pod"),
            node.name(),
            if self.lists == 0 { "none" } else { "no further pod" },
            self.take.terms.caller.claim()
        ));
        let mut flags = BTreeSet::new();
        for blockers in &in_the_way {
            for blocker in &blockers.all {
                report.blockers.push(Blocker::new(blockers.pod, blocker.with_its_flag()));
                flags.extend(blocker.flag.filter(|_| blocker.kind == BlockerKind::Forbidden));
            }
        }
        if !flags.is_empty() {
            let flags = Vec::from_iter(flags).join(" ");
            report =
                report.hint(Hint::advice(format!("if that is acceptable, run the same drain with {flags}")));
        }
        let give_up = self.take.terms.caller.release_hint(node.name());
        Err(Stop::refused(report.hint(give_up.to("to give up"))))
    }

    fn warn_of(&self, blockers: &Blockers, node: &Node, cx: &mut Context) {
        if node.is_silent() && !blockers.prevent_its_eviction() && !blockers.has(BlockerKind::ComesBack) {
            // The warning about the node has said it for all its pods.
            return;
        }
        let has_one_replica = deployment_of(blockers.pod, cx.view).is_some_and(|found| found.replicas == 1);
        if self.removal.surges && has_one_replica {
            // Its Deployment may replace it, and the forecast tells whether it does.
            return;
        }
        let effect = if blockers.passes() == Passes::Never { "will block" } else { "may hold up" };
        cx.warn_about(WarningCode::PodInTheWay, &blockers.pod.meta.reference(), |pod| {
            format!("{pod} {effect} the drain: {}", blockers.with_flags())
        });
    }

    /// Nodes that drain together compete for room, so one forecast is for them all.
    pub fn follow_surge_plan(&mut self, plan: &SurgePlan) {
        self.surge.plan = plan.clone();
    }

    /// Evicts nothing until those pods have ended.
    pub fn after(self, pod_wait: Option<PodWait>) -> Self {
        Drain { pod_wait, ..self }
    }

    /// For one of several drains: a workload's last ready pod then waits for a replacement.
    pub(super) fn keep_a_ready_pod(&mut self) {
        self.replacement_waits = Some(ReplacementWaits::default());
    }

    /// For a rollout, whose drains do not take turns.
    pub(super) fn side_by_side(mut self) -> Self {
        self.keep_a_ready_pod();
        Drain { pace: Pace::SideBySide, ..self }
    }
}

/// All the pods of a node. A dump answers for the namespaces that it has.
pub(crate) fn pods_to_drain<'a>(node: &str, view: &View<'a>) -> Result<Vec<&'a Pod>, Stop> {
    view.pods_for_a_forecast(Query::all(Kind::Pod).on(node)).map_err(|gap| {
        let mut report = Report::cannot_tell(&format!("which pods run on {node}"), &gap);
        if gap.cause == GapCause::NotInDump {
            report.hints =
                vec![Hint::ours(Verb::Snapshot).with_switch("--pods").to("on the cluster, to collect them")];
        }
        Stop::refused(report)
    })
}

/// It is said before anything else, since it is why the drain would seem to hang.
fn warn_of_a_dead_node(node: &Node, cx: &mut Context) {
    if !node.is_silent() {
        return;
    }
    cx.warn_about(WarningCode::PodInTheWay, &node.meta.reference(), |name| {
        format!(
            "{name} is not Ready, and may be dead: its kubelet does not report. An evicted pod stays until the node is back or deleted; --skip-wait-for-delete-timeout ends the wait"
        )
    });
}
