//! A pool's hold has two reasons: the pool's own sake, and the nodes that `--pause-pool` held. It lasts while either does.

use std::collections::BTreeSet;

use super::Caller;
use crate::claim::{Hold, Ledger};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Note};
use crate::snapshot::{Gap, View};
use crate::words::some_of;

/// A node whose holds cannot be read may be held.
pub(super) fn is_held(node: &str, holder: &str, view: &View) -> Result<bool, Gap> {
    let Some(node) = view.node(node).known()? else { return Ok(false) };
    Ok(Ledger::of(&node.meta).map_or(true, |ledger| ledger.held_by(holder).is_some()))
}

/// Those of the nodes that a pool was paused for which still have their hold.
pub(super) fn still_held(on_the_pool: &Hold, view: &View) -> Result<BTreeSet<String>, Gap> {
    // All are looked up before any answer is checked, so that they are read in one round.
    let answers: Vec<_> =
        on_the_pool.nodes.iter().map(|node| is_held(node, &on_the_pool.holder, view)).collect();
    let mut held = BTreeSet::new();
    for (node, answer) in on_the_pool.nodes.iter().zip(answers) {
        if answer? {
            held.insert(node.clone());
        }
    }
    Ok(held)
}

/// Ends the part of `hold` that is for the pool's own sake. It takes on the terms of its nodes' hold.
pub(super) fn keep_for_nodes(
    pool: &Assessment,
    hold: &Hold,
    nodes: &BTreeSet<String>,
    caller: &Caller,
    view: &View,
) -> Draft {
    let mut kept = Hold { only_for_nodes: true, nodes: nodes.clone(), ..hold.clone() };
    let first_node = nodes.first().and_then(|name| view.node(name).found());
    let on_the_node = first_node.and_then(|node| Ledger::of(&node.meta).ok()).unwrap_or_default();
    if let Some(terms) = on_the_node.held_by(&hold.holder) {
        kept.reason.clone_from(&terms.reason);
        kept.expires = terms.expires;
    }
    let mut ledger = pool.ledger.clone();
    for stored in ledger.holds.iter_mut().filter(|stored| stored.holder == hold.holder) {
        stored.clone_from(&kept);
    }
    ledger
        .store(pool.subject.meta())
        .worded(&format!("keep {} only for {}", hold.id(), some_of(nodes)))
        .because("--pause-pool needs the pause until the node is released")
        .noting(&Note { reason: None, ..caller.note(hold) })
}
