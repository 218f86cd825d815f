//! Which pods a drain removes, in groups of alike ones, and which it cannot.

use std::collections::{BTreeMap, HashMap};

use super::Effect;
use super::jobs::{JobFate, job_fate};
use super::surge::{can_surge, deployment_of, rolling_over};
use super::workload::Workload;
use crate::rules::drain::{Filters, Obstacle, budget_block, budgets_over};
use crate::snapshot::{
    Kind, Lookup, Needs, Node, NodeChoice, ObjectRef, PersistentVolume, Pod, PodDisruptionBudget, PodPhase,
    Query, Selector, View, VolumeClaim,
};
use crate::words::join;

/// The flags of a drain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DrainRules {
    pub filters: Filters,
    pub disable_eviction: bool,
    pub surges: bool,
    /// The pods that are waited for until they end by themselves.
    pub spares: Option<Selector>,
}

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

/// A pod that stays.
pub(super) struct Stayer<'a> {
    pub pod: &'a Pod,
    pub why: String,
    pub is_certain: bool,
    /// Its drain removes no pod of the node.
    pub is_forbidden: bool,
}

#[derive(Default)]
pub(super) struct Departures<'a> {
    pub groups: Vec<Leavers<'a>>,
    pub stayers: Vec<Stayer<'a>>,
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
        for node in nodes {
            let is_spared =
                |pod: &Pod| rules.spares.as_ref().is_some_and(|spared| spared.matches(&pod.meta.labels));
            let pods = view.pods_on(node.name()).items.into_iter().filter(|pod| !is_spared(pod));
            let sorted = rules.filters.sort(pods, view);
            for (pod, obstacles) in sorted.blocked {
                let describe = |one: &Obstacle| {
                    one.flag().map_or(one.describe(), |flag| format!("{} ({flag})", one.describe()))
                };
                let is_certain = obstacles.iter().any(|one| one.flag().is_some());
                departures.stayers.push(Stayer {
                    pod,
                    why: join(obstacles.iter().map(describe)),
                    is_certain,
                    is_forbidden: true,
                });
            }
            for pod in sorted.removable {
                let meets_its_budget = !rules.disable_eviction && !surging.contains(&pod.meta.reference());
                match stays(pod, meets_its_budget, rules, view) {
                    Some(stayer) => departures.stayers.push(stayer),
                    None if pod.is_finished() || pod.meta.deletion_timestamp.is_some() => {}
                    None => removable.push((pod, meets_its_budget)),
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
            .filter(|one| one.kind == "job")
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
            let is_replaced = workload.kind != "pod" && !has_failed;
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

fn stays<'a>(
    pod: &'a Pod,
    meets_its_budget: bool,
    rules: &DrainRules,
    view: &View<'a>,
) -> Option<Stayer<'a>> {
    let stayer = |why, is_certain| Some(Stayer { pod, why, is_certain, is_forbidden: false });
    if let Some(due) = pod.meta.deletion_timestamp {
        return stayer("it is terminating, and overdue".to_owned(), false)
            .filter(|_| view.now().duration_since(due).as_mins() >= 2);
    }
    if deployment_of(pod, view).is_some_and(|one| one.is_pinned) && !pod.is_finished() {
        return stayer("its template names this node, so each replacement comes back".to_owned(), true);
    }
    if rules.surges && rolling_over(pod, view).is_some() {
        return stayer("it is rolling out, and keeps this pod until its new one is ready".to_owned(), false);
    }
    let block = budget_block(pod, view).filter(|_| meets_its_budget)?;
    let PodDisruptionBudget { meta, current_healthy, desired_healthy, expected_pods, .. } = block.budget;
    match () {
        () if block.budget.sync_failure.is_some() || budgets_over(pod, view).len() > 1 => {
            stayer(block.text, true)
        }
        // A pod that is not ready may go for free once the others are.
        () if pod.ready_condition && *expected_pods > 0 && desired_healthy >= expected_pods => stayer(
            format!(
                "pdb/{} never allows a disruption: it asks for {desired_healthy} of {expected_pods} pods",
                meta.name
            ),
            true,
        ),
        () if current_healthy < expected_pods => {
            stayer(format!("{}, until more of its pods are ready", block.text), false)
        }
        () => stayer(block.text, false),
    }
}

fn doubt(pod: &Pod) -> Option<String> {
    let Some(needs) = &pod.needs else {
        return Some(format!("what {} asks for cannot be read; a snapshot needs --pods", pod.meta.name));
    };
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
