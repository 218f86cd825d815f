//! `skip` and `unskip`: the upgrade's skip label.

use anyhow::Result;

use crate::cli::arguments::{Nodes, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::Writer;
use crate::rules::upgrade::Driver;
use crate::transition::Skip;

pub(super) const HELP: &str = "\
Keep a driver upgrade from beginning on a node

Examples:
  # Keep a node on its present drivers
  kubectl nodemaint skip gpu-32

  # Only the network driver
  kubectl nodemaint skip gpu-32 --driver ofed";

pub(super) const UNSKIP_HELP: &str = "\
Let a skipped node be upgraded again

Examples:
  # Undo a skip, or a retry --abort
  kubectl nodemaint unskip gpu-32";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// Only this driver's upgrade [default: each that the node has]
    #[arg(long)]
    driver: Option<Driver>,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, skip: bool, session: &Session) -> Result<Exit> {
        let writer = Writer::open(session, if skip { "skip" } else { "unskip" }, self.write, None).await?;
        writer.on_each(&self.nodes, |node, _| Skip::new(node, self.driver, skip)).await
    }
}
