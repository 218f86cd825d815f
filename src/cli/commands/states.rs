//! `states`: the upgrade's state machine, from the table that `step` runs on.

use anyhow::Result;

use crate::cli::document::Format;
use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::report::{Document, EdgeItem, NoExtra};
use crate::rules::upgrade::Driver;
use crate::words::join;

pub(super) const HELP: &str = "\
Show the driver upgrade's state machine, from the table that step runs on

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
                return mermaid(edges).iter().for_each(|line| out.line(line));
            }
            let mut table = session.table(
                ["FROM", "TO", "WHEN", "GUARDS"].into_iter().chain(session.is_wide().then_some("EFFECTS")),
            );
            for edge in edges.iter().filter(|edge| session.is_wide() || edge.from != edge.to) {
                let to = if edge.from == edge.to { "(stays)" } else { edge.to };
                let cells = [edge.from.to_owned(), to.to_owned(), join(when(edge)), join(&edge.guards)];
                table.row(cells.into_iter().chain(session.is_wide().then(|| join(&edge.effects))));
            }
            out.table(&table);
        })
    }
}

/// One arrow for each pair of states, labelled with the conditions of all its edges.
fn mermaid(edges: &[EdgeItem]) -> Vec<String> {
    let mut arrows: Vec<(&EdgeItem, Vec<String>)> = Vec::new();
    for edge in edges.iter().filter(|edge| edge.from != edge.to) {
        let label = join(when(edge).chain(edge.guards.iter().copied()));
        match arrows
            .iter_mut()
            .find(|(known, _)| (known.from, known.to, known.by_hand) == (edge.from, edge.to, edge.by_hand))
        {
            Some((_, labels)) => labels.push(label),
            None => arrows.push((edge, vec![label])),
        }
    }
    let arrow = |(edge, labels): (&EdgeItem, Vec<String>)| {
        let label = Some(labels.join("<br>or "))
            .filter(|label| !label.is_empty())
            .map(|label| format!("|\"{label}\"|"));
        format!(
            "    {} {}{} {}",
            edge.from,
            if edge.by_hand { "-.->" } else { "-->" },
            label.unwrap_or_default(),
            edge.to
        )
    };
    std::iter::once("flowchart TD".to_owned()).chain(arrows.into_iter().map(arrow)).collect()
}
