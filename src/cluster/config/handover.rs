//! Leads the kubectl of a command that we start to our cluster.
//!
//! A small kubeconfig goes in front of the user's own. It only names their entries, so it has no credential.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::absolute;

use serde_json::{Value, json};
use tempfile::TempPath;

use super::{ConnectOptions, Environment, Target, files, given, without_userinfo};

/// The name of an entry that only the flags define.
const OURS: &str = "kubectl-nodemaint";

pub(crate) struct Handover {
    /// The file in front, and then the user's own.
    pinned: OsString,
    /// How the command's kubectl differs from us.
    pub warning: Option<String>,
    _file: TempPath,
}

fn redirects(options: &ConnectOptions) -> bool {
    let flags = [&options.server, &options.tls_server_name, &options.certificate_authority];
    flags.into_iter().any(|flag| given(flag).is_some()) || options.insecure_skip_tls_verify == Some(true)
}

fn has_a_credential(options: &ConnectOptions) -> bool {
    let flags = [&options.username, &options.client_certificate, &options.client_key];
    options.token.is_some() || flags.into_iter().any(|flag| given(flag).is_some())
}

impl Handover {
    pub(in crate::cluster) fn new(target: &Target, options: &ConnectOptions) -> io::Result<Self> {
        let mut file =
            tempfile::Builder::new().prefix("kubectl-nodemaint-").suffix(".kubeconfig").tempfile()?;
        file.write_all(front_file(target, options)?.to_string().as_bytes())?;
        let own = files::load(options, &Environment::of_process()).map_err(io::Error::other)?.searched;
        let own = own.iter().map(absolute).collect::<io::Result<Vec<_>>>()?;
        let paths = std::iter::once(file.path().to_owned()).chain(own);
        let flag = match given(&options.as_user) {
            _ if has_a_credential(options) => Some("a credential from the command line"),
            impersonated => impersonated.map(|_| "--as"),
        };
        Ok(Handover {
            pinned: std::env::join_paths(paths).map_err(io::Error::other)?,
            warning: flag.map(|flag| {
                format!("the command's own kubectl reaches this cluster, but {flag} is not passed on to it")
            }),
            _file: file.into_temp_path(),
        })
    }

    /// `$KUBECONFIG` for a command. It stays with this context if the user switches to another.
    pub fn kubeconfig(&self) -> &OsStr {
        &self.pinned
    }
}

/// The first file to define a name, or the current context, wins.
fn front_file(target: &Target, options: &ConnectOptions) -> io::Result<Value> {
    let (names, endpoint) = (&target.names, &target.names.endpoint);
    let context = names.context.as_deref().unwrap_or(OURS);
    let cluster = if redirects(options) { OURS } else { &names.cluster };
    // The context's user may be another server's, which must not get that credential.
    let user =
        names.user.as_ref().filter(|_| !(given(&options.server).is_some() && has_a_credential(options)));
    let mut file = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": context,
        "contexts": [{"name": context, "context": {"cluster": cluster, "user": user, "namespace": names.namespace}}],
    });
    if redirects(options) {
        file["clusters"] = json!([{"name": OURS, "cluster": {
            "server": target.server,
            "certificate-authority": endpoint.certificate_authority.as_ref().map(absolute).transpose()?,
            "certificate-authority-data": endpoint.certificate_authority_data,
            "insecure-skip-tls-verify": endpoint.insecure_skip_tls_verify,
            "tls-server-name": endpoint.tls_server_name,
            "proxy-url": endpoint.proxy_url.as_deref().map(without_userinfo),
        }}]);
    }
    Ok(file)
}
