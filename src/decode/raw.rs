//! An object whose kind need not be known yet.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::prune::prune;
use super::shape::{OBJECT, Shape};
use super::tree::{Malformed, Read, Tree};
use super::{DecodeError, builtin, common, custom};
use crate::snapshot::{Kind, Object, ObjectRef};

/// The fields that any view could need. Every JSON or YAML value deserializes as one.
#[derive(Debug)]
pub(crate) struct RawObject(Tree);

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        prune(Shape::Record(OBJECT), deserializer).map(RawObject)
    }
}

impl RawObject {
    /// `None` for a kind that nodemaint does not read, and for an object that names none.
    pub fn kind(&self) -> Option<Kind> {
        Kind::identify(self.api_version(), self.kind_name())
    }

    pub fn api_version(&self) -> &str {
        self.0.at("apiVersion").peek()
    }

    pub fn kind_name(&self) -> &str {
        self.0.at("kind").peek()
    }

    pub fn name(&self) -> &str {
        self.0.at("metadata.name").peek()
    }

    /// A list's token for its next page.
    pub fn continue_token(&self) -> &str {
        self.0.at("metadata.continue").peek()
    }

    /// Whether it has `status.nodeInfo`, which gives away a node that names no kind.
    pub fn has_node_info(&self) -> bool {
        self.0.at("status.nodeInfo").is_present().unwrap_or(false)
    }

    pub fn has_managed_fields(&self) -> bool {
        self.0.at("metadata.managedFields").items().is_ok_and(|entries| !entries.is_empty())
    }

    /// The latest of its times that cannot lie in the future, as a `deletionTimestamp` can.
    pub fn newest_time(&self) -> Option<Timestamp> {
        let own = ["metadata.creationTimestamp", "spec.renewTime", "lastTimestamp", "eventTime"];
        let listed = [
            ("metadata.managedFields", "time"),
            ("spec.taints", "timeAdded"),
            ("status.conditions", "lastTransitionTime"),
            ("status.conditions", "lastHeartbeatTime"),
            ("status.containerStatuses", "state.running.startedAt"),
            ("status.initContainerStatuses", "state.running.startedAt"),
        ];
        let in_lists = listed.into_iter().flat_map(|(list, field)| {
            self.0.at(list).items().unwrap_or_default().iter().map(move |item| item.at(field))
        });
        own.into_iter().map(|path| self.0.at(path)).chain(in_lists).filter_map(|time| time.time().ok()?).max()
    }

    pub fn into_object(self, kind: Kind) -> Result<Object, DecodeError> {
        view(kind, &self.0).map_err(|Malformed { field, expected }| {
            let namespace = self.0.at("metadata.namespace").peek().to_owned();
            let object = match self.name() {
                "" => format!("a {}", kind.resource().kind),
                name => ObjectRef { kind, namespace, name: name.to_owned() }.to_string(),
            };
            // Only the name is required, so only it can be at fault without being there.
            let path = self.0.path_to(field).unwrap_or_else(|| ".metadata.name".to_owned());
            let field = path.strip_prefix('.').unwrap_or("it").to_owned();
            DecodeError::Field { object, field, expected }
        })
    }
}

fn view(kind: Kind, object: &Tree) -> Read<'_, Object> {
    let meta = common::meta(kind, object.at("metadata"))?;
    Ok(match kind {
        Kind::Node => builtin::node(meta, object)?.into(),
        Kind::Pod => builtin::pod(meta, object)?.into(),
        Kind::Event => builtin::event(meta, object)?.into(),
        Kind::Deployment => builtin::deployment(meta, object)?.into(),
        Kind::DaemonSet => builtin::daemon_set(meta, object)?.into(),
        Kind::Revision => builtin::revision(meta, object)?.into(),
        Kind::Budget => builtin::budget(meta, object)?.into(),
        Kind::Lease => builtin::lease(meta, object)?.into(),
        Kind::ResourceClaim => builtin::resource_claim(meta, object)?.into(),
        Kind::ClusterPolicy => custom::driver_policy(meta, object, "spec.driver.upgradePolicy")?.into(),
        Kind::NvidiaDriver => custom::driver_policy(meta, object, "spec.upgradePolicy")?.into(),
        Kind::NicClusterPolicy | Kind::NicNodePolicy => {
            custom::driver_policy(meta, object, "spec.ofedDriver.upgradePolicy")?.into()
        }
        Kind::Maintenance => custom::maintenance(meta, object)?.into(),
        Kind::MaintenanceConfig => custom::maintenance_config(meta, object)?.into(),
        Kind::Skyhook | Kind::NodeWright => custom::skyhook(meta, object)?.into(),
        Kind::Pool => custom::pool(meta, object)?.into(),
        Kind::Infrastructure => custom::infrastructure(meta, object)?.into(),
        Kind::Medik8sMaintenance => custom::medik8s_maintenance(meta, object)?.into(),
        Kind::UpgradePlan => custom::upgrade_plan(meta, object)?.into(),
        Kind::SriovNodeState | Kind::Machine => Object::Bare(meta),
    })
}
