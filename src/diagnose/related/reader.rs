//! Asks for the lists that the search needs, within one bound for all the nodes of a command.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::kinds::{MOST_KINDS, Reason};
use crate::snapshot::{ApiType, Event, GapCause, Kind, Meta, Query, View};

pub(super) struct Reader<'a, 'v> {
    pub view: &'v View<'a>,
    /// One list of all Events serves a whole fleet.
    pub is_for_the_fleet: bool,
    kinds: RefCell<BTreeSet<String>>,
}

/// How the listing of a kind went.
#[derive(PartialEq)]
pub(super) enum Listing {
    Whole,
    /// The cluster does not serve it, or the dump has none.
    NoSuchKind,
    /// Some objects may be at hand, as in a dump. The user is told `why`, if there is a reason to tell.
    Partial {
        why: Option<String>,
    },
    /// The bound left no room for it.
    Skipped {
        why: Option<String>,
    },
}

impl<'a, 'v> Reader<'a, 'v> {
    pub fn new(view: &'v View<'a>, is_for_the_fleet: bool) -> Self {
        Reader { view, is_for_the_fleet, kinds: RefCell::default() }
    }

    /// An empty namespace stands for all.
    pub fn list(&self, type_name: &str, namespace: &str, reason: Reason) -> Listing {
        self.view.require(Query::all(Kind::ApiType)).ok();
        let Some(kind) = self.view.at_hand::<ApiType>(&ApiType::named(type_name).meta.reference()) else {
            return Listing::NoSuchKind;
        };
        // Nobody expects a long shot to hit, so to miss it is no news.
        let news = |why: String| (!reason.is_a_long_shot()).then_some(why);
        if kind.kind() == ApiType::ANY_KIND {
            return Listing::Skipped { why: news("their API does not answer".to_owned()) };
        }
        if self.has_no_objects(kind) {
            return Listing::Whole;
        }
        let mut kinds = self.kinds.borrow_mut();
        if !kinds.contains(type_name) && kinds.len() >= reason.limit() {
            return Listing::Skipped { why: news(format!("at most {MOST_KINDS} kinds are read")) };
        }
        kinds.insert(type_name.to_owned());
        let mut query = Query::generic(type_name);
        if kind.namespaced && !namespace.is_empty() {
            query = query.within(namespace);
        }
        match self.view.require(query).map_err(|gap| gap.cause) {
            Ok(()) => Listing::Whole,
            Err(GapCause::Forbidden { .. }) => {
                Listing::Partial { why: news("you may not list them".to_owned()) }
            }
            Err(GapCause::Failed(why)) => Listing::Partial { why: Some(why) },
            Err(_) => Listing::Partial { why: None },
        }
    }

    /// A kind that a program's claims rest on has been listed already, though only for the fields of those claims.
    fn has_no_objects(&self, served: &ApiType) -> bool {
        let known = self.view.remember(format!("the kind of {}", served.meta.name), || {
            Kind::ALL.iter().copied().find(|kind| served.is_called(&kind.qualified()))
        });
        known.is_some_and(|kind| self.view.is_known_to_be_empty(kind))
    }

    /// The types, such as `repair.example.com`, that are served under these declared names.
    pub fn types_called<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
        let mut types = Vec::new();
        for name in names {
            let found = self.view.remember(format!("the type called {name}"), || {
                let served = self.view.all::<ApiType>(Kind::ApiType).items;
                served.into_iter().find(|kind| kind.is_called(name)).map(|kind| kind.meta.name.clone())
            });
            types.extend(Option::clone(&found));
        }
        types
    }

    /// The Events of a node or a pool.
    pub fn events_of_the_subject(&self, subject: &Meta) -> Vec<&'a Event> {
        let about = subject.reference().argument();
        let mut events: Vec<&Event> = if self.is_for_the_fleet {
            self.view.on_node(Kind::Event, &about).items
        } else {
            self.view.list(Query::all(Kind::Event).on(&about)).items
        };
        // The others are of an earlier node of this name.
        events.retain(|event| subject.kind != Kind::Node || event.fits_the_uid_of(subject));
        events
    }

    /// The Events of any other object.
    pub fn events_of(&self, object: &Meta) -> Vec<&'a Event> {
        let about = object.reference().path();
        let mut events = self.events_starting_with(&about, &object.namespace);
        events.retain(|event| event.about == about);
        events
    }

    /// The Events in a namespace whose [`Event::about`] starts with `prefix`.
    pub fn events_starting_with(&self, prefix: &str, namespace: &str) -> Vec<&'a Event> {
        // The Events of what has no namespace are in `default`.
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        self.list_events(namespace);
        let mut events = self.view.starting_with::<Event>(Kind::Event, prefix);
        events.retain(|event| event.meta.namespace == namespace);
        events
    }

    pub fn list_events(&self, namespace: &str) {
        let all = Query::all(Kind::Event);
        self.view.require(if self.is_for_the_fleet { all } else { all.within(namespace) }).ok();
    }
}
