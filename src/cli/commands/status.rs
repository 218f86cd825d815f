//! `status`: a row for each node that needs attention, then a summary.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::claim::ClaimState;
use crate::cli::arguments::Nodes;
use crate::cli::document::Format;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::{Answer, Session, ask};
use crate::cli::table::Table;
use crate::diagnose::Verdict;
use crate::engine::ReadError;
use crate::plan::Hint;
use crate::report::{Details, Document, Fleet, Status, SubjectItem};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::View;
use crate::transition::Targets;
use crate::words::{age, agree, count, join};

pub(super) const HELP: &str = "\
List the nodes that are cordoned or claimed, and who holds them

Examples:
  # The nodes that need attention, and a summary of the rest
  kubectl nodemaint status

  # Every GPU node, with its writer and its upgrade's mode
  kubectl nodemaint status -l nvidia.com/gpu.present=true --all -o wide

  # Follow an upgrade
  kubectl nodemaint status -w";

/// Objects that are not watched, such as a Skyhook, are read again this often.
const REFRESH: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// List the free nodes too
    #[arg(long)]
    all: bool,
    /// After the list, print a row whenever one changes
    #[arg(short, long)]
    watch: bool,
}

/// The holders, with the orphans only counted where there are others.
pub(in crate::cli) fn held_by(item: &SubjectItem) -> String {
    let orphans = item.claims.iter().filter(|claim| claim.state == ClaimState::Orphaned).count();
    let only_orphans = orphans == item.claims.len();
    let shown = item.claims.iter().filter(|claim| only_orphans || claim.state != ClaimState::Orphaned);
    let names = shown.map(|claim| {
        if claim.state == ClaimState::Active {
            claim.id.clone()
        } else {
            format!("{} ({})", claim.id, claim.state)
        }
    });
    join(names.chain((!only_orphans && orphans > 0).then(|| format!("+{orphans} orphaned"))))
}

/// `>=` where only the writer's last write is known.
pub(super) fn age_cell(item: &SubjectItem, now: Timestamp) -> String {
    match item.since {
        Some(since) => format!("{}{}", if item.since_exact { "" } else { ">=" }, age(now, since)),
        None if item.verdict == Verdict::Free => String::new(),
        None => "<unknown>".to_owned(),
    }
}

/// Columns that no node of the fleet has anything for are left out.
struct Columns {
    drivers: Vec<Driver>,
    pool: bool,
    wide: bool,
}

impl Columns {
    fn of(fleet: &Fleet, session: &Session) -> Self {
        let wide = session.is_wide();
        let drivers =
            Driver::ALL.into_iter().filter(|driver| wide || fleet.upgrades.contains_key(driver)).collect();
        Columns { drivers, pool: wide || fleet.pool_count > 0, wide }
    }

    fn table(&self, session: &Session) -> Table {
        let drivers = self
            .drivers
            .iter()
            .map(|driver| if *driver == Driver::Gpu { "GPU UPGRADE" } else { "OFED UPGRADE" });
        let wide = ["MODE", "READY", "CORDONED BY"].into_iter().filter(|_| self.wide);
        session.table(
            ["NAME", "VERDICT", "HELD BY"]
                .into_iter()
                .chain(drivers)
                .chain(self.pool.then_some("POOL"))
                .chain(["AGE"])
                .chain(wide),
        )
    }

    fn row(&self, item: &SubjectItem, now: Timestamp) -> Vec<String> {
        let upgrade = |driver: &Driver| {
            item.upgrade(*driver)
                .map(|upgrade| format!("{}{}", upgrade.state, if upgrade.skipped { ",skipped" } else { "" }))
                .unwrap_or_default()
        };
        let mut row = vec![item.reference.argument(), item.verdict.to_string(), held_by(item)];
        row.extend(self.drivers.iter().map(upgrade));
        row.extend(self.pool.then(|| item.pool.clone().unwrap_or_default()));
        row.push(age_cell(item, now));
        if self.wide {
            let modes = Driver::ALL
                .into_iter()
                .filter_map(|driver| Some(format!("{driver}:{}", item.upgrade(driver)?.mode?)));
            let ready = matches!(item.details, Details::Node { ready: true, .. });
            row.extend([
                modes.collect::<Vec<_>>().join(","),
                ready.to_string(),
                item.writer.clone().unwrap_or_default(),
            ]);
        }
        row
    }
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let targets = self.nodes.or_all();
        if self.watch {
            return self.follow(&targets, session).await;
        }
        let answer = session.ask(|view| Status::of(&targets, self.all, view)).await?;
        session.warn_of(&answer.gaps);
        print(answer, session)
    }

    async fn follow(&self, targets: &Targets, session: &Session) -> Result<Exit> {
        if session.is_offline() {
            return Err(Failure::usage("-w needs a cluster: a dump never changes").into());
        }
        let mut reader = session.reader().await?;
        let first = ask(&mut reader, |view| Status::of(targets, true, view)).await?;
        let mut known: BTreeMap<String, SubjectItem> =
            first.value.items.iter().map(|item| (item.name.clone(), item.clone())).collect();
        let columns = Columns::of(&first.value.fleet, session);
        let mut table = columns.table(session);
        let shows = |item: &SubjectItem| {
            self.all || item.verdict != Verdict::Free || matches!(targets, Targets::Named(_))
        };
        let listed: Vec<_> = first.value.items.into_iter().filter(shows).collect();
        session.warn_of(&first.gaps);
        let mut told = first.gaps;
        emit(Document::new(listed, first.value.fleet, &told), (&columns, &mut table), first.now, session)?;

        let mut is_out = false;
        while !session.terminal.is_closed() {
            if is_out {
                reader.recover().await
            } else {
                reader.follow(REFRESH).await
            }
            // A named node that is deleted is news, not an error.
            let look = |view: &View| view.noting_gaps(|| Status::of(&targets.surviving(view), true, view));
            let (status, gaps) = match reader.ask(look).await {
                Err(ReadError::Outage(why)) => {
                    if !std::mem::replace(&mut is_out, true) {
                        session.terminal.warn(&format!("{why}; trying again"));
                    }
                    continue;
                }
                answer => answer?,
            };
            let status = status.map_err(Failure::from)?;
            if gaps != told {
                session.warn_of(&gaps);
                told = gaps;
            }
            is_out = false;
            let now: BTreeMap<_, _> =
                status.items.into_iter().map(|item| (item.name.clone(), item)).collect();
            let is_news = |item: &&SubjectItem| {
                known.get(&item.name).map_or(shows(item), |before| before.differs_from(item))
            };
            let changed: Vec<_> = now.values().filter(is_news).cloned().collect();
            known
                .keys()
                .filter(|name| !now.contains_key(*name))
                .for_each(|name| session.terminal.err().line(&format!("node/{name} is gone")));
            if !changed.is_empty() {
                emit(
                    Document::new(changed, status.fleet, &told),
                    (&columns, &mut table),
                    reader.snapshot().now,
                    session,
                )?;
            }
            known = now;
        }
        Ok(Exit::Done)
    }
}

/// Rows under the one header, or a whole document for each change.
fn emit(
    document: Document<SubjectItem, Fleet>,
    (columns, table): (&Columns, &mut Table),
    now: Timestamp,
    session: &Session,
) -> Result<Exit> {
    if session.format == Format::Yaml {
        session.terminal.out().line("---");
    }
    session.print(&document, |items| {
        items.iter().for_each(|item| table.row(columns.row(item, now)));
        session.terminal.out().raw(&table.flush());
    })
}

fn print(answer: Answer<Status>, session: &Session) -> Result<Exit> {
    let Answer { value: Status { items, fleet }, gaps, now } = answer;
    let document = Document::new(items, fleet, &gaps);
    session.print(&document, |items| {
        let (out, fleet) = (session.terminal.out(), &document.extra);
        if fleet.node_count == 0 && items.is_empty() {
            return session.terminal.err().line("No resources found.");
        }
        let columns = Columns::of(fleet, session);
        let mut table = columns.table(session);
        items.iter().for_each(|item| table.row(columns.row(item, now)));
        if !session.shows_headers() {
            return out.table(&table);
        }
        out.line(&headline(fleet));
        if !items.is_empty() {
            out.blank();
            out.table(&table);
        }
        let summary = summary(items, fleet, session);
        if !summary.is_empty() {
            out.blank();
            summary.iter().for_each(|line| out.line(line));
        }
    })
}

fn headline(fleet: &Fleet) -> String {
    let nodes = fleet.node_count - fleet.verdicts.get(&Verdict::Free).copied().unwrap_or_default();
    let of_nodes = format!("{nodes} of {}", count(fleet.node_count, "node"));
    match (nodes, fleet.pools.len()) {
        (0, 0) if fleet.node_count == 1 => "The node is free.".to_owned(),
        (0, 0) => format!("All {} nodes are free.", fleet.node_count),
        (_, 0) => format!("{of_nodes} {} attention.", agree(nodes, "needs", "need")),
        (_, pools) => {
            format!("{of_nodes} and {pools} of {} need attention.", count(fleet.pool_count, "pool"))
        }
    }
}

fn summary(items: &[SubjectItem], fleet: &Fleet, session: &Session) -> Vec<String> {
    let pools = fleet.pools.iter().map(|pool| match pool.details {
        Details::Pool { paused: true, .. } => format!("{} is paused by {}.", pool.reference, held_by(pool)),
        _ => format!("{} is not paused, but claimed by {}.", pool.reference, held_by(pool)),
    });
    let rollouts = fleet.upgrades.iter().map(|(driver, states)| {
        let on_the_way = State::NAMED.into_iter().filter(|state| *state != State::Done);
        let parts = [State::Done].into_iter().chain(on_the_way).chain([State::Unknown]).filter_map(|state| {
            let number = states.get(state.name())?;
            Some(match state {
                State::Done => format!("{number} done"),
                State::UpgradeRequired => format!("{number} queued"),
                State::Failed => format!("{number} failed"),
                State::Unknown => format!("{number} in an unknown state"),
                _ => format!("{number} in {state}"),
            })
        });
        format!("{}: {}.", driver.title(), join(parts))
    });
    let first = items.iter().chain(&fleet.pools).find(|item| item.verdict != Verdict::Free).map(|item| {
        let name = item.reference.argument();
        let news = match (item.verdict, &item.details) {
            (Verdict::Exposed, Details::Node { .. }) => format!("{name} is held but schedulable. "),
            (Verdict::Orphaned, _) => format!("Nobody holds {name}. "),
            _ => String::new(),
        };
        format!("{news}Next: {}", session.shell.step(&Hint::why(&item.reference)).command.unwrap_or_default())
    });
    pools.chain(rollouts).chain(first).collect()
}
