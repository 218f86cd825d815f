//! Programs that only leave markers. Nothing in the cluster proves them gone, so they are never reset.

use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Program, Stage, Uncordoner,
};
use crate::plan::Draft;
use crate::rules::controller::unix_time;
use crate::snapshot::{Deployment, Gap, Kind, Node, Query, View};

const AUTOSCALER_OPT_OUT: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const KARPENTER_OPT_OUT: &str = "karpenter.sh/do-not-disrupt";
const TALOS: &str = "talos.dev/cordoned";
const AWS: ClaimId = ClaimId::program("aws-termination");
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

static REMOVERS: [Remover; 3] = [
    Remover {
        id: ClaimId::program("autoscaler"),
        manager: "cluster-autoscaler",
        taints: &["ToBeDeletedByClusterAutoscaler"],
        doing: "it is removing the node",
        may_uncordon: true,
    },
    Remover {
        id: ClaimId::program("karpenter"),
        manager: "karpenter",
        taints: &["karpenter.sh/disrupted", "karpenter.sh/disruption"],
        doing: "it is disrupting the node",
        may_uncordon: false,
    },
    Remover {
        id: AWS,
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
        let ends = if self.id == AWS { Ends::ByAPerson } else { Ends::ByItself };
        let claim = Claimant::new(self.id.clone(), NeedsCordon::WhileOn, ends)
            .active(evidence)
            .set_it_if(wrote)
            .draining(taint.is_some() && self.id != AWS);
        Some(Claim { since, ..claim.needing(if wrote { NeedsCordon::WhileOn } else { NeedsCordon::Never }) })
    }
}

impl Program for Markers {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &[AUTOSCALER_OPT_OUT, KARPENTER_OPT_OUT, TALOS], env: &[], controller: None }
    }
}

impl Actor<Node> for Markers {
    fn claims(&self, node: &Node, _cx: &ActorContext) -> Vec<Claim> {
        REMOVERS.iter().filter_map(|remover| remover.claim(node)).collect()
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let lifting = REMOVERS.iter().filter(|remover| remover.may_uncordon);
        let uncordoner = |remover: &Remover| {
            let claim = claims.iter().find(|claim| claim.id == remover.id)?;
            let stage = if claim.needs_cordon == NeedsCordon::Never { Stage::Idle } else { Stage::AtWork };
            let uncordoner = Uncordoner {
                lifts: false,
                will_uncordon: false,
                ..Uncordoner::cannot_be_told(claim.id.clone(), stage, remover.manager)
            };
            if remover.id != AWS {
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

    fn cautions(&self, node: &Node, _view: &View) -> Result<Vec<String>, Gap> {
        Ok(platform_mark(node).map(str::to_owned).into_iter().collect())
    }

    fn caveat(&self, node: &Node, _view: &View) -> Option<String> {
        platform_mark(node).map(|mark| format!("{mark}."))
    }
}

/// A managed platform's marker. Its field manager is unconfirmed, so the marker is only reported.
fn platform_mark(node: &Node) -> Option<&'static str> {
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
