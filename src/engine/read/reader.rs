//! Fills a snapshot with what decisions ask for, and notices when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::batch::{batch, read_all};
use super::cache::ReadCache;
use super::watcher::Watcher;
use crate::cluster::{Cluster, ClusterError, Listing, WatchEvent};
use crate::engine::{Deadline, TimedOut, within};
use crate::plan::{Warning, WarningCode};
use crate::snapshot::{ConfigMap, Gap, GapCause, Kind, Object, ObjectRef, Query, Snapshot, View};
use crate::transition::{Operation, Reuse};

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

/// What [`Reader::forget`] has the next decision read afresh.
pub(crate) enum Stale<'a> {
    All,
    /// These objects then count as read before their evidence.
    AllBut(&'a BTreeSet<ObjectRef>),
    /// These nodes, and all pods. They then count as read after their evidence.
    NodesAndPods(Vec<&'a ObjectRef>),
    AllButTheNodes,
}

pub(crate) struct Reader {
    cluster: Option<Cluster>,
    snapshot: Snapshot,
    /// `now` is set by the first read, so that a Lease is not judged long after it was seen.
    is_dated: bool,
    pub deadline: Option<Deadline>,
    pub(in crate::engine) watcher: Watcher,
    /// Set once waiting has begun: the kinds that were unreadable before.
    accepted_gaps: Option<BTreeSet<Kind>>,
    retries: u32,
    /// How long the reads since the last refresh took.
    cost: Duration,
    /// Whether a wait lasts the longer for that cost.
    rests: bool,
    cache: Option<(Rc<ReadCache>, Reuse)>,
}

impl Reader {
    pub fn new(source: &Source) -> Self {
        let snapshot = match source {
            Source::Live(cluster, config) => {
                let mut snapshot = Snapshot::new(cluster.now());
                snapshot.may_be_filtered = true;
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
            deadline: None,
            watcher: Watcher::default(),
            accepted_gaps: None,
            retries: 0,
            cost: Duration::ZERO,
            rests: true,
            cache: None,
        }
    }

    pub(in crate::engine) fn sharing(self, cache: &Rc<ReadCache>, reuse: Reuse) -> Self {
        Reader { cache: Some((Rc::clone(cache), reuse)), ..self }
    }

    /// For a caller that reads nothing again when a watched object changes, and so need not spare the server.
    pub(in crate::engine) fn without_rests(self) -> Self {
        Reader { rests: false, ..self }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Goes on as if the operations had been applied. They must need nothing but what has been read.
    pub(in crate::engine) fn suppose(&mut self, operations: &[Operation]) {
        for operation in operations {
            let _ = operation.preview(&mut self.snapshot, &mut Vec::new());
        }
    }

    /// A warning for each kind that the cluster would not give, unless the user `is_told` of it already.
    pub(in crate::engine) fn untold_gaps(&self, is_told: impl Fn(&Gap) -> bool) -> Vec<Warning> {
        let untold =
            self.snapshot.failures().into_iter().filter(|gap| self.cluster.is_some() && !is_told(gap));
        untold
            .map(|gap| Warning::new(WarningCode::Unread, format!("{gap}, so something may be overlooked")))
            .collect()
    }

    /// Reads until `decide` has all that it looks at.
    pub async fn ask<T>(&mut self, decide: impl Fn(&View) -> T) -> Result<T, ReadError> {
        self.ask_all(|snapshot| snapshot.decide(|view| decide(view))).await
    }

    /// Reads what `decide` returns as its error, until it has an answer. This is the one read loop.
    pub async fn ask_all<T>(
        &mut self,
        mut decide: impl FnMut(&Snapshot) -> Result<T, BTreeSet<Query>>,
    ) -> Result<T, ReadError> {
        loop {
            match decide(&self.snapshot) {
                Ok(answer) => return Ok(answer),
                Err(queries) => self.fetch(queries).await?,
            }
        }
    }

    /// For a caller that has other things to do between two reads.
    pub(in crate::engine) async fn fetch(&mut self, queries: BTreeSet<Query>) -> Result<(), ReadError> {
        let Some(cluster) = self.cluster.clone() else {
            self.snapshot.seal();
            return Ok(());
        };
        let (cluster, started) = (&cluster, Instant::now());
        let queries = batch(queries);
        self.snapshot.note_reading(&queries);
        let mut answered = BTreeMap::new();
        let mut unknown = BTreeSet::new();
        for query in queries {
            match self.cache.as_ref().and_then(|(cache, reuse)| cache.get(&query, *reuse)) {
                Some(listing) => drop(answered.insert(query.clone(), self.take_in(&query, listing))),
                None => drop(unknown.insert(query)),
            }
        }
        let mut answers = read_all(cluster, unknown);
        while let Some((listing, query)) = within(self.deadline, answers.next()).await? {
            let listing = match listing {
                Ok(listing) => listing,
                Err(error) if self.accepted_gaps.is_some() && (error.is_transient() || self.may_retry()) => {
                    return Err(ReadError::Outage(error.to_string()));
                }
                Err(error) => return Err(error.into()),
            };
            if let Some(cause) = listing.gap.clone()
                && !query.kind.is_generic()
                && self.accepted_gaps.as_ref().is_some_and(|accepted| !accepted.contains(&query.kind))
                && (!matches!(cause, GapCause::Forbidden { .. }) || cluster.has_answered(query.kind))
                && self.may_retry()
            {
                return Err(ReadError::Outage(Gap { kind: query.kind, cause }.to_string()));
            }
            if let Some((cache, _)) = &self.cache {
                cache.put(&query, &listing, started);
            }
            let gap = self.take_in(&query, listing);
            answered.insert(query, gap);
        }
        // In an order of their own, so that a saved snapshot does not depend on which answer came first.
        answered.into_iter().for_each(|(query, gap)| self.snapshot.record(query, gap));
        if !std::mem::replace(&mut self.is_dated, true) {
            self.snapshot.now = cluster.now();
        }
        self.cost += started.elapsed();
        Ok(())
    }

    /// Returns why the query went unanswered, if it did.
    fn take_in(&mut self, query: &Query, listing: Listing) -> Option<GapCause> {
        listing.objects.into_iter().for_each(|object| self.snapshot.add(object));
        if listing.gap.is_none() {
            self.watcher.want(query, listing.version);
        }
        listing.gap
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

    fn may_retry(&mut self) -> bool {
        self.retries += 1;
        self.retries <= RETRIES
    }

    pub fn forget(&mut self, stale: Stale) {
        let Some(cluster) = &self.cluster else { return };
        let snapshot = &mut self.snapshot;
        self.watcher.forget(|kind| kind != Kind::Node || !matches!(stale, Stale::AllButTheNodes));
        match stale {
            Stale::All => snapshot.keep_only(&BTreeSet::new()),
            Stale::AllBut(objects) => snapshot.keep_only(objects),
            Stale::NodesAndPods(nodes) => {
                snapshot.forget(Kind::Pod);
                snapshot.forget_nodes(&nodes);
            }
            Stale::AllButTheNodes => {
                Kind::ALL.iter().filter(|kind| **kind != Kind::Node).for_each(|kind| snapshot.forget(*kind));
            }
        }
        (snapshot.now, self.is_dated, self.cost) = (cluster.now(), false, Duration::ZERO);
    }

    /// After an [`ReadError::Outage`].
    pub async fn recover(&mut self) {
        self.watcher.close();
        sleep(Duration::from_secs(1)).await;
        self.forget(Stale::All);
    }

    /// Returns once a watched object has changed or `patience` is over, with what may be out of date by then.
    /// Watched nodes are not, so a large fleet need not be listed again. It may be cancelled at any time.
    pub async fn wait(&mut self, patience: Duration) -> Stale<'static> {
        let unreadable = self.snapshot.asked().filter(|(_, gap)| gap.is_some()).map(|(query, _)| query.kind);
        self.accepted_gaps.get_or_insert_default().extend(unreadable);
        self.retries = 0;
        let has_all_nodes = self.cluster.as_ref().is_none_or(|cluster| self.watcher.open(cluster));
        let started = Instant::now();
        // A slow server is read from for at most a fifth of the time.
        let longest_rest = self.deadline.map_or(Duration::MAX, Deadline::left).min(Duration::from_secs(30));
        let rested = started + (self.cost * 4).min(longest_rest);
        let earliest = if self.rests { rested } else { started };
        let mut deadline = (started + patience).max(earliest);
        while let Some(event) = self.watcher.next(deadline).await {
            let matters = match event {
                WatchEvent::Changed(object) => self.absorb(object),
                WatchEvent::Deleted(object) => {
                    self.snapshot.remove(&object);
                    true
                }
                WatchEvent::Lost => {
                    self.watcher.close();
                    self.forget(Stale::All);
                    sleep_until((started + Duration::from_secs(1)).max(rested)).await;
                    return Stale::All;
                }
            };
            if matters {
                deadline = deadline.min((Instant::now() + Duration::from_millis(50)).max(earliest));
            }
        }
        self.cost = Duration::ZERO;
        self.snapshot.now = self.cluster.as_ref().map_or(self.snapshot.now, Cluster::now);
        if has_all_nodes { Stale::AllButTheNodes } else { Stale::All }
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
}
