//! One search under way: where it has been, and what it has found.

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;

use super::holder::Holder;
use super::kinds::Reason;
use super::link::Link;
use super::reader::{Listing, Reader};
use super::says::Statement;
use super::start::is_from_a_restore;
use super::{Movement, Related, Relevance, Weight, names};
use crate::claim::{ClaimId, Subject};
use crate::plan::Hint;
use crate::snapshot::{ApiType, Generic, Node, ObjectRef, View};

const MOST_OBJECTS: usize = 96;

/// A statement, with who made it and how they were reached. It becomes a fact once it has been weighed.
pub(super) struct Evidence {
    pub object: ObjectRef,
    pub link: Link,
    pub statement: Statement,
    pub look: Hint,
}

pub(super) struct Walk<'a, 'v, 'r> {
    pub reader: &'r Reader<'a, 'v>,
    pub view: &'v View<'a>,
    pub now: Timestamp,
    pub subject: Subject<'a>,
    pub holders: Vec<Holder<'a>>,
    pub evidence: Vec<Evidence>,
    /// All of the answer but its facts.
    pub found: Related,
    /// Objects that have been reached, and have yet to be read.
    pub queue: VecDeque<(&'a Generic, Link)>,
    visited: BTreeSet<ObjectRef>,
    /// The lists that this walk has asked for, as type and namespace.
    lists: BTreeSet<(String, String)>,
}

impl<'a, 'v, 'r> Walk<'a, 'v, 'r> {
    pub fn new(reader: &'r Reader<'a, 'v>, subject: Subject<'a>, holders: Vec<Holder<'a>>) -> Self {
        Walk {
            reader,
            view: reader.view,
            now: reader.view.now(),
            subject,
            holders,
            evidence: Vec::new(),
            found: Related::default(),
            queue: VecDeque::new(),
            visited: BTreeSet::new(),
            lists: BTreeSet::new(),
        }
    }

    pub fn node(&self) -> Option<&'a Node> {
        self.subject.node()
    }

    pub fn holders_where(&self, is_wanted: impl Fn(&Holder) -> bool) -> Vec<ClaimId> {
        self.holders.iter().filter(|holder| is_wanted(holder)).map(|holder| holder.id.clone()).collect()
    }

    /// False if the object has been visited before, or there is no room.
    pub fn visit(&mut self, object: &ObjectRef) -> bool {
        if self.visited.len() >= MOST_OBJECTS || !self.visited.insert(object.clone()) {
            return false;
        }
        self.found.objects.insert(object.clone());
        true
    }

    pub fn list(&mut self, type_name: &str, namespace: &str, reason: Reason) -> Listing {
        let listing = self.reader.list(type_name, namespace, reason);
        if let Listing::Partial { why: Some(why) } | Listing::Skipped { why: Some(why) } = &listing {
            self.note_unread(why, type_name.trim_start_matches(&format!("{}.", ApiType::ANY_KIND)));
        }
        if matches!(listing, Listing::Whole | Listing::Partial { .. }) {
            self.lists.insert((type_name.to_owned(), namespace.to_owned()));
        }
        listing
    }

    /// The object, if this walk has listed it. A dump has other objects too, and must give no other answer.
    pub fn listed(&self, object: &ObjectRef) -> Option<&'a Generic> {
        let found = self.view.at_hand::<Generic>(object)?;
        let mut lists = self.lists.iter().filter(|(type_name, _)| type_name == found.type_name());
        let is_listed = lists.any(|(_, namespace)| {
            namespace.is_empty() || object.namespace.is_empty() || *namespace == object.namespace
        });
        is_listed.then_some(found)
    }

    pub fn note_unread(&mut self, why: &str, what: &str) {
        self.found.unread.entry(why.to_owned()).or_default().insert(what.to_owned());
    }

    /// Adds a statement that `kubectl describe` shows more of.
    pub fn add(&mut self, object: &ObjectRef, link: &Link, statement: Statement) {
        self.add_with_look(object, link, statement, Hint::describe(object));
    }

    pub fn add_with_look(&mut self, object: &ObjectRef, link: &Link, mut statement: Statement, look: Hint) {
        let mut link = link.clone();
        // What an object of the whole fleet says of this node by name is about this node.
        let is_another_object = *object != self.subject.reference();
        if link.relevance == Relevance::Nearby
            && is_another_object
            && names(&statement.text, &self.subject.meta().name)
        {
            link.relevance = Relevance::Node;
            statement.weight = statement.weight.max(Weight::Sign);
        }
        self.evidence.push(Evidence { object: object.clone(), link, statement, look });
    }

    /// For a date of creation or deletion.
    pub fn unless_restored(&self, date: Option<Timestamp>) -> Option<Timestamp> {
        date.filter(|date| !self.node().is_some_and(|node| is_from_a_restore(*date, node)))
    }

    /// Notes a step of the holders that `link` leads to. What came before a claim is no step of it.
    pub fn add_movement(&mut self, link: &Link, time: Option<Timestamp>, what: String) {
        let Some(time) = time else { return };
        let holders = self.holders_where(|holder| {
            link.holders.contains(&holder.id) && holder.start.exact().is_none_or(|start| time >= start)
        });
        if !holders.is_empty() {
            self.found.movements.push(Movement { holders, time, what });
        }
    }
}
