//! What `rules/enforcement/keep.yaml` and `refuse.yaml` make of a write to the node.

use crate::claim::Ledger;
use crate::rules::pool::{APPLIED_DRAIN, DESIRED_DRAIN};
use crate::snapshot::{Bit, Labels, Node};

const CORDONED_BY: &str = "kubectl-nodemaint/cordoned-by";
const KEPT_FROM: &str = "kubectl-nodemaint/kept-from";
const KEPT_FOR: &str = "kubectl-nodemaint/kept-for";
const LET_GO: &str = "kubectl-nodemaint/let-go";

/// The node as nodemaint then reads it. `user` is `None` for a person, whose uncordon is refused.
/// That a person may give up their own cordon is left to the end-to-end tests.
pub(super) fn admit(before: &Node, written: &Node, user: Option<&str>) -> Node {
    let (is_held, mut node) = (Ledger::of(&written.meta).unwrap().is_held(), written.clone());
    match (before.bit.on, written.bit.on, user) {
        (true, false, None) if is_held => return before.clone(),
        (true, false, Some(user)) if is_held => node = keep(before, node, user),
        (was_on, is_on, _) if was_on != is_on => {
            [KEPT_FROM, KEPT_FOR, LET_GO].iter().for_each(|key| node.meta.annotations.set(key, None));
            node.meta.annotations.set(CORDONED_BY, is_on.then_some(user.unwrap_or("a person")));
        }
        (true, true, Some(user)) if only_adds(before, written) => node = give_back(node, user),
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
    let let_go = match owners {
        Some(owner) if lets_go => format!("{owner},{user}"),
        _ => before.meta.annotation(LET_GO).unwrap_or_default().to_owned(),
    };
    let notes = &mut node.meta.annotations;
    notes.set(LET_GO, Some(&let_go));
    notes.set(KEPT_FROM, Some(user));
    notes.set(KEPT_FOR, if lets_go { Some("") } else { owners });
    notes.set(CORDONED_BY, before.meta.annotation(CORDONED_BY).filter(|_| !lets_go));
    node.taints.extend(before.taint(Node::CORDON_TAINT).cloned());
    Node { bit: Bit { on: true, writer: None }, ..node }.with_its_kept_writers()
}

fn only_adds(before: &Node, written: &Node) -> bool {
    let stays = |old: &Labels, new: &Labels| old.iter().all(|(key, value)| new.get(key) == Some(value));
    before.taints == written.taints
        && stays(&before.meta.labels, &written.meta.labels)
        && stays(&before.meta.annotations, &written.meta.annotations)
}

/// An owner that has let go may be cordoning again.
fn give_back(mut node: Node, user: &str) -> Node {
    let let_go = node.meta.annotation(LET_GO).and_then(|text| text.strip_suffix(&format!(",{user}")));
    let Some(owner) = let_go.map(str::to_owned) else { return node };
    node.meta.annotations.set(LET_GO, Some(""));
    node.meta.annotations.set(KEPT_FOR, Some(&owner));
    node.meta.annotations.set(CORDONED_BY, Some(user));
    Node { bit: Bit { on: true, writer: None }, ..node }.with_its_kept_writers()
}
