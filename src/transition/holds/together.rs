//! Lets the nodes of one command share their write to a pool's hold.
//!
//! That hold lists its nodes, so a write for each would grow with the square of their number.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::claim::Ledger;
use crate::snapshot::{Kind, Pool, View};
use crate::transition::Operation;

/// Nodes that are put on one pool's hold, or taken off it, by the operation of `writer`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Together {
    pub pool: String,
    pub writer: String,
    pub nodes: BTreeSet<String>,
}

/// The order among the operations that share a pool's write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// It has paused the pool and may yet take that back, or it has yet to release its node.
    First,
    /// It takes no turn while another is `First`.
    Then,
}

/// The nodes that `holder`'s hold on the pool lists.
pub(super) fn listed(pool: &str, holder: &str, view: &View) -> Arc<BTreeSet<String>> {
    view.remember(format!("nodes of {pool} {holder}"), || {
        let pools = view.all::<Pool>(Kind::Pool);
        let ledger =
            pools.find(|found| found.name() == pool).found().and_then(|pool| Ledger::of(&pool.meta).ok());
        ledger.and_then(|ledger| Some(ledger.held_by(holder)?.nodes.clone())).unwrap_or_default()
    })
}

/// The same operations. For each pool, the first to take a hold and the last to release one write for all.
pub(crate) fn sharing_pool_writes(operations: &[Operation], view: &View) -> Vec<Operation> {
    let mut operations = operations.to_vec();
    if let [only] = &mut operations[..] {
        if let Operation::Release(release) = only {
            release.is_alone = true;
        }
        return operations;
    }
    let mut by_pool: BTreeMap<&str, Vec<&mut Operation>> = BTreeMap::new();
    for operation in &mut operations {
        let pool = view.optional(|| match &*operation {
            Operation::Take(take) => take.pool_to_share(view),
            Operation::Drain(drain) => drain.take.pool_to_share(view),
            Operation::Release(release) => release.pool_to_share(view),
            _ => None,
        });
        if let Some(pool) = pool {
            by_pool.entry(pool.name()).or_default().push(operation);
        }
    }
    for (pool, sharers) in by_pool {
        let [first, .., last] = &sharers[..] else { continue };
        let writer = if matches!(last, Operation::Release(_)) { last } else { first };
        let together = Arc::new(Together {
            pool: pool.to_owned(),
            writer: writer.subject().name.clone(),
            nodes: sharers.iter().map(|operation| operation.subject().name.clone()).collect(),
        });
        for operation in sharers {
            match operation {
                Operation::Take(take) => take.share(&together),
                Operation::Drain(drain) => drain.take.share(&together),
                Operation::Release(release) => release.share(&together),
                _ => {}
            }
        }
    }
    operations
}
