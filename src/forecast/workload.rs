//! What a pod belongs to, as its user thinks of it.

use crate::snapshot::Pod;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Workload {
    pub namespace: String,
    /// In lower case. `pod` for one that has no controller.
    pub kind: String,
    pub name: String,
}

impl Workload {
    pub fn of(pod: &Pod) -> Self {
        let (kind, name) = match pod.meta.controller() {
            None => ("pod", pod.meta.name.as_str()),
            Some(owner) => {
                let hash = pod.meta.label("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
                let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
                deployment.map_or((&*owner.kind, &*owner.name), |name| ("deployment", name))
            }
        };
        Workload { namespace: pod.meta.namespace.clone(), kind: kind.to_lowercase(), name: name.to_owned() }
    }

    /// `deployment/web`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }
}
