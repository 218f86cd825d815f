//! What the going of the pods does, wherever their replacements land, and what keeps pods from going.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::context::Context;
use super::effect::{Certainty, Consequence, Effect};
use super::evictions::{Departure, EvictedPod, Evictions};
use super::interruptions::Interruptions;
use super::services::maker_of_its_replica_set;
use crate::rules::blockers::{Blockers, Passes};
use crate::rules::drain::refusing_budget;
use crate::rules::last_ready::{LONGEST_WAIT, is_a_ready_replica};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Kind, Pod, PodDisruptionBudget, View};
use crate::words::span;

const PROGRAM_LABELS: [&str; 2] = ["app.kubernetes.io/name", "app.kubernetes.io/component"];

pub(super) fn consequences<'a>(
    evictions: &Evictions<'a>,
    interruptions: &Interruptions<'a>,
    cx: &Context<'a, '_>,
) -> Vec<Consequence> {
    let mut found: Vec<Consequence> =
        evictions.blocked.iter().map(|blockers| blocked(blockers, cx.view)).collect();
    let mut going = Going::default();
    let mut by_workload: BTreeMap<&Workload, Vec<&EvictedPod>> = BTreeMap::new();
    for evicted in evictions.evicted.iter().filter(|one| one.departure != Departure::IfItsBudgetYields) {
        going.add(evicted);
        by_workload.entry(&evicted.workload).or_default().push(evicted);
    }
    for (workload, pods) in by_workload {
        found.extend(data_loss(workload, &pods, cx));
        if pods.iter().all(|one| interruptions.of_pod(one.pod).is_none()) {
            found.extend(outage(workload, &pods, &going, cx));
        }
    }
    found
}

fn blocked<'a>(blockers: &Blockers<'a>, view: &View<'a>) -> Consequence {
    let certainty = if blockers.passes() == Passes::Never {
        Certainty::Certain
    } else if blockers.may_yield() && !blockers.all.is_empty() {
        Certainty::Maybe
    } else {
        Certainty::Likely
    };
    let evidence = match (&blockers.all[..], refusing_budget(blockers.pod, view)) {
        ([only], Some(budget)) if only.is_up_to_an_operator => {
            format!("pdb/{}, unless its operator lets the pod go", budget.meta.name)
        }
        _ => blockers.with_flags(),
    };
    Consequence::new(&Workload::of(blockers.pod), Effect::Blocked, certainty, [blockers.pod], evidence)
}

/// Only what a flag allows is lost. Without the flag, the pod blocks the drain.
fn data_loss(workload: &Workload, evicted: &[&EvictedPod], cx: &Context) -> Option<Consequence> {
    let filters = &cx.rules.filters;
    let mut lost = evicted.to_vec();
    let why = if workload.kind == WorkloadKind::BarePod && filters.force {
        "it has no controller, so nothing recreates it"
    } else if filters.delete_emptydir_data {
        lost.retain(|one| {
            one.pod.needs.as_ref().map_or(one.pod.has_empty_dir, |needs| needs.has_scratch_on_disk)
        });
        "its emptyDir data would be lost"
    } else {
        return None;
    };
    let certainty = Certainty::certain_if(lost.iter().any(|one| one.surely_goes()));
    (!lost.is_empty())
        .then(|| Consequence::new(workload, Effect::DataLoss, certainty, lost.iter().map(|one| one.pod), why))
}

/// The ready pods that one drain evicts.
#[derive(Default)]
struct Going<'a> {
    pods: HashSet<(&'a str, &'a str)>,
    by_budget: HashMap<(&'a str, &'a str), i64>,
}

impl<'a> Going<'a> {
    fn add(&mut self, evicted: &EvictedPod<'a>) {
        let pod = evicted.pod;
        if !pod.ready_condition || evicted.departure == Departure::ByARestart {
            return;
        }
        self.pods.insert((&pod.meta.namespace, &pod.meta.name));
        if let Some(budget) = evicted.budget {
            *self.by_budget.entry((&budget.meta.namespace, &budget.meta.name)).or_default() += 1;
        }
    }

    fn has(&self, pod: &'a Pod) -> bool {
        self.pods.contains(&(pod.meta.namespace.as_str(), pod.meta.name.as_str()))
    }

    fn leaves_a_pod_under(&self, budget: &'a PodDisruptionBudget) -> bool {
        let going = self.by_budget.get(&(budget.meta.namespace.as_str(), budget.meta.name.as_str()));
        going.copied().unwrap_or_default() < budget.current_healthy
    }
}

fn outage<'a>(
    workload: &Workload,
    evicted: &[&EvictedPod<'a>],
    going: &Going<'a>,
    cx: &Context<'a, '_>,
) -> Option<Consequence> {
    let ready: Vec<&EvictedPod> = evicted.iter().copied().filter(|one| going.has(one.pod)).collect();
    let first = ready.first()?;
    // The pods of any other owner need not be replicas of a service, unless a budget treats them so.
    if !workload.has_replicas() && (first.budget.is_none() || workload.kind == WorkloadKind::BarePod) {
        return None;
    }
    let all = cx.services().pods_of(workload)?;
    if all.iter().any(|pod| pod.ready_condition && !going.has(pod))
        || ready.iter().any(|one| is_kept_up(one, &ready, going, cx.view))
    {
        return None;
    }
    let mut why = match ready.len() {
        1 => "its only ready replica goes".to_owned(),
        replicas => format!("all {replicas} of its ready replicas go"),
    };
    let mut is_certain = ready.iter().all(|one| one.surely_goes());
    let staying = cx.services().versions_of(first.pod).iter().filter(|pod| !going.has(pod));
    if let Some(other) = staying.min_by_key(|pod| &pod.meta.name) {
        let maker = maker_of_its_replica_set(first.pod);
        if maker.is_some() && maker == maker_of_its_replica_set(other) {
            return None;
        }
        why += &format!(", but {} may serve in its place", Workload::of(other).path());
        is_certain = false;
    } else if cx.rules.keeps_a_ready_pod && ready.len() > 1 && is_a_ready_replica(first.pod, cx.view) {
        why += &format!("; the last waits up to {} for a replacement", span(LONGEST_WAIT));
        is_certain = false;
    }
    Some(Consequence::new(
        workload,
        Effect::Outage,
        Certainty::certain_if(is_certain),
        ready.iter().map(|one| one.pod),
        why,
    ))
}

/// The pods under one budget are one service, which is up while any of them is. `ready` are those of its workload.
fn is_kept_up<'a>(
    evicted: &EvictedPod<'a>,
    ready: &[&EvictedPod<'a>],
    going: &Going<'a>,
    view: &View<'a>,
) -> bool {
    let Some(budget) = evicted.budget else { return false };
    let goes_in_turn = matches!(evicted.departure, Departure::InTurn { .. });
    if goes_in_turn && budget.disruptions_allowed < ready.len() as i64 {
        return true;
    }
    // A budget over a whole namespace, or over all the programs of a release, does not say that its pods do the same work.
    let Some(selector) = budget.selector.as_ref().filter(|selector| !selector.is_empty()) else {
        return false;
    };
    if !goes_in_turn && !going.leaves_a_pod_under(budget) {
        return false;
    }
    let others = view.selected::<Pod>(
        Kind::Pod,
        &budget.meta.namespace,
        selector,
        ("ready", |pod| pod.ready_condition),
    );
    others.into_iter().any(|other| {
        let is_the_same_program =
            PROGRAM_LABELS.iter().all(|key| other.meta.label(key) == evicted.pod.meta.label(key));
        is_the_same_program && Workload::of(other) != evicted.workload
    })
}
