//! Some programs keep their state in a label or an annotation, often as JSON.

use serde_json::Value;

use super::State;
use super::status_fields::{is_a_bad_word, is_not_quoted, tells_of_a_state};

const LONGEST_JSON: usize = 16 * 1024;

/// The failed state that a label or an annotation holds. It is one word, so no secret comes with it.
pub(crate) fn noted_failure(key: &str, value: &str) -> Option<String> {
    // A node has a hundred labels, and nearly all are flags or numbers, so those are passed over first.
    let is_a_word = value.starts_with(char::is_alphabetic) && !matches!(value, "true" | "false");
    let failure = if is_a_word {
        as_a_failure(key, value)?
    } else if value.starts_with(['{', '[']) && value.len() <= LONGEST_JSON {
        failure_in(key, &serde_json::from_str(value).ok()?)?
    } else {
        return None;
    };
    // A copy of an object shows how that once was.
    (!is_not_quoted(key) && !key.contains("last-applied")).then_some(failure)
}

fn failure_in(key: &str, value: &Value) -> Option<String> {
    match value {
        Value::String(text) => as_a_failure(key, text),
        Value::Array(items) => failure_in(key, items.last()?),
        Value::Object(members) => {
            let mut quoted = members.iter().filter(|(key, _)| !is_not_quoted(key));
            quoted.find_map(|(key, member)| failure_in(key, member))
        }
        _ => None,
    }
}

fn as_a_failure(key: &str, value: &str) -> Option<String> {
    // A reason may tell why the work began.
    let is_a_state = tells_of_a_state(key) && !key.to_lowercase().ends_with("reason");
    (is_a_state && is_a_bad_word(key, value) && State::of(value) == State::Failed).then(|| value.to_owned())
}
