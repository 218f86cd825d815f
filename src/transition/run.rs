//! What `run` does to one node before and after its command.

use std::process::ExitStatus;

use super::{
    Condition, Drain, Ending, KeepHold, Label, Operation, Outcome, Release, Removal, Report, Take, Wait,
};
use crate::claim::Ledger;
use crate::plan::Hint;
use crate::rules::drain::Filters;
use crate::snapshot::View;

#[derive(Clone)]
pub(crate) struct RunSteps {
    /// `None` if the command has succeeded before, and only the release is left.
    pub hold: Option<HeldWork>,
    /// The done label goes first, so that a rerun after a crash does not repeat the command.
    pub finish: Vec<Operation>,
    take: Take,
    done_label: Option<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct HeldWork {
    pub take: Operation,
    pub keep: Operation,
    pub ready: Operation,
    release_hint: Hint,
}

impl RunSteps {
    /// `None` for a node that has the done label and no hold left.
    pub fn plan(
        take: Take,
        drain: Option<(Filters, Removal)>,
        done_label: Option<&(String, String)>,
        view: &View,
    ) -> Option<RunSteps> {
        let take = take.for_a_job();
        let (node, caller) = (take.subject().clone(), take.terms.caller.clone());
        let release = Release::new(node.clone(), caller.clone(), Vec::new()).into();
        let label = done_label.cloned().map(|(key, value)| Label { node: node.clone(), key, value }.into());
        let finish = label.into_iter().chain([release]).collect();
        let hold = HeldWork {
            keep: KeepHold(take.clone()).into(),
            take: match drain {
                Some((filters, removal)) => Drain::new(take.clone(), filters, removal).into(),
                None => take.clone().into(),
            },
            release_hint: caller.release_hint(&node.name).to("to give the node back as it is"),
            ready: Wait { node, condition: Condition::Ready, caller, driver: None }.into(),
        };
        RunSteps { hold: Some(hold), finish, take, done_label: done_label.cloned() }.remaining(view)
    }

    /// What the done label leaves to do. Another run may have set it since the plan was shown.
    pub fn remaining(&self, view: &View) -> Option<RunSteps> {
        let has_the_label = |(key, value): &(String, String)| {
            view.node(&self.take.subject().name).found().filter(|node| node.meta.label(key) == Some(value))
        };
        let Some(node) = self.done_label.as_ref().and_then(has_the_label) else { return Some(self.clone()) };
        let terms = &self.take.terms;
        let ledger = Ledger::of(&node.meta).ok()?;
        ledger.held_by(terms.caller.holder()).filter(|hold| hold.reason == terms.reason.0)?;
        let release = self.finish.last().into_iter().cloned().collect();
        Some(RunSteps { hold: None, finish: release, ..self.clone() })
    }

    pub fn first(&self) -> &Operation {
        self.hold.as_ref().map_or(&self.finish[0], |hold| &hold.take)
    }

    /// Adds the command to the preview of the first step.
    pub fn foresee(&self, preview: &mut Outcome, command_line: &str) {
        if self.hold.is_some() && preview.ending <= Ending::Waiting {
            let ahead = format!("run {command_line}, and release the hold");
            preview.report = Report::new("would be held for the command").then(ahead);
        }
    }
}

/// The report for a node that is not to be begun, if that is so. A `max_failures` of 0 is no limit.
pub(crate) fn not_begun(
    node: &str,
    interrupted: bool,
    failures: usize,
    max_failures: usize,
) -> Option<Report> {
    let why = if interrupted { "interrupted" } else { "--max-failures is reached" };
    let stops = interrupted || (1..=failures).contains(&max_failures);
    stops.then(|| Report::new(format!("{node} was not begun: {why}")))
}

impl HeldWork {
    /// A signal that came while the hold was taken would never reach the command, so that is not run.
    pub fn not_run(&self, program: &str) -> Report {
        let node = &self.take.subject().name;
        let message = format!("interrupted: {program} was not run, and {node} keeps its hold");
        Report::new(message).hint(self.release_hint.clone())
    }

    /// The command failed, or the node did not become Ready after it: the hold stays.
    pub fn stop_short(
        &self,
        outcome: &mut Outcome,
        program: &str,
        status: std::io::Result<ExitStatus>,
        interrupted: bool,
    ) {
        let node = &outcome.subject.name;
        let failed = if interrupted { Ending::Waiting } else { Ending::Failed };
        let (ending, what) = match status {
            Ok(status) if status.success() => {
                (outcome.ending, format!("{program} succeeded on {node}, but {}", outcome.report.message))
            }
            Ok(status) => (failed, format!("{program} failed on {node} ({status})")),
            Err(error) => (Ending::Failed, format!("cannot run {program}: {error}")),
        };
        let report = Report::new(format!("{what}; {node} keeps its hold"))
            .hint(Hint::advice("to try again, run the same command"));
        outcome.end(ending, report.hint(self.release_hint.clone()));
    }
}
