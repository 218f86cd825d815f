//! A command in the background.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::{Output, Sandbox};
use crate::support::Signal;
use crate::support::process::{Supervised, send_signal};
use crate::support::wait::holds_within;

/// Dropping it kills the process and its process group.
pub struct Running {
    process: Supervised,
    command: String,
    timeout: Duration,
    folder: TempDir,
    _sandbox: Sandbox,
}

impl Running {
    pub(super) fn new(
        process: Supervised,
        command: String,
        timeout: Duration,
        folder: TempDir,
        sandbox: Sandbox,
    ) -> Self {
        Running { process, command, timeout, folder, _sandbox: sandbox }
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.status().is_none()
    }

    /// Signals the process alone, not its children.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "it ended before the signal\n{}", self.so_far());
        send_signal(self.pid(), signal);
    }

    /// What it has printed until now.
    pub fn so_far(&mut self) -> Output {
        let status = self.process.status();
        let read =
            |name| String::from_utf8_lossy(&std::fs::read(self.file(name)).unwrap_or_default()).into_owned();
        Output {
            command: self.command.clone(),
            stdout: read("stdout"),
            stderr: read("stderr"),
            exit: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
        }
    }

    /// Waits until stdout or stderr has `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(&format!("it prints {text:?}"), |output| output.mentions(text));
    }

    /// Waits until `check` holds. Fails at once, with the output, if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut check: impl FnMut(&Output) -> bool) {
        let mut held = false;
        holds_within(self.timeout, || {
            let ended = !self.is_running();
            held = check(&self.so_far());
            held || ended
        });
        assert!(held, "waited in vain until {what}\n{}", self.so_far());
    }

    /// Waits for the end. A hang or a panic of the command fails the test.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        self.finish()
    }

    #[track_caller]
    pub(super) fn finish(&mut self) -> Output {
        let ended = holds_within(self.timeout, || !self.is_running());
        self.so_far().check(ended, &format!("it to end within {:?}", self.timeout)).never_says("panicked at")
    }
}
