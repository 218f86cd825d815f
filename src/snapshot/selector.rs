//! Label selectors: kubectl's `-l` syntax, and matching without a server.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Labels;

/// Terms that must all hold. With none, it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Selector(pub Vec<Requirement>);

/// Shaped as one of `matchExpressions`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is no selector term; write key=value, key!=value, key, !key, key>1, key in (a,b) or key notin (a,b)"
)]
pub(crate) struct SelectorError(String);

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Operator::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name)).ok()
    }
}

impl Selector {
    pub fn equals(key: &str, value: &str) -> Self {
        Selector(vec![Requirement::new(key, Operator::In, &[value])])
    }

    pub fn exists(key: &str) -> Self {
        Selector(vec![Requirement::new(key, Operator::Exists, &[])])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|term| {
            let value = labels.get(&term.key);
            let listed = value.is_some_and(|value| term.values.iter().any(|v| v == value));
            let order = || Some(value?.parse::<i64>().ok()?.cmp(&term.values.first()?.parse().ok()?));
            match term.operator {
                Operator::Gt => order().is_some_and(Ordering::is_gt),
                Operator::Lt => order().is_some_and(Ordering::is_lt),
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            }
        })
    }

    /// True only if it matches all that `other` does.
    pub fn covers(&self, other: &Selector) -> bool {
        let follows = |mine: &Requirement, theirs: &Requirement| {
            let is_wider = match (mine.operator, theirs.operator) {
                (Operator::Exists, Operator::In) => true,
                (Operator::In, Operator::In) => theirs.values.iter().all(|value| mine.values.contains(value)),
                _ => mine == theirs,
            };
            mine.key == theirs.key && is_wider
        };
        self.0.iter().all(|mine| other.0.iter().any(|theirs| follows(mine, theirs)))
    }
}

impl From<&Labels> for Selector {
    fn from(labels: &Labels) -> Self {
        Selector(labels.iter().map(|(k, v)| Requirement::new(k, Operator::In, &[v])).collect())
    }
}

impl Requirement {
    fn new(key: &str, operator: Operator, values: &[&str]) -> Self {
        let values = values.iter().map(|value| value.trim().to_owned()).collect();
        Requirement { key: key.trim().to_owned(), operator, values }
    }

    fn parse(term: &str) -> Option<Self> {
        let parsed = if let Some((head, list)) = term.split_once('(') {
            let values: Vec<_> = list.strip_suffix(')')?.split(',').collect();
            match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, "in"] => Self::new(key, Operator::In, &values),
                [key, "notin"] => Self::new(key, Operator::NotIn, &values),
                _ => return None,
            }
        } else if let Some((key, value)) = term.split_once("!=") {
            Self::new(key, Operator::NotIn, &[value])
        } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
            Self::new(key, Operator::In, &[value])
        } else if let Some((key, number)) = term.split_once(['>', '<']) {
            number.trim().parse::<i64>().ok()?;
            Self::new(key, if term.contains('>') { Operator::Gt } else { Operator::Lt }, &[number])
        } else if let Some(key) = term.strip_prefix('!') {
            Self::new(key, Operator::DoesNotExist, &[])
        } else {
            Self::new(term, Operator::Exists, &[])
        };
        let plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let key_fits = parsed.key.splitn(2, '/').all(|part| !part.is_empty() && plain(part));
        (key_fits && parsed.values.iter().all(|value| plain(value))).then_some(parsed)
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Selector::default());
        }
        let mut in_list = false;
        let between_terms = |c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        };
        text.split(between_terms)
            .map(|term| Requirement::parse(term.trim()).ok_or_else(|| SelectorError(term.to_owned())))
            .collect::<Result<_, _>>()
            .map(Selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, operator, values }) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            match (operator, &values[..]) {
                (Operator::In, [value]) => write!(f, "{key}={value}"),
                (Operator::NotIn, [value]) => write!(f, "{key}!={value}"),
                (Operator::In, _) => write!(f, "{key} in ({})", values.join(",")),
                (Operator::NotIn, _) => write!(f, "{key} notin ({})", values.join(",")),
                (Operator::Gt, _) => write!(f, "{key}>{}", values.concat()),
                (Operator::Lt, _) => write!(f, "{key}<{}", values.concat()),
                (Operator::Exists, _) => write!(f, "{key}"),
                (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_term_matches_as_in_kubectl() {
        let labels: Labels = [("tier", "gpu"), ("example.com/rack", ""), ("gpus", "8")].into_iter().collect();
        for (text, wanted) in [
            ("", true),
            ("tier=gpu", true),
            ("tier == gpu, example.com/rack", true),
            ("example.com/rack=", true),
            ("tier!=gpu", false),
            ("zone!=a", true),
            ("tier in (cpu, gpu),!zone", true),
            ("tier notin (cpu,gpu)", false),
            ("zone", false),
            ("gpus>1, gpus < 10", true),
            ("gpus>8", false),
            ("tier<1", false),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), wanted, "{text}");
            assert_eq!(selector.to_string().parse(), Ok(selector), "{text}");
        }
    }

    #[test]
    fn a_selector_covers_only_those_that_are_no_wider() {
        let covers =
            |wide: &str, narrow: &str| wide.parse::<Selector>().unwrap().covers(&narrow.parse().unwrap());
        for (wide, narrow) in
            [("", "a"), ("a", "a="), ("a", "b,a in (x,y)"), ("a=x", "a=x,!b"), ("a in (x,y)", "a=x")]
        {
            assert!(covers(wide, narrow) && !covers(narrow, wide), "{wide} and {narrow}");
        }
        for narrow in ["b=x", "a!=x", "!a"] {
            assert!(!covers("a", narrow), "{narrow}");
        }
    }

    #[test]
    fn a_malformed_term_is_rejected() {
        for text in ["a=b,", "=b", "a in b", "a in (b", "a b", "a=b=c", "!", "a/b/c", "a>b", "a>=1"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
