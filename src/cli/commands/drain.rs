//! `drain`: takes a hold, then evicts.

use anyhow::Result;
use jiff::SignedDuration;

use crate::cli::arguments::{DrainFlags, HoldFlags, Nodes, Timeout, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::snapshot::Selector;
use crate::transition::{Drain, PodWait};
use crate::words::duration;

pub(super) const HELP: &str = "\
Cordon nodes under a named hold, then evict as kubectl drain does

The plan says what the drain would do to each workload, as check does. If the flags forbid removing
some pod, none is removed, and the hold stays, as kubectl's cordon does. Nodes are emptied one at a
time. With several nodes, a workload's last ready pod waits up to 10 minutes for a replacement that is
starting. A timeout or Ctrl-C keeps the hold.

Examples:
  # Empty a node
  kubectl nodemaint drain gpu-07 --reason 'replace GPU 3'

  # Give up scratch data, and stop waiting after five minutes
  kubectl nodemaint drain gpu-07 --reason firmware --delete-emptydir-data --timeout 5m

  # Start the new pod of an only replica before the old one goes
  kubectl nodemaint drain gpu-07 --reason firmware --surge

  # Let training jobs end first, but for no more than a day
  kubectl nodemaint drain gpu-07 --reason firmware --wait-for-pods app=training --wait-for-pods-timeout 24h";

/// An unset shell variable must not make a drain wait for every pod.
fn some_pods(text: &str) -> Result<Selector, String> {
    match text.parse::<Selector>() {
        Ok(selector) if selector.is_empty() => {
            Err("the selector is empty, which would select every pod".to_owned())
        }
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drain options")]
pub(super) struct PodWaitFlags {
    /// Once the node is held, let the pods with these labels end by themselves, and only then go on
    #[arg(long, value_name = "SELECTOR", value_parser = some_pods)]
    wait_for_pods: Option<Selector>,
    /// After this long, treat those pods like any other; 0, the default, waits for ever
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "wait_for_pods")]
    wait_for_pods_timeout: Option<SignedDuration>,
}

impl PodWaitFlags {
    pub fn wait(&self) -> Option<PodWait> {
        let timeout = self.wait_for_pods_timeout.filter(|timeout| !timeout.is_zero());
        Some(PodWait::new(self.wait_for_pods.clone()?, timeout))
    }
}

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
    #[command(flatten)]
    pods: PodWaitFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let writer = WriteCommand::open_timed(
            session,
            "drain",
            self.write,
            self.hold.terms.holder.holder.clone(),
            self.timeout,
        )
        .await?;
        let (filters, removal) = self.drain.rules();
        let drain = |node, caller: &_| {
            Drain::new(self.hold.take(node, caller), filters.clone(), removal).after(self.pods.wait())
        };
        writer.without_undo().on_each(&self.nodes, drain).await
    }
}
