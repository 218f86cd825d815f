//! Which server to talk to and as whom, by kubectl's rules.

mod credentials;
mod files;
mod flags;
mod handover;
mod kuberc;
mod plugin;
mod proxy;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod yaml;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

pub(super) use credentials::AuthenticatedClient;
pub(crate) use files::merged_kubeconfig;
pub(crate) use flags::ConnectOptions;
pub(crate) use handover::{FixedKubeconfig, Handover};
pub(super) use target::Target;
pub(crate) use target::without_userinfo;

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
            service_account: std::env::var_os("NODEMAINT_SERVICE_ACCOUNT_DIR")
                .unwrap_or_else(|| "/var/run/secrets/kubernetes.io/serviceaccount".into())
                .into(),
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
