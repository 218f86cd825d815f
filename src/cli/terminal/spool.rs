//! Prints on a thread of its own, so that a reader who stalls holds up nothing else.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use indicatif::{ProgressBar, ProgressStyle};

const MOST_UNREAD: usize = 1 << 20;

pub(in crate::cli) enum Print {
    /// On stderr.
    Message(String),
    Output {
        text: Vec<u8>,
        is_stdout: bool,
    },
    /// What stays below all else at a terminal: a bar with a line beside it, and further lines. `None` removes it.
    Status(Option<(usize, usize, String)>),
}

impl Print {
    fn size(&self) -> usize {
        match self {
            Print::Message(text) | Print::Status(Some((_, _, text))) => text.len(),
            Print::Output { text, .. } => text.len(),
            Print::Status(None) => 0,
        }
    }
}

pub(super) struct Spool {
    sender: mpsc::Sender<Print>,
    unread: Arc<AtomicUsize>,
    thread: JoinHandle<()>,
}

impl Spool {
    pub fn start() -> io::Result<Self> {
        let ((sender, receiver), unread) = (mpsc::channel::<Print>(), Arc::new(AtomicUsize::new(0)));
        let left = Arc::clone(&unread);
        let thread = std::thread::Builder::new().spawn(move || {
            let mut screen = Screen::default();
            for print in receiver.into_iter().chain([Print::Status(None)]) {
                let size = print.size();
                screen.print(print);
                left.fetch_sub(size, Ordering::Relaxed);
            }
            screen.end_the_line();
        })?;
        Ok(Spool { sender, unread, thread })
    }

    pub fn send(&self, print: Print) {
        self.unread.fetch_add(print.size(), Ordering::Relaxed);
        let _ = self.sender.send(print);
    }

    pub fn is_backed_up(&self) -> bool {
        self.unread.load(Ordering::Relaxed) > MOST_UNREAD
    }

    /// Waits until all has been printed.
    pub fn finish(self) {
        drop(self.sender);
        let _ = self.thread.join();
    }
}

#[derive(Default)]
struct Screen {
    bar: Option<ProgressBar>,
    /// A bar would overwrite a line that a command has not ended.
    is_mid_line: bool,
}

impl Screen {
    fn print(&mut self, print: Print) {
        match print {
            Print::Message(text) => {
                self.end_the_line();
                self.above_the_bar(|| anstream::stderr().write_all(text.as_bytes()));
            }
            Print::Output { text, is_stdout } => {
                let is_on_screen =
                    if is_stdout { io::stdout().is_terminal() } else { io::stderr().is_terminal() };
                self.is_mid_line = is_on_screen && !text.ends_with(b"\n");
                if self.is_mid_line {
                    self.print(Print::Status(None));
                }
                self.above_the_bar(|| match is_stdout {
                    true => io::stdout().write_all(&text).and_then(|()| io::stdout().flush()),
                    false => io::stderr().write_all(&text),
                });
            }
            Print::Status(Some((ended, total, text))) if !self.is_mid_line => {
                let bar = self.bar.get_or_insert_with(|| {
                    let style = ProgressStyle::with_template("[{bar:20}] {msg}");
                    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
                    ProgressBar::new(total as u64).with_style(style)
                });
                bar.set_position(ended as u64);
                bar.set_message(text);
            }
            Print::Status(_) => self.bar.take().iter().for_each(ProgressBar::finish_and_clear),
        }
    }

    fn end_the_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            self.above_the_bar(|| io::stderr().write_all(b"\n"));
        }
    }

    /// A reader that has gone away must not end the run.
    fn above_the_bar(&self, write: impl FnOnce() -> io::Result<()>) {
        let _ = match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        };
    }
}
