//! The order of reads. A write's version guards its evidence only if the object was read before that evidence.

use std::collections::BTreeSet;

use super::{Kind, Object, ObjectRef, Query, Snapshot};

impl Snapshot {
    /// To be called before `queries` are read side by side.
    pub(crate) fn note_reading(&mut self, queries: &BTreeSet<Query>) {
        let is_one_kind = queries.first().map(|query| query.kind) == queries.last().map(|query| query.kind);
        self.read_first.get_or_insert_with(|| if is_one_kind { queries.clone() } else { BTreeSet::new() });
    }

    /// Whether some other kind was read before `object`, or beside it.
    pub(crate) fn was_read_too_late(&self, object: &ObjectRef) -> bool {
        let Some(first) = &self.read_first else { return false };
        let is_listed = |object| first.iter().any(|query| query.matches(object));
        !first.contains(&Query::object(object)) && !self.get(object).is_none_or(is_listed)
    }

    /// Forgets all else, so that the next decision reads its evidence after `objects`.
    pub(crate) fn keep_only(&mut self, objects: &BTreeSet<ObjectRef>) {
        let kept: Vec<Object> = objects.iter().filter_map(|object| self.get(object)).cloned().collect();
        Kind::ALL.iter().for_each(|kind| self.forget(*kind));
        kept.into_iter().for_each(|object| self.add(object));
        self.read_first = (!objects.is_empty()).then(|| objects.iter().map(Query::object).collect());
    }
}
