//! What a saved snapshot leaves out.

use crate::diagnose::sounds_like_maintenance;
use crate::programs::is_explained;
use crate::snapshot::{Meta, Node, Snapshot, Typed};

/// The snapshot without the annotations that no decision reads, which may be nobody else's business.
pub(crate) fn for_sharing(snapshot: &Snapshot) -> Snapshot {
    let config = snapshot.decide(|view| view.config().clone()).unwrap_or_default();
    let mut shared = snapshot.clone();
    for node in snapshot.objects().filter_map(Node::of) {
        let is_read =
            |(key, _): &(&str, &str)| is_explained(key, node, &config) || sounds_like_maintenance(key);
        let annotations = node.meta.annotations.iter().filter(is_read).collect();
        shared.put(Node { meta: Meta { annotations, ..node.meta.clone() }, ..node.clone() }.into());
    }
    shared
}
