//! The one way to the terminal. Text from the cluster stays text, and a closed pipe is no error.

mod spool;
mod wrap;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use super::table::Table;
use crate::report::NextStep;
use crate::transition::Ending;
use crate::words::capitalized;
pub(super) use spool::Print;
use spool::Spool;
pub(super) use wrap::cut_to;

/// Where there is no terminal, a longer step has its command on a line of its own.
const LONGEST_STEP: usize = 80;

#[derive(Default)]
pub(super) struct Terminal {
    /// The reader of stdout has gone away.
    closed: Cell<bool>,
    error: RefCell<Option<io::Error>>,
    /// Very long text is shown whole.
    pub is_wide: Cell<bool>,
    /// While it is there, stderr goes through it.
    spool: RefCell<Option<Spool>>,
    /// While it is there, lines are counted and not printed.
    lines_counted: Cell<Option<usize>>,
    lines_on_stderr: Cell<usize>,
}

/// Stdout or stderr.
#[derive(Clone, Copy)]
pub(super) struct Stream<'t> {
    terminal: &'t Terminal,
    is_stdout: bool,
}

/// Control characters, and those that reorder or break a line, as escapes.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{61c}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unsafe) {
        return text.into();
    }
    let shown = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.chars().map(shown).collect())
}

/// Ends a sentence that does not end itself.
pub(super) fn sentence(text: &str) -> String {
    if text.ends_with(['.', '?', '!']) { text.to_owned() } else { format!("{text}.") }
}

fn with_label(label: &str, colour: AnsiColor, text: &str) -> String {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    format!("{style}{label}{style:#} {}", escape(text))
}

impl Terminal {
    pub fn out(&self) -> Stream<'_> {
        Stream { terminal: self, is_stdout: true }
    }

    pub fn err(&self) -> Stream<'_> {
        Stream { terminal: self, is_stdout: false }
    }

    /// How many lines `print` would take. Nothing is printed.
    pub fn count_lines(&self, print: impl FnOnce()) -> usize {
        self.lines_counted.set(Some(0));
        print();
        self.lines_counted.take().unwrap_or_default()
    }

    /// How many lines of the screen the warnings so far have taken.
    pub fn lines_of_warnings(&self) -> usize {
        if io::stderr().is_terminal() { self.lines_on_stderr.get() } else { 0 }
    }

    pub fn start_spooling(&self) -> io::Result<()> {
        Spool::start().map(|spool| drop(self.spool.replace(Some(spool))))
    }

    pub fn spool(&self, print: Print) {
        self.spool.borrow().iter().zip([print]).for_each(|(spool, print)| spool.send(print));
    }

    pub fn is_backed_up(&self) -> bool {
        self.spool.borrow().as_ref().is_some_and(Spool::is_backed_up)
    }

    pub fn stop_spooling(&self) {
        self.spool.take().into_iter().for_each(Spool::finish);
    }

    pub fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Why stdout could not be written, other than a closed pipe.
    pub fn take_error(&self) -> Option<io::Error> {
        self.error.take()
    }

    pub fn warn(&self, text: &str) {
        self.err().labelled("Warning:", AnsiColor::Yellow, text);
    }

    pub fn warn_ending_in(&self, lead: &str, command: &str) {
        self.err().step(&with_label("Warning:", AnsiColor::Yellow, lead), &escape(command), usize::MAX);
    }

    /// `context` is set where several are read.
    pub fn warn_in(&self, context: Option<&str>, text: &str) {
        self.warn(&context.map_or(text.to_owned(), |name| format!("context {name}: {text}")));
    }

    pub fn verdict(&self, ending: Ending, text: &str) {
        match ending {
            Ending::Refused => self.err().labelled("refused:", AnsiColor::Yellow, text),
            Ending::Failed | Ending::Usage => self.err().labelled("error:", AnsiColor::Red, text),
            Ending::Done | Ending::Waiting => self.err().line(text),
        }
    }
}

impl Stream<'_> {
    /// For text that is escaped already. Colours are dropped where they are not wanted.
    pub fn raw(self, text: &str) {
        if let Some(so_far) = self.terminal.lines_counted.get() {
            self.terminal.lines_counted.set(Some(so_far + self.height_of(text)));
        } else if !self.is_stdout && self.terminal.spool.borrow().is_some() {
            self.terminal.spool(Print::Message(text.to_owned()));
        } else if !self.is_stdout {
            self.terminal.lines_on_stderr.update(|lines| lines + text.matches('\n').count());
            // With stderr gone there is nowhere to say so.
            let _ = anstream::stderr().write_all(text.as_bytes());
        } else if !self.terminal.is_closed() {
            let mut stdout = anstream::stdout().lock();
            self.note(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()));
        }
    }

    /// The terminal itself breaks a line that is too long.
    fn height_of(self, text: &str) -> usize {
        let width = self.width().map_or(usize::MAX, |width| usize::from(width).max(1));
        text.lines().map(|line| console::measure_text_width(line).div_ceil(width).max(1)).sum()
    }

    pub fn note(self, written: io::Result<()>) {
        if let Err(error) = written {
            self.terminal.closed.set(true);
            self.terminal
                .error
                .replace(Some(error).filter(|error| error.kind() != io::ErrorKind::BrokenPipe));
        }
    }

    pub fn line(self, text: &str) {
        self.wrapped(&escape(text));
    }

    /// Each of its lines is indented alike.
    pub fn indented(self, text: &str) {
        const INDENT: &str = "    ";
        let width = self.width().map_or(usize::MAX, |width| usize::from(width).saturating_sub(INDENT.len()));
        for line in wrap::words(escape(text).trim_start(), width).lines() {
            self.raw(&format!("{INDENT}{line}\n"));
        }
    }

    /// A line that quotes the cluster, and so may be of any length.
    pub fn quoting(self, text: &str) {
        self.line(&self.shortened(text));
    }

    fn shortened(self, text: &str) -> Cow<'_, str> {
        if self.terminal.is_wide.get() { text.into() } else { wrap::shortened(text) }
    }

    fn wrapped(self, escaped: &str) {
        match self.width() {
            Some(width) => self.raw(&(wrap::words(escaped, width.into()) + "\n")),
            None => self.raw(&format!("{escaped}\n")),
        }
    }

    /// `None` for a pipe or a file, where nothing is wrapped.
    pub fn width(self) -> Option<u16> {
        let terminal = if self.is_stdout { console::Term::stdout() } else { console::Term::stderr() };
        let (_, columns) = terminal.is_term().then(|| terminal.size_checked()).flatten()?;
        Some(columns)
    }

    pub fn blank(self) -> Self {
        self.raw("\n");
        self
    }

    /// After a blank line, unless there are no lines.
    pub fn paragraph(self, lines: &[String]) {
        if !lines.is_empty() {
            self.blank();
            lines.iter().for_each(|line| self.quoting(line));
        }
    }

    fn labelled(self, label: &str, colour: AnsiColor, text: &str) {
        self.wrapped(&with_label(label, colour, text));
    }

    pub fn table(self, table: &Table) {
        self.raw(&table.with_prose(|text| self.shortened(text)).render(self.width()));
    }

    /// A sentence of ours that ends in a command. A pipe gets it on one line.
    pub fn ending_in(self, lead: &str, command: &str) {
        self.step(&escape(lead), &escape(command), usize::MAX);
    }

    /// A step whose purpose is a whole sentence.
    pub fn advice(self, NextStep { purpose, command }: &NextStep) {
        match command {
            Some(command) => self.ending_in(&capitalized(purpose), command),
            // No full stop, since advice may end in a command or a flag.
            None => self.line(&capitalized(purpose)),
        }
    }

    pub fn steps(self, steps: &[NextStep]) {
        for (at, step @ NextStep { purpose, command }) in steps.iter().enumerate() {
            let lead = match (at, purpose.as_str()) {
                (0, "") => "Next".to_owned(),
                (_, "") => "Then".to_owned(),
                (0, _) => format!("Next, {purpose}"),
                _ => capitalized(purpose),
            };
            match command {
                Some(command) => self.step(&escape(&lead), &escape(command), LONGEST_STEP),
                None if at == 0 => self.line(&format!("Next: {purpose}")),
                None => self.advice(step),
            }
        }
    }

    fn step(self, lead: &str, command: &str, longest_in_a_pipe: usize) {
        let width = self.width().map(usize::from);
        let line = format!("{lead}: {command}");
        if console::measure_text_width(&line) <= width.unwrap_or(longest_in_a_pipe) {
            return self.raw(&format!("{line}\n"));
        }
        let width = width.unwrap_or(usize::MAX);
        self.raw(&format!(
            "{}\n{}\n",
            wrap::words(&format!("{lead}:"), width),
            wrap::command(command, width)
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn text_from_the_cluster_cannot_drive_the_terminal() {
        assert_eq!(escape("a\x1b[2J\nb\u{9b}\u{202e}é"), "a\\u{1b}[2J\\nb\\u{9b}\\u{202e}é");
    }
}
