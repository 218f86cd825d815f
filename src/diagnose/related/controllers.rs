//! Finds that the controller which must do a holder's work is not running, or is gone.

use jiff::Timestamp;

use super::holder::{Holder, deployments_of};
use super::link::{Cause, Link};
use super::says::event::MANY_TIMES;
use super::says::{self, LONGEST_START, Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Topic, Via, Weight};
use crate::claim::ClaimId;
use crate::plan::Hint;
use crate::rules::controller::{Controller, replicas_of};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Deployment, GapCause, Kind, Lease, Node, ObjectRef, Pod, Query, Selector, View};

/// What the cluster shows of one holder's controller.
struct Traces<'a> {
    holder: ClaimId,
    controller: Option<&'static Controller>,
    deployments: Vec<&'a Deployment>,
    /// Only where there is no Deployment.
    pods: Vec<&'a Pod>,
    /// Its Lease is being renewed, which proves that it runs, whatever its Deployment says.
    is_alive: bool,
    /// The newest, if it has long expired.
    old_lease: Option<&'a Lease>,
}

impl<'a> Walk<'a, '_, '_> {
    pub fn check_controllers(&mut self, node: &Node) {
        let all: Vec<Traces> =
            self.holders.iter().map(|holder| Traces::of(holder, node, self.view)).collect();
        // A controller that ran on this node is down for as long as the node reboots.
        let patience = if node.is_ready() { Patience::Start } else { Patience::Reboot };
        for traces in all {
            let link = Link::first(Via::Holder, Relevance::Node)
                .held_by(vec![traces.holder])
                .ending_in(Cause::Controller);
            let mut is_explained = self.quote_controller_pods(&traces.pods, &link, patience);
            for deployment in &traces.deployments {
                let pods = match traces.controller {
                    Some(controller) => controller.pods(deployment, self.view),
                    None => replicas_of(deployment, self.view),
                };
                is_explained |= self.check_deployment(deployment, &pods, traces.is_alive, &link, patience);
            }
            if let Some(lease) = traces.old_lease.filter(|_| !is_explained) {
                self.add_old_lease(lease, traces.deployments.first().copied(), &link);
            }
        }
    }

    /// Says whether it found the controller down.
    pub fn check_deployment(
        &mut self,
        deployment: &Deployment,
        pods: &[&Pod],
        is_alive: bool,
        link: &Link,
        patience: Patience,
    ) -> bool {
        if self.quote_controller_pods(pods, link, patience) {
            return true;
        }
        self.note_restarts_on_this_node(pods, link);
        if is_alive || deployment.ready_replicas > 0 || pods.iter().any(|pod| pod.ready_condition) {
            return false;
        }
        let statement = if deployment.replicas == 0 && pods.is_empty() {
            Statement::failure("its controller is scaled to 0", Patience::Moment)
        } else {
            let newest_pod = pods.iter().filter_map(|pod| pod.meta.creation_timestamp).max();
            let since = deployment.unavailable_since.or(newest_pod);
            self.outage("its controller has no ready replica", since, patience)
        };
        self.add(&deployment.meta.reference(), link, statement.about(Topic::NoController));
        true
    }

    /// A controller that reboots its own node may forget at each start how far it had got.
    fn note_restarts_on_this_node(&mut self, pods: &[&Pod], link: &Link) {
        let Some(node) = self.node() else { return };
        let keeps_starting_over = self
            .evidence
            .iter()
            .any(|one| one.statement.topic == Topic::Repetition && one.object == node.meta.reference());
        for pod in pods.iter().filter(|pod| keeps_starting_over && pod.node == node.name()) {
            let restarts =
                pod.containers.iter().map(|container| container.restarts).max().unwrap_or_default();
            if restarts >= MANY_TIMES {
                let text =
                    format!("its controller runs on this very node, and has restarted {restarts} times");
                self.add(&pod.meta.reference(), link, Statement::new(Weight::Waiting, &text));
            }
        }
    }

    /// Quotes a pod that says why no replica works, and says whether there is one.
    fn quote_controller_pods(&mut self, pods: &[&Pod], link: &Link, patience: Patience) -> bool {
        let mut replicas = pods.to_vec();
        replicas.retain(|pod| !pod.is_finished() && pod.meta.deletion_timestamp.is_none());
        if replicas.iter().any(|pod| !says::pod::is_unwell(pod, self.now)) {
            return false;
        }
        let Some(pod) = replicas.into_iter().max_by_key(|pod| pod.meta.creation_timestamp) else {
            return false;
        };
        let statements = self.statements_of(pod).into_iter();
        let Some(mut statement) = statements.rev().max_by_key(|statement| statement.weight) else {
            return false;
        };
        if statement.weight < Weight::Waiting {
            return false;
        }
        if !pod.unschedulable.is_empty() && patience == Patience::Reboot {
            statement.fails_work_after = statement.fails_work_after.map(|_| patience);
        }
        self.visit(&pod.meta.reference());
        let look = says::pod::look(pod, self.now);
        self.add_with_look(&pod.meta.reference(), link, statement.about(Topic::NoController), look);
        true
    }

    /// A controller that has been down for long has failed even a claim that is new.
    fn outage(&self, text: &str, since: Option<Timestamp>, patience: Patience) -> Statement {
        match since {
            Some(since) if self.now.duration_since(since) >= patience.duration() => {
                Statement::failure(text, Patience::None).since(Some(since))
            }
            Some(since) => Statement::new(Weight::Waiting, text).since(Some(since)),
            None => Statement::failure(text, patience),
        }
    }

    fn add_old_lease(&mut self, lease: &Lease, deployment: Option<&Deployment>, link: &Link) {
        let is_gone = deployment.is_none()
            && self.view.require(Query::all(Kind::Deployment)).is_ok()
            && self.view.filter().is_none();
        let text = if is_gone {
            "its controller is gone: no Deployment is left, and nobody renews this Lease"
        } else {
            "its controller has stopped renewing this Lease"
        };
        let look = match deployment {
            Some(deployment) => Hint::describe(&deployment.meta.reference()),
            None => Hint::look(["get", "deployments,pods"]).within(&lease.meta.namespace),
        };
        let statement =
            Statement::failure(text, Patience::None).about(Topic::NoController).since(lease.renewed);
        self.add_with_look(&lease.meta.reference(), link, statement, look);
    }
}

impl<'a> Traces<'a> {
    fn of(holder: &Holder, node: &Node, view: &View<'a>) -> Self {
        let deployments = deployments_of(holder, view);
        let mut pods = Vec::new();
        if deployments.is_empty() && !is_being_read(Kind::Deployment, view) {
            for selector in holder.programs.iter().flat_map(|program| &program.controller_pods) {
                pods.extend(pods_matching(selector, view));
            }
            // A dump may have a controller's pod without its Deployment.
            let is_a_replica =
                |pod: &&Pod| Workload::of(pod).kind == WorkloadKind::Deployment && holder.runs(pod);
            if view.require(Query::all(Kind::Deployment)).is_err() {
                pods.extend(view.pods_on(node.name()).items.into_iter().filter(is_a_replica));
            }
        }
        let mut leases = Vec::new();
        for name in lease_names(holder, deployments.iter().any(|one| one.ready_replicas > 0), view) {
            leases.extend(view.list::<Lease>(Query::all(Kind::Lease).named(&name)).items);
        }
        let newest = leases.into_iter().max_by_key(|lease| lease.renewed);
        let old_lease = newest.filter(|lease| is_abandoned(lease, holder, node, view.now()));
        let is_alive = newest.is_some_and(|lease| !lease.is_expired(view.now()));
        Traces {
            holder: holder.id.clone(),
            controller: holder.controller,
            deployments,
            pods,
            is_alive,
            old_lease,
        }
    }
}

fn is_being_read(kind: Kind, view: &View) -> bool {
    view.require(Query::all(kind)).is_err_and(|gap| gap.cause == GapCause::NotRead)
}

fn pods_matching<'a>(selector: &Selector, view: &View<'a>) -> Vec<&'a Pod> {
    let found = view.remember(format!("pods matching {selector}"), || {
        let pods = view.list::<Pod>(Query::all(Kind::Pod).labelled(selector.clone())).items;
        pods.into_iter().map(|pod| pod.meta.reference()).collect::<Vec<ObjectRef>>()
    });
    found.iter().filter_map(|pod| view.at_hand(pod)).collect()
}

/// Each name costs a request, so a Lease is asked for only where it can tell something new.
fn lease_names(holder: &Holder, has_a_ready_replica: bool, view: &View) -> Vec<String> {
    if let Some(controller) = holder.controller {
        let can_tell = controller.always_takes_its_lease || !has_a_ready_replica;
        return Vec::from_iter(can_tell.then(|| controller.lease.to_owned()));
    }
    if has_a_ready_replica || is_being_read(Kind::Deployment, view) {
        return Vec::new();
    }
    let mut names: Vec<String> = holder.programs.iter().flat_map(|program| program.leases.clone()).collect();
    if let ClaimId::UnknownWriter(writer) = &holder.id
        && let Some(name) = holder.names.first()
    {
        names.extend([writer.clone(), format!("{name}-leader-election")]);
    }
    names
}

fn is_abandoned(lease: &Lease, holder: &Holder, node: &Node, now: Timestamp) -> bool {
    let Some(renewed) = lease.renewed else { return false };
    if !lease.is_expired(now) || now.duration_since(renewed) < LONGEST_START {
        return false;
    }
    // A described controller has agents that write without it.
    if let Some(controller) = holder.controller {
        return controller.always_takes_its_lease;
    }
    // A program that has acted since then runs somewhere else, as when a platform has taken it over.
    let writes = node.last_writes.iter().filter(|(manager, _)| holder.is_called(manager));
    let last_act = writes.map(|(_, time)| *time).max().or(holder.start.exact());
    last_act.is_none_or(|time| time.duration_since(renewed) < LONGEST_START)
}
