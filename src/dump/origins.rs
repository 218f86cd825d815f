//! Notices when the files of a dump may be of two clusters. No object names its cluster, so this goes by the
//! nodes and pools that the files share.

use std::collections::{BTreeMap, BTreeSet};

use super::error::DumpError;
use super::layout::Place;
use crate::snapshot::{Kind, Meta, ObjectRef};

#[derive(Default)]
pub(super) struct Origins {
    /// Each file, or each bundle, that has nodes: its path, and a name to show.
    origins: Vec<(Vec<String>, String)>,
    /// For each node and pool: the origin that had it first, and its UID there.
    first_seen: BTreeMap<ObjectRef, (usize, String)>,
    /// The pairs of origins that have a node in common.
    overlaps: BTreeSet<(usize, usize)>,
    /// For a pair of origins: a name that stands for another object in each.
    namesakes: BTreeMap<(usize, usize), ObjectRef>,
    with_nodes: BTreeSet<usize>,
}

impl Origins {
    pub fn note(&mut self, meta: &Meta, place: &Place) {
        if !matches!(meta.kind, Kind::Node | Kind::Pool) {
            return;
        }
        let path = place.layout_root().unwrap_or(&place.parts);
        let origin = self.origins.iter().rposition(|(known, _)| known == path).unwrap_or_else(|| {
            self.origins.push((path.to_vec(), place.name.clone()));
            self.origins.len() - 1
        });
        self.with_nodes.extend((meta.kind == Kind::Node).then_some(origin));
        let (first, uid) = self.first_seen.entry(meta.reference()).or_insert((origin, meta.uid.clone()));
        if *first == origin {
            return;
        }
        // A description has no UID.
        if *uid == meta.uid || uid.is_empty() || meta.uid.is_empty() {
            self.overlaps.insert((*first, origin));
        } else {
            self.namesakes.entry((*first, origin)).or_insert_with(|| meta.reference());
        }
    }

    /// A warning, or an error where one cluster's object would hide the other's.
    pub fn check(&self) -> Result<Option<String>, DumpError> {
        let name = |origin: usize| self.origins.get(origin).map(|(_, name)| name.clone()).unwrap_or_default();
        if let Some(((one, other), object)) =
            self.namesakes.iter().find(|(pair, _)| !self.overlaps.contains(pair))
        {
            return Err(DumpError::TwoClusters {
                one: name(*one),
                other: name(*other),
                object: object.to_string(),
            });
        }
        let has_a_link = |origin: &&usize| self.overlaps.iter().any(|(_, later)| later == *origin);
        let mut apart = self.with_nodes.iter().filter(|origin| !has_a_link(origin));
        Ok(apart.next().zip(apart.next()).map(|(one, other)| {
            format!(
                "{} and {} have no node in common. They are read as one cluster; if they are of two, pass one at a time",
                name(*one),
                name(*other)
            )
        }))
    }
}
