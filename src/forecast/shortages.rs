//! What follows from a lack of room: Pending pods, a budget that waits for them, and preempted pods.

use std::collections::BTreeMap;

use super::context::Context;
use super::effect::{Certainty, Consequence, Effect};
use super::evictions::headroom;
use super::jobs::{LostPods, failure_of};
use super::room::{Room, Verdict};
use super::stopped_work::and_gpus;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{BatchJob, Kind, Pod, PodDisruptionBudget};

pub(super) fn consequences<'a>(verdicts: &[Verdict<'a, '_>], cx: &Context<'a, '_>) -> Vec<Consequence> {
    let mut by_budget: BTreeMap<(&str, &str), BudgetWait> = BTreeMap::new();
    for verdict in verdicts {
        if let Some(budget) = verdict.movers.iter().find_map(|mover| mover.budget) {
            let key = (budget.meta.namespace.as_str(), budget.meta.name.as_str());
            by_budget
                .entry(key)
                .or_insert(BudgetWait { budget, verdicts: Vec::new() })
                .verdicts
                .push(verdict);
        }
    }
    let mut found = Vec::new();
    for verdict in verdicts {
        let budget = verdict.movers.iter().find_map(|mover| mover.budget);
        let wait = budget.and_then(|budget| by_budget.get(&(&budget.meta.namespace, &budget.meta.name)));
        found.extend(of_the_room(verdict, wait.is_some_and(BudgetWait::is_shared)));
        for victim in &verdict.victims {
            found.push(of_a_preemption(victim, &verdict.first().workload, cx));
        }
    }
    for wait in by_budget.values() {
        found.extend(wait.consequences());
    }
    found
}

/// Under a budget that `is_shared`, the pods of another workload may use it up before these are evicted.
fn of_the_room(verdict: &Verdict, is_shared: bool) -> Option<Consequence> {
    let mover = verdict.first();
    let (effect, certainty, evidence) = match &verdict.room {
        Room::Enough | Room::NotNeeded => return None,
        Room::Unknown(doubt) => (Effect::Unknown, Certainty::Maybe, doubt.to_string()),
        Room::Unsure { why } | Room::Lacking { why, .. } if mover.surges => {
            (Effect::Blocked, Certainty::Maybe, format!("--surge waits for its new pod; {why}"))
        }
        Room::Unsure { why } => (Effect::NoRoom, Certainty::Maybe, why.clone()),
        Room::Lacking { why, .. } => (Effect::NoRoom, Certainty::certain_if(!is_shared), why.clone()),
    };
    Some(Consequence::new(&mover.workload, effect, certainty, verdict.pods(), evidence))
}

fn of_a_preemption<'a>(victim: &'a Pod, by: &Workload, cx: &Context<'a, '_>) -> Consequence {
    let own = Workload::of(victim);
    let group = cx.groups().of(victim);
    let effect = if own.kind == WorkloadKind::Job {
        let lost = LostPods { surely: 0, at_most: 1, most_of_one_index: 1 };
        let job = cx.view.first::<BatchJob>(own.query(Kind::Job)).found();
        if job.is_some_and(|job| failure_of(job, lost, true).is_some()) {
            Effect::JobFails
        } else {
            Effect::JobRestarts
        }
    } else if group.is_some() {
        Effect::JobRestarts
    } else {
        Effect::NoRoom
    };
    let workload = group.map_or(&own, |group| &group.workload);
    let mut evidence = format!("{} may preempt it", by.path());
    if let Some(group) = group.filter(|group| group.members.len() > 1) {
        evidence += &format!(", and so stop {} pods{}", group.members.len(), and_gpus(&group.members));
    }
    Consequence {
        is_a_preemption: true,
        ..Consequence::new(workload, effect, Certainty::Maybe, [victim], evidence)
    }
}

/// A budget that lets its pods go in turn. It stops the drain once as many are missing as it allows.
struct BudgetWait<'a, 'v, 'm> {
    budget: &'a PodDisruptionBudget,
    verdicts: Vec<&'v Verdict<'a, 'm>>,
}

impl BudgetWait<'_, '_, '_> {
    fn is_shared(&self) -> bool {
        self.verdicts.iter().any(|verdict| verdict.first().workload != self.verdicts[0].first().workload)
    }

    /// The most pods that may go and not come back. What is unknown has a row of its own.
    fn most_missing(&self) -> usize {
        let may_be_missing = |verdict: &&&Verdict| !matches!(verdict.room, Room::Enough | Room::Unknown(_));
        self.verdicts.iter().filter(may_be_missing).map(|verdict| verdict.pods().len()).sum()
    }

    /// The fewest pods that would not come back if all were evicted.
    fn fewest_missing(&self) -> usize {
        let mut missing = 0;
        for verdict in &self.verdicts {
            let in_turn =
                verdict.movers.iter().filter(|mover| mover.budget.is_some() && mover.proviso.is_none());
            let pods: usize = in_turn.map(|mover| mover.pods.len()).sum();
            missing += match verdict.room {
                Room::Lacking { places, .. } => pods.saturating_sub(places),
                // A Job that fails removes its other pods itself.
                Room::NotNeeded if verdict.first().workload.kind == WorkloadKind::BarePod => pods,
                _ => 0,
            };
        }
        missing
    }

    fn consequences(&self) -> Vec<Consequence> {
        let allowed = headroom(self.budget);
        let is_satisfied = matches!(self.verdicts[..], [only] if only.satisfies_its_budget);
        if is_satisfied || self.most_missing() < allowed.max(1) {
            return Vec::new();
        }
        let lacks_room =
            self.verdicts.iter().any(|one| matches!(one.room, Room::Lacking { .. } | Room::Unsure { .. }));
        let awaited =
            if lacks_room { "a replacement that has no room" } else { "a pod that nothing replaces" };
        // With several workloads the drain may be sure to stop, and it is still open whose pod stays.
        let certainty = match self.fewest_missing() > allowed {
            true if self.is_shared() => Certainty::Likely,
            stops => Certainty::certain_if(stops),
        };
        let waits = if certainty == Certainty::Maybe { "may wait" } else { "would wait" };
        let evidence = format!("pdb/{} {waits} for {awaited}", self.budget.meta.name);
        let row = |verdict: &&Verdict| {
            Consequence::new(&verdict.first().workload, Effect::Blocked, certainty, verdict.pods(), &evidence)
        };
        self.verdicts.iter().map(row).collect()
    }
}
