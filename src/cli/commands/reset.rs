//! `reset`: clears orphaned claims, and lifts the cordon if nobody else holds it.

use anyhow::Result;
use jiff::SignedDuration;

use crate::cli::arguments::{HolderFlag, Nodes, ReasonFlag, WriteFlags, duration};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::plan::Hint;
use crate::transition::{Reset, ResetOptions};

pub(super) const HELP: &str = "\
Clear provably orphaned claims, and uncordon if no other is left

The node stays cordoned while anyone else holds it, or might. With -l or --all, a node that is
unwell is left alone. A pool must be named, since unpausing it can reboot nodes.

Examples:
  # Preview the cleanup of one node
  kubectl nodemaint reset gpu-07 --dry-run

  # Clear its markers, but keep it out of service under a hold of your own
  kubectl nodemaint reset gpu-07 --keep-cordon --reason 'check the driver first'

  # On a schedule: at most 10 nodes that have been cordoned for an hour or more
  kubectl nodemaint reset --all --older-than 1h --max 10

  # A pause that an operator leaked
  kubectl nodemaint reset mcp/worker";

#[derive(clap::Args)]
#[command(mut_arg("names", |arg| arg.help("Nodes, as NAME or node/NAME, and pools, as mcp/NAME")))]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// Every node that has something to clear
    #[arg(long, conflicts_with_all = ["names", "selector"])]
    all: bool,
    /// Take only cordons that are known to be at least this old
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Option<SignedDuration>,
    /// Change at most this many nodes, the longest cordoned first
    #[arg(long, value_name = "N")]
    max: Option<usize>,
    /// Turn the cordon into a hold with your --reason, instead of lifting it
    #[arg(long)]
    keep_cordon: bool,
    #[command(flatten)]
    reason: ReasonFlag,
    #[command(flatten)]
    holder: HolderFlag,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut writer = WriteCommand::open(session, "reset", self.write, self.holder.holder)
            .await?
            .because(self.reason.clone());
        let reason = self.reason.reason.map_or_else(|| "kept by reset --keep-cordon".parse(), Ok)?;
        let keep_cordon = self.keep_cordon.then_some(reason);
        let options = ResetOptions {
            keep_cordon,
            older_than: self.older_than,
            ..ResetOptions::new(writer.caller.clone())
        };
        let reset = |node, _: &_| Reset::named(node, options.clone());
        let targets = if self.all { self.nodes.or_all() } else { writer.targets(&self.nodes, reset).await? };
        let resets = writer.ask(|view| Reset::select(&targets, &options, self.max, view)).await?;
        let pools = match self.all {
            true => session.ask(|view| Ok::<_, Failure>(Reset::orphaned_pauses(view))).await?.value,
            false => Vec::new(),
        };
        let nothing = if pools.is_empty() { "Nothing to reset." } else { "No node to reset." };
        let exit = writer.if_nothing(nothing).apply(resets).await?;
        for pool in &pools {
            let words = format!("The pause of {pool} is orphaned. To unpause can reboot nodes, so name it");
            let command = session.shell.step(&Hint::reset(pool)).command;
            session.terminal.err().ending_in(&words, &command.unwrap_or_default());
        }
        Ok(exit)
    }
}
