//! What a disruption budget that refuses an eviction means, and what can be done about it without harm.

use super::budget_pods::BudgetPods;
use super::{BlockerKind, EvictionBlocker, Passes};
use crate::plan::Hint;
use crate::rules::drain::refusing_budgets;
use crate::rules::workload::{Workload, WorkloadKind, deployment_of};
use crate::snapshot::{Kind, Node, Pod, PodDisruptionBudget, PodPhase, Query, View};
use crate::words::{count, join};

pub(super) fn blocker<'a>(pod: &'a Pod, node: Option<&Node>, view: &View<'a>) -> Option<EvictionBlocker> {
    let all = refusing_budgets(pod, view);
    let budget = *all.first()?;
    if all.len() > 1 {
        return Some(too_many_budgets(pod, &all));
    }
    let refusal = Refusal { pod, node, budget, operator: operator_of(pod, budget, view), view };
    Some(refusal.blocker())
}

fn too_many_budgets(pod: &Pod, budgets: &[&PodDisruptionBudget]) -> EvictionBlocker {
    let names = join(budgets.iter().map(|budget| format!("pdb/{}", budget.meta.name)));
    let why = format!("{} match it ({names}), which the server refuses", count(budgets.len(), "budget"));
    let may_change =
        |budget: &&&PodDisruptionBudget| !budget.allows_none_ever && operator_owning(budget).is_none();
    let advice = match budgets.iter().rfind(may_change) {
        Some(spare) => {
            format!("ask whether pdb/{} is needed; only one budget may select a pod", spare.meta.name)
        }
        None => "tell their owners that only one budget may select a pod".to_owned(),
    };
    let remedy = Hint::look(["describe", "pdb"]).within(&pod.meta.namespace).to(advice);
    EvictionBlocker::new(BlockerKind::Budget, Passes::Never, why, remedy)
}

/// One budget that refuses to let one pod go.
struct Refusal<'a, 'r> {
    pod: &'a Pod,
    node: Option<&'r Node>,
    budget: &'a PodDisruptionBudget,
    operator: Option<Workload>,
    view: &'r View<'a>,
}

impl Refusal<'_, '_> {
    fn blocker(&self) -> EvictionBlocker {
        let name = self.budget_name();
        let blocker = |passes, why, remedy| EvictionBlocker::new(BlockerKind::Budget, passes, why, remedy);
        if self.budget.sync_failure.is_some() {
            return blocker(self.passes(), self.meaning(), self.remedy_for_the_budget());
        }
        let pods = BudgetPods::of(self.budget, self.view);
        let cordoned = self.node.and_then(Node::cordoned_at);
        if !self.budget.allows_none_ever && pods.will_soon_suffice(self.budget, cordoned, self.view.now()) {
            let (why, awaited) = match pods.starting() {
                Some(pod) => (format!("{name} waits for pod {} to start", pod.name), pod.clone()),
                None => (format!("{name} waits for a pod to be replaced"), self.budget.meta.reference()),
            };
            return blocker(Passes::Soon, why, Hint::describe(&awaited));
        }
        // An operator may ease its budget once the pod is well. Any other that asks for every pod stays so.
        let would_a_cure_help = self.operator.is_some() || !self.never_spares_the_pod();
        match pods.ill(self.view).filter(|_| would_a_cure_help) {
            Some(ill) => {
                let why =
                    format!("{name} waits for pod {}, which {}", ill.meta.name, ailment(ill, self.view));
                blocker(Passes::Perhaps, why, self.remedy_for_an_ill_pod(ill))
            }
            None => EvictionBlocker {
                is_up_to_an_operator: self.is_up_to_an_operator(),
                ..blocker(self.passes(), self.meaning(), self.remedy_for_the_budget())
            },
        }
    }

    fn is_up_to_an_operator(&self) -> bool {
        let has_seen_a_cordon = self.node.is_some_and(|node| node.bit.on);
        // The operator of a batch job has no primary to move, so it lifts no budget but its own.
        let may_act = self.pod.restart_policy.is_always() || operator_owning(self.budget).is_some();
        self.operator.is_some() && may_act && !has_seen_a_cordon && !self.guards_a_lone_instance()
    }

    fn asks_for_every_pod(&self) -> bool {
        self.budget.expected_pods > 0 && self.budget.desired_healthy >= self.budget.expected_pods
    }

    /// A pod that is not ready may go for free once the others are.
    fn never_spares_the_pod(&self) -> bool {
        self.budget.sync_failure.is_some() || (self.asks_for_every_pod() && self.pod.ready_condition)
    }

    /// For a refusal that no other pod explains.
    fn passes(&self) -> Passes {
        if self.operator.is_some() {
            // Operators answer a cordon by moving a primary, a volume or a machine, and then let the pod go.
            let cordoned = self.node.and_then(Node::cordoned_at);
            let is_new = cordoned.is_some_and(|time| self.view.now().duration_since(time) < Pod::USUAL_START);
            return if is_new { Passes::Soon } else { Passes::Perhaps };
        }
        let ends_by_itself = Workload::of(self.pod).kind == WorkloadKind::Job;
        if self.never_spares_the_pod() && !ends_by_itself { Passes::Never } else { Passes::Perhaps }
    }

    fn budget_name(&self) -> String {
        match &self.operator {
            Some(operator) => format!("pdb/{} (for {operator})", self.budget.meta.name),
            None => format!("pdb/{}", self.budget.meta.name),
        }
    }

    /// Which pods it selects, of how many, and who owns it.
    fn meaning(&self) -> String {
        let budget = self.budget;
        let name = self.budget_name();
        let which = match &budget.selector {
            Some(selector) if !selector.is_empty() => format!("with {selector}"),
            _ => "of its namespace".to_owned(),
        };
        if budget.allows_none_ever {
            return format!("{name} is set to allow no eviction of the pods {which}");
        }
        if let Some(failure) = &budget.sync_failure {
            return format!("{name} allows no eviction, since it cannot be computed: \"{failure}\"");
        }
        if self.guards_a_lone_instance() {
            return format!(
                "{name} allows no eviction: it needs 1 pod, and this is the only instance, so waiting will not help"
            );
        }
        let needed = match usize::try_from(budget.expected_pods) {
            _ if self.asks_for_every_pod() => "every pod".to_owned(),
            Ok(all) if all > 0 => format!("{} of the {}", budget.desired_healthy, count(all, "pod")),
            _ => format!("{} of the pods", budget.desired_healthy),
        };
        let meaning = format!("{name} allows no eviction: it needs {needed} {which}");
        match self.replicas_needed() {
            Some(least) => {
                format!("{meaning}; minAvailable {} spares none below {least} replicas", budget.min_available)
            }
            None => meaning,
        }
    }

    /// How many replicas would let one go, where one more is not enough.
    fn replicas_needed(&self) -> Option<i64> {
        let expected = self.budget.expected_pods;
        self.budget.least_replicas().filter(|least| expected > 0 && *least > expected.saturating_add(1))
    }

    /// An operator answers a drain by handing over to another instance, which it cannot do with only one.
    fn guards_a_lone_instance(&self) -> bool {
        let budget = self.budget;
        let needs_its_one_pod = budget.expected_pods == 1 && budget.desired_healthy == 1;
        if self.operator.is_none()
            || !needs_its_one_pod
            || budget.allows_none_ever
            || budget.sync_failure.is_some()
        {
            return false;
        }
        // A virtual machine's pod, or a node's storage engine, is always alone, and its operator can still free it.
        if !is_numbered(self.pod) || self.pod.meta.controller().is_none() {
            return false;
        }
        // The budget may select only the leader, so its own count does not tell.
        let query = Query::all(Kind::Pod).within(&self.pod.meta.namespace);
        let Ok(pods) = self.view.optional(|| self.view.list::<Pod>(query).complete()) else { return false };
        let workload = Workload::of(self.pod);
        pods.iter().filter(|pod| !pod.is_finished() && Workload::of(pod) == workload).count() == 1
    }

    fn remedy_for_an_ill_pod(&self, ill: &Pod) -> Hint {
        let describe = Hint::describe(&ill.meta.reference());
        let name = &ill.meta.name;
        if every_node_is_cordoned(ill) {
            return describe.to(format!("add a node for {name}, or have one returned to service"));
        }
        if !ill.unschedulable.is_empty() {
            return describe.to(format!("give {name} a node to run on"));
        }
        let may_be_deleted = std::ptr::eq(ill, self.pod)
            && self.operator.is_none()
            && is_interchangeable(&Workload::of(ill))
            && !ill.has_empty_dir;
        if may_be_deleted && ill.lasting_failure(self.view.now()).is_some() {
            return describe.to("have its owner repair or delete it; its ReplicaSet starts another");
        }
        describe.to(format!("get {name} running and ready"))
    }

    fn remedy_for_the_budget(&self) -> Hint {
        if let Some(operator) = &self.operator {
            return operator.describe().to(if self.guards_a_lone_instance() {
                format!("give {operator} a second instance, or agree on an outage and delete the pod")
            } else {
                format!("find out when {operator} can spare this pod")
            });
        }
        let workload = Workload::of(self.pod);
        let advice = if self.budget.sync_failure.is_some() && !self.budget.allows_none_ever {
            "have its owner correct the budget".to_owned()
        } else if workload.kind == WorkloadKind::BarePod {
            "ask whoever runs the pod; nothing recreates it".to_owned()
        } else if is_interchangeable(&workload) && !self.is_strict_on_purpose() {
            match self.replicas_needed() {
                Some(least) => {
                    format!("have the pod's owner run at least {least} replicas, or relax the budget")
                }
                None => "have the pod's owner add a replica or relax the budget".to_owned(),
            }
        } else {
            format!("ask the owner of {workload} when it can spare this pod")
        };
        Hint::describe(&self.budget.meta.reference()).to(advice)
    }

    /// It allows nothing in so many words, or picks pods by a label that they get later, such as a leader's.
    fn is_strict_on_purpose(&self) -> bool {
        if self.budget.allows_none_ever {
            return true;
        }
        match (&self.budget.selector, deployment_of(self.pod, self.view)) {
            (Some(selector), Some(deployment)) => !selector.matches(&deployment.pod_labels),
            _ => false,
        }
    }
}

fn operator_owning(budget: &PodDisruptionBudget) -> Option<Workload> {
    Workload::owning(&budget.meta).filter(Workload::is_an_operators)
}

/// The operator's object that the budget or the pod belongs to.
fn operator_of(pod: &Pod, budget: &PodDisruptionBudget, view: &View) -> Option<Workload> {
    operator_owning(budget).or_else(|| Some(Workload::top_of(pod, view)).filter(Workload::is_an_operators))
}

/// The instances of a set that can grow are named like `db-1`. A random suffix has five characters.
fn is_numbered(pod: &Pod) -> bool {
    pod.meta
        .name
        .rsplit_once('-')
        .is_some_and(|(_, suffix)| suffix.len() < 5 && suffix.parse::<u32>().is_ok())
}

fn is_interchangeable(workload: &Workload) -> bool {
    matches!(workload.kind, WorkloadKind::Deployment | WorkloadKind::ReplicaSet)
}

fn ailment(pod: &Pod, view: &View) -> String {
    if let Some(failure) = pod.lasting_failure(view.now()) {
        failure.to_string()
    } else if every_node_is_cordoned(pod) {
        "has no node: every node is cordoned".to_owned()
    } else if !pod.unschedulable.is_empty() {
        format!("has no node: \"{}\"", pod.why_unschedulable())
    } else if pod.phase == PodPhase::Pending {
        "is Pending".to_owned()
    } else {
        "is not ready".to_owned()
    }
}

/// The scheduler has counted them, which spares a list of all the nodes. It only chooses the words.
fn every_node_is_cordoned(pod: &Pod) -> bool {
    let counts = pod.why_unschedulable().strip_prefix("0/");
    let Some((all, reasons)) = counts.and_then(|text| text.split_once(" nodes are available: ")) else {
        return false;
    };
    reasons.starts_with(&format!("{all} node(s) were unschedulable"))
}
