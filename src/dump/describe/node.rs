//! Makes the node that a description shows, shaped as the API serves it.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::sections::{Description, is_cut_by_kubectl};
use crate::decode::RawObject;
use crate::dump::error::{FileError, Problem};
use crate::programs::reads_annotation;
use crate::snapshot::{Node, NodePart};

/// What could be read of a section, and whether that is all of it.
struct ParsedSection<T> {
    value: T,
    is_whole: bool,
}

/// The node, and the parts of it that the description does not show in full.
pub(super) fn read(description: &Description) -> (Value, Vec<NodePart>) {
    let labels: ParsedSection<Map<_, _>> = rows(description, ["Labels", "Annotations"], label);
    let annotations = annotations(description);
    let taints: ParsedSection<Vec<_>> = rows(description, ["Taints", "Unschedulable"], taint);
    let has_the_taint = taints.value.iter().any(|taint| taint["key"] == Node::CORDON_TAINT);
    let cordon = description.value("Unschedulable").parse::<bool>().ok().or(has_the_taint.then_some(true));
    let conditions = conditions(description);
    let resources = resources(description);
    let parts = [
        (NodePart::Labels, labels.is_whole),
        (NodePart::Annotations, annotations.is_whole),
        (NodePart::Taints, taints.is_whole),
        (NodePart::Cordon, cordon.is_some()),
        (NodePart::Conditions, conditions.is_whole),
        (NodePart::Gpus, resources.is_some()),
    ];
    let [capacity, allocatable] = resources.unwrap_or_default();
    let renewed = description.lines("Lease").find_map(|line| line.trim().strip_prefix("RenewTime:"));
    let node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": description.value("Name"),
            "creationTimestamp": time(description.value("CreationTimestamp")),
            "labels": labels.value,
            "annotations": annotations.value,
        },
        "spec": {
            "unschedulable": cordon,
            "taints": taints.value,
            // The Lease's time is no field of a node. It is put here because it best dates the text.
            "renewTime": renewed.and_then(time),
        },
        "status": { "conditions": conditions.value, "capacity": capacity, "allocatable": allocatable },
    });
    (node, parts.into_iter().filter(|(_, is_whole)| !is_whole).map(|(part, _)| part).collect())
}

/// A section with one item to a line. A line that does not parse makes the section incomplete.
fn rows<T, C: FromIterator<T>>(
    description: &Description,
    [heading, next]: [&str; 2],
    read: fn(&str) -> Option<T>,
) -> ParsedSection<C> {
    let items: Vec<_> = description.lines(heading).map(str::trim).map(read).collect();
    let is_whole = description.runs_into(heading, next) && items.iter().all(Option::is_some);
    ParsedSection { value: items.into_iter().flatten().collect(), is_whole }
}

/// Whether it could be the key of a label, an annotation or a taint, or a label's value, and is not cut short.
fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./*".contains(c)) && !text.ends_with('.')
}

fn label(line: &str) -> Option<(String, Value)> {
    let (key, value) = line.split_once('=')?;
    // A redacted value, such as `<host>`, still shows that the label is there.
    (is_word(key) && !value.contains(' ') && !value.ends_with(['.', '…']))
        .then(|| (key.to_owned(), value.into()))
}

/// `key=value:SideEffect`, where the value is optional.
fn taint(line: &str) -> Option<Value> {
    let (pair, effect) = line.rsplit_once(':')?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let is_effect = matches!(effect, "NoSchedule" | "PreferNoSchedule" | "NoExecute");
    is_effect.then(|| json!({ "key": key, "value": value, "effect": effect }))
}

/// A long value starts on the line after its key, indented further.
fn annotations(description: &Description) -> ParsedSection<Map<String, Value>> {
    let indent_of = |line: &str| line.len() - line.trim_start().len();
    let key_column = description.lines("Annotations").next().map_or(0, indent_of);
    let mut is_whole = description.runs_into("Annotations", "CreationTimestamp");
    let mut annotations: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in description.lines("Annotations") {
        match (line.trim().split_once(':'), annotations.last_mut()) {
            (_, Some((_, value))) if indent_of(line) > key_column => {
                // kubectl indents each line by two columns. Any more belong to the value.
                let indent = line.bytes().take(key_column + 2).take_while(|byte| *byte == b' ').count();
                value.push(&line[indent..]);
            }
            (Some((key, value)), _) if is_word(key) => {
                annotations.push((key, value.strip_prefix(' ').into_iter().collect()));
            }
            _ => is_whole = false,
        }
    }
    let mut value = Map::new();
    for (key, lines) in annotations {
        let text = lines.join("\n");
        if reads_annotation(key, &text) && lines.iter().any(|line| is_cut_by_hand(line)) {
            is_whole = false;
        }
        value.insert(key.to_owned(), text.into());
    }
    ParsedSection { value, is_whole }
}

/// kubectl cuts only long values, which the rules expect. A person may cut any, such as `true` or a config's name.
fn is_cut_by_hand(line: &str) -> bool {
    (line.ends_with("...") || line.ends_with('…')) && !is_cut_by_kubectl(line)
}

fn conditions(description: &Description) -> ParsedSection<Vec<Value>> {
    // kubectl leaves the section out if there are none.
    let is_whole = ["Conditions", "Lease", "Unschedulable"]
        .iter()
        .any(|heading| description.runs_into(heading, "Addresses"));
    let mut conditions: Vec<Value> = Vec::new();
    for line in description.lines("Conditions") {
        match (condition(line), conditions.last_mut().map(|last| &mut last["message"])) {
            (Some(condition), _) => conditions.push(condition),
            // A line that is no row continues the last message, unless the section is cut.
            (None, Some(Value::String(message))) if is_whole => *message += &format!("\n{line}"),
            _ => {}
        }
    }
    ParsedSection { value: conditions, is_whole }
}

/// A row of type, status, two times of six words each, reason and message.
fn condition(row: &str) -> Option<Value> {
    let (kind, rest) = words(row, 1)?;
    let (status, rest) =
        words(rest, 1).filter(|(status, _)| matches!(*status, "True" | "False" | "Unknown"))?;
    let (heartbeat, rest) = words(rest, 6)?;
    let (transition, rest) = words(rest, 6)?;
    // Columns are three spaces apart, so a wider gap is an empty reason.
    let (reason, message) = words(rest, 1).filter(|_| !rest.starts_with("    ")).unwrap_or(("", rest));
    Some(json!({
        "type": kind,
        "status": status,
        "lastHeartbeatTime": time(heartbeat),
        "lastTransitionTime": time(transition),
        "reason": reason,
        "message": message.trim(),
    }))
}

/// The first `number` words, and what follows them.
pub(super) fn words(text: &str, number: usize) -> Option<(&str, &str)> {
    let mut rest = text;
    for _ in 0..number {
        rest = rest.trim_start().strip_prefix(rest.split_whitespace().next()?)?;
    }
    Some((text[..text.len() - rest.len()].trim_start(), rest))
}

/// Capacity and allocatable, or neither: one without the other would read as GPUs that were lost.
fn resources(description: &Description) -> Option<[Map<String, Value>; 2]> {
    let amount =
        |line: &str| line.split_once(':').map(|(name, amount)| (name.to_owned(), amount.trim().into()));
    let capacity = rows(description, ["Capacity", "Allocatable"], amount);
    let allocatable = rows(description, ["Allocatable", "System Info"], amount);
    let has_none = description.runs_into("Addresses", "System Info");
    (has_none || (capacity.is_whole && allocatable.is_whole)).then_some([capacity.value, allocatable.value])
}

/// An unset time is printed as the year 1.
fn time(text: &str) -> Option<Timestamp> {
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text.trim()).ok();
    time.filter(|_| !text.contains(" 0001 "))
}

/// Decodes an object that was made from the description at `line`.
pub(super) fn raw_object(object: Value, line: usize) -> Result<RawObject, FileError> {
    let invalid = |error| Problem::Syntax { format: "`kubectl describe` text", message: format!("{error}") };
    RawObject::deserialize(object).map_err(|error| invalid(error).at(line))
}
