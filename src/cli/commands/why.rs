//! `why`: every claim on a node or a pool with its evidence, and the next command.

use anyhow::Result;
use jiff::Timestamp;

use super::doctor;
use crate::cli::arguments::Nodes;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::table::Table;
use crate::cli::terminal::Stream;
use crate::report::{ClaimItem, Document, Explanation, NoExtra};
use crate::snapshot::View;
use crate::transition::Stop;
use crate::words::{age, join};

pub(super) const HELP: &str = "\
Show who holds a node or a pool, on what evidence, and what to do next

Examples:
  # Who wants this node cordoned?
  kubectl nodemaint why gpu-07

  # Who paused this pool?
  kubectl nodemaint why mcp/worker

  # The same question, of a support bundle
  kubectl nodemaint why gpu-07 -f must-gather.tar.gz";

#[derive(clap::Args)]
#[command(mut_arg("names", |arg| arg.help("Nodes, as NAME or node/NAME, and pools, as mcp/NAME")))]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let targets = self.nodes.given().ok_or_else(|| {
            Failure::usage("why needs a node or mcp/POOL; kubectl nodemaint status lists them")
        })?;
        let explain = |view: &View| {
            Ok::<Vec<_>, Stop>(
                targets
                    .resolve(view)?
                    .into_iter()
                    .map(|subject| Explanation::of(subject, &session.shell, view))
                    .collect(),
            )
        };
        let answer = session.ask(explain).await?;
        session.warn_of(&answer.gaps);
        session.print(&Document::new(answer.value, NoExtra {}, &answer.gaps), |items| {
            if items.is_empty() {
                session.terminal.err().line("No resources found.");
            }
            for (at, item) in items.iter().enumerate() {
                if at > 0 {
                    session.terminal.out().blank();
                }
                print(item, answer.now, session.terminal.out());
            }
        })
    }
}

pub(in crate::cli) fn claims_table(claims: &[ClaimItem]) -> Table {
    let mut table = Table::new(["CLAIM", "STATE", "EVIDENCE"]);
    claims.iter().for_each(|claim| table.row([&claim.id, &claim.state.to_string(), &claim.evidence]));
    table
}

fn print(item: &Explanation, now: Timestamp, out: Stream) {
    let paragraph = |lines: Vec<String>| {
        if !lines.is_empty() {
            out.blank();
            lines.iter().for_each(|line| out.line(line));
        }
    };
    let table = |table: Table, is_wanted: bool| {
        if is_wanted {
            out.blank();
            out.table(&table);
        }
    };
    out.line(&item.summary);
    let claims = &item.subject.claims;
    table(claims_table(claims), !claims.is_empty());

    let mut lines: Vec<String> = claims
        .iter()
        .filter_map(|claim| Some(format!("{} waits for {}.", claim.id, claim.waits_for.as_ref()?)))
        .collect();
    for route in &item.routes {
        let ahead =
            if route.ahead.is_empty() { String::new() } else { format!(" -> {}", route.ahead.join(" -> ")) };
        lines.push(format!("{}: [{}]{ahead}", route.driver.title(), route.state));
        lines.push(
            route.blocked_by.as_ref().map_or("  The guards of its next step are met.".to_owned(), |what| {
                format!("  It waits because {what}.")
            }),
        );
    }
    lines.extend(item.leftovers.iter().map(|leftover| format!("Left over, for reset: {leftover}.")));
    paragraph(lines);
    table(doctor::table(&item.findings, false, Table::new), !item.findings.is_empty());

    let mut timeline = Table::new(["AGO", "WHAT", "SOURCE"]);
    for moment in &item.timeline {
        timeline.row([
            &format!("{}{}", if moment.exact { "" } else { ">=" }, age(now, moment.time)),
            &moment.what,
            &moment.source,
        ]);
    }
    table(timeline, !item.timeline.is_empty());
    out.blank();
    if !item.checked.is_empty() {
        out.line(&format!("Checked, no claim: {}.", join(&item.checked)));
    }
    item.caveats.iter().for_each(|caveat| out.line(caveat));
    out.steps(&item.next);
}
