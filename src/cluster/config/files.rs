//! Finds the kubeconfig files and merges them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf, is_separator};

use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::{ConnectOptions, Environment, given};
use crate::cluster::ClusterError;
use crate::cluster::error::first_line;

pub(super) struct Merged {
    pub config: Kubeconfig,
    pub searched: Vec<PathBuf>,
}

/// The kubeconfig that this process would connect with.
pub(crate) fn merged_kubeconfig(options: &ConnectOptions) -> Result<Kubeconfig, ClusterError> {
    Ok(load(options, &Environment::of_process())?.config)
}

/// The first file to define a name, or the current context, wins.
pub(super) fn load(options: &ConnectOptions, environment: &Environment) -> Result<Merged, ClusterError> {
    let explicit = given(&options.kubeconfig);
    let searched: Vec<PathBuf> = match (&explicit, environment.raw("KUBECONFIG")) {
        (Some(path), _) => vec![path.into()],
        (None, Some(list)) => {
            std::env::split_paths(list).filter(|path| !path.as_os_str().is_empty()).collect()
        }
        (None, None) => environment.home.iter().map(|home| home.join(".kube").join("config")).collect(),
    };
    let mut config = Kubeconfig::default();
    for path in &searched {
        let bad = |why: String| ClusterError::BadKubeconfig { path: path.clone(), why };
        let bytes = match std::fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound && explicit.is_none() => continue,
            Err(error) => return Err(bad(error.to_string())),
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut next = Kubeconfig::from_yaml(&text).map_err(|error| bad(describe(&error)))?;
        normalize(&mut next, path.parent().unwrap_or(Path::new("")));
        config = config.merge(next).map_err(|error| bad(describe(&error)))?;
    }
    Ok(Merged { config, searched })
}

fn describe(error: &KubeconfigError) -> String {
    match error {
        // The further lines quote the file, credentials included.
        KubeconfigError::Parse(error) => first_line(error.to_string().trim_start_matches("error: ")),
        other => first_line(&other.to_string()),
    }
}

/// Makes empty values absent, and paths relative to the file that names them.
fn normalize(config: &mut Kubeconfig, folder: &Path) {
    let prune = |text: &mut Option<String>| *text = given(text);
    let locate = |path: &mut Option<String>| {
        *path = given(path).map(|path| folder.join(path).to_string_lossy().into_owned());
    };
    config.kind = None;
    config.api_version = None;
    prune(&mut config.current_context);
    for cluster in config.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        prune(&mut cluster.server);
        prune(&mut cluster.proxy_url);
        prune(&mut cluster.tls_server_name);
        prune(&mut cluster.certificate_authority_data);
        locate(&mut cluster.certificate_authority);
    }
    for user in config.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        prune(&mut user.username);
        prune(&mut user.impersonate);
        prune(&mut user.impersonate_uid);
        prune(&mut user.client_certificate_data);
        locate(&mut user.client_certificate);
        locate(&mut user.client_key);
        locate(&mut user.token_file);
        // A bare command name is looked up on PATH.
        if let Some(exec) = &mut user.exec
            && exec.command.as_ref().is_some_and(|command| command.contains(is_separator))
        {
            locate(&mut exec.command);
        }
    }
}
