//! A file for each command: its arguments, its help and its table.

mod completion;
mod cordon;
mod doctor;
mod drain;
mod history;
mod policy;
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

#[derive(clap::Subcommand)]
pub(super) enum Command {
    #[command(long_about = status::HELP)]
    Status(status::Args),
    #[command(long_about = why::HELP)]
    Why(why::Args),
    #[command(long_about = doctor::HELP)]
    Doctor(doctor::Args),
    #[command(long_about = reset::HELP)]
    Reset(reset::Args),
    #[command(long_about = cordon::HELP)]
    Cordon(cordon::Args),
    #[command(long_about = drain::HELP)]
    Drain(drain::Args),
    #[command(long_about = uncordon::HELP)]
    Uncordon(uncordon::Args),
    #[command(long_about = run::HELP)]
    Run(Box<run::Args>),
    #[command(long_about = wait::HELP)]
    Wait(wait::Args),
    #[command(subcommand, long_about = requestors::HELP)]
    Requestors(requestors::Command),
    #[command(subcommand, long_about = pool::HELP)]
    Pool(pool::Command),
    #[command(long_about = step::HELP)]
    Step(step::Args),
    #[command(long_about = retry::HELP)]
    Retry(retry::Args),
    #[command(long_about = skip::HELP)]
    Skip(skip::Args),
    #[command(long_about = skip::UNSKIP_HELP)]
    Unskip(skip::UnskipArgs),
    #[command(long_about = states::HELP)]
    States(states::Args),
    #[command(long_about = policy::HELP)]
    Policy(policy::Args),
    #[command(long_about = history::HELP)]
    History(history::Args),
    #[command(long_about = undo::HELP)]
    Undo(undo::Args),
    #[command(long_about = snapshot::HELP)]
    Snapshot(snapshot::Args),
    #[command(long_about = completion::HELP)]
    Completion,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        if session.format == Format::Mermaid && !matches!(self, Command::States(_)) {
            let message = "only states takes -o mermaid; the formats here are wide, json, yaml and name";
            return Err(Failure::usage(message).into());
        }
        if session.format == Format::Prometheus && !matches!(self, Command::Status(_) | Command::Doctor(_)) {
            let message =
                "only status and doctor take -o prometheus; the formats here are wide, json, yaml and name";
            return Err(Failure::usage(message).into());
        }
        session.terminal.is_wide.set(session.is_wide());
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
            Command::Skip(args) => args.run(session).await,
            Command::Unskip(args) => args.run(session).await,
            Command::States(args) => args.run(session),
            Command::Policy(args) => args.run(session).await,
            Command::History(args) => args.run(session).await,
            Command::Undo(args) => args.run(session).await,
            Command::Snapshot(args) => args.run(session).await,
            Command::Completion => Ok(completion::run(session)),
        }
    }
}
