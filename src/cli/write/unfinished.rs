//! Finds the nodes on which a command was refused, failed or gave up for one cause, so that it is said once.

use crate::cli::alike::{MANY, for_each_subject, grouped, noun};
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::{Ending, Outcome};
use crate::words::{count, join, some_of};

/// Outcomes that changed nothing, and that differ only by their subjects.
pub(super) struct Fold<'o> {
    pub first: &'o Outcome,
    others: Vec<&'o Outcome>,
}

fn cause(outcome: &&Outcome) -> (Ending, Kind, String) {
    let message = match &outcome.report.message_for_many {
        Some(message) => message.clone(),
        None => for_each_subject(&outcome.report.message, &outcome.subject),
    };
    (outcome.ending, outcome.subject.kind, message)
}

impl<'o> Fold<'o> {
    /// An outcome that is in none of them is told by itself.
    pub fn all(outcomes: impl Iterator<Item = &'o Outcome>) -> Vec<Self> {
        // What was changed on a node, and which pods are in its way, is that node's own news.
        let plain = outcomes.filter(|one| one.has_changed_nothing() && one.report.blockers.is_empty());
        let mut folds = Vec::new();
        for group in grouped(plain, cause) {
            let Some((&first, others)) = group.split_first() else { continue };
            let fewest = if first.report.message_for_many.is_some() { 2 } else { MANY };
            if group.len() >= fewest {
                folds.push(Fold { first, others: others.to_vec() });
            }
        }
        folds
    }

    pub fn len(&self) -> usize {
        1 + self.others.len()
    }

    pub fn subjects(&self) -> impl Iterator<Item = &ObjectRef> {
        std::iter::once(&self.first).chain(&self.others).map(|outcome| &outcome.subject)
    }

    /// `selected` is the number of all the command's nodes. If these are all of them, they need no names.
    pub fn message(&self, selected: usize) -> String {
        if let Some(message) = &self.first.report.message_for_many {
            let these = count(self.len(), noun(&self.first.subject));
            if self.len() == selected {
                return format!("{these} {message}");
            }
            return format!("{these} ({}) {message}", some_of(self.subjects().map(ObjectRef::argument)));
        }
        let others = self.others.iter().map(|outcome| outcome.subject.argument());
        // Someone must look at each node that was left alone, so each is named.
        let others = if self.first.is_left_alone() { join(others) } else { some_of(others) };
        format!("{} (the same for {others})", self.first.report.with_countdown())
    }
}
