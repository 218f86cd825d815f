//! The shared history: the last changes to a node or a pool, kept in an annotation of its own.
//!
//! No verdict rests on it, and no fault in it stops a change. A rerun of `run` looks in it for successes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::{HISTORY, Note};
use crate::snapshot::Meta;

const VERSION: u64 = 1;
const MOST_ENTRIES: usize = 20;
const MOST_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct HistoryEntry {
    pub time: Timestamp,
    pub user: String,
    /// The subcommand, such as `uncordon` or `pool pause`.
    pub action: String,
    /// What it did, in short.
    #[serde(default)]
    pub change: String,
    #[serde(flatten)]
    pub note: Note,
}

impl HistoryEntry {
    /// Such as `uncordon; overrode manual; "ticket 88"`.
    pub fn describe(&self) -> String {
        let note = self.note.describe();
        if note.is_empty() { self.change.clone() } else { format!("{}; {note}", self.change) }
    }
}

/// The entries stay as they were written, so a rewrite keeps what a newer nodemaint has added.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u64,
    #[serde(default)]
    entries: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum HistoryError {
    #[error("its annotation {HISTORY} needs a newer nodemaint")]
    Newer,
    #[error("its annotation {HISTORY} is damaged")]
    Damaged,
}

fn stored(meta: &Meta) -> Result<Stored, HistoryError> {
    let Some(text) = meta.annotation(HISTORY) else { return Ok(Stored::default()) };
    let value: Value = serde_json::from_str(text).map_err(|_| HistoryError::Damaged)?;
    match value["version"].as_u64() {
        Some(VERSION) => serde_json::from_value(value).map_err(|_| HistoryError::Damaged),
        Some(2..) => Err(HistoryError::Newer),
        _ => Err(HistoryError::Damaged),
    }
}

/// The entries that can be read, oldest first, and why there may have been more.
pub(crate) fn read(meta: &Meta) -> (Vec<HistoryEntry>, Option<HistoryError>) {
    match stored(meta) {
        Ok(Stored { entries: all, .. }) => {
            let entries: Vec<_> =
                all.iter().filter_map(|entry| HistoryEntry::deserialize(entry).ok()).collect();
            let fault = (entries.len() < all.len()).then_some(HistoryError::Damaged);
            (entries, fault)
        }
        Err(fault) => (Vec::new(), Some(fault)),
    }
}

/// The annotation with `entry` added. A damaged one starts anew, and a newer one is left alone.
pub(crate) fn with_entry(meta: &Meta, entry: &HistoryEntry) -> Option<String> {
    let mut history = match stored(meta) {
        Err(HistoryError::Newer) => return None,
        history => Stored { version: VERSION, ..history.unwrap_or_default() },
    };
    history.entries.push(serde_json::to_value(entry).ok()?);
    history.entries.drain(..history.entries.len().saturating_sub(MOST_ENTRIES));
    while !history.entries.is_empty() {
        let text = serde_json::to_string(&history).ok()?;
        if text.len() <= MOST_BYTES {
            return Some(text);
        }
        history.entries.remove(0);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Kind;
    use crate::testing::objects::{annotated, meta};

    /// Clusters keep this annotation across releases, so this text must always open.
    const VERSION_1: &str = include_str!("../../tests/fixtures/history-v1.json");

    fn with(text: &str) -> Meta {
        annotated(meta(Kind::Node, "n1"), HISTORY, text)
    }

    fn entry(reason: &str) -> HistoryEntry {
        let note = Note { reason: Some(reason.to_owned()), ..Note::default() };
        HistoryEntry { note, ..read(&with(VERSION_1)).0.remove(0) }
    }

    fn reasons_after(reasons: impl IntoIterator<Item = String>) -> Vec<String> {
        let add = |text: String, reason: String| with_entry(&with(&text), &entry(&reason)).unwrap();
        let text = reasons.into_iter().fold(VERSION_1.to_owned(), add);
        assert!(text.len() <= MOST_BYTES);
        read(&with(&text)).0.into_iter().filter_map(|entry| entry.note.reason).collect()
    }

    #[test]
    fn a_version_1_history_opens_whole() {
        let (entries, fault) = read(&with(VERSION_1));
        assert_eq!(fault, None);
        assert_eq!(serde_json::json!(entries), serde_json::from_str::<Value>(VERSION_1).unwrap()["entries"]);
    }

    #[test]
    fn the_oldest_entries_make_room() {
        let numbers = |range: std::ops::Range<u32>| range.map(|number| number.to_string());
        assert_eq!(reasons_after(numbers(0..25)), Vec::from_iter(numbers(5..25)));
        let long = reasons_after(numbers(0..25).map(|number| format!("{number:x>1000}")));
        assert!(long.len() == 7 && long[6].ends_with("24"), "{}", long.len());
    }

    #[test]
    fn damage_loses_only_what_cannot_be_read() {
        for text in ["", "{", "[]", "7", r#"{"version":1,"entries":3}"#] {
            assert_eq!(read(&with(text)), (Vec::new(), Some(HistoryError::Damaged)));
            assert_eq!(read(&with(&with_entry(&with(text), &entry("new")).unwrap())).0, [entry("new")]);
        }
        let one_bad = VERSION_1.replacen("\"time\"", "\"tim\"", 1);
        let text = with_entry(&with(&one_bad), &entry("new")).unwrap();
        assert!(text.contains("\"tim\"") && read(&with(&text)).0.len() == 3);
        assert_eq!(with_entry(&with(r#"{"version":2}"#), &entry("new")), None);
    }
}
