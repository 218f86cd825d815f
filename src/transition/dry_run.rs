//! What a forecast adds to the previews of a dry run.

use std::collections::BTreeMap;

use super::{Blocker, Ending, Outcome, Report};
use crate::forecast::Forecast;
use crate::snapshot::{Kind, ObjectRef};
use crate::words::count;

/// A preview takes every eviction for granted. For a dry run, this corrects those that the forecast says would wait.
pub(crate) fn note_the_blockers(previews: &mut [Outcome], forecast: &Forecast) {
    let mut by_node = BTreeMap::<&str, Vec<Blocker>>::new();
    for one in forecast.consequences.iter().filter(|one| one.would_wait) {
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
