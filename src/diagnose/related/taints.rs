//! Finds why a taint that should pass has stayed: its program is gone, is down, or needs a pod that the taint keeps out.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::holder::SHARED_NAMESPACES;
use super::link::{Cause, Link};
use super::pods::is_a_daemon;
use super::says::{self, LONGEST_START, Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Topic, Via, Weight};
use crate::plan::Hint;
use crate::programs::is_explained;
use crate::rules::controller::replicas_of;
use crate::snapshot::{DaemonSet, Deployment, Kind, Lease, Node, Pod, PodPhase, Query, Selector, Taint};

const CLOUD_DOMAIN: &str = "node.cloudprovider.kubernetes.io";
const CLOUD_CONTROLLERS: [&str; 3] = ["cloud-controller", "cloud-provider", "ccm"];
/// In a key's domain, these name no program.
const COMMON: [&str; 9] = ["agent", "cloud", "cluster", "csi", "k8s", "node", "nodes", "startup", "x-k8s"];
const MOST_WORKLOADS: usize = 4;
const MOST_KEPT_OUT: usize = 2;

impl<'a> Walk<'a, '_, '_> {
    /// An agent that is not ready may wait for a pod of its own program, which waits for the agent to lift the taint.
    pub fn find_deadlocks(&mut self, node: &Node) {
        if node.is_silent() {
            return;
        }
        for taint in node.taints.iter().filter(|taint| taint.is_meant_to_pass()) {
            let mut agents = self.view.pods_on(node.name()).items;
            agents.retain(|pod| is_a_daemon(pod) && self.runs_and_is_not_ready(pod));
            let Some(agent) = agents.into_iter().find(|agent| !self.needed_by(agent, taint, node).is_empty())
            else {
                continue;
            };
            for pod in self.needed_by(agent, taint, node).into_iter().take(MOST_KEPT_OUT) {
                self.add_deadlock(pod, agent, taint);
            }
        }
    }

    /// One that crashes or cannot start has a trouble of its own.
    fn runs_and_is_not_ready(&self, pod: &Pod) -> bool {
        pod.phase == PodPhase::Running && !pod.ready_condition && pod.lasting_failure(self.now).is_none()
    }

    /// The pods of the agent's program that the taint keeps out, the likeliest first.
    fn needed_by(&self, agent: &Pod, taint: &Taint, node: &Node) -> Vec<&'a Pod> {
        let mut pods = self.view.pods_on("").items;
        pods.retain(|pod| are_of_one_program(pod, agent) && is_kept_out(pod, taint, node));
        // An agent talks to a server, and seldom to a controller.
        pods.sort_by_key(|pod| pod.meta.name.contains("controller"));
        // What must run before the network does listens on the host, and tolerates more.
        pods.sort_by_key(|pod| {
            Reverse(pod.needs.as_ref().map(|needs| (!needs.host_ports.is_empty(), needs.tolerations.len())))
        });
        pods
    }

    fn add_deadlock(&mut self, pod: &Pod, agent: &Pod, taint: &Taint) {
        let text = format!(
            "Pending: it does not tolerate {}; a deadlock if the unready {} needs it",
            taint.key,
            agent.meta.reference().path()
        );
        let since = pod.unschedulable_since.or(pod.meta.creation_timestamp);
        let weight = if self.has_lasted(since) { Weight::Failure } else { Weight::Waiting };
        let statement = Statement::new(weight, &text).about(Topic::Disagreement).since(since);
        let reference = pod.meta.reference();
        let look = Hint::describe(&reference)
            .to(format!("let that pod tolerate {}, in the settings of whatever installs it", taint.key));
        self.visit(&reference);
        let link = Link::first(Via::KeptOut, Relevance::Node).ending_in(Cause::Disagreement);
        self.add_with_look(&reference, &link, statement, look);
    }

    fn has_lasted(&self, since: Option<Timestamp>) -> bool {
        since.is_some_and(|since| self.now.duration_since(since) >= LONGEST_START)
    }

    /// The program is found by the domain of the taint's key. That is a guess, so it blames no holder.
    pub fn check_programs_of_taints(&mut self, node: &Node) {
        for taint in node.taints.iter().filter(|taint| taint.is_meant_to_pass()) {
            let names = program_names(taint);
            let is_a_holders = !self.holders.is_empty() && is_explained(&taint.key, node, self.view.config());
            if names.is_empty() || is_a_holders || node.is_silent() {
                continue;
            }
            if !names.iter().any(|name| self.check_program(name, taint, node)) {
                self.find_that_it_is_gone(&names, taint, node);
            }
        }
    }

    /// False if no workload has that name.
    fn check_program(&mut self, name: &str, taint: &Taint, node: &Node) -> bool {
        let mut sets = self.view.all::<DaemonSet>(Kind::DaemonSet).items;
        sets.retain(|set| has_the_word(&set.meta.name, name));
        // A program's main part has the shortest name.
        sets.sort_by_key(|set| set.meta.name.len());
        let mut deployments = self.view.all::<Deployment>(Kind::Deployment).items;
        deployments.retain(|deployment| has_the_word(&deployment.meta.name, name));
        deployments.sort_by_key(|deployment| deployment.meta.name.len());

        let mut pods = Vec::new();
        for set in sets.iter().take(MOST_WORKLOADS) {
            if is_the_clouds(taint) {
                pods.extend(self.pods_labelled(&set.meta.namespace, &Selector::from(&set.match_labels)));
            } else {
                pods.extend(self.view.pods_on(node.name()).items.into_iter().filter(|pod| set.owns(pod)));
            }
        }
        // An agent that is missing or unwell speaks for itself.
        let agents_are_well = pods.iter().all(|pod| !says::pod::is_unwell(pod, self.now));
        if !is_the_clouds(taint) && !sets.is_empty() && (pods.is_empty() || !agents_are_well) {
            return true;
        }
        let link = Link { is_a_guess: true, ..Link::first(Via::Reference, Relevance::Node) };
        for deployment in deployments.iter().take(MOST_WORKLOADS) {
            if self.check_deployment(
                deployment,
                &replicas_of(deployment, self.view),
                false,
                &link,
                Patience::Start,
            ) {
                return true;
            }
            pods.extend(
                self.pods_labelled(&deployment.meta.namespace, &Selector::from(&deployment.pod_labels)),
            );
        }
        if let Some(pod) = pods.iter().find(|pod| !says::pod::is_unwell(pod, self.now)) {
            self.add_idle_program(pod, taint, node, &link);
        } else if let Some(pod) = pods.first() {
            self.quote_pod(pod, &link);
        }
        !sets.is_empty() || !deployments.is_empty()
    }

    fn pods_labelled(&self, namespace: &str, selector: &Selector) -> Vec<&'a Pod> {
        if selector.is_empty() {
            return Vec::new();
        }
        self.view.selected(Kind::Pod, namespace, selector, ("any", |_| true))
    }

    fn add_idle_program(&mut self, pod: &Pod, taint: &Taint, node: &Node, link: &Link) {
        let text = format!("it is ready, and has not removed the taint {}", taint.key);
        let statement = Statement::new(Weight::Waiting, &text).since(tainted_since(taint, node));
        let look = match &pod.containers[..] {
            [container] => Hint::logs(pod, container),
            _ => Hint::look(["logs", &pod.meta.name])
                .within(&pod.meta.namespace)
                .with_switch("--all-containers"),
        };
        self.visit(&pod.meta.reference());
        // Whatever else waits says more.
        let link = Link { depth: 0, ..link.clone() };
        self.add_with_look(
            &pod.meta.reference(),
            &link,
            statement,
            look.to("to see why it leaves the taint"),
        );
    }

    /// A domain may be a company's, and a program may run elsewhere. So it must have left a trace under that name.
    fn find_that_it_is_gone(&mut self, names: &[&str], taint: &Taint, node: &Node) {
        let is_all_read = [Kind::DaemonSet, Kind::Deployment]
            .iter()
            .all(|kind| self.view.require(Query::all(*kind)).is_ok());
        if !is_all_read || self.view.filter().is_some() || is_the_clouds(taint) {
            return;
        }
        for name in names {
            if self.view.pods_on(node.name()).items.iter().any(|pod| has_the_word(&pod.meta.name, name)) {
                return;
            }
            let mut leases = self.view.list::<Lease>(Query::all(Kind::Lease).within("kube-system")).items;
            leases.retain(|lease| has_the_word(&lease.meta.name, name));
            let lease = leases.into_iter().max_by_key(|lease| lease.renewed);
            let writes = node.last_writes.iter().filter(|(manager, _)| has_the_word(manager, name));
            let last_act = writes.map(|(_, time)| *time).max().max(lease.and_then(|lease| lease.renewed));
            if self.has_lasted(last_act) {
                return self.add_gone_program(name, lease, last_act, taint, node);
            }
        }
    }

    fn add_gone_program(
        &mut self,
        name: &str,
        lease: Option<&Lease>,
        last_act: Option<Timestamp>,
        taint: &Taint,
        node: &Node,
    ) {
        let text = format!("{name} seems gone: it has no DaemonSet or Deployment");
        let (object, statement) = match lease {
            Some(lease) => {
                let text = format!("{text}, and nobody renews this Lease");
                (lease.meta.reference(), Statement::new(Weight::Failure, &text))
            }
            None => (node.meta.reference(), Statement::new(Weight::Waiting, &text)),
        };
        let look = Hint::kubectl(["taint", "node", node.name(), &format!("{}-", taint.key)])
            .to(format!("install {name} again or, if it is gone for good, remove its taint"));
        self.visit(&object);
        let link = Link::first(Via::Reference, Relevance::Node).ending_in(Cause::Absence);
        self.add_with_look(&object, &link, statement.about(Topic::Absence).since(last_act), look);
    }
}

fn is_the_clouds(taint: &Taint) -> bool {
    taint.key.split_once('/').is_some_and(|(domain, _)| domain == CLOUD_DOMAIN)
}

/// What the taint's program may be called, the likeliest first: `ebs` and `aws`, for `ebs.csi.aws.com/not-ready`.
fn program_names(taint: &Taint) -> Vec<&str> {
    if is_the_clouds(taint) {
        return CLOUD_CONTROLLERS.to_vec();
    }
    let Some((domain, _)) = taint.key.split_once('/') else { return Vec::new() };
    let mut names: Vec<&str> = domain.split('.').collect();
    if names.contains(&"kubernetes") {
        return Vec::new();
    }
    if names.len() > 1 {
        names.pop();
    }
    names.retain(|name| name.len() > 2 && !COMMON.contains(name));
    names
}

fn has_the_word(name: &str, word: &str) -> bool {
    format!("-{name}-").contains(&format!("-{word}-"))
}

/// Few taints have a time.
fn tainted_since(taint: &Taint, node: &Node) -> Option<Timestamp> {
    taint.time_added.or(node.condition("Ready").and_then(|ready| ready.since))
}

/// Where everyone has pods, their names must also begin alike.
fn are_of_one_program(pod: &Pod, agent: &Pod) -> bool {
    let is_shared = SHARED_NAMESPACES.contains(&pod.meta.namespace.as_str());
    let begin_alike = pod.meta.name.split('-').next() == agent.meta.name.split('-').next();
    pod.meta.namespace == agent.meta.namespace && !is_a_daemon(pod) && (!is_shared || begin_alike)
}

/// The scheduler may not name the taint.
fn is_kept_out(pod: &Pod, taint: &Taint, node: &Node) -> bool {
    let Some(needs) = &pod.needs else { return false };
    pod.unschedulable.contains("taint")
        && needs.nodes.admits(node.name(), &node.meta.labels)
        && !needs.tolerations.iter().any(|one| one.covers(&taint.key, &taint.value, &taint.effect))
}
