//! `retry`: queues a failed upgrade again, or gives it up.

use anyhow::Result;

use crate::cli::arguments::{DriverFlag, Nodes, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::Writer;
use crate::transition::{Remedy, Retry};

pub(super) const HELP: &str = "\
Queue a failed or finished driver upgrade again

It warns while the cause of the failure remains. No upgrade restarts a driver pod that is up to
date, so a pod that keeps failing needs --restart-pod.

Examples:
  # After removing what blocked the eviction
  kubectl nodemaint retry gpu-31

  # The new driver pod failed, and its cause is fixed
  kubectl nodemaint retry gpu-31 --restart-pod

  # Put the node back to work on its old driver
  kubectl nodemaint retry gpu-31 --abort";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    driver: DriverFlag,
    /// Delete the driver pod too, if it is up to date
    #[arg(long, conflicts_with = "abort")]
    restart_pod: bool,
    /// Give the node back, skipped, if its old driver still runs
    #[arg(long)]
    abort: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let remedy = match (self.restart_pod, self.abort) {
            (true, _) => Remedy::RestartPod,
            (_, true) => Remedy::Abort,
            _ => Remedy::Queue,
        };
        let writer = Writer::open(session, "retry", self.write, None).await?;
        writer
            .on_each(&self.nodes, |node, caller| Retry::new(node, self.driver.driver, remedy, caller.clone()))
            .await
    }
}
