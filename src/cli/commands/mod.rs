//! A file for each command: its arguments, its help and its table.

mod check;
mod completion;
mod cordon;
mod doctor;
mod drain;
mod history;
mod options;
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
pub(super) enum TopLevelCommand {
    #[command(long_about = status::HELP)]
    Status(status::Args),
    #[command(long_about = why::HELP)]
    Why(why::Args),
    #[command(long_about = doctor::HELP)]
    Doctor(doctor::Args),
    #[command(long_about = reset::HELP)]
    Reset(reset::Args),
    #[command(long_about = check::HELP)]
    Check(check::Args),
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
    Requestors(requestors::RequestorsCommand),
    #[command(subcommand, long_about = pool::HELP)]
    Pool(pool::PoolCommand),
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
    #[command(long_about = options::HELP)]
    Options,
}

impl TopLevelCommand {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        if session.format == Format::Mermaid && !matches!(self, TopLevelCommand::States(_)) {
            let message = "only states takes -o mermaid; the formats here are wide, json, yaml and name";
            return Err(Failure::usage(message).into());
        }
        if session.format == Format::Prometheus
            && !matches!(self, TopLevelCommand::Status(_) | TopLevelCommand::Doctor(_))
        {
            let message =
                "only status and doctor take -o prometheus; the formats here are wide, json, yaml and name";
            return Err(Failure::usage(message).into());
        }
        session.terminal.is_wide.set(session.is_wide());
        match self {
            TopLevelCommand::Status(args) => args.run(session).await,
            TopLevelCommand::Why(args) => args.run(session).await,
            TopLevelCommand::Doctor(args) => args.run(session).await,
            TopLevelCommand::Reset(args) => args.run(session).await,
            TopLevelCommand::Check(args) => args.run(session).await,
            TopLevelCommand::Cordon(args) => args.run(session).await,
            TopLevelCommand::Drain(args) => args.run(session).await,
            TopLevelCommand::Uncordon(args) => args.run(session).await,
            TopLevelCommand::Run(args) => args.run(session).await,
            TopLevelCommand::Wait(args) => args.run(session).await,
            TopLevelCommand::Requestors(command) => command.run(session).await,
            TopLevelCommand::Pool(command) => command.run(session).await,
            TopLevelCommand::Step(args) => args.run(session).await,
            TopLevelCommand::Retry(args) => args.run(session).await,
            TopLevelCommand::Skip(args) => args.run(session).await,
            TopLevelCommand::Unskip(args) => args.run(session).await,
            TopLevelCommand::States(args) => args.run(session),
            TopLevelCommand::Policy(args) => args.run(session).await,
            TopLevelCommand::History(args) => args.run(session).await,
            TopLevelCommand::Undo(args) => args.run(session).await,
            TopLevelCommand::Snapshot(args) => args.run(session).await,
            TopLevelCommand::Completion => Ok(completion::run(session)),
            TopLevelCommand::Options => Ok(options::run(session)),
        }
    }
}
