//! The autoscalers that could delete an emptied node. Their claims are in built_in.yaml.

use jiff::SignedDuration;

use crate::snapshot::{ConfigMap, Deployment, Kind, Node, Query, View};

/// The cluster autoscaler writes its status every few seconds, and leaves it behind if it is killed.
const STALE_STATUS: SignedDuration = SignedDuration::from_hours(1);
const CLUSTER_AUTOSCALER: &str = "the cluster autoscaler";

pub(super) const OPT_OUTS: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];

/// An autoscaler that could delete an emptied node.
pub(crate) struct Scaler {
    pub name: &'static str,
    /// The annotation that keeps it from doing so, when `true`.
    pub opt_out: &'static str,
    /// The cluster shows signs of it. On managed clusters the autoscaler runs out of sight.
    pub seen: bool,
}

pub(crate) fn scalers(node: &Node, view: &View) -> [Scaler; 2] {
    let is_autoscaler = |deployment: &Deployment| deployment.meta.name.contains("cluster-autoscaler");
    let autoscaler = node.taints.iter().any(|taint| taint.key.ends_with("ClusterAutoscaler"))
        || view
            .optional(|| view.search_once(Kind::Deployment, "autoscaler", is_autoscaler))
            .found()
            .is_some();
    let karpenter = node.meta.labels.iter().any(|(key, _)| key.starts_with("karpenter.sh/"))
        || node.taints.iter().any(|taint| taint.key.starts_with("karpenter.sh/"));
    [
        Scaler { name: CLUSTER_AUTOSCALER, opt_out: OPT_OUTS[0], seen: autoscaler },
        Scaler { name: "Karpenter", opt_out: OPT_OUTS[1], seen: karpenter },
    ]
}

/// The name of an autoscaler that may add a node, whichever nodes it has made so far.
pub(crate) fn autoscaler_of_the_cluster(view: &View) -> Option<&'static str> {
    *view.remember("the autoscaler".to_owned(), || {
        for node in view.all::<Node>(Kind::Node).items {
            if let Some(scaler) = scalers(node, view).iter().find(|scaler| scaler.seen) {
                return Some(scaler.name);
            }
        }
        has_a_fresh_status(view).then_some(CLUSTER_AUTOSCALER)
    })
}

/// Whether any autoscaler shows itself, on this node or in the cluster.
pub(crate) fn may_delete_it_once_empty(node: &Node, view: &View) -> bool {
    let is_hosted = view.optional(|| has_a_fresh_status(view));
    scalers(node, view).iter().any(|scaler| scaler.seen) || is_hosted
}

/// This is the only sign of a cluster autoscaler that the platform runs.
fn has_a_fresh_status(view: &View) -> bool {
    let Some(status) = view.first::<ConfigMap>(Query::autoscaler_status()).found() else { return false };
    status.updated.is_none_or(|time| view.now().duration_since(time) <= STALE_STATUS)
}
