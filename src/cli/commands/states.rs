//! `states`: the upgrade's state machine, from the table that `step` runs on.

use anyhow::Result;

use crate::cli::document::Format;
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::report::{Document, EdgeItem, NoExtra};
use crate::rules::upgrade::Driver;
use crate::words::join;

pub(super) const HELP: &str = "\
Show the driver upgrade's state machine, which step runs on

A pass takes the first edge from a node's state whose conditions hold. step --to waives GUARDS,
never WHEN.

Examples:
  # The GPU driver's edges, with their effects
  kubectl nodemaint states --driver gpu -o wide

  # As a diagram
  kubectl nodemaint states -o mermaid";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Only the edges that this driver takes
    #[arg(long)]
    driver: Option<Driver>,
}

fn when(edge: &EdgeItem) -> impl Iterator<Item = &'static str> {
    edge.by_hand.then_some("by hand").into_iter().chain(edge.when.iter().copied())
}

impl Args {
    pub(super) fn run(self, session: &Session) -> Result<Exit> {
        let out = session.terminal.out();
        session.print(&Document::new(EdgeItem::all(self.driver), NoExtra {}, &[]), |edges| {
            if session.format == Format::Mermaid {
                return mermaid(edges).iter().for_each(|line| out.raw(&format!("{line}\n")));
            }
            let effects = Prose("EFFECTS").when(session.is_wide());
            let mut table =
                session.table([Plain("FROM"), Plain("TO"), Prose("WHEN"), Prose("GUARDS"), effects]);
            for edge in edges.iter().filter(|edge| session.is_wide() || edge.from != edge.to) {
                let to = if edge.from == edge.to { "(stays)" } else { edge.to };
                table.row(&[&edge.from, &to, &join(when(edge)), &join(&edge.guards), &join(&edge.effects)]);
            }
            out.table(&table);
        })
    }
}

/// One arrow for each pair of states, labelled with the conditions of all its edges.
fn mermaid(edges: &[EdgeItem]) -> Vec<String> {
    let ends = |edge: &EdgeItem| (edge.from, edge.to, edge.by_hand);
    let label = |edge: &EdgeItem| join(when(edge).chain(edge.guards.iter().copied()));
    let mut lines = vec!["flowchart TD".to_owned()];
    for edge in edges.iter().filter(|edge| edge.from != edge.to) {
        let labels: Vec<_> = edges.iter().filter(|other| ends(other) == ends(edge)).map(label).collect();
        let text = labels.join("<br>or ");
        let text = if text.is_empty() { text } else { format!("|\"{text}\"|") };
        let arrow = if edge.by_hand { "-.->" } else { "-->" };
        let line = format!("    {} {arrow}{text} {}", edge.from, edge.to);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}
