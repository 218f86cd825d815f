//! Turns signals into a request to stop, and passes the urgent ones on to the scripts of a run.

use tokio::sync::broadcast;

use super::flag::Flag;

/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// A script that is this many signals behind misses the oldest.
const BACKLOG: usize = 8;

#[derive(Clone)]
pub(super) struct Signals {
    /// Begin nothing new.
    pub interrupted: Flag,
    /// Stop what is under way, too.
    pub aborted: Flag,
    /// A run has holds to account for, so only a third signal ends the process.
    pub is_in_a_run: Flag,
    /// The numbers of the signals that were not ignored at the start.
    pub heeded: Vec<i32>,
    /// Each script under way has a receiver.
    urgent: broadcast::Sender<i32>,
}

impl Signals {
    /// The first signal lets the current write finish. A second ends the process, unless scripts run.
    pub fn listen() -> Self {
        let mut signals = Signals {
            interrupted: Flag::default(),
            aborted: Flag::default(),
            is_in_a_run: Flag::default(),
            heeded: Vec::new(),
            urgent: broadcast::Sender::new(BACKLOG),
        };
        signals.spawn_listeners();
        signals
    }

    /// The signals to pass on to a script. While a receiver lives, no signal ends the process.
    pub fn subscribe(&self) -> broadcast::Receiver<i32> {
        self.urgent.subscribe()
    }

    /// True if the signal is to be passed on.
    fn note(&self, is_urgent: bool) -> bool {
        let is_repeated = self.interrupted.is_raised();
        let may_exit = !self.is_in_a_run.is_raised() || self.aborted.is_raised();
        if is_repeated && may_exit && self.urgent.receiver_count() == 0 {
            std::process::exit(INTERRUPTED);
        }
        self.interrupted.raise();
        if is_repeated || is_urgent {
            self.aborted.raise();
        }
        is_repeated || is_urgent
    }

    #[cfg(not(unix))]
    fn spawn_listeners(&mut self) {
        let signals = self.clone();
        tokio::task::spawn_local(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                signals.note(false);
            }
        });
    }
}

#[cfg(unix)]
mod unix {
    use std::io::IsTerminal;
    use std::process::Command;

    use rustix::process::Signal;
    use tokio::signal::unix::{SignalKind, signal};

    use super::Signals;

    impl Signals {
        pub(super) fn spawn_listeners(&mut self) {
            let had_a_terminal = has_a_terminal();
            for kind in [Signal::INT, Signal::TERM, Signal::HUP] {
                if is_ignored(kind) {
                    continue;
                }
                self.heeded.push(kind.as_raw());
                // Without a handler the signal just ends the process, which is safe after any write.
                let Ok(mut stream) = signal(SignalKind::from_raw(kind.as_raw())) else { continue };
                let signals = self.clone();
                tokio::task::spawn_local(async move {
                    while stream.recv().await.is_some() {
                        // The shell and the kernel each report the loss of one terminal.
                        if kind == Signal::HUP && had_a_terminal && !has_a_terminal() {
                            signals.interrupted.raise();
                        } else if signals.note(kind == Signal::TERM) {
                            // It fails only if no script is running.
                            let _ = signals.urgent.send(kind.as_raw());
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
}
