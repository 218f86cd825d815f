//! Which server to talk to and as whom, by kubectl's rules.

mod credentials;
mod files;
mod plugin;
mod proxy;
mod target;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;

pub(super) use credentials::Session;
pub(crate) use files::merged_kubeconfig;
pub(super) use target::Target;
pub(crate) use target::without_userinfo;

/// kubectl's connection flags. As there, an empty text counts as not given.
#[derive(Clone, Debug, Default)]
pub(crate) struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub token: Option<SecretString>,
    pub username: Option<String>,
    pub password: Option<SecretString>,
    pub as_user: Option<String>,
    pub as_uid: Option<String>,
    pub as_groups: Vec<String>,
    pub as_user_extra: Vec<(String, String)>,
    /// `None` is the default limit, and zero is no limit.
    pub request_timeout: Option<Duration>,
    pub disable_compression: bool,
    pub log_requests: bool,
    pub warnings_as_errors: bool,
}

/// What the rules read from the process, so that tests can supply their own.
#[derive(Debug, Default)]
pub(super) struct Environment {
    variables: BTreeMap<OsString, OsString>,
    home: Option<PathBuf>,
    /// Where a pod's token and certificate authority are mounted.
    service_account: PathBuf,
}

impl Environment {
    pub fn of_process() -> Self {
        Environment {
            variables: std::env::vars_os().collect(),
            home: std::env::home_dir(),
            service_account: "/var/run/secrets/kubernetes.io/serviceaccount".into(),
        }
    }

    fn raw(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name)).filter(|value| !value.is_empty())
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str()
    }
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}
