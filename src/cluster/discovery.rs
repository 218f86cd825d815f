//! Tells a kind that is not installed from one that cannot be read.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::request_error::{Refusal, RequestError};
use super::requests::{self, JSON};
use super::retries::{Retries, with_retries};
use super::transport::Transport;
use super::{Cluster, ClusterError};
use crate::snapshot::{ApiType, Generic, Kind};

/// How long an answer is reused while nothing contradicts it.
pub(super) const LIFETIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Served {
    At(String),
    Absent,
}

/// Whether a cluster may lack the kind.
pub(super) fn is_optional(kind: Kind) -> bool {
    !matches!(kind.resource().group, "" | "apps" | "batch" | "policy" | "coordination.k8s.io")
}

#[derive(Default)]
pub(super) struct Discovery {
    last: Mutex<Option<Fetched>>,
}

struct Fetched {
    received: Instant,
    catalog: Result<Rc<Catalog>, RequestError>,
}

impl Discovery {
    /// `asked` is when the request began that raised the question; `max_age` counts back from there.
    pub async fn find(
        &self,
        transport: &Transport,
        kind: Kind,
        asked: Instant,
        max_age: Duration,
    ) -> Result<Served, RequestError> {
        let fetch_version = async |path: String| transport.fetch_json(&requests::path(&path, JSON)?).await;
        self.catalog(transport, asked, max_age).await?.find(kind, fetch_version).await
    }

    /// The kinds that can be listed and are worth reading, each at the version that the server prefers.
    pub async fn types(&self, transport: &Transport) -> Result<Vec<ApiType>, RequestError> {
        let catalog = self.catalog(transport, Instant::now(), LIFETIME).await?;
        if matches!(catalog.kind, Form::APIGroupList) {
            return Err(unavailable("the server is too old to list its kinds in one request"));
        }
        let mut types = BTreeMap::new();
        for (group, listed) in
            catalog.groups.iter().flat_map(|one| one.versions.iter().map(move |at| (one, at)))
        {
            let named = |kind: &str| Generic::type_of(&format!("{}/", group.metadata.name), kind);
            if listed.freshness == "Stale" {
                types.insert(named(ApiType::ANY_KIND), ApiType::named(&named(ApiType::ANY_KIND)));
                continue;
            }
            for resource in
                listed.resources.iter().filter(|one| one.verbs.iter().flatten().any(|verb| verb == "list"))
            {
                let name = named(resource.response_kind.as_ref().map_or("", |response| &response.kind));
                types.entry(name.clone()).or_insert_with(|| ApiType {
                    plural: resource.name.clone(),
                    version: listed.version.clone(),
                    namespaced: resource.scope == "Namespaced",
                    ..ApiType::named(&name)
                });
            }
        }
        Ok(types.into_values().filter(|one| Generic::is_worth_reading(&one.meta.name)).collect())
    }

    async fn catalog(
        &self,
        transport: &Transport,
        asked: Instant,
        max_age: Duration,
    ) -> Result<Rc<Catalog>, RequestError> {
        // Reads that fail together wait here, and share one answer.
        let mut last = self.last.lock().await;
        let fresh = last.take().filter(|fetched| {
            let max_age = if fetched.catalog.is_ok() { max_age } else { Duration::ZERO };
            asked.saturating_duration_since(fetched.received) <= max_age
        });
        let fetched = match fresh {
            Some(fetched) => fetched,
            None => Fetched { catalog: fetch(transport).await.map(Rc::new), received: Instant::now() },
        };
        last.insert(fetched).catalog.clone()
    }
}

impl Cluster {
    /// `None` if the server does not have the kind.
    pub async fn served_version(&self, kind: Kind) -> Result<Option<String>, ClusterError> {
        let served = self.0.discovery.find(&self.0.transport, kind, Instant::now(), LIFETIME).await;
        Ok(match served.map_err(|error| self.error(error))? {
            Served::At(version) => Some(version),
            Served::Absent => None,
        })
    }
}

/// Both forms of discovery. kube's types refuse the whole answer if any resource has `verbs: null`.
#[derive(Deserialize)]
struct Catalog {
    kind: Form,
    #[serde(alias = "items")]
    groups: Vec<ApiGroup>,
}

#[derive(Deserialize)]
enum Form {
    APIGroupDiscoveryList,
    /// What servers before 1.27 send. The resources of each version take another request.
    APIGroupList,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiGroup {
    name: String,
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Named {
    #[serde(alias = "resource")]
    name: String,
    response_kind: Option<ResponseKind>,
    scope: String,
    verbs: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: String,
}

impl Catalog {
    async fn find(
        &self,
        kind: Kind,
        fetch_version: impl AsyncFn(String) -> Result<Version, RequestError>,
    ) -> Result<Served, RequestError> {
        let wanted = kind.resource();
        let serves =
            |version: &Version| version.resources.iter().any(|resource| resource.name == wanted.plural);
        let groups = self
            .groups
            .iter()
            .filter(|group| group.name == wanted.group || group.metadata.name == wanted.group);
        let mut versions: Vec<_> = groups.flat_map(|group| &group.versions).collect();
        // The server's order of preference, but ours first where the fields may differ.
        versions.sort_by_key(|listed| listed.version != wanted.version && !kind.needs_only_metadata());
        for listed in &versions {
            let found = match self.kind {
                Form::APIGroupDiscoveryList => serves(listed),
                Form::APIGroupList => {
                    serves(&fetch_version(format!("/apis/{}/{}", wanted.group, listed.version)).await?)
                }
            };
            if found {
                return Ok(Served::At(listed.version.clone()));
            }
        }
        if versions.iter().any(|listed| listed.freshness == "Stale") {
            return Err(unavailable("its API group is registered but does not answer"));
        }
        Ok(Served::Absent)
    }
}

async fn fetch(transport: &Transport) -> Result<Catalog, RequestError> {
    let request = requests::path("/apis", ACCEPT_AGGREGATED_DISCOVERY_V2)?;
    let attempt = async || match futures::join!(readiness(transport), transport.fetch_json(&request)) {
        // A server that has just started lists only some of its groups.
        (Err(RequestError::Refused(refusal)), _) if refusal.message.contains("[-]poststarthook/") => {
            Err(starting())
        }
        (_, catalog) => Ok(catalog),
    };
    with_retries(attempt).await?
}

/// A server error is the answer "not ready", so only a 429 is tried again.
pub(super) async fn readiness(transport: &Transport) -> Result<(), RequestError> {
    let request = requests::path("/readyz", "*/*")?;
    let mut retries = Retries::default();
    loop {
        match transport.send(&request, transport.timeout).await {
            Err(error) if error.code() == Some(429) => retries.pause(error).await?,
            answer => return answer?.bytes().await.map(drop),
        }
    }
}

pub(super) fn starting() -> RequestError {
    unavailable("the server is still starting")
}

fn unavailable(message: &str) -> RequestError {
    RequestError::Refused(Refusal { code: 503, message: message.to_owned(), ..Refusal::default() })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::{Value, json};

    use super::*;

    fn machines(versions: Value) -> Option<Served> {
        let groups = json!([{"metadata": {"name": "cluster.x-k8s.io"}, "versions": versions}]);
        let catalog =
            Catalog::deserialize(json!({"kind": "APIGroupDiscoveryList", "items": groups})).unwrap();
        catalog.find(Kind::Machine, async |_| unreachable!()).now_or_never().unwrap().ok()
    }

    fn version(name: &str, resource: &str) -> Value {
        json!({"version": name, "freshness": "Current", "resources": [{"resource": resource}]})
    }

    #[test]
    fn a_kind_whose_metadata_is_enough_is_read_at_the_preferred_version() {
        let (preferred, ours) = (version("v1", "machines"), version("v1beta2", "machines"));
        assert_eq!(machines(json!([preferred, ours])), Some(Served::At("v1".into())));
    }

    #[test]
    fn a_group_may_be_installed_without_the_kind() {
        assert_eq!(machines(json!([version("v1beta1", "clusters")])), Some(Served::Absent));
    }

    #[test]
    fn a_stale_group_is_not_absent() {
        assert_eq!(machines(json!([{"version": "v1beta1", "freshness": "Stale"}])), None);
    }
}
