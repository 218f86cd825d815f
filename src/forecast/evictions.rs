//! Which pods a drain evicts, and which would hold it up.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::rules::blockers::{BlockerKind, Blockers};
use crate::rules::drain::{DrainRules, budgets_over};
use crate::rules::workload::Workload;
use crate::snapshot::{Gap, Kind, Node, Pod, PodDisruptionBudget, PodPhase, Query, View};

#[derive(Default)]
pub(super) struct Evictions<'a> {
    /// The pods that go, or may go.
    pub evicted: Vec<EvictedPod<'a>>,
    /// The pods that would hold the drain up. One that may go after all is in both lists.
    pub blocked: Vec<Blockers<'a>>,
}

#[derive(Clone)]
pub(super) struct EvictedPod<'a> {
    pub pod: &'a Pod,
    pub workload: Workload,
    pub departure: Departure<'a>,
    /// The flags forbid the removal of a pod on its node, so no pod goes there until another flag is given.
    pub awaits_a_flag: bool,
    /// The budget that selects it, whether or not the drain asks that.
    pub budget: Option<&'a PodDisruptionBudget>,
    /// Why it is not known whether a budget selects it.
    pub unread_budgets: Option<Box<Gap>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Departure<'a> {
    AtOnce,
    /// `--surge` restarts its Deployment, which removes it once the new pod is ready.
    ByARestart,
    /// The budget lets only some of these pods go before others have been replaced. The first of them surely go.
    InTurn {
        budget: &'a PodDisruptionBudget,
        is_among_the_first: bool,
    },
    /// Its budget refuses now, and may yield.
    IfItsBudgetYields,
    /// It may end by itself before `--wait-for-pods-timeout` is over.
    IfItOutlastsTheWait,
}

impl EvictedPod<'_> {
    pub fn surely_goes(&self) -> bool {
        let is_sure = matches!(
            self.departure,
            Departure::AtOnce | Departure::ByARestart | Departure::InTurn { is_among_the_first: true, .. }
        );
        is_sure && !self.awaits_a_flag && self.unread_budgets.is_none()
    }
}

/// How many ready pods a budget lets go now.
pub(super) fn headroom(budget: &PodDisruptionBudget) -> usize {
    budget.disruptions_allowed.try_into().unwrap_or_default()
}

impl<'a> Evictions<'a> {
    /// `surging` are the Deployments that are restarted, and so do not ask their budgets.
    pub fn of(nodes: &[&'a Node], rules: &DrainRules, surging: &BTreeSet<Workload>, view: &View<'a>) -> Self {
        let mut evictions = Evictions::default();
        for node in nodes {
            let pods = view.pods_on(node.name()).items.into_iter().filter(|pod| rules.may_evict(pod));
            let sorted = rules.filters.sort(pods, view);
            let awaits_a_flag = sorted.blocked.iter().any(|(pod, _)| !rules.awaits(pod));
            for pod in sorted.blocked.into_iter().map(|(pod, _)| pod).chain(sorted.removable) {
                evictions.add(pod, awaits_a_flag, rules, surging, view);
            }
        }
        if !rules.disable_eviction {
            evictions.take_turns();
        }
        evictions
    }

    fn add(
        &mut self,
        pod: &'a Pod,
        awaits_a_flag: bool,
        rules: &DrainRules,
        surging: &BTreeSet<Workload>,
        view: &View<'a>,
    ) {
        let workload = Workload::of(pod);
        let surges = surging.contains(&workload);
        let blockers = if surges {
            Blockers::of(pod, &DrainRules { disable_eviction: true, ..rules.clone() }, view)
        } else {
            Blockers::of(pod, rules, view)
        };
        let is_awaited = rules.awaits(pod);
        if let Some(departure) = departure(&blockers, surges) {
            let departure = if is_awaited { Departure::IfItOutlastsTheWait } else { departure };
            let budgets = Query::all(Kind::PodDisruptionBudget).within(&pod.meta.namespace);
            self.evicted.push(EvictedPod {
                pod,
                workload,
                departure,
                awaits_a_flag,
                budget: budgets_over(pod, view).pop(),
                unread_budgets: view
                    .require(budgets)
                    .err()
                    .map(Box::new)
                    .filter(|_| !rules.disable_eviction && !surges),
            });
        }
        // It is no alarm yet, but nothing shows that a pod which has outlasted its grace period will go.
        let is_late = pod.meta.deletion_timestamp.is_some_and(|due| due < view.now());
        if !is_awaited && (is_late || blockers.may_delay_a_drain()) {
            self.blocked.push(blockers);
        }
    }

    /// Finds the pods that go in turn, because their budget does not let them all go at once.
    fn take_turns(&mut self) {
        let mut by_budget: HashMap<(&str, &str), Vec<&mut EvictedPod<'a>>> = HashMap::default();
        for evicted in &mut self.evicted {
            let asks_its_budget = evicted.departure == Departure::AtOnce;
            let is_counted = evicted.pod.ready_condition && evicted.pod.phase != PodPhase::Pending;
            if let Some(budget) = evicted.budget.filter(|_| asks_its_budget && is_counted) {
                by_budget.entry((&budget.meta.namespace, &budget.meta.name)).or_default().push(evicted);
            }
        }
        for pods in by_budget.into_values() {
            let Some(budget) = pods[0].budget.filter(|budget| pods.len() > headroom(budget)) else {
                continue;
            };
            // Which pods go first is chance, which matters only if they differ.
            let are_alike = pods.iter().all(|one| one.workload == pods[0].workload);
            for (position, evicted) in pods.into_iter().enumerate() {
                let is_among_the_first = are_alike && position < headroom(budget);
                evicted.departure = Departure::InTurn { budget, is_among_the_first };
            }
        }
    }
}

/// `None` for a pod that stays, or is ending anyway.
fn departure(blockers: &Blockers, surges: bool) -> Option<Departure<'static>> {
    if blockers.pod.is_finished() || blockers.pod.meta.deletion_timestamp.is_some() {
        return None;
    }
    // What follows from one more flag is forecast too, so that the user need not find it out flag by flag.
    let mut others = blockers.clone();
    others.all.retain(|blocker| blocker.kind != BlockerKind::Forbidden);
    if others.prevent_its_eviction() {
        others.may_yield().then_some(Departure::IfItsBudgetYields)
    } else if surges {
        Some(Departure::ByARestart)
    } else {
        Some(Departure::AtOnce)
    }
}
