//! The API server's JSON answers to a get and to a list.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{DecodeError, RawObject};
use crate::snapshot::{Kind, Object};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Page {
    pub objects: Vec<Object>,
    /// Empty on the last page.
    pub continue_token: String,
    /// The list's `resourceVersion`.
    pub version: String,
}

pub(crate) fn object(kind: Kind, json: &[u8]) -> Result<Object, DecodeError> {
    serde_json::from_slice::<RawObject>(json)?.into_object(kind)
}

pub(crate) fn list(kind: Kind, json: &[u8]) -> Result<Page, DecodeError> {
    page(ListOf(&kind.qualified(), &|raw| raw.into_object(kind).map(Some)), json)
}

pub(crate) fn generic_list(type_name: &str, json: &[u8]) -> Result<Page, DecodeError> {
    page(ListOf(type_name, &|raw| Ok(raw.generic(type_name))), json)
}

fn page(list: ListOf, json: &[u8]) -> Result<Page, DecodeError> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let page = deserializer.deserialize_map(list)?;
    deserializer.end()?;
    page
}

type Decode<'a> = &'a dyn Fn(RawObject) -> Result<Option<Object>, DecodeError>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMeta {
    r#continue: Option<String>,
    resource_version: Option<String>,
}

/// With the name of the kind.
struct ListOf<'a>(&'a str, Decode<'a>);

impl<'de> Visitor<'de> for ListOf<'_> {
    type Value = Result<Page, DecodeError>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}", self.0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut objects, mut metadata) = (None, ListMeta::default());
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "items" => objects = Some(map.next_value_seed(ItemsOf(self.1))?),
                "metadata" => metadata = map.next_value::<Option<_>>()?.unwrap_or_default(),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        // Taking any other answer for an empty list would prove objects absent.
        let no_list = || DecodeError::Unexpected {
            expected: format!("a list of {}", self.0),
            found: "an object without items".to_owned(),
        };
        Ok(objects.unwrap_or_else(|| Err(no_list())).map(|objects| Page {
            objects,
            continue_token: metadata.r#continue.unwrap_or_default(),
            version: metadata.resource_version.unwrap_or_default(),
        }))
    }
}

/// Builds each view as soon as its object is read, so that a page is never held twice.
struct ItemsOf<'a>(Decode<'a>);

impl<'de> DeserializeSeed<'de> for ItemsOf<'_> {
    type Value = Result<Vec<Object>, DecodeError>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ItemsOf<'_> {
    type Value = Result<Vec<Object>, DecodeError>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Ok(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut objects = Vec::new();
        while let Some(raw) = items.next_element::<RawObject>()? {
            match self.0(raw) {
                Ok(object) => objects.extend(object),
                Err(error) => return IgnoredAny.visit_seq(items).map(|_| Err(error)),
            }
        }
        Ok(Ok(objects))
    }
}
