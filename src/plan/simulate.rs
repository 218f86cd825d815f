//! Applies a write to a snapshot as the API server would, for previews and dry runs.

use super::{Action, Edit, FIELD_MANAGER, Write};
use crate::snapshot::{Bit, Kind, Object, ObjectRef, Snapshot, Writer};

impl Write {
    pub fn simulate(&self, snapshot: &mut Snapshot) {
        self.simulate_as(FIELD_MANAGER, snapshot);
    }

    /// Versions are left as they are, so that a server dry run can send each write of a preview.
    pub fn simulate_as(&self, manager: &str, snapshot: &mut Snapshot) {
        let current = snapshot.get(&self.object).cloned();
        match (&self.action, current) {
            (Action::Create { maintenance, .. }, _) => snapshot.put(maintenance.as_ref().clone().into()),
            (Action::Patch(changes), Some(mut object)) => {
                changes.iter().for_each(|change| apply(&change.edit, &mut object));
                track_owner(self, manager, &mut object);
                snapshot.put(object);
                for change in changes {
                    if let Edit::Restart { pod, .. } = &change.edit {
                        snapshot.remove(&ObjectRef {
                            kind: Kind::Pod,
                            name: pod.clone(),
                            ..self.object.clone()
                        });
                    }
                }
            }
            (Action::Delete { .. }, Some(mut object))
                if object.meta().has_finalizers && !self.removes_a_pod() =>
            {
                object.meta_mut().deletion_timestamp = Some(snapshot.now);
                snapshot.put(object);
            }
            _ => snapshot.remove(&self.object),
        }
    }

    /// Whether `object`, read after an answer was lost, shows that this write landed.
    pub fn shows_in(&self, object: Option<&Object>) -> bool {
        match (&self.action, object) {
            (Action::Patch(changes), Some(object)) => {
                changes.iter().all(|change| change.edit.shows_in(object))
            }
            (Action::Create { maintenance, .. }, Some(Object::Maintenance(found))) => {
                found.owner == maintenance.owner
            }
            (Action::Patch(_) | Action::Create { .. }, _) => false,
            (_, object) => object
                .map(Object::meta)
                .is_none_or(|meta| meta.uid != self.uid || meta.deletion_timestamp.is_some()),
        }
    }
}

impl Edit {
    /// Whether the field has this edit's new value.
    pub fn shows_in(&self, object: &Object) -> bool {
        match (self, object) {
            (Edit::Bit { to }, _) => object.bit().is_some_and(|bit| bit.on == *to),
            (Edit::Label { key, to, .. }, _) => object.meta().label(key) == to.as_deref(),
            (Edit::Annotation { key, to, .. }, _) => object.meta().annotation(key) == to.as_deref(),
            (Edit::Requestors { to, .. }, Object::Maintenance(maintenance)) => maintenance.additional == *to,
            (Edit::Taints { to, .. }, Object::Node(node)) => node.taints == *to,
            (Edit::Restart { to, .. }, Object::Deployment(found)) => found.restarted_at.as_ref() == Some(to),
            _ => false,
        }
    }

    pub fn reversed(&self) -> Edit {
        match self.clone() {
            Edit::Bit { to } => Edit::Bit { to: !to },
            Edit::Label { key, from, to } => Edit::Label { key, from: to, to: from },
            Edit::Annotation { key, from, to } => Edit::Annotation { key, from: to, to: from },
            Edit::Requestors { from, to } => Edit::Requestors { from: to, to: from },
            Edit::Taints { from, to } => Edit::Taints { from: to, to: from },
            // Nothing takes a restart back.
            restart @ Edit::Restart { .. } => restart,
        }
    }
}

fn bit_of(object: &mut Object) -> Option<&mut Bit> {
    match object {
        Object::Node(node) => Some(&mut node.bit),
        Object::Pool(pool) => Some(&mut pool.bit),
        _ => None,
    }
}

fn apply(edit: &Edit, object: &mut Object) {
    match (edit, object) {
        (Edit::Bit { to }, object) => {
            if let Some(bit) = bit_of(object) {
                *bit = Bit { on: *to, writer: None };
            }
        }
        (Edit::Label { key, to, .. }, object) => object.meta_mut().labels.set(key, to.as_deref()),
        (Edit::Annotation { key, to, .. }, object) => object.meta_mut().annotations.set(key, to.as_deref()),
        (Edit::Requestors { to, .. }, Object::Maintenance(maintenance)) => {
            maintenance.additional.clone_from(to)
        }
        (Edit::Taints { to, .. }, Object::Node(node)) => node.taints.clone_from(to),
        (Edit::Restart { to, .. }, Object::Deployment(found)) => found.restarted_at = Some(to.clone()),
        _ => {}
    }
}

/// A field belongs to whoever last changed it.
fn track_owner(write: &Write, manager: &str, object: &mut Object) {
    let Some(bit) = bit_of(object) else { return };
    if write.bit() == Some(true) {
        bit.writer = Some(Writer { manager: manager.to_owned(), ..Writer::default() });
    }
    let Some(writer) = &mut bit.writer else { return };
    for change in write.changes() {
        if let Edit::Label { key, to, .. } | Edit::Annotation { key, to, .. } = &change.edit {
            writer.markers.retain(|owned| owned != key);
            if to.is_some() && writer.manager == manager {
                writer.markers.push(key.clone());
                writer.markers.sort();
            }
        }
    }
}
