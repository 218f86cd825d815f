//! Follows the changes to a query's answer, across dropped connections.
//!
//! kube-runtime's watcher would bypass our credential renewal, time limits and log, and would list again
//! by itself, as JSON.

use std::time::Duration;

use bytes::BytesMut;
use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, PollNext};
use futures::{SinkExt, StreamExt};
use kube::core::WatchEvent as Line;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::discovery::Served;
use super::request_error::{Refusal, RequestError};
use super::{Cluster, pages, requests};
use crate::decode;
use crate::snapshot::{Object, ObjectRef, Query};

/// The server is asked to end each watch within these bounds, so longer silence means a dead connection.
const SHORTEST_WINDOW: Duration = Duration::from_secs(5);
const LONGEST_WINDOW: Duration = Duration::from_secs(30);
const GRACE: Duration = Duration::from_secs(5);
/// The pace at which a caller lists again when it cannot watch.
const POLL: Duration = Duration::from_secs(2);
/// How often to look whether a missing kind has been installed.
const INSTALL_POLL: Duration = Duration::from_secs(15);
/// Connections in a row that may come to nothing.
const ATTEMPTS: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a change")]
pub(crate) enum WatchEvent {
    Changed(Object),
    /// Deleted, or no longer matched by the query.
    Deleted(ObjectRef),
    /// Changes may have been missed: list again. The stream ends here.
    Lost,
}

impl Cluster {
    /// `version` is that of the query's last [`Listing`](super::Listing).
    pub fn watch(&self, query: Query, version: String) -> LocalBoxStream<'static, WatchEvent> {
        let (sender, events) = mpsc::channel(0);
        let watch = Watch { cluster: self.clone(), query, version, sender, failed_connections: 0 };
        // The watch yields nothing itself, and runs only while the caller waits for an event.
        let running = stream::once(watch.run()).filter_map(async |()| None);
        let events = stream::select_with_strategy(running, events, |(): &mut ()| PollNext::Left);
        events.chain(stream::iter([WatchEvent::Lost])).boxed_local()
    }
}

struct Watch {
    cluster: Cluster,
    query: Query,
    version: String,
    sender: mpsc::Sender<WatchEvent>,
    failed_connections: u32,
}

impl Watch {
    /// Ends when the watch is lost, and only after a pause, so that the caller cannot spin.
    async fn run(mut self) {
        if self.is_not_installed() {
            return self.await_installation().await;
        }
        let has_a_start = match requests::single(&self.query) {
            Some(object) => self.start_from_a_list(object).await.is_ok(),
            None => !self.version.is_empty(),
        };
        if !has_a_start {
            return sleep(POLL).await;
        }
        while self.failed_connections < ATTEMPTS {
            let Err(error) = self.follow_one_connection().await else { continue };
            self.failed_connections += 1;
            let backoff = Duration::from_millis(50 << self.failed_connections);
            match error {
                RequestError::Refused(Refusal { code: 410, .. }) => return sleep(backoff).await,
                RequestError::Refused(Refusal { code: 429, retry_after, .. }) => {
                    sleep(retry_after.unwrap_or(backoff).min(LONGEST_WINDOW)).await;
                }
                RequestError::Refused(Refusal { code: ..500, .. }) | RequestError::Undecodable(_) => {
                    return sleep(POLL).await;
                }
                RequestError::NoAccess(error) if !error.is_transient() => return sleep(POLL).await,
                _ => sleep(backoff).await,
            }
        }
    }

    fn is_not_installed(&self) -> bool {
        self.version.is_empty()
            && self.cluster.0.served.borrow().get(&self.query.kind) == Some(&Served::Absent)
    }

    async fn await_installation(&self) {
        while self.is_not_installed() {
            sleep(INSTALL_POLL).await;
            if !self.cluster.read(&self.query).await.is_ok_and(|listing| listing.gap.is_none()) {
                return;
            }
        }
    }

    /// One object's own version may be too old to watch from, so take a list's, and report what it shows.
    async fn start_from_a_list(&mut self, object: ObjectRef) -> Result<(), RequestError> {
        let api_version = self.cluster.version_of(object.kind);
        let mut listing = pages::list(&self.cluster.0.transport, &self.query, &api_version).await?;
        let known = std::mem::replace(&mut self.version, listing.version);
        match listing.objects.pop() {
            Some(now) if now.meta().resource_version != known => self.report(WatchEvent::Changed(now)).await,
            None if !known.is_empty() => self.report(WatchEvent::Deleted(object)).await,
            _ => {}
        }
        Ok(())
    }

    async fn report(&mut self, event: WatchEvent) {
        // The receiver is dropped only together with this watch.
        let _ = self.sender.send(event).await;
    }

    async fn follow_one_connection(&mut self) -> Result<(), RequestError> {
        let cluster = self.cluster.clone();
        let window = cluster.0.transport.timeout.clamp(SHORTEST_WINDOW, LONGEST_WINDOW);
        let api_version = cluster.version_of(self.query.kind);
        let request = requests::watch(&self.query, &api_version, &self.version, window.as_secs() as u32)?;
        let mut response = cluster.0.transport.send(&request, window).await?;
        let opened = Instant::now();
        let mut received = BytesMut::new();
        loop {
            response.allow(window + GRACE);
            let chunk = response.chunk().await;
            let lasted = opened.elapsed() >= POLL;
            if lasted {
                self.failed_connections = 0;
            }
            match chunk? {
                Some(chunk) => received.extend_from_slice(&chunk),
                None if lasted => return Ok(()),
                None => return Err(RequestError::Cut("the watch ended at once".to_owned())),
            }
            while let Some(end) = memchr::memchr(b'\n', &received) {
                self.take_in(&received.split_to(end + 1)).await?;
                self.failed_connections = 0;
            }
        }
    }

    async fn take_in(&mut self, line: &[u8]) -> Result<(), RequestError> {
        let line: Line<&RawValue> = serde_json::from_slice(line).map_err(RequestError::undecodable)?;
        match line {
            Line::Error(status) => return Err(RequestError::Refused(Refusal::new(status.code, None, b""))),
            Line::Bookmark(bookmark) => self.version = bookmark.metadata.resource_version,
            Line::Added(json) | Line::Modified(json) | Line::Deleted(json) => {
                let object = decode::object(self.query.kind, json.get().as_bytes())
                    .map_err(RequestError::undecodable)?;
                self.version.clone_from(&object.meta().resource_version);
                if matches!(line, Line::Deleted(_)) || !self.query.matches(&object) {
                    self.report(WatchEvent::Deleted(object.meta().reference())).await;
                } else {
                    self.report(WatchEvent::Changed(object)).await;
                }
            }
        }
        Ok(())
    }
}
