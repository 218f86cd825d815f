//! Something that a program leaves on a node.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

use crate::snapshot::{Labels, Node, Operator, Selector};
use crate::words::fits;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeclaredMark {
    /// A label selector, as after kubectl's -l.
    #[serde(deserialize_with = "selector")]
    #[schemars(with = "String")]
    Label(Selector),
    /// KEY or KEY=VALUE. A * at either end of each stands for anything.
    #[serde(deserialize_with = "annotation")]
    Annotation(String),
    /// As for kubectl taint: KEY, and perhaps =VALUE and :EFFECT. A * at either end of the key stands for anything.
    #[serde(deserialize_with = "taint")]
    Taint(String),
    /// The TYPE of a node condition, while that is True; or TYPE=STATUS.
    #[serde(deserialize_with = "condition")]
    Condition(String),
}

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// A mark that a node has.
pub(crate) struct Found {
    /// Such as "taint example.com/broken".
    pub what: String,
    pub since: Option<Timestamp>,
    /// The arguments of the kubectl command that removes it, if there is one.
    pub removal: Option<[String; 4]>,
}

/// A value may be in quotes, as in a shell.
fn key_and_value(mark: &str) -> (&str, Option<&str>) {
    let Some((key, value)) = mark.split_once('=') else { return (mark, None) };
    let within = |quote| value.trim().strip_prefix(quote)?.strip_suffix(quote);
    (key, Some(within('"').or_else(|| within('\'')).unwrap_or(value.trim())))
}

fn matches(wanted: &str, key: &str, value: &str) -> bool {
    let (pattern, unquoted) = key_and_value(wanted);
    let is_literal = || wanted.split_once('=').is_some_and(|(_, literal)| literal == value);
    fits(pattern, key) && unquoted.is_none_or(|unquoted| fits(unquoted, value) || is_literal())
}

fn without_effect(taint: &str) -> (&str, Option<&str>) {
    taint.split_once(':').map_or((taint, None), |(rest, effect)| (rest, Some(effect)))
}

fn is_of_the_type(wanted: &str, kind: &str) -> bool {
    fits(&key_and_value(wanted).0.to_lowercase(), &kind.to_lowercase())
}

impl DeclaredMark {
    /// The key of the annotation that is KEY or KEY=VALUE.
    pub fn annotation_among<'a>(wanted: &str, annotations: &'a Labels) -> Option<&'a str> {
        annotations.iter().find(|(key, value)| matches(wanted, key, value)).map(|(key, _)| key)
    }

    pub fn on(&self, node: &Node) -> Option<Found> {
        let removal =
            |verb: &str, key: &str| Some([verb, "node", node.name(), &format!("{key}-")].map(str::to_owned));
        Some(match self {
            DeclaredMark::Label(selector) => {
                let set = selector
                    .0
                    .iter()
                    .find(|term| node.meta.label(&term.key).is_some())
                    .filter(|_| selector.matches(&node.meta.labels))?;
                Found { what: format!("label {selector}"), since: None, removal: removal("label", &set.key) }
            }
            DeclaredMark::Annotation(wanted) => {
                let key = DeclaredMark::annotation_among(wanted, &node.meta.annotations)?;
                Found { what: format!("annotation {key}"), since: None, removal: removal("annotate", key) }
            }
            DeclaredMark::Taint(wanted) => {
                let (wanted, effect) = without_effect(wanted);
                let taint = node.taints.iter().find(|taint| {
                    matches(wanted, &taint.key, &taint.value)
                        && effect.is_none_or(|effect| effect == taint.effect)
                })?;
                let since = taint.time_added.or_else(|| unix_time(&taint.value));
                Found { what: format!("taint {}", taint.key), since, removal: removal("taint", &taint.key) }
            }
            DeclaredMark::Condition(wanted) => {
                let status = key_and_value(wanted).1.unwrap_or("True");
                let mut conditions = node.conditions.iter();
                let condition = conditions.find(|one| {
                    one.status.eq_ignore_ascii_case(status) && is_of_the_type(wanted, &one.kind)
                })?;
                Found { what: format!("condition {}", condition.kind), since: condition.since, removal: None }
            }
        })
    }

    /// Whether it is about the label, annotation or condition of this name.
    pub fn names(&self, name: &str) -> bool {
        match self {
            DeclaredMark::Label(selector) => selector.0.iter().any(|term| term.key == name),
            DeclaredMark::Annotation(wanted) => fits(key_and_value(wanted).0, name),
            DeclaredMark::Condition(wanted) => is_of_the_type(wanted, name),
            DeclaredMark::Taint(_) => false,
        }
    }
}

/// Some programs put the time in a taint's value. A small number there is something else.
fn unix_time(value: &str) -> Option<Timestamp> {
    Timestamp::from_second(value.parse().ok().filter(|seconds| *seconds > 1_000_000_000)?).ok()
}

fn selector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Selector, D::Error> {
    parse_text(deserializer, |text| match text.parse::<Selector>() {
        Ok(selector) if selector.0.iter().any(|term| term.key.ends_with('-')) => {
            Err("no key ends in a dash".to_owned())
        }
        Ok(selector) if names_a_key_twice(&selector) => {
            Err("a comma means \"and\", which one key cannot meet twice; write KEY in (A,B)".to_owned())
        }
        Ok(selector)
            if selector
                .0
                .iter()
                .any(|term| !matches!(term.operator, Operator::NotIn | Operator::DoesNotExist)) =>
        {
            Ok(selector)
        }
        Ok(_) => {
            Err("this selector matches nodes that have no mark; name a label that the program sets"
                .to_owned())
        }
        Err(error) => Err(error.to_string()),
    })
}

fn names_a_key_twice(selector: &Selector) -> bool {
    let mut keys = std::collections::BTreeSet::new();
    selector.0.iter().filter(|term| term.operator == Operator::In).any(|term| !keys.insert(&term.key))
}

fn is_plain(text: &str, signs: &str) -> bool {
    text.trim_matches('*').chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

/// A mark that can never match would let `reset` lift a live cordon, so it is an error.
fn checked(mark: &str) -> Result<Option<&str>, &'static str> {
    let (key, value) = key_and_value(mark);
    if key.trim_matches('*').is_empty() || !is_plain(key, "-_./") || key.ends_with('-') {
        return Err("expected a key such as example.com/job, with no space, quote or colon in it");
    }
    let is_a_second_mark =
        |part: &str| part.split_once('=').is_some_and(|(key, _)| is_plain(key.trim(), "-_./"));
    match value {
        Some(value) if value.starts_with('=') => Err("write KEY=VALUE, with one equals sign"),
        Some(value) if value.starts_with(['"', '\'']) => Err("the value's quote is not closed"),
        Some(value)
            if value.split([',', ' ']).skip(1).any(is_a_second_mark) && !mark.ends_with(['"', '\'']) =>
        {
            Err("give each mark a line of its own")
        }
        Some(value) if value.trim_matches('*').contains('*') => {
            Err("a * stands only at the start or the end of a value")
        }
        value => Ok(value),
    }
}

fn annotation<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    parse_text(deserializer, |text| checked(text).map(|_| text.to_owned()))
}

fn taint<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    parse_text(deserializer, |text| match without_effect(text) {
        (_, Some(effect)) if !EFFECTS.contains(&effect) => {
            Err("after the colon, expected NoSchedule, PreferNoSchedule or NoExecute")
        }
        (rest, _) if checked(rest)?.is_some_and(|value| !is_plain(value, "-_.")) => {
            Err("a taint's value has only letters, digits, dashes, underscores and dots")
        }
        (rest, None) if key_and_value(rest).1.is_some_and(|value| EFFECTS.contains(&value)) => {
            Err("an effect comes after a colon: KEY:EFFECT")
        }
        _ => Ok(text.to_owned()),
    })
}

fn condition<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    parse_text(deserializer, |text| match checked(text)?.map(str::to_lowercase).as_deref() {
        None | Some("true" | "false" | "unknown") => Ok(text.to_owned()),
        Some(_) => Err("a condition's status is True, False or Unknown"),
    })
}

/// Parses inside the deserializer's own call, since only an error raised there gets the value's line.
pub(super) fn parse_text<'de, D: Deserializer<'de>, T, E: Display>(
    deserializer: D,
    parse: fn(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    struct Text<T, E>(fn(&str) -> Result<T, E>);

    impl<T, E: Display> Visitor<'_> for Text<T, E> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a text")
        }

        fn visit_str<F: Error>(self, text: &str) -> Result<T, F> {
            self.0(text).map_err(F::custom)
        }
    }

    deserializer.deserialize_str(Text(parse))
}
