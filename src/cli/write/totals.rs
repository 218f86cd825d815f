//! The last line of a command on many nodes.

use crate::cli::alike::grouped;
use crate::transition::{Ending, Outcome};
use crate::words::{join, some_of};

/// In the order in which they are told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tally {
    Done,
    LeftAlone,
    NotFinished,
    Refused,
    Failed,
}

fn tally(outcome: &&Outcome) -> Tally {
    match outcome.ending {
        Ending::Done if outcome.is_left_alone() => Tally::LeftAlone,
        Ending::Done => Tally::Done,
        Ending::Waiting => Tally::NotFinished,
        Ending::Refused => Tally::Refused,
        Ending::Failed | Ending::Usage => Tally::Failed,
    }
}

/// "21 done, 1 failed (gpu-a06)."
pub(super) fn totals(outcomes: &[Outcome]) -> String {
    let mut sorted = Vec::from_iter(outcomes);
    sorted.sort_by_key(tally);
    let mut parts = Vec::new();
    for group in grouped(sorted, tally) {
        let Some(first) = group.first() else { continue };
        let number = group.len();
        let names = some_of(group.iter().map(|outcome| outcome.subject.argument()));
        parts.push(match tally(first) {
            Tally::Done => format!("{number} done"),
            Tally::LeftAlone => format!("{number} left alone ({names})"),
            Tally::NotFinished => format!("{number} not finished ({names})"),
            Tally::Refused => format!("{number} refused ({names})"),
            Tally::Failed => format!("{number} failed ({names})"),
        });
    }
    format!("{}.", join(parts))
}
