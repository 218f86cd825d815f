//! The last line of a command on many nodes.

use super::alike::grouped;
use crate::transition::{Ending, Outcome};
use crate::words::{join, some_of};

/// "21 done, 1 failed (gpu-a06)."
pub(super) fn totals(outcomes: &[Outcome]) -> String {
    let mut sorted = Vec::from_iter(outcomes);
    sorted.sort_by_key(|outcome| outcome.ending);
    let mut parts = Vec::new();
    for group in grouped(sorted, |outcome| outcome.ending) {
        let (number, names) = (group.len(), some_of(group.iter().map(|outcome| outcome.subject.argument())));
        parts.extend(group.first().map(|first| match first.ending {
            Ending::Done => format!("{number} done"),
            Ending::Waiting => format!("{number} not finished ({names})"),
            Ending::Refused => format!("{number} refused ({names})"),
            Ending::Failed | Ending::Usage => format!("{number} failed ({names})"),
        }));
    }
    format!("{}.", join(parts))
}
