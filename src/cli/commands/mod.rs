//! A file for each command: its arguments, its help and its table.

mod completion;
mod cordon;
mod doctor;
mod drain;
mod history;
mod pool;
mod requestors;
mod reset;
mod retry;
mod run;
mod skip;
mod snapshot;
mod states;
mod status;
mod step;
mod uncordon;
mod undo;
mod wait;
mod why;

use anyhow::Result;

use super::document::Format;
use super::failure::{Exit, Failure};
use super::session::Session;
pub(super) use status::held_by;
pub(super) use why::claims_table;

/// The first line of a command's help, for the list of commands.
fn purpose(help: &'static str) -> &'static str {
    help.lines().next().unwrap_or_default()
}

#[derive(clap::Subcommand)]
pub(super) enum Command {
    #[command(about = purpose(status::HELP), long_about = status::HELP)]
    Status(status::Args),
    #[command(about = purpose(why::HELP), long_about = why::HELP)]
    Why(why::Args),
    #[command(about = purpose(doctor::HELP), long_about = doctor::HELP)]
    Doctor(doctor::Args),
    #[command(about = purpose(reset::HELP), long_about = reset::HELP)]
    Reset(reset::Args),
    #[command(about = purpose(cordon::HELP), long_about = cordon::HELP)]
    Cordon(cordon::Args),
    #[command(about = purpose(drain::HELP), long_about = drain::HELP)]
    Drain(drain::Args),
    #[command(about = purpose(uncordon::HELP), long_about = uncordon::HELP)]
    Uncordon(uncordon::Args),
    #[command(about = purpose(run::HELP), long_about = run::HELP)]
    Run(run::Args),
    #[command(about = purpose(wait::HELP), long_about = wait::HELP)]
    Wait(wait::Args),
    #[command(subcommand, about = purpose(requestors::HELP), long_about = requestors::HELP)]
    Requestors(requestors::Command),
    #[command(subcommand, about = purpose(pool::HELP), long_about = pool::HELP)]
    Pool(pool::Command),
    #[command(about = purpose(step::HELP), long_about = step::HELP)]
    Step(step::Args),
    #[command(about = purpose(retry::HELP), long_about = retry::HELP)]
    Retry(retry::Args),
    #[command(about = purpose(skip::HELP), long_about = skip::HELP)]
    Skip(skip::Args),
    #[command(about = purpose(skip::UNSKIP_HELP), long_about = skip::UNSKIP_HELP)]
    Unskip(skip::Args),
    #[command(about = purpose(states::HELP), long_about = states::HELP)]
    States(states::Args),
    #[command(about = purpose(history::HELP), long_about = history::HELP)]
    History(history::Args),
    #[command(about = purpose(undo::HELP), long_about = undo::HELP)]
    Undo(undo::Args),
    #[command(about = purpose(snapshot::HELP), long_about = snapshot::HELP)]
    Snapshot(snapshot::Args),
    #[command(about = purpose(completion::HELP), long_about = completion::HELP)]
    Completion,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        if session.format == Format::Mermaid && !matches!(self, Command::States(_)) {
            return Err(Failure::usage(
                "only states takes -o mermaid; the formats here are wide, json, yaml and name",
            )
            .into());
        }
        match self {
            Command::Status(args) => args.run(session).await,
            Command::Why(args) => args.run(session).await,
            Command::Doctor(args) => args.run(session).await,
            Command::Reset(args) => args.run(session).await,
            Command::Cordon(args) => args.run(session).await,
            Command::Drain(args) => args.run(session).await,
            Command::Uncordon(args) => args.run(session).await,
            Command::Run(args) => args.run(session).await,
            Command::Wait(args) => args.run(session).await,
            Command::Requestors(command) => command.run(session).await,
            Command::Pool(command) => command.run(session).await,
            Command::Step(args) => args.run(session).await,
            Command::Retry(args) => args.run(session).await,
            Command::Skip(args) => args.run(true, session).await,
            Command::Unskip(args) => args.run(false, session).await,
            Command::States(args) => args.run(session),
            Command::History(args) => args.run(session).await,
            Command::Undo(args) => args.run(session).await,
            Command::Snapshot(args) => args.run(session).await,
            Command::Completion => Ok(completion::run(session)),
        }
    }
}
