//! Arguments, prompts and tables. Nothing here decides anything about a node.

#[cfg(test)]
mod advice_tests;
mod alike;
mod arguments;
mod cells;
mod commands;
mod complete;
mod complete_names;
mod config_file;
mod connection;
mod contexts;
mod document;
mod dump_warnings;
mod effects;
mod failure;
mod help;
mod kubectl_flags;
mod prometheus;
mod recheck;
#[cfg(test)]
mod reference;
mod session;
mod table;
mod terminal;
mod write;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::engine::{SUPERVISOR_ENTRY, supervise};
use commands::TopLevelCommand;
use connection::ConnectionFlags;
use document::Format;
use failure::Exit;
use session::Session;

const HELP: &str = "\
Tell who holds a cordoned node and why, and change it without taking it from anyone

A command that writes shows its plan and asks first. At a terminal, if you name no node or pool,
it lets you pick from those that it could act on.

Examples:
  # See the nodes that need attention, on an example fleet
  kubectl nodemaint status --demo

  # Find out who holds a node, and free it if provably nobody does
  kubectl nodemaint why gpu-07
  kubectl nodemaint reset gpu-07

  # Take a node out of service under your own name, and give it back
  kubectl nodemaint drain gpu-07 --reason 'replace GPU 3'
  kubectl nodemaint uncordon gpu-07";

#[derive(Parser)]
#[command(name = "kubectl-nodemaint", bin_name = "kubectl nodemaint", version, long_about = HELP)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: TopLevelCommand,
    #[command(flatten)]
    global: GlobalFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Input and output")]
struct GlobalFlags {
    /// Output format: wide, json, yaml or name; for status and doctor, also prometheus
    #[arg(short, long, global = true, value_name = "FORMAT", value_parser = Format::parse)]
    output: Option<Format>,
    /// Leave out the table's header and the summary around it
    #[arg(long, global = true)]
    no_headers: bool,
    /// Read a file, folder or archive instead of a cluster; - is stdin. A write is then a dry run
    #[arg(short, long, global = true, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Read a built-in example fleet instead of a cluster
    #[arg(long, global = true, conflicts_with = "filename")]
    demo: bool,
    /// Read the declared programs from this file instead of the cluster's ConfigMap
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Accepted as kubectl's is: every namespace is searched unless -n is given
    #[arg(short = 'A', long, global = true, hide = true)]
    all_namespaces: bool,
    /// Accepted as kubectl's is: a folder is always read in full
    #[arg(short = 'R', long, global = true, hide = true)]
    recursive: bool,
}

impl GlobalFlags {
    /// `-f a,b` is two paths, as for kubectl, unless a file has that very name.
    fn paths(&self) -> Vec<PathBuf> {
        let split = |path: &PathBuf| match path.to_str() {
            Some(list) if !path.exists() => list.split(',').map(PathBuf::from).collect(),
            _ => vec![path.clone()],
        };
        self.filename.iter().flat_map(split).collect()
    }
}

fn command() -> clap::Command {
    help::with_summaries(Cli::command())
}

fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, work);
    // A name lookup that is stuck must not hold up the exit.
    runtime.shutdown_background();
    Ok(result)
}

/// Runs `kubectl nodemaint` with the process's arguments.
pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    let first = words.next().unwrap_or_default();
    if first == complete::ENTRY {
        complete::print(words.collect());
        return Exit::Done.into();
    }
    if first == SUPERVISOR_ENTRY {
        return supervise();
    }
    let command = help::with_layout(command());
    let words = kubectl_flags::respell(&command, std::env::args_os());
    let matches = command.get_matches_from(words);
    if arguments::mixes_names_and_a_selector(&matches) {
        let message = "names cannot be used with --selector; give one or the other\n";
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let session = Session::new(cli.global, cli.connection);
    let run = || block_on(cli.command.run(&session))?;
    let exit = run().unwrap_or_else(|error| failure::explain(&error, &session.terminal, &session.shell));
    session.conclude(exit).into()
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        ExitCode::from(exit as u8)
    }
}
