//! No command changes or ends the hold of a live run without `--override`.

use crate::claim::Hold;
use crate::plan::Hint;
use crate::transition::Report;

/// The start of the refusal. The caller adds how to go past it.
pub(super) fn at_work(subject: &str, hold: &Hold) -> Report {
    let host = hold.rollout.as_ref().map(|rollout| format!(" on {}", rollout.host)).unwrap_or_default();
    Report::new(format!("a run by {}{host} is at work on {subject} under {}", hold.user, hold.id())).hint(
        Hint::advice("stop that run, or let it finish. A run that was killed counts as alive for a minute"),
    )
}
