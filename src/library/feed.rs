//! Fills a snapshot: from files, or from the caller's own client.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;

use super::Error;
use crate::decode::RawObject;
use crate::dump;
use crate::snapshot::{self, GapCause, Kind, Object, Resource, Snapshot};

/// A list of objects that a decision needs to see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query(pub(super) snapshot::Query);

impl Query {
    /// The kind to list.
    pub fn resource(&self) -> Resource {
        self.0.kind.resource()
    }

    /// `None` for all namespaces, and for a kind that has none.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// The list's `labelSelector`. May be empty.
    pub fn label_selector(&self) -> String {
        self.0.labels.to_string()
    }

    /// The list's `fieldSelector`. May be empty.
    pub fn field_selector(&self) -> String {
        self.0.field_selector()
    }
}

/// What the API server said to a [`Query`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Answer {
    /// Every object that matches, with its `managedFields`. More do no harm. None if the kind is not installed.
    Objects(Vec<Value>),
    /// The list was denied. Nothing is decided that rests on it.
    Forbidden,
}

/// `None` for an object that no decision reads.
fn decode(json: &Value, kind: Option<Kind>) -> Result<Option<Object>, Error> {
    let unreadable = |error: &dyn std::error::Error| Error::Unreadable(error.to_string());
    let raw = RawObject::deserialize(json).map_err(|error| unreadable(&error))?;
    if kind.is_none() && raw.kind_name().is_empty() {
        return Err(Error::Unreadable("the object has no kind; give it its apiVersion and kind".to_owned()));
    }
    let kind = kind.or(raw.kind()).filter(|kind| raw.is_wanted_as(*kind));
    kind.map(|kind| raw.into_object(kind)).transpose().map_err(|error| unreadable(&error))
}

impl Snapshot {
    /// Reads files, folders and archives as `-f` does.
    ///
    /// # Errors
    /// [`Error::Unreadable`] names the file and the line.
    pub fn from_files<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Result<Snapshot, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        dump::load(&paths).map(|dump| dump.snapshot).map_err(|error| Error::Unreadable(error.to_string()))
    }

    /// The example fleet of `--demo`.
    ///
    /// # Errors
    /// None, unless the build is broken.
    pub fn demo() -> Result<Snapshot, Error> {
        dump::demo().map_err(|error| Error::Unreadable(error.to_string()))
    }

    /// A snapshot of a cluster at `now`, of which nothing has been read yet.
    pub fn at(now: SystemTime) -> Snapshot {
        let mut snapshot = Snapshot::new(now.try_into().unwrap_or_default());
        // A caller is only ever asked for the kinds that have a `Resource`.
        snapshot.record(snapshot::Query::all(Kind::ApiType), None);
        snapshot
    }

    /// Adds an object, or replaces the one of its name. One of a kind that no decision reads is ignored.
    /// Only [`Snapshot::answer`] tells that there are no others.
    ///
    /// # Errors
    /// [`Error::Unreadable`] names the field.
    pub fn insert(&mut self, object: &Value) -> Result<(), Error> {
        decode(object, None).map(|object| object.into_iter().for_each(|object| self.put(object)))
    }

    /// Takes in the answer to a query. An object that the snapshot has already stays as it is.
    ///
    /// # Errors
    /// [`Error::Unreadable`] names the field. The query then stays unanswered.
    pub fn answer(&mut self, query: &Query, answer: Answer) -> Result<(), Error> {
        let gap = match answer {
            Answer::Forbidden => Some(GapCause::Forbidden { verb: "list".to_owned() }),
            Answer::Objects(objects) => {
                for json in &objects {
                    decode(json, Some(query.0.kind))?.into_iter().for_each(|object| self.add(object));
                }
                None
            }
        };
        self.record(query.0.clone(), gap);
        Ok(())
    }
}
