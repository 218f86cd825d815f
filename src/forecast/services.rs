//! The pods of each workload, and the pods of others that serve beside them.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{Kind, Pod, Query, View};

/// The labels in which a canary differs from the version that it is to replace.
const VERSION_LABELS: [&str; 8] = [
    "app.kubernetes.io/version",
    "canary",
    "pod-template-hash",
    "release",
    "rollouts-pod-template-hash",
    "service.istio.io/canonical-revision",
    "track",
    "version",
];

/// A namespace, and the labels that are the same for all the versions of a program.
type LastingLabels<'a> = (&'a str, Vec<(&'a str, &'a str)>);

#[derive(Default)]
pub(super) struct Services<'a> {
    /// Empty if the pods cannot be read.
    by_workload: HashMap<Workload, Vec<&'a Pod>>,
    by_labels: OnceCell<HashMap<LastingLabels<'a>, Vec<&'a Pod>>>,
}

/// It has not ended, and has not been told to.
pub(super) fn is_active(pod: &Pod) -> bool {
    !pod.is_finished() && pod.meta.deletion_timestamp.is_none()
}

/// What a ReplicaSet is one version of, if a controller other than a Deployment has made it.
pub(super) fn maker_of_its_replica_set(pod: &Pod) -> Option<&str> {
    let owner = pod.meta.controller().filter(|owner| owner.kind == "ReplicaSet")?;
    let (_, hash) = pod.meta.labels.iter().find(|(key, _)| key.ends_with("-pod-template-hash"))?;
    owner.name.strip_suffix(hash)
}

fn lasting_labels(pod: &Pod) -> LastingLabels<'_> {
    (&pod.meta.namespace, pod.meta.labels.iter().filter(|(key, _)| !VERSION_LABELS.contains(key)).collect())
}

impl<'a> Services<'a> {
    pub fn read(view: &View<'a>) -> Self {
        let mut services = Services::default();
        for pod in view.pods_for_a_forecast(Query::all(Kind::Pod)).unwrap_or_default() {
            if is_active(pod) && !pod.meta.is_a_daemons() {
                services.by_workload.entry(Workload::of(pod)).or_default().push(pod);
            }
        }
        services
    }

    /// `None` if they cannot be read.
    pub fn pods_of(&self, workload: &Workload) -> Option<&[&'a Pod]> {
        self.by_workload.get(workload).map(Vec::as_slice)
    }

    /// The ready pods of Deployments and ReplicaSets whose labels are this pod's, but for their version.
    pub fn versions_of(&self, pod: &'a Pod) -> &[&'a Pod] {
        let by_labels = self.by_labels.get_or_init(|| {
            let mut by_labels: HashMap<LastingLabels, Vec<&Pod>> = HashMap::default();
            for (workload, pods) in &self.by_workload {
                if matches!(workload.kind, WorkloadKind::Deployment | WorkloadKind::ReplicaSet) {
                    for pod in pods.iter().filter(|pod| pod.ready_condition) {
                        by_labels.entry(lasting_labels(pod)).or_default().push(pod);
                    }
                }
            }
            // Pods with no other label have nothing in common.
            by_labels.retain(|(_, labels), _| !labels.is_empty());
            by_labels
        });
        by_labels.get(&lasting_labels(pod)).map_or(&[], Vec::as_slice)
    }
}
