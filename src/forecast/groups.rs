//! Finds the pods that work as one group, such as the workers of a training job.
//!
//! A group is told by the table of known kinds, or else by its shape: the pods that one pod owns, or the pods of one
//! operator's object that run to completion.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::services::is_active;
use crate::programs::group_kinds::{GROUP_KINDS, GroupKind, Loss};
use crate::rules::drain::DrainRules;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Kind, Meta, Node, Owner, Pod, Query, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GroupId<'a> {
    namespace: &'a str,
    shape: Shape<'a>,
    name: &'a str,
    part: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Shape<'a> {
    /// With its place in [`GROUP_KINDS`].
    Known(usize),
    OwnedByAPod,
    /// With the type of the operator's object.
    RunsToCompletion {
        api_version: &'a str,
        kind: &'a str,
    },
}

impl GroupId<'_> {
    fn kind(&self) -> Option<&'static GroupKind> {
        if let Shape::Known(index) = self.shape { GROUP_KINDS.get(index) } else { None }
    }

    /// Whether its owner may have other groups, which go on without it.
    pub fn is_a_part(&self) -> bool {
        !self.part.is_empty()
    }
}

pub(super) struct Group<'a> {
    pub id: GroupId<'a>,
    /// What it is reported as.
    pub workload: Workload,
    pub members: Vec<&'a Pod>,
    /// The pod without which the others stop.
    leader: Option<&'a Pod>,
}

impl<'a> Group<'a> {
    pub fn is_led_by(&self, pod: &Pod) -> bool {
        let is_outlasted = self.id.kind().is_some_and(|kind| kind.outlasts_its_leader(pod));
        self.leader.is_some_and(|leader| std::ptr::eq(leader, pod)) && !is_outlasted
    }

    pub fn loss_of(&self, pod: &Pod) -> Loss {
        match self.id.kind() {
            _ if self.is_led_by(pod) => Loss::TheGroup,
            Some(kind) => kind.loss,
            None if self.id.shape == Shape::OwnedByAPod => Loss::OnlyItsTasks,
            None => Loss::PerhapsTheGroup,
        }
    }

    /// An unknown operator may move a lone pod with no loss, as it does a virtual machine.
    pub fn may_be_migrated(&self) -> bool {
        matches!(self.id.shape, Shape::RunsToCompletion { .. }) && self.members.len() == 1
    }

    /// A replica or a Job's pod that is alone in its group is judged as what it is.
    fn is_one_ordinary_pod(&self) -> bool {
        let [only] = self.members[..] else { return false };
        let workload = Workload::of(only);
        let is_a_mere_mark =
            self.id.is_a_part() || self.id.kind().is_some_and(|kind| kind.is_only_for_scheduling);
        is_a_mere_mark || workload.has_replicas() || workload.kind == WorkloadKind::Job
    }
}

/// The operator's object that controls each Job, under the Job's namespace and name.
type OperatorsOfJobs<'a> = HashMap<(&'a str, &'a str), &'a Owner>;

#[derive(Default)]
pub(super) struct Groups<'a> {
    by_id: HashMap<GroupId<'a>, Group<'a>>,
    operators_of_jobs: OperatorsOfJobs<'a>,
    /// The names of the pods in all the groups of each owner.
    pods_by_workload: HashMap<Workload, HashSet<&'a str>>,
}

impl<'a> Groups<'a> {
    /// Of the pods that can be read. Jobs are read only in the namespaces of those that run on these nodes.
    pub fn read(nodes: &[&'a Node], view: &View<'a>) -> Self {
        let mut pods = view.list::<Pod>(Query::all(Kind::Pod)).items;
        pods.retain(|pod| is_active(pod) && !pod.meta.is_a_daemons());
        let mut groups = Groups { operators_of_jobs: operators_of_jobs(nodes, view), ..Groups::default() };
        let mut members: HashMap<GroupId, Vec<&Pod>> = HashMap::default();
        for pod in &pods {
            for id in groups.memberships(pod) {
                members.entry(id).or_default().push(pod);
            }
        }
        let mut owning_pods = HashMap::default();
        for pod in pods {
            if let Some(owned) = members.get_mut(&id_of_the_pods_owned_by(pod)) {
                owned.push(pod);
                owning_pods.insert(id_of_the_pods_owned_by(pod), pod);
            }
        }
        for (id, members) in members {
            let known_leader =
                members.iter().find(|pod| id.kind().is_some_and(|kind| kind.is_the_leader(pod)));
            let leader = known_leader.or(owning_pods.get(&id)).copied();
            let group = Group { id, workload: workload_of(id, &members, leader), members, leader };
            let names = group.members.iter().map(|pod| pod.meta.name.as_str());
            groups.pods_by_workload.entry(group.workload.clone()).or_default().extend(names);
            if !group.is_one_ordinary_pod() {
                groups.by_id.insert(id, group);
            }
        }
        groups
    }

    fn memberships(&self, pod: &'a Pod) -> Vec<GroupId<'a>> {
        let namespace = pod.meta.namespace.as_str();
        let mut ids = Vec::new();
        for (index, kind) in GROUP_KINDS.iter().enumerate() {
            let Some(name) = kind.group_name(pod) else { continue };
            let Some(part) = kind.part_label.map_or(Some(""), |key| pod.meta.label(key)) else { continue };
            if !(kind.is_only_for_scheduling && Workload::of(pod).has_replicas()) {
                ids.push(GroupId { namespace, shape: Shape::Known(index), name, part });
            }
        }
        let Some(controller) = pod.meta.controller() else { return ids };
        if controller.kind == "Pod" && controller.api_version == "v1" {
            ids.push(GroupId { namespace, shape: Shape::OwnedByAPod, name: &controller.name, part: "" });
        } else if let Some(owner) = self.operator_of_its_work(pod) {
            let shape = Shape::RunsToCompletion { api_version: &owner.api_version, kind: &owner.kind };
            ids.push(GroupId { namespace, shape, name: &owner.name, part: "" });
        }
        ids
    }

    /// The operator's object for which the pod runs to completion, directly or through a Job.
    fn operator_of_its_work(&self, pod: &'a Pod) -> Option<&'a Owner> {
        if let Some(job) = job_of(pod) {
            return self.operators_of_jobs.get(&(pod.meta.namespace.as_str(), job.name.as_str())).copied();
        }
        pod.meta
            .controller()
            .filter(|_| !pod.restart_policy.is_always() && Workload::of(pod).is_an_operators())
    }

    pub fn size_of(&self, workload: &Workload) -> Option<usize> {
        self.pods_by_workload.get(workload).map(HashSet::len)
    }

    /// The group that says what the loss of this pod does.
    pub fn of(&self, pod: &'a Pod) -> Option<&Group<'a>> {
        if self.by_id.is_empty() {
            return None;
        }
        let mut ids = self.memberships(pod);
        // A pod that owns others takes them with it, which is worse than what it does to a group that it is in by shape.
        let known = ids.iter().take_while(|id| id.kind().is_some()).count();
        ids.insert(known, id_of_the_pods_owned_by(pod));
        ids.iter().find_map(|id| self.by_id.get(id))
    }
}

fn id_of_the_pods_owned_by(pod: &Pod) -> GroupId<'_> {
    GroupId { namespace: &pod.meta.namespace, shape: Shape::OwnedByAPod, name: &pod.meta.name, part: "" }
}

fn job_of(pod: &Pod) -> Option<&Owner> {
    pod.meta.controller().filter(|owner| owner.kind == "Job" && owner.api_version == "batch/v1")
}

fn operators_of_jobs<'a>(nodes: &[&'a Node], view: &View<'a>) -> OperatorsOfJobs<'a> {
    let mut namespaces = BTreeSet::new();
    for pod in nodes.iter().flat_map(|node| view.pods_on(node.name()).items) {
        if is_active(pod) && job_of(pod).is_some() {
            namespaces.insert(&pod.meta.namespace);
        }
    }
    let mut operators = OperatorsOfJobs::default();
    for namespace in namespaces {
        for job in view.list::<Meta>(Query::all(Kind::Job).within(namespace)).items {
            if Workload::owning(job).is_some_and(|owner| owner.is_an_operators())
                && let Some(owner) = job.controller()
            {
                operators.insert((&job.namespace, &job.name), owner);
            }
        }
    }
    operators
}

fn workload_of(id: GroupId, members: &[&Pod], leader: Option<&Pod>) -> Workload {
    let named = |api_version: &str, kind: &str| Workload {
        namespace: id.namespace.to_owned(),
        kind: WorkloadKind::Other { kind: kind.to_owned(), api_version: api_version.to_owned() },
        name: id.name.to_owned(),
    };
    if let Some((api_version, kind)) = id.kind().and_then(|kind| kind.owner) {
        return named(api_version, kind);
    }
    if let Shape::RunsToCompletion { api_version, kind } = id.shape {
        return named(api_version, kind);
    }
    let mut controllers = leader.iter().chain(members).map(|pod| Workload::of(pod));
    if let Some(operators) = controllers.clone().find(Workload::is_an_operators) {
        return operators;
    }
    match controllers.next() {
        Some(first) if leader.is_some() || first.kind != WorkloadKind::BarePod => first,
        _ => named("", "PodGroup"),
    }
}

/// For each group that a drain would stop, and that is on several of these nodes: those nodes.
/// A node that has pods of several groups goes with the largest.
pub(crate) fn nodes_of_each_group<'a>(
    nodes: &[&'a Node],
    rules: &DrainRules,
    view: &View<'a>,
) -> Vec<Vec<&'a Node>> {
    let groups = view.optional(|| Groups::read(nodes, view));
    let mut by_group: BTreeMap<GroupId, Vec<&Node>> = BTreeMap::new();
    for node in nodes {
        let mut found = BTreeSet::new();
        for pod in view.optional(|| view.pods_on(node.name())).items {
            let Some(group) = groups.of(pod).filter(|_| is_active(pod) && rules.may_evict(pod)) else {
                continue;
            };
            if group.loss_of(pod) >= Loss::PerhapsTheGroup {
                found.insert((group.members.len(), group.id));
            }
        }
        if let Some((_, largest)) = found.last() {
            by_group.entry(*largest).or_default().push(node);
        }
    }
    by_group.into_values().filter(|nodes| nodes.len() > 1).collect()
}
