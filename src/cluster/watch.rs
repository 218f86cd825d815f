//! Follows the changes to a query's answer, across dropped connections.

use std::collections::VecDeque;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::LocalBoxStream;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::discovery::Served;
use super::failure::{Failure, Refusal};
use super::pages::{self, undecodable};
use super::transport::{Call, Response};
use super::{Cluster, route};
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
        let watch = Watch {
            cluster: self.clone(),
            query,
            version,
            started: false,
            connection: None,
            partial_line: Vec::new(),
            events: VecDeque::new(),
            refused_evictions: 0,
        };
        futures::stream::unfold(Some(watch), |watch| async {
            let mut watch = watch?;
            Some(match watch.next().await {
                Some(event) => (event, Some(watch)),
                None => (WatchEvent::Lost, None),
            })
        })
        .boxed_local()
    }
}

struct Watch {
    cluster: Cluster,
    query: Query,
    version: String,
    started: bool,
    /// With the time when it was opened.
    connection: Option<(Response, Instant)>,
    partial_line: Vec<u8>,
    events: VecDeque<WatchEvent>,
    refused_evictions: u32,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watch {
    /// `None` when the watch is lost.
    async fn next(&mut self) -> Option<WatchEvent> {
        if !std::mem::replace(&mut self.started, true) {
            self.start().await?;
        }
        while self.events.is_empty() {
            if let Err(failure) = self.receive().await {
                self.recover(failure).await?;
            }
        }
        self.events.pop_front()
    }

    /// Finds the version to watch from.
    async fn start(&mut self) -> Option<()> {
        if self.is_not_installed() {
            while self.is_not_installed() {
                sleep(INSTALL_POLL).await;
                self.cluster.read(&self.query).await.ok().filter(|listing| listing.gap.is_none())?;
            }
            return None;
        }
        let anchored = match route::single(&self.query) {
            Some(object) => self.anchor(object).await.is_ok(),
            None => !self.version.is_empty(),
        };
        if !anchored {
            sleep(POLL).await;
        }
        anchored.then_some(())
    }

    fn is_not_installed(&self) -> bool {
        self.version.is_empty()
            && self.cluster.0.served.borrow().get(&self.query.kind) == Some(&Served::Absent)
    }

    /// One object's own version may be too old to watch from, so take a list's, and report what it shows.
    async fn anchor(&mut self, object: ObjectRef) -> Result<(), Failure> {
        let api_version = self.cluster.version_of(object.kind);
        let mut listing = pages::list(&self.cluster.0.transport, &self.query, &api_version).await?;
        self.events.extend(match listing.objects.pop() {
            Some(now) => (now.meta().resource_version != self.version).then_some(WatchEvent::Changed(now)),
            None => (!self.version.is_empty()).then_some(WatchEvent::Deleted(object)),
        });
        self.version = listing.version;
        Ok(())
    }

    fn window(&self) -> Duration {
        self.cluster.0.transport.timeout().clamp(SHORTEST_WINDOW, LONGEST_WINDOW)
    }

    async fn connect(&self) -> Result<Response, Failure> {
        let seconds = self.window().as_secs().to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &self.version),
            ("timeoutSeconds", &seconds),
        ];
        let kind = self.query.kind;
        let path = route::list(&self.query, &self.cluster.version_of(kind), &parameters);
        self.cluster
            .0
            .transport
            .send_within(&Call::get(path, route::accept_object(kind)), self.window())
            .await
    }

    /// Takes in one piece of the stream. The connection is kept only if all goes well.
    async fn receive(&mut self) -> Result<(), Failure> {
        let (mut response, opened) = match self.connection.take() {
            Some(connection) => connection,
            None => {
                self.partial_line.clear();
                (self.connect().await?, Instant::now())
            }
        };
        response.allow(self.window() + GRACE);
        let chunk = response.chunk().await;
        let lasted = opened.elapsed() >= POLL;
        if lasted {
            self.refused_evictions = 0;
        }
        let Some(chunk) = chunk? else {
            return if lasted { Ok(()) } else { Err(Failure::Cut("the watch ended at once".to_owned())) };
        };
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.partial_line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial_line);
                self.take_in(&line)?;
            }
        }
        self.connection = Some((response, opened));
        Ok(())
    }

    fn take_in(&mut self, line: &[u8]) -> Result<(), Failure> {
        let line: Line = serde_json::from_slice(line).map_err(undecodable)?;
        let body = line.object.get().as_bytes();
        let fields = || serde_json::from_slice::<Value>(body).map_err(undecodable);
        match line.kind {
            "ERROR" => {
                let code = fields()?["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
                return Err(Failure::Refused(Refusal::new(code, None, body)));
            }
            "BOOKMARK" => {
                if let Some(version) = fields()?["metadata"]["resourceVersion"].as_str() {
                    version.clone_into(&mut self.version);
                }
            }
            change => {
                let object = decode::object(self.query.kind, body).map_err(undecodable)?;
                self.version.clone_from(&object.meta().resource_version);
                self.events.push_back(if change != "DELETED" && self.query.matches(&object) {
                    WatchEvent::Changed(object)
                } else {
                    WatchEvent::Deleted(object.meta().reference())
                });
            }
        }
        self.refused_evictions = 0;
        Ok(())
    }

    /// Pauses before the next connection, or before the caller lists again, so that neither can spin.
    async fn recover(&mut self, failure: Failure) -> Option<()> {
        self.refused_evictions += 1;
        let backoff = Duration::from_millis(50 << self.refused_evictions);
        let (pause, goes_on) = match failure {
            Failure::Refused(Refusal { code: 410, .. }) => (backoff, false),
            Failure::Refused(Refusal { code: 429, retry_after, .. }) => {
                (retry_after.unwrap_or(backoff).min(LONGEST_WINDOW), true)
            }
            Failure::Refused(Refusal { code: ..500, .. }) | Failure::Undecodable(_) => (POLL, false),
            Failure::NoAccess(error) if !error.is_transient() => (POLL, false),
            _ => (backoff, true),
        };
        sleep(pause).await;
        (goes_on && self.refused_evictions < ATTEMPTS).then_some(())
    }
}
