//! `uncordon`: releases a hold.

use anyhow::Result;

use crate::cli::arguments::{HolderFlag, Nodes, Overrides, ReasonFlag, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::transition::Release;

pub(super) const HELP: &str = "\
Release your hold, and uncordon if nobody else holds the node

A controller that is still at work gets the cordon, and lifts it when it is done. A pool that
--pause-pool held is released with its last node. With -l or --all, a node that is unwell keeps
its hold.

Examples:
  # Give a node back
  kubectl nodemaint uncordon gpu-07

  # Release a runbook's hold wherever it is
  kubectl nodemaint uncordon --all --holder firmware

  # Lift a colleague's old cordon, and leave the reason for the next shift
  kubectl nodemaint uncordon gpu-07 --override manual --reason 'ticket 88 is closed'";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// Release the holder on every node and pool
    #[arg(long, conflicts_with_all = ["names", "selector", "claims"])]
    all: bool,
    #[command(flatten)]
    reason: ReasonFlag,
    #[command(flatten)]
    holder: HolderFlag,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut writer = WriteCommand::open(session, "uncordon", self.write, self.holder.holder)
            .await?
            .because(self.reason);
        if self.all {
            let caller = writer.caller.clone();
            let releases = writer.ask(|view| Release::everywhere(&caller, view)).await?;
            return writer.if_nothing("That holder holds nothing.").apply(releases).await;
        }
        writer
            .on_each(&self.nodes, |node, caller| {
                Release::new(node, caller.clone(), self.overrides.claims.clone())
            })
            .await
    }
}
