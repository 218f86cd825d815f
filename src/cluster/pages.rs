//! Lists a query page by page.

use std::fmt::Display;

use super::failure::{Failure, Retries};
use super::transport::{Call, Response, Transport};
use super::{Listing, route};
use crate::decode::{self, Page, protobuf};
use crate::snapshot::{Kind, Query};

const PAGE_SIZE: &str = "500";
/// How often a list begins anew because its continue token expired.
const RESTARTS: u32 = 3;

/// A request that was sent ahead of its turn.
type Ahead = Option<Result<Response, Failure>>;

pub(super) async fn list(transport: &Transport, query: &Query, version: &str) -> Result<Listing, Failure> {
    let pages = Pages { transport, query, version };
    for _ in 0..RESTARTS {
        match pages.all().await {
            Err(failure) if failure.code() == Some(410) => {}
            outcome => return outcome,
        }
    }
    pages.all().await
}

pub(super) fn undecodable(error: impl Display) -> Failure {
    Failure::Undecodable(error.to_string())
}

struct Pages<'a> {
    transport: &'a Transport,
    query: &'a Query,
    version: &'a str,
}

impl Pages<'_> {
    async fn all(&self) -> Result<Listing, Failure> {
        let mut listing = Listing::default();
        let (mut token, mut ahead) = (String::new(), None);
        let mut retries = Retries::default();
        loop {
            let page;
            (page, ahead) = match self.page(&token, ahead.take()).await {
                Ok(received) => received,
                Err(failure) => {
                    retries.pause(failure).await?;
                    continue;
                }
            };
            listing.objects.extend(page.objects.into_iter().filter(|object| self.query.matches(object)));
            if page.continue_token.is_empty() {
                return Ok(Listing { version: page.version, ..listing });
            }
            if page.continue_token == token {
                return Err(undecodable("the list does not advance"));
            }
            (token, retries) = (page.continue_token, Retries::default());
        }
    }

    async fn request(&self, token: &str) -> Result<Response, Failure> {
        let path = route::list(self.query, self.version, &[("limit", PAGE_SIZE), ("continue", token)]);
        self.transport.send(&Call::get(path, route::accept_list(self.query.kind))).await
    }

    async fn page(&self, token: &str, ahead: Ahead) -> Result<(Page, Ahead), Failure> {
        let response = match ahead {
            Some(response) => response?,
            None => self.request(token).await?,
        };
        if response.is_protobuf {
            return self.stream(self.query.kind, response).await;
        }
        Ok((decode::list(self.query.kind, &response.bytes().await?).map_err(undecodable)?, None))
    }

    /// Decodes a page as it arrives. Its token comes first, so the server can begin the next meanwhile.
    async fn stream(&self, kind: Kind, mut response: Response) -> Result<(Page, Ahead), Failure> {
        let mut reader = protobuf::ListReader::new(kind);
        while reader.continue_token().is_none() {
            match response.chunk().await? {
                Some(chunk) => reader.push(&chunk).map_err(undecodable)?,
                None => return Ok((reader.finish().map_err(undecodable)?, None)),
            }
        }
        let token = reader.continue_token().unwrap_or_default().to_owned();
        let ahead = async { Ok(Some(self.request(&token).await)) };
        let rest = async {
            while let Some(chunk) = response.chunk().await? {
                reader.push(&chunk).map_err(undecodable)?;
            }
            reader.finish().map_err(undecodable)
        };
        let (ahead, page) = futures::try_join!(ahead, rest)?;
        Ok((page, ahead))
    }
}
