//! Turns signals into a request to stop, and passes them on to child processes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::flag::Flag;

/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

#[derive(Clone, Default)]
pub(super) struct Signals {
    pub interrupted: Flag,
    /// Process ids, each with whether it leads a process group of its own.
    pub children: Rc<RefCell<BTreeMap<u32, bool>>>,
}

impl Signals {
    /// The first signal lets the current write finish. A second ends the process, unless children run.
    pub fn listen() -> Self {
        let signals = Signals::default();
        signals.spawn_listeners();
        signals
    }

    fn note(&self) {
        if self.interrupted.is_raised() && self.children.borrow().is_empty() {
            std::process::exit(INTERRUPTED);
        }
        self.interrupted.raise();
    }

    #[cfg(unix)]
    fn spawn_listeners(&self) {
        use rustix::process::Signal;
        use tokio::signal::unix::{SignalKind, signal};

        for kind in [Signal::INT, Signal::TERM, Signal::HUP] {
            // Without a handler the signal just ends the process, which is safe after any write.
            let Ok(mut stream) = signal(SignalKind::from_raw(kind.as_raw())) else { continue };
            let signals = self.clone();
            tokio::task::spawn_local(async move {
                while stream.recv().await.is_some() {
                    signals.pass_on(kind);
                    signals.note();
                }
            });
        }
    }

    #[cfg(unix)]
    fn pass_on(&self, signal: rustix::process::Signal) {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};

        for (&id, &leads_a_group) in self.children.borrow().iter() {
            let Some(pid) = id.try_into().ok().and_then(Pid::from_raw) else { continue };
            // A child that has just ended is no error. One in our group had Ctrl-C from the terminal.
            let _ = match leads_a_group {
                true => kill_process_group(pid, signal),
                false if signal == Signal::INT => Ok(()),
                false => kill_process(pid, signal),
            };
        }
    }

    /// The console sends Ctrl-C to the children by itself.
    #[cfg(not(unix))]
    fn spawn_listeners(&self) {
        let signals = self.clone();
        tokio::task::spawn_local(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                signals.note();
            }
        });
    }
}
