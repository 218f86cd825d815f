//! `run`: holds each node while a command runs for it, a few nodes at a time.

use std::cell::Cell;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::{ExitStatus, Stdio};

use futures::stream::{self, StreamExt};

use super::flag::Flag;
use super::job::Job;
use super::{Consent, Deadline, Engine, Outcome, ReadError, Reader, Summary, failure};
use crate::cluster::Cluster;
use crate::transition::{Ending, Intent, Operation, Report, RunSteps, not_begun};
use crate::words::quote;

pub(crate) struct Runbook {
    pub nodes: Vec<RunSteps>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub max_parallel: usize,
    /// No further node is begun after this many have failed. 0 is no limit.
    pub max_failures: usize,
    /// Stdout is kept for a document, so the command's own goes to stderr.
    pub keep_stdout: bool,
}

impl Runbook {
    fn command_line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(|word| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }
}

impl Engine<'_> {
    pub async fn run_book(&self, book: &Runbook, mut reader: Reader) -> Result<Summary, ReadError> {
        let firsts: Vec<_> = book.nodes.iter().map(|steps| steps.first().clone()).collect();
        let mut outcomes = self.preview(&firsts, &mut reader, true).await?;
        for (steps, preview) in book.nodes.iter().zip(&mut outcomes) {
            steps.foresee(preview, &book.command_line());
        }
        let cluster = match self.get_consent(&mut outcomes).await {
            Ok((cluster, _)) => cluster,
            Err(declined) => return Ok(Summary { outcomes, declined, ..Summary::default() }),
        };
        let failures = Cell::new(0);
        let run_one = async |(steps, outcome): (&RunSteps, &mut Outcome)| {
            *outcome = Outcome::new(&outcome.subject);
            let interrupted = self.signals.interrupted.is_raised();
            if let Some(report) =
                not_begun(&outcome.subject.name, interrupted, failures.get(), book.max_failures)
            {
                return outcome.end(Ending::Waiting, report);
            }
            let mut reader = Reader::new(&self.source);
            reader.deadline = Deadline::from_now(self.options.timeout);
            match reader.ask(|view| steps.remaining(view)).await {
                Ok(Some(steps)) => self.run_node(outcome, cluster, &steps, book).await,
                Ok(None) => outcome.end(Ending::Done, Report::new("has the done label already")),
                Err(ReadError::Cluster(error)) => outcome.end(Ending::Failed, failure(&error)),
                Err(error) => outcome.end(Ending::Waiting, Report::new(error.to_string())),
            }
            failures.set(failures.get() + usize::from(outcome.ending != Ending::Done));
        };
        let nodes = stream::iter(book.nodes.iter().zip(&mut outcomes));
        nodes.for_each_concurrent(book.max_parallel, run_one).await;
        Ok(self.conclude(outcomes).await)
    }

    /// Runs one operation to its end, and adds what it did to `total`. True if it is done.
    async fn add(&self, total: &mut Outcome, cluster: &Cluster, operation: &Operation, stop: &Flag) -> bool {
        let mut job = Job::new(operation.clone(), &Outcome::new(&total.subject));
        job.intent = Intent::Run;
        let reader = Reader::new(&self.source);
        for outcome in self.execute(cluster, vec![job], reader, Consent::Always, stop).await {
            total.writes.extend(outcome.writes);
            total.end(outcome.ending, outcome.report);
        }
        total.ending == Ending::Done
    }

    async fn run_node(&self, outcome: &mut Outcome, cluster: &Cluster, steps: &RunSteps, book: &Runbook) {
        let node = steps.first().subject();
        let (program, interrupted) = (book.program.to_string_lossy(), &self.signals.interrupted);
        if let Some(hold) = &steps.hold {
            if !self.add(outcome, cluster, &hold.take, interrupted).await {
                return;
            }
            if interrupted.is_raised() {
                return outcome.end(Ending::Waiting, hold.not_run(&program));
            }
            let (mut repairs, finished) = (Outcome::new(node), Flag::default());
            let work = async {
                self.ui.progress(&format!("{node} is held; running {program}"));
                let status = self.spawn(book, &node.name).await;
                let succeeded = matches!(status, Ok(status) if status.success());
                let is_ready = succeeded && self.add(outcome, cluster, &hold.ready, interrupted).await;
                finished.raise();
                (status, is_ready)
            };
            let keep_the_cordon = async {
                self.add(&mut repairs, cluster, &hold.keep, &finished).await;
                if !finished.is_raised() {
                    let why = &repairs.report.message;
                    self.ui.warn(&format!("the cordon of {} is no longer guarded: {why}", node.name));
                }
            };
            let ((status, is_ready), ()) = tokio::join!(work, keep_the_cordon);
            outcome.writes.extend(repairs.writes);
            if !is_ready {
                return hold.stop_short(outcome, &program, status, interrupted.is_raised());
            }
        }
        for operation in &steps.finish {
            // The work is done, so an interruption no longer keeps the node from being released.
            if !self.add(outcome, cluster, operation, &Flag::default()).await {
                return;
            }
        }
        outcome.report.message = format!("done, {}", outcome.report.message);
        // The results come only at the end of the whole run.
        if book.nodes.len() > 1 {
            self.ui.progress(&format!("{node} is done"));
        }
    }

    async fn spawn(&self, book: &Runbook, node: &str) -> std::io::Result<ExitStatus> {
        let mut command = tokio::process::Command::new(&book.program);
        command.args(&book.arguments).env("NODE", node);
        if book.keep_stdout {
            command.stdout(std::io::stderr());
        }
        // One command at a time may ask on the terminal. Otherwise signals go to its whole group.
        let is_detached = book.max_parallel > 1 || !std::io::stdin().is_terminal();
        if is_detached {
            command.stdin(Stdio::null());
            #[cfg(unix)]
            command.process_group(0);
        }
        let mut child = command.spawn()?;
        let id = child.id().unwrap_or_default();
        self.signals.children.borrow_mut().insert(id, is_detached);
        let status = child.wait().await;
        self.signals.children.borrow_mut().remove(&id);
        status
    }
}
