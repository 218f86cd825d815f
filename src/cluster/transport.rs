//! Sends one request: credentials, time limit, logging and the server's warnings.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, DATE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, Method};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::clock::Clock;
use super::config::{Session, Target};
use super::error::first_line;
use super::failure::{Failure, Refusal, Retries};
use super::{ClusterError, ConnectOptions, Notice};

pub(super) const JSON: &str = "application/json";
const AGENT: &str = concat!("kubectl-nodemaint/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub method: Method,
    /// With the query string.
    pub path: String,
    pub accept: &'static str,
    pub body: Option<Value>,
}

impl Call {
    pub fn get(path: String, accept: &'static str) -> Self {
        Call { method: Method::GET, path, accept, body: None }
    }

    pub fn post(path: String, body: &Value) -> Self {
        Call { method: Method::POST, path, accept: JSON, body: Some(body.clone()) }
    }
}

/// A 2xx answer whose body is still arriving.
pub(super) struct Response {
    pub is_protobuf: bool,
    body: Body,
    deadline: Deadline,
}

impl Response {
    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        while let Some(frame) = self.deadline.limit(self.body.frame()).await? {
            if let Ok(data) = frame.map_err(|error| Failure::of_client(&error, ""))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// Replaces the request's time limit by one that starts now.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = Deadline::after(time);
    }
}

#[derive(Clone, Copy)]
struct Deadline {
    start: Instant,
    time: Duration,
}

impl Deadline {
    fn after(time: Duration) -> Self {
        Deadline { start: Instant::now(), time }
    }

    async fn limit<T>(self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let left = self.time.saturating_sub(self.start.elapsed());
        tokio::time::timeout(left, work).await.map_err(|_| Failure::Stalled(self.time))
    }
}

pub(super) struct Transport {
    pub clock: Clock,
    server: String,
    config: kube::Config,
    session: Mutex<Session>,
    /// The server has accepted the session's credential, so a 401 means that it ran out early.
    accepted: Cell<bool>,
    timeout: Duration,
    log: Rc<dyn Fn(Notice)>,
    log_requests: bool,
    warnings: RefCell<HashSet<String>>,
    warnings_as_errors: bool,
}

impl Transport {
    pub async fn new(
        target: Target,
        options: &ConnectOptions,
        log: Rc<dyn Fn(Notice)>,
    ) -> Result<Self, ClusterError> {
        let Target { server, mut config, .. } = target;
        // kube's own retries would resend writes.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
        Ok(Transport {
            clock: Clock::default(),
            session: Mutex::new(Session::open(&config).await?),
            server,
            config,
            accepted: Cell::new(false),
            timeout: match options.request_timeout {
                None => REQUEST_TIMEOUT,
                Some(Duration::ZERO) => Duration::MAX,
                Some(timeout) => timeout,
            },
            log,
            log_requests: options.log_requests,
            warnings: RefCell::default(),
            warnings_as_errors: options.warnings_as_errors,
        })
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn saw_fatal_warning(&self) -> bool {
        self.warnings_as_errors && !self.warnings.borrow().is_empty()
    }

    /// The whole answer to a request that changes nothing, with retries.
    pub async fn fetch(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        let mut retries = Retries::default();
        loop {
            match async { self.send(call).await?.bytes().await }.await {
                Ok(bytes) => return Ok(bytes),
                Err(failure) => retries.pause(failure).await?,
            }
        }
    }

    pub async fn fetch_json<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        serde_json::from_slice(&self.fetch(call).await?).map_err(|why| Failure::Undecodable(why.to_string()))
    }

    /// Has the server run the request at most once.
    pub async fn send(&self, call: &Call) -> Result<Response, Failure> {
        self.send_within(call, self.timeout).await
    }

    pub async fn send_within(&self, call: &Call, timeout: Duration) -> Result<Response, Failure> {
        match self.send_once(self.client().await?, call, timeout).await {
            Err(Failure::CredentialExpired) => self.send_once(self.client().await?, call, timeout).await,
            outcome => outcome,
        }
    }

    pub async fn send_once(
        &self,
        client: kube::Client,
        call: &Call,
        timeout: Duration,
    ) -> Result<Response, Failure> {
        let was_accepted = self.accepted.get();
        let outcome = self.exchange(client, call, timeout).await;
        if was_accepted && outcome.as_ref().is_err_and(|failure| failure.code() == Some(401)) {
            let mut session = self.session.lock().await;
            if session.renewable {
                // Of several requests that fail together, only the first renews.
                if self.accepted.replace(false) {
                    session.expire();
                }
                return Err(Failure::CredentialExpired);
            }
        }
        outcome.map_err(|failure| match failure {
            Failure::Refused(Refusal { code: 401, .. }) => {
                Failure::NoAccess(ClusterError::Unauthorized { server: self.server.clone() })
            }
            Failure::Refused(Refusal { code: 403, message, .. })
                if message.contains("cannot impersonate") =>
            {
                Failure::NoAccess(ClusterError::Impersonation(first_line(&message)))
            }
            // A server that has answered before is more likely busy than gone, so reads try again.
            Failure::NoAnswer if self.accepted.get() => Failure::NoAccess(failure.into_error(&self.server)),
            other => other,
        })
    }

    /// May run the credential plugin, and so wait for a person.
    pub async fn client(&self) -> Result<kube::Client, Failure> {
        let mut session = self.session.lock().await;
        if session.is_expired() {
            *session = Session::open(&self.config).await.map_err(Failure::NoAccess)?;
        }
        Ok(session.client.clone())
    }

    async fn exchange(
        &self,
        client: kube::Client,
        call: &Call,
        timeout: Duration,
    ) -> Result<Response, Failure> {
        let request = request(call).map_err(|why| {
            Failure::NoAccess(ClusterError::BadSettings(format!("cannot form a request: {why}")))
        })?;
        let deadline = Deadline::after(timeout);
        let sent = deadline.limit(client.send(request)).await;
        let sent = sent.and_then(|sent| sent.map_err(|error| Failure::of_client(&error, &self.server)));
        if self.log_requests {
            let outcome =
                sent.as_ref().map_or_else(ToString::to_string, |answer| answer.status().to_string());
            let (method, path, millis) = (&call.method, &call.path, deadline.start.elapsed().as_millis());
            (self.log)(Notice::Request(format!("{method} {}{path}: {outcome} in {millis} ms", self.server)));
        }

        let (head, body) = sent?.into_parts();
        self.pass_on_warnings(&head.headers);
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        self.clock.note(header(DATE), deadline.start, Instant::now());
        let response = Response { is_protobuf: header(CONTENT_TYPE).contains("protobuf"), body, deadline };
        if head.status.is_success() {
            self.accepted.set(true);
            return Ok(response);
        }
        let retry_after = header(RETRY_AFTER).trim().parse().ok().map(Duration::from_secs);
        let body = response.bytes().await.unwrap_or_default();
        Err(Failure::Refused(Refusal::new(head.status.as_u16(), retry_after, &body)))
    }

    fn pass_on_warnings(&self, headers: &HeaderMap) {
        for header in headers.get_all(WARNING) {
            for text in warning_texts(&String::from_utf8_lossy(header.as_bytes())) {
                if self.warnings.borrow_mut().insert(text.clone()) {
                    (self.log)(Notice::Warning(text));
                }
            }
        }
    }
}

fn request(call: &Call) -> Result<http::Request<Body>, http::Error> {
    let request = http::Request::builder().method(&call.method).uri(&call.path).header(ACCEPT, call.accept);
    let content_type = if call.method == Method::PATCH { "application/merge-patch+json" } else { JSON };
    match &call.body {
        Some(body) => request.header(CONTENT_TYPE, content_type).body(body.to_string().into_bytes().into()),
        None => request.body(Body::empty()),
    }
}

/// The texts in a header such as `299 - "first", 299 - "second"`.
fn warning_texts(header: &str) -> Vec<String> {
    let mut texts = Vec::new();
    let mut chars = header.chars();
    loop {
        let prefix: String = chars.by_ref().take_while(|c| *c != '"').collect();
        if prefix.is_empty() {
            return texts;
        }
        let mut text = String::new();
        while let Some(c) = chars.next().filter(|c| *c != '"') {
            text.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        if prefix.trim_start_matches([',', ' ']).starts_with("299 ") && !text.is_empty() {
            texts.push(first_line(&text));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::warning_texts;

    #[test]
    fn only_warnings_with_code_299_are_passed_on_and_unquoted() {
        let header = r#"299 - "unknown field \"x\"", 110 cache "stale", 299 - "a, b""#;
        assert_eq!(warning_texts(header), [r#"unknown field "x""#, "a, b"]);
        assert!(warning_texts("299 - unquoted").is_empty());
    }
}
