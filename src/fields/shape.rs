//! Describes the fields to keep. All others are skipped unread.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Scalar,
    Record(Fields),
    List(&'static Shape),
    /// A map of strings, less the entries whose key fails the test.
    Strings(fn(&str) -> bool),
    /// A map whose values do not matter.
    Keys,
    /// A map of quantities, which YAML may give as any kind of number.
    Quantities,
    /// One of those.
    Quantity,
    /// Whatever is there, to this depth.
    Any(u8),
    /// A record whose other fields are kept too, as [`Shape::Any`].
    Open(Fields),
    /// A string. If it passes the test, the open records after it keep no other fields, which saves time.
    Closing(fn(&str) -> bool),
    /// A field that kinds use differently: `spec.driver` is a string in one, and a record in another.
    Either(&'static [Shape]),
    /// A record in one kind and a map of strings in another, as `spec.nodeSelector` is.
    RecordOrStrings(Fields),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JsonType {
    Scalar,
    List,
    Map,
}

impl Shape {
    fn form(self) -> Option<JsonType> {
        match self {
            Shape::Scalar | Shape::Quantity | Shape::Closing(_) => Some(JsonType::Scalar),
            Shape::List(_) => Some(JsonType::List),
            Shape::Record(_)
            | Shape::RecordOrStrings(_)
            | Shape::Open(_)
            | Shape::Strings(_)
            | Shape::Quantities
            | Shape::Keys => Some(JsonType::Map),
            Shape::Any(_) | Shape::Either(_) => None,
        }
    }

    /// The shape that applies to a value of this form.
    pub(super) fn for_a(self, form: JsonType) -> Shape {
        let Shape::Either(all) = self else { return self };
        all.iter().copied().find(|one| one.form() == Some(form)).unwrap_or(self)
    }
}

pub(crate) type Fields = &'static [(&'static str, Shape)];

/// Lists fields as `name` for a scalar, or `name: SHAPE`.
macro_rules! fields {
    (@shape) => { $crate::fields::Shape::Scalar };
    (@shape $shape:expr) => { $shape };
    ($($name:literal $(: $shape:expr)?),* $(,)?) => { &[$(($name, $crate::fields::fields!(@shape $($shape)?))),*] };
}

macro_rules! record {
    ($($fields:tt)*) => { $crate::fields::Shape::Record($crate::fields::fields![$($fields)*]) };
}

macro_rules! records {
    ($($fields:tt)*) => { $crate::fields::Shape::List(&$crate::fields::record![$($fields)*]) };
}

pub(crate) use {fields, record, records};

pub(crate) const PRESENCE: Shape = Shape::Record(&[]);
pub(crate) const SCALARS: Shape = Shape::List(&Shape::Scalar);

/// Every field of `all`, with the shapes of those that share a name joined. Call it once: it leaks.
pub(crate) fn union(all: impl IntoIterator<Item = Fields>) -> Fields {
    let mut joined: Vec<(&str, Shape)> = Vec::new();
    for &(name, shape) in all.into_iter().flatten() {
        let known = joined.iter().position(|(known, _)| *known == name).map(|at| joined.remove(at).1);
        joined.push((name, join(known.unwrap_or(shape), shape)));
    }
    joined.leak()
}

fn join(one: Shape, other: Shape) -> Shape {
    match (one, other) {
        (Shape::Record(one), Shape::Record(other)) => Shape::Record(union([one, other])),
        (Shape::Record(one) | Shape::Open(one), Shape::Record(other) | Shape::Open(other)) => {
            Shape::Open(union([one, other]))
        }
        (Shape::List(one), Shape::List(other)) => Shape::List(Box::leak(Box::new(join(*one, *other)))),
        (Shape::Record(fields) | Shape::RecordOrStrings(fields), Shape::Strings(_))
        | (Shape::Strings(_), Shape::Record(fields)) => Shape::RecordOrStrings(fields),
        (Shape::RecordOrStrings(one), Shape::Record(other)) => Shape::RecordOrStrings(union([one, other])),
        (Shape::Any(_), _) | (_, Shape::Any(_)) => one,
        (Shape::Either(all), _) => {
            let (same, mut rest): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.form() == other.form());
            rest.push(same.into_iter().rfold(other, |other, one| join(one, other)));
            Shape::Either(rest.leak())
        }
        _ if one.form() != other.form() => Shape::Either(vec![one, other].leak()),
        _ => {
            debug_assert_eq!(
                std::mem::discriminant(&one),
                std::mem::discriminant(&other),
                "{one:?}, {other:?}"
            );
            one
        }
    }
}
