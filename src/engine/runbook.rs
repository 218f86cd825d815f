//! `run`: holds each node while a command runs for it, a few nodes at a time.

use std::cell::Cell;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::{ExitStatus, Stdio};

use futures::stream::{self, StreamExt};

use super::flag::Flag;
use super::job::Job;
use super::{Consent, Engine, Outcome, ReadError, Reader, Summary};
use crate::cluster::Cluster;
use crate::plan::Hint;
use crate::transition::{Ending, Operation, Report, RunSteps};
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
        let mut routes = self.preview(&firsts, &mut reader, true).await?;
        for (route, steps) in
            routes.iter_mut().zip(&book.nodes).filter(|(route, _)| route.ending <= Ending::Waiting)
        {
            if steps.hold.is_some() {
                route.report = Report::new("would be held for the command")
                    .then(format!("run {}, and release the hold", book.command_line()));
            }
        }
        let (cluster, _, routes) = match self.get_consent(routes).await {
            Ok(granted) => granted,
            Err(summary) => return Ok(summary),
        };
        self.runs_a_command.set(true);
        let failures = Cell::new(0);
        let one = async |(at, (steps, route)): (usize, (&RunSteps, Outcome))| {
            let why_not = if self.signals.interrupted.is_raised() {
                "interrupted"
            } else if book.max_failures > 0 && failures.get() >= book.max_failures {
                "--max-failures is reached"
            } else {
                let outcome = self.run_node(cluster, steps, book).await;
                failures.set(failures.get() + usize::from(outcome.ending != Ending::Done));
                return (at, outcome);
            };
            (
                at,
                Outcome {
                    report: Report::new(format!("{} was not begun: {why_not}", route.subject.name)),
                    ..Outcome::new(&route.subject)
                },
            )
        };
        let nodes = book.nodes.iter().zip(routes).enumerate();
        let mut outcomes: Vec<_> =
            stream::iter(nodes).map(one).buffer_unordered(book.max_parallel).collect().await;
        outcomes.sort_by_key(|(at, _)| *at);
        Ok(self.conclude(outcomes.into_iter().map(|(_, outcome)| outcome).collect()).await)
    }

    /// Runs one operation to its end, and adds what it did to `total`.
    async fn add(&self, total: &mut Outcome, cluster: &Cluster, operation: &Operation, stop: &Flag) -> bool {
        let jobs = vec![Job::new(operation.clone(), None)];
        for outcome in self.execute(cluster, jobs, Reader::new(&self.source), Consent::Always, stop).await {
            total.writes.extend(outcome.writes);
            (total.ending, total.report) = (outcome.ending, outcome.report);
        }
        total.ending == Ending::Done
    }

    async fn run_node(&self, cluster: &Cluster, steps: &RunSteps, book: &Runbook) -> Outcome {
        let node = steps.first().subject();
        let (mut outcome, interrupted) = (Outcome::new(node), &self.signals.interrupted);
        if let Some(hold) = &steps.hold {
            if !self.add(&mut outcome, cluster, &hold.take, interrupted).await {
                return outcome;
            }
            // A signal that came while the hold was taken would never reach the command.
            if interrupted.is_raised() {
                let program = book.program.display();
                let message = format!("interrupted: {program} was not run, and {} keeps its hold", node.name);
                let report = Report::new(message).hint(hold.release_hint.clone());
                return Outcome { ending: Ending::Waiting, report, ..outcome };
            }
            let (mut guarded, finished) = (Outcome::new(node), Flag::default());
            let work = async {
                self.ui.progress(&format!("{node} is held; running {}", book.program.display()));
                let status = self.spawn(book, &node.name).await;
                let succeeded = matches!(status, Ok(status) if status.success());
                let is_ready = succeeded && self.add(&mut outcome, cluster, &hold.ready, interrupted).await;
                finished.raise();
                (status, is_ready)
            };
            let guard = async {
                self.add(&mut guarded, cluster, &hold.guard, &finished).await;
                if !finished.is_raised() {
                    self.ui.warn(&format!(
                        "the cordon of {} is no longer guarded: {}",
                        node.name, guarded.report.message
                    ));
                }
            };
            let ((status, is_ready), ()) = tokio::join!(work, guard);
            outcome.writes.extend(guarded.writes);
            if !is_ready {
                return self.keep_the_hold(outcome, status, book, &hold.release_hint);
            }
        }
        for operation in &steps.finish {
            // The work is done, so an interruption no longer keeps the node from being released.
            if !self.add(&mut outcome, cluster, operation, &Flag::default()).await {
                return outcome;
            }
        }
        outcome.report.message = format!("done, {}", outcome.report.message);
        // The results come only at the end of the whole run.
        if book.nodes.len() > 1 {
            self.ui.progress(&format!("{node} is done"));
        }
        outcome
    }

    fn keep_the_hold(
        &self,
        mut outcome: Outcome,
        status: std::io::Result<ExitStatus>,
        book: &Runbook,
        release: &Hint,
    ) -> Outcome {
        let (program, node) = (book.program.display(), &outcome.subject.name);
        let failed = if self.signals.interrupted.is_raised() { Ending::Waiting } else { Ending::Failed };
        let (ending, what) = match status {
            Ok(status) if status.success() => {
                (outcome.ending, format!("{program} succeeded on {node}, but {}", outcome.report.message))
            }
            Ok(status) => (failed, format!("{program} failed on {node} ({status})")),
            Err(error) => (Ending::Failed, format!("cannot run {program}: {error}")),
        };
        outcome.report = Report::new(format!("{what}; {node} keeps its hold"))
            .hint(Hint::advice("to try again, run the same command"))
            .hint(release.clone());
        outcome.ending = ending;
        outcome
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
