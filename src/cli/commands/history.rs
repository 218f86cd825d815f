//! `history`: the local journal, or the history that nodes and pools keep.

mod rows;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::cli::arguments::{duration, subject};
use crate::cli::contexts::ContextFlags;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cluster::Cluster;
use crate::engine::Journal;
use crate::report::{History, NoExtra, SharedHistory, SharedItem};
use crate::snapshot::ObjectRef;
use crate::transition::{JournalEntry, Targets};
use crate::words::count;

pub(super) const HELP: &str = "\
List the changes that nodemaint has made

Without --shared, it lists your own from this machine's journal, with the ids that undo takes.
With --shared, it lists everyone's: each node and pool keeps its last 20.
The same change to many nodes is one row; -o wide lists each.

Examples:
  # What did the last shift do?
  kubectl nodemaint history --shared --since 12h

  # Everyone's changes to one node
  kubectl nodemaint history gpu-07 --shared

  # Your own, oldest first
  kubectl nodemaint history";

/// A dump has no journal.
pub(super) async fn read(session: &Session, take: impl FnMut(JournalEntry)) -> Result<()> {
    let Some(cluster) = session.source().await?.cluster() else { return Ok(()) };
    let unreadable = Journal::of(cluster.server())?.read(take)?;
    if unreadable > 0 {
        let lines = count(unreadable, "line");
        session
            .terminal
            .warn(&format!("skipped {lines} of the journal, cut short or written by a newer nodemaint"));
    }
    Ok(())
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
    #[command(flatten)]
    contexts: ContextFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        if self.contexts.are_given() && !self.shared {
            return Err(Failure::usage(
                "the journal's ids are of one cluster; for several contexts, add --shared",
            )
            .into());
        }
        if self.shared { self.list_shared(session).await } else { self.list_own(session).await }
    }

    fn is_recent(&self, time: Timestamp, now: Timestamp) -> bool {
        self.since.is_none_or(|since| now.duration_since(time) <= since)
    }

    async fn list_shared(&self, session: &Session) -> Result<Exit> {
        let read = async |session: &Session, targets: Option<Targets>| {
            let names = if let Some(Targets::Named(names)) = targets { names } else { Vec::new() };
            session.ask(|view| SharedHistory::of(&names, view)).await
        };
        let targets = (!self.names.is_empty()).then(|| Targets::Named(self.names.clone()));
        let mut answers = self.contexts.ask(session, targets, None, read).await?;
        let mut items = Vec::new();
        for one in &mut answers.each {
            let SharedHistory { items: own, warnings } = std::mem::take(&mut one.reading.value);
            warnings.iter().for_each(|warning| session.terminal.warn_in(one.context.as_deref(), warning));
            let recent = own.into_iter().filter(|item| self.is_recent(item.entry.time, one.reading.now));
            items.extend(recent.map(|item| SharedItem { context: one.context.clone(), ..item }));
        }
        items.sort_by_key(|item| item.entry.time);
        answers.warn_of_gaps(session);
        session.print(&answers.document(items, NoExtra {}), |items| {
            let Some(now) = answers.each.iter().map(|one| one.reading.now).max() else { return };
            if items.is_empty() {
                return session.terminal.err().line(&format!("No resources found{}.", answers.scope()));
            }
            rows::print_shared(items, answers.are_many(), now, session);
        })?;
        Ok(answers.conclude(Exit::Done, session))
    }

    async fn list_own(&self, session: &Session) -> Result<Exit> {
        let mut history = History::default();
        let take = |line: JournalEntry| {
            if self.names.is_empty() || self.names.contains(&line.subject) {
                history.take_in(line);
            }
        };
        read(session, take).await?;
        let mut items = history.items();
        // Entries have the server's time. Until the server has answered, `now` is this machine's, which may be behind.
        let now = session.source().await?.cluster().map(Cluster::now);
        let now = items.iter().map(|item| item.time).chain(now).max().unwrap_or_default();
        items.retain(|item| self.is_recent(item.time, now));
        session.list(items, &[], |items| rows::print_own(items, now, session))
    }
}
