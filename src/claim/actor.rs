//! What the core asks of each program.

use super::{Claim, Ledger, Uncordoner};
use crate::plan::Draft;
use crate::snapshot::View;

/// What an actor sees besides its node or pool.
pub(crate) struct ActorContext<'a, 'v> {
    pub view: &'v View<'a>,
    pub ledger: &'v Ledger,
}

/// One outside program's dealings with a node or a pool.
pub(crate) trait Actor<T>: Sync {
    /// Its reasons for the bit to be on.
    fn claims(&self, target: &T, cx: &ActorContext) -> Vec<Claim>;

    /// Its controllers that could lift the bit, given the `claims` that it made.
    fn uncordoners(&self, _target: &T, _claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        Vec::new()
    }

    /// Clears its "was already cordoned" records, which strand the node once the bit is off.
    fn records(&self, _target: &T, _cx: &ActorContext) -> Draft {
        Draft::default()
    }

    /// Clears markers that no longer mean anything, whether the bit is on or off.
    fn leftovers(&self, _target: &T, _cx: &ActorContext) -> Draft {
        Draft::default()
    }
}
