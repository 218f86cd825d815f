//! Applies the flags to the merged kubeconfig.

use std::collections::HashMap;
use std::net::Ipv6Addr;

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, ExecAuthCluster};
use secrecy::ExposeSecret;

use super::credentials::plugins_of;
use super::files::{self, Merged};
use super::{ConnectOptions, Environment, given, kuberc, proxy, tls};
use crate::cluster::ClusterError;

/// One server and one identity.
#[derive(Debug)]
pub(in crate::cluster) struct Target {
    /// The URL, without user information or a final slash.
    pub server: String,
    /// The context's name, or `server` when the context does not say where requests go.
    pub context: String,
    /// The best name for the user that the configuration offers.
    pub user: String,
    pub config: Config,
    pub names: ChosenEntries,
}

/// The entries of the kubeconfig that were chosen.
#[derive(Debug)]
pub(in crate::cluster) struct ChosenEntries {
    pub context: Option<String>,
    pub(super) cluster: String,
    pub(super) user: Option<String>,
    pub(super) namespace: Option<String>,
    /// The cluster's entry, with the flags applied.
    pub(super) endpoint: Cluster,
}

impl Target {
    pub fn has_a_plugin(&self) -> bool {
        plugins_of(&self.config.auth_info).next().is_some()
    }

    pub fn resolve(options: &ConnectOptions, environment: &Environment) -> Result<Target, ClusterError> {
        let Merged { config: file, searched } = files::load(options, environment)?;
        let context_name = given(&options.context).or_else(|| file.current_context.clone());
        let contexts = file.contexts.iter().map(|c| (c.name.clone(), c.context.clone())).collect();
        let context = match &context_name {
            Some(name) => find("context", name, contexts)?,
            None => Context::default(),
        };
        let cluster_name = given(&options.cluster).unwrap_or_else(|| context.cluster.clone());
        let clusters = file.clusters.into_iter().map(|c| (c.name, c.cluster)).collect();
        let mut cluster = match given(&options.cluster) {
            Some(name) => find("cluster", &name, clusters)?,
            None if context.cluster.is_empty() || given(&options.server).is_some() => {
                find("cluster", &context.cluster, clusters).unwrap_or_default()
            }
            None => find("cluster", &context.cluster, clusters)?,
        };
        let users = file.auth_infos.into_iter().map(|u| (u.name, u.auth_info)).collect();
        let mut user_name = given(&options.user).or(context.user);
        let user_entry = user_name.clone();
        let user = find("user", user_name.as_deref().unwrap_or_default(), users);
        // The context's user may be missing: flags may supply the credentials, and a local proxy needs none.
        let mut user = if given(&options.user).is_some() { user? } else { user.unwrap_or_default() };
        if cluster.server.is_none() && given(&options.server).is_none() {
            if let Some(name) = given(&options.cluster).or_else(|| given(&Some(context.cluster))) {
                return Err(ClusterError::BadSettings(format!("the cluster {name:?} has no server")));
            }
            (cluster, user) = in_cluster(environment).ok_or_else(|| match &file.contexts[..] {
                [] => ClusterError::NoKubeconfig { searched },
                all => ClusterError::NoContext { known: all.iter().map(|c| c.name.clone()).collect() },
            })?;
            user_name = Some("service-account".to_owned());
        }
        override_cluster(&mut cluster, options);
        override_user(&mut user, options)?;

        let (server, url) = server_url(cluster.server.as_deref().unwrap_or_default())?;
        let redirected = given(&options.server).is_some() || given(&options.cluster).is_some();
        let target = Target {
            context: context_name.clone().filter(|_| !redirected).unwrap_or_else(|| server.clone()),
            user: user.impersonate.clone().or(user_name).unwrap_or_else(|| "unknown".to_owned()),
            config: client_config(url, &cluster, user, environment)?,
            server,
            names: ChosenEntries {
                context: context_name,
                cluster: cluster_name,
                user: user_entry,
                namespace: context.namespace,
                endpoint: cluster,
            },
        };
        for program in plugins_of(&target.config.auth_info) {
            kuberc::permit(program, options, environment)?;
        }
        Ok(target)
    }
}

/// `what` is "context", "cluster" or "user".
fn find<T: Default>(
    what: &'static str,
    name: &str,
    mut entries: Vec<(String, Option<T>)>,
) -> Result<T, ClusterError> {
    match entries.iter_mut().find(|(candidate, _)| candidate == name) {
        Some((_, entry)) => Ok(entry.take().unwrap_or_default()),
        None => {
            let known = entries.into_iter().map(|(name, _)| name).collect();
            Err(ClusterError::UnknownName { what, name: name.to_owned(), known })
        }
    }
}

/// The pod's own cluster and service account, if this is a pod.
fn in_cluster(environment: &Environment) -> Option<(Cluster, AuthInfo)> {
    let host = environment.text("KUBERNETES_SERVICE_HOST")?;
    let port = environment.text("KUBERNETES_SERVICE_PORT")?;
    let mounted = |name: &str| {
        let path = environment.service_account.join(name);
        path.is_file().then(|| path.to_string_lossy().into_owned())
    };
    let server = match host.parse::<Ipv6Addr>() {
        Ok(_) => format!("https://[{host}]:{port}"),
        Err(_) => format!("https://{host}:{port}"),
    };
    Some((
        Cluster { server: Some(server), certificate_authority: mounted("ca.crt"), ..Cluster::default() },
        AuthInfo { token_file: Some(mounted("token")?), ..AuthInfo::default() },
    ))
}

fn override_cluster(cluster: &mut Cluster, options: &ConnectOptions) {
    let authority = given(&options.certificate_authority);
    if options.insecure_skip_tls_verify == Some(true) || authority.is_some() {
        cluster.insecure_skip_tls_verify = options.insecure_skip_tls_verify;
        cluster.certificate_authority = authority;
        cluster.certificate_authority_data = None;
    }
    if let Some(server) = given(&options.server) {
        cluster.server = Some(server);
        cluster.tls_server_name = None;
    }
    cluster.tls_server_name = given(&options.tls_server_name).or(cluster.tls_server_name.take());
    if options.disable_compression == Some(true) {
        cluster.disable_compression = Some(true);
    }
}

fn override_user(user: &mut AuthInfo, options: &ConnectOptions) -> Result<(), ClusterError> {
    if let Some(token) = options.token.as_ref().filter(|token| !token.expose_secret().is_empty()) {
        (user.token, user.token_file) = (Some(token.clone()), None);
    }
    if let Some(path) = given(&options.client_certificate) {
        (user.client_certificate, user.client_certificate_data) = (Some(path), None);
    }
    if let Some(path) = given(&options.client_key) {
        (user.client_key, user.client_key_data) = (Some(path), None);
    }
    user.username = given(&options.username).or(user.username.take());
    user.password = options
        .password
        .clone()
        .or(user.password.take())
        .or_else(|| user.username.as_ref().map(|_| "".into()));
    user.impersonate = given(&options.as_user).or(user.impersonate.take());
    user.impersonate_uid = given(&options.as_uid).or(user.impersonate_uid.take());
    if !options.as_group.is_empty() {
        user.impersonate_groups = Some(options.as_group.clone());
    }
    let mut extra = HashMap::<String, Vec<String>>::new();
    for (key, value) in &options.as_user_extra {
        extra.entry(key.clone()).or_default().push(value.clone());
    }
    user.impersonate_user_extra.get_or_insert_default().extend(extra);

    let qualifies = user.impersonate_uid.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
        || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty());
    if qualifies && user.impersonate.is_none() {
        return Err(invalid("--as-group, --as-uid and --as-user-extra need a user, given with --as"));
    }
    if user.username.is_some() && (user.token.is_some() || user.token_file.is_some()) {
        return Err(invalid("both a token and a username are set, and only one is allowed"));
    }
    Ok(())
}

/// The URL with any `user:password@` left out.
pub(crate) fn without_userinfo(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

fn server_url(written: &str) -> Result<(String, Uri), ClusterError> {
    let bare = without_userinfo(written);
    let bare = bare.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    let server = if bare.contains("://") { bare.to_owned() } else { format!("http://{bare}") };
    match server.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok((server, url)),
        _ => Err(invalid(format!("the server {bare:?} is not an http or https URL"))),
    }
}

fn client_config(
    url: Uri,
    cluster: &Cluster,
    mut user: AuthInfo,
    environment: &Environment,
) -> Result<Config, ClusterError> {
    let mut config = Config::new(url);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), environment)?;
    // Compressing costs the server more time than it saves when no network lies between.
    let local = config.proxy_url.is_none() && proxy::is_loopback(&config.cluster_url);
    config.disable_compression = local || cluster.disable_compression == Some(true);
    if config.cluster_url.scheme_str() == Some("http") {
        // Like kubectl, send no credential in the clear. No roots are needed either.
        config.root_cert = config.proxy_url.is_none().then(Vec::new);
        config.auth_info = AuthInfo {
            impersonate: user.impersonate,
            impersonate_uid: user.impersonate_uid,
            impersonate_groups: user.impersonate_groups,
            impersonate_user_extra: user.impersonate_user_extra,
            ..AuthInfo::default()
        };
        return Ok(config);
    }

    let loaded = ExecAuthCluster::try_from(cluster).map_err(|error| invalid(error.to_string()))?;
    config.root_cert =
        loaded.certificate_authority_data.as_deref().map(tls::authorities).transpose().map_err(invalid)?;
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if cluster.insecure_skip_tls_verify == Some(true) {
        if config.root_cert.is_some() {
            return Err(invalid("a certificate authority and insecure-skip-tls-verify exclude each other"));
        }
        (config.accept_invalid_certs, config.root_cert) = (true, Some(Vec::new()));
    }
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    config.auth_info = user;
    Ok(config)
}

fn invalid(why: impl Into<String>) -> ClusterError {
    ClusterError::BadSettings(why.into())
}
