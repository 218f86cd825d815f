//! Watches what has been read, so that a wait ends as soon as something changes.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{LocalBoxStream, SelectAll, StreamExt};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::cluster::{Cluster, WatchEvent};
use crate::snapshot::{Kind, Query};

/// Anything beyond this, and every other kind, is noticed by reading again.
const MOST_WATCHES: usize = 32;
const WATCHED: [Kind; 4] = [Kind::Node, Kind::Pool, Kind::Maintenance, Kind::Pod];

#[derive(Default)]
pub(in crate::engine) struct Watcher {
    /// Each answered query, with the version from which to watch it.
    wanted: BTreeMap<Query, String>,
    watched: BTreeSet<Query>,
    events: SelectAll<LocalBoxStream<'static, WatchEvent>>,
}

impl Watcher {
    pub(super) fn want(&mut self, query: &Query, version: String) {
        if WATCHED.contains(&query.kind) && !query.is_a_count {
            self.wanted.insert(query.clone(), version);
        }
    }

    /// Opens no further watch for what has been read of these kinds. The watches that are open stay.
    pub fn forget(&mut self, is_stale: impl Fn(Kind) -> bool) {
        self.wanted.retain(|query, _| !is_stale(query.kind));
    }

    /// False if some nodes that were read go unwatched.
    pub(super) fn open(&mut self, cluster: &Cluster) -> bool {
        // Watches of what no decision looks at any more must not crowd out the others.
        if self.watched.len() >= MOST_WATCHES
            && !self.watched.iter().all(|query| self.wanted.contains_key(query))
        {
            self.close();
        }
        for (query, version) in &self.wanted {
            if self.watched.len() < MOST_WATCHES && self.watched.insert(query.clone()) {
                self.events.push(cluster.watch(query.clone(), version.clone()));
            }
        }
        self.wanted.keys().all(|query| query.kind != Kind::Node || self.watched.contains(query))
    }

    /// `None` at the deadline.
    pub(super) async fn next(&mut self, deadline: Instant) -> Option<WatchEvent> {
        let event = timeout_at(deadline, self.events.next()).await.ok().flatten();
        if event.is_none() {
            sleep_until(deadline).await;
        }
        event
    }

    pub(super) fn close(&mut self) {
        self.watched.clear();
        self.events.clear();
    }
}
