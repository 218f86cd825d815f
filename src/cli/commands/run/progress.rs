//! Shows how a run is going: a bar at a terminal, and a line for each node that ends.

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, IsTerminal, Write};
use std::rc::Rc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::session::Session;
use crate::cli::terminal::{Terminal, sentence};
use crate::engine::{Board, RunCounts};
use crate::transition::{Ending, Outcome};
use crate::words::span;

pub(super) struct ProgressBoard {
    terminal: Rc<Terminal>,
    /// Stdout is kept for a document, so the commands' own goes to stderr.
    keeps_stdout: bool,
    nodes: usize,
    started: OnceCell<Instant>,
    tally: Cell<RunCounts>,
    /// From the start until the last node that ended.
    elapsed: Cell<Duration>,
    is_lent: Cell<bool>,
    /// A bar would overwrite a line that a command has not ended.
    is_mid_line: Cell<bool>,
    bar: RefCell<Option<ProgressBar>>,
}

fn ended(tally: RunCounts) -> usize {
    tally.done + tally.failed + tally.unfinished
}

fn words(duration: Duration) -> String {
    span(duration.try_into().unwrap_or_default())
}

impl ProgressBoard {
    pub fn new(session: &Session, nodes: usize) -> Self {
        ProgressBoard {
            terminal: Rc::clone(&session.terminal),
            keeps_stdout: !session.format.is_for_people(),
            nodes,
            started: OnceCell::new(),
            tally: Cell::default(),
            elapsed: Cell::default(),
            is_lent: Cell::default(),
            is_mid_line: Cell::default(),
            bar: RefCell::default(),
        }
    }

    fn status(&self) -> String {
        let tally @ RunCounts { done, running, waiting, failed, .. } = self.tally.get();
        let counts = format!("{done} done, {running} running, {waiting} waiting, {failed} failed");
        if ended(tally) == 0 || running + waiting == 0 {
            return counts;
        }
        let left = self.elapsed.get().mul_f64((running + waiting) as f64 / ended(tally) as f64);
        format!("{counts}; about {} left", words(left))
    }

    fn draw(&self) {
        if self.nodes < 2 || self.is_lent.get() || self.is_mid_line.get() || !io::stderr().is_terminal() {
            return;
        }
        let mut bar = self.bar.borrow_mut();
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
            ProgressBar::new(self.nodes as u64).with_style(style)
        });
        bar.set_message(self.status());
        bar.set_position(ended(self.tally.get()) as u64);
    }
}

impl Board for ProgressBoard {
    fn show(&self, tally: RunCounts) {
        let started = self.started.get_or_init(Instant::now);
        if ended(self.tally.replace(tally)) != ended(tally) {
            self.elapsed.set(started.elapsed());
        }
        self.draw();
    }

    fn aside(&self, print: &dyn Fn()) {
        if self.is_mid_line.take() {
            self.terminal.err().blank();
        }
        match &*self.bar.borrow() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn report(&self, outcome: &Outcome) {
        let place = format!("({} of {})", ended(self.tally.get()), self.nodes);
        self.aside(&|| match outcome.ending {
            Ending::Done => self.terminal.err().line(&format!("{} is done {place}", outcome.subject)),
            ending => {
                self.terminal.verdict(ending, &format!("{} {place}", sentence(&outcome.report.message)))
            }
        });
    }

    fn output(&self, text: &[u8], is_stdout: bool) {
        let to_stdout = is_stdout && !self.keeps_stdout;
        let is_on_screen = if to_stdout { io::stdout().is_terminal() } else { io::stderr().is_terminal() };
        self.is_mid_line.set(is_on_screen && !text.ends_with(b"\n"));
        if self.is_mid_line.get() {
            self.close();
        }
        let print = || {
            // A reader that has gone away must not end the run.
            let _ = match to_stdout {
                true => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
                false => io::stderr().write_all(text),
            };
        };
        match &*self.bar.borrow() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn lend_the_terminal(&self, is_lent: bool) {
        self.is_lent.set(is_lent);
        if is_lent {
            self.close();
            if self.nodes > 1 {
                self.terminal.err().line(&format!("[{}]", self.status()));
            }
        }
    }

    fn close(&self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
