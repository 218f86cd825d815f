//! What a saved snapshot leaves out.

use super::survey::related_objects;
use crate::diagnose::{sounds_like_maintenance, stated_reason};
use crate::programs::is_explained;
use crate::snapshot::{Generic, Kind, Meta, Node, Object, ObjectRef, Snapshot, Typed};

/// The snapshot without the annotations and the objects that no decision reads, which may be nobody else's business.
pub(crate) fn for_sharing(snapshot: &Snapshot) -> Snapshot {
    let config = snapshot.decide(|view| view.config().clone()).unwrap_or_default();
    let mut shared = snapshot.clone();
    let related = snapshot.decide(related_objects).unwrap_or_default();
    let is_related = |object: &Object| related.contains(&object.meta().reference());
    shared.retain(Kind::Generic, is_related);
    shared.retain(Kind::Event, |event| {
        is_related(event) || event.node().split_once('/').is_none_or(|(kind, _)| kind == Kind::Pool.short())
    });
    let is_a_node = |name: &str| snapshot.get(&ObjectRef::node(name)).is_some();
    for found in related.iter().filter_map(|object| Generic::of(snapshot.get(object)?)) {
        let mut found = found.clone();
        found.mentions.retain(|name| is_a_node(name));
        found.entries.retain(|(name, _)| is_a_node(name));
        shared.put(found.into());
    }
    for node in snapshot.objects().filter_map(Node::of) {
        let is_read = |pair: &(&str, &str)| {
            is_explained(pair.0, node, &config)
                || sounds_like_maintenance(pair.0)
                || stated_reason(node) == Some(*pair)
        };
        let annotations = node.meta.annotations.iter().filter(is_read).collect();
        shared.put(Node { meta: Meta { annotations, ..node.meta.clone() }, ..node.clone() }.into());
    }
    shared
}
