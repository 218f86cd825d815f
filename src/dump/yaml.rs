//! Reads one YAML document, holding one item of a list at a time.
//!
//! It works on the parser's events because serde's YAML crates load a whole document first, or
//! reject the repeated keys of files that were joined with `cat`.

use std::collections::HashMap;

use granit_parser::{BufferedInput, Event, Parser, ScalarStyle};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::collector::Collector;
use super::error::{FileError, Problem};
use super::limits::{self, Limit};
use super::listing::ListItems;
use super::saved;
use super::window::Window;
use super::yaml_text::{FeedState, REDACTED_STAND_IN, YamlText};
use crate::decode::RawObject;
use crate::fields::REDACTED;
use crate::snapshot::Kind;

/// About the bytes that a value and that a map take in memory, apart from their content.
const VALUE_WEIGHT: usize = 64;
const MAP_WEIGHT: usize = 640;

pub(super) fn read(
    window: &mut Window<'_>,
    indent: usize,
    collector: &mut Collector,
) -> Result<(), FileError> {
    let feed = FeedState::default();
    let first_line = window.line_number();
    let mut reader = YamlReader {
        parser: Parser::new_from_iter_with_options(
            YamlText::new(window, indent, &feed),
            granit_parser::options! { emit_comments: false },
        ),
        feed: &feed,
        collector,
        first_line,
        line: first_line,
        anchors: HashMap::new(),
        weight: 0,
    };
    let result = reader.stream();
    feed.error.take().map_or(result, Err)
}

#[derive(Clone)]
struct BuiltValue {
    value: Value,
    height: usize,
}

struct YamlReader<'a, 'w> {
    parser: Parser<'static, BufferedInput<YamlText<'a, 'w>>>,
    feed: &'a FeedState,
    collector: &'a mut Collector,
    first_line: usize,
    /// The line of the last event.
    line: usize,
    /// The anchored values, each with its weight.
    anchors: HashMap<usize, (BuiltValue, usize)>,
    /// The estimated bytes of the object that is being built.
    weight: usize,
}

impl YamlReader<'_, '_> {
    fn stream(&mut self) -> Result<(), FileError> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(()),
                Event::MappingStart(..) => self.objects()?,
                // Skipping the start and end of a top-level list makes each map in it a document.
                _ => {}
            }
        }
    }

    /// Reads a top-level map: an object, a list, or several of them with no `---` between.
    fn objects(&mut self) -> Result<(), FileError> {
        let (mut header, mut listing, mut line) = (Map::new(), None, self.line);
        self.begin_object();
        while let Some(key) = self.key()? {
            if header.contains_key(&key) || (key == "items" && listing.is_some()) {
                if key != "apiVersion" && key != "kind" {
                    return Err(self.syntax(&format!("{key:?} is repeated; put --- between two objects")));
                }
                self.finish(std::mem::take(&mut header), listing.take(), line)?;
                self.begin_object();
                line = self.line;
            }
            match self.next()? {
                Event::SequenceStart(..) if key == "items" => listing = Some(self.items(&header)?),
                event => insert(&mut header, key, self.build(event, 1)?.value),
            }
        }
        self.finish(header, listing, line)
    }

    fn items(&mut self, header: &Map<String, Value>) -> Result<ListItems, FileError> {
        let mut listing = ListItems::new(&self.prune(header)?);
        loop {
            self.begin_object();
            let event = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(listing);
            }
            let line = self.line;
            let item = self.build(event, 2)?.value;
            listing.add(self.prune(&item)?, line, self.collector)?;
        }
    }

    fn finish(
        &mut self,
        header: Map<String, Value>,
        listing: Option<ListItems>,
        line: usize,
    ) -> Result<(), FileError> {
        let raw = self.prune(&header)?;
        if saved::is_snapshot(&raw, line)? {
            let saved = saved::SnapshotHeader::deserialize(&header)
                .map_err(|error| self.syntax(&error.to_string()))?;
            return saved.restore(self.collector);
        }
        // YAML has no closing mark, but kubectl prints a node's status after its cordon.
        let is_from_server = header.get("metadata").is_some_and(|meta| meta["creationTimestamp"].is_string());
        if raw.kind() == Some(Kind::Node) && is_from_server && !header.contains_key("status") {
            self.collector
                .warn(line, "this node has no status; if the file was cut short, its cordon is lost too");
        }
        match listing.or_else(|| header.get("items")?.is_null().then(ListItems::default)) {
            // kubectl prints `kind` after the items, so a list that was cut anywhere lacks it.
            Some(_)
                if !raw.api_version().is_empty()
                    && raw.name().is_empty()
                    && !raw.kind_name().ends_with("List") =>
            {
                Err(Problem::Truncated("the list has no `kind: List` after its items").at(self.line))
            }
            Some(listing) => listing.close(&raw, line, self.collector),
            None => self.collector.add(raw, line),
        }
    }

    fn prune<'v>(&self, value: impl serde::Deserializer<'v>) -> Result<RawObject, FileError> {
        RawObject::deserialize(value).map_err(|error| self.syntax(&error.to_string()))
    }

    /// Builds the value that starts with `event`.
    fn build(&mut self, event: Event<'_>, depth: usize) -> Result<BuiltValue, FileError> {
        self.check_depth(depth)?;
        let weight_before = self.weight;
        let mut height = 0;
        let mut child = |reader: &mut Self, event| {
            let built = reader.build(event, depth + 1)?;
            height = height.max(built.height + 1);
            Ok::<_, FileError>(built.value)
        };
        let (value, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, depth),
            Event::Scalar(text, style, anchor, tag) => {
                self.weigh(VALUE_WEIGHT + text.len())?;
                let is_text =
                    style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                (scalar(text.into_owned(), is_text), anchor)
            }
            Event::SequenceStart(_, anchor, _) => {
                self.weigh(2 * VALUE_WEIGHT)?;
                let mut items = Vec::new();
                loop {
                    match self.next()? {
                        Event::SequenceEnd => break (Value::Array(items), anchor),
                        event => items.push(child(self, event)?),
                    }
                }
            }
            Event::MappingStart(_, anchor, _) => {
                self.weigh(MAP_WEIGHT)?;
                let mut map = Map::new();
                while let Some(key) = self.key()? {
                    let event = self.next()?;
                    insert(&mut map, key, child(self, event)?);
                }
                (Value::Object(map), anchor)
            }
            _ => return Err(self.syntax("expected a value")),
        };
        let built = BuiltValue { value, height };
        if anchor != 0 {
            let weight = self.weight - weight_before;
            self.count_copy(weight)?;
            self.anchors.insert(anchor, (built.clone(), weight));
        }
        Ok(built)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<BuiltValue, FileError> {
        let Some(&(BuiltValue { height, .. }, weight)) = self.anchors.get(&anchor) else {
            return Err(self.syntax("an alias of a value that contains it, or of a whole object"));
        };
        self.check_depth(depth + height)?;
        self.weigh(weight)?;
        self.count_copy(weight)?;
        Ok(self.anchors[&anchor].0.clone())
    }

    /// The next key of a map, or `None` at its end.
    fn key(&mut self) -> Result<Option<String>, FileError> {
        match self.next()? {
            Event::MappingEnd => Ok(None),
            Event::Scalar(key, ..) => {
                self.weigh(VALUE_WEIGHT + key.len())?;
                Ok(Some(restore_redacted(key.into_owned())))
            }
            _ => Err(self.syntax("a key is not a string")),
        }
    }

    fn next(&mut self) -> Result<Event<'static>, FileError> {
        let (event, marker) = match self.parser.next_event() {
            Some(Ok((event, span))) => (Ok(event), span.start),
            Some(Err(error)) => (Err(error.info()), *error.marker()),
            None => return Ok(Event::StreamEnd),
        };
        self.line = self.first_line + marker.line().saturating_sub(1);
        event.map_err(|message| self.syntax(&message))
    }

    fn begin_object(&mut self) {
        self.weight = 0;
        self.feed.object_bytes.set(0);
    }

    fn weigh(&mut self, weight: usize) -> Result<(), FileError> {
        self.weight += weight;
        self.check(self.weight <= limits::YAML_MEMORY, Limit::YamlMemory)
    }

    /// Copies are counted over the whole dump, or many small bombs would add up to a large one.
    fn count_copy(&mut self, weight: usize) -> Result<(), FileError> {
        self.collector.copied_by_aliases += weight;
        self.check(self.collector.copied_by_aliases <= limits::YAML_MEMORY, Limit::YamlMemory)
    }

    fn check_depth(&self, depth: usize) -> Result<(), FileError> {
        self.check(depth <= limits::YAML_DEPTH, Limit::YamlDepth)
    }

    fn check(&self, is_within: bool, limit: Limit) -> Result<(), FileError> {
        if is_within { Ok(()) } else { Err(Problem::Limit(limit).at(self.line)) }
    }

    fn syntax(&self, message: &str) -> FileError {
        Problem::Syntax { format: "YAML", message: message.to_owned() }.at(self.line)
    }
}

/// Inserts an entry, or for the merge key `<<` the entries of its maps that are not there yet.
fn insert(map: &mut Map<String, Value>, key: String, value: Value) {
    match value {
        Value::Array(maps) if key == "<<" => {
            maps.into_iter().for_each(|merged| insert(map, key.clone(), merged))
        }
        Value::Object(merged) if key == "<<" => {
            for (key, value) in merged {
                map.entry(key).or_insert(value);
            }
        }
        value => drop(map.insert(key, value)),
    }
}

/// Fractions stay text: no field that is read holds one, and a label such as 1.10 keeps its digits.
fn scalar(text: String, is_text: bool) -> Value {
    match text.as_str() {
        _ if is_text => Value::String(restore_redacted(text)),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => match text.parse::<i64>() {
            Ok(integer) if integer.to_string() == text => integer.into(),
            _ => Value::String(restore_redacted(text)),
        },
    }
}

fn restore_redacted(text: String) -> String {
    if text.is_ascii() { text } else { text.replace(REDACTED_STAND_IN, REDACTED) }
}
