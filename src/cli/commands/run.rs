//! `run`: holds each node while a command runs for it.

use anyhow::Result;

use crate::cli::arguments::{DrainFlags, HoldFlags, Nodes, Timeout, WriteFlags};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::write::Writer;
use crate::engine::Runbook;
use crate::plan::Hint;
use crate::snapshot::{Selector, View};
use crate::transition::{Report, RunSteps, Stop, Targets};

pub(super) const HELP: &str = "\
Hold each node while a command runs for it, a few nodes at a time

The command runs here, with the node's name in $NODE. If someone lifts the cordon meanwhile, it is
put back. Once the command has succeeded and the node is Ready, the hold is released; after a
failure it stays. Nodes with the done label are skipped, so running again resumes.

Examples:
  # Firmware across a fleet, five at a time, stopping after two failures
  kubectl nodemaint run -l nvidia.com/gpu.present=true --holder firmware --reason 'BMC 2.4' --drain \\
      --max-parallel 5 --max-failures 2 --done-label example.com/bmc=2.4 -- ./flash.sh

  # Reboot one node
  kubectl nodemaint run gpu-07 --reason reboot --drain -- sh -c './reboot-and-wait.sh $NODE'";

/// Checked in full here, since the label is first written after the command has run.
fn label(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| name.len() <= 63 && name.trim_matches(['-', '_', '.']) == name;
    let is_prefix = |prefix: &str| {
        prefix.len() <= 253
            && prefix.split('.').all(|part| !part.is_empty() && is_name(part))
            && !prefix.contains(|c: char| c == '_' || c.is_uppercase())
    };
    let is_valid = |(key, value): &(&str, &str)| {
        let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
        text.parse() == Ok(Selector::equals(key, value))
            && is_prefix(prefix)
            && is_name(name)
            && is_name(value)
    };
    let (key, value) = text
        .split_once('=')
        .filter(is_valid)
        .ok_or("expected a valid label, such as example.com/firmware=2.4")?;
    Ok((key.to_owned(), value.to_owned()))
}

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    #[command(flatten)]
    hold: HoldFlags,
    /// Drain each node before its command
    #[arg(long = "drain")]
    drains: bool,
    /// How many nodes to hold at once
    #[arg(long, value_name = "N", default_value = "1")]
    max_parallel: std::num::NonZeroUsize,
    /// Begin no further node after this many have failed; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 1)]
    max_failures: usize,
    /// Label each node whose command succeeded, and skip those that have the label
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    done_label: Option<(String, String)>,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    write: WriteFlags,
    /// The command and its arguments
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<std::ffi::OsString>,
    #[command(flatten)]
    drain: DrainFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut command = self.command.into_iter();
        let program = command.next().unwrap_or_default();
        // A typo must not cost a drain.
        if which::which(&program).is_err() {
            let message = format!(
                "cannot run {}: there is no such executable file. Nothing was changed.",
                program.display()
            );
            let is_a_path = std::path::Path::new(&program).components().count() > 1;
            let hint = Hint::advice(if is_a_path {
                "check the path, and that the file is executable (chmod +x)"
            } else {
                "name a program on your PATH, or put ./ before a file in this folder"
            });
            return Err(Failure::error(Report::new(message).hint(hint)).into());
        }
        let mut writer = Writer::open_timed(
            session,
            "run",
            self.write,
            self.hold.terms.holder.holder.clone(),
            self.timeout,
        )
        .await?;
        let nodes = writer.nodes(&self.nodes, |node, caller| self.hold.take(node, caller)).await?;
        let (nodes, caller) = (Targets::Named(nodes), writer.caller.clone());
        let plan = |view: &View| -> Result<Vec<Option<RunSteps>>, Stop> {
            let steps = |node| {
                RunSteps::plan(
                    self.hold.take(node, &caller),
                    self.drains.then(|| self.drain.rules()),
                    self.done_label.as_ref(),
                    view,
                )
            };
            Ok(nodes.resolve(view)?.into_iter().map(|node| steps(node.reference())).collect())
        };
        let nodes = writer.ask(plan).await?;
        let done = nodes.iter().filter(|steps| steps.is_none()).count();
        if done > 0 {
            session
                .terminal
                .err()
                .line(&format!("Skipping {} with the done label.", crate::words::count(done, "node")));
        }
        let book = Runbook {
            nodes: nodes.into_iter().flatten().collect(),
            program,
            arguments: command.collect(),
            max_parallel: self.max_parallel.get(),
            max_failures: self.max_failures,
            keep_stdout: !session.format.is_for_people(),
        };
        writer.run_book(book).await
    }
}
