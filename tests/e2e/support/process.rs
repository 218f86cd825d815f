//! Processes and folders that end with the test binary, however it ends.
//!
//! Destructors do not run for statics or after a kill. So small shells do the cleaning: each waits on
//! a pipe from this process, which the kernel closes in any case.

use std::io::{PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

const JANITOR: &str = r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;
const WATCHDOG: &str = r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#;

struct Scratch {
    root: PathBuf,
    /// Each watchdog holds a copy, so the folder goes only after the processes that write to it.
    in_use: PipeWriter,
    _janitor: Child,
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("nodemaint-e2e-").tempdir().unwrap().keep();
    let (reader, in_use) = std::io::pipe().unwrap();
    let janitor = shell(JANITOR).arg(&root).stdin(reader).stdout(Stdio::null()).spawn().unwrap();
    Scratch { root, in_use, _janitor: janitor }
});

/// In a process group of its own, so that Ctrl-C on the tests spares it.
fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stderr(Stdio::null()).process_group(0);
    command
}

pub(super) fn scratch_dir() -> TempDir {
    tempfile::Builder::new().prefix("d").tempdir_in(&SCRATCH.root).unwrap()
}

pub(super) fn send_signal(pid: u32, signal: Signal) {
    let pid = Pid::from_raw(pid.try_into().unwrap()).unwrap();
    rustix::process::kill_process(pid, signal).expect("the process should still be there");
}

/// A child that is killed, with its process group, when this is dropped or the test binary ends.
pub(super) struct Supervised {
    child: Child,
    watchdog: Child,
}

impl Supervised {
    pub fn spawn(command: &mut Command) -> Self {
        Self::adopt(|| {
            let spawned = command.process_group(0).spawn();
            spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()))
        })
    }

    /// The child that `spawn` returns must lead its own process group.
    pub fn adopt(spawn: impl FnOnce() -> Child) -> Self {
        let in_use = SCRATCH.in_use.try_clone().unwrap();
        let watchdog = shell(WATCHDOG).stdin(Stdio::piped()).stdout(in_use).spawn().unwrap();
        let supervised = Supervised { child: spawn(), watchdog };
        writeln!(supervised.watchdog.stdin.as_ref().unwrap(), "{}", supervised.pid()).unwrap();
        supervised
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // Waiting closes the watchdog's pipe first, which makes it kill the group.
        let _ = self.watchdog.wait();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
