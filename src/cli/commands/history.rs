//! `history`: the local journal, or the history that nodes and pools keep.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::cli::arguments::{duration, subject};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cluster::Cluster;
use crate::engine::Journal;
use crate::report::{HistoryItem, SharedHistory, SharedItem};
use crate::snapshot::ObjectRef;
use crate::transition::JournalEntry;
use crate::words::{age, count, join, some_of};

pub(super) const HELP: &str = "\
List the changes that nodemaint has made

Without --shared, it lists your own from this machine's journal, with the ids that undo takes.
With --shared, it lists everyone's: each node and pool keeps its last 20.

Examples:
  # What did the last shift do?
  kubectl nodemaint history --shared --since 12h

  # Everyone's changes to one node
  kubectl nodemaint history gpu-07 --shared

  # Your own, oldest first
  kubectl nodemaint history";

/// A dump has no journal.
pub(super) async fn read(session: &Session) -> Result<Vec<JournalEntry>> {
    let Some(cluster) = session.source().await?.cluster() else { return Ok(Vec::new()) };
    let history = Journal::of(cluster.server())?.read()?;
    if history.unreadable > 0 {
        let lines = count(history.unreadable, "line");
        session
            .terminal
            .warn(&format!("skipped {lines} of the journal, cut short or written by a newer nodemaint"));
    }
    Ok(history.entries)
}

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Only these nodes, or pools as mcp/NAME
    #[arg(value_name = "NODE", value_parser = subject)]
    names: Vec<ObjectRef>,
    /// Everyone's changes, from the cluster or a dump
    #[arg(long)]
    shared: bool,
    /// Only changes that are newer than this, such as 12h
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<SignedDuration>,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        if self.shared { self.list_shared(session).await } else { self.list_own(session).await }
    }

    fn is_recent(&self, time: Timestamp, now: Timestamp) -> bool {
        self.since.is_none_or(|since| now.duration_since(time) <= since)
    }

    async fn list_shared(&self, session: &Session) -> Result<Exit> {
        let answer = session.ask(|view| SharedHistory::of(&self.names, view)).await?;
        let SharedHistory { mut items, warnings } = answer.value;
        warnings.iter().for_each(|warning| session.terminal.warn(warning));
        items.retain(|item| self.is_recent(item.entry.time, answer.now));
        session.list(items, &answer.gaps, |items| {
            let names = ["AGE", "USER", "COMMAND", "OBJECT"].map(Plain);
            let mut table = session.table([&names[..], &[Prose("CHANGES")]].concat());
            for SharedItem { object, entry } in items {
                table.row(&[
                    &age(answer.now, entry.time),
                    &entry.user,
                    &entry.action,
                    object,
                    &entry.describe(),
                ]);
            }
            session.terminal.out().table(&table);
        })
    }

    async fn list_own(&self, session: &Session) -> Result<Exit> {
        let mut entries = read(session).await?;
        entries.retain(|entry| self.names.is_empty() || self.names.contains(&entry.subject));
        // Entries have the server's time. Until the server has answered, `now` is this machine's, which may be behind.
        let now = session.source().await?.cluster().map(Cluster::now);
        let now = entries.iter().map(|entry| entry.time).chain(now).max().unwrap_or_default();
        let mut items = HistoryItem::all(&entries);
        items.retain(|item| self.is_recent(item.time, now));
        session.list(items, &[], |items| {
            let names = ["ID", "AGE", "USER", "COMMAND", "OBJECT"].map(Plain);
            let mut table = session.table([&names[..], &[Prose("CHANGES")]].concat());
            for item in items {
                let changes = item.changes.iter().map(|change| match change.object == item.object {
                    true => change.change.clone(),
                    false => format!("{} ({})", change.change, change.object),
                });
                let undone = item.undone_by.map(|id| format!("; undone by {id}")).unwrap_or_default();
                let note = if item.note.describe().is_empty() {
                    String::new()
                } else {
                    format!("; {}", item.note.describe())
                };
                let changes =
                    if session.is_wide() { join(changes) } else { some_of(changes) } + &note + &undone;
                let age = age(now, item.time);
                table.row(&[&item.id, &age, &item.user, &item.command, &item.object, &changes]);
            }
            session.terminal.out().table(&table);
        })
    }
}
