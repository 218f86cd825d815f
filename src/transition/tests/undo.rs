//! `undo` on generated nodes.

use std::cell::Cell;

use super::generated::{Holds, cases};
use crate::plan::Action;
use crate::testing::{Cluster, for_all, now, release, reset, take, the_node};
use crate::transition::{Deed, Ending, Operation, Undo};

/// Runs the operation, and notes it as the journal would.
fn journalled(cluster: &mut Cluster, operation: Operation) -> Deed {
    let (holders, intent) = (operation.next(&cluster.snapshot, &[]).holders, operation.intent());
    let (user, command) = ("ci".to_owned(), "test".to_owned());
    let writes = cluster.run(operation).writes;
    Deed { id: 1, time: now(), user, command, subject: the_node(), intent, holders, writes }
}

fn undo(deed: &Deed) -> Undo {
    Undo::new(deed.clone(), "ci".to_owned())
}

#[test]
fn undoing_a_reset_brings_the_cordon_back_unless_something_was_deleted() {
    let restored = Cell::new(0);
    for_all(600, cases(), |case| {
        let before = case.build();
        let mut cluster = before.clone();
        let deed = journalled(&mut cluster, reset());
        if deed.writes.is_empty() || case.holds == Holds::Damaged {
            return;
        }
        let was_lifted = before.is_cordoned() && !cluster.is_cordoned();
        let run = cluster.run(undo(&deed));
        if deed.writes.iter().any(|write| matches!(write.action, Action::Delete { .. })) {
            return assert_eq!((run.ending, run.writes.len()), (Ending::Refused, 0));
        }
        assert_eq!(run.ending, Ending::Done, "{}", run.report.message);
        assert_eq!(cluster.is_cordoned(), before.is_cordoned());
        restored.set(restored.get() + usize::from(was_lifted));
    });
    assert!(restored.get() > 0);
}

#[test]
fn undoing_a_hold_releases_it_and_undoing_the_release_takes_it_again() {
    for_all(400, cases(), |case| {
        if !matches!(case.holds, Holds::None | Holds::Active) {
            return;
        }
        let mut held = case.build();
        let taking = journalled(&mut held, take("a"));
        let mut released = held.clone();
        let releasing = journalled(&mut released, release("a"));
        assert_eq!(held.after(undo(&taking)).summary(), released.summary());
        assert!(released.after(undo(&releasing)).summary().contains("hold/a active"));
    });
}
