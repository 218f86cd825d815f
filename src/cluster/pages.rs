//! Lists a query page by page.

use super::request_error::RequestError;
use super::retries::with_retries;
use super::transport::{Response, Transport};
use super::{Listing, requests};
use crate::decode::{self, Page, protobuf};
use crate::snapshot::{Kind, Object, Query};

/// How often a list begins anew because its continue token expired.
const RESTARTS: u32 = 3;

/// A request that was sent ahead of its turn.
type Ahead = Option<Result<Response, RequestError>>;

pub(super) async fn list(
    transport: &Transport,
    query: &Query,
    version: &str,
) -> Result<Listing, RequestError> {
    list_where(transport, query, version, &|object| query.matches(object)).await
}

/// Keeps only the objects that are `wanted`.
pub(super) async fn list_where(
    transport: &Transport,
    query: &Query,
    version: &str,
    wanted: &dyn Fn(&Object) -> bool,
) -> Result<Listing, RequestError> {
    let pages = Pages { transport, query, version, wanted };
    with_restarts(async || pages.all().await).await
}

/// Runs a whole list again if its continue token has expired.
pub(super) async fn with_restarts(
    mut list: impl AsyncFnMut() -> Result<Listing, RequestError>,
) -> Result<Listing, RequestError> {
    for _ in 0..RESTARTS {
        match list().await {
            Err(error) if error.code() == Some(410) => {}
            outcome => return outcome,
        }
    }
    list().await
}

/// How many objects a built-in kind has, if the server says.
pub(super) async fn count(transport: &Transport, kind: Kind) -> Option<usize> {
    let page: serde_json::Value = transport.fetch_json(&requests::first(kind).ok()?).await.ok()?;
    let has_more = page["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
    let rest = if has_more { page["metadata"]["remainingItemCount"].as_u64()? } else { 0 };
    // An empty list of metadata has null for its items.
    usize::try_from(rest).ok()?.checked_add(page["items"].as_array().map_or(0, Vec::len))
}

struct Pages<'a> {
    transport: &'a Transport,
    query: &'a Query,
    version: &'a str,
    wanted: &'a dyn Fn(&Object) -> bool,
}

impl Pages<'_> {
    async fn all(&self) -> Result<Listing, RequestError> {
        let mut listing = Listing::default();
        let (mut token, mut ahead) = (String::new(), None);
        loop {
            let page;
            (page, ahead) = with_retries(async || self.page(&token, ahead.take()).await).await?;
            listing.objects.extend(page.objects.into_iter().filter(self.wanted));
            if page.continue_token.is_empty() {
                return Ok(Listing { version: page.version, ..listing });
            }
            if page.continue_token == token {
                return Err(RequestError::undecodable("the list does not advance"));
            }
            token = page.continue_token;
        }
    }

    async fn request(&self, token: &str) -> Result<Response, RequestError> {
        self.transport.send(&requests::list(self.query, self.version, token)?, self.transport.timeout).await
    }

    async fn page(&self, token: &str, ahead: Ahead) -> Result<(Page, Ahead), RequestError> {
        let response = match ahead {
            Some(response) => response?,
            None => self.request(token).await?,
        };
        if response.is_protobuf {
            return self.stream(response).await;
        }
        Ok((
            decode::list(self.query.kind, &response.bytes().await?).map_err(RequestError::undecodable)?,
            None,
        ))
    }

    /// Decodes a page as it arrives. Its token comes first, so the server can begin the next meanwhile.
    async fn stream(&self, mut response: Response) -> Result<(Page, Ahead), RequestError> {
        let mut reader = protobuf::ListReader::new(self.query.kind);
        while reader.continue_token().is_none() {
            match response.chunk().await? {
                Some(chunk) => reader.push(&chunk).map_err(RequestError::undecodable)?,
                None => return Ok((reader.finish().map_err(RequestError::undecodable)?, None)),
            }
        }
        let token = reader.continue_token().unwrap_or_default().to_owned();
        let ahead = async { Ok(Some(self.request(&token).await)) };
        let rest = async {
            while let Some(chunk) = response.chunk().await? {
                reader.push(&chunk).map_err(RequestError::undecodable)?;
            }
            reader.finish().map_err(RequestError::undecodable)
        };
        let (ahead, page) = futures::try_join!(ahead, rest)?;
        Ok((page, ahead))
    }
}
