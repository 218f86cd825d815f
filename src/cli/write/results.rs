//! Says what a command that writes did, and what it did not.

use std::collections::BTreeMap;

use anyhow::Result;

use super::totals::totals;
use super::unfinished::Fold;
use super::{plan, run_results};
use crate::cli::alike::{MANY, few_of, grouped};
use crate::cli::cells::claims_table;
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::sentence;
use crate::engine::{Consent, DryRun, Summary};
use crate::plan::{Hint, Verb, Write};
use crate::report::{ChangeItem, Changes, Document, ResultItem};
use crate::transition::{Ending, Outcome, WriteStatus};
use crate::words::{join, some_of};

/// What differs between commands in how their results read.
#[derive(Clone, Copy)]
pub(super) struct Wording {
    /// False for a command that only waits, and so has no changes to account for.
    pub writes: bool,
    /// False where the way back is another command.
    pub offers_undo: bool,
    /// What to say if there is nothing to act on.
    pub if_nothing: &'static str,
}

/// What the wording of one result depends on.
#[derive(Clone, Copy)]
struct Setting {
    writes: bool,
    is_one_of_many: bool,
    suffix: &'static str,
}

/// `advice` is for a `run` in which a node has failed.
pub(super) fn print(
    summary: &Summary,
    wording: Wording,
    dry_run: DryRun,
    advice: &[String],
    session: &Session,
) -> Result<Exit> {
    let terminal = &session.terminal;
    let all = summary.outcomes.iter().flat_map(|outcome| &outcome.writes);
    let items = all.flat_map(|(write, status)| ChangeItem::of(write, *status)).collect();
    let document = Document::new(items, Changes::of(summary, dry_run != DryRun::None, &session.shell), &[]);
    let is_table = !session.format.print(&document, terminal.out())?;
    let Changes { results, refusal, .. } = &document.extra;
    let exit: Exit = results.iter().map(|result| result.outcome).max().unwrap_or(Ending::Done).into();

    if let (Some(answer), Some(refusal)) = (summary.declined, refusal) {
        terminal.verdict(Ending::Refused, &format!("{refusal}. Nothing was changed."));
        if answer == Consent::CannotAsk {
            terminal.err().line("A script confirms with --yes, and previews with --dry-run.");
        }
        return Ok(exit);
    }
    if let Some(run) = summary.run.as_ref().filter(|run| run.nodes.len() > 1) {
        run_results::print(run, advice, session);
        return Ok(exit);
    }
    let suffix = match dry_run {
        DryRun::Client if wording.writes => " (dry run)",
        DryRun::Server if wording.writes => " (server dry run)",
        _ => "",
    };
    if results.is_empty() {
        terminal.err().line(wording.if_nothing);
    }
    let setting = Setting { writes: wording.writes, is_one_of_many: results.len() > 1, suffix };
    let is_dry = dry_run != DryRun::None;
    let is_grouped = is_dry && !session.is_wide() && plan::is_long(&Vec::from_iter(&summary.outcomes));
    if is_table && is_grouped {
        print_grouped(&summary.outcomes, suffix, session);
    }
    let mut steps = Vec::new();
    // The forecast's table has said what keeps each pod.
    let is_foretold = |outcome: &Outcome| {
        is_table
            && summary.forecast.is_some()
            && outcome.ending == Ending::Waiting
            && !outcome.report.blockers.is_empty()
    };
    let foretold = Vec::from_iter(
        summary.outcomes.iter().filter(|one| is_foretold(one)).map(|one| one.subject.to_string()),
    );
    if !foretold.is_empty() {
        terminal.verdict(Ending::Waiting, &format!("{} would not drain{suffix}.", few_of(&foretold)));
    }
    let unfinished = summary.outcomes.iter().filter(|one| one.ending != Ending::Done && !is_foretold(one));
    let folds = if is_table && !session.is_wide() { Fold::all(unfinished) } else { Vec::new() };
    let mut fold_of = BTreeMap::new();
    for fold in &folds {
        fold_of.extend(fold.subjects().map(|subject| (subject, fold)));
    }
    for (outcome, result) in summary.outcomes.iter().zip(results) {
        if is_foretold(outcome) {
            continue;
        }
        match fold_of.get(&outcome.subject) {
            Some(fold) if fold.first.subject == outcome.subject => {
                trouble_of_many(fold, results.len(), &setting, session);
            }
            // The first node's next steps are the example. One command that named them all would pass
            // the checks that a selection in bulk gets.
            Some(_) => continue,
            None if outcome.ending != Ending::Done => trouble(outcome, result, &setting, session),
            None if is_table && !is_grouped => {
                terminal.out().line(&format!("{} {}{suffix}", outcome.subject, outcome.report.message));
            }
            None => {}
        }
        if outcome.ending != Ending::Done || dry_run == DryRun::None {
            steps.extend(&outcome.report.hints);
        }
    }
    let steps = session.shell.steps(steps);
    terminal.err().steps(&steps[..steps.len().min(5)]);
    summary.run.iter().for_each(|run| run_results::advise(run, advice, session));
    if let Some(entry) =
        summary.entry.filter(|_| summary.can_be_undone && wording.offers_undo && exit == Exit::Done)
    {
        let undo = session.shell.step(&Hint::ours(Verb::Undo(entry)));
        terminal.err().ending_in("To take it back", &undo.command.unwrap_or_default());
    }
    let is_all_said_at_once = folds.iter().any(|fold| fold.len() == results.len());
    if results.len() >= MANY && !is_all_said_at_once {
        terminal.err().line(&format!("In all{suffix}: {}", totals(&summary.outcomes)));
    }
    Ok(exit)
}

/// A line for all the nodes that a dry run leaves alike.
fn print_grouped(outcomes: &[Outcome], suffix: &str, session: &Session) {
    let done = outcomes.iter().filter(|outcome| outcome.ending == Ending::Done);
    for group in grouped(done, |outcome| outcome.report.message.clone()) {
        let Some(first) = group.first() else { continue };
        let names: Vec<_> = group.iter().map(|outcome| outcome.subject.to_string()).collect();
        session.terminal.out().line(&format!("{} {}{suffix}", few_of(&names), first.report.message));
    }
}

/// What was and was not changed, for an operation that stopped half way.
fn account(outcome: &Outcome) -> String {
    let describe = |write: &Write| {
        format!("{}: {}", write.object, join(write.lines().into_iter().map(|(change, _)| change)))
    };
    let mut sentences = Vec::new();
    for (wanted, heading) in [
        (WriteStatus::Applied, "Changed before that"),
        (WriteStatus::Unknown, "May or may not have been changed"),
        (WriteStatus::Planned, "Not changed"),
    ] {
        let writes = outcome.writes.iter().filter(|(_, status)| *status == wanted);
        let list = some_of(writes.map(|(write, _)| describe(write)));
        if !list.is_empty() {
            sentences.push(format!("{heading}: {list}."));
        }
    }
    sentences.join(" ")
}

impl Setting {
    fn suffix_for(&self, outcome: &Outcome) -> &'static str {
        // A real run would be refused in the same words.
        if outcome.ending == Ending::Refused && outcome.writes.is_empty() { "" } else { self.suffix }
    }
}

/// `selected` is the number of all the command's nodes.
fn trouble_of_many(fold: &Fold, selected: usize, setting: &Setting, session: &Session) {
    let mut message = sentence(&format!("{}{}", fold.message(selected), setting.suffix_for(fold.first)));
    // A refusal says as much by itself.
    if setting.writes && setting.suffix.is_empty() && fold.first.ending != Ending::Refused {
        message += " Nothing was changed on them.";
    }
    session.terminal.verdict(fold.first.ending, &message);
}

fn trouble(outcome: &Outcome, result: &ResultItem, setting: &Setting, session: &Session) {
    let (terminal, Setting { writes, is_one_of_many, suffix }) = (&session.terminal, *setting);
    let message = sentence(&format!("{}{}", result.message, setting.suffix_for(outcome)));
    // Its subject may not even exist.
    let failed_unplanned = is_one_of_many && outcome.ending == Ending::Failed && outcome.writes.is_empty();
    let is_untouched = outcome.has_changed_nothing();
    if !writes || failed_unplanned || !suffix.is_empty() || !result.blockers.is_empty() && !is_untouched {
        terminal.verdict(outcome.ending, &message);
    } else if is_untouched {
        let on = if is_one_of_many { format!(" on {}", outcome.subject.argument()) } else { String::new() };
        terminal.verdict(outcome.ending, &format!("{message} Nothing was changed{on}."));
    } else {
        terminal.verdict(outcome.ending, &message);
        terminal.err().line(&account(outcome));
    }
    let mut blockers = Table::new([Plain("NAMESPACE"), Plain("POD"), Prose("BLOCKED BY")]);
    result.blockers.iter().for_each(|row| blockers.row(&[&row.namespace, &row.pod, &row.by]));
    // Across many nodes the sentences say enough.
    let claims = (!result.claims.is_empty() && !is_one_of_many).then(|| claims_table(&result.claims));
    for table in claims.into_iter().chain((!result.blockers.is_empty()).then_some(blockers)) {
        terminal.err().blank().table(&table);
        terminal.err().blank();
    }
}
