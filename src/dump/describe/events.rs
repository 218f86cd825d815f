//! The Events of described nodes. kubectl prints their ages, and not their times.

use jiff::{SignedDuration, Span, civil};
use serde_json::{Value, json};

use super::node::{raw_object, words};
use super::sections::Description;
use crate::dump::collector::Collector;
use crate::dump::error::FileError;

/// Events wait here until the file's newest time is known. A node that is down shows no recent time.
#[derive(Default)]
pub(in crate::dump) struct UndatedEvents(Vec<EventRows>);

struct EventRows {
    node: String,
    rows: Vec<String>,
    line: usize,
}

impl UndatedEvents {
    pub(super) fn note(&mut self, description: &Description, line: usize) {
        let rows = description.lines("Events").map(str::to_owned).collect();
        self.0.push(EventRows { node: description.value("Name").to_owned(), rows, line });
    }

    /// Counts each age back from the newest time in the file, as all ages in a dump are.
    pub fn add_to(self, collector: &mut Collector) -> Result<(), FileError> {
        for EventRows { node, rows, line } in self.0 {
            for (at, (mut event, age)) in rows.iter().filter_map(|text| row(text)).enumerate() {
                let now = *collector.file.newest.get_or_insert_default();
                event["metadata"] = json!({ "name": format!("{node}.{at:06}"), "namespace": "default" });
                event["involvedObject"] = json!({ "kind": "Node", "name": node });
                event["lastTimestamp"] = json!(now.checked_sub(age).ok());
                // Unlike `add`, `add_item` does not record that the dump has every Event.
                collector.add_item(raw_object(event, line)?, None, line)?;
            }
        }
        Ok(())
    }
}

/// `Warning  Drain  4m39s (x33 over 7m19s)  upgrader  Eviction blocked`, where the source may be missing.
fn row(line: &str) -> Option<(Value, SignedDuration)> {
    let (kind, rest) = words(line, 1).filter(|(kind, _)| matches!(*kind, "Normal" | "Warning"))?;
    let (reason, rest) = words(rest, 1)?;
    let (age, rest) = words(rest, 1)?;
    let repeats = words(rest, 3).filter(|(repeats, _)| repeats.starts_with("(x"));
    let count =
        repeats.and_then(|(repeats, _)| repeats.strip_prefix("(x")?.split(' ').next()?.parse::<u32>().ok());
    let rest = repeats.map_or(rest, |(_, rest)| rest).trim();
    let (source, message) = rest.split_once("  ").unwrap_or(("", rest));
    // Older releases print `kubelet, HOST`.
    let source = source.split(',').next();
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "type": kind,
        "count": count,
        "reason": reason,
        "source": { "component": source },
        "message": message.trim(),
    });
    // An Event that is a little ahead of kubectl's clock has the age `<invalid>`.
    let age = if age == "<invalid>" { "0s" } else { age };
    let age = age.parse::<Span>().ok()?.to_duration(civil::date(2001, 1, 1)).ok()?;
    Some((event, age.abs()))
}
