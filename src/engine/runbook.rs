//! `run`: shows the plan for a runbook, and once that is confirmed hands it to a rollout.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::rollout::RunDriver;
use super::{Consent, Engine, Outcome, ReadError, Reader, Summary, Ui};
use crate::cluster::Handover;
use crate::plan::{Hint, Warning, WarningCode};
use crate::transition::{Budgets, NodeRun, Operation};

pub(crate) struct Runbook {
    pub nodes: Vec<NodeRun>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// A line for the shell.
    pub gate: Option<String>,
    pub command_timeout: Option<Duration>,
    pub log_dir: Option<PathBuf>,
    pub handover: Option<Handover>,
    pub max_parallel: usize,
    pub budgets: Budgets,
    /// No further node is begun after this many have failed. 0 is no limit.
    pub max_failures: usize,
    pub start_within: Option<Duration>,
    pub board: Rc<dyn Board>,
}

/// How many nodes are where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunCounts {
    pub done: usize,
    pub running: usize,
    pub waiting: usize,
    pub failed: usize,
    /// Begun, and then interrupted or timed out.
    pub unfinished: usize,
}

/// Where the user follows a rollout.
pub(crate) trait Board {
    fn show(&self, tally: RunCounts);
    /// Makes room for what `print` writes to the terminal.
    fn aside(&self, print: &dyn Fn());
    /// A node has ended, while others go on.
    fn report(&self, outcome: &Outcome);
    /// What a command has printed.
    fn output(&self, text: &[u8], is_stdout: bool);
    /// While the terminal is lent to a command, nothing is drawn on it.
    fn lend_the_terminal(&self, is_lent: bool);
    fn close(&self);
}

/// Keeps messages and the board out of each other's way.
struct BesideTheBoard<'a> {
    ui: &'a dyn Ui,
    board: &'a dyn Board,
}

impl Ui for BesideTheBoard<'_> {
    fn warn(&self, warning: &str) {
        self.board.aside(&|| self.ui.warn(warning));
    }

    fn warn_of(&self, warnings: &[&Warning]) {
        self.board.aside(&|| self.ui.warn_of(warnings));
    }

    fn show(&self, previews: &[&Outcome], is_final: bool) {
        self.ui.show(previews, is_final);
    }

    fn standing_consent(&self) -> Option<Consent> {
        self.ui.standing_consent()
    }

    fn confirm(&self, previews: &[&Outcome]) -> Consent {
        self.ui.confirm(previews)
    }

    fn advise(&self, hints: &[Hint]) {
        self.board.aside(&|| self.ui.advise(hints));
    }

    fn progress(&self, text: &str) {
        self.board.aside(&|| self.ui.progress(text));
    }
}

impl Engine<'_> {
    pub async fn run_book(self, book: &Runbook, mut reader: Reader) -> Result<Summary, ReadError> {
        let ui = BesideTheBoard { ui: self.ui, board: &*book.board };
        let engine = Engine { ui: &ui, ..self };
        let firsts: Vec<Operation> = book.nodes.iter().map(|node| node.clone().into()).collect();
        let mut outcomes = engine.preview(&firsts, &mut reader, true).await?;
        for (node, preview) in book.nodes.iter().zip(&mut outcomes) {
            node.add_command_to_preview(preview, &book.command_line());
        }
        if let Some(first) = outcomes.first_mut() {
            first.notices.notes.extend(book.budgets.describe().into_iter().map(Into::into));
            let unpassed = book.handover.iter().filter_map(|handover| handover.warning.as_ref());
            first.notices.warnings.extend(unpassed.map(|text| Warning::new(WarningCode::NoEffect, text)));
        }
        let cluster = match engine.get_consent(&mut outcomes).await {
            Ok((cluster, _)) => cluster,
            Err(declined) => return Ok(Summary { outcomes, declined, ..Summary::default() }),
        };
        if let Some(folder) = &book.log_dir {
            // A folder that takes no file must not cost a drain.
            let probed = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
            let why = |error| format!("cannot write to the --log-dir {}: {error}", folder.display());
            probed.map_err(|error| ReadError::CannotBegin(why(error)))?;
        }
        let outcomes = RunDriver::new(&engine, cluster, book).run().await;
        book.board.close();
        Ok(engine.conclude(outcomes?).await)
    }
}
