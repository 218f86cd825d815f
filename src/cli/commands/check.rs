//! `check`: what draining some nodes would do.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::cli::arguments::{DrainFlags, Nodes};
use crate::cli::effects;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::{Session, ask};
use crate::forecast::{Effect, Forecast};
use crate::report::{Checked, Document, EffectItem};
use crate::snapshot::{Kind, Pod, Selector, View};
use crate::transition::{Stop, Targets};
use crate::words::count;

pub(super) const HELP: &str = "\
Say what draining nodes would do to each workload, and change nothing

It takes the flags of drain, and exits with 5 if it is sure of some effect. \"maybe\" means that the
effect depends on the scheduler's choices, on preemption or on an autoscaler.

Examples:
  # What would it cost to take this rack down?
  kubectl nodemaint check -l example.com/rack=r1

  # The day before an upgrade: which nodes would not drain?
  kubectl nodemaint check --all --each --delete-emptydir-data";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// Check all nodes
    #[arg(long, conflicts_with_all = ["names", "selector"])]
    all: bool,
    /// Drain one node at a time, while all others are in service
    #[arg(long)]
    each: bool,
    #[command(flatten)]
    drain: DrainFlags,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let targets = self.nodes.given().or(self.all.then(|| Targets::Matching(Selector::default())));
        let targets = targets.filter(|_| self.nodes.names.iter().all(|name| name.kind == Kind::Node));
        let targets = targets.ok_or_else(|| {
            Failure::usage("check needs nodes: name them, select some with -l, or give --all")
        })?;
        let rules = self.drain.forecast_rules();
        let check = |view: &View| -> Result<_, Stop> {
            // One list of all pods serves every node, and can be read beside the nodes.
            view.optional(|| view.all::<Pod>(Kind::Pod));
            let nodes: Vec<_> =
                targets.resolve_some(view)?.into_iter().filter_map(|subject| subject.node()).collect();
            nodes.iter().try_for_each(|node| view.pods_on(node.name()).complete().map(drop))?;
            let forecast = if self.each {
                Forecast::of_each(&nodes, &rules, view)
            } else {
                Forecast::of(&nodes, &rules.clone().for_a_drain_of(nodes.len()), view)
            };
            Ok((Checked::of(&nodes, &forecast), forecast))
        };
        let answer = ask(&mut session.reader().await?, check).await?;
        let (checked, forecast) = answer.value;
        let document = Document::new(EffectItem::all(&forecast), checked, &answer.gaps);
        session.print(&document, |items| {
            let (out, nodes) = (session.terminal.out(), document.extra.node_count);
            if !session.shows_headers() {
                return out.table(&effects::table(&Vec::from_iter(items), self.each, true).headers(false));
            }
            out.line(&if self.each { of_each(items, nodes) } else { of_all(items, nodes) });
            if !items.is_empty() {
                out.blank().table(&effects::table(&Vec::from_iter(items), self.each, session.is_wide()));
            }
            effects::the_rest(&forecast).into_iter().for_each(|rest| out.blank().line(&rest));
        })?;
        Ok(if document.items.iter().any(|item| item.certain) { Exit::Findings } else { Exit::Done })
    }
}

fn workloads(items: &[EffectItem], is_counted: impl Fn(&EffectItem) -> bool) -> BTreeSet<(&str, &str)> {
    items.iter().filter(|item| is_counted(item)).map(|item| (&*item.namespace, &*item.workload)).collect()
}

/// How many workloads surely come to harm, and a sentence on the others.
fn harm(items: &[EffectItem]) -> (usize, String) {
    let harmed = workloads(items, |item| item.certain && item.effect != Effect::Blocked);
    let unsure = &workloads(items, |item| !item.certain) - &workloads(items, |item| item.certain);
    let unsure = match unsure.len() {
        0 => String::new(),
        unsure => format!(" The outcome is not sure for {}.", count(unsure, "workload")),
    };
    (harmed.len(), unsure)
}

fn of_all(items: &[EffectItem], nodes: usize) -> String {
    let these = if nodes == 1 { "this node".to_owned() } else { format!("these {nodes} nodes") };
    let (harmed, unsure) = harm(items);
    let what = match (items.iter().any(|item| item.certain && item.effect == Effect::Blocked), harmed) {
        (true, 0) => "would not end".to_owned(),
        (true, harmed) => format!("would not end, and would harm {}", count(harmed, "workload")),
        (false, 0) if unsure.is_empty() => "would harm no workload".to_owned(),
        (false, 0) => "may do harm".to_owned(),
        (false, harmed) => format!("would harm {}", count(harmed, "workload")),
    };
    format!("Draining {these} {what}.{unsure}")
}

fn of_each(items: &[EffectItem], nodes: usize) -> String {
    let on = |is_counted: &dyn Fn(&EffectItem) -> bool| -> BTreeSet<_> {
        items.iter().filter(|item| is_counted(item)).flat_map(|item| &item.nodes).collect()
    };
    let blocked = on(&|item| item.effect == Effect::Blocked && item.certain);
    let open = &on(&|item| matches!(item.effect, Effect::Blocked | Effect::Unknown)) - &blocked;
    let mut text = format!(
        "{} of {} would drain.",
        nodes.saturating_sub(blocked.len() + open.len()),
        count(nodes, "node")
    );
    text.extend((!blocked.is_empty()).then(|| format!(" {} would not.", blocked.len())));
    text.extend((!open.is_empty()).then(|| format!(" {} may or may not.", open.len())));
    let harmed = harm(items).0;
    text.extend((harmed > 0).then(|| format!(" {} would come to harm.", count(harmed, "workload"))));
    text
}
