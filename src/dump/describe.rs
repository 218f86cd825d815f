//! Reads a node from the text of `kubectl describe nodes`.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::collector::Collector;
use super::error::{Failure, Fault};
use super::limits::{self, Limit};
use super::lines;
use super::window::Window;
use crate::decode::RawObject;
use crate::programs::reads_annotation;

/// kubectl cuts each line of an annotation's value after this many bytes, and adds `...`.
const LONGEST_VALUE: usize = 138;

/// Reads one description. That of another kind is passed over.
pub(super) fn read(window: &mut Window<'_>, indent: usize, collector: &mut Collector) -> Result<(), Failure> {
    let line = window.line_number();
    let description = Description::read(window, indent)?;
    if !description.has("Roles") && !description.has("Unschedulable") {
        return Ok(());
    }
    // Which of these comes last depends on the user's rights and on --show-events.
    let has_an_end = ["Allocated resources", "Pods", "Events"].iter().any(|last| description.has(last));
    if !description.has("Unschedulable") || !has_an_end {
        return Err(Fault::Truncated("this node's description ends early").at(line));
    }
    let invalid = |message: String| Fault::Syntax { format: "`kubectl describe` text", message }.at(line);
    let annotations = description.annotations();
    let name = description.value("Name");
    for (key, value) in &annotations {
        let value = value.as_str().unwrap_or_default();
        if reads_annotation(key, value)
            && value.lines().any(|line| line.len() > LONGEST_VALUE && line.ends_with("..."))
        {
            collector.warn(line, &format!("kubectl describe cut the annotation {key} of node {name} short"));
        }
    }
    let node = description.node(annotations).map_err(invalid)?;
    collector.add(RawObject::deserialize(node).map_err(|error| invalid(error.to_string()))?, line)
}

/// Each heading with its lines, the first of which is the rest of the heading's own, indented to its column.
struct Description(Vec<(String, Vec<String>)>);

impl Description {
    fn read(window: &mut Window<'_>, indent: usize) -> Result<Self, Failure> {
        let mut sections: Vec<(String, Vec<String>)> = Vec::new();
        let (mut size, mut is_node) = (0, false);
        loop {
            let number = window.line_number();
            let whole = window.peek_line(limits::OBJECT_BYTES)?;
            let length = whole.len();
            // Each line also costs the memory of a String.
            size += length + 32;
            if size > limits::OBJECT_BYTES {
                return Err(Fault::Limit(Limit::ObjectSize).at(number));
            }
            let margin = whole.bytes().take(indent).take_while(|byte| *byte == b' ').count();
            let line = whole[margin..].trim_ascii_end();
            // A message of several lines goes on at the margin, where it can look like anything.
            let is_message = is_node
                && sections.last().is_some_and(|(heading, _)| match heading.as_str() {
                    "Conditions" => line != "Addresses:",
                    "Events" => !line.starts_with("Name:") && !starts_document(line.as_bytes()),
                    _ => false,
                });
            let is_inner = is_message || line.is_empty() || line.starts_with([' ', '\t']);
            match (line.split_once(':'), sections.last_mut()) {
                _ if length == 0 => break,
                (_, Some((_, lines))) if is_inner => lines.push(line.to_owned()),
                (Some(("Name", _)), Some(_)) => break,
                (Some((heading, rest)), _) if is_heading(heading) => {
                    is_node |= heading == "Unschedulable";
                    sections.push((heading.to_owned(), vec![" ".repeat(heading.len() + 1) + rest]));
                }
                _ => break,
            }
            window.consume(length);
        }
        Ok(Description(sections))
    }

    fn has(&self, heading: &str) -> bool {
        self.0.iter().any(|(candidate, _)| candidate == heading)
    }

    fn lines(&self, heading: &str) -> impl Iterator<Item = &str> {
        let section = self.0.iter().find(|(candidate, _)| candidate == heading);
        let lines = section.into_iter().flat_map(|(_, lines)| lines).map(String::as_str);
        lines.filter(|line| !matches!(line.trim(), "" | "<none>"))
    }

    fn value(&self, heading: &str) -> &str {
        self.lines(heading).next().unwrap_or_default().trim()
    }

    fn node(&self, annotations: Map<String, Value>) -> Result<Value, String> {
        let labels = self.lines("Labels").map(|line| {
            let (key, value) =
                line.trim().split_once('=').ok_or_else(|| format!("{:?} is no label", line.trim()))?;
            Ok((key.to_owned(), Value::from(value)))
        });
        let unschedulable: bool = self
            .value("Unschedulable")
            .parse()
            .map_err(|_| "Unschedulable is not true or false".to_owned())?;
        let renewed = self.lines("Lease").find_map(|line| line.trim().strip_prefix("RenewTime:"));
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": self.value("Name"),
                "creationTimestamp": time(self.value("CreationTimestamp")),
                "labels": labels.collect::<Result<Map<_, _>, String>>()?,
                "annotations": annotations,
            },
            "spec": {
                "unschedulable": unschedulable,
                "taints": self.lines("Taints").map(taint).collect::<Result<Vec<_>, _>>()?,
                // No field of a node, but the best sign of when the text was made.
                "renewTime": renewed.and_then(time),
            },
            "status": { "conditions": self.lines("Conditions").skip(2).filter_map(condition).collect::<Vec<_>>() },
        }))
    }

    /// A long value starts on the line after its key, indented further.
    fn annotations(&self) -> Map<String, Value> {
        let indent_of = |line: &str| line.len() - line.trim_start().len();
        let key_column = self.lines("Annotations").next().map_or(0, indent_of);
        let mut annotations: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in self.lines("Annotations") {
            match (line.trim().split_once(':'), annotations.last_mut()) {
                (Some((key, value)), _) if indent_of(line) <= key_column => {
                    annotations.push((key, value.strip_prefix(' ').into_iter().collect()));
                }
                (_, Some((_, value))) => value.push(line.trim()),
                _ => {}
            }
        }
        annotations.into_iter().map(|(key, lines)| (key.to_owned(), lines.join("\n").into())).collect()
    }
}

fn starts_document(line: &[u8]) -> bool {
    lines::starts_json(line) || lines::starts_object(line) || lines::is_document_marker(line)
}

fn is_heading(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_uppercase())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -".contains(c))
}

/// `key=value:Effect`, where the value is optional.
fn taint(line: &str) -> Result<Value, String> {
    let (pair, effect) =
        line.trim().rsplit_once(':').ok_or_else(|| format!("{:?} is no taint", line.trim()))?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(json!({ "key": key, "value": value, "effect": effect }))
}

/// A row of type, status and two times of six words each. The other lines continue a message.
fn condition(row: &str) -> Option<Value> {
    let words: Vec<_> = row.split_whitespace().take(14).collect();
    let (heartbeat, transition) = (words.get(2..8)?.join(" "), words.get(8..14)?.join(" "));
    Some(json!({
        "type": words[0],
        "status": words[1],
        "lastHeartbeatTime": time(&heartbeat),
        "lastTransitionTime": time(&transition),
    }))
}

/// An unset time is printed as the year 1.
fn time(text: &str) -> Option<Timestamp> {
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text.trim()).ok();
    time.filter(|_| !text.contains(" 0001 "))
}
