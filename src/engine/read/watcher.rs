//! Watches what has been read, so that a wait ends as soon as something changes.

use std::collections::BTreeMap;

use futures::stream::{AbortHandle, LocalBoxStream, SelectAll, StreamExt, abortable};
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
    watched: BTreeMap<Query, AbortHandle>,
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
        // The others stay open, since the version from which they began may be too old by now.
        if self.watched.len() >= MOST_WATCHES {
            for (_, watch) in self.watched.extract_if(.., |query, _| !self.wanted.contains_key(query)) {
                watch.abort();
            }
        }
        for (query, version) in &self.wanted {
            if self.watched.len() < MOST_WATCHES && !self.watched.contains_key(query) {
                let (events, watch) = abortable(cluster.watch(query.clone(), version.clone()));
                self.watched.insert(query.clone(), watch);
                self.events.push(events.boxed_local());
            }
        }
        self.wanted.keys().all(|query| query.kind != Kind::Node || self.watched.contains_key(query))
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
