//! How one request can fail.

use std::error::Error;
use std::io;
use std::time::Duration;

use kube::core::Status;
use kube::core::response::{StatusCause, StatusDetails};

use super::ClusterError;
use super::error::first_line;
use crate::decode::protobuf;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum RequestError {
    /// The request certainly had no effect, and any other would fare the same.
    #[error(transparent)]
    NoAccess(#[from] ClusterError),
    /// The server has stopped accepting a credential that can be renewed.
    #[error("the credential has expired")]
    CredentialExpired,
    #[error("connecting timed out")]
    ConnectTimeout,
    /// The request may have been sent.
    #[error("the connection was cut ({0})")]
    Cut(String),
    #[error("no answer within {0:?}")]
    Stalled(Duration),
    #[error("{}", .0.describe())]
    Refused(Refusal),
    #[error("cannot decode the answer: {0}")]
    Undecodable(String),
}

/// An answer other than 2xx.
#[derive(Clone, Debug, Default)]
pub(super) struct Refusal {
    pub code: u16,
    pub retry_after: Option<Duration>,
    pub message: String,
    pub details: Option<Box<StatusDetails>>,
}

impl Refusal {
    /// The API server sends a Status, as JSON or protobuf. A proxy in front of it may send any text.
    pub fn new(code: u16, retry_after: Option<Duration>, body: &[u8]) -> Self {
        let Status { mut message, details, .. } = serde_json::from_slice(body).unwrap_or_default();
        if message.is_empty() {
            message = protobuf::status_message(body).unwrap_or_else(|| String::from_utf8_lossy(body).into());
        }
        Refusal { code, retry_after, message, details: details.map(Box::new) }
    }

    pub fn cause(&self, reason: &str) -> Option<&StatusCause> {
        self.details.as_ref()?.causes.iter().find(|cause| cause.reason == reason)
    }

    pub fn describe(&self) -> String {
        match first_line(&self.message).as_str() {
            "" => format!("HTTP {}", self.code),
            message => format!("{message} (HTTP {})", self.code),
        }
    }
}

impl RequestError {
    /// Sorts an error of the HTTP client by whether the request can have left.
    pub fn of_client(error: &kube::Error, server: &str) -> Self {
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
            (true, Some(tls)) => Self::NoAccess(ClusterError::Tls { server, why: describe_tls(tls) }),
            (true, None) if timed_out => Self::ConnectTimeout,
            (true, None) => Self::NoAccess(ClusterError::Unreachable { server, why }),
            (false, _) if matches!(error, kube::Error::Auth(_)) => Self::NoAccess(ClusterError::Plugin {
                command: "auth-provider".into(),
                why,
                install_hint: None,
            }),
            (false, _) => Self::Cut(why),
        }
    }

    pub fn undecodable(why: impl ToString) -> Self {
        Self::Undecodable(why.to_string())
    }

    /// Whether the trouble is with the server or the credentials, and not with this request.
    pub fn is_general(&self) -> bool {
        matches!(self, Self::NoAccess(_) | Self::ConnectTimeout)
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.code),
            _ => None,
        }
    }

    pub fn into_error(self, server: &str) -> ClusterError {
        let (server, why) = (server.to_owned(), self.to_string());
        match self {
            Self::NoAccess(error) => error,
            Self::CredentialExpired => ClusterError::Unauthorized { server },
            Self::ConnectTimeout | Self::Cut(_) => ClusterError::Unreachable { server, why },
            Self::Stalled(after) => ClusterError::Timeout { server, after },
            Self::Refused(Refusal { code: 429 | 500.., .. }) => ClusterError::Unavailable { server, why },
            Self::Refused(_) | Self::Undecodable(_) => ClusterError::Unexpected { server, why },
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
    use rustls::AlertDescription::HandshakeFailure;
    use rustls::CertificateError::{
        BadSignature, UnknownIssuer, UnsupportedSignatureAlgorithmContext,
        UnsupportedSignatureAlgorithmForPublicKeyContext,
    };
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is signed by an unknown authority".to_owned()
        }
        other if other.to_string().contains("CaUsedAsEndEntity") => {
            "its certificate is that of an authority (CA:TRUE), which nodemaint does not accept of a server"
                .to_owned()
        }
        rustls::Error::AlertReceived(HandshakeFailure) => {
            "it refused the handshake; it may want a client certificate, or have a P-521 key, which nodemaint does not support".to_owned()
        }
        rustls::Error::InvalidCertificate(UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. }) => {
            "its certificate is signed with an algorithm that nodemaint does not support, such as P-521".to_owned()
        }
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".to_owned(),
        other => other.to_string(),
    }
}
