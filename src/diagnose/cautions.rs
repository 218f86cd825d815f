//! Signs that a node is not fit for work, whether or not a known program wrote them.

use super::Health;
use crate::claim::Subject;
use crate::claim::manager::SHARED_MANAGER;
use crate::programs::is_explained;
use crate::snapshot::{Gap, Node, NodePart, View, Writer};
use crate::words::{agree, some_of};

/// Orphaned does not mean healthy, and cordoning a cordoned node leaves no trace.
pub(crate) fn cautions(node: &Node, view: &View) -> Result<Vec<String>, Gap> {
    let mut cautions = own_signs(node, view);
    for of_one_program in Subject::Node(node).cautions(view) {
        cautions.extend(of_one_program?);
    }
    Ok(cautions)
}

/// As [`cautions`], as far as they can be read.
pub(crate) fn visible_cautions(node: &Node, view: &View) -> Vec<String> {
    let of_programs = view.optional(|| Subject::Node(node).cautions(view)).into_iter().flatten().flatten();
    // A key that sounds like maintenance tells only beside a cordon: it may as well say that all is well.
    let own = if node.bit.on { own_signs(node, view) } else { faults(node, view) };
    own.into_iter().chain(of_programs).collect()
}

pub(crate) fn sounds_like_maintenance(key: &str) -> bool {
    let key = key.to_lowercase();
    ["cordon", "drain", "quarantin", "maintenance"].iter().any(|word| key.contains(word))
}

fn faults(node: &Node, view: &View) -> Vec<String> {
    let mut faults = Health::of(node, view).faults();
    if node.gpus.capacity > 0 && node.gpus.allocatable == 0 && !node.unread.contains(&NodePart::Gpus) {
        faults.push(format!("none of its {} GPUs is allocatable", node.gpus.capacity));
    }
    faults
}

/// What the node object itself says.
fn own_signs(node: &Node, view: &View) -> Vec<String> {
    let is_unknown = |key: &str| !is_explained(key, node, view.config());
    let mut signs = faults(node, view);
    for (noun, pairs) in [("label", &node.meta.labels), ("annotation", &node.meta.annotations)] {
        let is_set = |value: &str| !value.is_empty() && !value.eq_ignore_ascii_case("false");
        let telling = pairs
            .iter()
            .filter(|(key, value)| sounds_like_maintenance(key) && is_set(value) && is_unknown(key));
        signs.extend(telling.map(|(key, value)| format!("it has the {noun} {key}=\"{value}\"")));
    }
    // All programs named `manager` share one entry, so the one that wrote this key may have cordoned.
    let shared_entry = node.bit.writer.iter().filter(|writer| writer.manager == SHARED_MANAGER);
    let owned = shared_entry.flat_map(|writer| &writer.markers);
    let keys: Vec<_> = owned.filter(|key| *key != Writer::TAINTS && is_unknown(key)).collect();
    if !keys.is_empty() {
        let is = agree(keys.len(), "is", "are");
        signs.push(format!(
            "{} {is} from an unknown program that writes as \"manager\" too, and may have set the cordon",
            some_of(keys)
        ));
    }
    signs
}

/// All but the cordon's own.
pub(crate) fn notable_taints(node: &Node) -> Vec<String> {
    let taints = node.taints.iter().filter(|taint| taint.key != Node::CORDON_TAINT || !node.bit.on);
    taints.map(ToString::to_string).collect()
}
