//! Sends one request: credentials, time limit, logging and the server's warnings.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, DATE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::client::{Body, Client};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::clock::Clock;
use super::config::{AuthenticatedClient, Environment, Target};
use super::error::first_line;
use super::request_error::{Refusal, RequestError};
use super::requests::Request;
use super::retries::{Retries, with_retries};
use super::{ClusterError, ConnectOptions, Notice};

const AGENT: &str = concat!("kubectl-nodemaint/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const LOGIN_POLL: SignedDuration = SignedDuration::from_secs(5);

/// A 2xx answer whose body is still arriving.
pub(super) struct Response {
    pub is_protobuf: bool,
    body: Body,
    deadline: RequestDeadline,
}

impl Response {
    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, RequestError> {
        while let Some(frame) = self.deadline.limit(self.body.frame()).await? {
            if let Ok(data) = frame.map_err(|error| RequestError::of_client(&error, ""))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub async fn bytes(self) -> Result<Bytes, RequestError> {
        let body = self.deadline.limit(self.body.collect()).await?;
        Ok(body.map_err(|error| RequestError::of_client(&error, ""))?.to_bytes())
    }

    /// Replaces the request's time limit by one that starts now.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = RequestDeadline::after(time);
    }
}

#[derive(Clone, Copy)]
struct RequestDeadline {
    start: Instant,
    time: Duration,
}

impl RequestDeadline {
    fn after(time: Duration) -> Self {
        RequestDeadline { start: Instant::now(), time }
    }

    async fn limit<T>(self, work: impl Future<Output = T>) -> Result<T, RequestError> {
        let left = self.time.saturating_sub(self.start.elapsed());
        tokio::time::timeout(left, work).await.map_err(|_| RequestError::Stalled(self.time))
    }
}

/// kube's `Api` cannot serve here: it hides the headers, and decodes whole answers and only JSON.
pub(super) struct Transport {
    pub target: Target,
    pub clock: Clock,
    pub timeout: Duration,
    /// The end of the latest pause that the server has asked for with a 429.
    pub throttled_until: Cell<Option<Instant>>,
    session: Mutex<AuthenticatedClient>,
    /// The server has accepted the session's credential, so a 401 means that it ran out early.
    accepted: Cell<bool>,
    was_ever_accepted: Cell<bool>,
    /// Since then a credential has run out for good, so the user may log in again in another window.
    was_rejected: Cell<bool>,
    options: ConnectOptions,
    log: Rc<dyn Fn(Notice)>,
    pub warnings: RefCell<HashSet<String>>,
}

impl Transport {
    pub async fn new(
        mut target: Target,
        options: &ConnectOptions,
        log: Rc<dyn Fn(Notice)>,
    ) -> Result<Self, ClusterError> {
        // kube's own retries would resend writes.
        target.config.default_retry = false;
        target.config.connect_timeout = Some(CONNECT_TIMEOUT);
        target.config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
        if target.has_a_plugin() {
            log(Notice::Login);
        }
        Ok(Transport {
            session: Mutex::new(AuthenticatedClient::open(&target.config).await?),
            target,
            clock: Clock::default(),
            throttled_until: Cell::new(None),
            accepted: Cell::new(false),
            was_ever_accepted: Cell::new(false),
            was_rejected: Cell::new(false),
            options: options.clone(),
            timeout: match options.request_timeout {
                None => REQUEST_TIMEOUT,
                Some(Duration::ZERO) => Duration::MAX,
                Some(timeout) => timeout,
            },
            log,
            warnings: RefCell::default(),
        })
    }

    /// The whole answer to a request that changes nothing, with retries.
    pub async fn fetch(&self, request: &Request) -> Result<Bytes, RequestError> {
        with_retries(async || self.send(request, self.timeout).await?.bytes().await).await
    }

    pub async fn fetch_json<T: DeserializeOwned>(&self, request: &Request) -> Result<T, RequestError> {
        serde_json::from_slice(&self.fetch(request).await?).map_err(RequestError::undecodable)
    }

    /// Has the server run the request at most once.
    pub async fn send(&self, request: &Request, timeout: Duration) -> Result<Response, RequestError> {
        match self.send_once(self.client().await?, request, timeout).await {
            Err(RequestError::CredentialExpired) => {
                self.send_once(self.client().await?, request, timeout).await
            }
            outcome => outcome,
        }
    }

    pub async fn send_once(
        &self,
        client: Client,
        request: &Request,
        timeout: Duration,
    ) -> Result<Response, RequestError> {
        let was_accepted = self.accepted.get();
        let error = match self.exchange(client, request, timeout).await {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        Err(match &error {
            RequestError::Refused(Refusal { code: 401, .. }) => {
                let mut session = self.session.lock().await;
                if !was_accepted || !session.renewable {
                    if self.was_ever_accepted.get() {
                        self.was_rejected.set(true);
                        let soon = Timestamp::now() + LOGIN_POLL;
                        session.expires = Some(session.expires.map_or(soon, |expires| expires.min(soon)));
                    }
                    return Err(ClusterError::Unauthorized { server: self.target.server.clone() }.into());
                }
                // Of several requests that fail together, only the first renews.
                if self.accepted.replace(false) {
                    session.expires = Some(Timestamp::MIN);
                }
                RequestError::CredentialExpired
            }
            RequestError::Refused(Refusal { code: 403, message, .. })
                if message.contains("cannot impersonate") =>
            {
                ClusterError::Impersonation(first_line(message)).into()
            }
            // A server that has answered before is more likely busy than gone, so reads try again.
            RequestError::ConnectTimeout if self.accepted.get() => {
                error.into_error(&self.target.server).into()
            }
            RequestError::Stalled(_) if self.options.is_one_of_many && !self.was_ever_accepted.get() => {
                error.into_error(&self.target.server).into()
            }
            _ => error,
        })
    }

    /// May run the credential plugin, and so wait for a person.
    pub async fn client(&self) -> Result<Client, ClusterError> {
        let mut session = self.session.lock().await;
        if session.expires.is_some_and(|expires| expires <= Timestamp::now()) {
            *session = AuthenticatedClient::open(&self.current_config()).await?;
        }
        Ok(session.client.clone())
    }

    /// With the credential that the kubeconfig has now, if that is for the same user and server.
    fn current_config(&self) -> kube::Config {
        let mut config = self.target.config.clone();
        let options = ConnectOptions { context: self.target.names.context.clone(), ..self.options.clone() };
        if self.was_rejected.get()
            && let Ok(now) = Target::resolve(&options, &Environment::of_process())
            && (&now.server, &now.user) == (&self.target.server, &self.target.user)
        {
            config.auth_info = now.config.auth_info;
        }
        config
    }

    async fn exchange(
        &self,
        client: Client,
        request: &Request,
        timeout: Duration,
    ) -> Result<Response, RequestError> {
        let server = &self.target.server;
        let deadline = RequestDeadline::after(timeout);
        let sent = deadline.limit(client.send(request.clone().map(Body::from))).await;
        let sent = sent.and_then(|sent| sent.map_err(|error| RequestError::of_client(&error, server)));
        if self.options.log_requests {
            let outcome =
                sent.as_ref().map_or_else(ToString::to_string, |answer| answer.status().to_string());
            // kube begins every query with "?&".
            let path = request.uri().to_string().replace("?&", "?");
            let (method, path, millis) =
                (request.method(), path.trim_end_matches('?'), deadline.start.elapsed().as_millis());
            (self.log)(Notice::Request(format!("{method} {server}{path}: {outcome} in {millis} ms")));
        }

        let (head, body) = sent?.into_parts();
        self.pass_on_warnings(&head.headers);
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        self.clock.note(header(DATE), deadline.start, Instant::now());
        let response = Response { is_protobuf: header(CONTENT_TYPE).contains("protobuf"), body, deadline };
        if head.status.is_success() {
            self.accepted.set(true);
            self.was_ever_accepted.set(true);
            return Ok(response);
        }
        let retry_after = header(RETRY_AFTER).trim().parse().ok().map(Duration::from_secs);
        let pause = retry_after.unwrap_or_default();
        if head.status == StatusCode::TOO_MANY_REQUESTS && pause <= Retries::LONGEST_PAUSE {
            self.throttled_until.set(self.throttled_until.get().max(Some(Instant::now() + pause)));
        }
        let body = response.bytes().await.unwrap_or_default();
        Err(RequestError::Refused(Refusal::new(head.status.as_u16(), retry_after, &body)))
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
