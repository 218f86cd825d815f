//! Running the binary, kubectl and scripts, cut off from the developer's own settings.

mod invocation;
mod output;
mod running;
mod terminal;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use invocation::Invocation;
pub(super) use invocation::kubeconfig;
pub use output::Output;
pub use running::Running;
use tempfile::TempDir;
pub use terminal::{Terminal, keys};

use super::process::scratch_dir;
use super::tool;

/// The binary under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-nodemaint");

/// A throwaway home and working folder. On its own it has no kubeconfig and needs no server.
#[derive(Clone)]
pub struct Sandbox {
    home: Arc<TempDir>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Sandbox::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Sandbox { home: Arc::new(scratch_dir()) };
        fs::create_dir(sandbox.bin()).unwrap();
        symlink(BINARY, sandbox.bin().join("kubectl-nodemaint")).unwrap();
        sandbox
    }

    /// HOME, and the working folder.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home().join(relative)
    }

    /// XDG_STATE_HOME, which all runs in this sandbox share.
    pub fn state(&self) -> PathBuf {
        self.path("state")
    }

    /// The first folder on PATH.
    pub fn bin(&self) -> PathBuf {
        self.path("bin")
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A file's text; empty if there is no such file.
    pub fn read(&self, relative: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(relative)).unwrap_or_default()).into_owned()
    }

    /// Puts a program on PATH. `content` starts with its `#!` line.
    pub fn executable(&self, name: &str, content: &str) -> PathBuf {
        // A child copies it: a file that this process has open for writing while another thread
        // forks cannot be executed for a moment ("text file busy").
        let (draft, path) = (self.write(&format!(".drafts/{name}"), content), self.bin().join(name));
        let _ = fs::remove_file(&path);
        assert!(std::process::Command::new("cp").args([&draft, &path]).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Runs the binary. The arguments are split as a shell would.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.nodemaint(arguments).run()
    }

    pub fn nodemaint(&self, arguments: &str) -> Invocation {
        self.program(BINARY).args(split(arguments))
    }

    /// Any other program.
    pub fn program(&self, path: impl Into<PathBuf>) -> Invocation {
        Invocation::new(self, path.into())
    }

    /// Real kubectl, with the plugin on PATH. Give its own commands a kubeconfig, or they try localhost.
    pub fn kubectl(&self, arguments: &str) -> Invocation {
        self.program(self.link_kubectl()).args(split(arguments))
    }

    /// A script for `sh`, with kubectl and the plugin on PATH.
    pub fn shell(&self, script: &str) -> Invocation {
        self.link_kubectl();
        self.program("/bin/sh").args(["-c", script])
    }

    fn link_kubectl(&self) -> PathBuf {
        let link = self.bin().join("kubectl");
        let made = symlink(tool("kubectl"), &link);
        assert!(link.exists(), "cannot link kubectl: {made:?}");
        link
    }
}

fn split(arguments: &str) -> Vec<String> {
    shlex::split(arguments).unwrap_or_else(|| panic!("unbalanced quotes in: {arguments}"))
}
