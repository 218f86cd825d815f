//! The links that lead through pods: those on the node, those kept off it, a holder's, and those that are left.

use jiff::SignedDuration;

use super::links::{Link, Walk};
use super::says::{self, Statement};
use super::types::{MOST_KINDS, WEBHOOKS};
use super::{HolderNames, Relevance, Via, Weight};
use crate::claim::Drains;
use crate::diagnose::{Assessment, Symptoms};
use crate::plan::Hint;
use crate::rules::drain::budgets_over;
use crate::snapshot::{
    Deployment, Generic, Kind, Node, ObjectRef, Pod, PodPhase, Query, Selector, Taint, View,
};

/// Of each sort.
const MOST_PODS: usize = 6;
const RECENTLY: SignedDuration = SignedDuration::from_mins(15);

fn is_unwell(pod: &Pod, view: &View) -> bool {
    let ended =
        pod.containers.iter().filter(|one| one.restarts > 2).filter_map(|one| one.failure.as_ref()?.time);
    let is_restarting = ended.max().is_some_and(|time| view.now().duration_since(time) < RECENTLY);
    pod.meta.deletion_timestamp.is_some()
        || is_restarting
        || (!pod.ready_condition && pod.phase != PodPhase::Succeeded)
}

fn is_a_daemon(pod: &Pod) -> bool {
    pod.meta.controller().is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"))
}

impl<'a> Walk<'a, '_, '_> {
    pub fn start_at_the_pods(&mut self, node: &'a Node, assessment: &Assessment<'a>) {
        let view = self.search.view;
        let is_out = node.bit.on || assessment.holders().next().is_some();
        let keeps_pods_off = node.taints.iter().any(Taint::keeps_pods_off);
        let is_well = Symptoms::of_the_node_alone(node, view).is_empty();
        // The pods of a whole healthy fleet are too many to read.
        if !is_out && !keeps_pods_off && is_well && self.search.is_for_the_fleet {
            return;
        }
        self.pods_left(assessment);
        // A kubelet that is silent leaves all its pods unready.
        let is_silent = node.is_silent();
        let mut pods = view.pods_on(node.name()).items;
        pods.retain(|pod| is_unwell(pod, view) && (!is_silent || pod.meta.deletion_timestamp.is_some()));
        pods.sort_by_key(|pod| {
            (
                !self.holder.runs(pod),
                !self.holder.may_be_named_in(&pod.meta.name),
                !is_a_daemon(pod),
                pod.failing_container().is_none(),
            )
        });
        for pod in pods.into_iter().take(MOST_PODS) {
            let link = match () {
                () if self.holder.runs(pod) => Link::first(Via::Holder, Relevance::Holder).at_the_end(),
                // A node comes into service through its agents.
                () if is_a_daemon(pod) && !is_out => Link::first(Via::Pod, Relevance::Node),
                () if !is_out && !keeps_pods_off && is_well => continue,
                () if pod.is_finished() && pod.meta.deletion_timestamp.is_none() => continue,
                () => Link::first(Via::Pod, Relevance::Nearby),
            };
            self.reach_if_unwell(pod, link);
        }
        self.agents_of_faults(node);
        self.operators();
        self.reach_the_declared();
        self.kept_out(node);
    }

    pub fn reach_if_unwell(&mut self, pod: &'a Pod, link: Link) {
        let (reference, now) = (pod.meta.reference(), self.search.view.now());
        if !is_unwell(pod, self.search.view) || !self.is_new(&reference) {
            return;
        }
        let has_failed = pod.containers.iter().find(|one| pod.is_finished() && one.failure.is_some());
        let look = pod.failing_container().map(|one| Hint::look_into(pod, one));
        let look =
            look.or(has_failed.map(|one| Hint::logs(pod, one))).unwrap_or_else(|| Hint::describe(&reference));
        let in_its_grace = |said: Statement| match pod.meta.deletion_timestamp {
            Some(due) if due > now => Statement { weight: Weight::Note, since: None, ..said },
            _ => said,
        };
        self.add(
            &reference,
            link,
            says::of_pod(pod).into_iter().map(|said| (in_its_grace(said), None)),
            &look,
        );
        self.events(&pod.meta, &reference.path(), link);
    }

    /// A fault that names an agent may have outlived that agent's trouble.
    fn agents_of_faults(&mut self, node: &Node) {
        for fault in node.conditions.iter().filter(|one| !one.is_normal() && one.kind != "Ready") {
            let words = format!("{} {}", fault.reason, fault.message).to_lowercase();
            let is_named = |pod: &&Pod| {
                let name = pod.meta.name.split('-').next().unwrap_or_default();
                is_a_daemon(pod)
                    && pod.ready_condition
                    && HolderNames::names_one(name)
                    && words.starts_with(name)
            };
            let Some(pod) = self.search.view.pods_on(node.name()).items.into_iter().find(is_named) else {
                continue;
            };
            let started = pod.containers.iter().filter_map(|one| one.running_since).max();
            if started.zip(fault.since).is_some_and(|(started, since)| started >= since) {
                let text = format!(
                    "it started after {} became {}, and is ready, so that may be stale",
                    fault.kind, fault.status
                );
                let said = Statement::new(Weight::Waiting, &text, started);
                self.say(&pod.meta.reference(), Link::first(Via::Pod, Relevance::Node), [said]);
            }
        }
    }

    fn pods_left(&mut self, assessment: &Assessment<'a>) {
        let view = self.search.view;
        let drains =
            assessment.holders().any(|claim| claim.drains != Drains::No) || assessment.ledger.is_held();
        let left = assessment.pods_left(view);
        let link = Link::first(Via::Pod, if drains { Relevance::Node } else { Relevance::Nearby });
        for (pod, blockers) in left.iter().take(MOST_PODS) {
            if pod.meta.deletion_timestamp.is_some() {
                self.reach_if_unwell(pod, link);
            }
            if blockers.is_none() {
                continue;
            }
            self.events(&pod.meta, &pod.meta.reference().path(), link);
            self.workload_of(pod, link);
            for budget in budgets_over(pod, view).into_iter().take(2) {
                self.owners(&budget.meta, link);
                let Some(selector) = &budget.selector else { continue };
                let is_unready = |pod: &Pod| !pod.ready_condition && !pod.is_finished();
                let others =
                    view.selected(Kind::Pod, &budget.meta.namespace, selector, ("not ready", is_unready));
                for other in others.into_iter().take(2) {
                    self.reach_if_unwell(other, link.then(Via::Budget, Relevance::Node));
                }
            }
        }
        let to_evict: Vec<_> =
            left.iter().map(|(pod, _)| *pod).filter(|pod| pod.meta.deletion_timestamp.is_none()).collect();
        if drains && !to_evict.is_empty() {
            WEBHOOKS.into_iter().for_each(|type_name| self.webhooks(type_name, &to_evict));
        }
    }

    fn webhooks(&mut self, type_name: &str, pods: &[&Pod]) {
        self.list(type_name, "", MOST_KINDS);
        for object in self.search.view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/")) {
            let reference = object.meta.reference();
            let sees_one = |selector: &Selector| pods.iter().any(|pod| selector.matches(&pod.meta.labels));
            let Some((name, _)) = object.eviction_webhooks.iter().find(|(_, selector)| sees_one(selector))
            else {
                continue;
            };
            if self.is_new(&reference) {
                let text = format!("its webhook {name} is asked about evictions, and may refuse them");
                let link = Link::first(Via::Webhook, Relevance::Node);
                self.say(&reference, link, [Statement::new(Weight::Sign, &text, None)]);
            }
        }
    }

    /// A Job's pods may be gone, while their Events still tell why.
    pub fn pods_of_the_job(&mut self, job: &Generic, link: Link) {
        let (view, namespace, link) =
            (self.search.view, &job.meta.namespace, link.then(Via::Owned, Relevance::Holder).at_the_end());
        let of_jobs = Query::all(Kind::Pod).within(namespace).labelled(Selector::exists("job-name"));
        let _ = view.require(of_jobs);
        let selector = Selector::equals("job-name", job.name());
        let mut pods = view.selected::<Pod>(Kind::Pod, namespace, &selector, ("any", |_| true));
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.meta.creation_timestamp));
        if let Some(last) = pods.first() {
            return self.reach_if_unwell(last, link);
        }
        let prefix = format!("pod/{}-", job.name().chars().take(57).collect::<String>());
        let mut events = self.events_from(prefix.trim_end_matches('-'), namespace);
        events.retain(|event| event.about.len() <= prefix.len() + 5);
        let Some(about) = events.iter().max_by_key(|event| event.time).map(|event| &event.about) else {
            return;
        };
        events.retain(|event| event.about == *about);
        let name = about.trim_start_matches("pod/");
        let pod = ObjectRef { kind: Kind::Pod, namespace: namespace.clone(), name: name.to_owned() };
        self.quote(&pod, events, link, &Hint::look(["events", "--for", about]).within(namespace));
    }

    fn operators(&mut self) {
        let view = self.search.view;
        if self.holder.names.is_empty() {
            return;
        }
        let down = view.remember(format!("operators of {:?}", self.holder.names), || {
            let is_down = |one: &&Deployment| {
                one.ready_replicas == 0
                    && (self.holder.is_called(&one.meta.name) || self.holder.has_labelled(&one.pod_labels))
            };
            let pods =
                view.all::<Deployment>(Kind::Deployment).items.into_iter().filter(is_down).take(2).flat_map(
                    |one| {
                        let query = Query::all(Kind::Pod)
                            .within(&one.meta.namespace)
                            .labelled((&one.pod_labels).into());
                        view.list::<Pod>(query).items.into_iter().take(1)
                    },
                );
            Vec::from_iter(pods.map(|pod| pod.meta.reference()))
        });
        for pod in down.iter().filter_map(|pod| view.at_hand::<Pod>(pod)) {
            self.reach_if_unwell(pod, Link { depth: 2, ..Link::first(Via::Holder, Relevance::Holder) });
        }
    }

    /// The scheduler names no node, so a pod surely waits for this one only if its volume or its holder is here.
    fn kept_out(&mut self, node: &Node) {
        let view = self.search.view;
        let taints =
            node.taints.iter().filter(|taint| taint.is_meant_to_pass()).map(|taint| taint.key.as_str());
        for words in node.bit.on.then_some("were unschedulable").into_iter().chain(taints) {
            let pods = view.remember(format!("kept out by {words} {:?}", self.holder.names), || {
                let mut pods = view.pods_on("").items;
                pods.retain(|pod| pod.unschedulable.contains(words));
                pods.sort_by_key(|pod| {
                    (!self.holder.runs(pod), !pod.unschedulable.contains("node affinity"))
                });
                Vec::from_iter(pods.into_iter().take(2).map(|pod| pod.meta.reference()))
            });
            for pod in pods.iter().filter_map(|pod| view.at_hand::<Pod>(pod)) {
                let reference = pod.meta.reference();
                if self.holder.runs(pod) {
                    self.reach_if_unwell(pod, Link::first(Via::KeptOut, Relevance::Holder));
                } else if self.is_new(&reference) {
                    let said =
                        says::of_pod(pod).into_iter().map(|said| Statement { weight: Weight::Sign, ..said });
                    self.say(&reference, Link::first(Via::KeptOut, Relevance::Nearby), said);
                }
            }
        }
    }
}
