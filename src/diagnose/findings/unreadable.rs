//! Evidence that the other checks asked for and did not get.

use super::{Check, Finding, Severity};
use crate::plan::Hint;
use crate::snapshot::{Gap, GapCause};
use crate::words::join;

pub(super) static UNREADABLE: Check = Check {
    code: "unreadable",
    summary: "some evidence could not be read",
    severity: Severity::Warning,
    stops_work: false,
    when: "A kind could not be read, so findings may be missing",
    find: |scope| scope.if_whole(|scope| unreadable(&scope.view.gaps())),
};

/// What a dump lacks is one finding; each denied or failed read is one of its own.
fn unreadable(gaps: &[Gap]) -> Vec<Finding> {
    let (missing, denied): (Vec<&Gap>, Vec<&Gap>) =
        gaps.iter().partition(|gap| gap.cause == GapCause::NotInDump);
    let finding =
        |gap: &Gap, evidence: String| Finding::new(&UNREADABLE, None, evidence).fix(Hint::close(gap));
    let lacks = missing.first().map(|gap| {
        finding(gap, format!("the dump lacks {}", join(missing.iter().map(|gap| gap.kind.qualified()))))
    });
    denied.into_iter().map(|gap| finding(gap, gap.to_string())).chain(lacks).collect()
}
