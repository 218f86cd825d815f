//! Finds the objects that name a node or have an owner, without a scan for each node.

use std::collections::HashMap;
use std::sync::Arc;

use crate::snapshot::{Generic, Kind, ObjectRef, View};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Naming {
    /// By its own name, a field, a label or an annotation.
    Whole,
    /// In an entry of its status, which says this.
    Entry(String),
    /// Its name begins or ends with the node's.
    InPart,
}

/// Of the objects of any kind that have been read.
#[derive(Default)]
pub(super) struct GenericIndex {
    by_name: HashMap<String, Vec<(Naming, ObjectRef)>>,
    /// By the owner's `TYPE/NAME`.
    by_owner: HashMap<String, Vec<ObjectRef>>,
}

impl GenericIndex {
    pub fn of(view: &View) -> Arc<Self> {
        view.remember(String::new(), || {
            let mut index = GenericIndex::default();
            view.starting_with(Kind::Generic, "").into_iter().for_each(|object| index.add(object));
            index.by_name.values_mut().for_each(|all| all.sort());
            index
        })
    }

    fn add(&mut self, object: &Generic) {
        let mut file = |name: &str, naming| {
            self.by_name.entry(name.to_owned()).or_default().push((naming, object.meta.reference()));
        };
        let own = object.name();
        let has_an_entry = |name: &str| object.entries.iter().any(|(key, _)| key == name);
        // Finding each mention among the entries would take long for an object that lists a fleet.
        let mentions =
            object.mentions.iter().filter(|name| object.mentions.len() < 32 && !has_an_entry(name));
        mentions.map(String::as_str).chain([own]).for_each(|name| file(name, Naming::Whole));
        object.entries.iter().for_each(|(name, says)| file(name, Naming::Entry(says.clone())));
        for (at, _) in own.match_indices(['-', '.']) {
            let (start, end) = (&own[..at], &own[at + 1..]);
            file(end, Naming::InPart);
            // `gpu-1-10` is another node's name, and `gpu-1-x7k2p` is not.
            if !end.split(['-', '.']).next().unwrap_or_default().bytes().all(|byte| byte.is_ascii_digit()) {
                file(start, Naming::InPart);
            }
        }
        for owner in &object.meta.owners {
            let key = format!("{}/{}", Generic::type_of(&owner.api_version, &owner.kind), owner.name);
            self.by_owner.entry(key).or_default().push(object.meta.reference());
        }
    }

    pub fn naming(&self, node: &str) -> &[(Naming, ObjectRef)] {
        self.by_name.get(node).map_or(&[], Vec::as_slice)
    }

    /// `owner` is `TYPE/NAME`.
    pub fn owned_by(&self, owner: &str) -> &[ObjectRef] {
        self.by_owner.get(owner).map_or(&[], Vec::as_slice)
    }
}
