//! What keeps a pod on a node that is being emptied, and what can be done about it without harm.

use jiff::{SignedDuration, Timestamp};

use super::Assessment;
use super::unusable::LONGEST_REBOOT;
use crate::plan::Hint;
use crate::rules::drain::{BudgetBlock, Evictions, budget_block, budgets_over};
use crate::snapshot::{Deployment, Kind, Node, Owner, Pod, PodDisruptionBudget, PodPhase, Query, View};
use crate::words::{age, join, span};

/// How long a kubelet may take to report a pod gone, after its grace period.
const OVERDUE: SignedDuration = SignedDuration::from_mins(2);
const LONG_GRACE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone)]
pub(crate) struct Pin<'a> {
    pub pod: &'a Pod,
    pub why: String,
    /// The same for all the pods that one cause pins.
    pub cause: String,
    pub fix: Hint,
}

impl<'a> Pin<'a> {
    pub(super) fn new(pod: &'a Pod, why: String, fix: Hint) -> Self {
        Pin { pod, cause: format!("in namespace {}, {why}", pod.meta.namespace), why, fix }
    }
}

impl<'a> Assessment<'a> {
    /// What would keep `pod` on the node, whoever drains it.
    pub fn pin(&self, pod: &'a Pod, view: &View<'a>) -> Option<Pin<'a>> {
        match pod.meta.deletion_timestamp {
            Some(due) => terminating(pod, due, self.subject.node()?, view),
            None => budget_block(pod, view)
                .map(|block| by_budget(pod, block, view))
                .or_else(|| self.comes_back(pod))
                .or_else(|| on_a_silent_node(pod, self.subject.node()?, view)),
        }
    }

    /// The pods that a drain would still have to remove from a node that is out of service.
    pub fn pods_left(&self, view: &View<'a>) -> Vec<(&'a Pod, Option<Pin<'a>>)> {
        let Some(node) = self.subject.node().filter(|node| node.bit.on || self.holders().next().is_some())
        else {
            return Vec::new();
        };
        let forbidden =
            self.holders().flat_map(|claim| super::findings::pins_of(self, claim, view)).collect::<Vec<_>>();
        let with_its_pin = |pod: &'a Pod| {
            let for_a_claim = forbidden.iter().find(|pin| std::ptr::eq(pin.pod, pod)).cloned();
            (pod, for_a_claim.or_else(|| self.pin(pod, view)))
        };
        let pods = Evictions::of_all(node.name(), view).pods.into_iter();
        let mut pods: Vec<_> = pods
            .filter(|pod| !pod.is_finished() || pod.meta.deletion_timestamp.is_some())
            .map(with_its_pin)
            .collect();
        pods.sort_by_key(|(_, pin)| pin.is_none());
        pods
    }

    /// Pods of Jobs and of operators often come on purpose, to do the maintenance.
    fn comes_back(&self, pod: &'a Pod) -> Option<Pin<'a>> {
        let owner = pod
            .meta
            .controller()
            .filter(|owner| matches!(owner.kind.as_str(), "ReplicaSet" | "StatefulSet"))?;
        let came_later = pod.meta.creation_timestamp? > self.since()?.time;
        (pod.tolerates_the_cordon && came_later && !pod.is_finished()).then(|| {
            let why = format!(
                "it came after the cordon, which it tolerates, so {} puts it back after each eviction",
                named(owner)
            );
            let fix = Hint::describe(&pod.meta.reference())
                .to("have its owner remove the toleration that covers the cordon");
            Pin::new(pod, why, fix)
        })
    }
}

fn named(owner: &Owner) -> String {
    format!("{} {}", owner.kind, owner.name)
}

/// An eviction is accepted, but only the kubelet can confirm that the pod has stopped.
fn on_a_silent_node<'a>(pod: &'a Pod, node: &Node, view: &View) -> Option<Pin<'a>> {
    let since = node.condition("Ready").filter(|ready| ready.status == "Unknown")?.since?;
    (view.now().duration_since(since) >= LONGEST_REBOOT && !pod.is_finished()).then(|| {
        let fix =
            Hint::describe(&node.meta.reference()).to("bring the node back, or power it off and delete it");
        Pin::new(pod, "the node is not Ready, so nothing would confirm that it has stopped".to_owned(), fix)
    })
}

/// `due` is the end of its grace period.
fn terminating<'a>(pod: &'a Pod, due: Timestamp, node: &Node, view: &View) -> Option<Pin<'a>> {
    let (late, describe) = (view.now().duration_since(due), Hint::describe(&pod.meta.reference()));
    let (cause, fix) = match () {
        () if -late > LONG_GRACE => {
            let why = format!("it is terminating, and may take {} more", span(-late));
            let pin = Pin::new(
                pod,
                "it has a long grace period".to_owned(),
                describe.to("ask its owner whether it can end sooner"),
            );
            return Some(Pin { why, ..pin });
        }
        () if late < OVERDUE => return None,
        () if !pod.finalizers.is_empty() => (
            format!("it is terminating, and waits for the finalizer {}", join(&pod.finalizers)),
            describe.to(
                "check the finalizer's controller; remove the finalizer by hand only if the controller never will, since that skips its cleanup",
            ),
        ),
        () if !node.is_ready() => (
            "it is terminating, and the node is not Ready to confirm that it has stopped".to_owned(),
            Hint::describe(&node.meta.reference()).to("bring the node back, or power it off and delete it"),
        ),
        () => (
            "it is terminating, and the kubelet has not stopped it".to_owned(),
            describe.to("to see what the kubelet waits for; if that cannot be repaired, reboot the node once its other pods are gone"),
        ),
    };
    Some(Pin { why: format!("{cause} (overdue by {})", age(view.now(), due)), ..Pin::new(pod, cause, fix) })
}

fn by_budget<'a>(pod: &'a Pod, BudgetBlock { budget, text }: BudgetBlock, view: &View) -> Pin<'a> {
    let describe = Hint::describe(&budget.meta.reference());
    if budget.sync_failure.is_some() {
        return Pin::new(
            pod,
            text,
            describe.to("have its owner correct the budget; more healthy pods do not help"),
        );
    }
    let operator = operator_of(pod, budget, view);
    let text = match operator {
        Some(owner) => format!("{text}, for {}", named(owner)),
        None => text,
    };
    if budgets_over(pod, view).len() > 1 {
        let list = Hint::look(["describe", "pdb"]).within(&pod.meta.namespace);
        return Pin::new(
            pod,
            text,
            list.to("have their owners change them so that only one budget selects the pod"),
        );
    }
    if let Some(ill) = view.optional(|| unhealthy_under(budget, view)) {
        let name = &ill.meta.name;
        let advice = match std::ptr::eq(ill, pod) && operator.is_none() && is_broken_and_replaceable(pod) {
            true => "have its owner repair or delete it; it is not ready, and its ReplicaSet starts another"
                .to_owned(),
            false => format!("get {name} running and ready, since the budget waits for it"),
        };
        let why = format!("{text}; pod {name} {}", ailment(ill));
        return Pin::new(pod, why, Hint::describe(&ill.meta.reference()).to(advice));
    }
    let (why, fix) = match (operator, pod.meta.controller()) {
        (Some(owner), _) => {
            let advice = format!(
                "find out why {} cannot spare it; its operator sets the budget, which may guard data",
                named(owner)
            );
            (text, look_at(owner, &pod.meta.namespace).to(advice))
        }
        (None, None) => (
            format!("{text}; the pod has no controller"),
            describe
                .to("ask whoever runs the pod; such a pod often guards a quorum, and nothing recreates it"),
        ),
        (None, Some(owner)) if owner.kind != "ReplicaSet" => {
            (text, describe.to(format!("ask the owner of {} when it can spare this pod", named(owner))))
        }
        (None, Some(_)) if budget.allows_none_ever => (
            text,
            describe.to(
                "have the pod's owner relax the budget; it asks for every pod, so more replicas do not help",
            ),
        ),
        (None, Some(_)) => (text, describe.to("have the pod's owner add a replica or relax the budget")),
    };
    Pin::new(pod, why, fix)
}

fn is_broken_and_replaceable(pod: &Pod) -> bool {
    let is_a_replica = pod.meta.controller().is_some_and(|owner| owner.kind == "ReplicaSet");
    is_a_replica && !pod.has_empty_dir && pod.failing_container().is_some()
}

fn ailment(pod: &Pod) -> String {
    match (pod.failing_container(), pod.phase) {
        (Some(container), _) => format!("is in {}", container.waiting),
        (None, PodPhase::Pending) if pod.unschedulable.is_empty() => "is Pending".to_owned(),
        (None, PodPhase::Pending) => format!("is Pending: \"{}\"", pod.unschedulable),
        (None, _) => "is not ready".to_owned(),
    }
}

fn look_at(owner: &Owner, namespace: &str) -> Hint {
    let group = owner.api_version.split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
    Hint::look(["describe", &format!("{}{group}", owner.kind.to_lowercase()), &owner.name]).within(namespace)
}

/// The operator's object that the budget, the pod or the pod's Deployment belongs to.
fn operator_of<'a>(pod: &'a Pod, budget: &'a PodDisruptionBudget, view: &View<'a>) -> Option<&'a Owner> {
    let is_custom = |owner: &&Owner| !matches!(owner.api_version.as_str(), "v1" | "apps/v1" | "batch/v1");
    let through_its_deployment = || {
        let (name, _hash) =
            pod.meta.controller().filter(|owner| owner.kind == "ReplicaSet")?.name.rsplit_once('-')?;
        let query = Query::all(Kind::Deployment).within(&pod.meta.namespace).named(name);
        view.optional(|| view.first::<Deployment>(query)).found()?.meta.owners.iter().find(is_custom)
    };
    budget.meta.owners.iter().chain(&pod.meta.owners).find(is_custom).or_else(through_its_deployment)
}

/// A pod that the budget counts on, and that is not healthy. One that cannot be scheduled says the most.
fn unhealthy_under<'a>(budget: &PodDisruptionBudget, view: &View<'a>) -> Option<&'a Pod> {
    let is_ill =
        |pod: &Pod| !pod.ready_condition && !pod.is_finished() && pod.meta.deletion_timestamp.is_none();
    let ill =
        view.selected(Kind::Pod, &budget.meta.namespace, budget.selector.as_ref()?, ("unready", is_ill));
    ill.into_iter().min_by_key(|pod| pod.unschedulable.is_empty())
}
