//! Reads the fields of a shape from any serde format. Only bad syntax or absurd size makes it fail.

use std::cell::Cell;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::shape::{Fields, JsonType, Shape};
use super::tree::Tree;

/// A value takes many times more memory than its shortest text. No object that etcd stores comes near this.
const MOST_VALUES: usize = 1_000_000;
/// Of the fields that no shape names. What goes beyond these is passed over.
const MOST_OTHER_VALUES: usize = 50_000;
const OTHER_DEPTH: u8 = 8;
const LONGEST_OTHER_TEXT: usize = 1000;

pub(crate) fn prune<'de, D: Deserializer<'de>>(shape: Shape, deserializer: D) -> Result<Tree, D::Error> {
    Pruner { shape, values: &Cell::new(0), room: &Cell::new(MOST_OTHER_VALUES) }.deserialize(deserializer)
}

#[derive(Clone, Copy)]
struct Pruner<'a> {
    shape: Shape,
    /// Kept so far, of the whole object.
    values: &'a Cell<usize>,
    /// How many more values are kept as [`Shape::Any`].
    room: &'a Cell<usize>,
}

impl Pruner<'_> {
    fn inner(self, shape: Shape) -> Self {
        Pruner { shape, ..self }
    }

    fn count<E: Error>(self) -> Result<(), E> {
        if matches!(self.shape, Shape::Any(_)) {
            self.room.set(self.room.get().saturating_sub(1));
            return Ok(());
        }
        self.values.set(self.values.get() + 1);
        if self.values.get() > MOST_VALUES {
            return Err(E::custom(format_args!("an object has more than the limit of {MOST_VALUES} values")));
        }
        Ok(())
    }

    fn mismatch(self) -> Tree {
        Tree::Misshapen(match self.shape {
            Shape::Scalar | Shape::Quantity | Shape::Any(_) | Shape::Closing(_) => {
                "a string, an integer or a boolean"
            }
            Shape::Record(_) | Shape::RecordOrStrings(_) | Shape::Open(_) | Shape::Keys => "an object",
            Shape::List(_) => "a list",
            Shape::Either(_) => "another type",
            Shape::Strings(_) | Shape::Quantities => "a map of strings",
        })
    }

    fn scalar(self, value: Tree) -> Tree {
        if matches!(
            self.shape.for_a(JsonType::Scalar),
            Shape::Scalar | Shape::Quantity | Shape::Any(_) | Shape::Closing(_)
        ) {
            value
        } else {
            self.mismatch()
        }
    }
}

impl<'de> DeserializeSeed<'de> for Pruner<'_> {
    type Value = Tree;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Tree, D::Error> {
        self.count()?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Pruner<'_> {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Tree, E> {
        Ok(self.scalar(Tree::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Tree, E> {
        Ok(self.scalar(Tree::Integer(value)))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Tree, E> {
        Ok(i64::try_from(value).map_or(self.mismatch(), |value| self.scalar(Tree::Integer(value))))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Tree, E> {
        Ok(if matches!(self.shape, Shape::Quantity) {
            Tree::Text(value.to_string())
        } else {
            self.mismatch()
        })
    }

    fn visit_str<E>(self, value: &str) -> Result<Tree, E> {
        match self.shape {
            Shape::Any(_) => return Ok(Tree::Text(value.chars().take(LONGEST_OTHER_TEXT).collect())),
            Shape::Closing(closes) if closes(value) => self.room.set(0),
            _ => {}
        }
        Ok(self.scalar(Tree::Text(value.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Tree, A::Error> {
        let shape = match self.shape.for_a(JsonType::List) {
            Shape::List(shape) => *shape,
            Shape::Any(depth @ 1..) => Shape::Any(depth - 1),
            _ => return IgnoredAny.visit_seq(seq).map(|_| self.mismatch()),
        };
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(self.inner(shape))? {
            items.push(item);
            if matches!(shape, Shape::Any(_)) && self.room.get() == 0 {
                IgnoredAny.visit_seq(seq)?;
                break;
            }
        }
        Ok(Tree::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Tree, A::Error> {
        match self.shape.for_a(JsonType::Map) {
            Shape::Open(fields) if self.room.get() > 0 => open(self, fields, OTHER_DEPTH, map),
            Shape::Any(depth @ 1..) => open(self, &[], depth - 1, map),
            Shape::Record(fields) | Shape::Open(fields) => record(self, fields, map),
            Shape::Strings(keep) => strings(self.inner(Shape::Scalar), keep, map),
            Shape::Quantities => strings(self.inner(Shape::Quantity), |_| true, map),
            Shape::RecordOrStrings(fields) => record_or_strings(self, fields, map),
            Shape::Keys => keys(self, map),
            _ => IgnoredAny.visit_map(map).map(|_| self.mismatch()),
        }
    }
}

fn record<'de, A: MapAccess<'de>>(pruner: Pruner<'_>, fields: Fields, mut map: A) -> Result<Tree, A::Error> {
    let mut values = Vec::new();
    while let Some(field) = map.next_key_seed(FieldIn(fields))? {
        match field {
            Some((name, shape)) => values.push((name, map.next_value_seed(pruner.inner(shape))?)),
            None => drop(map.next_value::<IgnoredAny>()?),
        }
    }
    Ok(Tree::Record(fields, values))
}

fn open<'de, A: MapAccess<'de>>(
    pruner: Pruner<'_>,
    fields: Fields,
    depth: u8,
    mut map: A,
) -> Result<Tree, A::Error> {
    let (mut values, mut others) = (Vec::new(), Vec::new());
    while let Some(key) = map.next_key_seed(pruner.inner(Shape::Any(0)))? {
        match fields.iter().find(|(name, _)| *name == key.peek()) {
            Some((name, shape)) => values.push((*name, map.next_value_seed(pruner.inner(*shape))?)),
            None if pruner.room.get() == 0 => drop(map.next_value::<IgnoredAny>()?),
            None => {
                others.push((key.peek().to_owned(), map.next_value_seed(pruner.inner(Shape::Any(depth)))?))
            }
        }
    }
    values.push(("", Tree::Others(others)));
    Ok(Tree::Record(fields, values))
}

fn strings<'de, A: MapAccess<'de>>(
    pruner: Pruner<'_>,
    keep: fn(&str) -> bool,
    mut map: A,
) -> Result<Tree, A::Error> {
    let mut pairs = Vec::new();
    let mut bad = Vec::new();
    while let Some(key) = map.next_key::<String>()? {
        if !keep(&key) {
            map.next_value::<IgnoredAny>()?;
            continue;
        }
        match map.next_value_seed(pruner)? {
            Tree::Text(text) => pairs.push((key, text)),
            other => match other.text() {
                Ok(text) => pairs.push((key, text)),
                Err(_) => bad.push(key),
            },
        }
    }
    Ok(Tree::Strings(pairs, bad))
}

/// A record whose nameless member has the strings.
fn record_or_strings<'de, A: MapAccess<'de>>(
    pruner: Pruner<'_>,
    fields: Fields,
    mut map: A,
) -> Result<Tree, A::Error> {
    let (mut values, mut pairs, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(key) = map.next_key::<String>()? {
        match fields.iter().find(|(name, _)| *name == key) {
            Some((name, shape)) => values.push((*name, map.next_value_seed(pruner.inner(*shape))?)),
            None => match map.next_value_seed(pruner.inner(Shape::Scalar))?.text() {
                Ok(text) => pairs.push((key, text)),
                Err(_) => bad.push(key),
            },
        }
    }
    values.push(("", Tree::Strings(pairs, bad)));
    Ok(Tree::Record(fields, values))
}

fn keys<'de, A: MapAccess<'de>>(pruner: Pruner<'_>, mut map: A) -> Result<Tree, A::Error> {
    let mut pairs = Vec::new();
    while let Some((key, IgnoredAny)) = map.next_entry()? {
        pruner.count()?;
        pairs.push((key, String::new()));
    }
    Ok(Tree::Strings(pairs, Vec::new()))
}

/// Looks a key up without copying it.
struct FieldIn(Fields);

impl<'de> DeserializeSeed<'de> for FieldIn {
    type Value = Option<(&'static str, Shape)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for FieldIn {
    type Value = Option<(&'static str, Shape)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field's name")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().find(|(name, _)| *name == key).copied())
    }
}
