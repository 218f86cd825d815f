//! Looks at the pods that are no holder's: those on the node, those that a drain has left, and those kept off it.

use std::collections::HashMap;

use jiff::Timestamp;

use super::holder::is_distinctive;
use super::kinds::Reason;
use super::link::Link;
use super::says::{self, Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Via, Weight};
use crate::claim::Drains;
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::rules::drain::budgets_over;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Condition, Generic, Kind, Node, ObjectRef, Operator, Pod, Taint, View};

/// The limit for each of the three groups.
const MOST_PODS: usize = 6;
/// Of the pods or budgets that are likely to say the same.
const MOST_ALIKE: usize = 2;

const WEBHOOKS: [&str; 2] = [
    "validatingwebhookconfiguration.admissionregistration.k8s.io",
    "mutatingwebhookconfiguration.admissionregistration.k8s.io",
];

/// How the node stands, which decides how much its pods matter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Situation {
    /// It is in service and well.
    Calm,
    /// It is well, and a taint keeps it for some workloads.
    Tainted,
    /// It is well, and cordoned or held.
    OutOfService,
    Unwell,
}

impl Situation {
    pub fn of(node: &Node, is_held: bool, is_well: bool) -> Self {
        if !is_well {
            Situation::Unwell
        } else if is_held || node.bit.on {
            Situation::OutOfService
        } else if node.taints.iter().any(Taint::keeps_pods_off) {
            Situation::Tainted
        } else {
            Situation::Calm
        }
    }
}

impl<'a> Walk<'a, '_, '_> {
    pub fn statements_of(&mut self, pod: &Pod) -> Vec<Statement> {
        let events = self.series_of(&pod.meta);
        let node = self.node().filter(|node| node.name() == pod.node);
        says::pod::statements(pod, &events, node, self.now)
    }

    pub fn quote_pod(&mut self, pod: &Pod, link: &Link) {
        let reference = pod.meta.reference();
        if self.visit(&reference) {
            for statement in self.statements_of(pod) {
                self.add_with_look(&reference, link, statement, says::pod::look(pod, self.now));
            }
        }
    }

    pub fn quote_unwell_pods(&mut self, node: &Node, situation: Situation) {
        let mut pods = self.view.pods_on(node.name()).items;
        pods.retain(|pod| says::pod::is_unwell(pod, self.now));
        // A kubelet that is silent leaves all its pods unready, and a pod that has ended is in nobody's way.
        pods.retain(|pod| pod.meta.deletion_timestamp.is_some() || !(node.is_silent() || pod.is_finished()));
        pods.sort_by_key(|pod| {
            let may_be_a_holders = self.holders.iter().any(|holder| holder.may_be_named_in(&pod.meta.name));
            (!may_be_a_holders, !is_a_daemon(pod), pod.crash_loop(self.now).is_none())
        });
        for pod in pods.into_iter().take(MOST_PODS) {
            // A node comes into service through its agents.
            if is_a_daemon(pod) && situation != Situation::OutOfService {
                self.quote_pod(pod, &Link::first(Via::Pod, Relevance::Node));
            } else if situation != Situation::Calm {
                self.quote_pod(pod, &Link::first(Via::Pod, Relevance::Nearby));
            }
        }
    }

    /// A fault that names an agent may have outlived that agent's trouble.
    pub fn quote_agents_of_faults(&mut self, node: &Node) {
        for fault in node.conditions.iter().filter(|one| !one.is_normal() && one.kind != "Ready") {
            let pods = self.view.pods_on(node.name()).items;
            let Some(agent) = pods.into_iter().find(|pod| is_the_ready_agent_of(fault, pod)) else {
                continue;
            };
            let started = agent.containers.iter().filter_map(|container| container.running_since).max();
            if fault.since.is_some() && started >= fault.since {
                let text = format!(
                    "it started after {} became {}, and is ready, so that may be stale",
                    fault.kind, fault.status
                );
                let statement = Statement::new(Weight::Waiting, &text).since(started);
                let link = Link::first(Via::Pod, Relevance::Node);
                self.add_with_look(
                    &agent.meta.reference(),
                    &link,
                    statement,
                    self.restart_of(agent, started),
                );
            }
        }
    }

    /// An agent that has only just started may yet clear the fault.
    fn restart_of(&self, agent: &Pod, started: Option<Timestamp>) -> Hint {
        if started.is_none_or(|time| self.now.duration_since(time) < Patience::Retries.duration()) {
            return Hint::describe(&agent.meta.reference());
        }
        Hint::kubectl(["delete", "pod", &agent.meta.name])
            .within(&agent.meta.namespace)
            .to("to restart that agent, which may clear the fault only when it starts")
    }

    /// The pods of an object that find no node.
    pub fn unscheduled_pods_of(&self, owner: &Generic) -> Vec<&'a Pod> {
        let view = self.view;
        let by_owner = view.remember("unscheduled pods by their owner".to_owned(), || {
            let mut by_owner = HashMap::<String, Vec<ObjectRef>>::new();
            for pod in view.pods_on("").items.into_iter().filter(|pod| !pod.unschedulable.is_empty()) {
                let workload = Workload::of(pod);
                if workload.is_an_operators() {
                    let key = format!("{}/{}", workload.type_name(), workload.name);
                    by_owner.entry(key).or_default().push(pod.meta.reference());
                }
            }
            by_owner
        });
        let namespace = &owner.meta.namespace;
        let owned = by_owner.get(&owner.meta.name).into_iter().flatten();
        let in_reach = owned.filter(|pod| namespace.is_empty() || pod.namespace == *namespace);
        in_reach.take(MOST_ALIKE).filter_map(|pod| view.at_hand(pod)).collect()
    }

    /// Follows the pods that a drain has yet to remove to what keeps them.
    pub fn follow_pods_left(&mut self, assessment: &Assessment<'a>) {
        let is_draining =
            assessment.holders().any(|claim| claim.drains != Drains::No) || assessment.ledger.is_held();
        let link = Link::first(Via::Pod, if is_draining { Relevance::Node } else { Relevance::Nearby });
        for (pod, blockers) in assessment.first_pods_left(MOST_PODS, self.view) {
            if blockers.is_some() || pod.meta.deletion_timestamp.is_some() {
                self.quote_pod(pod, &link);
            }
            if blockers.is_some() {
                self.reach_workload_of(pod, &link);
                self.follow_budgets_of(pod, &link);
            }
        }
        let mut to_evict = assessment.pods_to_remove(self.view);
        to_evict.retain(|pod| pod.meta.deletion_timestamp.is_none());
        if is_draining && !to_evict.is_empty() {
            self.quote_webhooks(&to_evict);
        }
    }

    fn reach_workload_of(&mut self, pod: &Pod, link: &Link) {
        self.reach_owners(&pod.meta, link);
        let workload = Workload::of(pod);
        if workload.kind != WorkloadKind::BarePod {
            let link = link.then(Via::Owner);
            self.reach_by_name(&workload.type_name(), &workload.namespace, &workload.name, link.clone());
            self.quote_namesakes(&workload.name, &workload.namespace, &link);
        }
    }

    fn follow_budgets_of(&mut self, pod: &Pod, link: &Link) {
        for budget in budgets_over(pod, self.view).into_iter().take(MOST_ALIKE) {
            self.reach_owners(&budget.meta, link);
            let Some(selector) = &budget.selector else { continue };
            let is_unready = |pod: &Pod| !pod.ready_condition && !pod.is_finished();
            let unready =
                self.view.selected(Kind::Pod, &budget.meta.namespace, selector, ("not ready", is_unready));
            // What a budget waits for lies beyond the owners that report it.
            let link = link.then(Via::Budget).then(Via::Budget);
            for other in unready.into_iter().take(MOST_ALIKE) {
                self.quote_pod(other, &link);
            }
        }
    }

    fn quote_webhooks(&mut self, pods: &[&Pod]) {
        for type_name in WEBHOOKS {
            self.list(type_name, "", Reason::Named);
            for object in self.view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/")) {
                let mut webhooks = object.eviction_webhooks.iter();
                let sees_one =
                    webhooks.find(|(_, selector)| pods.iter().any(|pod| selector.matches(&pod.meta.labels)));
                if let Some((name, _)) = sees_one
                    && self.visit(&object.meta.reference())
                {
                    let text = format!("its webhook {name} is asked about evictions, and may refuse them");
                    let link = Link::first(Via::Webhook, Relevance::Node);
                    self.add(&object.meta.reference(), &link, Statement::new(Weight::Sign, &text));
                }
            }
        }
    }

    /// The pods with no node whose selector or affinity names this one.
    pub fn pods_that_wait_for(&self, node: &Node) -> Vec<&'a Pod> {
        let view = self.view;
        let by_node = view.remember("unscheduled pods by their node".to_owned(), || {
            let mut by_node = HashMap::<String, Vec<ObjectRef>>::new();
            for pod in view.pods_on("").items {
                if let Some(name) = only_node_of(pod) {
                    by_node.entry(name.to_owned()).or_default().push(pod.meta.reference());
                }
            }
            by_node
        });
        by_node.get(node.name()).into_iter().flatten().filter_map(|pod| view.at_hand(pod)).collect()
    }

    /// The scheduler names no node, so such a pod may as well wait for another.
    pub fn quote_pods_kept_out(&mut self, node: &Node) {
        let mut causes: Vec<&str> = node
            .taints
            .iter()
            .filter(|taint| taint.is_meant_to_pass())
            .map(|taint| taint.key.as_str())
            .collect();
        if node.bit.on {
            causes.insert(0, "were unschedulable");
        }
        let link = Link::first(Via::KeptOut, Relevance::Nearby);
        for cause in causes {
            for pod in kept_out_by(cause, self.view) {
                if self.visit(&pod.meta.reference()) {
                    for statement in says::pod::statements(pod, &[], None, self.now) {
                        self.add(&pod.meta.reference(), &link, statement.at_most(Weight::Sign));
                    }
                }
            }
        }
    }
}

/// A few of the pods whose message from the scheduler has these words.
fn kept_out_by<'a>(words: &str, view: &View<'a>) -> Vec<&'a Pod> {
    let pods = view.remember(format!("kept out by {words}"), || {
        let mut pods = view.pods_on("").items;
        pods.retain(|pod| pod.unschedulable.contains(words));
        // A controller that is kept out may be the one that would end the trouble. This guess only picks the quote.
        let may_be_a_controller =
            |pod: &Pod| ["controller", "operator"].iter().any(|word| pod.meta.name.contains(word));
        pods.sort_by_key(|pod| (!may_be_a_controller(pod), !pod.unschedulable.contains("node affinity")));
        Vec::from_iter(pods.into_iter().take(MOST_ALIKE).map(|pod| pod.meta.reference()))
    });
    pods.iter().filter_map(|pod| view.at_hand(pod)).collect()
}

fn only_node_of(pod: &Pod) -> Option<&str> {
    let choice = &pod.needs.as_ref()?.nodes;
    let mut requirements: Vec<_> = choice.labels.0.iter().collect();
    if let [term] = &choice.terms[..] {
        requirements.extend(term.labels.0.iter().chain(&term.fields.0));
    }
    for requirement in requirements {
        if let [name] = &requirement.values[..]
            && requirement.operator == Operator::In
            && matches!(requirement.key.as_str(), "kubernetes.io/hostname" | "metadata.name")
        {
            return Some(name);
        }
    }
    None
}

pub(super) fn is_a_daemon(pod: &Pod) -> bool {
    pod.meta.controller().is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"))
}

fn is_the_ready_agent_of(fault: &Condition, pod: &Pod) -> bool {
    let name = pod.meta.name.split('-').next().unwrap_or_default();
    let words = format!("{} {}", fault.reason, fault.message).to_lowercase();
    is_a_daemon(pod) && pod.ready_condition && is_distinctive(name) && words.starts_with(name)
}
