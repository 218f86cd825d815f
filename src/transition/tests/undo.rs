//! `undo` on generated nodes.

use std::cell::Cell;

use crate::diagnose::Verdict;
use crate::plan::Action;
use crate::testing::generated::{Holds, cases};
use crate::testing::{for_all, release, reset, take};
use crate::transition::{Caller, Ending, JournalEntry, Undo};

fn undo(entry: &JournalEntry) -> Undo {
    Undo::new(entry.clone(), Caller::new("ci", None))
}

#[test]
fn undoing_a_reset_brings_the_cordon_back_unless_something_was_deleted() {
    let restored = Cell::new(0);
    for_all(600, cases(), |case| {
        let before = case.build();
        let mut cluster = before.clone();
        let entry = cluster.journalled(reset());
        if entry.writes.is_empty() || case.holds == Holds::Damaged {
            return;
        }
        let was_lifted = before.is_cordoned() && !cluster.is_cordoned();
        let run = cluster.run(undo(&entry));
        if entry.writes.iter().any(|write| matches!(write.action, Action::Delete { .. })) {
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
        let was_orphaned = held.is_cordoned() && held.verdict() == Verdict::Orphaned;
        let taking = held.journalled(take("a"));
        let mut released = held.clone();
        let releasing = released.journalled(release("a"));
        let undone = held.after(undo(&taking));
        if was_orphaned {
            assert_eq!((undone.is_cordoned(), undone.verdict()), (true, Verdict::Orphaned));
        } else {
            assert_eq!(undone.summary(), released.summary());
        }
        assert!(released.after(undo(&releasing)).summary().contains("hold/a active"));
    });
}
