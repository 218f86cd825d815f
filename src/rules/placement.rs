//! Whether evicted pods have anywhere to go.

use crate::snapshot::{Kind, Lookup, Node, Query, View};

/// No other node is Ready and schedulable. False when the other nodes cannot be read.
pub(crate) fn is_last_schedulable(node: &Node, view: &View) -> bool {
    let takes_pods = |other: &Node| other.is_ready() && !other.bit.on;
    let is_another = |other: &Node| other.name() != node.name() && takes_pods(other);
    let all = Query::all(Kind::Node);
    if view.has_read(&all) {
        let census =
            view.optional(|| view.census("schedulable".to_owned(), &all, |one| Ok([takes_pods(one)])));
        return census.is_ok_and(|groups| groups[0].iter().all(|name| **name == *node.name()));
    }
    // One that is known already saves listing the fleet.
    view.optional(|| view.search(all, is_another)) == Lookup::Absent
}
