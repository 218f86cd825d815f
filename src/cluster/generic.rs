//! Lists any kind. No verdict rests on these reads, so each is bounded and a failure is only a gap.

use std::time::Duration;

use kube::api::ListParams;

use super::request_error::RequestError;
use super::requests::{self, JSON, PAGE_SIZE};
use super::{Cluster, Listing};
use crate::decode;
use crate::snapshot::{ApiType, GapCause, Kind, Query};

/// An aggregated API that is down may never answer.
const PATIENCE: Duration = Duration::from_secs(8);
const MOST_BYTES: usize = 48 << 20;

impl Cluster {
    /// For a query of [`Kind::ApiType`] or [`Kind::Generic`].
    pub(super) async fn read_generic(&self, query: &Query) -> Listing {
        let listing = tokio::time::timeout(PATIENCE, self.list_generic(query)).await;
        let gap = match listing.unwrap_or(Err(RequestError::Stalled(PATIENCE))) {
            Ok(listing) => return listing,
            Err(error) if error.code() == Some(404) => None,
            Err(error) if error.code() == Some(403) => Some(GapCause::Forbidden { verb: "list".to_owned() }),
            Err(error) => Some(GapCause::Failed(error.to_string())),
        };
        Listing { gap, ..Listing::default() }
    }

    async fn list_generic(&self, query: &Query) -> Result<Listing, RequestError> {
        let types = self.0.discovery.types(&self.0.transport).await?;
        if query.kind == Kind::ApiType {
            return Ok(Listing {
                objects: types.into_iter().map(Into::into).collect(),
                ..Listing::default()
            });
        }
        let Some(found) = types.iter().find(|one| Some(&one.meta.name) == query.type_name.as_ref()) else {
            return Ok(Listing::default());
        };
        let (mut listing, mut token, mut bytes) = (Listing::default(), String::new(), 0);
        loop {
            let parameters = ListParams::default().limit(PAGE_SIZE).continue_token(&token);
            let request = requests::accepting(JSON, collection(found, query).list(&parameters))?;
            let mut response = self.0.transport.send(&request, PATIENCE).await?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await? {
                bytes += chunk.len();
                if bytes > MOST_BYTES {
                    let gap = Some(GapCause::Failed(format!("they take more than {} MiB", MOST_BYTES >> 20)));
                    return Ok(Listing { gap, ..listing });
                }
                body.extend_from_slice(&chunk);
            }
            let page = decode::generic_list(&found.meta.name, &body).map_err(RequestError::undecodable)?;
            listing.objects.extend(page.objects);
            if page.continue_token.is_empty() {
                return Ok(listing);
            }
            token = page.continue_token;
        }
    }
}

fn collection(found: &ApiType, query: &Query) -> kube::core::Request {
    let namespace = query.namespace.as_ref().filter(|_| found.namespaced);
    let within = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    kube::core::Request::new(format!("/apis/{}/{}{within}/{}", found.group(), found.version, found.plural))
}
