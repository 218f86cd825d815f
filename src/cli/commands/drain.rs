//! `drain`: takes a hold, then evicts.

use anyhow::Result;

use crate::cli::arguments::{DrainFlags, HoldFlags, Nodes, Timeout, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::Writer;
use crate::transition::Drain;

pub(super) const HELP: &str = "\
Cordon nodes under a named hold, then evict their pods by kubectl drain's rules

Everything that blocks the drain is listed before any pod is evicted. If the flags forbid removing
some pod, none is removed, and the hold stays, as kubectl's cordon does. Nodes are emptied one at a
time. A timeout or Ctrl-C keeps the hold.

Examples:
  # Empty a node
  kubectl nodemaint drain gpu-07 --reason 'replace GPU 3'

  # Give up scratch data, and stop waiting after five minutes
  kubectl nodemaint drain gpu-07 --reason firmware --delete-emptydir-data --timeout 5m";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    hold: HoldFlags,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    drain: DrainFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let writer = Writer::open_timed(
            session,
            "drain",
            self.write,
            self.hold.terms.holder.holder.clone(),
            self.timeout,
        )
        .await?;
        let (filters, removal) = self.drain.rules();
        let drain = |node, caller: &_| Drain::new(self.hold.take(node, caller), filters.clone(), removal);
        writer.on_each(&self.nodes, drain).await
    }
}
