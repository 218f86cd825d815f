//! `undo`: takes a journal entry back.

use anyhow::Result;

use super::history;
use crate::cli::arguments::WriteFlags;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::transition::{ToUndo, Undo};

pub(super) const HELP: &str = "\
Take back a change from the journal

It refuses if another party has come since, and restores a cordon as a hold. Steps, evictions and
deletions cannot be undone.

Examples:
  # The last change that you made to this cluster
  kubectl nodemaint undo

  # An earlier one, by its id in history
  kubectl nodemaint undo 14";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The entry [default: the last that is not an undo]
    id: Option<u64>,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut to_undo = ToUndo::new(self.id);
        history::read(session, |line| to_undo.take_in(line)).await?;
        let entries = to_undo.entries();
        let writer = WriteCommand::open(session, "undo", self.write, None).await?;
        let undos = Undo::select(&entries, self.id, &writer.caller).map_err(Failure::from)?;
        writer.if_nothing("Nothing to undo: the journal has no entry for this cluster.").apply(undos).await
    }
}
