//! `run`: shows the plan for a runbook, and once that is confirmed drives its state machine.

mod driver;
mod executor;
mod identity;
mod migration;
mod run_file;
mod scripts;
#[cfg_attr(not(unix), path = "no_supervisor.rs")]
mod supervisor;

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

pub(crate) use identity::{slow_hash, texts_of_the_scripts};
pub(crate) use migration::Migration;
pub(crate) use run_file::new_run_id;
pub(crate) use scripts::mistake_in_a_shell_line;
pub(crate) use supervisor::{require_a_supported_platform, supervise};

use super::{Engine, ReadError, Reader, Summary};
use crate::cluster::Handover;
use crate::transition::{NodeEnd, RunCounts, RunPlan};

/// The hidden first argument that makes this program the supervisor of one script.
pub(crate) const SUPERVISOR_ENTRY: &str = "__supervise";

pub(crate) struct Runbook {
    pub plan: RunPlan,
    pub scripts: Scripts,
    pub migration: Migration,
}

/// What runs on this computer for each node.
pub(crate) struct Scripts {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// They may hold a secret, so a plan that goes to a log leaves them out.
    pub shows_arguments: bool,
    /// Lines for the shell.
    pub gate: Option<String>,
    pub verify: Option<String>,
    pub timeout: Option<Duration>,
    pub log_dir: Option<PathBuf>,
    pub handover: Option<Handover>,
    pub max_parallel: usize,
    pub board: Rc<dyn Board>,
}

/// Where the user follows a rollout. From `open` to `close`, no output waits for its reader.
pub(crate) trait Board {
    fn open(&self) -> std::io::Result<()>;
    /// Each node under way is with what is being done to it. `is_held_up` if a free place stays free.
    fn show(&self, counts: RunCounts, under_way: &[(String, String)], is_held_up: bool);
    /// Prints it only where the nodes under way are not shown.
    fn mention(&self, text: &str);
    /// A node's name, and what it waits for.
    fn tell_of_a_wait(&self, text: &str);
    /// A node has ended, while others go on.
    fn announce(&self, end: &NodeEnd);
    /// What a command has printed.
    fn output(&self, text: Vec<u8>, is_stdout: bool);
    /// So much output is unread that the commands should wait.
    fn is_backed_up(&self) -> bool;
    /// While the terminal is lent to a command, nothing is drawn on it.
    fn lend_the_terminal(&self, is_lent: bool);
    fn close(&self);
}

impl Engine<'_> {
    pub async fn run_book(&self, mut book: Runbook, mut reader: Reader) -> Result<Summary, ReadError> {
        let mut outcomes = self.preview(&book.plan.previews(), &mut reader, true).await?;
        let mut forecast = None;
        if let Some(rules) = book.plan.options().drain_rules() {
            let outlook = self.read_for_a_forecast(|view| book.plan.outlook(&rules, &outcomes, view)).await?;
            book.plan.adopt(&outlook);
            // The plan shows the nodes in their new order, and only the restarts that will be tried.
            outcomes = self.preview(&book.plan.previews(), &mut reader, true).await?;
            forecast = Some(outlook.forecast);
        }
        drop(reader);
        book.plan.complete(&mut outcomes, &book.scripts.command_line());
        self.check_the_right_to_restart(&outcomes).await?;
        let cluster = match self.get_consent(&mut outcomes, forecast.as_ref()).await {
            Ok((cluster, _)) => cluster,
            Err(declined) => return Ok(Summary { outcomes, declined, forecast, ..Summary::default() }),
        };
        drop((outcomes, forecast));
        book.scripts.check(book.plan.size()).map_err(ReadError::CannotBegin)?;
        self.migrate(cluster, &book.migration).await?;
        let board = Rc::clone(&book.scripts.board);
        board.open().map_err(|error| {
            ReadError::CannotBegin(format!("cannot start a thread for the output: {error}"))
        })?;
        let summary = match driver::drive(self, cluster, book.plan, &book.scripts).await {
            Ok(result) => {
                let outcomes = result.nodes.iter().map(|node| node.outcome.clone()).collect();
                Ok(Summary { run: Some(result), ..self.conclude(outcomes).await })
            }
            Err(error) => Err(error),
        };
        board.close();
        summary
    }
}
