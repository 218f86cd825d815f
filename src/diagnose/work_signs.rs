//! Signs that an unknown party is at work on a node. They are no illness, but a second cordon leaves no other trace.

use super::Symptoms;
use crate::claim::manager::SHARED_MANAGER;
use crate::fields::{REDACTED, names_a_credential};
use crate::programs::is_explained;
use crate::snapshot::{Node, View, Writer};
use crate::words::{agree, some_of};

/// All that speaks against returning a node to service: its symptoms, and the signs of work.
pub(crate) fn cautions(node: &Node, view: &View) -> Vec<String> {
    let mut cautions = Symptoms::of(node, view).texts();
    cautions.extend(signs_of_work(node, view));
    cautions
}

pub(crate) fn signs_of_work(node: &Node, view: &View) -> Vec<String> {
    let mut signs = Vec::new();
    for condition in &node.conditions {
        if condition.tells_of_work_under_way() && !is_explained(&condition.kind, node, view.config()) {
            signs.push(condition.to_string());
        }
    }
    // A key that sounds like maintenance tells only beside a cordon: it may as well say that all is well.
    if node.bit.on {
        signs.extend(unknown_maintenance_keys(node, view));
        signs.extend(unknown_cowriter(node, view));
    }
    signs
}

pub(crate) fn sounds_like_maintenance(key: &str) -> bool {
    let key = key.to_lowercase();
    ["cordon", "drain", "quarantin", "maintenance"].iter().any(|word| key.contains(word))
}

fn unknown_maintenance_keys(node: &Node, view: &View) -> Vec<String> {
    let mut signs = Vec::new();
    for (noun, pairs) in [("label", &node.meta.labels), ("annotation", &node.meta.annotations)] {
        for (key, value) in pairs.iter() {
            let is_set = !value.is_empty() && !value.eq_ignore_ascii_case("false");
            if is_set && sounds_like_maintenance(key) && !is_explained(key, node, view.config()) {
                let value = if names_a_credential(key) { REDACTED } else { value };
                signs.push(format!("it has the {noun} {key}=\"{value}\""));
            }
        }
    }
    signs
}

/// All programs named `manager` share one entry, so the one that wrote an unknown key may have cordoned.
fn unknown_cowriter(node: &Node, view: &View) -> Option<String> {
    let entry = node.bit.writer.as_ref().filter(|writer| writer.manager == SHARED_MANAGER)?;
    let is_unknown = |key: &&String| *key != Writer::TAINTS && !is_explained(key, node, view.config());
    let keys: Vec<_> = entry.markers.iter().filter(is_unknown).collect();
    if keys.is_empty() {
        return None;
    }
    let is = agree(keys.len(), "is", "are");
    Some(format!(
        "{} {is} from an unknown program that writes as \"manager\" too, and may have set the cordon",
        some_of(keys)
    ))
}
