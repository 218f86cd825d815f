//! The table of what a drain would do, for `check` and for the plans.

use std::collections::{BTreeMap, BTreeSet};

use super::table::Column::{List, Plain, Prose};
use super::table::Table;
use super::terminal::Stream;
use crate::forecast::{Certainty, Consequence, Effect, Forecast, Gate};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::words::{agree, count, join};

/// What is certain is never cut. Of the other rows, only so many are shown.
const MOST_UNSURE_ROWS: usize = 5;
/// More outages than this fold into a line, if the gate accepts them.
const MOST_ACCEPTED_OUTAGES: usize = 3;
const MOST_NAMES: usize = 2;
const MOST_REASONS: usize = 3;

pub(super) struct Layout<'l> {
    pub gate: &'l Gate,
    /// It names the nodes instead of counting the pods.
    pub by_node: bool,
    /// Nothing is folded or cut.
    pub is_wide: bool,
}

impl Layout<'_> {
    /// The table, and the lines that follow it. It prints nothing if no pod moves.
    pub fn print(&self, forecast: &Forecast, out: Stream) {
        let outages = forecast.consequences.iter().filter(|one| one.effect == Effect::Outage).count();
        let (folded, rows): (Vec<_>, Vec<_>) =
            forecast.consequences.iter().partition(|one| self.folds(one, outages));
        if !rows.is_empty() {
            out.table(&self.table(&rows));
        }
        let lines = closing_lines(&folded, forecast);
        if !rows.is_empty() && !lines.is_empty() {
            out.blank();
        }
        for line in lines {
            out.line(&line);
        }
    }

    fn folds(&self, consequence: &Consequence, outages: usize) -> bool {
        let is_noise = match consequence.effect {
            Effect::DataLoss | Effect::Unknown => true,
            Effect::Outage => outages > MOST_ACCEPTED_OUTAGES,
            _ => false,
        };
        is_noise && !self.is_wide && !self.gate.is_about(consequence.effect)
    }

    pub fn table(&self, rows: &[&Consequence]) -> Table {
        let extent = if self.by_node { List("NODES") } else { Plain("PODS") };
        let mut table = Table::new([Plain("WORKLOAD"), extent, Plain("EFFECT"), Prose("WHY")]);
        let mut unsure_rows = 0;
        for row in rows {
            let is_unsure =
                !row.is_certain() && (row.certainty == Certainty::Maybe || row.effect == Effect::Blocked);
            unsure_rows += usize::from(is_unsure);
            if self.is_wide || !is_unsure || unsure_rows <= MOST_UNSURE_ROWS {
                let name = format!("{} ({})", row.workload.path(), row.workload.namespace);
                table.row(&[&name, &self.extent(row), &effect_in_words(row), &row.evidence]);
            }
        }
        if !self.is_wide && unsure_rows > MOST_UNSURE_ROWS {
            let cut = format!("{} more, not certain", unsure_rows - MOST_UNSURE_ROWS);
            table.row(&[&cut, &" ", &" ", &"-o wide lists them all"]);
        }
        table
    }

    fn extent(&self, row: &Consequence) -> String {
        if !self.by_node {
            let pods = row.pods.len();
            return row.replicas.map_or(pods.to_string(), |all| format!("{pods}/{all}"));
        }
        let nodes = Vec::from_iter(BTreeSet::from_iter(row.pods.values().map(String::as_str)));
        match &nodes[..] {
            [first, more @ ..] if !self.is_wide && !more.is_empty() => {
                format!("{first} and {} more", more.len())
            }
            nodes => nodes.join(","),
        }
    }
}

/// Whether [`Layout::print`] has anything to print.
pub(super) fn has_news(forecast: &Forecast) -> bool {
    !forecast.consequences.is_empty() || forecast.pods_that_fit > 0 || forecast.namespaces_seen.is_some()
}

fn effect_in_words(row: &Consequence) -> String {
    match row.certainty {
        Certainty::Maybe if row.effect != Effect::Unknown => format!("maybe {}", row.effect),
        Certainty::Likely if row.effect == Effect::Blocked => "blocked now".to_owned(),
        Certainty::Likely => format!("likely {}", row.effect),
        _ => row.effect.to_string(),
    }
}

fn closing_lines(folded: &[&Consequence], forecast: &Forecast) -> Vec<String> {
    let workloads_with = |effect: Effect| -> BTreeSet<&Workload> {
        folded.iter().filter(|one| one.effect == effect).map(|one| &one.workload).collect()
    };
    let outages = workloads_with(Effect::Outage);
    let (bare_pods, scratch): (BTreeSet<&Workload>, BTreeSet<&Workload>) =
        workloads_with(Effect::DataLoss).into_iter().partition(|one| one.kind == WorkloadKind::BarePod);
    let mut lines = Vec::new();
    if !outages.is_empty() {
        lines.push(format!("{} face an outage: {}.", count(outages.len(), "workload"), a_few(&outages)));
    }
    if !bare_pods.is_empty() {
        let goes = agree(bare_pods.len(), "goes", "go");
        lines.push(format!(
            "{} {goes} for good, as you allowed: {}.",
            count(bare_pods.len(), "pod"),
            a_few(&bare_pods)
        ));
    }
    lines.extend(unknown_in_words(folded));
    let mut last = Vec::new();
    if !scratch.is_empty() {
        let loses = agree(scratch.len(), "loses", "lose");
        last.push(format!("{} {loses} scratch data, as you allowed.", count(scratch.len(), "workload")));
    }
    if forecast.pods_that_fit > 0 {
        let noun = if forecast.consequences.is_empty() { "pod" } else { "other pod" };
        let fits = agree(forecast.pods_that_fit, "fits", "fit");
        last.push(format!("{} {fits} elsewhere.", count(forecast.pods_that_fit, noun)));
    }
    lines.extend((!last.is_empty()).then(|| last.join(" ")));
    if let Some(namespaces) = forecast.namespaces_seen {
        lines.push(format!(
            "The dump has the pods of {}. Any others are not counted.",
            count(namespaces, "namespace")
        ));
    }
    lines
}

fn a_few(workloads: &BTreeSet<&Workload>) -> String {
    let names = join(workloads.iter().take(MOST_NAMES).map(|workload| workload.path()));
    match workloads.len().saturating_sub(MOST_NAMES) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

/// Each reason is given once, the most common first.
fn unknown_in_words(folded: &[&Consequence]) -> Option<String> {
    let mut workloads = BTreeSet::new();
    let mut by_reason: BTreeMap<&str, usize> = BTreeMap::new();
    for one in folded.iter().filter(|one| one.effect == Effect::Unknown) {
        workloads.insert(&one.workload);
        *by_reason.entry(&one.evidence).or_default() += 1;
    }
    let mut reasons = Vec::from_iter(by_reason);
    reasons.sort_by_key(|(_, workloads)| std::cmp::Reverse(*workloads));
    let mut shown: Vec<&str> = reasons.iter().take(MOST_REASONS).map(|(reason, _)| *reason).collect();
    if reasons.len() > MOST_REASONS {
        shown.push("-o wide has more");
    }
    (!workloads.is_empty()).then(|| format!("Unknown for {}: {}.", a_few(&workloads), shown.join("; ")))
}
