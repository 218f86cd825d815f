//! Puts together what a drain does to each workload.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::leavers::{Departures, Leavers, headroom};
use super::node_table::NodeTable;
use super::orders::How;
use super::room::{Placement, Scheduler, Shortage};
use super::surge::can_surge;
use crate::programs::scalers;
use crate::rules::blockers::{BlockerKind, Passes};
use crate::rules::drain::DrainRules;
use crate::rules::last_ready::{LONGEST_WAIT, is_a_ready_replica};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Gap, Kind, Node, ObjectRef, Pod, Query, View};
use crate::words::span;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Effect {
    /// The drain would not end.
    Blocked,
    JobFails,
    /// Replacements would stay Pending.
    NoRoom,
    /// Every ready replica is on these nodes.
    Outage,
    /// A pod with no controller, or an emptyDir on disk, would go.
    DataLoss,
    JobRestarts,
    /// It cannot be judged.
    Unknown,
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One effect on one workload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Consequence {
    pub workload: Workload,
    pub effect: Effect,
    /// It does not depend on the scheduler's order, on preemption or on new nodes.
    pub is_certain: bool,
    pub evidence: String,
    /// The names of its pods that are concerned, each with its node.
    pub pods: BTreeMap<String, String>,
    /// All its pods, if those were read.
    pub replicas: Option<usize>,
    /// The drain would wait for these pods: for good, or until something changes.
    pub would_wait: bool,
    /// `--surge` would avoid it.
    pub can_surge: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Forecast {
    /// The worst first.
    pub consequences: Vec<Consequence>,
    /// The workloads that come to no harm, each with the number of its pods that move.
    pub unharmed: BTreeMap<Workload, usize>,
    /// The pods that `--surge` would move by a restart.
    pub surging: Vec<ObjectRef>,
}

/// What is read once for all the drains of a command.
struct Forecaster<'a, 'v> {
    view: &'v View<'a>,
    rules: &'v DrainRules,
    scheduler: OnceCell<Result<Scheduler<'a>, Gap>>,
    /// Each workload's pods, and the ready ones among them.
    replicas: OnceCell<HashMap<Workload, [usize; 2]>>,
}

impl Forecast {
    /// Of draining the nodes together.
    pub fn of<'a>(nodes: &[&'a Node], rules: &DrainRules, view: &View<'a>) -> Self {
        Forecast::of_drains([nodes], rules, view)
    }

    /// Of draining each node while all others are in service. Like consequences of several are joined.
    pub fn of_each<'a>(nodes: &[&'a Node], rules: &DrainRules, view: &View<'a>) -> Self {
        Forecast::of_drains(nodes.chunks(1), rules, view)
    }

    fn of_drains<'a: 'n, 'n>(
        drains: impl IntoIterator<Item = &'n [&'a Node]>,
        rules: &DrainRules,
        view: &View<'a>,
    ) -> Self {
        let forecaster = Forecaster { view, rules, scheduler: OnceCell::new(), replicas: OnceCell::new() };
        let (mut whole, mut joined) = (Forecast::default(), BTreeMap::new());
        for one in drains.into_iter().map(|nodes| view.optional(|| forecaster.forecast(nodes))) {
            for new in one.consequences {
                let key = (new.effect, !new.is_certain, new.workload.clone(), new.evidence.clone());
                joined
                    .entry(key)
                    .and_modify(|known: &mut Consequence| known.pods.extend(new.pods.clone()))
                    .or_insert(new);
            }
            one.unharmed
                .into_iter()
                .for_each(|(workload, pods)| *whole.unharmed.entry(workload).or_default() += pods);
            whole.surging.extend(one.surging);
        }
        Forecast { consequences: joined.into_values().collect(), ..whole }
    }
}

impl<'a> Forecaster<'a, '_> {
    fn scheduler(&self) -> &Result<Scheduler<'a>, Gap> {
        self.scheduler.get_or_init(|| NodeTable::read(self.view).map(Scheduler::new))
    }

    fn replicas(&self, workload: &Workload) -> Option<[usize; 2]> {
        let count = || {
            let mut counts = HashMap::<_, [usize; 2]>::new();
            let pods = self.view.all::<Pod>(Kind::Pod).complete().unwrap_or_default().into_iter();
            for pod in pods.filter(|pod| {
                !pod.is_finished() && pod.meta.deletion_timestamp.is_none() && !pod.meta.is_a_daemons()
            }) {
                let [all, ready] = counts.entry(Workload::of(pod)).or_default();
                (*all, *ready) = (*all + 1, *ready + usize::from(pod.ready_condition));
            }
            counts
        };
        if workload.kind == WorkloadKind::BarePod {
            Some([1, 0])
        } else {
            self.replicas.get_or_init(count).get(workload).copied()
        }
    }

    fn place(&self, nodes: &[&'a Node], surging: &[ObjectRef]) -> (Departures<'a>, Placement<'a>) {
        let mut departures = Departures::of(nodes, self.rules, surging, self.view);
        if departures.groups.iter().all(|group| group.needs.is_none() && group.budget.is_none()) {
            return (departures, Placement::default());
        }
        let scheduler = match self.scheduler() {
            Ok(scheduler) => scheduler,
            Err(gap) => {
                for group in departures
                    .groups
                    .iter_mut()
                    .filter(|group| group.needs.is_some() || group.budget.is_some())
                {
                    group.doubt.get_or_insert_with(|| gap.to_string());
                }
                return (departures, Placement::default());
            }
        };
        for group in departures.groups.iter_mut().filter(|group| group.needs.is_some()) {
            if scheduler.table.maybe_avoided.iter().any(|pods| pods.matches(&group.pod.meta.labels)) {
                group.doubt.get_or_insert_with(|| {
                    "another pod avoids it in namespaces with certain labels".to_owned()
                });
            }
        }
        // The pods that wait for the scheduler now compete for the same room.
        let own = departures.groups.len();
        departures.groups.extend(scheduler.table.queued.iter().map(|pod| Leavers {
            workload: Workload { namespace: String::new(), ..Workload::of(pod) },
            pods: vec![pod],
            pod,
            needs: pod.needs.as_deref(),
            volumes: Vec::new(),
            budget: None,
            doubt: Some(String::new()),
            can_surge: false,
        }));
        let placement = scheduler.place(&departures.groups, nodes);
        departures.groups.truncate(own);
        (departures, placement)
    }

    /// The pods that would have room beside their old selves, of those that can surge at all.
    fn surging(&self, nodes: &[&'a Node], departures: &Departures<'a>) -> Vec<ObjectRef> {
        let held_back = departures
            .blocked
            .iter()
            .filter(|one| !one.has(BlockerKind::Forbidden) && can_surge(one.pod, self.view));
        let going = departures.groups.iter().filter(|group| group.can_surge).map(|group| group.pod);
        let candidates: Vec<_> =
            held_back.map(|one| one.pod).chain(going).map(|pod| pod.meta.reference()).collect();
        if candidates.is_empty() {
            return candidates;
        }
        let (departures, placement) = self.place(nodes, &candidates);
        let has_room = |(at, group): &(usize, &Leavers)| {
            group.can_surge
                && group.doubt.is_none()
                && !placement.in_their_own_way.contains(at)
                && !placement.shortages.contains_key(&group.workload)
        };
        departures
            .groups
            .iter()
            .enumerate()
            .filter(has_room)
            .map(|(_, group)| group.pod.meta.reference())
            .collect()
    }

    fn forecast(&self, nodes: &[&'a Node]) -> Forecast {
        let (mut departures, mut placement) = self.place(nodes, &[]);
        let surging = self.surging(nodes, &departures);
        if self.rules.surges && !surging.is_empty() {
            (departures, placement) = self.place(nodes, &surging);
        }
        let mut notes = Notes { consequences: Vec::new(), forecaster: self, surging: &surging };
        let mut by_workload = BTreeMap::<_, Vec<&Leavers>>::new();
        departures
            .groups
            .iter()
            .for_each(|group| by_workload.entry(&group.workload).or_default().push(group));
        let mut unsettled = self.why_room_may_come(nodes, &departures);
        for shortage in placement.shortages.values().filter(|shortage| !shortage.victims.is_empty()) {
            unsettled = Some("pods of a lower priority may be preempted".to_owned());
            for victim in &shortage.victims {
                notes.add(Effect::NoRoom, false, [*victim], "a pod of a higher priority may preempt it");
            }
        }
        for (workload, groups) in &by_workload {
            let shortage = placement.shortages.get(workload);
            shortage
                .into_iter()
                .for_each(|shortage| notes.of_a_shortage(groups, shortage, unsettled.as_deref()));
            notes.of_the_loss(
                workload,
                groups,
                &departures,
                shortage.is_some_and(|one| one.prospect.blocked > How::Never),
            );
        }
        let mut consequences = std::mem::take(&mut notes.consequences);
        // One pod that the flags forbid keeps all the others on its node, and their room free.
        let halted: BTreeSet<_> = departures
            .blocked
            .iter()
            .filter(|one| one.has(BlockerKind::Forbidden))
            .map(|one| &one.pod.node)
            .collect();
        for one in consequences.iter_mut().filter(|_| !halted.is_empty()) {
            one.is_certain &= one.effect > Effect::NoRoom
                && one.pods.values().all(|node| !halted.contains(node))
                || one.effect == Effect::JobFails && one.pods.values().all(|node| !halted.contains(node));
        }
        for blockers in &departures.blocked {
            notes.add(
                Effect::Blocked,
                blockers.passes() == Passes::Never,
                [blockers.pod],
                &blockers.with_flags(),
            );
            notes.consequences.last_mut().into_iter().for_each(|last| last.would_wait = true);
        }
        consequences.append(&mut notes.consequences);
        let harmed: BTreeSet<_> = consequences.iter().map(|one| &one.workload).collect();
        let unharmed = by_workload.iter().filter(|(workload, _)| !harmed.contains(**workload));
        let unharmed = unharmed
            .map(|(workload, groups)| {
                ((*workload).clone(), groups.iter().map(|group| group.pods.len()).sum())
            })
            .collect();
        Forecast { consequences, unharmed, surging }
    }

    fn why_room_may_come(&self, nodes: &[&Node], departures: &Departures) -> Option<String> {
        let scaler = nodes.iter().flat_map(|node| scalers(node, self.view)).find(|scaler| scaler.seen);
        let frees_room = |(job, fate): (&Workload, &super::jobs::JobFate)| {
            let leaving: usize = departures
                .groups
                .iter()
                .filter(|group| group.workload == *job)
                .map(|group| group.pods.len())
                .sum();
            let may_fail =
                fate.effect == Effect::Unknown || (fate.effect == Effect::JobFails && !fate.is_certain);
            may_fail
                || (fate.effect == Effect::JobFails
                    && self.replicas(job).is_none_or(|[all, _]| all > leaving))
        };
        let job = departures
            .jobs
            .iter()
            .find(|job| frees_room(*job))
            .map(|(job, _)| format!("{} may fail and free some", job.path()));
        scaler.map(|scaler| format!("{} may add a node", scaler.name)).or(job)
    }
}

/// The consequences of one drain, as they are found.
struct Notes<'a, 'n> {
    consequences: Vec<Consequence>,
    forecaster: &'n Forecaster<'a, 'n>,
    surging: &'n [ObjectRef],
}

impl<'a> Notes<'a, '_> {
    fn add(&mut self, effect: Effect, is_certain: bool, pods: impl IntoIterator<Item = &'a Pod>, why: &str) {
        let pods: Vec<_> = pods.into_iter().collect();
        let Some(first) = pods.first() else { return };
        let workload = Workload::of(first);
        let can_surge = matches!(effect, Effect::Blocked | Effect::Outage)
            && self.surging.contains(&first.meta.reference());
        self.consequences.push(Consequence {
            replicas: self.forecaster.replicas(&workload).map(|[all, _]| all),
            evidence: format!("{why}{}", if can_surge { "; --surge avoids it" } else { "" }),
            pods: pods.iter().map(|pod| (pod.meta.name.clone(), pod.node.clone())).collect(),
            workload,
            effect,
            is_certain,
            can_surge,
            would_wait: effect == Effect::Blocked && is_certain,
        });
    }

    /// `unsettled` is why the room may change meanwhile.
    fn of_a_shortage(&mut self, groups: &[&Leavers<'a>], shortage: &Shortage, unsettled: Option<&str>) {
        let pods = || groups.iter().flat_map(|group| &group.pods).copied();
        let Shortage { prospect, why, budget, .. } = shortage;
        let is_replaced = groups.iter().any(|group| group.needs.is_some());
        let but = |how: How| match unsettled {
            Some(why) if is_replaced => format!(", but {why}"),
            _ if how == How::Sometimes => ", depending on the scheduler's choices".to_owned(),
            _ => String::new(),
        };
        let is_certain = |how: How| how == How::Always && (unsettled.is_none() || !is_replaced);
        if prospect.pending > How::Never {
            self.add(
                Effect::NoRoom,
                is_certain(prospect.pending),
                pods(),
                &format!("{why}{}", but(prospect.pending)),
            );
        }
        if let Some(budget) = budget.filter(|_| prospect.blocked > How::Never) {
            let what =
                if is_replaced { "a replacement that has no room" } else { "a pod that nothing replaces" };
            let why = format!("pdb/{} would wait for {what}{}", budget.meta.name, but(prospect.blocked));
            self.add(Effect::Blocked, is_certain(prospect.blocked), pods(), &why);
        }
    }

    /// What the going of the pods does, wherever their replacements land.
    fn of_the_loss(
        &mut self,
        workload: &Workload,
        groups: &[&Leavers<'a>],
        departures: &Departures,
        may_be_blocked: bool,
    ) {
        let pods = || groups.iter().flat_map(|group| &group.pods).copied();
        if let Some(group) = groups.iter().find(|group| group.doubt.is_some()) {
            self.add(Effect::Unknown, false, pods(), group.doubt.as_deref().unwrap_or_default());
        }
        let Forecaster { view, rules, .. } = self.forecaster;
        let budgets = Query::all(Kind::PodDisruptionBudget).within(&workload.namespace);
        let may_be_blocked = may_be_blocked || (!rules.disable_eviction && view.require(budgets).is_err());
        let has_scratch =
            |pod: &&Pod| pod.needs.as_ref().map_or(pod.has_empty_dir, |needs| needs.has_scratch_on_disk);
        if workload.kind == WorkloadKind::BarePod {
            return self.add(
                Effect::DataLoss,
                !may_be_blocked,
                pods(),
                "it has no controller, so nothing recreates it",
            );
        }
        self.add(
            Effect::DataLoss,
            !may_be_blocked,
            pods().filter(has_scratch),
            "its emptyDir data would be lost",
        );
        if let Some(fate) = departures.jobs.get(workload) {
            return self.add(fate.effect, fate.is_certain && !may_be_blocked, pods(), &fate.why);
        }
        let ready = pods().filter(|pod| pod.ready_condition).count();
        let surges =
            self.forecaster.rules.surges && pods().all(|pod| self.surging.contains(&pod.meta.reference()));
        let tightest = groups.iter().filter_map(|group| group.budget).map(headroom).min();
        let goes_at_once = tightest.is_none_or(|allowed| allowed >= ready as i64) && !surges;
        if goes_at_once
            && ready > 0
            && self.forecaster.replicas(workload).is_some_and(|[_, all_ready]| all_ready == ready)
        {
            let waits =
                rules.keeps_a_ready_pod && ready > 1 && pods().any(|pod| is_a_ready_replica(pod, view));
            let why = if waits {
                let wait = span(LONGEST_WAIT);
                format!("all {ready} of its ready replicas go; the last waits up to {wait} for a replacement")
            } else if ready == 1 {
                "its only ready replica goes".to_owned()
            } else {
                format!("all {ready} of its ready replicas go")
            };
            let is_certain = !waits && !may_be_blocked && (tightest.is_none() || ready == 1);
            self.add(Effect::Outage, is_certain, pods(), &why);
        }
    }
}
