//! Reads one JSON document, holding one item of a list at a time.
//!
//! serde_json is several times faster on a slice than on a reader. So the outer brackets and
//! commas are read here, and each value between them is parsed from the window.

use serde::de::{DeserializeOwned, IgnoredAny};

use super::collector::Collector;
use super::error::{FileError, Problem};
use super::limits::{self, Limit};
use super::listing::ListItems;
use super::saved;
use super::window::Window;
use crate::decode::RawObject;

/// Enough for most objects to parse at the first try.
const FIRST_TRY: usize = 256 << 10;

pub(super) fn read(window: &mut Window<'_>, collector: &mut Collector) -> Result<(), FileError> {
    match next_byte(window)? {
        b'[' => elements(window, b']', |window| match next_byte(window)? {
            b'{' => object(window, collector),
            _ => value::<IgnoredAny>(window).map(drop),
        }),
        _ => object(window, collector),
    }
}

/// Reads an object, which may turn out to be a list or a snapshot.
fn object(window: &mut Window<'_>, collector: &mut Collector) -> Result<(), FileError> {
    let line = window.line_number();
    let mut header = TopLevelFields { line, json: b"{".to_vec() };
    let mut listing = None;
    let mut has_saved_objects = false;
    elements(window, b'}', |window| {
        if next_byte(window)? != b'"' {
            return Err(syntax("expected a quoted key").at(window.line_number()));
        }
        let key: String = value(window)?;
        expect(window, b':')?;
        match (key.as_str(), next_byte(window)?) {
            ("items", b'[') if listing.is_none() => {
                let listing = listing.insert(ListItems::new(&header.parse()?));
                elements(window, b']', |window| {
                    let line = window.line_number();
                    listing.add(value(window)?, line, collector)
                })
            }
            // Go writes an empty list as null.
            ("items", b'n') if listing.is_none() => {
                listing = Some(ListItems::default());
                value::<()>(window)
            }
            ("items", _) if listing.is_some() => Err(syntax("`items` is repeated").at(window.line_number())),
            ("objects", b'[') if saved::is_snapshot(&header.parse()?, line)? => {
                has_saved_objects = true;
                elements(window, b']', |window| collector.restore(value(window)?))
            }
            _ => header.add(&key, window),
        }
    })?;
    let raw: RawObject = header.parse()?;
    if saved::is_snapshot(&raw, line)? {
        let saved: saved::SnapshotHeader = header.parse()?;
        if !has_saved_objects && saved.objects.is_none() {
            return Err(syntax("a snapshot needs `objects`").at(line));
        }
        return saved.restore(collector);
    }
    match listing {
        Some(listing) => listing.close(&raw, line, collector),
        None => collector.add(raw, line),
    }
}

/// The fields of a top-level object other than its long list.
struct TopLevelFields {
    line: usize,
    /// Without the closing brace.
    json: Vec<u8>,
}

impl TopLevelFields {
    fn add(&mut self, key: &str, window: &mut Window<'_>) -> Result<(), FileError> {
        let (IgnoredAny, length) = peek_value(window)?;
        if self.json.len() + key.len() + length > limits::OBJECT_BYTES {
            return Err(Problem::Limit(Limit::ObjectSize).at(self.line));
        }
        let comma = if self.json.len() > 1 { "," } else { "" };
        self.json.extend_from_slice(format!("{comma}{}:", serde_json::Value::from(key)).as_bytes());
        self.json.extend_from_slice(&window.rest()[..length]);
        window.consume(length);
        Ok(())
    }

    fn parse<T: DeserializeOwned>(&mut self) -> Result<T, FileError> {
        self.json.push(b'}');
        let parsed = serde_json::from_slice(&self.json).map_err(|error| fault(&error).at(self.line));
        self.json.pop();
        parsed
    }
}

/// Calls `element` at the start of each element, from the opening bracket up to `close`.
fn elements(
    window: &mut Window<'_>,
    close: u8,
    mut element: impl FnMut(&mut Window<'_>) -> Result<(), FileError>,
) -> Result<(), FileError> {
    window.consume(1);
    if next_byte(window)? != close {
        element(window)?;
        while next_byte(window)? == b',' {
            window.consume(1);
            next_byte(window)?;
            element(window)?;
        }
    }
    expect(window, close)
}

fn next_byte(window: &mut Window<'_>) -> Result<u8, FileError> {
    let line = window.line_number();
    Ok(window.skip_space()?.ok_or_else(|| UNFINISHED.at(line))?.0)
}

fn expect(window: &mut Window<'_>, wanted: u8) -> Result<(), FileError> {
    if next_byte(window)? != wanted {
        let or_comma = if wanted == b':' { "" } else { "`,` or " };
        return Err(syntax(&format!("expected {or_comma}`{}`", char::from(wanted))).at(window.line_number()));
    }
    window.consume(1);
    Ok(())
}

fn value<T: DeserializeOwned>(window: &mut Window<'_>) -> Result<T, FileError> {
    let (value, length) = peek_value(window)?;
    window.consume(length);
    Ok(value)
}

/// The next value and its length in bytes.
fn peek_value<T: DeserializeOwned>(window: &mut Window<'_>) -> Result<(T, usize), FileError> {
    let mut wanted = FIRST_TRY;
    loop {
        window.fill(wanted)?;
        let (text, line) = (window.rest(), window.line_number());
        let mut values = serde_json::Deserializer::from_slice(text).into_iter();
        match values.next() {
            // A number at the window's edge may go on.
            Some(Ok(value)) if values.byte_offset() < text.len() || window.is_complete() => {
                return Ok((value, values.byte_offset()));
            }
            Some(Err(error)) if !error.is_eof() || window.is_complete() => {
                return Err(fault(&error).at(line + error.line().saturating_sub(1)));
            }
            _ if window.is_complete() => return Err(UNFINISHED.at(line)),
            _ if text.len() >= limits::OBJECT_BYTES => return Err(Problem::Limit(Limit::ObjectSize).at(line)),
            _ => wanted = (2 * text.len()).min(limits::OBJECT_BYTES),
        }
    }
}

const UNFINISHED: Problem = Problem::Truncated("it ends inside a JSON value");

fn syntax(message: &str) -> Problem {
    Problem::Syntax { format: "JSON", message: message.to_owned() }
}

/// Drops the error's own position, which counts from the window and not from the file.
fn fault(error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    if error.is_eof() {
        UNFINISHED
    } else {
        syntax(message.rsplit_once(" at line ").map_or(&message, |split| split.0))
    }
}
