//! `step`: moves a driver upgrade by hand.

use anyhow::Result;

use crate::cli::arguments::{DriverFlag, Nodes, ReasonFlag, Timeout, WriteFlags, state};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::rules::upgrade::State;
use crate::transition::{Goal, Step};

pub(super) const HELP: &str = "\
Do all that one pass of the upgrade controller would do to a node

It follows the cluster's own upgrade policy, and leaves other parties' cordons on. A node that must
wait is exit 4, with what it waits for. --until waits instead, unless only a person can end the wait.

Examples:
  # One step
  kubectl nodemaint step gpu-32

  # The whole upgrade, while the operator is down
  kubectl nodemaint step gpu-32 --until upgrade-done --timeout 30m

  # Go ahead without a free slot; the plan names what is waived
  kubectl nodemaint step gpu-32 --to cordon-required";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    driver: DriverFlag,
    /// Take the edge to this state, whatever it waits for
    #[arg(long, value_name = "STATE", value_parser = state, conflicts_with = "until")]
    to: Option<State>,
    /// Show the route to this state, then follow it
    #[arg(long, value_name = "STATE", value_parser = state)]
    until: Option<State>,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    reason: ReasonFlag,
    #[command(flatten)]
    write: WriteFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let goal = Goal::of(self.to, self.until);
        let writer = WriteCommand::open_timed(session, "step", self.write, None, self.timeout).await?;
        writer
            .because(self.reason)
            .on_each(&self.nodes, |node, caller| Step::new(node, self.driver.driver, goal, caller.clone()))
            .await
    }
}
