//! `run`: holds each node while a command runs for it.

mod progress;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use jiff::SignedDuration;

use super::drain::PodWaitFlags;
use crate::cli::arguments::{DrainFlags, HoldFlags, Nodes, Timeout, WriteFlags};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::cluster::Handover;
use crate::engine::{Runbook, mistake_in_the_gate, new_run_id};
use crate::plan::Hint;
use crate::snapshot::{Selector, View};
use crate::transition::{Budgets, MaxUnavailable, NodeRun, PerLabel, Report, RunOptions, Stop, Targets};
use crate::words::{count, duration};
use progress::ProgressBoard;

pub(super) const HELP: &str = "\
Hold each node while a command runs for it, a few nodes at a time

The command runs here, with the node's name in $NODE and the holder in $NODEMAINT_HOLDER. If someone
lifts the cordon meanwhile, it is put back. Once the command has succeeded and the node is Ready,
the hold is released; after a failure it stays. Nodes with the done label are skipped, so running
again resumes.

The first Ctrl-C begins no further node, and lets running commands finish. A second one stops them.

Examples:
  # Firmware across a fleet: five at a time, one in each rack, once its training jobs have ended
  kubectl nodemaint run -l nvidia.com/gpu.present=true --holder firmware --reason 'BMC 2.4' --drain \\
      --max-parallel 5 --max-unavailable 10% --per example.com/rack --wait-for-pods app=training \\
      --max-failures 2 --done-label example.com/bmc=2.4 -- ./flash.sh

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
    /// How many nodes to work on at once. Failed nodes stay held on top of these; --max-unavailable counts them too
    #[arg(long, value_name = "N", default_value = "1")]
    max_parallel: std::num::NonZeroUsize,
    /// Begin no node that would leave more of the selected nodes cordoned, claimed or not Ready, by anyone
    #[arg(long, value_name = "N|N%")]
    max_unavailable: Option<MaxUnavailable>,
    /// The same for each value of this node label, over all of the cluster's nodes; N is 1 by default; may be repeated
    #[arg(long, value_name = "LABEL[=N]")]
    per: Vec<PerLabel>,
    /// Begin no node later than this; those under way finish. Exit 4 if some are left
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    start_within: Option<SignedDuration>,
    /// A shell command to run with $NODE before each hold. Exit 0 lets the node begin, and 75 means "not now"
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    gate: Option<String>,
    /// Stop a command or a gate that takes longer, which fails its node; 0, the default, is no limit
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    command_timeout: Option<SignedDuration>,
    /// Append the command's output to NODE.log in this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    log_dir: Option<PathBuf>,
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
    command: Vec<OsString>,
    #[command(flatten)]
    drain: DrainFlags,
    #[command(flatten)]
    pods: PodWaitFlags,
}

/// A typo must not cost a drain.
fn require_executable(program: &OsStr) -> Result<(), Failure> {
    if which::which(program).is_ok() {
        return Ok(());
    }
    let message =
        format!("cannot run {}: there is no such executable file. Nothing was changed.", program.display());
    let is_a_path = Path::new(program).components().count() > 1;
    let hint = Hint::advice(if is_a_path {
        "check the path, and that the file is executable (chmod +x)"
    } else {
        "name a program on your PATH, or put ./ before a file in this folder"
    });
    Err(Failure::error(Report::new(message).hint(hint)))
}

async fn handover(session: &Session) -> Result<Option<Handover>> {
    let Some(cluster) = session.source().await?.cluster() else { return Ok(None) };
    let warn = |error: &std::io::Error| {
        let place = session.place();
        session.terminal.warn(&format!(
            "the command's own kubectl may not reach {place}: no kubeconfig can be written for it ({error})"
        ));
    };
    Ok(cluster.handover(&session.connection.options()).inspect_err(warn).ok())
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut words = self.command.iter().cloned();
        let program = words.next().unwrap_or_default();
        require_executable(&program)?;
        if let Some(why) = self.gate.as_deref().and_then(mistake_in_the_gate) {
            let message = format!("the gate cannot be run: {why}. Nothing was changed.");
            return Err(Failure::error(Report::new(message)).into());
        }
        let holder = self.hold.terms.holder.holder.clone();
        let mut writer =
            WriteCommand::open_timed(session, "run", self.write.clone(), holder, self.timeout.clone())
                .await?;
        let selected = writer.nodes(&self.nodes, |node, caller| self.hold.take(node, caller)).await?;
        let names = selected.iter().map(|node| node.name.clone()).collect();
        let budgets = Budgets::new(names, self.max_unavailable, self.per.clone());
        let work = Arc::new(RunOptions {
            id: new_run_id(),
            drain: self.drains.then(|| self.drain.rules()),
            pod_wait: self.pods.wait(),
            done_label: self.done_label.clone(),
        });
        let (total, targets, caller) = (selected.len(), Targets::Named(selected), writer.caller.clone());
        let plan = |view: &View| -> Result<Vec<NodeRun>, Stop> {
            let nodes = targets.resolve(view)?;
            budgets.check(view)?;
            let takes = nodes.into_iter().map(|node| self.hold.take(node.reference(), &caller));
            Ok(takes.filter_map(|take| NodeRun::plan(take, &work, view)).collect())
        };
        let nodes = writer.ask(plan).await?;
        if nodes.len() < total {
            session
                .terminal
                .err()
                .line(&format!("Skipping {} with the done label.", count(total - nodes.len(), "node")));
        }
        let board = Rc::new(ProgressBoard::new(session, nodes.len()));
        let command_timeout = self.command_timeout.filter(|limit| !limit.is_zero());
        let book = Runbook {
            nodes,
            program,
            arguments: words.collect(),
            gate: self.gate,
            command_timeout: command_timeout.map(SignedDuration::unsigned_abs),
            log_dir: self.log_dir,
            handover: handover(session).await?,
            max_parallel: self.max_parallel.get(),
            budgets,
            max_failures: self.max_failures,
            start_within: self.start_within.map(SignedDuration::unsigned_abs),
            board,
        };
        writer.run_book(book).await
    }
}
