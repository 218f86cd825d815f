//! The objects that were read, and which queries they answer in full.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::memo::Memos;
use super::{Config, ConfigError, ConfigMap, Gap, GapCause, Kind, Object, ObjectRef, Query, Typed};

/// What is known of a cluster at one time.
///
/// It tells an object that does not exist from one that could not be read, so that no decision
/// takes missing evidence for proof.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Snapshot {
    pub(crate) now: Timestamp,
    /// Nothing more can be read: what was not asked for is not in the dump.
    sealed: bool,
    /// It is read with a person's login, which an access proxy may cut namespaces out of.
    pub(crate) may_be_filtered: bool,
    /// The configuration is from `--config`, not from the cluster.
    has_its_own_config: bool,
    kinds: BTreeMap<Kind, KindStore>,
    /// What was read before all else. Empty if that was of several kinds.
    pub(super) read_first: Option<BTreeSet<Query>>,
    pub(super) memos: Memos,
}

/// One kind. Both maps are keyed by subject, so that a question about one node of thousands is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct KindStore {
    objects: BTreeMap<String, Vec<Arc<Object>>>,
    /// Under the query's subject, or else its namespace.
    asked: BTreeMap<String, Vec<(Query, Option<GapCause>)>>,
    /// For a kind that is about a node: each object's name with its subject, to find it by name alone.
    subjects: BTreeSet<(String, String)>,
}

fn subject_of(object: &Object) -> &str {
    if object.meta().kind.is_about_a_node() { object.node() } else { &object.meta().name }
}

fn subject_in(query: &Query) -> Option<&str> {
    if query.kind.is_about_a_node() { query.node.as_deref() } else { query.name.as_deref() }
}

/// What the answer to a query is filed under, so that a look for it passes few others.
fn topic_of(query: &Query) -> Option<&str> {
    query.type_name.as_deref().or(subject_in(query))
}

fn identity(object: &Object) -> (&str, &str) {
    (&object.meta().namespace, &object.meta().name)
}

impl Snapshot {
    pub(crate) fn new(now: Timestamp) -> Self {
        let (kinds, memos) = Default::default();
        Snapshot {
            now,
            sealed: false,
            may_be_filtered: false,
            has_its_own_config: false,
            kinds,
            read_first: None,
            memos,
        }
    }

    /// Says that nothing more can be read, as in a dump. Answers then name the kinds that they lack.
    pub fn seal(&mut self) {
        (self.sealed, self.memos) = (true, Memos::default());
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.sealed
    }

    fn note_change(&mut self, kind: Kind, subject: &str) {
        self.memos.note_change(kind, (kind == Kind::Node || kind.is_about_a_node()).then_some(subject));
    }

    /// Adds an object unless it is there already. The first read stands, so that a write's guard
    /// is never newer than the evidence that it was planned on.
    pub(crate) fn add(&mut self, object: Object) {
        self.store(object, false);
    }

    /// Adds an object, or replaces the one of its name.
    pub(crate) fn put(&mut self, object: Object) {
        self.store(object, true);
    }

    fn store(&mut self, object: Object, replace: bool) {
        let (kind, subject) = (object.meta().kind, subject_of(&object));
        self.note_change(kind, subject);
        let store = self.kinds.entry(kind).or_default();
        if kind.is_about_a_node() {
            store.subjects.insert((object.meta().name.clone(), subject.to_owned()));
        }
        let objects = store.objects.entry(subject.to_owned()).or_insert_with(|| Vec::with_capacity(1));
        match objects.binary_search_by(|other| identity(other).cmp(&identity(&object))) {
            Ok(at) if replace => objects[at] = Arc::new(object),
            Ok(_) => {}
            Err(at) => objects.insert(at, Arc::new(object)),
        }
    }

    pub(crate) fn remove(&mut self, object: &ObjectRef) {
        let Some(subject) = self.get(object).map(|found| subject_of(found).to_owned()) else { return };
        self.note_change(object.kind, &subject);
        let Some(store) = self.kinds.get_mut(&object.kind) else { return };
        if let Some(objects) = store.objects.get_mut(&subject) {
            objects.retain(|other| identity(other) != (&object.namespace, &object.name));
            if objects.iter().all(|other| other.meta().name != object.name) {
                store.subjects.remove(&(object.name.clone(), subject.clone()));
            }
            if objects.is_empty() {
                store.objects.remove(&subject);
            }
        }
    }

    /// Notes that every object that `query` matches has been added, or why not.
    pub(crate) fn record(&mut self, query: Query, failure: Option<GapCause>) {
        self.memos.note_change(query.kind, None);
        let asked = &mut self.kinds.entry(query.kind).or_default().asked;
        let answers = asked
            .entry(topic_of(&query).or(query.namespace.as_deref()).unwrap_or_default().to_owned())
            .or_default();
        answers.retain(|(earlier, _)| *earlier != query);
        answers.push((query, failure));
    }

    /// Drops all that is known of a kind, so that it is read again when next needed.
    pub(crate) fn forget(&mut self, kind: Kind) {
        if kind != Kind::ConfigMap || !self.has_its_own_config {
            self.kinds.remove(&kind);
            self.memos.note_change(kind, None);
        }
    }

    pub(super) fn config(&self) -> Option<&Result<Config, ConfigError>> {
        let found = self.kinds.get(&Kind::ConfigMap)?.objects.get(ConfigMap::NAME)?.first()?;
        Some(&ConfigMap::of(found)?.file.parsed)
    }

    pub(crate) fn get(&self, object: &ObjectRef) -> Option<&Object> {
        self.each(&Query::object(object)).next()
    }

    /// The known objects that match, whether or not they are all there are.
    pub(crate) fn matching(&self, query: &Query) -> Vec<&Object> {
        self.each(query).collect()
    }

    pub(super) fn each<'s: 'q, 'q>(&'s self, query: &'q Query) -> Box<dyn Iterator<Item = &'s Object> + 'q> {
        let Some(store) = self.kinds.get(&query.kind) else { return Box::new(std::iter::empty()) };
        let fit = |objects: &'s Vec<Arc<Object>>| {
            objects.iter().map(Arc::as_ref).filter(|object| query.matches(object))
        };
        match (subject_in(query), &query.name) {
            (Some(subject), _) => Box::new(store.objects.get(subject).into_iter().flat_map(fit)),
            (None, Some(name)) => {
                let named = store.subjects.range((name.clone(), String::new())..);
                let subjects = named.take_while(move |(other, _)| other == name);
                Box::new(subjects.filter_map(|(_, subject)| store.objects.get(subject)).flat_map(fit))
            }
            (None, None) => Box::new(store.objects.values().flat_map(fit)),
        }
    }

    /// The known objects whose subject starts with `prefix`.
    pub(super) fn starting_with(&self, kind: Kind, prefix: &str) -> impl Iterator<Item = &Object> {
        let from =
            self.kinds.get(&kind).into_iter().flat_map(|store| store.objects.range(prefix.to_owned()..));
        from.take_while(move |(subject, _)| subject.starts_with(prefix))
            .flat_map(|(_, all)| all)
            .map(Arc::as_ref)
    }

    /// Why the answer to `query` may be incomplete.
    pub(crate) fn gap(&self, query: &Query) -> Option<Gap> {
        let mut cause = if self.sealed { &GapCause::NotInDump } else { &GapCause::NotRead };
        if let Some(store) = self.kinds.get(&query.kind) {
            let subjects = std::iter::once("").chain(query.namespace.as_deref()).chain(topic_of(query));
            for (asked, failure) in subjects.filter_map(|subject| store.asked.get(subject)).flatten() {
                match failure {
                    _ if !asked.covers(query) => {}
                    None => return None,
                    Some(failure) => cause = failure,
                }
            }
        }
        Some(Gap { kind: query.kind, cause: cause.clone() })
    }

    /// In how many namespaces all the objects of a kind are known, by a list of that namespace alone.
    pub(super) fn namespaces_listed(&self, kind: Kind) -> usize {
        let answers = self.kinds.get(&kind).into_iter().flat_map(|store| store.asked.values()).flatten();
        let mut namespaces = 0;
        for (query, failure) in answers {
            let Some(namespace) = &query.namespace else { continue };
            namespaces += usize::from(failure.is_none() && *query == Query::all(kind).within(namespace));
        }
        namespaces
    }

    /// Makes `object` what it is in `original` again.
    pub(crate) fn restore(&mut self, object: &ObjectRef, original: &Snapshot) {
        match original.get(object) {
            Some(found) => self.put(found.clone()),
            None => self.remove(object),
        }
    }

    /// Has these nodes read again, and so after all that stays. The other nodes stay, but not that they were all.
    pub(crate) fn forget_nodes(&mut self, nodes: &[&ObjectRef]) {
        self.kinds.entry(Kind::Node).or_default().asked.clear();
        self.memos.note_change(Kind::Node, None);
        nodes.iter().for_each(|node| self.remove(node));
        self.read_first = Some(BTreeSet::new());
    }

    /// Uses this configuration in place of the cluster's.
    pub(crate) fn use_config(&mut self, config: ConfigMap) {
        self.kinds.remove(&Kind::ConfigMap);
        self.put(config.into());
        self.has_its_own_config = true;
    }

    pub(crate) fn retain(&mut self, kind: Kind, is_kept: impl Fn(&Object) -> bool) {
        let gone = self.matching(&Query::all(kind)).into_iter().filter(|object| !is_kept(object));
        let gone: Vec<_> = gone.map(|object| object.meta().reference()).collect();
        gone.iter().for_each(|object| self.remove(object));
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.kinds.values().flat_map(|store| store.objects.values()).flatten().map(Arc::as_ref)
    }

    /// Each kind that was asked for and could not be read.
    pub(crate) fn failures(&self) -> Vec<Gap> {
        // Only a forecast reads the autoscaler's status, and its gap would pass for that of the configuration.
        let asked = self.asked().filter(|(query, _)| *query != Query::autoscaler_status());
        let gaps = asked.filter_map(|(query, cause)| Some(Gap { kind: query.kind, cause: cause.clone()? }));
        gaps.filter(|gap| !gap.is_harmless()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Each query that was asked, with the reason if it went unanswered.
    pub(crate) fn asked(&self) -> impl Iterator<Item = &(Query, Option<GapCause>)> {
        self.kinds.values().flat_map(|store| store.asked.values()).flatten()
    }
}
