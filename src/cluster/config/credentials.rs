//! Picks the one credential that kubectl would send, and builds a client with it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};
use jiff::{SignedDuration, Timestamp};
use kube::client::AuthError;
use kube::config::AuthInfo;
use kube::{Client, Config};
use secrecy::ExposeSecret;

use super::{plugin, tls};
use crate::cluster::ClusterError;
use crate::cluster::error::first_line;

/// The kubelet rotates a pod's token file long before the old token expires.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_mins(1);

/// A client, and how long its credential lasts.
pub(in crate::cluster) struct AuthenticatedClient {
    pub client: Client,
    /// Whether opening another session can yield another credential.
    pub renewable: bool,
    pub expires: Option<Timestamp>,
}

impl AuthenticatedClient {
    pub async fn open(config: &Config) -> Result<AuthenticatedClient, ClusterError> {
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
            (renewable, expires) = (true, issued.expiry());
            if !issued.token.is_empty() {
                user.token = Some(issued.token.into());
            }
            if !issued.client_certificate_data.is_empty() {
                user.client_certificate_data = Some(BASE64_STANDARD.encode(issued.client_certificate_data));
                user.client_key_data = Some(BASE64_STANDARD.encode(issued.client_key_data).into());
            }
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
        tls::prepare_client_certificate(user).map_err(ClusterError::BadSettings)?;
        config.headers.extend(impersonation_headers(user)?);
        let client = Client::try_from(config).map_err(|error| ClusterError::BadSettings(describe(&error)))?;
        Ok(AuthenticatedClient { client, renewable, expires })
    }
}

/// The programs that would run to log the user in. kube runs that of the old `gcp` provider.
pub(super) fn plugins_of(user: &AuthInfo) -> impl Iterator<Item = &String> {
    let exec =
        user.exec.iter().filter(|_| !has_own_credential(user)).filter_map(|exec| exec.command.as_ref());
    exec.chain(user.auth_provider.iter().filter_map(|provider| provider.config.get("cmd-path")))
}

/// kube would refuse names that are not ASCII.
fn impersonation_headers(user: &mut AuthInfo) -> Result<Vec<(HeaderName, HeaderValue)>, ClusterError> {
    let name = user.impersonate.take().map(|name| ("impersonate-user", name));
    let groups =
        user.impersonate_groups.take().into_iter().flatten().map(|group| ("impersonate-group", group));
    let mut headers = Vec::new();
    for (header, text) in name.into_iter().chain(groups) {
        let invalid =
            |_| ClusterError::BadSettings(format!("the name {text:?} contains a control character"));
        headers.push((
            HeaderName::from_static(header),
            HeaderValue::from_bytes(text.as_bytes()).map_err(invalid)?,
        ));
    }
    Ok(headers)
}

fn has_own_credential(user: &AuthInfo) -> bool {
    user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some()
}

fn describe(error: &kube::Error) -> String {
    match error {
        // Its own message quotes the command's output.
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => format!("{cmd} failed: {}", out.status),
        kube::Error::Auth(AuthError::AuthExec(_)) => {
            "the user's auth-provider gives no token; replace it with a credential plugin (exec)".to_owned()
        }
        kube::Error::InferKubeconfig(error) => first_line(&error.to_string()),
        kube::Error::RustlsTls(error) => first_line(&error.to_string()),
        kube::Error::HttpError(_) => "a UID or an extra to impersonate is not printable ASCII".to_owned(),
        other => first_line(&other.to_string()),
    }
}
