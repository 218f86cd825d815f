//! Finds etcd, kube-apiserver and kubectl, installing them once if need be.

use std::env::var_os;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const VERSION: &str = "1.34.3";
const TOOLS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
const ADVICE: &str = "The end-to-end tests need etcd, kubectl and Kubernetes' servers. Put micromamba, mamba or \
    conda on PATH, and the tests install them; or set KUBEBUILDER_ASSETS to a folder that has them.";

static FOLDER: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| match var_os("KUBEBUILDER_ASSETS") {
    Some(given) if !given.is_empty() => complete(Path::new(&given)),
    _ => cached(),
});

/// The path of `etcd`, `kube-apiserver` or `kubectl`, or of another program that was installed with them.
pub fn tool(name: &str) -> PathBuf {
    match &*FOLDER {
        Ok(folder) => folder.join(name),
        Err(cause) => panic!("{cause}\n{ADVICE}"),
    }
}

fn complete(folder: &Path) -> Result<PathBuf, String> {
    match TOOLS.iter().find(|name| !folder.join(name).is_file()) {
        Some(missing) => Err(format!("{} has no {missing}", folder.display())),
        None => Ok(folder.canonicalize().unwrap()),
    }
}

fn cached() -> Result<PathBuf, String> {
    let base = var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let base =
        base.or_else(|| Some(std::env::home_dir()?.join(".cache"))).ok_or("there is no home folder")?;
    let cache = base.join("nodemaint-e2e").join(VERSION);
    let unusable = |error| format!("cannot use {}: {error}", cache.display());
    fs::create_dir_all(&cache).map_err(unusable)?;
    let lock = File::create(cache.join("lock")).map_err(unusable)?;
    lock.lock().map_err(unusable)?;

    // Written last, so that an interrupted install is done again.
    let receipt = cache.join("installed");
    if let Some(folder) = fs::read_to_string(&receipt).ok().and_then(|path| complete(Path::new(&path)).ok()) {
        return Ok(folder);
    }
    let folder = install(&cache.join("tools"))?;
    fs::write(receipt, folder.as_os_str().as_encoded_bytes()).map_err(unusable)?;
    Ok(folder)
}

fn install(prefix: &Path) -> Result<PathBuf, String> {
    let mut failures = Vec::new();
    for installer in ["micromamba", "mamba", "conda"] {
        let _ = fs::remove_dir_all(prefix);
        let mut command = Command::new(installer);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
        command.arg("--prefix").arg(prefix).arg("etcd");
        command.args(["server", "client"].map(|part| format!("kubernetes-{part}={VERSION}")));
        match command.output() {
            Ok(output) if !output.status.success() => {
                failures.push(format!("{installer} failed: {}", String::from_utf8_lossy(&output.stderr)));
            }
            Ok(_) => return complete(&prefix.join("bin")),
            Err(error) => failures.push(format!("{installer}: {error}")),
        }
    }
    Err(failures.join("\n"))
}
