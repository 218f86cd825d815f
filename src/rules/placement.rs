//! Whether evicted pods have anywhere to go.

use crate::snapshot::{Kind, Node, Query, View};

/// No other node is Ready and schedulable. False when the other nodes cannot be read.
pub(crate) fn is_last_schedulable(node: &Node, view: &View) -> bool {
    let all = Query::all(Kind::Node);
    let census =
        view.census_of_known("schedulable".to_owned(), &all, |one| Ok([one.is_ready() && !one.bit.on]));
    // Another that is known already saves listing the fleet.
    census.is_ok_and(|groups| groups[0].iter().all(|name| **name == *node.name()))
        && view.optional(|| view.require(all)).is_ok()
}
