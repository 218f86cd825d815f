//! Compares a list with the server's own count of it.
//!
//! A proxy that cuts objects out of a list passes on the list's metadata, which says how many follow the first page.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::request_error::RequestError;
use super::{Cluster, ClusterError, Listing, requests};
use crate::snapshot::{GapCause, Kind};

/// One object, so that the server counts all the others.
const FIRST_PAGE_SIZE: u32 = 1;
const PAGE_SIZE: u32 = 1000;

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: PageMetadata,
    /// An empty list of metadata has null for its items.
    items: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    #[serde(rename = "continue")]
    continue_token: String,
    remaining_item_count: Option<usize>,
}

impl Page {
    fn size(&self) -> usize {
        self.items.as_ref().map_or(0, Vec::len)
    }
}

impl Cluster {
    /// The answer to [`Query::count`](crate::snapshot::Query::count).
    pub(super) async fn compare_with_the_count(&self, kind: Kind) -> Result<Listing, ClusterError> {
        let gap = match self.lacks_objects(kind).await {
            Ok(false) => None,
            Ok(true) => Some(GapCause::Inconclusive(format!(
                "the server counts more {} than are in sight, so your view may be filtered",
                kind.qualified()
            ))),
            Err(error) if error.is_general() => return Err(self.error(error)),
            // The kind is not installed, or its own list shows that it may not be read.
            Err(error) if matches!(error.code(), Some(403 | 404)) => None,
            Err(error) => Some(GapCause::Failed(error.to_string())),
        };
        Ok(Listing { gap, ..Listing::default() })
    }

    /// The pages of one list are of one instant, so an object that comes or goes meanwhile makes no difference.
    async fn lacks_objects(&self, kind: Kind) -> Result<bool, RequestError> {
        let first = self.page_of(kind, FIRST_PAGE_SIZE, "").await?;
        let Some(remaining) = first.metadata.remaining_item_count else { return Ok(false) };
        let mut seen = first.size();
        let mut token = first.metadata.continue_token;
        while !token.is_empty() {
            let page = self.page_of(kind, PAGE_SIZE, &token).await?;
            if page.metadata.continue_token == token {
                return Err(RequestError::undecodable("the list does not advance"));
            }
            seen += page.size();
            token = page.metadata.continue_token;
        }
        Ok(seen < remaining.saturating_add(FIRST_PAGE_SIZE as usize))
    }

    async fn page_of(&self, kind: Kind, size: u32, token: &str) -> Result<Page, RequestError> {
        let request = requests::metadata_page(kind, &self.version_of(kind), size, token)?;
        self.0.transport.fetch_json(&request).await
    }
}
