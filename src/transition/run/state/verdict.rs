//! How a node ends, in words.

use jiff::SignedDuration;

use crate::plan::Hint;
use crate::transition::run::node_result::{NodeEnd, NodeResult};
use crate::transition::run::script::{Script, ScriptFailure};
use crate::transition::run::stage::{CommandOutcome, Loss};
use crate::transition::run::task::NodeTask;
use crate::transition::{Ending, Outcome, Report};
use crate::words::span;

#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub result: NodeResult,
    ending: Ending,
    /// For a table that names the node beside it.
    why: String,
    report: Report,
    /// What its hold is to show. The node then needs a repair.
    pub failure: Option<String>,
    /// What must come before a rerun. The node is then not to be given back as it is.
    first_step: Option<&'static str>,
    script: Option<(Script, ScriptFailure)>,
    took: Option<SignedDuration>,
}

/// What is left of this run's hold once it has seen to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HoldLeft {
    No,
    Yes,
    Unknown,
}

impl Verdict {
    pub fn new(result: NodeResult, why: impl Into<String>, report: Report) -> Self {
        let ending = match result {
            NodeResult::Done | NodeResult::Skipped => Ending::Done,
            NodeResult::LeftOut => Ending::Refused,
            NodeResult::Failed => Ending::Failed,
            NodeResult::Unfinished | NodeResult::NotBegun => Ending::Waiting,
        };
        Verdict {
            result,
            ending,
            why: why.into(),
            report,
            failure: None,
            first_step: None,
            script: None,
            took: None,
        }
    }

    /// `what` follows the node's name.
    pub fn fine(result: NodeResult, what: String) -> Self {
        Verdict::new(result, what.clone(), Report::new(what))
    }

    pub fn done(what: String, took: SignedDuration) -> Self {
        Verdict { took: Some(took), ..Verdict::fine(NodeResult::Done, what) }
    }

    pub fn left_out(task: &NodeTask, why: &str) -> Self {
        Verdict::new(NodeResult::LeftOut, why, task.left_out(why))
    }

    pub fn on(task: &NodeTask, result: NodeResult, what: String) -> Self {
        let report = Report::new(format!("on {}, {what}", task.name()));
        Verdict::new(result, what, report)
    }

    pub fn timed_out(task: &NodeTask, why: &str) -> Self {
        let limit = span(task.options().timeout.unwrap_or_default());
        Verdict::on(task, NodeResult::Unfinished, format!("timed out after {limit}: {why}"))
    }

    pub fn needs_a_repair(task: &NodeTask, what: String) -> Self {
        Verdict { failure: Some(what.clone()), ..Verdict::on(task, NodeResult::Failed, what) }
    }

    /// One that we have stopped did not fail by itself, but may have left its work half done.
    pub fn of_a_script(task: &NodeTask, script: Script, failure: ScriptFailure, was_aborted: bool) -> Self {
        let name = match script {
            Script::Gate => "the gate",
            Script::Command => &task.options().job.command,
            Script::Verify => "--verify",
        };
        let what = format!("{name} {}", failure.how);
        let result = if was_aborted { NodeResult::Unfinished } else { NodeResult::Failed };
        let verdict = match script {
            Script::Gate => {
                let report = Report::new(format!("{what}, so {} was left as it is", task.name()));
                Verdict::new(result, format!("{what}; left as it is"), report)
            }
            Script::Command | Script::Verify => {
                Verdict { failure: Some(what.clone()), ..Verdict::on(task, result, what) }
            }
        };
        Verdict { script: Some((script, failure)), ..verdict }
    }

    pub fn of_a_stage(ending: Ending, report: Report) -> Self {
        let result = if ending == Ending::Waiting { NodeResult::Unfinished } else { NodeResult::Failed };
        Verdict { ending, ..Verdict::new(result, report.in_full(), report) }
    }

    pub fn of_a_loss(task: &NodeTask, loss: Loss, command: CommandOutcome) -> Self {
        let what = loss.describe(task);
        if loss == Loss::FinishedByAnotherRun {
            return Verdict::fine(NodeResult::Done, what);
        }
        let (name, program) = (task.name(), &task.options().job.command);
        let (result, message) = match (command, loss) {
            (CommandOutcome::Succeeded, _) => {
                (NodeResult::Failed, format!("{program} succeeded, but {name} {what}"))
            }
            (CommandOutcome::Failed, _) => {
                (NodeResult::Failed, format!("{program} failed, and {name} {what}"))
            }
            (CommandOutcome::NotStarted, Loss::Deleted | Loss::Replaced) => {
                (NodeResult::Failed, format!("{name} {what}"))
            }
            (CommandOutcome::NotStarted, _) => (NodeResult::LeftOut, format!("{name} {what}")),
        };
        let mut report = Report::new(&message);
        if matches!(loss, Loss::TakenOver | Loss::HoldEnded) {
            report = report.hint(Hint::why(task.subject()));
        }
        Verdict::new(result, message, report)
    }

    pub fn advising(self, first_step: &'static str) -> Self {
        Verdict { first_step: Some(first_step), ..self }
    }

    pub fn is_of_the_gate(&self) -> bool {
        matches!(self.script, Some((Script::Gate, _)))
    }

    pub fn counts_as_a_failure(&self) -> bool {
        matches!(self.result, NodeResult::Failed | NodeResult::Unfinished)
    }

    /// Names the hold and the pause that stay, with what ends them.
    pub fn with_what_is_left(mut self, task: &NodeTask, left: HoldLeft) -> Self {
        let name = task.name();
        let (in_short, in_full) = match left {
            HoldLeft::No => return self,
            HoldLeft::Yes => ("; still held", format!("; {name} keeps its hold")),
            HoldLeft::Unknown => ("; it may still be held", format!("; {name} may still be held")),
        };
        let release = task.release_hint();
        // A drain's own report says that the hold stays, and how to end it.
        if self.report.hints.iter().all(|hint| hint.verb() != release.verb()) {
            self.why += in_short;
            self.report.message += &in_full;
            let needs_a_repair = self.result == NodeResult::Failed && self.failure.is_some();
            // After a command has begun, --restart would void its record once more.
            let but = if task.options().restart && needs_a_repair { " without --restart" } else { "" };
            self.report.hints.push(match self.first_step.or(needs_a_repair.then_some("repair the node")) {
                Some(step) => Hint::advice(format!("{step}, then run the same command again{but}")),
                None => release,
            });
        }
        if let Some(pool) = &task.pool {
            let paused = format!(", and {pool} stays paused for it");
            self.why += &paused;
            self.report.message += &paused;
        }
        self
    }

    /// `outcome` has the node's writes.
    pub fn to_end(&self, outcome: &Outcome) -> NodeEnd {
        let mut outcome = outcome.clone();
        outcome.end(self.ending, self.report.clone());
        NodeEnd {
            result: self.result,
            why: self.why.clone(),
            took: self.took,
            script: self.script.clone(),
            outcome,
        }
    }
}
