//! Nodes on which a `run` has failed, or which it has left without a word.

use super::{Check, Finding, Severity};
use crate::claim::Hold;
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::snapshot::View;
use crate::words::age;

pub(super) static RUN_FAILED: Check = Check {
    code: "run-failed",
    summary: "the command of a run has failed",
    severity: Severity::Warning,
    stops_work: true,
    when: "The command of a `run` failed on the node, whose hold remains",
    find: |scope| scope.each(failed_runs),
};

fn failed_runs(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let finding = |hold: &Hold| {
        // A rerun is at work on it, or has been abandoned.
        let failure = hold.failure.as_ref().filter(|_| hold.run.is_none())?;
        let cause = format!("under {} (\"{}\"), {}", hold.id(), hold.reason, failure.message);
        let evidence = format!("{cause} {} ago", age(view.now(), failure.time));
        let advice = format!(
            "the work may be half done: get the command's output from {}, repair the node, and start the same run again",
            hold.identity.as_ref().unwrap_or(&hold.user)
        );
        let finding = Finding::new(&RUN_FAILED, assessment.subject.reference(), evidence);
        Some(finding.caused_by(cause).fix(Hint::advice(advice)))
    };
    assessment.ledger.active().filter_map(finding).collect()
}

pub(super) static RUN_ABANDONED: Check = Check {
    code: "run-abandoned",
    summary: "its run has gone silent",
    severity: Severity::Warning,
    stops_work: true,
    when: "A `run` holds the node, and has been silent for a minute",
    find: |scope| scope.each(abandoned_runs),
};

fn abandoned_runs(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let finding = |hold: &Hold| {
        let run = hold.run.as_ref().filter(|run| !run.is_alive(view))?;
        let (user, silence) =
            (hold.identity.as_ref().unwrap_or(&hold.user), age(view.now(), run.last_renewal(view)));
        let host = hold.rollout.as_ref().map(|rollout| format!(" on {}", rollout.host)).unwrap_or_default();
        let last = hold.activity().map(|activity| format!("; it was {activity}")).unwrap_or_default();
        let evidence =
            format!("the run of {} (\"{}\") has been silent for {silence}{last}", hold.id(), hold.reason);
        let advice = format!(
            "ask {user} to make sure that the run and its command{host} have ended, and to start the same run again"
        );
        let finding = Finding::new(&RUN_ABANDONED, assessment.subject.reference(), &evidence);
        Some(finding.caused_by(evidence).fix(Hint::advice(advice)))
    };
    assessment.ledger.active().filter_map(finding).collect()
}
