//! The policy in kubectl's preferences file that says which credential plugins may run.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde::Deserialize;

use super::{ConnectOptions, Environment, given, yaml};
use crate::cluster::ClusterError;

#[derive(Deserialize)]
struct Preference {
    #[serde(rename = "credentialPluginPolicy")]
    policy: Option<PluginPolicy>,
    #[serde(rename = "credentialPluginAllowlist")]
    allowlist: Option<Vec<AllowedPlugin>>,
}

#[derive(Deserialize)]
enum PluginPolicy {
    AllowAll,
    DenyAll,
    Allowlist,
}

/// kubectl 1.35 has only `name`.
#[derive(Deserialize)]
struct AllowedPlugin {
    command: Option<String>,
    name: Option<String>,
}

/// A file that cannot be read allows nothing, since it may hold a policy.
pub(super) fn permit(
    program: &str,
    options: &ConnectOptions,
    environment: &Environment,
) -> Result<(), ClusterError> {
    let turned_off = environment.text("KUBERC") == Some("off")
        || environment.text("KUBECTL_KUBERC").is_some_and(|value| value.eq_ignore_ascii_case("false"));
    let named = match given(&options.kuberc) {
        Some(path) => Some(PathBuf::from(path)),
        None if turned_off => return Ok(()),
        None => environment.raw("KUBERC").map(PathBuf::from),
    };
    let in_home = || Some(environment.home.as_ref()?.join(".kube").join("kuberc"));
    let Some(kuberc) = named.clone().or_else(in_home) else { return Ok(()) };
    let bad = |why: String| ClusterError::BadKuberc { path: kuberc.clone(), why };
    let bytes = match std::fs::read(&kuberc) {
        Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => return Ok(()),
        read => read.map_err(|error| bad(error.to_string()))?,
    };
    for Preference { policy, allowlist } in yaml::documents(&bytes).map_err(bad)? {
        let allowed = match (policy, allowlist) {
            (None | Some(PluginPolicy::AllowAll), None) => true,
            (Some(PluginPolicy::DenyAll), None) => false,
            (Some(PluginPolicy::Allowlist), Some(entries)) => is_listed(program, &entries, environment),
            _ => {
                return Err(bad(
                    "credentialPluginPolicy: Allowlist and credentialPluginAllowlist need each other"
                        .to_owned(),
                ));
            }
        };
        if !allowed {
            return Err(ClusterError::PluginDenied { command: program.to_owned(), kuberc });
        }
    }
    Ok(())
}

/// A bare name and a path are the same program if PATH leads from one to the other.
fn is_listed(program: &str, entries: &[AllowedPlugin], environment: &Environment) -> bool {
    let folder = std::env::current_dir().unwrap_or_default();
    let locate = |name: &str| which::which_in(name, environment.raw("PATH"), &folder).ok();
    let location = locate(program);
    let mut listed = entries.iter().filter_map(|entry| entry.command.as_deref().or(entry.name.as_deref()));
    listed.any(|name| name == program || (location.is_some() && locate(name) == location))
}
