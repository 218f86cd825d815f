//! Notices when the files of a dump may be of two clusters. No object names its cluster, so this goes by the
//! nodes and pools that the files share.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::error::DumpError;
use super::layout::FileLocation;
use crate::snapshot::{Kind, Meta, ObjectRef};

/// A file, or a bundle of them.
struct Origin {
    path: Vec<String>,
    /// The name of one of its files, for messages.
    name: String,
    has_nodes: bool,
    /// Origins that share an object get the same number here: the lowest of their indexes.
    cluster: usize,
}

/// Tells apart objects that have the same name.
struct ObjectIdentity {
    origin: usize,
    uid: String,
    created: Option<Timestamp>,
}

impl ObjectIdentity {
    /// `kubectl describe` prints no UID, so a described node is compared by its creation time.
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
    identities: BTreeMap<ObjectRef, Vec<ObjectIdentity>>,
}

impl Origins {
    pub fn note(&mut self, meta: &Meta, location: &FileLocation) {
        if !matches!(meta.kind, Kind::Node | Kind::Pool) {
            return;
        }
        let path = location.layout_root().unwrap_or(&location.parts);
        let origin = self.origins.iter().rposition(|known| known.path == path).unwrap_or(self.origins.len());
        if origin == self.origins.len() {
            self.origins.push(Origin {
                path: path.to_vec(),
                name: location.name.clone(),
                has_nodes: false,
                cluster: origin,
            });
        }
        self.origins[origin].has_nodes |= meta.kind == Kind::Node;
        let identities = self.identities.entry(meta.reference()).or_default();
        let Some(earlier) = identities.iter().find(|earlier| earlier.is_of(meta)) else {
            return identities.push(ObjectIdentity {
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
        for (object, identities) in &self.identities {
            for pair in identities.windows(2) {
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
                origins.note(&meta, &FileLocation::stream(&number.to_string()));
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
