//! The kubectl command that collects what a dump lacks.

use std::collections::BTreeSet;

use crate::snapshot::{Gap, Kind};

/// `managed_fields` asks for the nodes again, with the record of who wrote each field.
pub(crate) fn collect_command(gaps: &[Gap], managed_fields: bool) -> Vec<String> {
    let mut kinds: BTreeSet<_> = gaps.iter().map(|gap| gap.kind).collect();
    if managed_fields || kinds.is_empty() {
        kinds.insert(Kind::Node);
    }
    let resources = kinds.iter().map(|kind| kind.qualified()).collect::<Vec<_>>().join(",");
    let mut command = vec!["kubectl", "get", &resources];
    if kinds.iter().any(|kind| kind.resource().namespaced) {
        command.push("--all-namespaces");
    }
    if kinds.contains(&Kind::Node) || kinds.contains(&Kind::Pool) {
        command.push("--show-managed-fields");
    }
    command.into_iter().chain(["-o", "json"]).map(str::to_owned).collect()
}
