//! `-o json`, `-o yaml` and `-o name`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_saphyr::DoubleQuoted;
use serde_yaml::Value;

use super::terminal::{Stream, is_unsafe};
use crate::report::{Document, Item};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Name,
    /// Only `states` has a diagram.
    Mermaid,
    /// Only `status` and `doctor` have metrics.
    Prometheus,
}

impl Format {
    pub const NAMES: [(&str, Format); 4] =
        [("wide", Format::Wide), ("json", Format::Json), ("yaml", Format::Yaml), ("name", Format::Name)];

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let special = [("mermaid", Format::Mermaid), ("prometheus", Format::Prometheus)];
        let mut known = Format::NAMES.into_iter().chain(special);
        let found = known.find(|(name, _)| *name == text).map(|(_, format)| format);
        found.ok_or("the formats are wide, json, yaml and name; for anything else, pipe -o json into jq")
    }

    pub fn is_for_people(self) -> bool {
        matches!(self, Format::Table | Format::Wide)
    }

    /// False if the format is a table, which is the command's to print.
    pub fn print<T: Item, E: Serialize>(
        self,
        document: &Document<T, E>,
        out: Stream,
    ) -> anyhow::Result<bool> {
        match self {
            Format::Json => json(document, |text| out.raw(text))?,
            Format::Yaml => out.raw(&yaml(document)?),
            Format::Name => {
                let mut seen = BTreeSet::new();
                let in_context = |item: &T| match item.context() {
                    Some(context) => Some(format!("{context} {}", item.name()?)),
                    None => item.name(),
                };
                let names = document.items.iter().filter_map(in_context);
                names.filter(|name| seen.insert(name.clone())).for_each(|name| out.line(&name));
            }
            Format::Table | Format::Wide | Format::Mermaid | Format::Prometheus => return Ok(false),
        }
        Ok(true)
    }
}

/// Both formats let through some characters that a terminal acts on, and read `\uXXXX` in double quotes.
fn escape_unsafe(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && is_unsafe(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            safe.push(c)
        }
    }
    safe
}

/// Passes text on in large pieces, so that a long document is never held whole.
struct Pieces<F> {
    bytes: Vec<u8>,
    print: F,
}

impl<F: FnMut(&str)> io::Write for Pieces<F> {
    /// serde_json never parts a character between two writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() >= 1 << 16 {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        (self.print)(&escape_unsafe(&String::from_utf8_lossy(&self.bytes)));
        self.bytes.clear();
        Ok(())
    }
}

fn json(document: &impl Serialize, print: impl FnMut(&str)) -> io::Result<()> {
    let mut pieces = Pieces { bytes: Vec::new(), print };
    serde_json::to_writer_pretty(&mut pieces, document)?;
    pieces.write_all(b"\n")?;
    pieces.flush()
}

/// serde-saphyr quotes what YAML 1.1, and so kubectl, would not read as a string.
fn yaml(document: &impl Serialize) -> anyhow::Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let value = serde_yaml::to_value(document)?;
    Ok(escape_unsafe(&serde_saphyr::to_string_with_options(&QuotingUnsafe(&value), options)?))
}

/// Puts double quotes around each string that [`escape_unsafe`] will change. The emitter leaves
/// the characters that reorder a line bare.
struct QuotingUnsafe<'v>(&'v Value);

impl Serialize for QuotingUnsafe<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.contains(is_unsafe) => DoubleQuoted(text).serialize(serializer),
            Value::Sequence(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Mapping(fields) => {
                serializer.collect_map(fields.iter().map(|(key, field)| (key, Self(field))))
            }
            other => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_quotes_what_kubectl_would_not_read_as_a_string() {
        for text in "no On y ~ null 12:30 1:02:03.5 1_000 0b11 017 0x1F 1e3 .inf 2026-12-01 = <<".split(' ') {
            assert_eq!(yaml(&[text]).unwrap(), format!("- \"{text}\"\n"));
        }
        assert_eq!(yaml(&["node", "gpu-07"]).unwrap(), "- node\n- gpu-07\n");
    }

    #[test]
    fn yaml_escapes_control_characters_and_reads_back_the_same() {
        let texts = ["a\u{202e}b", "two\nlines", "\u{1}#", "\x1b[2J"];
        let text = yaml(&texts).unwrap();
        assert!(!text.contains(|c| c != '\n' && is_unsafe(c)), "{text}");
        assert_eq!(serde_yaml::from_str::<Vec<String>>(&text).unwrap(), texts);
    }

    #[test]
    fn json_carries_no_raw_control_character() {
        let mut text = String::new();
        json(&"a\u{9b}\u{7f}\x1b\n", |piece| text += piece).unwrap();
        assert_eq!(text, "\"a\\u009b\\u007f\\u001b\\n\"\n");
    }
}
