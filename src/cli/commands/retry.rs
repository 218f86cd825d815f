//! `retry`: queues a failed upgrade again, or gives it up.

use anyhow::Result;

use crate::cli::arguments::{DriverFlag, Nodes, ReasonFlag, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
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
  kubectl nodemaint retry gpu-31 --abort

  # Queue five of the upgrades that have failed
  kubectl nodemaint retry --failed --max 5";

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
    /// Take only failed upgrades, on every node unless you select some
    #[arg(long)]
    failed: bool,
    /// With --failed, take at most this many nodes
    #[arg(long, value_name = "N", requires = "failed")]
    max: Option<usize>,
    #[command(flatten)]
    reason: ReasonFlag,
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
        let mut writer = WriteCommand::open(session, "retry", self.write, None).await?.because(self.reason);
        if self.failed {
            let targets = self.nodes.for_writing()?.unwrap_or_else(|| self.nodes.or_all());
            let (driver, caller) = (self.driver.driver, writer.caller.clone());
            let retries = writer
                .ask(|view| Retry::of_failed(&targets, driver, remedy, self.max, &caller, view))
                .await?;
            return writer.if_nothing("No upgrade has failed.").apply(retries).await;
        }
        writer
            .on_each(&self.nodes, |node, caller| Retry::new(node, self.driver.driver, remedy, caller.clone()))
            .await
    }
}
