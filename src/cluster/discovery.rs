//! Tells a kind that is not installed from one that cannot be read.

use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::failure::{Failure, Refusal, Retries};
use super::transport::{Call, JSON, Transport};
use crate::snapshot::Kind;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// How long an answer is reused while nothing contradicts it.
pub(super) const LIFETIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Served {
    At(String),
    Absent,
}

/// Whether a cluster may lack the kind.
pub(super) fn is_optional(kind: Kind) -> bool {
    !matches!(kind.resource().group, "" | "apps" | "policy" | "coordination.k8s.io")
}

#[derive(Default)]
pub(super) struct Discovery {
    last: Mutex<Option<Answer>>,
}

struct Answer {
    received: Instant,
    catalog: Result<Rc<Catalog>, Failure>,
}

impl Discovery {
    /// `asked` is when the request began that raised the question; `max_age` counts back from there.
    pub async fn find(
        &self,
        transport: &Transport,
        kind: Kind,
        asked: Instant,
        max_age: Duration,
    ) -> Result<Served, Failure> {
        let catalog = {
            // Reads that fail together wait here, and share one answer.
            let mut last = self.last.lock().await;
            let fresh = last.take().filter(|answer| {
                let max_age = if answer.catalog.is_ok() { max_age } else { Duration::ZERO };
                asked.saturating_duration_since(answer.received) <= max_age
            });
            let answer = match fresh {
                Some(answer) => answer,
                None => Answer { catalog: fetch(transport).await.map(Rc::new), received: Instant::now() },
            };
            last.insert(answer).catalog.clone()?
        };
        match &*catalog {
            Catalog::Aggregated { items } => find_aggregated(items, kind),
            Catalog::Groups { groups } => find_by_asking(transport, groups, kind).await,
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Catalog {
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated { items: Vec<AggregatedGroup> },
    /// What servers before 1.27 send: no resources.
    #[serde(rename = "APIGroupList")]
    Groups { groups: Vec<Group> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AggregatedGroup {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    name: String,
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
#[serde(default)]
struct Named {
    #[serde(alias = "resource")]
    name: String,
}

impl Version {
    fn serves(&self, kind: Kind) -> bool {
        self.resources.iter().any(|resource| resource.name == kind.resource().plural)
    }
}

async fn fetch(transport: &Transport) -> Result<Catalog, Failure> {
    let call = Call::get("/apis".to_owned(), AGGREGATED);
    let mut retries = Retries::default();
    loop {
        match futures::join!(is_starting(transport), transport.fetch_json(&call)) {
            (false, catalog) => return catalog,
            (true, _) => retries.pause(starting()).await?,
        }
    }
}

/// A server that has just started lists only some of its groups.
async fn is_starting(transport: &Transport) -> bool {
    match readiness(transport).await {
        Err(Failure::Refused(refusal)) => refusal.message.contains("[-]poststarthook/"),
        _ => false,
    }
}

pub(super) async fn is_ready(transport: &Transport) -> bool {
    readiness(transport).await.is_ok()
}

async fn readiness(transport: &Transport) -> Result<Vec<u8>, Failure> {
    transport.send(&Call::get("/readyz".to_owned(), "*/*")).await?.bytes().await
}

pub(super) fn starting() -> Failure {
    unavailable("the server is still starting")
}

fn unavailable(message: &str) -> Failure {
    Failure::Refused(Refusal { code: 503, message: message.to_owned(), ..Refusal::default() })
}

/// The versions in the server's order of preference, but with ours first.
fn ours_first<'a>(versions: impl Iterator<Item = &'a Version>, kind: Kind) -> Vec<&'a Version> {
    let mut versions: Vec<_> = versions.collect();
    versions.sort_by_key(|version| version.version != kind.resource().version);
    versions
}

fn find_aggregated(groups: &[AggregatedGroup], kind: Kind) -> Result<Served, Failure> {
    let group = groups.iter().filter(|group| group.metadata.name == kind.resource().group);
    let versions = ours_first(group.flat_map(|group| &group.versions), kind);
    match versions.iter().find(|version| version.serves(kind)) {
        Some(version) => Ok(Served::At(version.version.clone())),
        None if versions.iter().any(|version| version.freshness == "Stale") => {
            Err(unavailable("its API group is registered but does not answer"))
        }
        None => Ok(Served::Absent),
    }
}

async fn find_by_asking(transport: &Transport, groups: &[Group], kind: Kind) -> Result<Served, Failure> {
    let name = kind.resource().group;
    let group = groups.iter().filter(|group| group.name == name);
    for Version { version, .. } in ours_first(group.flat_map(|group| &group.versions), kind) {
        let call = Call::get(format!("/apis/{name}/{version}"), JSON);
        if transport.fetch_json::<Version>(&call).await?.serves(kind) {
            return Ok(Served::At(version.clone()));
        }
    }
    Ok(Served::Absent)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn machines(versions: Value) -> Option<Served> {
        let groups = json!([{"metadata": {"name": "cluster.x-k8s.io"}, "versions": versions}]);
        find_aggregated(&serde_json::from_value::<Vec<_>>(groups).unwrap(), Kind::Machine).ok()
    }

    fn version(name: &str, resource: &str) -> Value {
        json!({"version": name, "freshness": "Current", "resources": [{"resource": resource}]})
    }

    #[test]
    fn another_version_is_used_only_when_ours_is_not_served() {
        let (newer, ours) = (version("v1beta2", "machines"), version("v1beta1", "machines"));
        assert_eq!(machines(json!([newer, ours])), Some(Served::At("v1beta1".into())));
        assert_eq!(machines(json!([newer])), Some(Served::At("v1beta2".into())));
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
