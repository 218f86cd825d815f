//! Shows how a run is going: at a terminal a bar and the nodes under way, and a line for each node that ends.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::time::{Duration, Instant};

use jiff::Zoned;

use crate::cli::session::Session;
use crate::cli::terminal::{Print, Terminal, escape};
use crate::engine::Board;
use crate::transition::{NodeEnd, NodeResult, RunCounts, Script, ScriptFailure};
use crate::words::{excerpt, join, span};

const MOST_LINES: usize = 10;

pub(super) struct ProgressBoard {
    terminal: Rc<Terminal>,
    /// Stdout is kept for a document, so the commands' own goes to stderr.
    keeps_stdout: bool,
    is_of_many: bool,
    /// For how long some node has been at work, as of the last look.
    busy: Cell<(Duration, Instant)>,
    /// How many nodes this run has done, and how long they took together.
    pace: Cell<(u32, Duration)>,
    is_lent: Cell<bool>,
    summary: RefCell<String>,
}

impl ProgressBoard {
    pub fn new(session: &Session, nodes: usize) -> Self {
        ProgressBoard {
            terminal: Rc::clone(&session.terminal),
            keeps_stdout: !session.format.is_for_people(),
            is_of_many: nodes > 1,
            busy: Cell::new((Duration::ZERO, Instant::now())),
            pace: Cell::default(),
            is_lent: Cell::default(),
            summary: RefCell::default(),
        }
    }

    fn draws(&self) -> bool {
        self.is_of_many && io::stderr().is_terminal()
    }

    fn line_with_the_time(&self, text: &str) {
        self.terminal.err().line(&format!("{} {text}", Zoned::now().strftime("%H:%M:%S")));
    }

    /// There is no estimate while nothing can move.
    fn summarize(&self, counts: RunCounts, is_held_up: bool) -> String {
        let RunCounts { done, running, waiting, failed, unfinished, left_out, skipped } = counts;
        let rare =
            [(failed, "failed"), (unfinished, "not finished"), (left_out, "left out"), (skipped, "skipped")];
        let shown = [(done, "done"), (running, "running"), (waiting, "waiting")].into_iter();
        let counts = join(
            shown
                .chain(rare.into_iter().filter(|(number, _)| *number > 0))
                .map(|(number, what)| format!("{number} {what}")),
        );
        match self.pace.get() {
            (nodes @ 1.., took) if running > 0 && !is_held_up => {
                let left = took.mul_f64((running + waiting) as f64 / f64::from(nodes));
                format!("{counts}; about {} left", span(left.try_into().unwrap_or_default()))
            }
            _ => counts,
        }
    }
}

/// What follows the node's name. `None` where the plan has said it, and the end says it again.
fn what_became_of(end: &NodeEnd) -> Option<String> {
    let word = match end.result {
        NodeResult::LeftOut | NodeResult::NotBegun => return None,
        NodeResult::Done | NodeResult::Skipped => {
            return Some(end.took.map_or(end.why.clone(), |took| format!("done in {}", span(took))));
        }
        NodeResult::Failed => "FAILED",
        NodeResult::Unfinished => "is not finished",
    };
    Some(match &end.script {
        Some((script, failure)) => format!("{word}, {}", describe(*script, failure)),
        None => format!("{word}: {}", end.why),
    })
}

/// Such as `exit 17: "checksum mismatch" (logs/gpu-1.log)`.
fn describe(script: Script, failure: &ScriptFailure) -> String {
    let mut text = match script {
        Script::Gate => "the gate: ",
        Script::Command => "",
        Script::Verify => "--verify: ",
    }
    .to_owned();
    text += &match failure.code {
        Some(code) if failure.how.ends_with(&format!("exit {code}")) => format!("exit {code}"),
        _ => format!("it {}", failure.how),
    };
    if let Some(line) = &failure.last_line {
        text += &format!(": \"{}\"", excerpt(line));
    }
    if let Some(log) = &failure.log {
        text += &format!(" ({})", log.display());
    }
    text
}

impl Board for ProgressBoard {
    fn open(&self) -> io::Result<()> {
        self.terminal.start_spooling()
    }

    fn show(&self, counts: RunCounts, under_way: &[(String, String)], is_held_up: bool) {
        let (busy, since) = self.busy.get();
        self.busy.set((if counts.running > 0 { busy + since.elapsed() } else { busy }, Instant::now()));
        let mut text = self.summarize(counts, is_held_up);
        self.summary.replace(text.clone());
        if !self.draws() || self.is_lent.get() || self.terminal.is_backed_up() {
            return;
        }
        let width = under_way.iter().take(MOST_LINES).map(|(node, _)| node.len()).max().unwrap_or_default();
        for (node, activity) in under_way.iter().take(MOST_LINES) {
            text += &format!("\n  {}", escape(&format!("{node:width$}   {activity}")));
        }
        text.extend(
            (under_way.len() > MOST_LINES).then(|| format!("\n  and {} more", under_way.len() - MOST_LINES)),
        );
        self.terminal.spool(Print::Status(Some((counts.ended(), counts.total(), text))));
    }

    fn mention(&self, text: &str) {
        if !self.draws() {
            self.terminal.err().line(text);
        }
    }

    fn tell_of_a_wait(&self, text: &str) {
        self.line_with_the_time(text);
    }

    fn announce(&self, end: &NodeEnd) {
        if end.took.is_some() {
            self.pace.set((self.pace.get().0 + 1, self.busy.get().0));
        }
        if let Some(what) = what_became_of(end) {
            self.line_with_the_time(&format!("{} {what}", end.outcome.subject.name));
        }
    }

    fn output(&self, text: Vec<u8>, is_stdout: bool) {
        self.terminal.spool(Print::Output { text, is_stdout: is_stdout && !self.keeps_stdout });
    }

    fn is_backed_up(&self) -> bool {
        self.terminal.is_backed_up()
    }

    fn lend_the_terminal(&self, is_lent: bool) {
        self.is_lent.set(is_lent);
        if is_lent && self.draws() {
            self.terminal.spool(Print::Status(None));
            self.terminal.err().line(&format!("[{}]", self.summary.borrow()));
        }
    }

    fn close(&self) {
        self.terminal.stop_spooling();
    }
}
