//! `pool`: lists MachineConfigPools, and takes and releases holds on them.

use anyhow::Result;

use crate::cli::arguments::{self, HolderFlag, Overrides, ReasonFlag, TermsFlags, Timeout, WriteFlags};
use crate::cli::cells::{age_cell, held_by};
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::table::Column::{Coloured, Detail, Plain, Prose};
use crate::cli::write::WriteCommand;
use crate::report::{Details, Document, NoExtra, Status};
use crate::snapshot::{Kind, ObjectRef, Pool, View};
use crate::transition::{Caller, Release, Take};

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
began meanwhile.

Examples:
  # Pause if the pool is idle, or refuse
  kubectl nodemaint pool pause worker --reason 'quarter-end freeze'

  # Let a running rollout finish first
  kubectl nodemaint pool pause worker --reason firmware --wait --timeout 2h

  # Stop a bad rollout
  kubectl nodemaint pool pause worker --reason 'bad config' --now";

const UNPAUSE: &str = "\
Release your hold on a pool, and unpause it if nobody else holds it

It says first which nodes will then reboot. It also clears a pause that is orphaned.

Examples:
  # See what unpausing would start
  kubectl nodemaint pool unpause worker --dry-run

  # Unpause, and leave the reason for colleagues
  kubectl nodemaint pool unpause worker --reason 'the freeze is over'";

#[derive(clap::Subcommand)]
pub(in crate::cli) enum PoolCommand {
    #[command(long_about = LIST)]
    List,
    #[command(long_about = PAUSE)]
    Pause {
        #[command(flatten)]
        pools: Pools,
        #[command(flatten)]
        terms: TermsFlags,
        /// Wait for a busy pool to be idle instead of refusing
        #[arg(long)]
        wait: bool,
        /// Pause even in mid-rollout, to stop a bad config. Nodes that have begun still finish
        #[arg(long, conflicts_with = "wait")]
        now: bool,
        #[command(flatten)]
        timeout: Timeout,
        #[command(flatten)]
        write: WriteFlags,
    },
    #[command(long_about = UNPAUSE)]
    Unpause {
        #[command(flatten)]
        pools: Pools,
        #[command(flatten)]
        holder: HolderFlag,
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        reason: ReasonFlag,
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

impl PoolCommand {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        match self {
            PoolCommand::List => list(session).await,
            PoolCommand::Pause { pools, terms, wait, now, timeout, write } => {
                let writer = WriteCommand::open_timed(
                    session,
                    "pool pause",
                    write,
                    terms.holder.holder.clone(),
                    timeout,
                )
                .await?;
                let take = |pool, caller: &_| {
                    Take::new(pool, terms.terms(caller)).waiting_for_idle(wait).at_once(now)
                };
                writer.on_each_pool(&pools.pools, take).await
            }
            PoolCommand::Unpause { pools, holder, overrides, reason, write } => {
                let writer = WriteCommand::open(session, "pool unpause", write, holder.holder).await?;
                let release =
                    |pool, caller: &Caller| Release::new(pool, caller.clone(), overrides.claims.clone());
                writer.because(reason).on_each_pool(&pools.pools, release).await
            }
        }
    }
}

async fn list(session: &Session) -> Result<Exit> {
    let pools = |view: &View| match view.all::<Pool>(Kind::Pool).find(|_| true).known() {
        Err(gap) if !session.is_offline() => Err(gap),
        _ => Ok(Status::pools(view)),
    };
    let answer = session.ask(pools).await?;
    session.warn_of(&answer.gaps);
    session.print(&Document::new(answer.value, NoExtra {}, &answer.gaps), |items| {
        if items.is_empty() {
            let text = "No resources found: there are no MachineConfigPools here; only OpenShift has them.";
            return session.terminal.err().line(text);
        }
        let mut table = session.table([
            Plain("NAME"),
            Coloured("VERDICT"),
            Prose("HELD BY"),
            Plain("PAUSED"),
            Plain("NODES"),
            Plain("ROLLOUT"),
            Plain("AGE"),
            Detail("PAUSED BY").when(session.is_wide()),
            Detail("CONFIG").when(session.is_wide()),
        ]);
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
            let nodes = members.map_or("<unknown>".to_owned(), |members| members.to_string());
            let (holders, age) = (held_by(item), age_cell(item, answer.now));
            let writer = item.writer.as_deref().unwrap_or_default();
            table.row(&[
                &item.name,
                &item.verdict,
                &holders,
                paused,
                &nodes,
                &rollout,
                &age,
                &writer,
                config,
            ]);
        }
        session.terminal.out().table(&table);
    })
}
