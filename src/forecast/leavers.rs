//! Which pods a drain removes, in groups of alike ones, and which it cannot.

use std::collections::{BTreeMap, HashMap};

use super::Effect;
use super::jobs::{JobFate, job_fate};
use super::surge::can_surge;
use crate::rules::blockers::Blockers;
use crate::rules::drain::{DrainRules, budgets_over};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{
    Kind, Lookup, Needs, Node, NodeChoice, ObjectRef, PersistentVolume, Pod, PodDisruptionBudget, PodPhase,
    Query, View, VolumeClaim,
};

/// Pods of one workload on one node that the scheduler and their budget cannot tell apart.
pub(super) struct Leavers<'a> {
    pub workload: Workload,
    pub pods: Vec<&'a Pod>,
    /// One of them.
    pub pod: &'a Pod,
    /// `None` if nothing replaces them, or their needs are not known.
    pub needs: Option<&'a Needs>,
    /// Where their volumes are, each with its claim's name.
    pub volumes: Vec<(&'a str, &'a NodeChoice)>,
    /// The budget that lets some of them go only once others have been replaced.
    pub budget: Option<&'a PodDisruptionBudget>,
    /// Why it cannot be judged where they go.
    pub doubt: Option<String>,
    /// But for the room.
    pub can_surge: bool,
}

#[derive(Default)]
pub(super) struct Departures<'a> {
    pub groups: Vec<Leavers<'a>>,
    /// The pods that would hold the drain up.
    pub blocked: Vec<Blockers<'a>>,
    pub jobs: BTreeMap<Workload, JobFate>,
}

/// How many ready pods may go now. Below 0, that many must first come back.
pub(super) fn headroom(budget: &PodDisruptionBudget) -> i64 {
    if budget.disruptions_allowed > 0 {
        budget.disruptions_allowed
    } else {
        (budget.current_healthy - budget.desired_healthy).min(0)
    }
}

impl<'a> Departures<'a> {
    /// `surging` are the pods that go by a restart, and so past their budgets.
    pub fn of(nodes: &[&'a Node], rules: &DrainRules, surging: &[ObjectRef], view: &View<'a>) -> Self {
        let (mut departures, mut removable) = (Departures::default(), Vec::new());
        let past_budgets = DrainRules { disable_eviction: true, ..rules.clone() };
        for node in nodes {
            let is_spared =
                |pod: &Pod| rules.spares.as_ref().is_some_and(|spared| spared.matches(&pod.meta.labels));
            let pods = view.pods_on(node.name()).items.into_iter().filter(|pod| !is_spared(pod));
            let sorted = rules.filters.sort(pods, view);
            let forbidden = sorted.blocked.into_iter().map(|(pod, _)| pod);
            for pod in forbidden.chain(sorted.removable) {
                let meets_its_budget = !rules.disable_eviction && !surging.contains(&pod.meta.reference());
                let blockers = Blockers::of(pod, if meets_its_budget { rules } else { &past_budgets }, view);
                let is_ending = pod.is_finished() || pod.meta.deletion_timestamp.is_some();
                if !is_ending && !blockers.prevent_its_eviction() {
                    removable.push((pod, meets_its_budget));
                }
                // It is no alarm yet, but nothing shows that a pod which has outlasted its grace period will go.
                let is_late = pod.meta.deletion_timestamp.is_some_and(|due| due < view.now());
                if is_late || blockers.may_delay_a_drain() {
                    departures.blocked.push(blockers);
                }
            }
        }
        departures.group(&removable, rules, view);
        departures
    }

    fn group(&mut self, pods: &[(&'a Pod, bool)], rules: &DrainRules, view: &View<'a>) {
        let budget_of = |(pod, meets_it): &(&Pod, bool)| {
            let counts = *meets_it && pod.ready_condition && pod.phase != PodPhase::Pending;
            counts.then(|| budgets_over(pod, view).pop()).flatten()
        };
        let budgets: Vec<_> = pods.iter().map(budget_of).collect();
        let (mut under, mut of_jobs) = (HashMap::<_, i64>::new(), BTreeMap::<_, usize>::new());
        budgets
            .iter()
            .flatten()
            .for_each(|budget| *under.entry(std::ptr::from_ref(*budget)).or_default() += 1);
        let workloads: Vec<_> = pods.iter().map(|(pod, _)| Workload::of(pod)).collect();
        workloads
            .iter()
            .filter(|one| one.kind == WorkloadKind::Job)
            .for_each(|job| *of_jobs.entry(job).or_default() += 1);
        let fate = |(job, pods): (&Workload, usize)| {
            Some((job.clone(), job_fate(job, pods, !rules.disable_eviction, view)?))
        };
        self.jobs = of_jobs.into_iter().filter_map(fate).collect();

        let mut places = HashMap::new();
        for (((pod, meets_it), budget), workload) in pods.iter().zip(budgets).zip(workloads.iter()) {
            let budget =
                budget.filter(|budget| under.get(&std::ptr::from_ref(*budget)) > Some(&headroom(budget)));
            let key =
                (workload, &pod.node, &pod.needs, &pod.meta.labels, &pod.volume_claims, budget.is_some());
            let place = *places.entry(key).or_insert(self.groups.len());
            if let Some(group) = self.groups.get_mut(place) {
                group.pods.push(pod);
                continue;
            }
            let has_failed = self
                .jobs
                .get(workload)
                .is_some_and(|fate| fate.effect == Effect::JobFails && fate.is_certain);
            let is_replaced = workload.kind != WorkloadKind::BarePod && !has_failed;
            let (volumes, unread) = if is_replaced { volumes(pod, view) } else { Default::default() };
            let budgets = Query::all(Kind::PodDisruptionBudget).within(&pod.meta.namespace);
            let unread =
                unread.or(view.require(budgets).err().filter(|_| *meets_it).map(|gap| gap.to_string()));
            self.groups.push(Leavers {
                workload: workload.clone(),
                pods: vec![pod],
                pod,
                needs: pod.needs.as_deref().filter(|_| is_replaced),
                volumes,
                budget,
                doubt: unread.or_else(|| doubt(pod).filter(|_| is_replaced)),
                can_surge: can_surge(pod, view),
            });
        }
    }
}

fn doubt(pod: &Pod) -> Option<String> {
    let Some(needs) = &pod.needs else {
        return Some(format!("what {} asks for cannot be read; a snapshot needs --pods", pod.meta.name));
    };
    let workload = Workload::of(pod);
    if workload.kind == WorkloadKind::OwningPod {
        return Some(format!("{} owns it, and may not replace it", workload.path()));
    }
    let mut terms = needs.affinity.iter().chain(&needs.anti_affinity);
    match () {
        () if !needs.scheduler.is_empty() => Some(format!("the scheduler {} places it", needs.scheduler)),
        () if !pod.resource_claims.is_empty() => Some("it has a DRA claim".to_owned()),
        () if terms.any(|term| term.namespace_selector.as_ref().is_some_and(|one| !one.is_empty())) => {
            Some("its affinity selects namespaces by their labels".to_owned())
        }
        () if pod.tolerates_the_cordon => {
            Some("it tolerates the cordon, so its replacement may come back to the node".to_owned())
        }
        () => None,
    }
}

/// With why some volume cannot be placed.
fn volumes<'a>(pod: &'a Pod, view: &View<'a>) -> (Vec<(&'a str, &'a NodeChoice)>, Option<String>) {
    let (mut found, mut unread) = (Vec::new(), None);
    // An ephemeral volume is not listed here, and the replacement gets a new one.
    for name in &pod.volume_claims {
        let volume = match view
            .first::<VolumeClaim>(Query::all(Kind::VolumeClaim).within(&pod.meta.namespace).named(name))
        {
            Lookup::Found(claim) if claim.volume.is_empty() || claim.meta.deletion_timestamp.is_some() => {
                Lookup::Absent
            }
            Lookup::Found(claim) => {
                view.first::<PersistentVolume>(Query::all(Kind::PersistentVolume).named(&claim.volume))
            }
            Lookup::Absent => Lookup::Absent,
            Lookup::Unknown(gap) => Lookup::Unknown(gap),
        };
        match volume {
            Lookup::Found(volume) => {
                found.extend((!volume.nodes.terms.is_empty()).then_some((name.as_str(), &volume.nodes)))
            }
            Lookup::Absent => unread = Some(format!("its claim {name} has no volume")),
            Lookup::Unknown(gap) => unread = Some(gap.to_string()),
        }
    }
    (found, unread)
}
