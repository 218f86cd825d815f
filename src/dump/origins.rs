//! Notices when the files of a dump may be of two clusters. No object names its cluster, so this goes by the
//! nodes and pools that the files share.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::error::DumpError;
use super::layout::Place;
use crate::snapshot::{Kind, Meta, ObjectRef};

/// A file, or a bundle of them.
struct Origin {
    path: Vec<String>,
    /// A file of it, as the user would write it.
    name: String,
    has_nodes: bool,
    /// The first of the origins that it is linked to by objects in common.
    cluster: usize,
}

/// One object of some name.
struct Sighting {
    origin: usize,
    uid: String,
    created: Option<Timestamp>,
}

impl Sighting {
    /// A description has no UID.
    fn is_of(&self, meta: &Meta) -> bool {
        match self.uid.is_empty() || meta.uid.is_empty() {
            true => self.created.zip(meta.creation_timestamp).is_none_or(|(one, other)| one == other),
            false => self.uid == meta.uid,
        }
    }
}

#[derive(Default)]
pub(super) struct Origins {
    origins: Vec<Origin>,
    sightings: BTreeMap<ObjectRef, Vec<Sighting>>,
}

impl Origins {
    pub fn note(&mut self, meta: &Meta, place: &Place) {
        if !matches!(meta.kind, Kind::Node | Kind::Pool) {
            return;
        }
        let path = place.layout_root().unwrap_or(&place.parts);
        let origin = self.origins.iter().rposition(|known| known.path == path).unwrap_or(self.origins.len());
        if origin == self.origins.len() {
            self.origins.push(Origin {
                path: path.to_vec(),
                name: place.name.clone(),
                has_nodes: false,
                cluster: origin,
            });
        }
        self.origins[origin].has_nodes |= meta.kind == Kind::Node;
        let sightings = self.sightings.entry(meta.reference()).or_default();
        let Some(earlier) = sightings.iter().find(|earlier| earlier.is_of(meta)) else {
            return sightings.push(Sighting {
                origin,
                uid: meta.uid.clone(),
                created: meta.creation_timestamp,
            });
        };
        let (one, other) = (self.origins[earlier.origin].cluster, self.origins[origin].cluster);
        if one != other {
            let later = self.origins.iter_mut().filter(|known| known.cluster == one.max(other));
            later.for_each(|known| known.cluster = one.min(other));
        }
    }

    /// A warning, or an error where one cluster's object would hide the other's.
    pub fn check(&self) -> Result<Option<String>, DumpError> {
        const ADVICE: &str = "They are read as one cluster; if they are of two, pass one at a time";
        let mut warning = None;
        for (object, sightings) in &self.sightings {
            for pair in sightings.windows(2) {
                let (one, other) = (&self.origins[pair[0].origin], &self.origins[pair[1].origin]);
                if one.cluster != other.cluster {
                    let (one, other) = (one.name.clone(), other.name.clone());
                    return Err(DumpError::TwoClusters { one, other, object: object.to_string() });
                }
                warning.get_or_insert_with(|| {
                    format!("the dump has two different objects named {object}. {ADVICE}")
                });
            }
        }
        let mut with_nodes = self.origins.iter().filter(|origin| origin.has_nodes);
        let apart = with_nodes
            .next()
            .and_then(|one| Some((one, with_nodes.find(|other| other.cluster != one.cluster)?)));
        Ok(warning.or(apart
            .map(|(one, other)| format!("{} and {} have no node in common. {ADVICE}", one.name, other.name))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a file, each letter a node, and a capital is another node of that name.
    fn check(files: &str) -> Result<bool, DumpError> {
        let mut origins = Origins::default();
        for (number, nodes) in files.split(' ').enumerate() {
            for uid in nodes.chars().map(String::from) {
                let meta = Meta { name: uid.to_lowercase(), uid, ..Meta::default() };
                origins.note(&meta, &Place::stream(&number.to_string()));
            }
        }
        Ok(origins.check()?.is_some())
    }

    #[test]
    fn files_are_of_one_cluster_if_nodes_link_them() {
        for (files, warns) in [
            ("ab ab", Some(false)),
            ("a b ab", Some(false)),
            ("a b", Some(true)),
            ("abAB", Some(true)),
            ("ab abc abC", Some(true)),
            ("ab AB", None),
            ("ab ab Ac", None),
        ] {
            assert_eq!(check(files).ok(), warns, "{files}");
        }
    }
}
