//! Programs that only leave markers. Nothing in the cluster proves them gone, so they are never reset.

use crate::claim::manager::SHARED_MANAGER;
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, ClaimState, NeedsCordon, SetTheCordon, Stage, Uncordoner,
};
use crate::plan::Draft;
use crate::rules::controller::unix_time;
use crate::snapshot::{Deployment, Kind, Lookup, Meta, Node, Query, View};

const AUTOSCALER_OPT_OUT: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const KARPENTER_OPT_OUT: &str = "karpenter.sh/do-not-disrupt";
const MACHINE: &str = "cluster.x-k8s.io/machine";
const MACHINE_NAMESPACE: &str = "cluster.x-k8s.io/cluster-namespace";
const TALOS: &str = "talos.dev/cordoned";
pub(super) const ANNOTATIONS: &[&str] =
    &[AUTOSCALER_OPT_OUT, KARPENTER_OPT_OUT, MACHINE, MACHINE_NAMESPACE, TALOS];
const AWS_ACTION: &str = "aws-node-termination-handler/action";

pub(super) struct Markers;

struct Remover {
    id: ClaimId,
    manager: &'static str,
    /// Keys of the taints that are its claim. One that ends in a slash is a prefix.
    taints: &'static [&'static str],
    doing: &'static str,
    /// It may clear the bit when it gives up, whoever set it.
    may_uncordon: bool,
}

const REMOVERS: [Remover; 3] = [
    Remover {
        id: ClaimId::Autoscaler,
        manager: "cluster-autoscaler",
        taints: &["ToBeDeletedByClusterAutoscaler"],
        doing: "it is removing the node",
        may_uncordon: true,
    },
    Remover {
        id: ClaimId::Karpenter,
        manager: "karpenter",
        taints: &["karpenter.sh/disrupted", "karpenter.sh/disruption"],
        doing: "it is disrupting the node",
        may_uncordon: false,
    },
    Remover {
        id: ClaimId::AwsTermination,
        manager: "node-termination-handler",
        taints: &["aws-node-termination-handler/"],
        doing: "AWS has given notice for the instance",
        may_uncordon: true,
    },
];

impl Remover {
    fn claim(&self, node: &Node) -> Option<Claim> {
        let is_its = |key: &str| {
            self.taints.iter().any(|own| key == *own || (own.ends_with('/') && key.starts_with(own)))
        };
        let taint = node.taints.iter().find(|taint| is_its(&taint.key));
        let wrote = node.bit.written_by(self.manager);
        let (evidence, since) = match taint {
            Some(taint) => (
                format!("{}: taint {}", self.doing, taint.key),
                taint.time_added.or_else(|| unix_time(&taint.value)),
            ),
            None if wrote => {
                (format!("{} set the cordon; nothing shows whether it still wants it", self.manager), None)
            }
            None => return None,
        };
        let claim = Claim::active(self.id.clone(), evidence)
            .accounting(SetTheCordon::when(wrote))
            .draining(taint.is_some() && self.id != ClaimId::AwsTermination);
        Some(Claim { since, ..claim.needing(if wrote { NeedsCordon::WhileOn } else { NeedsCordon::Never }) })
    }
}

/// Cluster API cordons only to delete a Machine, which usually lives in another cluster.
fn cluster_api(node: &Node, view: &View) -> Option<Claim> {
    let name = node.meta.annotation(MACHINE).filter(|_| node.bit.on)?;
    let namespace = node.meta.annotation(MACHINE_NAMESPACE).unwrap_or("default");
    let shared = node.bit.written_by(SHARED_MANAGER);
    match view.first::<Meta>(Query::all(Kind::Machine).within(namespace).named(name)) {
        Lookup::Found(machine) => machine.deletion_timestamp.map(|since| {
            let claim = Claim::active(
                ClaimId::ClusterApi,
                format!("its Machine {namespace}/{name} is being deleted"),
            );
            Claim { since: Some(since), ..claim.accounting(SetTheCordon::when(shared)) }
        }),
        _ => shared.then(|| {
            let evidence = format!(
                "it may have set the cordon; its Machine {namespace}/{name} cannot be seen from here"
            );
            Claim::new(ClaimId::ClusterApi, ClaimState::Unverified, evidence)
                .accounting(SetTheCordon::IfNobodyElse)
        }),
    }
}

impl Actor<Node> for Markers {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        REMOVERS.iter().filter_map(|remover| remover.claim(node)).chain(cluster_api(node, cx.view)).collect()
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let lifting = REMOVERS.iter().filter(|remover| remover.may_uncordon);
        let uncordoner = |remover: &Remover| {
            let claim = claims.iter().find(|claim| claim.id == remover.id)?;
            let stage = if claim.need == NeedsCordon::Never { Stage::Idle } else { Stage::AtWork };
            let uncordoner = Uncordoner {
                lifts: false,
                will_uncordon: false,
                ..Uncordoner::cannot_be_told(claim.id.clone(), stage, remover.manager)
            };
            if remover.id != ClaimId::AwsTermination {
                return Some(uncordoner);
            }
            if node.meta.label(AWS_ACTION).is_none() {
                // A hold took the label off. Without it the handler never uncordons, and nor does reset.
                let told = stage == Stage::AtWork && cx.ledger.has_told(&uncordoner.id);
                let hand_over =
                    Draft::default().label(&node.meta, AWS_ACTION, told.then_some("UncordonAfterReboot"));
                return Some(Uncordoner { hand_over, lifts: told, ..uncordoner });
            }
            Some(Uncordoner {
                keep: Some(Draft::default().label(&node.meta, AWS_ACTION, None)),
                will_uncordon: true,
                ..uncordoner
            })
        };
        lifting.filter_map(uncordoner).collect()
    }
}

/// A managed platform's marker. Its field manager is unconfirmed, so the marker is only reported.
pub(crate) fn platform_mark(node: &Node) -> Option<&'static str> {
    if node.taint("eks.amazonaws.com/nodegroup").is_some() {
        Some("EKS has tainted it for a node group update")
    } else if node.meta.label("kubernetes.azure.com/upgrade-status") == Some("Quarantined") {
        Some("AKS has quarantined it after a drain that failed")
    } else {
        (node.meta.annotation(TALOS) == Some("true"))
            .then_some("Talos has marked it as cordoned for an upgrade")
    }
}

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
        || view.optional(|| view.search(Query::all(Kind::Deployment), is_autoscaler)).found().is_some();
    let karpenter = node.meta.labels.iter().any(|(key, _)| key.starts_with("karpenter.sh/"))
        || node.taints.iter().any(|taint| taint.key.starts_with("karpenter.sh/"));
    [
        Scaler { name: "the cluster autoscaler", opt_out: AUTOSCALER_OPT_OUT, seen: autoscaler },
        Scaler { name: "Karpenter", opt_out: KARPENTER_OPT_OUT, seen: karpenter },
    ]
}
