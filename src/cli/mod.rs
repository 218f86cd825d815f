//! Arguments, prompts and tables. Nothing here decides anything about a node.

mod arguments;
mod commands;
mod connection;
mod document;
mod failure;
mod session;
mod table;
mod terminal;
mod write;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use connection::ConnectionFlags;
use document::Format;
use failure::Exit;
use session::Session;

const EXAMPLES: &str = "\
Tell who holds a cordoned node and why, and change it without taking it from anyone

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
#[command(name = "kubectl-nodemaint", bin_name = "kubectl nodemaint", version, about = EXAMPLES)]
#[command(max_term_width = 110, args_override_self = true)]
#[command(
    after_help = "Exit codes: 0 done or nothing to do, 1 error, 2 usage, 3 refused, 4 still waiting, 5 doctor has findings"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Input and output")]
struct GlobalFlags {
    /// Output format: wide, json, yaml or name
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
    /// Accepted as kubectl's is: every namespace is searched unless -n is given
    #[arg(short = 'A', long, global = true, hide = true)]
    all_namespaces: bool,
}

/// Runs `kubectl nodemaint` with the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let session = Session::new(cli.global, cli.connection);
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = tokio::task::LocalSet::new().block_on(&runtime, cli.command.run(&session));
        // A name lookup that is stuck must not hold up the exit.
        runtime.shutdown_background();
        result
    };
    let exit = run().unwrap_or_else(|error| failure::explain(&error, &session));
    session.conclude(exit).into()
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        ExitCode::from(exit as u8)
    }
}
