//! The autoscalers that could delete an emptied node. Their claims are in built_in.yaml.

use crate::snapshot::{Deployment, Kind, Node, View};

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
        Scaler { name: "the cluster autoscaler", opt_out: OPT_OUTS[0], seen: autoscaler },
        Scaler { name: "Karpenter", opt_out: OPT_OUTS[1], seen: karpenter },
    ]
}
