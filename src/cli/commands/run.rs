//! `run`: holds each node while a command runs for it.

mod progress;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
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
use crate::engine::{
    Runbook, Scripts, mistake_in_a_shell_line, new_run_id, require_a_supported_platform, slow_hash,
    texts_of_the_scripts,
};
use crate::plan::Hint;
use crate::snapshot::Selector;
use crate::transition::{
    Budgets, Caller, Job, MaxUnavailable, PerLabel, Report, RunOptions, RunRequest, Targets,
};
use crate::words::duration;
use progress::ProgressBoard;

pub(super) const HELP: &str = "\
Hold each node while a command runs for it, a few nodes at a time

The command runs here, with the node's name in $NODE. A node is released once the command has succeeded
and the node is back; after a failure it stays held. To go on after any stop, run the same command again.

Examples:
  # Reboot one node
  kubectl nodemaint run gpu-07 --reason reboot --drain --reboot -- sh -c 'ssh $NODE sudo reboot'

  # Firmware across a fleet: five at a time, one in each rack
  kubectl nodemaint run -l gpu=h100 --reason 'BMC 2.4' --drain --max-parallel 5 --per rack -- ./flash.sh";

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

const BUDGETS: &str = "Budgets and brakes";
const AFTER: &str = "After the command";
const AGAIN: &str = "Other parties, and running again";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// Drain each node before its command
    #[arg(long = "drain")]
    drains: bool,
    /// The command reboots the node, so release it only once its boot id has changed
    #[arg(long)]
    reboot: bool,
    /// How many nodes to work on at once
    #[arg(long, value_name = "N", default_value = "1")]
    max_parallel: std::num::NonZeroUsize,
    /// Append the command's output to NODE.log in this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    log_dir: Option<PathBuf>,
    #[command(flatten)]
    hold: HoldFlags,
    #[command(flatten)]
    write: WriteFlags,
    /// The command and its arguments
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
    /// Leave no more of the selected nodes cordoned, claimed or not Ready, by anyone. Failed nodes count
    #[arg(long, value_name = "N|N%", help_heading = BUDGETS)]
    max_unavailable: Option<MaxUnavailable>,
    /// The same for each value of this node label, over all of the cluster's nodes; N is 1 by default; may be repeated
    #[arg(long, value_name = "LABEL[=N]", help_heading = BUDGETS)]
    per: Vec<PerLabel>,
    /// Begin no further command after this many nodes have failed; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = BUDGETS)]
    max_failures: usize,
    /// Begin no node later than this; those under way finish. Exit 4 if some are left
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = BUDGETS)]
    start_within: Option<SignedDuration>,
    /// A shell command to run with $NODE before each hold, drain and command. Exit 0 lets it begin, and 75 means "not now"
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = BUDGETS)]
    gate: Option<String>,
    /// Stop a command, a gate or a --verify that takes longer, which fails its node; 0, the default, is no limit
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = BUDGETS)]
    command_timeout: Option<SignedDuration>,
    #[command(flatten, next_help_heading = BUDGETS)]
    timeout: Timeout,
    /// A shell command to run with $NODE once the node is back. Exit 0 releases it, and 75 means "ask again"
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = AFTER)]
    verify: Option<String>,
    /// Release a node only once its kubelet is heard from this long after the command, or it has rebooted; 0 is off
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "45s", help_heading = AFTER)]
    settle: SignedDuration,
    /// Fail a node that is not back after this long; 0 is no limit
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "1h", help_heading = AFTER)]
    ready_timeout: SignedDuration,
    /// Label each node that is done, and skip those that have the label
    #[arg(long, value_name = "KEY=VALUE", value_parser = label, help_heading = AFTER)]
    done_label: Option<(String, String)>,
    /// Work on a node beside this claim, instead of waiting for it or leaving the node out; may be repeated
    #[arg(long, value_name = "CLAIM", help_heading = AGAIN)]
    share: Vec<String>,
    /// Begin the rollout anew, and repeat the command where it has succeeded. Nodes with the done label stay done
    #[arg(long, help_heading = AGAIN)]
    restart: bool,
    /// Take over from a silent run on another computer. First make sure that its commands have ended
    #[arg(long = "override", value_name = "CLAIM", num_args = 0..=1, help_heading = AGAIN)]
    overrides: Option<Option<String>>,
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
    if let Some((variable, _secret)) = program.to_string_lossy().split_once('=') {
        let message = format!(
            "the command begins by setting {variable}, which only a shell can do. Nothing was changed."
        );
        return Err(Failure::error(Report::new(message).hint(Hint::advice("put env before it"))));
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

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        require_a_supported_platform().map_err(|why| Failure::error(Report::new(why)))?;
        if let Some(flag) = self.drain.first_given().filter(|_| !self.drains) {
            return Err(
                Failure::usage(format!("{flag} is a flag of a drain; add --drain, or leave it out")).into()
            );
        }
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
        let targets =
            writer.targets_without_pools(&self.nodes, |node, caller| self.hold.take(node, caller)).await?;
        let caller = writer.caller.clone();
        let options = self.options(&targets, &caller, &program, &arguments)?;
        let request = RunRequest { targets, options, take: &|node| self.hold.take(node, &caller) };
        let (migration, plan) = writer.plan_a_run(&request).await?;
        plan.notes.iter().for_each(|note| session.terminal.err().line(note));
        let scripts = Scripts {
            program,
            arguments,
            shows_arguments: io::stderr().is_terminal() && io::stdout().is_terminal(),
            gate: self.gate,
            verify: self.verify,
            timeout: self.command_timeout.and_then(limit).map(SignedDuration::unsigned_abs),
            log_dir: self.log_dir,
            handover: session
                .source()
                .await?
                .cluster()
                .map(|cluster| cluster.handover(&session.connection.options())),
            max_parallel: self.max_parallel.get(),
            board: Rc::new(ProgressBoard::new(session, plan.size())),
        };
        writer.run_book(Runbook { plan, scripts, migration }).await
    }

    fn options(
        &self,
        targets: &Targets,
        caller: &Caller,
        program: &OsStr,
        arguments: &[OsString],
    ) -> Result<RunOptions, Failure> {
        let own = caller.claim().to_string();
        if let Some(Some(other)) =
            self.overrides.as_ref().filter(|given| given.as_ref().is_some_and(|id| *id != own))
        {
            return Err(Failure::usage(format!(
                "run overrides only an earlier run of its own hold, {own}, and not {other}; --share works beside another claim"
            )));
        }
        let Some(reason) = self.hold.terms.terms(caller).reason else {
            return Err(Failure::usage("run needs a --reason, for whoever finds its holds"));
        };
        let words: Vec<&[u8]> = self.command.iter().map(|word| word.as_encoded_bytes()).collect();
        let job = Job::new(caller.holder(), &reason.to_string(), self.done_label.clone(), &words, slow_hash);
        Ok(RunOptions {
            id: new_run_id(),
            job: Arc::new(job.with_scripts(&texts_of_the_scripts(program, arguments))),
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            selector: match targets {
                Targets::Named(_) => None,
                Targets::Matching(selector) => Some(selector.clone()),
            },
            drain: self.drains.then(|| self.drain.rules()),
            pod_wait: self.pods.wait(),
            overrides: self.overrides.is_some(),
            exclusive: self.hold.exclusive,
            shares: self.share.clone(),
            restart: self.restart,
            budgets: Budgets::new(self.max_unavailable, self.per.clone()),
            max_parallel: self.max_parallel.get(),
            max_failures: self.max_failures,
            start_within: self.start_within,
            timeout: self.timeout.limit().and_then(|limit| limit.try_into().ok()),
            has_a_gate: self.gate.is_some(),
            has_a_verify: self.verify.is_some(),
            reboots: self.reboot,
            settle: self.settle,
            ready_timeout: limit(self.ready_timeout),
        })
    }
}

/// 0 is no limit.
fn limit(given: SignedDuration) -> Option<SignedDuration> {
    (!given.is_zero()).then_some(given)
}
