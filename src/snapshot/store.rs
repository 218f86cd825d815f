//! The objects that were read, and which queries they answer in full.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Config, ConfigError, ConfigMap, Gap, GapCause, Kind, Object, ObjectRef, Query, Typed};

/// What is known of a cluster at one time.
///
/// It tells an object that does not exist from one that could not be read, so that no decision
/// takes missing evidence for proof.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Snapshot {
    pub(crate) now: Timestamp,
    /// Nothing more can be read: what was not asked for is not in the dump.
    pub(crate) sealed: bool,
    /// The configuration is from `--config`, not from the cluster.
    has_its_own_config: bool,
    kinds: BTreeMap<Kind, KindStore>,
}

/// One kind. Both maps are keyed by subject, so that a question about one node of thousands is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct KindStore {
    objects: BTreeMap<String, Vec<Arc<Object>>>,
    asked: BTreeMap<String, Vec<(Query, Option<GapCause>)>>,
}

fn subject_of(object: &Object) -> &str {
    if object.meta().kind.is_about_a_node() { object.node() } else { &object.meta().name }
}

fn subject_in(query: &Query) -> Option<&str> {
    if query.kind.is_about_a_node() { query.node.as_deref() } else { query.name.as_deref() }
}

fn identity(object: &Object) -> (&str, &str) {
    (&object.meta().namespace, &object.meta().name)
}

impl Snapshot {
    pub(crate) fn new(now: Timestamp) -> Self {
        Snapshot { now, sealed: false, has_its_own_config: false, kinds: BTreeMap::new() }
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
        let store = self.kinds.entry(object.meta().kind).or_default();
        let objects = store.objects.entry(subject_of(&object).to_owned()).or_default();
        match objects.binary_search_by(|other| identity(other).cmp(&identity(&object))) {
            Ok(at) if replace => objects[at] = Arc::new(object),
            Ok(_) => {}
            Err(at) => objects.insert(at, Arc::new(object)),
        }
    }

    pub(crate) fn remove(&mut self, object: &ObjectRef) {
        let Some(subject) = self.get(object).map(|found| subject_of(found).to_owned()) else { return };
        let Some(store) = self.kinds.get_mut(&object.kind) else { return };
        if let Some(objects) = store.objects.get_mut(&subject) {
            objects.retain(|other| identity(other) != (&object.namespace, &object.name));
            if objects.is_empty() {
                store.objects.remove(&subject);
            }
        }
    }

    /// Notes that every object that `query` matches has been added, or why not.
    pub(crate) fn record(&mut self, query: Query, failure: Option<GapCause>) {
        let asked = &mut self.kinds.entry(query.kind).or_default().asked;
        let answers = asked.entry(subject_in(&query).unwrap_or_default().to_owned()).or_default();
        answers.retain(|(earlier, _)| *earlier != query);
        answers.push((query, failure));
    }

    /// Drops all that is known of a kind, so that it is read again when next needed.
    pub(crate) fn forget(&mut self, kind: Kind) {
        if kind != Kind::ConfigMap || !self.has_its_own_config {
            self.kinds.remove(&kind);
        }
    }

    pub(super) fn config(&self) -> Option<&Result<Config, ConfigError>> {
        let found = self.kinds.get(&Kind::ConfigMap)?.objects.get(ConfigMap::NAME)?.first()?;
        Some(&ConfigMap::of(found)?.file.parsed)
    }

    /// Uses this configuration in place of the cluster's.
    pub(crate) fn use_config(&mut self, config: ConfigMap) {
        self.kinds.remove(&Kind::ConfigMap);
        self.put(config.into());
        self.has_its_own_config = true;
    }

    pub(crate) fn get(&self, object: &ObjectRef) -> Option<&Object> {
        self.matching(&Query::object(object)).into_iter().next()
    }

    /// The known objects that match, whether or not they are all there are.
    pub(crate) fn matching(&self, query: &Query) -> Vec<&Object> {
        let Some(store) = self.kinds.get(&query.kind) else { return Vec::new() };
        let fits = |object: &&Object| query.matches(object);
        match subject_in(query) {
            Some(subject) => {
                store.objects.get(subject).into_iter().flatten().map(Arc::as_ref).filter(fits).collect()
            }
            None => store.objects.values().flatten().map(Arc::as_ref).filter(fits).collect(),
        }
    }

    /// Why the answer to `query` may be incomplete.
    pub(crate) fn gap(&self, query: &Query) -> Option<Gap> {
        let mut cause = if self.sealed { &GapCause::NotInDump } else { &GapCause::NotRead };
        if let Some(store) = self.kinds.get(&query.kind) {
            let subjects = std::iter::once("").chain(subject_in(query));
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

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.kinds.values().flat_map(|store| store.objects.values()).flatten().map(Arc::as_ref)
    }

    /// Each kind that was asked for and could not be read.
    pub(crate) fn failures(&self) -> Vec<Gap> {
        let gaps =
            self.asked().filter_map(|(query, cause)| Some(Gap { kind: query.kind, cause: cause.clone()? }));
        gaps.filter(|gap| !gap.is_harmless()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Each query that was asked, with the reason if it went unanswered.
    pub(crate) fn asked(&self) -> impl Iterator<Item = &(Query, Option<GapCause>)> {
        self.kinds.values().flat_map(|store| store.asked.values()).flatten()
    }
}
