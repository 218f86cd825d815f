//! Collects changes and groups them into one guarded patch for each object.

use super::{Action, Change, Edit, Note, Plan, Write};
use crate::snapshot::{Bit, Kind, Maintenance, Meta, Node, Object, ObjectRef, Taint};

/// Writes in the order in which they are safe to apply. A change that changes nothing is dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Draft {
    writes: Vec<Write>,
}

impl Edit {
    /// The field, as a message names it.
    pub fn field(&self) -> String {
        match self {
            Edit::Label { key, .. } => format!("label {key}"),
            Edit::Annotation { key, .. } => key.clone(),
            Edit::Taints { from, to } => crate::words::join(
                from.iter().filter(|taint| !to.contains(taint)).map(|taint| format!("taint {}", taint.key)),
            ),
            Edit::Bit { .. } | Edit::Requestors { .. } | Edit::Restart { .. } => "spec".to_owned(),
        }
    }

    /// Whether both edits are to the same field.
    pub fn overlaps(&self, other: &Edit) -> bool {
        match (self, other) {
            (Edit::Label { key: a, .. }, Edit::Label { key: b, .. })
            | (Edit::Annotation { key: a, .. }, Edit::Annotation { key: b, .. }) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

fn set_or_remove(noun: &str, key: &str, to: Option<&str>) -> String {
    match to {
        Some(value) => format!("set {noun}{key}={value}"),
        None => format!("remove {noun}{key}"),
    }
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn writes(&self) -> &[Write] {
        &self.writes
    }

    pub fn bit(self, meta: &Meta, bit: &Bit, to: bool) -> Self {
        let summary = match (meta.kind, to) {
            (Kind::Pool, true) => "pause",
            (Kind::Pool, false) => "unpause",
            (_, true) => "cordon",
            (_, false) => "uncordon",
        };
        if bit.on == to { self } else { self.change(meta, Edit::Bit { to }, summary.to_owned()) }
    }

    pub fn label(self, meta: &Meta, key: &str, to: Option<&str>) -> Self {
        let from = meta.label(key);
        if from == to {
            return self;
        }
        let edit = Edit::Label { key: key.to_owned(), from: from.map(Into::into), to: to.map(Into::into) };
        self.change(meta, edit, set_or_remove("label ", key, to))
    }

    pub fn annotation(self, meta: &Meta, key: &str, to: Option<&str>) -> Self {
        let from = meta.annotation(key);
        if from == to {
            return self;
        }
        let edit =
            Edit::Annotation { key: key.to_owned(), from: from.map(Into::into), to: to.map(Into::into) };
        self.change(meta, edit, set_or_remove("", key, to))
    }

    pub fn requestors(self, maintenance: &Maintenance, to: Vec<String>) -> Self {
        let from = maintenance.additional.clone();
        let joined = to.iter().filter(|id| !from.contains(id)).map(|id| format!("add requestor {id}"));
        let left = from.iter().filter(|id| !to.contains(id)).map(|id| format!("remove requestor {id}"));
        let summary = crate::words::join(joined.chain(left));
        if from == to { self } else { self.change(&maintenance.meta, Edit::Requestors { from, to }, summary) }
    }

    pub fn untaint(self, node: &Node, key: &str) -> Self {
        let to: Vec<Taint> = node.taints.iter().filter(|taint| taint.key != key).cloned().collect();
        if to == node.taints {
            return self;
        }
        self.change(&node.meta, Edit::Taints { from: node.taints.clone(), to }, format!("remove taint {key}"))
    }

    /// Takes back an edit that `object` still shows.
    pub fn revert(self, object: &Object, edit: &Edit) -> Self {
        match (edit.reversed(), object) {
            (Edit::Label { key, to, .. }, _) => self.label(object.meta(), &key, to.as_deref()),
            (Edit::Annotation { key, to, .. }, _) => self.annotation(object.meta(), &key, to.as_deref()),
            (Edit::Requestors { to, .. }, Object::Maintenance(maintenance)) => {
                self.requestors(maintenance, to)
            }
            (back @ Edit::Taints { .. }, _) => {
                self.change(object.meta(), back, "restore the taints".to_owned())
            }
            _ => self,
        }
    }

    pub fn delete(mut self, meta: &Meta) -> Self {
        if meta.deletion_timestamp.is_none() {
            self.writes.push(Write::new(meta, Action::Delete { grace: None, reason: String::new() }));
        }
        self
    }

    pub fn create(mut self, maintenance: Maintenance) -> Self {
        let meta = maintenance.meta.clone();
        let action = Action::Create { maintenance: Box::new(maintenance), reason: String::new() };
        self.writes.push(Write::new(&meta, action));
        self
    }

    pub fn change(mut self, meta: &Meta, edit: Edit, summary: String) -> Self {
        self.merge(Write::new(meta, Action::Patch(vec![Change { edit, summary, reason: String::new() }])));
        self
    }

    /// Appends `later`. Where both change one field, `later` wins.
    pub fn and(mut self, later: Draft) -> Self {
        later.writes.into_iter().for_each(|write| self.merge(write));
        self
    }

    fn merge(&mut self, write: Write) {
        let earlier = self.writes.iter_mut().find_map(|earlier| match &mut earlier.action {
            Action::Patch(changes) if earlier.object == write.object => Some(changes),
            _ => None,
        });
        match (earlier, write.action) {
            (Some(changes), Action::Patch(new)) => {
                changes.retain(|old| !new.iter().any(|change| change.edit.overlaps(&old.edit)));
                changes.extend(new);
            }
            (_, action) => self.writes.push(Write { action, ..write }),
        }
    }

    /// Gives `reason` to each change that has none yet.
    pub fn because(mut self, reason: impl AsRef<str>) -> Self {
        let fill = |slot: &mut String| {
            if slot.is_empty() {
                reason.as_ref().clone_into(slot);
            }
        };
        for write in &mut self.writes {
            match &mut write.action {
                Action::Patch(changes) => changes.iter_mut().for_each(|change| fill(&mut change.reason)),
                Action::Create { reason, .. }
                | Action::Delete { reason, .. }
                | Action::Evict { reason, .. } => {
                    fill(reason);
                }
            }
        }
        self
    }

    pub fn noting(mut self, note: &Note) -> Self {
        self.writes.iter_mut().for_each(|write| write.note.clone_from(note));
        self
    }

    /// Words every change as `summary`, for a value that is too long to show.
    pub fn worded(mut self, summary: &str) -> Self {
        for write in &mut self.writes {
            if let Action::Patch(changes) = &mut write.action {
                changes.iter_mut().for_each(|change| summary.clone_into(&mut change.summary));
            }
        }
        self
    }

    pub fn only(mut self, object: &ObjectRef) -> Self {
        self.writes.retain(|write| write.object == *object);
        self
    }

    pub fn sorted_by<K: Ord>(mut self, rank: impl Fn(&ObjectRef) -> K) -> Self {
        self.writes.sort_by_key(|write| rank(&write.object));
        self
    }

    pub fn starting_with(self, first: &ObjectRef) -> Self {
        self.sorted_by(|object| object != first)
    }

    pub fn ending_with(self, last: &ObjectRef) -> Self {
        self.sorted_by(|object| object == last)
    }

    /// The first write. The rest is planned again once it has landed, on fresh versions.
    pub fn first(self) -> Option<Plan> {
        self.writes.into_iter().next().map(|write| Plan::of(vec![write]))
    }
}

impl Write {
    /// Adds the draft's changes to the same object, so that all of them land or none.
    pub fn add(&mut self, also: &Draft) {
        let both = Draft { writes: vec![self.clone()] }.and(also.clone().only(&self.object));
        if let Some(merged) = both.writes.into_iter().next() {
            *self = merged;
        }
    }
}

impl FromIterator<Draft> for Draft {
    fn from_iter<I: IntoIterator<Item = Draft>>(drafts: I) -> Self {
        drafts.into_iter().fold(Draft::default(), Draft::and)
    }
}
