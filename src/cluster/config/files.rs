//! Finds the kubeconfig files and merges them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf, is_separator};

use kube::config::Kubeconfig;

use super::{ConnectOptions, Environment, given, yaml};
use crate::cluster::ClusterError;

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
        for mut next in yaml::documents(&bytes).map_err(bad)? {
            locate_files(&mut next, path.parent().unwrap_or(Path::new("")));
            // kube would refuse to merge files that differ in these.
            (next.kind, next.api_version) = (None, None);
            config = config.merge(next).map_err(|error| bad(error.to_string()))?;
        }
    }
    Ok(Merged { config, searched })
}

/// Makes paths relative to the file that names them.
fn locate_files(config: &mut Kubeconfig, folder: &Path) {
    let locate = |path: &mut Option<String>| {
        *path = path.take().map(|path| folder.join(path).to_string_lossy().into_owned());
    };
    for cluster in config.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        locate(&mut cluster.certificate_authority);
    }
    for user in config.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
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
