//! Fills a snapshot with what decisions ask for, and notices when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::stream::{LocalBoxStream, SelectAll, StreamExt};
use tokio::time::{Instant, sleep, timeout_at};

use super::batch::{batch, read_all};
use super::{Deadline, TimedOut, within};
use crate::cluster::{Cluster, ClusterError, WatchEvent};
use crate::plan::{Warning, WarningCode};
use crate::snapshot::{ConfigMap, Gap, GapCause, Kind, Object, ObjectRef, Query, Snapshot, View};

/// Anything beyond this, and every other kind, is noticed by reading again.
const MOST_WATCHES: usize = 32;
const WATCHED: [Kind; 4] = [Kind::Node, Kind::Pool, Kind::Maintenance, Kind::Pod];
/// A server that has just restarted may deny requests for a moment, so a wait tries this often.
const RETRIES: u32 = 10;

#[derive(Clone)]
pub(crate) enum Source {
    /// With the configuration to use in place of the cluster's, if any.
    Live(Cluster, Option<Box<ConfigMap>>),
    Dump(Snapshot),
}

impl Source {
    pub fn cluster(&self) -> Option<&Cluster> {
        match self {
            Source::Live(cluster, _) => Some(cluster),
            Source::Dump(_) => None,
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    /// A failure after waiting has begun, which may pass: try again shortly.
    #[error("{0}")]
    Outage(String),
    #[error("{0}: the API server does not answer")]
    TimedOut(#[from] TimedOut),
    #[error("interrupted")]
    Interrupted,
    /// Something that a run needs for every node is missing, and no node has been touched.
    #[error("{0}. Nothing was changed.")]
    CannotBegin(String),
}

pub(crate) struct Reader {
    cluster: Option<Cluster>,
    snapshot: Snapshot,
    /// `now` is set by the first read, so that a Lease is not judged long after it was seen.
    is_dated: bool,
    /// What was read before all else since the last refresh. Empty if that was of several kinds.
    read_first: Option<BTreeSet<Query>>,
    pub deadline: Option<Deadline>,
    versions: BTreeMap<Query, String>,
    watched: BTreeSet<Query>,
    watches: SelectAll<LocalBoxStream<'static, WatchEvent>>,
    /// Set once waiting has begun: the kinds that were unreadable before.
    accepted_gaps: Option<BTreeSet<Kind>>,
    retries: u32,
    /// How long the reads since the last refresh took.
    cost: Duration,
}

impl Reader {
    pub fn new(source: &Source) -> Self {
        let snapshot = match source {
            Source::Live(cluster, config) => {
                let mut snapshot = Snapshot::new(cluster.now());
                if let Some(config) = config {
                    snapshot.use_config(ConfigMap::clone(config));
                }
                snapshot
            }
            Source::Dump(snapshot) => snapshot.clone(),
        };
        Reader {
            cluster: source.cluster().cloned(),
            snapshot,
            is_dated: false,
            read_first: None,
            deadline: None,
            versions: BTreeMap::new(),
            watched: BTreeSet::new(),
            watches: SelectAll::new(),
            accepted_gaps: None,
            retries: 0,
            cost: Duration::ZERO,
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// A warning for each kind that the cluster would not give, unless the user `is_told` of it already.
    pub(super) fn untold_gaps(&self, is_told: impl Fn(&Gap) -> bool) -> Vec<Warning> {
        let untold =
            self.snapshot.failures().into_iter().filter(|gap| self.cluster.is_some() && !is_told(gap));
        untold
            .map(|gap| Warning::new(WarningCode::Unread, format!("{gap}, so something may be overlooked")))
            .collect()
    }

    /// Reads until `decide` has all that it looks at.
    pub async fn ask<T>(&mut self, decide: impl Fn(&View) -> T) -> Result<T, ReadError> {
        loop {
            match self.snapshot.decide(|view| decide(view)) {
                Ok(decision) => return Ok(decision),
                Err(queries) => self.fetch(queries).await?,
            }
        }
    }

    pub(super) async fn fetch(&mut self, queries: BTreeSet<Query>) -> Result<(), ReadError> {
        let Some(cluster) = self.cluster.clone() else {
            self.snapshot.seal();
            return Ok(());
        };
        let (cluster, started) = (&cluster, Instant::now());
        let queries = batch(queries);
        if self.read_first.is_none() {
            let is_one_kind =
                queries.first().map(|query| query.kind) == queries.last().map(|query| query.kind);
            self.read_first = Some(if is_one_kind { queries.clone() } else { BTreeSet::new() });
        }
        let mut answers = read_all(cluster, queries);
        let mut answered = BTreeMap::new();
        while let Some((listing, query)) = within(self.deadline, answers.next()).await? {
            let listing = match listing {
                Ok(listing) => listing,
                Err(error) if self.accepted_gaps.is_some() && (error.is_transient() || self.may_retry()) => {
                    return Err(ReadError::Outage(error.to_string()));
                }
                Err(error) => return Err(error.into()),
            };
            if let Some(cause) = listing.gap.clone()
                && self.accepted_gaps.as_ref().is_some_and(|accepted| !accepted.contains(&query.kind))
                && (!matches!(cause, GapCause::Forbidden { .. }) || cluster.has_answered(query.kind))
                && self.may_retry()
            {
                return Err(ReadError::Outage(Gap { kind: query.kind, cause }.to_string()));
            }
            listing.objects.into_iter().for_each(|object| self.snapshot.add(object));
            if listing.gap.is_none() && WATCHED.contains(&query.kind) {
                self.versions.insert(query.clone(), listing.version);
            }
            answered.insert(query, listing.gap);
        }
        // In an order of their own, so that a saved snapshot does not depend on which answer came first.
        answered.into_iter().for_each(|(query, gap)| self.snapshot.record(query, gap));
        if !std::mem::replace(&mut self.is_dated, true) {
            self.snapshot.now = cluster.now();
        }
        self.cost += started.elapsed();
        Ok(())
    }

    /// Replaces what is known of `queries`. Where a read fails, the earlier answer stays.
    pub(super) async fn fetch_again(&mut self, queries: BTreeSet<Query>) {
        let Some(cluster) = &self.cluster else { return };
        let started = Instant::now();
        let mut answers = read_all(cluster, batch(queries));
        while let Some((listing, query)) = answers.next().await {
            let Some(listing) = listing.ok().filter(|listing| listing.gap.is_none()) else { continue };
            let mut gone: BTreeSet<_> =
                self.snapshot.matching(&query).iter().map(|known| known.meta().reference()).collect();
            for object in listing.objects {
                gone.remove(&object.meta().reference());
                self.snapshot.put(object);
            }
            gone.iter().for_each(|object| self.snapshot.remove(object));
        }
        self.cost += started.elapsed();
    }

    /// Whether every other kind was read after `object`. Only then does its version guard the evidence.
    pub(super) fn was_read_first(&self, object: &ObjectRef) -> bool {
        let Some(first) = &self.read_first else { return false };
        let is_listed = |object| first.iter().any(|query| query.matches(object));
        first.contains(&Query::object(object)) || self.snapshot.get(object).is_none_or(is_listed)
    }

    /// Forgets all but `objects`, so that the next decision reads its evidence after them.
    pub(super) fn keep_only(&mut self, objects: &BTreeSet<ObjectRef>) {
        let kept: Vec<Object> =
            objects.iter().filter_map(|object| self.snapshot.get(object)).cloned().collect();
        self.refresh();
        kept.into_iter().for_each(|object| self.snapshot.add(object));
        self.read_first = Some(objects.iter().map(Query::object).collect());
    }

    fn may_retry(&mut self) -> bool {
        self.retries += 1;
        self.retries <= RETRIES
    }

    /// Forgets everything, so that the next decision reads afresh.
    pub fn refresh(&mut self) {
        self.forget(|_| true);
        self.read_first = None;
    }

    /// Forgets these nodes and all pods. The rest is older than they are, so [`Reader::was_read_first`] is false.
    pub(super) fn refresh_only<'a>(&mut self, nodes: impl Iterator<Item = &'a ObjectRef>) {
        self.forget(|kind| kind == Kind::Pod);
        self.versions.clear();
        self.snapshot.forget_answers(Kind::Node);
        nodes.for_each(|node| self.snapshot.remove(node));
        self.read_first = Some(BTreeSet::new());
    }

    fn forget(&mut self, stale: impl Fn(Kind) -> bool) {
        if let Some(cluster) = &self.cluster {
            Kind::ALL.iter().filter(|kind| stale(**kind)).for_each(|kind| self.snapshot.forget(*kind));
            self.versions.retain(|query, _| !stale(query.kind));
            (self.snapshot.now, self.is_dated, self.cost) = (cluster.now(), false, Duration::ZERO);
        }
    }

    /// Returns once a watched object has changed or `patience` is over, ready for a new decision.
    /// The watch keeps the nodes current, so a large fleet is not listed again.
    pub async fn follow(&mut self, patience: Duration) {
        let is_whole = self.changed(patience).await;
        self.forget(|kind| kind != Kind::Node || !is_whole);
    }

    /// As [`Reader::follow`], for a caller that decides often and writes nothing on this snapshot. What is
    /// not a node is read again only if `is_stale`. It may be cancelled at any time.
    pub(super) async fn follow_the_nodes(&mut self, patience: Duration, is_stale: bool) {
        let is_whole = self.changed(patience).await;
        self.forget(|kind| if kind == Kind::Node { is_stale && !is_whole } else { is_stale });
    }

    /// After an [`ReadError::Outage`].
    pub async fn recover(&mut self) {
        self.drop_watches();
        sleep(Duration::from_secs(1)).await;
        self.refresh();
    }

    /// False if some change to the nodes may have been missed.
    pub(super) async fn changed(&mut self, patience: Duration) -> bool {
        let unreadable = self.snapshot.asked().filter(|(_, gap)| gap.is_some()).map(|(query, _)| query.kind);
        self.accepted_gaps.get_or_insert_default().extend(unreadable);
        self.retries = 0;
        let is_whole = self.open_watches();
        let started = Instant::now();
        // A slow server is read from for at most a fifth of the time.
        let longest_rest = self.deadline.map_or(Duration::MAX, Deadline::left).min(Duration::from_secs(30));
        let earliest = started + (self.cost * 4).min(longest_rest);
        let mut deadline = (started + patience).max(earliest);
        loop {
            let event = if self.watches.is_empty() {
                None
            } else {
                timeout_at(deadline, self.watches.next()).await.ok().flatten()
            };
            let matters = match event {
                Some(WatchEvent::Changed(object)) => self.absorb(object),
                Some(WatchEvent::Deleted(object)) => {
                    self.snapshot.remove(&object);
                    true
                }
                Some(WatchEvent::Lost) => {
                    self.drop_watches();
                    self.refresh();
                    tokio::time::sleep_until((started + Duration::from_secs(1)).max(earliest)).await;
                    return false;
                }
                None => {
                    tokio::time::sleep_until(deadline).await;
                    return is_whole;
                }
            };
            if matters {
                deadline = deadline.min((Instant::now() + Duration::from_millis(50)).max(earliest));
            }
        }
    }

    /// A heartbeat changes an object's version and nothing that we keep.
    fn absorb(&mut self, object: Object) -> bool {
        let query =
            Query { node: Some(object.node().to_owned()), ..Query::object(&object.meta().reference()) };
        let known = self.snapshot.matching(&query).first().map(|known| {
            let mut known = (*known).clone();
            known.meta_mut().resource_version.clone_from(&object.meta().resource_version);
            known
        });
        let matters = known.as_ref() != Some(&object);
        self.snapshot.put(object);
        matters
    }

    fn open_watches(&mut self) -> bool {
        let Some(cluster) = &self.cluster else { return true };
        // Watches of what no decision looks at any more must not crowd out the others.
        if self.watched.len() >= MOST_WATCHES
            && !self.watched.iter().all(|query| self.versions.contains_key(query))
        {
            self.watched.clear();
            self.watches.clear();
        }
        let mut is_whole = true;
        for (query, version) in &self.versions {
            if self.watched.len() < MOST_WATCHES && self.watched.insert(query.clone()) {
                self.watches.push(cluster.watch(query.clone(), version.clone()));
            }
            is_whole &= query.kind != Kind::Node || self.watched.contains(query);
        }
        is_whole
    }

    /// For what has been read so far. The watches that are open stay.
    pub(super) fn open_no_watches(&mut self) {
        self.versions.clear();
    }

    fn drop_watches(&mut self) {
        self.watched.clear();
        self.watches.clear();
    }
}
