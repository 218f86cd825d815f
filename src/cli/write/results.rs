//! Says what a command that writes did, and what it did not.

use anyhow::Result;

use crate::cli::commands::claims_table;
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::table::Table;
use crate::cli::terminal::sentence;
use crate::engine::{Consent, DryRun, Outcome, Summary, WriteStatus};
use crate::plan::Hint;
use crate::report::{ChangeItem, Changes, Document, ResultItem};
use crate::transition::Ending;
use crate::words::some_of;

/// What the wording of one result depends on.
#[derive(Clone, Copy)]
struct Setting {
    /// False for `wait`, which has no changes to account for.
    writes: bool,
    is_one_of_many: bool,
    suffix: &'static str,
}

pub(super) fn print(summary: &Summary, command: &str, dry_run: DryRun, session: &Session) -> Result<Exit> {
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
    let writes = command != "wait";
    let suffix = match dry_run {
        _ if !writes => "",
        DryRun::None => "",
        DryRun::Client => " (dry run)",
        DryRun::Server => " (server dry run)",
    };
    if results.is_empty() {
        terminal.err().line(match command {
            "reset" => "Nothing to reset.",
            "undo" => "Nothing to undo: the journal has no entry for this cluster.",
            "run" => "No node is left to run on.",
            _ => "No resources found.",
        });
    }
    let setting = Setting { writes, is_one_of_many: results.len() > 1, suffix };
    let mut steps = Vec::new();
    for (outcome, result) in summary.outcomes.iter().zip(results) {
        if outcome.ending != Ending::Done {
            trouble(outcome, result, &setting, session);
        } else if is_table {
            let proviso = outcome
                .report
                .proviso
                .filter(|_| dry_run != DryRun::None)
                .map(|proviso| format!(", {proviso}"));
            terminal.out().line(&format!(
                "{} {}{}{suffix}",
                outcome.subject,
                result.message,
                proviso.unwrap_or_default()
            ));
        }
        steps.extend(
            outcome.report.hints.iter().filter(|_| outcome.ending != Ending::Done || dry_run == DryRun::None),
        );
    }
    let steps = session.shell.steps(steps);
    terminal.err().steps(&steps[..steps.len().min(5)]);
    if let Some(entry) = summary.entry.filter(|_| summary.can_be_undone && exit == Exit::Done) {
        let undo = session.shell.step(&Hint::nodemaint(["undo", &entry.to_string()]));
        terminal.err().line(&format!("To take it back: {}", undo.command.unwrap_or_default()));
    }
    Ok(exit)
}

/// What was and was not changed, for an operation that did not finish.
fn account(outcome: &Outcome, is_one_of_many: bool) -> String {
    let listed = |wanted: WriteStatus| {
        let writes = outcome.writes.iter().filter(move |(_, status)| *status == wanted);
        some_of(writes.map(|(write, _)| {
            format!(
                "{}: {}",
                write.object,
                crate::words::join(write.lines().into_iter().map(|(change, _)| change))
            )
        }))
    };
    if is_untouched(outcome) {
        let place =
            if is_one_of_many { format!(" on {}", outcome.subject.argument()) } else { String::new() };
        return format!("Nothing was changed{place}.");
    }
    let headings = [
        (WriteStatus::Applied, "Changed before that"),
        (WriteStatus::Unknown, "May or may not have been changed"),
        (WriteStatus::Planned, "Not changed"),
    ];
    let lists = headings.into_iter().map(|(status, heading)| (heading, listed(status)));
    let sentences: Vec<_> = lists
        .filter(|(_, list)| !list.is_empty())
        .map(|(heading, list)| format!("{heading}: {list}."))
        .collect();
    sentences.join(" ")
}

fn is_untouched(outcome: &Outcome) -> bool {
    outcome.writes.iter().all(|(_, status)| *status == WriteStatus::Planned)
}

fn trouble(outcome: &Outcome, result: &ResultItem, setting: &Setting, session: &Session) {
    let (terminal, Setting { writes, is_one_of_many, suffix }) = (&session.terminal, *setting);
    // A real run would be refused in the same words.
    let shown_suffix =
        if outcome.ending == Ending::Refused && outcome.writes.is_empty() { "" } else { suffix };
    let message = sentence(&format!("{}{shown_suffix}", result.message));
    // Its subject may not even exist.
    let failed_unplanned = is_one_of_many && outcome.ending == Ending::Failed && outcome.writes.is_empty();
    let is_untouched = is_untouched(outcome);
    if !writes || failed_unplanned || !suffix.is_empty() || !result.blockers.is_empty() && !is_untouched {
        terminal.verdict(outcome.ending, &message);
    } else if is_untouched {
        terminal.verdict(outcome.ending, &format!("{message} {}", account(outcome, is_one_of_many)));
    } else {
        terminal.verdict(outcome.ending, &message);
        terminal.err().line(&account(outcome, is_one_of_many));
    }
    let mut blockers = Table::new(["NAMESPACE", "POD", "BLOCKED BY"]);
    result.blockers.iter().for_each(|blocker| blockers.row([&blocker.namespace, &blocker.pod, &blocker.by]));
    // Across many nodes the sentences say enough.
    let claims = (!result.claims.is_empty() && !is_one_of_many).then(|| claims_table(&result.claims));
    for table in claims.into_iter().chain((!result.blockers.is_empty()).then_some(blockers)) {
        terminal.err().blank();
        terminal.err().table(&table);
        terminal.err().blank();
    }
}
