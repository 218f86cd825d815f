//! Runs operations against a copy of the snapshot, to find the route that the user confirms.

use std::collections::BTreeSet;

use super::{Engine, Outcome, ReadError, Reader, WriteStatus};
use crate::snapshot::{Query, Snapshot};
use crate::transition::{Ending, Next, Operation, Report};

/// Far more writes than any route has.
const MOST_TURNS: usize = 200;

impl Engine<'_> {
    /// With `apart`, each operation starts from the cluster as it is, not as the one before left it.
    pub(super) async fn preview(
        &self,
        operations: &[Operation],
        reader: &mut Reader,
        apart: bool,
    ) -> Result<Vec<Outcome>, ReadError> {
        loop {
            let (mut routes, mut unread) = (Vec::new(), BTreeSet::new());
            let mut copy = reader.snapshot().clone();
            for operation in operations {
                match route(operation, &mut copy) {
                    Ok(route) => routes.push(route),
                    Err(queries) => unread.extend(queries),
                }
                if apart {
                    copy = reader.snapshot().clone();
                }
            }
            if unread.is_empty() {
                let gaps = reader.untold_gaps(routes.iter());
                if let Some(first) = routes.first_mut() {
                    first.warnings.extend(gaps);
                }
                return Ok(routes);
            }
            tokio::select! {
                read = reader.fetch(unread) => read?,
                () = self.signals.interrupted.raised() => return Err(ReadError::Interrupted),
            }
        }
    }
}

/// The writes that `operation` makes if each succeeds, up to its end or its first wait.
pub(crate) fn route(operation: &Operation, snapshot: &mut Snapshot) -> Result<Outcome, BTreeSet<Query>> {
    let mut route = Outcome::new(operation.subject());
    let mut operation = operation.clone();
    for _ in 0..MOST_TURNS {
        let turn = operation.next(snapshot, &[]);
        for (all, new) in [(&mut route.warnings, turn.warnings), (&mut route.notes, turn.notes)] {
            all.extend(new.into_iter().filter(|text| !all.contains(text)).collect::<Vec<_>>());
        }
        (route.ending, route.report) = match turn.next {
            Next::Read(queries) => return Err(queries),
            Next::Wait(report) => (Ending::Waiting, report),
            Next::End(ending, report) => (ending, report),
            Next::Apply(plan) => {
                plan.writes.iter().for_each(|write| write.simulate(snapshot));
                route.writes.extend(plan.writes.into_iter().map(|write| (write, WriteStatus::Planned)));
                operation = turn.then;
                continue;
            }
        };
        return Ok(route);
    }
    let report =
        Report::new(format!("the plan for {} does not come to an end; please report this", route.subject));
    Ok(Outcome { ending: Ending::Failed, report, ..Outcome::new(&route.subject) })
}
