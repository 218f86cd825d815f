//! Finds the objects that name a node or have an owner, without a scan for each node.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::snapshot::{Generic, Kind, ObjectRef, View};

/// An object that mentions so many names is about none of them.
const A_FLEET: usize = 32;

/// The surest comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Naming {
    /// By its own name, a field, a label or an annotation.
    Whole,
    /// In entries of its status, which say this.
    Entries(Vec<String>),
    /// Its name begins or ends with the node's, which is only a guess.
    InPart,
}

/// Of the objects of any kind that have been read.
#[derive(Default)]
pub(super) struct GenericIndex {
    by_name: HashMap<String, Vec<(Naming, ObjectRef)>>,
    /// By the owner's `TYPE/NAME`.
    by_owner: HashMap<String, Vec<ObjectRef>>,
    /// By `NAMESPACE/NAME` of each of their [`Generic::subjects`].
    by_subject: HashMap<String, Vec<ObjectRef>>,
}

impl GenericIndex {
    pub fn of(view: &View) -> Arc<Self> {
        view.remember(String::new(), || {
            let mut index = GenericIndex::default();
            for object in view.starting_with(Kind::Generic, "") {
                index.add(object);
            }
            for objects in index.by_name.values_mut() {
                objects.sort();
            }
            index
        })
    }

    fn file(&mut self, name: &str, naming: Naming, object: &Generic) {
        self.by_name.entry(name.to_owned()).or_default().push((naming, object.meta.reference()));
    }

    fn add(&mut self, object: &Generic) {
        let own_name = object.name();
        self.file(own_name, Naming::Whole, object);
        let mut entries = BTreeMap::<&str, Vec<String>>::new();
        for (name, says) in &object.entries {
            entries.entry(name).or_default().push(says.clone());
        }
        if object.mentions.len() < A_FLEET {
            for name in object.mentions.iter().filter(|name| !entries.contains_key(name.as_str())) {
                self.file(name, Naming::Whole, object);
            }
        }
        for (name, says) in entries {
            self.file(name, Naming::Entries(says), object);
        }
        for (at, _) in own_name.match_indices(['-', '.']) {
            let end = &own_name[at + 1..];
            self.file(end, Naming::InPart, object);
            // `gpu-1-10` is another node's name, and `gpu-1-x7k2p` is not.
            if !end.split(['-', '.']).next().unwrap_or_default().bytes().all(|byte| byte.is_ascii_digit()) {
                self.file(&own_name[..at], Naming::InPart, object);
            }
        }
        for subject in &object.subjects {
            let key = format!("{}/{subject}", object.meta.namespace);
            self.by_subject.entry(key).or_default().push(object.meta.reference());
        }
        for owner in &object.meta.owners {
            let key = format!("{}/{}", Generic::type_of(&owner.api_version, &owner.kind), owner.name);
            self.by_owner.entry(key).or_default().push(object.meta.reference());
        }
    }

    pub fn naming(&self, node: &str) -> &[(Naming, ObjectRef)] {
        self.by_name.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn about(&self, subject: &Generic) -> &[ObjectRef] {
        let key = format!("{}/{}", subject.meta.namespace, subject.name());
        self.by_subject.get(&key).map_or(&[], Vec::as_slice)
    }

    /// `owner` is `TYPE/NAME`.
    pub fn owned_by(&self, owner: &str) -> &[ObjectRef] {
        self.by_owner.get(owner).map_or(&[], Vec::as_slice)
    }
}
