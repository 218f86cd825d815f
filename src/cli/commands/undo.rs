//! `undo`: takes a journal entry back.

use anyhow::Result;

use super::history;
use crate::cli::arguments::WriteFlags;
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::engine::last_attempts;
use crate::transition::{ToUndo, Undo};

pub(super) const HELP: &str = "\
Take back a change from the journal

Without an id it takes back your own last command. It refuses if that command changed nothing, if
its outcome is unknown, or if another party has come since. A cordon is restored as a hold. Steps,
evictions and deletions cannot be undone.

Examples:
  # The last change that you made to this cluster
  kubectl nodemaint undo

  # An earlier one, by its id in history
  kubectl nodemaint undo 14";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The entry [default: your last command that is not an undo]
    id: Option<u64>,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut writer = WriteCommand::open(session, "undo", self.write, None).await?;
        let attempts = match session.source().await?.cluster() {
            Some(cluster) if self.id.is_none() => last_attempts(cluster.server(), &writer.caller.user)?,
            _ => Vec::new(),
        };
        let mut journal = ToUndo::new(self.id, writer.caller.clone(), attempts);
        history::read(session, |line| journal.take_in(line)).await?;
        let undos = writer.ask(|view| Undo::select(&journal, view)).await?;
        writer
            .if_nothing("Nothing to undo: the journal has no entry of yours for this cluster.")
            .apply(undos)
            .await
    }
}
