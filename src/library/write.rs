//! One request that an operation wants sent.

use serde_json::Value;

use crate::plan::{self, manifest, merge_patch};
use crate::snapshot::Resource;

/// One request that changes one object. Send it with [`FIELD_MANAGER`](crate::FIELD_MANAGER).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Write {
    /// The object's kind.
    pub resource: Resource,
    /// `None` for a cluster-scoped kind.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
    /// What to send.
    pub action: Action,
    /// What must still be true of the object. If the server answers 409, the operation plans again.
    pub precondition: Precondition,
    /// What it does and why, for people.
    pub changes: Vec<Change>,
}

/// The request of a [`Write`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// A JSON merge patch. It has its precondition in it.
    Patch(Value),
    /// The object to create.
    Create(Value),
    /// A deletion, with the precondition in its options.
    Delete,
    /// A pod's eviction, with the precondition in its `deleteOptions`.
    Evict,
}

/// As `preconditions` in Kubernetes' `DeleteOptions`. A creation has neither.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Precondition {
    /// The object must be this one, and not another of its name.
    pub uid: Option<String>,
    /// The object must not have changed since this version.
    pub resource_version: Option<String>,
}

/// One change of a plan. The wording of `change` and `reason` may change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Such as `node/gpu-07`.
    pub object: String,
    /// Such as `uncordon`.
    pub change: String,
    /// The evidence for it.
    pub reason: String,
}

impl Write {
    pub(super) fn of(write: &plan::Write) -> Self {
        let (object, resource) = (&write.object, write.object.kind.resource());
        let guard = Precondition { uid: Some(write.uid.clone()), resource_version: write.guarding_version() };
        let (action, precondition) = match &write.action {
            plan::Action::Patch(_) => (Action::Patch(merge_patch(write)), guard),
            plan::Action::Create { maintenance, .. } => {
                (Action::Create(manifest(object, maintenance, resource.version)), Precondition::default())
            }
            plan::Action::Delete { .. } => (Action::Delete, guard),
            plan::Action::Evict { .. } => (Action::Evict, guard),
        };
        let change = |(change, reason)| Change { object: object.path(), change, reason };
        let changes = write.lines().into_iter().map(change).collect();
        Write {
            resource,
            namespace: object.namespace(),
            name: object.name.clone(),
            action,
            precondition,
            changes,
        }
    }
}
