//! Flux. From an object that it applies, it removes all that kubectl and its plugins have written, holds included.

use crate::claim::{Actor, ActorContext, Claim, ClaimId, Footprint, Program, Stage, Uncordoner};
use crate::plan::Draft;
use crate::snapshot::{Meta, Node, Pool};

const ID: ClaimId = ClaimId::program("flux");
const MANAGER: &str = "kustomize-controller";
/// Flux puts this label on every object that it applies.
const APPLIED_BY: &str = "kustomize.toolkit.fluxcd.io/name";
/// With the value `merge`, in Git or on the object, Flux leaves other writers' fields alone.
const APPLY_POLICY: &str = "kustomize.toolkit.fluxcd.io/ssa";
/// Shows that a hold set the apply policy, so that a release removes nobody else's.
const SET_BY_A_HOLD: &str = "kubectl-nodemaint/told-flux";

pub(super) struct Flux;

fn ask_to_merge(meta: &Meta) -> Draft {
    if meta.annotation(APPLY_POLICY).is_some() {
        return Draft::default();
    }
    Draft::default().annotation(meta, APPLY_POLICY, Some("merge")).annotation(
        meta,
        SET_BY_A_HOLD,
        Some("true"),
    )
}

fn take_back(meta: &Meta) -> Draft {
    if meta.annotation(SET_BY_A_HOLD).is_none() {
        return Draft::default();
    }
    let draft = Draft::default().annotation(meta, APPLY_POLICY, None).annotation(meta, SET_BY_A_HOLD, None);
    draft.because("the hold had set it")
}

fn uncordoners(meta: &Meta) -> Vec<Uncordoner> {
    if meta.label(APPLIED_BY).is_none() {
        return Vec::new();
    }
    let uncordoner = Uncordoner::with_record(ID, Stage::Idle, MANAGER, ask_to_merge(meta), take_back(meta));
    vec![Uncordoner { name: Some("Flux".to_owned()), ..uncordoner }]
}

impl Program for Flux {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &[APPLY_POLICY], env: &[], controller: None }
    }
}

impl Actor<Node> for Flux {
    fn claims(&self, _node: &Node, _cx: &ActorContext) -> Vec<Claim> {
        Vec::new()
    }

    fn uncordoners(&self, node: &Node, _claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        uncordoners(&node.meta)
    }

    fn records(&self, node: &Node, _cx: &ActorContext) -> Draft {
        take_back(&node.meta)
    }
}

impl Actor<Pool> for Flux {
    fn claims(&self, _pool: &Pool, _cx: &ActorContext) -> Vec<Claim> {
        Vec::new()
    }

    fn uncordoners(&self, pool: &Pool, _claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        uncordoners(&pool.meta)
    }

    fn records(&self, pool: &Pool, _cx: &ActorContext) -> Draft {
        take_back(&pool.meta)
    }
}
