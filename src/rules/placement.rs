//! Whether evicted pods have anywhere to go.

use crate::snapshot::{Kind, Node, View};

/// No other node is Ready and schedulable. False when the other nodes cannot be read.
pub(crate) fn is_last_schedulable(node: &Node, view: &View) -> bool {
    let takes_pods = |other: &Node| other.name() != node.name() && other.is_ready() && !other.bit.on;
    matches!(view.optional(|| view.all::<Node>(Kind::Node)).find(takes_pods).known(), Ok(None))
}
