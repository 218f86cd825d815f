//! Reads a node and its Events from the text of `kubectl describe nodes`, as far as the text goes.

mod events;
mod node;
mod sections;

pub(super) use events::UndatedEvents;

use super::collector::Collector;
use super::error::FileError;
use super::window::Window;
use crate::programs::{is_explained, reads_annotation};
use crate::snapshot::{Config, Node, NodePart};
use crate::words::join;
use sections::{Description, is_cut_by_kubectl};

/// Reads one description. That of another kind is passed over.
pub(super) fn read(
    window: &mut Window<'_>,
    indent: usize,
    events: &mut UndatedEvents,
    collector: &mut Collector,
) -> Result<(), FileError> {
    let line = window.line_number();
    let description = Description::read(window, indent)?;
    if !description.is_of_a_node(collector.file.location.is_named) {
        return Ok(());
    }
    let name = description.value("Name");
    let (node, unread) = node::read(&description);
    let mut missing: Vec<_> = unread.iter().map(part_name).collect();
    missing.extend((!description.has_an_end()).then_some("Events"));
    if !missing.is_empty() {
        collector
            .warn(line, &format!("the description of {name} is cut; not shown in full: {}", join(missing)));
    }
    for (key, value) in node["metadata"]["annotations"].as_object().into_iter().flatten() {
        let value = value.as_str().unwrap_or_default();
        // The cluster's own programs may be declared in a later file, or by --config.
        if is_cut_and_needed(key, value, &Config::default()) {
            collector.warn(line, &format!("kubectl describe cut the annotation {key} of node {name} short"));
        }
    }
    events.note(&description, line);
    collector.add_described(node::raw_object(node, line)?, unread, line)
}

/// Whether kubectl cut the value of an annotation that a built-in or a declared program writes.
pub(crate) fn is_cut_and_needed(key: &str, value: &str, config: &Config) -> bool {
    let is_cut = value.lines().any(is_cut_by_kubectl);
    is_cut && (reads_annotation(key, value) || is_explained(key, &Node::default(), config))
}

pub(crate) fn part_name(part: &NodePart) -> &'static str {
    match part {
        NodePart::Labels => "labels",
        NodePart::Annotations => "annotations",
        NodePart::Taints => "taints",
        NodePart::Cordon => "cordon",
        NodePart::Conditions => "conditions",
        NodePart::Gpus => "resources",
    }
}
