//! Whose a pod is: the workload that makes it, and the owners above that.

use std::fmt;

use crate::plan::Hint;
use crate::snapshot::{
    ApiType, DaemonSet, Deployment, Generic, Kind, Meta, ObjectRef, Owner, Pod, Query, View,
};

/// Owners may form a circle.
const LONGEST_CHAIN: usize = 5;

/// One link in a pod's chain of owners.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Workload {
    pub namespace: String,
    pub kind: WorkloadKind,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum WorkloadKind {
    DaemonSet,
    Deployment,
    Job,
    /// A pod with no controller, which is its own workload.
    BarePod,
    /// One that belongs to no Deployment.
    ReplicaSet,
    StatefulSet,
    /// Another pod controls it, as Spark's driver does its executors.
    OwningPod,
    Other {
        kind: String,
        api_version: String,
    },
}

impl Workload {
    /// What makes the pod and its like. It reads nothing.
    pub fn of(pod: &Pod) -> Self {
        let namespace = pod.meta.namespace.clone();
        let Some(owner) = pod.meta.controller() else {
            return Workload { namespace, kind: WorkloadKind::BarePod, name: pod.meta.name.clone() };
        };
        // A Deployment names each ReplicaSet after itself and the hash with which it labels the pods.
        if owner.kind == "ReplicaSet"
            && let Some(hash) = pod.meta.label("pod-template-hash")
            && let Some(name) = owner.name.strip_suffix(&format!("-{hash}"))
        {
            return Workload { namespace, kind: WorkloadKind::Deployment, name: name.to_owned() };
        }
        Workload::from_reference(owner, &namespace)
    }

    /// The top of the pod's chain of owners, as far as that can be read.
    pub fn top_of(pod: &Pod, view: &View) -> Self {
        let mut top = Workload::of(pod);
        if top.kind == WorkloadKind::BarePod {
            top = Workload::owning(&pod.meta).unwrap_or(top);
        }
        for _ in 0..LONGEST_CHAIN {
            match view.optional(|| top.object(view)).and_then(Workload::owning) {
                Some(owner) => top = owner,
                None => break,
            }
        }
        top
    }

    /// Some operators own an object without calling themselves its controller.
    pub fn owning(object: &Meta) -> Option<Self> {
        let owner = object.controller().or(object.owners.first())?;
        Some(Workload::from_reference(owner, &object.namespace))
    }

    fn from_reference(owner: &Owner, namespace: &str) -> Self {
        let group = owner.api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let kind = match (group, owner.kind.as_str()) {
            ("apps", "DaemonSet") => WorkloadKind::DaemonSet,
            ("apps", "Deployment") => WorkloadKind::Deployment,
            ("apps", "ReplicaSet") => WorkloadKind::ReplicaSet,
            ("apps", "StatefulSet") => WorkloadKind::StatefulSet,
            ("batch", "Job") => WorkloadKind::Job,
            ("", "Pod") => WorkloadKind::OwningPod,
            _ => WorkloadKind::Other { kind: owner.kind.clone(), api_version: owner.api_version.clone() },
        };
        Workload { namespace: namespace.to_owned(), kind, name: owner.name.clone() }
    }

    fn object<'a>(&self, view: &View<'a>) -> Option<&'a Meta> {
        match self.kind {
            WorkloadKind::Deployment => Some(&self.deployment(view)?.meta),
            WorkloadKind::DaemonSet => {
                Some(&view.first::<DaemonSet>(self.query(Kind::DaemonSet)).found()?.meta)
            }
            WorkloadKind::StatefulSet => {
                self.known_object(Kind::StatefulSet, view).or_else(|| self.object_of_any_kind(view))
            }
            _ => self.object_of_any_kind(view),
        }
    }

    /// A snapshot file has every StatefulSet by its own kind, and only a few as objects of any kind.
    fn known_object<'a>(&self, kind: Kind, view: &View<'a>) -> Option<&'a Meta> {
        view.at_hand(&ObjectRef { kind, namespace: self.namespace.clone(), name: self.name.clone() })
    }

    /// The query for its own object, which is of this kind.
    pub fn query(&self, kind: Kind) -> Query {
        Query::all(kind).within(&self.namespace).named(&self.name)
    }

    fn object_of_any_kind<'a>(&self, view: &View<'a>) -> Option<&'a Meta> {
        let type_name = self.type_name();
        if !Generic::is_worth_reading(&type_name) {
            return None;
        }
        view.require(Query::all(Kind::ApiType)).ok();
        let served = view.at_hand::<ApiType>(&ApiType::named(&type_name).meta.reference())?;
        let query = Query::generic(&type_name);
        view.require(if served.namespaced { query.within(&self.namespace) } else { query }).ok();
        let named = view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/{}", self.name));
        let is_in_reach = |meta: &Meta| meta.namespace.is_empty() || meta.namespace == self.namespace;
        Some(&named.into_iter().find(|one| one.name() == self.name && is_in_reach(&one.meta))?.meta)
    }

    fn deployment<'a>(&self, view: &View<'a>) -> Option<&'a Deployment> {
        if self.kind != WorkloadKind::Deployment {
            return None;
        }
        // Any assessment of a node has read them all already.
        let all = Query::all(Kind::Deployment);
        view.require(all.clone()).ok();
        view.first(all.within(&self.namespace).named(&self.name)).found()
    }

    /// Whether an operator, and not Kubernetes itself, looks after it.
    pub fn is_an_operators(&self) -> bool {
        matches!(&self.kind, WorkloadKind::Other { api_version, .. } if api_version.contains('.'))
    }

    /// Whether Kubernetes itself replaces each pod that goes by one that is just as good.
    pub fn has_replicas(&self) -> bool {
        match &self.kind {
            WorkloadKind::Deployment | WorkloadKind::ReplicaSet | WorkloadKind::StatefulSet => true,
            WorkloadKind::Other { kind, api_version } => {
                kind == "ReplicationController" && api_version == "v1"
            }
            WorkloadKind::DaemonSet | WorkloadKind::Job | WorkloadKind::BarePod | WorkloadKind::OwningPod => {
                false
            }
        }
    }

    fn kind_name(&self) -> &str {
        match &self.kind {
            WorkloadKind::DaemonSet => "DaemonSet",
            WorkloadKind::Deployment => "Deployment",
            WorkloadKind::Job => "Job",
            WorkloadKind::BarePod | WorkloadKind::OwningPod => "Pod",
            WorkloadKind::ReplicaSet => "ReplicaSet",
            WorkloadKind::StatefulSet => "StatefulSet",
            WorkloadKind::Other { kind, .. } => kind,
        }
    }

    /// `deployment.apps`.
    pub fn type_name(&self) -> String {
        let api_version = match &self.kind {
            WorkloadKind::Other { api_version, .. } => api_version,
            WorkloadKind::BarePod | WorkloadKind::OwningPod => "v1",
            WorkloadKind::Job => "batch/v1",
            _ => "apps/v1",
        };
        Generic::type_of(api_version, self.kind_name())
    }

    /// `deployment/web`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind_name().to_lowercase(), self.name)
    }

    pub fn describe(&self) -> Hint {
        Hint::look(["describe", &self.type_name(), &self.name]).within(&self.namespace)
    }
}

/// `StatefulSet db`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind_name(), self.name)
    }
}

/// A Deployment that only has the name of the pod's, and selects other pods, is none of its own.
pub(crate) fn deployment_of<'a>(pod: &Pod, view: &View<'a>) -> Option<&'a Deployment> {
    let deployment = view.optional(|| Workload::of(pod).deployment(view))?;
    deployment.selector.matches(&pod.meta.labels).then_some(deployment)
}
