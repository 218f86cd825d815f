//! What a saved snapshot leaves out.

use super::survey::related_objects;
use crate::diagnose::{sounds_like_maintenance, stated_reason};
use crate::fields::{REDACTED, names_a_credential};
use crate::programs::{declarations, is_explained};
use crate::snapshot::{Config, DeclaredMark, Generic, Kind, Node, Object, ObjectRef, Snapshot, Typed};

/// The snapshot without the values and the objects that no decision reads, which may be nobody else's business.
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
    let with_hidden_values: Vec<Object> =
        shared.objects().filter_map(|object| with_hidden_values(object, &config)).collect();
    for object in with_hidden_values {
        shared.put(object);
    }
    shared
}

/// `None` if it has no annotation to hide. A key stays, since rules look for keys and for who wrote them.
fn with_hidden_values(object: &Object, config: &Config) -> Option<Object> {
    let mut copy: Option<Object> = None;
    for (key, value) in object.meta().annotations.iter() {
        if !is_a_flag(value) && !is_read(object, key, config) {
            copy.get_or_insert_with(|| object.clone()).meta_mut().annotations.set(key, Some(REDACTED));
        }
    }
    copy
}

/// Such a value gives nothing away, and says whether an annotation counts as set.
fn is_a_flag(value: &str) -> bool {
    ["", "true", "false"].iter().any(|flag| value.trim().eq_ignore_ascii_case(flag))
}

/// Whether some rule compares or quotes this annotation's value.
fn is_read(object: &Object, key: &str, config: &Config) -> bool {
    if is_declared_with_its_value(key, config) {
        return true;
    }
    // Of other kinds, only the annotations that a program reads are kept at all.
    let Some(node) = Node::of(object) else { return true };
    if is_explained(key, node, &Config::default()) {
        // A program's keys are known by their prefix, under which anything may be stored. What follows an
        // underscore is the name of one of its objects, and says nothing of the value.
        return !names_a_credential(key.split('_').next().unwrap_or(key));
    }
    // These are quoted to explain a cordon.
    let is_the_stated_reason = stated_reason(node).is_some_and(|(reason_key, _)| reason_key == key);
    let is_a_sign_of_work = sounds_like_maintenance(key) && !is_explained(key, node, config);
    node.bit.on && !names_a_credential(key) && (is_the_stated_reason || is_a_sign_of_work)
}

fn is_declared_with_its_value(key: &str, config: &Config) -> bool {
    let compares_it = |mark: &DeclaredMark| {
        matches!(mark, DeclaredMark::Annotation(wanted) if wanted.contains('=')) && mark.names(key)
    };
    declarations(config).any(|program| {
        let mut marks = program.holds_while.iter().chain(&program.manages).chain(&program.unfit_while);
        program.reason_from.as_deref() == Some(key) || marks.any(compares_it)
    })
}
