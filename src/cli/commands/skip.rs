//! `skip` and `unskip`: the upgrade's skip label.

use anyhow::Result;

use crate::cli::arguments::{Nodes, ReasonFlag, TermsFlags, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::rules::upgrade::Driver;
use crate::transition::{Holder, Skip, Unskip};

pub(super) const HELP: &str = "\
Keep a driver upgrade from beginning on a node

Examples:
  # Keep a node on its present drivers
  kubectl nodemaint skip gpu-32

  # Only the network driver
  kubectl nodemaint skip gpu-32 --driver ofed

  # Stop a bad driver everywhere, under a name that status and why show
  kubectl nodemaint skip -l nvidia.com/gpu.present=true --holder freeze --reason 'driver 580 hangs' --for 3d";

pub(super) const UNSKIP_HELP: &str = "\
Let a skipped node be upgraded again

It ends your own skip, or else the one that has no name. The label stays while the node has
another skip or a hold.

Examples:
  # Undo a skip, or a retry --abort
  kubectl nodemaint unskip gpu-32

  # End one named skip, and leave the others
  kubectl nodemaint unskip -l nvidia.com/gpu.present=true --holder freeze

  # Upgrade a node while it is held
  kubectl nodemaint unskip gpu-32 --override hold/hw-team";

#[derive(clap::Args)]
struct SkipTarget {
    #[command(flatten)]
    nodes: Nodes,
    /// Only this driver's upgrade [default: each that the node has]
    #[arg(long)]
    driver: Option<Driver>,
}

#[derive(clap::Args)]
#[command(
    mut_arg("reason", |arg| arg.help("Why, for whoever finds the skip")),
    mut_arg("holder", |arg| arg.help("The name of the skip [default with --reason or --for: your API user's name]")),
    mut_arg("lifetime", |arg| arg.help("How long it should last. After that doctor reports it; it never ends by itself"))
)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    target: SkipTarget,
    #[command(flatten)]
    terms: TermsFlags,
    #[command(flatten)]
    write: WriteFlags,
}

#[derive(clap::Args)]
pub(in crate::cli) struct UnskipArgs {
    #[command(flatten)]
    target: SkipTarget,
    /// End only the skip of this name
    #[arg(long, value_name = "NAME")]
    holder: Option<Holder>,
    /// Let the upgrade start under this hold, by its id as `why` shows it; may be repeated
    #[arg(long = "override", value_name = "CLAIM")]
    claims: Vec<String>,
    #[command(flatten)]
    reason: ReasonFlag,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let writer =
            WriteCommand::open(session, "skip", self.write, self.terms.holder.holder.clone()).await?;
        let name = self.terms.are_given().then(|| self.terms.terms(&writer.caller));
        let SkipTarget { nodes, driver } = self.target;
        writer
            .on_each(&nodes, |node, caller| Skip::new(node, driver, caller.clone()).named(name.clone()))
            .await
    }
}

impl UnskipArgs {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let writer =
            WriteCommand::open(session, "unskip", self.write, self.holder).await?.because(self.reason);
        let SkipTarget { nodes, driver } = self.target;
        writer
            .on_each(&nodes, |node, caller| {
                Unskip::new(node, driver, caller.clone()).overriding(self.claims.clone())
            })
            .await
    }
}
