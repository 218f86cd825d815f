//! Which requests a rule takes, and what it does to them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{HISTORY, Kind, Signal};

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Still percent-encoded.
    pub query: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    /// A query parameter, still percent-encoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The body, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("true" | "1"))
    }

    pub fn is_a_later_page(&self) -> bool {
        self.parameter("continue").is_some_and(|token| !token.is_empty())
    }

    /// A GET that is no watch.
    pub fn is_read(&self) -> bool {
        self.method == "GET" && !self.is_watch()
    }

    /// A change of a plan, dry runs included. Posting an Event, only adding to a history and asking
    /// "who am I" are none.
    pub fn is_write(&self) -> bool {
        self.method != "GET"
            && !self.path.ends_with("/events")
            && !self.path.ends_with("reviews")
            && !self.only_adds_to_a_history()
    }

    pub fn only_adds_to_a_history(&self) -> bool {
        let body = self.json();
        let metadata = &body["metadata"];
        let annotations = json!({HISTORY: metadata["annotations"][HISTORY]});
        body == json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "annotations": annotations}})
    }

    /// About a list or an object of this kind, or one of its subresources.
    pub fn is_about(&self, kind: Kind) -> bool {
        let Some(rest) = self.path.strip_prefix(&format!("{}/", kind.prefix())) else { return false };
        match rest.split('/').collect::<Vec<_>>()[..] {
            ["namespaces", _, plural, ..] | [plural, ..] => plural == kind.plural(),
            [] => false,
        }
    }
}

/// Takes the first request that matches, unless [`nth`](Self::nth), [`times`](Self::times) or
/// [`always`](Self::always) say otherwise. Counting starts when the rule is added.
#[derive(Clone)]
pub struct When {
    test: Arc<dyn Fn(&Request) -> bool + Send + Sync>,
    skip: usize,
    times: usize,
}

impl When {
    pub fn matching(test: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        When { test: Arc::new(test), skip: 0, times: 1 }
    }

    pub fn any() -> Self {
        When::matching(|_| true)
    }

    /// The `n`th write, from 1. See [`Request::is_write`].
    pub fn write(n: usize) -> Self {
        When::matching(Request::is_write).nth(n)
    }

    pub fn write_of(kind: Kind) -> Self {
        When::matching(move |request| request.is_write() && request.is_about(kind))
    }

    pub fn read_of(kind: Kind) -> Self {
        When::matching(move |request| request.is_read() && request.is_about(kind))
    }

    pub fn watch_of(kind: Kind) -> Self {
        When::matching(move |request| request.is_watch() && request.is_about(kind))
    }

    /// A page after the first. See [`Proxy::page_size`](super::Proxy::page_size).
    pub fn next_page_of(kind: Kind) -> Self {
        When::read_of(kind).and(Request::is_a_later_page)
    }

    /// By method, and by how the path ends: `When::request("PATCH", "/nodes/gpu-1")`.
    pub fn request(method: &str, path_end: &str) -> Self {
        let (method, path_end) = (method.to_owned(), path_end.to_owned());
        When::matching(move |request| request.method == method && request.path.ends_with(&path_end))
    }

    pub fn and(self, also: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        let test = self.test;
        When { test: Arc::new(move |request| test(request) && also(request)), ..self }
    }

    /// Starts at the `n`th match, from 1.
    pub fn nth(self, n: usize) -> Self {
        When { skip: n.checked_sub(1).expect("counting starts at 1"), ..self }
    }

    pub fn times(self, times: usize) -> Self {
        When { times, ..self }
    }

    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Counts the request, and tells whether the rule applies to it.
    pub(super) fn takes(&mut self, request: &Request) -> bool {
        if self.times == 0 || !(self.test)(request) {
            return false;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        self.times -= 1;
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this code and a Status, such as 409, 410, 500 or 503. The server sees nothing.
    Status(u16),
    /// Answers 429 with this Retry-After in seconds. The server sees nothing.
    Throttle(u32),
    /// The server sees the request this much later.
    Delay(Duration),
    /// The server answers at once, and the caller gets that answer this much later.
    DelayAnswer(Duration),
    /// Never answers. The server sees nothing.
    Stall,
    /// Closes the connection. The server sees nothing.
    CutBefore,
    /// The server does the work; then the connection closes with no answer.
    CutAfter,
    /// The server does the work; then the connection closes in the middle of the answer's body.
    CutInBody,
    /// The server does the work; then the process last started through the proxy gets this signal,
    /// before it gets the answer.
    SignalAfter(Signal),
}

impl Fault {
    /// Kills the process after the server has done the work.
    pub const KILL_AFTER: Fault = Fault::SignalAfter(Signal::KILL);
}
