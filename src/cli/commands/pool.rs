//! `pool`: lists MachineConfigPools, and takes and releases holds on them.

use anyhow::Result;

use super::purpose;
use super::status::{age_cell, held_by};
use crate::cli::arguments::{self, HolderFlag, Overrides, TermsFlags, Timeout, WriteFlags};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::write::Writer;
use crate::report::{Details, Document, NoExtra, Status};
use crate::snapshot::{Gap, Kind, ObjectRef, Pool, View};
use crate::transition::{Release, Take};

pub(super) const HELP: &str = "\
List, pause and unpause OpenShift's MachineConfigPools

Examples:
  # Who has paused what?
  kubectl nodemaint pool list

  # Keep updates off the workers for a while
  kubectl nodemaint pool pause worker --reason 'quarter-end freeze' --for 3d
  kubectl nodemaint pool unpause worker";

const LIST: &str = "\
List the pools, who holds each paused, and whether it is rolling out

Examples:
  # With each pool's config
  kubectl nodemaint pool list -o wide";

const PAUSE: &str = "\
Pause an idle pool under a named hold

It checks that the pool is idle, pauses, checks again, and takes the pause back if a rollout
slipped in.

Examples:
  # Pause now, or refuse
  kubectl nodemaint pool pause worker --reason 'quarter-end freeze'

  # Let a running rollout finish first
  kubectl nodemaint pool pause worker --reason firmware --wait --timeout 2h";

const UNPAUSE: &str = "\
Release your hold on a pool, and unpause it if nobody else holds it

It says first which nodes will then reboot. It also clears a pause that is orphaned.

Examples:
  # See what unpausing would start
  kubectl nodemaint pool unpause worker --dry-run";

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    #[command(about = purpose(LIST), long_about = LIST)]
    List,
    #[command(about = purpose(PAUSE), long_about = PAUSE)]
    Pause {
        #[command(flatten)]
        pools: Pools,
        #[command(flatten)]
        terms: TermsFlags,
        /// Wait for a busy pool to be idle instead of refusing
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        timeout: Timeout,
        #[command(flatten)]
        write: WriteFlags,
    },
    #[command(about = purpose(UNPAUSE), long_about = UNPAUSE)]
    Unpause {
        #[command(flatten)]
        pools: Pools,
        #[command(flatten)]
        holder: HolderFlag,
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        write: WriteFlags,
    },
}

#[derive(clap::Args)]
pub(in crate::cli) struct Pools {
    /// Pools, as NAME or mcp/NAME
    #[arg(value_name = "POOL", value_parser = arguments::pool)]
    pools: Vec<ObjectRef>,
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Command::List => list(session).await,
            Command::Pause { pools, terms, wait, timeout, write } => {
                let writer = Writer::open(session, "pool pause", write, terms.holder.holder.clone())
                    .await?
                    .timeout(timeout);
                let take = |pool, caller: &_| Take::new(pool, terms.terms(caller)).waiting_for_idle(wait);
                writer.on_each_pool(&pools.pools, take).await
            }
            Command::Unpause { pools, holder, overrides, write } => {
                let writer = Writer::open(session, "pool unpause", write, holder.holder).await?;
                writer
                    .on_each_pool(&pools.pools, |pool, caller| {
                        Release::new(pool, caller.clone(), overrides.claims.clone())
                    })
                    .await
            }
        }
    }
}

async fn list(session: &Session) -> Result<Exit> {
    let pools = |view: &View| -> Result<_, Gap> {
        view.all::<Pool>(Kind::Pool)
            .find(|_| true)
            .known()
            .map(drop)
            .or_else(|gap| if session.is_offline() { Ok(()) } else { Err(gap) })?;
        Ok(Status::pools(view))
    };
    let answer = session.ask(pools).await?;
    session.warn_of(&answer.gaps);
    session.print(&Document::new(answer.value, NoExtra {}, &answer.gaps), |items| {
        if items.is_empty() {
            return session
                .terminal
                .err()
                .line("No resources found: there are no MachineConfigPools here; only OpenShift has them.");
        }
        let wide = ["PAUSED BY", "CONFIG"].into_iter().filter(|_| session.is_wide());
        let mut table = session.table(
            ["NAME", "VERDICT", "HELD BY", "PAUSED", "NODES", "ROLLOUT", "AGE"].into_iter().chain(wide),
        );
        for item in items {
            let Details::Pool { paused, config, idle, members, updating, waiting } = &item.details else {
                continue;
            };
            let rollout = match (idle, updating.zip(*waiting)) {
                (Some(true), _) => "idle".to_owned(),
                (_, Some((0, 0))) => "settling".to_owned(),
                (_, Some((updating, waiting))) => format!("{updating} updating, {waiting} waiting"),
                _ => "<unknown>".to_owned(),
            };
            let members = members.map_or("<unknown>".to_owned(), |members| members.to_string());
            let cells = [
                item.name.clone(),
                item.verdict.to_string(),
                held_by(item),
                paused.to_string(),
                members,
                rollout,
                age_cell(item, answer.now),
            ];
            let wide = [item.writer.clone().unwrap_or_default(), config.clone()]
                .into_iter()
                .filter(|_| session.is_wide());
            table.row(cells.into_iter().chain(wide));
        }
        session.terminal.out().table(&table);
    })
}
