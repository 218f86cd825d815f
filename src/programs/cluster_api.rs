//! Cluster API. It cordons only to delete a Machine, which usually lives in another cluster.

use crate::claim::manager::SHARED_MANAGER;
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Drains, Ends, Footprint, NeedsCordon, Program,
    SetTheCordon, Uncordoner,
};
use crate::snapshot::{Kind, Lookup, Meta, Node, Query};

const CLUSTER_API: Claimant =
    Claimant::new(ClaimId::program("cluster-api"), NeedsCordon::WhileOn, Ends::WithTheNode);
/// Its controller writes under this name where a hosted control plane runs it.
const HOSTED_MANAGER: &str = "cluster-api-controller-manager";
const MACHINE: &str = "cluster.x-k8s.io/machine";
const MACHINE_NAMESPACE: &str = "cluster.x-k8s.io/cluster-namespace";

pub(super) struct ClusterApi;

impl Program for ClusterApi {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["cluster.x-k8s.io/*"], env: &[], controller: None }
    }
}

impl Actor<Node> for ClusterApi {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let Some(name) = node.meta.annotation(MACHINE).filter(|_| node.bit.on) else { return Vec::new() };
        let namespace = node.meta.annotation(MACHINE_NAMESPACE).unwrap_or("default");
        let shared = node.bit.written_by(SHARED_MANAGER);
        let by_name = node.bit.written_by(HOSTED_MANAGER);
        let claim = match cx.view.first::<Meta>(Query::all(Kind::Machine).within(namespace).named(name)) {
            Lookup::Found(machine) if machine.deletion_timestamp.is_some() => {
                let claim = CLUSTER_API.active(format!("its Machine {namespace}/{name} is being deleted"));
                Claim {
                    since: machine.deletion_timestamp,
                    ..claim.set_it_if(shared || by_name).draining(true)
                }
            }
            Lookup::Absent | Lookup::Unknown(_) if by_name => {
                let claim = CLUSTER_API.unverified(format!(
                    "it set the cordon to delete its Machine {namespace}/{name}, which cannot be seen from here"
                ));
                Claim { drains: Drains::Perhaps, ..claim.set_it(SetTheCordon::Yes) }
            }
            Lookup::Absent | Lookup::Unknown(_) if shared => {
                let claim = CLUSTER_API.unverified(format!(
                    "it may have set the cordon; its Machine {namespace}/{name} cannot be seen from here"
                ));
                Claim { drains: Drains::Perhaps, ..claim.set_it(SetTheCordon::Possibly) }
            }
            _ => return Vec::new(),
        };
        vec![claim]
    }

    fn uncordoners(&self, _node: &Node, _claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        Vec::new()
    }
}
