//! `status`: a row for each node that needs attention, then a summary.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::cli::arguments::Nodes;
use crate::cli::cells::{age_cell, held_by};
use crate::cli::document::Format;
use crate::cli::failure::{Exit, Failure};
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::{Reading, Session};
use crate::cli::table::Column::{Coloured, Plain, Prose, Spare};
use crate::cli::table::Table;
use crate::diagnose::Verdict;
use crate::engine::ReadError;
use crate::plan::Hint;
use crate::report::{Details, Document, Fleet, News, Status, SubjectItem, Tally, Trouble};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{ObjectRef, View};
use crate::transition::Targets;
use crate::words::{agree, count, excerpt, join};

pub(super) const HELP: &str = "\
List the nodes that are cordoned or claimed, who holds them, and why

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

/// Columns that none of `items` has anything for are left out.
fn table(items: &[SubjectItem], session: &Session) -> Table {
    let wide = session.is_wide();
    let optional = |header, has_it: &dyn Fn(&SubjectItem) -> bool| match wide {
        true => Plain(header),
        false => Spare(header).when(items.iter().any(has_it)),
    };
    session.table([
        Plain("NAME"),
        Coloured("VERDICT"),
        Prose("HELD BY"),
        optional("GPU UPGRADE", &|item| item.upgrade(Driver::Gpu).is_some()),
        optional("OFED UPGRADE", &|item| item.upgrade(Driver::Ofed).is_some()),
        optional("POOL", &|item| item.pool.is_some()),
        Plain("AGE"),
        Plain("MODE").when(wide),
        Plain("READY").when(wide),
        Plain("CORDONED BY").when(wide),
        Prose("REASON"),
    ])
}

/// Many programs taint the nodes that they hold, so a taint is news only on a free one.
fn reason_cell(item: &SubjectItem, is_wide: bool) -> String {
    let reason =
        item.reason.as_deref().map(|reason| if is_wide { reason.to_owned() } else { excerpt(reason) });
    let trouble = item.trouble().filter(|trouble| *trouble != Trouble::Tainted || reason.is_none());
    let parts: Vec<_> = reason.into_iter().chain(trouble.map(|trouble| format!("it is {trouble}"))).collect();
    parts.join("; ")
}

fn add_row(table: &mut Table, item: &SubjectItem, now: Timestamp, session: &Session) {
    let state = |driver| match item.upgrade(driver) {
        Some(upgrade) => format!("{}{}", upgrade.state, if upgrade.skipped { ",skipped" } else { "" }),
        None => String::new(),
    };
    let mode = |driver| Some(format!("{driver}:{}", item.upgrade(driver)?.mode?));
    table.row(&[
        &item.reference.argument(),
        &item.verdict,
        &held_by(item),
        &state(Driver::Gpu),
        &state(Driver::Ofed),
        &item.pool.as_deref().unwrap_or_default(),
        &age_cell(item, now),
        &Driver::ALL.into_iter().filter_map(mode).collect::<Vec<_>>().join(","),
        &item.is_ready().map_or("<unknown>".to_owned(), |ready| ready.to_string()),
        &item.writer.as_deref().unwrap_or_default(),
        &reason_cell(item, session.is_wide()),
    ]);
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let targets = self.nodes.or_all();
        if self.watch {
            return self.follow(&targets, session).await;
        }
        let status = |view: &View| Status::of(&targets, self.all, view);
        let answer = ask_and_recheck(&mut session.reader().await?, status, Status::doubtful).await?;
        session.warn_of(&answer.gaps);
        print(answer, session)
    }

    async fn follow(&self, targets: &Targets, session: &Session) -> Result<Exit> {
        if session.is_offline() {
            return Err(Failure::usage("-w needs a cluster: a dump never changes").into());
        }
        let mut reader = session.reader().await?;
        let first =
            ask_and_recheck(&mut reader, |view| Status::of(targets, true, view), Status::doubtful).await?;
        let lists_free = self.all || matches!(targets, Targets::Named(_));
        let mut table = table(&first.value.items, session);
        // Rows under the one header, or a whole document for each change.
        let mut emit = |document: Document<SubjectItem, Fleet>, now| {
            if session.format == Format::Yaml {
                session.terminal.out().line("---");
            }
            session.print(&document, |items| {
                items.iter().for_each(|item| add_row(&mut table, item, now, session));
                session.terminal.out().raw(&table.flush());
            })
        };
        let (mut known, mut told) = (first.value.items, first.gaps);
        session.warn_of(&told);
        let listed = News::between(&[], &known, lists_free).changed;
        emit(Document::new(listed, first.value.fleet, &told), first.now)?;

        // A watch with a selector gets the same event for both.
        let fate = match targets {
            Targets::Matching(selector) if !selector.is_empty() => {
                "left the selection: its labels changed, or it was deleted"
            }
            _ => "is gone",
        };
        let mut is_out = false;
        while !session.terminal.is_closed() {
            if is_out {
                reader.recover().await
            } else {
                reader.follow(REFRESH).await
            }
            // A named node that is deleted is news, not an error.
            let look = |view: &View| view.noting_gaps(|| Status::of(&targets.surviving(view), true, view));
            let answer = reader
                .ask_and_recheck(look, |(status, _)| status.iter().flat_map(Status::doubtful).collect());
            let (status, gaps) = match answer.await {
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
            let News { mut changed, missing } = News::between(&known, &status.items, lists_free);
            missing.iter().for_each(|name| session.terminal.err().line(&format!("node/{name} {fate}")));
            if !changed.is_empty() {
                changed.sort_by(|one, other| one.name.cmp(&other.name));
                emit(Document::new(changed, status.fleet, &told), reader.snapshot().now)?;
            }
            known = status.items;
        }
        Ok(Exit::Done)
    }
}

fn print(answer: Reading<Status>, session: &Session) -> Result<Exit> {
    let Reading { value: Status { items, fleet }, gaps, now } = answer;
    let document = Document::new(items, fleet, &gaps);
    session.print(&document, |items| {
        let (out, fleet) = (session.terminal.out(), &document.extra);
        if fleet.node_count == 0 && items.is_empty() {
            return session.terminal.err().line("No resources found.");
        }
        let mut table = table(items, session);
        items.iter().for_each(|item| add_row(&mut table, item, now, session));
        if !session.shows_headers() {
            return out.table(&table);
        }
        out.line(&headline(fleet));
        if !items.is_empty() {
            out.blank().table(&table);
        }
        let (lines, next) = (summary(items, fleet), next_steps(items, fleet));
        out.paragraph(&lines);
        if lines.is_empty() && !next.is_empty() {
            out.blank();
        }
        out.steps(&session.shell.steps(&next));
    })
}

fn headline(fleet: &Fleet) -> String {
    let nodes = fleet.node_count - fleet.verdicts.get(&Verdict::Free).copied().unwrap_or_default();
    let of_nodes = format!("{nodes} of {}", count(fleet.node_count, "node"));
    match (nodes, fleet.pools.len()) {
        (0, 0) if fleet.node_count == 1 => match fleet.free_with_trouble.keys().next() {
            Some(trouble) => format!("The node is free, but it is {trouble}."),
            None => "The node is free.".to_owned(),
        },
        (0, 0) => {
            let but = troubles(fleet).map(|troubles| format!(", but {troubles}")).unwrap_or_default();
            format!("All {} nodes are free{but}.", fleet.node_count)
        }
        (_, 0) => format!("{of_nodes} {} attention.", agree(nodes, "needs", "need")),
        (_, pools) => {
            format!("{of_nodes} and {pools} of {} need attention.", count(fleet.pool_count, "pool"))
        }
    }
}

/// "1 is not Ready (gpu-1), 2 are tainted (gpu-2, gpu-3)".
fn troubles(fleet: &Fleet) -> Option<String> {
    let phrase = |(trouble, tally): (&Trouble, &Tally)| {
        format!("{} {} {trouble} ({})", tally.count, agree(tally.count, "is", "are"), first_names(tally))
    };
    Some(join(fleet.free_with_trouble.iter().map(phrase))).filter(|text| !text.is_empty())
}

fn first_names(Tally { count, names }: &Tally) -> String {
    format!("{}{}", join(names), if *count > names.len() { ", ..." } else { "" })
}

fn most_urgent<'a>(items: &'a [SubjectItem], fleet: &'a Fleet) -> Option<&'a SubjectItem> {
    items.iter().chain(&fleet.pools).find(|item| item.verdict != Verdict::Free)
}

fn next_steps(items: &[SubjectItem], fleet: &Fleet) -> Vec<Hint> {
    let mut hints = Vec::from_iter(most_urgent(items, fleet).map(|item| Hint::why(&item.reference)));
    if let Some(name) = fleet.free_with_trouble.values().find_map(|tally| tally.names.first()) {
        hints.push(Hint::nodemaint(["doctor"]).to("to find what holds up work"));
        hints.push(Hint::why(&ObjectRef::node(name)).to(format!("to see what {name} reports")));
    }
    hints
}

fn summary(items: &[SubjectItem], fleet: &Fleet) -> Vec<String> {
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
        let skipped =
            fleet.skipped.get(driver).map(|number| format!("; {number} skipped")).unwrap_or_default();
        format!("{}: {}{skipped}.", driver.title(), join(parts))
    });
    let skips = fleet.named_skips.iter().map(|skip| {
        let (nodes, reason) = (count(skip.nodes.count, "node"), excerpt(&skip.reason));
        format!("{} has skipped {nodes} ({}): \"{reason}\"", skip.holder, first_names(&skip.nodes))
    });
    let urgent = most_urgent(items, fleet);
    let news = urgent.and_then(|item| match (item.verdict, &item.details) {
        (Verdict::Exposed, Details::Node { .. }) => Some(format!("{} is held but schedulable.", item.name)),
        (Verdict::Orphaned, _) => Some(format!("Nobody holds {}.", item.reference.argument())),
        _ => None,
    });
    // Otherwise the headline has them.
    let troubles = urgent.and(troubles(fleet)).map(|troubles| format!("Of the free nodes, {troubles}."));
    pools.chain(rollouts).chain(skips).chain(news).chain(troubles).collect()
}
