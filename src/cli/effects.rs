//! The table of what a drain would do, for `check` and for the plans.

use super::table::Column::{List, Plain, Prose};
use super::table::Table;
use super::terminal::Stream;
use crate::forecast::Forecast;
use crate::report::EffectItem;
use crate::words::{agree, count, some_of};

const MOST_ROWS: usize = 20;

/// With `by_node`, it names the nodes instead of counting the pods.
pub(super) fn table(items: &[&EffectItem], by_node: bool, shows_all: bool) -> Table {
    let mut table = Table::new([
        Plain("WORKLOAD"),
        if by_node { List("NODES") } else { Plain("PODS") },
        Plain("EFFECT"),
        Prose("WHY"),
    ]);
    let shown = if shows_all { items.len() } else { items.len().min(MOST_ROWS) };
    for item in &items[..shown] {
        let extent = match (&item.nodes[..], item.replicas) {
            ([first, more @ ..], _) if by_node && !shows_all && !more.is_empty() => {
                format!("{first} and {} more", more.len())
            }
            (nodes, _) if by_node => nodes.join(","),
            (_, Some(all)) => format!("{}/{all}", item.pods.len()),
            (_, None) => item.pods.len().to_string(),
        };
        let is_open = !item.certain && item.effect != crate::forecast::Effect::Unknown;
        let effect = format!("{}{}", if is_open { "maybe " } else { "" }, item.effect);
        table.row(&[&format!("{} ({})", item.workload, item.namespace), &extent, &effect, &item.evidence]);
    }
    if shown < items.len() {
        table.row(&[&format!("{} more", items.len() - shown), &" ", &" ", &"-o wide lists them all"]);
    }
    table
}

/// `None` if no pod moves without harm.
pub(super) fn the_rest(forecast: &Forecast) -> Option<String> {
    let pods = Some(forecast.unharmed.values().sum()).filter(|pods| *pods > 0)?;
    let noun = if forecast.consequences.is_empty() { "pod" } else { "other pod" };
    let workloads = some_of(forecast.unharmed.keys().map(|workload| workload.path()));
    Some(format!("{} {} elsewhere: {workloads}.", count(pods, noun), agree(pods, "fits", "fit")))
}

/// For a plan.
pub(super) fn print(forecast: &Forecast, by_node: bool, shows_all: bool, out: Stream) {
    let items = EffectItem::all(forecast);
    if !items.is_empty() {
        out.table(&table(&Vec::from_iter(&items), by_node, shows_all));
        out.blank();
    }
    if let Some(rest) = the_rest(forecast) {
        out.line(&rest);
        out.blank();
    }
}
