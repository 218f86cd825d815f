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
    /// KEY or KEY=VALUE.
    #[serde(deserialize_with = "key")]
    Annotation(String),
    /// A taint's KEY or KEY=VALUE. A * at the end of the key stands for any rest.
    #[serde(deserialize_with = "key")]
    Taint(String),
    /// The type of a node condition, while that is True.
    #[serde(deserialize_with = "key")]
    Condition(String),
}

/// A mark that a node has.
pub(crate) struct Found {
    /// Such as "taint example.com/broken".
    pub what: String,
    pub since: Option<Timestamp>,
    /// The arguments of the kubectl command that removes it, if there is one.
    pub removal: Option<[String; 4]>,
}

fn matches(wanted: &str, key: &str, value: &str) -> bool {
    match wanted.split_once('=') {
        Some((pattern, wanted)) => fits(pattern, key) && value == wanted,
        None => fits(wanted, key),
    }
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
                let taint = node.taints.iter().find(|taint| matches(wanted, &taint.key, &taint.value))?;
                let since = taint.time_added.or_else(|| unix_time(&taint.value));
                Found { what: format!("taint {}", taint.key), since, removal: removal("taint", &taint.key) }
            }
            DeclaredMark::Condition(kind) => {
                let condition = node.condition(kind).filter(|condition| condition.is_true())?;
                Found { what: format!("condition {kind}"), since: condition.since, removal: None }
            }
        })
    }

    /// Whether it is about the label, annotation or condition of this name.
    pub fn names(&self, name: &str) -> bool {
        match self {
            DeclaredMark::Label(selector) => selector.0.iter().any(|term| term.key == name),
            DeclaredMark::Annotation(wanted) => fits(wanted.split('=').next().unwrap_or_default(), name),
            DeclaredMark::Condition(kind) => kind == name,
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
        Ok(selector)
            if selector.0.iter().any(|term| matches!(term.operator, Operator::In | Operator::Exists)) =>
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

fn key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    parse_text(deserializer, |text| {
        let key = text.split('=').next().unwrap_or_default().trim_matches('*');
        let is_plain =
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_plain
            .then(|| text.to_owned())
            .ok_or("expected a key such as example.com/job, with no space or colon in it")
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
