//! Turns signals into a request to stop, and passes the urgent ones on to child processes.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::flag::Flag;

/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Child {
    pub id: u32,
    /// It shares our terminal and process group, and ignores Ctrl-C and hang-ups. Otherwise it leads a session.
    pub is_attached: bool,
}

#[derive(Clone, Default)]
pub(super) struct Signals {
    /// Begin nothing new.
    pub interrupted: Flag,
    /// Stop what is under way, too.
    pub aborted: Flag,
    /// A run has holds to account for, so only a third signal ends the process.
    pub is_in_a_run: Flag,
    pub children: Rc<RefCell<BTreeSet<Child>>>,
}

impl Signals {
    /// The first signal lets the current write finish. A second ends the process, unless children run.
    pub fn listen() -> Self {
        let signals = Signals::default();
        signals.spawn_listeners();
        signals
    }

    /// True if the signal is to be passed on.
    fn note(&self, is_urgent: bool) -> bool {
        let is_repeated = self.interrupted.is_raised();
        let may_exit = !self.is_in_a_run.is_raised() || self.aborted.is_raised();
        if is_repeated && may_exit && self.children.borrow().is_empty() {
            std::process::exit(INTERRUPTED);
        }
        self.interrupted.raise();
        if is_repeated || is_urgent {
            self.aborted.raise();
        }
        is_repeated || is_urgent
    }

    /// The console sends Ctrl-C only to children that share it.
    #[cfg(not(unix))]
    fn spawn_listeners(&self) {
        let signals = self.clone();
        tokio::task::spawn_local(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                if signals.note(false) {
                    signals.children.borrow().iter().for_each(|child| child.kill());
                }
            }
        });
    }
}

#[cfg(not(unix))]
impl Child {
    pub fn terminate(self) {
        self.kill();
    }

    pub fn kill(self) {
        let _ =
            std::process::Command::new("taskkill").args(["/F", "/T", "/PID", &self.id.to_string()]).output();
    }
}

#[cfg(unix)]
mod unix {
    use std::io::IsTerminal;
    use std::process::Command;

    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    use tokio::signal::unix::{SignalKind, signal};

    use super::{Child, Signals};

    impl Signals {
        pub(super) fn spawn_listeners(&self) {
            let had_a_terminal = has_a_terminal();
            for kind in [Signal::INT, Signal::TERM, Signal::HUP].into_iter().filter(|kind| !is_ignored(*kind))
            {
                // Without a handler the signal just ends the process, which is safe after any write.
                let Ok(mut stream) = signal(SignalKind::from_raw(kind.as_raw())) else { continue };
                let signals = self.clone();
                tokio::task::spawn_local(async move {
                    while stream.recv().await.is_some() {
                        // The shell and the kernel each report the loss of one terminal.
                        if kind == Signal::HUP && had_a_terminal && !has_a_terminal() {
                            signals.interrupted.raise();
                        } else if signals.note(kind == Signal::TERM) {
                            signals.children.borrow().iter().for_each(|child| child.send(kind));
                        }
                    }
                });
            }
        }
    }

    fn has_a_terminal() -> bool {
        std::io::stdin().is_terminal() || std::io::stderr().is_terminal()
    }

    /// As under `nohup`. Safe Rust cannot ask, but a child inherits it, and then survives that signal.
    fn is_ignored(signal: Signal) -> bool {
        let probe = Command::new("/bin/sh").args(["-c", &format!("kill -{} $$", signal.as_raw())]).output();
        probe.is_ok_and(|output| output.status.success())
    }

    impl Child {
        pub fn terminate(self) {
            self.send(Signal::TERM);
        }

        pub fn kill(self) {
            self.send(Signal::KILL);
        }

        /// To all that it has started, too. A process that has just ended is no error.
        fn send(self, signal: Signal) {
            let pid = |id: u32| id.try_into().ok().and_then(Pid::from_raw);
            if !self.is_attached {
                let _ = pid(self.id).map(|leader| kill_process_group(leader, signal));
                return;
            }
            let signal = if signal == Signal::KILL { signal } else { Signal::TERM };
            for member in family(self.id).into_iter().filter_map(pid) {
                let _ = kill_process(member, signal);
            }
        }
    }

    /// A process and its descendants.
    fn family(ancestor: u32) -> Vec<u32> {
        let table = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
        let table =
            table.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
        let ids: Vec<u32> = table.split_whitespace().filter_map(|id| id.parse().ok()).collect();
        let (mut family, mut at) = (vec![ancestor], 0);
        while let Some(&parent) = family.get(at) {
            family.extend(ids.chunks_exact(2).filter(|row| row[1] == parent).map(|row| row[0]));
            at += 1;
        }
        family
    }
}
