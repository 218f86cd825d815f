//! Lets a person at a terminal choose the nodes or pools that the command line left out.

use anyhow::Result;
use console::{Term, measure_text_width, truncate_str};
use futures::FutureExt;

use super::WriteCommand;
use crate::cli::cells::held_by;
use crate::cli::failure::Failure;
use crate::cli::session::ask;
use crate::cli::table::Column::Plain;
use crate::cli::table::Table;
use crate::engine::Stale;
use crate::report::{Listed, Status, SubjectItem};
use crate::rules::upgrade::Driver;
use crate::snapshot::{Gap, Kind, Meta, ObjectRef, View};
use crate::transition::{Caller, Ending, Operation, Targets};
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
    let holders = Plain("").when(items.iter().any(|item| !item.claims.is_empty()));
    let mut table = Table::new([Plain(""), Plain(""), holders, Plain("")]).headers(false);
    for item in items {
        let upgrades = Driver::ALL.into_iter().filter_map(|driver| item.upgrade(driver));
        let states = join(upgrades.map(|upgrade| format!("{}: {}", upgrade.driver, upgrade.state)));
        // Padded, so that an empty cell stays blank.
        table.row(&[&item.name, &item.verdict, &format!("{:1}", held_by(item)), &format!("{states:1}")]);
    }
    let cut = |line: &str| match measure_text_width(line) <= width {
        true => line.to_owned(),
        false => truncate_str(line, width, "...").into_owned(),
    };
    table.render(None).lines().map(cut).collect()
}

impl WriteCommand<'_> {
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
                return Err(Failure::new(Ending::Done, text).into());
            }
            session.terminal.err().line(&text);
            return Ok(Vec::new());
        }

        session.terminal.err().line(&format!("Pick the {noun}s for {command} in {place}."));
        let Some(picked) = self.choose(&items).filter(|picked| !picked.is_empty()) else {
            let text = format!("no {noun} was picked. Nothing was changed.");
            return Err(Failure::new(Ending::Refused, text).into());
        };
        // Choosing may have taken minutes.
        self.reader.forget(Stale::All);
        Ok(picked.into_iter().map(|at| items[at].reference.clone()).collect())
    }

    async fn offer<O: Into<Operation>>(
        &mut self,
        kind: Kind,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Vec<SubjectItem>> {
        let references = |view: &View| -> Result<Vec<_>, Gap> {
            Ok(view.all::<Meta>(kind).complete()?.into_iter().map(Meta::reference).collect())
        };
        let all = ask(&mut self.reader, references).await?.value;
        let operations = all.iter().map(|subject| operation(subject.clone(), &self.caller).into()).collect();
        let candidates = self.reader.candidates(operations).await?;
        // All are assessed, so that what could not be read is told even if it left nothing to offer.
        let all = Targets::Named(all);
        let mut answer = ask(&mut self.reader, |view| Status::of(&all, &Listed::default(), view)).await?;
        self.session.warn_of(&answer.gaps);
        answer.value.items.retain(|item| candidates.binary_search(&item.reference).is_ok());
        Ok(answer.value.items)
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
