//! Picks out of the status of any object the few fields that tell how it is doing.

use heck::ToSnakeCase;

use super::{Condition, Generic, State};
use crate::fields::{Tree, mask, names_a_credential};
use crate::words::join;

const MOST_FIELDS: usize = 16;
const MOST_PARTS_OF_AN_ENTRY: usize = 8;
const LONGEST_TEXT: usize = 400;
const LONGEST_WORD: usize = 40;

/// See [`Generic::fields`] and [`Generic::entries`].
#[derive(Default)]
pub(super) struct StatusFields {
    pub fields: Vec<(String, String)>,
    pub entries: Vec<(String, String)>,
}

impl StatusFields {
    pub fn of(status: &Tree) -> Self {
        let mut found = StatusFields::default();
        let members: Vec<_> = status.members().filter(|(key, _)| *key != "conditions").collect();
        // The object's own fields come first, so that no long list takes their room.
        for (key, value) in &members {
            found.add_field(key, key, value);
        }
        for (key, value) in members {
            for (name, member) in members_of(value) {
                found.add_member(key, name, member);
            }
            if !is_not_quoted(key) {
                found.look_below(value);
            }
        }
        found
    }

    /// Finds the entries of the lists that lie deeper in `tree`. Only one that has a state is kept.
    fn look_below(&mut self, tree: &Tree) {
        for item in tree.items().unwrap_or_default() {
            self.look_below(item);
        }
        for (key, value) in tree.members().filter(|(key, _)| !is_not_quoted(key)) {
            if matches!(value, Tree::List(_)) || Generic::is_about_nodes(key) {
                for (name, member) in members_of(value) {
                    if could_be_a_name(name) && !tells_of_a_state(name) && !states_in(member).is_empty() {
                        self.add_entries(key, name, member);
                    }
                }
            }
            self.look_below(value);
        }
    }

    /// `member` is filed under `name` in the map or list `list`.
    fn add_member(&mut self, list: &str, name: &str, member: &Tree) {
        if could_be_a_name(name) && !tells_of_a_state(name) {
            self.add_entries(list, name, member);
        }
        // What a list of nodes says of one is no state of the whole object.
        if Generic::is_about_nodes(list) && !tells_of_a_state(name) {
            return;
        }
        self.add_field(&format!("{list}.{name}"), name, member);
        if list.to_lowercase().contains("history") {
            return;
        }
        for (key, value) in member.members() {
            if State::of(key) == State::Failed || is_a_bad_word(key, value.peek()) {
                self.add_field(&format!("{list}.{name}.{key}"), key, value);
            }
        }
    }

    fn add_field(&mut self, path: &str, key: &str, value: &Tree) {
        if self.fields.len() >= MOST_FIELDS || is_beside_the_point(key) {
            return;
        }
        let text = value.text().unwrap_or_default();
        let is_a_bad_flag = matches!(value, Tree::Bool(true)) && State::of(key).is_bad();
        if !text.is_empty() && (tells_of_a_state(key) || is_a_bad_flag || is_a_bad_word(key, &text)) {
            self.fields.push((short(path), short(&text)));
        }
    }

    fn add_entries(&mut self, list: &str, name: &str, entry: &Tree) {
        let text = entry.text().unwrap_or_else(|_| states_in(entry));
        let says_nothing = text.is_empty() || text == name || text.parse::<jiff::Timestamp>().is_ok();
        if says_nothing || names_a_credential(list) {
            self.entries.push((name.to_owned(), short(&format!("listed in {list}"))));
        } else {
            self.entries.push((name.to_owned(), short(&format!("{list}: {text}"))));
        }
        if !names_a_credential(list) {
            for part in unusual_parts(entry) {
                self.entries.push((name.to_owned(), short(&format!("{list}.{part}"))));
            }
        }
    }
}

/// An entry may have a state for each package or step. Each is given as `NAME: STATES`, the gravest first.
fn unusual_parts(entry: &Tree) -> Vec<String> {
    let mut parts = Vec::new();
    for (key, value) in entry.members() {
        if key == "conditions" {
            let conditions = value.items().unwrap_or_default().iter().filter_map(bad_condition);
            parts.extend(conditions.map(|text| (key, text)));
            continue;
        }
        parts.push((key, states_in(value)));
        for (name, member) in members_of(value) {
            parts.push((name, states_in(member)));
        }
    }
    let state = |text: &str| State::of(text.split(", ").next().unwrap_or_default());
    parts.retain(|(_, text)| !text.is_empty() && state(text) != State::Usual);
    parts.sort_by_cached_key(|(_, text)| state(text));
    parts.into_iter().take(MOST_PARTS_OF_AN_ENTRY).map(|(name, text)| format!("{name}: {text}")).collect()
}

fn bad_condition(tree: &Tree) -> Option<String> {
    let condition = Condition {
        kind: text_of(tree, "type").to_owned(),
        status: text_of(tree, "status").to_owned(),
        ..Condition::default()
    };
    let reason = text_of(tree, "reason");
    let is_bad = match condition.good_status() {
        Some(good) => good != condition.is_true(),
        None => State::of(reason).is_a_failure(),
    };
    let heading = format!("{}={}", condition.kind, condition.status);
    let words = [&heading, reason, text_of(tree, "message")];
    is_bad.then(|| join(words.into_iter().filter(|text| !text.is_empty())))
}

/// The values that tell of a record's state. Its main state comes first.
fn states_in(record: &Tree) -> String {
    let mut states = Vec::new();
    for (key, value) in record.members() {
        let text = value.text().unwrap_or_default();
        let is_a_state = !text.is_empty() && (tells_of_a_state(key) || is_a_bad_word(key, &text));
        if is_a_state && !is_beside_the_point(key) {
            states.push((key, text));
        }
    }
    states.sort_by_key(|(key, _)| !Generic::is_the_main_state(key));
    let mut parts = Vec::new();
    for (key, text) in states {
        // A second state such as `pending` means nothing without its key.
        let needs_its_key = !parts.is_empty() && !text.contains(' ');
        parts.push(if needs_its_key { format!("{key} {text}") } else { text });
    }
    join(parts)
}

/// The members of a map by their keys, or the items of a list by their names.
fn members_of(tree: &Tree) -> Vec<(&str, &Tree)> {
    let mut members: Vec<_> = tree.members().collect();
    for item in tree.items().unwrap_or_default() {
        let mut names = ["nodeName", "node", "name", "hostname"].into_iter().map(|key| text_of(item, key));
        let name = names.find(|name| !name.is_empty()).unwrap_or(item.peek());
        if !name.is_empty() {
            members.push((name, item));
        }
    }
    members
}

/// The text of a record's field, whether or not its shape names that field.
pub(super) fn text_of<'a>(record: &'a Tree, name: &str) -> &'a str {
    record.members().find(|(key, _)| *key == name).map_or("", |(_, value)| value.peek())
}

/// What lies under such a key is over, is secret, or is read in another way.
pub(super) fn is_not_quoted(key: &str) -> bool {
    key == "conditions"
        || key.to_lowercase().contains("history")
        || names_a_credential(key)
        || is_beside_the_point(key)
}

/// Whether a field tells of another time than now, or of a lamp.
fn is_beside_the_point(key: &str) -> bool {
    const WORDS: [&str; 9] =
        ["desired", "expected", "lamp", "led", "light", "old", "prev", "previous", "prior"];
    key.to_snake_case().split('_').any(|word| WORDS.contains(&word))
}

pub(super) fn tells_of_a_state(key: &str) -> bool {
    const ENDS: [&str; 8] = ["phase", "state", "status", "stage", "reason", "message", "error", "health"];
    let key = key.to_lowercase();
    key == "attached" || ENDS.iter().any(|end| key.ends_with(end))
}

/// Whether a field of any name has a value such as `yellow`. A name or a setting may sound like anything.
pub(super) fn is_a_bad_word(key: &str, value: &str) -> bool {
    const SETTINGS: [&str; 11] =
        ["name", "namespace", "id", "image", "version", "type", "kind", "policy", "mode", "level", "color"];
    let is_one_word = value.len() <= LONGEST_WORD
        && value.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_'));
    if !is_one_word || !State::of(value).is_bad() || value.eq_ignore_ascii_case("disabled") {
        return false;
    }
    // In a list of plain names, each is its own key.
    let lower_case = key.to_lowercase();
    key != value && !names_a_credential(key) && !SETTINGS.iter().any(|end| lower_case.ends_with(end))
}

pub(super) fn could_be_a_name(value: &str) -> bool {
    (1..=253).contains(&value.len())
        && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

pub(super) fn short(text: &str) -> String {
    mask(text).chars().take(LONGEST_TEXT).collect()
}
