//! What an operation did, and the preview of what it would do.

use std::collections::BTreeSet;

use super::{Ending, Left, Next, Operation, Purpose, Report};
use crate::plan::{Notices, Write};
use crate::snapshot::{Gap, ObjectRef, Query, Snapshot};

/// Far more writes than any operation makes.
const MOST_TURNS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteStatus {
    Planned,
    Applied,
    /// It was sent, and neither the answer nor the object could be read.
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub subject: ObjectRef,
    pub ending: Ending,
    pub report: Report,
    pub writes: Vec<(Write, WriteStatus)>,
    pub notices: Notices,
}

impl Outcome {
    pub fn new(subject: &ObjectRef) -> Self {
        Outcome {
            subject: subject.clone(),
            ending: Ending::Waiting,
            report: Report::default(),
            writes: Vec::new(),
            notices: Notices::default(),
        }
    }

    pub fn end(&mut self, ending: Ending, report: Report) {
        (self.ending, self.report) = (ending, report);
    }

    pub fn needs_consent(&self) -> bool {
        !self.writes.is_empty() || self.report.ahead.is_some()
    }

    pub fn has_changed_nothing(&self) -> bool {
        self.writes.iter().all(|(_, status)| *status == WriteStatus::Planned)
    }

    /// It had something to do, and chose not to do it.
    pub fn is_left_alone(&self) -> bool {
        matches!(self.report.left, Some((Left::Untouched, _)))
    }

    pub fn tells_of(&self, gap: &Gap) -> bool {
        let in_claims = self.report.claims.iter().flat_map(|claim| &claim.unread);
        let in_warnings = self.notices.warnings.iter().flat_map(|warning| &warning.gaps);
        in_warnings.chain(&self.report.gap).chain(in_claims).any(|told| told == gap)
    }
}

impl Operation {
    /// Applies the writes to `snapshot` as if each succeeded, up to the end or the first wait.
    /// The error is what must be read first. Each object that it changes is added to `written`, also then.
    pub fn preview(
        &self,
        snapshot: &mut Snapshot,
        written: &mut Vec<ObjectRef>,
    ) -> Result<Outcome, BTreeSet<Query>> {
        let mut outcome = Outcome::new(self.subject());
        let mut operation = self.clone();
        for _ in 0..MOST_TURNS {
            let turn = operation.take_turn(snapshot, &[], Purpose::Preview);
            outcome.notices.add(turn.notices);
            match turn.next {
                Next::Read(queries) => return Err(queries),
                Next::Wait(report) => return Ok(Outcome { report, ..outcome }),
                Next::End { ending, report, .. } => return Ok(Outcome { ending, report, ..outcome }),
                Next::Apply(plan) => {
                    plan.writes.iter().for_each(|write| write.simulate(snapshot));
                    written.extend(plan.writes.iter().map(|write| write.object.clone()));
                    outcome.writes.extend(plan.writes.into_iter().map(|write| (write, WriteStatus::Planned)));
                }
            }
            operation = turn.then;
        }
        let message = format!("the plan for {} does not come to an end; please report this", self.subject());
        Ok(Outcome { ending: Ending::Failed, report: Report::new(message), ..Outcome::new(self.subject()) })
    }
}

/// With `apart`, each operation starts from the cluster as it is, not as the one before left it.
pub(crate) fn preview_all(
    operations: &[Operation],
    snapshot: &Snapshot,
    apart: bool,
) -> Result<Vec<Outcome>, BTreeSet<Query>> {
    let (mut previews, mut unread, mut copy) = (Vec::new(), BTreeSet::new(), snapshot.clone());
    for operation in operations {
        let mut written = Vec::new();
        match operation.preview(&mut copy, &mut written) {
            Ok(preview) => previews.push(preview),
            Err(queries) => unread.extend(queries),
        }
        written.iter().filter(|_| apart).for_each(|object| copy.restore(object, snapshot));
    }
    if unread.is_empty() { Ok(previews) } else { Err(unread) }
}
