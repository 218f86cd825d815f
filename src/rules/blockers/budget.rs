//! What a disruption budget that refuses an eviction means, and what can be done about it without harm.

use super::{BlockerKind, EvictionBlocker, Passes};
use crate::plan::Hint;
use crate::rules::drain::{budgets_over, refusing_budget};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Kind, Pod, PodDisruptionBudget, PodPhase, View};
use crate::words::{count, join};

pub(super) fn blocker<'a>(pod: &'a Pod, view: &View<'a>) -> Option<EvictionBlocker> {
    let budget = refusing_budget(pod, view)?;
    let name = &budget.meta.name;
    let all = budgets_over(pod, view);
    if all.len() > 1 {
        let names = join(all.iter().map(|budget| format!("pdb/{}", budget.meta.name)));
        let why = format!("{} match it ({names}), which the server refuses", count(all.len(), "budget"));
        let remedy = Hint::look(["describe", "pdb"])
            .within(&pod.meta.namespace)
            .to("have their owners change them so that only one budget selects the pod");
        return Some(EvictionBlocker::new(BlockerKind::Budget, Passes::Never, why, remedy));
    }
    if let Some(failure) = &budget.sync_failure {
        let why = format!("pdb/{name} cannot be computed, so it allows no disruption: \"{failure}\"");
        let remedy = Hint::describe(&budget.meta.reference())
            .to("have its owner correct the budget; more healthy pods do not help");
        return Some(EvictionBlocker::new(BlockerKind::Budget, Passes::Never, why, remedy));
    }

    let operator = operator_of(pod, budget, view);
    let mut why = meaning(budget, operator.as_ref());
    let remedy = match unhealthy_under(budget, view) {
        Some(ill) => {
            why += &format!("; pod {} {}", ill.meta.name, ailment(ill));
            let is_the_pod_itself = std::ptr::eq(ill, pod);
            remedy_for_an_ill_pod(ill, is_the_pod_itself && operator.is_none())
        }
        None => remedy_for_the_budget(pod, budget, operator.as_ref()),
    };
    // A pod that is not ready may go for free once the others are.
    let passes =
        if asks_for_every_pod(budget) && pod.ready_condition { Passes::Never } else { Passes::Perhaps };
    Some(EvictionBlocker::new(BlockerKind::Budget, passes, why, remedy))
}

fn asks_for_every_pod(budget: &PodDisruptionBudget) -> bool {
    budget.expected_pods > 0 && budget.desired_healthy >= budget.expected_pods
}

/// Which pods it selects, of how many, and who owns it.
fn meaning(budget: &PodDisruptionBudget, operator: Option<&Workload>) -> String {
    let pods = match usize::try_from(budget.expected_pods) {
        _ if asks_for_every_pod(budget) => ": it asks for every pod".to_owned(),
        Ok(number) if number > 0 => format!(" of the {}", count(number, "pod")),
        _ => " of the pods".to_owned(),
    };
    let which = match &budget.selector {
        Some(selector) if !selector.is_empty() => format!("with {selector}"),
        _ => "of its namespace".to_owned(),
    };
    let owner = operator.map(|operator| format!(", for {operator}")).unwrap_or_default();
    format!(
        "pdb/{} allows 0 disruptions ({} healthy, {} required){pods} {which}{owner}",
        budget.meta.name, budget.current_healthy, budget.desired_healthy
    )
}

/// The operator's object that the budget or the pod belongs to.
fn operator_of(pod: &Pod, budget: &PodDisruptionBudget, view: &View) -> Option<Workload> {
    let of_the_budget = Workload::owning(&budget.meta).filter(Workload::is_an_operators);
    of_the_budget.or_else(|| Some(Workload::top_of(pod, view)).filter(Workload::is_an_operators))
}

/// A pod that the budget counts on, and that is not healthy. One that cannot be scheduled says the most.
fn unhealthy_under<'a>(budget: &PodDisruptionBudget, view: &View<'a>) -> Option<&'a Pod> {
    let is_ill =
        |pod: &Pod| !pod.ready_condition && !pod.is_finished() && pod.meta.deletion_timestamp.is_none();
    let ill =
        view.selected(Kind::Pod, &budget.meta.namespace, budget.selector.as_ref()?, ("unready", is_ill));
    ill.into_iter().min_by_key(|pod| pod.unschedulable.is_empty())
}

fn ailment(pod: &Pod) -> String {
    match (pod.failing_container(), pod.phase) {
        (Some(container), _) => format!("is in {}", container.waiting),
        (None, PodPhase::Pending) if pod.unschedulable.is_empty() => "is Pending".to_owned(),
        (None, PodPhase::Pending) => format!("is Pending: \"{}\"", pod.unschedulable),
        (None, _) => "is not ready".to_owned(),
    }
}

fn is_interchangeable(workload: &Workload) -> bool {
    matches!(workload.kind, WorkloadKind::Deployment | WorkloadKind::ReplicaSet)
}

fn remedy_for_an_ill_pod(ill: &Pod, may_be_deleted: bool) -> Hint {
    let describe = Hint::describe(&ill.meta.reference());
    let keeps_no_data = is_interchangeable(&Workload::of(ill)) && !ill.has_empty_dir;
    if may_be_deleted && keeps_no_data && ill.failing_container().is_some() {
        describe.to("have its owner repair or delete it; it is not ready, and its ReplicaSet starts another")
    } else {
        describe.to(format!("get {} running and ready, since the budget waits for it", ill.meta.name))
    }
}

fn remedy_for_the_budget(pod: &Pod, budget: &PodDisruptionBudget, operator: Option<&Workload>) -> Hint {
    if let Some(operator) = operator {
        let advice = format!(
            "find out why {operator} cannot spare it; its operator sets the budget, which may guard data"
        );
        return operator.describe().to(advice);
    }
    let workload = Workload::of(pod);
    let advice = if workload.kind == WorkloadKind::BarePod {
        "ask whoever runs the pod; with no controller it often guards a quorum, and nothing recreates it"
            .to_owned()
    } else if !is_interchangeable(&workload) {
        format!("ask the owner of {workload} when it can spare this pod")
    } else if budget.allows_none_ever {
        "have the pod's owner relax the budget; it asks for every pod, so more replicas do not help"
            .to_owned()
    } else {
        "have the pod's owner add a replica or relax the budget".to_owned()
    };
    Hint::describe(&budget.meta.reference()).to(advice)
}
