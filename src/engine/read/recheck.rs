//! Reads what looks alarming once more before it is reported.
//!
//! Lists are not of one instant. A node that was read just before a controller's move, beside a list
//! that was read just after it, looks like a fault that never was.

use std::collections::BTreeSet;

use super::{ReadError, Reader};
use crate::snapshot::{Kind, ObjectRef, Query, Snapshot, View};

/// Newer evidence can make another object look doubtful, and a busy cluster could go on so for ever.
const MOST_RECHECKS: usize = 3;

impl Reader {
    /// As [`Reader::ask`], but the objects that are `doubtful` in the answer are read again first.
    pub async fn ask_and_recheck<T>(
        &mut self,
        decide: impl Fn(&View) -> T,
        doubtful: impl Fn(&T) -> BTreeSet<ObjectRef>,
    ) -> Result<T, ReadError> {
        let mut answer = self.ask(&decide).await?;
        let mut rechecked = BTreeSet::new();
        for _ in 0..MOST_RECHECKS {
            let objects = doubtful(&answer);
            if objects.is_subset(&rechecked) || self.snapshot().is_sealed() {
                break;
            }
            drop(answer);
            let evidence = evidence_for(&objects, self.snapshot());
            let subjects = objects.iter().filter(|object| object.kind == Kind::Node);
            self.fetch_again(subjects.map(Query::object).collect()).await;
            self.fetch_again(evidence).await;
            rechecked.extend(objects);
            answer = self.ask(&decide).await?;
        }
        Ok(answer)
    }
}

/// All that was read beside the nodes, but for what is only about nodes that are not among `objects`.
fn evidence_for(objects: &BTreeSet<ObjectRef>, snapshot: &Snapshot) -> BTreeSet<Query> {
    let nodes = || objects.iter().filter(|object| object.kind == Kind::Node);
    // A doubt about a DaemonSet or one of its pods rests on its pods on every node.
    let needs_every_pod = objects.iter().any(|object| matches!(object.kind, Kind::DaemonSet | Kind::Pod));
    let mut queries = BTreeSet::new();
    for (query, gap) in snapshot.asked() {
        // No verdict and no critical finding rests on the related objects, which are many.
        let only_explains = matches!(query.kind, Kind::Event | Kind::Generic | Kind::ApiType);
        if query.kind == Kind::Node || only_explains || gap.is_some() {
            continue;
        }
        match &query.node {
            Some(node) if !objects.contains(&ObjectRef::node(node)) => {}
            None if query.kind == Kind::Pod
                && query.name.is_none()
                && !query.labels.is_empty()
                && !needs_every_pod =>
            {
                queries.extend(nodes().map(|node| query.clone().on(&node.name)));
            }
            _ => queries.extend([query.clone()]),
        }
    }
    queries
}
