//! `run`: holds each node while a command runs for it.

mod progress;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use jiff::SignedDuration;

use super::drain::PodWaitFlags;
use crate::claim::rollout::RolloutNote;
use crate::cli::arguments::{DrainFlags, HoldFlags, Nodes, Timeout, WriteFlags};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::cluster::{Cluster, Handover};
use crate::engine::{RolloutFile, Runbook, Scripts, mistake_in_a_shell_line, new_run_id};
use crate::plan::Hint;
use crate::snapshot::{ObjectRef, Selector};
use crate::transition::{Budgets, Caller, MaxUnavailable, PerLabel, Report, RunOptions, RunPlan};
use crate::words::{digest, duration, join};
use progress::ProgressBoard;

pub(super) const HELP: &str = "\
Hold each node while a command runs for it, a few nodes at a time

The command runs here, with the node's name in $NODE and the holder in $NODEMAINT_HOLDER. If someone
lifts the cordon meanwhile, it is put back. The hold is released once the command has succeeded, and
the node is back and no less fit; after a failure it stays. Running again continues the rollout.

A node that a controller or another run is at work on is waited for. One that a person holds, or that
cannot be drained, is left out.

The first Ctrl-C begins no further node, and lets running commands finish. A second one stops them.

Examples:
  # Firmware across a fleet: five at a time, one in each rack, once its training jobs have ended
  kubectl nodemaint run -l nvidia.com/gpu.present=true --holder firmware --reason 'BMC 2.4' --drain \\
      --max-parallel 5 --max-unavailable 10% --per example.com/rack --wait-for-pods app=training \\
      --max-failures 2 --done-label example.com/bmc=2.4 -- ./flash.sh

  # Reboot one node
  kubectl nodemaint run gpu-07 --reason reboot --drain --reboot -- sh -c 'ssh $NODE sudo reboot'";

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
    /// Stop a command, a gate or a --verify that takes longer, which fails its node; 0, the default, is no limit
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
    /// Work on a node beside this claim, instead of waiting for it or leaving the node out; may be repeated
    #[arg(long, value_name = "CLAIM")]
    share: Vec<String>,
    /// Begin the rollout anew, and repeat the command where it has succeeded. Nodes with the done label stay done
    #[arg(long)]
    restart: bool,
    /// Release a node only once its boot id has changed
    #[arg(long, help_heading = "After the command")]
    reboot: bool,
    /// Release a node only once its kubelet has renewed its Lease this long after the command; 0 is off
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "15s", help_heading = "After the command")]
    settle: SignedDuration,
    /// A shell command to run with $NODE once the node is back. Exit 0 releases it, and 75 means "ask again"
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = "After the command")]
    verify: Option<String>,
    /// Fail a node that is not back after this long; 0, the default, is no limit
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "After the command")]
    ready_timeout: Option<SignedDuration>,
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
    let handover = cluster.handover(&session.connection.options()).inspect_err(warn).ok();
    handover.iter().flat_map(|handover| &handover.warning).for_each(|warning| session.terminal.warn(warning));
    Ok(handover)
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let (program, arguments) =
            self.command.split_first().map(|(one, rest)| (one.clone(), rest.to_vec())).unwrap_or_default();
        require_executable(&program)?;
        for (name, line) in [("the gate", &self.gate), ("--verify", &self.verify)] {
            if let Some(why) = line.as_deref().and_then(mistake_in_a_shell_line) {
                return Err(Failure::error(Report::new(format!(
                    "{name} cannot be run: {why}. Nothing was changed."
                )))
                .into());
            }
        }
        let holder = self.hold.terms.holder.holder.clone();
        let mut writer =
            WriteCommand::open_timed(session, "run", self.write.clone(), holder, self.timeout.clone())
                .await?;
        let selected = writer.nodes(&self.nodes, |node, caller| self.hold.take(node, caller)).await?;
        let options = self.options(&selected, &writer.caller);
        let nodes = self
            .nodes
            .selector
            .as_ref()
            .filter(|selector| !selector.is_empty())
            .map_or_else(|| join(BTreeSet::from_iter(&selected)), Selector::to_string);
        let server = session.source().await?.cluster().map(Cluster::server);
        let file = server.and_then(|server| RolloutFile::of(&[server, &options.rollout.digest, &nodes]));
        let here = file.as_ref().and_then(RolloutFile::read);
        let takes: Vec<_> = selected.into_iter().map(|node| self.hold.take(node, &writer.caller)).collect();
        let plan = writer.ask(|view| RunPlan::new(&takes, &options, here.as_ref(), view)).await?;
        plan.notes.iter().for_each(|note| session.terminal.err().line(note));
        let scripts = Scripts {
            program,
            arguments,
            gate: self.gate,
            verify: self.verify,
            timeout: limit(self.command_timeout).map(SignedDuration::unsigned_abs),
            log_dir: self.log_dir,
            handover: handover(session).await?,
            max_parallel: self.max_parallel.get(),
            board: Rc::new(ProgressBoard::new(session, plan.nodes.len())),
        };
        writer.run_book(Runbook { plan, scripts, file }).await
    }

    fn options(&self, selected: &[ObjectRef], caller: &Caller) -> RunOptions {
        let reason =
            self.hold.terms.terms(caller).reason.map(|reason| reason.to_string()).unwrap_or_default();
        let label = self.done_label.as_ref().map(|(key, value)| format!("{key}={value}")).unwrap_or_default();
        let words = self.command.iter().map(|word| word.as_encoded_bytes());
        let program = self.command.first().and_then(|program| Path::new(program).file_name());
        let names = selected.iter().map(|node| node.name.clone()).collect();
        RunOptions {
            id: new_run_id(),
            rollout: RolloutNote {
                command: program.unwrap_or_default().to_string_lossy().into_owned(),
                digest: digest(
                    [caller.holder(), &reason, &label].map(str::as_bytes).into_iter().chain(words),
                ),
                host: gethostname::gethostname().to_string_lossy().into_owned(),
                ..RolloutNote::default()
            },
            selector: self.nodes.selector.clone().unwrap_or_default(),
            drain: self.drains.then(|| self.drain.rules()),
            pod_wait: self.pods.wait(),
            done_label: self.done_label.clone(),
            exclusive: self.hold.exclusive,
            shares: self.share.clone(),
            restart: self.restart,
            budgets: Budgets::new(names, self.max_unavailable, self.per.clone()),
            max_parallel: self.max_parallel.get(),
            max_failures: self.max_failures,
            start_within: self.start_within,
            timeout: self.timeout.limit().and_then(|limit| limit.try_into().ok()),
            has_a_gate: self.gate.is_some(),
            has_a_verify: self.verify.is_some(),
            reboots: self.reboot,
            settle: self.settle,
            ready_timeout: limit(self.ready_timeout),
        }
    }
}

/// 0 is no limit.
fn limit(given: Option<SignedDuration>) -> Option<SignedDuration> {
    given.filter(|limit| !limit.is_zero())
}
