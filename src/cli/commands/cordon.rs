//! `cordon`: takes a hold.

use anyhow::Result;

use crate::cli::arguments::{HoldFlags, Nodes, Timeout, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;

pub(super) const HELP: &str = "\
Cordon nodes under a named hold, beside whoever else holds them

Controllers that are at work or queued on the node are told to leave the cordon on, and a driver
upgrade that has yet to begin is skipped until the hold is released.

Examples:
  # Hold a node under your own name
  kubectl nodemaint cordon gpu-07 --reason 'replace GPU 3' --for 4h

  # For a runbook, once every controller is done with the node
  kubectl nodemaint cordon gpu-07 --holder firmware --reason 'flash BMC' --exclusive --timeout 30m

  # Extend a hold, and take a colleague's over
  kubectl nodemaint cordon gpu-07 --for 3d
  kubectl nodemaint cordon gpu-08 --adopt hold/day-shift

  # On OpenShift, keep machine config updates away too
  kubectl nodemaint cordon worker-0 --reason 'reseat NIC' --pause-pool";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    hold: HoldFlags,
    /// Make this claim your hold: a person's, an unknown program's or another holder's; may be repeated
    #[arg(long, value_name = "CLAIM", help_heading = "Hold options")]
    adopt: Vec<String>,
    /// Change or adopt this hold although a run is at work under it; may be repeated
    #[arg(long = "override", value_name = "CLAIM", help_heading = "Hold options")]
    overrides: Vec<String>,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let writer = WriteCommand::open_timed(
            session,
            "cordon",
            self.write,
            self.hold.terms.holder.holder.clone(),
            self.timeout,
        )
        .await?;
        writer
            .on_each(&self.nodes, |node, caller| {
                self.hold.take(node, caller).adopting(self.adopt.clone()).overriding(self.overrides.clone())
            })
            .await
    }
}
