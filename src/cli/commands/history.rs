//! `history`: the local journal of applied plans.

use anyhow::Result;

use crate::cli::arguments::subject;
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cluster::Cluster;
use crate::engine::Journal;
use crate::report::HistoryItem;
use crate::snapshot::ObjectRef;
use crate::transition::JournalEntry;
use crate::words::{age, count, join, some_of};

pub(super) const HELP: &str = "\
List the changes that were made to this cluster from this account on this machine

Colleagues' changes are in the Events of each node, which why and kubectl describe show.

Examples:
  # Everything, oldest first
  kubectl nodemaint history

  # One node's
  kubectl nodemaint history gpu-07";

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
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut entries = read(session).await?;
        entries.retain(|entry| self.names.is_empty() || self.names.contains(&entry.subject));
        // Entries have the server's time. Until the server has answered, `now` is this machine's, which may be behind.
        let now = session.source().await?.cluster().map(Cluster::now);
        let now = entries.iter().map(|entry| entry.time).chain(now).max().unwrap_or_default();
        session.list(HistoryItem::all(&entries), &[], |items| {
            let names = ["ID", "AGE", "USER", "COMMAND", "OBJECT"].map(Plain);
            let mut table = session.table([&names[..], &[Prose("CHANGES")]].concat());
            for item in items {
                let changes = item.changes.iter().map(|change| match change.object == item.object {
                    true => change.change.clone(),
                    false => format!("{} ({})", change.change, change.object),
                });
                let undone = item.undone_by.map(|id| format!("; undone by {id}")).unwrap_or_default();
                let changes = if session.is_wide() { join(changes) } else { some_of(changes) } + &undone;
                let age = age(now, item.time);
                table.row(&[&item.id, &age, &item.user, &item.command, &item.object, &changes]);
            }
            session.terminal.out().table(&table);
        })
    }
}
