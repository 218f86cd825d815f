//! Lets a person at a terminal choose the nodes or pools that the command line left out.

use anyhow::Result;
use console::{Term, measure_text_width, pad_str, truncate_str};
use futures::FutureExt;

use super::Writer;
use crate::cli::commands::held_by;
use crate::cli::failure::Failure;
use crate::cli::session::ask;
use crate::cli::terminal::escape;
use crate::report::{Details, Status, SubjectItem};
use crate::snapshot::{Kind, Meta, ObjectRef, View};
use crate::transition::{Caller, Ending, Operation, Report, Stop, Targets};
use crate::words::join;

/// dialoguer's `> [x] `, and a column that keeps a full line from wrapping.
const MARGIN: usize = 7;
const PAGE: usize = 15;
/// dialoguer's `: [Page 100/334] ` after the keys.
const PAGE_MARGIN: usize = 18;
const KEYS: &str = "Space marks, a marks all, Enter goes on, Esc cancels";
/// dialoguer panics on a lower terminal.
const FEWEST_ROWS: u16 = 3;
/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

pub(super) fn fits_the_terminal() -> bool {
    Term::stderr().size().0 >= FEWEST_ROWS
}

/// Aligned, and cut to `width`: dialoguer miscounts the lines that wrap when it redraws.
fn rows(items: &[SubjectItem], width: usize) -> Vec<String> {
    let cells = |item: &SubjectItem| {
        let upgrades = match &item.details {
            Details::Node { upgrades, .. } => {
                join(upgrades.iter().map(|of| format!("{}: {}", of.driver, of.state)))
            }
            Details::Pool { .. } => String::new(),
        };
        [item.name.clone(), item.verdict.to_string(), held_by(item), upgrades]
            .map(|cell| escape(&cell).into_owned())
    };
    let rows: Vec<_> = items.iter().map(cells).collect();
    let widest =
        [0, 1, 2, 3].map(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; 4]| {
        let filled = row.iter().zip(widest).filter(|(_, widest)| *widest > 0);
        let padded: Vec<_> =
            filled.map(|(cell, widest)| pad_str(cell, widest, console::Alignment::Left, None)).collect();
        let line = padded.join("   ");
        match line.trim_end() {
            line if measure_text_width(line) <= width => line.to_owned(),
            line => truncate_str(line, width, "...").into_owned(),
        }
    };
    rows.iter().map(line).collect()
}

impl Writer<'_> {
    /// Offers the objects of `kind` that `operation` could act on.
    pub(super) async fn pick<O: Into<Operation>>(
        &mut self,
        kind: Kind,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Vec<ObjectRef>> {
        let (session, command) = (self.session, self.command);
        let (noun, place) = (if kind == Kind::Pool { "pool" } else { "node" }, session.place());
        let items = self.offer(kind, operation).await?;
        if items.is_empty() {
            let text =
                format!("Nothing to pick: {command} would change no {noun} in {place}. Name one to see why.");
            if session.format.is_for_people() {
                return Err(Failure(Ending::Done, Box::new(Report::new(text))).into());
            }
            session.terminal.err().line(&text);
            return Ok(Vec::new());
        }

        session.terminal.err().line(&format!("Pick the {noun}s for {command} in {place}."));
        let Some(picked) = self.choose(&items).filter(|picked| !picked.is_empty()) else {
            let report = Report::new(format!("no {noun} was picked. Nothing was changed."));
            return Err(Failure(Ending::Refused, Box::new(report)).into());
        };
        // Choosing may have taken minutes.
        self.reader.refresh();
        Ok(picked.into_iter().map(|at| items[at].reference.clone()).collect())
    }

    async fn offer<O: Into<Operation>>(
        &mut self,
        kind: Kind,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Vec<SubjectItem>> {
        let all =
            ask(&mut self.reader, |view| view.all::<Meta>(kind).complete().map(references)).await?.value;
        let operations = all.iter().map(|subject| operation(subject.clone(), &self.caller).into()).collect();
        let candidates = self.reader.candidates(operations).await?;
        // All are assessed, so that what could not be read is told even if it left nothing to offer.
        let all = Targets::Named(all);
        let status = |view: &View| Ok::<_, Stop>(Status::of(&all, true, view)?.items);
        let mut answer = ask(&mut self.reader, status).await?;
        self.session.warn_of(&answer.gaps);
        answer.value.retain(|item| candidates.binary_search(&item.reference).is_ok());
        Ok(answer.value)
    }

    /// `None` after Esc or Ctrl-C.
    fn choose(&mut self, items: &[SubjectItem]) -> Option<Vec<usize>> {
        // Unless it is listened for, Ctrl-C ends the process with the cursor hidden.
        let mut interrupt = Box::pin(tokio::signal::ctrl_c());
        let is_listening = (&mut interrupt).now_or_never().is_none();
        let terminal = Term::stderr();
        let width = |margin| usize::from(terminal.size().1).saturating_sub(margin).max(MARGIN);
        let picked = dialoguer::MultiSelect::new()
            .with_prompt(truncate_str(KEYS, width(PAGE_MARGIN), "..."))
            .items(rows(items, width(MARGIN)))
            .max_length(PAGE)
            .report(false)
            .interact_on_opt(&terminal);
        let _ = terminal.show_cursor();
        let picked = picked.ok().flatten()?;
        // A signal's default cannot be put back, so this stands in for it until the engine listens.
        self.exit_on_interrupt = is_listening.then(|| {
            tokio::task::spawn_local(interrupt.map(|_| std::process::exit(INTERRUPTED))).abort_handle()
        });
        Some(picked)
    }
}

fn references(all: Vec<&Meta>) -> Vec<ObjectRef> {
    all.into_iter().map(Meta::reference).collect()
}
