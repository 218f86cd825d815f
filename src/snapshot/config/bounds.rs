//! Refuses YAML that would take minutes or gigabytes to load, before it is loaded.

use std::collections::HashMap;

use granit_parser::{Event, Parser};

use super::ConfigError;
use crate::fields::{YAML_DEPTH, YAML_MEMORY};

/// About the bytes that a value takes in memory, apart from its text.
const VALUE_WEIGHT: usize = 64;
/// A text so short can do no harm, so the loader itself gets to say what is wrong with it.
const HARMLESS_BYTES: usize = 4096;

pub(super) fn check(text: &str) -> Result<(), ConfigError> {
    // Each list or map that is open is with its anchor, and the weight before it.
    let (mut open, mut anchors, mut weight) = (Vec::new(), HashMap::new(), 0);
    let mut parser = Parser::new_from_str(text);
    while let Some(next) = parser.next_event() {
        let (event, span) = match next {
            Ok(next) => next,
            Err(_) if text.len() <= HARMLESS_BYTES => return Ok(()),
            Err(error) => {
                return Err(ConfigError::Invalid { line: error.marker().line(), why: error.info() });
            }
        };
        match event {
            Event::StreamEnd => break,
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                open.push((anchor, weight))
            }
            Event::SequenceEnd | Event::MappingEnd => {
                weight += VALUE_WEIGHT;
                anchors.extend(open.pop().map(|(anchor, before)| (anchor, weight - before)));
            }
            Event::Scalar(text, _, anchor, _) => {
                weight += VALUE_WEIGHT + text.len();
                anchors.insert(anchor, VALUE_WEIGHT + text.len());
            }
            Event::Alias(anchor) => weight += anchors.get(&anchor).copied().unwrap_or_default(),
            _ => {}
        }
        let why = match () {
            () if open.len() > YAML_DEPTH => {
                format!("it is nested deeper than the limit of {YAML_DEPTH} levels")
            }
            () if weight > YAML_MEMORY => {
                format!("its aliases expand past the limit of {} MiB", YAML_MEMORY >> 20)
            }
            () => continue,
        };
        return Err(ConfigError::Invalid { line: span.start.line(), why });
    }
    Ok(())
}
