//! The end of a run of many nodes: the counts, and what needs a person.

use crate::cli::alike::{few_of, grouped};
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::plan::Hint;
use crate::transition::{NodeEnd, NodeResult, RunCounts, RunResult};
use crate::words::join;

const MOST_STEPS: usize = 4;

fn word(result: NodeResult) -> &'static str {
    match result {
        NodeResult::Done => "done",
        NodeResult::Skipped => "skipped",
        NodeResult::Failed => "failed",
        NodeResult::Unfinished => "not finished",
        NodeResult::LeftOut => "left out",
        NodeResult::NotBegun => "not begun",
    }
}

/// Nodes share a row if this is equal. One that was not begun and has no hold needs only the rerun, whatever kept it.
fn row_of(node: &&NodeEnd) -> (NodeResult, Option<String>) {
    let needs_only_the_rerun = node.result == NodeResult::NotBegun && node.outcome.report.hints.is_empty();
    (node.result, (!needs_only_the_rerun).then(|| node.why.clone()))
}

pub(super) fn print(run: &RunResult, advice: &[String], session: &Session) {
    let RunCounts { done, failed, unfinished, left_out, skipped, waiting, .. } = run.counts;
    let others = [
        (failed, NodeResult::Failed),
        (unfinished, NodeResult::Unfinished),
        (left_out, NodeResult::LeftOut),
        (waiting, NodeResult::NotBegun),
        (skipped, NodeResult::Skipped),
    ];
    let counts =
        std::iter::once((done, NodeResult::Done)).chain(others.into_iter().filter(|(number, _)| *number > 0));
    let err = session.terminal.err();
    err.line(&format!("{}.", join(counts.map(|(number, result)| format!("{number} {}", word(result))))));
    let mut open: Vec<_> = run.nodes.iter().filter(|node| node.result < NodeResult::Skipped).collect();
    if open.is_empty() {
        return;
    }
    open.sort_by_key(|node| node.result);
    let mut table = Table::new([Prose("NODE"), Plain("RESULT"), Prose("WHY")]);
    for alike in grouped(open.iter().copied(), row_of) {
        let Some(first) = alike.first() else { continue };
        let names: Vec<_> = alike.iter().map(|node| node.outcome.subject.name.clone()).collect();
        let names = if first.result == NodeResult::NotBegun { few_of(&names) } else { join(names) };
        table.row(&[&names, &word(first.result), &first.why]);
    }
    err.blank().table(&table);
    err.blank();
    let hints = open
        .iter()
        .flat_map(|node| &node.outcome.report.hints)
        .filter(|hint| !matches!(hint, Hint::Advice(_)));
    let alike = grouped(hints, |hint| hint.without_subjects());
    let merged: Vec<_> =
        alike.iter().filter_map(|hints| Some(hints.first()?.merged(hints.iter().copied()))).collect();
    err.steps(&session.shell.steps(merged.iter().take(MOST_STEPS)));
    advise(run, advice, session);
    let repair = if failed > 0 { "Repair what failed. " } else { "" };
    let but = if run.has_restarted { " without --restart" } else { "" };
    err.line(&format!("{repair}To go on, run the same command{but}."));
}

pub(super) fn advise(run: &RunResult, advice: &[String], session: &Session) {
    let hints: Vec<_> = advice.iter().filter(|_| run.counts.failed > 0).map(Hint::advice).collect();
    session.terminal.err().steps(&session.shell.steps(&hints));
}
