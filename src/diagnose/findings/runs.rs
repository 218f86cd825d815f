//! Nodes on which the command of a `run` failed.

use super::{Check, Finding, Severity};
use crate::claim::Hold;
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::snapshot::View;
use crate::words::age;

pub(super) static RUN_FAILED: Check = Check {
    code: "run-failed",
    severity: Severity::Warning,
    stops_work: true,
    when: "The command of a `run` failed on the node, whose hold remains",
    find: |scope| scope.each(failed_runs),
};

fn failed_runs(assessment: &Assessment, view: &View) -> Vec<Finding> {
    let finding = |hold: &Hold| {
        let failure = hold.failure.as_ref()?;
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
