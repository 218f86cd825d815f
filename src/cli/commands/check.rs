//! `check`: what draining some nodes would do.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::arguments::{DrainFlags, Nodes};
use crate::cli::effects::{self, Layout};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::{Session, ask};
use crate::forecast::{Certainty, Consequence, DrainOrder, Effect, Forecast, Gate};
use crate::report::{Checked, Document, EffectItem};
use crate::rules::workload::Workload;
use crate::snapshot::{Kind, Pod, Selector, View};
use crate::transition::{Stop, Targets, pods_to_drain};
use crate::words::count;

pub(super) const HELP: &str = "\
Say what draining nodes would do to each workload, and change nothing

It takes the flags of drain. It exits with 5 if it is sure of some harm that no flag has allowed, if
a Job loses its work, or if the drain is blocked now. \"maybe\" means that the effect depends on the
scheduler's choices, on timing, on an exit code or on another program.

Examples:
  # What would it cost to take this rack down?
  kubectl nodemaint check -l example.com/rack=r1

  # The day before an upgrade: would any node not drain, or leave a workload short?
  kubectl nodemaint check --all --each --delete-emptydir-data --fail-on blocked,no-room,job-fails";

fn effect() -> impl TypedValueParser<Value = Effect> {
    let names = ["blocked", "job-fails", "no-room", "outage", "data-loss", "job-restarts", "unknown"];
    PossibleValuesParser::new(names).try_map(|name| {
        Effect::ALL.into_iter().find(|effect| effect.to_string() == name).ok_or("no such effect")
    })
}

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
    /// Exit with 5 only for these effects [default: all but data-loss and unknown]
    #[arg(long, value_name = "EFFECT,...", value_delimiter = ',', value_parser = effect())]
    fail_on: Vec<Effect>,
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
            for node in &nodes {
                view.optional(|| pods_to_drain(node.name(), view))?;
            }
            let forecast = if self.each {
                Forecast::of(&DrainOrder::each(&nodes), &rules, view)
            } else {
                Forecast::of(&DrainOrder::together(&nodes), &rules.clone().for_a_drain_of(nodes.len()), view)
            };
            Ok((Checked::of(&nodes, &forecast), forecast))
        };
        let answer = ask(&mut session.reader().await?, check).await?;
        let (checked, mut forecast) = answer.value;
        let gate = if self.fail_on.is_empty() { Gate::default() } else { Gate::on(self.fail_on.clone()) };
        gate.put_failures_first(&mut forecast);
        let document = Document::new(EffectItem::all(&forecast), checked, &answer.gaps);
        session.print(&document, |_| self.print(&forecast, document.extra.node_count, &gate, session))?;
        Ok(if gate.passes(&forecast) { Exit::Done } else { Exit::Findings })
    }

    fn print(&self, forecast: &Forecast, nodes: usize, gate: &Gate, session: &Session) {
        let out = session.terminal.out();
        let layout =
            Layout { gate, by_node: self.each, is_wide: session.is_wide() || !session.shows_headers() };
        if !session.shows_headers() {
            return out.table(&layout.table(&Vec::from_iter(&forecast.consequences)).headers(false));
        }
        out.line(&if self.each {
            headline_of_each(forecast, nodes)
        } else {
            headline_of_all(forecast, nodes)
        });
        if effects::has_news(forecast) {
            layout.print(forecast, out.blank());
        }
    }
}

/// Completes "draining these nodes ...", but for whether the drain ends.
fn harm(forecast: &Forecast) -> String {
    let workloads = |is_counted: fn(&Consequence) -> bool| {
        let counted = forecast.consequences.iter().filter(|one| is_counted(one));
        BTreeSet::<&Workload>::from_iter(counted.map(|one| &one.workload)).len()
    };
    let harmed = workloads(|one| is_harm(one) && one.certainty != Certainty::Maybe);
    let at_risk = workloads(is_harm);
    if harmed > 0 {
        format!("would harm {}", count(harmed, "workload"))
    } else if at_risk > 0 {
        format!("may harm {}", count(at_risk, "workload"))
    } else if workloads(|one| one.effect == Effect::Unknown) > 0 || forecast.namespaces_seen.is_some() {
        "would do no harm that can be seen".to_owned()
    } else if workloads(|one| one.effect == Effect::DataLoss) > 0 {
        "would do only the harm that you allowed".to_owned()
    } else {
        "would harm no workload".to_owned()
    }
}

fn is_harm(consequence: &Consequence) -> bool {
    !matches!(consequence.effect, Effect::Blocked | Effect::DataLoss | Effect::Unknown)
}

fn headline_of_all(forecast: &Forecast, nodes: usize) -> String {
    let these = if nodes == 1 { "this node".to_owned() } else { format!("these {nodes} nodes") };
    let blocked = forecast.consequences.iter().filter(|one| one.effect == Effect::Blocked);
    let Some(certainty) = blocked.map(|one| one.certainty).min() else {
        return format!("Draining {these} {}.", harm(forecast));
    };
    let end = match certainty {
        Certainty::Certain => "would not end",
        Certainty::Likely => "would not end as things are",
        Certainty::Maybe => "may not end",
    };
    if !forecast.consequences.iter().any(is_harm) {
        format!("Draining {these} {end}.")
    } else if certainty == Certainty::Maybe {
        format!("Draining {these} {}, and {end}.", harm(forecast))
    } else {
        format!("Draining {these} {end}, and {}.", harm(forecast))
    }
}

fn headline_of_each(forecast: &Forecast, nodes: usize) -> String {
    let mut blocked = BTreeSet::new();
    let mut open = BTreeSet::new();
    for one in &forecast.consequences {
        if one.would_wait() {
            blocked.extend(one.pods.values());
        } else if matches!(one.effect, Effect::Blocked | Effect::Unknown) {
            open.extend(one.pods.values());
        }
    }
    let open = open.difference(&blocked).count();
    let mut text =
        format!("{} of {} would drain.", nodes.saturating_sub(blocked.len() + open), count(nodes, "node"));
    if !blocked.is_empty() {
        text += &format!(" {} would not.", blocked.len());
    }
    if open > 0 {
        text += &format!(" {open} may or may not.");
    }
    if forecast.consequences.iter().any(is_harm) {
        text += &format!(" The drains {}.", harm(forecast));
    }
    text
}
