//! Leads the Kubernetes client of a command that we start to our cluster, as our user.
//!
//! Each command gets one whole kubeconfig of its own. Client libraries disagree on how a list of files is
//! merged, and the user's files may change while the command runs.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf, absolute, is_separator};

use kube::config::{
    AuthInfo, Cluster, Context, ExecInteractiveMode, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};
use serde::{Deserialize, Serialize};

use super::{ConnectOptions, Environment, Target, files, given};

/// The name of an entry that the flags have changed, or that no file defines.
const OURS: &str = "kubectl-nodemaint";
/// The key in the old `oidc` provider's settings.
const REFRESH_TOKEN: &str = "refresh-token";

/// A kubeconfig that no later change to the user's files leads elsewhere. It has credentials.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FixedKubeconfig {
    pub text: String,
    /// The user's files, if the login must stay in them. Usually there are none.
    files_with_the_login: Vec<OsString>,
}

impl FixedKubeconfig {
    /// `$KUBECONFIG`, once `text` is in the file at `path`.
    pub fn variable(&self, path: &Path) -> io::Result<OsString> {
        if self.files_with_the_login.is_empty() {
            return Ok(path.into());
        }
        // kubectl takes the current context from the first file, and Python's client from the last.
        let mut list = vec![path];
        list.extend(self.files_with_the_login.iter().map(Path::new));
        list.push(path);
        std::env::join_paths(list).map_err(io::Error::other)
    }
}

pub(crate) struct Handover {
    /// They name our context, whichever is the current one by now.
    options: ConnectOptions,
    environment: Environment,
    identity: Identity,
    context: NamedContext,
    cluster: NamedCluster,
    /// The user's entries, as of the last time that they still led to our cluster.
    entries: RefCell<Kubeconfig>,
    login: RefCell<AuthInfo>,
}

/// What tells our cluster and user from others of the same names. Two tunnels may share an address.
#[derive(PartialEq)]
struct Identity {
    server: String,
    authorities: Option<Vec<Vec<u8>>>,
    user: String,
}

impl Identity {
    fn of(target: &Target) -> Self {
        Identity {
            server: target.server.clone(),
            authorities: target.config.root_cert.clone(),
            user: target.user.clone(),
        }
    }
}

fn changes_the_cluster(options: &ConnectOptions) -> bool {
    let flags = [&options.server, &options.tls_server_name, &options.certificate_authority];
    flags.into_iter().any(|flag| given(flag).is_some()) || options.insecure_skip_tls_verify == Some(true)
}

fn changes_the_user(options: &ConnectOptions) -> bool {
    let flags = [
        &options.username,
        &options.client_certificate,
        &options.client_key,
        &options.as_user,
        &options.as_uid,
    ];
    flags.into_iter().any(|flag| given(flag).is_some())
        || options.token.is_some()
        || options.password.is_some()
        || !options.as_group.is_empty()
        || !options.as_user_extra.is_empty()
}

/// Other contexts may share an entry, so one that the flags have changed gets a name of its own.
fn entry_name(name: Option<&str>, is_changed: bool) -> String {
    match name {
        Some(name) if !name.is_empty() && !is_changed => name.to_owned(),
        _ => OURS.to_owned(),
    }
}

impl Handover {
    pub(in crate::cluster) fn new(
        target: &Target,
        options: &ConnectOptions,
        environment: Environment,
    ) -> Self {
        let names = &target.names;
        let cluster_name = entry_name(Some(&names.cluster), changes_the_cluster(options));
        let context = Context {
            cluster: cluster_name.clone(),
            user: Some(entry_name(names.user.as_deref(), changes_the_user(options))),
            namespace: names.namespace.clone(),
            ..Context::default()
        };
        let cluster = Cluster { server: Some(target.server.clone()), ..names.endpoint.clone() };
        let handover = Handover {
            options: ConnectOptions { context: names.context.clone(), ..options.clone() },
            environment,
            identity: Identity::of(target),
            context: NamedContext {
                name: entry_name(names.context.as_deref(), false),
                context: Some(context),
                ..NamedContext::default()
            },
            cluster: NamedCluster { name: cluster_name, cluster: Some(cluster), ..NamedCluster::default() },
            entries: RefCell::default(),
            login: RefCell::new(target.config.auth_info.clone()),
        };
        handover.read_again();
        handover
    }

    /// The kubeconfig for a command that starts now.
    pub fn kubeconfig(&self) -> FixedKubeconfig {
        let files = self.read_again();
        let mut config = self.entries.borrow().clone();
        let login = self.login.borrow().clone();
        let user = self.context.context.as_ref().and_then(|context| context.user.clone()).unwrap_or_default();

        config.api_version = Some("v1".to_owned());
        config.kind = Some("Config".to_owned());
        config.current_context = Some(self.context.name.clone());
        config.contexts.retain(|other| other.name != self.context.name);
        config.contexts.insert(0, self.context.clone());
        config.clusters.retain(|other| other.name != self.cluster.name);
        config.clusters.insert(0, self.cluster.clone());
        config.auth_infos.retain(|other| other.name != user);

        // kubectl spends a refresh token, and writes the next one to the file that had it. That must be the user's.
        let mut files_with_the_login = Vec::new();
        if has_a_refresh_token(&login) && user != OURS && !files.is_empty() {
            files_with_the_login = files.into_iter().map(OsString::from).collect();
        } else {
            config
                .auth_infos
                .insert(0, NamedAuthInfo { name: user, auth_info: Some(login), ..NamedAuthInfo::default() });
        }

        for named in &mut config.clusters {
            make_absolute(&mut named.cluster.get_or_insert_default().certificate_authority);
        }
        for named in &mut config.auth_infos {
            prepare_for_a_copy(named.auth_info.get_or_insert_default());
        }
        // Every key is text, so this cannot fail.
        FixedKubeconfig { text: serde_json::to_string(&config).unwrap_or_default(), files_with_the_login }
    }

    /// Takes up a login from another window. Returns the user's files, unless they now lead elsewhere.
    fn read_again(&self) -> Vec<PathBuf> {
        let Ok(merged) = files::load(&self.options, &self.environment) else { return Vec::new() };
        let Ok(now) = Target::resolve(&self.options, &self.environment) else { return Vec::new() };
        if Identity::of(&now) != self.identity {
            return Vec::new();
        }
        self.entries.replace(merged.config);
        self.login.replace(now.config.auth_info);
        merged.searched.iter().filter_map(|path| absolute(path).ok()).collect()
    }
}

fn has_a_refresh_token(user: &AuthInfo) -> bool {
    user.auth_provider.as_ref().is_some_and(|provider| provider.config.contains_key(REFRESH_TOKEN))
}

fn prepare_for_a_copy(user: &mut AuthInfo) {
    make_absolute(&mut user.client_certificate);
    make_absolute(&mut user.client_key);
    make_absolute(&mut user.token_file);
    if let Some(provider) = &mut user.auth_provider {
        // To spend it from a copy would log the user out.
        provider.config.remove(REFRESH_TOKEN);
    }
    if let Some(exec) = &mut user.exec {
        // A bare command name is looked up on PATH.
        if exec.command.as_ref().is_some_and(|command| command.contains(is_separator)) {
            make_absolute(&mut exec.command);
        }
        // Reading the file has dropped these defaults, and other clients require them.
        exec.interactive_mode.get_or_insert(ExecInteractiveMode::IfAvailable);
        for variable in exec.env.iter_mut().flatten() {
            variable.entry("value".to_owned()).or_default();
        }
    }
}

/// A client would look for a relative path beside the copy.
fn make_absolute(path: &mut Option<String>) {
    if let Some(path) = path
        && let Ok(whole) = absolute(&path)
    {
        *path = whole.to_string_lossy().into_owned();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn write(path: &Path, server: &str, user: Value) {
        let config = json!({
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": user}],
        });
        std::fs::write(path, config.to_string()).unwrap();
    }

    fn handover(path: &Path) -> Handover {
        let options =
            ConnectOptions { kubeconfig: Some(path.display().to_string()), ..ConnectOptions::default() };
        let target = Target::resolve(&options, &Environment::default()).unwrap();
        Handover::new(&target, &options, Environment::default())
    }

    fn next(handover: &Handover) -> Value {
        serde_json::from_str(&handover.kubeconfig().text).unwrap()
    }

    #[test]
    fn a_new_login_reaches_the_next_command_unless_it_is_another_clusters() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        write(&path, "https://ours.invalid", json!({"token": "first"}));
        let handover = handover(&path);

        write(&path, "https://ours.invalid", json!({"token": "second"}));
        assert_eq!(next(&handover)["users"][0]["user"]["token"], "second");

        write(&path, "https://other.invalid", json!({"token": "third"}));
        let config = next(&handover);
        assert_eq!(config["clusters"][0]["cluster"]["server"], "https://ours.invalid");
        assert_eq!(config["users"][0]["user"]["token"], "second");
    }

    #[test]
    fn a_credential_plugin_works_from_the_copy() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        let exec = json!({"command": "./login", "interactiveMode": "IfAvailable", "env": [{"name": "A", "value": ""}]});
        write(&path, "https://ours.invalid", json!({"exec": exec}));
        let copy = &next(&handover(&path))["users"][0]["user"]["exec"];
        assert_eq!(copy["command"], json!(folder.path().join("login")));
        assert_eq!(copy["interactiveMode"], exec["interactiveMode"]);
        assert_eq!(copy["env"], exec["env"]);
    }

    #[test]
    fn a_refresh_token_stays_in_the_users_own_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        let provider = json!({"name": "oidc", "config": {"id-token": "id", "refresh-token": "once"}});
        write(&path, "https://ours.invalid", json!({"auth-provider": provider}));
        let kubeconfig = handover(&path).kubeconfig();
        assert!(!kubeconfig.text.contains("once"));
        assert_eq!(
            kubeconfig.variable(Path::new("/copy")).unwrap(),
            *format!("/copy:{}:/copy", path.display())
        );
    }
}
