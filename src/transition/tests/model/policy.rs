//! What `rules/enforcement/keep.yaml` and `refuse.yaml` make of a write to the node.

use crate::claim::Ledger;
use crate::rules::pool::{APPLIED_DRAIN, DESIRED_DRAIN};
use crate::snapshot::{Bit, Node};

const CORDONED_BY: &str = "kubectl-nodemaint/cordoned-by";
const KEPT_FROM: &str = "kubectl-nodemaint/kept-from";
const KEPT_FOR: &str = "kubectl-nodemaint/kept-for";

/// The node as nodemaint then reads it. `user` is `None` for a person, whose uncordon is refused.
pub(super) fn admit(before: &Node, written: &Node, user: Option<&str>) -> Node {
    let (is_held, mut node) = (Ledger::of(&written.meta).unwrap().is_held(), written.clone());
    match (before.bit.on, written.bit.on, user) {
        (true, false, None) if is_held => return before.clone(),
        (true, false, Some(user)) if is_held => node = keep(before, node, user),
        (was_on, is_on, _) if was_on != is_on => {
            [KEPT_FROM, KEPT_FOR].iter().for_each(|key| node.meta.annotations.set(key, None));
            node.meta.annotations.set(CORDONED_BY, is_on.then_some(user.unwrap_or("a person")));
        }
        _ => {}
    }
    let asked = written.meta.annotation(DESIRED_DRAIN).filter(|asked| asked.starts_with("uncordon-"));
    if asked.is_some() && is_held && node.bit.on {
        node.meta.annotations.set(APPLIED_DRAIN, asked);
    }
    node
}

fn keep(before: &Node, mut node: Node, user: &str) -> Node {
    let lets_go = before.meta.annotation(CORDONED_BY) == Some(user);
    let owners = before.meta.annotation(KEPT_FOR).or(before.bit.manager());
    let notes = &mut node.meta.annotations;
    notes.set(KEPT_FROM, Some(user));
    notes.set(KEPT_FOR, if lets_go { Some("") } else { owners });
    notes.set(CORDONED_BY, before.meta.annotation(CORDONED_BY).filter(|_| !lets_go));
    node.taints.extend(before.taint(Node::CORDON_TAINT).cloned());
    Node { bit: Bit { on: true, writer: None }, ..node }.with_its_kept_writers()
}
