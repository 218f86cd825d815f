//! Why the cluster could not be reached, read or changed. No message holds a credential.

use std::path::PathBuf;
use std::time::Duration;

use crate::plan::Hint;
use crate::snapshot::ObjectRef;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ClusterError {
    #[error("no kubeconfig found{}", looked_in(.searched))]
    NoKubeconfig { searched: Vec<PathBuf> },
    #[error("the kubeconfig sets no current context")]
    NoContext { known: Vec<String> },
    #[error("cannot read the kubeconfig {}: {why}", .path.display())]
    BadKubeconfig { path: PathBuf, why: String },
    /// `what` is "context", "cluster" or "user".
    #[error("the kubeconfig has no {what} named {name:?}")]
    UnknownName { what: &'static str, name: String, known: Vec<String> },
    #[error("invalid connection settings: {0}")]
    BadSettings(String),
    #[error("the credential plugin {command} failed: {why}")]
    Plugin { command: String, why: String, install_hint: Option<String> },
    #[error("cannot read the kuberc {}: {why}", .path.display())]
    BadKuberc { path: PathBuf, why: String },
    #[error("the credentialPluginPolicy in {} does not allow the credential plugin {command:?}", .kuberc.display())]
    PluginDenied { command: String, kuberc: PathBuf },
    #[error("cannot reach the API server at {server}: {why}")]
    Unreachable { server: String, why: String },
    #[error("no secure connection to the API server at {server}: {why}")]
    Tls { server: String, why: String },
    #[error("the API server at {server} rejected your credentials: they have expired or are not valid")]
    Unauthorized { server: String },
    #[error("the API server refused the impersonation: {0}")]
    Impersonation(String),
    #[error("the API server at {server} did not answer within {after:?}")]
    Timeout { server: String, after: Duration },
    /// Throttling or server errors that outlasted the retries.
    #[error("the API server at {server} is overloaded or failing: {why}")]
    Unavailable { server: String, why: String },
    #[error("unexpected answer from {server}: {why}")]
    Unexpected { server: String, why: String },
    /// `resource` is as RBAC names it, such as `pods/eviction`; `namespace` may be empty.
    #[error("you may not {verb} {resource}{}", in_namespace(.namespace))]
    Forbidden { verb: &'static str, resource: String, namespace: String },
    /// Validation or admission turned a write down.
    #[error("the API server refused to {verb} {object}: {why}")]
    Rejected { verb: &'static str, object: ObjectRef, why: String },
}

impl ClusterError {
    /// What to try next.
    pub fn hint(&self) -> Option<Hint> {
        let look = |words: &[&str], purpose| Some(Hint::look(words.iter().copied()).to(purpose));
        let hint = match self {
            Self::NoKubeconfig { .. } => {
                "set KUBECONFIG or pass --kubeconfig; without a cluster, try -f FILE or --demo"
            }
            Self::NoContext { known } | Self::UnknownName { what: "context", known, .. } => {
                return Some(choose("context", known));
            }
            Self::UnknownName { what, known, .. } => return Some(choose(what, known)),
            Self::BadKubeconfig { .. } => "correct the file, or choose another with --kubeconfig",
            Self::BadKuberc { .. } => "correct the file, or choose another with --kuberc",
            Self::PluginDenied { .. } => {
                "if you trust that program, allow it in that file; or choose another user with --user"
            }
            Self::BadSettings(_) => {
                return look(&["config", "view", "--minify"], "check your flags, and the output of");
            }
            Self::Plugin { install_hint: Some(hint), .. } => hint.trim(),
            Self::Plugin { .. } | Self::Unauthorized { .. } => {
                return look(&["auth", "whoami"], "log in again, then check with");
            }
            Self::Unreachable { .. } => {
                return look(&["cluster-info"], "check your network and the context with");
            }
            Self::Tls { .. } => {
                "check the cluster's certificate authority, or pass --certificate-authority or --tls-server-name"
            }
            Self::Impersonation(_) => "leave out --as, or ask for the right to impersonate",
            Self::Timeout { .. } => "try again, or allow more time with --request-timeout",
            Self::Unavailable { .. } => "try again in a moment",
            Self::Forbidden { verb, resource, namespace } => {
                let can_i = |resource| Hint::look(["auth", "can-i", verb, resource]);
                let can_i = match resource.split_once('/') {
                    Some((resource, part)) => can_i(resource).with("--subresource", part),
                    None => can_i(resource),
                };
                return Some(can_i.within(namespace).to("check your access with"));
            }
            Self::Unexpected { .. } | Self::Rejected { .. } => return None,
        };
        Some(Hint::advice(hint))
    }

    /// Whether waiting may help, or logging in again meanwhile.
    pub fn may_pass(&self) -> bool {
        self.is_transient()
            || matches!(self, Self::Unauthorized { .. } | Self::Plugin { .. } | Self::Tls { .. })
    }

    /// Whether waiting may help, as while the server restarts.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Timeout { .. } | Self::Unavailable { .. })
    }
}

fn looked_in(paths: &[PathBuf]) -> String {
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    if paths.is_empty() { String::new() } else { format!(" (looked in {})", paths.join(", ")) }
}

fn in_namespace(namespace: &str) -> String {
    if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") }
}

fn choose(what: &str, known: &[String]) -> Hint {
    match known.len() {
        1..=8 => Hint::advice(format!("pass --{what} with one of: {}", known.join(", "))),
        _ => Hint::look(["config", &format!("get-{what}s")]).to("list them with"),
    }
}

/// The start of a foreign message, fit for a one-line error.
pub(super) fn first_line(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().chars().filter(|c| !c.is_control()).take(500).collect()
}
