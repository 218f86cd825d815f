//! Looks at the pods that do a holder's work on the node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::link::{Cause, Link};
use super::says::event::MANY_TIMES;
use super::says::{self, LONGEST_START, Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Topic, Via};
use crate::claim::ClaimId;
use crate::plan::Hint;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Generic, Kind, Node, ObjectRef, Pod, PodPhase, Query, Selector, View};

const MOST_WORKLOADS: usize = 12;
const MOST_OF_A_WORKLOAD: usize = 6;
const JOB_LABEL: &str = "job-name";
/// Kubernetes cuts a Job's name to this length, and adds a dash and five letters to name its pod.
const LONGEST_POD_PREFIX: usize = 57;
const POD_SUFFIX: usize = 6;

impl<'a> Walk<'a, '_, '_> {
    pub fn quote_pods_of_the_holders(&mut self, node: &Node) {
        if self.holders.is_empty() {
            return;
        }
        let mut candidates = self.view.pods_on(node.name()).items;
        candidates.extend(self.pods_that_wait_for(node));
        for key in self.holders.iter().flat_map(|holder| holder.node_labels()) {
            candidates.extend(pods_labelled_for(node, key, self.view));
        }
        let mut by_workload = BTreeMap::<Workload, Vec<&Pod>>::new();
        for pod in candidates {
            if !self.holders_working_by(pod, node).is_empty() {
                by_workload.entry(piece_of_work(pod)).or_default().push(pod);
            }
        }
        for (workload, mut pods) in by_workload.into_iter().take(MOST_WORKLOADS) {
            pods.sort_by_key(|pod| (Reverse(pod.meta.creation_timestamp), &pod.meta.name));
            pods.dedup_by_key(|pod| &pod.meta.name);
            let holders = pods.first().map(|pod| self.holders_working_by(pod, node)).unwrap_or_default();
            let link = Link::first(Via::Holder, Relevance::Node).held_by(holders).ending_in(Cause::Worker);
            // A controller only happens to run here, and is judged with all its replicas.
            if workload.kind != WorkloadKind::Deployment {
                self.quote_tries(&pods, &link);
            }
        }
    }

    fn holders_working_by(&self, pod: &Pod, node: &Node) -> Vec<ClaimId> {
        self.holders_where(|holder| match holder.node_labels().find_map(|key| pod.meta.label(key)) {
            Some(name) => name == node.name(),
            None => holder.runs(pod),
        })
    }

    /// `pods` are of one workload, the newest first. One that has ended tells nothing once there is a newer one.
    fn quote_tries(&mut self, pods: &[&'a Pod], link: &Link) {
        let Some((newest, older)) = pods.split_first() else { return };
        if !self.visit(&newest.meta.reference()) {
            return;
        }
        let mut failed = older.to_vec();
        failed.retain(|pod| pod.phase == PodPhase::Failed && !pod.meta.is_a_daemons());
        let has_succeeded = newest.phase == PodPhase::Succeeded;
        // A retry is no step.
        if failed.is_empty() || has_succeeded {
            self.add_steps_of_a_pod(newest, link);
        }
        if failed.len() >= MANY_TIMES as usize && !has_succeeded {
            self.add_failed_tries(&failed, link);
        }
        self.quote_worker(newest, link);
        let is_not_retried = |pod: &&&Pod| !pod.is_finished() || has_failed_beside(pod, newest);
        for pod in older.iter().filter(is_not_retried).take(MOST_OF_A_WORKLOAD) {
            if self.visit(&pod.meta.reference()) {
                self.add_steps_of_a_pod(pod, link);
                self.quote_worker(pod, link);
            }
        }
    }

    fn quote_worker(&mut self, pod: &Pod, link: &Link) {
        // The pods of a kubelet that is silent only look unready.
        let is_on_a_silent_node = self.node().is_some_and(|node| node.is_silent() && pod.node == node.name());
        if is_on_a_silent_node || !says::pod::is_unwell(pod, self.now) {
            return;
        }
        let is_outgoing = self.is_about_to_be_replaced(pod);
        for mut statement in self.statements_of(pod) {
            if is_outgoing {
                statement.fails_work_after = statement.fails_work_after.map(|own| own.max(Patience::Start));
            }
            self.add_with_look(&pod.meta.reference(), link, statement, says::pod::look(pod, self.now));
        }
    }

    /// An upgrade may have begun just because the old pod fails.
    fn is_about_to_be_replaced(&self, pod: &Pod) -> bool {
        self.holders.iter().any(|holder| {
            let times = holder.start.exact().zip(pod.meta.creation_timestamp);
            holder.works_through(pod)
                && times.is_some_and(|(start, made)| start.duration_since(made) > LONGEST_START)
        })
    }

    fn add_failed_tries(&mut self, failed: &[&'a Pod], link: &Link) {
        let (Some(last), Some(first)) = (failed.first(), failed.last()) else { return };
        let mut text = format!("failed {} times", failed.len());
        if let Some(statement) = self.statements_of(last).first() {
            text += &format!("; {}", statement.text);
        }
        let statement = Statement::failure(&text, Patience::None)
            .about(Topic::Repetition)
            .since(first.meta.creation_timestamp)
            .happened(last.meta.creation_timestamp);
        self.add_with_look(&last.meta.reference(), link, statement, says::pod::look(last, self.now));
    }

    fn add_steps_of_a_pod(&mut self, pod: &Pod, link: &Link) {
        let path = pod.meta.reference().path();
        let created = self.unless_restored(pod.meta.creation_timestamp);
        self.add_movement(link, created, format!("its {path} was created"));
        let mut started = None;
        for container in pod.init_containers.iter().chain(&pod.containers) {
            // A restart is no step.
            if container.restarts == 0 {
                started = started.max(container.running_since);
            }
        }
        self.add_movement(link, started, format!("its {path} started"));
    }

    /// A Job's pods may be gone, while their Events still tell why.
    pub fn quote_pods_of_the_job(&mut self, job: &Generic, link: &Link) {
        let namespace = &job.meta.namespace;
        let link = link.then(Via::Owned).ending_in(Cause::Worker);
        // One list serves all the Jobs of the namespace.
        self.view.require(Query::all(Kind::Pod).within(namespace).labelled(Selector::exists(JOB_LABEL))).ok();
        let selector = Selector::equals(JOB_LABEL, job.name());
        let mut pods = self.view.selected::<Pod>(Kind::Pod, namespace, &selector, ("any", |_| true));
        pods.sort_by_key(|pod| Reverse(pod.meta.creation_timestamp));
        if pods.is_empty() {
            self.quote_the_last_gone_pod(job, &link);
        } else {
            self.quote_tries(&pods, &link);
        }
    }

    fn quote_the_last_gone_pod(&mut self, job: &Generic, link: &Link) {
        let namespace = &job.meta.namespace;
        let prefix = format!("pod/{}", job.name().chars().take(LONGEST_POD_PREFIX).collect::<String>());
        let mut events = self.reader.events_starting_with(&prefix, namespace);
        events.retain(|event| event.about.len() <= prefix.len() + POD_SUFFIX);
        let Some(last) = events.iter().copied().max_by_key(|event| event.time) else { return };
        events.retain(|event| event.about == last.about);
        let name = last.about.trim_start_matches("pod/").to_owned();
        let pod = ObjectRef { kind: Kind::Pod, namespace: namespace.clone(), name };
        let look = Hint::look(["events", "--for", &last.about]).within(namespace);
        let all = self.series(events);
        for statement in says::pod::of_a_gone_pod(&all, self.now) {
            self.add_with_look(&pod, link, statement, look.clone());
        }
    }
}

/// Pods with no owner and the same labels are tries at the same work.
fn piece_of_work(pod: &Pod) -> Workload {
    let mut workload = Workload::of(pod);
    if workload.kind == WorkloadKind::BarePod {
        workload.name = Selector::from(&pod.meta.labels).to_string();
    }
    workload
}

/// A pod with no owner that failed after `newer` was made is not what `newer` tries again.
fn has_failed_beside(pod: &Pod, newer: &Pod) -> bool {
    let ended = pod.containers.iter().filter_map(|container| container.failure.as_ref()?.time).max();
    pod.phase == PodPhase::Failed && pod.meta.owners.is_empty() && ended > newer.meta.creation_timestamp
}

/// A pod that cannot be scheduled is on no node, so it is found by its label. One list serves all nodes.
fn pods_labelled_for<'a>(node: &Node, key: &str, view: &View<'a>) -> Vec<&'a Pod> {
    let by_node = view.remember(format!("pods by {key}"), || {
        let mut by_node = HashMap::<String, Vec<ObjectRef>>::new();
        for pod in view.list::<Pod>(Query::all(Kind::Pod).labelled(Selector::exists(key))).items {
            let name = pod.meta.label(key).unwrap_or_default();
            by_node.entry(name.to_owned()).or_default().push(pod.meta.reference());
        }
        by_node
    });
    by_node.get(node.name()).into_iter().flatten().filter_map(|pod| view.at_hand(pod)).collect()
}
