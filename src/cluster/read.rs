//! Answers a query, and decides what a failure to do so means.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::discovery::{self, Served};
use super::request_error::{Refusal, RequestError};
use super::{Cluster, ClusterError, pages, requests};
use crate::decode;
use crate::snapshot::{GapCause, Kind, Object, Query};

/// The limit that Kubernetes supports.
const MOST_PODS_OF_A_CLUSTER: usize = 150_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub objects: Vec<Object>,
    /// To be passed to [`Cluster::watch`]. May be empty.
    pub version: String,
    /// Why the query could not be answered. There are no objects then.
    pub gap: Option<GapCause>,
    /// The server does not serve the kind.
    pub is_not_installed: bool,
}

impl Cluster {
    /// A consistent answer. A kind that is not installed has no objects; one that cannot be read has a gap.
    pub async fn read(&self, query: &Query) -> Result<Listing, ClusterError> {
        if !query.name.iter().chain(&query.namespace).all(|name| requests::is_addressable(name)) {
            return Ok(Listing::default());
        }
        if query.is_a_count {
            return self.compare_with_the_count(query.kind).await;
        }
        if query.kind.is_generic() {
            return Ok(self.read_generic(query).await);
        }
        let gap = match self.read_where_served(query).await {
            Ok(listing) => {
                self.0.answered.borrow_mut().insert(query.clone());
                return Ok(listing);
            }
            Err(error) if error.is_general() => return Err(self.error(error)),
            // Without nodes there is no partial answer to give.
            Err(error @ (RequestError::Cut(_) | RequestError::Stalled(_))) if query.kind == Kind::Node => {
                return Err(self.error(error));
            }
            Err(RequestError::Refused(Refusal { code: 403, .. })) => {
                // A server that has just restarted denies everything until it has loaded its roles.
                let was_allowed = self.0.answered.borrow().contains(query);
                if was_allowed && discovery::readiness(&self.0.transport).await.is_err() {
                    return Err(self.error(discovery::starting()));
                }
                GapCause::Forbidden { verb: requests::single(query).map_or("list", |_| "get").to_owned() }
            }
            Err(error) => GapCause::Failed(error.to_string()),
        };
        Ok(Listing { gap: Some(gap), ..Listing::default() })
    }

    /// A listing for each of `queries`, out of one list of all pods. `None` if the cluster has more than `most`
    /// pods, or if anything fails: the caller then asks one by one.
    pub async fn pods_at_once(&self, queries: &[Query], most: usize) -> Option<Vec<Listing>> {
        let (all, transport) = (Query::all(Kind::Pod), &self.0.transport);
        if most < MOST_PODS_OF_A_CLUSTER {
            pages::count(transport, Kind::Pod).await.filter(|pods| *pods <= most)?;
        }
        let mut by_node: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
        for (at, query) in queries.iter().enumerate() {
            by_node.entry(query.node.as_deref()).or_default().push(at);
        }
        let matches = |pod: &Object| -> Vec<usize> {
            let candidates = [None, Some(pod.node())].into_iter().filter_map(|node| by_node.get(&node));
            candidates.flatten().copied().filter(|at| queries[*at].matches(pod)).collect()
        };
        let Listing { objects, version, .. } =
            pages::list_where(transport, &all, "v1", &|pod| !matches(pod).is_empty()).await.ok()?;
        self.0.answered.borrow_mut().insert(all);
        let mut listings = vec![Listing { version, ..Listing::default() }; queries.len()];
        for pod in objects {
            matches(&pod).into_iter().for_each(|at| listings[at].objects.push(pod.clone()));
        }
        Some(listings)
    }

    /// `None` if the kind has no object, or cannot be read.
    pub async fn first_uid(&self, kind: Kind) -> Option<String> {
        let page: serde_json::Value = self.0.transport.fetch_json(&requests::first(kind).ok()?).await.ok()?;
        page["items"][0]["metadata"]["uid"].as_str().map(str::to_owned)
    }

    async fn read_where_served(&self, query: &Query) -> Result<Listing, RequestError> {
        let (kind, asked) = (query.kind, Instant::now());
        // Cluster API serves deprecated versions for years, and each read of one draws a warning.
        if kind == Kind::Machine
            && let Ok(served) =
                self.0.discovery.find(&self.0.transport, kind, asked, discovery::LIFETIME).await
        {
            self.0.served.borrow_mut().insert(kind, served);
        }
        let tried = self.version_of(kind);
        let refused = match self.read_at(query, &tried).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) && discovery::is_optional(kind) => error,
            outcome => {
                self.0.served.borrow_mut().insert(kind, Served::At(tried));
                return outcome;
            }
        };

        // Authorization comes before routing, so a 403 does not show that the kind exists.
        let find = |max_age| self.0.discovery.find(&self.0.transport, kind, asked, max_age);
        let mut served = find(discovery::LIFETIME).await;
        if refused.code() == Some(404) && matches!(&served, Ok(Served::At(version)) if *version == tried) {
            served = find(Duration::ZERO).await;
        }
        let served = served.map_err(|error| match error {
            _ if error.is_general() => error,
            _ if refused.code() == Some(403) || error.code() == Some(403) => refused.clone(),
            _ => error,
        })?;
        self.0.served.borrow_mut().insert(kind, served.clone());
        match served {
            Served::Absent => Ok(Listing { is_not_installed: true, ..Listing::default() }),
            // After a 404 the same version gets a second try: the kind has only just been installed.
            Served::At(version) if version == tried && refused.code() == Some(403) => Err(refused),
            Served::At(version) => self.read_at(query, &version).await,
        }
    }

    async fn read_at(&self, query: &Query, version: &str) -> Result<Listing, RequestError> {
        let Some(object) = requests::single(query) else {
            return pages::list(&self.0.transport, query, version).await;
        };
        match self.0.transport.fetch(&requests::get(&object, version)?).await {
            Ok(bytes) => {
                let object = decode::object(query.kind, &bytes).map_err(RequestError::undecodable)?;
                let version = object.meta().resource_version.clone();
                let objects = if query.matches(&object) { vec![object] } else { Vec::new() };
                Ok(Listing { objects, version, ..Listing::default() })
            }
            // A 404 that names no object comes from a path that nothing serves, or from a proxy.
            Err(RequestError::Refused(Refusal { code: 404, details: Some(details), .. }))
                if !details.name.is_empty() =>
            {
                Ok(Listing::default())
            }
            Err(error) => Err(error),
        }
    }
}
