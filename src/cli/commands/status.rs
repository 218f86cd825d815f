//! `status`: a row for each node that needs attention, then a summary.

mod rows;
mod summary;

use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::SignedDuration;

use crate::cli::arguments::{Nodes, duration};
use crate::cli::contexts::{Answers, ContextFlags};
use crate::cli::document::Format;
use crate::cli::failure::{Exit, Failure};
use crate::cli::prometheus;
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::Session;
use crate::diagnose::Verdict;
use crate::engine::ReadError;
use crate::report::metrics::STATUS_UP;
use crate::report::{Document, Filter, Fleet, Listed, News, Status, SubjectItem};
use crate::snapshot::View;
use crate::transition::Targets;
use crate::words::{agree, count, some_of};
use rows::Rows;

pub(super) const HELP: &str = "\
List the nodes that are cordoned or claimed, who holds them, and why

Examples:
  # The nodes that need attention, and a summary of the rest
  kubectl nodemaint status

  # Every GPU node, with its writer and its upgrade's mode
  kubectl nodemaint status -l nvidia.com/gpu.present=true --all -o wide

  # The weekly review: what has been out for a week, in every cluster
  kubectl nodemaint status --all-contexts --older-than 7d -o wide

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
    /// List only the nodes with one of these verdicts
    #[arg(long, value_name = "VERDICT", value_delimiter = ',', value_parser = verdict())]
    verdict: Vec<Verdict>,
    /// List only the nodes that this party claims, such as hw-team, upgrade/gpu or skyhook; may be repeated
    #[arg(long, value_name = "NAME")]
    holder: Vec<String>,
    /// List only the nodes that are known to be out for this long, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Option<SignedDuration>,
    /// Show these labels as columns
    #[arg(short = 'L', long, value_name = "KEY", value_delimiter = ',')]
    label_columns: Vec<String>,
    /// After the list, print a row whenever one changes
    #[arg(short, long, conflicts_with_all = ["contexts", "all_contexts"])]
    watch: bool,
    #[command(flatten)]
    contexts: ContextFlags,
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    let named =
        |name: String| Verdict::ALL.into_iter().find(|one| one.name() == name).ok_or("no such verdict");
    PossibleValuesParser::new(Verdict::ALL.map(Verdict::name)).try_map(named)
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let filter = Filter { verdicts: self.verdict, holders: self.holder, older_than: self.older_than };
        let listed = Listed {
            all: self.all,
            filter,
            labels: self.label_columns,
            counts_pods: session.is_wide(),
            shows_versions: matches!(session.format, Format::Wide | Format::Json | Format::Yaml),
            // Neither the metrics nor the rows of a watch show it, and both are asked for again and again.
            explains: match session.format {
                Format::Json | Format::Yaml => true,
                Format::Prometheus | Format::Name => false,
                _ => !self.watch,
            },
        };
        let all_nodes = self.nodes.or_all();
        if self.watch {
            return follow(&all_nodes, listed, session).await;
        }
        let read = async |session: &Session, targets: Option<Targets>| {
            let status = |view: &View| Status::of(targets.as_ref().unwrap_or(&all_nodes), &listed, view);
            ask_and_recheck(&mut session.reader().await?, status, Status::doubtful).await
        };
        let mut answers = self.contexts.ask(session, self.nodes.given(), Some(STATUS_UP), read).await?;
        answers.warn_of_gaps(session);
        for answer in &mut answers.each {
            let (context, status) = (answer.context.as_deref(), &mut answer.reading.value);
            status.mark_with(context);
            if let nodes @ [_, ..] = &status.of_unknown_age[..] {
                let (number, whose) = (count(nodes.len(), "node"), agree(nodes.len(), "its", "their"));
                let text = format!(
                    "--older-than leaves out {number}, since {whose} age is not known: {}",
                    some_of(nodes)
                );
                session.terminal.warn_in(context, &text);
            }
        }
        if session.format == Format::Prometheus {
            let metrics = answers.metrics(STATUS_UP, |metrics, one| {
                metrics.status(&one.reading.value, one.reading.now, &one.reading.gaps);
            });
            prometheus::print(&metrics, session.terminal.out());
        } else {
            print(&mut answers, &listed, session)?;
        }
        Ok(answers.conclude(Exit::Done, session))
    }
}

fn print(answers: &mut Answers<Status>, listed: &Listed, session: &Session) -> Result<Exit> {
    let (items, fleet) = Status::sum(answers.each.iter_mut().map(|one| &mut one.reading.value));
    let document = answers.document(items, fleet);
    session.print(&document, |items| {
        let (out, fleet) = (session.terminal.out(), &document.extra);
        let Some(now) = answers.each.iter().map(|one| one.reading.now).max() else { return };
        if fleet.node_count == 0 && items.is_empty() {
            return session.terminal.err().line(&format!("No resources found{}.", answers.scope()));
        }
        let mut rows = Rows::new(items, &listed.labels, session);
        items.iter().for_each(|item| rows.add(item, now));
        if !session.shows_headers() {
            return out.table(&rows.table);
        }
        out.line(&summary::headline(fleet, &answers.scope()));
        if listed.filter.is_set() {
            out.line(&format!(
                "{} {} the filter.",
                count(items.len(), "node"),
                agree(items.len(), "matches", "match")
            ));
        }
        if !items.is_empty() {
            out.blank().table(&rows.table);
        }
        let (lines, next) = (summary::lines(items, fleet, answers), summary::next_steps(answers));
        out.paragraph(&lines);
        if lines.is_empty() && !next.is_empty() {
            out.blank();
        }
        out.steps(&next);
    })
}

async fn follow(targets: &Targets, listed: Listed, session: &Session) -> Result<Exit> {
    if session.is_offline() {
        return Err(Failure::usage("-w needs a cluster: a dump never changes").into());
    }
    if session.format == Format::Prometheus {
        return Err(
            Failure::usage("-o prometheus prints one reading; run it on a timer instead of with -w").into()
        );
    }
    // Every node is known, so that one which enters or leaves the list is seen to change.
    let every = Listed { all: true, filter: Filter::default(), ..listed.clone() };
    let listed = Listed { all: listed.all || matches!(targets, Targets::Named(_)), ..listed };
    let mut reader = session.reader().await?;
    let first =
        ask_and_recheck(&mut reader, |view| Status::of(targets, &every, view), Status::doubtful).await?;
    let mut rows = Rows::new(&first.value.items, &listed.labels, session);
    // Rows under the one header, or a whole document for each change.
    let mut emit = |document: Document<SubjectItem, Fleet>, now| {
        if session.format == Format::Yaml {
            session.terminal.out().line("---");
        }
        session.print(&document, |items| {
            items.iter().for_each(|item| rows.add(item, now));
            session.terminal.out().raw(&rows.table.flush());
        })
    };
    let (mut known, mut told) = (first.value.items, first.gaps);
    session.warn_of(&told);
    let items = News::between(&[], &known, &listed, [first.now; 2]).changed;
    emit(Document::new(items, first.value.fleet, &told), first.now)?;

    // A watch with a selector gets the same event for both.
    let fate = match targets {
        Targets::Matching(selector) if !selector.is_empty() => {
            "left the selection: its labels changed, or it was deleted"
        }
        _ => "is gone",
    };
    let (mut is_out, mut then) = (false, first.now);
    while !session.terminal.is_closed() {
        if is_out {
            reader.recover().await
        } else {
            let stale = reader.wait(REFRESH).await;
            reader.forget(stale);
        }
        // A named node that is deleted is news, not an error.
        let look = |view: &View| view.noting_gaps(|| Status::of(&targets.surviving(view), &every, view));
        let answer =
            reader.ask_and_recheck(look, |(status, _)| status.iter().flat_map(Status::doubtful).collect());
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
        let now = reader.snapshot().now;
        let News { mut changed, missing } = News::between(&known, &status.items, &listed, [then, now]);
        missing.iter().for_each(|name| session.terminal.err().line(&format!("node/{name} {fate}")));
        if !changed.is_empty() {
            changed.sort_by(|one, other| one.name.cmp(&other.name));
            emit(Document::new(changed, status.fleet, &told), now)?;
        }
        (known, then) = (status.items, now);
    }
    Ok(Exit::Done)
}
