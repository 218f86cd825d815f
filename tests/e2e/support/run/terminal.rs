//! A command in a real pseudo-terminal.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use pty_process::blocking::Pty;

use super::{Output, Running};
use crate::support::wait::holds_within;

/// For [`Terminal::send`].
pub mod keys {
    pub const ENTER: &str = "\r";
    pub const SPACE: &str = " ";
    pub const DOWN: &str = "\x1b[B";
    pub const ESCAPE: &str = "\x1b";
    pub const CTRL_C: &str = "\x03";
}

/// Stdin, stdout and stderr are all the terminal, so everything shown counts as stdout.
pub struct Terminal {
    running: Running,
    pty: Arc<Pty>,
    recorder: JoinHandle<()>,
    /// How much of the plain text `expect` has passed.
    seen: usize,
}

fn plain(raw: &str) -> String {
    console::strip_ansi_codes(raw).replace('\r', "")
}

impl Terminal {
    pub(super) fn new(pty: Pty, running: Running) -> Self {
        let pty = Arc::new(pty);
        let (source, mut record) = (pty.clone(), File::create(running.file("stdout")).unwrap());
        // On Linux the end of a terminal's output is an error.
        let recorder = std::thread::spawn(move || drop(std::io::copy(&mut &*source, &mut record)));
        Terminal { running, pty, recorder, seen: 0 }
    }

    /// Waits for `text`, after what the last `expect` found. Colours are ignored.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let (seen, recorder) = (&mut self.seen, &self.recorder);
        let record = self.running.file("stdout");
        self.running.wait_until(&format!("the terminal shows {text:?}"), |output| {
            if output.exit.or(output.signal).is_some() {
                drain(recorder);
            }
            let shown = plain(&String::from_utf8_lossy(&std::fs::read(&record).unwrap()));
            let found = shown.get(*seen..).and_then(|rest| rest.find(text));
            found.inspect(|at| *seen += at + text.len()).is_some()
        });
        self
    }

    /// Types `text`. See [`keys`].
    pub fn send(&mut self, text: &str) -> &mut Self {
        (&*self.pty).write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn send_line(&mut self, text: &str) -> &mut Self {
        self.send(text).send(keys::ENTER)
    }

    /// Waits for the end. Stdout is the plain text that was shown.
    #[track_caller]
    pub fn wait(self) -> Output {
        let output = self.wait_raw();
        Output { stdout: plain(&output.stdout), ..output }
    }

    /// Waits for the end. Stdout keeps its escape sequences and carriage returns.
    #[track_caller]
    pub fn wait_raw(mut self) -> Output {
        self.running.finish();
        drain(&self.recorder);
        self.running.finish()
    }
}

/// Bounded, since a child of the command may keep the terminal open.
fn drain(recorder: &JoinHandle<()>) {
    holds_within(Duration::from_secs(5), || recorder.is_finished());
}
