//! How one request can fail, and which failures are worth another try.

use std::error::Error;
use std::fmt;
use std::io;
use std::time::Duration;

use serde::Deserialize;

use super::ClusterError;
use super::error::first_line;

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// The request certainly had no effect, and any other would fare the same.
    NoAccess(ClusterError),
    /// The server has stopped accepting a credential that can be renewed.
    CredentialExpired,
    /// No connection came about in time.
    NoAnswer,
    /// The connection broke after the request may have been sent.
    Cut(String),
    Stalled(Duration),
    Refused(Refusal),
    Undecodable(String),
}

/// An answer other than 2xx.
#[derive(Clone, Debug, Default)]
pub(super) struct Refusal {
    pub code: u16,
    pub retry_after: Option<Duration>,
    /// From the Status, or else the whole body.
    pub message: String,
    pub details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Details {
    /// Set when the answer is about an object, and not about a path that nothing serves.
    pub name: String,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Cause {
    pub reason: String,
    pub message: String,
}

impl Refusal {
    pub fn new(code: u16, retry_after: Option<Duration>, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            message: String,
            details: Option<Details>,
        }
        let (message, details) = match serde_json::from_slice(body) {
            Ok(Status { message, details }) => (message, details.unwrap_or_default()),
            Err(_) => {
                let message = crate::decode::protobuf::status_message(body);
                (message.unwrap_or_else(|| String::from_utf8_lossy(body).into_owned()), Details::default())
            }
        };
        Refusal { code, retry_after, message, details }
    }

    pub fn cause(&self, reason: &str) -> Option<&Cause> {
        self.details.causes.iter().find(|cause| cause.reason == reason)
    }
}

impl Failure {
    /// Sorts an error of the HTTP client by whether the request can have left.
    pub fn of_client(error: &kube::Error, server: &str) -> Failure {
        let chain = || std::iter::successors(Some(error as &(dyn Error + 'static)), |error| cause_of(*error));
        let why = first_line(&chain().last().map(ToString::to_string).unwrap_or_default());
        let server = server.to_owned();
        let connecting = chain()
            .filter_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>())
            .any(hyper_util::client::legacy::Error::is_connect);
        let timed_out = chain()
            .filter_map(|error| error.downcast_ref::<io::Error>())
            .any(|error| error.kind() == io::ErrorKind::TimedOut);
        match (connecting, chain().find_map(|error| error.downcast_ref::<rustls::Error>())) {
            (true, Some(tls)) => Failure::NoAccess(ClusterError::Tls { server, why: describe_tls(tls) }),
            (true, None) if timed_out => Failure::NoAnswer,
            (true, None) => Failure::NoAccess(ClusterError::Unreachable { server, why }),
            (false, _) if matches!(error, kube::Error::Auth(_)) => Failure::NoAccess(ClusterError::Plugin {
                command: "auth-provider".into(),
                why,
                install_hint: None,
            }),
            (false, _) => Failure::Cut(why),
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Failure::Refused(refusal) => Some(refusal.code),
            _ => None,
        }
    }

    pub fn into_error(self, server: &str) -> ClusterError {
        let (server, why) = (server.to_owned(), self.to_string());
        match self {
            Failure::NoAccess(error) => error,
            Failure::CredentialExpired => ClusterError::Unauthorized { server },
            Failure::NoAnswer | Failure::Cut(_) => ClusterError::Unreachable { server, why },
            Failure::Stalled(after) => ClusterError::Timeout { server, after },
            Failure::Refused(Refusal { code: 429 | 500.., .. }) => ClusterError::Unavailable { server, why },
            Failure::Refused(_) | Failure::Undecodable(_) => ClusterError::Unexpected { server, why },
        }
    }
}

/// `io::Error::source` skips the error that it wraps, which is where TLS errors sit.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

fn describe_tls(error: &rustls::Error) -> String {
    use rustls::CertificateError::{BadSignature, UnknownIssuer};
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is signed by an unknown authority".to_owned()
        }
        other if other.to_string().contains("CaUsedAsEndEntity") => {
            "its certificate is that of an authority (CA:TRUE), which nodemaint does not accept of a server"
                .to_owned()
        }
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".to_owned(),
        other => other.to_string(),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::NoAccess(error) => error.fmt(f),
            Failure::CredentialExpired => f.write_str("the credential has expired"),
            Failure::NoAnswer => f.write_str("connecting timed out"),
            Failure::Cut(why) => write!(f, "the connection was cut ({why})"),
            Failure::Stalled(after) => write!(f, "no answer within {after:?}"),
            Failure::Refused(Refusal { code, message, .. }) => match first_line(message).as_str() {
                "" => write!(f, "HTTP {code}"),
                message => write!(f, "{message} (HTTP {code})"),
            },
            Failure::Undecodable(why) => write!(f, "cannot decode the answer: {why}"),
        }
    }
}

/// The tries that one request has used up.
#[derive(Default)]
pub(super) struct Retries {
    throttled: u32,
    failed: u32,
    stalled: u32,
}

impl Retries {
    const THROTTLED: u32 = 6;
    const FAILED: u32 = 3;
    const LONGEST_PAUSE: Duration = Duration::from_secs(30);

    /// Waits until a request that changes nothing may be sent again, or hands the failure back.
    pub async fn pause(&mut self, failure: Failure) -> Result<(), Failure> {
        tokio::time::sleep(self.next_pause(&failure).ok_or(failure)?).await;
        Ok(())
    }

    fn next_pause(&mut self, failure: &Failure) -> Option<Duration> {
        let spend = |used: &mut u32, allowed: u32| {
            *used += 1;
            (*used <= allowed).then(|| Duration::from_millis(50 << *used))
        };
        match failure {
            Failure::Refused(Refusal { code: 429, retry_after, .. }) => {
                let backoff = spend(&mut self.throttled, Self::THROTTLED)?;
                Some(retry_after.unwrap_or(backoff)).filter(|pause| *pause <= Self::LONGEST_PAUSE)
            }
            Failure::Refused(Refusal { code: 500.., .. })
            | Failure::Cut(_)
            | Failure::NoAccess(ClusterError::Unreachable { .. }) => spend(&mut self.failed, Self::FAILED),
            Failure::Stalled(_) => spend(&mut self.stalled, 1),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(failure: &Failure) -> Vec<Duration> {
        let mut retries = Retries::default();
        std::iter::from_fn(|| retries.next_pause(failure)).collect()
    }

    fn refused(code: u16, retry_after: Option<u64>) -> Failure {
        Failure::Refused(Refusal::new(code, retry_after.map(Duration::from_secs), b""))
    }

    #[test]
    fn throttling_is_retried_at_the_pace_that_the_server_asks_for() {
        assert_eq!(pauses(&refused(429, Some(2))), [Duration::from_secs(2); 6]);
        assert!(pauses(&refused(429, Some(3600))).is_empty());
    }

    #[test]
    fn server_errors_and_cuts_are_retried_for_less_than_a_second() {
        for failure in [refused(500, None), refused(503, Some(5)), Failure::Cut(String::new())] {
            assert_eq!(pauses(&failure), [100, 200, 400].map(Duration::from_millis));
        }
    }

    #[test]
    fn a_definite_answer_is_not_retried() {
        for code in [400, 403, 404, 409, 410, 422] {
            assert!(pauses(&refused(code, None)).is_empty());
        }
    }
}
