//! The maintenance operator's rules: its keys, its limits and the shared-requestor protocol.

use jiff::{SignedDuration, Timestamp};

use super::controller::{Controller, Fingerprint};
use crate::plan::Draft;
use crate::snapshot::{Kind, Maintenance, MaintenanceConfig, MaintenancePhase, Meta, Query, Seen, View};

/// `true` or `false`: was the node cordoned already. The operator uncordons only on `false`.
pub(crate) const RECORD: &str = "maintenance.nvidia.com/node-initial-state.unschedulable";
pub(crate) const READY_TIME: &str = "maintenance.nvidia.com/ready-time";
pub(crate) const NEVER_COLLECT: &str = "maintenance.nvidia.com/garbage-collector.ignore";
pub(crate) const POOL_LABEL: &str = "maintenance.nvidia.com/paused-mcp-name";
pub(crate) const POOL_MARKER: &str = "maintenance.nvidia.com/mcp-paused";
/// Requestors meet at `<prefix>-<node>`, and upstream's join only under this prefix.
pub(crate) const SHARED_PREFIX: &str = "nvidia-operator";

pub(crate) static OPERATOR: Controller = Controller {
    name: "the maintenance operator",
    fingerprints: &[Fingerprint::Label(
        "app.kubernetes.io/component",
        "maintenance-operator-controller-manager",
    )],
    lease: "a9620a8f.nvidia.com",
    always_takes_its_lease: true,
};

/// The server cannot filter them by node, so all are read once.
pub(crate) fn on_node<'a>(node: &str, view: &View<'a>) -> Seen<'a, Maintenance> {
    view.on_node(Kind::Maintenance, node)
}

pub(crate) fn new(namespace: &str, prefix: &str, node: &str, owner: &str) -> Maintenance {
    let meta = Meta {
        kind: Kind::Maintenance,
        namespace: namespace.to_owned(),
        name: format!("{prefix}-{node}"),
        ..Meta::default()
    };
    Maintenance {
        meta,
        node: node.to_owned(),
        owner: owner.to_owned(),
        cordon: true,
        ..Maintenance::default()
    }
}

impl Maintenance {
    /// Past the scheduler, and past the pausing of the pool.
    pub fn has_begun(&self) -> bool {
        self.phase > MaintenancePhase::Scheduled
    }

    /// In these phases a deletion waits for the additional requestors.
    pub fn is_ready_or_failed(&self) -> bool {
        matches!(self.phase, MaintenancePhase::Ready | MaintenancePhase::RequestorFailed)
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    pub fn will_uncordon(&self) -> bool {
        self.cordon && self.meta.annotation(RECORD) == Some("false")
    }

    pub fn lists(&self, requestor: &str) -> bool {
        self.additional.iter().any(|id| id == requestor)
    }

    pub fn join(&self, requestor: &str) -> Draft {
        let mut additional = self.additional.clone();
        if self.owner != requestor && !self.lists(requestor) {
            additional.push(requestor.to_owned());
        }
        Draft::default().requestors(self, additional)
    }

    /// Others take their id off the list; the owner deletes the object.
    pub fn leave(&self, leaving: impl Fn(&str) -> bool) -> Draft {
        let staying = self.additional.iter().filter(|id| !leaving(id)).cloned().collect();
        let draft = Draft::default().requestors(self, staying);
        if leaving(&self.owner) { draft.delete(&self.meta) } else { draft }
    }

    /// Whether the operator releases the node once these requestors have left.
    pub fn ends_without(&self, leaving: impl Fn(&str) -> bool) -> bool {
        let is_pinned = self.is_ready_or_failed() && !self.additional.iter().all(|id| leaving(id));
        (leaving(&self.owner) || self.is_terminating()) && !is_pinned
    }

    pub fn ready_time(&self) -> Option<Timestamp> {
        self.meta.annotation(READY_TIME)?.parse().ok()
    }
}

pub(crate) fn config<'a>(view: &View<'a>) -> Option<&'a MaintenanceConfig> {
    view.optional(|| view.first(Query::all(Kind::MaintenanceConfig).named("default"))).found()
}

/// How long after Ready the operator deletes an object, whoever is still at work.
pub(crate) fn lifetime(view: &View) -> SignedDuration {
    SignedDuration::from_secs(config(view).and_then(|config| config.max_seconds).unwrap_or(3600).into())
}
