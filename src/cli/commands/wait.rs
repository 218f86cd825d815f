//! `wait`: blocks until nodes meet a condition.

use anyhow::Result;

use crate::cli::arguments::{DriverFlag, HolderFlag, Nodes, Timeout, WriteFlags};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::plan::Hint;
use crate::transition::{Caller, Report, Wait, WaitCondition};

pub(super) const HELP: &str = "\
Wait until nodes are free, released, or in some other state

It carries on through a restart of the API server.

Examples:
  # Until nobody claims the node
  kubectl nodemaint wait gpu-07 --for free --timeout 1h

  # Until only your own hold is left
  kubectl nodemaint wait gpu-07 --for released --holder firmware

  # May it be powered off?
  kubectl nodemaint wait gpu-07 --for drained --timeout 10m

  # Until the whole fleet has its new driver
  kubectl nodemaint wait -l nvidia.com/gpu.present=true --for state=upgrade-done --driver gpu";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// free, released (no claim but your hold), drained, ready, state=STATE or maintenance-ready
    #[arg(long = "for", value_name = "CONDITION")]
    condition: WaitCondition,
    #[command(flatten)]
    holder: HolderFlag,
    #[command(flatten)]
    driver: DriverFlag,
    #[command(flatten)]
    timeout: Timeout,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut writer = WriteCommand::open_timed(
            session,
            "wait",
            WriteFlags::default(),
            self.holder.holder,
            self.timeout,
        )
        .await?
        .read_only();
        let (condition, driver) = (self.condition, self.driver.driver);
        let wait = |node, caller: &Caller| Wait { node, condition, caller: caller.clone(), driver };
        let nodes = writer.nodes(&self.nodes, wait).await?;
        // As with kubectl wait, a mistyped label must not open a script's gate.
        if nodes.is_empty() {
            let hint = Hint::look(["get", "nodes", "--show-labels"]);
            return Err(Failure::error(Report::new("no node matches the selector").hint(hint)).into());
        }
        let waits: Vec<_> = nodes.into_iter().map(|node| wait(node, &writer.caller)).collect();
        writer.apply(waits).await
    }
}
