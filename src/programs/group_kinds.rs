//! The programs that run pods in groups: how to tell a group's pods, and what the loss of one does.
//!
//! Each entry has the default behaviour of its program. A group of any other program is told by its shape.

use crate::snapshot::Pod;

pub(crate) struct GroupKind {
    /// Pods of one namespace are one group if the first of these that they have gives the same name.
    marks: &'static [Mark],
    /// A label whose values divide the pods of one name into several groups.
    pub part_label: Option<&'static str>,
    /// The API version and the kind of the group's owner, where no pod has that as its controller.
    pub owner: Option<(&'static str, &'static str)>,
    /// The label of the pod without which all the others stop.
    leader: Option<(&'static str, &'static str)>,
    /// The annotation that a leader has, as `true`, if the others outlast it.
    fault_tolerance: Option<&'static str>,
    /// What the loss of any other pod does.
    pub loss: Loss,
    /// Its marks are only for a scheduler, so the replicas of a Deployment or a StatefulSet may have them too.
    pub is_only_for_scheduling: bool,
}

enum Mark {
    Label(&'static str),
    Annotation(&'static str),
    /// The API group of the pod's controller, and the kinds in it.
    Controller(&'static str, &'static [&'static str]),
}

/// What stops with a pod. The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Loss {
    /// The group is made to go on without it, and repeats what the pod was doing.
    OnlyItsTasks,
    /// Its own work stops. Whether the others go on depends on what they run.
    PerhapsTheGroup,
    TheGroup,
}

const PLAIN: GroupKind = GroupKind {
    marks: &[],
    part_label: None,
    owner: None,
    leader: None,
    fault_tolerance: None,
    loss: Loss::PerhapsTheGroup,
    is_only_for_scheduling: false,
};

const RAY_CLUSTER: Mark = Mark::Label("ray.io/cluster");

/// A pod may be in groups of several kinds. The first of them says what its loss does.
pub(crate) static GROUP_KINDS: [GroupKind; 9] = [
    // Workers that only talk to parameter servers do not need each other.
    GroupKind { marks: &[Mark::Controller("kubeflow.org", &["TFJob"])], ..PLAIN },
    // The operator makes only the missing pod anew, but the others fail or hang in their next collective call.
    GroupKind {
        marks: &[
            Mark::Controller("kubeflow.org", &["PyTorchJob", "MPIJob", "XGBoostJob", "PaddleJob", "JAXJob"]),
            Mark::Label("training.kubeflow.org/job-name"),
        ],
        loss: Loss::TheGroup,
        ..PLAIN
    },
    // All of it stops once one of its Jobs fails.
    GroupKind {
        marks: &[Mark::Label("jobset.sigs.k8s.io/jobset-name")],
        owner: Some(("jobset.x-k8s.io/v1alpha2", "JobSet")),
        ..PLAIN
    },
    GroupKind {
        marks: &[Mark::Label("leaderworkerset.sigs.k8s.io/name")],
        part_label: Some("leaderworkerset.sigs.k8s.io/group-index"),
        owner: Some(("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet")),
        loss: Loss::TheGroup,
        ..PLAIN
    },
    // The hosts of one worker are deleted together.
    GroupKind {
        marks: &[RAY_CLUSTER],
        part_label: Some("ray.io/worker-group-replica-name"),
        loss: Loss::TheGroup,
        ..PLAIN
    },
    GroupKind {
        marks: &[RAY_CLUSTER],
        leader: Some(("ray.io/node-type", "head")),
        fault_tolerance: Some("ray.io/ft-enabled"),
        loss: Loss::OnlyItsTasks,
        ..PLAIN
    },
    GroupKind {
        marks: &[Mark::Label("spark-app-selector")],
        leader: Some(("spark-role", "driver")),
        loss: Loss::OnlyItsTasks,
        ..PLAIN
    },
    GroupKind { marks: &[Mark::Controller("batch.volcano.sh", &["Job"])], ..PLAIN },
    GroupKind {
        marks: &[
            Mark::Label("kueue.x-k8s.io/pod-group-name"),
            Mark::Label("scheduling.x-k8s.io/pod-group"),
            Mark::Label("grove.io/podgang"),
            Mark::Annotation(KUEUE_GROUP),
            Mark::Annotation(VOLCANO_GROUP),
            Mark::Annotation(KAI_GROUP),
        ],
        is_only_for_scheduling: true,
        ..PLAIN
    },
];

const KUEUE_GROUP: &str = "kueue.x-k8s.io/pod-group-name";
const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";
const KAI_GROUP: &str = "pod-group-name";

pub(super) fn names_a_group(annotation: &str) -> bool {
    [KUEUE_GROUP, VOLCANO_GROUP, KAI_GROUP].contains(&annotation)
}

impl GroupKind {
    /// The name of the pod's group, if it is in one of this kind.
    pub fn group_name<'a>(&self, pod: &'a Pod) -> Option<&'a str> {
        self.marks.iter().find_map(|mark| mark.value_on(pod))
    }

    pub fn is_the_leader(&self, pod: &Pod) -> bool {
        self.leader.is_some_and(|(key, value)| pod.meta.label(key) == Some(value))
    }

    pub fn outlasts_its_leader(&self, leader: &Pod) -> bool {
        self.fault_tolerance.is_some_and(|key| leader.meta.annotation(key) == Some("true"))
    }
}

impl Mark {
    fn value_on<'a>(&self, pod: &'a Pod) -> Option<&'a str> {
        match self {
            Mark::Label(key) => pod.meta.label(key),
            Mark::Annotation(key) => pod.meta.annotation(key),
            Mark::Controller(group, kinds) => {
                let owner = pod.meta.controller()?;
                let is_of_the_group = owner.api_version.split('/').next() == Some(group);
                (is_of_the_group && kinds.contains(&owner.kind.as_str())).then_some(&owner.name)
            }
        }
    }
}
