//! The forecast for the previews of some drains, and what it adds to those of a dry run.

use std::collections::BTreeMap;

use super::{Blocker, Ending, Outcome, Report};
use crate::forecast::{DrainOrder, Forecast};
use crate::rules::drain::DrainRules;
use crate::snapshot::{Kind, ObjectRef, View};
use crate::words::count;

/// Of the nodes that the previews do not leave out.
pub(crate) fn forecast_of_drains(previews: &[Outcome], rules: &DrainRules, view: &View) -> Forecast {
    let going = previews.iter().filter(|preview| preview.report.left.is_none());
    let nodes = Vec::from_iter(going.filter_map(|preview| view.node(&preview.subject.name).found()));
    Forecast::of(&DrainOrder::together(&nodes), rules, view)
}

/// A preview takes every eviction for granted. For a dry run, this corrects those that the forecast says would wait.
pub(crate) fn note_the_blockers(previews: &mut [Outcome], forecast: &Forecast) {
    let mut by_node = BTreeMap::<&str, Vec<Blocker>>::new();
    for one in forecast.consequences.iter().filter(|one| one.would_wait()) {
        for (name, node) in &one.pods {
            let pod =
                ObjectRef { kind: Kind::Pod, namespace: one.workload.namespace.clone(), name: name.clone() };
            by_node.entry(node).or_default().push(Blocker { pod, by: one.evidence.clone() });
        }
    }
    for preview in previews.iter_mut().filter(|preview| preview.ending <= Ending::Waiting) {
        if let Some(blockers) = by_node.remove(preview.subject.name.as_str()) {
            let message = format!(
                "{} would not drain: {} would stay",
                preview.subject.name,
                count(blockers.len(), "pod")
            );
            preview.end(Ending::Waiting, Report { blockers, ..Report::new(message) });
        }
    }
}
