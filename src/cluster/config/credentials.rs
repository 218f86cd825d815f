//! Picks the one credential that kubectl would send, and builds a client with it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::client::AuthError;
use kube::config::AuthInfo;
use kube::{Client, Config};
use secrecy::ExposeSecret;

use super::plugin;
use crate::cluster::ClusterError;
use crate::cluster::error::first_line;

/// The kubelet rotates a pod's token file long before the old token expires.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

/// A client, and how long its credential lasts.
pub(in crate::cluster) struct Session {
    pub client: Client,
    /// Whether opening another session can yield another credential.
    pub renewable: bool,
    pub expires: Option<Timestamp>,
}

impl Session {
    pub async fn open(config: &Config) -> Result<Session, ClusterError> {
        let mut config = config.clone();
        let user = &mut config.auth_info;
        let (mut renewable, mut expires) = (false, None);
        if let Some(path) = user.token_file.take() {
            match std::fs::read_to_string(&path) {
                Ok(token) => user.token = Some(token.trim().into()),
                Err(_) if user.token.is_some() => {}
                Err(error) => {
                    return Err(ClusterError::BadSettings(format!(
                        "cannot read the token file {path}: {error}"
                    )));
                }
            }
            (renewable, expires) = (true, Timestamp::now().checked_add(TOKEN_FILE_LIFETIME).ok());
        }
        if let Some(exec) = user.exec.take().filter(|_| !has_own_credential(user)) {
            let issued = plugin::run(&exec).await?;
            if !issued.token.is_empty() {
                user.token = Some(issued.token.into());
            }
            if !issued.client_certificate_data.is_empty() {
                user.client_certificate_data = Some(BASE64_STANDARD.encode(issued.client_certificate_data));
                user.client_key_data = Some(BASE64_STANDARD.encode(issued.client_key_data).into());
            }
            (renewable, expires) = (true, issued.expiration_timestamp);
        }
        // A renewal can spend the refresh token, and only kubectl writes the new one back.
        if let Some(oidc) = user.auth_provider.take_if(|provider| provider.name == "oidc") {
            let stored = oidc.config.get("id-token").map(|token| token.as_str().into());
            user.token = user.token.take().or(stored);
            if user.token.is_none() {
                let why = "the kubeconfig has no id-token".to_owned();
                return Err(ClusterError::Plugin { command: oidc.name, why, install_hint: None });
            }
        }
        if let Some(token) = &user.token {
            // kube would prefer the provider, and would panic on such a token.
            user.auth_provider = None;
            if HeaderValue::from_str(token.expose_secret()).is_err() {
                return Err(ClusterError::BadSettings("the token contains a control character".to_owned()));
            }
        }
        let client = Client::try_from(config).map_err(|error| ClusterError::BadSettings(describe(&error)))?;
        Ok(Session { client, renewable, expires })
    }
}

fn has_own_credential(user: &AuthInfo) -> bool {
    user.token.is_some()
        || user.username.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some()
}

fn describe(error: &kube::Error) -> String {
    match error {
        // Its own message quotes the command's output.
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => format!("{cmd} failed: {}", out.status),
        kube::Error::InferKubeconfig(error) => first_line(&error.to_string()),
        kube::Error::RustlsTls(error) => first_line(&error.to_string()),
        kube::Error::HttpError(_) => "a name to impersonate is not printable ASCII".to_owned(),
        other => first_line(&other.to_string()),
    }
}
