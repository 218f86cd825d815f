//! Signs a plan: each patch to a node or a pool also adds to that object's shared history.

use crate::claim::history::{HistoryEntry, with_entry};
use crate::claim::hold::whole_second;
use crate::claim::skips;
use crate::plan::{Change, Edit, Plan, Write};
use crate::snapshot::Snapshot;
use crate::words::{join, some_of};

/// Who runs which command, and their `--reason`.
pub(crate) struct Signature<'a> {
    pub user: &'a str,
    pub command: &'a str,
    pub reason: Option<&'a str>,
}

fn is_to_our_own_annotation(change: &Change) -> bool {
    matches!(&change.edit, Edit::Annotation { key, .. } if key.starts_with("kubectl-nodemaint/"))
}

fn is_to_the_skips(change: &Change) -> bool {
    matches!(&change.edit, Edit::Annotation { key, .. } if key == skips::ANNOTATION)
}

/// What a colleague wants to know of a patch. `None` if it only tidies our own annotations.
fn summary(write: &Write) -> Option<String> {
    let (own, others): (Vec<_>, Vec<_>) =
        write.changes().iter().partition(|one| is_to_our_own_annotation(one));
    let only_tidies = write.note.is_empty() && !write.changes().iter().any(is_to_the_skips);
    match (own.is_empty(), others.is_empty()) {
        (_, true) if only_tidies || own.is_empty() => None,
        (true, _) => Some(some_of(others.iter().map(|change| &change.summary))),
        // The other edits only tell controllers of the hold.
        (false, _) => {
            let bit = others.iter().filter(|change| matches!(change.edit, Edit::Bit { .. }));
            Some(join(bit.chain(&own).map(|change| &change.summary)))
        }
    }
}

/// Whether the write changes nothing that a colleague would want to hear of.
pub(crate) fn only_keeps_notes(write: &Write) -> bool {
    !write.changes().is_empty() && summary(write).is_none()
}

impl Signature<'_> {
    /// `snapshot` is what the plan was made on. The patch's precondition thus guards the history too.
    pub fn sign(&self, plan: &mut Plan, snapshot: &Snapshot) {
        for write in &mut plan.writes {
            if let Some(reason) = self.reason {
                write.note.reason = Some(reason.to_owned());
            }
            let subject = snapshot.get(&write.object).filter(|object| object.bit().is_some());
            write.history = subject.zip(summary(write)).and_then(|(object, change)| {
                let (user, action) = (self.user.to_owned(), self.command.to_owned());
                let time = whole_second(snapshot.now);
                with_entry(
                    object.meta(),
                    &HistoryEntry { time, user, action, change, note: write.note.clone() },
                )
            });
        }
    }
}
