//! How decisions read a snapshot.
//!
//! A decision simply looks up what it needs. The view notes each lookup that was never asked of
//! the cluster; the engine reads those and decides again. So there is no second list of what to
//! fetch that could drift from the rules, and reading can depend on what was found.
//!
//! Lookups that are made before the first `?` are read in one round trip, so code often looks twice and
//! only then checks either answer.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::Timestamp;

use super::memo::Lookups;
use super::{Config, Gap, GapCause, Kind, Names, Node, Object, ObjectRef, Pod, Query, Snapshot, Typed};

pub(crate) struct View<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) lookups: RefCell<Lookups>,
    /// Every node asks for the configuration, so this is worked out once.
    config_gap: OnceCell<Option<Gap>>,
}

static NO_CONFIG: LazyLock<Config> = LazyLock::new(Config::default);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lookup<T> {
    Found(T),
    Absent,
    Unknown(Gap),
}

impl<T> Lookup<T> {
    pub fn found(self) -> Option<T> {
        match self {
            Lookup::Found(value) => Some(value),
            _ => None,
        }
    }

    /// The answer, if there is one either way.
    pub fn known(self) -> Result<Option<T>, Gap> {
        match self {
            Lookup::Found(value) => Ok(Some(value)),
            Lookup::Absent => Ok(None),
            Lookup::Unknown(gap) => Err(gap),
        }
    }
}

/// The objects that match a query. With a `gap` there may be more.
pub(crate) struct Seen<'a, T> {
    pub items: Vec<&'a T>,
    pub gap: Option<Gap>,
}

impl<'a, T> Seen<'a, T> {
    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Lookup<&'a T> {
        match (self.items.iter().find(|item| wanted(item)), &self.gap) {
            (Some(item), _) => Lookup::Found(item),
            (None, None) => Lookup::Absent,
            (None, Some(gap)) => Lookup::Unknown(gap.clone()),
        }
    }

    pub fn complete(self) -> Result<Vec<&'a T>, Gap> {
        self.gap.map_or(Ok(self.items), Err)
    }
}

impl Snapshot {
    /// The result of `decide`, or the queries that must be read before it can be trusted.
    pub(crate) fn decide<'a, T>(&'a self, decide: impl FnOnce(&View<'a>) -> T) -> Result<T, BTreeSet<Query>> {
        let view = View { snapshot: self, lookups: RefCell::default(), config_gap: OnceCell::new() };
        let decision = decide(&view);
        let Lookups { mut unasked, inherited, .. } = view.lookups.into_inner();
        unasked.extend(inherited.iter().flat_map(|queries| queries.iter().cloned()));
        if unasked.is_empty() { Ok(decision) } else { Err(unasked) }
    }
}

impl<'a> View<'a> {
    pub fn now(&self) -> Timestamp {
        *self.lookups.borrow_mut().clock.insert(self.snapshot.now)
    }

    pub fn list<T: Typed>(&self, query: Query) -> Seen<'a, T> {
        let items = self.snapshot.each(&query).filter_map(T::of).collect();
        Seen { items, gap: self.note(query) }
    }

    pub fn all<T: Typed>(&self, kind: Kind) -> Seen<'a, T> {
        self.list(Query::all(kind))
    }

    /// The objects about one node, of a small kind that the server cannot filter by node.
    pub fn on_node<T: Typed>(&self, kind: Kind, node: &str) -> Seen<'a, T> {
        let items = self.snapshot.each(&Query::all(kind).on(node)).filter_map(T::of).collect();
        Seen { items, gap: self.note(Query::all(kind)) }
    }

    /// Of the objects that have been read, those whose name or subject starts with `prefix`. It reads nothing.
    pub fn starting_with<T: Typed>(&self, kind: Kind, prefix: &str) -> Vec<&'a T> {
        self.lookups.borrow_mut().note_kind(kind);
        self.snapshot.starting_with(kind, prefix).filter_map(T::of).collect()
    }

    /// The object, if it has been read. It reads nothing.
    pub fn at_hand<T: Typed>(&self, object: &ObjectRef) -> Option<&'a T> {
        self.lookups.borrow_mut().note_kind(object.kind);
        T::of(self.snapshot.get(object)?)
    }

    /// The first match. One that is found is an answer even if others could not be read.
    pub fn first<T: Typed>(&self, query: Query) -> Lookup<&'a T> {
        self.search(query, |_| true)
    }

    /// The first match that is `wanted`, on the same terms as [`View::first`].
    pub fn search<T: Typed>(&self, query: Query, wanted: impl Fn(&T) -> bool) -> Lookup<&'a T> {
        self.lookups.borrow_mut().note_kind(query.kind);
        let found = self.snapshot.each(&query).filter_map(T::of).find(|item| wanted(item));
        found.map_or_else(|| self.note(query).map_or(Lookup::Absent, Lookup::Unknown), Lookup::Found)
    }

    /// As [`View::search`] through a whole kind, for a search that every node repeats. `key` stands for `wanted`.
    pub fn search_once<T: Typed>(&self, kind: Kind, key: &str, wanted: impl Fn(&T) -> bool) -> Lookup<&'a T> {
        let search = || {
            let is_wanted = |object: &Object| T::of(object).is_some_and(&wanted);
            self.search(Query::all(kind), is_wanted).known().map(|found| Some(found?.meta().reference()))
        };
        match &*self.remember(format!("{} {key}", kind.resource().plural), search) {
            Ok(Some(found)) => self.get(found),
            Ok(None) => Lookup::Absent,
            Err(gap) => Lookup::Unknown(gap.clone()),
        }
    }

    /// Whether the kind has been read, and has no object. It reads nothing.
    pub fn is_known_to_be_empty(&self, kind: Kind) -> bool {
        self.lookups.borrow_mut().note_kind(kind);
        let all = Query::all(kind);
        self.snapshot.gap(&all).is_none() && self.snapshot.each(&all).next().is_none()
    }

    /// Whether this decision has looked up something unread. Its result is then dropped, and it is made again.
    pub fn is_provisional(&self) -> bool {
        let lookups = self.lookups.borrow();
        !lookups.unasked.is_empty() || !lookups.inherited.is_empty()
    }

    /// Fails unless every object that matches is known.
    pub fn require(&self, query: Query) -> Result<(), Gap> {
        self.note(query).map_or(Ok(()), Err)
    }

    pub fn get<T: Typed>(&self, object: &ObjectRef) -> Lookup<&'a T> {
        self.first(Query::object(object))
    }

    pub fn node(&self, name: &str) -> Lookup<&'a Node> {
        self.first(Query::all(Kind::Node).named(name))
    }

    /// The nodes of a census.
    pub fn nodes(&self, names: &Names) -> Vec<&'a Node> {
        names.iter().filter_map(|name| self.node(name).found()).collect()
    }

    /// The cluster's configuration, or none. One that may exist and cannot be used is a gap.
    pub fn config(&self) -> &'a Config {
        let counts = |gap: &&Gap| match &gap.cause {
            // Most clusters have none, and nothing is written on a dump's word.
            GapCause::NotInDump => false,
            // Only the library lists it. Older roles allow only a get, and its holders must still be able to release.
            GapCause::Forbidden { verb } => verb != "list",
            _ => true,
        };
        if let Some(gap) = self.config_gap().filter(counts) {
            self.lookups.borrow_mut().gaps.insert(gap.clone());
        }
        self.snapshot.config().and_then(|parsed| parsed.as_ref().ok()).unwrap_or(&NO_CONFIG)
    }

    /// Why there may be a configuration that is not in use.
    pub fn config_gap(&self) -> Option<&Gap> {
        let find = || match self.snapshot.config() {
            Some(Err(error)) => {
                Some(Gap { kind: Kind::ConfigMap, cause: GapCause::BadConfig(error.to_string()) })
            }
            Some(Ok(_)) => None,
            None => self.snapshot.gap(&Query::config()),
        };
        let (gap, mut lookups) = (self.config_gap.get_or_init(find).as_ref(), self.lookups.borrow_mut());
        lookups.note_kind(Kind::ConfigMap);
        if gap.is_some_and(|gap| gap.cause == GapCause::NotRead) {
            lookups.unasked.insert(Query::config());
        }
        gap
    }

    pub fn pods_on(&self, node: &str) -> Seen<'a, Pod> {
        self.list(Query::all(Kind::Pod).on(node))
    }

    /// For a dump that lists pods namespace by namespace: how many namespaces it has. There may be others.
    pub fn namespaces_of_a_partial_dump(&self) -> Option<usize> {
        let key = "the namespaces with a list of pods".to_owned();
        *self.remember(key, || {
            self.lookups.borrow_mut().note_kind(Kind::Pod);
            let gap = self.snapshot.gap(&Query::all(Kind::Pod))?;
            let namespaces =
                (gap.cause == GapCause::NotInDump).then(|| self.snapshot.namespaces_listed(Kind::Pod));
            namespaces.filter(|namespaces| *namespaces > 0)
        })
    }

    /// All the pods that match, or for such a dump those of the namespaces that it has.
    pub fn pods_for_a_forecast(&self, query: Query) -> Result<Vec<&'a Pod>, Gap> {
        let Seen { items, gap } = self.list(query);
        match gap {
            Some(gap) if !self.snapshot.is_sealed() || self.namespaces_of_a_partial_dump().is_none() => {
                Err(gap)
            }
            _ => Ok(items),
        }
    }

    /// The gaps that the current [`View::noting_gaps`] has run into so far.
    pub fn gaps(&self) -> Vec<Gap> {
        self.lookups.borrow().gaps.iter().cloned().collect()
    }

    /// Runs `look`, and returns with its result the gaps that it ran into.
    pub fn noting_gaps<T>(&self, look: impl FnOnce() -> T) -> (T, Vec<Gap>) {
        let outer = self.swap_gaps(BTreeSet::new());
        let result = look();
        let inner = self.swap_gaps(outer);
        self.lookups.borrow_mut().gaps.extend(inner.iter().cloned());
        (result, inner.into_iter().collect())
    }

    /// Runs `look` for a detail that no conclusion rests on, so its gaps are not counted.
    pub fn optional<T>(&self, look: impl FnOnce() -> T) -> T {
        let outer = self.swap_gaps(BTreeSet::new());
        let result = look();
        self.swap_gaps(outer);
        result
    }

    fn swap_gaps(&self, gaps: BTreeSet<Gap>) -> BTreeSet<Gap> {
        std::mem::replace(&mut self.lookups.borrow_mut().gaps, gaps)
    }

    fn note(&self, query: Query) -> Option<Gap> {
        let mut lookups = self.lookups.borrow_mut();
        lookups.note_kind(query.kind);
        let gap = self.snapshot.gap(&query)?;
        if gap.cause == GapCause::NotRead {
            lookups.unasked.insert(query);
        }
        lookups.gaps.insert(gap.clone());
        Some(gap)
    }
}
