//! `uncordon`: releases a hold.

use anyhow::Result;

use crate::cli::arguments::{HolderFlag, Nodes, Overrides, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::Writer;
use crate::transition::Release;

pub(super) const HELP: &str = "\
Release your hold, and uncordon if nobody else holds the node

A controller that is still at work gets the cordon, and lifts it when it is done. A pool that
--pause-pool held is released with its last node.

Examples:
  # Give a node back
  kubectl nodemaint uncordon gpu-07

  # Release a runbook's hold wherever it is
  kubectl nodemaint uncordon -l nvidia.com/gpu.present=true --holder firmware";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    holder: HolderFlag,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let writer = Writer::open(session, "uncordon", self.write, self.holder.holder).await?;
        writer
            .on_each(&self.nodes, |node, caller| {
                Release::new(node, caller.clone(), self.overrides.claims.clone())
            })
            .await
    }
}
