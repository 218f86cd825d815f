//! In which order a command drains its nodes.

use crate::snapshot::Node;

pub(crate) struct DrainOrder<'a> {
    /// Each wave is the nodes that are out of service together.
    pub(super) waves: Vec<Vec<&'a Node>>,
    pub(super) kind: OrderKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OrderKind {
    Together,
    Each,
    Rollout,
}

impl<'a> DrainOrder<'a> {
    /// All are cordoned at once, and stay so.
    pub fn together(nodes: &[&'a Node]) -> Self {
        DrainOrder { waves: vec![nodes.to_vec()], kind: OrderKind::Together }
    }

    /// One at a time, in an order that is not known. Each is judged by where the pods are now.
    pub fn each(nodes: &[&'a Node]) -> Self {
        DrainOrder { waves: nodes.iter().map(|node| vec![*node]).collect(), kind: OrderKind::Each }
    }

    /// Each wave begins once the one before is back in service.
    pub fn rollout(waves: Vec<Vec<&'a Node>>) -> Self {
        DrainOrder { waves, kind: OrderKind::Rollout }
    }

    /// Whether a pod that has left a node of one wave may be evicted again by another.
    pub(super) fn may_follow(&self, later: usize, earlier: usize) -> bool {
        if self.kind == OrderKind::Each { later != earlier } else { later > earlier }
    }

    /// The nodes that may come back empty while the pods of this wave look for room.
    pub(super) fn returning_nodes(&self, wave: usize) -> impl Iterator<Item = &'a Node> {
        let waves = match self.kind {
            OrderKind::Together | OrderKind::Each => &[],
            OrderKind::Rollout if self.waves[wave].len() == 1 => &self.waves[..wave],
            // Nodes that are worked on side by side end in any order.
            OrderKind::Rollout => &self.waves[..],
        };
        waves.iter().flatten().copied()
    }
}
