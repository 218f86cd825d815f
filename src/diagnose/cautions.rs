//! Signs that a node is not fit for work, even though nobody holds it.

use crate::claim::Subject;
use crate::snapshot::{Gap, Node, View};

/// Orphaned does not mean healthy, and cordoning a cordoned node leaves no trace.
pub(crate) fn cautions(node: &Node, view: &View) -> Result<Vec<String>, Gap> {
    let mut cautions = Vec::from_iter((!node.is_ready()).then(|| "it is not Ready".to_owned()));
    for of_one_program in Subject::Node(node).cautions(view) {
        cautions.extend(of_one_program?);
    }
    Ok(cautions)
}

/// As [`cautions`], as far as they can be read.
pub(crate) fn visible_cautions(node: &Node, view: &View) -> Vec<String> {
    let of_programs = view.optional(|| Subject::Node(node).cautions(view)).into_iter().flatten().flatten();
    (!node.is_ready()).then(|| "it is not Ready".to_owned()).into_iter().chain(of_programs).collect()
}
