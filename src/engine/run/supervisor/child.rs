//! The script's process: how it is started, and how it is ended.

use std::ffi::OsStr;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::Command;

use super::node_files::NodeLock;
use super::protocol::Order;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
/// Shell scripts use lower descriptors for their own redirections.
const FIRST_INHERITED_DESCRIPTOR: i32 = 20;
/// The terminal sends these signals to all of its foreground, and they must not end the command.
const AT_THE_TERMINAL: &str = r#"trap '' INT HUP QUIT; exec "$@" </dev/tty"#;

const SIGNAL_NAMES: [(Signal, &str); 14] = [
    (Signal::HUP, "SIGHUP"),
    (Signal::INT, "SIGINT"),
    (Signal::QUIT, "SIGQUIT"),
    (Signal::ILL, "SIGILL"),
    (Signal::ABORT, "SIGABRT"),
    (Signal::BUS, "SIGBUS"),
    (Signal::FPE, "SIGFPE"),
    (Signal::KILL, "SIGKILL"),
    (Signal::SEGV, "SIGSEGV"),
    (Signal::PIPE, "SIGPIPE"),
    (Signal::ALARM, "SIGALRM"),
    (Signal::TERM, "SIGTERM"),
    (Signal::XCPU, "SIGXCPU"),
    (Signal::XFSZ, "SIGXFSZ"),
];

/// What follows the name of a process that has not succeeded.
pub(super) fn describe(status: ExitStatus) -> String {
    let Some(number) = status.signal() else {
        return format!("failed with exit {}", status.code().unwrap_or_default());
    };
    match SIGNAL_NAMES.iter().find(|(signal, _)| signal.as_raw() == number) {
        Some((_, name)) => format!("was ended by {name}"),
        None => format!("was ended by signal {number}"),
    }
}

/// What a script is started with.
pub(super) struct Inheritance<'a> {
    pub lock: Option<&'a NodeLock>,
    pub kubeconfig: Option<&'a OsStr>,
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
    /// While the script has these too, it gets no SIGPIPE if the supervisor is killed.
    pub reading_ends: [BorrowedFd<'a>; 2],
}

pub(super) struct ScriptProcess {
    process: tokio::process::Child,
    id: u32,
    /// It is in the process group of `run`. Otherwise it leads its own.
    is_attached: bool,
}

impl ScriptProcess {
    pub fn start(order: &Order, inheritance: Inheritance) -> io::Result<Self> {
        let mut command;
        if order.is_attached {
            command = Command::new("/bin/sh");
            command.args(["-c", AT_THE_TERMINAL, "sh"]).arg(&order.program);
        } else {
            command = Command::new(&order.program);
            command.process_group(0);
        }
        command.args(&order.arguments);
        command.env("NODE", &order.target.node).env("NODEMAINT_HOLDER", &order.target.holder);
        if let Some(kubeconfig) = inheritance.kubeconfig {
            command.env("KUBECONFIG", kubeconfig);
        }
        command.stdin(Stdio::null()).stdout(inheritance.stdout).stderr(inheritance.stderr);

        let mut inherited = Vec::new();
        for reading_end in inheritance.reading_ends {
            inherited.push(inheritable_copy(reading_end)?);
        }
        if let Some(lock) = inheritance.lock {
            // Some programs close their input, and others all else. The file is empty, so it reads like no input.
            inherited.push(inheritable_copy(lock.file())?);
            command.stdin(lock.file().try_clone()?);
        }
        let process = command.spawn()?;
        let id = process.id().ok_or_else(|| io::Error::other("it has no process id"))?;
        if order.is_attached {
            // The script has inherited the terminal, so the supervisor can now get out of its reach.
            let _ = rustix::process::setsid();
        }
        Ok(ScriptProcess { process, id, is_attached: order.is_attached })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    /// Asks it to end, and kills it if it does not.
    pub async fn terminate(&mut self) -> io::Result<ExitStatus> {
        self.send(Signal::TERM);
        let has_ended = tokio::time::timeout(GRACE, self.wait()).await.is_ok();
        // What it started may have outlived it. An attached one's id may be another process's by now.
        if !has_ended || !self.is_attached {
            self.send(Signal::KILL);
        }
        self.wait().await
    }

    /// It goes to all that the script has started, too. A process that has just ended is no error.
    pub fn send(&self, signal: Signal) {
        if !self.is_attached {
            if let Some(leader) = pid(self.id) {
                let _ = kill_process_group(leader, signal);
            }
            return;
        }
        // An attached script ignores the others.
        let signal = if signal == Signal::KILL { signal } else { Signal::TERM };
        for member in family(self.id).into_iter().filter_map(pid) {
            let _ = kill_process(member, signal);
        }
    }
}

fn inheritable_copy(descriptor: impl AsFd) -> io::Result<OwnedFd> {
    let copy = fcntl_dupfd_cloexec(descriptor, FIRST_INHERITED_DESCRIPTOR)?;
    fcntl_setfd(&copy, FdFlags::empty())?;
    Ok(copy)
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// A process and its descendants.
fn family(ancestor: u32) -> Vec<u32> {
    let mut family = vec![ancestor];
    let Ok(table) = std::process::Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output()
    else {
        return family;
    };
    let table = String::from_utf8_lossy(&table.stdout);
    let ids: Vec<u32> = table.split_whitespace().filter_map(|id| id.parse().ok()).collect();
    let mut at = 0;
    while let Some(&parent) = family.get(at) {
        family.extend(ids.chunks_exact(2).filter(|row| row[1] == parent).map(|row| row[0]));
        at += 1;
    }
    family
}
