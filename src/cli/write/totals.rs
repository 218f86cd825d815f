//! The last line of a command on many nodes.

use super::alike::grouped;
use crate::transition::{Ending, Outcome};
use crate::words::{join, some_of};

/// In a `run`, a node that was neither changed nor left with anything to do.
pub(super) fn is_not_begun(outcome: &Outcome) -> bool {
    outcome.ending == Ending::Waiting && outcome.writes.is_empty() && outcome.report.hints.is_empty()
}

/// "21 done, 1 failed (gpu-a06), 38 not begun."
pub(super) fn totals(outcomes: &[Outcome], is_a_run: bool) -> String {
    let (not_begun, mut begun): (Vec<_>, Vec<_>) =
        outcomes.iter().partition(|outcome| is_a_run && is_not_begun(outcome));
    begun.sort_by_key(|outcome| outcome.ending);
    let mut parts = Vec::new();
    for group in grouped(begun, |outcome| outcome.ending) {
        let (number, names) = (group.len(), some_of(group.iter().map(|outcome| outcome.subject.argument())));
        parts.extend(group.first().map(|first| match first.ending {
            Ending::Done => format!("{number} done"),
            Ending::Waiting => format!("{number} not finished ({names})"),
            Ending::Refused => format!("{number} refused ({names})"),
            Ending::Failed | Ending::Usage => format!("{number} failed ({names})"),
        }));
    }
    if not_begun.is_empty() {
        return format!("{}.", join(parts));
    }
    parts.push(format!("{} not begun", not_begun.len()));
    format!("{}. To go on, run it again; it skips only nodes with the --done-label.", join(parts))
}
