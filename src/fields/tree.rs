//! What is kept of an object, and typed access to it.
//!
//! A missing or null field reads as Go's zero value. A field of the wrong type is an error.

use jiff::Timestamp;

use super::shape::Fields;

/// What troubleshoot.sh puts in place of a value that it redacts.
pub(crate) const REDACTED: &str = "***HIDDEN***";

#[derive(Debug)]
pub(crate) enum Tree {
    Null,
    Bool(bool),
    Integer(i64),
    Text(String),
    List(Vec<Tree>),
    Record(Fields, Vec<(&'static str, Tree)>),
    /// The fields of an open record that its shape does not name.
    Others(Vec<(String, Tree)>),
    /// The pairs, and the keys whose value is no string.
    Strings(Vec<(String, String)>, Vec<String>),
    /// Not what its shape describes.
    Misshapen(&'static str),
}

#[derive(Debug)]
pub(crate) struct Malformed<'a> {
    pub field: &'a Tree,
    pub expected: &'static str,
}

pub(crate) type Read<'a, T> = Result<T, Malformed<'a>>;

impl Tree {
    /// The field at a dotted path, or the misshapen field that is in its way.
    pub fn at(&self, path: &str) -> &Tree {
        path.split('.').fold(self, |tree, key| match tree {
            Tree::Record(fields, values) => {
                debug_assert!(fields.iter().any(|(name, _)| *name == key), "{key} is not in the shape");
                values.iter().rfind(|(name, _)| *name == key).map_or(&Tree::Null, |(_, value)| value)
            }
            other => other,
        })
    }

    /// All the fields that were kept of a record.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Tree)> {
        let values = if let Tree::Record(_, values) = self { &values[..] } else { &[] };
        values.iter().flat_map(|(name, value)| {
            let (own, others) = match value {
                Tree::Others(others) => (None, &others[..]),
                _ => (Some((*name, value)), &[][..]),
            };
            own.into_iter().chain(others.iter().map(|(name, value)| (name.as_str(), value)))
        })
    }

    pub fn is_not<T>(&self, expected: &'static str) -> Read<'_, T> {
        let expected = if let Tree::Misshapen(shape) = self { shape } else { expected };
        Err(Malformed { field: self, expected })
    }

    /// `None` for a missing field, else what `read` makes of it.
    pub fn optional<'a, T>(&'a self, read: impl FnOnce(&'a Tree) -> Read<'a, T>) -> Read<'a, Option<T>> {
        match self {
            Tree::Null => Ok(None),
            Tree::Misshapen(expected) => self.is_not(expected),
            _ => read(self).map(Some),
        }
    }

    pub fn is_present(&self) -> Read<'_, bool> {
        Ok(self.optional(|_| Ok(()))?.is_some())
    }

    /// Takes booleans and integers too: YAML that was edited by hand often lacks their quotes.
    pub fn text(&self) -> Read<'_, String> {
        match self {
            Tree::Null => Ok(String::new()),
            Tree::Text(text) => Ok(text.clone()),
            Tree::Bool(value) => Ok(value.to_string()),
            Tree::Integer(value) => Ok(value.to_string()),
            _ => self.is_not("a string"),
        }
    }

    /// The text, or nothing. For telling what an object is, never for evidence.
    pub fn peek(&self) -> &str {
        if let Tree::Text(text) = self { text } else { "" }
    }

    pub fn flag(&self) -> Read<'_, bool> {
        match self {
            Tree::Null => Ok(false),
            Tree::Bool(value) => Ok(*value),
            _ => self.is_not("true or false"),
        }
    }

    pub fn integer(&self) -> Read<'_, i64> {
        match self {
            Tree::Null => Ok(0),
            Tree::Integer(value) => Ok(*value),
            _ => self.is_not("an integer"),
        }
    }

    pub fn count(&self) -> Read<'_, u32> {
        u32::try_from(self.integer()?).or_else(|_| self.is_not("a count"))
    }

    pub fn time(&self) -> Read<'_, Option<Timestamp>> {
        self.optional(|time| time.peek().parse().or_else(|_| time.is_not("an RFC 3339 time")))
    }

    /// A time whose absence proves nothing, so that a redacted one can count as unknown.
    pub fn time_if_shown(&self) -> Read<'_, Option<Timestamp>> {
        if self.peek().contains(REDACTED) { Ok(None) } else { self.time() }
    }

    pub fn items(&self) -> Read<'_, &[Tree]> {
        match self {
            Tree::Null => Ok(&[]),
            Tree::List(items) => Ok(items),
            _ => self.is_not("a list"),
        }
    }

    pub fn each<'a, T>(&'a self, read: impl FnMut(&'a Tree) -> Read<'a, T>) -> Read<'a, Vec<T>> {
        self.items()?.iter().map(read).collect()
    }

    pub fn strings(&self) -> Read<'_, impl Iterator<Item = (&str, &str)>> {
        self.strings_where(|_, _| true)
    }

    /// A value that is no string is `None` to `wanted`, and is an error only if it is wanted.
    pub fn strings_where(
        &self,
        wanted: impl Fn(&str, Option<&str>) -> bool,
    ) -> Read<'_, impl Iterator<Item = (&str, &str)>> {
        let strings = match self {
            Tree::Record(_, values) => {
                values.last().filter(|(name, _)| name.is_empty()).map(|(_, strings)| strings)
            }
            _ => None,
        };
        let pairs = match strings.unwrap_or(self) {
            Tree::Null => &[][..],
            Tree::Strings(pairs, bad) if !bad.iter().any(|key| wanted(key, None)) => pairs,
            _ => return self.is_not("a map of strings"),
        };
        Ok(pairs
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .filter(move |(key, value)| wanted(key, Some(value))))
    }

    /// The path to `field`, such as `.spec.taints[1].key`. Searching for it only after an error
    /// spares every good read the bookkeeping.
    pub fn path_to(&self, field: &Tree) -> Option<String> {
        match self {
            _ if std::ptr::eq(self, field) => Some(String::new()),
            Tree::Record(_, values) => {
                values.iter().find_map(|(name, value)| Some(format!(".{name}{}", value.path_to(field)?)))
            }
            Tree::List(items) => items
                .iter()
                .enumerate()
                .find_map(|(at, item)| Some(format!("[{at}]{}", item.path_to(field)?))),
            _ => None,
        }
    }
}
