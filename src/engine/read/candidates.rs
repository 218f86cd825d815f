//! Finds the nodes or pools that an operation could act on, so that a person can choose among them.

use std::collections::BTreeSet;

use super::{ReadError, Reader};
use crate::snapshot::{Kind, ObjectRef, Query, Snapshot};
use crate::transition::{Ending, Next, Operation};

/// The most nodes whose pods are listed, each with a request of its own.
const MOST_POD_LISTS: usize = 32;

fn is_one_nodes_pods(query: &Query) -> bool {
    query.kind == Kind::Pod && query.labels.is_empty()
}

impl Reader {
    /// The subjects of the operations that would write, now or after a wait. One that only a request
    /// for each of many nodes could rule out stays in, as does one that only lacks a flag.
    pub async fn candidates(&mut self, operations: Vec<Operation>) -> Result<Vec<ObjectRef>, ReadError> {
        let (mut found, mut open): (Vec<_>, Vec<_>) =
            operations.into_iter().partition(Operation::suits_any_node);
        let sort_out = |snapshot: &Snapshot| {
            let mut unread = BTreeSet::new();
            for operation in std::mem::take(&mut open) {
                match operation.next(snapshot, &[]).next {
                    Next::Read(queries) => {
                        unread.extend(queries);
                        open.push(operation);
                    }
                    Next::Apply(_) | Next::End { ending: Ending::Usage, .. } => found.push(operation),
                    Next::Wait(report) if report.ahead.is_some() => found.push(operation),
                    Next::Wait(_) | Next::End { .. } => {}
                }
            }
            match unread.into_iter().partition::<BTreeSet<_>, _>(is_one_nodes_pods) {
                (_, shared) if !shared.is_empty() => Err(shared),
                (pod_lists, _) if (1..=MOST_POD_LISTS).contains(&pod_lists.len()) => Err(pod_lists),
                _ => Ok(()),
            }
        };
        self.ask_all(sort_out).await?;
        let subjects: BTreeSet<_> = found.iter().chain(&open).map(Operation::subject).collect();
        Ok(subjects.into_iter().cloned().collect())
    }
}
