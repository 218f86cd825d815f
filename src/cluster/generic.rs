//! Lists any kind. No verdict rests on these reads, so each is bounded and a failure is only a gap.

use std::pin::pin;
use std::time::Duration;

use kube::api::ListParams;
use tokio::time::{Instant, sleep, timeout_at};

use super::pages::with_restarts;
use super::request_error::RequestError;
use super::requests::{self, JSON, PAGE_SIZE, Request};
use super::retries::with_retries;
use super::transport::Response;
use super::{Cluster, Listing};
use crate::decode;
use crate::snapshot::{ApiType, GapCause, Kind, Query};

/// An aggregated API that is down may never answer.
const PATIENCE: Duration = Duration::from_secs(8);
const MOST_BYTES: usize = 48 << 20;

impl Cluster {
    /// For a query of [`Kind::ApiType`] or [`Kind::Generic`].
    pub(super) async fn read_generic(&self, query: &Query) -> Listing {
        let gap = match self.list_with_patience(query).await {
            Ok(listing) => return listing,
            Err(error) if error.code() == Some(404) => None,
            Err(error) if error.code() == Some(403) => Some(GapCause::Forbidden { verb: "list".to_owned() }),
            Err(error) => Some(GapCause::Failed(error.to_string())),
        };
        Listing { gap, ..Listing::default() }
    }

    /// A pause that the server has asked for is no stall, so the patience counts from its end.
    async fn list_with_patience(&self, query: &Query) -> Result<Listing, RequestError> {
        let mut listing = pin!(self.list_generic(query));
        let mut since = Instant::now();
        loop {
            if let Ok(result) = timeout_at(since + PATIENCE, &mut listing).await {
                return result;
            }
            match self.0.transport.throttled_until.get() {
                Some(end) if end > since => since = end,
                _ => return Err(RequestError::Stalled(PATIENCE)),
            }
        }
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
        with_restarts(async || self.list_pages(found, query).await).await
    }

    async fn list_pages(&self, found: &ApiType, query: &Query) -> Result<Listing, RequestError> {
        let mut listing = Listing::default();
        let mut token = String::new();
        let mut bytes_left = MOST_BYTES;
        loop {
            let parameters = ListParams::default().limit(PAGE_SIZE).continue_token(&token);
            let request = requests::accepting(JSON, collection(found, query).list(&parameters))?;
            let Some(body) = with_retries(async || self.fetch_at_most(bytes_left, &request).await).await?
            else {
                let gap = Some(GapCause::Failed(format!("they take more than {} MiB", MOST_BYTES >> 20)));
                return Ok(Listing { gap, ..listing });
            };
            bytes_left -= body.len();
            let page = decode::generic_list(&found.meta.name, &body).map_err(RequestError::undecodable)?;
            listing.objects.extend(page.objects);
            if page.continue_token.is_empty() {
                return Ok(listing);
            }
            token = page.continue_token;
        }
    }

    /// `None` if the answer is longer.
    async fn fetch_at_most(&self, bytes: usize, request: &Request) -> Result<Option<Vec<u8>>, RequestError> {
        let mut response = self.send_again_if_silent(request).await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > bytes {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Some(body))
    }

    /// The patience has no room for two tries in a row, so the second is sent while the first is still awaited.
    async fn send_again_if_silent(&self, request: &Request) -> Result<Response, RequestError> {
        let transport = &self.0.transport;
        let second_try = async {
            sleep(PATIENCE / 2).await;
            transport.send(request, transport.timeout).await
        };
        tokio::select! {
            first = transport.send(request, transport.timeout) => first,
            second = second_try => second,
        }
    }
}

fn collection(found: &ApiType, query: &Query) -> kube::core::Request {
    let namespace = query.namespace.as_ref().filter(|_| found.namespaced);
    let within = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    kube::core::Request::new(format!("/apis/{}/{}{within}/{}", found.group(), found.version, found.plural))
}
